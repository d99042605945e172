// SPDX-License-Identifier: LGPL-2.1-or-later
/* Snapshots of links, offers and devices. */
#include <stdlib.h>
#include <string.h>

#include "core/netlink.h"

static int compare(const void *a, const void *b)
{
	const struct family *family = ((const struct record *)a)->family;
	int order = 0;

	for (size_t i = 0; !order && i < ARRAY_SIZE(family->sort_attrs); i++) {
		const char *left = sio_string(a, family->sort_attrs[i]);
		const char *right = sio_string(b, family->sort_attrs[i]);

		order = strcmp(left ? left : "", right ? right : "");
	}
	return order;
}

static int dump(struct smartio_ctx *ctx, const struct family *family, struct smartio_list **list)
{
	int err = sio_query(ctx, family, family->get_cmd, NLM_F_DUMP, list);

	if (!err && (*list)->count)
		qsort((*list)->records, (*list)->count, sizeof(struct record), compare);
	return err;
}

int smartio_list_links(struct smartio_ctx *ctx, struct smartio_list **list)
{
	return dump(ctx, &sio_links, list);
}

int smartio_list_offers(struct smartio_ctx *ctx, struct smartio_list **list)
{
	return dump(ctx, &sio_offers, list);
}

int smartio_list_devices(struct smartio_ctx *ctx, struct smartio_list **list)
{
	return dump(ctx, &sio_devices, list);
}

size_t smartio_list_get_count(const struct smartio_list *list)
{
	return list->count;
}

static const void *entry(const struct smartio_list *list, size_t index, const struct family *family)
{
	return index < list->count ? sio_record_as(&list->records[index], family) : NULL;
}

/* The entry after @record, or the first. */
const void *sio_list_next(const struct smartio_list *list, const void *record)
{
	size_t index = record ? (const struct record *)record - list->records + 1 : 0;

	return list && index < list->count ? &list->records[index] : NULL;
}

const struct smartio_link *smartio_list_get_link(const struct smartio_list *list, size_t index)
{
	return entry(list, index, &sio_links);
}

const struct smartio_offer *smartio_list_get_offer(const struct smartio_list *list, size_t index)
{
	return entry(list, index, &sio_offers);
}

const struct smartio_device *smartio_list_get_device(const struct smartio_list *list, size_t index)
{
	return entry(list, index, &sio_devices);
}

const struct smartio_offer *sio_find_offer(const struct smartio_list *offers, const char *address)
{
	sio_for_each_offer(offer, offers)
		if (!strcmp(smartio_offer_get_address(offer), address))
			return offer;
	return NULL;
}

const struct smartio_device *sio_find_device(const struct smartio_list *devices, const char *node,
					     const char *address)
{
	sio_for_each_device(device, devices)
		if (!strcmp(smartio_device_get_address(device), address) &&
		    !strcmp(smartio_device_get_node(device), node))
			return device;
	return NULL;
}
