// SPDX-License-Identifier: GPL-2.0
/*
 * Mapping, unmapping, attaching and parking the domains that domain.h describes.
 * Every I/O maps, looks up and unmaps, so the rare cases of those are out of line.
 */
#include <linux/delay.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "domain.h"

/*
 * Parking takes mappings apart in aligned batches, and an IOMMU driver cannot split
 * a page. So the NTB's domain gets none that is larger; AMD-Vi has all sizes.
 */
#define PARK_BATCH	SZ_256K
#define MAP_MAX		PARK_BATCH

#define GIVE_WAY_US	1000

/* What every IOMMU that a lender may have can translate; it refuses what is beyond its own. */
#define USER_APERTURE_END	GENMASK_ULL(47, 0)

static struct shadow_domain *to_shadow(struct iommu_domain *domain)
{
	return container_of(domain, struct shadow_domain, domain);
}

/*
 * Mapping must not fail just because DMA is blocked: a block driver would retry
 * for ever, where a request to a dead device times out.
 */
static noinline int parked_map(struct shadow_domain *shadow, unsigned long device_addr,
			       phys_addr_t phys, size_t size, size_t *mapped)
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

static __always_inline int backing_map(struct shadow_domain *shadow, unsigned long device_addr,
				       phys_addr_t phys, size_t size, int prot, bool is_bar,
				       size_t *mapped)
{
	unsigned long lowest;
	dma_addr_t iova;
	int err;

	guard(rcu)();
	if (unlikely(smp_load_acquire(&shadow->parked))) /* pairs with go_live() */
		return parked_map(shadow, device_addr, phys, size, mapped);

	lowest = READ_ONCE(shadow->lowest);
	while (unlikely(device_addr < lowest) && !try_cmpxchg(&shadow->lowest, &lowest, device_addr))
		;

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
	if (smp_load_acquire(&shadow->parked)) /* pairs with go_live() */
		return 0;
	if (is_bar && !shadow->fixed)
		ret = route_map(shadow, device_addr, phys, size, prot);
	return ret ?: routes_confirm(shadow);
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

	size = domain_clip(shadow, device_addr, min_t(size_t, size, MAP_MAX));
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

static int slice_map_pages(struct iommu_domain *domain, unsigned long device_addr,
			   phys_addr_t phys, size_t page_size, size_t count, int prot, gfp_t gfp,
			   size_t *mapped)
{
	struct shadow_domain *shadow = to_shadow(domain);
	size_t size = count * page_size;

	/* The core does not check, and beyond the slice lie other devices' pages. */
	if (device_addr > domain->geometry.aperture_end ||
	    size - 1 > domain->geometry.aperture_end - device_addr)
		return -ERANGE;

	if (unlikely(prot & IOMMU_MMIO || shadow->chunk_shift || atomic_read(&shadow->unconfirmed)))
		return map_any(shadow, device_addr, phys, size, prot, gfp, mapped);
	return backing_map(shadow, device_addr, phys, min_t(size_t, size, MAP_MAX), prot, false,
			   mapped);
}

static phys_addr_t backing_phys(struct shadow_domain *shadow, unsigned long device_addr)
{
	dma_addr_t iova = shadow->backing ? domain_iova(shadow, device_addr) : 0;

	return iova ? iommu_iova_to_phys(shadow->backing, iova) : 0;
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
			iommu_unmap(shadow->backing, domain_iova(shadow, run), at - run);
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

/* Whether the domain is live, and all that it maps is in the slice. For callers under RCU. */
static bool is_plain(struct shadow_domain *shadow)
{
	return !smp_load_acquire(&shadow->parked) && /* pairs with go_live() */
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
	if (smp_load_acquire(&shadow->parked)) /* pairs with go_live() */
		return parked_unmap(shadow, device_addr, min_t(size_t, size, PARK_BATCH));

	iova = domain_iova(shadow, device_addr);
	if (!iova)
		return 0;

	size = backing_unmap(shadow, iova, size, gather);
	if (shadow->chunk_shift)
		chunk_account(shadow, device_addr, -size);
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
	if (likely(is_plain(shadow)))
		return backing_unmap(shadow, shadow->iova + device_addr, size, gather);
	return unmap_any(shadow, device_addr, size, gather);
}

static noinline phys_addr_t look_up_any(struct shadow_domain *shadow, dma_addr_t device_addr)
{
	unsigned long flags;
	phys_addr_t phys;
	void *entry;

	if (!list_empty(&shadow->routes)) {
		phys = route_phys(shadow, device_addr);
		if (phys)
			return phys;
	}
	if (!smp_load_acquire(&shadow->parked)) /* pairs with go_live() */
		return backing_phys(shadow, device_addr);

	xa_lock_irqsave(&shadow->table, flags);
	entry = xa_load(&shadow->table, PHYS_PFN(device_addr));
	phys = entry ? PFN_PHYS(xa_to_value(entry)) + offset_in_page(device_addr) :
		       backing_phys(shadow, device_addr);
	xa_unlock_irqrestore(&shadow->table, flags);
	return phys;
}

static phys_addr_t slice_iova_to_phys(struct iommu_domain *domain, dma_addr_t device_addr)
{
	struct shadow_domain *shadow = to_shadow(domain);

	if (device_addr > domain->geometry.aperture_end)
		return 0;

	guard(rcu)();
	if (likely(is_plain(shadow)))
		return iommu_iova_to_phys(shadow->backing, shadow->iova + device_addr);
	return look_up_any(shadow, device_addr);
}

static void slice_flush_iotlb_all(struct iommu_domain *domain)
{
	struct shadow_domain *shadow = to_shadow(domain);

	/* Parking begins with a flush, and queues nothing after it. */
	guard(rcu)();
	if (!smp_load_acquire(&shadow->flushed)) /* pairs with park() and go_live() */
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

static void park_range(struct shadow_domain *shadow, unsigned long start, unsigned long end)
{
	unsigned long at, next;

	for (at = start; at < end; at = next) {
		next = min(end, at + PARK_BATCH - domain_iova(shadow, at) % PARK_BATCH);
		park_batch(shadow, at, next);
		cond_resched();
	}
}

static unsigned long slice_end(const struct slice *slice)
{
	return slice->device_addr + slice->region.range.size;
}

/* Afterwards the device reaches nothing of this node. */
static void park(struct slice *slice)
{
	struct shadow_domain *shadow = slice->domain;
	struct chunk *chunk;
	unsigned long index;

	lockdep_assert_held(&slice->lock);
	if (!shadow)
		return;

	WRITE_ONCE(shadow->parked, true);
	synchronize_rcu_expedited();
	iommu_flush_iotlb_all(shadow->backing);
	smp_store_release(&shadow->flushed, true); /* after the flush that it stands for */
	routes_revoke(shadow);

	/* The slice's addresses are handed out from the top, so this is usually a short way. */
	if (!shadow->chunk_shift)
		park_range(shadow, shadow->lowest, slice_end(slice));
	xa_for_each(&shadow->chunks, index, chunk)
		if (atomic_long_read(&chunk->mapped))
			park_range(shadow, index << shadow->chunk_shift,
				   (index + 1) << shadow->chunk_shift);

	/* For a flush that began before it saw @flushed, and a route that was being unmapped. */
	synchronize_rcu_expedited();
	xa_lock_irq(&shadow->table);
	shadow->backing = NULL;
	xa_unlock_irq(&shadow->table);
	chunks_free(shadow);
	WRITE_ONCE(shadow->loan, NULL);
	slice->domain = NULL;
}

/* Block the loan's DMA until another domain is attached. */
void slice_block(struct loan *loan)
{
	bool had_routes;

	scoped_guard(mutex, &loan->slice.lock) {
		had_routes = loan->slice.domain && !list_empty(&loan->slice.domain->routes);
		park(&loan->slice);
		WRITE_ONCE(loan->slice.user_owned, true);
	}
	if (had_routes)
		ntb_map_flush(loan->peer);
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
	if (loan->description.fixed) {
		dev_err(dev, "a user-space driver needs the lender's IOMMU to translate for the device\n");
		return -EOPNOTSUPP;
	}

	/* The loans of one link can raise each other's interrupts, yet VFIO sees isolation. */
	if (!loan->terms.relayed && !loan->terms.chose_direct) {
		dev_err(dev, "a user-space driver needs a device borrowed with --driver vfio-pci, or with --interrupts\n");
		return -EPERM;
	}

	/* One loan for each domain, and parked mappings are not put back. */
	if (shadow->loan || !xa_empty(&shadow->table) || !list_empty(&shadow->routes))
		return -EINVAL;
	return 0;
}

static void go_live(struct shadow_domain *shadow, struct loan *loan)
{
	struct slice *slice = &loan->slice;

	xa_destroy(&shadow->table);
	routes_free(shadow);
	shadow->loan = loan;
	shadow->backing = slice->region.domain;
	shadow->fixed = loan->description.fixed;
	shadow->iova = slice->region.iova - slice->device_addr;
	shadow->lowest = slice_end(slice);
	atomic_long_set(&shadow->mapped, 0);
	smp_store_release(&shadow->flushed, false); /* after @backing */
	smp_store_release(&shadow->parked, false); /* after all of the above */
	slice->domain = shadow;
}

/* Return 1 if the lender has to map the slice again. */
static int attach(struct shadow_domain *shadow, struct loan *loan, struct device *dev)
{
	bool user = !iommu_is_dma_domain(&shadow->domain), was_unmapped;
	struct slice *slice = &loan->slice;
	int err;

	guard(mutex)(&slice->lock);
	if (slice->domain == shadow)
		return 0;

	err = user ? check_user_domain(shadow, loan, dev) : 0;
	if (err)
		return err;

	park(slice);
	WRITE_ONCE(slice->user_owned, user);

	/* dma-iommu reads this after the first attach, and VFIO after each. */
	shadow->domain.geometry.aperture_start = slice->device_addr;
	shadow->domain.geometry.aperture_end = user ? USER_APERTURE_END : slice_end(slice) - 1;
	shadow->chunk_shift = user ? chunk_shift_for(loan) : 0;

	/* The core insists on going back to the default domain, lender or no lender. */
	if (slice->fenced)
		return 0;

	was_unmapped = slice->unmapped;
	slice->unmapped = user;
	if (user && !was_unmapped)
		loan_unmap_extent(loan, 0);
	go_live(shadow, loan);
	return was_unmapped && !user;
}

static int slice_attach_dev(ATTACH_DEV_PARAMS(domain, dev))
{
	struct loan *loan = shadow_function_of(dev)->loan;
	int ret = attach(to_shadow(domain), loan, dev);
	struct smartio_error error = {};

	/* Without the slice's lock, which a fence may want before the reply can come. */
	if (ret > 0 && loan_map_extent(loan, 0, &loan->slice.region.range, &error))
		loan_fail(loan);
	return min(ret, 0);
}

static void slice_domain_free(struct iommu_domain *domain)
{
	struct shadow_domain *shadow = to_shadow(domain);
	struct loan *loan = READ_ONCE(shadow->loan);

	/* A default domain is freed while attached, when its last device is removed. */
	if (loan) {
		guard(mutex)(&loan->slice.lock);
		park(&loan->slice);
	}
	routes_free(shadow);
	mutex_destroy(&shadow->chunk_lock);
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
	xa_init(&shadow->chunks);
	mutex_init(&shadow->chunk_lock);
	spin_lock_init(&shadow->route_lock);
	INIT_LIST_HEAD(&shadow->routes);
	shadow->domain.ops = &slice_domain_ops;
	shadow->domain.pgsize_bitmap = PAGE_SIZE;
	shadow->domain.geometry.aperture_end = ULONG_MAX;
	shadow->domain.geometry.force_aperture = true;
	return &shadow->domain;
}
