// SPDX-License-Identifier: GPL-2.0
/* What borrowers and other lenders say, and the end of their links. */
#include "config/config.h"
#include "irq/irq.h"
#include "loan/life.h"
#include "offer/state.h"
#include "p2p/p2p.h"

static int receive_intx(struct lender_loan *loan, const struct wire_intx *body,
			struct smartio_error *error)
{
	struct lender_function *function = lender_function_by_devfn(loan->offer, body->devfn);

	if (!function)
		return -EPROTO;
	return lender_intx_start(function, le16_to_cpu(body->signal), error);
}

static int receive_return(struct lender_loan *loan, const struct wire_return *body)
{
	if (body->outcome == WIRE_OUTCOME_RETURNED) {
		loan->persistent = false;
		lender_offer_reserve(loan->offer, NULL);
		lender_loan_end(loan->offer, SMARTIO_REASON_RETURNED);
	} else if (body->outcome == WIRE_OUTCOME_RECALLED) {
		lender_loan_end(loan->offer, SMARTIO_REASON_RETURNED_ON_RECALL);
	} else if (body->outcome == WIRE_OUTCOME_UNDONE) {
		loan->persistent = false;
		lender_loan_end(loan->offer, SMARTIO_REASON_NOT_SET_UP);
	} else {
		lender_loan_end(loan->offer, SMARTIO_REASON_LOST);
	}
	return 0;
}

static int receive_persist(struct lender_loan *loan, const struct wire_persist *body)
{
	loan->persistent = body->flags & WIRE_BORROW_PERSISTENT;
	if (!loan->persistent)
		lender_offer_reserve(loan->offer, NULL);
	lender_announce(loan->offer);
	return 0;
}

static int receive_for_paths(struct lender_loan *loan, u8 type, const void *body,
			     struct smartio_error *error)
{
	switch (type) {
	case WIRE_MAP:
		return lender_dma_map(loan, body, error);
	case WIRE_UNMAP:
		return lender_dma_unmap(loan, body);
	case WIRE_PROBE:
		return lender_dma_probe(loan, body);
	case WIRE_ROUTE:
		return lender_route_add(loan, body, error) ?: NTB_MAP_UNCOUNTED;
	case WIRE_UNROUTE:
		return lender_route_del(loan, body) ?: NTB_MAP_UNCOUNTED;
	case WIRE_EXPORT:
		return lender_export_add(loan, body, error) ?: NTB_MAP_UNCOUNTED;
	case WIRE_UNEXPORT:
		return lender_export_del(loan, body) ?: NTB_MAP_UNCOUNTED;
	case WIRE_RELAY:
		return lender_loan_relay(loan, body, error);
	case WIRE_INTX:
		return receive_intx(loan, body, error);
	case WIRE_VECTOR_ADD:
		return lender_msi_add(loan, body, error);
	case WIRE_VECTOR_DEL:
		return lender_msi_del(loan, body);
	default:
		return -EPROTO;
	}
}

static int receive_for_lent(struct lender_loan *loan, u8 type, const void *body,
			    struct smartio_error *error)
{
	int err;

	switch (type) {
	case WIRE_PERSIST:
		return receive_persist(loan, body);
	case WIRE_RETURN:
		return receive_return(loan, body);
	case WIRE_SUSPEND:
		lender_suspend(loan->offer, &loan->core, SMARTIO_REASON_SUSPENDED_BY_BORROWER);
		return 0;
	case WIRE_RESUME:
		return lender_loan_resume(loan, error);
	}

	if (loan->core.state == LOAN_SUSPENDED)
		return smartio_fail(error, -ENOLINK, SUSPENDED);
	err = receive_for_paths(loan, type, body, error);
	if (err == -ENOTRECOVERABLE)
		lender_loan_end(loan->offer, SMARTIO_REASON_LENDER_OUT_OF_MEMORY);
	return err;
}

/* It ends each set-up and each resume, so a recall that an outage has swallowed is made up for. */
static int receive_timeout(struct lender_offer *offer, struct smartio_loan *loan,
			   const struct wire_timeout *body, struct smartio_error *error)
{
	if (loan->state == LOAN_SUSPENDED)
		return smartio_fail(error, -ENOLINK, SUSPENDED);
	loan->reconnect_timeout = min(le32_to_cpu(body->seconds), offer->reconnect_limit);
	if (loan->recalled)
		lender_recall_one(offer, loan);
	lender_watch_start();
	return 0;
}

static int receive_for_loan(struct ntb_map_peer *peer, u8 type, const struct wire_loan *about,
			    struct smartio_error *error)
{
	u64 id = le64_to_cpu(about->loan);
	struct smartio_loan *loan;
	struct lender_offer *offer;

	list_for_each_entry(offer, &lender_offers, node) {
		list_for_each_entry(loan, &offer->loans, node) {
			if (loan->id != id || !smartio_loan_is_with(loan, peer))
				continue;
			if (type == WIRE_TIMEOUT)
				return receive_timeout(offer, loan, (const void *)about, error);
			if (!loan->shared)
				return receive_for_lent(offer->loan, type, about, error);
			if (type != WIRE_RETURN)
				return -ENODEV;
			offer->share.end_loan(loan, SMARTIO_REASON_LOST);
			return 0;
		}
	}

	/* No fault of the peer's: its message may have crossed ours. */
	if (type == WIRE_RETURN)
		lender_loan_repeat_end(peer, id);
	return smartio_fail(error, -ENODEV, LOAN_ENDED);
}

static int subscribe(struct ntb_map_peer *peer)
{
	lender_loans_compare(peer);
	return lender_subscribe(peer);
}

static int lender_receive(struct ntb_map_peer *peer, u8 type, const void *body,
			  struct smartio_error *error)
{
	guard(mutex)(&lender_lock);
	switch (type) {
	case WIRE_QUERY:
		return subscribe(peer);
	case WIRE_BORROW:
		return lender_loan_grant(peer, body, error);
	case WIRE_PLACE:
		return lender_queue_receive(peer, body, error);
	case WIRE_EXPORTED:
		return lender_import_add(peer, body, error);
	case WIRE_REVOKED:
		return lender_import_del(peer, body);
	case WIRE_DROPPED:
		return lender_export_dropped(peer, body);
	case WIRE_MAP ... WIRE_UNEXPORT:
	case WIRE_PERSIST ... WIRE_RELAY:
		return receive_for_loan(peer, type, body, error);
	default:
		return -EPROTO;
	}
}

/* The peer may have asked before this module was there to hear it. */
static void lender_peer_up(struct ntb_map_peer *peer)
{
	guard(mutex)(&lender_lock);
	subscribe(peer);
}

static void lender_peer_down(struct ntb_map_peer *peer)
{
	guard(mutex)(&lender_lock);
	lender_unsubscribe(peer);
	lender_loans_peer_down(peer);
	lender_queues_forget(peer->session);
	lender_imports_peer_down(peer);
	lender_exports_peer_down(peer);
}

static void lender_peer_silent(struct ntb_map_peer *peer)
{
	guard(mutex)(&lender_lock);
	if (!ntb_map_peer_is_silent(peer))
		return;
	lender_loans_peer_silent(peer);
	lender_queues_forget(peer->session);
}

const struct ntb_map_client lender_client = {
	.service = WIRE_SERVICE_LENDER,
	.peer_up = lender_peer_up,
	.peer_cut = lender_loans_peer_cut,
	.peer_down = lender_peer_down,
	.peer_silent = lender_peer_silent,
	.receive = lender_receive,
	.serve = lender_config_serve,
};
