// SPDX-License-Identifier: GPL-2.0
/*
 * Who is waiting for an offer. A lease that waits has a place in the queue of every offer that
 * would do, and holds no device. A free offer is reserved for the first in its queue.
 *
 * Every lender sorts places in the same way, by ticket and then by boot ID. So the
 * oldest lease is first wherever it waits, and nobody can wait in a circle.
 * Tickets are a Lamport clock: offers tell of the highest one seen, and new leases
 * take a higher one, so only a few can ever get ahead of a lease that waits.
 *
 * A lease that has enough turns makes those places firm before it borrows. An
 * older place that is still on its way then costs it a message, and no reset.
 *
 * lender_lock covers all that is here.
 */
#include <linux/slab.h>

#include "offer/state.h"

static struct lender_place *first_place(struct lender_offer *offer)
{
	lockdep_assert_held(&lender_lock);
	return list_first_entry_or_null(&offer->queue, struct lender_place, node);
}

static bool stays_ahead(const struct lender_place *place, struct ntb_map_session *session,
			u64 ticket)
{
	if (place->session == session && place->ticket == ticket)
		return false;
	if (place->firm)
		return true;
	return place->ticket == ticket ? place->session->boot_id < session->boot_id :
					 place->ticket < ticket;
}

static void enqueue(struct lender_offer *offer, struct lender_place *place)
{
	struct lender_place *next;

	list_for_each_entry(next, &offer->queue, node)
		if (!stays_ahead(next, place->session, place->ticket))
			break;
	list_add_tail(&place->node, &next->node);
}

static int reserved_for(const struct lender_place *place, struct smartio_error *error)
{
	return smartio_fail(error, -EBUSY, RESERVED_FOR_JOB, place->session->node->name);
}

/* Whether the queue lets a free offer go to a lease, or with no @ticket to a plain loan. */
int lender_queue_check(struct lender_offer *offer, struct ntb_map_peer *peer, u64 ticket,
		       struct smartio_error *error)
{
	struct lender_place *first = first_place(offer);

	if (first && !offer->reservation.name[0] &&
	    stays_ahead(first, peer->session, ticket ?: U64_MAX))
		return reserved_for(first, error);
	return 0;
}

/* NULL stands for any node, and zero for any ticket. Return whether there was a place. */
static bool drop_places(struct lender_offer *offer, struct ntb_map_session *session, u64 ticket)
{
	struct lender_place *place, *next;
	bool dropped = false;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry_safe(place, next, &offer->queue, node) {
		if ((session && place->session != session) || (ticket && place->ticket != ticket))
			continue;
		list_del(&place->node);
		kfree(place);
		dropped = true;
	}
	return dropped;
}

void lender_queue_clear(struct lender_offer *offer)
{
	drop_places(offer, NULL, 0);
}

/* A node that is away must hold up nobody, and may have left places without being heard. */
void lender_queues_forget(struct ntb_map_session *session)
{
	struct lender_offer *offer;

	list_for_each_entry(offer, &lender_offers, node)
		if (drop_places(offer, session, 0))
			lender_announce_anew(offer, session);
}

static void leave_all(struct ntb_map_peer *peer, u64 ticket)
{
	struct lender_offer *offer;

	list_for_each_entry(offer, &lender_offers, node)
		if (drop_places(offer, peer->session, ticket) && offer->state == OFFER_FREE)
			lender_announce(offer);
}

static struct lender_place *find_or_add(struct lender_offer *offer, struct ntb_map_peer *peer,
					u64 ticket, bool *added)
{
	unsigned int count = 0;
	struct lender_place *place;

	list_for_each_entry(place, &offer->queue, node) {
		if (place->session == peer->session && place->ticket == ticket)
			return place;
		count += place->session == peer->session;
	}
	if (count >= WIRE_PLACES_MAX)
		return ERR_PTR(-ENOSPC);

	place = kzalloc(sizeof(*place), GFP_KERNEL);
	if (!place)
		return ERR_PTR(-ENOMEM);
	place->session = peer->session;
	place->ticket = ticket;
	INIT_LIST_HEAD(&place->node);
	*added = true;
	return place;
}

static int set_place(struct lender_offer *offer, struct ntb_map_peer *peer, u64 ticket, bool firm,
		     struct smartio_error *error)
{
	struct lender_place *first = first_place(offer), *place;
	bool added = false;

	if (firm && (offer->state != OFFER_FREE || offer->reservation.name[0]))
		return smartio_fail(error, -EBUSY, NOT_FREE);
	if (firm && first && stays_ahead(first, peer->session, ticket))
		return reserved_for(first, error);

	place = find_or_add(offer, peer, ticket, &added);
	if (place == ERR_PTR(-ENOSPC))
		return smartio_fail(error, -ENOSPC, LINE_FULL, WIRE_PLACES_MAX);
	if (IS_ERR(place))
		return PTR_ERR(place);

	list_del(&place->node);
	place->firm = firm;
	enqueue(offer, place);
	lender_last_ticket = wire_ticket_follow(lender_last_ticket, ticket);
	if (added || first != first_place(offer))
		lender_announce(offer);
	return 0;
}

int lender_queue_receive(struct ntb_map_peer *peer, const struct wire_place *body,
			 struct smartio_error *error)
{
	struct lender_offer *offer = lender_offer_find(le64_to_cpu(body->address));
	u64 ticket = le64_to_cpu(body->ticket);

	if (!ticket || ticket == U64_MAX || body->kind > WIRE_PLACE_NONE_AT_ALL)
		return -EPROTO;
	if (body->kind == WIRE_PLACE_NONE_AT_ALL) {
		leave_all(peer, ticket);
		return 0;
	}

	if (!offer || offer->closing || !lender_offer_allows(offer, peer))
		return smartio_fail(error, -ENODEV, NOT_OFFERED);
	if (body->kind != WIRE_PLACE_NONE)
		return set_place(offer, peer, ticket, body->kind == WIRE_PLACE_FIRM, error);
	if (drop_places(offer, peer->session, ticket) && offer->state == OFFER_FREE)
		lender_announce(offer);
	return 0;
}
