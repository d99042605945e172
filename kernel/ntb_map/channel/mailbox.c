// SPDX-License-Identifier: GPL-2.0
/*
 * Questions that are answered while the asker spins, for callers that hold raw
 * locks. The peer answers in its doorbell interrupt. If that interrupt cannot
 * run because the peer is spinning too, its spin loop answers instead.
 */
#include <linux/export.h>
#include <linux/rculist.h>
#include <linux/timekeeping.h>

#include "channel/channel.h"

/* A peer that spins serves its mailbox, so one that takes longer does not spin. */
#define SPINNING_TIMEOUT_MS	1000

/* This node's CPUs that spin in ntb_map_call_atomic(). */
static atomic_t spinners;

/* The link's worker, which handles the peers' calls, then has no CPU to run on. */
static bool all_cpus_spin(void)
{
	return atomic_read(&spinners) >= num_online_cpus();
}

/* A link that returns in the middle of a question or an answer delivers only its end. */
static u64 sum_of(u64 stamp, u64 first, u64 second, u64 third)
{
	__le64 words[] = {
		cpu_to_le64(stamp), cpu_to_le64(first), cpu_to_le64(second), cpu_to_le64(third)
	};

	return ntb_map_sum(words, sizeof(words));
}

static u64 pending_request(struct ntb_map_link *link, u64 epoch)
{
	u64 stamp = ntb_map_read_control(&link->in.control->request_stamp);

	if (!epoch || !ntb_map_stamp_is_current(stamp, epoch) ||
	    stamp == READ_ONCE(link->mailbox.served_stamp))
		return 0;
	return stamp;
}

static void serve(void *arg)
{
	struct ntb_map_link *link = arg;
	struct wire_control *control = link->in.control;
	const struct ntb_map_client *client = NULL;
	u64 epoch, stamp, service, arg0, arg1;
	u64 answer = WIRE_ANSWER_NONE;
	struct ntb_map_peer *peer;

	guard(raw_spinlock)(&link->mailbox.serve_lock);
	epoch = ntb_map_epoch(link);
	stamp = pending_request(link, epoch);
	service = ntb_map_read_control(&control->request_service);
	arg0 = ntb_map_read_control(&control->request_args[0]);
	arg1 = ntb_map_read_control(&control->request_args[1]);

	/* An asker that gave up may be writing its next question. */
	if (!stamp || stamp != ntb_map_read_control(&control->request_stamp) ||
	    ntb_map_read_control(&control->request_sum) != sum_of(stamp, service, arg0, arg1))
		return;
	WRITE_ONCE(link->mailbox.served_stamp, stamp);
	atomic64_inc(&link->messages_received);

	peer = rcu_dereference(link->peer);
	if (service < WIRE_SERVICE_COUNT)
		client = rcu_dereference(ntb_map_clients[service]);
	if (peer && client && client->serve)
		answer = client->serve(peer, arg0, arg1);
	else if (service == WIRE_SERVICE_LINK && all_cpus_spin())
		answer = WIRE_ANSWER_SPINNING;

	stamp = ntb_map_stamp_out(epoch, lower_32_bits(stamp));
	writeq(answer, &link->out.control->answer);
	writeq(sum_of(stamp, answer, 0, 0), &link->out.control->answer_sum);
	writeq(stamp, &link->out.control->answer_stamp);
}

void ntb_map_mailbox_serve(struct ntb_map_link *link)
{
	guard(rcu)();
	if (pending_request(link, ntb_map_epoch(link)))
		ntb_map_with_pci_lock(serve, link);
}

/* All links, because three nodes can wait for each other in a circle. */
static void serve_everyone(void)
{
	struct ntb_map_link *link;

	list_for_each_entry_rcu(link, &ntb_map_links, node)
		ntb_map_mailbox_serve(link);
}

struct question {
	struct ntb_map_peer *peer;
	u8 service;
	u64 arg0;
	u64 arg1;
	u64 deadline;
	u64 *answer;
	int result;
};

static int ask(const struct question *question)
{
	struct ntb_map_link *link = ntb_map_private(question->peer)->link;
	u64 epoch = ntb_map_peer_epoch(question->peer);
	struct wire_control __iomem *control;
	u64 expected, stamp;
	bool expired;

	guard(rcu)();
	guard(raw_spinlock)(&link->mailbox.ask_lock);
	if (!epoch || ntb_map_epoch(link) != epoch)
		return -ENOLINK;

	control = link->out.control;
	expected = (epoch & GENMASK_ULL(63, 32)) | ++link->mailbox.asked;
	stamp = ntb_map_stamp_out(epoch, link->mailbox.asked);
	writeq(0, &control->request_stamp);
	writeq(question->service, &control->request_service);
	writeq(question->arg0, &control->request_args[0]);
	writeq(question->arg1, &control->request_args[1]);
	writeq(sum_of(stamp, question->service, question->arg0, question->arg1),
	       &control->request_sum);
	writeq(stamp, &control->request_stamp);
	ntb_map_doorbell(link, WIRE_DOORBELL_MAILBOX);
	atomic64_inc(&link->messages_sent);

	do {
		/* The time first: this CPU may be held up between the two. */
		expired = ktime_get_mono_fast_ns() > question->deadline;
		if (ntb_map_read_control(&link->in.control->answer_stamp) == expected) {
			*question->answer = ntb_map_read_control(&link->in.control->answer);
			return ntb_map_read_control(&link->in.control->answer_sum) ==
			       sum_of(expected, *question->answer, 0, 0) ? 0 : -ETIMEDOUT;
		}
		if (ntb_map_epoch(link) != epoch)
			return -ENOLINK;
		serve_everyone();
		cpu_relax();
	} while (!expired);

	return -ETIMEDOUT;
}

static void ask_job(void *arg)
{
	struct question *question = arg;

	question->result = ask(question);
}

/* Ahead of any lock, so that those who queue for a hung peer give up together. */
static u64 deadline_in(unsigned int timeout_ms)
{
	return ktime_get_mono_fast_ns() + (u64)timeout_ms * NSEC_PER_MSEC;
}

/**
 * ntb_map_ask() - put a question to the peer's serve(), from any context but a config access
 * @peer: whom to ask
 * @service: an enum wire_service
 * @arg0: passed on
 * @arg1: passed on
 * @timeout_ms: how long to spin
 * @answer: what serve() returned, or WIRE_ANSWER_NONE
 *
 * Return: 0, -ENOLINK, or -ETIMEDOUT, after which the peer may still act.
 */
int ntb_map_ask(struct ntb_map_peer *peer, u8 service, u64 arg0, u64 arg1,
		unsigned int timeout_ms, u64 *answer)
{
	struct question question = { peer, service, arg0, arg1, deadline_in(timeout_ms), answer };

	ntb_map_with_pci_lock(ask_job, &question);
	return question.result;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_ask, SMARTIO_NS);

/* The same from a bus's config accessor, whose caller has taken pci_lock if that is needed. */
int ntb_map_ask_for_config(struct ntb_map_peer *peer, u8 service, u64 arg0, u64 arg1,
			   unsigned int timeout_ms, u64 *answer)
{
	struct question question = { peer, service, arg0, arg1, deadline_in(timeout_ms), answer };

	ntb_map_within_pci_lock(ask_job, &question);
	return question.result;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_ask_for_config, SMARTIO_NS);

/*
 * Before this CPU spins for a peer's worker. Nodes can wait for each other in a
 * circle only if all their CPUs do. The last CPU to come counts itself before it
 * asks, so it finds out, and gets -EDEADLK. Otherwise ntb_map_spin_end() follows.
 */
int ntb_map_spin_begin(struct ntb_map_peer *peer)
{
	u64 answer;

	if (atomic_inc_return(&spinners) < num_online_cpus() ||
	    ntb_map_ask(peer, WIRE_SERVICE_LINK, 0, 0, SPINNING_TIMEOUT_MS, &answer) ||
	    answer != WIRE_ANSWER_SPINNING)
		return 0;
	ntb_map_spin_end();
	return -EDEADLK;
}

/* Meanwhile the doorbell's interrupt may be unable to run. */
void ntb_map_spin_once(void)
{
	guard(rcu)();
	serve_everyone();
}

void ntb_map_spin_end(void)
{
	atomic_dec(&spinners);
}
