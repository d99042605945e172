// SPDX-License-Identifier: GPL-2.0
/*
 * Where an MSI is DMA, the MSI window is a range of the data window. It is empty but for the page
 * of the interrupt controller's register, which keeps its offset in an aligned megabyte.
 */
#include <linux/iommu.h>
#include <smartio/arch.h>

#include "chips/chip.h"
#include "window/window.h"

/* The first place that is aligned, and clear of the control area. */
#define MSI_RANGE_OFFSET	WIRE_MSI_WINDOW_SIZE

/* Without proxy IDs the peer's devices would need vectors of the NTB's own, which has no spare. */
void ntb_map_interrupt_page_place(struct ntb_map_link *link)
{
	struct ntb_map_inbound *in = &link->in;

	in->interrupt_phys = smartio_interrupt_phys(link->pdev) & PAGE_MASK;
	if (!in->interrupt_phys || !link->chip->proxy_of ||
	    !ntb_map_vectors_are_possible(link->pdev))
		return;

	in->msi_index = in->data_index;
	in->msi_offset = MSI_RANGE_OFFSET;
	in->msi_size = WIRE_MSI_WINDOW_SIZE;

	guard(spinlock_irqsave)(&link->space_lock);
	link->msi_range.window_offset = in->msi_offset;
	link->msi_range.size = in->msi_size;
	ntb_map_space_insert(&link->space, &link->msi_range);
}

static dma_addr_t page_iova(const struct ntb_map_inbound *in)
{
	return in->iova + in->msi_offset + in->interrupt_phys % WIRE_MSI_WINDOW_SIZE;
}

int ntb_map_interrupt_page_map(struct ntb_map_link *link)
{
	lockdep_assert_held(&link->chip_lock);
	return iommu_map(link->in.domain, page_iova(&link->in), link->in.interrupt_phys, PAGE_SIZE,
			 IOMMU_WRITE | IOMMU_NOEXEC | IOMMU_MMIO, GFP_KERNEL);
}

void ntb_map_interrupt_page_unmap(struct ntb_map_link *link)
{
	guard(mutex)(&link->chip_lock);
	if (link->in.msi_open)
		iommu_unmap(link->in.domain, page_iova(&link->in), PAGE_SIZE);
	link->in.msi_open = false;
}
