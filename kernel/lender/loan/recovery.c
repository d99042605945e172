// SPDX-License-Identifier: GPL-2.0
/*
 * PCIe error recovery. It stays the lender's: the borrower's driver is told
 * before the link is reset and again when the device is usable, but has no vote,
 * which would also decide the fate of other devices below the same port.
 */
#include "config/config.h"
#include "loan/life.h"
#include "offer/function.h"
#include "offer/life.h"

/* How long the borrower's driver gets to stop using the device. */
#define QUIESCE_TIMEOUT	(5 * HZ)

static struct lender_function *function_of(struct pci_dev *pdev)
{
	struct lender_offer *offer = lender_offer_find(smartio_address_of(pdev));

	return offer ? lender_function_by_devfn(offer, pdev->devfn) : NULL;
}

static bool tell_borrower(struct lender_function *function, enum wire_recovery_step step)
{
	struct lender_offer *offer = function->offer;
	struct wire_recovery body = { .devfn = function->pdev->devfn, .step = step };

	lockdep_assert_held(&lender_lock);
	if (offer->state != OFFER_LENT)
		return false;
	body.loan = cpu_to_le64(offer->loan->core.id);
	ntb_map_send(offer->loan->core.peer, WIRE_SERVICE_BORROWER, WIRE_RECOVERY, &body,
		     sizeof(body));
	return true;
}

static pci_ers_result_t lender_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	bool frozen = state == pci_channel_io_frozen;
	pci_ers_result_t vote = frozen ? PCI_ERS_RESULT_NEED_RESET : PCI_ERS_RESULT_CAN_RECOVER;
	struct lender_function *function;
	long left = QUIESCE_TIMEOUT;

	scoped_guard(mutex, &lender_lock) {
		function = function_of(pdev);
		if (!function)
			return vote;
		if (state == pci_channel_io_perm_failure) {
			lender_loan_end(function->offer, SMARTIO_REASON_ERROR_FATAL);
			return PCI_ERS_RESULT_DISCONNECT;
		}

		function->frozen = frozen;
		if (frozen)
			lender_function_hide(function, BLACKOUT_RECOVERY);
		if (!tell_borrower(function, frozen ? WIRE_RECOVERY_FROZEN : WIRE_RECOVERY_ERROR))
			return vote;
		function->quiescing = true;
		lender_offer_get(function->offer);
		while (left && function->quiescing)
			left = lender_wait(left);
	}
	lender_offer_put(function->offer);
	return vote;
}

/* The link has been reset, which has cleared the function's config space. */
static pci_ers_result_t lender_slot_reset(struct pci_dev *pdev)
{
	struct lender_function *function;
	struct smartio_error error;

	guard(mutex)(&lender_lock);
	function = function_of(pdev);
	if (!function || !function->frozen)
		return PCI_ERS_RESULT_RECOVERED;

	function->frozen = false;
	if (lender_function_restore(function, 0, &error))
		lender_loan_end(function->offer, SMARTIO_REASON_ERROR_FATAL);
	else if (!lender_loan_unhide(function, BLACKOUT_RECOVERY))
		lender_config_reset_done(function);
	return PCI_ERS_RESULT_RECOVERED;
}

static void lender_resume(struct pci_dev *pdev)
{
	struct lender_function *function;

	guard(mutex)(&lender_lock);
	function = function_of(pdev);
	if (function && !lender_loan_unhide(function, BLACKOUT_RECOVERY))
		tell_borrower(function, WIRE_RECOVERY_DONE);
}

const struct pci_error_handlers lender_error_handlers = {
	.error_detected = lender_error_detected,
	.slot_reset = lender_slot_reset,
	.resume = lender_resume,
};
