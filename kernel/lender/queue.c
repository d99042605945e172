// SPDX-License-Identifier: GPL-2.0
/*
 * Who is waiting for an offer. A lease that waits has a claim on every offer that
 * would do, and holds no device. A free offer is kept for the first in its queue.
 *
 * Every lender sorts claims in the same way, by ticket and then by boot ID. So the
 * oldest lease is first wherever it waits, and nobody can wait in a circle.
 * Tickets are a Lamport clock: offers tell of the highest one seen, and new leases
 * take a higher one, so only a few can ever get ahead of a lease that waits.
 *
 * A lease that has enough turns makes those claims firm before it borrows. An
 * older claim that is still on its way then costs it a message, and no reset.
 *
 * lender_lock covers all that is here.
 */
#include <linux/slab.h>

#include "lender.h"

struct claim {
	struct list_head node;		/* in the offer's queue; a firm one is first */
	struct ntb_map_peer *peer;	/* is up, or its claims would be gone */
	u64 ticket;
	bool firm;
};

static u64 last_ticket;

static struct claim *first_claim(struct lender_offer *offer)
{
	lockdep_assert_held(&lender_lock);
	return list_first_entry_or_null(&offer->queue, struct claim, node);
}

static bool stays_ahead(const struct claim *claim, struct ntb_map_peer *peer, u64 ticket)
{
	if (claim->peer == peer && claim->ticket == ticket)
		return false;
	if (claim->firm)
		return true;
	return claim->ticket == ticket ? claim->peer->boot_id < peer->boot_id :
					 claim->ticket < ticket;
}

static void enqueue(struct lender_offer *offer, struct claim *claim)
{
	struct claim *next;

	list_for_each_entry(next, &offer->queue, node)
		if (!stays_ahead(next, claim->peer, claim->ticket))
			break;
	list_add_tail(&claim->node, &next->node);
}

static int kept_for(const struct claim *claim, struct smartio_error *error)
{
	return smartio_fail(error, -EBUSY, RESERVED_FOR_JOB, claim->peer->name);
}

/* Whether the queue lets a free offer go to a lease, or with no @ticket to a plain loan. */
int lender_queue_check(struct lender_offer *offer, struct ntb_map_peer *peer, u64 ticket,
		       struct smartio_error *error)
{
	struct claim *first = first_claim(offer);

	if (first && !offer->keeper.name[0] && stays_ahead(first, peer, ticket ?: U64_MAX))
		return kept_for(first, error);
	return 0;
}

/* Add what the queue means for @peer to an announcement. */
void lender_queue_describe(struct lender_offer *offer, struct ntb_map_peer *peer,
			   struct wire_offer *body)
{
	struct claim *first = first_claim(offer);

	body->last_ticket = cpu_to_le64(last_ticket);
	if (offer->state == OFFER_QUARANTINED || lender_offer_reserved_for(offer)[0]) {
		body->flags |= WIRE_OFFER_SET_ASIDE;
	} else if (first && offer->state == OFFER_FREE) {
		body->flags |= WIRE_OFFER_BUSY;
		strscpy(body->holder, first->peer->name);
		if (first->peer == peer)
			body->turn = cpu_to_le64(first->ticket);
	}
}

/* NULL stands for any peer, and zero for any ticket. Return whether there was a claim. */
static bool drop_claims(struct lender_offer *offer, struct ntb_map_peer *peer, u64 ticket)
{
	struct claim *claim, *next;
	bool dropped = false;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry_safe(claim, next, &offer->queue, node) {
		if ((peer && claim->peer != peer) || (ticket && claim->ticket != ticket))
			continue;
		list_del(&claim->node);
		kfree(claim);
		dropped = true;
	}
	return dropped;
}

void lender_queue_clear(struct lender_offer *offer)
{
	drop_claims(offer, NULL, 0);
}

/* Drop a lease's claims on all offers, or with no @ticket all of the peer's. */
void lender_queues_leave(struct ntb_map_peer *peer, u64 ticket)
{
	struct lender_offer *offer;

	list_for_each_entry(offer, &lender_offers, node)
		if (drop_claims(offer, peer, ticket) && offer->state == OFFER_FREE)
			lender_announce(offer);
}

static struct claim *find_or_add(struct lender_offer *offer, struct ntb_map_peer *peer, u64 ticket,
				 bool *added)
{
	unsigned int count = 0;
	struct claim *claim;

	list_for_each_entry(claim, &offer->queue, node) {
		if (claim->peer == peer && claim->ticket == ticket)
			return claim;
		count += claim->peer == peer;
	}
	if (count >= WIRE_CLAIMS_MAX)
		return ERR_PTR(-ENOSPC);

	claim = kzalloc(sizeof(*claim), GFP_KERNEL);
	if (!claim)
		return ERR_PTR(-ENOMEM);
	claim->peer = peer;
	claim->ticket = ticket;
	INIT_LIST_HEAD(&claim->node);
	*added = true;
	return claim;
}

static int set_claim(struct lender_offer *offer, struct ntb_map_peer *peer, u64 ticket, bool firm,
		     struct smartio_error *error)
{
	struct claim *first = first_claim(offer), *claim;
	bool added = false;

	if (firm && (offer->state != OFFER_FREE || offer->keeper.name[0]))
		return smartio_fail(error, -EBUSY, NOT_FREE);
	if (firm && first && stays_ahead(first, peer, ticket))
		return kept_for(first, error);

	claim = find_or_add(offer, peer, ticket, &added);
	if (claim == ERR_PTR(-ENOSPC))
		return smartio_fail(error, -ENOSPC, LINE_FULL, WIRE_CLAIMS_MAX);
	if (IS_ERR(claim))
		return PTR_ERR(claim);

	list_del(&claim->node);
	claim->firm = firm;
	enqueue(offer, claim);
	last_ticket = wire_ticket_follow(last_ticket, ticket);
	if (added || first != first_claim(offer))
		lender_announce(offer);
	return 0;
}

int lender_queue_receive(struct ntb_map_peer *peer, const struct wire_claim *body,
			 struct smartio_error *error)
{
	struct lender_offer *offer = lender_offer_find(le64_to_cpu(body->address));
	u64 ticket = le64_to_cpu(body->ticket);

	if (!ticket || ticket == U64_MAX)
		return -EPROTO;
	if (body->kind > WIRE_CLAIM_NONE_AT_ALL)
		return -EOPNOTSUPP;
	if (body->kind == WIRE_CLAIM_NONE_AT_ALL) {
		lender_queues_leave(peer, ticket);
		return 0;
	}

	if (!offer || offer->closing || !lender_offer_allows(offer, peer))
		return smartio_fail(error, -ENODEV, NOT_OFFERED);
	if (body->kind != WIRE_CLAIM_NONE)
		return set_claim(offer, peer, ticket, body->kind == WIRE_CLAIM_FIRM, error);
	if (drop_claims(offer, peer, ticket) && offer->state == OFFER_FREE)
		lender_announce(offer);
	return 0;
}
