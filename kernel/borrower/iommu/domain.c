// SPDX-License-Identifier: GPL-2.0
/*
 * Mapping and unmapping in the domains that domain.h describes.
 * Every I/O maps, looks up and unmaps, so the rare cases of those are out of line.
 */
#include <linux/delay.h>
#include <linux/random.h>

#include "iommu/domain.h"

#define GIVE_WAY_US	1000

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
	if (shadow->unparking) {
		iova = domain_iova(shadow, device_addr);
		err = iova ? iommu_map(shadow->backing, iova, phys, size, prot, GFP_ATOMIC) :
			     -ENODEV;
	} else {
		for (at = 0; at < size; at += PAGE_SIZE)
			table_set(shadow, device_addr + at, phys + at);
	}
	xa_unlock_irqrestore(&shadow->table, flags);
	if (!err)
		*mapped = size;
	return err;
}

static __always_inline int backing_map(struct shadow_domain *shadow, unsigned long device_addr,
				       phys_addr_t phys, size_t size, int prot, bool is_bar,
				       size_t *mapped)
{
	dma_addr_t iova;
	int err;

	if (unlikely(device_addr < READ_ONCE(shadow->covered)) &&
	    table_cover(shadow, device_addr, size))
		return -ENOMEM;

	guard(rcu)();
	table_note_prot(shadow, device_addr, size, prot);
	if (unlikely(smp_load_acquire(&shadow->parked))) /* pairs with park.c */
		return parked_map(shadow, device_addr, phys, size, prot, mapped);

	iova = domain_iova(shadow, device_addr);
	if (unlikely(!iova))
		return -ENODEV;
	err = iommu_map(shadow->backing, iova, phys, size, prot, GFP_ATOMIC);
	if (err)
		return err;

	err = unlikely(is_bar) ? route_check_local(shadow->loan, device_addr, phys, prot) : 0;
	if (err)
		iommu_unmap(shadow->backing, iova, size);
	else
		*mapped = size;
	return err;
}

/* The lender's part. Return 1 if it has mapped all of it. */
static int map_on_lender(struct shadow_domain *shadow, unsigned long device_addr,
			 phys_addr_t phys, size_t size, int prot, bool is_bar)
{
	int ret = 0;

	guard(rcu)();
	if (is_bar && !shadow->fixed)
		ret = route_map(shadow, device_addr, phys, size, prot);
	if (ret || smp_load_acquire(&shadow->parked)) /* pairs with park.c */
		return ret;
	return routes_confirm(shadow);
}

static int try_map(struct shadow_domain *shadow, unsigned long device_addr, phys_addr_t phys,
		   size_t size, int prot, gfp_t gfp, size_t *mapped)
{
	bool is_bar = prot & IOMMU_MMIO;
	int err;

	/* VFIO does not say which of its mappings are BARs. */
	if (shadow->chunk_shift)
		is_bar |= !pfn_valid(PHYS_PFN(phys)) || PageReserved(pfn_to_page(PHYS_PFN(phys)));

	err = map_on_lender(shadow, device_addr, phys, size, prot, is_bar);
	if (err > 0)
		*mapped = size;
	if (err)
		return min(err, 0);

	size = domain_clip(shadow, device_addr, min_t(size_t, size, PARK_BATCH));
	if (!shadow->chunk_shift)
		return backing_map(shadow, device_addr, phys, size, prot, is_bar, mapped);

	if (!gfpflags_allow_blocking(gfp))
		return -EOPNOTSUPP;
	err = chunk_prepare(shadow, device_addr, size);
	if (err)
		return err;
	err = backing_map(shadow, device_addr, phys, size, prot, is_bar, mapped);
	if (!*mapped) {
		guard(rcu)();
		chunk_account(shadow, device_addr, -size);
	}
	return err;
}

static noinline int map_any(struct shadow_domain *shadow, unsigned long device_addr,
			    phys_addr_t phys, size_t size, int prot, gfp_t gfp, size_t *mapped)
{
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
	size_t size = count * page_size;

	/* The core does not check, and beyond the slice lie other devices' pages. */
	if (device_addr > domain->geometry.aperture_end ||
	    size - 1 > domain->geometry.aperture_end - device_addr)
		return -ERANGE;

	if (unlikely(prot & IOMMU_MMIO || shadow->chunk_shift || atomic_read(&shadow->unconfirmed)))
		return map_any(shadow, device_addr, phys, size, prot, gfp, mapped);
	return backing_map(shadow, device_addr, phys, min_t(size_t, size, PARK_BATCH), prot, false,
			   mapped);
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

/* Whether the domain is live, and all that it maps is in the slice. For callers under RCU. */
static bool is_plain(struct shadow_domain *shadow)
{
	return !smp_load_acquire(&shadow->parked) && /* pairs with park.c */
	       !shadow->chunk_shift && list_empty(&shadow->routes);
}

static __always_inline size_t backing_unmap(struct shadow_domain *shadow, dma_addr_t iova,
					    size_t size, struct iommu_iotlb_gather *gather)
{
	/*
	 * With the caller's gather, its flush queue batches the real IOMMU's
	 * invalidations. Not once the lender is silent: the driver is about to give
	 * up on a device that may still be running.
	 */
	if (iommu_iotlb_gather_queued(gather) && !READ_ONCE(shadow->loan->dead))
		return iommu_unmap_fast(shadow->backing, iova, size, gather);
	return iommu_unmap(shadow->backing, iova, size);
}

static noinline size_t unmap_any(struct shadow_domain *shadow, unsigned long device_addr,
				 size_t size, struct iommu_iotlb_gather *gather)
{
	dma_addr_t iova;

	if (!list_empty(&shadow->routes) && route_unmap(shadow, device_addr, &size))
		return size;

	size = domain_clip(shadow, device_addr, size);
	if (smp_load_acquire(&shadow->parked)) { /* pairs with park.c */
		size = parked_unmap(shadow, device_addr, min_t(size_t, size, PARK_BATCH));
	} else {
		iova = domain_iova(shadow, device_addr);
		size = iova ? backing_unmap(shadow, iova, size, gather) : 0;
	}
	if (shadow->chunk_shift)
		chunk_account(shadow, device_addr, -size);
	return size;
}

size_t domain_unmap_pages(struct iommu_domain *domain, unsigned long device_addr, size_t page_size,
			  size_t count, struct iommu_iotlb_gather *gather)
{
	struct shadow_domain *shadow = to_shadow(domain);
	size_t size = count * page_size;

	if (device_addr > domain->geometry.aperture_end ||
	    size - 1 > domain->geometry.aperture_end - device_addr)
		return 0;

	guard(rcu)();
	if (likely(is_plain(shadow)))
		return backing_unmap(shadow, shadow->iova + device_addr, size, gather);
	return unmap_any(shadow, device_addr, size, gather);
}

static noinline phys_addr_t look_up_any(struct shadow_domain *shadow, dma_addr_t device_addr)
{
	unsigned long flags;
	phys_addr_t phys;

	if (!list_empty(&shadow->routes)) {
		phys = route_phys(shadow, device_addr);
		if (phys)
			return phys;
	}
	if (!smp_load_acquire(&shadow->parked)) /* pairs with park.c */
		return domain_backing_phys(shadow, device_addr);

	xa_lock_irqsave(&shadow->table, flags);
	phys = table_get(shadow, device_addr) ?: domain_backing_phys(shadow, device_addr);
	xa_unlock_irqrestore(&shadow->table, flags);
	return phys;
}

phys_addr_t domain_iova_to_phys(struct iommu_domain *domain, dma_addr_t device_addr)
{
	struct shadow_domain *shadow = to_shadow(domain);

	if (device_addr > domain->geometry.aperture_end)
		return 0;

	guard(rcu)();
	if (likely(is_plain(shadow)))
		return iommu_iova_to_phys(shadow->backing, shadow->iova + device_addr);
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
