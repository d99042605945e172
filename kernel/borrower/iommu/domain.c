// SPDX-License-Identifier: GPL-2.0
/*
 * Mapping and unmapping in the domains that domain.h describes.
 * Every I/O maps, looks up and unmaps, so the rare cases of those are out of line.
 *
 * The core has checked each of those calls for the shadow's domain, and cut it into pages. Going
 * through it again for the NTB's would double its cost, so the usual case calls that one's driver.
 */
#include <linux/delay.h>
#include <linux/random.h>

#include "iommu/domain.h"

#define GIVE_WAY_US	1000

/* Preemptible RCU costs two calls. An RT kernel's IOMMU drivers may sleep, so it pays them. */
DEFINE_LOCK_GUARD_0(inline_rcu,
		    IS_ENABLED(CONFIG_PREEMPT_RT) ? rcu_read_lock() : rcu_read_lock_sched(),
		    IS_ENABLED(CONFIG_PREEMPT_RT) ? rcu_read_unlock() : rcu_read_unlock_sched())

/* Whether the core would pass on a mapping of up to PARK_BATCH as it is. */
bool domain_can_be_direct(const struct iommu_domain *backing)
{
	return backing->ops->map_pages && backing->ops->unmap_pages &&
	       (backing->pgsize_bitmap & (2 * PARK_BATCH - 1)) == PAGE_SIZE;
}

/*
 * Mapping must not fail just because DMA is blocked: a block driver would retry
 * for ever, where a request to a dead device times out.
 */
static noinline int parked_map(struct shadow_domain *shadow, unsigned long device_addr,
			       phys_addr_t phys, size_t size, int prot, size_t *mapped)
{
	unsigned long flags;
	dma_addr_t iova;
	int err = 0;
	size_t at;

	xa_lock_irqsave(&shadow->table, flags);
	iova = shadow->unparking ? domain_iova(shadow, device_addr) : 0;
	if (iova) {
		err = iommu_map(shadow->backing, iova, phys, size, prot, GFP_ATOMIC);
	} else {
		for (at = 0; at < size; at += PAGE_SIZE)
			table_set(shadow, device_addr + at, phys + at);
	}
	xa_unlock_irqrestore(&shadow->table, flags);
	if (!err)
		*mapped = size;
	return err;
}

/* The table's entries for a part of the slice, if one leaf is known to have them all. */
static __always_inline phys_addr_t *slice_entries(struct shadow_domain *shadow,
						  unsigned long device_addr, size_t size)
{
	phys_addr_t *leaf = READ_ONCE(*table_slice_leaf(shadow, device_addr));
	unsigned long offset = device_addr % TABLE_LEAF_SPAN;

	return leaf && offset + size <= TABLE_LEAF_SPAN ? leaf + PHYS_PFN(offset) : NULL;
}

static __always_inline void note_prot(phys_addr_t *entries, size_t size, int prot)
{
	if (size == PAGE_SIZE)
		WRITE_ONCE(*entries, offset_in_page(prot));
	else
		memset64(entries, offset_in_page(prot), PHYS_PFN(size));
}

static int backing_map(struct shadow_domain *shadow, unsigned long device_addr, phys_addr_t phys,
		       size_t size, int prot, bool plain, size_t *mapped)
{
	phys_addr_t *entries = plain ? slice_entries(shadow, device_addr, size) : NULL;
	dma_addr_t iova;
	int err;

	if (!entries && table_cover(shadow, device_addr, size))
		return -ENOMEM;

	guard(rcu)();
	if (entries)
		note_prot(entries, size, prot);
	else
		table_note_prot(shadow, device_addr, size, prot);
	if (unlikely(smp_load_acquire(&shadow->parked))) /* pairs with park.c */
		return parked_map(shadow, device_addr, phys, size, prot, mapped);

	/* A chunk that the lender could not be told of is as good as parked. */
	iova = plain ? shadow->iova + device_addr : domain_iova(shadow, device_addr);
	if (!plain && !iova)
		return parked_map(shadow, device_addr, phys, size, prot, mapped);

	err = iommu_map(shadow->backing, iova, phys, size, prot, GFP_ATOMIC);
	if (likely(!err))
		*mapped = size;
	return err;
}

/* The lender's part. Return an enum route_result. */
static int map_on_lender(struct shadow_domain *shadow, unsigned long device_addr,
			 phys_addr_t phys, size_t *size, int prot)
{
	int ret = ROUTE_NONE;

	guard(rcu)();
	if (phys >= READ_ONCE(route_targets_start))
		ret = route_map(shadow, device_addr, phys, size, prot);
	if (ret < 0 || ret == ROUTE_MADE ||
	    smp_load_acquire(&shadow->parked)) /* pairs with park.c */
		return ret;
	return routes_confirm(shadow) ?: ret;
}

static int check_bar(struct shadow_domain *shadow, unsigned long device_addr, phys_addr_t phys,
		     int prot)
{
	guard(rcu)();
	if (smp_load_acquire(&shadow->parked) || /* pairs with park.c */
	    READ_ONCE(shadow->loan->dead))
		return 0;
	return route_check_local(shadow->loan, device_addr, phys, prot);
}

static int take_space(struct shadow_domain *shadow, unsigned long device_addr, size_t size,
		      gfp_t gfp)
{
	struct borrower_loan *loan = READ_ONCE(shadow->loan);
	int err = 0;

	if (shadow->limit && atomic_long_add_return(size, &shadow->mapped) > shadow->limit &&
	    loan) {
		loan_complain(loan, "%s needs more space for DMA%s: it was borrowed with a DMA window of %s",
			      current->comm, shadow->user ? ", and a guest needs all its RAM" : "",
			      smartio_size(shadow->limit));
		err = -ENOSPC;
	}
	if (!err && !domain_in_slice(shadow, device_addr))
		err = chunk_get(shadow, device_addr, size,
				shadow->user && gfpflags_allow_blocking(gfp));
	if (err && shadow->limit)
		atomic_long_sub(size, &shadow->mapped);
	return err;
}

static void give_space(struct shadow_domain *shadow, unsigned long device_addr, size_t size)
{
	if (!domain_in_slice(shadow, device_addr))
		chunk_put(shadow, device_addr, size);
	if (shadow->limit)
		atomic_long_sub(size, &shadow->mapped);
}

static int try_map(struct shadow_domain *shadow, unsigned long device_addr, phys_addr_t phys,
		   size_t size, int prot, gfp_t gfp, size_t *mapped)
{
	struct iommu_iotlb_gather strict = {};
	bool is_bar = prot & IOMMU_MMIO;
	int err;

	/* VFIO does not say which of its mappings are BARs. */
	if (shadow->user)
		is_bar |= !pfn_valid(PHYS_PFN(phys)) || PageReserved(pfn_to_page(PHYS_PFN(phys)));

	err = map_on_lender(shadow, device_addr, phys, &size, prot);
	if (err == ROUTE_MADE)
		*mapped = size;
	if (err < 0 || err == ROUTE_MADE)
		return min(err, 0);
	is_bar |= err == ROUTE_DETOUR;

	size = domain_clip(shadow, device_addr, min_t(size_t, size, PARK_BATCH));
	err = take_space(shadow, device_addr, size, gfp);
	if (err)
		return err;
	err = backing_map(shadow, device_addr, phys, size, prot, false, mapped);
	if (err) {
		give_space(shadow, device_addr, size);
		return err;
	}

	err = is_bar ? check_bar(shadow, device_addr, phys, prot) : 0;
	if (err) {
		domain_unmap_pages(&shadow->domain, device_addr, PAGE_SIZE, PHYS_PFN(size), &strict);
		*mapped = 0;
	}
	return err;
}

static bool is_in_aperture(struct shadow_domain *shadow, unsigned long device_addr, size_t size)
{
	const struct iommu_domain_geometry *geometry = &shadow->domain.geometry;

	return device_addr >= geometry->aperture_start && device_addr <= geometry->aperture_end &&
	       size - 1 <= geometry->aperture_end - device_addr;
}

static __always_inline bool is_plain_range(struct shadow_domain *shadow, unsigned long device_addr,
					   size_t size)
{
	return device_addr >= shadow->slice_start && device_addr + size - 1 < shadow->plain_end;
}

/* For callers under RCU. */
static __always_inline bool is_direct_range(struct shadow_domain *shadow, unsigned long device_addr,
					    size_t size)
{
	return device_addr + size - 1 < smp_load_acquire(&shadow->direct_end) && /* see park.c */
	       device_addr >= shadow->slice_start;
}

/* pci_p2pdma's pages come without IOMMU_MMIO, so a borrowed BAR is known by its address. */
static __always_inline bool needs_no_lender(struct shadow_domain *shadow, phys_addr_t phys, int prot)
{
	return !(prot & IOMMU_MMIO) && phys < READ_ONCE(route_targets_start) &&
	       !atomic_read(&shadow->unconfirmed);
}

static noinline int map_any(struct shadow_domain *shadow, unsigned long device_addr,
			    phys_addr_t phys, size_t size, int prot, gfp_t gfp, size_t *mapped)
{
	if (is_plain_range(shadow, device_addr, size) && needs_no_lender(shadow, phys, prot))
		return backing_map(shadow, device_addr, phys, min_t(size_t, size, PARK_BATCH), prot,
				   true, mapped);

	/* The core does not check, and beyond the slice lie other devices' pages. */
	if (!is_in_aperture(shadow, device_addr, size))
		return -ERANGE;

	for (;;) {
		int err = try_map(shadow, device_addr, phys, size, prot, gfp, mapped);

		if (err != -EDEADLK || !gfpflags_allow_blocking(gfp))
			return err;

		/* At random, since the other node may give way at the same moment. */
		fsleep(get_random_u32_inclusive(GIVE_WAY_US, 4 * GIVE_WAY_US));
	}
}

int domain_map_pages(struct iommu_domain *domain, unsigned long device_addr, phys_addr_t phys,
		     size_t page_size, size_t count, int prot, gfp_t gfp, size_t *mapped)
{
	struct shadow_domain *shadow = to_shadow(domain);
	size_t size = count * PAGE_SIZE;
	struct iommu_domain *backing;
	phys_addr_t *entries;
	dma_addr_t iova;
	int err;

	scoped_guard(inline_rcu) {
		if (unlikely(size > PARK_BATCH || !is_direct_range(shadow, device_addr, size) ||
			     !needs_no_lender(shadow, phys, prot)))
			break;
		entries = slice_entries(shadow, device_addr, size);
		if (unlikely(!entries))
			break;

		note_prot(entries, size, prot);
		backing = shadow->backing;
		iova = shadow->iova + device_addr;
		err = backing->ops->map_pages(backing, iova, phys, PAGE_SIZE, count, prot,
					      GFP_ATOMIC, mapped);
		if (err || !backing->ops->iotlb_sync_map)
			return err;
		return backing->ops->iotlb_sync_map(backing, iova, *mapped);
	}
	return map_any(shadow, device_addr, phys, size, prot, gfp, mapped);
}

phys_addr_t domain_backing_phys(struct shadow_domain *shadow, unsigned long device_addr)
{
	dma_addr_t iova = shadow->backing ? domain_iova(shadow, device_addr) : 0;

	return iova ? iommu_iova_to_phys(shadow->backing, iova) : 0;
}

/*
 * Unmap whatever is mapped in a range, and no more: asked to unmap a hole, VT-d's
 * driver clears as much as the missing page table would cover.
 */
void domain_evict(struct shadow_domain *shadow, unsigned long start, unsigned long end)
{
	unsigned long at, run = start;

	for (at = start; at <= end; at += PAGE_SIZE) {
		if (at < end && domain_backing_phys(shadow, at))
			continue;
		if (at > run)
			iommu_unmap(shadow->backing, domain_iova(shadow, run), at - run);
		run = at + PAGE_SIZE;
	}
}

static size_t parked_unmap(struct shadow_domain *shadow, unsigned long device_addr, size_t size)
{
	unsigned long flags, at;

	xa_lock_irqsave(&shadow->table, flags);
	domain_evict(shadow, device_addr, device_addr + size);
	for (at = device_addr; at < device_addr + size; at += PAGE_SIZE)
		table_set(shadow, at, 0);
	xa_unlock_irqrestore(&shadow->table, flags);
	return size;
}

/* Whether the domain is live, and the range is in the slice and no route. For callers under RCU. */
static __always_inline bool is_plain(struct shadow_domain *shadow, unsigned long device_addr,
				     size_t size)
{
	return is_plain_range(shadow, device_addr, size) && !domain_has_routes(shadow) &&
	       !smp_load_acquire(&shadow->parked); /* pairs with park.c */
}

/* Whether a mapping may be in the table. For callers under RCU. */
static bool uses_table(struct shadow_domain *shadow)
{
	/* Pairs with park.c */
	return smp_load_acquire(&shadow->parked) || READ_ONCE(shadow->table_used);
}

/*
 * With the caller's gather, its flush queue batches the real IOMMU's invalidations. Not once the
 * lender is silent: the driver is about to give up on a device that may still be running.
 */
static __always_inline bool may_queue(struct shadow_domain *shadow,
				      struct iommu_iotlb_gather *gather)
{
	return iommu_iotlb_gather_queued(gather) && !READ_ONCE(shadow->loan->dead);
}

static size_t backing_unmap(struct shadow_domain *shadow, dma_addr_t iova, size_t size,
			    struct iommu_iotlb_gather *gather)
{
	if (may_queue(shadow, gather))
		return iommu_unmap_fast(shadow->backing, iova, size, gather);
	return iommu_unmap(shadow->backing, iova, size);
}

static noinline size_t unmap_and_sync(struct iommu_domain *backing, dma_addr_t iova, size_t count)
{
	struct iommu_iotlb_gather gather;
	size_t size;

	iommu_iotlb_gather_init(&gather);
	size = backing->ops->unmap_pages(backing, iova, PAGE_SIZE, count, &gather);
	iommu_iotlb_sync(backing, &gather);
	return size;
}

static noinline size_t unmap_any(struct shadow_domain *shadow, unsigned long device_addr,
				 size_t size, struct iommu_iotlb_gather *gather)
{
	dma_addr_t iova;

	guard(rcu)();
	if (is_plain(shadow, device_addr, size))
		return backing_unmap(shadow, shadow->iova + device_addr, size, gather);
	if (!is_in_aperture(shadow, device_addr, size))
		return 0;
	if (domain_has_routes(shadow) && route_unmap(shadow, device_addr, &size))
		return size;

	size = domain_clip(shadow, device_addr, size);
	if (uses_table(shadow)) {
		size = parked_unmap(shadow, device_addr, min_t(size_t, size, PARK_BATCH));
	} else {
		iova = domain_iova(shadow, device_addr);
		size = iova ? backing_unmap(shadow, iova, size, gather) : 0;
	}
	give_space(shadow, device_addr, size);
	return size;
}

size_t domain_unmap_pages(struct iommu_domain *domain, unsigned long device_addr, size_t page_size,
			  size_t count, struct iommu_iotlb_gather *gather)
{
	struct shadow_domain *shadow = to_shadow(domain);
	struct iommu_domain *backing;

	scoped_guard(inline_rcu) {
		if (unlikely(!is_direct_range(shadow, device_addr, count * PAGE_SIZE) ||
			     domain_has_routes(shadow)))
			break;
		backing = shadow->backing;
		if (!may_queue(shadow, gather))
			return unmap_and_sync(backing, shadow->iova + device_addr, count);
		return backing->ops->unmap_pages(backing, shadow->iova + device_addr, PAGE_SIZE,
						 count, gather);
	}
	return unmap_any(shadow, device_addr, count * PAGE_SIZE, gather);
}

static noinline phys_addr_t look_up_any(struct shadow_domain *shadow, dma_addr_t device_addr)
{
	unsigned long flags;
	phys_addr_t phys;

	guard(rcu)();
	if (!is_in_aperture(shadow, device_addr, 1))
		return 0;
	if (domain_has_routes(shadow)) {
		phys = route_phys(shadow, device_addr);
		if (phys)
			return phys;
	}
	if (!uses_table(shadow))
		return domain_backing_phys(shadow, device_addr);

	xa_lock_irqsave(&shadow->table, flags);
	phys = table_get(shadow, device_addr) ?: domain_backing_phys(shadow, device_addr);
	xa_unlock_irqrestore(&shadow->table, flags);
	return phys;
}

phys_addr_t domain_iova_to_phys(struct iommu_domain *domain, dma_addr_t device_addr)
{
	struct shadow_domain *shadow = to_shadow(domain);

	scoped_guard(inline_rcu)
		if (likely(is_plain(shadow, device_addr, 1)))
			return shadow->backing->ops->iova_to_phys(shadow->backing,
								  shadow->iova + device_addr);
	return look_up_any(shadow, device_addr);
}

void domain_flush_iotlb_all(struct iommu_domain *domain)
{
	struct shadow_domain *shadow = to_shadow(domain);

	/* Parking begins with a flush, and queues nothing after it. */
	guard(rcu)();
	if (!smp_load_acquire(&shadow->flushed)) /* pairs with park.c */
		iommu_flush_iotlb_all(shadow->backing);
}
