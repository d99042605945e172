// SPDX-License-Identifier: GPL-2.0
/* Which NTBs can carry loans. Documentation/admin/support.rst goes through the drivers. */

#include "link/link.h"

static const struct ntb_map_chip idt = {
	.shortcoming = "an IDT switch passes no device's requester ID, and sends requests on under IDs that Linux does not give to the IOMMU",
};

/* Its driver takes the logarithm of a size of zero, which the chip does not read back. */
static const struct ntb_map_chip icelake = {
	.fails_to_close = true,
};

static bool is_icelake(const struct pci_dev *pdev)
{
	return pdev->device == 0x347e && pdev->revision < 0x10;
}

const struct ntb_map_chip *ntb_map_chip_of(struct ntb_dev *ntb)
{
	static const struct ntb_map_chip plain;

	switch (ntb->pdev->vendor) {
	case PCI_VENDOR_ID_MICROSEMI:
	case PCI_VENDOR_ID_EFAR:
		return ntb->topo == NTB_TOPO_CROSSLINK ? &ntb_map_crosslink : &ntb_map_switchtec;
	case PCI_VENDOR_ID_INTEL:
		return is_icelake(ntb->pdev) ? &icelake : &plain;
	case PCI_VENDOR_ID_AMD:
	case PCI_VENDOR_ID_HYGON:
		return &ntb_map_amd;
	case PCI_VENDOR_ID_IDT:
		return &idt;
	default:
		return &plain;
	}
}

/* Why it cannot be used, as far as that shows before its link is up. */
const char *ntb_map_shortcoming(struct ntb_dev *ntb)
{
	if (!ntb->pdev)
		return "it is not a PCI device";
	if (ntb_map_chip_of(ntb)->shortcoming)
		return ntb_map_chip_of(ntb)->shortcoming;
	if (ntb_peer_port_count(ntb) != 1)
		return "it has more than one peer, which would all reach the same IOMMU domain";
	if (!ntb->ops->mw_set_trans)
		return "it has no inbound translation, so the peer would choose what it reaches here";
	if (ntb_mw_count(ntb, NTB_MAP_PIDX) < 1)
		return "it has no window";
	if (ntb_spad_count(ntb) < WIRE_SPAD_COUNT)
		return "it has too few scratchpads";
	if (~ntb_db_valid_mask(ntb) & NTB_MAP_DOORBELLS)
		return "it has too few doorbells";
	if (ntb_spad_is_unsafe(ntb) || ntb_db_is_unsafe(ntb))
		return "its scratchpads or doorbells can hang the system";
	return NULL;
}
