// SPDX-License-Identifier: GPL-2.0
/* Telling peers about the offers that they may see. */
#include <linux/iommu.h>
#include <linux/slab.h>

#include "offer/state.h"

/* A peer that has asked for the offers. */
struct subscriber {
	struct list_head node;
	struct ntb_map_peer *peer;
	unsigned long serial;	/* ascending along the list */
};

static LIST_HEAD(subscribers);
static unsigned long last_serial;
static void (*listener)(struct lender_offer *offer);

/* The highest that a waiting lease has shown; see queue.c. */
u64 lender_last_ticket;

/* Set who passes changes on to user space. */
void lender_listen(void (*notify)(struct lender_offer *offer))
{
	listener = notify;
}

void lender_notify(struct lender_offer *offer)
{
	listener(offer);
}

static u8 data_flags(const struct lender_function *function)
{
	return (lender_is_storage(function) ? WIRE_OFFER_STORAGE : 0) |
	       (function->offer->erase && smartio_is_drive(function->pdev) ? WIRE_OFFER_ERASE : 0);
}

/* Add what the queue means for @peer to an announcement. */
static void describe_queue(struct lender_offer *offer, struct ntb_map_peer *peer,
			   struct wire_offer *body)
{
	struct lender_place *first = lender_first_place(offer);

	body->last_ticket = cpu_to_le64(lender_last_ticket);
	body->waiting = cpu_to_le16(min_t(size_t, list_count_nodes(&offer->queue), U16_MAX));
	if (offer->draining)
		body->flags |= WIRE_OFFER_DRAINING | WIRE_OFFER_BUSY;
	if (lender_is_withheld(offer)) {
		body->flags |= WIRE_OFFER_WITHHELD;
	} else if (first && offer->state == OFFER_FREE) {
		body->flags |= WIRE_OFFER_BUSY;
		strscpy(body->holder, first->name);
		if (first->lease.session == peer->session)
			body->turn = cpu_to_le64(first->lease.ticket);
	}
}

void lender_announce_to(struct lender_offer *offer, struct ntb_map_peer *peer)
{
	struct lender_function *function;

	if (!lender_offer_allows(offer, peer))
		return;

	for_each_function(function, offer) {
		struct wire_offer body = {
			.address = cpu_to_le64(smartio_address_of(function->pdev)),
			.group = cpu_to_le32(offer->group_id),
			.class = cpu_to_le32(function->pdev->class),
			.vendor_id = cpu_to_le16(function->pdev->vendor),
			.device_id = cpu_to_le16(function->pdev->device),
			.age = cpu_to_le32(max(ktime_get_real_seconds() - offer->since, 0)),
			.reconnect_limit = cpu_to_le32(offer->reconnect_limit),
			.capacity = cpu_to_le64(function->notes.capacity),
		};

		if (offer->state == OFFER_SHARED) {
			body.flags = WIRE_OFFER_SHARED |
				     (smartio_reason(&offer->reason) ? WIRE_OFFER_BUSY : 0);
		} else if (offer->state != OFFER_FREE ||
			   lender_offer_is_reserved_for_other(offer, peer)) {
			body.flags = WIRE_OFFER_BUSY;
			strscpy(body.holder, lender_offer_holder(offer));
		} else if (offer->reservation.name[0]) {
			body.flags = WIRE_OFFER_RESERVED;
		}
		body.flags |= data_flags(function);
		describe_queue(offer, peer, &body);
		strscpy(body.serial, function->notes.serial);
		ntb_map_send(peer, WIRE_SERVICE_BORROWER,
			     offer->closing ? WIRE_WITHDRAW : WIRE_OFFER, &body, sizeof(body));
	}
}

/* Tell peers and local listeners how the offer stands, or that it is gone. */
void lender_announce(struct lender_offer *offer)
{
	struct subscriber *subscriber;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(subscriber, &subscribers, node)
		lender_announce_to(offer, subscriber->peer);
	lender_notify(offer);
	lender_record(offer);
}

/* Have a node see the offer come anew, so that its waiting leases take their places again. */
void lender_announce_anew(struct lender_offer *offer, struct ntb_map_session *session)
{
	struct wire_offer body = {
		.address = cpu_to_le64(smartio_address_of(offer->functions[0]->pdev)),
	};
	struct subscriber *subscriber;

	list_for_each_entry(subscriber, &subscribers, node)
		if (subscriber->peer->session == session)
			ntb_map_send(subscriber->peer, WIRE_SERVICE_BORROWER, WIRE_WITHDRAW, &body,
				     sizeof(body));
	lender_announce(offer);
}

void lender_offer_set_state(struct lender_offer *offer, enum lender_state state)
{
	lockdep_assert_held(&lender_lock);
	offer->state = state;
	if (state == OFFER_LENT || state == OFFER_AT_HOME)
		offer->erased = false;

	/* To the outside, a loan lasts until its device can be borrowed again. */
	if (state == OFFER_CLEANING)
		queue_work(lender_wq, &offer->reset_work);
	if (state == OFFER_CLEANING && offer->loan)
		return;
	offer->since = ktime_get_real_seconds();
	lender_announce(offer);
}

/* The record of a loan, in one line. */
void lender_log_end(struct lender_offer *offer, const char *name, time64_t began,
		    enum smartio_reason why)
{
	const struct lender_function *function = offer->functions[0];
	const char *serial = function->notes.serial;
	time64_t now = ktime_get_real_seconds();

	pci_info(function->pdev, "loan to %s ended: %s (from %ptT to %ptT UTC%s%s)\n", name,
		 smartio_cause(why), &began, &now, *serial ? ", serial " : "", serial);
}

void lender_tell_borrowers(u8 type, const void *body, size_t size)
{
	struct subscriber *subscriber;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(subscriber, &subscribers, node)
		ntb_map_send(subscriber->peer, WIRE_SERVICE_BORROWER, type, body, size);
}

static struct subscriber *find_subscriber(struct ntb_map_peer *peer)
{
	struct subscriber *subscriber;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(subscriber, &subscribers, node)
		if (subscriber->peer == peer)
			return subscriber;
	return NULL;
}

/* Every peer is one. The result lasts as long as lender_lock is held. */
struct ntb_map_peer *lender_subscriber_find(const char *name, u64 boot_id)
{
	struct subscriber *subscriber;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(subscriber, &subscribers, node)
		if (subscriber->peer->session->boot_id == boot_id &&
		    !strcmp(subscriber->peer->name, name) && ntb_map_peer_is_up(subscriber->peer))
			return subscriber->peer;
	return NULL;
}

bool lender_has_subscriber(const char *name)
{
	struct subscriber *subscriber;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(subscriber, &subscribers, node)
		if (!strcmp(subscriber->peer->name, name))
			return true;
	return false;
}

unsigned int lender_subscriber_count(void)
{
	lockdep_assert_held(&lender_lock);
	return list_count_nodes(&subscribers);
}

/* Send the peer all offers, now and as they change. */
int lender_subscribe(struct ntb_map_peer *peer)
{
	struct subscriber *subscriber = find_subscriber(peer);
	struct lender_offer *offer;

	if (!subscriber) {
		subscriber = kzalloc(sizeof(*subscriber), GFP_KERNEL);
		if (!subscriber) {
			ntb_map_peer_drop(peer, "out of memory");
			return -ENOMEM;
		}
		subscriber->peer = ntb_map_peer_get(peer);
		subscriber->serial = ++last_serial;
		list_add_tail(&subscriber->node, &subscribers);
	}

	list_for_each_entry(offer, &lender_offers, node)
		lender_announce_to(offer, peer);
	return 0;
}

void lender_unsubscribe(struct ntb_map_peer *peer)
{
	struct subscriber *subscriber = find_subscriber(peer);

	if (!subscriber)
		return;
	list_del(&subscriber->node);
	ntb_map_peer_put(peer);
	kfree(subscriber);
}

static struct ntb_map_peer *next_peer(unsigned long *serial)
{
	struct subscriber *subscriber;

	guard(mutex)(&lender_lock);
	list_for_each_entry(subscriber, &subscribers, node) {
		if (subscriber->serial > *serial) {
			*serial = subscriber->serial;
			return ntb_map_peer_get(subscriber->peer);
		}
	}
	return NULL;
}

/* So that a script that goes on to another node finds the change there. */
void lender_announce_flush(void)
{
	struct ntb_map_peer *peer;
	unsigned long serial = 0;

	while ((peer = next_peer(&serial))) {
		ntb_map_flush(peer);
		ntb_map_peer_put(peer);
	}
}
