// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the NTB model knows about the PC around it: where RAM lies, and how to
 * read VT-d's tables from another process.
 *
 * The walk is only a short cut.  It never reports a fault: whatever it cannot
 * follow into RAM is left to the far host's own IOMMU model to judge.
 */
#include "qemu/osdep.h"
#include "qemu/units.h"
#include "exec/address-spaces.h"
#include "hw/i386/intel_iommu.h"
#include "hw/i386/x86.h"
#include "hw/pci/pci_bus.h"
#include "ntb-host.h"

#define INTERRUPT_BUS_ADDR	0xfee00000ULL
#define INTERRUPT_SIZE		MiB
/* Below this, ROMs and video memory cover parts of RAM. */
#define LEGACY_END_PHYS		MiB

#define ENTRY_PRESENT		BIT_ULL(0)
#define ENTRY_PHYS		MAKE_64BIT_MASK(12, 40)
#define CONTEXT_TYPE(low)	extract64(low, 2, 2)
#define CONTEXT_PASS_THROUGH	2
#define CONTEXT_LEVELS(high)	(extract64(high, 0, 3) + 2)
#define PASID_TYPE(low)		extract64(low, 6, 3)
#define PASID_FIRST_STAGE	1
#define PASID_PASS_THROUGH	4
#define FIRST_STAGE_LEVELS	4
#define PTE_READ		BIT_ULL(0)	/* in the first stage, "present" */
#define PTE_WRITE		BIT_ULL(1)
#define PTE_LARGE		BIT_ULL(7)
#define LEVEL_BITS		9
#define LEVEL_SHIFT(level)	(12 + LEVEL_BITS * ((level) - 1))

MemoryRegion *ntb_host_ram(void)
{
	return MACHINE(qdev_get_machine())->ram;
}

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
	host->vtd_root_phys = vtd ? vtd->root : 0;
	host->low_ram_size = pc->below_4g_mem_size;
	host->high_ram_phys = pc->above_4g_mem_start;
	host->high_ram_size = pc->above_4g_mem_size;
	qatomic_store_release(&host->dma, dma);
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

bool ntb_host_is_interrupt(uint64_t bus_addr)
{
	return bus_addr - INTERRUPT_BUS_ADDR < INTERRUPT_SIZE;
}

static bool phys_to_ram(const struct ntb_host *host, uint64_t phys,
			uint64_t *ram_offset)
{
	if (phys >= LEGACY_END_PHYS && phys < host->low_ram_size)
		*ram_offset = phys;
	else if (phys - host->high_ram_phys < host->high_ram_size)
		*ram_offset = phys - host->high_ram_phys + host->low_ram_size;
	else
		return false;
	return true;
}

/* A table outside RAM reads as not present. */
static uint64_t table_word(const struct ntb_host *host, const void *ram,
			   uint64_t entry, unsigned int index)
{
	uint64_t offset;

	if (!phys_to_ram(host, (entry & ENTRY_PHYS) + index * 8, &offset))
		return 0;
	return le64_to_cpu(qatomic_load_acquire((uint64_t *)(ram + offset)));
}

/* The page table of a function. One with no levels passes all addresses through. */
struct page_table {
	uint64_t top;
	unsigned int levels;
};

static bool legacy_table(const struct ntb_host *host, const void *ram, uint8_t devfn,
			 struct page_table *table)
{
	uint64_t root = table_word(host, ram, host->vtd_root_phys,
				   2 * PCI_BUS_NUM(host->requester_id));

	table->top = root & ENTRY_PRESENT ? table_word(host, ram, root, 2 * devfn) : 0;
	table->levels = CONTEXT_TYPE(table->top) == CONTEXT_PASS_THROUGH ? 0 :
			CONTEXT_LEVELS(table_word(host, ram, root, 2 * devfn + 1));
	return table->top & ENTRY_PRESENT;
}

/* From the root by the context and the PASID directory, to the entry for PASID 0. */
static bool scalable_table(const struct ntb_host *host, const void *ram, uint8_t devfn,
			   struct page_table *table)
{
	const unsigned int path[] = {
		2 * PCI_BUS_NUM(host->requester_id) + devfn / 128, 4 * (devfn % 128), 0, 0
	};
	uint64_t above = 0, entry = host->vtd_root_phys;

	for (unsigned int i = 0; i < ARRAY_SIZE(path); i++) {
		above = entry;
		entry = table_word(host, ram, above, path[i]);
		if (!(entry & ENTRY_PRESENT))
			return false;
	}
	table->top = table_word(host, ram, above, 2);
	table->levels = PASID_TYPE(entry) == PASID_FIRST_STAGE ? FIRST_STAGE_LEVELS : 0;
	return table->levels || PASID_TYPE(entry) == PASID_PASS_THROUGH;
}

static bool vtd_walk(const struct ntb_host *host, const void *ram, struct page_table table,
		     uint64_t bus_addr, bool is_write, uint64_t *phys)
{
	unsigned int level = table.levels;
	uint64_t entry = table.top, in_page;

	if (!level)
		return true;
	if (level > 5 || bus_addr >> LEVEL_SHIFT(level + 1))
		return false;
	for (;; level--) {
		entry = table_word(host, ram, entry,
				   extract64(bus_addr, LEVEL_SHIFT(level),
					     LEVEL_BITS));
		if (!(entry & (is_write ? PTE_WRITE : PTE_READ)))
			return false;
		if (level == 1 || (entry & PTE_LARGE))
			break;
	}
	in_page = MAKE_64BIT_MASK(0, LEVEL_SHIFT(level));
	*phys = (entry & ENTRY_PHYS & ~in_page) | (bus_addr & in_page);
	return true;
}

/* Find where in @ram, the RAM of @host, an access by its NTB or a proxy would land. */
bool ntb_host_walk(const struct ntb_host *host, const void *ram, uint8_t devfn,
		   uint64_t bus_addr, bool is_write, uint64_t *ram_offset)
{
	enum ntb_host_dma dma = qatomic_load_acquire(&host->dma);
	uint64_t phys = bus_addr;
	struct page_table table;

	if (dma == NTB_HOST_DMA_OPAQUE || ntb_host_is_interrupt(bus_addr))
		return false;
	devfn = devfn ?: host->requester_id;
	if (dma != NTB_HOST_DMA_IDENTITY &&
	    !((dma == NTB_HOST_DMA_VTD ? legacy_table : scalable_table)(host, ram, devfn, &table) &&
	      vtd_walk(host, ram, table, bus_addr, is_write, &phys)))
		return false;
	return phys_to_ram(host, phys, ram_offset);
}
