// SPDX-License-Identifier: GPL-2.0
/*
 * What happens to a lent function on this host: PCIe errors, resets that the lender has not
 * asked for, and the state of a VF's PF. Whatever resets it suspends its loan. The borrower's
 * driver has no vote, which would also decide the fate of other devices below the same port.
 */
#include <linux/netdevice.h>
#include <net/devlink.h>

#include "loan/life.h"
#include "offer/function.h"

static struct lender_function *function_of(struct pci_dev *pdev)
{
	struct lender_offer *offer = lender_offer_find(smartio_address_of(pdev));

	return offer ? lender_function_by_devfn(offer, pdev->devfn) : NULL;
}

static pci_ers_result_t lender_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	struct lender_function *function;

	guard(mutex)(&lender_lock);
	function = function_of(pdev);
	if (state == pci_channel_io_normal)
		return PCI_ERS_RESULT_CAN_RECOVER;
	if (state == pci_channel_io_perm_failure) {
		if (function)
			lender_loan_end(function->offer, SMARTIO_REASON_ERROR_FATAL);
		return PCI_ERS_RESULT_DISCONNECT;
	}

	if (function) {
		function->in_reset = true;
		lender_suspend_function(function, BLACKOUT_RECOVERY, SMARTIO_REASON_PCIE_ERROR);
	}
	return PCI_ERS_RESULT_NEED_RESET;
}

/* The link has been reset, which has cleared the function's config space. */
static pci_ers_result_t lender_slot_reset(struct pci_dev *pdev)
{
	struct lender_function *function;
	struct smartio_error error;

	guard(mutex)(&lender_lock);
	function = function_of(pdev);
	if (!function || !function->in_reset)
		return PCI_ERS_RESULT_RECOVERED;

	function->in_reset = false;
	if (lender_function_restore(function, 0, &error))
		lender_loan_end(function->offer, SMARTIO_REASON_ERROR_FATAL);
	return PCI_ERS_RESULT_RECOVERED;
}

static void lender_resume(struct pci_dev *pdev)
{
	struct wire_error body = { .devfn = pdev->devfn };
	struct lender_function *function;
	struct smartio_loan *loan;

	guard(mutex)(&lender_lock);
	function = function_of(pdev);
	if (!function || function->offer->state != OFFER_LENT ||
	    lender_loan_unhide(function, BLACKOUT_RECOVERY))
		return;

	loan = &function->offer->loan->core;
	body.loan = cpu_to_le64(loan->id);
	if (loan->state == LOAN_ACTIVE)
		ntb_map_send(loan->peer, WIRE_SERVICE_BORROWER, WIRE_ERROR, &body, sizeof(body));
}

/* The lender's own reset of a bus comes here too. */
static struct lender_function *reset_by_others(struct pci_dev *pdev)
{
	struct lender_function *function = function_of(pdev);

	return function && current_work() != &function->offer->reset_work ? function : NULL;
}

static void lender_reset_prepare(struct pci_dev *pdev)
{
	struct lender_function *function;

	guard(mutex)(&lender_lock);
	function = reset_by_others(pdev);
	if (!function)
		return;
	if (!lender_loan_check_power(function->offer))
		lender_suspend_function(function, BLACKOUT_RECOVERY,
					SMARTIO_REASON_RESET_ON_LENDER);
	function->in_reset = true;
}

static void lender_reset_done(struct pci_dev *pdev)
{
	struct lender_function *function;

	guard(mutex)(&lender_lock);
	function = reset_by_others(pdev);
	if (!function)
		return;
	function->in_reset = false;
	lender_loan_unhide(function, BLACKOUT_RECOVERY);
}

const struct pci_error_handlers lender_error_handlers = {
	.error_detected = lender_error_detected,
	.slot_reset = lender_slot_reset,
	.resume = lender_resume,
	.reset_prepare = lender_reset_prepare,
	.reset_done = lender_reset_done,
};

/* A representor has the PF as its parent too, but stands for one VF's port on the switch. */
static bool is_interface_of_pf(struct net_device *netdev, struct pci_dev *vf)
{
	const struct devlink_port *port = netdev->devlink_port;

	return vf->is_virtfn && netdev->dev.parent == &pci_physfn(vf)->dev &&
	       (!port || port->attrs.flavour == DEVLINK_PORT_FLAVOUR_PHYSICAL);
}

/* Many NICs reset their VFs as the PF's interface goes down, and serve none until it is up. */
static int interface_changed(struct notifier_block *nb, unsigned long event, void *data)
{
	struct lender_function *function;
	struct lender_offer *offer;

	if (event != NETDEV_GOING_DOWN && event != NETDEV_UP)
		return NOTIFY_DONE;

	guard(mutex)(&lender_lock);
	for_each_lent(offer) {
		for_each_function(function, offer) {
			if (!is_interface_of_pf(netdev_notifier_info_to_dev(data), function->pdev))
				continue;
			if (event == NETDEV_UP)
				lender_loan_unhide(function, BLACKOUT_PF);
			else
				lender_suspend_function(function, BLACKOUT_PF,
							SMARTIO_REASON_PF_DOWN);
		}
	}
	return NOTIFY_DONE;
}

struct notifier_block lender_netdev_notifier = {
	.notifier_call = interface_changed,
};
