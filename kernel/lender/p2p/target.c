// SPDX-License-Identifier: GPL-2.0
/* What a borrower can name as the target of a route: a lent BAR, or an import. */
#include "p2p/p2p.h"

LIST_HEAD(lender_imports);

/* Find the pages that @wire names, among the loans of @peer. */
int lender_target_find(struct ntb_map_peer *peer, const struct wire_target *wire,
		       struct lender_target *target, struct smartio_error *error)
{
	u64 offset = le64_to_cpu(wire->offset), size = le64_to_cpu(wire->size), bar_size;
	struct lender_function *function;

	target->loan = lender_loan_find(peer, le64_to_cpu(wire->loan));
	if (!target->loan)
		return smartio_fail(error, -ENODEV, TARGET_ENDED);

	function = lender_function_by_devfn(target->loan->offer, wire->devfn);
	if (!function || wire->bar >= PCI_STD_NUM_BARS)
		return -EPROTO;
	bar_size = PAGE_ALIGN(function->filter.setup.bars[wire->bar].size);
	if (!size || !IS_ALIGNED(offset | size, WIRE_PAGE_SIZE) || offset >= bar_size ||
	    size > bar_size - offset)
		return -EPROTO;
	if (target->loan->core.state == LOAN_SUSPENDED)
		return smartio_fail(error, -EAGAIN, TARGET_SUSPENDED);
	if (function->blackouts)
		return smartio_fail(error, -EIO, TARGET_IN_RESET);

	target->function = function;
	target->phys = (pci_resource_start(function->pdev, wire->bar) & PAGE_MASK) + offset;
	if (!PAGE_ALIGNED(target->phys | size))
		return smartio_fail(error, -EINVAL, TARGET_UNALIGNED, smartio_size(PAGE_SIZE));
	target->size = size;
	target->bar_size = bar_size;
	target->prefetchable = pci_resource_flags(function->pdev, wire->bar) & IORESOURCE_PREFETCH;
	return 0;
}

struct lender_import *lender_import_find(u64 key)
{
	struct lender_import *import;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(import, &lender_imports, node)
		if (import->key == key)
			return import;
	return NULL;
}

/* The way to a target from this node's root complex or, with @via, from that peer's cable. */
struct wire_path lender_target_path(struct lender_function *function, struct ntb_map_peer *via)
{
	struct pci_dev *pdev = pci_physfn(function->pdev);
	struct wire_path path = WIRE_PATH_EMPTY;
	u32 abilities;

	ntb_map_path_add_device(&path, pdev);
	if (via)
		ntb_map_path_add_ntb(&path, via, false);

	/* It answers the reads itself. */
	path.largest_payload = ilog2(pcie_get_mps(pdev) / 128);
	pcie_capability_read_dword(pdev, PCI_EXP_DEVCAP2, &abilities);
	if (!(abilities & WIRE_DEVCAP2_TAGS_10_COMPLETER))
		path.features &= ~WIRE_PATH_TAGS_10;
	return path;
}

/* A source is set up for the path to its borrower, and that cannot change under its driver. */
int lender_target_fits(struct lender_loan *source, struct wire_path path,
		       struct smartio_error *error)
{
	int completion = 128 << path.largest_payload, payload;
	struct lender_function *function;
	struct pci_dev *pdev;
	u16 control;

	for_each_function(function, source->offer) {
		pdev = function->pdev;
		ntb_map_path_add_device(&path, pdev);
		payload = max(pcie_get_mps(pci_physfn(pdev)),
			      min(pcie_get_readrq(pdev), completion));
		if (payload > 128 << path.payload)
			return smartio_fail(error, -EOPNOTSUPP, ROUTE_PAYLOAD, payload,
					    128 << path.payload);

		pcie_capability_read_word(pci_physfn(pdev), PCI_EXP_DEVCTL2, &control);
		if (control & WIRE_DEVCTL2_TAGS_10 && !(path.features & WIRE_PATH_TAGS_10))
			return smartio_fail(error, -EOPNOTSUPP, ROUTE_TAGS);
	}
	return 0;
}
