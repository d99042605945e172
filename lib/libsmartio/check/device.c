// SPDX-License-Identifier: LGPL-2.1-or-later
/* Whether a local device, with the rest of its IOMMU group, can be lent. */
#include <linux/virtio_config.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/check.h"
#include "loan/lend.h"

#define BASE_CLASS_BRIDGE	0x06
#define VIRTIO_VENDOR_ID	0x1af4
#define VIRTIO_FIRST_ID		0x1000
#define VIRTIO_LAST_ID		0x107f

#define CHOOSE_ANOTHER		"choose another device"

/* Fails, with the cause and the remedy, for a function that nothing makes lendable. */
static int check_kind(struct smartio_ctx *ctx, const char *address)
{
	if (sio_is_ntb(address))
		return sio_fail(ctx, -EINVAL, "it is an NTB, which carries loans; " CHOOSE_ANOTHER);
	if (sio_pci_number(address, "class") >> 16 == BASE_CLASS_BRIDGE)
		return sio_fail(ctx, -EINVAL, "it is a bridge; choose a device behind it");
	if (sio_exists(PCI_DEVICES "/%s/smartio_origin", address))
		return sio_fail(ctx, -EINVAL,
				"it is itself borrowed; return it, and borrow it from its own host");
	return 0;
}

static int check_resources(struct smartio_ctx *ctx, const char *address)
{
	unsigned long vfs = sio_pci_number(address, "sriov_numvfs");
	struct bars bars;

	sio_pci_bars(address, &bars);
	if (vfs)
		return sio_fail(ctx, -EBUSY,
				"it has virtual functions enabled; lend those, or write 0 to "
				PCI_DEVICES "/%s/sriov_numvfs", address);
	if (bars.only_ports)
		return sio_fail(ctx, -EOPNOTSUPP,
				"it has only I/O-port BARs, which cannot cross an NTB; " CHOOSE_ANOTHER);
	if (bars.unassigned >= 0)
		return sio_fail(ctx, -ENOSPC, "its BAR %d has no address; boot with pci=realloc",
				bars.unassigned);
	for (int bar = 0; bar < BAR_COUNT - 1; bar++)
		if (bars.memory[bar] & (bars.memory[bar] - 1))
			return sio_fail(ctx, -EOPNOTSUPP,
					"the size of its BAR %d is not a power of two; " CHOOSE_ANOTHER,
					bar);
	return 0;
}

/*
 * The kernel's dry run cannot see this, because it would have to touch registers
 * under the driver. What that driver has negotiated tells just as well.
 */
static void check_virtio(struct check_run *run, const char *address)
{
	unsigned long id = sio_pci_number(address, "device");
	char features[160] = "";
	glob_t drivers;

	if (sio_pci_number(address, "vendor") != VIRTIO_VENDOR_ID || id < VIRTIO_FIRST_ID ||
	    id > VIRTIO_LAST_ID)
		return;
	if (!sio_find(run, &drivers, PCI_DEVICES "/%s/virtio*/driver", address))
		return;
	if (drivers.gl_pathc)
		sio_read(features, sizeof(features), "%.*s/features",
			 (int)(strrchr(*drivers.gl_pathv, '/') - *drivers.gl_pathv),
			 *drivers.gl_pathv);
	globfree(&drivers);

	sio_about(run, "virtio", address);
	if (features[VIRTIO_F_ACCESS_PLATFORM] == '1')
		sio_ok(run, "its DMA goes through the IOMMU");
	else if (*features)
		sio_failed(run, "it lacks ACCESS_PLATFORM, so its DMA bypasses the IOMMU; in QEMU, give it iommu_platform=on,disable-legacy=on");
	else
		sio_unknown(run, "only its driver shows whether its DMA goes through the IOMMU; bind that, or let smartio-lend find out");
}

static void check_sibling(struct check_run *run, const char *address, const struct function *other)
{
	const char *tie = other->of_card ? "is reset with it" : "is in its group";
	const char *sibling = other->address;
	char driver[DRIVER_SIZE];

	if (!sio_pci_same_bus(address, sibling))
		sio_failed(run, "it shares its group with %s, on another bus; move it to a slot with ACS, or if it is behind Intel VMD, turn that off in the firmware",
			   sibling);
	else if (check_kind(run->ctx, sibling) || check_resources(run->ctx, sibling))
		sio_failed(run, "%s %s and cannot be lent: %s", sibling, tie, run->ctx->error);
	else
		sio_warning(run,
			    "%s (%s) %s and goes with it; make sure that this host can do without that",
			    sibling, sio_driver_of(sibling, driver) ? driver : "no driver", tie);
}

static void check_group(struct check_run *run, const struct group *group)
{
	const char *address = group->functions[0].address;

	sio_about(run, "group", address);
	if (!sio_exists(PCI_DEVICES "/%s/iommu_group", address) && !sio_lacks_iommu(address))
		sio_unknown(run, "without an IOMMU there are no groups; turn that on first");
	else if (group->count == 1)
		sio_ok(run, "no other function goes with it");
	for (size_t i = 1; i < group->count; i++)
		check_sibling(run, address, &group->functions[i]);
}

/* Whether a reset by the bridge above would hit the group and nothing else. */
static bool owns_bus(struct check_run *run, const struct group *group)
{
	char bridge[SMARTIO_ADDRESS_SIZE];
	glob_t functions;
	bool owns;

	if (!sio_pci_parent(group->functions[0].address, bridge))
		return false;
	if (!sio_find(run, &functions, PCI_DEVICES "/%s/*:??:??.?", bridge))
		return false;
	owns = functions.gl_pathc == group->count;
	globfree(&functions);
	return owns;
}

static void check_reset(struct check_run *run, const struct group *group, const char *address)
{
	char methods[128];

	sio_about(run, "reset", address);
	sio_read(methods, sizeof(methods), PCI_DEVICES "/%s/reset_method", address);
	if (sio_pci_resets_alone(address))
		sio_ok(run, "methods: %s", methods);
	else if (owns_bus(run, group))
		sio_ok(run, "with the rest of its bus");
	else if (!*methods && sio_exists(PCI_DEVICES "/%s/reset_method", address))
		sio_failed(run, "its methods are turned off; write default to " PCI_DEVICES "/%s/reset_method",
			   address);
	else
		sio_failed(run, "it has none, so each user would inherit the last one's state; give it a slot of its own, or lend it with --force");
}

static void check_users(struct check_run *run, const char *address)
{
	int err = sio_check_users(run->ctx, address);

	sio_about(run, "users", address);
	if (!err)
		sio_ok(run, "nothing on this host uses it");
	else if (err == -ENOMEM)
		run->out_of_memory = true;
	else if (err == -EACCES)
		sio_unknown(run, "only root can tell whether a program holds its disks; " AS_ROOT);
	else
		sio_failed(run, "%s, or lend it with --force", run->ctx->error);
}

/* The last word, so that a refusal which the checks above do not know still shows. */
static void check_dry_run(struct check_run *run, const char *address)
{
	int err = run->privileged ? sio_lend_dry_run(run->ctx, address, NULL) : 0;

	sio_about(run, "dry-run", address);
	if (!run->privileged)
		sio_unknown(run, "the kernel answers root only; " AS_ROOT);
	else if (!err)
		sio_ok(run, "the kernel would accept the offer");
	else
		sio_verdict(run, err == -ENOPKG ? SMARTIO_CHECK_UNKNOWN : SMARTIO_CHECK_FAILED, "%s",
			    run->ctx->error);
}

static void check_endpoint(struct check_run *run, const struct group *group)
{
	const char *address = group->functions[0].address;

	if (check_resources(run->ctx, address))
		sio_failed(run, "%s", run->ctx->error);
	else
		sio_ok(run, "an endpoint, %04lx:%04lx", sio_pci_number(address, "vendor"),
		       sio_pci_number(address, "device"));
	sio_check_device_iommu(run, address);
	sio_check_acs(run, address);
	check_group(run, group);

	for (size_t i = 0; i < run->ntb_count; i++) {
		sio_check_bars(run, &run->ntbs[i], group);
		sio_check_path(run, &run->ntbs[i], address);
	}
	for (size_t i = 0; i < group->count; i++) {
		check_virtio(run, group->functions[i].address);
		check_reset(run, group, group->functions[i].address);
		check_users(run, group->functions[i].address);
	}
}

void sio_check_device(struct check_run *run, const char *address)
{
	struct group group = {};

	sio_settle_group(run->ctx, address);
	sio_about(run, "device", address);
	if (check_kind(run->ctx, address))
		sio_failed(run, "%s", run->ctx->error);
	else if (sio_group_from_sysfs(run->ctx, address, &group) ||
		 sio_group_add_card(run->ctx, &group))
		run->out_of_memory = true;
	else
		check_endpoint(run, &group);
	free(group.functions);
	check_dry_run(run, address);
}
