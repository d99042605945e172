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

/* Give the loan back: in good order, if its device works. An outage now ends it. */
void loan_end(struct borrower_loan *loan, enum wire_outcome outcome)
{
	struct wire_timeout none = { .loan = cpu_to_le64(loan->core.id) };

	if (loan_state(loan) >= LOAN_RETURNING)
		return;
	loan->outcome = outcome;
	if (loan_state(loan) == LOAN_SUSPENDED ||
	    (loan->core.peer && ntb_map_peer_is_silent(loan->core.peer))) {
		loan_cut_off(loan, SMARTIO_REASON_RETURNED);
		return;
	}

	if (xchg(&loan->core.reconnect_timeout, 0))
		ntb_map_send(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_TIMEOUT, &none,
			     sizeof(none));
	loan_advance(loan, LOAN_RETURNING);
	queue_work(borrower_wq, &loan->close_work);
}

void loan_tell_return(struct borrower_loan *loan)
{
	struct wire_return body = { .loan = cpu_to_le64(loan->core.id), .outcome = loan->outcome };

	if (loan->core.peer)
		ntb_map_send_any(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_RETURN, &body,
				 sizeof(body));
}

void loan_log(struct borrower_loan *loan, const char *what, const char *why)
{
	char text[SMARTIO_ADDRESS_SIZE];

	pci_notice(loan->core.peer->ntb, "loan of %s from %s %s%s%s\n",
		   loan_local_name(loan, loan->terms.address, text), loan->core.name, what,
		   why ? ": " : "", why ?: "");
}

/* A shared drive's client does not follow its lender's state. */
static bool device_may_run(const struct borrower_loan *loan)
{
	if (loan->core.shared)
		return loan->core.peer && !READ_ONCE(loan->slice.suspended);
	return loan->lender_state < LOAN_SUSPENDED;
}

/*
 * A fence takes the pages away one by one. A running device could lose data to that and still
 * report success, so it is stopped first: by its lender, or else together with its link.
 * A shared drive's manager has deleted the queues, if it answers at all.
 */
static void stop_device(struct borrower_loan *loan, enum smartio_reason why)
{
	struct ntb_map_peer *peer = loan->core.peer;

	if (!device_may_run(loan))
		return;
	if (!ntb_map_peer_answers(peer) || why == SMARTIO_REASON_LENDER_SILENT ||
	    (loan->since && !loan->core.shared && shadow_config_stop(loan)))
		ntb_map_peer_shut_out(peer);
}

/* Take the device away from its drivers, without asking them. This needs no memory. */
void loan_cut_off(struct borrower_loan *loan, enum smartio_reason why)
{
	enum smartio_loan_state before = loan_state(loan);

	lockdep_assert_held(&borrower_lock);
	if (before >= LOAN_LOST)
		return;

	/* A driver that is told first frees buffers which the device can still write. */
	stop_device(loan, why);
	slice_fence(loan);
	shadow_bus_disconnect(loan);
	loan_tell_return(loan);
	if (loan->core.peer && !ntb_map_peer_answers(loan->core.peer))
		loan_hear(loan, LOAN_GONE);

	loan->end_reason = why ?: SMARTIO_REASON_LOAN_ENDED;
	loan_advance(loan, LOAN_LOST);
	if (loan->since && !loan->core.shared)
		pci_warn(loan->core.peer->ntb, "lost the devices in PCI domain %04x, from %s: %s\n",
			 loan->domain_nr, loan->core.name, smartio_cause(loan->end_reason));
	if (loan->since)
		catalog_show_loan(loan, true);
	if (loan->ops->abandon)
		queue_work(borrower_wq, &loan->abandon_work);
	if (before < LOAN_RETURNING)
		queue_work(borrower_wq, &loan->close_work);
}

/* The time runs from the first call, until the loan is active and its lender answers. */
void loan_start_clock(struct borrower_loan *loan, unsigned int seconds)
{
	lockdep_assert_held(&borrower_lock);
	smartio_loan_start_clock(&loan->core, seconds);
	mod_delayed_work(borrower_urgent_wq, &loan->deadline_work,
			 max_t(long, loan->core.deadline - jiffies, 0));
}

static bool can_be_suspended(const struct borrower_loan *loan)
{
	return loan_state(loan) == LOAN_ACTIVE || loan_state(loan) == LOAN_SUSPENDED;
}

static void suspend_one(struct borrower_loan *loan, enum smartio_reason why)
{
	struct wire_loan body = { .loan = cpu_to_le64(loan->core.id) };
	bool runs = loan->lender_state < LOAN_SUSPENDED;

	if (!can_be_suspended(loan)) {
		loan_cut_off(loan, why);
		return;
	}

	WRITE_ONCE(loan->suspensions, loan->suspensions + 1);
	WRITE_ONCE(loan->dead, true);

	/* A hung lender's device has lost nothing. It runs on, until its lender has stopped it. */
	if (!runs || why != SMARTIO_REASON_LENDER_SILENT) {
		stop_device(loan, why);
		if (runs)
			loan_hear(loan, LOAN_SUSPENDED);
		slice_suspend(loan);
		queue_work(borrower_wq, &loan->resume_work);
	}
	if (runs)
		ntb_map_send(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_SUSPEND, &body,
			     sizeof(body));

	loan_start_clock(loan, max(loan->core.reconnect_timeout, SMARTIO_RESET_SECONDS));
	if (loan_advance(loan, LOAN_SUSPENDED)) {
		loan->core.suspend_reason = why;
		loan_log(loan, "suspended", smartio_cause(why));
		catalog_count_suspension(loan);
		catalog_show_loan(loan, true);
	}
	wake_up_all(&borrower_wait);
}

static struct borrower_loan *find_aiming_at_suspended(void)
{
	struct borrower_loan *loan, *target;

	for_each_loan(target)
		if (target->lender_state == LOAN_SUSPENDED && loan_state(target) == LOAN_SUSPENDED)
			for_each_loan(loan)
				if (slice_has_route_to(loan, target))
					return loan;
	return NULL;
}

/*
 * Fence a loan until it can resume, with those whose DMA goes to its BARs. One that is
 * not in use yet, or any more, is cut off. This needs no memory.
 */
void loan_suspend(struct borrower_loan *loan, enum smartio_reason why)
{
	lockdep_assert_held(&borrower_lock);
	for (; loan; loan = find_aiming_at_suspended()) {
		suspend_one(loan, why);
		why = SMARTIO_REASON_TARGET_SUSPENDED;

		/* For a route to it that was being made. */
		synchronize_rcu_expedited();
	}
}

/* Its link is down, or its lender has not answered when it had to. */
void loan_outage(struct borrower_loan *loan, enum smartio_reason why)
{
	if (!can_be_suspended(loan) || !loan->core.reconnect_timeout) {
		loan_cut_off(loan, why);
		return;
	}
	loan_start_clock(loan, loan->core.reconnect_timeout);
	loan_suspend(loan, why);
}

/* Let config accesses and new vectors through again, unless the attempt to resume is void. */
int loan_come_alive(struct borrower_loan *loan)
{
	guard(mutex)(&borrower_lock);
	if (loan_attempt_is_void(loan))
		return -ENOLINK;
	WRITE_ONCE(loan->fail_reason, 0);
	xchg(&loan->dead, false);
	return 0;
}
