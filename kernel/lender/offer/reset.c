// SPDX-License-Identifier: GPL-2.0
/*
 * Returning functions to their clean state. Device locks are only ever tried:
 * whoever holds one may be in remove(), waiting for the reset to end.
 */
#include <linux/delay.h>

#include "offer/function.h"

#define LOCK_TIMEOUT	(10 * HZ)
#define LOCK_RETRY_MS	2

/* The place of "bus" in pci_reset_fn_methods[], which only "cxl_bus" follows. */
#define FIRST_BUS_METHOD	6

static int count_device(struct pci_dev *pdev, void *count)
{
	++*(unsigned int *)count;
	return 0;
}

/* Including those on buses below it. */
unsigned int lender_devices_on(struct pci_bus *bus)
{
	unsigned int count = 0;

	pci_walk_bus(bus, count_device, &count);
	return count;
}

/* The first function on a bus lists a bus reset, since it was alone when the PCI core asked. */
bool lender_can_reset_alone(struct pci_dev *pdev)
{
	int i;

	for (i = 0; i < PCI_NUM_RESET_METHODS && pdev->reset_methods[i]; i++)
		if (pdev->reset_methods[i] < FIRST_BUS_METHOD)
			return true;
	return i && (lender_devices_on(pdev->bus) == 1 || (pdev->slot && !pdev->multifunction));
}

/* Whether a reset of @bus would hit that many functions and nothing else. */
bool lender_can_reset_bus(struct pci_bus *bus, unsigned int count)
{
	return lender_devices_on(bus) == count && !pci_probe_reset_bus(bus);
}

bool lender_can_reset_group(struct pci_dev **members, unsigned int count)
{
	unsigned int i;

	for (i = 0; i < count; i++)
		if (!lender_can_reset_alone(members[i]))
			return lender_can_reset_bus(members[i]->bus, count);
	return true;
}

bool lender_function_responds(struct lender_function *function)
{
	u32 command;

	/* Not the IDs, which a VF does not have. */
	pci_read_config_dword(function->pdev, PCI_COMMAND, &command);
	return !PCI_POSSIBLE_ERROR(command);
}

/* Whether it is a VF whose PF may be in the middle of a reset. */
bool lender_vf_is_away(struct lender_function *function)
{
	struct device *pf = &pci_physfn(function->pdev)->dev;

	if (!function->pdev->is_virtfn)
		return false;
	if (!device_trylock(pf))
		return true;
	device_unlock(pf);
	return !lender_function_responds(function);
}

/* Only a loss of power clears a drive's BARs unannounced, and that empties its write cache. */
bool lender_function_lost_power(struct lender_function *function)
{
	struct pci_dev *pdev = pci_physfn(function->pdev);
	int bar = ffs(pci_select_bars(pdev, IORESOURCE_MEM)) - 1;
	u32 low, high = 0;

	lockdep_assert_held(&lender_lock);
	if (!lender_is_storage(function) || function->in_reset || bar < 0 ||
	    bar >= PCI_STD_NUM_BARS || lender_vf_is_away(function))
		return false;

	pci_read_config_dword(pdev, PCI_BASE_ADDRESS_0 + 4 * bar, &low);
	if (pci_resource_flags(pdev, bar) & IORESOURCE_MEM_64)
		pci_read_config_dword(pdev, PCI_BASE_ADDRESS_1 + 4 * bar, &high);
	return ((u64)high << 32 | (low & PCI_BASE_ADDRESS_MEM_MASK)) != pci_bus_address(pdev, bar);
}

static bool keep_trying(struct lender_offer *offer, unsigned long deadline)
{
	if (READ_ONCE(offer->unbinding) || time_after(jiffies, deadline))
		return false;
	msleep(LOCK_RETRY_MS);
	return true;
}

static int try_reset(struct pci_dev *pdev, bool locked)
{
	/* A function that is alone on its bus may be reset through its bridge. */
	struct pci_dev *bridge = lender_devices_on(pdev->bus) == 1 ? pdev->bus->self : NULL;
	int err = -EAGAIN;

	if (bridge && !pci_dev_trylock(bridge))
		return -EAGAIN;

	if (locked || pci_dev_trylock(pdev)) {
		pci_write_config_word(pdev, PCI_COMMAND, PCI_COMMAND_INTX_DISABLE);
		err = __pci_reset_function_locked(pdev);
		if (!locked)
			pci_dev_unlock(pdev);
	}

	if (bridge)
		pci_dev_unlock(bridge);
	return err;
}

/* Load the clean state after a reset, and judge how that went. */
int lender_function_restore(struct lender_function *function, int reset_result,
			    struct smartio_error *error)
{
	struct pci_dev *pdev = function->pdev;

	atomic_long_inc(&function->resets);
	if (!lender_function_responds(function))
		return smartio_fail(error, -EIO, MUTE_AFTER_RESET, pci_name(pdev));

	pci_load_saved_state(pdev, function->clean_state);
	scoped_guard(mutex, &function->msi_lock)
		pci_restore_state(pdev);
	if (reset_result)
		return smartio_fail(error, -EIO, RESET_FAILED, pci_name(pdev), -reset_result);
	return 0;
}

/* @locked: the caller holds the function's device lock. */
int lender_reset_function(struct lender_function *function, bool locked,
			  struct smartio_error *error)
{
	unsigned long deadline = jiffies + LOCK_TIMEOUT;
	int err = -ENODEV;

	while (!pci_dev_is_disconnected(function->pdev)) {
		err = try_reset(function->pdev, locked);
		if (err != -EAGAIN || !keep_trying(function->offer, deadline))
			break;
	}
	return lender_function_restore(function, err, error);
}

static int reset_bus(struct lender_offer *offer, bool locked)
{
	unsigned long deadline = jiffies + LOCK_TIMEOUT;
	int err;

	/* It takes every function's lock itself. */
	do
		err = pci_reset_bus(offer->functions[0]->pdev);
	while (err == -EAGAIN && !locked && keep_trying(offer, deadline));
	return err;
}

static bool owns_bus(struct lender_offer *offer)
{
	return lender_can_reset_bus(offer->functions[0]->pdev->bus, offer->function_count);
}

/* For a driver that knows an FLR not to be enough. That has to do, if others share the bus. */
int lender_reset_bus(struct lender_offer *offer, struct smartio_error *error)
{
	struct lender_function *function;
	int bus_err, err = 0;

	if (!owns_bus(offer))
		return lender_reset_offer(offer, NULL, error);
	bus_err = reset_bus(offer, false);
	for_each_function(function, offer)
		err = lender_function_restore(function, bus_err, error) ?: err;
	return err;
}

/* @locked is the function whose device lock the caller holds, if any. */
int lender_reset_offer(struct lender_offer *offer, struct pci_dev *locked,
		       struct smartio_error *error)
{
	struct lender_function *function;
	bool all_alone = true;
	int err = 0, bus_err = 0;

	for_each_function(function, offer) {
		/* Each reset method would wait a minute for it. That is left to a reclaim. */
		if (offer->loan && !lender_function_responds(function))
			return smartio_fail(error, -EIO, MUTE_AFTER_LOAN, pci_name(function->pdev));
		all_alone &= lender_can_reset_alone(function->pdev);
	}

	if (!all_alone && owns_bus(offer))
		bus_err = reset_bus(offer, locked);
	else if (!all_alone && !offer->no_reset)
		bus_err = -ENOTTY;

	/* Carry on after a failure: the others may go back to their drivers. */
	for_each_function(function, offer) {
		if (lender_can_reset_alone(function->pdev))
			err = lender_reset_function(function, function->pdev == locked,
						    error) ?: err;
		else
			err = lender_function_restore(function, bus_err, error) ?: err;
	}
	return err;
}
