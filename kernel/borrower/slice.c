// SPDX-License-Identifier: GPL-2.0
/*
 * A shadow's IOMMU domains. They have no page tables of their own: a mapping at
 * device address D is made in the NTB's domain, at the slice's IOVA + D. The
 * lender maps the whole slice once, so none of this involves it.
 *
 * To block DMA, a domain is "parked": its mappings are taken out of the NTB's
 * domain. Their owner will still look them up and unmap them, so their physical
 * addresses move to a side table. A domain is
 *
 *	live      @backing is set and @parked is not; no lock is needed
 *	parking   both are set; everything happens under the table's lock
 *	parked    only the table is left, and the NTB may be gone
 */
#include <linux/slab.h>

#include "borrower.h"

/*
 * Less than any large page, so that the NTB's domain holds none. Parking takes
 * mappings apart, and an IOMMU driver cannot split a large page.
 */
#define MAP_MAX		SZ_1M
#define PARK_BATCH	SZ_256K

struct shadow_domain {
	struct iommu_domain domain;
	struct loan *loan;		/* while it is that loan's slice's domain */
	struct iommu_domain *backing;
	dma_addr_t iova;		/* of device address 0 */
	unsigned long lowest;		/* device address ever mapped */
	bool parked;
	bool flushed;			/* parked, with no invalidation outstanding */
	struct xarray table;		/* page frames, by device page */
};

static struct shadow_domain *to_shadow(struct iommu_domain *domain)
{
	return container_of(domain, struct shadow_domain, domain);
}

/*
 * Mapping must not fail just because DMA is blocked: a block driver would retry
 * for ever, where a request to a dead device times out.
 */
static int parked_map(struct shadow_domain *shadow, unsigned long device_addr, phys_addr_t phys,
		      size_t size, size_t *mapped)
{
	unsigned long flags;
	int err = 0;
	size_t at;

	xa_lock_irqsave(&shadow->table, flags);
	for (at = 0; at < size; at += PAGE_SIZE) {
		err = xa_err(__xa_store(&shadow->table, PHYS_PFN(device_addr + at),
					xa_mk_value(PHYS_PFN(phys + at)), GFP_ATOMIC));
		if (err)
			break;
	}
	xa_unlock_irqrestore(&shadow->table, flags);
	*mapped = at;
	return err;
}

static int slice_map_pages(struct iommu_domain *domain, unsigned long device_addr,
			   phys_addr_t phys, size_t page_size, size_t count, int prot, gfp_t gfp,
			   size_t *mapped)
{
	size_t size = min_t(size_t, count * page_size, MAP_MAX);
	struct shadow_domain *shadow = to_shadow(domain);
	unsigned long lowest;
	int err;

	/* The core does not check, and beyond the slice lie other devices' pages. */
	if (device_addr > domain->geometry.aperture_end ||
	    size - 1 > domain->geometry.aperture_end - device_addr)
		return -ERANGE;

	guard(rcu)();
	if (unlikely(smp_load_acquire(&shadow->parked))) /* pairs with slice_attach_dev() */
		return parked_map(shadow, device_addr, phys, size, mapped);

	lowest = READ_ONCE(shadow->lowest);
	while (unlikely(device_addr < lowest) && !try_cmpxchg(&shadow->lowest, &lowest, device_addr))
		;

	err = iommu_map(shadow->backing, shadow->iova + device_addr, phys, size, prot, GFP_ATOMIC);
	if (!err)
		*mapped = size;
	return err;
}

static phys_addr_t backing_phys(struct shadow_domain *shadow, unsigned long device_addr)
{
	return shadow->backing ? iommu_iova_to_phys(shadow->backing, shadow->iova + device_addr) : 0;
}

/*
 * Unmap whatever is mapped in a range, and no more: asked to unmap a hole, VT-d's
 * driver clears as much as the missing page table would cover.
 */
static void evict(struct shadow_domain *shadow, unsigned long start, unsigned long end)
{
	unsigned long at, run = start;

	for (at = start; at <= end; at += PAGE_SIZE) {
		if (at < end && backing_phys(shadow, at))
			continue;
		if (at > run)
			iommu_unmap(shadow->backing, shadow->iova + run, at - run);
		run = at + PAGE_SIZE;
	}
}

static size_t parked_unmap(struct shadow_domain *shadow, unsigned long device_addr, size_t size)
{
	unsigned long flags, at;

	xa_lock_irqsave(&shadow->table, flags);
	evict(shadow, device_addr, device_addr + size);
	for (at = device_addr; at < device_addr + size; at += PAGE_SIZE)
		__xa_erase(&shadow->table, PHYS_PFN(at));
	xa_unlock_irqrestore(&shadow->table, flags);
	return size;
}

static size_t slice_unmap_pages(struct iommu_domain *domain, unsigned long device_addr,
				size_t page_size, size_t count, struct iommu_iotlb_gather *gather)
{
	struct shadow_domain *shadow = to_shadow(domain);
	size_t size = count * page_size;

	if (device_addr > domain->geometry.aperture_end ||
	    size - 1 > domain->geometry.aperture_end - device_addr)
		return 0;

	guard(rcu)();
	if (unlikely(smp_load_acquire(&shadow->parked))) /* pairs with slice_attach_dev() */
		return parked_unmap(shadow, device_addr, size);

	/*
	 * With the caller's gather, its flush queue batches the real IOMMU's
	 * invalidations. Not once the lender is silent: the driver is about to give
	 * up on a device that may still be running.
	 */
	if (iommu_iotlb_gather_queued(gather) && !READ_ONCE(shadow->loan->dead))
		return iommu_unmap_fast(shadow->backing, shadow->iova + device_addr, size, gather);
	return iommu_unmap(shadow->backing, shadow->iova + device_addr, size);
}

static phys_addr_t slice_iova_to_phys(struct iommu_domain *domain, dma_addr_t device_addr)
{
	struct shadow_domain *shadow = to_shadow(domain);
	unsigned long flags;
	phys_addr_t phys;
	void *entry;

	if (device_addr > domain->geometry.aperture_end)
		return 0;

	guard(rcu)();
	if (likely(!smp_load_acquire(&shadow->parked))) /* pairs with slice_attach_dev() */
		return backing_phys(shadow, device_addr);

	xa_lock_irqsave(&shadow->table, flags);
	entry = xa_load(&shadow->table, PHYS_PFN(device_addr));
	phys = entry ? PFN_PHYS(xa_to_value(entry)) + offset_in_page(device_addr) :
		       backing_phys(shadow, device_addr);
	xa_unlock_irqrestore(&shadow->table, flags);
	return phys;
}

static void slice_flush_iotlb_all(struct iommu_domain *domain)
{
	struct shadow_domain *shadow = to_shadow(domain);

	/* Parking begins with a flush, and queues nothing after it. */
	guard(rcu)();
	if (!smp_load_acquire(&shadow->flushed)) /* pairs with park() and slice_attach_dev() */
		iommu_flush_iotlb_all(shadow->backing);
}

static void park_batch(struct shadow_domain *shadow, unsigned long start, unsigned long end)
{
	unsigned long at;
	phys_addr_t phys;

	/* The store may drop the lock to allocate; an entry that is then stale does no harm. */
	xa_lock_irq(&shadow->table);
	for (at = start; at < end; at += PAGE_SIZE) {
		phys = backing_phys(shadow, at);
		if (phys)
			__xa_store(&shadow->table, PHYS_PFN(at), xa_mk_value(PHYS_PFN(phys)),
				   GFP_NOIO | __GFP_NOFAIL);
	}
	evict(shadow, start, end);
	xa_unlock_irq(&shadow->table);
}

/* Afterwards the device reaches nothing through the slice. */
static void park(struct slice *slice)
{
	struct shadow_domain *shadow = slice->domain;
	unsigned long at, end = slice->region.range.size;

	lockdep_assert_held(&slice->lock);
	if (!shadow)
		return;

	WRITE_ONCE(shadow->parked, true);
	synchronize_rcu_expedited();
	iommu_flush_iotlb_all(shadow->backing);
	smp_store_release(&shadow->flushed, true); /* after the flush that it stands for */

	/* Addresses are handed out from the top, so this is usually a short way. */
	for (at = shadow->lowest; at < end; at += PARK_BATCH) {
		park_batch(shadow, at, min(at + PARK_BATCH, end));
		cond_resched();
	}

	/* For a flush that began before it saw @flushed. */
	synchronize_rcu_expedited();
	xa_lock_irq(&shadow->table);
	shadow->backing = NULL;
	xa_unlock_irq(&shadow->table);
	shadow->loan = NULL;
	slice->domain = NULL;
}

/* Block the loan's DMA until another domain is attached. */
void slice_block(struct loan *loan)
{
	guard(mutex)(&loan->slice.lock);
	park(&loan->slice);
}

/* Block it for good. */
void slice_fence(struct loan *loan)
{
	guard(mutex)(&loan->slice.lock);
	loan->slice.fenced = true;
	park(&loan->slice);
}

static int check_user_domain(struct shadow_domain *shadow, struct loan *loan, struct device *dev)
{
	/* The loans of one link can raise each other's interrupts, yet VFIO sees isolation. */
	if (!loan->terms.chose_direct) {
		dev_err(dev, "a user-space driver needs a device borrowed with --interrupts direct\n");
		return -EPERM;
	}

	/* One slice for each domain, and parked mappings are not put back. */
	if (shadow->loan || !xa_empty(&shadow->table))
		return -EINVAL;
	return 0;
}

static int slice_attach_dev(struct iommu_domain *domain, struct device *dev)
{
	struct shadow_domain *shadow = to_shadow(domain);
	struct loan *loan = shadow_function_of(dev)->loan;
	struct slice *slice = &loan->slice;
	int err;

	guard(mutex)(&slice->lock);
	if (slice->domain == shadow)
		return 0;

	err = iommu_is_dma_domain(domain) ? 0 : check_user_domain(shadow, loan, dev);
	if (err)
		return err;

	park(slice);

	/* dma-iommu reads this after the first attach, and VFIO after each. */
	domain->geometry.aperture_end = slice->region.range.size - 1;

	/* The core insists on going back to the default domain, lender or no lender. */
	if (slice->fenced)
		return 0;

	xa_destroy(&shadow->table);
	shadow->loan = loan;
	shadow->backing = slice->region.domain;
	shadow->iova = slice->region.iova;
	shadow->lowest = slice->region.range.size;
	smp_store_release(&shadow->flushed, false); /* after @backing */
	smp_store_release(&shadow->parked, false); /* after all of the above */
	slice->domain = shadow;
	return 0;
}

static void slice_domain_free(struct iommu_domain *domain)
{
	struct shadow_domain *shadow = to_shadow(domain);
	struct loan *loan = READ_ONCE(shadow->loan);

	/* A default domain is freed while attached, when its last device is removed. */
	if (loan)
		slice_block(loan);
	xa_destroy(&shadow->table);
	kfree(shadow);
}

static const struct iommu_domain_ops slice_domain_ops = {
	.attach_dev = slice_attach_dev,
	.map_pages = slice_map_pages,
	.unmap_pages = slice_unmap_pages,
	.iova_to_phys = slice_iova_to_phys,
	.flush_iotlb_all = slice_flush_iotlb_all,
	.free = slice_domain_free,
};

struct iommu_domain *slice_domain_alloc(void)
{
	struct shadow_domain *shadow = kzalloc(sizeof(*shadow), GFP_KERNEL);

	if (!shadow)
		return ERR_PTR(-ENOMEM);

	shadow->parked = true;
	shadow->flushed = true;
	xa_init_flags(&shadow->table, XA_FLAGS_LOCK_IRQ);
	shadow->domain.ops = &slice_domain_ops;
	shadow->domain.pgsize_bitmap = PAGE_SIZE;
	shadow->domain.geometry.aperture_end = ULONG_MAX;
	shadow->domain.geometry.force_aperture = true;
	return &shadow->domain;
}
