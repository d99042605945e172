// SPDX-License-Identifier: GPL-2.0
/* A link's life: hardware events, heartbeats, and the end of each epoch. */
#include <linux/slab.h>
#include <smartio/timeout.h>

#include "channel/channel.h"
#include "link/life.h"
#include "window/window.h"

#define TICK			msecs_to_jiffies(WIRE_HEARTBEAT_MS)
#define DOWN_RETRY		HZ

SMARTIO_TIMEOUT_PARAM(heartbeat_timeout_ms, 5000, 2000, 3600000,
		      "Time without heartbeats after which a peer counts as away");

/* Whether what the peer has is taken from it, and not kept for the next epoch. */
static bool ends_for_good(struct ntb_map_link *link)
{
	switch (READ_ONCE(link->failure)) {
	case SMARTIO_REASON_PEER_WRONG:
	case SMARTIO_REASON_PEER_FLOODS:
	case SMARTIO_REASON_PEER_UNEXPECTED:
		return true;
	default:
		return test_bit(NTB_MAP_STOPPING, &link->flags) ||
		       (link->known && READ_ONCE(link->known->session->over)) ||
		       ntb_map_handshake_is_withdrawn(link);
	}
}

/* A link that keeps losing writes would reconnect as fast as the CPUs can. */
static void pause_if_garbled(struct ntb_map_link *link)
{
	if (READ_ONCE(link->failure) != SMARTIO_REASON_WRITES_LOST &&
	    READ_ONCE(link->failure) != SMARTIO_REASON_PEER_OUT_OF_SEQUENCE)
		return;
	if (time_in_range(jiffies, link->garbled_at, link->garbled_at + 2 * DOWN_RETRY))
		link->retry_at = jiffies + DOWN_RETRY;
	link->garbled_at = jiffies;
}

static void link_end_epoch(struct ntb_map_link *link, enum ntb_map_link_state state)
{
	/* Let whoever saw the old epoch finish with the apertures. */
	synchronize_rcu_expedited();

	if (!link->in.domain)
		ntb_map_window_close(link);
	ntb_map_ring_reset(link);
	ntb_map_abort_calls(link);
	ntb_map_link_set_state(link, state,
			       smartio_error_of(READ_ONCE(link->failure) ?:
						SMARTIO_REASON_LINK_RESET));
	if (link->known && ends_for_good(link))
		WRITE_ONCE(ntb_map_private(link->known)->gone, true);
	ntb_map_peer_retire(link);
	ntb_map_gate_open(link);
	ntb_map_msi_close(link);
	ntb_map_requesters_sync(link);
	pause_if_garbled(link);

	/* Only now, with the clients fenced, may the peer see a new nonce. */
	link->started = false;
	link->failure = SMARTIO_REASON_NONE;
	link->silence_told = false;
	clear_bit(NTB_MAP_SILENT, &link->flags);
	ntb_map_handshake_reset(link);
}

static bool hardware_is_up(struct ntb_map_link *link)
{
	return ntb_link_is_up(link->ntb, NULL, NULL) & BIT_ULL(NTB_MAP_PIDX);
}

/* Not every driver tells of a link that is back, or brings it back. */
static void stay_down(struct ntb_map_link *link, bool broken)
{
	ntb_map_link_set_state(link, NTB_MAP_LINK_STATE_DOWN,
			       smartio_reason(&link->caveat) ? &link->caveat : NULL);
	if (broken && ntb_map_ntb_revive(link))
		timer_reduce(&link->timer, jiffies + 1);
	else if (!broken && link->chip->retry_link)
		link->chip->retry_link(link);
	timer_reduce(&link->timer, jiffies + DOWN_RETRY);
}

static void link_work(struct work_struct *work)
{
	struct ntb_map_link *link = container_of(work, struct ntb_map_link, work);
	bool flapped = test_and_clear_bit(NTB_MAP_FLAPPED, &link->flags);
	bool stopping = test_bit(NTB_MAP_STOPPING, &link->flags);
	bool wanted = !stopping && !READ_ONCE(ntb_map_sleeping);
	bool broken = wanted && !ntb_map_ntb_works(link);
	bool up = wanted && !broken && hardware_is_up(link);
	struct smartio_error error = {};
	int err;

	/* However short the outage, it may have swallowed posted writes. */
	if (flapped || !up)
		ntb_map_link_fail(link, ntb_map_epoch(link),
				  stopping ? SMARTIO_REASON_NTB_STOPPED :
				  broken ? SMARTIO_REASON_NTB_RESET : SMARTIO_REASON_NTB_LINK_LOST);
	if (up)
		timer_reduce(&link->timer, jiffies + TICK);

	/* First, since a peer's last words may explain its leaving. */
	ntb_map_receive(link);
	if (ntb_map_epoch(link) && !ntb_map_handshake_holds(link))
		ntb_map_link_fail(link, ntb_map_epoch(link), SMARTIO_REASON_PEER_RESET);
	if (ntb_map_epoch(link)) {
		ntb_map_peer_note_silence(link);
		return;
	}

	if (link->started)
		link_end_epoch(link, up ? NTB_MAP_LINK_STATE_CONNECTING : NTB_MAP_LINK_STATE_DOWN);
	ntb_map_gate_open(link);
	if (link->known && (ntb_map_peer_is_gone(link->known) || ends_for_good(link)))
		ntb_map_peer_forget(link);

	/* Some NTBs forget their translations with the link. */
	if (flapped || !up) {
		ntb_map_window_close(link);
		link->retry_at = 0;
	}
	if (!up) {
		if (wanted)
			stay_down(link, broken);
		else
			ntb_map_link_set_state(link, NTB_MAP_LINK_STATE_DOWN, NULL);
		return;
	}

	if (link->retry_at && time_before(jiffies, link->retry_at))
		return;
	link->retry_at = 0;

	err = ntb_map_window_open(link, &error);
	if (err) {
		ntb_map_link_refuse(link, smartio_explain(&error, err));
		return;
	}
	ntb_map_link_set_state(link, NTB_MAP_LINK_STATE_CONNECTING, NULL);
	ntb_map_handshake_poll(link);
}

/* Under RCU. Devices go on without their hosts' CPUs, so a link with loans stays up. */
static void judge_silence(struct ntb_map_link *link, u64 epoch)
{
	struct ntb_map_peer *peer = rcu_dereference(link->peer);
	/* Early by the sampling error, and by the time that a reset takes. */
	bool silent = link->silence + 4 * TICK >= msecs_to_jiffies(READ_ONCE(heartbeat_timeout_ms));

	if (silent && (!peer || !atomic_read(&peer->loans))) {
		ntb_map_link_fail(link, epoch, SMARTIO_REASON_PEER_SILENT);
	} else if (silent != test_bit(NTB_MAP_SILENT, &link->flags)) {
		assign_bit(NTB_MAP_SILENT, &link->flags, silent);
		queue_work(ntb_map_wq, &link->work);
	}
}

/*
 * Heartbeats come from a timer, so that a busy node still sends them, and ring
 * no doorbell, so that an idle link causes no interrupts.
 */
static void link_tick(struct timer_list *timer)
{
	struct ntb_map_link *link = container_of(timer, struct ntb_map_link, timer);
	unsigned long elapsed = jiffies - link->last_tick;
	u64 epoch, stamp;

	guard(rcu)();
	link->last_tick = jiffies;
	epoch = ntb_map_epoch(link);
	if (!epoch) {
		set_bit(NTB_MAP_REPUBLISH, &link->flags);
		queue_work(ntb_map_wq, &link->work);
		return;
	}

	/* An NTB that has been reset raises no interrupt. */
	if (!ntb_map_ntb_works(link)) {
		ntb_link_event(link->ntb);
		return;
	}
	ntb_map_ring_audit(link, epoch);
	ntb_map_doorbells_poll(link);
	writeq(ntb_map_stamp_out(epoch, atomic64_inc_return(&link->heartbeats_sent)),
	       &link->out.control->heartbeat_stamp);

	stamp = ntb_map_read_control(&link->in.control->heartbeat_stamp);
	if (!ntb_map_stamp_is_current(stamp, epoch))
		stamp = epoch;
	if (stamp != link->heartbeat_seen) {
		link->heartbeat_seen = stamp;
		link->silence = 0;
		if (stamp != epoch)
			atomic64_inc(&link->heartbeats_received);
	} else {
		/* If this node stood still, that is not the peer's silence. */
		link->silence += min(elapsed, 2 * TICK);
	}

	judge_silence(link, epoch);
	mod_timer(timer, jiffies + TICK);
}

static void link_event(void *context)
{
	struct ntb_map_link *link = context;
	bool works = ntb_map_ntb_works(link);

	if (!works || !link->chip->repeats_link_up || !hardware_is_up(link)) {
		ntb_map_peer_cut(link);
		set_bit(NTB_MAP_FLAPPED, &link->flags);
		ntb_map_link_fail(link, ntb_map_epoch(link),
				  works ? SMARTIO_REASON_NTB_LINK_LOST : SMARTIO_REASON_NTB_RESET);
	}
	queue_work(ntb_map_wq, &link->work);
}

static const struct ntb_ctx_ops link_ctx_ops = {
	.link_event = link_event,
	.db_event = ntb_map_doorbell_event,
};

struct ntb_map_link *ntb_map_link_create(struct ntb_dev *ntb)
{
	struct ntb_map_link *link = kzalloc(sizeof(*link), GFP_KERNEL);

	if (!link)
		return NULL;

	kref_init(&link->ref);
	link->ntb = ntb;
	link->pdev = pci_dev_get(ntb->pdev);
	INIT_WORK(&link->work, link_work);
	timer_setup(&link->timer, link_tick, 0);
	link->chip = ntb_map_chip_of(ntb);
	spin_lock_init(&link->gate_lock);
	mutex_init(&link->chip_lock);
	INIT_LIST_HEAD(&link->requesters);
	mutex_init(&link->lock);
	spin_lock_init(&link->space_lock);
	INIT_LIST_HEAD(&link->space.ranges);
	INIT_LIST_HEAD(&link->imports);
	INIT_LIST_HEAD(&link->sibling);
	ntb_map_ring_init(&link->ring);
	raw_spin_lock_init(&link->mailbox.ask_lock);
	raw_spin_lock_init(&link->mailbox.serve_lock);
	ntb_map_doorbells_init(&link->doorbells);
	xa_init_flags(&link->signals, XA_FLAGS_ALLOC);
	ntb_map_handshake_reset(link);
	return link;
}

int ntb_map_link_start(struct ntb_map_link *link)
{
	int err = ntb_set_ctx(link->ntb, link, &link_ctx_ops);

	if (err)
		return err;

	ntb_db_clear(link->ntb, NTB_MAP_DOORBELLS);
	ntb_db_clear_mask(link->ntb, NTB_MAP_DOORBELLS);

	/* This fails on the side of an NTB that does not control the link. */
	ntb_link_enable(link->ntb, NTB_SPEED_AUTO, NTB_WIDTH_AUTO);
	ntb_link_event(link->ntb);
	return 0;
}

/* Afterwards the windows are closed and nothing uses the NTB. */
void ntb_map_link_stop(struct ntb_map_link *link)
{
	if (test_and_set_bit(NTB_MAP_STOPPING, &link->flags))
		return;

	ntb_db_set_mask(link->ntb, NTB_MAP_DOORBELLS);
	ntb_clear_ctx(link->ntb);
	queue_work(ntb_map_wq, &link->work);
	flush_work(&link->work);

	timer_shutdown_sync(&link->timer);
	timer_shutdown_sync(&link->doorbells.timer);
	cancel_delayed_work_sync(&link->ring.backlog_work);
	cancel_work_sync(&link->work);

	/* Not every NTB tells the peer when the link is disabled. */
	if (ntb_link_is_up(link->ntb, NULL, NULL))
		ntb_map_handshake_withdraw(link);
	ntb_link_disable(link->ntb);
}
