// SPDX-License-Identifier: GPL-2.0
/*
 * The way from a lent device to an NTB. As a rule it climbs to the IOMMU, which
 * lets the borrower choose the device's addresses. They are fixed, to the bus
 * addresses of the NTB's apertures, where there is no IOMMU, and on the direct
 * path, where a switch routes by them before any IOMMU could translate.
 */
#include "loan/loan.h"

#define ACS_REDIRECTS	(PCI_ACS_RR | PCI_ACS_EC)

static int has_ntb_child(struct device *dev, void *unused)
{
	return dev->bus && !strcmp(dev->bus->name, "ntb");
}

bool lender_is_ntb(struct device *dev)
{
	return device_for_each_child(dev, NULL, has_ntb_child);
}

static bool is_upstream_port(struct pci_dev *pdev)
{
	return pci_is_pcie(pdev) && pci_pcie_type(pdev) == PCI_EXP_TYPE_UPSTREAM;
}

/* An NTB is below a switch, or is a further function of its upstream port. */
static bool switch_has(struct pci_dev *upstream, struct pci_dev *ntb)
{
	struct pci_dev *above;

	for (above = ntb; above; above = pci_upstream_bridge(above))
		if (above->bus == upstream->bus)
			return true;
	return false;
}

static bool redirects(struct pci_dev *port)
{
	u16 control = 0;

	if (port->acs_cap)
		pci_read_config_word(port, port->acs_cap + PCI_ACS_CTRL, &control);
	return control & ACS_REDIRECTS;
}

/* With a NULL @ntb, any switch will do. */
int lender_check_direct_path(struct pci_dev *pdev, struct pci_dev *ntb,
			     struct smartio_error *error)
{
	struct pci_dev *port, *redirector = NULL;

	for (port = pci_upstream_bridge(pdev); port; port = pci_upstream_bridge(port)) {
		if (!redirector && redirects(port))
			redirector = port;
		if (!is_upstream_port(port) || (ntb && !switch_has(port, ntb)))
			continue;
		if (!redirector)
			return 0;
		return smartio_fail(error, -EPERM, ACS_REDIRECTS, pci_name(redirector));
	}
	return ntb ? smartio_fail(error, -EXDEV, NOT_BESIDE_NTB, pci_name(ntb)) :
		     smartio_fail(error, -EXDEV, NO_SWITCH);
}

/* Settle where the loan's device finds the borrower, and what it may send there. */
int lender_path_choose(struct lender_loan *loan, const struct wire_borrow *body,
		       struct smartio_error *error)
{
	struct lender_offer *offer = loan->offer;
	struct lender_function *function;

	if (!wire_path_is_valid(&body->path) || (!loan->relayed && !loan->core.peer->msi_aperture))
		return -EPROTO;
	loan->path = body->path;
	ntb_map_path_add_ntb(&loan->path, loan->core.peer, false);
	for_each_function(function, offer)
		ntb_map_path_add_device(&loan->path, function->pdev);

	loan->fixed = offer->direct_path || !lender_has_group(offer);
	loan->msi_device_addr = loan->fixed ? loan->core.peer->msi_bus_addr :
		LENDER_MSI_DEVICE_ADDR;
	if (loan->fixed && body->flags & WIRE_BORROW_VFIO)
		return offer->direct_path ? smartio_fail(error, -EOPNOTSUPP, VFIO_DIRECT_PATH) :
					    smartio_fail(error, -EOPNOTSUPP, VFIO_NO_LENDER_IOMMU);
	if (!offer->direct_path)
		return 0;
	return lender_check_direct_path(offer->functions[0]->pdev, loan->core.peer->ntb, error);
}

/* Let the NTB pass the requests of the loan's functions. */
int lender_path_open(struct lender_loan *loan, struct ntb_map_peer *peer,
		     struct smartio_error *error)
{
	struct lender_offer *offer = loan->offer;
	unsigned int i;
	int err;

	for (i = 0; i < offer->function_count; i++) {
		err = ntb_map_admit(peer, offer->functions[i]->pdev, error);
		if (err) {
			while (i--)
				ntb_map_expel(peer, offer->functions[i]->pdev);
			return err;
		}
	}
	return 0;
}

void lender_path_close(struct lender_loan *loan, struct ntb_map_peer *peer)
{
	struct lender_function *function;

	for_each_function(function, loan->offer)
		ntb_map_expel(peer, function->pdev);
}
