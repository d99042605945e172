// SPDX-License-Identifier: LGPL-2.1-or-later
/* The SMMU, and the GIC's ITS. */
#include "arch/arch.h"
#include "core/internal.h"

const struct arch sio_arch = {
	.remapped_chip = "ITS-",
	.remapping_on = "an ITS tells the devices' interrupts apart",
	.remapping_off = "no ITS",
	.enable_remapping = "enable the GIC's ITS in the firmware set-up or the device tree",
	.relays_without = "borrowed devices' interrupts are relayed by their lenders, which is slower",
	.msi_is_dma = true,
	/* With a device tree, Linux finds the SMMU too late to turn ACS on. */
	.enable_acs = "boot with pci=config_acs=111x1@pci:0:0",
};

const char *sio_arch_no_iommu(void)
{
	if (sio_exists(ACPI_TABLES))
		return "the firmware puts it behind no SMMU that Linux drives; enable the SMMU in the firmware set-up, or " TRUST_ALL_DMA;
	return "the device tree puts it behind no SMMU that Linux drives; enable the SMMU's node and give the PCIe controller an iommu-map, or " TRUST_ALL_DMA;
}
