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
};

/* What a peer needs to follow an NTB function's bus addresses into RAM. */
struct ntb_host {
	uint32_t dma;		/* enum ntb_host_dma */
	uint32_t requester_id;
	uint64_t vtd_root_phys;
	uint64_t low_ram_size;	/* starts at physical address 0 */
	uint64_t high_ram_phys;
	uint64_t high_ram_size;
};

MemoryRegion *ntb_host_ram(void);
void ntb_host_describe(struct ntb_host *host, PCIDevice *ntb);
AddressSpace *ntb_host_dma_space(PCIBus *from, PCIBus *bus, int devfn);
bool ntb_host_is_interrupt(uint64_t bus_addr);
bool ntb_host_walk(const struct ntb_host *host, const void *ram, uint8_t devfn,
		   uint64_t bus_addr, bool is_write, uint64_t *ram_offset);

#endif
