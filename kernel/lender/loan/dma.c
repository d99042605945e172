// SPDX-License-Identifier: GPL-2.0
/*
 * A loan's IOMMU domain. It holds nothing but apertures and lent BARs, so the
 * device can reach none of the lender's memory. Its mappings are mapped except
 * where a hole or a route is in the way.
 *
 * A loan without a domain has mappings all the same, which hold their ranges of the
 * borrower's window.
 */
#include <linux/io.h>
#include <linux/iommu.h>
#include <linux/slab.h>

#include "loan/loan.h"

/* Its chunks, and its slice. */
#define MAPPINGS_MAX	(WIRE_CHUNKS_MAX + 1)
/* From each size of page that a mapping can ask for to the next */
#define LARGER_BY	(WIRE_HUGE_PAGE / WIRE_LARGE_PAGE)

static int add_hole(struct lender_loan *loan, u64 device_addr, u64 size, bool soft)
{
	u64 start = ALIGN_DOWN(device_addr, PAGE_SIZE);

	if (loan->hole_count == WIRE_HOLES_MAX)
		return -E2BIG;
	loan->holes[loan->hole_count++] = (struct lender_hole) {
		.span = { start, PAGE_ALIGN(device_addr + size) - start },
		.soft = soft,
	};
	return 0;
}

/* An IOMMU that translates MSIs only suggests a place for them. */
static int collect_holes(struct lender_loan *loan, bool *maps_msis)
{
	struct pci_host_bridge *bridge = pci_find_host_bridge(loan->offer->functions[0]->pdev->bus);
	struct iommu_resv_region *region, *next;
	struct lender_function *function;
	struct resource_entry *window;
	LIST_HEAD(regions);
	int err = 0;

	for_each_function(function, loan->offer)
		if (function->group)
			err = err ?: iommu_get_group_resv_regions(function->group, &regions);
	list_for_each_entry_safe(region, next, &regions, list) {
		if (region->type == IOMMU_RESV_SW_MSI)
			*maps_msis = true;
		else if (region->type != IOMMU_RESV_DIRECT_RELAXABLE)
			err = err ?: add_hole(loan, region->start, region->length, false);
		kfree(region);
	}
	if (*maps_msis)
		err = err ?: add_hole(loan, LENDER_RELAY_DEVICE_ADDR, WIRE_MSI_WINDOW_SIZE, false);
	if (loan->fixed)
		return err;

	/* A switch without ACS would route these to a neighbour before the IOMMU sees them. */
	resource_list_for_each_entry(window, &bridge->windows)
		if (resource_type(window->res) == IORESOURCE_MEM)
			err = err ?: add_hole(loan, window->res->start - window->offset,
					      resource_size(window->res), true);

	return err ?: add_hole(loan, LENDER_MSI_DEVICE_ADDR, WIRE_MSI_WINDOW_SIZE, false);
}

static void detach_groups(struct lender_offer *offer, struct iommu_domain *domain,
			  unsigned int count)
{
	while (count--)
		if (offer->functions[count]->group)
			iommu_detach_group(domain, offer->functions[count]->group);
}

static int attach_groups(struct lender_offer *offer, struct iommu_domain *domain)
{
	struct iommu_group *group;
	unsigned int i;
	int err;

	for (i = 0; i < offer->function_count; i++) {
		group = offer->functions[i]->group;
		err = group ? iommu_attach_group(domain, group) : 0;
		if (err) {
			detach_groups(offer, domain, i);
			return err;
		}
	}
	return 0;
}

int lender_dma_show_msi_window(struct lender_loan *loan, bool shown)
{
	if (shown)
		return iommu_map(loan->domain, loan->msi_device_addr, loan->core.peer->msi_aperture,
				 WIRE_MSI_WINDOW_SIZE, NTB_MAP_MMIO_PROT, GFP_KERNEL);
	iommu_unmap(loan->domain, loan->msi_device_addr, WIRE_MSI_WINDOW_SIZE);
	return 0;
}

int lender_dma_attach(struct lender_loan *loan, struct smartio_error *error)
{
	struct iommu_domain *domain;
	bool maps_msis = false;
	int err;

	if (!lender_has_group(loan->offer))
		return 0;

	loan->hole_count = 0;
	err = collect_holes(loan, &maps_msis);
	if (err)
		return err;

	domain = iommu_paging_domain_alloc(&loan->offer->functions[0]->pdev->dev);
	if (IS_ERR(domain))
		return PTR_ERR(domain);

	/* AMD-Vi has pages of every size, which routes could not replace. */
	domain->pgsize_bitmap &= GENMASK(PAGE_SHIFT, 0) | WIRE_LARGE_PAGE | WIRE_HUGE_PAGE;

	err = attach_groups(loan->offer, domain);
	if (err) {
		iommu_domain_free(domain);
		return smartio_fail(error, err, IOMMU_REJECTS, -err);
	}
	loan->domain = domain;
	err = maps_msis ? iommu_get_msi_cookie(domain, LENDER_RELAY_DEVICE_ADDR) : 0;
	return err || loan->relayed ? err : lender_dma_show_msi_window(loan, true);
}

/* If @hole covers @at, move that past it. If it comes later, stop there. */
static bool meet_hole(const struct lender_span *hole, u64 *at, u64 *stop)
{
	if (*at - hole->device_addr < hole->size) {
		*at = lender_span_end(hole);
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
		if (*at >= end)
			return 0;
		stop = end;
		moved = false;
		for (i = 0; i < loan->hole_count; i++)
			if (!loan->holes[i].soft)
				moved |= meet_hole(&loan->holes[i].span, at, &stop);
		route = lender_route_from(loan, *at);
		if (route)
			moved |= meet_hole(&route->span, at, &stop);
	} while (moved);

	return stop - *at;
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
static int map_runs(struct lender_loan *loan, const struct lender_mapping *mapping, u64 start,
		    u64 end)
{
	phys_addr_t aperture = mapping->range.aperture - mapping->span.device_addr;
	u64 at, size, step = mapping->page_size * LARGER_BY / 2;
	int err;

	for (at = start; loan->domain && (size = next_run(loan, &at, end)); at += size) {
		size = min(size, step - at % step);
		err = iommu_map(loan->domain, at, aperture + at, size, NTB_MAP_MMIO_PROT,
				GFP_KERNEL);
		if (err) {
			unmap_runs(loan, start, at);
			return err;
		}
		cond_resched();
	}
	return 0;
}

/* Unmap the mappings within a span that is about to become a route. */
void lender_dma_vacate(struct lender_loan *loan, const struct lender_span *span)
{
	struct lender_mapping *mapping;

	list_for_each_entry(mapping, &loan->mappings, node)
		unmap_runs(loan, max(span->device_addr, mapping->span.device_addr),
			   min(lender_span_end(span), lender_span_end(&mapping->span)));
}

/* Map them again. After a failure the loan must end. */
int lender_dma_refill(struct lender_loan *loan, const struct lender_span *span)
{
	struct lender_mapping *mapping;
	int err = 0;

	list_for_each_entry(mapping, &loan->mappings, node)
		err = err ?: map_runs(loan, mapping,
				      max(span->device_addr, mapping->span.device_addr),
				      min(lender_span_end(span), lender_span_end(&mapping->span)));
	return err;
}

int lender_dma_check(struct lender_loan *loan, const struct lender_span *span,
		     struct smartio_error *error)
{
	u64 last = min(loan->domain ? loan->domain->geometry.aperture_end : U64_MAX, U64_MAX / 2);

	if (!span->size || !PAGE_ALIGNED(span->device_addr | span->size) ||
	    span->device_addr > last || span->size - 1 > last - span->device_addr)
		return smartio_fail(error, -EINVAL, UNMAPPABLE, span->size, span->device_addr);
	return 0;
}

struct lender_mapping *lender_mapping_find(struct lender_loan *loan, const struct lender_span *span)
{
	struct lender_mapping *mapping;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(mapping, &loan->mappings, node)
		if (lender_spans_overlap(&mapping->span, span))
			return mapping;
	return NULL;
}

static void mapping_free(struct lender_loan *loan, struct lender_mapping *mapping)
{
	loan->mapping_bytes -= mapping->span.size;
	list_del(&mapping->node);
	ntb_map_range_free(&mapping->range);
	kfree(mapping);
}

int lender_dma_map(struct lender_loan *loan, const struct wire_map *map,
		   struct smartio_error *error)
{
	struct lender_span span = { le64_to_cpu(map->device_addr), le64_to_cpu(map->size) };
	u64 window_offset = le64_to_cpu(map->window_offset);
	struct lender_mapping *mapping;
	int err;

	err = lender_dma_check(loan, &span, error);
	if (err)
		return err;

	/* Two of the borrower's CPUs may ask for the same, since neither can wait for the other. */
	mapping = lender_mapping_find(loan, &span);
	if (mapping && !memcmp(&mapping->span, &span, sizeof(span)) &&
	    mapping->range.window_offset == window_offset)
		return 0;
	if (mapping || !PAGE_ALIGNED(window_offset))
		return -EPROTO;
	if (loan->fixed && span.device_addr != loan->core.peer->aperture_bus_addr + window_offset)
		return -EPROTO;

	mapping = kzalloc(sizeof(*mapping), GFP_KERNEL);
	if (!mapping)
		return -ENOMEM;
	mapping->span = span;
	mapping->page_size = map->flags & WIRE_MAP_SMALL_PAGES ? WIRE_PAGE_SIZE :
			     map->flags & WIRE_MAP_HUGE_PAGES ? WIRE_HUGE_PAGE : WIRE_LARGE_PAGE;
	list_add(&mapping->node, &loan->mappings);
	loan->mapping_bytes += span.size;

	err = ntb_map_range_import(loan->core.peer, &mapping->range,
				   window_offset, span.size, error);

	/* This bounds the page tables. */
	if (!err && (list_count_nodes(&loan->mappings) > MAPPINGS_MAX ||
		     loan->mapping_bytes > resource_size(mapping->range.bar)))
		err = smartio_fail(error, -ENOSPC, TOO_MANY_MAPPINGS);
	err = err ?: map_runs(loan, mapping, span.device_addr, lender_span_end(&span));
	if (err)
		mapping_free(loan, mapping);
	return err;
}

int lender_dma_unmap(struct lender_loan *loan, const struct wire_map *map)
{
	struct lender_span first = { le64_to_cpu(map->device_addr), 1 };
	struct lender_mapping *mapping = lender_mapping_find(loan, &first);

	if (!mapping)
		return -ENODEV;
	unmap_runs(loan, mapping->span.device_addr, lender_span_end(&mapping->span));
	mapping_free(loan, mapping);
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
	struct lender_span page = { ALIGN_DOWN(le64_to_cpu(map->device_addr), WIRE_PAGE_SIZE), 1 };
	struct lender_mapping *mapping = lender_mapping_find(loan, &page);

	if (!mapping)
		return -EINVAL;
	return lender_probe_path(mapping->range.aperture +
				 (page.device_addr - mapping->span.device_addr));
}

/*
 * The group falls back to blocking; only then may its targets be reused. Where
 * requests need not pass the IOMMU, the caller has stopped the functions.
 */
void lender_dma_detach(struct lender_loan *loan)
{
	struct lender_mapping *mapping, *next;

	lockdep_assert_held(&lender_lock);
	if (loan->domain) {
		detach_groups(loan->offer, loan->domain, loan->offer->function_count);
		iommu_domain_free(loan->domain);
		loan->domain = NULL;
	}

	list_for_each_entry_safe(mapping, next, &loan->mappings, node)
		mapping_free(loan, mapping);
}
