/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a borrowed function brings to this host, and to its containers. */
#ifndef SMARTIO_CDI_H
#define SMARTIO_CDI_H

#include <sys/types.h>

#include "host/nodes.h"

#define CDI_KIND	"smartio/device"
#define CDI_NAME_SIZE	(3 * SMARTIO_NODE_SIZE + SMARTIO_ADDRESS_SIZE)

/* items.c */
void sio_cdi_name(const struct smartio_device *device, char name[CDI_NAME_SIZE]);
int sio_device_items(struct smartio_ctx *ctx, const struct smartio_device *device, bool settle,
		     struct names items[LEASE_ITEMS]);

/* cdi.c */
void sio_refresh_cdi(struct smartio_ctx *ctx, const char *local);

/* host/containers.c */
void sio_find_containers(struct names *roots);
void sio_unplug_from_containers(const struct names *roots, const char *path, mode_t type,
				dev_t number);

#endif /* SMARTIO_CDI_H */
