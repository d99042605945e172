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

static int receive_quiesced(struct lender_loan *loan, const struct wire_recovery *body)
{
	struct lender_function *function = lender_function_by_devfn(loan->offer, body->devfn);

	if (!function)
		return -EPROTO;
	function->quiescing = false;
	lender_wake();
	return 0;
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

static int receive_for_loan(struct lender_loan *loan, u8 type, const void *body,
			    struct smartio_error *error)
{
	const struct wire_export *export = body;

	switch (type) {
	case WIRE_MAP:
		return lender_dma_map(loan, body, error);
	case WIRE_UNMAP:
		return lender_dma_unmap(loan, body);
	case WIRE_PROBE:
		return lender_dma_probe(loan, body);
	case WIRE_ROUTE:
		return lender_route_add(loan, body, error);
	case WIRE_UNROUTE:
		return lender_route_del(loan, body);
	case WIRE_EXPORT:
		return lender_export_add(loan, export, error);
	case WIRE_UNEXPORT:
		lender_exports_revoke(loan, &export->key);
		return 0;
	case WIRE_INTX:
		return receive_intx(loan, body, error);
	case WIRE_VECTOR_ADD:
		return lender_msi_add(loan, body, error);
	case WIRE_VECTOR_DEL:
		return lender_msi_del(loan, body);
	case WIRE_QUIESCED:
		return receive_quiesced(loan, body);
	case WIRE_PERSIST:
		return receive_persist(loan, body);
	case WIRE_RETURN:
		return receive_return(loan, body);
	default:
		return -EPROTO;
	}
}

static int lender_receive(struct ntb_map_peer *peer, u8 type, const void *body,
			  struct smartio_error *error)
{
	const struct wire_loan *about = body;
	struct lender_loan *loan;
	int err;

	guard(mutex)(&lender_lock);
	switch (type) {
	case WIRE_QUERY:
		return lender_subscribe(peer);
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
	case WIRE_PERSIST:
		break;
	default:
		return -EPROTO;
	}

	/* No fault of the peer's: its message may have crossed ours. */
	loan = lender_loan_find(peer, le64_to_cpu(about->loan));
	if (!loan)
		return smartio_fail(error, -ENODEV, LOAN_ENDED);
	err = receive_for_loan(loan, type, body, error);
	if (err == -ENOTRECOVERABLE)
		lender_loan_end(loan->offer, SMARTIO_REASON_LENDER_OUT_OF_MEMORY);
	return err;
}

/* The peer may have asked before this module was there to hear it. */
static void lender_peer_up(struct ntb_map_peer *peer)
{
	guard(mutex)(&lender_lock);
	lender_subscribe(peer);
}

static void lender_peer_down(struct ntb_map_peer *peer)
{
	struct lender_offer *offer;

	guard(mutex)(&lender_lock);
	lender_unsubscribe(peer);
	lender_queues_leave(peer, 0);

	/* Its borrower may still have both devices, and would not know that DMA goes nowhere. */
	for_each_lent(offer) {
		if (offer->loan->core.peer == peer)
			lender_loan_end(offer, SMARTIO_REASON_LINK_DOWN);
		else if (lender_routes_cross(offer->loan, peer))
			lender_loan_end(offer, SMARTIO_REASON_TARGET_LINK_DOWN);
	}
	lender_imports_peer_down(peer);
	lender_exports_peer_down(peer);
}

const struct ntb_map_client lender_client = {
	.service = WIRE_SERVICE_LENDER,
	.peer_up = lender_peer_up,
	.peer_down = lender_peer_down,
	.receive = lender_receive,
	.serve = lender_config_serve,
};
