// SPDX-License-Identifier: GPL-2.0
/* The workers that open and close a loan, and waiting for them. */
#include <linux/module.h>
#include <linux/slab.h>

#include "loan/life.h"
#include "pci/pci.h"

/* A live lender fences at once, but a slow reset is no fault of the link's. */
#define FENCE_TIMEOUT	(30 * HZ)
#define SETTLE_TIMEOUT	(180 * HZ)

static void open_work(struct work_struct *work)
{
	struct borrower_loan *loan = container_of(work, struct borrower_loan, open_work);
	struct smartio_error *error = &loan->setup_error;
	int err = loan->ops->open(loan, error) ?: loan_tell_timeout(loan, error);

	guard(mutex)(&borrower_lock);
	loan->setup_result = err;
	if (err)
		loan_end(loan, WIRE_OUTCOME_UNDONE);
	else if (loan_advance(loan, LOAN_ACTIVE) && loan->core.peer)
		loan->core.reconnect_timeout = loan->terms.reconnect_timeout;
}

static void fail_work(struct work_struct *work)
{
	struct borrower_loan *loan = container_of(work, struct borrower_loan, fail_work);
	enum smartio_reason why = xchg(&loan->fail_reason, 0) ?: SMARTIO_REASON_LENDER_SILENT;

	guard(mutex)(&borrower_lock);
	loan_outage(loan, ntb_map_peer_is_up(loan->core.peer) ? why : SMARTIO_REASON_LINK_DOWN);
}

static void abandon_work(struct work_struct *work)
{
	struct borrower_loan *loan = container_of(work, struct borrower_loan, abandon_work);

	loan->ops->abandon(loan);
}

/* Return whether the lender's end has come as far as @state in that time. */
bool loan_await_lender(struct borrower_loan *loan, enum smartio_loan_state state, long timeout)
{
	return wait_event_idle_timeout(borrower_wait,
				       /* Pairs with loan_hear() */
				       smp_load_acquire(&loan->lender_state) >= state, timeout);
}

static void close_work(struct work_struct *work)
{
	struct borrower_loan *loan = container_of(work, struct borrower_loan, close_work);

	flush_work(&loan->open_work);
	cancel_work_sync(&loan->resume_work);

	/* The drivers have been shut down, and expect no further call. */
	if (system_state > SYSTEM_RUNNING)
		return;

	/* The drivers free their vectors, which the device must no longer use. */
	while (loan_state(loan) == LOAN_LOST &&
	       !loan_await_lender(loan, LOAN_SETTLING, FENCE_TIMEOUT))
		ntb_map_peer_drop(loan->core.peer, "it does not end a loan");

	loan->ops->close(loan);
	scoped_guard(mutex, &borrower_lock)
		loan_advance(loan, LOAN_SETTLING);
	cancel_work_sync(&loan->fail_work);
	cancel_work_sync(&loan->abandon_work);
	cancel_delayed_work_sync(&loan->deadline_work);
	shadow_error_cancel(loan);

	/* A shared loan's driver has said so. */
	if (!loan->core.shared)
		loan_tell_return(loan);
	loan_await_lender(loan, LOAN_GONE, SETTLE_TIMEOUT);

	scoped_guard(mutex, &borrower_lock) {
		catalog_show_loan(loan, false);
		smartio_loan_unlink(&loan->core);

		/* Before anyone is told, so that rmmod can follow a return. It waits for us. */
		module_put(loan->client_ops ? loan->client_ops->owner : THIS_MODULE);
		loan_advance(loan, LOAN_GONE);
	}
	loan_put(loan);
}

/* Return a reference to a new loan, which opens in the background. A shared one has @entry. */
struct borrower_loan *loan_start(struct ntb_map_peer *peer, const struct loan_terms *terms,
				 struct catalog_entry *entry, struct smartio_error *error)
{
	struct borrower_loan *loan = kzalloc(sizeof(*loan), GFP_KERNEL);
	int err;

	lockdep_assert_held(&borrower_lock);
	if (!loan)
		return ERR_PTR(-ENOMEM);
	loan->terms = *terms;
	if (!entry && !peer->takes_msis && !terms->chose_direct)
		loan->terms.relayed = true;
	loan->msi.relayed = loan->terms.relayed;
	loan->ops = &shadow_loan_ops;

	/* A shared loan pins its driver's module, which pins this one. */
	err = entry ? shared_loan_init(loan, entry, error) :
	      try_module_get(THIS_MODULE) ? 0 : -ENODEV;
	if (err) {
		kfree(loan);
		return ERR_PTR(err);
	}

	kref_init(&loan->ref);
	smartio_loan_init(&loan->core, peer, ntb_map_new_loan_id());
	loan->lender_state = LOAN_GONE;
	INIT_WORK(&loan->open_work, open_work);
	INIT_WORK(&loan->close_work, close_work);
	INIT_WORK(&loan->fail_work, fail_work);
	INIT_WORK(&loan->resume_work, loan_resume_work);
	INIT_WORK(&loan->abandon_work, abandon_work);
	INIT_DELAYED_WORK(&loan->deadline_work, loan_deadline_work);
	mutex_init(&loan->call_lock);
	INIT_LIST_HEAD(&loan->msi.vectors);
	mutex_init(&loan->slice.lock);
	raw_spin_lock_init(&loan->lock);

	smartio_loan_link(&loan->core, WIRE_SERVICE_BORROWER, &borrower_loans);
	queue_work(borrower_wq, &loan->open_work);
	return loan_get(loan);
}

/* Return what is left of @timeout. */
long loan_await(struct borrower_loan *loan, enum smartio_loan_state state, long timeout)
{
	return wait_event_idle_timeout(borrower_wait, loan_state(loan) >= state, timeout);
}

/* Before a return. A driver lets go best of a device that works, and a blip is soon over. */
void loan_await_calm(struct borrower_loan *loan)
{
	wait_event_idle_timeout(borrower_wait, loan_state(loan) != LOAN_SUSPENDED, LOAN_GRACE);
}

/* Whether it was idle, and its driver is only waiting for a command that the link has lost. */
static bool failed_in_return(const struct borrower_loan *loan)
{
	return loan->outcome != WIRE_OUTCOME_LOST && loan->end_reason == SMARTIO_REASON_LINK_DOWN;
}

int loan_still_held(struct borrower_loan *loan, struct smartio_error *error)
{
	char driver[SMARTIO_DRIVER_SIZE];

	if (!shadow_bus_holder(loan, driver))
		return smartio_fail(error, -EBUSY, STILL_ENDING);
	if (failed_in_return(loan))
		return smartio_fail(error, -EBUSY, DRIVER_WAITS, driver);
	return smartio_fail(error, -EBUSY, DRIVER_HOLDS, driver);
}

/* Cut an ending loan off if its drivers keep it. Return what is left of @grace. */
long loan_insist(struct borrower_loan *loan, long grace, enum smartio_reason why)
{
	grace = loan_await(loan, LOAN_LOST, grace);
	loan->ops->insist(loan, why);
	return grace;
}

/* This may return SMARTIO_WARNED. */
int loan_wait_for_return(struct borrower_loan *loan, bool force, struct smartio_error *error)
{
	char driver[SMARTIO_DRIVER_SIZE];

	if (force)
		loan_insist(loan, LOAN_GRACE, SMARTIO_REASON_RETURNED_BY_FORCE);

	wait_event_idle(borrower_wait,
			loan_state(loan) == LOAN_GONE || READ_ONCE(loan->end_reason));
	loan_await(loan, LOAN_GONE, LOAN_GRACE);
	if (!force && loan_state(loan) < LOAN_SETTLING) {
		int err = loan_still_held(loan, error);

		return failed_in_return(loan) ? SMARTIO_WARNED : err;
	}

	/* The shadow may stay lost, but its lender can have the device back. */
	if (!loan_await_lender(loan, LOAN_GONE,
			       loan_state(loan) == LOAN_GONE ? 0 : 12 * LOAN_GRACE))
		return smartio_fail(error, -ETIMEDOUT, NOT_SETTLED);
	if (smartio_reason(&loan->lender_failure)) {
		*error = loan->lender_failure;
		return smartio_wrap(error, -EIO, RETURNED_TO_QUARANTINE);
	}
	if (shadow_bus_holder(loan, driver))
		return smartio_fail(error, SMARTIO_WARNED, STAYS_LOST, driver);
	if (loan->core.peer && !ntb_map_peer_answers(loan->core.peer))
		return smartio_fail(error, SMARTIO_WARNED, RETURNED_UNHEARD);
	return 0;
}
