// SPDX-License-Identifier: GPL-2.0
/*
 * The two message rings of a link. Each lies in its receiver's RAM, so that all
 * traffic is posted writes. Sending never waits, which keeps two nodes with full
 * rings from waiting for each other, and never fails, except by ending the epoch.
 */
#include <linux/slab.h>

#include "channel/channel.h"
#include "trace.h"

/* 1 MiB; several times what announcing the most offers takes. */
#define BACKLOG_MAX	4096
/* Twice what the peer says as every chunk of a window comes and goes. */
#define INBOX_MAX	4096

struct queued_message {
	struct list_head node;
	struct wire_message message;
};

static u32 read_count(const __le64 *word, u64 epoch)
{
	u64 stamp = ntb_map_read_control(word);

	return ntb_map_stamp_is_current(stamp, epoch) ? lower_32_bits(stamp) : 0;
}

static bool ring_put(struct ntb_map_link *link, u64 epoch, struct wire_message *message)
{
	struct wire_control __iomem *control = link->out.control;
	struct ntb_map_ring *ring = &link->ring;

	lockdep_assert_held(&ring->lock);
	if (ring->produced - read_count(&link->in.control->consumed_stamp, epoch) >=
	    WIRE_RING_SLOTS)
		return false;

	message->sequence = cpu_to_le32(ring->produced);
	message->sum = cpu_to_le32(ntb_map_sum(message, sizeof(*message)));
	__iowrite64_copy(&control->ring[ring->produced % WIRE_RING_SLOTS], message,
			 sizeof(*message) / sizeof(u64));
	writeq(ntb_map_stamp_out(epoch, ++ring->produced), &control->produced_stamp);
	ntb_map_doorbell(link, WIRE_DOORBELL_RING);
	atomic64_inc(&link->messages_sent);
	trace_ntb_map_send(link, message);
	return true;
}

static void backlog_drop(struct ntb_map_ring *ring, struct queued_message *entry)
{
	list_del(&entry->node);
	ring->backlog_count--;
	kfree(entry);
}

static void backlog_work(struct work_struct *work)
{
	struct ntb_map_link *link = container_of(to_delayed_work(work),
						 struct ntb_map_link, ring.backlog_work);
	struct ntb_map_ring *ring = &link->ring;
	struct queued_message *entry, *next;
	u64 epoch;

	guard(spinlock_irqsave)(&ring->lock);
	epoch = ntb_map_epoch(link);
	if (!epoch)
		return;

	list_for_each_entry_safe(entry, next, &ring->backlog, node) {
		if (!ring_put(link, epoch, &entry->message)) {
			queue_delayed_work(ntb_map_wq, &ring->backlog_work, 1);
			return;
		}
		backlog_drop(ring, entry);
	}
}

void ntb_map_ring_send(struct ntb_map_link *link, u64 epoch, u8 service, u8 type,
		       u32 tag, const void *body, size_t size)
{
	struct ntb_map_ring *ring = &link->ring;
	struct queued_message *entry = NULL;
	struct wire_message message = {
		.epoch = cpu_to_le64(epoch),
		.tag = cpu_to_le32(tag),
		.service = service,
		.type = type,
	};

	if (WARN_ON(size > sizeof(message.body)))
		return;
	if (size)
		memcpy(message.body, body, size);

	guard(spinlock_irqsave)(&ring->lock);
	if (!epoch || ntb_map_epoch(link) != epoch)
		return;

	if (list_empty(&ring->backlog) && ring_put(link, epoch, &message))
		return;

	if (ring->backlog_count < BACKLOG_MAX)
		entry = kmalloc(sizeof(*entry), GFP_ATOMIC);
	if (!entry) {
		ntb_map_link_fail(link, epoch, SMARTIO_REASON_PEER_DEAF);
		return;
	}
	entry->message = message;
	list_add_tail(&entry->node, &ring->backlog);
	ring->backlog_count++;
	queue_delayed_work(ntb_map_wq, &ring->backlog_work, 1);
}

static u32 ring_waiting(struct ntb_map_link *link, u64 epoch)
{
	return read_count(&link->in.control->produced_stamp, epoch) -
	       READ_ONCE(link->ring.consumed);
}

bool ntb_map_ring_has_news(struct ntb_map_link *link, u64 epoch)
{
	return ring_waiting(link, epoch);
}

/*
 * With each heartbeat. An outage can be too short for the NTB's driver to report, and no
 * later message need come to show that the last one was lost in it.
 */
void ntb_map_ring_audit(struct ntb_map_link *link, u64 epoch)
{
	struct wire_control *control = link->in.control;
	u64 sent = ntb_map_read_control(&control->sent_stamp);

	if (ntb_map_stamp_is_current(sent, epoch) &&
	    (s32)(lower_32_bits(sent) - read_count(&control->produced_stamp, epoch)) > 0)
		ntb_map_link_fail(link, epoch, SMARTIO_REASON_WRITES_LOST);

	guard(spinlock_irqsave)(&link->ring.lock);
	if (ntb_map_epoch(link) == epoch)
		writeq(ntb_map_stamp_out(epoch, link->ring.produced),
		       &link->out.control->sent_stamp);
}

/* The two messages by which versions are compared may come without a sum. */
static bool is_whole(struct wire_message *message)
{
	u32 sum = le32_to_cpu(message->sum);

	if (!sum && message->service == WIRE_SERVICE_LINK &&
	    (message->type == WIRE_LINK_HELLO || message->type == WIRE_LINK_REFUSE))
		return true;
	message->sum = 0;
	return ntb_map_sum(message, sizeof(*message)) == sum;
}

/* Copy out the next message, so that the peer cannot change it while it is parsed. */
static bool ring_peek(struct ntb_map_link *link, u64 epoch, struct wire_message *message)
{
	struct ntb_map_ring *ring = &link->ring;
	u32 waiting = ntb_map_epoch(link) == epoch ? ring_waiting(link, epoch) : 0;

	lockdep_assert_held(&ring->lock);
	if (!waiting)
		return false;

	*message = link->in.control->ring[ring->consumed % WIRE_RING_SLOTS];
	dma_mb(); /* the copy ahead of its checks, and of the stamp that frees its slot */
	if (waiting > WIRE_RING_SLOTS || le32_to_cpu(message->sequence) != ring->consumed) {
		ntb_map_link_fail(link, epoch, SMARTIO_REASON_PEER_OUT_OF_SEQUENCE);
		return false;
	}
	if (!is_whole(message)) {
		ntb_map_link_fail(link, epoch, SMARTIO_REASON_WRITES_LOST);
		return false;
	}
	return true;
}

static void ring_advance(struct ntb_map_link *link, u64 epoch, const struct wire_message *message)
{
	struct ntb_map_ring *ring = &link->ring;

	WRITE_ONCE(ring->consumed, ring->consumed + 1);
	writeq(ntb_map_stamp_out(epoch, ring->consumed), &link->out.control->consumed_stamp);
	atomic64_inc(&link->messages_received);
	trace_ntb_map_receive(link, message);
}

static void inbox_drop(struct ntb_map_ring *ring, struct queued_message *entry)
{
	list_del(&entry->node);
	ring->inbox_count--;
	kfree(entry);
}

/* For the link's worker. */
bool ntb_map_ring_take(struct ntb_map_link *link, u64 epoch, struct wire_message *message)
{
	struct ntb_map_ring *ring = &link->ring;
	struct queued_message *entry;

	guard(spinlock_irqsave)(&ring->lock);
	entry = list_first_entry_or_null(&ring->inbox, struct queued_message, node);
	if (entry) {
		*message = entry->message;
		inbox_drop(ring, entry);
		return true;
	}
	if (!ring_peek(link, epoch, message))
		return false;
	ring_advance(link, epoch, message);
	return true;
}

static bool inbox_add(struct ntb_map_ring *ring, const struct wire_message *message)
{
	struct queued_message *entry = NULL;

	if (ring->inbox_count < INBOX_MAX)
		entry = kmalloc(sizeof(*entry), GFP_ATOMIC | __GFP_NOWARN);
	if (!entry)
		return false;
	entry->message = *message;
	list_add_tail(&entry->node, &ring->inbox);
	ring->inbox_count++;
	return true;
}

/*
 * For a CPU that spins, and may keep the worker from emptying the ring. Take the next message
 * out, and keep it for the worker unless @handle, which runs under the ring's lock, deals with it.
 */
void ntb_map_ring_skim(struct ntb_map_link *link, u64 epoch,
		       bool (*handle)(struct ntb_map_link *, u64, const struct wire_message *))
{
	struct wire_message message;

	guard(rcu)();
	if (ntb_map_epoch(link) != epoch || !ring_waiting(link, epoch))
		return;

	guard(spinlock_irqsave)(&link->ring.lock);
	if (ring_peek(link, epoch, &message) &&
	    (handle(link, epoch, &message) || inbox_add(&link->ring, &message)))
		ring_advance(link, epoch, &message);
}

void ntb_map_ring_reset(struct ntb_map_link *link)
{
	struct ntb_map_ring *ring = &link->ring;
	struct queued_message *entry, *next;

	guard(spinlock_irqsave)(&ring->lock);
	list_for_each_entry_safe(entry, next, &ring->backlog, node)
		backlog_drop(ring, entry);
	list_for_each_entry_safe(entry, next, &ring->inbox, node)
		inbox_drop(ring, entry);
	ring->produced = 0;
	ring->replies_due = 0;
	WRITE_ONCE(ring->consumed, 0);
}

void ntb_map_ring_init(struct ntb_map_ring *ring)
{
	spin_lock_init(&ring->lock);
	INIT_LIST_HEAD(&ring->backlog);
	INIT_LIST_HEAD(&ring->inbox);
	INIT_LIST_HEAD(&ring->calls);
	INIT_DELAYED_WORK(&ring->backlog_work, backlog_work);
}
