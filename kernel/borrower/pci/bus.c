// SPDX-License-Identifier: GPL-2.0
/*
 * A loan's host bridge and the shadow devices on it.
 *
 * Drivers are bound and unbound outside the rescan lock. Either can block for as
 * long as it likes, and would otherwise stop all hot-plug on this host. While the
 * lock is held, a driver_override keeps drivers away.
 */
#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/notifier.h>

#include "iommu/iommu.h"
#include "irq/irq.h"
#include "pci/pci.h"

#define BUS_RESET_DELAY_MS	100

/* All that pci_dev_set_disconnected() does for a device without DOE. */
static void mark_disconnected(struct pci_dev *pdev)
{
	WRITE_ONCE(pdev->error_state, pci_channel_io_perm_failure);
}

static ssize_t smartio_owner_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	kuid_t owner = shadow_function_of(dev)->loan->terms.owner;

	return sysfs_emit(buf, "%u\n", from_kuid_munged(current_user_ns(), owner));
}
static DEVICE_ATTR_RO(smartio_owner);

/* Done here and not after our own scan, because sysfs can remove and rescan a shadow. */
static void shadow_added(struct shadow_function *function, struct pci_dev *pdev)
{
	struct borrower_loan *loan = function->loan;

	shadow_bars_claim(function, pdev);
	dev_set_msi_domain(&pdev->dev, shadow_msi_domain(function, false));
	smartio_dma_set_coherent(&pdev->dev);	/* as the NTB is */
	if (loan->description.no_reset)
		pdev->dev_flags |= PCI_DEV_FLAGS_NO_BUS_RESET;

	/* It is 0 without power management, and then nobody waits for the end of a bus reset. */
	pdev->d3cold_delay = pdev->d3cold_delay ?: BUS_RESET_DELAY_MS;

	/* Not 0, which is the timer's IRQ. With a pin, ACPI would look for a route. */
	pdev->irq = function->irq ?: IRQ_NOTCONNECTED;
	pdev->irq_managed = 1;
	pdev->pin = 0;
	if (!loan->core.peer->physical)
		shadow_iommu_adopt(&pdev->dev, loan);

	/* Before the uevent, so that udev rules can match it. It goes with the device. */
	function->origin_result = shadow_add_names(&pdev->dev) ?:
				  device_create_file(&pdev->dev, &dev_attr_smartio_admit);
	if (!function->origin_result && loan->terms.has_owner)
		function->origin_result = device_create_file(&pdev->dev, &dev_attr_smartio_owner);

	guard(raw_spinlock_irqsave)(&loan->lock);
	function->pdev = pdev;
	if (READ_ONCE(loan->dead) && loan_state(loan) != LOAN_SUSPENDED)
		mark_disconnected(pdev);
}

/* No driver is to have it: the port's would suspend it, and a host bridge's look for a chipset. */
static void chip_added(struct borrower_loan *loan, struct pci_dev *pdev)
{
	device_set_driver_override(&pdev->dev, SHADOW_NO_DRIVER);
	if (loan->description.no_reset)
		pdev->dev_flags |= PCI_DEV_FLAGS_NO_BUS_RESET;
	if (!(loan->description.path.features & WIRE_PATH_RELAXED))
		pdev->dev_flags |= PCI_DEV_FLAGS_NO_RELAXED_ORDERING;
}

static bool leaves_dma_to_kernel(struct device *dev)
{
	return !to_pci_driver(dev->driver)->driver_managed_dma;
}

static int shadow_notify(struct notifier_block *nb, unsigned long action, void *data)
{
	struct device *dev = data;
	struct shadow_function *function = shadow_function_of(dev);

	if (!function && action == BUS_NOTIFY_ADD_DEVICE && shadow_loan_of(dev))
		chip_added(shadow_loan_of(dev), to_pci_dev(dev));
	if (!function)
		return NOTIFY_DONE;
	if (action == BUS_NOTIFY_ADD_DEVICE) {
		shadow_added(function, to_pci_dev(dev));
		return NOTIFY_OK;
	}
	if (action == BUS_NOTIFY_BIND_DRIVER && function->loan->core.peer->physical)
		physical_dma_configure(function->loan, dev);
	if (action == BUS_NOTIFY_BIND_DRIVER)
		dev_set_msi_domain(dev, shadow_msi_domain(function, leaves_dma_to_kernel(dev)));
	if (action == BUS_NOTIFY_UNBOUND_DRIVER || action == BUS_NOTIFY_DRIVER_NOT_BOUND)
		dev_set_msi_domain(dev, shadow_msi_domain(function, false));

	/* These come under the device lock. A probe that an outage has spoilt is repeated. */
	if (action == BUS_NOTIFY_UNBOUND_DRIVER)
		function->vote = 0;
	if (action == BUS_NOTIFY_DRIVER_NOT_BOUND && READ_ONCE(function->loan->dead))
		set_bit(SHADOW_TO_BIND, &function->start_over);
	WRITE_ONCE(function->probing, action == BUS_NOTIFY_BIND_DRIVER);

	guard(raw_spinlock_irqsave)(&function->loan->lock);
	if (action == BUS_NOTIFY_REMOVED_DEVICE)
		function->pdev = NULL;
	else if (action == BUS_NOTIFY_BIND_DRIVER)
		strscpy(function->driver, dev->driver->name);
	else if (action == BUS_NOTIFY_UNBOUND_DRIVER || action == BUS_NOTIFY_DRIVER_NOT_BOUND)
		function->driver[0] = '\0';
	return NOTIFY_OK;
}

/* Ahead of the IOMMU core's notifier, which has priority 0, and DMAR's, which has 1. */
static struct notifier_block shadow_notifier = {
	.notifier_call = shadow_notify,
	.priority = 2,
};

/* A reference to its device, if it has one at the moment. */
struct pci_dev *shadow_get(struct shadow_function *function)
{
	guard(raw_spinlock_irqsave)(&function->loan->lock);
	return pci_dev_get(function->pdev);
}

static void release_bridge(struct pci_host_bridge *bridge)
{
	struct shadow_bus *shadow = pci_host_bridge_priv(bridge);

	/* The work lets the module go, whose exit then waits for a grace period. */
	guard(rcu)();
	queue_work(borrower_wq, shadow->bridge_work);
}

/* It has no parent, because a lost shadow can outlive its NTB. */
static int create_bridge(struct borrower_loan *loan, struct smartio_error *error)
{
	struct resource_entry *entry;
	struct pci_host_bridge *bridge;
	struct shadow_bus *shadow;

	bridge = pci_alloc_host_bridge(struct_size(shadow, windows, loan->function_count));
	if (!bridge)
		return -ENOMEM;
	loan->bridge = bridge;

	shadow = pci_host_bridge_priv(bridge);
	__module_get(THIS_MODULE);
	shadow->bridge_work = &loan_get(loan)->bridge_work;
	pci_set_host_bridge_release(bridge, release_bridge, NULL);
	rcu_assign_pointer(shadow->loan, loan);
	bridge->sysdata = &shadow->sysdata;
	bridge->ops = &shadow_config_ops;
	dev_set_msi_domain(&bridge->dev, shadow_msi_domain(loan->functions, false));

	shadow_chips_build(shadow, loan);
	shadow->bus_numbers = DEFINE_RES_NAMED(0, shadow->bus_number + 1, SMARTIO_SHADOW_RESOURCE,
					       IORESOURCE_BUS);
	entry = resource_list_create_entry(&shadow->bus_numbers, 0);
	if (!entry)
		return -ENOMEM;
	resource_list_add_tail(entry, &bridge->windows);
	return shadow_windows_add(loan, error);
}

/* A driver must not see a shadow whose addresses would mean something else. */
static int check_shadow(struct shadow_function *function, struct smartio_error *error)
{
	struct pci_dev *pdev = function->pdev;
	int bar;

	if (!pdev)
		return smartio_fail(error, -EIO, NOT_SCANNED);
	if (function->loan->core.peer->physical ? !physical_dma_is_direct(&pdev->dev) :
					     !shadow_iommu_owns(&pdev->dev))
		return smartio_fail(error, -EIO, NO_DMA);

	for (bar = 0; bar < WIRE_BARS; bar++)
		if (function->described->bars[bar].size && !pdev->resource[bar].parent)
			return smartio_fail(error, -EIO, BAR_IN_USE, bar);

	return function->origin_result ?: device_set_driver_override(&pdev->dev, SHADOW_NO_DRIVER);
}

static int scan(struct borrower_loan *loan, struct smartio_error *error)
{
	struct shadow_function *function;
	int domain_nr = shadow_claim_domain(loan);
	struct pci_bus *bus;
	int err;

	if (domain_nr < 0)
		return smartio_fail(error, domain_nr, NO_DOMAIN);
	smartio_bridge_place(loan->bridge, domain_nr, dev_to_node(&loan->core.peer->ntb->dev));
	loan->domain_nr = domain_nr;

	err = pci_scan_root_bus_bridge(loan->bridge);
	if (err) {
		loan->bridge->bus = NULL;
		return err;
	}

	bus = pci_find_bus(domain_nr, smartio_address_bus(loan->terms.address));
	for_each_shadow(function, loan) {
		/* The scan passes over slots without a function 0, and all but a port's first. */
		if (bus)
			pci_scan_single_device(bus, function->described->devfn);
		err = check_shadow(function, error);
		if (err) {
			/* Now, or a rescan could add what has failed the check. */
			pci_stop_root_bus(loan->bridge->bus);
			pci_remove_root_bus(loan->bridge->bus);
			return err;
		}
	}
	pci_bus_add_devices(loan->bridge->bus);
	return 0;
}

int shadow_bus_add(struct borrower_loan *loan, struct smartio_error *error)
{
	int err = create_bridge(loan, error);

	if (err)
		return err;

	pci_lock_rescan_remove();
	err = scan(loan, error);
	pci_unlock_rescan_remove();
	return err;
}

/* Takes no device lock, so it works while a driver is stuck in probe or remove. */
void shadow_bus_disconnect(struct borrower_loan *loan)
{
	struct shadow_function *function;

	lockdep_assert_held(&borrower_lock);
	guard(raw_spinlock_irqsave)(&loan->lock);
	WRITE_ONCE(loan->dead, true);
	for_each_shadow(function, loan)
		if (function->pdev)
			mark_disconnected(function->pdev);
}

/* Drivers skip much of a removal, and of its waiting, for a device that they see is gone. */
void shadow_set_present(struct shadow_function *function, bool present)
{
	guard(mutex)(&borrower_lock);
	guard(raw_spinlock_irqsave)(&function->loan->lock);
	if (function->pdev && !present)
		mark_disconnected(function->pdev);
	else if (function->pdev && !function->loan->end_reason)
		WRITE_ONCE(function->pdev->error_state, pci_channel_io_normal);
}

void shadow_bus_remove(struct borrower_loan *loan)
{
	struct pci_host_bridge *bridge = loan->bridge;
	struct shadow_bus *shadow;

	if (!bridge)
		return;

	if (bridge->bus) {
		pci_lock_rescan_remove();
		pci_stop_root_bus(bridge->bus);
		pci_remove_root_bus(bridge->bus);
		pci_unlock_rescan_remove();
	}

	shadow = pci_host_bridge_priv(bridge);
	RCU_INIT_POINTER(shadow->loan, NULL);
	synchronize_rcu_expedited();

	shadow_windows_release(loan);
	pci_free_host_bridge(bridge);
	loan->bridge = NULL;
}

/* Name a driver that has one of the loan's shadows, if any does. */
bool shadow_bus_holder(struct borrower_loan *loan, char *driver)
{
	struct shadow_function *function;

	if (!READ_ONCE(loan->since))
		return false;

	guard(raw_spinlock_irqsave)(&loan->lock);
	for_each_shadow(function, loan) {
		if (function->driver[0]) {
			strscpy(driver, function->driver, SMARTIO_DRIVER_SIZE);
			return true;
		}
	}
	return false;
}

int shadow_bus_init(void)
{
	return bus_register_notifier(&pci_bus_type, &shadow_notifier);
}

void shadow_bus_exit(void)
{
	bus_unregister_notifier(&pci_bus_type, &shadow_notifier);
}
