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
 * addresses move to a side table. A domain is
 *
 *	live      @backing is set and @parked is not; no lock is needed
 *	parking   both are set; everything happens under the table's lock
 *	parked    only the table is left, and the NTB may be gone
 */
#ifndef BORROWER_DOMAIN_H
#define BORROWER_DOMAIN_H

#include "borrower.h"

struct chunk {
	struct ntb_map_region region;
	atomic_long_t mapped;		/* bytes */
};

/*
 * Lock order: @chunk_lock, then the slice's lock, then @table's or @route_lock.
 * Only @chunk_lock is held while waiting for the lender, and no fence takes it.
 */
struct shadow_domain {
	struct iommu_domain domain;
	struct loan *loan;		/* while it is that loan's slice's domain */
	struct iommu_domain *backing;
	bool parked;
	bool flushed;			/* parked, with no invalidation outstanding */
	struct xarray table;		/* page frames, by device page */

	/* In the slice */
	dma_addr_t iova;		/* of device address 0, which may lie before it */
	bool fixed;			/* the lender cannot make routes */
	unsigned long lowest;		/* device address ever mapped */

	/* In chunks */
	unsigned int chunk_shift;	/* zero for the slice */
	struct mutex chunk_lock;
	struct xarray chunks;		/* changed under the slice's lock */
	atomic_long_t mapped;		/* bytes, in all of them */

	spinlock_t route_lock;
	struct list_head routes;
	atomic_t unconfirmed;		/* removals of routes that nobody has waited for */
};

/* Where a device address lies in the NTB's domain, or zero if nowhere. */
static inline dma_addr_t domain_iova(struct shadow_domain *shadow, unsigned long device_addr)
{
	struct chunk *chunk;

	if (likely(!shadow->chunk_shift))
		return shadow->iova + device_addr;
	chunk = xa_load(&shadow->chunks, device_addr >> shadow->chunk_shift);
	return chunk ? chunk->region.iova + device_addr % BIT(shadow->chunk_shift) : 0;
}

/* As much of @size as is contiguous there. */
static inline size_t domain_clip(struct shadow_domain *shadow, unsigned long device_addr,
				 size_t size)
{
	size_t chunk_size = BIT(shadow->chunk_shift);

	return shadow->chunk_shift ? min(size, chunk_size - device_addr % chunk_size) : size;
}

/* chunk.c */
unsigned int chunk_shift_for(struct loan *loan);
int chunk_prepare(struct shadow_domain *shadow, unsigned long device_addr, size_t size);
void chunk_account(struct shadow_domain *shadow, unsigned long device_addr, long bytes);
void chunks_free(struct shadow_domain *shadow);

/* route.c */
int route_map(struct shadow_domain *shadow, unsigned long device_addr, phys_addr_t phys,
	      size_t size, int prot);
bool route_unmap(struct shadow_domain *shadow, unsigned long device_addr, size_t *size);
int routes_confirm(struct shadow_domain *shadow);
phys_addr_t route_phys(struct shadow_domain *shadow, unsigned long device_addr);
int route_check_local(struct loan *loan, unsigned long device_addr, phys_addr_t phys, int prot);
void routes_revoke(struct shadow_domain *shadow);
void routes_free(struct shadow_domain *shadow);

#endif /* BORROWER_DOMAIN_H */
