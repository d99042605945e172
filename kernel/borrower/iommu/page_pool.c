// SPDX-License-Identifier: GPL-2.0
/*
 * Most of what the DMA API does for a small request is finding an address, and passing through
 * layers. A queue that has addresses of its own needs neither. The pages go into the same domain
 * and leave it as soon: a strict one is invalidated at each unmapping, and a lazy one after the
 * same delay, and before an address is used again.
 */
#include <linux/dma-mapping.h>
#include <smartio/page_pool.h>

#include "iommu/domain.h"
#include "iommu/iommu.h"

/* As in dma-iommu's flush queue */
#define FLUSH_DELAY_MS	10

static void flush_timer(struct timer_list *timer)
{
	struct smartio_shared_loan *loan = container_of(timer, typeof(*loan), pool_timer);

	domain_flush_iotlb_all(iommu_get_domain_for_dev(loan->dma_dev));
}

void page_pools_init(struct smartio_shared_loan *loan)
{
	timer_setup(&loan->pool_timer, flush_timer, 0);
}

/* Before the loan's DMA device goes. */
void page_pools_stop(struct smartio_shared_loan *loan)
{
	timer_shutdown_sync(&loan->pool_timer);
}

/* With the @index-th SMARTIO_POOL_SIZE of the loan's pooled addresses, if any, until its end. */
void smartio_pool_open(struct smartio_page_pool *pool, struct smartio_shared_loan *loan,
		       unsigned int index)
{
	if ((index + 1) * SMARTIO_POOL_SIZE > loan->pooled_size)
		return;
	pool->domain = iommu_get_domain_for_dev(loan->dma_dev);
	pool->device_addr = to_shadow(pool->domain)->slice_start + index * SMARTIO_POOL_SIZE;
	pool->lazy = pool->domain->type == IOMMU_DOMAIN_DMA_FQ;
	pool->timer = &loan->pool_timer;
	for (; pool->tail < SMARTIO_POOL_PAGES; pool->tail++)
		pool->free[pool->tail] = pool->tail;
	pool->flushed = pool->tail;
}
EXPORT_SYMBOL_NS_GPL(smartio_pool_open, SMARTIO_NS);

/* Map the page that @phys lies in, one way. Return its device address, or DMA_MAPPING_ERROR. */
dma_addr_t smartio_pool_map(struct smartio_page_pool *pool, phys_addr_t phys,
			    enum dma_data_direction direction)
{
	int prot = IOMMU_CACHE | (direction == DMA_TO_DEVICE ? IOMMU_READ : IOMMU_WRITE);
	dma_addr_t device_addr;
	size_t mapped = 0;

	if (unlikely(pool->head == pool->flushed)) {
		if (pool->lazy)
			domain_flush_iotlb_all(pool->domain);
		pool->flushed = pool->tail;
	}
	device_addr = pool->device_addr + PFN_PHYS(pool->free[pool->head % SMARTIO_POOL_PAGES]);
	if (domain_map_pages(pool->domain, device_addr, phys & PAGE_MASK, PAGE_SIZE, 1, prot,
			     GFP_ATOMIC, &mapped))
		return DMA_MAPPING_ERROR;
	pool->head++;
	return device_addr + offset_in_page(phys);
}
EXPORT_SYMBOL_NS_GPL(smartio_pool_map, SMARTIO_NS);

void smartio_pool_unmap(struct smartio_page_pool *pool, dma_addr_t device_addr)
{
	struct iommu_iotlb_gather gather;

	/* One page frees no page table, so this gathers nothing that a flush would have to free. */
	iommu_iotlb_gather_init(&gather);
	gather.queued = pool->lazy;
	domain_unmap_pages(pool->domain, device_addr & PAGE_MASK, PAGE_SIZE, 1, &gather);
	pool->free[pool->tail++ % SMARTIO_POOL_PAGES] = PHYS_PFN(device_addr - pool->device_addr);
	if (!pool->lazy)
		return;

	smp_mb(); /* a timer that is seen pending flushes after the unmapping */
	if (!timer_pending(pool->timer))
		mod_timer(pool->timer, jiffies + msecs_to_jiffies(FLUSH_DELAY_MS));
}
EXPORT_SYMBOL_NS_GPL(smartio_pool_unmap, SMARTIO_NS);
