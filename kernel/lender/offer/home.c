// SPDX-License-Identifier: GPL-2.0
/*
 * A job on the lender waits in the same queues as those of its peers, and then has the offer "at
 * home": this module lets go of the hardware, and user space moves it to its ordinary driver and
 * back. The offer stays, so peers see a device that is busy, and keep their places.
 */
#include <linux/module.h>
#include <linux/netlink.h>

#include "offer/life.h"
#include "offer/state.h"

/* A lease of this node's may have a place or an offer. It changes under lender_lock. */
static bool sockets_matter;

static int find_open(const struct lender_terms *terms, struct lender_offer **offer,
		     struct smartio_error *error)
{
	smp_store_mb(sockets_matter, true); /* before SOCK_DEAD is read; see socket_closed() */
	lender_queues_forget_closed();
	*offer = lender_offer_find(terms->address);
	if (!*offer || (*offer)->closing || (*offer)->state == OFFER_SHARED)
		return smartio_fail(error, -ENODEV, NOT_OFFERED);
	if (!terms->lease.ticket || sock_flag(terms->lease.sk, SOCK_DEAD))
		return smartio_fail(error, -ESRCH, LEASE_ENDED);
	return 0;
}

int lender_home_place(const struct lender_terms *terms, struct smartio_error *error)
{
	struct lender_offer *offer;

	guard(mutex)(&lender_lock);
	return find_open(terms, &offer, error) ?:
	       lender_queue_set(offer, &terms->lease, terms->place, error);
}

/* As on a shadow, where udev's rules look for it. */
static ssize_t owner_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	const struct lender_function *function = container_of(attr, typeof(*function), owner);

	return sysfs_emit(buf, "%u\n", from_kuid_munged(&init_user_ns, function->offer->home_owner));
}

static void hide_owner(struct lender_offer *offer)
{
	struct lender_function *function;

	for_each_function(function, offer) {
		if (function->owner.attr.name)
			device_remove_file(&function->pdev->dev, &function->owner);
		function->owner.attr.name = NULL;
	}
}

static int show_owner(struct lender_offer *offer, kuid_t owner)
{
	struct lender_function *function;
	int err;

	offer->home_owner = owner;
	if (!uid_valid(owner))
		return 0;
	for_each_function(function, offer) {
		function->owner = (struct device_attribute)__ATTR(smartio_owner, 0444, owner_show,
								  NULL);
		sysfs_attr_init(&function->owner.attr);
		err = device_create_file(&function->pdev->dev, &function->owner);
		if (err) {
			function->owner.attr.name = NULL;
			hide_owner(offer);
			return err;
		}
	}
	return 0;
}

static int grant(const struct lender_terms *terms, struct lender_offer **granted,
		 struct smartio_error *error)
{
	struct lender_offer *offer;
	int err;

	guard(mutex)(&lender_lock);
	err = find_open(terms, &offer, error);
	if (err)
		return err;
	if (offer->draining)
		return smartio_fail(error, -EBUSY, DRAINING);
	if (offer->inspection)
		return smartio_fail(error, -EBUSY, INSPECTED);
	err = lender_queue_set(offer, &terms->lease, WIRE_PLACE_FIRM, error) ?:
	      show_owner(offer, terms->owner);
	if (err)
		return err;

	offer->home = lender_first_place(offer);
	list_del(&offer->home->node);
	offer->loan_count++;
	pci_info(offer->functions[0]->pdev, "lent to %s, which is this node\n", offer->home->name);
	lender_offer_set_state(offer, OFFER_AT_HOME);
	*granted = offer;
	return 0;
}

int lender_home_take(const struct lender_terms *terms, struct smartio_error *error)
{
	struct lender_offer *offer;
	int err;

	guard(mutex)(&lender_admin_lock);
	err = grant(terms, &offer, error);
	if (err)
		return err;
	flush_work(&offer->reset_work);
	__module_get(THIS_MODULE);
	lender_release_hardware(offer);
	return 0;
}

/* Without its hardware @back, the offer ends. */
static void end_loan(struct lender_offer *offer, enum smartio_reason why, bool back)
{
	lockdep_assert_held(&lender_admin_lock);
	hide_owner(offer);
	scoped_guard(mutex, &lender_lock) {
		lender_log_end(offer, offer->home->name, offer->since, why);
		lender_place_free(offer->home);
		offer->home = NULL;
		if (back)
			lender_offer_set_state(offer, OFFER_CLEANING);
		else
			lender_offer_unlink(offer);
	}
	if (!back)
		lender_offer_put(offer);
	module_put(THIS_MODULE);
}

static struct lender_offer *find_at_home(u64 address)
{
	struct lender_offer *offer;

	lockdep_assert_held(&lender_admin_lock);
	guard(mutex)(&lender_lock);
	offer = lender_offer_find(address);
	return offer && offer->home ? offer : NULL;
}

/* Its functions are bound to this module again. */
int lender_home_return(const struct lender_terms *terms, struct smartio_error *error)
{
	enum smartio_reason why = SMARTIO_REASON_RETURNED;
	struct lender_offer *offer;
	int err;

	guard(mutex)(&lender_admin_lock);
	offer = find_at_home(terms->address);
	if (!offer)
		return smartio_fail(error, -ENODEV, LOAN_ENDED);
	if (terms->force)
		why = SMARTIO_REASON_RECLAIMED;
	else if (sock_flag(offer->home->lease.sk, SOCK_DEAD))
		why = SMARTIO_REASON_JOB_DIED;

	err = lender_take_hardware(offer, error);
	if (err)
		pci_err(offer->functions[0]->pdev, "withdrawn: %s\n", smartio_why(error, err));
	end_loan(offer, why, !err);
	return err ? smartio_wrap(error, err, NOT_TAKEN_BACK) : 0;
}

/* No driver of this module's is there to hear of it. */
static int device_changed(struct notifier_block *nb, unsigned long event, void *dev)
{
	u64 address = smartio_address_of(to_pci_dev(dev));
	struct lender_offer *offer;

	if (event != BUS_NOTIFY_DEL_DEVICE)
		return NOTIFY_DONE;

	/* Most devices are no offer's, and must not wait for another's reset. */
	scoped_guard(mutex, &lender_lock)
		if (!lender_offer_find(address))
			return NOTIFY_DONE;

	guard(mutex)(&lender_admin_lock);
	offer = find_at_home(address);
	if (offer)
		end_loan(offer, SMARTIO_REASON_UNPLUGGED, false);
	return NOTIFY_DONE;
}

static void tidy(struct work_struct *work)
{
	int ret = lender_run_helper("tidy");

	if (ret)
		pr_err_ratelimited(KBUILD_MODNAME ": smartio-config has not taken a dead job's devices back (result %d); reclaim them\n",
				   ret);
}

static DECLARE_WORK(tidy_work, tidy);

static bool has_own_lease(const struct lender_offer *offer)
{
	const struct lender_place *place;

	list_for_each_entry(place, &offer->queue, node)
		if (place->lease.sk)
			return true;
	return offer->home;
}

static void forget_closed(struct work_struct *work)
{
	struct lender_offer *offer;
	bool any = false;

	guard(mutex)(&lender_lock);
	lender_queues_forget_closed();
	list_for_each_entry(offer, &lender_offers, node) {
		any |= has_own_lease(offer);
		if (!offer->home || !offer->home->lease.ticket ||
		    !sock_flag(offer->home->lease.sk, SOCK_DEAD))
			continue;
		offer->home->lease.ticket = 0;
		queue_work(lender_command_wq, &tidy_work);
	}
	WRITE_ONCE(sockets_matter, any);
}

static DECLARE_WORK(closed_work, forget_closed);

/* This hears of every program's sockets, so it must not wait for lender_lock. */
static int socket_closed(struct notifier_block *nb, unsigned long event, void *data)
{
	const struct netlink_notify *notify = data;

	if (event != NETLINK_URELEASE || notify->protocol != NETLINK_GENERIC)
		return NOTIFY_DONE;

	smp_mb(); /* after SOCK_DEAD was set; pairs with find_open() */
	if (READ_ONCE(sockets_matter))
		queue_work(lender_command_wq, &closed_work);
	return NOTIFY_DONE;
}

static struct notifier_block device_notifier = { .notifier_call = device_changed };
static struct notifier_block socket_notifier = { .notifier_call = socket_closed };

int lender_home_init(void)
{
	int err = bus_register_notifier(&pci_bus_type, &device_notifier);

	if (!err)
		netlink_register_notifier(&socket_notifier);
	return err;
}

void lender_home_exit(void)
{
	netlink_unregister_notifier(&socket_notifier);
	bus_unregister_notifier(&pci_bus_type, &device_notifier);
}
