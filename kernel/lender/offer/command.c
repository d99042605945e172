// SPDX-License-Identifier: GPL-2.0
/* The operator's commands. What takes long is waited for with no lock held. */
#include "loan/life.h"
#include "offer/life.h"
#include "offer/state.h"

/* Run @action under lender_lock, which it may drop. With @remove, success ends the offer. */
static int with_offer(const struct lender_terms *terms, struct smartio_error *error,
		      int (*action)(struct lender_offer *offer, const struct lender_terms *terms,
				    struct smartio_error *error), bool remove)
{
	struct lender_offer *offer;
	int ret;

	scoped_guard(mutex, &lender_lock) {
		offer = lender_offer_find(terms->address);
		if (!offer)
			return smartio_fail(error, -ENOENT, NOT_ON_OFFER);
		lender_offer_get(offer);
		ret = action(offer, terms, error);
	}
	if (remove && ret >= 0)
		lender_offer_remove(offer);
	lender_offer_put(offer);
	return ret;
}

int lender_offer_add(const struct lender_terms *terms, struct smartio_error *error)
{
	struct lender_offer *offer = lender_offer_create(terms, error);
	int err = 0;

	if (IS_ERR_OR_NULL(offer))
		return PTR_ERR_OR_ZERO(offer);

	scoped_guard(mutex, &lender_lock) {
		if (terms->defer || offer->loan_count)
			break;
		lender_offer_await_cleaning(offer);
		if (offer->withdrawn)
			err = smartio_fail(error, -ENODEV, GONE_WHILE_ERASING);
		else if (offer->state == OFFER_QUARANTINED && !offer->loan_count)
			err = -EIO;
		if (err == -EIO)
			*error = offer->reason;
		if (err)
			offer->closing = true;
	}
	if (err)
		lender_offer_remove(offer);
	lender_offer_put(offer);
	return err;
}

static void end_reservation(struct lender_offer *offer)
{
	bool was_reserved = offer->state == OFFER_FREE && offer->reservation.name[0];

	if (offer->loan)
		offer->loan->persistent = false;
	lender_offer_reserve(offer, NULL);
	if (was_reserved)
		lender_offer_set_state(offer,
				       lender_must_erase(offer) ? OFFER_CLEANING : OFFER_FREE);
}

static int check_unused(struct lender_offer *offer, struct smartio_error *error)
{
	if (lender_any_borrower(offer))
		return smartio_fail(error, -EBUSY, HAS_BORROWER, lender_any_borrower(offer));
	if (offer->reservation.name[0])
		return smartio_fail(error, -EBUSY, HAS_RESERVATION, offer->reservation.name);
	return 0;
}

/* Drops lender_lock while it waits. */
static int wind_down(struct lender_offer *offer, const struct lender_terms *terms,
		     struct smartio_error *error)
{
	int ret = terms->force ? 0 : check_unused(offer, error);

	if (ret)
		return ret;
	lender_offer_close(offer);
	if (!terms->now)
		ret = lender_recall(offer, error);
	lender_loan_end(offer, SMARTIO_REASON_WITHDRAWN);

	/* Its next user is this host, which is not to see the data either. */
	if (offer->erase && !terms->undo)
		end_reservation(offer);
	lender_offer_await_cleaning(offer);
	if (offer->erase && !offer->erased && !terms->undo) {
		*error = offer->reason;
		return smartio_wrap(error, SMARTIO_WARNED, LEFT_UNERASED);
	}
	return ret;
}

int lender_offer_del(const struct lender_terms *terms, struct smartio_error *error)
{
	return with_offer(terms, error, wind_down, true);
}

static int check_quarantine(struct lender_offer *offer, struct smartio_error *error)
{
	if (offer->state != OFFER_QUARANTINED && offer->state != OFFER_SHARED)
		return 0;
	return lender_check_quarantine(offer, error);
}

/* These two drop lender_lock while they wait. */
static int reclaim_shared(struct lender_offer *offer, bool now, struct smartio_error *error)
{
	int ret;

	offer->recalls++;
	ret = now ? 0 : lender_recall(offer, error);
	mutex_unlock(&lender_lock);
	lender_share_reclaim(offer);
	mutex_lock(&lender_lock);
	offer->recalls--;
	return ret;
}

static int reclaim_lent(struct lender_offer *offer, bool now, struct smartio_error *error)
{
	u64 loans = offer->loan_count;
	int ret;

	end_reservation(offer);
	ret = now ? 0 : lender_recall(offer, error);

	/* It has come back, and the next in line has it. */
	if (offer->loan_count != loans || offer->withdrawn)
		return ret;
	lender_loan_end(offer, SMARTIO_REASON_RECLAIMED);
	end_reservation(offer);
	if (offer->state == OFFER_QUARANTINED)
		lender_offer_set_state(offer, OFFER_CLEANING);
	lender_offer_await_cleaning(offer);
	return ret;
}

static int reclaim(struct lender_offer *offer, const struct lender_terms *terms,
		   struct smartio_error *error)
{
	int ret = offer->state == OFFER_SHARED ? reclaim_shared(offer, terms->now, error) :
						 reclaim_lent(offer, terms->now, error);

	return check_quarantine(offer, error) ?: ret;
}

int lender_offer_reclaim(const struct lender_terms *terms, struct smartio_error *error)
{
	return with_offer(terms, error, reclaim, false);
}

/*
 * Begin an erasure that is due, or wait for it. Unlike a reclaim, this takes
 * nothing from anybody.
 */
static int erase(struct lender_offer *offer, const struct lender_terms *terms,
		 struct smartio_error *error)
{
	if (terms->wait)
		lender_offer_await_cleaning(offer);
	else if (offer->state == OFFER_QUARANTINED && lender_must_erase(offer))
		lender_offer_set_state(offer, OFFER_CLEANING);
	return check_quarantine(offer, error);
}

int lender_offer_erase(const struct lender_terms *terms, struct smartio_error *error)
{
	return with_offer(terms, error, erase, false);
}
