// SPDX-License-Identifier: GPL-2.0
/* Moving a domain's mappings between the NTB's domain and the table, under the slice's lock. */
#include "iommu/domain.h"

static int park_batch(struct shadow_domain *shadow, unsigned long start, unsigned long end)
{
	unsigned long at;
	phys_addr_t phys;

	for (at = start; at < end; at += PAGE_SIZE) {
		phys = domain_backing_phys(shadow, at);
		if (phys)
			table_set(shadow, at, phys);
	}
	domain_evict(shadow, start, end);
	return 0;
}

/* Page by page, since neighbours may be unmapped apart, and an IOMMU cannot split a page. */
static int unpark_batch(struct shadow_domain *shadow, unsigned long start, unsigned long end)
{
	unsigned long at;
	phys_addr_t phys;
	int err;

	for (at = start; at < end; at += PAGE_SIZE) {
		phys = table_get(shadow, at);
		if (!phys || !domain_iova(shadow, at))
			continue;
		err = iommu_map(shadow->backing, domain_iova(shadow, at), phys, PAGE_SIZE,
				table_prot(shadow, at), GFP_ATOMIC);
		if (err)
			return err;
		table_set(shadow, at, 0);
	}
	return 0;
}

/* Go through all that was ever mapped. Beyond the slice lie other devices' pages. */
static int sweep(struct shadow_domain *shadow,
		 int (*batch)(struct shadow_domain *shadow, unsigned long start, unsigned long end))
{
	unsigned long index, at, next, end;
	void *leaf;
	int err;

	xa_for_each(&shadow->table, index, leaf) {
		end = min_t(u64, (index + 1) * TABLE_LEAF_SPAN,
			    shadow->domain.geometry.aperture_end + 1);
		at = max_t(u64, index * TABLE_LEAF_SPAN, shadow->domain.geometry.aperture_start);
		for (; at < end; at = next) {
			next = min(end, at + PARK_BATCH - domain_iova(shadow, at) % PARK_BATCH);
			xa_lock_irq(&shadow->table);
			err = batch(shadow, at, next);
			xa_unlock_irq(&shadow->table);
			if (err)
				return err;
			cond_resched();
		}
	}
	return 0;
}

static void set_backing(struct shadow_domain *shadow, const struct slice *slice, bool unparking)
{
	xa_lock_irq(&shadow->table);
	shadow->backing = slice->range.domain;
	shadow->iova = slice->range.iova - slice->device_addr;
	shadow->unparking = unparking;
	xa_unlock_irq(&shadow->table);
}

/* Afterwards the device reaches nothing of this node. Harmless on a parked domain. */
void domain_park(struct shadow_domain *shadow, const struct slice *slice)
{
	lockdep_assert_held(&slice->lock);
	if (!shadow->backing)
		return;

	set_backing(shadow, slice, false);
	WRITE_ONCE(shadow->direct_end, 0);
	WRITE_ONCE(shadow->parked, true);
	synchronize_rcu_expedited();
	iommu_flush_iotlb_all(shadow->backing);
	smp_store_release(&shadow->flushed, true); /* after the flush that it stands for */
	routes_revoke(shadow);
	sweep(shadow, park_batch);

	/* For a flush that began before it saw @flushed, and a route that was being unmapped. */
	synchronize_rcu_expedited();
	xa_lock_irq(&shadow->table);
	shadow->backing = NULL;
	xa_unlock_irq(&shadow->table);
}

/* For a domain that has no mapping in its table. */
void domain_go_live(struct shadow_domain *shadow, const struct slice *slice)
{
	set_backing(shadow, slice, true);
	smp_store_release(&shadow->flushed, false); /* after @backing */
	smp_store_release(&shadow->parked, false); /* after all else */
	if (domain_can_be_direct(shadow->backing))
		smp_store_release(&shadow->direct_end, shadow->plain_end); /* likewise */
}

/* Put the mappings back. After a failure the domain is still parked. */
int domain_unpark(struct shadow_domain *shadow, const struct slice *slice)
{
	int err;

	lockdep_assert_held(&slice->lock);
	set_backing(shadow, slice, true);
	err = sweep(shadow, unpark_batch);
	if (err) {
		domain_park(shadow, slice);
		return err;
	}
	atomic_set(&shadow->unconfirmed, 0);
	domain_go_live(shadow, slice);

	/* Whoever has seen it parked has listed its route by then. */
	synchronize_rcu_expedited();
	return 0;
}
