/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A shadow's IOMMU domains. They have no page tables of their own: a mapping is
 * made in the NTB's domain, in a part of the window that the lender has mapped
 * linearly, so it does not involve the lender. That part is
 *
 *	the slice   where the kernel's DMA API starts out, and as a rule stays
 *	chunks      for what it maps beyond that, and for a user-space driver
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

#include <linux/rbtree.h>

#include "loan/loan.h"

/*
 * Parking takes mappings apart in aligned batches, and an IOMMU driver cannot split
 * a page. So the NTB's domain gets none that is larger; AMD-Vi has all sizes.
 */
#define PARK_BATCH	SZ_256K

/* The device addresses that one page of the table stands for. */
#define TABLE_LEAF_SPAN	(PAGE_SIZE / sizeof(phys_addr_t) * PAGE_SIZE)

struct chunk {
	struct list_head node;
	struct shadow_domain *shadow;
	unsigned long device_addr;
	struct ntb_map_range range;	/* none yet, if it came into use during an outage */
	dma_addr_t iova;		/* of that; zero until the lender has first mapped it */
	unsigned long generation;	/* the domain's, while the lender has it */
	atomic_long_t mapped;		/* bytes */
	bool idle;
	struct rcu_head rcu;
};

/*
 * Lock order: the loan's call lock, then the slice's lock, then @route_lock or chunk.c's
 * lock, then @table's.
 */
struct shadow_domain {
	struct iommu_domain domain;
	struct borrower_loan *loan;		/* while it is that loan's slice's domain */
	struct iommu_domain *backing;
	bool parked;
	bool unparking;			/* new mappings go to @backing; under the table's lock */
	bool flushed;			/* parked, with no invalidation outstanding */
	struct xarray table;		/* see table.c */
	phys_addr_t **slice_leaves;	/* a quicker way to those of the slice, which stay */
	unsigned long table_used;	/* entries; under its lock */

	bool user;			/* a user-space driver chooses the addresses */
	bool fixed;			/* the lender cannot make routes */
	u64 limit;			/* on @mapped, or zero if nothing is counted */
	atomic_long_t mapped;		/* bytes of memory */

	/* In the slice */
	unsigned long slice_start;
	unsigned long slice_end;
	unsigned long plain_end;	/* the same, unless mappings are counted */
	unsigned long direct_end;	/* the same while it is live, if domain_can_be_direct() */
	dma_addr_t iova;		/* of device address 0, which may lie before it */

	/* In chunks; see chunk.c for the lock */
	unsigned int chunk_shift;	/* zero if the slice is all */
	struct xarray chunks;
	unsigned long chunk_count;
	unsigned long generation;	/* counts the times that the lender has forgotten them */
	bool growing;			/* it is attached */
	bool stating;			/* and the lender has the loan's paths open */

	spinlock_t route_lock;
	struct rb_root routes;		/* by device address */
	struct list_head aims;
	unsigned long route_generation;
	unsigned long restated_end;	/* how far a resume has come with them */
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

static inline bool domain_in_slice(const struct shadow_domain *shadow, unsigned long device_addr)
{
	return device_addr >= shadow->slice_start && device_addr < shadow->slice_end;
}

static inline bool domain_has_routes(const struct shadow_domain *shadow)
{
	return !RB_EMPTY_ROOT(&shadow->routes);
}

/* For an address in the slice. */
static inline phys_addr_t **table_slice_leaf(struct shadow_domain *shadow,
					     unsigned long device_addr)
{
	return &shadow->slice_leaves[device_addr / TABLE_LEAF_SPAN -
				     shadow->slice_start / TABLE_LEAF_SPAN];
}

/* Where a device address lies in the NTB's domain, or zero if nowhere. */
static inline dma_addr_t domain_iova(struct shadow_domain *shadow, unsigned long device_addr)
{
	struct chunk *chunk;
	dma_addr_t iova;

	if (domain_in_slice(shadow, device_addr))
		return shadow->iova + device_addr;

	guard(rcu)();
	chunk = xa_load(&shadow->chunks, device_addr >> shadow->chunk_shift);
	iova = chunk ? READ_ONCE(chunk->iova) : 0;
	return iova ? iova + (device_addr - chunk->device_addr) : 0;
}

/* As much of @size as is contiguous there. The slice begins where a chunk would. */
static inline size_t domain_clip(struct shadow_domain *shadow, unsigned long device_addr,
				 size_t size)
{
	size_t chunk_size = BIT(shadow->chunk_shift);

	if (domain_in_slice(shadow, device_addr))
		return min(size, shadow->slice_end - device_addr);
	return min(size, chunk_size - device_addr % chunk_size);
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
int chunk_get(struct shadow_domain *shadow, unsigned long device_addr, size_t size, bool may_sleep);
void chunk_put(struct shadow_domain *shadow, unsigned long device_addr, size_t size);
void chunks_set_stating(struct shadow_domain *shadow, bool stating);
int chunks_restate(struct shadow_domain *shadow, struct borrower_loan *loan,
		   struct smartio_error *error);
void chunks_free(struct shadow_domain *shadow);

/* target.c */
extern phys_addr_t route_targets_start;	/* none has ever been below this */
void route_target_add(struct borrower_loan *loan);
void route_target_del(struct borrower_loan *loan);
int route_check_local(struct borrower_loan *loan, unsigned long device_addr, phys_addr_t phys,
		      int prot);

/* route.c */
enum route_result {
	ROUTE_NONE,			/* it is no borrowed BAR */
	ROUTE_MADE,
	ROUTE_DETOUR,			/* it is one, and is mapped like a BAR of this node */
};

int route_map(struct shadow_domain *shadow, unsigned long device_addr, phys_addr_t phys,
	      size_t *size, int prot);
bool route_unmap(struct shadow_domain *shadow, unsigned long device_addr, size_t *size);
int routes_confirm(struct shadow_domain *shadow);
phys_addr_t route_phys(struct shadow_domain *shadow, unsigned long device_addr);
bool routes_any(struct shadow_domain *shadow, const struct borrower_loan *target);
int routes_restate(struct shadow_domain *shadow, struct borrower_loan *loan);
void routes_revoke(struct shadow_domain *shadow);
void routes_free(struct shadow_domain *shadow);

/* park.c */
void domain_park(struct shadow_domain *shadow, const struct slice *slice);
void domain_go_live(struct shadow_domain *shadow, const struct slice *slice);
int domain_unpark(struct shadow_domain *shadow, const struct slice *slice);

/* domain.c */
bool domain_can_be_direct(const struct iommu_domain *backing);
int domain_map_pages(struct iommu_domain *domain, unsigned long device_addr, phys_addr_t phys,
		     size_t page_size, size_t count, int prot, gfp_t gfp, size_t *mapped);
phys_addr_t domain_backing_phys(struct shadow_domain *shadow, unsigned long device_addr);
void domain_evict(struct shadow_domain *shadow, unsigned long start, unsigned long end);
size_t domain_unmap_pages(struct iommu_domain *domain, unsigned long device_addr, size_t page_size,
			  size_t count, struct iommu_iotlb_gather *gather);
phys_addr_t domain_iova_to_phys(struct iommu_domain *domain, dma_addr_t device_addr);
void domain_flush_iotlb_all(struct iommu_domain *domain);

#endif /* BORROWER_IOMMU_DOMAIN_H */
