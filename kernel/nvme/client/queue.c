// SPDX-License-Identifier: GPL-2.0
/* One I/O queue of a client: its rings, and each request from submission to its end. */
#include <linux/dma-mapping.h>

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
	queue->memory->sq[queue->sq_tail] = command->sqe;
	if (++queue->sq_tail == queue->entries)
		queue->sq_tail = 0;
}

/* With @reaped, the completion queue's doorbell too. */
static void ring(struct queue *queue, bool reaped)
{
	lockdep_assert_held(&queue->lock);
	if (queue->state != QUEUE_LIVE || (!reaped && queue->sq_rung == queue->sq_tail))
		return;

	if (reaped)
		writel(queue->cq_head, queue->cq_doorbell);
	if (queue->sq_rung != queue->sq_tail)
		writel(queue->sq_tail, queue->sq_doorbell);
	queue->sq_rung = queue->sq_tail;
	if (queue->doorbell_signal != WIRE_NO_SIGNAL)
		ntb_map_signal_raise(queue->client->peer, queue->doorbell_signal);
}

/* The disk's virtual boundary has segments meet at page boundaries, so the result has no gap. */
static blk_status_t map_data(struct queue *queue, struct request *rq)
{
	struct command *command = blk_mq_rq_to_pdu(rq);
	struct sg_table data = { .sgl = command->segments };

	if (sg_alloc_table_chained(&data, blk_rq_nr_phys_segments(rq), data.sgl, INLINE_SEGMENTS))
		return BLK_STS_RESOURCE;
	command->data = data;
	command->data.orig_nents = smartio_rq_map_sg(rq, data.sgl);
	if (!dma_map_sgtable(queue->client->loan->dma_dev, &command->data, rq_dma_dir(rq), 0))
		return BLK_STS_OK;
	sg_free_table_chained(&data, INLINE_SEGMENTS);
	command->data.sgl = NULL;
	return BLK_STS_RESOURCE;
}

/* The drive takes it in one piece, and would go past a short one. */
static blk_status_t map_metadata(struct queue *queue, struct request *rq)
{
	struct device *dev = queue->client->loan->dma_dev;
	struct command *command = blk_mq_rq_to_pdu(rq);
	const struct namespace *ns = rq->q->queuedata;
	struct bio_vec metadata;

	if (blk_integrity_rq(rq))
		metadata = rq_integrity_vec(rq);
	else if (blk_rq_is_passthrough(rq) && command->passed->metadata.bv_len)
		metadata = command->passed->metadata;
	else
		return BLK_STS_OK;

	if (blk_integrity_rq(rq) &&
	    metadata.bv_len < le16_to_cpu(ns->wire.metadata_size) *
			      (blk_rq_bytes(rq) >> ns->wire.block_shift))
		return BLK_STS_IOERR;

	command->metadata_device_addr = dma_map_bvec(dev, &metadata, rq_dma_dir(rq), 0);
	if (dma_mapping_error(dev, command->metadata_device_addr))
		return BLK_STS_RESOURCE;
	command->metadata_size = metadata.bv_len;
	return BLK_STS_OK;
}

static void unmap_data(struct queue *queue, struct request *rq)
{
	struct command *command = blk_mq_rq_to_pdu(rq);

	if (command->metadata_size)
		dma_unmap_page(queue->client->loan->dma_dev, command->metadata_device_addr,
			       command->metadata_size, rq_dma_dir(rq));
	if (!command->data.sgl)
		return;
	dma_unmap_sgtable(queue->client->loan->dma_dev, &command->data, rq_dma_dir(rq), 0);
	command->data.orig_nents = blk_rq_nr_phys_segments(rq);
	sg_free_table_chained(&command->data, INLINE_SEGMENTS);
}

/* Move it to @done, which is for complete_all_of() once the lock is dropped. */
static void finish(struct queue *queue, struct command *command, blk_status_t result,
		   struct list_head *done)
{
	unmap_data(queue, blk_mq_rq_from_pdu(command));
	queue->by_tag[command->tag] = NULL;
	command->result = result;
	list_move_tail(&command->node, done);
}

static void complete_all_of(struct list_head *done)
{
	struct command *command, *next;

	list_for_each_entry_safe(command, next, done, node)
		blk_mq_complete_request(blk_mq_rq_from_pdu(command));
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

static irqreturn_t queue_interrupt(int irq, void *data)
{
	struct queue *queue = data;
	LIST_HEAD(done);
	bool any;

	scoped_guard(spinlock_irqsave, &queue->lock)
		any = reap(queue, &done);
	complete_all_of(&done);
	return IRQ_RETVAL(any);
}

static blk_status_t prepare(struct queue *queue, struct request *rq)
{
	union command_list *list = &queue->memory->lists[rq->tag];
	struct command *command = blk_mq_rq_to_pdu(rq);
	blk_status_t status = command_permit(rq);

	memset_after(command, 0, passed);
	command->tag = rq->tag;
	if (!status && (req_op(rq) == REQ_OP_READ || req_op(rq) == REQ_OP_WRITE ||
			(blk_rq_is_passthrough(rq) && rq->bio)))
		status = map_data(queue, rq);
	status = status ?: map_metadata(queue, rq) ?:
		 command_build(rq, list,
			       queue->device_addr + ((void *)list - (void *)queue->memory));
	if (status)
		unmap_data(queue, rq);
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
	blk_status_t status = prepare(queue, rq);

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
	blk_status_t status = BLK_STS_OK;

	guard(spinlock_irqsave)(&queue->lock);
	if (queue->state == QUEUE_CLOSED)
		status = BLK_STS_IOERR;
	else if (!locks_park(hctx->queue->queuedata, data->rq))
		status = submit(queue, data->rq);
	if (data->last)
		ring(queue, false);
	return status;
}

static void queue_commit(struct blk_mq_hw_ctx *hctx)
{
	struct queue *queue = queue_of(hctx);

	guard(spinlock_irqsave)(&queue->lock);
	ring(queue, false);
}

static void queue_complete(struct request *rq)
{
	struct command *command = blk_mq_rq_to_pdu(rq);

	blk_mq_end_request(rq, command->result);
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
	complete_all_of(&done);

	if (overdue) {
		client_log(warn, queue->client, "a command on %s timed out", queue->name);
		queue->overdue(queue->client);
	}
	return pending ? BLK_EH_RESET_TIMER : BLK_EH_DONE;
}

const struct blk_mq_ops queue_mq_ops = {
	.queue_rq = queue_request,
	.commit_rqs = queue_commit,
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
	complete_all_of(&done);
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
	complete_all_of(&done);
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
	complete_all_of(&done);

	queue_free_irq(queue);
	if (queue->memory)
		dma_free_coherent(queue->client->loan->dma_dev, sizeof(*queue->memory),
				  queue->memory, queue->device_addr);
}
