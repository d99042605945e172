// SPDX-License-Identifier: GPL-2.0
/* Shared offers, whose function a manager drives on behalf of many nodes. */
#include <linux/kmod.h>
#include <linux/module.h>

#include "loan/life.h"
#include "offer/function.h"
#include "offer/state.h"

/* Covers @manager_ops and each call to them. It nests just outside the manager's locks. */
static DEFINE_MUTEX(manager_ops_lock);
static const struct smartio_manager_ops *manager_ops;

void smartio_manager_register(const struct smartio_manager_ops *ops)
{
	guard(mutex)(&manager_ops_lock);
	manager_ops = ops;
}
EXPORT_SYMBOL_NS_GPL(smartio_manager_register, SMARTIO_NS);

static struct lender_offer *offer_of(struct smartio_share *share)
{
	return container_of(share, struct lender_offer, share);
}

int lender_share_check(struct lender_offer *offer, struct smartio_error *error)
{
	int err;

	if (!READ_ONCE(manager_ops))
		request_module(SMARTIO_SHARE_MODULE);

	guard(mutex)(&manager_ops_lock);
	err = manager_ops ? manager_ops->check(offer->functions[0]->pdev, error) :
			    smartio_fail(error, -ENOPKG, NO_SHARING_MODULE);
	if (offer->function_count > 1)
		return smartio_fail(error, -EINVAL, NOT_ALONE, offer->function_count);
	if (err)
		return err;
	if (!lender_has_group(offer) || offer->direct_path)
		return smartio_fail(error, -EOPNOTSUPP, SHARE_NO_IOMMU);
	if (offer->reservation.name[0])
		return smartio_fail(error, -EINVAL, SHARE_RESERVED);
	return 0;
}

int lender_share_start(struct lender_offer *offer, struct smartio_error *error)
{
	struct smartio_share *share = &offer->share;
	int err;

	guard(mutex)(&manager_ops_lock);
	if (!manager_ops || !try_module_get(manager_ops->owner))
		return smartio_fail(error, -ENOPKG, NO_SHARING_MODULE);

	share->pdev = offer->functions[0]->pdev;
	share->group = offer->functions[0]->group;
	share->serial = offer->functions[0]->notes.serial;
	share->capacity = offer->functions[0]->notes.capacity;
	err = manager_ops->start(share, error);
	if (err)
		module_put(manager_ops->owner);
	return err;
}

/* Harmless on an offer that is not shared, or no longer. */
void lender_share_stop(struct lender_offer *offer, enum smartio_reason why)
{
	lockdep_assert_not_held(&lender_lock);
	if (!READ_ONCE(offer->share.manager))
		return;

	guard(mutex)(&manager_ops_lock);
	if (!offer->share.manager)
		return;
	manager_ops->stop(&offer->share, why);
	WRITE_ONCE(offer->share.manager, NULL);
	module_put(manager_ops->owner);
}

/* The outcome is in the offer's reason. */
void lender_share_reclaim(struct lender_offer *offer)
{
	guard(mutex)(&manager_ops_lock);
	if (offer->share.manager)
		manager_ops->reclaim(&offer->share);
}

static int check_joining(struct lender_offer *offer, struct ntb_map_peer *peer,
			 struct smartio_error *error)
{
	const struct lender_member *member;
	char own[WIRE_NAME_SIZE];

	lockdep_assert_held(&lender_lock);
	ntb_map_name_copy(own);
	member = lender_member_find(offer, peer ? peer->name : own);
	if (offer->withdrawn || offer->closing ||
	    (peer && !lender_offer_allows(offer, peer)))
		return smartio_fail(error, -ENODEV, NOT_OFFERED);
	if (member && member->kept_out)
		return smartio_fail(error, -EBUSY, KEPT_OUT);
	if (offer->draining)
		return smartio_fail(error, -EBUSY, DRAINING);
	if (offer->recalls || (member && member->evictions))
		return smartio_fail(error, -EBUSY, RECLAIMING);
	return lender_check_quarantine(offer, error);
}

/* Whether @peer could enter now. */
int smartio_share_check(struct smartio_share *share, struct ntb_map_peer *peer,
			struct smartio_error *error)
{
	guard(mutex)(&lender_lock);
	return check_joining(offer_of(share), peer, error);
}
EXPORT_SYMBOL_NS_GPL(smartio_share_check, SMARTIO_NS);

/* List a loan, if its borrower may have one. */
int smartio_share_enter(struct smartio_share *share, struct smartio_loan *loan,
			struct smartio_error *error)
{
	struct lender_offer *offer = offer_of(share);
	int err;

	guard(mutex)(&lender_lock);
	if (loan->peer && smartio_loan_find(loan->peer->session, WIRE_SERVICE_LENDER, loan->id))
		return -EPROTO;
	err = check_joining(offer, loan->peer, error) ?:
	      lender_member_add(offer, loan->name, error);
	if (err)
		return err;
	loan->shared = true;
	smartio_loan_advance(loan, LOAN_ACTIVE);
	smartio_loan_link(loan, WIRE_SERVICE_LENDER, &offer->loans);
	offer->loan_count++;
	lender_notify(offer);
	return 0;
}
EXPORT_SYMBOL_NS_GPL(smartio_share_enter, SMARTIO_NS);

/* Its client has lost its way to the drive, which this node need not have noticed. */
void smartio_share_suspend(struct smartio_share *share, struct smartio_loan *loan)
{
	guard(mutex)(&lender_lock);
	lender_suspend(offer_of(share), loan, SMARTIO_REASON_SUSPENDED_BY_BORROWER);
}
EXPORT_SYMBOL_NS_GPL(smartio_share_suspend, SMARTIO_NS);

/* Let a suspended loan go on over @peer, which is of its session. */
int smartio_share_move(struct smartio_share *share, struct smartio_loan *loan,
		       struct ntb_map_peer *peer, struct smartio_error *error)
{
	guard(mutex)(&lender_lock);
	if (!lender_offer_allows(offer_of(share), peer))
		return smartio_fail(error, -EBUSY, NOT_OFFERED);
	smartio_loan_move(loan, peer);
	return 0;
}
EXPORT_SYMBOL_NS_GPL(smartio_share_move, SMARTIO_NS);

void smartio_share_resume(struct smartio_share *share, struct smartio_loan *loan)
{
	guard(mutex)(&lender_lock);
	lender_resumed(offer_of(share), loan);
}
EXPORT_SYMBOL_NS_GPL(smartio_share_resume, SMARTIO_NS);

/* The loan has been fenced. It is to be freed after an RCU grace period. */
void smartio_share_exit(struct smartio_share *share, struct smartio_loan *loan,
			enum smartio_reason why)
{
	guard(mutex)(&lender_lock);
	lender_log_end(offer_of(share), loan->name, loan->began, why);
	smartio_loan_advance(loan, LOAN_LOST);
	smartio_loan_unlink(loan);
	lender_wake();
	if (!offer_of(share)->withdrawn)
		lender_notify(offer_of(share));
}
EXPORT_SYMBOL_NS_GPL(smartio_share_exit, SMARTIO_NS);

/* How many nodes may be expected to join, this one among them. */
unsigned int smartio_share_audience(struct smartio_share *share)
{
	guard(mutex)(&lender_lock);
	return 1 + (offer_of(share)->allowed_count ?: lender_subscriber_count());
}
EXPORT_SYMBOL_NS_GPL(smartio_share_audience, SMARTIO_NS);

bool smartio_share_lost_power(struct smartio_share *share)
{
	guard(mutex)(&lender_lock);
	return lender_function_lost_power(offer_of(share)->functions[0]);
}
EXPORT_SYMBOL_NS_GPL(smartio_share_lost_power, SMARTIO_NS);

/* Reset it as a PCI function. Its MSI-X vectors survive, as far as the PCI core knows them. */
int smartio_share_reset(struct smartio_share *share, struct smartio_error *error)
{
	return lender_reset_function(offer_of(share)->functions[0], false, error);
}
EXPORT_SYMBOL_NS_GPL(smartio_share_reset, SMARTIO_NS);

/* The manager has reset the device. A @failure that is not empty quarantines it. */
void smartio_share_recovered(struct smartio_share *share, const struct smartio_error *failure)
{
	struct lender_offer *offer = offer_of(share);

	atomic_long_inc(&offer->functions[0]->resets);
	guard(mutex)(&lender_lock);
	if (!memcmp(&offer->reason, failure, sizeof(*failure)))
		return;
	offer->reason = *failure;
	if (!offer->withdrawn)
		lender_offer_set_state(offer, OFFER_SHARED);
}
EXPORT_SYMBOL_NS_GPL(smartio_share_recovered, SMARTIO_NS);
