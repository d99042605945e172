// SPDX-License-Identifier: LGPL-2.1-or-later
/* The device nodes, disks and interfaces of a function. */
#include <libudev.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/nodes.h"

#define SETTLE_POLL_US	50000
#define SETTLE_POLLS	100

#define BASE_CLASS_STORAGE	0x01
#define BASE_CLASS_NETWORK	0x02

struct scan {
	struct udev *udev;
	const struct names *locals;
	struct names items[LEASE_ITEMS];
	bool udev_runs;
	bool unfinished;	/* udev may yet rename something, or change its owner. */
	bool no_memory;
};

/* A name that is there already is not added again. */
bool sio_names_add(struct names *names, const char *name)
{
	char **grown;

	for (size_t i = 0; i < names->count; i++)
		if (!strcmp(names->names[i], name))
			return true;
	grown = reallocarray(names->names, names->count + 1, sizeof(*grown));
	if (!grown)
		return false;
	names->names = grown;
	grown[names->count] = strdup(name);
	return grown[names->count] && ++names->count;
}

void sio_names_clear(struct names *names)
{
	for (size_t i = 0; i < names->count; i++)
		free(names->names[i]);
	free(names->names);
	*names = (struct names){};
}

void sio_items_clear(struct names items[LEASE_ITEMS])
{
	for (size_t item = 0; item < LEASE_ITEMS; item++)
		sio_names_clear(&items[item]);
}

static void note(struct scan *scan, enum smartio_lease_item item, const char *name)
{
	scan->no_memory |= !sio_names_add(&scan->items[item], name);
}

static bool equal(const char *text, const char *other)
{
	return text && !strcmp(text, other);
}

static void add_device(struct scan *scan, const char *path)
{
	struct udev_device *device = udev_device_new_from_syspath(scan->udev, path);
	const char *node = device ? udev_device_get_devnode(device) : NULL;

	if (!device)
		return;
	if (node)
		note(scan, SMARTIO_LEASE_DEVICE_NODE, node);
	if (node && equal(udev_device_get_devtype(device), "disk"))
		note(scan, SMARTIO_LEASE_DISK, node);
	if (equal(udev_device_get_subsystem(device), "net"))
		note(scan, SMARTIO_LEASE_INTERFACE, udev_device_get_sysname(device));
	scan->unfinished |= scan->udev_runs && !udev_device_get_is_initialized(device);
	udev_device_unref(device);
}

static void add_if_below(struct scan *scan, const char *link)
{
	char target[PATH_MAX] = "", step[SMARTIO_ADDRESS_SIZE + 2];

	if (readlink(link, target, sizeof(target) - 1) <= 0)
		return;
	for (size_t i = 0; i < scan->locals->count; i++) {
		snprintf(step, sizeof(step), "/%s/", scan->locals->names[i]);
		if (strstr(target, step))
			add_device(scan, link);
	}
}

static void visit(struct scan *scan, void (*add)(struct scan *scan, const char *path),
		  const char *start, const char *middle, const char *end)
{
	glob_t found;

	if (sio_glob(&found, "%s%s%s", start, middle, end)) {
		scan->no_memory = true;
		return;
	}
	for (size_t i = 0; i < found.gl_pathc; i++)
		add(scan, found.gl_pathv[i]);
	globfree(&found);
}

/* A multipath namespace's nodes belong to its subsystem, not to the function. */
static void add_multipath(struct scan *scan, const char *path)
{
	char subsystem[16], namespace[16], name[40];

	if (sscanf(basename(path), "nvme%15[0-9]c%*[0-9]n%15[0-9]", subsystem, namespace) != 2)
		return;
	snprintf(name, sizeof(name), "%sn%s", subsystem, namespace);
	visit(scan, add_device, "/sys/class/block/nvme", name, "");
	visit(scan, add_device, "/sys/class/block/nvme", name, "p*");
	visit(scan, add_device, "/sys/class/nvme-generic/ng", name, "");
}

/* The host's lists are long, so they are read once for all functions. */
static void look(struct scan *scan)
{
	char **local, **end = scan->locals->names + scan->locals->count, group[16];
	bool has_function = false;

	sio_items_clear(scan->items);
	scan->unfinished = false;
	for (local = scan->locals->names; local < end; local++) {
		if (sio_is_disk(*local)) {
			visit(scan, add_device, "/sys/class/block/", basename(*local), "");
			visit(scan, add_device, "/sys/class/block/", basename(*local), "p*");
		} else {
			visit(scan, add_multipath, PCI_DEVICES "/", *local, "/nvme/*/nvme*c*n*");
			has_function = true;
		}
	}
	if (!has_function)
		return;
	visit(scan, add_if_below, "/sys/class/block", "/*", "");
	visit(scan, add_if_below, "/sys/dev/char", "/*", "");
	visit(scan, add_if_below, "/sys/class/net", "/*", "");
	for (local = scan->locals->names; local < end; local++)
		if (sio_link_name(group, sizeof(group), PCI_DEVICES "/%s/iommu_group", *local))
			visit(scan, add_device, "/sys/class/vfio/", group, "");
}

/* Whether there is what such a device usually has. Its driver may add that after its probe. */
static bool looks_complete(const struct scan *scan, const char *driver)
{
	size_t interfaces = scan->items[SMARTIO_LEASE_INTERFACE].count;
	size_t nodes = scan->items[SMARTIO_LEASE_DEVICE_NODE].count;
	uint32_t base_class = sio_pci_number(*scan->locals->names, "class") >> 16;

	if (!*driver || sio_is_vfio(driver))
		return true;
	if (base_class == BASE_CLASS_STORAGE)
		return scan->items[SMARTIO_LEASE_DISK].count;
	if (base_class == BASE_CLASS_NETWORK || !strcmp(driver, "virtio-pci"))
		return nodes || interfaces;
	return true;
}

static void settle(struct scan *scan)
{
	const char *address = *scan->locals->names;
	char driver[DRIVER_SIZE];
	size_t before = SIZE_MAX;

	/* This fails, but only after a probe that is under way has finished. */
	if (sio_driver_of(address, driver))
		sio_write(address, PCI_DRIVERS "/%s/bind", driver);

	for (int polls = SETTLE_POLLS; polls && !scan->no_memory; polls--) {
		look(scan);
		if (scan->items[SMARTIO_LEASE_DEVICE_NODE].count == before && !scan->unfinished &&
		    looks_complete(scan, driver))
			return;
		before = scan->items[SMARTIO_LEASE_DEVICE_NODE].count;
		usleep(SETTLE_POLL_US);
	}
}

static int gather(struct smartio_ctx *ctx, struct scan *scan, void (*fill)(struct scan *scan),
		  struct names items[LEASE_ITEMS])
{
	scan->udev = udev_new();
	scan->no_memory = !scan->udev;
	if (scan->udev)
		fill(scan);
	for (size_t item = 0; item < LEASE_ITEMS; item++)
		for (size_t i = 0; i < scan->items[item].count; i++)
			scan->no_memory |= !sio_names_add(&items[item], scan->items[item].names[i]);
	sio_items_clear(scan->items);
	udev_unref(scan->udev);
	return scan->no_memory ? sio_no_memory(ctx) : 0;
}

/* Adds the nodes and interfaces that the devices have now to @items. */
int sio_nodes_look_all(struct smartio_ctx *ctx, const struct names *locals,
		       struct names items[LEASE_ITEMS])
{
	struct scan scan = { .locals = locals };

	return locals->count ? gather(ctx, &scan, look, items) : 0;
}

int sio_nodes_look(struct smartio_ctx *ctx, const char *local, struct names items[LEASE_ITEMS])
{
	return sio_nodes_look_all(ctx, ONE_NAME(local), items);
}

/* The same for a function that has just got its driver, once they are there. */
int sio_nodes_await(struct smartio_ctx *ctx, const char *address, struct names items[LEASE_ITEMS])
{
	struct scan scan = {
		.locals = ONE_NAME(address), .udev_runs = sio_exists("/run/udev/control")
	};

	return gather(ctx, &scan, settle, items);
}

/* Without memory, as many as can be. */
size_t sio_count_disks(const char *address)
{
	struct names items[LEASE_ITEMS] = {};
	struct smartio_ctx quiet = {};
	size_t count = sio_nodes_look(&quiet, address, items) ? SIZE_MAX :
								items[SMARTIO_LEASE_DISK].count;

	sio_items_clear(items);
	return count;
}
