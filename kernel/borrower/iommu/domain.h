/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A shadow's IOMMU domains. They have no page tables of their own: a mapping is
 * made in the NTB's domain, in a part of the window that the lender has mapped
 * linearly, so it does not involve the lender. That part is
 *
 *	the slice   for the kernel's DMA API, which stays within it
 *	chunks      for a user-space driver, which names any device address
 *
 * A mapping of a borrowed BAR is a route, which the lender makes instead.
 *
 * To block DMA, a domain is "parked": its mappings are taken out of the NTB's
 * domain. Their owner will still look them up and unmap them, so their physical
 * addresses move to a side table, for which mapping has made room. A domain is
 *
 *	live      @backing is set and @parked is not; no lock is needed
 *	parking   both are set; everything happens under the table's lock. The same goes
 *	          for the way back, when a suspended loan resumes.
 *	parked    only the table is left, and the NTB may be gone
 */
#ifndef BORROWER_IOMMU_DOMAIN_H
#define BORROWER_IOMMU_DOMAIN_H

#include "loan/loan.h"

/*
 * Parking takes mappings apart in aligned batches, and an IOMMU driver cannot split
 * a page. So the NTB's domain gets none that is larger; AMD-Vi has all sizes.
 */
#define PARK_BATCH	SZ_256K

/* The device addresses that one page of the table stands for. */
#define TABLE_LEAF_SPAN	(PAGE_SIZE / sizeof(phys_addr_t) * PAGE_SIZE)

struct chunk {
	struct ntb_map_range range;
	atomic_long_t mapped;		/* bytes */
};

/*
 * Lock order: the loan's call lock, then the slice's lock, then @table's or @route_lock.
 */
struct shadow_domain {
	struct iommu_domain domain;
	struct borrower_loan *loan;		/* while it is that loan's slice's domain */
	struct iommu_domain *backing;
	bool parked;
	bool unparking;			/* new mappings go to @backing; under the table's lock */
	bool flushed;			/* parked, with no invalidation outstanding */
	struct xarray table;		/* see table.c */
	phys_addr_t *recent_leaf;	/* its page has its index as private data */
	unsigned long table_used;	/* entries; under its lock */
	unsigned long covered;		/* the table has room for the slice from this address on */

	/* In the slice */
	dma_addr_t iova;		/* of device address 0, which may lie before it */
	bool fixed;			/* the lender cannot make routes */

	/* In chunks */
	unsigned int chunk_shift;	/* zero for the slice */
	struct xarray chunks;		/* changed under the slice's lock */
	atomic_long_t mapped;		/* bytes, in all of them */

	spinlock_t route_lock;
	struct list_head routes;
	atomic_t unconfirmed;		/* removals of routes that nobody has waited for */
};

static inline struct shadow_domain *to_shadow(struct iommu_domain *domain)
{
	return container_of(domain, struct shadow_domain, domain);
}

static inline struct borrower_loan *dma_loan_of(struct device *dev)
{
	return dev_iommu_priv_get(dev);
}

static inline u64 slice_align(u64 size)
{
	return min_t(u64, WIRE_LARGE_PAGE, rounddown_pow_of_two(size));
}

/* Where a device address lies in the NTB's domain, or zero if nowhere. */
static inline dma_addr_t domain_iova(struct shadow_domain *shadow, unsigned long device_addr)
{
	struct chunk *chunk;

	if (likely(!shadow->chunk_shift))
		return shadow->iova + device_addr;
	chunk = xa_load(&shadow->chunks, device_addr >> shadow->chunk_shift);
	return chunk ? chunk->range.iova + device_addr % BIT(shadow->chunk_shift) : 0;
}

/* As much of @size as is contiguous there. */
static inline size_t domain_clip(struct shadow_domain *shadow, unsigned long device_addr,
				 size_t size)
{
	size_t chunk_size = BIT(shadow->chunk_shift);

	return shadow->chunk_shift ? min(size, chunk_size - device_addr % chunk_size) : size;
}

/* table.c */
int table_cover(struct shadow_domain *shadow, unsigned long device_addr, size_t size);
phys_addr_t table_get(struct shadow_domain *shadow, unsigned long device_addr);
void table_note_prot(struct shadow_domain *shadow, unsigned long device_addr, size_t size,
		     int prot);
int table_prot(struct shadow_domain *shadow, unsigned long device_addr);
void table_set(struct shadow_domain *shadow, unsigned long device_addr, phys_addr_t phys);
void table_drop(struct shadow_domain *shadow, unsigned long start, unsigned long end);

/* chunk.c */
unsigned int chunk_shift_for(struct borrower_loan *loan);
void chunk_account(struct shadow_domain *shadow, unsigned long device_addr, long bytes);
void chunks_free(struct shadow_domain *shadow);
int chunks_restate(struct shadow_domain *shadow, struct borrower_loan *loan,
		   struct smartio_error *error);
int chunk_prepare(struct shadow_domain *shadow, unsigned long device_addr, size_t size);

/* route.c */
void route_target_add(struct borrower_loan *loan);
void route_target_del(struct borrower_loan *loan);
int route_map(struct shadow_domain *shadow, unsigned long device_addr, phys_addr_t phys,
	      size_t size, int prot);
bool route_unmap(struct shadow_domain *shadow, unsigned long device_addr, size_t *size);
int routes_confirm(struct shadow_domain *shadow);
phys_addr_t route_phys(struct shadow_domain *shadow, unsigned long device_addr);
int route_check_local(struct borrower_loan *loan, unsigned long device_addr, phys_addr_t phys,
		      int prot);
bool routes_any(struct shadow_domain *shadow, const struct borrower_loan *target);
int routes_restate(struct shadow_domain *shadow, struct borrower_loan *loan);
void routes_revoke(struct shadow_domain *shadow);
void routes_free(struct shadow_domain *shadow);

/* park.c */
void domain_park(struct shadow_domain *shadow, const struct slice *slice);
void domain_go_live(struct shadow_domain *shadow, const struct slice *slice);
int domain_unpark(struct shadow_domain *shadow, const struct slice *slice);

/* domain.c */
int domain_map_pages(struct iommu_domain *domain, unsigned long device_addr, phys_addr_t phys,
		     size_t page_size, size_t count, int prot, gfp_t gfp, size_t *mapped);
phys_addr_t domain_backing_phys(struct shadow_domain *shadow, unsigned long device_addr);
void domain_evict(struct shadow_domain *shadow, unsigned long start, unsigned long end);
size_t domain_unmap_pages(struct iommu_domain *domain, unsigned long device_addr, size_t page_size,
			  size_t count, struct iommu_iotlb_gather *gather);
phys_addr_t domain_iova_to_phys(struct iommu_domain *domain, dma_addr_t device_addr);
void domain_flush_iotlb_all(struct iommu_domain *domain);

#endif /* BORROWER_IOMMU_DOMAIN_H */
