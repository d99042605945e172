// SPDX-License-Identifier: GPL-2.0
/*
 * A client's life: joining, restarting its queues, and leaving. Messages change
 * its state without waiting for anything, so they get through while a disk is
 * being added or removed and waits for I/O.
 */
#include <linux/idr.h>
#include <linux/io.h>
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "client.h"

#define SLICE_PER_QUEUE	SZ_64M
#define SLICE_SHARE	16	/* of the window, at most */

static_assert(WIRE_NVME_NAMESPACES_MAX <= SMARTIO_SEAT_DISKS);

static DEFINE_MUTEX(clients_lock);
static LIST_HEAD(clients);
static DEFINE_IDA(instances);

static void retire(struct client *client)
{
	lockdep_assert_held(&clients_lock);
	if (!client->retiring)
		queue_work(share_wq, &client->retire_work);
	client->retiring = true;
}

static void pause_queues(struct client *client, enum client_state state)
{
	struct queue *queue;

	lockdep_assert_held(&clients_lock);
	for_each_queue(queue, client)
		queue_pause(queue);
	client->state = state;
}

/* Take all of this node from the drive's reach, and fail what is left. */
static void close_paths(struct client *client, enum smartio_reason why)
{
	struct queue *queue;

	lockdep_assert_held(&clients_lock);
	if (client->state == CLIENT_CLOSED)
		return;

	for_each_queue(queue, client)
		queue_close(queue);
	vectors_destroy(&client->vectors);
	if (client->doorbells)
		iounmap(client->doorbells);
	ntb_map_unimport(&client->doorbell_import);
	ntb_map_region_free(&client->slice);

	if (!client->retiring) {
		client_log(warn, client, "lost the drive of %s: %s", client->seat->lender,
			   smartio_cause(why));
		smartio_seat_lost(client->seat);
	}
	client->end_reason = why;
	client->state = CLIENT_CLOSED;
	retire(client);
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
	share_tell(client->peer, WIRE_NVME_LEAVE, client->id);
}

static void retire_work(struct work_struct *work)
{
	struct client *client = container_of(work, struct client, retire_work);
	struct smartio_seat *seat = client->seat;

	wait_for_completion_state(&client->set_up, TASK_IDLE);
	disks_remove(client, completion_done(&client->closed));
	scoped_guard(mutex, &clients_lock)
		hang_up(client);
	wait_for_completion_state(&client->closed, TASK_IDLE);

	scoped_guard(mutex, &clients_lock)
		list_del(&client->node);
	cancel_work_sync(&client->claims.review_work);
	ida_free(&instances, client->instance);
	kvfree(client->queues);
	kvfree(client);
	smartio_seat_vacate(seat);
}

/* Have the manager delete the queues, so that they can be made anew. */
void client_restart(struct client *client)
{
	guard(mutex)(&clients_lock);
	if (client->state != CLIENT_RUNNING)
		return;
	pause_queues(client, CLIENT_STOPPING);
	share_tell(client->peer, WIRE_NVME_STOP, client->id);
}

static void ask_for_queues(struct client *client)
{
	client->state = CLIENT_STARTING;
	share_tell(client->peer, WIRE_NVME_START, client->id);
}

static int receive_welcome(struct client *client, const struct wire_nvme_welcome *body)
{
	u32 stride = le32_to_cpu(body->doorbell_stride), size = le32_to_cpu(body->doorbells_size);
	u16 queues = le16_to_cpu(body->queues), entries = le16_to_cpu(body->entries), i;

	if (client->welcome.queues || !queues || queues > client->seat->queues || entries < 2 ||
	    entries > WIRE_NVME_ENTRIES_MAX || stride < sizeof(u32) || !is_power_of_2(stride) ||
	    le32_to_cpu(body->max_transfer) < WIRE_NVME_PAGE_SIZE ||
	    !IS_ALIGNED(le64_to_cpu(body->device_addr), WIRE_NVME_PAGE_SIZE))
		return -EPROTO;
	for (i = 0; i < queues; i++)
		if (!body->queue_ids[i] || le16_to_cpu(body->queue_ids[i]) >= size / stride / 2)
			return -EPROTO;
	client->welcome = *body;
	return 0;
}

static int receive_namespace(struct client *client, const struct wire_nvme_namespace *body)
{
	struct namespace *ns = &client->namespaces[client->namespace_count];

	if (client->namespace_count == WIRE_NVME_NAMESPACES_MAX ||
	    (client->namespace_count && le32_to_cpu(body->id) <= le32_to_cpu(ns[-1].wire.id)) ||
	    body->block_shift < SECTOR_SHIFT || body->block_shift > ilog2(WIRE_NVME_PAGE_SIZE) ||
	    le64_to_cpu(body->blocks) > S64_MAX >> body->block_shift ||
	    le32_to_cpu(body->max_zeroes_blocks) > U16_MAX + 1)
		return -EPROTO;

	ns->client = client;
	INIT_LIST_HEAD(&ns->claims);
	ns->wire = *body;
	ns->ambiguous = body->flags & WIRE_NVME_AMBIGUOUS;
	if (client->seat->read_only)
		ns->wire.flags |= WIRE_NVME_READ_ONLY;
	client->namespace_count++;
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
		queue_work(share_wq, &client->claims.review_work);
		return 0;
	}
	if (client->state != CLIENT_JOINING)
		return receive_step(client, type);
	if (type == WIRE_NVME_WELCOME)
		return receive_welcome(client, body);
	return type == WIRE_NVME_NAMESPACE ? receive_namespace(client, body) : -EPROTO;
}

int client_receive(struct ntb_map_peer *peer, u8 type, const void *body)
{
	const struct wire_nvme_seat *about = body;
	struct client *client;

	guard(mutex)(&clients_lock);
	list_for_each_entry(client, &clients, node)
		if (client->peer == peer && client->id == le64_to_cpu(about->seat))
			return receive_for(client, type, body);
	return -ENODEV;
}

void client_peer_down(struct ntb_map_peer *peer)
{
	struct client *client;

	guard(mutex)(&clients_lock);
	list_for_each_entry(client, &clients, node)
		if (client->peer == peer)
			close_paths(client, SMARTIO_REASON_LINK_DOWN);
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
static int plan(struct smartio_seat *seat, struct smartio_error *error)
{
	unsigned int most = min(num_possible_cpus(), WIRE_NVME_QUEUES_MAX);
	unsigned int queues = seat->queues ?: min(num_online_cpus(), most);
	u64 least = (u64)(seat->queues ?: 1) * QUEUE_SPACE_MIN;
	u64 size = (u64)queues * SLICE_PER_QUEUE;

	if (queues > most)
		return smartio_fail(error, -EINVAL, QUEUES_EXCEED_CPUS, most);
	if (seat->dma_window && seat->dma_window < least)
		return smartio_fail(error, -EINVAL, QUEUES_EXCEED_WINDOW,
				    smartio_size(QUEUE_SPACE_MIN));

	if (seat->peer)
		size = max(least, min(size, seat->peer->window_size / SLICE_SHARE));
	seat->dma_window = ALIGN(seat->dma_window ?: size, QUEUE_SPACE_MIN);
	seat->queues = min_t(u64, queues, seat->dma_window / QUEUE_SPACE_MIN);
	return 0;
}

/* What can fail on this node comes first, and leaves the manager undisturbed. */
static int open_windows(struct client *client, struct smartio_error *error)
{
	struct ntb_map_peer *peer = client->peer;
	int err;

	scoped_guard(mutex, &clients_lock)
		err = check_open(client, error) ?:
		      ntb_map_region_alloc(peer, &client->slice, client->seat->dma_window,
					   QUEUE_SPACE_MIN, error) ?:
		      vectors_create(&client->vectors, peer->ntb, client->id, error);
	return err ?: ntb_map_msi_open(peer, error);
}

static int request_seat(struct client *client, struct local_path *local, struct smartio_error *error)
{
	struct smartio_seat *seat = client->seat;
	struct wire_nvme_join body = {
		.seat = cpu_to_le64(client->id),
		.address = cpu_to_le64(seat->address),
		.flags = seat->queues ? WIRE_NVME_JOIN_EXACT : 0,
	};
	int err = plan(seat, error) ?: client->peer ? open_windows(client, error) : 0;

	if (err)
		return err;
	body.window_offset = cpu_to_le64(client->slice.range.window_offset);
	body.size = cpu_to_le64(seat->dma_window);
	body.queues = cpu_to_le16(seat->queues);
	err = client->peer ? ntb_map_call(client->peer, WIRE_SERVICE_NVME, WIRE_NVME_JOIN, &body,
					  sizeof(body), error) :
			     manager_join(NULL, &body, local, error);
	if (err)
		return err;

	guard(mutex)(&clients_lock);
	if (check_open(client, error))
		return -ENOLINK;
	if (!client->welcome.queues || !client->namespace_count)
		return smartio_fail(error, -EPROTO, UNDESCRIBED);
	client->state = CLIENT_WELCOMED;
	seat->queues = le16_to_cpu(client->welcome.queues);
	return 0;
}

static int reach_drive(struct client *client, const struct local_path *local,
		       struct dma_range *slice, struct smartio_error *error)
{
	u32 size = le32_to_cpu(client->welcome.doorbells_size);
	phys_addr_t doorbells;
	int err;

	slice->device_addr = le64_to_cpu(client->welcome.device_addr);
	if (client->peer) {
		err = ntb_map_import(client->peer, &client->doorbell_import,
				     le64_to_cpu(client->welcome.doorbells_offset), size, error);
		doorbells = client->doorbell_import.aperture;
		slice->domain = client->slice.domain;
		slice->iova = client->slice.iova;
		slice->lazy = client->peer->lazy;
	} else {
		err = vectors_create(&client->vectors, local->pdev, client->id, error);
		doorbells = local->doorbells;
		slice->domain = local->domain;
		slice->iova = slice->device_addr;
	}
	if (err)
		return err;

	client->doorbells = ioremap(doorbells, size);
	return client->doorbells ? 0 : -ENOMEM;
}

static int add_queue(struct client *client, const struct dma_range *slice)
{
	u64 size = ALIGN_DOWN(div_u64(client->seat->dma_window, client->seat->queues), PAGE_SIZE);
	u32 stride = le32_to_cpu(client->welcome.doorbell_stride);
	unsigned int index = client->queue_count++;
	u16 id = le16_to_cpu(client->welcome.queue_ids[index]);
	struct queue *queue = &client->queues[index];
	struct dma_range range = *slice;
	struct wire_nvme_queue body = {
		.seat = cpu_to_le64(client->id),
		.sq_offset = cpu_to_le64(index * size + offsetof(struct queue_memory, sq)),
		.cq_offset = cpu_to_le64(index * size + offsetof(struct queue_memory, cq)),
		.index = cpu_to_le16(index),
	};
	struct msi_msg msi;
	int err;

	queue_init(queue, client);
	snprintf(queue->name, sizeof(queue->name), "snvme%dq%u", client->instance, id);
	queue->sq_doorbell = client->doorbells + sq_doorbell_offset(id, stride);
	queue->cq_doorbell = client->doorbells + cq_doorbell_offset(id, stride);
	range.iova += index * size;
	range.device_addr += index * size;
	range.size = size;
	err = queue_open(queue, &range, &msi);
	if (err)
		return err;
	disks_steer(client, index, queue->irq);

	body.msi_offset = cpu_to_le32(msi.address_lo % WIRE_MSI_WINDOW_SIZE);
	body.msi_data = cpu_to_le32(msi.data);
	share_send(client->peer, WIRE_NVME_QUEUE, &body, sizeof(body));
	return 0;
}

static int open_queues(struct client *client, const struct local_path *local,
		       struct smartio_error *error)
{
	struct dma_range slice = {};
	unsigned int flags;
	int err;

	guard(mutex)(&clients_lock);
	if (check_open(client, error))
		return -ENOLINK;

	/* Reclaim could wait for another shared disk, which may need the lock. */
	flags = memalloc_noio_save();
	client->queues = kvcalloc(client->seat->queues, sizeof(*client->queues), GFP_KERNEL);
	err = client->queues ? reach_drive(client, local, &slice, error) : -ENOMEM;
	while (!err && client->queue_count < client->seat->queues)
		err = add_queue(client, &slice);
	memalloc_noio_restore(flags);

	if (!err)
		ask_for_queues(client);
	return err;
}

/* Another manager's drive may have the same. Then neither gets a link by it. */
static void compare_wwids(struct client *client, struct client *other)
{
	struct namespace *a, *b;

	for (a = client->namespaces; a < client->namespaces + client->namespace_count; a++) {
		for (b = other->namespaces; b < other->namespaces + other->namespace_count; b++) {
			if (!wwids_clash(&client->welcome, &a->wire, &other->welcome, &b->wire))
				continue;
			client_log(warn, client, "namespace %u has the WWID of one of snvme%d; ignoring both",
				   le32_to_cpu(a->wire.id), other->instance);
			a->ambiguous = true;
			WRITE_ONCE(b->ambiguous, true);
			disk_relink(b);
		}
	}
}

static int check_names(struct client *client, struct smartio_error *error)
{
	struct client *other;

	guard(mutex)(&clients_lock);
	list_for_each_entry(other, &clients, node)
		if (other->named && !other->retiring)
			compare_wwids(client, other);
	client->named = true;
	return check_open(client, error);
}

static int set_up(struct client *client, struct smartio_error *error)
{
	struct local_path local;
	int err;

	err = request_seat(client, &local, error) ?: disks_prepare(client) ?:
	      open_queues(client, &local, error);
	if (err)
		return err;

	wait_for_completion_state(&client->started, TASK_IDLE);
	return check_names(client, error) ?: disks_add(client, error);
}

static int client_join(struct smartio_seat *seat, struct smartio_error *error)
{
	struct client *client = kvzalloc(sizeof(*client), GFP_KERNEL);
	int instance = client ? ida_alloc(&instances, GFP_KERNEL) : -ENOMEM;
	static u64 last_id;
	int err;

	if (instance < 0) {
		kvfree(client);
		smartio_seat_vacate(seat);
		return instance;
	}

	client->seat = seat;
	client->peer = seat->peer;
	client->instance = instance;
	init_completion(&client->started);
	init_completion(&client->set_up);
	init_completion(&client->closed);
	claims_init(&client->claims);
	INIT_WORK(&client->retire_work, retire_work);
	scoped_guard(mutex, &clients_lock) {
		client->id = ++last_id;
		list_add_tail(&client->node, &clients);
	}

	err = set_up(client, error);

	/* The work frees the client only after it has had the lock. */
	guard(mutex)(&clients_lock);
	if (err)
		retire(client);
	complete(&client->set_up);
	return err;
}

static void client_leave(struct smartio_seat *seat, bool now)
{
	struct client *client;

	guard(mutex)(&clients_lock);
	list_for_each_entry(client, &clients, node) {
		if (client->seat != seat)
			continue;
		retire(client);
		if (now)
			hang_up(client);
	}
}

const struct smartio_client_ops client_ops = {
	.owner = THIS_MODULE,
	.join = client_join,
	.leave = client_leave,
};
