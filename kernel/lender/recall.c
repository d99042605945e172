// SPDX-License-Identifier: GPL-2.0
/*
 * A recall asks borrowers to sync, unmount and return, before they are cut off.
 * The wait is bounded, since the answer is up to them.
 */
#include <linux/module.h>
#include <linux/reboot.h>

#include "lender.h"

#define RECALL_TIMEOUT_MIN	1000
#define RECALL_TIMEOUT_MAX	3600000

static unsigned int recall_timeout_ms = 60000;

static int set_recall_timeout(const char *value, const struct kernel_param *kp)
{
	return param_set_uint_minmax(value, kp, RECALL_TIMEOUT_MIN, RECALL_TIMEOUT_MAX);
}

static const struct kernel_param_ops recall_timeout_ops = {
	.set = set_recall_timeout,
	.get = param_get_uint,
};
module_param_cb(recall_timeout_ms, &recall_timeout_ops, &recall_timeout_ms, 0644);
MODULE_PARM_DESC(recall_timeout_ms, "Time that a borrower gets to sync, unmount and return a device (default: 60000)");

static DECLARE_WAIT_QUEUE_HEAD(departed);
static unsigned long departures;

/* A loan has ended, or a node has left a shared drive. */
void lender_recall_wake(void)
{
	lockdep_assert_held(&lender_lock);
	WRITE_ONCE(departures, departures + 1);
	wake_up_all(&departed);
}

/* Drops lender_lock. Return the jiffies that are left. */
static long await_departure(long left)
{
	unsigned long seen = departures;

	mutex_unlock(&lender_lock);
	left = wait_event_idle_timeout(departed, READ_ONCE(departures) != seen, left);
	mutex_lock(&lender_lock);
	return left;
}

/* One of the nodes that use the offer, or NULL. */
static const char *any_borrower(struct lender_offer *offer)
{
	lockdep_assert_held(&lender_lock);
	if (offer->state == OFFER_LENT)
		return offer->loan->peer->name;
	if (!list_empty(&offer->sharers))
		return list_first_entry(&offer->sharers, struct smartio_sharer, node)->name;
	return NULL;
}

/* Drops lender_lock, since the manager has to pass the word to this node itself. */
static void ask_this_node(struct lender_offer *offer)
{
	mutex_unlock(&lender_lock);
	lender_share_recall(offer);
	mutex_lock(&lender_lock);
}

/* Drops lender_lock while it waits. Return SMARTIO_WARNED if a borrower is still there. */
int lender_recall(struct lender_offer *offer, struct smartio_error *error)
{
	struct wire_recall body = {
		.address = cpu_to_le64(smartio_address_of(offer->functions[0]->pdev)),
	};
	unsigned int timeout_ms = READ_ONCE(recall_timeout_ms);
	long left = msecs_to_jiffies(timeout_ms);
	struct smartio_sharer *sharer;
	u64 loans = offer->loans;

	if (offer->state == OFFER_LENT) {
		body.loan = cpu_to_le64(offer->loan->id);
		ntb_map_send(offer->loan->peer, WIRE_SERVICE_BORROWER, WIRE_RECALL, &body,
			     sizeof(body));
	}
	list_for_each_entry(sharer, &offer->sharers, node)
		if (sharer->peer)
			ntb_map_send(sharer->peer, WIRE_SERVICE_BORROWER, WIRE_RECALL, &body,
				     sizeof(body));
	if (!list_empty(&offer->sharers))
		ask_this_node(offer);

	while (offer->loans == loans && any_borrower(offer)) {
		if (!left)
			return smartio_fail(error, SMARTIO_WARNED, RECALL_IGNORED,
					    any_borrower(offer), timeout_ms / 1000);
		left = await_departure(left);
	}
	return 0;
}

static bool anything_is_borrowed(void)
{
	struct lender_offer *offer;

	list_for_each_entry(offer, &lender_offers, node)
		if (any_borrower(offer))
			return true;
	return false;
}

/*
 * The links and the devices are still up. One message recalls all, so that a
 * volume that spans several drives comes down. Reservations stay as they are.
 */
static int recall_everything(struct notifier_block *nb, unsigned long event, void *data)
{
	struct wire_recall body = { .address = cpu_to_le64(WIRE_RECALL_ALL) };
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
	lender_tell_borrowers(WIRE_RECALL, &body, sizeof(body));
	ask_this_node(NULL);
	while (left && anything_is_borrowed())
		left = await_departure(left);
	return NOTIFY_DONE;
}

struct notifier_block lender_reboot_notifier = {
	.notifier_call = recall_everything,
};
