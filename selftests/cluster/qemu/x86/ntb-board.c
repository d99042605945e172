// SPDX-License-Identifier: GPL-2.0-or-later
/* What an NTB's peer must know of the PC around it. */
#include "qemu/osdep.h"
#include "qemu/units.h"
#include "hw/i386/intel_iommu.h"
#include "hw/i386/x86.h"
#include "ntb-host.h"

/* Below this, ROMs and video memory cover parts of RAM. */
#define LEGACY_END_PHYS		MiB

void ntb_host_describe(struct ntb_host *host, PCIDevice *ntb)
{
	X86MachineState *pc = X86_MACHINE(qdev_get_machine());
	Object *iommu = OBJECT(x86_iommu_get_default());
	IntelIOMMUState *vtd =
		(void *)object_dynamic_cast(iommu, TYPE_INTEL_IOMMU_DEVICE);
	enum ntb_host_dma dma = NTB_HOST_DMA_OPAQUE;

	if (pci_get_word(ntb->config + PCI_COMMAND) & PCI_COMMAND_MASTER) {
		if (!iommu || (vtd && !vtd->dmar_enabled))
			dma = NTB_HOST_DMA_IDENTITY;
		else if (vtd)
			dma = vtd->root_scalable ? NTB_HOST_DMA_VTD_SCALABLE : NTB_HOST_DMA_VTD;
	}

	host->requester_id = pci_requester_id(ntb);
	host->table_phys = vtd ? vtd->root : 0;
	host->low_ram_phys = LEGACY_END_PHYS;
	host->low_ram_size = pc->below_4g_mem_size;
	host->high_ram_phys = pc->above_4g_mem_start;
	host->high_ram_size = pc->above_4g_mem_size;
	qatomic_store_release(&host->dma, dma);
}
