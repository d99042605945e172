// SPDX-License-Identifier: GPL-2.0
/*
 * INTx is a wire, which no NTB carries. The lender takes the interrupt, silences
 * the function with its Interrupt Disable bit and signals the borrower, which
 * signals back when its handler has run. Masking the function and not the line
 * leaves others on that line undisturbed.
 */
#include <linux/interrupt.h>

#include "config/config.h"
#include "irq/irq.h"

bool lender_intx_can_relay(struct pci_dev *pdev)
{
	return pdev->pin && pdev->irq && pdev->irq != IRQ_NOTCONNECTED &&
	       !pdev->broken_intx_masking;
}

static bool relay(struct lender_function *function, u64 unused)
{
	u16 status;

	if (!function->loan || function->resetting || !filter_intx_is_enabled(&function->filter))
		return false;

	/* The read also pushes the function's earlier writes ahead of the signal. */
	status = ntb_map_config_read(function->pdev, PCI_STATUS, sizeof(status));
	if (PCI_POSSIBLE_ERROR(status) || !(status & PCI_STATUS_INTERRUPT))
		return false;

	filter_hold_intx(&function->filter, true);
	atomic_long_inc(&function->relayed_interrupts);
	ntb_map_signal_raise(function->loan->core.peer, function->intx_signal);
	return true;
}

static irqreturn_t intx_interrupt(int irq, void *data)
{
	return IRQ_RETVAL(lender_config_run(data, relay, 0));
}

static bool unmask(struct lender_function *function, u64 unused)
{
	lockdep_assert_held(&function->lock);
	if (!function->loan || function->intx_signal == WIRE_NO_SIGNAL)
		return false;

	/* The end of the reset applies it. */
	if (function->resetting)
		function->filter.intx_held = false;
	else
		filter_hold_intx(&function->filter, false);
	return true;
}

static void unmask_signal(struct ntb_map_signal *signal)
{
	lender_config_run(container_of(signal, struct lender_function, unmask_signal), unmask, 0);
}

static bool start(struct lender_function *function, u64 signal)
{
	function->intx_signal = signal;
	return unmask(function, 0);
}

int lender_intx_prepare(struct lender_function *function, struct ntb_map_peer *peer)
{
	if (!function->filter.setup.pin)
		return 0;
	function->unmask_signal.handler = unmask_signal;
	return ntb_map_signal_alloc(peer, &function->unmask_signal);
}

int lender_intx_start(struct lender_function *function, u16 signal,
		      struct smartio_error *error)
{
	int err;

	lockdep_assert_held(&lender_lock);
	if (!function->unmask_signal.peer || function->intx_signal != WIRE_NO_SIGNAL ||
	    signal >= WIRE_SIGNALS)
		return -EPROTO;

	err = request_irq(function->intx_irq, intx_interrupt, IRQF_SHARED, KBUILD_MODNAME,
			  function);
	if (err)
		return smartio_fail(error, err, LENDER_IRQ_BUSY, function->intx_irq, -err);

	lender_config_run(function, start, signal);
	return 0;
}

/* The function's config space is closed, so the handlers do nothing. */
void lender_intx_stop(struct lender_function *function)
{
	lockdep_assert_held(&lender_lock);
	if (function->intx_signal != WIRE_NO_SIGNAL)
		free_irq(function->intx_irq, function);
	function->intx_signal = WIRE_NO_SIGNAL;
}
