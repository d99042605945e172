// SPDX-License-Identifier: GPL-2.0
/* Who runs a trial for whom. Each end of a link is the tester of one at a time. */
#include <linux/slab.h>

#include "link/parse.h"
#include "trial/trial.h"

/* Several times what a tester takes if it waits in vain at each step. */
#define RESULT_TIMEOUT	(25 * HZ)

enum { TRIAL_TESTING };

struct trial_wait {
	struct completion done;
	struct wire_trial_result *result;
	struct smartio_error *error;
	int err;
};

static void run_for_peer(struct work_struct *work)
{
	struct ntb_map_trial *trial = container_of(work, struct ntb_map_trial, work);
	struct ntb_map_peer *peer = trial->asker;
	struct smartio_error error = {};
	struct wire_trial_result result;
	struct wire_reply reply;
	int err = trial_run(peer, &result, &error);

	clear_bit_unlock(TRIAL_TESTING, &trial->flags);
	ntb_map_build_reply(&reply, err, &error);
	if (err)
		ntb_map_send(peer, WIRE_SERVICE_TRIAL, WIRE_TRIAL_FAILED, &reply, sizeof(reply));
	else
		ntb_map_send(peer, WIRE_SERVICE_TRIAL, WIRE_TRIAL_RESULT, &result, sizeof(result));
	ntb_map_peer_put(peer);
}

static int begin_testing(struct ntb_map_trial *trial, struct smartio_error *error)
{
	return test_and_set_bit_lock(TRIAL_TESTING, &trial->flags) ?
	       smartio_fail(error, -EBUSY, TRIAL_RUNS) : 0;
}

static int start_for_peer(struct ntb_map_peer *peer, struct smartio_error *error)
{
	struct ntb_map_trial *trial = trial_of(peer);
	int err = begin_testing(trial, error);

	if (err)
		return err;
	trial->asker = ntb_map_peer_get(peer);
	queue_work(ntb_map_wq, &trial->work);
	return 0;
}

/* Without a @body, the link has gone. A result may come after its asker has given up. */
static void end_wait(struct ntb_map_peer *peer, u8 type, const void *body)
{
	struct ntb_map_trial *trial = trial_of(peer);
	struct trial_wait *wait;

	guard(spinlock)(&trial->lock);
	wait = trial->wait;
	if (!wait || completion_done(&wait->done))
		return;
	wait->err = 0;
	if (!body)
		wait->err = ntb_map_peer_lost(peer, wait->error);
	else if (type == WIRE_TRIAL_FAILED)
		wait->err = ntb_map_parse_reply(body, wait->error) ?: -EIO;
	else
		*wait->result = *(const struct wire_trial_result *)body;
	complete(&wait->done);
}

static int trial_receive(struct ntb_map_peer *peer, u8 type, const void *body,
			 struct smartio_error *error)
{
	switch (type) {
	case WIRE_TRIAL_OPEN:
		return trial_target_open(peer, error);
	case WIRE_TRIAL_CLOSE:
		trial_target_close(peer);
		return 0;
	case WIRE_TRIAL_RUN:
		return start_for_peer(peer, error);
	case WIRE_TRIAL_RESULT:
	case WIRE_TRIAL_FAILED:
		end_wait(peer, type, body);
		return 0;
	default:
		return -EPROTO;
	}
}

static void trial_peer_down(struct ntb_map_peer *peer)
{
	trial_target_close(peer);
	end_wait(peer, 0, NULL);
}

const struct ntb_map_client ntb_map_trial_client = {
	.service = WIRE_SERVICE_TRIAL,
	.peer_down = trial_peer_down,
	.receive = trial_receive,
	.serve = trial_target_serve,
};

static int ask_peer(struct ntb_map_peer *peer, struct wire_trial_result *result,
		    struct smartio_error *error)
{
	struct smartio_error reason = {};
	struct trial_wait wait = { .result = result, .error = &reason };
	struct ntb_map_trial *trial = trial_of(peer);
	int err;

	init_completion(&wait.done);
	wait.err = smartio_fail(&reason, -ETIMEDOUT, NO_REPLY, peer->name);
	scoped_guard(spinlock, &trial->lock) {
		if (trial->wait)
			return smartio_fail(error, -EBUSY, TRIAL_RUNS);
		trial->wait = &wait;
	}

	err = ntb_map_call(peer, WIRE_SERVICE_TRIAL, WIRE_TRIAL_RUN, NULL, 0, error);
	if (!err)
		wait_for_completion_timeout(&wait.done, RESULT_TIMEOUT);
	scoped_guard(spinlock, &trial->lock)
		trial->wait = NULL;
	if (!err && wait.err)
		*error = reason;
	return err ?: wait.err;
}

/* Test this node's accesses to the peer or, with @inbound, have it test its own. */
int ntb_map_trial(struct ntb_map_peer *peer, bool inbound, struct wire_trial_result *result,
		  struct smartio_error *error)
{
	int err;

	if (!ntb_map_peer_answers(peer))
		return smartio_fail(error, -ETIMEDOUT, NO_REPLY, peer->name);
	if (inbound)
		return ask_peer(peer, result, error);

	err = begin_testing(trial_of(peer), error);
	if (err)
		return err;
	err = trial_run(peer, result, error);
	clear_bit_unlock(TRIAL_TESTING, &trial_of(peer)->flags);
	return err;
}

int ntb_map_trial_init(struct ntb_map_link *link)
{
	link->trial = kzalloc(sizeof(*link->trial), GFP_KERNEL);
	if (!link->trial)
		return -ENOMEM;
	INIT_WORK(&link->trial->work, run_for_peer);
	spin_lock_init(&link->trial->lock);
	return 0;
}
