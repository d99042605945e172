// SPDX-License-Identifier: GPL-2.0
/*
 * A loan's IOMMU domain. It holds nothing but apertures and lent BARs, so the
 * device can reach none of the lender's memory. Its extents are mapped except
 * where a reserved range or a route is in the way.
 *
 * A loan without a domain has extents all the same, which hold their ranges of the
 * borrower's window.
 */
#include <linux/io.h>
#include <linux/iommu.h>
#include <linux/slab.h>

#include "lender.h"

#define EXTENTS_MAX	512
#define APERTURE_PROT	(IOMMU_READ | IOMMU_WRITE | IOMMU_MMIO)

static int reserve(struct lender_loan *loan, u64 device_addr, u64 size, bool soft)
{
	u64 start = ALIGN_DOWN(device_addr, PAGE_SIZE);

	if (loan->reserved_count == WIRE_RESERVED_MAX)
		return -E2BIG;
	loan->reserved[loan->reserved_count++] = (struct lender_reserved) {
		.range = { start, PAGE_ALIGN(device_addr + size) - start },
		.soft = soft,
	};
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
			err = err ?: reserve(loan, region->start, region->length, false);
		kfree(region);
	}
	if (loan->fixed)
		return err;

	/* A switch without ACS would route these to a neighbour before the IOMMU sees them. */
	resource_list_for_each_entry(window, &bridge->windows)
		if (resource_type(window->res) == IORESOURCE_MEM)
			err = err ?: reserve(loan, window->res->start - window->offset,
					     resource_size(window->res), true);

	return err ?: reserve(loan, LENDER_MSI_DEVICE_ADDR, WIRE_MSI_WINDOW_SIZE, false);
}

int lender_dma_attach(struct lender_loan *loan, struct smartio_error *error)
{
	struct iommu_domain *domain;
	int err;

	if (!loan->offer->group)
		return 0;

	err = collect_reserved(loan);
	if (err)
		return err;

	domain = iommu_paging_domain_alloc(&loan->offer->functions[0]->pdev->dev);
	if (IS_ERR(domain))
		return PTR_ERR(domain);

	/* AMD-Vi has pages of every size, which routes could not replace. */
	domain->pgsize_bitmap &= PAGE_SIZE | WIRE_LARGE_PAGE | SZ_1G;

	err = iommu_attach_group(domain, loan->offer->group);
	if (err) {
		iommu_domain_free(domain);
		return smartio_fail(error, err, IOMMU_REJECTS, -err);
	}
	loan->domain = domain;

	if (loan->relayed)
		return 0;
	return iommu_map(domain, loan->msi_device_addr, loan->peer->msi_aperture,
			 WIRE_MSI_WINDOW_SIZE, APERTURE_PROT, GFP_KERNEL);
}

/* If @hole covers @at, move that past it. If it comes later, stop there. */
static bool meet_hole(const struct lender_range *hole, u64 *at, u64 *stop)
{
	if (*at - hole->device_addr < hole->size) {
		*at = lender_range_end(hole);
		return true;
	}
	if (hole->device_addr > *at)
		*stop = min(*stop, hole->device_addr);
	return false;
}

/* Move @at to the next run of addresses before @end with no hole, and return its size. */
static u64 next_run(struct lender_loan *loan, u64 *at, u64 end)
{
	struct lender_route *route;
	unsigned int i;
	bool moved;
	u64 stop;

	do {
		stop = end;
		moved = false;
		for (i = 0; i < loan->reserved_count; i++)
			if (!loan->reserved[i].soft)
				moved |= meet_hole(&loan->reserved[i].range, at, &stop);
		list_for_each_entry(route, &loan->routes, node)
			moved |= meet_hole(&route->range, at, &stop);
	} while (moved);

	return *at < stop ? stop - *at : 0;
}

/* Run by run: asked to unmap a hole, VT-d's driver clears more than that. */
static void unmap_runs(struct lender_loan *loan, u64 at, u64 end)
{
	u64 size;

	for (; loan->domain && (size = next_run(loan, &at, end)); at += size)
		iommu_unmap(loan->domain, at, size);
}

/*
 * An IOMMU cannot split a large page while a device uses the rest of it, so the
 * steps are too short for the pages that a route could not replace.
 */
static int map_runs(struct lender_loan *loan, const struct lender_extent *extent, u64 start,
		    u64 end)
{
	phys_addr_t aperture = extent->import.aperture - extent->range.device_addr;
	u64 at, size, step;
	int err;

	for (at = start; loan->domain && (size = next_run(loan, &at, end)); at += size) {
		step = at < WIRE_SMALL_PAGES_END ? WIRE_LARGE_PAGE / 2 : SZ_512M;
		size = min(size, step - at % step);
		err = iommu_map(loan->domain, at, aperture + at, size, APERTURE_PROT, GFP_KERNEL);
		if (err) {
			unmap_runs(loan, start, at);
			return err;
		}
		cond_resched();
	}
	return 0;
}

/* Unmap the extents within a range that is about to become a route. */
void lender_dma_vacate(struct lender_loan *loan, const struct lender_range *range)
{
	struct lender_extent *extent;

	list_for_each_entry(extent, &loan->extents, node)
		unmap_runs(loan, max(range->device_addr, extent->range.device_addr),
			   min(lender_range_end(range), lender_range_end(&extent->range)));
}

/* Map them again. After a failure the loan must end. */
int lender_dma_refill(struct lender_loan *loan, const struct lender_range *range)
{
	struct lender_extent *extent;
	int err = 0;

	list_for_each_entry(extent, &loan->extents, node)
		err = err ?: map_runs(loan, extent,
				      max(range->device_addr, extent->range.device_addr),
				      min(lender_range_end(range), lender_range_end(&extent->range)));
	return err;
}

int lender_dma_check(struct lender_loan *loan, const struct lender_range *range,
		     struct smartio_error *error)
{
	u64 last = min(loan->domain ? loan->domain->geometry.aperture_end : U64_MAX, U64_MAX / 2);

	if (!range->size || !PAGE_ALIGNED(range->device_addr | range->size) ||
	    range->device_addr > last || range->size - 1 > last - range->device_addr)
		return smartio_fail(error, -EINVAL, UNMAPPABLE, range->size, range->device_addr);
	return 0;
}

struct lender_extent *lender_extent_find(struct lender_loan *loan, const struct lender_range *range)
{
	struct lender_extent *extent;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(extent, &loan->extents, node)
		if (lender_ranges_overlap(&extent->range, range))
			return extent;
	return NULL;
}

static void extent_free(struct lender_loan *loan, struct lender_extent *extent)
{
	loan->extent_bytes -= extent->range.size;
	list_del(&extent->node);
	ntb_map_unimport(&extent->import);
	kfree(extent);
}

int lender_dma_map(struct lender_loan *loan, const struct wire_map *map,
		   struct smartio_error *error)
{
	struct lender_range range = { le64_to_cpu(map->device_addr), le64_to_cpu(map->size) };
	struct lender_extent *extent;
	int err;

	err = lender_dma_check(loan, &range, error);
	if (err)
		return err;
	if (lender_extent_find(loan, &range) || !PAGE_ALIGNED(le64_to_cpu(map->window_offset)))
		return -EPROTO;
	if (loan->fixed &&
	    range.device_addr != loan->peer->aperture_bus_addr + le64_to_cpu(map->window_offset))
		return -EPROTO;

	extent = kzalloc(sizeof(*extent), GFP_KERNEL);
	if (!extent)
		return -ENOMEM;
	extent->range = range;
	list_add(&extent->node, &loan->extents);
	loan->extent_bytes += range.size;

	err = ntb_map_import(loan->peer, &extent->import, le64_to_cpu(map->window_offset),
			     range.size, error);

	/* This bounds the page tables. */
	if (!err && (list_count_nodes(&loan->extents) > EXTENTS_MAX ||
		     loan->extent_bytes > resource_size(extent->import.bar)))
		err = smartio_fail(error, -ENOSPC, TOO_MANY_MAPPINGS);
	err = err ?: map_runs(loan, extent, range.device_addr, lender_range_end(&range));
	if (err)
		extent_free(loan, extent);
	return err;
}

int lender_dma_unmap(struct lender_loan *loan, const struct wire_map *map)
{
	struct lender_range first = { le64_to_cpu(map->device_addr), 1 };
	struct lender_extent *extent = lender_extent_find(loan, &first);

	if (!extent)
		return -ENODEV;
	unmap_runs(loan, extent->range.device_addr, lender_range_end(&extent->range));
	extent_free(loan, extent);
	return 0;
}

/* Read from @phys as a device would. A read that is not passed on gives all-ones. */
int lender_probe_path(phys_addr_t phys)
{
	void __iomem *word = ioremap(phys, sizeof(u32));
	u32 value;

	if (!word)
		return -ENOMEM;
	value = readl(word);
	iounmap(word);
	return PCI_POSSIBLE_ERROR(value) ? -EIO : 0;
}

/* The borrower has mapped a BAR of its own there, and asks whether it can be read. */
int lender_dma_probe(struct lender_loan *loan, const struct wire_map *map)
{
	struct lender_range page = { le64_to_cpu(map->device_addr) & PAGE_MASK, PAGE_SIZE };
	struct lender_extent *extent = lender_extent_find(loan, &page);

	if (!extent)
		return -EINVAL;
	return lender_probe_path(extent->import.aperture +
				 (page.device_addr - extent->range.device_addr));
}

/*
 * The group falls back to blocking; only then may its targets be reused. Where
 * requests need not pass the IOMMU, the caller has stopped the functions.
 */
void lender_dma_detach(struct lender_loan *loan)
{
	struct lender_extent *extent, *next;

	lockdep_assert_held(&lender_lock);
	if (loan->domain) {
		iommu_detach_group(loan->domain, loan->offer->group);
		iommu_domain_free(loan->domain);
		loan->domain = NULL;
	}

	lender_routes_free(loan);
	list_for_each_entry_safe(extent, next, &loan->extents, node)
		extent_free(loan, extent);
}
