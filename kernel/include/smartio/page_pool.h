/* SPDX-License-Identifier: GPL-2.0 */
/* Device addresses of a shared loan, for mapping single pages at less cost than the DMA API's. */
#ifndef SMARTIO_PAGE_POOL_H
#define SMARTIO_PAGE_POOL_H

#include <linux/dma-direction.h>
#include <linux/iommu.h>
#include <linux/timer.h>

#define SMARTIO_POOL_PAGES	512
#define SMARTIO_POOL_SIZE	(SMARTIO_POOL_PAGES * PAGE_SIZE)

/* Its user serialises the calls, and has fewer than SMARTIO_POOL_PAGES mapped at a time. */
struct smartio_page_pool {
	struct iommu_domain *domain;		/* NULL if it is not open */
	u64 device_addr;
	bool lazy;
	struct timer_list *timer;		/* the loan's, since a flush is for all its pools */

	/* Free pages, oldest first. From @flushed on, the IOTLB may still have them. */
	u16 free[SMARTIO_POOL_PAGES];
	unsigned int head, flushed, tail;
};

struct smartio_shared_loan;

void smartio_pool_open(struct smartio_page_pool *pool, struct smartio_shared_loan *loan,
		       unsigned int index);
dma_addr_t smartio_pool_map(struct smartio_page_pool *pool, phys_addr_t phys,
			    enum dma_data_direction direction);
void smartio_pool_unmap(struct smartio_page_pool *pool, dma_addr_t device_addr);

#endif /* SMARTIO_PAGE_POOL_H */
