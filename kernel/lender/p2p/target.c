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
	bar_size = ALIGN(function->filter.setup.bars[wire->bar].size, WIRE_PAGE_SIZE);
	if (!size || !IS_ALIGNED(offset | size, WIRE_PAGE_SIZE) || offset >= bar_size ||
	    size > bar_size - offset)
		return -EPROTO;
	if (target->loan->core.state == LOAN_SUSPENDED)
		return smartio_fail(error, -EAGAIN, TARGET_SUSPENDED);
	if (function->blackouts)
		return smartio_fail(error, -EIO, TARGET_IN_RESET);

	target->function = function;
	target->phys = ALIGN_DOWN(pci_resource_start(function->pdev, wire->bar), WIRE_PAGE_SIZE) +
		       offset;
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
