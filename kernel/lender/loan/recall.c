// SPDX-License-Identifier: GPL-2.0
/*
 * A recall asks borrowers to sync, unmount and return, before they are cut off.
 * The wait is bounded, since the answer is up to them.
 */
#include <linux/reboot.h>
#include <smartio/timeout.h>

#include "loan/life.h"
#include "offer/life.h"
#include "offer/state.h"

SMARTIO_TIMEOUT_PARAM(recall_timeout_ms, 60000, 1000, 3600000,
		      "Time that a borrower gets to sync, unmount and return a device");

void lender_recall_one(struct lender_offer *offer, struct smartio_loan *loan)
{
	struct wire_loan body = { .loan = cpu_to_le64(loan->id) };

	if (loan->peer)
		ntb_map_send(loan->peer, WIRE_SERVICE_BORROWER, WIRE_RECALL, &body, sizeof(body));
	else
		offer->share.recall_own(loan->id);
}

/* Only a borrower that can act now is waited for, but then through an outage too. */
static void mark_recalled(struct lender_offer *offer, const char *name)
{
	struct smartio_loan *loan;

	for_each_loan_to(loan, offer, name)
		loan->recalled = loan->state == LOAN_ACTIVE &&
				 (!loan->peer || ntb_map_peer_answers(loan->peer));
}

static const char *any_recalled(struct lender_offer *offer, const char *name)
{
	struct smartio_loan *loan;

	for_each_loan_to(loan, offer, name)
		if (loan->recalled)
			return loan->name;
	return NULL;
}

/*
 * Of the node with that @name, or with NULL of all. Drops lender_lock while it waits.
 * Return SMARTIO_WARNED if a borrower is still there.
 */
int lender_recall(struct lender_offer *offer, const char *name, struct smartio_error *error)
{
	unsigned int timeout_ms = READ_ONCE(recall_timeout_ms);
	long left = msecs_to_jiffies(timeout_ms);
	u64 count = offer->loan_count;
	struct smartio_loan *loan;

	mark_recalled(offer, name);
	for_each_loan_to(loan, offer, name)
		if (loan->recalled)
			lender_recall_one(offer, loan);

	while (any_recalled(offer, name)) {
		if (!left)
			return smartio_fail(error, SMARTIO_WARNED, RECALL_IGNORED,
					    any_recalled(offer, name), timeout_ms / 1000);
		left = lender_wait(left);
	}
	/* A lent device may have gone on to the next in line. */
	if (offer->state != OFFER_SHARED && offer->loan_count != count)
		return 0;
	loan = lender_loan_to(offer, &offer->loans, name);
	return loan ? smartio_fail(error, SMARTIO_WARNED, RECALL_UNHEARD, loan->name) : 0;
}

static bool anything_is_recalled(void)
{
	struct lender_offer *offer;

	list_for_each_entry(offer, &lender_offers, node)
		if (any_recalled(offer, NULL))
			return true;
	return false;
}

/*
 * The links and the devices are still up. One message recalls all, so that a
 * volume that spans several drives comes down. Reservations stay as they are.
 */
static int recall_everything(struct notifier_block *nb, unsigned long event, void *data)
{
	long left = msecs_to_jiffies(READ_ONCE(recall_timeout_ms));
	struct lender_offer *offer;

	guard(mutex)(&lender_lock);
	list_for_each_entry(offer, &lender_offers, node) {
		offer->halting = true;
		lender_offer_close(offer);
		mark_recalled(offer, NULL);
	}
	if (!anything_is_recalled())
		return NOTIFY_DONE;

	pr_notice(KBUILD_MODNAME ": waiting for the borrowers to return their devices\n");
	lender_tell_borrowers(WIRE_RECALL, NULL, 0);
	list_for_each_entry(offer, &lender_offers, node)
		if (offer->state == OFFER_SHARED && lender_any_borrower(offer))
			offer->share.recall_own(0);
	while (left && anything_is_recalled())
		left = lender_wait(left);
	return NOTIFY_DONE;
}

struct notifier_block lender_reboot_notifier = {
	.notifier_call = recall_everything,
};
