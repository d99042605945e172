// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Posted writes in flight.  Now and then, by a seed, one of a CPU's writes to a window is
 * slow, and the later ones queue behind it.  A doorbell takes another way through the chip,
 * and overtakes them.  Anything else pushes them ahead.  If the link fails meanwhile, only
 * the first few arrive.
 */
#include "qemu/osdep.h"
#include "ntb-shared.h"

#define HELD_MAX	4096

static void note_holding(struct ntb_link *link)
{
	qatomic_set_mb(&ntb_near(link)->holds_writes, !g_queue_is_empty(&link->posted.held));
}

static void deliver_first(struct ntb_link *link)
{
	g_autofree struct ntb_packet *packet = g_queue_pop_head(&link->posted.held);

	ntb_deliver(link, *packet, true, false);
}

void ntb_posted_flush(struct ntb_link *link)
{
	if (g_queue_is_empty(&link->posted.held))
		return;
	timer_del(link->posted.arrival);
	while (!g_queue_is_empty(&link->posted.held))
		deliver_first(link);
	note_holding(link);
}

static void on_arrival(void *opaque)
{
	ntb_posted_flush(opaque);
}

/* Return whether it has taken the write. */
bool ntb_posted_hold(struct ntb_link *link, const struct ntb_packet *packet, bool anyway)
{
	struct ntb_posted *posted = &link->posted;
	uint32_t least = posted->delay_us / 2;

	if (posted->held.length == HELD_MAX)
		return false;
	if (!posted->held.length) {
		if (!anyway && (!posted->odds || g_rand_int(posted->dice) % posted->odds))
			return false;
		timer_mod(posted->arrival, qemu_clock_get_us(QEMU_CLOCK_REALTIME) + least +
			  g_rand_int(posted->dice) % (least + 1));
	}
	g_queue_push_tail(&posted->held, g_memdup2(packet, sizeof(*packet)));
	note_holding(link);
	return true;
}

void ntb_posted_lose(struct ntb_link *link)
{
	GQueue *held = &link->posted.held;
	unsigned int lost;

	if (!held->length)
		return;
	lost = 1 + g_rand_int(link->posted.dice) % held->length;
	link->stats->lost_writes += lost;
	while (lost--)
		g_free(g_queue_pop_tail(held));
	ntb_posted_flush(link);
	note_holding(link);
}

void ntb_posted_init(struct ntb_link *link)
{
	struct ntb_posted *posted = &link->posted;

	posted->dice = g_rand_new_with_seed(2 * posted->seed + link->cable.listens);
	posted->arrival = timer_new_us(QEMU_CLOCK_REALTIME, on_arrival, link);
	posted->odds = posted->seed ? 256 : 0;
	posted->delay_us = 2000;
	object_property_add_uint32_ptr(OBJECT(link->pci), "delay-odds", &posted->odds,
				       OBJ_PROP_FLAG_READWRITE);
	object_property_add_uint32_ptr(OBJECT(link->pci), "delay-us", &posted->delay_us,
				       OBJ_PROP_FLAG_READWRITE);
	object_property_add_uint32_ptr(OBJECT(link->pci), "held-writes", &posted->held.length,
				       OBJ_PROP_FLAG_READ);
}
