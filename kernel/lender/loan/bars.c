// SPDX-License-Identifier: GPL-2.0
/* A lent function's BAR slots: the ranges of this node's window that show its BARs. */
#include "loan/life.h"
#include "p2p/p2p.h"

static phys_addr_t slot_phys(struct lender_function *function, int bar)
{
	return pci_resource_start(function->pdev, bar) & PAGE_MASK;
}

/* The sizes are a mask in units of 1 MiB. */
static bool can_shrink(struct pci_dev *pdev, int bar)
{
	return pci_rebar_get_possible_sizes(pdev, bar) & (pci_resource_len(pdev, bar) / SZ_1M - 1);
}

static int map_bar(struct lender_function *function, int bar, struct ntb_map_peer *peer,
		   struct smartio_error *error)
{
	u64 size = PAGE_ALIGN(function->filter.setup.bars[bar].size);
	struct ntb_map_range *slot = &function->slots[bar];
	int err;

	/* Drivers expect a BAR to be aligned to its size. */
	if (bar != WIRE_ROM) {
		err = ntb_map_expose(peer, slot, slot_phys(function, bar), size, size,
				     NTB_MAP_MMIO_PROT, error);
		if (err == -ENOSPC && can_shrink(function->pdev, bar))
			return smartio_wrap(error, err, FOR_RESIZABLE_BAR, bar);
		return err ? smartio_wrap(error, err, FOR_BAR, bar) : 0;
	}

	err = ntb_map_range_alloc(peer, slot, size, size, error) ?:
	      ntb_map_range_map_vmalloc(slot, function->rom, IOMMU_READ);
	if (!err)
		return 0;
	ntb_map_range_free(slot);
	return smartio_wrap(error, err, FOR_ROM);
}

/* The largest first, so that none of them is in its way. On failure the caller unmaps them. */
int lender_map_bars(struct lender_loan *loan, struct smartio_error *error)
{
	struct lender_function *function;
	int bar, err = 0;
	u64 size;

	for (size = BIT_ULL(63); size; size /= 2)
		for_each_function(function, loan->offer)
			for (bar = 0; !err && bar < WIRE_BARS; bar++)
				if (function->filter.setup.bars[bar].size == size)
					err = map_bar(function, bar, loan->core.peer, error);
	return err;
}

static void hide_slot(struct lender_function *function, int bar)
{
	if (function->slots[bar].peer && !__test_and_set_bit(bar, &function->hidden_slots))
		ntb_map_conceal(&function->slots[bar]);
}

void lender_function_unmap_bars(struct lender_function *function)
{
	int bar;

	lockdep_assert_held(&lender_lock);
	for (bar = 0; bar < WIRE_BARS; bar++) {
		hide_slot(function, bar);
		ntb_map_range_free(&function->slots[bar]);
	}
	function->hidden_slots = 0;
	function->blackouts = 0;
}

/* Take the BARs from the borrower alone, whose other devices may still aim at them. */
void lender_function_suspend_bars(struct lender_function *function)
{
	int bar;

	lockdep_assert_held(&lender_lock);
	function->blackouts |= BLACKOUT_SUSPENDED;
	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++)
		hide_slot(function, bar);
}

/*
 * An access that nothing decodes is an Unsupported Request, which can be fatal to
 * this host. So take the BARs out of the reach of the borrower and of other devices.
 */
void lender_function_hide(struct lender_function *function, enum lender_blackout why)
{
	int bar;

	lockdep_assert_held(&lender_lock);
	if (function->offer->state != OFFER_LENT)
		return;
	function->blackouts |= why;
	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++)
		hide_slot(function, bar);
	lender_routes_show(function, false);
	lender_exports_show(function, false);
}

int lender_function_show(struct lender_function *function, enum lender_blackout why)
{
	unsigned int bar;
	int err = 0;

	lockdep_assert_held(&lender_lock);
	function->blackouts &= ~why;
	if (function->blackouts)
		return 0;

	for_each_set_bit(bar, &function->hidden_slots, PCI_STD_NUM_BARS) {
		err = ntb_map_reveal(&function->slots[bar], slot_phys(function, bar),
				     NTB_MAP_MMIO_PROT);
		if (err)
			break;
		__clear_bit(bar, &function->hidden_slots);
	}
	return err ?: lender_routes_show(function, true) ?: lender_exports_show(function, true);
}
