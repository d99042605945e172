// SPDX-License-Identifier: GPL-2.0
/*
 * A doorbell says that the peer has written something. It takes another way through the NTB
 * than that does, and may arrive first. So each is followed by further looks, at intervals that
 * double until the heartbeat's take over. A read before each doorbell would order the two, but
 * costs a round trip, and raises an error on a link that has just failed.
 */
#include "channel/channel.h"

static void look(struct ntb_map_link *link, u64 bits)
{
	lockdep_assert_held(&link->doorbells.lock);
	if (bits & BIT(WIRE_DOORBELL_MAILBOX))
		ntb_map_mailbox_serve(link);
	if (bits & BIT(WIRE_DOORBELL_SIGNAL))
		ntb_map_signals_dispatch(link);
	if (bits & BIT(WIRE_DOORBELL_RING))
		queue_work(ntb_map_wq, &link->work);
}

void ntb_map_doorbell_event(void *context, int vector)
{
	struct ntb_map_link *link = context;
	u64 bits = ntb_db_read(link->ntb) & NTB_MAP_DOORBELLS;

	if (!bits)
		return;

	/* The clear is posted; a doorbell that came before it lands would be lost. */
	ntb_db_clear(link->ntb, bits);
	ntb_db_read(link->ntb);
	atomic64_inc(&link->doorbells.heard);

	guard(spinlock_irqsave)(&link->doorbells.lock);
	look(link, bits);
	if (link->doorbells.delay == 1 && timer_pending(&link->doorbells.timer))
		return;
	link->doorbells.delay = 1;
	timer_reduce(&link->doorbells.timer, jiffies + 1);
}

/* Look without a doorbell. The worker is woken only if it has something to do. */
void ntb_map_doorbells_poll(struct ntb_map_link *link)
{
	u64 epoch = ntb_map_epoch(link), bits = NTB_MAP_DOORBELLS;

	if (epoch && !ntb_map_ring_has_news(link, epoch) &&
	    ntb_spad_read(link->ntb, WIRE_SPAD_NONCE) == lower_32_bits(epoch))
		bits &= ~BIT(WIRE_DOORBELL_RING);

	guard(spinlock_irqsave)(&link->doorbells.lock);
	look(link, bits);
}

static void look_again(struct timer_list *timer)
{
	struct ntb_map_link *link = container_of(timer, struct ntb_map_link, doorbells.timer);

	ntb_map_doorbells_poll(link);

	guard(spinlock_irqsave)(&link->doorbells.lock);
	link->doorbells.delay *= 2;
	if (link->doorbells.delay < msecs_to_jiffies(WIRE_HEARTBEAT_MS))
		timer_reduce(timer, jiffies + link->doorbells.delay);
}

void ntb_map_doorbells_init(struct ntb_map_doorbells *doorbells)
{
	spin_lock_init(&doorbells->lock);
	timer_setup(&doorbells->timer, look_again, 0);
}
