/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef NTB_HOST_H
#define NTB_HOST_H

#include "hw/pci/pci_device.h"

#define NTB_PAGE_SIZE	4096ULL
#define NTB_PAGE_MASK	(NTB_PAGE_SIZE - 1)

enum ntb_host_dma {
	NTB_HOST_DMA_OPAQUE,	/* only the host itself can tell */
	NTB_HOST_DMA_IDENTITY,
	NTB_HOST_DMA_VTD,
	NTB_HOST_DMA_VTD_SCALABLE,
	NTB_HOST_DMA_SMMU,
};

/* What a peer needs to follow an NTB function's bus addresses into RAM. */
struct ntb_host {
	uint32_t dma;		/* enum ntb_host_dma */
	uint32_t requester_id;
	uint64_t table_phys;	/* the IOMMU's first */
	uint32_t table_format;
	uint64_t its_phys;	/* of its translation register; zero on a PC */
	uint64_t low_ram_phys;	/* below this it is hidden */
	uint64_t low_ram_size;	/* from physical address 0 */
	uint64_t high_ram_phys;
	uint64_t high_ram_size;
};

/* ntb-board.c, of which each architecture has one */
void ntb_host_describe(struct ntb_host *host, PCIDevice *ntb);

/* ntb-host.c */
MemoryRegion *ntb_host_ram(void);
AddressSpace *ntb_host_dma_space(PCIBus *from, PCIBus *bus, int devfn);
uint64_t ntb_host_word(const struct ntb_host *host, const void *ram, uint64_t phys);
bool ntb_host_is_interrupt(const struct ntb_host *host, const void *ram, uint8_t devfn,
			   uint64_t bus_addr);
bool ntb_host_walk(const struct ntb_host *host, const void *ram, uint8_t devfn,
		   uint64_t bus_addr, bool is_write, uint64_t *ram_offset);

/* ntb-vtd.c and ntb-smmu.c. They leave @phys alone for a function that is passed through. */
bool ntb_vtd_walk(const struct ntb_host *host, const void *ram, bool scalable, uint8_t devfn,
		  uint64_t bus_addr, bool is_write, uint64_t *phys);
bool ntb_smmu_walk(const struct ntb_host *host, const void *ram, uint8_t devfn,
		   uint64_t bus_addr, bool is_write, uint64_t *phys);

#endif
