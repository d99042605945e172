// SPDX-License-Identifier: GPL-2.0
/* Messages, calls that wait for a reply, and the dispatch of both. */
#include <linux/completion.h>
#include <linux/module.h>
#include <linux/timekeeping.h>

#include "channel/channel.h"
#include "link/life.h"
#include "link/parse.h"
#include "window/window.h"

/* Handlers do nothing slow, so a live peer that takes this long is broken. */
#define CALL_SECONDS	30
#define SPIN_TIMEOUT_NS	(5ULL * NSEC_PER_SEC)
#define FLUSH_TIMEOUT	HZ
/* How long a peer that broke the protocol is kept out. */
#define PENALTY		HZ

static unsigned int message_limit = 50000;
module_param(message_limit, uint, 0644);
MODULE_PARM_DESC(message_limit, "Control messages in one second at which a peer is dropped (default: 50000)");

struct call {
	struct list_head node;
	u64 epoch;
	u32 tag;
	bool spins;
	int result;
	struct smartio_error *error;
	struct completion done;
};

/**
 * ntb_map_send() - send a message, from any context but under a raw lock
 * @peer: the receiver
 * @service: an enum wire_service
 * @type: one of that service's message types
 * @body: copied, and padded with zeros
 * @size: at most WIRE_BODY_SIZE
 *
 * Either the message arrives, after all earlier ones, or the peer goes down.
 */
void ntb_map_send(struct ntb_map_peer *peer, u8 service, u8 type,
		  const void *body, size_t size)
{
	ntb_map_ring_send(ntb_map_private(peer)->link, ntb_map_peer_epoch(peer),
			  service, type, 0, body, size);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_send, SMARTIO_NS);

/* The same, but over another link of its session while @peer is down. */
void ntb_map_send_any(struct ntb_map_peer *peer, u8 service, u8 type,
		      const void *body, size_t size)
{
	struct ntb_map_peer *other;
	struct ntb_map_link *link;

	guard(rcu)();
	list_for_each_entry_rcu(link, &ntb_map_links, node) {
		other = rcu_dereference(link->peer);
		if (other && other->session == peer->session && !ntb_map_peer_is_up(peer))
			peer = other;
	}
	ntb_map_send(peer, service, type, body, size);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_send_any, SMARTIO_NS);

static int call_start(struct ntb_map_peer *peer, struct call *call, u8 service, u8 type,
		      const void *body, size_t size)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;
	struct ntb_map_ring *ring = &link->ring;

	init_completion(&call->done);
	call->result = -ETIMEDOUT;
	scoped_guard(spinlock_irqsave, &ring->lock) {
		if (!ntb_map_peer_is_up(peer))
			return -ENOLINK;
		call->epoch = ntb_map_peer_epoch(peer);
		if (!++ring->last_tag)
			++ring->last_tag;
		call->tag = ring->last_tag;
		ring->replies_due++;
		list_add_tail(&call->node, &ring->calls);
	}

	ntb_map_ring_send(link, call->epoch, service, type, call->tag, body, size);
	return 0;
}

static int call_finish(struct ntb_map_peer *peer, struct call *call)
{
	guard(spinlock_irqsave)(&ntb_map_private(peer)->link->ring.lock);
	list_del(&call->node);
	return call->result;
}

/*
 * Send a message and return what the peer's handler made of it. A silent peer is waited
 * for, since dropping it would suspend loans that do not need it.
 */
int ntb_map_call(struct ntb_map_peer *peer, u8 service, u8 type,
		 const void *body, size_t size, struct smartio_error *error)
{
	struct call call = { .error = error };
	unsigned int seconds = 0;
	int err;

	if (call_start(peer, &call, service, type, body, size))
		return ntb_map_peer_lost(peer, error);
	while (seconds < CALL_SECONDS && !wait_for_completion_timeout(&call.done, HZ))
		seconds += !ntb_map_peer_is_silent(peer);
	err = call_finish(peer, &call);

	/* Whether it acted is unknown. Only a new epoch settles that. */
	if (err == -ETIMEDOUT)
		ntb_map_peer_drop(peer, "it does not reply");
	if (err == -ETIMEDOUT || err == -ECONNRESET)
		return ntb_map_peer_lost(peer, error);
	return err;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_call, SMARTIO_NS);

/* Give the peer a moment to handle all that was sent to it. */
void ntb_map_flush(struct ntb_map_peer *peer)
{
	struct smartio_error error;
	struct call call = { .error = &error };

	if (ntb_map_peer_is_silent(peer) ||
	    call_start(peer, &call, WIRE_SERVICE_LINK, WIRE_LINK_PING, NULL, 0))
		return;
	wait_for_completion_timeout(&call.done, FLUSH_TIMEOUT);
	call_finish(peer, &call);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_flush, SMARTIO_NS);

static void call_complete(struct call *call, int result)
{
	call->result = result;
	list_del_init(&call->node);
	complete(&call->done);
}

void ntb_map_abort_calls(struct ntb_map_link *link)
{
	struct call *call, *next;

	guard(spinlock_irqsave)(&link->ring.lock);
	list_for_each_entry_safe(call, next, &link->ring.calls, node)
		call_complete(call, -ECONNRESET);
}

static bool is_reply(const struct wire_message *message)
{
	return message->service == WIRE_SERVICE_LINK && message->type == WIRE_LINK_REPLY;
}

/* Return whether it has ended a call. With @early, that is only one which spins. */
static bool end_call(struct ntb_map_link *link, const struct wire_message *reply, bool early)
{
	struct call *call;

	lockdep_assert_held(&link->ring.lock);
	list_for_each_entry(call, &link->ring.calls, node) {
		if (call->tag == le32_to_cpu(reply->tag) && (call->spins || !early)) {
			call_complete(call, ntb_map_parse_reply((const void *)reply->body,
								call->error));
			return true;
		}
	}
	return false;
}

static bool receive_early(struct ntb_map_link *link, u64 epoch, const struct wire_message *message)
{
	if (!is_reply(message) || le64_to_cpu(message->epoch) != rol64(epoch, 32) ||
	    !end_call(link, message, true))
		return false;
	link->ring.replies_due -= !!link->ring.replies_due;
	return true;
}

/**
 * ntb_map_call_atomic() - ntb_map_call() for callers that must not sleep
 * @peer: the receiver
 * @service: an enum wire_service
 * @type: one of that service's message types
 * @body: copied, and padded with zeros
 * @size: at most WIRE_BODY_SIZE
 * @error: the peer's reason for a failure
 *
 * It spins, and finds the reply itself, since the link's worker may be waiting for
 * this very CPU. The reply may thus overtake the peer's earlier messages.
 *
 * Return: the handler's result; -ENOLINK; -ETIMEDOUT, after which the peer may
 * still act; or -EDEADLK, with nothing sent, if the two could wait for each other.
 */
int ntb_map_call_atomic(struct ntb_map_peer *peer, u8 service, u8 type,
			const void *body, size_t size, struct smartio_error *error)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;
	u64 deadline = ktime_get_mono_fast_ns() + SPIN_TIMEOUT_NS;
	struct call call = { .error = error, .spins = true };
	int err;

	if (ntb_map_peer_is_silent(peer))
		return smartio_fail(error, -ETIMEDOUT, NO_REPLY, peer->name);
	if (ntb_map_spin_begin(peer))
		return smartio_fail(error, -EDEADLK, ALL_CPUS_WAIT, peer->name);

	err = call_start(peer, &call, service, type, body, size);
	if (!err) {
		while (!completion_done(&call.done) && ntb_map_peer_is_up(peer) &&
		       ktime_get_mono_fast_ns() < deadline) {
			ntb_map_ring_skim(link, call.epoch, receive_early);
			ntb_map_spin_once();
			cpu_relax();
		}
		err = call_finish(peer, &call);
	}
	ntb_map_spin_end();

	if (err == -ECONNRESET || (err && !ntb_map_peer_is_up(peer)))
		return ntb_map_peer_lost(peer, error);
	if (err == -ETIMEDOUT)
		return smartio_fail(error, err, NO_REPLY, peer->name);
	return err;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_call_atomic, SMARTIO_NS);

static int dispatch(struct ntb_map_link *link, u64 epoch, const struct wire_message *message,
		    struct smartio_error *error)
{
	bool is_link = message->service == WIRE_SERVICE_LINK;
	const void *body = message->body;

	/* These two are how the nodes find out whether they share a version. */
	if (is_link && (message->type == WIRE_LINK_HELLO || message->type == WIRE_LINK_REFUSE))
		return ntb_map_handshake_receive(link, epoch, message);
	if (!link->greeted)
		return -EPROTO;
	if (!is_link)
		return ntb_map_peer_deliver(link, message, error);

	switch (message->type) {
	case WIRE_LINK_IMPORT:
		return ntb_map_peer_import_add(link, body);
	case WIRE_LINK_RELEASE:
		return ntb_map_peer_import_del(link, body);
	case WIRE_LINK_BLANK:
		return ntb_map_peer_import_blank(link, body);
	case WIRE_LINK_PING:
		return 0;
	default:
		return ntb_map_handshake_receive(link, epoch, message);
	}
}

static bool over_limit(struct ntb_map_link *link)
{
	if (!time_in_range_open(jiffies, link->rate_since, link->rate_since + HZ)) {
		link->rate_since = jiffies;
		link->rate_count = 0;
	}
	return ++link->rate_count > READ_ONCE(message_limit);
}

/* It does not count as a flood, since this node sets the pace of its own calls. */
static void receive_reply(struct ntb_map_link *link, const struct wire_message *reply)
{
	guard(spinlock_irqsave)(&link->ring.lock);
	if (link->ring.replies_due) {
		link->ring.replies_due--;
		link->rate_count--;
	}
	end_call(link, reply, false);
}

static void punish(struct ntb_map_link *link, u64 epoch, enum smartio_reason reason)
{
	link->retry_at = jiffies + PENALTY;
	ntb_map_link_fail(link, epoch, reason);
}

static void receive_one(struct ntb_map_link *link, u64 epoch, const struct wire_message *message)
{
	struct smartio_error error = {};
	struct wire_reply reply;
	int err;

	if (over_limit(link)) {
		punish(link, epoch, SMARTIO_REASON_PEER_FLOODS);
		return;
	}
	if (le64_to_cpu(message->epoch) != rol64(epoch, 32)) {
		dev_warn_ratelimited(&link->pdev->dev, "dropped a message from another epoch\n");
		return;
	}
	if (is_reply(message)) {
		receive_reply(link, message);
		return;
	}

	err = dispatch(link, epoch, message, &error);
	if (err == NTB_MAP_UNCOUNTED) {
		link->rate_count--;
		err = 0;
	}
	if (err == -EPROTO) {
		dev_err_ratelimited(&link->pdev->dev, "bad message: service %u, type %u\n",
				    message->service, message->type);
		punish(link, epoch, SMARTIO_REASON_PEER_WRONG);
	} else if (message->tag) {
		ntb_map_build_reply(&reply, err, &error);
		ntb_map_ring_send(link, epoch, WIRE_SERVICE_LINK, WIRE_LINK_REPLY,
				  le32_to_cpu(message->tag), &reply, sizeof(reply));
	}
}

void ntb_map_receive(struct ntb_map_link *link)
{
	u64 epoch = ntb_map_epoch(link);
	struct wire_message message;

	while (epoch && ntb_map_epoch(link) == epoch &&
	       !test_bit(NTB_MAP_STOPPING, &link->flags) &&
	       ntb_map_ring_take(link, epoch, &message)) {
		receive_one(link, epoch, &message);
		cond_resched();
	}
}
