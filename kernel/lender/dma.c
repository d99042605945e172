// SPDX-License-Identifier: GPL-2.0
/*
 * A loan's IOMMU domain. It holds nothing but apertures, so the device can reach
 * none of the lender's memory, and it does not change while the device works.
 */
#include <linux/iommu.h>
#include <linux/slab.h>

#include "lender.h"

#define EXTENTS_MAX	64
#define APERTURE_PROT	(IOMMU_READ | IOMMU_WRITE | IOMMU_MMIO)

/* Add whole pages to the table, and keep it ascending and disjoint. */
static int reserve(struct lender_loan *loan, u64 device_addr, u64 size)
{
	u64 start = ALIGN_DOWN(device_addr, PAGE_SIZE), end = PAGE_ALIGN(device_addr + size);
	struct lender_range *table = loan->reserved;
	unsigned int first = 0, last;

	while (first < loan->reserved_count &&
	       table[first].device_addr + table[first].size < start)
		first++;
	for (last = first; last < loan->reserved_count && table[last].device_addr <= end; last++) {
		start = min(start, table[last].device_addr);
		end = max(end, table[last].device_addr + table[last].size);
	}
	if (first == last && loan->reserved_count == WIRE_RESERVED_MAX)
		return -E2BIG;

	memmove(&table[first + 1], &table[last], (loan->reserved_count - last) * sizeof(*table));
	loan->reserved_count += 1 - (last - first);
	table[first] = (struct lender_range){ start, end - start };
	return 0;
}

static int collect_reserved(struct lender_loan *loan)
{
	struct pci_host_bridge *bridge = pci_find_host_bridge(loan->offer->functions[0]->pdev->bus);
	struct iommu_resv_region *region, *next;
	struct resource_entry *window;
	LIST_HEAD(regions);
	int err;

	err = iommu_get_group_resv_regions(loan->offer->group, &regions);
	list_for_each_entry_safe(region, next, &regions, list) {
		if (region->type != IOMMU_RESV_DIRECT_RELAXABLE)
			err = err ?: reserve(loan, region->start, region->length);
		kfree(region);
	}

	/* A switch would route these to a neighbour before the IOMMU sees them. */
	resource_list_for_each_entry(window, &bridge->windows)
		if (resource_type(window->res) == IORESOURCE_MEM)
			err = err ?: reserve(loan, window->res->start - window->offset,
					     resource_size(window->res));

	return err ?: reserve(loan, LENDER_MSI_DEVICE_ADDR, WIRE_MSI_WINDOW_SIZE);
}

int lender_dma_attach(struct lender_loan *loan, struct smartio_error *error)
{
	struct iommu_domain *domain;
	int err;

	err = collect_reserved(loan);
	if (err)
		return err;

	domain = iommu_paging_domain_alloc(&loan->offer->functions[0]->pdev->dev);
	if (IS_ERR(domain))
		return PTR_ERR(domain);

	err = iommu_attach_group(domain, loan->offer->group);
	if (err) {
		iommu_domain_free(domain);
		return smartio_fail(error, err,
				    "the lender's IOMMU does not take the device (error %d)", -err);
	}
	loan->domain = domain;

	return iommu_map(domain, LENDER_MSI_DEVICE_ADDR, loan->peer->msi_aperture,
			 WIRE_MSI_WINDOW_SIZE, APERTURE_PROT, GFP_KERNEL);
}

/* Map the extent, leaving out the reserved ranges. */
static int map_extent(struct lender_loan *loan, const struct lender_extent *extent)
{
	u64 at = extent->device_addr, end = at + extent->import.range.size, stop;
	unsigned int i;
	int err;

	for (i = 0; i <= loan->reserved_count && at < end; i++) {
		const struct lender_range *hole = i < loan->reserved_count ? &loan->reserved[i] : NULL;

		stop = hole ? min(end, hole->device_addr) : end;
		if (at < stop) {
			err = iommu_map(loan->domain, at,
					extent->import.aperture + (at - extent->device_addr),
					stop - at, APERTURE_PROT, GFP_KERNEL);
			if (err)
				return err;
		}
		if (hole)
			at = max(at, hole->device_addr + hole->size);
	}
	return 0;
}

int lender_dma_map(struct lender_loan *loan, const struct wire_map *map,
		   struct smartio_error *error)
{
	u64 device_addr = le64_to_cpu(map->device_addr), size = le64_to_cpu(map->size);
	u64 window_offset = le64_to_cpu(map->window_offset);
	u64 last = loan->domain->geometry.aperture_end;
	struct lender_extent *extent;
	int err;

	lockdep_assert_held(&lender_lock);
	if (!size || !PAGE_ALIGNED(device_addr | window_offset | size) || device_addr > last ||
	    size - 1 > last - device_addr || device_addr + size < device_addr)
		return smartio_fail(error, -EINVAL,
				    "the lender's IOMMU cannot map %#llx bytes at %#llx", size,
				    device_addr);
	if (list_count_nodes(&loan->extents) == EXTENTS_MAX)
		return smartio_fail(error, -ENOSPC, "the loan has too many DMA extents");

	list_for_each_entry(extent, &loan->extents, node)
		if (device_addr < extent->device_addr + extent->import.range.size &&
		    extent->device_addr < device_addr + size)
			return -EPROTO;

	extent = kzalloc(sizeof(*extent), GFP_KERNEL);
	if (!extent)
		return -ENOMEM;
	extent->device_addr = device_addr;
	err = ntb_map_import(loan->peer, &extent->import, window_offset, size, error);
	if (err) {
		kfree(extent);
		return err;
	}

	/* Listed even if only part of it gets mapped, since that part is reachable. */
	list_add(&extent->node, &loan->extents);
	return map_extent(loan, extent);
}

/* The group falls back to blocking; only then may its targets be reused. */
void lender_dma_detach(struct lender_loan *loan)
{
	struct lender_extent *extent, *next;

	lockdep_assert_held(&lender_lock);
	if (!loan->domain)
		return;

	iommu_detach_group(loan->domain, loan->offer->group);
	iommu_domain_free(loan->domain);
	loan->domain = NULL;

	list_for_each_entry_safe(extent, next, &loan->extents, node) {
		list_del(&extent->node);
		ntb_map_unimport(&extent->import);
		kfree(extent);
	}
}
