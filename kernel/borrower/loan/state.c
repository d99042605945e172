// SPDX-License-Identifier: GPL-2.0
/* The changes of a loan's state. borrower_lock covers all that is here. */
#include "iommu/iommu.h"
#include "loan/life.h"
#include "pci/pci.h"
#include "trace.h"

bool loan_advance(struct borrower_loan *loan, enum smartio_loan_state state)
{
	lockdep_assert_held(&borrower_lock);
	if (!smartio_loan_advance(&loan->core, state))
		return false;
	trace_smartio_loan_state(loan);
	wake_up_all(&borrower_wait);
	return true;
}

/* From LOAN_SETTLING on, the device can send neither DMA nor interrupts. */
void loan_hear(struct borrower_loan *loan, enum smartio_loan_state lender_state)
{
	lockdep_assert_held(&borrower_lock);
	smp_store_release(&loan->lender_state, lender_state); /* after what it came with */
	wake_up_all(&borrower_wait);
}

/* Its devices have appeared, even if it is ending by now. */
void loan_appear(struct borrower_loan *loan, enum smartio_loan_state state)
{
	loan->since = ktime_get_real_seconds();
	loan_advance(loan, state);
	catalog_show_loan(loan, true);
}

/* Give the loan back in good order. */
void loan_end(struct borrower_loan *loan, enum wire_outcome outcome)
{
	if (!loan_advance(loan, LOAN_RETURNING))
		return;
	loan->outcome = outcome;
	queue_work(borrower_wq, &loan->close_work);
}

/* A shared loan's driver does that. */
void loan_tell_return(struct borrower_loan *loan)
{
	struct wire_return body = { .loan = cpu_to_le64(loan->core.id), .outcome = loan->outcome };

	if (!loan->core.shared)
		ntb_map_send(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_RETURN, &body,
			     sizeof(body));
}

/* Take the device away from its drivers, without asking them. This needs no memory. */
void loan_cut_off(struct borrower_loan *loan, enum smartio_reason why)
{
	enum smartio_loan_state before = loan_state(loan);

	lockdep_assert_held(&borrower_lock);
	if (before >= LOAN_LOST)
		return;

	/* A driver that is told first frees buffers which the device can still write. */
	slice_fence(loan);
	if (loan->lender_state < LOAN_SETTLING && loan->core.peer->physical)
		ntb_map_peer_shut_out(loan->core.peer);
	shadow_bus_disconnect(loan);
	loan_tell_return(loan);

	loan->end_reason = why ?: SMARTIO_REASON_LOAN_ENDED;
	loan_advance(loan, LOAN_LOST);
	if (loan->since && !loan->core.shared)
		pci_warn(loan->core.peer->ntb, "lost the devices in PCI domain %04x, from %s: %s\n",
			 loan->domain_nr, loan->core.name, smartio_cause(why));
	if (loan->since)
		catalog_show_loan(loan, true);
	if (before < LOAN_RETURNING)
		queue_work(borrower_wq, &loan->close_work);
}
