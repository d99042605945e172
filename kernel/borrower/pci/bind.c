// SPDX-License-Identifier: GPL-2.0
/*
 * Binding drivers to shadows, and getting them to let go. One worker does that, and another
 * helps a driver along if it would wait for ever on a device that is gone. It fails lost requests.
 * And for a driver that polls until a register clears, as virtio-pci does for a reset, it
 * asks the lender to show zeros in the BAR's old slot.
 */
#include "pci/pci.h"

#define HELP_INTERVAL	(HZ / 4)
/* For a driver to notice the all-ones, if it looks for them. */
#define BLANK_AFTER	(3 * HZ)

static void blank_bars(struct shadow_function *function)
{
	int bar;

	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++)
		if (function->bars[bar].peer)
			ntb_map_range_blank(&function->bars[bar]);
}

/* While a probe runs, its driver's module cannot go. */
static bool has_handlers(struct pci_dev *pdev)
{
	const struct pci_driver *driver = READ_ONCE(pdev->driver);

	return driver && driver->err_handler;
}

void shadow_help_work(struct work_struct *work)
{
	struct borrower_loan *loan = container_of(work, struct borrower_loan, release.help.work);
	struct shadow_release *release = &loan->release;

	queue_delayed_work(borrower_wq, &release->help, HELP_INTERVAL);
	if (!READ_ONCE(loan->slice.suspended) && loan_state(loan) != LOAN_LOST) {
		release->began = jiffies;
		return;
	}

	if (release->probed) {
		shadow_disks_note(&release->disks, release->probed);
		release->has_handlers = has_handlers(release->probed);
	}
	shadow_disks_fail(&release->disks);
	if (loan_state(loan) == LOAN_LOST && !release->has_handlers &&
	    time_after(jiffies, release->began + BLANK_AFTER))
		blank_bars(release->function);
}

static void begin_help(struct shadow_function *function, struct pci_dev *pdev, bool probing)
{
	struct shadow_release *release = &function->loan->release;

	release->function = function;
	release->probed = probing ? pdev : NULL;
	release->has_handlers = has_handlers(pdev);
	release->began = jiffies;
	queue_delayed_work(borrower_wq, &release->help, HELP_INTERVAL);
}

static void end_help(struct shadow_release *release)
{
	cancel_delayed_work_sync(&release->help);
	shadow_disks_forget(&release->disks);
}

/* A probe that fails leaves the shadow unbound, as it would a local device. */
void shadow_bind(struct shadow_function *function, struct pci_dev *pdev)
{
	begin_help(function, pdev, true);
	if (device_attach(&pdev->dev) < 0)
		pci_dbg(pdev, "no driver has bound\n");
	end_help(&function->loan->release);
}

void shadow_bind_all(struct borrower_loan *loan)
{
	struct shadow_function *function;
	struct pci_dev *pdev;
	const char *driver;

	for_each_shadow(function, loan) {
		pdev = shadow_get(function);
		if (!pdev)
			continue;

		/* VFIO can use a group only if no other driver is in it. */
		driver = "";
		if (loan->terms.for_vfio ||
		    pdev->devfn == smartio_address_devfn(loan->terms.address))
			driver = loan->terms.driver;
		if (loan_state(loan) < LOAN_RETURNING &&
		    !device_set_driver_override(&pdev->dev, driver))
			shadow_bind(function, pdev);
		pci_dev_put(pdev);
	}
}

/* The disks are noted first, since a disk's removal unlists it before it waits. */
static void unbind(struct shadow_function *function, struct pci_dev *pdev)
{
	struct shadow_release *release = &function->loan->release;

	scoped_guard(device, &pdev->dev) {
		shadow_disks_note(&release->disks, pdev);
		begin_help(function, pdev, false);
	}
	device_release_driver(&pdev->dev);
	end_help(release);
}

/* Last function first, as the PCI core does. */
void shadow_release_work(struct work_struct *work)
{
	struct borrower_loan *loan = container_of(work, struct borrower_loan, release.work);
	struct shadow_function *function = loan->functions + loan->function_count;
	struct pci_dev *pdev;

	while (function-- > loan->functions) {
		if (!test_bit(SHADOW_TO_UNBIND, &function->start_over))
			continue;
		pdev = shadow_get(function);
		if (pdev && loan_state(loan) >= LOAN_RETURNING) {
			/* If this fails and a driver comes back, removing the bus unbinds it. */
			device_set_driver_override(&pdev->dev, SHADOW_NO_DRIVER);
			unbind(function, pdev);
		} else if (pdev) {
			pci_notice(pdev, "its driver cannot resume, and starts over\n");
			shadow_set_present(function, false);
			unbind(function, pdev);
			shadow_set_present(function, true);
			set_bit(SHADOW_TO_BIND, &function->start_over);
		}
		pci_dev_put(pdev);
		clear_bit(SHADOW_TO_UNBIND, &function->start_over);
	}
	wake_up_all(&borrower_wait);
}

bool shadow_release_pending(struct borrower_loan *loan)
{
	struct shadow_function *function;

	for_each_shadow(function, loan)
		if (test_bit(SHADOW_TO_UNBIND, &function->start_over))
			return true;
	return false;
}

/* Unbind the drivers that must start over. That goes on if this attempt to resume does not. */
int shadow_release_some(struct borrower_loan *loan)
{
	queue_work(borrower_wq, &loan->release.work);
	wait_event_idle(borrower_wait, !shadow_release_pending(loan) || loan_attempt_is_void(loan));
	return loan_attempt_is_void(loan) ? -ENOLINK : 0;
}

/* The loan is ending. This may block for ever. */
void shadow_release_all(struct borrower_loan *loan)
{
	struct shadow_function *function;

	if (!loan->bridge)
		return;
	for_each_shadow(function, loan)
		set_bit(SHADOW_TO_UNBIND, &function->start_over);
	queue_work(borrower_wq, &loan->release.work);
	wait_event_idle(borrower_wait, !shadow_release_pending(loan));
	flush_work(&loan->release.work);
}
