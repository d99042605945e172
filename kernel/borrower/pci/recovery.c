// SPDX-License-Identifier: GPL-2.0
/*
 * PCIe errors that the lender has seen, played to the shadow's driver in the
 * order of Documentation/PCI/pci-error-recovery.rst in the kernel's source. A
 * driver that cannot recover loses the loan, so that the lender resets the device.
 */
#include "loan/life.h"
#include "pci/pci.h"

static const struct pci_error_handlers *handlers_of(struct pci_dev *pdev)
{
	device_lock_assert(&pdev->dev);
	return pdev->driver ? pdev->driver->err_handler : NULL;
}

static pci_ers_result_t report_error(struct pci_dev *pdev, pci_channel_state_t state)
{
	const struct pci_error_handlers *handlers = handlers_of(pdev);

	if (!pdev->driver)
		return PCI_ERS_RESULT_RECOVERED;
	if (!handlers || !handlers->error_detected)
		return PCI_ERS_RESULT_NO_AER_DRIVER;

	/* Never out of the disconnected state, which can be entered at any time. */
	cmpxchg(&pdev->error_state, pci_channel_io_normal, state);
	return handlers->error_detected(pdev, state);
}

static bool recover(struct pci_dev *pdev, pci_ers_result_t vote)
{
	const struct pci_error_handlers *handlers = handlers_of(pdev);

	cmpxchg(&pdev->error_state, pci_channel_io_frozen, pci_channel_io_normal);
	if (!handlers)
		return !pdev->driver || vote == PCI_ERS_RESULT_RECOVERED;

	if (vote == PCI_ERS_RESULT_CAN_RECOVER)
		vote = handlers->mmio_enabled ? handlers->mmio_enabled(pdev) :
						PCI_ERS_RESULT_RECOVERED;
	if (vote == PCI_ERS_RESULT_NEED_RESET)
		vote = handlers->slot_reset ? handlers->slot_reset(pdev) : PCI_ERS_RESULT_RECOVERED;
	if (vote != PCI_ERS_RESULT_RECOVERED && vote != PCI_ERS_RESULT_NONE)
		return false;

	if (handlers->resume)
		handlers->resume(pdev);
	return true;
}

static void tell_quiesced(struct shadow_function *function)
{
	struct wire_recovery body = {
		.loan = cpu_to_le64(function->loan->core.id),
		.devfn = function->described->devfn,
	};

	ntb_map_send(function->loan->core.peer, WIRE_SERVICE_LENDER, WIRE_QUIESCED, &body,
		     sizeof(body));
}

/* Return false if the driver has given up. @steps has a bit for each that is due. */
static bool run_steps(struct shadow_function *function, struct pci_dev *pdev, unsigned long steps)
{
	bool frozen = steps & BIT(WIRE_RECOVERY_FROZEN);

	guard(device)(&pdev->dev);
	if (pci_dev_is_disconnected(pdev))
		return true;

	if (frozen || steps & BIT(WIRE_RECOVERY_ERROR)) {
		pci_warn(pdev, "its lender reports a %s error\n", frozen ? "fatal" : "non-fatal");
		function->vote = report_error(pdev, frozen ? pci_channel_io_frozen :
							     pci_channel_io_normal);
		tell_quiesced(function);
	}
	if (steps & BIT(WIRE_RECOVERY_DONE) && function->vote) {
		if (!recover(pdev, xchg(&function->vote, 0)))
			return false;
		pci_info(pdev, "device recovery successful\n");
	}
	return true;
}

void shadow_recovery_work(struct work_struct *work)
{
	struct shadow_function *function = container_of(work, struct shadow_function,
							recovery_work);
	unsigned long steps = xchg(&function->recovery_steps, 0);
	struct pci_dev *pdev = shadow_get(function);

	if (!pdev) {
		tell_quiesced(function);
	} else if (!run_steps(function, pdev, steps)) {
		guard(mutex)(&borrower_lock);
		loan_cut_off(function->loan, SMARTIO_REASON_ERROR_UNHANDLED);
	}
	pci_dev_put(pdev);
}

/* In a worker, because the driver may hold its device lock for any length of time. */
int shadow_recovery_receive(struct borrower_loan *loan, const struct wire_recovery *body)
{
	struct shadow_function *function;

	lockdep_assert_held(&borrower_lock);
	if (body->step > WIRE_RECOVERY_DONE)
		return -EPROTO;
	if (loan_state(loan) >= LOAN_LOST)
		return 0;

	/* The set-up may have relied on what the error destroyed. */
	if (!loan->since) {
		loan_cut_off(loan, SMARTIO_REASON_ERROR_IN_SET_UP);
		return 0;
	}

	function = loan_function(loan, body->devfn);
	if (!function)
		return -EPROTO;

	/* A new error comes before the end of its own recovery, not of the last one. */
	if (body->step != WIRE_RECOVERY_DONE)
		clear_bit(WIRE_RECOVERY_DONE, &function->recovery_steps);
	set_bit(body->step, &function->recovery_steps);
	queue_work(borrower_wq, &function->recovery_work);
	return 0;
}

/* The loan is settling, so no more is queued. */
void shadow_recovery_cancel(struct borrower_loan *loan)
{
	struct shadow_function *function;

	for_each_shadow(function, loan)
		cancel_work_sync(&function->recovery_work);
}
