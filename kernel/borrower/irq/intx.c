// SPDX-License-Identifier: GPL-2.0
/*
 * The borrower's end of the INTx relay: a level-triggered IRQ of its own for each
 * function. The lender masks the function before each signal, so masking needs no
 * action here, and unmasking asks the lender to look at the line again.
 */
#include <linux/irq.h>

#include "irq/irq.h"

static void intx_mask(struct irq_data *data)
{
}

static void intx_unmask(struct irq_data *data)
{
	struct shadow_function *function = irq_data_get_irq_chip_data(data);

	if (!READ_ONCE(function->loan->dead))
		ntb_map_signal_raise(function->loan->core.peer, function->described->unmask_signal);
}

static const struct irq_chip intx_chip = {
	.name = "NTB-INTx",
	.irq_mask = intx_mask,
	.irq_unmask = intx_unmask,
	.flags = IRQCHIP_SKIP_SET_WAKE,
};

static void intx_signal(struct ntb_map_signal *signal)
{
	struct shadow_function *function = container_of(signal, typeof(*function), intx_signal);

	atomic_long_inc(&function->relayed_interrupts);
	generic_handle_irq(function->irq);
}

/* Have the lender relay it, if the function has one. */
int shadow_intx_restate(struct shadow_function *function, struct smartio_error *error)
{
	struct wire_intx body = {
		.loan = cpu_to_le64(function->loan->core.id),
		.devfn = function->described->devfn,
		.signal = cpu_to_le16(function->intx_signal.number),
	};

	if (!function->irq)
		return 0;
	return ntb_map_call(function->loan->core.peer, WIRE_SERVICE_LENDER, WIRE_INTX, &body,
			    sizeof(body), error);
}

int shadow_intx_create(struct shadow_function *function, struct smartio_error *error)
{
	struct borrower_loan *loan = function->loan;
	int irq;

	if (function->described->unmask_signal == WIRE_NO_SIGNAL)
		return 0;

	/* Not owned by this module: the loan already pins it. */
	irq = __irq_alloc_descs(-1, 1, 1, dev_to_node(&loan->core.peer->ntb->dev), NULL, NULL);
	if (irq < 0)
		return irq;
	function->irq = irq;
	irq_set_chip_data(irq, function);
	irq_set_chip_and_handler_name(irq, &intx_chip, handle_level_irq, "level");
	irq_modify_status(irq, IRQ_NOREQUEST, IRQ_LEVEL | IRQ_NOPROBE);

	function->intx_signal.handler = intx_signal;
	return ntb_map_signal_alloc(loan->core.peer, &function->intx_signal) ?:
	       shadow_intx_restate(function, error);
}

void shadow_intx_destroy(struct shadow_function *function)
{
	ntb_map_signal_free(&function->intx_signal);
	if (function->irq)
		irq_free_desc(function->irq);
	function->irq = 0;
}
