// SPDX-License-Identifier: GPL-2.0
/* What all else rests on: the list of offers, its lock, and waiting for a change. */
#include "offer/offer.h"

/* Two, so that commands which wait for resets cannot crowd those out. */
struct workqueue_struct *lender_wq;
struct workqueue_struct *lender_command_wq;

DEFINE_MUTEX(lender_lock);
LIST_HEAD(lender_offers);

/* New offers start out draining. */
bool lender_draining;

static DECLARE_WAIT_QUEUE_HEAD(changed);
static unsigned long changes;

struct lender_offer *lender_offer_find(u64 address)
{
	struct lender_function *function;
	struct lender_offer *offer;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(offer, &lender_offers, node)
		for_each_function(function, offer)
			if (smartio_address_of(function->pdev) == address)
				return offer;
	return NULL;
}

/* A loan has ended, an offer is clean, or a borrower has answered. */
void lender_wake(void)
{
	lockdep_assert_held(&lender_lock);
	WRITE_ONCE(changes, changes + 1);
	wake_up_all(&changed);
}

/* Drops lender_lock until the next lender_wake(). Return the jiffies that are left. */
long lender_wait(long left)
{
	unsigned long seen = changes;

	mutex_unlock(&lender_lock);
	left = wait_event_idle_timeout(changed, READ_ONCE(changes) != seen, left);
	mutex_lock(&lender_lock);
	return left;
}
