// SPDX-License-Identifier: GPL-2.0
/* A loan's life on the borrower: its worker, its end, and the lender's messages. */
#include <linux/module.h>
#include <linux/slab.h>

#include "borrower.h"
#include "trace.h"

/* A live lender fences at once, but a slow reset is no fault of the link's. */
#define FENCE_TIMEOUT	(30 * HZ)
#define SETTLE_TIMEOUT	(180 * HZ)

DEFINE_MUTEX(borrower_lock);
DECLARE_WAIT_QUEUE_HEAD(borrower_wait);
LIST_HEAD(borrower_loans);

struct loan *loan_get(struct loan *loan)
{
	kref_get(&loan->ref);
	return loan;
}

static void loan_release(struct kref *ref)
{
	struct loan *loan = container_of(ref, struct loan, ref);

	description_free(&loan->description);
	kfree(loan->functions);
	ntb_map_peer_put(loan->peer);
	mutex_destroy(&loan->slice.lock);
	kfree(loan);
}

void loan_put(struct loan *loan)
{
	kref_put(&loan->ref, loan_release);
}

void loan_mark(struct loan *loan, enum loan_flag flag)
{
	lockdep_assert_held(&borrower_lock);
	smp_mb__before_atomic(); /* pairs with loan_is() */
	if (!test_and_set_bit(flag, &loan->flags))
		trace_smartio_loan_state(loan, flag);
	wake_up_all(&borrower_wait);
}

void loan_notify(struct loan *loan)
{
	struct shadow_function *function;

	for_each_shadow(function, loan)
		if (function->entry)
			catalog_changed(function->entry);
}

/* Give the loan back in good order. */
void loan_end(struct loan *loan, enum wire_outcome outcome)
{
	if (loan_is(loan, LOAN_ENDING))
		return;
	loan->outcome = outcome;
	loan_mark(loan, LOAN_ENDING);

	/* Otherwise the worker is still at it, and will carry on with this. */
	if (loan_is(loan, LOAN_SET_UP))
		queue_work(borrower_wq, &loan->work);
}

static void tell_lender(struct loan *loan)
{
	struct wire_return body = { .loan = cpu_to_le64(loan->id), .outcome = loan->outcome };

	ntb_map_send(loan->peer, WIRE_SERVICE_LENDER, WIRE_RETURN, &body, sizeof(body));
}

/* Take the device away from its drivers, without asking them. */
void loan_cut_off(struct loan *loan, enum smartio_reason why)
{
	lockdep_assert_held(&borrower_lock);
	if (loan_is(loan, LOAN_CUT_OFF) || loan_is(loan, LOAN_SHADOW_GONE))
		return;

	/* A driver that is told first frees buffers which the device can still write. */
	slice_fence(loan);
	if (loan->peer->physical && !loan_is(loan, LOAN_LENDER_FENCED))
		ntb_map_peer_shut_out(loan->peer);
	shadow_bus_disconnect(loan);
	tell_lender(loan);

	loan->end_reason = *smartio_error_of(why);
	loan_mark(loan, LOAN_CUT_OFF);
	if (loan_is(loan, LOAN_VISIBLE)) {
		pci_warn(loan->peer->ntb, "lost the devices in PCI domain %04x, from %s: %s\n",
			 loan->domain_nr, loan->peer->name, smartio_cause(why));
		loan_notify(loan);
	}
	loan_end(loan, WIRE_OUTCOME_LOST);
}

static void fail_work(struct work_struct *work)
{
	struct loan *loan = container_of(work, struct loan, fail_work);

	guard(mutex)(&borrower_lock);
	loan_cut_off(loan, ntb_map_peer_is_up(loan->peer) ?
			   SMARTIO_REASON_LENDER_SILENT : SMARTIO_REASON_LINK_DOWN);
}

/* A config access or a change of mappings got no answer. Works in any context. */
void loan_fail(struct loan *loan)
{
	if (!xchg(&loan->dead, true))
		queue_work(borrower_urgent_wq, &loan->fail_work);
}

static void wait_for_fence(struct loan *loan)
{
	if (!loan_is(loan, LOAN_GRANTED) ||
	    wait_event_idle_timeout(borrower_wait, loan_is(loan, LOAN_LENDER_FENCED),
				    FENCE_TIMEOUT))
		return;
	ntb_map_peer_drop(loan->peer, "it does not end a loan");
	wait_event_idle(borrower_wait, loan_is(loan, LOAN_LENDER_FENCED));
}

static void finish(struct loan *loan)
{
	struct shadow_function *function;

	/* The drivers free their vectors, which the device must no longer use. */
	if (loan_is(loan, LOAN_CUT_OFF))
		wait_for_fence(loan);

	loan_take_down(loan);
	scoped_guard(mutex, &borrower_lock)
		loan_mark(loan, LOAN_SHADOW_GONE);
	cancel_work_sync(&loan->fail_work);
	for_each_shadow(function, loan)
		cancel_work_sync(&function->recovery_work);

	tell_lender(loan);
	if (loan_is(loan, LOAN_GRANTED))
		wait_event_idle_timeout(borrower_wait, loan_is(loan, LOAN_LENDER_SETTLED),
					SETTLE_TIMEOUT);
}

static void unlist(struct loan *loan)
{
	struct shadow_function *function;

	guard(mutex)(&borrower_lock);
	for_each_shadow(function, loan) {
		if (!function->entry)
			continue;
		function->entry->shadow = NULL;
		catalog_changed(function->entry);
		function->entry = NULL;
	}
	list_del(&loan->node);

	/* Before anyone is told, so that rmmod can follow a return. It waits for us. */
	module_put(THIS_MODULE);
	loan_mark(loan, LOAN_FINISHED);
}

/* Return whether the loan is to be ended straight away. */
static bool run_set_up(struct loan *loan)
{
	int err = loan_set_up(loan, &loan->setup_error);

	guard(mutex)(&borrower_lock);
	loan->setup_result = err;
	if (err)
		loan_end(loan, WIRE_OUTCOME_UNDONE);
	loan_mark(loan, LOAN_SET_UP);
	return loan_is(loan, LOAN_ENDING);
}

static void loan_work(struct work_struct *work)
{
	struct loan *loan = container_of(work, struct loan, work);

	if (!loan_is(loan, LOAN_SET_UP) && !run_set_up(loan))
		return;

	/* The drivers have been shut down, and expect no further call. */
	if (system_state > SYSTEM_RUNNING)
		return;

	finish(loan);
	unlist(loan);
	loan_put(loan);
}

/* Return a reference to a new loan, which sets itself up in the background. */
struct loan *loan_start(struct ntb_map_peer *peer, const struct loan_terms *terms)
{
	static u64 last_id;
	struct loan *loan;

	lockdep_assert_held(&borrower_lock);
	loan = kzalloc(sizeof(*loan), GFP_KERNEL);
	if (!loan)
		return ERR_PTR(-ENOMEM);
	if (!try_module_get(THIS_MODULE)) {
		kfree(loan);
		return ERR_PTR(-ENODEV);
	}

	kref_init(&loan->ref);
	loan->id = ++last_id;
	loan->peer = ntb_map_peer_get(peer);
	loan->terms = *terms;
	loan->since = ktime_get_real_seconds();
	INIT_WORK(&loan->work, loan_work);
	INIT_WORK(&loan->fail_work, fail_work);
	INIT_WORK(&loan->release_work, loan_release_work);
	init_completion(&loan->released);
	INIT_LIST_HEAD(&loan->msi.vectors);
	mutex_init(&loan->slice.lock);
	raw_spin_lock_init(&loan->lock);

	list_add_tail(&loan->node, &borrower_loans);
	queue_work(borrower_wq, &loan->work);
	return loan_get(loan);
}

static int receive_end(struct loan *loan, u8 type, const struct wire_end *body)
{
	loan_mark(loan, LOAN_LENDER_FENCED);
	loan_cut_off(loan, smartio_reason(&body->error));
	if (type == WIRE_SETTLED && !loan_is(loan, LOAN_LENDER_SETTLED)) {
		smartio_error_take(&loan->lender_failure, &body->error);
		loan_mark(loan, LOAN_LENDER_SETTLED);
	}
	return 0;
}

static int receive_description(struct loan *loan, u8 type, const void *body)
{
	if (!loan_is(loan, LOAN_REQUESTED) || loan_is(loan, LOAN_DESCRIBED))
		return -EPROTO;

	/* After a failed allocation the rest would only look wrong. */
	if (!loan->description_result)
		loan->description_result = description_add(&loan->description, type, body);
	return loan->description_result;
}

static int borrower_receive(struct ntb_map_peer *peer, u8 type, const void *body,
			    struct smartio_error *error)
{
	const struct wire_offer *offer = body;
	const struct wire_loan *about = body;
	struct loan *loan;

	guard(mutex)(&borrower_lock);
	if (type == WIRE_OFFER)
		return catalog_offer(peer, offer);
	if (type == WIRE_WITHDRAW) {
		catalog_withdraw(peer, le64_to_cpu(offer->address));
		return 0;
	}
	if (type == WIRE_RECALL)
		return recall_receive(peer, body);
	if (type < WIRE_GRANT || type > WIRE_MESSAGE)
		return -EOPNOTSUPP;

	list_for_each_entry(loan, &borrower_loans, node) {
		if (loan->peer != peer || loan->id != le64_to_cpu(about->loan))
			continue;
		if (type == WIRE_FENCED || type == WIRE_SETTLED)
			return receive_end(loan, type, body);
		if (type == WIRE_RECOVERY)
			return shadow_recovery_receive(loan, body);
		if (type == WIRE_MESSAGE)
			return shadow_relay_receive(loan, body);
		return receive_description(loan, type, body);
	}
	return -ENODEV;
}

static void borrower_peer_up(struct ntb_map_peer *peer)
{
	ntb_map_send(peer, WIRE_SERVICE_LENDER, WIRE_QUERY, NULL, 0);
}

/* With the MSI window closed and the slices fenced, the lender's word is not needed. */
static void borrower_peer_down(struct ntb_map_peer *peer)
{
	struct loan *loan;

	guard(mutex)(&borrower_lock);
	list_for_each_entry(loan, &borrower_loans, node) {
		if (loan->peer != peer)
			continue;
		loan_cut_off(loan, SMARTIO_REASON_LINK_DOWN);
		loan_mark(loan, LOAN_LENDER_FENCED);
		loan_mark(loan, LOAN_LENDER_SETTLED);
	}
	catalog_withdraw_all(peer);
}

const struct ntb_map_client borrower_client = {
	.service = WIRE_SERVICE_BORROWER,
	.peer_up = borrower_peer_up,
	.peer_down = borrower_peer_down,
	.receive = borrower_receive,
};
