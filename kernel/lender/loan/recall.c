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

/* Drops lender_lock while it waits. Return SMARTIO_WARNED if a borrower is still there. */
int lender_recall(struct lender_offer *offer, struct smartio_error *error)
{
	unsigned int timeout_ms = READ_ONCE(recall_timeout_ms);
	long left = msecs_to_jiffies(timeout_ms);
	u64 count = offer->loan_count;
	struct smartio_loan *loan;

	list_for_each_entry(loan, &offer->loans, node) {
		struct wire_loan body = { .loan = cpu_to_le64(loan->id) };

		smartio_loan_advance(loan, LOAN_RECALLED);
		if (loan->peer)
			ntb_map_send(loan->peer, WIRE_SERVICE_BORROWER, WIRE_RECALL, &body,
				     sizeof(body));
		else
			offer->share.recall_own(loan->id);
	}

	while (offer->loan_count == count && lender_any_borrower(offer)) {
		if (!left)
			return smartio_fail(error, SMARTIO_WARNED, RECALL_IGNORED,
					    lender_any_borrower(offer), timeout_ms / 1000);
		left = lender_wait(left);
	}
	return 0;
}

static bool anything_is_borrowed(void)
{
	struct lender_offer *offer;

	list_for_each_entry(offer, &lender_offers, node)
		if (lender_any_borrower(offer))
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
	}
	if (!anything_is_borrowed())
		return NOTIFY_DONE;

	pr_notice(KBUILD_MODNAME ": waiting for the borrowers to return their devices\n");
	lender_tell_borrowers(WIRE_RECALL, NULL, 0);
	list_for_each_entry(offer, &lender_offers, node)
		if (offer->state == OFFER_SHARED && lender_any_borrower(offer))
			offer->share.recall_own(0);
	while (left && anything_is_borrowed())
		left = lender_wait(left);
	return NOTIFY_DONE;
}

struct notifier_block lender_reboot_notifier = {
	.notifier_call = recall_everything,
};
