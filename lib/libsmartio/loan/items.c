// SPDX-License-Identifier: LGPL-2.1-or-later
/* The names that a borrowed function has on this host. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loan/cdi.h"

#define ALPHANUMERIC	"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct smartio_items {
	struct names all[LEASE_ITEMS];
};

/*
 * NODE-ADDRESS. A CDI name has few characters, and starts with a letter or digit. So any other
 * byte of the node's becomes _XX, and no two nodes get one name.
 */
void sio_cdi_name(const struct smartio_device *device, char name[CDI_NAME_SIZE])
{
	const char *node = smartio_device_get_node(device);
	int length = strchr(ALPHANUMERIC, *node) ? 0 : snprintf(name, CDI_NAME_SIZE, "x:");

	for (; *node; node++)
		length += snprintf(name + length, CDI_NAME_SIZE - length,
				   strchr(ALPHANUMERIC ".-", *node) ? "%c" : "_%02x",
				   (unsigned char)*node);
	snprintf(name + length, CDI_NAME_SIZE - length, "-%s", smartio_device_get_address(device));
}

static int add_shared(struct smartio_ctx *ctx, const struct smartio_device *device,
		      struct names items[LEASE_ITEMS])
{
	const char *control = smartio_device_get_control(device), *disk;
	int err = 0;

	for (size_t i = 0; !err && (disk = smartio_device_get_disk(device, i)); i++)
		err = sio_names_add(&items[SMARTIO_LEASE_DISK], disk) ?
		      sio_nodes_look(ctx, disk, items) : sio_no_memory(ctx);
	if (!err && control && !sio_names_add(&items[SMARTIO_LEASE_DEVICE_NODE], control))
		return sio_no_memory(ctx);
	return err;
}

/* Adds a held function's nodes, disks, interfaces and CDI name. */
int sio_device_items(struct smartio_ctx *ctx, const struct smartio_device *device, bool settle,
		     struct names items[LEASE_ITEMS])
{
	const char *local = smartio_device_get_local_address(device);
	char name[sizeof(CDI_KIND) + CDI_NAME_SIZE] = CDI_KIND "=";

	sio_cdi_name(device, name + strlen(name));
	if (!sio_names_add(&items[SMARTIO_LEASE_CDI_DEVICE], name))
		return sio_no_memory(ctx);
	if (smartio_device_get_shared(device))
		return add_shared(ctx, device, items);
	return settle ? sio_nodes_await(ctx, local, items) : sio_nodes_look(ctx, local, items);
}

static int fill(struct smartio_ctx *ctx, const struct smartio_device *device,
		struct names items[LEASE_ITEMS])
{
	const char *local = smartio_device_get_local_address(device);
	char remote[REMOTE_SIZE];
	int err;

	if (!local)
		return 0;
	sio_remote_name(device, remote);
	if (!sio_names_add(&items[SMARTIO_LEASE_DEVICE], remote) ||
	    !sio_names_add(&items[SMARTIO_LEASE_LOCAL_ADDRESS], local))
		return sio_no_memory(ctx);
	err = sio_device_items(ctx, device, false, items);
	if (!sio_is_held(device))
		sio_names_clear(&items[SMARTIO_LEASE_CDI_DEVICE]);
	return err;
}

int smartio_items_new(struct smartio_ctx *ctx, const struct smartio_device *device,
		      struct smartio_items **items)
{
	struct smartio_items *new = calloc(1, sizeof(*new));
	int err = new ? fill(ctx, device, new->all) : sio_no_memory(ctx);

	if (err)
		smartio_items_free(new);
	else
		*items = new;
	return err;
}

void smartio_items_free(struct smartio_items *items)
{
	if (items)
		sio_items_clear(items->all);
	free(items);
}

const char *smartio_items_get(const struct smartio_items *items, enum smartio_lease_item item,
			      size_t index)
{
	return sio_item(items->all, item, index);
}
