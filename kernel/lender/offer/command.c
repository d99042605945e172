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
	int ret = terms->force && !offer->home ? 0 : check_unused(offer, error);

	if (ret)
		return ret;
	lender_offer_close(offer);
	if (!terms->now)
		ret = lender_recall(offer, NULL, error);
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

static bool has_heard_of(struct lender_offer *offer, const char *name)
{
	char own[WIRE_NAME_SIZE];
	unsigned int i;

	for (i = 0; i < offer->allowed_count; i++)
		if (!strcmp(offer->allowed[i].name, name))
			return true;
	ntb_map_name_copy(own);
	return !strcmp(own, name) || lender_member_find(offer, name) || lender_has_subscriber(name);
}

/* A mistyped name must not pass for a node that has been thrown out. */
static int find_member(struct lender_offer *offer, const char *name, struct lender_member **member,
		       struct smartio_error *error)
{
	int err = has_heard_of(offer, name) ? lender_member_add(offer, name, error) :
					      smartio_fail(error, -ENXIO, NODE_UNHEARD_OF, name);

	*member = lender_member_find(offer, name);
	return err;
}

/* These three drop lender_lock while they wait. */
static int reclaim_shared(struct lender_offer *offer, bool now, struct smartio_error *error)
{
	int ret;

	offer->recalls++;
	ret = now ? 0 : lender_recall(offer, NULL, error);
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
	ret = now ? 0 : lender_recall(offer, NULL, error);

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

/* A shared loan leaves the list only once the drive has given up its queues. */
static int evict(struct lender_offer *offer, const struct lender_terms *terms,
		 struct smartio_error *error)
{
	const char *name = terms->node;
	struct lender_member *member;
	struct smartio_loan *loan;
	int ret = find_member(offer, name, &member, error);

	if (ret)
		return ret;
	if (terms->keep_out && !member->kept_out) {
		member->kept_out = true;
		lender_notify(offer);
	}

	member->evictions++;
	ret = terms->now ? 0 : lender_recall(offer, name, error);
	for_each_loan_to(loan, offer, name)
		offer->share.end_loan(loan, SMARTIO_REASON_RECLAIMED);
	while (lender_loan_to(offer, &offer->loans, name))
		lender_wait(MAX_SCHEDULE_TIMEOUT);
	member->evictions--;
	return ret;
}

static int reclaim(struct lender_offer *offer, const struct lender_terms *terms,
		   struct smartio_error *error)
{
	bool shared = offer->state == OFFER_SHARED;
	int ret;

	if (!shared && terms->keep_out)
		return smartio_fail(error, -EINVAL, NOT_SHARED);
	if (!shared && terms->one_node && strcmp(lender_offer_holder(offer), terms->node))
		return smartio_fail(error, -ENXIO, NOT_ITS_BORROWER, terms->node);

	if (offer->home)
		return check_unused(offer, error);
	if (!shared)
		ret = reclaim_lent(offer, terms->now, error);
	else if (terms->one_node)
		ret = evict(offer, terms, error);
	else
		ret = reclaim_shared(offer, terms->now, error);
	return check_quarantine(offer, error) ?: ret;
}

int lender_offer_reclaim(const struct lender_terms *terms, struct smartio_error *error)
{
	return with_offer(terms, error, reclaim, false);
}

static int admit(struct lender_offer *offer, const struct lender_terms *terms,
		 struct smartio_error *error)
{
	struct lender_member *member;
	int err;

	if (offer->state != OFFER_SHARED)
		return smartio_fail(error, -EINVAL, NOT_SHARED);
	err = find_member(offer, terms->node, &member, error);
	if (err || !member->kept_out)
		return err;
	member->kept_out = false;
	lender_notify(offer);
	return 0;
}

int lender_offer_admit(const struct lender_terms *terms, struct smartio_error *error)
{
	return with_offer(terms, error, admit, false);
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

static void set_draining(struct lender_offer *offer, bool draining)
{
	if (offer->draining == draining)
		return;
	offer->draining = draining;
	pci_info(offer->functions[0]->pdev, "%s\n", draining ? "draining" : "no longer draining");
	lender_announce(offer);
}

static int drain(struct lender_offer *offer, const struct lender_terms *terms,
		 struct smartio_error *error)
{
	set_draining(offer, terms->draining);
	return 0;
}

int lender_offer_drain(const struct lender_terms *terms, struct smartio_error *error)
{
	struct lender_offer *offer;

	if (!terms->whole_host)
		return with_offer(terms, error, drain, false);

	guard(mutex)(&lender_lock);
	lender_draining = terms->draining;
	list_for_each_entry(offer, &lender_offers, node)
		set_draining(offer, terms->draining);
	return 0;
}

/* Drops lender_lock while it waits. */
static int inspect(struct lender_offer *offer, const struct lender_terms *terms,
		   struct smartio_error *error)
{
	struct lender_inspection inspection = {
		.function = lender_function_by_devfn(offer, smartio_address_devfn(terms->address)),
		.health = terms->health,
		.error = error,
	};

	if (!smartio_is_drive(inspection.function->pdev))
		return smartio_fail(error, -EINVAL, NO_HEALTH);
	if (offer->state == OFFER_SHARED)
		return smartio_fail(error, -EBUSY, SHARED_HEALTH);
	while (offer->inspection)
		lender_wait(MAX_SCHEDULE_TIMEOUT);
	if (offer->closing)
		return smartio_fail(error, -ENOENT, NOT_ON_OFFER);
	if (lender_any_borrower(offer))
		return smartio_fail(error, -EBUSY, NOT_IDLE, lender_any_borrower(offer));
	if (offer->state == OFFER_CLEANING)
		return smartio_fail(error, -EBUSY, CLEANING);

	offer->inspection = &inspection;
	queue_work(lender_wq, &offer->reset_work);
	while (offer->inspection == &inspection)
		lender_wait(MAX_SCHEDULE_TIMEOUT);
	return inspection.result;
}

int lender_offer_inspect(const struct lender_terms *terms, struct smartio_error *error)
{
	return with_offer(terms, error, inspect, false);
}
