// SPDX-License-Identifier: LGPL-2.1-or-later
/* VT-d and AMD-Vi. */
#include "arch/arch.h"
#include "core/internal.h"

const struct arch sio_arch = {
	.remapped_chip = "IR-",
	.remapping_on = "on",
	.remapping_off = "off",
	.enable_remapping = "enable it in the firmware set-up and boot without intremap=off",
	.enable_acs = "boot with the IOMMU on and without pci=disable_acs_redir",
};

/* The firmware's tables tell an IOMMU that Linux left off from one that it cannot see. */
const char *sio_arch_no_iommu(void)
{
	if (sio_exists(ACPI_TABLES "/DMAR"))
		return "the firmware has VT-d, but Linux does not use it here; boot with intel_iommu=on, and without iommu=off";
	if (sio_exists(ACPI_TABLES "/IVRS"))
		return "the firmware has AMD-Vi, but Linux does not use it here; boot without amd_iommu=off and iommu=off";
	return "the firmware reports no IOMMU; enable VT-d or AMD-Vi in the firmware set-up, and on Intel boot with intel_iommu=on, or " TRUST_ALL_DMA;
}
