// SPDX-License-Identifier: GPL-2.0
/*
 * The filter's connection to the mailbox and to the real config space. This runs
 * with interrupts off, perhaps on a CPU that holds pci_lock for an access of its
 * own, so it uses only the accessors that do not take that lock.
 */
#include <linux/bitfield.h>

#include "config/config.h"
#include "trace.h"

static struct pci_dev *pdev_of(struct filter *filter)
{
	return container_of(filter, struct lender_function, filter)->pdev;
}

static u32 hw_read(struct filter *filter, unsigned int offset, unsigned int size)
{
	u32 dword;
	u16 word;
	u8 byte;

	switch (size) {
	case 1:
		pci_read_config_byte(pdev_of(filter), offset, &byte);
		return byte;
	case 2:
		pci_read_config_word(pdev_of(filter), offset, &word);
		return word;
	default:
		pci_read_config_dword(pdev_of(filter), offset, &dword);
		return dword;
	}
}

static void hw_write(struct filter *filter, unsigned int offset, unsigned int size, u32 value)
{
	if (size == 1)
		pci_write_config_byte(pdev_of(filter), offset, value);
	else if (size == 2)
		pci_write_config_word(pdev_of(filter), offset, value);
	else
		pci_write_config_dword(pdev_of(filter), offset, value);
}

void lender_config_init(struct lender_function *function)
{
	raw_spin_lock_init(&function->lock);
	function->filter.hw_read = hw_read;
	function->filter.hw_write = hw_write;
}

void lender_config_open(struct lender_function *function, struct lender_loan *loan)
{
	/* Without a loan, nothing else looks at the filter. */
	function->filter.setup.msi_device_addr = loan->relayed ? SMARTIO_INTERRUPT_PHYS :
								 loan->msi_device_addr;
	filter_build(&function->filter);

	guard(raw_spinlock_irqsave)(&function->lock);
	function->loan = loan;
}

void lender_config_close(struct lender_function *function)
{
	guard(raw_spinlock_irqsave)(&function->lock);
	if (function->loan && !function->resetting)
		filter_quiesce(&function->filter);
	function->loan = NULL;
	function->mastering = false;
	WRITE_ONCE(function->resetting, false);
}

/* Close it at once if its DMA crosses to @peer. Works in any context, under RCU. */
void lender_config_cut(struct lender_function *function, struct ntb_map_peer *peer)
{
	struct lender_loan *loan = READ_ONCE(function->loan);

	if (loan && (loan->core.peer == peer || lender_routes_cross(loan, peer)))
		lender_config_close(function);
}

/* Whether something other than its borrower has stopped it. */
bool lender_config_was_cleared(struct lender_function *function)
{
	u16 command;

	guard(raw_spinlock_irqsave)(&function->lock);
	if (!function->mastering)
		return false;
	pci_read_config_word(function->pdev, PCI_COMMAND, &command);
	return PCI_POSSIBLE_ERROR(command) || !(command & PCI_COMMAND_MASTER);
}

void lender_config_reset_done(struct lender_function *function)
{
	guard(raw_spinlock_irqsave)(&function->lock);
	if (function->loan)
		filter_reset(&function->filter);
	WRITE_ONCE(function->resetting, false);
}

u64 lender_config_serve(struct ntb_map_peer *peer, u64 id, u64 access)
{
	unsigned int offset = FIELD_GET(WIRE_ACCESS_OFFSET, access);
	unsigned int size = FIELD_GET(WIRE_ACCESS_SIZE, access);
	struct lender_loan *loan = lender_loan_find(peer, id);
	u32 value = FIELD_GET(WIRE_ACCESS_VALUE, access);
	struct lender_function *function;

	if (!loan || !filter_access_is_valid(offset, size))
		return WIRE_ANSWER_NONE;
	function = lender_function_by_devfn(loan->offer, FIELD_GET(WIRE_ACCESS_DEVFN, access));
	if (!function)
		return WIRE_ANSWER_NONE;

	guard(raw_spinlock)(&function->lock);
	if (function->loan != loan)
		return WIRE_ANSWER_NONE;

	/* As a function in reset does; the borrower's PCI core polls for the end of it. */
	if (function->resetting)
		return U32_MAX;
	if (!(access & WIRE_ACCESS_WRITE)) {
		value = filter_read(&function->filter, offset, size);
		atomic_long_inc(&function->config_reads);
		trace_smartio_config_access(function->pdev, false, offset, size, value);
		return value;
	}

	atomic_long_inc(&function->config_writes);
	trace_smartio_config_access(function->pdev, true, offset, size, value);
	if (offset == PCI_COMMAND)
		function->mastering = value & PCI_COMMAND_MASTER;
	if (filter_write(&function->filter, offset, size, value)) {
		function->mastering = false;
		WRITE_ONCE(function->resetting, true);
		queue_work(lender_wq, &loan->offer->reset_work);
	}
	return 0;
}
