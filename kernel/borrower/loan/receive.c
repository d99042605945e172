// SPDX-License-Identifier: GPL-2.0
/* What lenders say, and the end of their links. */
#include "irq/irq.h"
#include "loan/life.h"
#include "pci/pci.h"

static int receive_end(struct borrower_loan *loan, u8 type, const struct wire_end *body)
{
	if (loan->lender_state == LOAN_GONE)
		return 0;
	if (type == WIRE_SETTLED)
		smartio_error_take(&loan->lender_failure, &body->error);
	loan_hear(loan, type == WIRE_SETTLED ? LOAN_GONE : LOAN_SETTLING);
	loan_cut_off(loan, smartio_reason(&body->error));
	return 0;
}

static int receive_for_loan(struct borrower_loan *loan, u8 type, const void *body)
{
	if (type == WIRE_FENCED || type == WIRE_SETTLED)
		return receive_end(loan, type, body);
	if (type == WIRE_RECOVERY)
		return shadow_recovery_receive(loan, body);
	if (type == WIRE_MESSAGE)
		return shadow_relay_receive(loan, body);
	if (loan->lender_state != LOAN_OPENING)
		return -EPROTO;

	/* After a failed allocation the rest would only look wrong. */
	if (!loan->description_result)
		loan->description_result = description_add(&loan->description, type, body);
	return loan->description_result;
}

static int borrower_receive(struct ntb_map_peer *peer, u8 type, const void *body,
			    struct smartio_error *error)
{
	const struct wire_offer *offer = body;
	const struct wire_loan *about = body;
	struct smartio_loan *loan;

	guard(mutex)(&borrower_lock);
	switch (type) {
	case WIRE_OFFER:
		return catalog_offer(peer, offer);
	case WIRE_WITHDRAW:
		catalog_withdraw(peer, le64_to_cpu(offer->address));
		return 0;
	case WIRE_RECALL:
		return recall_receive(peer, le64_to_cpu(about->loan));
	case WIRE_GRANT ... WIRE_MESSAGE:
		loan = smartio_loan_find(peer->session, WIRE_SERVICE_BORROWER,
					 le64_to_cpu(about->loan));
		if (!loan)
			return -ENODEV;
		return loan->shared ? -EPROTO :
		       receive_for_loan(container_of(loan, struct borrower_loan, core), type, body);
	default:
		return -EPROTO;
	}
}

static void borrower_peer_up(struct ntb_map_peer *peer)
{
	ntb_map_send(peer, WIRE_SERVICE_LENDER, WIRE_QUERY, NULL, 0);
}

/* With the MSI window closed and the slices fenced, the lender's word is not needed. */
static void borrower_peer_down(struct ntb_map_peer *peer)
{
	struct borrower_loan *loan;

	guard(mutex)(&borrower_lock);
	list_for_each_entry(loan, &peer->session->loans[WIRE_SERVICE_BORROWER], core.session_node) {
		if (loan->core.peer != peer)
			continue;
		loan_cut_off(loan, SMARTIO_REASON_LINK_DOWN);
		loan_hear(loan, LOAN_GONE);
	}
	catalog_withdraw_all(peer);
}

const struct ntb_map_client borrower_client = {
	.service = WIRE_SERVICE_BORROWER,
	.peer_up = borrower_peer_up,
	.peer_down = borrower_peer_down,
	.receive = borrower_receive,
};
