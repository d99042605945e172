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
 * A lease that the pool cannot meet for now stands aside. Its places only show that it waits.
 *
 * lender_lock covers all that is here.
 */
#include <linux/slab.h>

#include "offer/state.h"

static bool is_of(const struct lender_place *place, const struct lender_lease *lease)
{
	return place->lease.session == lease->session && place->lease.sk == lease->sk &&
	       place->lease.ticket == lease->ticket;
}

static u64 boot_id_of(const struct lender_lease *lease)
{
	return lease->session ? lease->session->boot_id : ntb_map_boot_id;
}

static bool stays_ahead(const struct lender_place *place, const struct lender_lease *lease)
{
	if (is_of(place, lease) || place->kind == WIRE_PLACE_ASIDE)
		return false;
	if (place->kind == WIRE_PLACE_FIRM)
		return true;
	if (place->lease.ticket == lease->ticket)
		return boot_id_of(&place->lease) < boot_id_of(lease);
	return place->lease.ticket < lease->ticket;
}

static void enqueue(struct lender_offer *offer, struct lender_place *place)
{
	struct lender_place *next;

	list_for_each_entry(next, &offer->queue, node)
		if (place->kind != WIRE_PLACE_ASIDE && !stays_ahead(next, &place->lease))
			break;
	list_add_tail(&place->node, &next->node);
}

static int check_turn(struct lender_offer *offer, const struct lender_lease *lease,
		      struct smartio_error *error)
{
	struct lender_place *first = lender_first_place(offer);

	if (first && stays_ahead(first, lease))
		return smartio_fail(error, -EBUSY, RESERVED_FOR_JOB, first->name);
	return 0;
}

/* Whether the queue lets a free offer go to a lease, or with no @ticket to a plain loan. */
int lender_queue_check(struct lender_offer *offer, struct ntb_map_peer *peer, u64 ticket,
		       struct smartio_error *error)
{
	const struct lender_lease lease = { .session = peer->session, .ticket = ticket ?: U64_MAX };

	return offer->reservation.name[0] ? 0 : check_turn(offer, &lease, error);
}

void lender_place_free(struct lender_place *place)
{
	if (place->lease.sk)
		sock_put(place->lease.sk);
	kfree(place);
}

/* Return whether there was such a place. */
static bool drop_places(struct lender_offer *offer, const struct lender_lease *lease,
			bool (*fits)(const struct lender_place *, const struct lender_lease *))
{
	struct lender_place *place, *next;
	bool dropped = false;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry_safe(place, next, &offer->queue, node) {
		if (fits && !fits(place, lease))
			continue;
		list_del(&place->node);
		lender_place_free(place);
		dropped = true;
	}
	return dropped;
}

void lender_queue_clear(struct lender_offer *offer)
{
	drop_places(offer, NULL, NULL);
}

static bool is_of_session(const struct lender_place *place, const struct lender_lease *lease)
{
	return place->lease.session == lease->session;
}

/* A node that is away must hold up nobody, and may have left places without being heard. */
void lender_queues_forget(struct ntb_map_session *session)
{
	const struct lender_lease any = { .session = session };
	struct lender_offer *offer;

	list_for_each_entry(offer, &lender_offers, node)
		if (drop_places(offer, &any, is_of_session))
			lender_announce_anew(offer, session);
}

static void drop_everywhere(const struct lender_lease *lease,
			    bool (*fits)(const struct lender_place *, const struct lender_lease *))
{
	struct lender_offer *offer;

	list_for_each_entry(offer, &lender_offers, node)
		if (drop_places(offer, lease, fits))
			lender_announce(offer);
}

static bool is_closed(const struct lender_place *place, const struct lender_lease *unused)
{
	return place->lease.sk && sock_flag(place->lease.sk, SOCK_DEAD);
}

/* Those of this node's own leases that have ended. */
void lender_queues_forget_closed(void)
{
	drop_everywhere(NULL, is_closed);
}

static struct lender_place *find_or_add(struct lender_offer *offer,
					const struct lender_lease *lease, bool *added)
{
	unsigned int count = 0;
	struct lender_place *place;

	list_for_each_entry(place, &offer->queue, node) {
		if (is_of(place, lease))
			return place;
		count += is_of_session(place, lease);
	}
	if (count >= WIRE_PLACES_MAX)
		return ERR_PTR(-ENOSPC);

	place = kzalloc(sizeof(*place), GFP_KERNEL);
	if (!place)
		return ERR_PTR(-ENOMEM);
	place->lease = *lease;
	if (lease->session) {
		strscpy(place->name, lease->session->node->name);
	} else {
		sock_hold(lease->sk);
		ntb_map_name_copy(place->name);
	}
	INIT_LIST_HEAD(&place->node);
	*added = true;
	return place;
}

int lender_queue_set(struct lender_offer *offer, const struct lender_lease *lease,
		     enum wire_place_kind kind, struct smartio_error *error)
{
	struct lender_place *first = lender_first_place(offer), *place;
	bool added = false;

	if (kind == WIRE_PLACE_NONE) {
		if (drop_places(offer, lease, is_of))
			lender_announce(offer);
		return 0;
	}
	if (kind == WIRE_PLACE_FIRM && (offer->state != OFFER_FREE || lender_is_withheld(offer)))
		return smartio_fail(error, -EBUSY, NOT_FREE);
	if (kind == WIRE_PLACE_FIRM && check_turn(offer, lease, error))
		return -EBUSY;

	place = find_or_add(offer, lease, &added);
	if (place == ERR_PTR(-ENOSPC))
		return smartio_fail(error, -ENOSPC, LINE_FULL, WIRE_PLACES_MAX);
	if (IS_ERR(place))
		return PTR_ERR(place);
	if (place->kind == kind)
		return 0;

	list_del(&place->node);
	place->kind = kind;
	enqueue(offer, place);
	lender_last_ticket = wire_ticket_follow(lender_last_ticket, lease->ticket);
	if (added || first != lender_first_place(offer))
		lender_announce(offer);
	return 0;
}

int lender_queue_receive(struct ntb_map_peer *peer, const struct wire_place *body,
			 struct smartio_error *error)
{
	struct lender_offer *offer = lender_offer_find(le64_to_cpu(body->address));
	const struct lender_lease lease = {
		.session = peer->session,
		.ticket = le64_to_cpu(body->ticket),
	};

	if (!lease.ticket || lease.ticket == U64_MAX || body->kind > WIRE_PLACE_NONE_AT_ALL)
		return -EPROTO;
	if (body->kind == WIRE_PLACE_NONE_AT_ALL) {
		drop_everywhere(&lease, is_of);
		return 0;
	}

	if (!offer || offer->closing || !lender_offer_allows(offer, peer))
		return smartio_fail(error, -ENODEV, NOT_OFFERED);
	return lender_queue_set(offer, &lease, body->kind, error);
}
