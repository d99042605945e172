// SPDX-License-Identifier: GPL-2.0
/*
 * Suspending and resuming loans, and the time that they get for it.
 *
 * A suspended loan keeps its offer, its BAR slots and its admission to the NTB. Its borrower
 * asks for a reset, and then states again its mappings, vectors and routes. So it does not
 * matter which messages an outage has swallowed.
 */
#include "config/config.h"
#include "loan/life.h"
#include "offer/function.h"
#include "offer/state.h"
#include "p2p/p2p.h"

static void watch(struct work_struct *work);
static DECLARE_DELAYED_WORK(watch_work, watch);

static void end_loan(struct lender_offer *offer, struct smartio_loan *loan, enum smartio_reason why)
{
	if (loan->shared)
		offer->share.end_loan(loan, why);
	else
		lender_loan_end(offer, why);
}

/* Look after deadlines and virtual functions, for as long as there are any. */
void lender_watch_start(void)
{
	queue_delayed_work(lender_wq, &watch_work, SMARTIO_DEADLINE_TICK);
}

void lender_watch_stop(void)
{
	cancel_delayed_work_sync(&watch_work);
}

static void tell_suspended(struct ntb_map_peer *peer, struct smartio_loan *loan)
{
	struct wire_end body = {
		.loan = cpu_to_le64(loan->id),
		.error = *smartio_error_of(loan->suspend_reason),
	};

	ntb_map_send(peer, WIRE_SERVICE_BORROWER, WIRE_SUSPENDED, &body, sizeof(body));
}

/* A shared loan's manager does the fencing. This needs no memory. */
void lender_suspend(struct lender_offer *offer, struct smartio_loan *loan, enum smartio_reason why)
{
	lockdep_assert_held(&lender_lock);
	if (!smartio_loan_advance(loan, LOAN_SUSPENDED))
		return;
	if (!loan->shared) {
		lender_loan_close_paths(offer->loan);
		offer->loan->reset = RESET_NEEDED;
	}

	loan->suspend_reason = why;
	offer->suspensions++;
	smartio_loan_start_clock(loan, max(loan->reconnect_timeout, SMARTIO_RESET_SECONDS));
	lender_watch_start();
	pci_notice(offer->functions[0]->pdev, "loan to %s suspended: %s\n", loan->name,
		   smartio_cause(why));
	tell_suspended(loan->peer, loan);
	lender_notify(offer);
}

void lender_resumed(struct lender_offer *offer, struct smartio_loan *loan)
{
	lockdep_assert_held(&lender_lock);
	if (!smartio_loan_advance(loan, LOAN_ACTIVE))
		return;
	smartio_loan_check_clock(loan);
	pci_info(offer->functions[0]->pdev, "loan to %s resumed\n", loan->name);
	lender_notify(offer);
}

/* The function stops decoding its BARs, until lender_function_show(). */
void lender_suspend_function(struct lender_function *function, enum lender_blackout blackout,
			     enum smartio_reason why)
{
	struct lender_offer *offer = function->offer, *other;

	if (offer->state != OFFER_LENT)
		return;
	for_each_lent(other)
		if (lender_routes_lead_to(other->loan, offer->loan))
			lender_suspend(other, &other->loan->core, SMARTIO_REASON_TARGET_SUSPENDED);
	lender_suspend(offer, &offer->loan->core, why);
	lender_function_hide(function, blackout);
}

/* Start a loan's reconnect time-out. Return false if it has none, and so has been ended. */
static bool wait_for_peer(struct lender_offer *offer, struct smartio_loan *loan,
			  enum smartio_reason why)
{
	if (!loan->reconnect_timeout) {
		end_loan(offer, loan, why);
		return false;
	}
	smartio_loan_start_clock(loan, loan->reconnect_timeout);
	lender_watch_start();
	return true;
}

/* The route for which lender_loans_peer_cut() has closed it may have gone since. */
static bool was_cut(struct lender_loan *loan, struct ntb_map_peer *peer)
{
	return lender_routes_cross(loan, peer) || (loan->core.state == LOAN_ACTIVE &&
						   !READ_ONCE(loan->offer->functions[0]->loan));
}

static void loan_peer_down(struct lender_offer *offer, struct smartio_loan *loan,
			   struct ntb_map_peer *peer)
{
	enum smartio_reason why = SMARTIO_REASON_LINK_DOWN;

	if (loan->peer->session == peer->session && !smartio_loan_has_way_back(loan)) {
		end_loan(offer, loan, SMARTIO_REASON_PEER_LEFT);
		return;
	}

	/* Its borrower may still have both devices, and would not know that DMA goes nowhere. */
	if (loan->peer != peer && !loan->shared && was_cut(offer->loan, peer))
		why = SMARTIO_REASON_TARGET_LINK_DOWN;
	else if (loan->peer != peer)
		return;
	if (wait_for_peer(offer, loan, why))
		lender_suspend(offer, loan, why);
}

void lender_loans_peer_down(struct ntb_map_peer *peer)
{
	struct smartio_loan *loan, *next;
	struct lender_offer *offer;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(offer, &lender_offers, node)
		list_for_each_entry_safe(loan, next, &offer->loans, node)
			if (loan->peer)
				loan_peer_down(offer, loan, peer);
}

void lender_loans_peer_silent(struct ntb_map_peer *peer)
{
	struct smartio_loan *loan, *next;
	struct lender_offer *offer;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(offer, &lender_offers, node)
		list_for_each_entry_safe(loan, next, &offer->loans, node)
			if (loan->peer == peer)
				wait_for_peer(offer, loan, SMARTIO_REASON_PEER_SILENT);
}

/* With interrupts off: stop the devices whose DMA crosses that link. */
void lender_loans_peer_cut(struct ntb_map_peer *peer)
{
	struct lender_function *function;
	struct lender_offer *offer;

	for_each_lent(offer)
		for_each_function(function, offer)
			lender_config_cut(function, peer);
}

/* Name the suspended loans to a borrower, which returns those that it has ended meanwhile. */
void lender_loans_compare(struct ntb_map_peer *peer)
{
	struct smartio_loan *loan;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(loan, &peer->session->loans[WIRE_SERVICE_LENDER], session_node)
		if (loan->state == LOAN_SUSPENDED)
			tell_suspended(peer, loan);
}

/* End a drive's loan if a resume would hide that writes are gone. Return whether it has ended. */
bool lender_loan_check_power(struct lender_offer *offer)
{
	struct lender_function *function;

	lockdep_assert_held(&lender_lock);
	for_each_function(function, offer)
		if (lender_function_lost_power(function))
			lender_loan_end(offer, SMARTIO_REASON_POWER_LOST);
	return offer->state != OFFER_LENT;
}

static bool reset_must_wait(struct lender_offer *offer)
{
	struct lender_function *function;

	for_each_function(function, offer)
		if (function->blackouts & ~BLACKOUT_SUSPENDED || lender_vf_is_away(function))
			return true;
	return false;
}

/* From the offer's reset worker. Drops lender_lock meanwhile. */
void lender_loan_reset(struct lender_loan *loan)
{
	struct lender_offer *offer = loan->offer;
	struct smartio_error error = {};
	int err;

	lockdep_assert_held(&lender_lock);
	if (reset_must_wait(offer)) {
		loan->reset = RESET_NEEDED;
		return;
	}
	if (lender_loan_check_power(offer))
		return;

	/* Before it asked, the borrower has fenced the devices that aim at this one. */
	lender_routes_revoke(loan);
	lender_exports_revoke(loan);
	mutex_unlock(&lender_lock);
	err = lender_reset_offer(offer, NULL, &error);
	mutex_lock(&lender_lock);
	loan->reset = RESET_DONE;
	if (err)
		lender_loan_end(offer, SMARTIO_REASON_RESET_FATAL);
}

/* The borrower asks again while the answer is -EAGAIN. It gets only a device that was reset. */
int lender_loan_resume(struct lender_loan *loan, struct smartio_error *error)
{
	struct lender_offer *offer = loan->offer;
	int err;

	lender_suspend(offer, &loan->core, SMARTIO_REASON_SUSPENDED_BY_BORROWER);
	if (reset_must_wait(offer))
		return -EAGAIN;
	if (loan->reset == RESET_NEEDED) {
		loan->reset = RESET_DUE;
		queue_work(lender_wq, &offer->reset_work);
	}
	if (loan->reset != RESET_DONE)
		return -EAGAIN;
	if (lender_loan_check_power(offer))
		return smartio_fail(error, -ENODEV, POWER_LOST);

	err = lender_loan_open_paths(loan, error);
	if (err)
		lender_loan_close_paths(loan);
	else
		lender_resumed(offer, &loan->core);
	return err;
}

/* Return whether to look again. A PF's reset tells the drivers of its VFs nothing. */
static bool watch_loan(struct lender_offer *offer, struct smartio_loan *loan)
{
	bool is_vf = !loan->shared && offer->functions[0]->pdev->is_virtfn;
	struct lender_function *function;

	if (smartio_loan_check_clock(loan) && time_after_eq(jiffies, loan->deadline)) {
		end_loan(offer, loan, SMARTIO_REASON_OUTAGE_TOO_LONG);
		return false;
	}

	for_each_function(function, offer)
		if (is_vf && lender_config_was_cleared(function))
			lender_suspend_function(function, BLACKOUT_SUSPENDED,
						SMARTIO_REASON_PF_DOWN);
	return is_vf || loan->deadline;
}

static void watch(struct work_struct *work)
{
	struct smartio_loan *loan, *next;
	struct lender_offer *offer;

	guard(mutex)(&lender_lock);
	list_for_each_entry(offer, &lender_offers, node)
		list_for_each_entry_safe(loan, next, &offer->loans, node)
			if (watch_loan(offer, loan))
				lender_watch_start();
}
