// SPDX-License-Identifier: LGPL-2.1-or-later
/* Device names, from udev's hardware database. */
#include <libudev.h>
#include <stdio.h>

#include "core/internal.h"

static const char *lookup(struct smartio_ctx *ctx, const char *key, uint32_t vendor_id,
			  uint32_t device_id, uint32_t class_code)
{
	struct udev_list_entry *entry;
	char modalias[80];

	if (!ctx->hwdb)
		ctx->hwdb = udev_hwdb_new(NULL);
	if (!ctx->hwdb)
		return NULL;

	snprintf(modalias, sizeof(modalias), "pci:v%08Xd%08Xsv00000000sd00000000bc%02Xsc%02Xi%02X",
		 vendor_id, device_id, class_code >> 16, class_code >> 8 & 0xff, class_code & 0xff);
	entry = udev_hwdb_get_properties_list_entry(ctx->hwdb, modalias, 0);
	entry = udev_list_entry_get_by_name(entry, key);
	return entry ? udev_list_entry_get_value(entry) : NULL;
}

const char *smartio_lookup_vendor(struct smartio_ctx *ctx, uint32_t vendor_id)
{
	return lookup(ctx, "ID_VENDOR_FROM_DATABASE", vendor_id, 0, 0);
}

const char *smartio_lookup_model(struct smartio_ctx *ctx, uint32_t vendor_id, uint32_t device_id)
{
	return lookup(ctx, "ID_MODEL_FROM_DATABASE", vendor_id, device_id, 0);
}

const char *smartio_lookup_class(struct smartio_ctx *ctx, uint32_t class_code)
{
	const char *name = lookup(ctx, "ID_PCI_SUBCLASS_FROM_DATABASE", 0, 0, class_code);

	return name ? name : lookup(ctx, "ID_PCI_CLASS_FROM_DATABASE", 0, 0, class_code);
}
