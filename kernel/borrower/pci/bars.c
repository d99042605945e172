// SPDX-License-Identifier: GPL-2.0
/*
 * A shadow's BARs. Each has a window of the host bridge to itself, at its slot in the lender's
 * window, and works nowhere else. GPU drivers release theirs and have them assigned again.
 */
#include "pci/pci.h"

static struct resource *window_of(struct shadow_bus *shadow, struct shadow_function *function,
				  int bar)
{
	return &shadow->windows[function - function->loan->functions][bar];
}

/* Its offset lets a BAR register keep the lender's value, even a 32-bit one. */
static int add_window(struct pci_host_bridge *bridge, struct shadow_function *function, int bar)
{
	struct resource *window = window_of(pci_host_bridge_priv(bridge), function, bar);
	const struct described_bar *described = &function->described->bars[bar];
	struct resource_entry *entry;

	/* Never prefetchable: only a plain window may hold both kinds of BAR. */
	*window = DEFINE_RES_MEM_NAMED(shadow_bar_aperture(function, bar), described->size,
				       SMARTIO_SHADOW_RESOURCE);
	/* The PCI core would merge neighbours whose flags are the same. */
	if (list_count_nodes(&bridge->windows) % 2)
		window->flags |= IORESOURCE_WINDOW;
	if (request_resource(function->bars[bar].bar, window))
		return -EBUSY;

	entry = resource_list_create_entry(window, 0);
	if (!entry)
		return -ENOMEM;
	entry->offset = window->start - described->bus_addr;
	resource_list_add_tail(entry, &bridge->windows);
	return 0;
}

/* The smallest first, since the PCI core assigns a BAR the first window that it fits into. */
int shadow_windows_add(struct borrower_loan *loan, struct smartio_error *error)
{
	struct shadow_function *function;
	int bar, err = 0;
	u64 size;

	for (size = 1; size; size *= 2)
		for_each_shadow(function, loan)
			for (bar = 0; !err && bar < WIRE_BARS; bar++)
				if (function->described->bars[bar].size == size)
					err = add_window(loan->bridge, function, bar);
	return err == -EBUSY ? smartio_fail(error, err, APERTURE_IN_USE) : err;
}

void shadow_windows_release(struct borrower_loan *loan)
{
	struct shadow_bus *shadow = pci_host_bridge_priv(loan->bridge);
	struct shadow_function *function;
	int bar;

	for_each_shadow(function, loan)
		for (bar = 0; bar < WIRE_BARS; bar++)
			if (window_of(shadow, function, bar)->parent)
				release_resource(window_of(shadow, function, bar));
}

/* A disabled ROM moves with no write to its register, which shadow_bar_write() would miss. */
void shadow_bars_claim(struct shadow_function *function, struct pci_dev *pdev)
{
	struct resource *res;
	int i;

	pci_dev_for_each_resource(pdev, res, i) {
		if (i >= WIRE_BARS || !function->described->bars[i].size ||
		    res->start != shadow_bar_aperture(function, i) || pci_claim_resource(pdev, i))
			*res = (struct resource){};
		else if (i == WIRE_ROM)
			res->flags |= IORESOURCE_PCI_FIXED;
	}
}

/*
 * The PCI core has just assigned it, and a window of the same size will have done as well. This
 * may run under pci_lock, which interrupts take, so the resource tree's lock is out of reach. But
 * only this loan's BARs come and go in these windows, and each step leaves a tree to walk.
 */
static void put_back(struct shadow_function *function, struct pci_dev *pdev, int bar)
{
	struct resource *home = window_of(shadow_bus_of(pdev->bus), function, bar);
	struct resource *res = &pdev->resource[bar], *window = res->parent;

	if (!window || window == home || res->child)
		return;
	if (home->child || window->child != res || res->sibling) {
		res->flags |= IORESOURCE_UNSET;
		return;
	}
	WRITE_ONCE(window->child, NULL);
	res->start = home->start;
	res->end = home->end;
	WRITE_ONCE(res->parent, home);
	smp_store_release(&home->child, res); /* last, for those who walk the tree */
}

/* Under RCU. Return what a write leaves in a register: a BAR can be sized, but not moved. */
u32 shadow_bar_write(struct shadow_function *function, unsigned int index, u32 value)
{
	const struct described_function *described = function->described;
	int bar = index - PCI_BASE_ADDRESS_0 / 4;
	struct pci_dev *pdev = READ_ONCE(function->pdev);
	u32 writable = described->writable[index];

	if (bar < 0 || bar >= PCI_STD_NUM_BARS || (value & writable) == writable)
		return value;
	if (described->bars[bar].size) {
		if (pdev)
			put_back(function, pdev, bar);
		return lower_32_bits(described->bars[bar].bus_addr);
	}
	return bar ? upper_32_bits(described->bars[bar - 1].bus_addr) : value;
}
