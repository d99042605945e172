// SPDX-License-Identifier: GPL-2.0
/* A loan's life on the lender, from the borrower's request to the fence. */
#include <linux/slab.h>

#include "config/config.h"
#include "irq/irq.h"
#include "loan/life.h"
#include "offer/function.h"
#include "offer/state.h"
#include "p2p/p2p.h"

/*
 * Cut every path between the device and the borrower. This needs no memory. The functions stay
 * admitted, since the borrower's vectors may be tied to their entries in the NTB's table.
 */
void lender_loan_close_paths(struct lender_loan *loan)
{
	struct lender_function *function;

	for_each_function(function, loan->offer)
		lender_config_close(function);
	lender_dma_detach(loan);
	lender_routes_free(loan);
	for_each_function(function, loan->offer) {
		lender_msi_stop(function);
		lender_intx_stop(function);
		lender_function_suspend_bars(function);
	}
}

/* The loan has its BAR slots. After a failure the caller closes what was opened. */
int lender_loan_open_paths(struct lender_loan *loan, struct smartio_error *error)
{
	struct lender_function *function;
	int err;

	/* Again, because a neighbour may have been hot-added. */
	err = lender_check_pages(loan->offer, error) ?:
	      lender_path_open(loan, loan->core.peer, error);
	if (err)
		return err;
	if (loan->admitted)
		lender_path_close(loan, loan->core.peer);
	loan->admitted = true;

	err = lender_dma_attach(loan, error);
	if (err)
		return err;
	lender_block_translated(loan->offer, true);

	for_each_function(function, loan->offer) {
		err = lender_function_show(function, BLACKOUT_SUSPENDED);
		if (err)
			return err;
		lender_config_open(function, loan);
	}
	return 0;
}

/* A user-space driver can aim the device's MSIs anywhere, so it must not reach the MSI window. */
int lender_loan_relay(struct lender_loan *loan, const struct wire_relay *body,
		      struct smartio_error *error)
{
	bool relayed = body->flags & WIRE_BORROW_RELAYED;
	struct lender_function *function;
	int err;

	if (relayed == loan->relayed)
		return 0;
	if (loan->fixed || !loan->core.peer->msi_aperture)
		return -EPROTO;
	err = relayed ? lender_msi_check(loan->offer, error) : 0;
	err = err ?: lender_dma_show_msi_window(loan, !relayed);
	if (err)
		return err;

	loan->relayed = relayed;
	for_each_function(function, loan->offer) {
		lender_msi_stop(function);
		lender_config_follow_relay(function, LENDER_RELAY_DEVICE_ADDR);
	}
	return 0;
}

/* The same for good, and for the other devices that aim at it too. */
static void fence(struct lender_loan *loan)
{
	struct lender_function *function;

	lender_loan_close_paths(loan);
	if (loan->admitted)
		lender_path_close(loan, loan->core.peer);
	loan->admitted = false;
	lender_block_translated(loan->offer, false);
	lender_routes_revoke(loan);
	lender_exports_revoke(loan);
	for_each_function(function, loan->offer) {
		ntb_map_signal_free(&function->unmask_signal);
		lender_function_unmap_bars(function);
	}
}

static void send_end(struct lender_loan *loan, u8 type, const struct smartio_error *error)
{
	struct wire_end body = { .loan = cpu_to_le64(loan->core.id), .error = *error };

	ntb_map_send_any(loan->core.peer, WIRE_SERVICE_BORROWER, type, &body, sizeof(body));
}

/* For a borrower that returns a loan which is over. An outage may have swallowed the news. */
void lender_loan_repeat_end(struct ntb_map_peer *peer, u64 id)
{
	struct wire_end body = { .loan = cpu_to_le64(id) };
	struct lender_offer *offer;
	u8 type = WIRE_SETTLED;

	list_for_each_entry(offer, &lender_offers, node)
		if (offer->loan && offer->loan->core.id == id &&
		    offer->loan->core.peer->session == peer->session)
			type = WIRE_FENCED;
	ntb_map_send(peer, WIRE_SERVICE_BORROWER, type, &body, sizeof(body));
}

/* End the offer's loan, if it has one. @why is for the borrower's log. */
void lender_loan_end(struct lender_offer *offer, enum smartio_reason why)
{
	struct lender_loan *loan = offer->loan;

	lockdep_assert_held(&lender_lock);
	if (offer->state != OFFER_LENT)
		return;

	if (loan->persistent)
		lender_offer_reserve(offer, loan->core.peer);
	smartio_loan_unlink(&loan->core);
	fence(loan);
	smartio_loan_advance(&loan->core, LOAN_LOST);
	lender_log_end(offer, loan->core.name, loan->core.began, why);
	send_end(loan, WIRE_FENCED, smartio_error_of(why));
	smartio_loan_advance(&loan->core, LOAN_SETTLING);
	lender_offer_set_state(offer, OFFER_CLEANING);
	lender_wake();
}

/* Undo lender_function_hide(). A failure has ended the loan. */
int lender_loan_unhide(struct lender_function *function, enum lender_blackout why)
{
	int err = lender_function_show(function, why);

	if (err)
		lender_loan_end(function->offer, SMARTIO_REASON_LENDER_OUT_OF_MEMORY);
	return err;
}

static void loan_free(struct lender_loan *loan)
{
	ntb_map_peer_put(loan->core.peer);
	kfree_rcu(loan, core.rcu);
}

/* The device has been reset after an ended loan, or @failure says why not. */
void lender_loan_settle(struct lender_loan *loan, const struct smartio_error *failure)
{
	smartio_loan_advance(&loan->core, LOAN_GONE);
	send_end(loan, WIRE_SETTLED, failure);
	loan_free(loan);
}

static int check_free(struct lender_offer *offer, struct ntb_map_peer *peer,
		      struct smartio_error *error)
{
	if (offer->draining)
		return smartio_fail(error, -EBUSY, DRAINING);
	if (offer->inspection)
		return smartio_fail(error, -EBUSY, INSPECTED);

	switch (offer->state) {
	case OFFER_FREE:
		if (!lender_offer_is_reserved_for_other(offer, peer))
			return 0;
		return smartio_fail(error, -EBUSY, RESERVED, offer->reservation.name);
	case OFFER_LENT:
	case OFFER_AT_HOME:
		return smartio_fail(error, -EBUSY, LENT, lender_offer_holder(offer));
	case OFFER_SHARED:
		return smartio_fail(error, -EBUSY, NOW_SHARED);
	case OFFER_CLEANING:
		return smartio_fail(error, -EBUSY, CLEANING);
	default:
		return lender_check_quarantine(offer, error);
	}
}

static int open_loan(struct lender_loan *loan, struct smartio_error *error)
{
	struct lender_function *function;
	int err;

	/* Before any BAR is in reach. */
	err = lender_check_pages(loan->offer, error);
	if (err)
		return err;

	for_each_function(function, loan->offer) {
		if (!lender_function_responds(function))
			return smartio_fail(error, -EIO, MUTE_ON_LENDER);
		err = lender_intx_prepare(function, loan->core.peer);
		if (err)
			return err;
	}
	return lender_map_bars(loan, error) ?: lender_loan_open_paths(loan, error) ?:
	       lender_describe(loan);
}

int lender_loan_grant(struct ntb_map_peer *peer, const struct wire_borrow *body,
		      struct smartio_error *error)
{
	struct lender_offer *offer = lender_offer_find(le64_to_cpu(body->address));
	struct lender_function *function;
	struct lender_loan *loan;
	int err;

	if (smartio_loan_find(peer->session, WIRE_SERVICE_LENDER, le64_to_cpu(body->loan)))
		return -EPROTO;

	/* One answer for both, so that a peer cannot probe for hidden offers. */
	if (!offer || offer->closing || !lender_offer_allows(offer, peer))
		return smartio_fail(error, -ENODEV, NOT_OFFERED);
	err = check_free(offer, peer, error) ?:
	      lender_queue_check(offer, peer, le64_to_cpu(body->ticket), error);
	if (!err && body->flags & WIRE_BORROW_RELAYED)
		err = lender_msi_check(offer, error);
	if (err)
		return err;

	loan = kzalloc(sizeof(*loan), GFP_KERNEL);
	if (!loan)
		return -ENOMEM;
	loan->offer = offer;
	smartio_loan_init(&loan->core, peer, le64_to_cpu(body->loan));
	loan->persistent = body->flags & WIRE_BORROW_PERSISTENT;
	loan->relayed = body->flags & WIRE_BORROW_RELAYED;
	INIT_LIST_HEAD(&loan->mappings);
	INIT_LIST_HEAD(&loan->aims);

	/* The borrower's copy of the offer must be there before the description. */
	lender_announce_to(offer, peer);
	err = lender_path_choose(loan, body, error) ?: lender_settings_check(loan, error) ?:
	      open_loan(loan, error);
	if (err) {
		fence(loan);
		for_each_function(function, offer)
			lender_settings_release(function);
		loan_free(loan);
		return err;
	}

	smartio_loan_advance(&loan->core, LOAN_ACTIVE);
	smartio_loan_link(&loan->core, WIRE_SERVICE_LENDER, &offer->loans);
	offer->loan = loan;
	offer->loan_count++;
	pci_info(offer->functions[0]->pdev, "lent to %s\n", peer->name);
	lender_offer_set_state(offer, OFFER_LENT);
	return 0;
}
