// SPDX-License-Identifier: GPL-2.0
/*
 * A shadow's driver's error handlers, called in the order of
 * Documentation/PCI/pci-error-recovery.rst in the kernel's source.
 */
#include "loan/life.h"
#include "pci/pci.h"

static const struct pci_error_handlers *handlers_of(struct pci_dev *pdev)
{
	device_lock_assert(&pdev->dev);
	if (!pdev->driver || !pdev->driver->err_handler ||
	    !pdev->driver->err_handler->error_detected)
		return NULL;
	return pdev->driver->err_handler;
}

static bool recover(struct pci_dev *pdev, pci_ers_result_t vote)
{
	const struct pci_error_handlers *handlers = handlers_of(pdev);

	if (vote == PCI_ERS_RESULT_CAN_RECOVER)
		vote = handlers->mmio_enabled ? handlers->mmio_enabled(pdev) :
						PCI_ERS_RESULT_RECOVERED;
	if (vote == PCI_ERS_RESULT_NEED_RESET)
		vote = handlers->slot_reset ? handlers->slot_reset(pdev) : PCI_ERS_RESULT_RECOVERED;
	if (vote != PCI_ERS_RESULT_RECOVERED && vote != PCI_ERS_RESULT_NONE)
		return false;

	if (handlers->resume)
		handlers->resume(pdev);
	pci_info(pdev, "device recovery successful\n");
	return true;
}

/* Never out of the disconnected state, which can be entered at any time. */
static void change_channel(struct pci_dev *pdev, pci_channel_state_t from, pci_channel_state_t to)
{
	cmpxchg((__force u32 *)&pdev->error_state, (__force u32)from, (__force u32)to);
}

/*
 * The channel is frozen only with the device lock held. A driver that is in its probe or in
 * these handlers then gives up by its own time-outs, and does not wait for a recovery.
 */
static void freeze(struct shadow_function *function, struct pci_dev *pdev)
{
	guard(device)(&pdev->dev);
	if (!pdev->driver || function->vote)
		return;

	change_channel(pdev, pci_channel_io_normal, pci_channel_io_frozen);
	function->vote = !handlers_of(pdev) ? PCI_ERS_RESULT_DISCONNECT :
			 handlers_of(pdev)->error_detected(pdev, pci_channel_io_frozen);
	if (function->vote == PCI_ERS_RESULT_DISCONNECT)
		set_bit(SHADOW_TO_UNBIND, &function->start_over);
}

/* Tell the driver once, however many attempts it takes to resume. */
void shadow_driver_freeze(struct shadow_function *function)
{
	struct pci_dev *pdev = shadow_get(function);

	if (pdev && !test_bit(SHADOW_TO_UNBIND, &function->start_over))
		freeze(function, pdev);
	pci_dev_put(pdev);
}

static bool thaw(struct shadow_function *function, struct pci_dev *pdev)
{
	pci_ers_result_t vote;

	guard(device)(&pdev->dev);
	vote = (__force pci_ers_result_t)xchg((__force u32 *)&function->vote, 0);
	change_channel(pdev, pci_channel_io_frozen, pci_channel_io_normal);
	if (!vote || pci_dev_is_disconnected(pdev))
		return true;

	/* Not every driver does this itself, and a relayed vector has a new message. */
	pci_restore_msi_state(pdev);
	if (recover(pdev, vote))
		return true;
	set_bit(SHADOW_TO_UNBIND, &function->start_over);
	return false;
}

/* The device works again. Return false if its driver has to start over after all. */
bool shadow_driver_thaw(struct shadow_function *function)
{
	struct pci_dev *pdev = shadow_get(function);
	bool recovered = !pdev || thaw(function, pdev);

	if (pdev && recovered && test_and_clear_bit(SHADOW_TO_BIND, &function->start_over))
		shadow_bind(function, pdev);
	pci_dev_put(pdev);
	return recovered;
}

/* Return false if the device needs a reset after all. */
static bool report_error(struct shadow_function *function, struct pci_dev *pdev)
{
	pci_ers_result_t vote;

	guard(device)(&pdev->dev);
	if (!pdev->driver || READ_ONCE(function->loan->dead))
		return true;
	pci_warn(pdev, "its lender reports a non-fatal error\n");
	if (!handlers_of(pdev))
		return false;

	vote = handlers_of(pdev)->error_detected(pdev, pci_channel_io_normal);
	if (vote == PCI_ERS_RESULT_NEED_RESET) {
		function->vote = vote;
		return false;
	}
	if (recover(pdev, vote))
		return true;
	set_bit(SHADOW_TO_UNBIND, &function->start_over);
	return false;
}

void shadow_error_work(struct work_struct *work)
{
	struct shadow_function *function = container_of(work, struct shadow_function, error_work);
	struct pci_dev *pdev = shadow_get(function);

	if (pdev && !report_error(function, pdev)) {
		guard(mutex)(&borrower_lock);
		loan_suspend(function->loan, SMARTIO_REASON_PCIE_ERROR);
	}
	pci_dev_put(pdev);
}

/* In a worker, because the driver may hold its device lock for any length of time. */
int shadow_error_receive(struct borrower_loan *loan, const struct wire_error *body)
{
	struct shadow_function *function;

	lockdep_assert_held(&borrower_lock);
	if (loan_state(loan) >= LOAN_LOST)
		return 0;

	/* The set-up may have relied on what the error destroyed. */
	if (!loan->since) {
		loan_cut_off(loan, SMARTIO_REASON_PCIE_ERROR);
		return 0;
	}

	function = loan_function(loan, body->devfn);
	if (!function)
		return -EPROTO;
	queue_work(borrower_wq, &function->error_work);
	return 0;
}

/* The loan is settling, so no more is queued. */
void shadow_error_cancel(struct borrower_loan *loan)
{
	struct shadow_function *function;

	for_each_shadow(function, loan)
		cancel_work_sync(&function->error_work);
}
