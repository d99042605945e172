// SPDX-License-Identifier: GPL-2.0
/* The borrow and return commands: start the work, wait for it, and say how it went. */
#include "lease.h"

/* The loan that has this function, or has asked for it. */
static struct loan *find_loan(struct pci_dev *ntb, u64 address)
{
	struct catalog_entry *entry = catalog_find(ntb, address);
	struct loan *loan;

	if (entry && entry->shadow)
		return entry->shadow->loan;
	list_for_each_entry(loan, &borrower_loans, node)
		if (loan->peer->ntb == ntb && loan->terms.address == address)
			return loan;
	return NULL;
}

static bool wait_until_finished(struct loan *loan)
{
	return wait_event_idle_timeout(borrower_wait, loan_is(loan, LOAN_FINISHED), LOAN_GRACE);
}

static int still_held(struct loan *loan, struct smartio_error *error)
{
	char driver[BORROWER_DRIVER_SIZE];

	if (!shadow_bus_holder(loan, driver))
		return smartio_fail(error, -EBUSY, STILL_ENDING);
	return smartio_fail(error, -EBUSY, DRIVER_HOLDS, driver);
}

static int already_borrowed(struct loan *loan, u64 address, struct smartio_error *error)
{
	char text[SMARTIO_ADDRESS_SIZE];

	if (loan_is(loan, LOAN_ENDING))
		return still_held(loan, error);
	if (!loan_is(loan, LOAN_VISIBLE))
		return smartio_fail(error, -EBUSY, BORROWING);
	return smartio_fail(error, -EBUSY, BORROWED,
			    smartio_address_format(text, loan_local_address(loan, address)));
}

/* A loan that has just been lost is usually gone in a moment. */
static void wait_for_predecessor(struct ntb_map_peer *peer, u64 address)
{
	struct loan *loan;

	scoped_guard(mutex, &borrower_lock) {
		loan = find_loan(peer->ntb, address);
		if (!loan || !loan_is(loan, LOAN_ENDING))
			return;
		loan_get(loan);
	}
	wait_until_finished(loan);
	loan_put(loan);
}

static struct loan *start_loan(struct ntb_map_peer *peer, const struct loan_terms *terms,
			       struct smartio_error *error)
{
	struct loan *loan;

	guard(mutex)(&borrower_lock);
	if (!ntb_map_peer_is_up(peer))
		return ERR_PTR(ntb_map_peer_lost(peer, error));
	if (terms->lease && lease_check(terms->lease, error))
		return ERR_PTR(-ESRCH);
	loan = find_loan(peer->ntb, terms->address);
	if (loan)
		return ERR_PTR(already_borrowed(loan, terms->address, error));
	return loan_start(peer, terms);
}

static int borrow_outcome(struct loan *loan, struct smartio_error *error)
{
	guard(mutex)(&borrower_lock);
	if (loan_is(loan, LOAN_CUT_OFF)) {
		*error = loan->end_reason;
		return smartio_wrap(error, -ENOLINK, ENDED_AT_ONCE);
	}
	if (loan->setup_result) {
		*error = loan->setup_error;
		return loan->setup_result;
	}
	if (loan_is(loan, LOAN_ENDING))
		return smartio_fail(error, -ECANCELED, RETURNED_MEANWHILE);
	return 0;
}

int borrower_borrow(struct ntb_map_peer *peer, const struct loan_terms *terms,
		    u64 *local_address, struct smartio_error *error)
{
	struct loan *loan;
	int err;

	wait_for_predecessor(peer, terms->address);
	loan = start_loan(peer, terms, error);
	if (IS_ERR(loan))
		return PTR_ERR(loan);

	/* A driver whose device vanishes under its probe can take minutes to notice. */
	wait_event_idle(borrower_wait, loan_is(loan, LOAN_SET_UP) || loan_is(loan, LOAN_CUT_OFF));
	err = borrow_outcome(loan, error);
	if (err)
		wait_until_finished(loan);
	else
		*local_address = loan_local_address(loan, terms->address);
	loan_put(loan);
	return err;
}

static bool is_target(const struct catalog_entry *entry, const struct return_target *target)
{
	if (!entry->shadow || !loan_is(entry->shadow->loan, LOAN_VISIBLE))
		return false;
	if (!target->local)
		return entry->address == target->address && !strcmp(entry->lender, target->lender);

	/* Once the shadow is gone, its address may be another loan's. */
	return !loan_is(entry->shadow->loan, LOAN_SHADOW_GONE) &&
	       loan_local_address(entry->shadow->loan, entry->address) == target->address;
}

static struct loan *end_target(const struct return_target *target)
{
	struct catalog_entry *entry;

	guard(mutex)(&borrower_lock);
	list_for_each_entry(entry, &borrower_catalog, node) {
		if (is_target(entry, target)) {
			loan_end(entry->shadow->loan,
				 target->undo ? WIRE_OUTCOME_UNDONE : WIRE_OUTCOME_RETURNED);
			return loan_get(entry->shadow->loan);
		}
	}
	return NULL;
}

/* Cut an ending loan off if its drivers keep it. Return what is left of @grace. */
long loan_insist(struct loan *loan, long grace, enum smartio_reason why)
{
	grace = wait_event_idle_timeout(borrower_wait, loan_is(loan, LOAN_SHADOW_GONE) ||
					loan_is(loan, LOAN_CUT_OFF), grace);

	/* One that is not visible yet will get no driver. */
	guard(mutex)(&borrower_lock);
	if (loan_is(loan, LOAN_VISIBLE))
		loan_cut_off(loan, why);
	return grace;
}

/* This may return SMARTIO_WARNED. */
int loan_wait_for_return(struct loan *loan, bool force, struct smartio_error *error)
{
	char driver[BORROWER_DRIVER_SIZE];

	if (force)
		loan_insist(loan, LOAN_GRACE, SMARTIO_REASON_RETURNED_BY_FORCE);

	wait_event_idle(borrower_wait, loan_is(loan, LOAN_FINISHED) || loan_is(loan, LOAN_CUT_OFF));
	if (!wait_until_finished(loan) && !force && !loan_is(loan, LOAN_SHADOW_GONE))
		return still_held(loan, error);

	/* The shadow may stay lost, but its lender can have the device back. */
	wait_event_idle_timeout(borrower_wait, loan_is(loan, LOAN_LENDER_SETTLED) ||
				loan_is(loan, LOAN_FINISHED), 12 * LOAN_GRACE);
	if (!loan_is(loan, LOAN_LENDER_SETTLED))
		return smartio_fail(error, -ETIMEDOUT, NOT_SETTLED);
	if (smartio_reason(&loan->lender_failure)) {
		*error = loan->lender_failure;
		return smartio_wrap(error, -EIO, RETURNED_TO_QUARANTINE);
	}
	if (shadow_bus_holder(loan, driver))
		return smartio_fail(error, SMARTIO_WARNED, STAYS_LOST, driver);
	return 0;
}

int borrower_return(const struct return_target *target, struct smartio_error *error)
{
	struct loan *loan = end_target(target);
	int err;

	if (!loan)
		return smartio_fail(error, -ENOENT, NOT_BORROWED);

	err = loan_wait_for_return(loan, target->force, error);
	loan_put(loan);
	return err;
}

/* Make a loan persistent, or plain, without disturbing it. */
int borrower_persist(struct ntb_map_peer *peer, u64 address, bool persistent,
		     struct smartio_error *error)
{
	struct wire_persist body = { .flags = persistent ? WIRE_BORROW_PERSISTENT : 0 };
	struct loan *loan;
	int err;

	scoped_guard(mutex, &borrower_lock) {
		loan = find_loan(peer->ntb, address);
		if (!loan || loan->peer != peer || !loan_is(loan, LOAN_VISIBLE) ||
		    loan_is(loan, LOAN_RECALLED) || loan_is(loan, LOAN_ENDING))
			return smartio_fail(error, -ENODEV, LOAN_ENDED);
		if (loan->terms.lease)
			return smartio_fail(error, -EBUSY, LEASED);
		loan_get(loan);
	}

	body.loan = cpu_to_le64(loan->id);
	err = ntb_map_call(peer, WIRE_SERVICE_LENDER, WIRE_PERSIST, &body, sizeof(body), error);
	if (!err) {
		guard(mutex)(&borrower_lock);
		loan->terms.persistent = persistent;
		loan_notify(loan);
	}
	loan_put(loan);
	return err;
}
