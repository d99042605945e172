// SPDX-License-Identifier: GPL-2.0
/* One real function: owning it, and learning what borrowers will be told of it. */
#include <linux/iommu.h>
#include <linux/log2.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "config/config.h"
#include "irq/irq.h"
#include "offer/function.h"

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
	iommu_group_put(function->group);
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

	err = pci_request_selected_regions(pdev, memory_bars(pdev), KBUILD_MODNAME);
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
	kfree(function->clean_state);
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
	vfree(function->rom);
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
	setup->vpd = pdev->vpd.cap && pdev->vpd.len != UINT_MAX;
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
