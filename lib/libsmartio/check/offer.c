// SPDX-License-Identifier: LGPL-2.1-or-later
/* Whether a peer's device can be borrowed, and would get a driver. */
#include <stdio.h>
#include <string.h>

#include "check/check.h"

#define SHARING_MODULE	"smartio_nvme"

/* A link that is down keeps its last name, so one that is up comes first. */
const struct smartio_link *sio_link_to(const struct check_run *run, const char *node)
{
	const struct smartio_link *found = NULL;

	sio_for_each_link(link, run->links) {
		const char *name = smartio_link_get_node(link);

		if (name && !strcmp(name, node) &&
		    (!found || smartio_link_get_state(link) == SMARTIO_LINK_UP))
			found = link;
	}
	return found;
}

static void check_state(struct check_run *run, const struct smartio_device *device)
{
	const char *holder = smartio_device_get_holder(device);
	const char *node = smartio_device_get_node(device);

	switch (smartio_device_get_state(device)) {
	case SMARTIO_DEVICE_AVAILABLE:
		sio_ok(run, "available");
		break;
	case SMARTIO_DEVICE_BORROWED:
		sio_failed(run, "this host has it already; use it, or return it first");
		break;
	case SMARTIO_DEVICE_SUSPENDED:
		sio_failed(run,
			   "this host has it, but its loan is suspended, since %s; wait for it, or return it",
			   smartio_device_get_reason(device));
		break;
	case SMARTIO_DEVICE_LOST:
		sio_failed(run,
			   "its last loan is over, but %s has not let go; stop what uses the device",
			   holder ? holder : "its driver");
		break;
	default:
		if (holder)
			sio_failed(run,
				   "%s has it, or it is reserved for that node; return it there, or run smartio-lend reclaim %s on %s",
				   holder, smartio_device_get_address(device), node);
		else
			sio_failed(run, "its lender keeps it back; see smartio-lend list on %s",
				   node);
	}
}

/* An offer has no subsystem IDs, so a driver that goes by those is missed. */
static void check_driver(struct check_run *run, const struct smartio_device *device)
{
	uint32_t class_code = smartio_device_get_class(device);
	char alias[80], module[DRIVER_SIZE];

	snprintf(alias, sizeof(alias), "pci:v%08Xd%08Xsv00000000sd00000000bc%02Xsc%02Xi%02X",
		 smartio_device_get_vendor_id(device), smartio_device_get_device_id(device),
		 class_code >> 16, class_code >> 8 & 0xff, class_code & 0xff);
	if (sio_find_module(alias, module))
		sio_ok(run, "%s matches it", module);
	else
		sio_warning(run, "no module here matches its IDs, so it may stay without a driver; install one, or borrow it with --driver");
}

static void check_sharing_driver(struct check_run *run)
{
	char module[DRIVER_SIZE];

	if (sio_exists("/sys/module/" SHARING_MODULE) || sio_find_module(SHARING_MODULE, module))
		sio_ok(run, "it is shared, and " SHARING_MODULE " makes its disks");
	else
		sio_failed(run, "it is shared, and " SHARING_MODULE " is missing; install smartio-dkms");
}

void sio_check_offer(struct check_run *run, const char *node, const char *address)
{
	const struct smartio_link *link = sio_link_to(run, node);
	char name[SMARTIO_NODE_SIZE + SMARTIO_ADDRESS_SIZE];
	const struct smartio_device *device;
	struct smartio_list *devices;

	snprintf(name, sizeof(name), "%s/%s", node, address);
	sio_about(run, "offer", name);
	if (smartio_list_devices(run->ctx, &devices)) {
		sio_unknown(run, "%s", run->ctx->error);
		return;
	}

	device = sio_find_device(devices, node, address);
	if (device && smartio_device_get_shared(device)) {
		check_state(run, device);
		sio_about(run, "driver", name);
		check_sharing_driver(run);
	} else if (device) {
		check_state(run, device);
		sio_about(run, "driver", name);
		check_driver(run, device);
		sio_about(run, "bars", name);
		sio_unknown(run,
			    "only its lender knows whether they fit the window there; run smartio-lend check %s on %s",
			    address, node);
	} else if (!link) {
		sio_failed(run, "no link leads to a node called %s; see smartio-borrow links",
			   node);
	} else if (smartio_link_get_state(link) != SMARTIO_LINK_UP) {
		sio_unknown(run, "offers cross only a link that is up; bring the link up");
	} else {
		sio_failed(run,
			   "it is not offered to this host; on %s, run smartio-lend %s, with this host in any --to",
			   node, address);
	}
	smartio_list_free(devices);
}
