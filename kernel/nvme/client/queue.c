// SPDX-License-Identifier: GPL-2.0
/* One I/O queue of a client: its rings, and each request from submission to its end. */
#include <linux/dma-mapping.h>
#include <smartio/arch.h>

#include "client/queue.h"

/* A command is given up after this many errors or time-outs of its own, */
#define FAILURES_MAX	5
/* or this many restarts, in case it is what brings the controller down. */
#define RESTARTS_MAX	32

/* A command's ID is its tag, below a count that exposes stale completions. */
#define ID_TAG_BITS	8
#define ID_GENERATIONS	128
static_assert(BIT(ID_TAG_BITS) == WIRE_NVME_ENTRIES_MAX);

/* There are fewer tags than entries, so neither ring can overflow. */
static void issue(struct queue *queue, struct command *command)
{
	lockdep_assert_held(&queue->lock);
	command->timed_out = false;
	command->issued = queue->state == QUEUE_LIVE;
	if (!command->issued)
		return;

	command->sqe.common.command_id = (queue->generation++ % ID_GENERATIONS) << ID_TAG_BITS |
					 command->tag;
	smartio_write_combined(&queue->sq[queue->sq_tail], &command->sqe, sizeof(command->sqe));
	if (++queue->sq_tail == queue->entries)
		queue->sq_tail = 0;
}

/*
 * Whoever has issued a command calls this before it drops the lock: another CPU could not push
 * the command out of this one's write-combining buffer.
 */
static void push(struct queue *queue)
{
	if (queue->sq_rung != queue->sq_tail)
		wmb(); /* the commands before their doorbell */
}

/* The same, and ring for them. With @reaped, the completion queue's doorbell too. */
static void ring(struct queue *queue, bool reaped)
{
	struct ntb_map_peer *peer = queue->client->peer;

	lockdep_assert_held(&queue->lock);
	if (queue->state != QUEUE_LIVE || (!reaped && queue->sq_rung == queue->sq_tail))
		return;

	if (reaped)
		writel(queue->cq_head, queue->cq_doorbell);
	push(queue);

	/* Where a link that failed has lost a command, the drive would find an old one. */
	if (queue->sq_rung != queue->sq_tail && (!peer || ntb_map_peer_is_up(peer)))
		writel(queue->sq_tail, queue->sq_doorbell);
	queue->sq_rung = queue->sq_tail;
	if (queue->doorbell_signal != WIRE_NO_SIGNAL)
		ntb_map_signal_raise(peer, queue->doorbell_signal);
}

/* Move it to @done, which is for complete_all_of() once the lock is dropped. */
static void finish(struct queue *queue, struct command *command, blk_status_t result,
		   struct list_head *done)
{
	command_unmap(queue, blk_mq_rq_from_pdu(command));
	queue->by_tag[command->tag] = NULL;
	command->result = result;
	list_move_tail(&command->node, done);
}

static void queue_complete(struct request *rq)
{
	struct command *command = blk_mq_rq_to_pdu(rq);

	blk_mq_end_request(rq, command->result);
}

/* The caller ends those that go into @batch, which may be NULL. */
static void complete_all_of(struct list_head *done, struct io_comp_batch *batch)
{
	struct command *command, *next;
	struct request *rq;

	list_for_each_entry_safe(command, next, done, node) {
		rq = blk_mq_rq_from_pdu(command);
		if (!blk_mq_complete_request_remote(rq) &&
		    (command->result ||
		     !blk_mq_add_to_batch(rq, batch, false, blk_mq_end_request_batch)))
			queue_complete(rq);
	}
}

static bool may_retry(struct command *command)
{
	return !blk_noretry_request(blk_mq_rq_from_pdu(command)) &&
	       ++command->failures < FAILURES_MAX;
}

static void take_completion(struct queue *queue, const struct nvme_completion *cqe,
			    struct list_head *done)
{
	u16 id = READ_ONCE(cqe->command_id), status = le16_to_cpu(READ_ONCE(cqe->status)) >> 1;
	struct command *command = queue->by_tag[id % BIT(ID_TAG_BITS)];

	if (unlikely(!command || !command->issued || command->sqe.common.command_id != id)) {
		client_log(warn, queue->client, "completion of unknown command %#x", id);
		return;
	}

	/* The queue is being deleted, and queue_rewind() will see to it. */
	if (unlikely((status & NVME_SCT_SC_MASK) == NVME_SC_ABORT_QUEUE))
		return;

	if (unlikely(blk_rq_is_passthrough(blk_mq_rq_from_pdu(command)))) {
		command->passed->status = status;
		command->passed->result = le64_to_cpu(cqe->result.u64);
		finish(queue, command, BLK_STS_OK, done);
		return;
	}
	if (unlikely(status) && !(status & NVME_STATUS_DNR) && may_retry(command)) {
		command->late = true;
		issue(queue, command);
		return;
	}
	if (unlikely(status))
		client_log(warn, queue->client, "command %#x failed with status %#x",
			   command->sqe.common.opcode, status & NVME_SCT_SC_MASK);
	finish(queue, command, command_result(status), done);
}

/* Return whether there was anything. */
static bool reap(struct queue *queue, struct list_head *done)
{
	const struct nvme_completion *cqe;
	unsigned int count;

	lockdep_assert_held(&queue->lock);
	if (queue->state == QUEUE_CLOSED)
		return false;

	for (count = 0; count < queue->entries; count++) {
		cqe = &queue->memory->cq[queue->cq_head];
		if (!cqe_is_new(cqe, queue->cq_phase))
			break;
		take_completion(queue, cqe, done);
		if (++queue->cq_head == queue->entries) {
			queue->cq_head = 0;
			queue->cq_phase = !queue->cq_phase;
		}
	}

	if (count)
		ring(queue, true);
	return count;
}

static bool reap_and_complete(struct queue *queue, struct io_comp_batch *batch)
{
	LIST_HEAD(done);
	bool any;

	scoped_guard(spinlock_irqsave, &queue->lock)
		any = reap(queue, &done);
	complete_all_of(&done, batch);
	return any;
}

static irqreturn_t queue_interrupt(int irq, void *data)
{
	DEFINE_IO_COMP_BATCH(batch);
	bool any = reap_and_complete(data, &batch);

	if (batch.complete)
		batch.complete(&batch);
	return IRQ_RETVAL(any);
}

static blk_status_t prepare(struct queue *queue, struct request *rq)
{
	union command_list *list = &queue->memory->lists[rq->tag];
	struct command *command = blk_mq_rq_to_pdu(rq);
	blk_status_t status = command_permit(rq);

	memset(&command->fresh, 0, sizeof(command->fresh));
	command->tag = rq->tag;
	status = status ?: command_map(queue, rq) ?:
		 command_build(rq, list,
			       queue->device_addr + ((void *)list - (void *)queue->memory));
	if (status)
		command_unmap(queue, rq);
	return status;
}

static struct queue *queue_of(struct blk_mq_hw_ctx *hctx)
{
	const struct namespace *ns = hctx->queue->queuedata;

	return &ns->client->queues[hctx->queue_num];
}

static blk_status_t submit(struct queue *queue, struct request *rq)
{
	struct command *command = blk_mq_rq_to_pdu(rq);
	blk_status_t status;

	if (queue->state == QUEUE_CLOSED)
		return BLK_STS_IOERR;
	if (locks_park(rq->q->queuedata, rq))
		return BLK_STS_OK;
	status = prepare(queue, rq);
	if (status)
		return status;
	blk_mq_start_request(rq);
	queue->by_tag[command->tag] = command;
	list_add_tail(&command->node, &queue->pending);
	issue(queue, command);
	return BLK_STS_OK;
}

static blk_status_t queue_request(struct blk_mq_hw_ctx *hctx, const struct blk_mq_queue_data *data)
{
	struct queue *queue = queue_of(hctx);
	blk_status_t status;

	guard(spinlock_irqsave)(&queue->lock);
	status = submit(queue, data->rq);
	if (data->last)
		ring(queue, false);
	else
		push(queue);
	return status;
}

static void queue_commit(struct blk_mq_hw_ctx *hctx)
{
	struct queue *queue = queue_of(hctx);

	guard(spinlock_irqsave)(&queue->lock);
	ring(queue, false);
}

#ifdef HAVE_RQ_LIST
/* What is refused stays in the list, and comes again by itself. */
static void queue_requests(struct rq_list *list)
{
	struct rq_list refused = {};
	struct blk_mq_hw_ctx *hctx;
	struct request *rq;

	while (!rq_list_empty(list)) {
		hctx = rq_list_peek(list)->mq_hctx;

		guard(spinlock_irqsave)(&queue_of(hctx)->lock);
		do {
			rq = rq_list_pop(list);
			if (submit(queue_of(hctx), rq))
				rq_list_add_tail(&refused, rq);
		} while (!rq_list_empty(list) && rq_list_peek(list)->mq_hctx == hctx);
		ring(queue_of(hctx), false);
	}
	*list = refused;
}
#endif

static int queue_poll(struct blk_mq_hw_ctx *hctx, struct io_comp_batch *batch)
{
	return reap_and_complete(queue_of(hctx), batch);
}

static void queue_map_cpus(struct blk_mq_tag_set *set)
{
	const struct client *client = container_of(set, struct client, tag_set);
	struct blk_mq_queue_map *plain = &set->map[HCTX_TYPE_DEFAULT];
	struct blk_mq_queue_map *polled = &set->map[HCTX_TYPE_POLL];

	plain->nr_queues = set->nr_hw_queues - client->poll_queues;
	blk_mq_map_queues(plain);
	if (!client->poll_queues)
		return;
	set->map[HCTX_TYPE_READ].nr_queues = 0;
	polled->nr_queues = client->poll_queues;
	polled->queue_offset = plain->nr_queues;
	blk_mq_map_queues(polled);
}

/* Deleting its queue is the only abort that a drive must honour, and troubles no other client. */
static enum blk_eh_timer_return queue_timeout(struct request *rq)
{
	struct command *command = blk_mq_rq_to_pdu(rq);
	struct queue *queue = queue_of(rq->mq_hctx);
	bool pending, overdue = false;
	LIST_HEAD(done);

	scoped_guard(spinlock_irqsave, &queue->lock) {
		reap(queue, &done);
		pending = queue->by_tag[command->tag] == command;
		if (pending && queue->state == QUEUE_LIVE) {
			overdue = !command->late;
			command->timed_out = overdue;
			command->late = false;
		}
	}
	complete_all_of(&done, NULL);

	if (overdue) {
		client_log(warn, queue->client, "a command on %s timed out", queue->name);
		queue->overdue(queue->client);
	}
	return pending ? BLK_EH_RESET_TIMER : BLK_EH_DONE;
}

const struct blk_mq_ops queue_mq_ops = {
	.queue_rq = queue_request,
	.commit_rqs = queue_commit,
#ifdef HAVE_RQ_LIST
	.queue_rqs = queue_requests,
#endif
	.poll = queue_poll,
	.map_queues = queue_map_cpus,
	.complete = queue_complete,
	.timeout = queue_timeout,
};

void queue_pause(struct queue *queue)
{
	guard(spinlock_irqsave)(&queue->lock);
	if (queue->state == QUEUE_LIVE)
		queue->state = QUEUE_PAUSED;
}

/* The drive has forgotten the paused queue. Keep what it had finished, and empty the rings. */
void queue_rewind(struct queue *queue)
{
	struct command *command, *next;
	LIST_HEAD(done);

	scoped_guard(spinlock_irqsave, &queue->lock) {
		reap(queue, &done);
		list_for_each_entry_safe(command, next, &queue->pending, node) {
			if (!command->issued)
				continue;
			command->issued = false;
			if (command->timed_out && !may_retry(command))
				finish(queue, command, BLK_STS_TIMEOUT, &done);
			else if (++command->restarts == RESTARTS_MAX)
				finish(queue, command, BLK_STS_IOERR, &done);
		}

		memset(queue->memory->cq, 0, sizeof(queue->memory->cq));
		queue->sq_tail = 0;
		queue->sq_rung = 0;
		queue->cq_head = 0;
		queue->cq_phase = true;
	}
	complete_all_of(&done, NULL);
}

/* Some of what has waited may no longer be allowed. */
void queue_resume(struct queue *queue)
{
	struct command *command, *next;
	blk_status_t status;
	LIST_HEAD(done);

	scoped_guard(spinlock_irqsave, &queue->lock) {
		queue->state = QUEUE_LIVE;
		list_for_each_entry_safe(command, next, &queue->pending, node) {
			command->late = true;
			status = command_permit(blk_mq_rq_from_pdu(command));
			if (status)
				finish(queue, command, status, &done);
			else
				issue(queue, command);
		}
		ring(queue, false);
	}
	complete_all_of(&done, NULL);
}

void queue_init(struct queue *queue, struct client *client)
{
	queue->client = client;
	queue->entries = le16_to_cpu(client->welcome.entries);
	queue->cq_phase = true;
	spin_lock_init(&queue->lock);
	INIT_LIST_HEAD(&queue->pending);
}

/* Close it after a failure too. */
int queue_open(struct queue *queue)
{
	queue->memory = dma_alloc_coherent(queue->client->loan->dma_dev, sizeof(*queue->memory),
					   &queue->device_addr, GFP_KERNEL);
	if (!queue->memory)
		return -ENOMEM;
	smartio_pool_open(&queue->pool, queue->client->loan, queue - queue->client->queues);
	guard(spinlock_irqsave)(&queue->lock);
	queue->state = QUEUE_PAUSED;
	return 0;
}

int queue_request_irq(struct queue *queue, struct msi_msg *msi)
{
	int ret = smartio_shared_request_irq(queue->client->loan, queue_interrupt, queue->name,
					     queue, msi);

	queue->irq = max(ret, 0);
	return min(ret, 0);
}

void queue_free_irq(struct queue *queue)
{
	if (queue->irq)
		smartio_shared_free_irq(queue->irq, queue);
	queue->irq = 0;
}

/* The queue is paused, and the loan fenced. */
void queue_close(struct queue *queue)
{
	struct command *command, *next;
	LIST_HEAD(done);

	scoped_guard(spinlock_irqsave, &queue->lock) {
		reap(queue, &done);
		queue->state = QUEUE_CLOSED;
		list_for_each_entry_safe(command, next, &queue->pending, node)
			finish(queue, command, BLK_STS_IOERR, &done);
	}
	complete_all_of(&done, NULL);

	queue_free_irq(queue);
	if (queue->memory)
		dma_free_coherent(queue->client->loan->dma_dev, sizeof(*queue->memory),
				  queue->memory, queue->device_addr);
}
