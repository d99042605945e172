/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef NTB_WINDOW_H
#define NTB_WINDOW_H

#include "ntb-link.h"

#define NTB_WINDOW_BAR_TYPE	(PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH)

struct ntb_window {
	IOMMUMemoryRegion bar;	/* for the chip to register */

	struct ntb_link *link;
	unsigned int index;	/* of its first slot */
	uint64_t slot_size;	/* all of it, unless it is a look-up table */
	MemoryRegion forward;
	hwaddr forward_phys;
	MemoryRegion discard;
	AddressSpace discard_as;

	/* The last DMA routed */
	uint64_t routed_offset;
	uint64_t routed_end;
	enum ntb_route route;

	/* The last DMA counted */
	uint64_t counted_offset;
	uint64_t counted_end;
	bool counted_continued;
};

void ntb_window_init(struct ntb_window *window, struct ntb_link *link,
		     unsigned int index, unsigned int slots, uint64_t slot_size);

#endif
