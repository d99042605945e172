// SPDX-License-Identifier: LGPL-2.1-or-later
/* Finding a peer by its name and its device by a serial number, or saying what there is instead. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/internal.h"

#define SERIAL_MARK	"/serial="

/* For a message. What does not fit is left out. */
void sio_list_word(char list[MESSAGE_SIZE], const char *word)
{
	size_t length = strlen(list);

	if (length < MESSAGE_SIZE / 4)
		snprintf(list + length, MESSAGE_SIZE - length, "%s%s", length ? ", " : "", word);
	else if (list[length - 1] != '.')
		snprintf(list + length, MESSAGE_SIZE - length, ", ...");
}

/* Returns 0 if a link has led to @node, however its name is capitalised, or else -ENXIO. */
int sio_check_peer(struct smartio_ctx *ctx, const struct smartio_list *links, const char *node)
{
	char known[MESSAGE_SIZE] = "";
	const char *last = "";
	bool unanswered = false;

	sio_for_each_link(link, links) {
		const char *peer = smartio_link_get_node(link);

		if (peer && !strcasecmp(peer, node))
			return 0;
		unanswered |= !peer;
		if (peer && strcmp(peer, last) != 0)
			sio_list_word(known, peer);
		last = peer ? peer : last;
	}
	if (!*known)
		return sio_fail(ctx, -ENXIO, "%s is away, as are all peers; see smartio-borrow links",
				node);
	return sio_fail(ctx, -ENXIO, "no link leads to a node called %s, only to %s; %s", node, known,
			unanswered ? "correct the name, unless it is behind a link that has not come up" :
				     "correct the name");
}

static int no_such_serial(struct smartio_ctx *ctx, const char *node, const char *known)
{
	struct smartio_list *links;
	int err;

	if (*known)
		return sio_fail(ctx, -ENODEV, "%s offers no device with that serial number, only %s",
				node, known);
	err = smartio_list_links(ctx, &links);
	if (err)
		return err;
	err = sio_check_peer(ctx, links, node);
	smartio_list_free(links);
	return err ? -ENODEV : sio_fail(ctx, -ENODEV,
					"%s offers no device with a serial number; see smartio-borrow list",
					node);
}

static int find_serial(struct smartio_ctx *ctx, const struct smartio_list *devices,
		       const char *node, const char *wanted, char address[SMARTIO_ADDRESS_SIZE])
{
	const struct smartio_device *found = NULL;
	char known[MESSAGE_SIZE] = "";

	sio_for_each_device(device, devices) {
		const char *serial = smartio_device_get_serial(device);

		if (!serial || strcmp(smartio_device_get_node(device), node) != 0)
			continue;
		if (strcasecmp(serial, wanted) != 0)
			sio_list_word(known, serial);
		else if (!found)
			found = device;
		else if (!sio_same_group(found, device))
			return sio_fail(ctx, -ENOTUNIQ,
					"both %s and %s have that serial number; name one by its address",
					smartio_device_get_address(found),
					smartio_device_get_address(device));
	}
	if (!found)
		return no_such_serial(ctx, node, known);
	sio_copy(address, SMARTIO_ADDRESS_SIZE, smartio_device_get_address(found));
	return 0;
}

int smartio_resolve_remote(struct smartio_ctx *ctx, const char *text,
			   char node[SMARTIO_NODE_SIZE], char address[SMARTIO_ADDRESS_SIZE])
{
	const char *mark = strstr(text, SERIAL_MARK);
	struct smartio_list *devices = NULL;
	int err;

	if (!mark)
		return smartio_parse_remote(ctx, text, node, address);
	if (mark == text || mark - text >= SMARTIO_NODE_SIZE || !mark[strlen(SERIAL_MARK)])
		return sio_fail(ctx, -EINVAL,
				"%s: not a node and a serial number; write NODE/serial=SERIAL", text);
	snprintf(node, SMARTIO_NODE_SIZE, "%.*s", (int)(mark - text), text);
	err = sio_list_pool(ctx, false, &devices);
	if (!err)
		err = find_serial(ctx, devices, node, mark + strlen(SERIAL_MARK), address);
	smartio_list_free(devices);
	return sio_blame(ctx, err, text);
}
