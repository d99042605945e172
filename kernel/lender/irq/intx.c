// SPDX-License-Identifier: GPL-2.0
/*
 * INTx is a wire, which no NTB carries. The lender takes the interrupt, silences
 * the function with its Interrupt Disable bit and signals the borrower, which
 * signals back when its handler has run. Masking the function and not the line
 * leaves others on that line undisturbed.
 */
#include <linux/interrupt.h>

#include "irq/irq.h"

bool lender_intx_can_relay(struct pci_dev *pdev)
{
	return pdev->pin && pdev->irq && pdev->irq != IRQ_NOTCONNECTED &&
	       !pdev->broken_intx_masking;
}

static irqreturn_t intx_interrupt(int irq, void *data)
{
	struct lender_function *function = data;
	u16 status;

	guard(raw_spinlock_irqsave)(&function->lock);
	if (!function->loan || function->resetting || !filter_intx_is_enabled(&function->filter))
		return IRQ_NONE;

	/* The read also pushes the function's earlier writes ahead of the signal. */
	pci_read_config_word(function->pdev, PCI_STATUS, &status);
	if (PCI_POSSIBLE_ERROR(status) || !(status & PCI_STATUS_INTERRUPT))
		return IRQ_NONE;

	filter_hold_intx(&function->filter, true);
	atomic_long_inc(&function->relayed_interrupts);
	ntb_map_signal_raise(function->loan->core.peer, function->intx_signal);
	return IRQ_HANDLED;
}

static void unmask(struct lender_function *function)
{
	lockdep_assert_held(&function->lock);
	if (!function->loan || function->intx_signal == WIRE_NO_SIGNAL)
		return;

	/* The end of the reset applies it. */
	if (function->resetting)
		function->filter.intx_held = false;
	else
		filter_hold_intx(&function->filter, false);
}

static void unmask_signal(struct ntb_map_signal *signal)
{
	struct lender_function *function =
		container_of(signal, struct lender_function, unmask_signal);

	guard(raw_spinlock_irqsave)(&function->lock);
	unmask(function);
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

	guard(raw_spinlock_irqsave)(&function->lock);
	function->intx_signal = signal;
	unmask(function);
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
