// SPDX-License-Identifier: LGPL-2.1-or-later
/* Whether a device or a node is the one that a section means. */
#include <string.h>
#include <strings.h>

#include "config/config.h"

void sio_identify_offer(const struct smartio_offer *offer, struct identity *identity)
{
	sio_copy(identity->address, sizeof(identity->address), smartio_offer_get_address(offer));
	sio_format_id(identity->id, smartio_offer_get_vendor_id(offer),
		      smartio_offer_get_device_id(offer));
	sio_copy(identity->serial, sizeof(identity->serial), smartio_offer_get_serial(offer));
}

/* An address chooses the device, and pins check it. Without one, the pins choose. */
bool sio_may_fit(const struct smartio_config_section *section, const struct identity *identity)
{
	if (section->values[KEY_ADDRESS])
		return !strcmp(section->values[KEY_ADDRESS], identity->address);
	return !strcmp(section->values[KEY_ID], identity->id);
}

/* Returns 0, -ENXIO for another device, or -ENODATA if that cannot be told. */
int sio_check_pins(struct smartio_ctx *ctx, const struct smartio_config_section *section,
		   const struct identity *identity)
{
	const char *id = section->values[KEY_ID], *serial = section->values[KEY_SERIAL];

	if (id && strcmp(id, identity->id) != 0)
		return sio_fail(ctx, -ENXIO,
				"%s has the ID %s, not %s; if the device has moved, correct or remove address",
				identity->address, identity->id, id);
	if (serial && !*identity->serial)
		return sio_fail(ctx, -ENODATA,
				"%s gives no serial number to compare with %s; remove serial, and name it by address",
				identity->address, serial);
	if (serial && strcasecmp(serial, identity->serial) != 0)
		return sio_fail(ctx, -ENXIO,
				"%s has the serial number %s, not %s; if the device has moved, correct or remove address",
				identity->address, identity->serial, serial);
	return 0;
}

/*
 * The kernel tells Node1 from node1, and people do not. This gives a name as
 * its peer spells it, or NULL if no link has led there. @links may be NULL.
 */
const char *sio_spelling(const struct smartio_list *links, const char *node)
{
	const char *found = NULL;

	for (size_t i = 0; links && i < smartio_list_get_count(links); i++) {
		const char *peer = smartio_link_get_node(smartio_list_get_link(links, i));

		if (peer && !strcmp(peer, node))
			return peer;
		if (peer && !strcasecmp(peer, node))
			found = peer;
	}
	return found;
}

static int check_named(struct smartio_ctx *ctx, const struct smartio_list *links, const char *own,
		       const char *text)
{
	char copy[VALUE_SIZE], *rest;
	int err = 0;

	sio_copy(copy, sizeof(copy), text);
	for (char *word = strtok_r(copy, ", ", &rest); !err && word;
	     word = strtok_r(NULL, ", ", &rest)) {
		const char *node = strchr(word, '=') ? strchr(word, '=') + 1 : word;

		err = strcasecmp(node, own) != 0 ? sio_check_peer(ctx, links, node) : 0;
	}
	return err;
}

/* A [lend] section whose offer is made does not hold while a node that it names is unknown. */
void sio_doubt_nodes(struct smartio_config_section *section)
{
	char own[SMARTIO_NODE_SIZE], offer[MESSAGE_SIZE];
	struct smartio_list *links = NULL;
	struct smartio_ctx ctx = {};

	if (section->state != SMARTIO_CONFIG_DONE ||
	    (!section->values[KEY_TO] && !section->values[KEY_NAMESPACE]) ||
	    smartio_node_name(&ctx, own) || smartio_list_links(&ctx, &links))
		return;
	if (check_named(&ctx, links, own, section->values[KEY_TO]) ||
	    check_named(&ctx, links, own, section->values[KEY_NAMESPACE])) {
		sio_copy(offer, sizeof(offer), section->message);
		sio_report(section, SMARTIO_CONFIG_WAITING, "%s, but %s", offer, ctx.error);
		section->doubted = true;
	}
	smartio_list_free(links);
}

static bool is_node(const char *name, const char *node)
{
	return name && (!node || !strcmp(name, node));
}

/* Whether a loan runs to or from @node, or with NULL any node. */
bool sio_has_loans(const char *node)
{
	struct smartio_list *offers = NULL, *devices = NULL;
	struct smartio_ctx quiet = {};
	bool found = false;

	smartio_list_offers(&quiet, &offers);
	sio_for_each_offer(offer, offers) {
		if (smartio_offer_get_state(offer) == SMARTIO_OFFER_RESERVED)
			continue;
		for (size_t n = 0; smartio_offer_get_borrower(offer, n); n++)
			found |= is_node(smartio_offer_get_borrower(offer, n), node);
	}
	smartio_list_devices(&quiet, &devices);
	sio_for_each_device(device, devices)
		if (smartio_device_get_local_address(device))
			found |= is_node(smartio_device_get_node(device), node);
	smartio_list_free(offers);
	smartio_list_free(devices);
	return found;
}
