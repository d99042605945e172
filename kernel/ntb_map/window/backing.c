// SPDX-License-Identifier: GPL-2.0
/*
 * What the data window points at. That is one of
 *
 *	IOVAs taken from the NTB's default domain, if that translates
 *	IOVAs of a domain of this module's, if it passes the NTB through
 *	physical memory from address 0, if there is no IOMMU and the operator agrees
 */
#include <linux/dma-mapping.h>
#include <linux/iommu.h>
#include <linux/module.h>
#include <smartio/arch.h>

#include "window/window.h"

/* A higher IOVA would only cost another level of page tables. */
#define OWN_IOVA_END		BIT_ULL(47)

static bool allow_unsafe_dma;
module_param(allow_unsafe_dma, bool, 0644);
MODULE_PARM_DESC(allow_unsafe_dma,
		 "Work without an IOMMU, although every peer can then read and write all memory here");

bool ntb_map_allows_unsafe_dma(void)
{
	return READ_ONCE(allow_unsafe_dma);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_allows_unsafe_dma, SMARTIO_NS);

/*
 * A driver may turn No Snoop on through a BAR, out of its lender's sight, while the kernel here
 * takes the device for coherent. VT-d overrides that only in a domain that is still empty.
 */
static void force_snooping(struct ntb_map_link *link)
{
	struct iommu_domain *domain = link->in.domain;

	if (!domain->ops->enforce_cache_coherency || !domain->ops->enforce_cache_coherency(domain))
		pci_info(link->pdev, "the IOMMU does not override No Snoop\n");
}

/*
 * Take a range of IOVAs out of the NTB's default domain, by mapping a
 * placeholder through the DMA API and removing its pages behind the API's back.
 * This relies on dma-iommu aligning an allocation to its size, which is checked,
 * and on its keeping no record of a mapping but the page tables. The window is
 * closed while the placeholder is mapped.
 */
static int reserve_iovas(struct ntb_map_link *link, u64 size, struct smartio_error *error)
{
	struct device *dev = ntb_get_dma_dev(link->ntb);
	struct ntb_map_inbound *in = &link->in;
	resource_size_t unused;

	force_snooping(link);

	/* Aligned to its size, so that large pages make it cheap. */
	ntb_peer_mw_get_addr(link->ntb, in->data_index, &in->placeholder, &unused);
	in->placeholder = ALIGN_DOWN(in->placeholder, size);

	in->iova = dma_map_resource(dev, in->placeholder, size, DMA_TO_DEVICE, 0);
	if (dma_mapping_error(dev, in->iova))
		return smartio_fail(error, -ENOMEM, NTB_NO_IOVAS, smartio_size(size));
	if (WARN_ON(!IS_ALIGNED(in->iova, size))) {
		dma_unmap_resource(dev, in->iova, size, DMA_TO_DEVICE, 0);
		return -EINVAL;
	}
	WARN_ON(iommu_unmap(in->domain, in->iova, size) != size);
	return 0;
}

/* The DMA API only takes back what is mapped. Failing that, the IOVAs stay taken. */
static void release_iovas(struct ntb_map_link *link, u64 size)
{
	struct ntb_map_inbound *in = &link->in;

	if (!iommu_map(in->domain, in->iova, in->placeholder, size,
		       IOMMU_READ | IOMMU_MMIO, GFP_KERNEL))
		dma_unmap_resource(ntb_get_dma_dev(link->ntb), in->iova, size,
				   DMA_TO_DEVICE, 0);
}

/* Not reserved, and in no bridge window, where a switch might send requests to a neighbour. */
static bool iovas_are_usable(struct ntb_map_link *link, struct list_head *reserved, u64 iova,
			     u64 size)
{
	struct resource range = DEFINE_RES_MEM(iova, size);
	struct iommu_resv_region *region;
	struct resource_entry *window;

	list_for_each_entry(region, reserved, list)
		if (region->start <= range.end && iova < region->start + region->length)
			return false;
	resource_list_for_each_entry(window, &pci_find_host_bridge(link->pdev->bus)->windows)
		if (resource_type(window->res) == IORESOURCE_MEM &&
		    resource_overlaps(window->res, &range))
			return false;
	return true;
}

/* The highest that will do, as dma-iommu would choose. Zero if there are none. */
static dma_addr_t choose_iovas(struct ntb_map_link *link, struct device *dev, u64 size)
{
	u64 last = min3(link->in.domain->geometry.aperture_end, dma_get_mask(dev),
			OWN_IOVA_END - 1);
	u64 end = ALIGN_DOWN(last + 1, size);
	LIST_HEAD(reserved);

	iommu_get_resv_regions(dev, &reserved);
	while (end > size && !iovas_are_usable(link, &reserved, end - size, size)) {
		end -= size;
		cond_resched();
	}
	iommu_put_resv_regions(dev, &reserved);
	return end ? end - size : 0;
}

/*
 * Attaching fails if the NTB shares its group, whose other devices would be cut off. Where MSIs
 * are DMA, so would its own be.
 */
static int attach_own_domain(struct ntb_map_link *link, u64 size, struct smartio_error *error)
{
	struct device *dev = ntb_get_dma_dev(link->ntb);
	struct ntb_map_inbound *in = &link->in;

	in->domain = link->chip->does_dma || SMARTIO_MSI_IS_DMA ? ERR_PTR(-EBUSY) :
		     iommu_paging_domain_alloc(dev);
	if (!IS_ERR(in->domain)) {
		in->iova = choose_iovas(link, dev, size);
		if (in->iova && !iommu_attach_device(in->domain, dev)) {
			force_snooping(link);
			return 0;
		}
		iommu_domain_free(in->domain);
	}
	return smartio_fail(error, -ENODEV, NTB_PASSED_THROUGH);
}

static int take_physical(struct ntb_map_link *link, u64 size, struct smartio_error *error)
{
	if (!ntb_map_allows_unsafe_dma())
		return smartio_fail(error, -ENODEV, NTB_NO_IOMMU);
	if (size < SMARTIO_PHYSICAL_WINDOW_MIN)
		return smartio_fail(error, -ENOSPC, WINDOW_BELOW_RAM, smartio_size(size),
				    smartio_size(SMARTIO_PHYSICAL_WINDOW_MIN));

	pci_warn(link->pdev, "no IOMMU: the peer can read and write this node's memory\n");
	add_taint(TAINT_USER, LOCKDEP_STILL_OK);
	link->in.iova = 0;
	return 0;
}

static void release_addresses(struct ntb_map_link *link, u64 size)
{
	struct iommu_domain *domain = link->in.domain;

	if (!domain)
		return;
	if (iommu_is_dma_domain(domain)) {
		release_iovas(link, size);
		return;
	}
	iommu_detach_device(domain, ntb_get_dma_dev(link->ntb));
	iommu_domain_free(domain);
}

/* Give the data window @size bytes of addresses, with the control area among them. */
int ntb_map_backing_get(struct ntb_map_link *link, u64 size, struct smartio_error *error)
{
	struct ntb_map_inbound *in = &link->in;
	phys_addr_t control = virt_to_phys(in->control);
	int err;

	/* Its peer reads and writes the control area and every buffer at any time. */
	if (!smartio_dma_is_coherent(ntb_get_dma_dev(link->ntb)))
		return smartio_fail(error, -EOPNOTSUPP, NTB_NOT_COHERENT);

	in->domain = iommu_get_domain_for_dev(ntb_get_dma_dev(link->ntb));
	if (!in->domain) {
		in->control_offset = control;
		return take_physical(link, size, error);
	}

	/* Whoever passes devices through has chosen speed over strictness. */
	in->lazy = in->domain->type != IOMMU_DOMAIN_DMA;
	in->control_offset = 0;
	err = iommu_is_dma_domain(in->domain) ? reserve_iovas(link, size, error) :
						attach_own_domain(link, size, error);
	if (err)
		return err;

	err = iommu_map(in->domain, in->iova, control, SMARTIO_CONTROL_SIZE,
			IOMMU_READ | IOMMU_WRITE | IOMMU_CACHE, GFP_KERNEL);
	if (err)
		release_addresses(link, size);
	return err;
}

void ntb_map_backing_put(struct ntb_map_link *link)
{
	if (link->in.domain)
		iommu_unmap(link->in.domain, link->in.iova, SMARTIO_CONTROL_SIZE);
	release_addresses(link, link->in.size);
}
