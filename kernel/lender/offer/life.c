// SPDX-License-Identifier: GPL-2.0
/* An offer's life: taking a group, cleaning it between loans, and letting it go. */
#include <linux/iommu.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "config/config.h"
#include "loan/life.h"
#include "offer/function.h"
#include "offer/life.h"
#include "offer/state.h"

DEFINE_MUTEX(lender_admin_lock);

/* Drops lender_lock while it erases. */
static int erase_if_due(struct lender_offer *offer, struct smartio_error *error)
{
	int err;

	lockdep_assert_held(&lender_lock);
	if (!lender_must_erase(offer))
		return 0;
	mutex_unlock(&lender_lock);
	err = lender_erase(offer, SMARTIO_DRIVE_ERASE, error);
	mutex_lock(&lender_lock);
	offer->erased = !err;
	return err;
}

static void finish_cleaning(struct lender_offer *offer, int err, struct smartio_error *error)
{
	struct lender_loan *loan = offer->loan;

	lockdep_assert_held(&lender_lock);
	offer->loan = NULL;
	offer->reason = *smartio_explain(error, err);
	if (err && !offer->withdrawn)
		pci_err(offer->functions[0]->pdev, "quarantined: %s\n", smartio_why(error, err));
	if (!offer->withdrawn)
		lender_offer_set_state(offer, err ? OFFER_QUARANTINED : OFFER_FREE);
	if (loan)
		lender_loan_settle(loan, &offer->reason);

	offer->cleanings++;
	lender_wake();
}

static bool is_hit(struct lender_function *function, struct lender_function *asked, u8 request)
{
	return function == asked || request & RESET_BUS;
}

static void reset_for_borrower(struct lender_function *asked, u8 request)
{
	struct lender_offer *offer = asked->offer;
	struct lender_function *function;
	struct smartio_error error = {};
	unsigned int i;
	int err;

	scoped_guard(mutex, &lender_lock) {
		if (lender_loan_check_power(offer))
			return;
		for_each_function(function, offer) {
			if (!is_hit(function, asked, request))
				continue;
			lender_function_hide(function, BLACKOUT_RESET);
			function->in_reset = true;
		}
	}
	err = request & RESET_BUS ? lender_reset_bus(offer, &error) :
				    lender_reset_function(asked, false, &error);

	guard(mutex)(&lender_lock);
	if (err)
		lender_loan_end(offer, SMARTIO_REASON_RESET_FATAL);
	for_each_function(function, offer) {
		if (!is_hit(function, asked, request))
			continue;
		function->in_reset = false;
		err = err ?: lender_loan_unhide(function, BLACKOUT_RESET);
	}

	/* After a bus reset the borrower's PCI core waits for the first function alone. */
	for (i = offer->function_count; !err && i--;)
		if (is_hit(offer->functions[i], asked, request))
			lender_config_reset_done(offer->functions[i], request | RESET_FUNCTION);
}

/* All resets of a published offer happen here, so they cannot overlap or overtake. */
static void reset_work(struct work_struct *work)
{
	struct lender_offer *offer = container_of(work, struct lender_offer, reset_work);
	struct lender_function *function;
	struct smartio_error error = {};
	enum lender_state state;
	u8 request;
	int err;

	scoped_guard(mutex, &lender_lock) {
		if (offer->inspection)
			lender_inspect(offer);
		state = offer->state;
	}

	if (state == OFFER_CLEANING) {
		if (READ_ONCE(offer->unbinding))
			return;
		err = lender_reset_offer(offer, NULL, &error);
		guard(mutex)(&lender_lock);
		if (!err && !offer->unbinding)
			err = erase_if_due(offer, &error);
		if (!offer->unbinding)
			finish_cleaning(offer, err, &error);
		return;
	}

	for_each_function(function, offer) {
		request = READ_ONCE(function->resetting);
		if (request)
			reset_for_borrower(function, request);
	}

	guard(mutex)(&lender_lock);
	if (offer->state == OFFER_LENT && offer->loan->reset == RESET_DUE)
		lender_loan_reset(offer->loan);
}

static void offer_release(struct kref *ref)
{
	struct lender_offer *offer = container_of(ref, struct lender_offer, ref);
	struct lender_function *function;

	/* A config access may still be on its way in from the last loan. */
	synchronize_rcu_expedited();
	for_each_function(function, offer)
		lender_function_free(function);
	lender_members_free(offer);
	kfree(offer->share.rules);
	kfree(offer->allowed);
	kfree(offer);
}

void lender_offer_get(struct lender_offer *offer)
{
	kref_get(&offer->ref);
}

void lender_offer_put(struct lender_offer *offer)
{
	kref_put(&offer->ref, offer_release);
}

static void copy_notes(struct lender_function *function, const struct lender_terms *terms)
{
	unsigned int i;

	for (i = 0; i < terms->notes_count; i++)
		if (terms->notes[i].address == smartio_address_of(function->pdev))
			function->notes = terms->notes[i];
}

/* Beyond those of the IOMMU core, which hands out the lowest that is free. */
static u32 made_up_group_id(void)
{
	static u32 count;

	lockdep_assert_held(&lender_admin_lock);
	return BIT(30) + count++ % BIT(30);
}

static struct iommu_group *get_new_group(struct lender_offer *offer, struct pci_dev *pdev)
{
	struct iommu_group *group = lender_group_get(pdev, offer->direct_path);
	struct lender_function *function;

	for_each_function(function, offer) {
		if (function->group == group) {
			iommu_group_put(group);
			return NULL;
		}
	}
	return group;
}

static struct lender_offer *offer_alloc(const struct lender_terms *terms,
					struct pci_dev **members, unsigned int count)
{
	struct lender_offer *offer = kzalloc(sizeof(*offer), GFP_KERNEL);
	struct lender_function *function;

	if (!offer)
		return NULL;

	kref_init(&offer->ref);
	INIT_LIST_HEAD(&offer->queue);
	INIT_WORK(&offer->reset_work, reset_work);
	INIT_LIST_HEAD(&offer->loans);
	INIT_LIST_HEAD(&offer->members);
	offer->direct_path = terms->direct_path;
	offer->no_reset = !lender_can_reset_group(members, count);
	offer->alone_on_bus = lender_devices_on(members[0]->bus) == count;
	offer->erase = terms->erase;
	offer->reconnect_limit = terms->reconnect_limit;
	offer->reservation = terms->reservation;
	strscpy(offer->recorded_for, terms->reservation.name);
	offer->vendor_config = terms->vendor_config;
	offer->allowed = kmemdup_array(terms->allowed, terms->allowed_count,
				       sizeof(*terms->allowed), GFP_KERNEL);
	offer->share.rules = kmemdup_array(terms->rules, terms->rule_count, sizeof(*terms->rules),
					   GFP_KERNEL);
	if (!offer->allowed || !offer->share.rules)
		goto err_put;
	offer->share.rule_count = terms->rule_count;
	offer->share.rules_ahead = terms->rules_ahead;
	offer->allowed_count = terms->allowed_count;

	while (offer->function_count < count) {
		function = lender_function_alloc(offer, members[offer->function_count]);
		if (!function)
			goto err_put;
		copy_notes(function, terms);
		function->group = get_new_group(offer, function->pdev);
		offer->functions[offer->function_count++] = function;
	}
	offer->group_id = lender_has_group(offer) ? iommu_group_id(offer->functions[0]->group) :
						    made_up_group_id();
	return offer;

err_put:
	lender_offer_put(offer);
	return NULL;
}

static void release_groups(struct lender_offer *offer, unsigned int count)
{
	while (count--)
		if (offer->functions[count]->group)
			iommu_group_release_dma_owner(offer->functions[count]->group);
}

static int claim_groups(struct lender_offer *offer)
{
	struct iommu_group *group;
	unsigned int i;
	int err;

	for (i = 0; i < offer->function_count; i++) {
		group = offer->functions[i]->group;
		err = group ? iommu_group_claim_dma_owner(group, offer) : 0;
		if (err) {
			release_groups(offer, i);
			return err;
		}
	}
	return 0;
}

static void release_some(struct lender_offer *offer, unsigned int taken)
{
	lockdep_assert_held(&lender_admin_lock);
	while (taken--)
		lender_function_release(offer->functions[taken]);
	release_groups(offer, offer->function_count);
	module_put(THIS_MODULE);
}

void lender_release_hardware(struct lender_offer *offer)
{
	release_some(offer, offer->function_count);
}

/*
 * A function that is bound now stays bound until its remove() has had
 * lender_admin_lock. One whose remove() is already past it has no drvdata.
 */
int lender_take_hardware(struct lender_offer *offer, struct smartio_error *error)
{
	struct lender_function *function;
	unsigned int taken = 0;
	int err;

	lockdep_assert_held(&lender_admin_lock);
	for_each_function(function, offer)
		if (pci_get_drvdata(function->pdev) != LENDER_BOUND)
			return smartio_fail(error, -EBUSY, NOT_BOUND, pci_name(function->pdev));

	/* Without its offers the module could not give functions back to their drivers. */
	if (!try_module_get(THIS_MODULE))
		return smartio_fail(error, -ENODEV, UNLOADING);

	err = claim_groups(offer);
	if (err) {
		module_put(THIS_MODULE);
		return smartio_fail(error, err, GROUP_IN_USE);
	}

	for_each_function(function, offer) {
		err = lender_function_take(function, error);
		if (err)
			goto err_release;
		taken++;
	}

	err = lender_reset_offer(offer, NULL, error);
	for_each_function(function, offer)
		err = err ?: lender_function_survey(function, error);
	if (!err)
		return 0;

err_release:
	release_some(offer, taken);
	return err;
}

static int start(struct lender_offer *offer, bool share, struct smartio_error *error)
{
	int err = lender_take_hardware(offer, error);

	if (err)
		return err;
	if (share)
		err = lender_share_start(offer, error);
	else if (lender_must_erase(offer))
		err = lender_erase(offer, SMARTIO_DRIVE_REHEARSE, error);
	if (err)
		lender_release_hardware(offer);
	return err;
}

/* A drive starts out dirty: this host may have crashed while it was lent. */
static void publish(struct lender_offer *offer, const struct lender_terms *terms)
{
	enum lender_state state = terms->share ? OFFER_SHARED : OFFER_FREE;

	guard(mutex)(&lender_lock);
	if (lender_must_erase(offer))
		state = terms->defer ? OFFER_QUARANTINED : OFFER_CLEANING;
	if (state == OFFER_QUARANTINED)
		offer->reason = *smartio_error_of(SMARTIO_REASON_ERASURE_DUE);
	offer->draining = terms->draining || lender_draining;
	lender_offer_get(offer);
	list_add_tail_rcu(&offer->node, &lender_offers);
	lender_offer_set_state(offer, state);
}

static struct lender_offer *offer_group(const struct lender_terms *terms, struct pci_dev **members,
					unsigned int count, struct smartio_error *error)
{
	struct lender_offer *offer = offer_alloc(terms, members, count);
	int err;

	if (!offer)
		return ERR_PTR(-ENOMEM);

	if (terms->reconnect_limit > SMARTIO_RECONNECT_TIMEOUT_MAX)
		err = smartio_fail(error, -ERANGE, TIMEOUT_RANGE, SMARTIO_RECONNECT_TIMEOUT_MAX);
	else if (!terms->share && terms->rule_count)
		err = smartio_fail(error, -EINVAL, NOT_SHARED);
	else if (terms->share && terms->erase)
		err = smartio_fail(error, -EINVAL, SHARED_AND_ERASED);
	else if (terms->erase)
		err = lender_erase_check(offer, error);
	else
		err = terms->share ? lender_share_check(offer, error) : 0;
	err = err ?: lender_check_pages(offer, error);
	if (!err && !terms->dry_run)
		err = start(offer, terms->share, error);
	if (err || terms->dry_run) {
		lender_offer_put(offer);
		return ERR_PTR(err);
	}
	publish(offer, terms);
	return offer;
}

/* Return a reference to the new offer, or NULL after a dry run. */
struct lender_offer *lender_offer_create(const struct lender_terms *terms,
					 struct smartio_error *error)
{
	struct pci_dev *members[WIRE_FUNCTIONS_MAX], *pdev;
	struct lender_offer *offer;
	int count;

	guard(mutex)(&lender_admin_lock);
	scoped_guard(mutex, &lender_lock)
		offer = lender_offer_find(terms->address);
	if (offer)
		return ERR_PTR(smartio_fail(error, -EEXIST, ON_OFFER));

	pdev = pci_get_domain_bus_and_slot(smartio_address_domain(terms->address),
					   smartio_address_bus(terms->address),
					   smartio_address_devfn(terms->address));
	if (!pdev)
		return ERR_PTR(smartio_fail(error, -ENODEV, NO_DEVICE));

	count = lender_check_group(pdev, terms, members, error);
	pci_dev_put(pdev);
	if (count <= 0)
		return ERR_PTR(count ?: -ENODEV);

	offer = offer_group(terms, members, count, error);
	while (count--)
		pci_dev_put(members[count]);
	return offer;
}

/* Nobody gets it from now on. Those who have it keep it for the moment. */
void lender_offer_close(struct lender_offer *offer)
{
	lockdep_assert_held(&lender_lock);
	offer->closing = true;
	lender_queue_clear(offer);
	lender_announce(offer);
}

void lender_offer_unlink(struct lender_offer *offer)
{
	lockdep_assert_held(&lender_lock);
	list_del_rcu(&offer->node);
	offer->withdrawn = true;
	lender_offer_close(offer);
}

/* Drops lender_lock while it waits. The caller holds a reference. */
void lender_offer_await_cleaning(struct lender_offer *offer)
{
	unsigned long cleanings = offer->cleanings;

	if (offer->state == OFFER_CLEANING && !offer->withdrawn)
		while (offer->cleanings == cleanings)
			lender_wait(MAX_SCHEDULE_TIMEOUT);
}

/*
 * Take a published offer apart. @locked is the function whose device lock the
 * caller holds, if any. Entered with lender_lock, which it releases.
 */
static void dismantle(struct lender_offer *offer, struct pci_dev *locked, enum smartio_reason why)
	__releases(&lender_lock)
{
	struct smartio_error error = {};
	bool dirty;
	int err;

	lockdep_assert_held(&lender_admin_lock);
	lender_loan_end(offer, why);
	lender_offer_unlink(offer);
	dirty = offer->state == OFFER_CLEANING || offer->state == OFFER_SHARED;
	WRITE_ONCE(offer->unbinding, true);
	mutex_unlock(&lender_lock);

	lender_share_stop(offer, why);
	cancel_work_sync(&offer->reset_work);
	WRITE_ONCE(offer->unbinding, false);
	scoped_guard(mutex, &lender_lock)
		lender_inspection_end(offer, -ENODEV);
	if (dirty) {
		err = lender_reset_offer(offer, locked, &error);
		guard(mutex)(&lender_lock);
		if (offer->erase && !offer->erased)
			pci_warn(offer->functions[0]->pdev, "withdrawn without being erased\n");
		finish_cleaning(offer, err, &error);
	}

	lender_release_hardware(offer);
	lender_offer_put(offer);
}

/* The driver core may have been faster. */
void lender_offer_remove(struct lender_offer *offer)
{
	guard(mutex)(&lender_admin_lock);
	mutex_lock(&lender_lock);
	if (offer->withdrawn)
		mutex_unlock(&lender_lock);
	else
		dismantle(offer, NULL, SMARTIO_REASON_WITHDRAWN);
}

/* The driver core takes a function away: by unbinding or by hot-unplug. */
void lender_offer_unbind(struct pci_dev *pdev)
{
	struct lender_offer *offer;

	device_lock_assert(&pdev->dev);
	guard(mutex)(&lender_admin_lock);
	pci_set_drvdata(pdev, NULL);

	mutex_lock(&lender_lock);
	offer = lender_offer_find(smartio_address_of(pdev));
	if (offer && !offer->home)
		dismantle(offer, pdev, SMARTIO_REASON_UNPLUGGED);
	else
		mutex_unlock(&lender_lock);
}

static struct lender_offer *get_shared(u64 address)
{
	struct lender_offer *offer;

	guard(mutex)(&lender_lock);
	offer = lender_offer_find(address);
	if (!offer || offer->state != OFFER_SHARED)
		return NULL;
	lender_offer_get(offer);
	return offer;
}

/* Unlike a lent device, it has nobody else to write its cache back. */
static void stop_sharing(struct pci_dev *pdev)
{
	struct lender_offer *offer = get_shared(smartio_address_of(pdev));

	if (!offer)
		return;
	WRITE_ONCE(offer->unbinding, true);
	lender_share_stop(offer, SMARTIO_REASON_SHUTTING_DOWN);
	lender_offer_put(offer);
}

/* The next kernel must not inherit a running device, nor a drive lose power unwarned. */
void lender_offer_shutdown(struct pci_dev *pdev)
{
	struct lender_offer *offer;

	stop_sharing(pdev);
	guard(mutex)(&lender_admin_lock);
	scoped_guard(mutex, &lender_lock) {
		offer = lender_offer_find(smartio_address_of(pdev));
		if (!offer || offer->home)
			return;
		WRITE_ONCE(offer->unbinding, true);
		lender_loan_end(offer, SMARTIO_REASON_SHUTTING_DOWN);
		lender_offer_unlink(offer);
	}

	cancel_work_sync(&offer->reset_work);
	if (offer->state != OFFER_SHARED)
		lender_drives_shut_down(offer);
}
