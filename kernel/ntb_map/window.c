// SPDX-License-Identifier: GPL-2.0
/*
 * The NTB's two windows. The data window points at a range of IOVAs that
 * belongs to this module, so that the IOMMU decides, page by page, what the
 * peer reaches. The MSI window points at the interrupt range, which no IOMMU
 * mapping can lead to.
 */
#include <linux/bitfield.h>
#include <linux/dma-mapping.h>
#include <linux/iommu.h>
#include <linux/log2.h>
#include <linux/vmalloc.h>
#include <asm/apicdef.h>

#include "link.h"

#define MSI_PHYS		APIC_DEFAULT_PHYS_BASE
#define DATA_WINDOW_MIN		SZ_16M
#define DATA_WINDOW_MAX_ORDER	46

static int choose_windows(struct ntb_map_link *link, u64 *data_size,
			  struct smartio_error *error)
{
	int count = min_t(int, ntb_mw_count(link->ntb, NTB_MAP_PIDX), U8_MAX);
	resource_size_t addr_align, size_align, size, msi_size = 0;
	struct ntb_map_inbound *in = &link->in;
	int i;

	*data_size = 0;
	for (i = 0; i < count; i++) {
		if (!ntb_mw_get_align(link->ntb, NTB_MAP_PIDX, i, NULL, NULL, &size) &&
		    size > *data_size) {
			*data_size = size;
			in->data_index = i;
		}
	}
	if (*data_size < DATA_WINDOW_MIN)
		return smartio_fail(error, -ENOSPC,
				    "the NTB's largest window has %s and needs %s; enlarge it in the firmware set-up",
				    smartio_size(*data_size), smartio_size(DATA_WINDOW_MIN));
	*data_size = min(rounddown_pow_of_two(*data_size), BIT(DATA_WINDOW_MAX_ORDER));

	for (i = 0; i < count; i++) {
		if (i == in->data_index ||
		    ntb_mw_get_align(link->ntb, NTB_MAP_PIDX, i, &addr_align, &size_align, &size))
			continue;
		if (size >= WIRE_MSI_WINDOW_SIZE && size_align <= WIRE_MSI_WINDOW_SIZE &&
		    IS_ALIGNED((u64)MSI_PHYS, addr_align) && (!msi_size || size < msi_size)) {
			msi_size = size;
			in->msi_index = i;
		}
	}
	if (!msi_size)
		return smartio_fail(error, -ENOSPC,
				    "the NTB has no second window that can carry interrupts; give it one of 1 or 2 MiB in the firmware set-up");
	return 0;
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

	in->domain = iommu_get_domain_for_dev(dev);
	if (!in->domain)
		return smartio_fail(error, -ENODEV,
				    "the NTB is not behind an IOMMU; enable it in the firmware and boot with intel_iommu=on");
	if (!iommu_is_dma_domain(in->domain))
		return smartio_fail(error, -ENODEV,
				    "the IOMMU passes the NTB through; boot without iommu=pt, or set its group's type to DMA-FQ before its driver binds");

	/* Aligned to its size, so that large pages make it cheap. */
	ntb_peer_mw_get_addr(link->ntb, in->data_index, &in->placeholder, &unused);
	in->placeholder = ALIGN_DOWN(in->placeholder, size);

	in->iova = dma_map_resource(dev, in->placeholder, size, DMA_TO_DEVICE, 0);
	if (dma_mapping_error(dev, in->iova))
		return smartio_fail(error, -ENOMEM, "cannot reserve %s of IOVAs for the NTB",
				    smartio_size(size));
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

/* Nothing stays mapped after a failure. */
int ntb_map_vmalloc_map(struct iommu_domain *domain, dma_addr_t iova, void *memory,
			size_t size, int prot)
{
	size_t offset;
	int err;

	for (offset = 0; offset < size; offset += PAGE_SIZE) {
		err = iommu_map(domain, iova + offset, page_to_phys(vmalloc_to_page(memory + offset)),
				PAGE_SIZE, prot | IOMMU_CACHE, GFP_KERNEL);
		if (err) {
			iommu_unmap(domain, iova, offset);
			return err;
		}
	}
	return 0;
}

/* Window sizes are known only while the link is up, so this cannot be done in probe. */
static int prepare_inbound(struct ntb_map_link *link, struct smartio_error *error)
{
	u64 size;
	int err;

	err = choose_windows(link, &size, error) ?: reserve_iovas(link, size, error);
	if (err)
		return err;

	err = ntb_map_vmalloc_map(link->in.domain, link->in.iova, link->in.control,
				  WIRE_CONTROL_SIZE, IOMMU_READ | IOMMU_WRITE);
	if (err) {
		release_iovas(link, size);
		return err;
	}

	guard(mutex)(&link->lock);
	link->in.size = size;
	link->space.size = size;
	link->control_range.size = WIRE_CONTROL_SIZE;
	ntb_map_space_insert(&link->space, &link->control_range);
	return 0;
}

int ntb_map_window_open(struct ntb_map_link *link, struct smartio_error *error)
{
	struct ntb_map_inbound *in = &link->in;
	int err;

	if (in->data_open)
		return 0;

	err = in->size ? 0 : prepare_inbound(link, error);
	if (err)
		return err;

	err = ntb_mw_set_trans(link->ntb, NTB_MAP_PIDX, in->data_index, in->iova, in->size);
	if (err)
		return smartio_fail(error, err, "the NTB does not accept a window of %s (error %d)",
				    smartio_size(in->size), -err);
	in->data_open = true;
	return 0;
}

void ntb_map_window_close(struct ntb_map_link *link)
{
	if (link->in.data_open)
		ntb_mw_clear_trans(link->ntb, NTB_MAP_PIDX, link->in.data_index);
	link->in.data_open = false;
}

/*
 * Let the peer's devices raise interrupts here, under the NTB's requester ID,
 * until the peer goes down. For workers only: some NTBs misbehave on a signal.
 */
int ntb_map_msi_open(struct ntb_map_peer *peer, struct smartio_error *error)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;
	int err;

	guard(mutex)(&link->lock);
	if (!ntb_map_peer_is_up(peer))
		return ntb_map_peer_lost(peer, error);
	if (link->in.msi_open)
		return 0;

	err = ntb_mw_set_trans(link->ntb, NTB_MAP_PIDX, link->in.msi_index, MSI_PHYS,
			       WIRE_MSI_WINDOW_SIZE);
	if (err)
		return smartio_fail(error, err,
				    "the NTB does not accept the interrupt window (error %d)",
				    -err);
	link->in.msi_open = true;
	return 0;
}
EXPORT_SYMBOL_GPL(ntb_map_msi_open);

void ntb_map_msi_close(struct ntb_map_link *link)
{
	guard(mutex)(&link->lock);
	if (link->in.msi_open)
		ntb_mw_clear_trans(link->ntb, NTB_MAP_PIDX, link->in.msi_index);
	link->in.msi_open = false;
}

static int bar_containing(struct pci_dev *pdev, phys_addr_t aperture)
{
	int bar;

	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++)
		if (pci_resource_flags(pdev, bar) & IORESOURCE_MEM &&
		    aperture >= pci_resource_start(pdev, bar) &&
		    aperture <= pci_resource_end(pdev, bar))
			return bar;
	return -ENOENT;
}

static int find_aperture(struct ntb_map_link *link, int index, phys_addr_t *aperture,
			 resource_size_t *size)
{
	if (index >= ntb_peer_mw_count(link->ntb) ||
	    ntb_peer_mw_get_addr(link->ntb, index, aperture, size))
		return -ENOENT;
	return bar_containing(link->pdev, *aperture);
}

/* Find the far ends of the windows that the peer has chosen. */
int ntb_map_aperture_select(struct ntb_map_link *link, u32 windows,
			    struct smartio_error *error)
{
	unsigned int order = FIELD_GET(WIRE_WINDOWS_DATA_ORDER, windows);
	struct ntb_map_outbound *out = &link->out;
	phys_addr_t aperture, msi_aperture;
	resource_size_t size, msi_size;
	int bar, msi_bar;

	bar = find_aperture(link, FIELD_GET(WIRE_WINDOWS_DATA_INDEX, windows), &aperture, &size);
	msi_bar = find_aperture(link, FIELD_GET(WIRE_WINDOWS_MSI_INDEX, windows),
				&msi_aperture, &msi_size);
	if (bar < 0 || msi_bar < 0 || aperture == msi_aperture ||
	    order > DATA_WINDOW_MAX_ORDER || min(size, BIT_ULL(order)) < WIRE_CONTROL_SIZE ||
	    msi_size < WIRE_MSI_WINDOW_SIZE)
		return smartio_fail(error, -EINVAL,
				    "the peer's windows do not match this NTB's; give both sides the same sizes");

	/*
	 * Only the control area: a mapping of more would impose its memory type
	 * on the BARs that drivers map there later.
	 */
	if (!out->control || aperture != out->aperture) {
		if (out->control)
			iounmap(out->control);
		out->control = ioremap(aperture, WIRE_CONTROL_SIZE);
		if (!out->control)
			return -ENOMEM;
	}

	guard(mutex)(&link->lock);
	out->bar = &link->pdev->resource[bar];
	out->aperture = aperture;
	out->size = min(size, BIT_ULL(order));
	out->msi_aperture = msi_aperture;
	return 0;
}

/* Whether reads cross the link. Everything else here gets by on writes. */
bool ntb_map_peer_is_readable(struct ntb_map_peer *peer)
{
	guard(rcu)();
	return ntb_map_peer_is_up(peer) &&
	       !PCI_POSSIBLE_ERROR(readq(&ntb_map_private(peer)->link->out.control->produced_stamp));
}
EXPORT_SYMBOL_GPL(ntb_map_peer_is_readable);

/*
 * Most hardware drivers mark their window BARs busy, after which no driver can
 * claim a BAR that appears inside one. Lift that claim while the link exists.
 */
static void lift_claims(struct ntb_map_link *link)
{
	struct resource *bar, *claim;
	resource_size_t size;
	phys_addr_t aperture;
	int i, number;

	for (i = 0; i < ntb_peer_mw_count(link->ntb); i++) {
		number = find_aperture(link, i, &aperture, &size);
		if (number < 0)
			continue;
		bar = &link->pdev->resource[number];
		claim = bar->child;
		if (!claim || !(claim->flags & IORESOURCE_BUSY) ||
		    claim->start != bar->start || claim->end != bar->end)
			continue;
		link->out.claims[number] = claim->name;
		release_mem_region(bar->start, resource_size(bar));
	}
}

static void restore_claims(struct ntb_map_link *link)
{
	int bar;

	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++)
		if (link->out.claims[bar] &&
		    !request_mem_region(pci_resource_start(link->pdev, bar),
					pci_resource_len(link->pdev, bar), link->out.claims[bar]))
			pci_warn(link->pdev, "BAR %d is still in use by a lost device\n", bar);
}

int ntb_map_windows_init(struct ntb_map_link *link)
{
	int i;

	link->in.control = vzalloc(WIRE_CONTROL_SIZE);
	if (!link->in.control)
		return -ENOMEM;

	/* An earlier client, or an earlier kernel, may have left one open. */
	for (i = 0; i < ntb_mw_count(link->ntb, NTB_MAP_PIDX); i++)
		ntb_mw_clear_trans(link->ntb, NTB_MAP_PIDX, i);

	lift_claims(link);
	return 0;
}

void ntb_map_windows_exit(struct ntb_map_link *link)
{
	struct ntb_map_inbound *in = &link->in;

	restore_claims(link);
	if (link->out.control)
		iounmap(link->out.control);
	if (in->size) {
		iommu_unmap(in->domain, in->iova, WIRE_CONTROL_SIZE);
		release_iovas(link, in->size);
	}
	vfree(in->control);
}
