// SPDX-License-Identifier: GPL-2.0
/* What the other nodes offer. It is only for show: the lender decides each borrow. */
#include <linux/slab.h>

#include "loan/loan.h"

LIST_HEAD(borrower_catalog);

/* The highest that this node or a lender has seen. New leases come after it. */
u64 borrower_last_ticket;

static void (*listener)(struct catalog_entry *entry, bool gone);

/* Set who passes changes on to user space. */
void catalog_listen(void (*notify)(struct catalog_entry *entry, bool gone))
{
	listener = notify;
}

/* A NULL @peer is this node, for what it shares. */
struct catalog_entry *catalog_find(struct ntb_map_peer *peer, u64 address)
{
	struct catalog_entry *entry;

	lockdep_assert_held(&borrower_lock);
	list_for_each_entry(entry, &borrower_catalog, node)
		if (entry->address == address && entry->own == !peer &&
		    (!peer || !strcmp(entry->lender, peer->name)))
			return entry;
	return NULL;
}

/* Announce the entry's new state, and free it if nothing is left to show. */
static void catalog_changed(struct catalog_entry *entry)
{
	lockdep_assert_held(&borrower_lock);
	listener(entry, !entry->offered && !entry->loan);
	if (entry->offered || entry->loan)
		return;
	list_del(&entry->node);
	kfree(entry);
}

/* The loan has changed or, if it is not @shown any more, ended. */
void catalog_show_loan(struct borrower_loan *loan, bool shown)
{
	struct catalog_entry *entry, *next;

	list_for_each_entry_safe(entry, next, &borrower_catalog, node) {
		if (entry->loan != loan)
			continue;
		entry->loan = shown ? loan : NULL;
		catalog_changed(entry);
	}
}

void catalog_count_suspension(struct borrower_loan *loan)
{
	struct catalog_entry *entry;

	list_for_each_entry(entry, &borrower_catalog, node)
		entry->suspensions += entry->loan == loan;
}

static struct catalog_entry *catalog_add(struct ntb_map_peer *peer, u64 address)
{
	static unsigned long last_serial;
	struct catalog_entry *entry;
	unsigned int count = 0;

	list_for_each_entry(entry, &borrower_catalog, node)
		count += peer && entry->peer && entry->peer->session == peer->session;
	if (count >= WIRE_OFFERS_MAX)
		return ERR_PTR(-EPROTO);

	entry = kzalloc(sizeof(*entry), GFP_KERNEL);
	if (!entry)
		return ERR_PTR(-ENOMEM);
	entry->serial = ++last_serial;
	entry->own = !peer;
	entry->address = address;
	list_add_tail(&entry->node, &borrower_catalog);
	return entry;
}

int catalog_offer(struct ntb_map_peer *peer, const struct wire_offer *offer)
{
	u64 address = le64_to_cpu(offer->address);
	struct catalog_entry *entry, before;

	if (address > SMARTIO_ADDRESS_MAX)
		return -EPROTO;

	entry = catalog_find(peer, address) ?: catalog_add(peer, address);
	if (IS_ERR(entry)) {
		/* It would never be offered again; a new epoch starts afresh. */
		if (PTR_ERR(entry) == -ENOMEM && peer)
			ntb_map_peer_drop(peer, "out of memory");
		return PTR_ERR(entry);
	}

	entry->peer = peer;
	memcpy(&before, entry, sizeof(before));
	borrower_last_ticket = wire_ticket_follow(borrower_last_ticket,
						  le64_to_cpu(offer->last_ticket));
	entry->offered = true;
	entry->busy = offer->flags & WIRE_OFFER_BUSY;
	entry->reserved = offer->flags & WIRE_OFFER_RESERVED;
	entry->withheld = offer->flags & WIRE_OFFER_WITHHELD;
	entry->draining = offer->flags & WIRE_OFFER_DRAINING;
	entry->waiting = le16_to_cpu(offer->waiting);
	entry->capacity = le64_to_cpu(offer->capacity);
	entry->turn = le64_to_cpu(offer->turn);
	entry->group = le32_to_cpu(offer->group);
	entry->class = le32_to_cpu(offer->class) & GENMASK(23, 0);
	entry->reconnect_limit = le32_to_cpu(offer->reconnect_limit);
	entry->vendor_id = le16_to_cpu(offer->vendor_id);
	entry->device_id = le16_to_cpu(offer->device_id);
	entry->shared = offer->flags & WIRE_OFFER_SHARED;
	entry->storage = offer->flags & WIRE_OFFER_STORAGE;
	entry->erase = offer->flags & WIRE_OFFER_ERASE;
	if (peer)
		strscpy_pad(entry->lender, peer->name);
	else
		ntb_map_name_copy(entry->lender);
	memset(entry->holder, 0, sizeof(entry->holder));
	smartio_copy_text(entry->holder, sizeof(entry->holder), offer->holder,
			  sizeof(offer->holder));
	memset(entry->serial_number, 0, sizeof(entry->serial_number));
	smartio_copy_text(entry->serial_number, sizeof(entry->serial_number), offer->serial,
			  sizeof(offer->serial));

	/*
	 * An age, because the clocks may differ. Not each time, or rounding would
	 * look like news.
	 */
	if (entry->busy && (!before.busy || strcmp(before.holder, entry->holder)))
		entry->since = ktime_get_real_seconds() - le32_to_cpu(offer->age);

	/* While there is a loan, that is what the entry shows. */
	if (!entry->loan && memcmp(&before, entry, sizeof(before)))
		catalog_changed(entry);
	return 0;
}

static void withdraw(struct catalog_entry *entry)
{
	entry->offered = false;
	entry->peer = NULL;
	if (!entry->loan)
		catalog_changed(entry);
}

void catalog_withdraw(struct ntb_map_peer *peer, u64 address)
{
	struct catalog_entry *entry = catalog_find(peer, address);

	if (entry)
		withdraw(entry);
}

/* Every link of a node carries all its offers, so they stay in view while one answers. */
void catalog_peer_away(struct ntb_map_peer *peer)
{
	struct ntb_map_peer *other = ntb_map_peer_best(peer);
	struct catalog_entry *entry, *next;

	lockdep_assert_held(&borrower_lock);
	list_for_each_entry_safe(entry, next, &borrower_catalog, node) {
		if (entry->peer == peer && other)
			entry->peer = other;
		else if (entry->peer == peer)
			withdraw(entry);
	}
	ntb_map_peer_put(other);
}

/* The peers still answer when the module goes, so their offers are still here. */
void catalog_exit(void)
{
	struct catalog_entry *entry, *next;

	guard(mutex)(&borrower_lock);
	list_for_each_entry_safe(entry, next, &borrower_catalog, node)
		withdraw(entry);
}
