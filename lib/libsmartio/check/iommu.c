// SPDX-License-Identifier: LGPL-2.1-or-later
/* The IOMMU, its mode, and interrupt remapping. */
#include <stdio.h>
#include <string.h>

#include "arch/arch.h"
#include "check/check.h"

static bool is_set(const char *module, const char *parameter)
{
	char value[4];

	sio_read(value, sizeof(value), "/sys/module/%s/parameters/%s", module, parameter);
	return *value == 'Y';
}

static bool allows_unsafe_dma(void)
{
	return is_set("ntb_map", "allow_unsafe_dma");
}

/* Whether the operator does without one for this device. */
bool sio_lacks_iommu(const char *address)
{
	return allows_unsafe_dma() && !sio_exists(PCI_DEVICES "/%s/iommu_group", address);
}

static void no_iommu(struct check_run *run)
{
	if (allows_unsafe_dma())
		sio_warning(run, "none, and allow_unsafe_dma lets every peer read and write all memory here; turn the IOMMU on, if the host has one");
	else
		sio_failed(run, "none: %s", sio_arch_no_iommu());
}

static size_t count_in(struct check_run *run, const char *folder, const char *below)
{
	glob_t entries;
	size_t count;

	if (!sio_find(run, &entries, "%s/%s/*", folder, below))
		return 0;
	count = entries.gl_pathc;
	globfree(&entries);
	return count;
}

static bool has_iommu_groups(struct check_run *run)
{
	return count_in(run, "/sys/kernel", "iommu_groups");
}

/* For want of an NTB, whose own group is what counts. */
void sio_check_host_iommu(struct check_run *run)
{
	sio_about(run, "iommu", HOST);
	if (has_iommu_groups(run))
		sio_ok(run, "on");
	else
		no_iommu(run);
}

static bool is_alone_in_group(struct check_run *run, const char *address)
{
	char device[PATH_MAX];

	snprintf(device, sizeof(device), PCI_DEVICES "/%s", address);
	return count_in(run, device, "iommu_group/devices") == 1;
}

/* Where the default domain does not translate, ntb_map replaces it, unless others use it. */
void sio_check_ntb_iommu(struct check_run *run, const char *address, bool does_dma)
{
	char type[32];

	sio_about(run, "iommu", address);
	if (sio_read(type, sizeof(type), PCI_DEVICES "/%s/iommu_group/type", address))
		no_iommu(run);
	else if (!strcmp(type, "DMA"))
		sio_ok(run, "strict: a buffer is out of reach once it is unmapped");
	else if (!strcmp(type, "DMA-FQ"))
		sio_ok(run, "lazy: an unmapped buffer stays in reach for up to 10 ms");
	else if (!does_dma && !sio_arch.msi_is_dma && is_alone_in_group(run, address))
		sio_ok(run, "pass-through: ntb_map gives the NTB a lazy domain of its own");
	else
		sio_failed(run,
			   "%s: it does not translate for the NTB; boot with iommu.passthrough=0 and without iommu=pt, or for now write %s to "
			   PCI_DEVICES "/%s/driver/unbind, write DMA-FQ to "
			   PCI_DEVICES "/%s/iommu_group/type, then write %s to " PCI_BUS "/drivers_probe",
			   strcmp(type, "identity") != 0 ? type : "pass-through", address, address,
			   address, address);
}

/* A loan brings a domain of its own, so here the mode does not matter. */
void sio_check_device_iommu(struct check_run *run, const char *address)
{
	char group[32], regions[4096];

	sio_about(run, "iommu", address);
	sio_read(regions, sizeof(regions), PCI_DEVICES "/%s/iommu_group/reserved_regions", address);
	if (!sio_link_name(group, sizeof(group), PCI_DEVICES "/%s/iommu_group", address)) {
		if (!run->privileged && sio_awaits_group(address) && has_iommu_groups(run))
			sio_unknown(run, "Linux may give it an IOMMU group only with a driver; " AS_ROOT);
		else
			no_iommu(run);
		return;
	}
	for (char *rest = regions; rest;) {
		const char *type = strrchr(strsep(&rest, "\n"), ' ');

		if (type && !strcmp(type, " direct")) {
			sio_failed(run, "the firmware keeps using it for DMA, so it cannot be isolated; turn that use off in the firmware set-up, or choose another device");
			return;
		}
	}
	sio_ok(run, "in IOMMU group %s", group);
}

/* No attribute says so, but the name of each chip that is remapped does. */
static bool remaps_interrupts(struct check_run *run)
{
	bool found = false;
	glob_t chips;
	char name[8];

	if (!sio_find(run, &chips, "/sys/kernel/irq/*/chip_name"))
		return false;
	for (size_t i = 0; !found && i < chips.gl_pathc; i++)
		found = !sio_read(name, sizeof(name), "%s", chips.gl_pathv[i]) &&
			!strncmp(name, sio_arch.remapped_chip, strlen(sio_arch.remapped_chip));
	globfree(&chips);
	return found;
}

void sio_check_remapping(struct check_run *run)
{
	const char *off = sio_arch.remapping_off, *enable = sio_arch.enable_remapping;

	sio_about(run, "interrupt-remapping", HOST);
	if (remaps_interrupts(run))
		sio_ok(run, "%s", sio_arch.remapping_on);
	else if (allows_unsafe_dma() && !has_iommu_groups(run))
		sio_warning(run, "%s, like the IOMMU, so a peer can raise any interrupt here; %s",
			    off, enable);
	else if (sio_arch.relays_without && strcmp(run->module, LENDER_DRIVER) != 0)
		sio_warning(run, "%s, so %s; %s", off, sio_arch.relays_without, enable);
	else if (is_set(run->module, "allow_unsafe_interrupts"))
		sio_warning(run,
			    "%s, and allow_unsafe_interrupts lets a peer raise any interrupt here; %s",
			    off, enable);
	else
		sio_failed(run,
			   "%s, so a peer could raise any interrupt here; %s, or if you trust every peer, write 1 to /sys/module/%s/parameters/allow_unsafe_interrupts",
			   off, enable, run->module);
}
