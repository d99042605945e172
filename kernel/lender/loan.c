// SPDX-License-Identifier: GPL-2.0
/* A loan's life on the lender, driven by the borrower's messages. */
#include <linux/rculist.h>
#include <linux/slab.h>

#include "lender.h"

LIST_HEAD(lender_loans);

/* Under lender_lock or RCU. Only loans that have not ended are found. */
struct lender_loan *lender_loan_find(struct ntb_map_peer *peer, u64 id)
{
	struct lender_loan *loan;

	list_for_each_entry_rcu(loan, &lender_loans, node, lockdep_is_held(&lender_lock))
		if (loan->peer == peer && loan->id == id)
			return loan;
	return NULL;
}

/* Cut every path between the device and the borrower. This needs no memory. */
static void fence(struct lender_loan *loan)
{
	struct lender_function *function;

	for_each_function(function, loan->offer)
		lender_config_close(function);
	lender_dma_detach(loan);
	lender_routes_revoke(loan, SMARTIO_REASON_NONE);
	lender_exports_revoke(loan, NULL);
	for_each_function(function, loan->offer) {
		lender_msi_stop(function);
		lender_intx_stop(function);
		lender_recovery_quiesced(function);
		lender_function_unmap_bars(function);
	}
	if (loan->admitted)
		lender_path_close(loan, loan->peer);
}

static void send_end(struct lender_loan *loan, u8 type, const struct smartio_error *error)
{
	struct wire_end body = { .loan = cpu_to_le64(loan->id), .error = *error };

	ntb_map_send(loan->peer, WIRE_SERVICE_BORROWER, type, &body, sizeof(body));
}

/* End the offer's loan, if it has one. @why is for the borrower's log. */
void lender_loan_end(struct lender_offer *offer, enum smartio_reason why)
{
	struct lender_loan *loan = offer->loan;

	lockdep_assert_held(&lender_lock);
	if (offer->state != OFFER_LENT)
		return;

	if (loan->persistent)
		lender_offer_reserve(offer, loan->peer);
	list_del_rcu(&loan->node);
	fence(loan);
	pci_info(offer->functions[0]->pdev, "loan to %s ended: %s\n", loan->peer->name,
		 smartio_cause(why));
	send_end(loan, WIRE_FENCED, smartio_error_of(why));
	lender_offer_set_state(offer, OFFER_CLEANING);
	lender_recall_wake();
}

static void loan_free(struct lender_loan *loan)
{
	ntb_map_peer_put(loan->peer);
	kfree_rcu(loan, rcu);
}

/* The device has been reset after an ended loan, or @failure says why not. */
void lender_loan_settle(struct lender_loan *loan, const struct smartio_error *failure)
{
	send_end(loan, WIRE_SETTLED, failure);
	loan_free(loan);
}

static int check_free(struct lender_offer *offer, struct ntb_map_peer *peer,
		      struct smartio_error *error)
{
	switch (offer->state) {
	case OFFER_FREE:
		if (!lender_offer_is_kept_from(offer, peer))
			return 0;
		return smartio_fail(error, -EBUSY, RESERVED, offer->keeper.name);
	case OFFER_LENT:
		return smartio_fail(error, -EBUSY, LENT, offer->loan->peer->name);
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

	/* Again, because a neighbour may have been hot-added. */
	err = lender_check_pages(loan->offer, error) ?: lender_path_open(loan, loan->peer, error);
	if (err)
		return err;
	loan->admitted = true;

	for_each_function(function, loan->offer) {
		if (!lender_function_responds(function))
			return smartio_fail(error, -EIO, MUTE_ON_LENDER);
		err = lender_function_map_bars(function, loan->peer, error) ?:
		      lender_intx_prepare(function, loan->peer);
		if (err)
			return err;
		lender_config_open(function, loan);
	}
	return lender_dma_attach(loan, error) ?: lender_describe(loan);
}

static int receive_borrow(struct ntb_map_peer *peer, const struct wire_borrow *body,
			  struct smartio_error *error)
{
	struct lender_offer *offer = lender_offer_find(le64_to_cpu(body->address));
	struct lender_loan *loan;
	int err;

	if (lender_loan_find(peer, le64_to_cpu(body->loan)))
		return -EPROTO;

	/* One answer for both, so that a peer cannot probe for hidden offers. */
	if (!offer || offer->closing || !lender_offer_allows(offer, peer))
		return smartio_fail(error, -ENODEV, NOT_OFFERED);
	if (body->interrupts > WIRE_INTERRUPTS_RELAYED)
		return -EPROTO;
	err = check_free(offer, peer, error) ?:
	      lender_queue_check(offer, peer, le64_to_cpu(body->ticket), error);
	if (!err && body->interrupts == WIRE_INTERRUPTS_RELAYED)
		err = lender_msi_check(offer, error);
	if (err)
		return err;

	loan = kzalloc(sizeof(*loan), GFP_KERNEL);
	if (!loan)
		return -ENOMEM;
	loan->offer = offer;
	loan->peer = ntb_map_peer_get(peer);
	loan->id = le64_to_cpu(body->loan);
	loan->persistent = body->flags & WIRE_BORROW_PERSISTENT;
	loan->relayed = body->interrupts == WIRE_INTERRUPTS_RELAYED;
	INIT_LIST_HEAD(&loan->extents);
	INIT_LIST_HEAD(&loan->routes);

	/* The borrower's copy of the offer must be there before the description. */
	lender_announce_to(offer, peer);
	err = lender_path_choose(loan, body->flags & WIRE_BORROW_VFIO, error) ?:
	      open_loan(loan, error);
	if (err) {
		fence(loan);
		loan_free(loan);
		return err;
	}

	list_add_rcu(&loan->node, &lender_loans);
	offer->loan = loan;
	offer->loans++;
	pci_info(offer->functions[0]->pdev, "lent to %s\n", peer->name);
	lender_offer_set_state(offer, OFFER_LENT);
	return 0;
}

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
	lender_recovery_quiesced(function);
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
		return -EOPNOTSUPP;
	}
}

static int lender_receive(struct ntb_map_peer *peer, u8 type, const void *body,
			  struct smartio_error *error)
{
	const struct wire_loan *about = body;
	struct lender_loan *loan;

	guard(mutex)(&lender_lock);
	switch (type) {
	case WIRE_QUERY:
		return lender_subscribe(peer);
	case WIRE_BORROW:
		return receive_borrow(peer, body, error);
	case WIRE_CLAIM:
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
		return -EOPNOTSUPP;
	}

	/* No fault of the peer's: its message may have crossed ours. */
	loan = lender_loan_find(peer, le64_to_cpu(about->loan));
	if (!loan)
		return smartio_fail(error, -ENODEV, LOAN_ENDED);
	return receive_for_loan(loan, type, body, error);
}

/* The peer may have asked before this module was there to hear it. */
static void lender_peer_up(struct ntb_map_peer *peer)
{
	guard(mutex)(&lender_lock);
	lender_subscribe(peer);
}

static void lender_peer_down(struct ntb_map_peer *peer)
{
	struct lender_loan *loan, *next;

	guard(mutex)(&lender_lock);
	lender_unsubscribe(peer);
	lender_queues_leave(peer, 0);
	list_for_each_entry_safe(loan, next, &lender_loans, node)
		if (loan->peer == peer)
			lender_loan_end(loan->offer, SMARTIO_REASON_LINK_DOWN);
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
