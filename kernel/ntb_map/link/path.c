// SPDX-License-Identifier: GPL-2.0
/*
 * What the PCIe links and ports between a device and its borrower's memory can carry.
 * The path has three legs: from the device up to the lender's root complex, from there down to
 * the NTB and across its cable, and from the other NTB up to the borrower's root complex.
 */
#include <linux/bitfield.h>
#include <linux/export.h>

#include "link/link.h"

static void add_payload(struct wire_path *path, struct pci_dev *pdev)
{
	u8 payload = ilog2(pcie_get_mps(pdev) / 128);

	path->payload = min(path->payload, payload);
	path->largest_payload = max(path->largest_payload, payload);
}

static u8 generation_of(enum pci_bus_speed speed)
{
	return speed == PCI_SPEED_UNKNOWN ? 0 : speed - PCIE_SPEED_2_5GT + 1;
}

/* An idle GPU slows its link down, so what counts there is how fast both ends can go. */
static void add_link(struct wire_path *path, struct pci_dev *port, struct pci_dev *below,
		     bool may_idle)
{
	u16 status;

	pcie_capability_read_word(port, PCI_EXP_LNKSTA, &status);
	wire_path_add_link(path, !may_idle ? FIELD_GET(PCI_EXP_LNKSTA_CLS, status) :
			   min_not_zero(generation_of(pcie_get_speed_cap(port)),
					generation_of(pcie_get_speed_cap(below))),
			   FIELD_GET(PCI_EXP_LNKSTA_NLW, status));
}

/* For a function that takes requests in: an NTB or a root port. */
static void add_completer(struct wire_path *path, struct pci_dev *pdev, bool of_atomics)
{
	u32 abilities;

	pcie_capability_read_dword(pdev, PCI_EXP_DEVCAP2, &abilities);
	if (!(abilities & WIRE_DEVCAP2_TAGS_10_COMPLETER))
		path->features &= ~WIRE_PATH_TAGS_10;
	if (of_atomics)
		path->atomics &= FIELD_GET(WIRE_DEVCAP2_ATOMICS, abilities);
	if (pdev->dev_flags & PCI_DEV_FLAGS_NO_RELAXED_ORDERING)
		path->features &= ~WIRE_PATH_RELAXED;
}

static void add_router(struct wire_path *path, struct pci_dev *port)
{
	u32 abilities;
	u16 control;

	pcie_capability_read_dword(port, PCI_EXP_DEVCAP2, &abilities);
	pcie_capability_read_word(port, PCI_EXP_DEVCTL2, &control);
	if (!(abilities & PCI_EXP_DEVCAP2_ATOMIC_ROUTE) ||
	    control & PCI_EXP_DEVCTL2_ATOMIC_EGRESS_BLOCK)
		path->atomics = 0;
}

static void add_leg(struct wire_path *path, struct pci_dev *pdev, bool may_idle, bool ends_in_ram)
{
	struct pci_dev *below, *port;
	int type;

	if (pci_is_pcie(pdev))
		add_payload(path, pdev);
	if (pci_find_host_bridge(pdev->bus)->no_ext_tags)
		path->features &= ~(WIRE_PATH_TAGS_8 | WIRE_PATH_TAGS_10);

	for (below = pdev; (port = pci_upstream_bridge(below)); below = port) {
		if (!pci_is_pcie(port))
			continue;
		type = pci_pcie_type(port);
		add_payload(path, port);
		if (type == PCI_EXP_TYPE_ROOT_PORT || type == PCI_EXP_TYPE_DOWNSTREAM)
			add_link(path, port, below, may_idle);
		if (type == PCI_EXP_TYPE_ROOT_PORT)
			add_completer(path, port, ends_in_ram);
		if (type != PCI_EXP_TYPE_ROOT_PORT || !ends_in_ram)
			add_router(path, port);
	}
}

/* Add the leg of a device that this node lends. */
void ntb_map_path_add_device(struct wire_path *path, struct pci_dev *pdev)
{
	add_leg(path, pci_physfn(pdev), true, false);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_path_add_device, SMARTIO_NS);

/*
 * Add the leg of this node's NTB. No register says what an NTB passes on, so it counts as
 * carrying what it would accept for itself.
 */
void ntb_map_path_add_ntb(struct wire_path *path, struct ntb_map_peer *peer, bool as_borrower)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;
	enum ntb_speed speed = NTB_SPEED_NONE;
	enum ntb_width width = NTB_WIDTH_NONE;

	add_completer(path, peer->ntb, true);
	add_leg(path, peer->ntb, false, as_borrower);

	guard(rcu)();
	if (ntb_map_peer_is_up(peer) && ntb_link_is_up(link->ntb, &speed, &width))
		wire_path_add_link(path, max_t(int, speed, 0), max_t(int, width, 0));
}
EXPORT_SYMBOL_NS_GPL(ntb_map_path_add_ntb, SMARTIO_NS);

/* Return the bits of a device's Device Control that the path decides, and give their values. */
u16 ntb_map_path_control(const struct wire_path *path, u16 *value)
{
	u16 decided = PCI_EXP_DEVCTL_PAYLOAD | PCI_EXP_DEVCTL_NOSNOOP_EN;

	*value = FIELD_PREP(PCI_EXP_DEVCTL_PAYLOAD, path->payload);
	if (!(path->features & WIRE_PATH_TAGS_8))
		decided |= PCI_EXP_DEVCTL_EXT_TAG;
	if (!(path->features & WIRE_PATH_RELAXED))
		decided |= PCI_EXP_DEVCTL_RELAX_EN;

	/* No completion is larger than its request. */
	if (wire_path_is_uneven(path)) {
		decided |= PCI_EXP_DEVCTL_READRQ;
		*value |= FIELD_PREP(PCI_EXP_DEVCTL_READRQ, path->payload);
	}
	return decided;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_path_control, SMARTIO_NS);

/* Return the bits of its Device Control 2 that must be off. */
u16 ntb_map_path_control2(const struct wire_path *path)
{
	return (path->atomics ? 0 : PCI_EXP_DEVCTL2_ATOMIC_REQ) |
	       (path->features & WIRE_PATH_TAGS_10 ? 0 : WIRE_DEVCTL2_TAGS_10);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_path_control2, SMARTIO_NS);
