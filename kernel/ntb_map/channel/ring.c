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

struct backlog_entry {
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
	__iowrite64_copy(&control->ring[ring->produced % WIRE_RING_SLOTS], message,
			 sizeof(*message) / sizeof(u64));
	writeq(ntb_map_stamp_out(epoch, ++ring->produced), &control->produced_stamp);
	ntb_map_doorbell(link, WIRE_DOORBELL_RING);
	atomic64_inc(&link->messages_sent);
	trace_ntb_map_send(link, message);
	return true;
}

static void backlog_drop(struct ntb_map_ring *ring, struct backlog_entry *entry)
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
	struct backlog_entry *entry, *next;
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
	struct backlog_entry *entry = NULL;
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

/* Copy out the next message, so that the peer cannot change it while it is parsed. */
bool ntb_map_ring_take(struct ntb_map_link *link, u64 epoch, struct wire_message *message)
{
	struct ntb_map_ring *ring = &link->ring;
	u32 waiting = read_count(&link->in.control->produced_stamp, epoch) - ring->consumed;

	if (!waiting)
		return false;

	*message = link->in.control->ring[ring->consumed % WIRE_RING_SLOTS];
	barrier();
	if (waiting > WIRE_RING_SLOTS || le32_to_cpu(message->sequence) != ring->consumed) {
		ntb_map_link_fail(link, epoch, SMARTIO_REASON_PEER_OUT_OF_SEQUENCE);
		return false;
	}

	WRITE_ONCE(ring->consumed, ring->consumed + 1);
	writeq(ntb_map_stamp_out(epoch, ring->consumed), &link->out.control->consumed_stamp);
	atomic64_inc(&link->messages_received);
	trace_ntb_map_receive(link, message);
	return true;
}

/* Find a reply that the worker has yet to take. It is left for the worker to discard. */
bool ntb_map_ring_peek_reply(struct ntb_map_link *link, u64 epoch, u32 tag,
			     struct wire_message *message)
{
	u32 first = READ_ONCE(link->ring.consumed), waiting, i;
	const struct wire_message *slot;

	guard(rcu)();
	if (ntb_map_epoch(link) != epoch)
		return false;

	waiting = read_count(&link->in.control->produced_stamp, epoch) - first;
	for (i = 0; i < min(waiting, WIRE_RING_SLOTS); i++) {
		slot = &link->in.control->ring[(first + i) % WIRE_RING_SLOTS];
		if (le32_to_cpu(READ_ONCE(slot->tag)) != tag)
			continue;
		*message = *slot;

		/* Once the worker has taken it, the peer may have been overwriting it. */
		rmb();
		if (READ_ONCE(link->ring.consumed) - first <= i &&
		    message->service == WIRE_SERVICE_LINK && message->type == WIRE_LINK_REPLY &&
		    le64_to_cpu(message->epoch) == rol64(epoch, 32))
			return true;
	}
	return false;
}

void ntb_map_ring_reset(struct ntb_map_link *link)
{
	struct ntb_map_ring *ring = &link->ring;
	struct backlog_entry *entry, *next;

	guard(spinlock_irqsave)(&ring->lock);
	list_for_each_entry_safe(entry, next, &ring->backlog, node)
		backlog_drop(ring, entry);
	ring->produced = 0;
	WRITE_ONCE(ring->consumed, 0);
}

void ntb_map_ring_init(struct ntb_map_ring *ring)
{
	spin_lock_init(&ring->lock);
	INIT_LIST_HEAD(&ring->backlog);
	INIT_LIST_HEAD(&ring->calls);
	INIT_DELAYED_WORK(&ring->backlog_work, backlog_work);
}
