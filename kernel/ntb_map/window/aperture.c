// SPDX-License-Identifier: GPL-2.0
/* The peer's windows, as they appear in this NTB's BARs. */
#include <linux/bitfield.h>
#include <linux/export.h>

#include "window/window.h"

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

/* Return the number of its BAR. */
int ntb_map_aperture_find(struct ntb_map_link *link, int index, phys_addr_t *aperture,
			  resource_size_t *size)
{
	int bar;

	if (index >= ntb_peer_mw_count(link->ntb) ||
	    ntb_peer_mw_get_addr(link->ntb, index, aperture, size))
		return -ENOENT;

	bar = bar_containing(link->pdev, *aperture);
	if (bar >= 0 && link->chip->clips_apertures)
		*size = pci_resource_end(link->pdev, bar) - *aperture + 1;
	return bar;
}

static u64 bus_addr_of(struct pci_dev *pdev, int bar, phys_addr_t aperture)
{
	return pci_bus_address(pdev, bar) + (aperture - pci_resource_start(pdev, bar));
}

static bool lies_within(u32 offset, u64 size, u64 window_size)
{
	return IS_ALIGNED(offset, size) && offset + size <= window_size;
}

/* Find the far ends of the windows that the peer's scratchpads describe. */
int ntb_map_aperture_select(struct ntb_map_link *link, struct smartio_error *error)
{
	u32 control_offset = ntb_spad_read(link->ntb, WIRE_SPAD_CONTROL);
	u32 msi_offset = ntb_spad_read(link->ntb, WIRE_SPAD_MSI);
	u32 windows = ntb_spad_read(link->ntb, WIRE_SPAD_WINDOWS);
	unsigned int order = FIELD_GET(WIRE_WINDOWS_DATA_ORDER, windows);
	struct ntb_map_outbound *out = &link->out;
	unsigned int msi_index = FIELD_GET(WIRE_WINDOWS_MSI_INDEX, windows);
	phys_addr_t aperture, msi_aperture = 0;
	resource_size_t size, msi_size;
	int bar, msi_bar = 0;

	bar = ntb_map_aperture_find(link, FIELD_GET(WIRE_WINDOWS_DATA_INDEX, windows), &aperture,
				    &size);
	if (msi_index != WIRE_NO_WINDOW)
		msi_bar = ntb_map_aperture_find(link, msi_index, &msi_aperture, &msi_size);
	if (bar < 0 || msi_bar < 0 || order > NTB_MAP_ORDER_MAX ||
	    !lies_within(control_offset, SMARTIO_CONTROL_SIZE, min(size, BIT_ULL(order))) ||
	    (aperture == msi_aperture && control_offset - msi_offset < WIRE_MSI_WINDOW_SIZE) ||
	    (msi_aperture && !lies_within(msi_offset, WIRE_MSI_WINDOW_SIZE, msi_size)))
		return smartio_fail(error, -EINVAL, WINDOWS_DIFFER);

	/*
	 * Only the control area: a mapping of more would impose its memory type
	 * on the BARs that drivers map there later.
	 */
	if (!out->control || aperture + control_offset != out->control_aperture) {
		if (out->control)
			iounmap(out->control);
		out->control_aperture = aperture + control_offset;
		out->control = ioremap(out->control_aperture, SMARTIO_CONTROL_SIZE);
		if (!out->control)
			return -ENOMEM;
	}

	guard(mutex)(&link->lock);
	out->bar = &link->pdev->resource[bar];
	out->aperture = aperture;
	out->bus_addr = bus_addr_of(link->pdev, bar, aperture);
	out->size = min(size, BIT_ULL(order));
	out->msi_aperture = msi_aperture ? msi_aperture + msi_offset : 0;
	out->msi_bus_addr = msi_aperture ? bus_addr_of(link->pdev, msi_bar, out->msi_aperture) : 0;
	return 0;
}

/* Whether reads cross the link. Everything else here gets by on writes. */
bool ntb_map_peer_is_readable(struct ntb_map_peer *peer)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;

	guard(rcu)();
	return ntb_map_peer_is_up(peer) &&
	       !PCI_POSSIBLE_ERROR(readq(&link->out.control->produced_stamp));
}
EXPORT_SYMBOL_NS_GPL(ntb_map_peer_is_readable, SMARTIO_NS);

/*
 * Most hardware drivers mark their window BARs busy, after which no driver can
 * request a BAR that appears inside one. Release that region while the link exists.
 */
void ntb_map_apertures_init(struct ntb_map_link *link)
{
	struct resource *bar, *region;
	resource_size_t size;
	phys_addr_t aperture;
	int i, number;

	for (i = 0; i < ntb_peer_mw_count(link->ntb); i++) {
		number = ntb_map_aperture_find(link, i, &aperture, &size);
		if (number < 0)
			continue;
		bar = &link->pdev->resource[number];
		region = bar->child;
		if (!region || !(region->flags & IORESOURCE_BUSY) ||
		    region->start != bar->start || region->end != bar->end)
			continue;
		link->out.region_names[number] = region->name;
		release_mem_region(bar->start, resource_size(bar));
	}
}

void ntb_map_apertures_exit(struct ntb_map_link *link)
{
	int bar;

	if (link->out.control)
		iounmap(link->out.control);
	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++)
		if (link->out.region_names[bar] &&
		    !request_mem_region(pci_resource_start(link->pdev, bar),
					pci_resource_len(link->pdev, bar),
					link->out.region_names[bar]))
			pci_warn(link->pdev, "BAR %d is still in use by a lost device\n", bar);
}
