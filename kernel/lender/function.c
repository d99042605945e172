// SPDX-License-Identifier: GPL-2.0
/* One real function: owning it, and making its BARs reachable for a peer. */
#include <linux/iommu.h>
#include <linux/log2.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "lender.h"

struct lender_function *lender_function_alloc(struct lender_offer *offer, struct pci_dev *pdev)
{
	struct lender_function *function = kvzalloc(sizeof(*function), GFP_KERNEL);

	if (!function)
		return NULL;

	function->offer = offer;
	function->pdev = pci_dev_get(pdev);
	function->intx_signal = WIRE_NO_SIGNAL;
	mutex_init(&function->msi_lock);
	INIT_LIST_HEAD(&function->vectors);
	lender_config_init(function);
	return function;
}

void lender_function_free(struct lender_function *function)
{
	mutex_destroy(&function->msi_lock);
	pci_dev_put(function->pdev);
	vfree(function->rom);
	kfree(function->clean_state);
	kvfree(function);
}

static int memory_bars(struct pci_dev *pdev)
{
	return pci_select_bars(pdev, IORESOURCE_MEM) & GENMASK(PCI_STD_NUM_BARS - 1, 0);
}

/* Enable the function, and record the state that every user will find it in. */
int lender_function_take(struct lender_function *function, struct smartio_error *error)
{
	struct pci_dev *pdev = function->pdev;
	int err;

	if (!lender_function_responds(function))
		return smartio_fail(error, -EIO, MUTE, pci_name(pdev));

	err = pci_enable_device_mem(pdev);
	if (err)
		return smartio_fail(error, err, NOT_ENABLED, pci_name(pdev), -err);

	err = pci_request_selected_regions(pdev, memory_bars(pdev), lender_driver.name);
	if (err) {
		err = smartio_fail(error, err, BARS_IN_USE, pci_name(pdev));
		goto err_disable;
	}

	/* The borrower's caches are beyond the lender's control, so always snoop. */
	pcie_capability_read_word(pdev, PCI_EXP_DEVCTL, &function->former_devctl);
	pcie_capability_clear_word(pdev, PCI_EXP_DEVCTL, PCI_EXP_DEVCTL_NOSNOOP_EN);
	pci_clear_master(pdev);
	pci_intx(pdev, 0);

	pci_save_state(pdev);
	function->clean_state = pci_store_saved_state(pdev);
	if (function->clean_state)
		return 0;

	lender_function_release(function);
	return -ENOMEM;

err_disable:
	pci_disable_device(pdev);
	return err;
}

void lender_function_release(struct lender_function *function)
{
	struct pci_dev *pdev = function->pdev;

	pcie_capability_set_word(pdev, PCI_EXP_DEVCTL,
				 function->former_devctl & PCI_EXP_DEVCTL_NOSNOOP_EN);
	pci_release_selected_regions(pdev, memory_bars(pdev));
	pci_disable_device(pdev);
}

/*
 * A borrower gets a copy. The real ROM may share a decoder with a BAR, and that
 * of a boot display is in RAM anyway. Only an IOMMU can piece the copy together.
 */
static int copy_rom(struct lender_function *function)
{
	struct filter_bar *bar = &function->filter.setup.bars[WIRE_ROM];
	struct pci_dev *pdev = function->pdev;
	void __iomem *rom;
	size_t image_size;

	if (!pci_resource_len(pdev, PCI_ROM_RESOURCE) || !device_iommu_mapped(&pdev->dev))
		return 0;
	rom = pci_map_rom(pdev, &image_size);
	if (!rom)
		return 0;

	bar->size = roundup_pow_of_two(pci_resource_len(pdev, PCI_ROM_RESOURCE));
	bar->bus_addr = ALIGN_DOWN(pci_bus_address(pdev, PCI_ROM_RESOURCE), bar->size);
	function->rom = vzalloc(PAGE_ALIGN(bar->size));
	if (function->rom)
		memcpy_fromio(function->rom, rom, image_size);
	pci_unmap_rom(pdev, rom);
	return function->rom ? 0 : -ENOMEM;
}

/* Learn what borrowers will be told. The function has just been reset. */
int lender_function_survey(struct lender_function *function, struct smartio_error *error)
{
	struct filter_setup *setup = &function->filter.setup;
	struct lender_offer *offer = function->offer;
	struct pci_dev *pdev = function->pdev;
	int bar;

	setup->vendor_id = pdev->vendor;
	setup->device_id = pdev->device;
	setup->config_size = pdev->cfg_size;
	setup->pin = lender_intx_can_relay(pdev) ? pdev->pin : 0;
	setup->multifunction = offer->function_count > 1;
	setup->can_reset = lender_can_reset_alone(pdev);
	setup->vendor_config = offer->vendor_config;
	function->intx_irq = pdev->irq;

	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++) {
		unsigned long flags = pci_resource_flags(pdev, bar);

		if (!(flags & IORESOURCE_MEM))
			continue;
		if (!is_power_of_2(pci_resource_len(pdev, bar)))
			return smartio_fail(error, -EOPNOTSUPP, BAR_SIZE_ODD, bar, pci_name(pdev));
		setup->bars[bar].bus_addr = pci_bus_address(pdev, bar);
		setup->bars[bar].size = pci_resource_len(pdev, bar);
		if (flags & IORESOURCE_MEM_64)
			setup->bars[bar].flags |= PCI_BASE_ADDRESS_MEM_TYPE_64;
		if (flags & IORESOURCE_PREFETCH)
			setup->bars[bar].flags |= PCI_BASE_ADDRESS_MEM_PREFETCH;
	}

	return lender_check_dma(pdev, error) ?: copy_rom(function);
}

#define SLOT_PROT	(IOMMU_READ | IOMMU_WRITE | IOMMU_MMIO)

static phys_addr_t slot_phys(struct lender_function *function, int bar)
{
	return pci_resource_start(function->pdev, bar) & PAGE_MASK;
}

static int map_bar(struct lender_function *function, int bar, struct ntb_map_peer *peer,
		   struct smartio_error *error)
{
	u64 size = PAGE_ALIGN(function->filter.setup.bars[bar].size);
	struct ntb_map_region *slot = &function->slots[bar];
	int err;

	if (!size)
		return 0;

	/* Drivers expect a BAR to be aligned to its size. */
	if (bar != WIRE_ROM) {
		err = ntb_map_expose(peer, slot, slot_phys(function, bar), size, size, SLOT_PROT,
				     error);
		return err ? smartio_wrap(error, err, FOR_BAR, bar) : 0;
	}

	err = ntb_map_region_alloc(peer, slot, size, size, error) ?:
	      ntb_map_region_map_vmalloc(slot, function->rom, IOMMU_READ);
	if (!err)
		return 0;
	ntb_map_region_free(slot);
	return smartio_wrap(error, err, FOR_ROM);
}

/* On failure the caller unmaps what was mapped. */
int lender_function_map_bars(struct lender_function *function, struct ntb_map_peer *peer,
			     struct smartio_error *error)
{
	int bar, err = 0;

	for (bar = 0; !err && bar < WIRE_BARS; bar++)
		err = map_bar(function, bar, peer, error);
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
		ntb_map_region_free(&function->slots[bar]);
	}
	function->hidden_slots = 0;
	function->blackouts = 0;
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

/* A failure has ended the loan. */
int lender_function_show(struct lender_function *function, enum lender_blackout why)
{
	unsigned int bar;
	int err = 0;

	lockdep_assert_held(&lender_lock);
	function->blackouts &= ~why;
	if (function->blackouts)
		return 0;

	for_each_set_bit(bar, &function->hidden_slots, PCI_STD_NUM_BARS) {
		err = ntb_map_reveal(&function->slots[bar], slot_phys(function, bar), SLOT_PROT);
		if (err)
			break;
		__clear_bit(bar, &function->hidden_slots);
	}
	err = err ?: lender_routes_show(function, true) ?: lender_exports_show(function, true);
	if (err)
		lender_loan_end(function->offer, SMARTIO_REASON_LENDER_OUT_OF_MEMORY);
	return err;
}
