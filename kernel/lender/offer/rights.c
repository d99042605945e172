// SPDX-License-Identifier: GPL-2.0
/* Who may see an offer, and for whom it is reserved. */
#include "loan/loan.h"

static bool right_is_for(struct lender_right *right, struct ntb_map_peer *peer)
{
	lockdep_assert_held(&lender_lock);
	if (strcmp(right->name, peer->name))
		return false;
	if (!right->pinned)
		right->bundle = peer->bundle;
	right->pinned = true;
	return right->bundle == peer->bundle;
}

bool lender_offer_allows(struct lender_offer *offer, struct ntb_map_peer *peer)
{
	unsigned int i;

	for (i = 0; i < offer->allowed_count; i++)
		if (right_is_for(&offer->allowed[i], peer))
			return true;
	return !offer->allowed_count;
}

struct lender_member *lender_member_find(struct lender_offer *offer, const char *name)
{
	struct lender_member *member;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(member, &offer->members, node)
		if (!strcmp(member->name, name))
			return member;
	return NULL;
}

/* Unless it is one already. */
int lender_member_add(struct lender_offer *offer, const char *name, struct smartio_error *error)
{
	struct lender_member *member;

	if (lender_member_find(offer, name))
		return 0;
	if (list_count_nodes(&offer->members) == LENDER_MEMBERS_MAX)
		return smartio_fail(error, -ENOSPC, TOO_MANY_MEMBERS, LENDER_MEMBERS_MAX);
	member = kzalloc(sizeof(*member), GFP_KERNEL);
	if (!member)
		return -ENOMEM;
	strscpy(member->name, name);
	list_add_tail(&member->node, &offer->members);
	return 0;
}

void lender_members_free(struct lender_offer *offer)
{
	struct lender_member *member, *next;

	list_for_each_entry_safe(member, next, &offer->members, node)
		kfree(member);
}

bool lender_offer_is_reserved_for_other(struct lender_offer *offer, struct ntb_map_peer *peer)
{
	return offer->reservation.name[0] && !right_is_for(&offer->reservation, peer);
}

/* NULL ends the reservation. */
void lender_offer_reserve(struct lender_offer *offer, struct ntb_map_peer *peer)
{
	lockdep_assert_held(&lender_lock);
	offer->reservation = (struct lender_right){};
	if (!peer)
		return;
	strscpy(offer->reservation.name, peer->name);
	offer->reservation.bundle = peer->bundle;
	offer->reservation.pinned = true;
}

/* The node that has the loan or the reservation, or an empty string. */
const char *lender_offer_holder(const struct lender_offer *offer)
{
	lockdep_assert_held(&lender_lock);
	if (offer->home)
		return offer->home->name;
	return offer->loan ? offer->loan->core.name : offer->reservation.name;
}

/* For whom it would be reserved if this node crashed now, or an empty string. */
const char *lender_offer_reserved_for(const struct lender_offer *offer)
{
	lockdep_assert_held(&lender_lock);
	return offer->loan && offer->loan->persistent ? offer->loan->core.name :
	       offer->reservation.name;
}
