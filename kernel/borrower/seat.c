// SPDX-License-Identifier: GPL-2.0
/* Borrowing a shared function. There is no shadow device: a client driver makes disks. */
#include <linux/kmod.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <smartio/genl.h>
#include <smartio/share.h>
#include <uapi/linux/smartio_borrow.h>

#include "borrower.h"

/* How long the disks get to finish their I/O, where a command does not wait for ever. */
#define GRACE	(5 * HZ)

/* Under borrower_lock, which is never held across a call to the driver. */
struct seat {
	struct smartio_seat public;
	struct kref ref;
	const struct smartio_client_ops *ops;
	struct catalog_entry *entry;
	time64_t since;
	bool joined;
	bool ending;
	bool lost;
	struct completion vacated;
};

static const struct smartio_client_ops *client_ops;

void smartio_client_register(const struct smartio_client_ops *ops)
{
	guard(mutex)(&borrower_lock);
	client_ops = ops;
}
EXPORT_SYMBOL_GPL(smartio_client_register);

static void seat_release(struct kref *ref)
{
	struct seat *seat = container_of(ref, struct seat, ref);

	ntb_map_peer_put(seat->public.peer);
	module_put(seat->ops->owner);
	kfree(seat);
}

static void seat_put(struct seat *seat)
{
	kref_put(&seat->ref, seat_release);
}

/* Its I/O fails from now on. */
void smartio_seat_lost(struct smartio_seat *public)
{
	struct seat *seat = container_of(public, struct seat, public);

	guard(mutex)(&borrower_lock);
	seat->lost = true;
	seat->ending = true;
	if (seat->joined)
		catalog_changed(seat->entry);
}
EXPORT_SYMBOL_GPL(smartio_seat_lost);

/* Nothing is left of it, on either node. */
void smartio_seat_vacate(struct smartio_seat *public)
{
	struct seat *seat = container_of(public, struct seat, public);

	guard(mutex)(&borrower_lock);
	seat->entry->seat = NULL;
	catalog_changed(seat->entry);
	seat->entry = NULL;
	complete_all(&seat->vacated);
	seat_put(seat);
}
EXPORT_SYMBOL_GPL(smartio_seat_vacate);

int smartio_catalog_add_own(const struct wire_offer *offer)
{
	guard(mutex)(&borrower_lock);
	return catalog_offer(NULL, offer);
}
EXPORT_SYMBOL_GPL(smartio_catalog_add_own);

void smartio_catalog_del_own(u64 address)
{
	guard(mutex)(&borrower_lock);
	catalog_withdraw(NULL, address);
}
EXPORT_SYMBOL_GPL(smartio_catalog_del_own);

bool seat_is_visible(const struct catalog_entry *entry)
{
	return entry->seat && entry->seat->joined;
}

int seat_fill(struct sk_buff *skb, const struct seat *seat)
{
	const struct smartio_seat *public = &seat->public;
	unsigned int i;

	lockdep_assert_held(&borrower_lock);
	for (i = 0; i < public->disk_count; i++)
		if (nla_put_string(skb, SMARTIO_BORROW_A_DEVICE_DISK, public->disks[i]))
			return -EMSGSIZE;

	return nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_STATE,
			   seat->lost ? SMARTIO_BORROW_STATE_LOST : SMARTIO_BORROW_STATE_BORROWED) ||
	       nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_INTERRUPTS,
			   SMARTIO_BORROW_INTERRUPTS_DIRECT) ||
	       nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_QUEUES, public->queues) ||
	       (public->read_only && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_READ_ONLY)) ||
	       smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_DMA_WINDOW, public->dma_window) ||
	       smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_SINCE, seat->since);
}

static struct catalog_entry *entry_of(struct ntb_map_peer *peer, u64 address)
{
	return catalog_find(catalog_key(peer), address);
}

bool seat_names_this_node(const struct nlattr *node)
{
	char name[WIRE_NAME_SIZE];

	ntb_map_name_copy(name);
	return !nla_strcmp(node, name);
}

/* A seat that has just been lost is usually gone in a moment. */
static void wait_for_last_seat(struct ntb_map_peer *peer, u64 address)
{
	struct catalog_entry *entry;
	struct seat *seat;

	scoped_guard(mutex, &borrower_lock) {
		entry = entry_of(peer, address);
		seat = entry ? entry->seat : NULL;
		if (!seat || !seat->ending)
			return;
		kref_get(&seat->ref);
	}
	wait_for_completion_timeout(&seat->vacated, GRACE);
	seat_put(seat);
}

/* Whether a borrow from @peer, or with NULL from this node, is a matter for seat_borrow(). */
bool seat_is_wanted(struct ntb_map_peer *peer, const struct loan_terms *terms)
{
	struct catalog_entry *entry;

	wait_for_last_seat(peer, terms->address);
	guard(mutex)(&borrower_lock);
	entry = entry_of(peer, terms->address);
	return !peer || terms->read_only || terms->queues ||
	       (entry && (entry->shared || entry->seat));
}

static int check_terms(struct ntb_map_peer *peer, struct catalog_entry *entry,
		       const struct loan_terms *terms, struct smartio_error *error)
{
	if (!entry && !peer)
		return smartio_fail(error, -ENODEV, OWN_NODE);
	if (!entry || (!entry->offered && !entry->seat))
		return smartio_fail(error, -ENODEV, NOT_OFFERED);
	if (entry->shadow || (entry->seat && (entry->seat->ending || !entry->seat->joined)))
		return smartio_fail(error, -EBUSY, BORROWING);
	if (entry->seat)
		return smartio_fail(error, -EBUSY, BORROWED, entry->seat->public.disks[0]);
	if (!entry->shared)
		return smartio_fail(error, -EINVAL, NOT_SHARED);
	if (terms->lease)
		return smartio_fail(error, -EINVAL, SHARED_LEASE);
	if (terms->persistent)
		return smartio_fail(error, -EINVAL, SHARED_PERSISTENT);
	if (terms->driver[0] || terms->relayed)
		return smartio_fail(error, -EINVAL, SHARED_DRIVER);
	return 0;
}

static struct seat *seat_take(struct ntb_map_peer *peer, const struct loan_terms *terms,
			      struct smartio_error *error)
{
	struct catalog_entry *entry;
	struct seat *seat;
	int err;

	guard(mutex)(&borrower_lock);
	entry = entry_of(peer, terms->address);
	err = check_terms(peer, entry, terms, error);
	if (err)
		return ERR_PTR(err);

	seat = kzalloc(sizeof(*seat), GFP_KERNEL);
	if (!seat)
		return ERR_PTR(-ENOMEM);
	if (!client_ops || !try_module_get(client_ops->owner)) {
		kfree(seat);
		return ERR_PTR(smartio_fail(error, -ENOPKG, NO_SHARING_MODULE));
	}

	seat->public.peer = peer ? ntb_map_peer_get(peer) : NULL;
	strscpy(seat->public.lender, entry->lender);
	seat->public.address = terms->address;
	seat->public.read_only = terms->read_only;
	seat->public.dma_window = terms->dma_window;
	seat->public.queues = terms->queues;
	seat->ops = client_ops;
	seat->entry = entry;
	seat->since = ktime_get_real_seconds();
	init_completion(&seat->vacated);
	entry->seat = seat;

	/* One for the caller, and one until it is vacated. */
	kref_init(&seat->ref);
	kref_get(&seat->ref);
	return seat;
}

/* Under the lock, so that smartio_seat_vacate() has dropped its reference: rmmod may follow. */
static void finish_with(struct seat *seat, bool wait)
{
	if (wait)
		wait_for_completion_state(&seat->vacated, TASK_IDLE);
	guard(mutex)(&borrower_lock);
	seat_put(seat);
}

/* On success, the first disk's path is added to @result. */
int seat_borrow(struct ntb_map_peer *peer, const struct loan_terms *terms, struct sk_buff *result,
		struct smartio_error *error)
{
	bool recalled = false;
	struct seat *seat;
	int err;

	seat = seat_take(peer, terms, error);
	if (seat == ERR_PTR(-ENOPKG) && !request_module(SMARTIO_SHARE_MODULE)) {
		*error = (struct smartio_error){};
		seat = seat_take(peer, terms, error);
	}
	if (IS_ERR(seat))
		return PTR_ERR(seat);

	err = seat->ops->join(&seat->public, error);
	scoped_guard(mutex, &borrower_lock) {
		if (!err && seat->lost)
			err = smartio_fail(error, -ENOLINK, ENDED_AT_ONCE);
		recalled = !err && seat->ending;
		if (recalled)
			err = smartio_fail(error, -ENOLINK, RECALLED);
		seat->joined = !err;
		if (!err) {
			WARN_ON(nla_put_string(result, SMARTIO_BORROW_A_RESULT_LOCAL_ADDRESS,
					       seat->public.disks[0]));
			catalog_changed(seat->entry);
		}
	}
	if (recalled)
		seat->ops->leave(&seat->public, false);
	finish_with(seat, err);
	return err;
}

static struct seat *end_seat(const struct return_target *target)
{
	struct catalog_entry *entry;

	guard(mutex)(&borrower_lock);
	list_for_each_entry(entry, &borrower_catalog, node) {
		if (!target->local && seat_is_visible(entry) && entry->address == target->address &&
		    !strcmp(entry->lender, target->lender)) {
			entry->seat->ending = true;
			kref_get(&entry->seat->ref);
			return entry->seat;
		}
	}
	return NULL;
}

/* Return a reference for seat_leave(), unless there is no seat that needs that. */
struct seat *seat_recall(struct catalog_entry *entry, const char **disk)
{
	struct seat *seat = entry->seat;

	lockdep_assert_held(&borrower_lock);
	if (!seat || seat->ending)
		return NULL;

	/* Before it has joined, its borrow sees this and fails. */
	seat->ending = true;
	if (!seat->joined)
		return NULL;
	kref_get(&seat->ref);
	*disk = seat->public.disks[0];
	return seat;
}

/* Wait until it is vacated, and drop the caller's reference. */
void seat_leave(struct seat *seat, bool force)
{
	seat->ops->leave(&seat->public, false);
	if (force && !wait_for_completion_timeout(&seat->vacated, GRACE))
		seat->ops->leave(&seat->public, true);
	finish_with(seat, true);
}

/* Return whether @target was a seat. */
bool seat_return(const struct return_target *target)
{
	struct seat *seat = end_seat(target);

	if (seat)
		seat_leave(seat, target->force);
	return seat;
}
