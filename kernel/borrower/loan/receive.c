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

/* Over the loan's own link only, where it is in order with the answers to its resumes. */
static int receive_suspended(struct ntb_map_peer *peer, struct borrower_loan *loan,
			     const struct wire_end *body)
{
	struct wire_return ended = { .loan = body->loan, .outcome = WIRE_OUTCOME_LOST };

	if (!loan || loan_state(loan) >= LOAN_LOST) {
		ended.outcome = loan ? loan->outcome : ended.outcome;
		ntb_map_send(peer, WIRE_SERVICE_LENDER, WIRE_RETURN, &ended, sizeof(ended));
	} else if (loan->core.peer == peer && loan->lender_state < LOAN_SUSPENDED) {
		loan_hear(loan, LOAN_SUSPENDED);
		loan_suspend(loan, smartio_reason(&body->error));
	}
	return 0;
}

static int receive_for_loan(struct borrower_loan *loan, u8 type, const void *body)
{
	if (type == WIRE_FENCED || type == WIRE_SETTLED)
		return receive_end(loan, type, body);
	if (loan->core.shared)
		return -EPROTO;
	if (type == WIRE_ERROR)
		return shadow_error_receive(loan, body);
	if (type == WIRE_MESSAGE)
		return shadow_relay_receive(loan, body);

	/* It was given up while its lender stood still. */
	if (loan->end_reason)
		return -ENODEV;
	if (loan->lender_state != LOAN_OPENING)
		return -EPROTO;

	/* After a failed allocation the rest would only look wrong. */
	if (!loan->description_result)
		loan->description_result = description_add(&loan->description, type, body);
	return loan->description_result;
}

static struct borrower_loan *find_loan(struct ntb_map_peer *peer, const struct wire_loan *about)
{
	struct smartio_loan *loan = smartio_loan_find(peer->session, WIRE_SERVICE_BORROWER,
						      le64_to_cpu(about->loan));

	return loan ? container_of(loan, struct borrower_loan, core) : NULL;
}

static int borrower_receive(struct ntb_map_peer *peer, u8 type, const void *body,
			    struct smartio_error *error)
{
	const struct wire_offer *offer = body;
	const struct wire_loan *about = body;
	struct borrower_loan *loan;

	guard(mutex)(&borrower_lock);
	switch (type) {
	case WIRE_OFFER:
		return catalog_offer(peer, offer);
	case WIRE_WITHDRAW:
		catalog_withdraw(peer, le64_to_cpu(offer->address));
		return 0;
	case WIRE_RECALL:
		return recall_receive(peer, le64_to_cpu(about->loan));
	case WIRE_SUSPENDED:
		return receive_suspended(peer, find_loan(peer, about), body);
	case WIRE_GRANT ... WIRE_MESSAGE:
		loan = find_loan(peer, about);
		return loan ? receive_for_loan(loan, type, body) : -ENODEV;
	default:
		return -EPROTO;
	}
}

static void borrower_peer_up(struct ntb_map_peer *peer)
{
	ntb_map_send(peer, WIRE_SERVICE_LENDER, WIRE_QUERY, NULL, 0);
}

#define for_each_loan_with(loan, peer) \
	list_for_each_entry(loan, &(peer)->session->loans[WIRE_SERVICE_BORROWER], core.session_node)

/* A loan that has ended is fenced, so its lender's word is not needed. */
static void stop_listening(struct borrower_loan *loan)
{
	if (loan_state(loan) >= LOAN_LOST)
		loan_hear(loan, LOAN_GONE);
}

static void borrower_peer_down(struct ntb_map_peer *peer)
{
	struct borrower_loan *loan;

	guard(mutex)(&borrower_lock);
	for_each_loan_with(loan, peer) {
		if (!smartio_loan_has_way_back(&loan->core))
			loan_cut_off(loan, SMARTIO_REASON_PEER_LEFT);
		else if (loan->core.peer == peer)
			loan_outage(loan, SMARTIO_REASON_LINK_DOWN);
		if (loan->core.peer == peer)
			stop_listening(loan);
	}
	catalog_peer_away(peer);
}

static void borrower_peer_silent(struct ntb_map_peer *peer)
{
	bool silent = ntb_map_peer_is_silent(peer);
	struct borrower_loan *loan;

	guard(mutex)(&borrower_lock);
	for_each_loan_with(loan, peer) {
		if (loan->core.peer != peer)
			continue;
		if (!silent) {
			smartio_loan_check_clock(&loan->core);
		} else if (loan->core.reconnect_timeout && loan_state(loan) < LOAN_LOST) {
			loan_start_clock(loan, loan->core.reconnect_timeout);
		} else {
			loan_cut_off(loan, SMARTIO_REASON_PEER_SILENT);
			stop_listening(loan);
		}
	}
	if (silent)
		catalog_peer_away(peer);
	else
		borrower_peer_up(peer);
}

const struct ntb_map_client borrower_client = {
	.service = WIRE_SERVICE_BORROWER,
	.peer_up = borrower_peer_up,
	.peer_down = borrower_peer_down,
	.peer_silent = borrower_peer_silent,
	.receive = borrower_receive,
};
