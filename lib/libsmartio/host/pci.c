// SPDX-License-Identifier: LGPL-2.1-or-later
/* What sysfs says of a PCI function. libpci would do, but it exits on errors. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/pci.h"

/* The kernel's IORESOURCE_* flags, which the resource attribute shows. */
#define RESOURCE_IO	0x100
#define RESOURCE_MEM	0x200
#define RESOURCE_UNSET	0x20000000

void sio_pci_bars(const char *address, struct bars *bars)
{
	char text[1024], *next = text;
	uint64_t types = 0;

	*bars = (struct bars){ .unassigned = -1 };
	sio_read(text, sizeof(text), PCI_DEVICES "/%s/resource", address);
	for (int bar = 0; bar < BAR_COUNT; bar++) {
		uint64_t start = strtoull(next, &next, 16);
		uint64_t end = strtoull(next, &next, 16);
		uint64_t flags = strtoull(next, &next, 16);

		if (flags & RESOURCE_MEM && end)
			bars->memory[bar] = end - start + 1;
		if (bar == BAR_COUNT - 1)
			break;
		if (flags & RESOURCE_MEM && end >= bars->end)
			bars->end = end + 1;
		types |= flags & (RESOURCE_IO | RESOURCE_MEM);
		if (flags & RESOURCE_MEM && (!start || flags & RESOURCE_UNSET))
			bars->unassigned = bar;
	}
	bars->only_ports = types == RESOURCE_IO;
}

static bool real_path(const char *address, const char *below, char real[PATH_MAX])
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), PCI_DEVICES "/%s/%s", address, below);
	return realpath(path, real);
}

/* The bridge above a function, if any. @parent may be @address. */
bool sio_pci_parent(const char *address, char parent[SMARTIO_ADDRESS_SIZE])
{
	char real[PATH_MAX];

	return real_path(address, "..", real) && sio_scan_address(basename(real), parent);
}

/* The directory of a function's root bus, such as /sys/devices/pci0000:00. */
bool sio_pci_root(const char *address, char root[PATH_MAX])
{
	char top[SMARTIO_ADDRESS_SIZE];

	sio_copy(top, sizeof(top), address);
	while (sio_pci_parent(top, top))
		continue;
	return real_path(top, "..", root);
}

bool sio_pci_same_bus(const char *address, const char *other)
{
	return !strncmp(address, other, strrchr(address, ':') - address + 1);
}

bool sio_pci_same_group(const char *address, const char *other)
{
	return sio_exists(PCI_DEVICES "/%s/iommu_group/devices/%s", address, other);
}

/* The first function on a bus lists a bus reset, since it was alone when the kernel asked. */
bool sio_pci_resets_alone(const char *address)
{
	char methods[128], *next = methods, *method;
	glob_t neighbours;
	bool alone;

	sio_read(methods, sizeof(methods), PCI_DEVICES "/%s/reset_method", address);
	if (!*methods)
		return false;
	while ((method = strsep(&next, " ")))
		if (!strstr(method, "bus"))
			return true;
	if (sio_glob(&neighbours, PCI_DEVICES "/%s/../*:??:??.?", address))
		return false;
	alone = neighbours.gl_pathc == 1;
	globfree(&neighbours);
	return alone;
}

/* Whether its slot is alone below a bridge, with no VF, and has a function that lacks a reset. */
bool sio_pci_resets_as_card(const char *address)
{
	char bridge[SMARTIO_ADDRESS_SIZE];
	bool one_slot = true, lacks = false;
	glob_t below;

	if (!sio_pci_parent(address, bridge) ||
	    sio_glob(&below, PCI_DEVICES "/%s/*:??:??.?", bridge))
		return false;
	for (size_t i = 0; i < below.gl_pathc; i++) {
		const char *other = basename(below.gl_pathv[i]);

		one_slot &= !strncmp(address, other, strlen(address) - 1) &&
			    !sio_exists(PCI_DEVICES "/%s/physfn", other);
		lacks |= !sio_pci_resets_alone(other);
	}
	globfree(&below);
	return one_slot && lacks;
}

/* Some kernels ask the firmware for a function's IOMMU only when a driver first probes it. */
bool sio_awaits_group(const char *address)
{
	return !sio_exists(PCI_DEVICES "/%s/iommu_group", address) &&
	       !sio_exists(PCI_DEVICES "/%s/driver", address);
}
