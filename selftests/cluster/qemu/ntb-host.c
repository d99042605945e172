// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Following an access into the far host, which may be of another architecture.
 *
 * The walk is only a short cut.  It never reports a fault: whatever it cannot
 * follow into RAM is left to the far host's own IOMMU model to judge.
 */
#include "qemu/osdep.h"
#include "qemu/units.h"
#include "exec/address-spaces.h"
#include "hw/boards.h"
#include "hw/pci/pci_bus.h"
#include "ntb-host.h"

#define APIC_BUS_ADDR	0xfee00000ULL
#define APIC_SIZE	MiB
#define ITS_SIZE	(64 * KiB)

MemoryRegion *ntb_host_ram(void)
{
	return MACHINE(qdev_get_machine())->ram;
}

/* Where the requests of a function, which need not exist, go from the bus @from on. */
AddressSpace *ntb_host_dma_space(PCIBus *from, PCIBus *bus, int devfn)
{
	while (!from->iommu_ops && from->parent_dev)
		from = pci_get_bus(from->parent_dev);
	if (!from->iommu_ops)
		return &address_space_memory;
	return from->iommu_ops->get_address_space(bus, from->iommu_opaque, devfn);
}

static bool phys_to_ram(const struct ntb_host *host, uint64_t phys,
			uint64_t *ram_offset)
{
	if (phys >= host->low_ram_phys && phys < host->low_ram_size)
		*ram_offset = phys;
	else if (phys - host->high_ram_phys < host->high_ram_size)
		*ram_offset = phys - host->high_ram_phys + host->low_ram_size;
	else
		return false;
	return true;
}

/* A table outside RAM reads as not present. */
uint64_t ntb_host_word(const struct ntb_host *host, const void *ram, uint64_t phys)
{
	uint64_t offset;

	if (!phys_to_ram(host, phys, &offset))
		return 0;
	return le64_to_cpu(qatomic_load_acquire((uint64_t *)(ram + offset)));
}

static bool translate(const struct ntb_host *host, const void *ram, uint8_t devfn,
		      uint64_t bus_addr, bool is_write, uint64_t *phys)
{
	enum ntb_host_dma dma = qatomic_load_acquire(&host->dma);

	*phys = bus_addr;
	devfn = devfn ?: host->requester_id;
	switch (dma) {
	case NTB_HOST_DMA_IDENTITY:
		return true;
	case NTB_HOST_DMA_VTD:
	case NTB_HOST_DMA_VTD_SCALABLE:
		return ntb_vtd_walk(host, ram, dma == NTB_HOST_DMA_VTD_SCALABLE, devfn, bus_addr,
				    is_write, phys);
	case NTB_HOST_DMA_SMMU:
		return ntb_smmu_walk(host, ram, devfn, bus_addr, is_write, phys);
	default:
		return false;
	}
}

static bool is_for_apic(const struct ntb_host *host, uint64_t bus_addr)
{
	return !host->its_phys && bus_addr - APIC_BUS_ADDR < APIC_SIZE;
}

/* A PC knows an interrupt by its address ahead of the IOMMU. An ITS lies behind that. */
bool ntb_host_is_interrupt(const struct ntb_host *host, const void *ram, uint8_t devfn,
			   uint64_t bus_addr)
{
	uint64_t phys;

	return is_for_apic(host, bus_addr) ||
	       (host->its_phys && translate(host, ram, devfn, bus_addr, true, &phys) &&
		phys - host->its_phys < ITS_SIZE);
}

/* Find where in @ram, the RAM of @host, an access by its NTB or a proxy would land. */
bool ntb_host_walk(const struct ntb_host *host, const void *ram, uint8_t devfn,
		   uint64_t bus_addr, bool is_write, uint64_t *ram_offset)
{
	uint64_t phys;

	return !is_for_apic(host, bus_addr) &&
	       translate(host, ram, devfn, bus_addr, is_write, &phys) &&
	       phys_to_ram(host, phys, ram_offset);
}
