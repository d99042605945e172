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

static u64 msi_target(const struct lender_loan *loan)
{
	return loan->relayed ? SMARTIO_INTERRUPT_PHYS : loan->msi_device_addr;
}

/* After the loan's domain has been attached, which may turn ATS on. */
void lender_config_open(struct lender_function *function, struct lender_loan *loan)
{
	/* Without a loan, nothing else looks at these. */
	lender_settings_choose(function, &loan->path);
	lender_settings_apply(function);
	function->filter.setup.path = loan->path;
	function->filter.setup.msi_device_addr = msi_target(loan);
	filter_build(&function->filter);

	guard(raw_spinlock_irqsave)(&function->lock);
	function->loan = loan;
}

/* The loan has changed over between direct and relayed MSIs. */
void lender_config_follow_relay(struct lender_function *function)
{
	guard(raw_spinlock_irqsave)(&function->lock);
	if (!function->loan)
		return;
	function->filter.setup.msi_device_addr = msi_target(function->loan);
	if (!function->resetting)
		filter_restore_interrupts(&function->filter);
}

static void close_locked(struct lender_function *function)
{
	lockdep_assert_held(&function->lock);
	if (function->loan && !function->resetting)
		filter_quiesce(&function->filter);
	function->loan = NULL;
	function->mastering = false;
	WRITE_ONCE(function->resetting, 0);
}

void lender_config_close(struct lender_function *function)
{
	guard(raw_spinlock_irqsave)(&function->lock);
	close_locked(function);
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

void lender_config_reset_done(struct lender_function *function, u8 request)
{
	guard(raw_spinlock_irqsave)(&function->lock);
	if (function->loan) {
		lender_settings_apply(function);
		filter_reset(&function->filter);
	}
	WRITE_ONCE(function->resetting, function->resetting & ~request);
}

static void request_reset(struct lender_function *function, enum lender_request request)
{
	lockdep_assert_held(&function->lock);
	function->mastering = false;
	WRITE_ONCE(function->resetting, function->resetting | request);
}

/*
 * The borrower cannot turn memory decoding off, so the function has been reset through a register
 * of its own. A drive is left as it is, since it may have lost power, which must end its loan.
 */
static bool has_reset_itself(struct lender_function *function)
{
	u16 command;

	if (function->pdev->is_virtfn || lender_is_storage(function))
		return false;
	pci_read_config_word(function->pdev, PCI_COMMAND, &command);
	return !(command & PCI_COMMAND_MEMORY);
}

static u32 serve_read(struct lender_function *function, unsigned int offset, unsigned int size)
{
	u32 value = filter_read(&function->filter, offset, size);

	/* pci_restore_state() writes only what has changed. */
	if (offset == PCI_COMMAND && has_reset_itself(function))
		value &= ~PCI_COMMAND_MEMORY;
	atomic_long_inc(&function->config_reads);
	trace_smartio_config_access(function->pdev, false, offset, size, value);
	return value;
}

static void serve_write(struct lender_function *function, unsigned int offset, unsigned int size,
			u32 value)
{
	struct filter *filter = &function->filter;

	atomic_long_inc(&function->config_writes);
	trace_smartio_config_access(function->pdev, true, offset, size, value);
	if (offset == PCI_COMMAND) {
		function->mastering = value & PCI_COMMAND_MASTER;
		if (has_reset_itself(function)) {
			lender_settings_apply(function);
			filter_restore_interrupts(filter);
		}
	}
	if (filter_write(filter, offset, size, value)) {
		request_reset(function, RESET_FUNCTION);
		queue_work(lender_wq, &function->offer->reset_work);
	}
}

static u64 serve_for_all(struct lender_loan *loan, u64 access)
{
	struct lender_function *function;

	for_each_function(function, loan->offer) {
		guard(raw_spinlock)(&function->lock);
		if (function->loan != loan)
			continue;
		if (access == WIRE_ACCESS_STOP)
			close_locked(function);
		else
			request_reset(function, RESET_BUS);
	}
	if (access == WIRE_ACCESS_RESET_BUS)
		queue_work(lender_wq, &loan->offer->reset_work);
	return 0;
}

u64 lender_config_serve(struct ntb_map_peer *peer, u64 id, u64 access)
{
	unsigned int offset = FIELD_GET(WIRE_ACCESS_OFFSET, access);
	unsigned int size = FIELD_GET(WIRE_ACCESS_SIZE, access);
	struct lender_loan *loan = lender_loan_find(peer, id);
	struct lender_function *function;

	if (loan && (access == WIRE_ACCESS_STOP || access == WIRE_ACCESS_RESET_BUS))
		return serve_for_all(loan, access);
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
	if (!(access & WIRE_ACCESS_WRITE))
		return serve_read(function, offset, size);
	serve_write(function, offset, size, FIELD_GET(WIRE_ACCESS_VALUE, access));
	return 0;
}
