// SPDX-License-Identifier: LGPL-2.1-or-later
/* This node's own offers, described as devices, so that its jobs can treat all lenders alike. */
#include <string.h>

#include "core/netlink.h"

#define FROM(name)	SMARTIO_LEND_A_OFFER_##name
#define TO(name)	SMARTIO_BORROW_A_DEVICE_##name

static const struct {
	int from, to;
} alike[] = {
	{ FROM(ADDRESS), TO(ADDRESS) }, { FROM(VENDOR_ID), TO(VENDOR_ID) },
	{ FROM(DEVICE_ID), TO(DEVICE_ID) }, { FROM(CLASS), TO(CLASS) }, { FROM(GROUP), TO(GROUP) },
	{ FROM(SERIAL), TO(SERIAL) }, { FROM(STORAGE), TO(STORAGE) }, { FROM(LEASE), TO(LEASE) },
	{ FROM(TURN), TO(TURN) }, { FROM(WITHHELD), TO(WITHHELD) },
	{ FROM(DRAINING), TO(DRAINING) },
};

static enum smartio_device_state state_of(const struct smartio_offer *offer)
{
	if (sio_has(offer, FROM(LEASE)))
		return SMARTIO_DEVICE_BORROWED;
	return sio_has(offer, FROM(TURN)) && !sio_number(offer, FROM(TURN)) ?
	       SMARTIO_DEVICE_AVAILABLE : SMARTIO_DEVICE_BUSY;
}

static bool add(struct smartio_list *devices, const struct smartio_offer *offer, const char *node)
{
	struct nl_msg *msg = sio_request(&sio_devices, SMARTIO_BORROW_CMD_DEVICE_GET);
	bool ok = msg && sio_put_text(msg, TO(NODE), node) &&
		  !nla_put_u32(msg, TO(STATE), state_of(offer)) &&
		  sio_put_flag(msg, TO(ERASE), smartio_offer_get_erase(offer) &&
			       smartio_offer_get_class(offer) == CLASS_NVME);

	if (ok && state_of(offer) == SMARTIO_DEVICE_BORROWED)
		ok = sio_put_text(msg, TO(LOCAL_ADDRESS), smartio_offer_get_address(offer));
	for (size_t i = 0; ok && i < ARRAY_SIZE(alike); i++) {
		struct nlattr *attr = nlmsg_find_attr(((const struct record *)offer)->message,
						      GENL_HDRLEN, alike[i].from);

		ok = !attr || !nla_put(msg, alike[i].to, nla_len(attr), nla_data(attr));
	}
	ok = ok && sio_list_add(devices, &sio_devices, nlmsg_hdr(msg));
	if (ok)
		devices->records[devices->count - 1].own = true;
	nlmsg_free(msg);
	return ok;
}

static bool allows(const struct smartio_offer *offer, const char *node)
{
	size_t i;

	for (i = 0; smartio_offer_get_allowed_node(offer, i); i++)
		if (!strcmp(smartio_offer_get_allowed_node(offer, i), node))
			return true;
	return !i;
}

/*
 * The peers' offers, and then this node's; with @for_others, even those that are not to itself.
 * The kernel lists a shared drive of this node's among the first.
 */
int sio_list_pool(struct smartio_ctx *ctx, bool for_others, struct smartio_list **devices)
{
	struct smartio_list *offers = NULL, *all = NULL;
	char node[SMARTIO_NODE_SIZE];
	int err = smartio_list_devices(ctx, &all);

	if (err)
		return err;
	err = smartio_list_offers(ctx, &offers);
	if (!err && offers->count)
		err = smartio_node_name(ctx, node);
	sio_for_each_offer(offer, offers)
		if (!err && !smartio_offer_get_shared(offer) &&
		    (for_others || allows(offer, node)) && !add(all, offer, node))
			err = sio_no_memory(ctx);
	smartio_list_free(offers);
	if (err && err != -ENOPKG) {
		smartio_list_free(all);
		return err;
	}
	*devices = all;
	return 0;
}

bool sio_is_own(const struct smartio_device *device)
{
	return ((const struct record *)device)->own;
}
