// SPDX-License-Identifier: GPL-2.0
/* Bringing a suspended loan back, and giving it up when its time is over. */
#include <linux/sched/mm.h>

#include "loan/life.h"

#define RETRY	(HZ / 4)

static void conclude(struct borrower_loan *loan, int err, struct smartio_error *error)
{
	guard(mutex)(&borrower_lock);
	if (loan_attempt_is_void(loan))
		return;

	if (err == -ENODEV) {
		loan_cut_off(loan, smartio_reason(error));
	} else if (err) {
		loan_suspend(loan, SMARTIO_REASON_SUSPENDED_BY_BORROWER);
	} else {
		loan_advance(loan, LOAN_ACTIVE);
		smartio_loan_check_clock(&loan->core);
		loan_log(loan, "resumed", NULL);
		catalog_show_loan(loan, true);
	}
}

/* One attempt. Each suspension queues another, and a failed attempt is one. */
void loan_resume_work(struct work_struct *work)
{
	struct borrower_loan *loan = container_of(work, struct borrower_loan, resume_work);
	struct smartio_error error = {};
	unsigned int flags;
	int err;

	scoped_guard(mutex, &borrower_lock) {
		if (loan_state(loan) != LOAN_SUSPENDED || loan->lender_state < LOAN_SUSPENDED)
			return;
		loan->attempt = loan->suspensions;
	}

	/* Reclaim could wait for the very device. */
	flags = memalloc_noio_save();
	loan->ops->freeze(loan);
	err = loan->ops->resume(loan, &error) ?: loan_tell_timeout(loan, &error);
	memalloc_noio_restore(flags);

	if (err && err != -ENODEV && err != -ENOLINK && err != -ERESTART) {
		loan_complain(loan, "cannot resume yet: %s", smartio_why(&error, err));
		loan_pause(loan, RETRY);
	}
	conclude(loan, err, &error);
}

void loan_deadline_work(struct work_struct *work)
{
	struct borrower_loan *loan = container_of(work, struct borrower_loan, deadline_work.work);

	guard(mutex)(&borrower_lock);
	if (!smartio_loan_check_clock(&loan->core))
		return;
	if (time_after_eq(jiffies, loan->core.deadline))
		loan_cut_off(loan, SMARTIO_REASON_OUTAGE_TOO_LONG);
	else
		loan_start_clock(loan, 0);
}
