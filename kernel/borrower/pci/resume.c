// SPDX-License-Identifier: GPL-2.0
/*
 * One attempt to resume a loan's shadows, as EEH does it: freeze the drivers, have the device
 * reset, put the paths back, and let the drivers start it. A driver that cannot take part is
 * unbound and bound again.
 */
#include <smartio/timeout.h>

#include "iommu/iommu.h"
#include "irq/irq.h"
#include "loan/life.h"
#include "pci/pci.h"

SMARTIO_TIMEOUT_PARAM(resume_delay_ms, 700, 0, 60000,
		      "Time for which a link must have been up before drivers use it again");

void shadow_freeze(struct borrower_loan *loan)
{
	struct shadow_function *function;

	for_each_shadow(function, loan)
		shadow_driver_freeze(function);
}

/* Under the call lock, so that no call from before the suspension can follow it. */
static int ask_lender(struct borrower_loan *loan, struct smartio_error *error)
{
	struct wire_loan body = { .loan = cpu_to_le64(loan->core.id) };
	int err;

	if (!ntb_map_peer_answers(loan->core.peer))
		return -EAGAIN;
	scoped_guard(mutex, &loan->call_lock)
		err = ntb_map_call(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_RESUME, &body,
				   sizeof(body), smartio_explain(error, 0));

	guard(mutex)(&borrower_lock);
	if (!err && !loan_attempt_is_void(loan))
		loan_hear(loan, LOAN_ACTIVE);
	return err;
}

static int restate(struct borrower_loan *loan, struct smartio_error *error)
{
	struct shadow_function *function;
	int err = loan->terms.relayed ? 0 : ntb_map_msi_open(loan->core.peer, error);

	guard(mutex)(&loan->call_lock);
	if (!err && loan->msi.changes_over)
		err = loan_tell_relay(loan, loan->msi.relayed, error);
	for_each_shadow(function, loan)
		err = err ?: shadow_intx_restate(function, error);
	return err ?: shadow_relay_restate(loan, error) ?: slice_restate(loan, error) ?:
	       slice_resume(loan);
}

/* A driver that loses its device again while it starts it may never get over that. */
static int await_steady_link(struct borrower_loan *loan)
{
	long left = READ_ONCE(loan->core.peer->up_since) +
		    msecs_to_jiffies(READ_ONCE(resume_delay_ms)) - jiffies;

	return loan_pause(loan, max(left, 0));
}

static int revive(struct borrower_loan *loan)
{
	struct shadow_function *function;
	int err = loan_come_alive(loan);

	/* A mapping may have come too late for the rest, and too early for the lender. */
	if (!err && slice_has_any_due(loan))
		err = -ERESTART;
	if (err)
		return err;

	WRITE_ONCE(loan->reviving, true);
	for_each_shadow(function, loan)
		if (!shadow_driver_thaw(function))
			err = -ERESTART;
	WRITE_ONCE(loan->reviving, false);
	return err ?: READ_ONCE(loan->dead) ? -ENOLINK : 0;
}

int shadow_resume(struct borrower_loan *loan, struct smartio_error *error)
{
	int err = loan_poll(loan, ask_lender, error);

	if (err)
		return err;

	/* With the BARs back, a driver can finish letting go. Its successor gets another reset. */
	if (shadow_release_pending(loan))
		return shadow_release_some(loan) ?: -ERESTART;

	return restate(loan, error) ?: loan_poll(loan, slice_restate_routes, error) ?:
	       await_steady_link(loan) ?: revive(loan);
}
