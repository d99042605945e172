// SPDX-License-Identifier: GPL-2.0
/* The borrow and return commands: start the work, wait for it, and say how it went. */
#include <linux/kmod.h>

#include "loan/life.h"

/* The loan that has this function, or has asked for it. */
static struct borrower_loan *find_loan(struct ntb_map_peer *peer, u64 address)
{
	struct catalog_entry *entry = catalog_find(peer, address);
	struct borrower_loan *loan;

	if (entry && entry->loan)
		return entry->loan;
	for_each_loan(loan)
		if (peer && loan->terms.address == address && !strcmp(loan->core.name, peer->name))
			return loan;
	return NULL;
}

static int already_borrowed(struct borrower_loan *loan, u64 address, struct smartio_error *error)
{
	char text[SMARTIO_ADDRESS_SIZE];

	if (loan_state(loan) >= LOAN_RETURNING)
		return loan_still_held(loan, error);
	if (!loan->since)
		return smartio_fail(error, -EBUSY, BORROWING);
	return smartio_fail(error, -EBUSY, BORROWED, loan_local_name(loan, address, text));
}

/* A loan that has just been lost is usually gone in a moment. */
static void wait_for_predecessor(struct ntb_map_peer *peer, u64 address)
{
	struct borrower_loan *loan;

	scoped_guard(mutex, &borrower_lock) {
		loan = find_loan(peer, address);
		if (!loan || loan_state(loan) < LOAN_RETURNING)
			return;
		loan_get(loan);
	}
	loan_await(loan, LOAN_GONE, LOAN_GRACE);
	loan_put(loan);
}

static struct borrower_loan *start_loan(struct ntb_map_peer *peer, const struct loan_terms *terms,
					struct smartio_error *error)
{
	struct catalog_entry *entry;
	struct borrower_loan *loan;

	guard(mutex)(&borrower_lock);
	if (peer && !ntb_map_peer_is_up(peer))
		return ERR_PTR(ntb_map_peer_lost(peer, error));
	if (terms->lease && lease_check(terms->lease, error))
		return ERR_PTR(-ESRCH);
	loan = find_loan(peer, terms->address);
	if (loan)
		return ERR_PTR(already_borrowed(loan, terms->address, error));

	entry = catalog_find(peer, terms->address);
	if (peer && !terms->read_only && !terms->queues && !terms->poll_queues &&
	    !(entry && entry->shared))
		return loan_start(peer, terms, NULL, error);
	if (!entry)
		return ERR_PTR(peer ? smartio_fail(error, -ENODEV, NOT_OFFERED) :
				      smartio_fail(error, -ENODEV, OWN_NODE));
	return loan_start(peer, terms, entry, error);
}

static int borrow_outcome(struct borrower_loan *loan, struct smartio_error *error)
{
	guard(mutex)(&borrower_lock);
	if (loan->end_reason) {
		*error = *smartio_error_of(loan->end_reason);
		return smartio_wrap(error, -ENOLINK, ENDED_AT_ONCE);
	}
	if (loan->setup_result && loan->outcome == WIRE_OUTCOME_UNDONE) {
		*error = loan->setup_error;
		return loan->setup_result;
	}
	if (loan_state(loan) <= LOAN_SUSPENDED && !loan->core.recalled)
		return 0;
	if (loan->core.recalled || loan->outcome == WIRE_OUTCOME_RECALLED)
		return smartio_fail(error, -ENOLINK, RECALLED);
	return smartio_fail(error, -ECANCELED, RETURNED_MEANWHILE);
}

/* A NULL @peer is this node. */
int borrower_borrow(struct ntb_map_peer *peer, const struct loan_terms *terms,
		    char local_name[SMARTIO_DISK_PATH_SIZE], struct smartio_error *error)
{
	char text[SMARTIO_ADDRESS_SIZE];
	struct borrower_loan *loan;
	int err;

	wait_for_predecessor(peer, terms->address);
	loan = start_loan(peer, terms, error);
	if (loan == ERR_PTR(-ENOPKG) && !request_module(SMARTIO_SHARE_MODULE))
		loan = start_loan(peer, terms, smartio_explain(error, 0));
	if (IS_ERR(loan))
		return PTR_ERR(loan);

	/* A driver whose device vanishes under its probe can take minutes to notice. */
	loan_await(loan, LOAN_ACTIVE, MAX_SCHEDULE_TIMEOUT);
	err = borrow_outcome(loan, error);
	if (err)
		loan_await(loan, LOAN_GONE, LOAN_GRACE);
	else
		strscpy(local_name, loan_local_name(loan, terms->address, text),
			SMARTIO_DISK_PATH_SIZE);
	loan_put(loan);
	return err;
}

static bool is_target(const struct catalog_entry *entry, const struct return_target *target)
{
	const struct borrower_loan *loan = entry->loan;

	if (!loan || !loan->since)
		return false;
	if (!target->local)
		return entry->address == target->address && !strcmp(entry->lender, target->lender);

	/* Once the shadow is gone, its address may be another loan's. */
	return !loan->core.shared && loan_state(loan) < LOAN_SETTLING &&
	       loan_local_address(loan, entry->address) == target->address;
}

static struct borrower_loan *get_target(const struct return_target *target)
{
	struct catalog_entry *entry;

	guard(mutex)(&borrower_lock);
	list_for_each_entry(entry, &borrower_catalog, node)
		if (is_target(entry, target))
			return loan_get(entry->loan);
	return NULL;
}

int borrower_return(const struct return_target *target, struct smartio_error *error)
{
	struct borrower_loan *loan = get_target(target);
	int err;

	if (!loan)
		return smartio_fail(error, -ENOENT, NOT_BORROWED);

	if (!target->force)
		loan_await_calm(loan);
	scoped_guard(mutex, &borrower_lock)
		loan_end(loan, target->undo ? WIRE_OUTCOME_UNDONE : WIRE_OUTCOME_RETURNED);
	err = loan_wait_for_return(loan, target->force, error);
	loan_put(loan);
	return err;
}

/* Make a loan persistent, or plain, without disturbing it. */
int borrower_persist(struct ntb_map_peer *peer, u64 address, bool persistent,
		     struct smartio_error *error)
{
	struct wire_persist body = { .flags = persistent ? WIRE_BORROW_PERSISTENT : 0 };
	struct borrower_loan *loan;
	int err;

	scoped_guard(mutex, &borrower_lock) {
		loan = find_loan(peer, address);
		if (!loan || loan->core.shared || !loan->since || loan->core.recalled ||
		    loan_state(loan) >= LOAN_RETURNING)
			return smartio_fail(error, -ENODEV, LOAN_ENDED);
		if (loan->terms.lease)
			return smartio_fail(error, -EBUSY, LEASED);
		loan_get(loan);
	}

	body.loan = cpu_to_le64(loan->core.id);
	err = ntb_map_call(peer, WIRE_SERVICE_LENDER, WIRE_PERSIST, &body, sizeof(body), error);
	if (!err) {
		guard(mutex)(&borrower_lock);
		loan->terms.persistent = persistent;
		catalog_show_loan(loan, true);
	}
	loan_put(loan);
	return err;
}
