// SPDX-License-Identifier: GPL-2.0
/*
 * DMA on a node without an IOMMU, whose window shows its physical memory. The
 * slice is all the RAM in that window, and a shadow uses the kernel's direct
 * mapping, which bounces what lies beyond the window or the device's mask.
 */
#include <linux/dma-direct.h>
#include <linux/dma-map-ops.h>
#include <linux/iommu-dma.h>
#include <linux/slab.h>

#include "iommu/iommu.h"

/* The kernel allocates nothing below this, and offset 0 cannot be imported. */
#define FIRST_PHYS	SZ_1M

int physical_slice_alloc(struct borrower_loan *loan, struct smartio_error *error)
{
	u64 end = min_t(u64, virt_to_phys(high_memory - 1) + 1, loan->core.peer->window_size);

	if (loan->terms.for_vfio)
		return smartio_fail(error, -EOPNOTSUPP, VFIO_NO_IOMMU);
	if (loan->terms.dma_window)
		return smartio_fail(error, -EOPNOTSUPP, DMA_WINDOW_NO_IOMMU);
	return ntb_map_expose(loan->core.peer, &loan->slice.range, FIRST_PHYS,
			      ALIGN(end, WIRE_GRANULE) - FIRST_PHYS, WIRE_GRANULE, 0, error);
}

/* There is no allocator to keep clear of them. */
int physical_check_holes(struct borrower_loan *loan, struct smartio_error *error)
{
	const struct description *description = &loan->description;
	const struct described_hole *range = description->holes;

	for (; !description->fixed && range < description->holes + description->hole_count;
	     range++)
		if (!range->soft &&
		    region_intersects(range->device_addr, range->size, IORESOURCE_SYSTEM_RAM,
				      IORES_DESC_NONE) != REGION_DISJOINT)
			return smartio_fail(error, -EOPNOTSUPP, HOLE_IN_RAM, range->device_addr);
	return 0;
}

/* Before each probe, since the driver core frees the map when a driver lets go. */
void physical_dma_configure(struct borrower_loan *loan, struct device *dev)
{
	const struct ntb_map_range *range = &loan->slice.range;
	struct bus_dma_region *map;

	dev->bus_dma_limit = loan->slice.device_addr + range->size - 1;
	if (dev->dma_range_map || !loan->description.fixed)
		return;

	/* No way to fail, and without it DMA would land in the lender's memory. */
	map = kcalloc(2, sizeof(*map), GFP_KERNEL | __GFP_NOFAIL);
	map->cpu_start = range->window_offset;
	map->dma_start = loan->slice.device_addr;
	map->size = range->size;
	dev->dma_range_map = map;
}

bool physical_dma_is_direct(struct device *dev)
{
	return !get_dma_ops(dev) && !use_dma_iommu(dev);
}
