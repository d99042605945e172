// SPDX-License-Identifier: GPL-2.0-or-later
/* What an NTB's peer must know of the virt machine around it. */
#include "qemu/osdep.h"
#include "hw/arm/smmuv3.h"
#include "hw/arm/virt.h"
#include "hw/intc/arm_gicv3_its_common.h"
#include "ntb-host.h"

#define SMMU_ENABLED	BIT(0)

void ntb_host_describe(struct ntb_host *host, PCIDevice *ntb)
{
	VirtMachineState *virt = VIRT_MACHINE(qdev_get_machine());
	SMMUv3State *smmu = (void *)object_resolve_path_type("", TYPE_ARM_SMMUV3, NULL);
	enum ntb_host_dma dma = NTB_HOST_DMA_OPAQUE;

	if (pci_get_word(ntb->config + PCI_COMMAND) & PCI_COMMAND_MASTER) {
		if (!smmu)
			dma = NTB_HOST_DMA_IDENTITY;
		else if (smmu->cr[0] & SMMU_ENABLED)
			dma = NTB_HOST_DMA_SMMU;
	}

	host->requester_id = pci_requester_id(ntb);
	host->table_phys = smmu ? smmu->strtab_base : 0;
	host->table_format = smmu ? smmu->strtab_base_cfg : 0;
	host->high_ram_phys = virt->memmap[VIRT_MEM].base;
	host->high_ram_size = MACHINE(virt)->ram_size;
	host->its_phys = virt->memmap[VIRT_GIC_ITS].base + ITS_CONTROL_SIZE;
	qatomic_store_release(&host->dma, dma);
}
