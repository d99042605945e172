// SPDX-License-Identifier: GPL-2.0
/*
 * A client's life: joining, restarting its queues, rejoining and leaving. Messages change
 * its state without waiting for anything, so they get through while a disk is
 * being added or removed and waits for I/O.
 */
#include <linux/idr.h>
#include <linux/io.h>
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "client/client.h"

#define SLICE_PER_QUEUE	SZ_64M
/* The pools of single pages may have this fraction of the slice. */
#define POOLED_SHARE	8

static DEFINE_IDA(instances);

static void pause_queues(struct client *client, enum client_state state)
{
	struct queue *queue;

	lockdep_assert_held(&clients_lock);
	for_each_queue(queue, client)
		queue_pause(queue);
	client->state = state;
}

static void unmap_manager(struct client *client)
{
	if (client->doorbells)
		iounmap(client->doorbells);
	if (client->sqs && client->peer)
		iounmap(client->sqs);
	client->doorbells = NULL;
	client->sqs = NULL;
	ntb_map_range_free(&client->doorbell_range);
	ntb_map_range_free(&client->sq_range);
}

/* Take all of this node from the drive's reach, and fail what is left. */
static void close_paths(struct client *client, enum smartio_reason why)
{
	struct queue *queue;

	lockdep_assert_held(&clients_lock);
	if (client->state == CLIENT_CLOSED)
		return;

	if (client->state != CLIENT_LEAVING && why != SMARTIO_REASON_NOT_SET_UP)
		client_log(warn, client, "lost the drive of %s: %s", client->loan->core->name,
			   smartio_cause(why));
	pause_queues(client, CLIENT_CLOSED);
	client->end_reason = why;
	smartio_shared_ended(client->loan, why);

	for_each_queue(queue, client)
		queue_close(queue);
	unmap_manager(client);
	forward_fail(client);
	complete_all(&client->started);
	complete_all(&client->closed);
}

/* The queues stay mapped until the manager has deleted them, or the drive would fail for all. */
static void hang_up(struct client *client)
{
	lockdep_assert_held(&clients_lock);
	if (client->state >= CLIENT_LEAVING)
		return;
	if (!client->welcome.queues) {
		close_paths(client, SMARTIO_REASON_NOT_SET_UP);
		return;
	}
	pause_queues(client, CLIENT_LEAVING);
	client_tell(client, WIRE_NVME_LEAVE);
}

/* Have the manager delete the queues, so that they can be made anew. */
static void restart_queues(struct client *client)
{
	guard(mutex)(&clients_lock);
	if (client->state != CLIENT_RUNNING)
		return;
	pause_queues(client, CLIENT_STOPPING);
	client_tell(client, WIRE_NVME_STOP);
}

static void ask_for_queues(struct client *client)
{
	client->state = CLIENT_STARTING;
	client_tell(client, WIRE_NVME_START);
}

/* What may differ after a suspension. */
static int receive_paths(struct client *client, const struct wire_nvme_welcome *body)
{
	u16 signal = le16_to_cpu(body->doorbell_signal);

	if (signal != WIRE_NO_SIGNAL && signal >= WIRE_SIGNALS)
		return -EPROTO;
	client->welcome.doorbells_offset = body->doorbells_offset;
	client->welcome.sqs_offset = body->sqs_offset;
	client->welcome.doorbell_signal = body->doorbell_signal;
	client->loan->entry = body->entry;
	return 0;
}

static int receive_welcome(struct client *client, const struct wire_nvme_welcome *body)
{
	u32 stride = le32_to_cpu(body->doorbell_stride), size = le32_to_cpu(body->doorbells_size);
	u16 queues = le16_to_cpu(body->queues), entries = le16_to_cpu(body->entries), i;

	if (client->welcome.queues || queues <= client->poll_queues ||
	    queues > client->loan->queues || entries < 2 || entries > WIRE_NVME_ENTRIES_MAX ||
	    stride < sizeof(u32) || !is_power_of_2(stride) ||
	    le64_to_cpu(body->listed_size) > client->loan->dma_window ||
	    le32_to_cpu(body->max_transfer) < WIRE_NVME_PAGE_SIZE ||
	    !IS_ALIGNED(le64_to_cpu(body->device_addr), QUEUE_SPACE_MIN) ||
	    le64_to_cpu(body->device_addr) > S64_MAX)
		return -EPROTO;
	for (i = 0; i < queues; i++)
		if (!body->queue_ids[i] || le16_to_cpu(body->queue_ids[i]) >= size / stride / 2)
			return -EPROTO;
	if (receive_paths(client, body))
		return -EPROTO;
	client->welcome = *body;
	return 0;
}

static int receive_step(struct client *client, u8 type)
{
	struct queue *queue;

	if (type == WIRE_NVME_STARTED && client->state == CLIENT_STARTING) {
		client->state = CLIENT_RUNNING;
		for_each_queue(queue, client)
			queue_resume(queue);
		complete_all(&client->started);
	} else if (type == WIRE_NVME_PAUSE && client->state >= CLIENT_RUNNING) {
		pause_queues(client, CLIENT_STOPPING);
	} else if (type == WIRE_NVME_STOPPED && client->state == CLIENT_STOPPING) {
		client_log(info, client, "restarting its queues");
		for_each_queue(queue, client)
			queue_rewind(queue);
		ask_for_queues(client);
	} else {
		return -EPROTO;
	}
	return 0;
}

static int receive_for(struct client *client, u8 type, const void *body)
{
	const struct wire_nvme_ended *ended = body;

	if (type == WIRE_NVME_ENDED) {
		close_paths(client, le16_to_cpu(ended->reason));
		return 0;
	}
	if (client->state >= CLIENT_LEAVING)
		return 0;
	if (type == WIRE_NVME_REVIEW && client->state > CLIENT_WELCOMED) {
		queue_work(share_wq, &client->locks.review_work);
		return 0;
	}
	if (type == WIRE_NVME_NAMESPACE && client->welcome.queues)
		return scan_receive(client, body);
	if (type == WIRE_NVME_DATA || type == WIRE_NVME_ANSWER)
		return forward_receive(client, type, body);
	if (client->state == CLIENT_SUSPENDED)
		return type == WIRE_NVME_WELCOME ? receive_paths(client, body) : 0;
	if (client->state != CLIENT_JOINING)
		return receive_step(client, type);
	return type == WIRE_NVME_WELCOME ? receive_welcome(client, body) : -EPROTO;
}

/* Its end may come over any link, and all else only in order over its own. */
static bool hears(struct client *client, struct ntb_map_peer *peer, u8 type)
{
	return client->peer == peer || (type == WIRE_NVME_ENDED && client->peer && peer &&
					client->peer->session == peer->session);
}

int client_receive(struct ntb_map_peer *peer, u8 type, const void *body)
{
	const struct wire_loan *about = body;
	struct client *client;

	guard(mutex)(&clients_lock);
	list_for_each_entry(client, &clients, node)
		if (client->id == le64_to_cpu(about->loan) && hears(client, peer, type))
			return receive_for(client, type, body);
	return -ENODEV;
}

static int check_open(struct client *client, struct smartio_error *error)
{
	lockdep_assert_held(&clients_lock);
	if (client->state != CLIENT_CLOSED)
		return 0;
	*error = *smartio_error_of(client->end_reason);
	return smartio_wrap(error, -ENOLINK, ENDED_AT_ONCE);
}

/* Settle the size of the slice, and the most queues that it and the CPUs have use for. */
static int plan(struct smartio_shared_loan *loan, struct smartio_error *error)
{
	unsigned int most = min(num_possible_cpus(), WIRE_NVME_QUEUES_MAX - 1);
	unsigned int polled = loan->poll_queues, queues;
	u64 least, size;

	if (polled > most)
		return smartio_fail(error, -EINVAL, POLL_QUEUES_EXCEED_CPUS, most);
	most = min(num_possible_cpus(), WIRE_NVME_QUEUES_MAX - polled);
	if (loan->queues > most)
		return smartio_fail(error, -EINVAL, QUEUES_EXCEED_CPUS, most);

	queues = (loan->queues ?: most) + polled;
	least = (u64)((loan->queues ?: 1) + polled) * QUEUE_SPACE_MIN;
	size = (u64)queues * SLICE_PER_QUEUE;
	if (loan->dma_window && loan->dma_window < least)
		return smartio_fail(error, -EINVAL, QUEUES_EXCEED_WINDOW,
				    smartio_size(QUEUE_SPACE_MIN));

	if (loan->core->peer)
		size = max(least, min(size, loan->core->peer->window_size / SMARTIO_SLICE_SHARE));
	loan->dma_window = ALIGN(loan->dma_window ?: size, QUEUE_SPACE_MIN);
	loan->queues = min_t(u64, queues, loan->dma_window / QUEUE_SPACE_MIN);
	return 0;
}

static int join(struct client *client, struct local_path *local, struct smartio_error *error)
{
	struct smartio_shared_loan *loan = client->loan;
	struct wire_nvme_join body = {
		.loan = cpu_to_le64(client->id),
		.address = cpu_to_le64(loan->address),
		.flags = loan->queues ? WIRE_NVME_JOIN_EXACT : 0,
		.poll_queues = loan->poll_queues,
		.path = WIRE_PATH_EMPTY,
	};
	u64 window_offset = 0;
	int err;

	/* What can fail on this node comes first, and leaves the manager undisturbed. */
	err = plan(loan, error) ?:
	      client->peer ? smartio_shared_prepare(loan, &window_offset, error) : 0;
	if (err)
		return err;
	if (client->peer)
		ntb_map_path_add_ntb(&body.path, client->peer, true);
	body.window_offset = cpu_to_le64(window_offset);
	body.size = cpu_to_le64(loan->dma_window);
	body.queues = cpu_to_le16(loan->queues);
	err = client->peer ? ntb_map_call(client->peer, WIRE_SERVICE_NVME, WIRE_NVME_JOIN, &body,
					  sizeof(body), error) :
			     manager_join(NULL, &body, local, error);
	if (err)
		return err;

	guard(mutex)(&clients_lock);
	if (check_open(client, error)) {
		/* It may have been given up before the manager heard of it. */
		client_tell(client, WIRE_NVME_LEAVE);
		return -ENOLINK;
	}
	if (!client->welcome.queues)
		return smartio_fail(error, -EPROTO, UNDESCRIBED);
	if (le32_to_cpu(client->welcome.max_transfer) < PAGE_SIZE)
		return smartio_fail(error, -EOPNOTSUPP, TRANSFER_BELOW_PAGE,
				    smartio_size(le32_to_cpu(client->welcome.max_transfer)),
				    smartio_size(PAGE_SIZE));

	client->state = CLIENT_WELCOMED;
	loan->queues = le16_to_cpu(client->welcome.queues);
	if (loan->queues * SMARTIO_POOL_SIZE <= loan->dma_window / POOLED_SHARE)
		loan->pooled_size = loan->queues * SMARTIO_POOL_SIZE;
	return 0;
}

/* Map the doorbells and the submission queues. @local is for this node's own drive. */
static int map_manager(struct client *client, const struct local_path *local,
		       struct smartio_error *error)
{
	const struct wire_nvme_welcome *welcome = &client->welcome;
	size_t sqs_size = PAGE_ALIGN(le16_to_cpu(welcome->queues) * WIRE_NVME_SQ_SIZE);
	u32 size = le32_to_cpu(welcome->doorbells_size);
	int err;

	if (!client->peer) {
		client->sqs = (void __force __iomem *)local->sqs;
		client->doorbells = ioremap(local->doorbells, size);
		return client->doorbells ? 0 : -ENOMEM;
	}

	err = ntb_map_range_import(client->peer, &client->doorbell_range,
				   le64_to_cpu(welcome->doorbells_offset), size, error) ?:
	      ntb_map_range_import(client->peer, &client->sq_range,
				   le64_to_cpu(welcome->sqs_offset), sqs_size, error);
	if (err)
		return err;
	client->doorbells = ioremap(client->doorbell_range.aperture, size);
	client->sqs = ioremap_wc(client->sq_range.aperture, sqs_size);
	return client->doorbells && client->sqs ? 0 : -ENOMEM;
}

/* Give a paused queue its ways to the drive and its IRQ, and tell the manager where it is. */
static int place_queue(struct client *client, unsigned int index)
{
	u32 stride = le32_to_cpu(client->welcome.doorbell_stride);
	u16 id = le16_to_cpu(client->welcome.queue_ids[index]);
	struct queue *queue = &client->queues[index];
	u64 offset = queue->device_addr - le64_to_cpu(client->welcome.device_addr);
	struct wire_nvme_queue body = {
		.loan = cpu_to_le64(client->id),
		.cq_offset = cpu_to_le64(offset + offsetof(struct queue_memory, cq)),
		.index = cpu_to_le16(index),
	};
	bool polled = index >= le16_to_cpu(client->welcome.queues) - client->poll_queues;
	struct msi_msg msi = {};
	int err;

	snprintf(queue->name, sizeof(queue->name), "snvme%dq%u", client->instance, id);
	queue->sq = client->sqs + index * WIRE_NVME_SQ_SIZE;
	queue->sq_doorbell = client->doorbells + sq_doorbell_offset(id, stride);
	queue->cq_doorbell = client->doorbells + cq_doorbell_offset(id, stride);
	queue->doorbell_signal = le16_to_cpu(client->welcome.doorbell_signal);
	err = polled ? 0 : queue_request_irq(queue, &msi);
	if (err)
		return err;
	cpus_steer(client, index);

	body.msi_offset = cpu_to_le32(msi.address_lo % WIRE_MSI_WINDOW_SIZE);
	body.msi_data = cpu_to_le32(msi.data);
	client_send(client, WIRE_NVME_QUEUE, &body, sizeof(body));
	return 0;
}

static int add_queue(struct client *client)
{
	unsigned int index = client->queue_count++;
	struct queue *queue = &client->queues[index];

	queue_init(queue, client);
	queue->overdue = restart_queues;
	return queue_open(queue) ?: place_queue(client, index);
}

static int open_queues(struct client *client, const struct local_path *local,
		       struct smartio_error *error)
{
	unsigned int flags;
	int err;

	guard(mutex)(&clients_lock);
	if (check_open(client, error))
		return -ENOLINK;

	/* Reclaim could wait for another shared disk, which may need the lock. */
	flags = memalloc_noio_save();
	client->queues = kvcalloc(client->loan->queues, sizeof(*client->queues), GFP_KERNEL);
	err = !client->queues ? -ENOMEM :
	      smartio_shared_attach(client->loan, le64_to_cpu(client->welcome.device_addr),
				    local->pdev, local->domain, error) ?:
	      map_manager(client, local, error);
	while (!err && client->queue_count < client->loan->queues)
		err = add_queue(client);
	memalloc_noio_restore(flags);

	if (!err)
		ask_for_queues(client);
	return err;
}

static int set_up(struct client *client, struct smartio_error *error)
{
	struct local_path local = { .receive = client_receive };
	int err;

	err = join(client, &local, error) ?: disks_prepare(client) ?:
	      open_queues(client, &local, error);
	if (err)
		return err;

	wait_for_completion_state(&client->started, TASK_IDLE);
	scoped_guard(mutex, &clients_lock)
		err = check_open(client, error);
	return err ?: control_add(client) ?: scan_start(client, error);
}

static int client_open(struct smartio_shared_loan *loan, struct smartio_error *error)
{
	struct client *client = kvzalloc(sizeof(*client), GFP_KERNEL);
	int instance = client ? ida_alloc(&instances, GFP_KERNEL) : -ENOMEM;

	if (instance < 0) {
		kvfree(client);
		return instance;
	}

	kref_init(&client->ref);
	client->loan = loan;
	client->read_only = loan->read_only;
	client->poll_queues = loan->poll_queues;
	client->peer = loan->core->peer ? ntb_map_peer_get(loan->core->peer) : NULL;
	client->id = loan->core->id;
	client->instance = instance;
	init_completion(&client->started);
	init_completion(&client->closed);
	snprintf(client->name, sizeof(client->name), "snvme%d", instance);
	snprintf(loan->control, sizeof(loan->control), "/dev/snvme%d", instance);
	mutex_init(&client->forwarder.mutex);
	locks_init(&client->locks);
	scan_init(client);
	scoped_guard(mutex, &clients_lock) {
		loan->client = client;
		list_add_tail(&client->node, &clients);
		if (smartio_loan_state(loan->core) == LOAN_LOST) {
			close_paths(client, SMARTIO_REASON_NOT_SET_UP);
			return -ECANCELED;
		}
	}
	return set_up(client, error);
}

static void client_freeze(struct smartio_shared_loan *loan)
{
	struct client *client = loan->client;
	struct queue *queue;

	guard(mutex)(&clients_lock);
	if (client->state >= CLIENT_LEAVING)
		return;
	pause_queues(client, CLIENT_SUSPENDED);
	for_each_queue(queue, client)
		queue_free_irq(queue);
	unmap_manager(client);
}

static int client_rejoin(struct smartio_shared_loan *loan, u64 window_offset,
			 struct smartio_error *error)
{
	struct ntb_map_peer *peer = ntb_map_peer_get(loan->core->peer);
	struct client *client = loan->client;
	struct wire_nvme_join body = {
		.loan = cpu_to_le64(client->id),
		.window_offset = cpu_to_le64(window_offset),
		.path = WIRE_PATH_EMPTY,
	};

	ntb_map_path_add_ntb(&body.path, peer, true);
	scoped_guard(mutex, &client->locks.mutex) {
		guard(mutex)(&clients_lock);
		swap(client->peer, peer);
	}
	ntb_map_peer_put(peer);
	return ntb_map_call(client->peer, WIRE_SERVICE_NVME, WIRE_NVME_REJOIN, &body, sizeof(body),
			    error);
}

static int client_restart(struct smartio_shared_loan *loan, struct smartio_error *error)
{
	struct client *client = loan->client;
	unsigned int i;
	int err;

	locks_restate(client);
	guard(mutex)(&clients_lock);
	if (client->state != CLIENT_SUSPENDED)
		return smartio_fail(error, -ENODEV, LOAN_ENDED);

	err = map_manager(client, NULL, error);
	for (i = 0; !err && i < client->queue_count; i++) {
		queue_rewind(&client->queues[i]);
		err = place_queue(client, i);
	}
	if (err)
		return err == -ENODEV ? -ENOLINK : err;
	ask_for_queues(client);
	forward_again(client);
	return 0;
}

static void client_abandon(struct smartio_shared_loan *loan, enum smartio_reason why)
{
	guard(mutex)(&clients_lock);
	if (loan->client)
		close_paths(loan->client, why);
}

static void client_hang_up(struct smartio_shared_loan *loan)
{
	guard(mutex)(&clients_lock);
	if (loan->client)
		hang_up(loan->client);
}

static void client_close(struct smartio_shared_loan *loan)
{
	struct client *client = loan->client;

	if (!client)
		return;
	control_remove(client);
	scan_stop(client, smartio_loan_state(loan->core) == LOAN_LOST);
	client_hang_up(loan);
	wait_for_completion_state(&client->closed, TASK_IDLE);

	scoped_guard(mutex, &clients_lock) {
		list_del(&client->node);
		loan->client = NULL;
	}
	cancel_work_sync(&client->locks.review_work);
	ida_free(&instances, client->instance);
	ntb_map_peer_put(client->peer);
	client_put(client);
}

const struct smartio_client_ops client_ops = {
	.owner = THIS_MODULE,
	.open = client_open,
	.freeze = client_freeze,
	.rejoin = client_rejoin,
	.restart = client_restart,
	.abandon = client_abandon,
	.hang_up = client_hang_up,
	.close = client_close,
};
