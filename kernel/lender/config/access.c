// SPDX-License-Identifier: GPL-2.0
/*
 * The filter's connection to the mailbox and to the real config space. This runs
 * with interrupts off, perhaps on a CPU that holds pci_lock for an access of its
 * own, so it uses only ntb_map's accessors, which know that.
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
	return ntb_map_config_read(pdev_of(filter), offset, size);
}

static void hw_write(struct filter *filter, unsigned int offset, unsigned int size, u32 value)
{
	ntb_map_config_write(pdev_of(filter), offset, size, value);
}

void lender_config_init(struct lender_function *function)
{
	raw_spin_lock_init(&function->lock);
	function->relay_device_addr = LENDER_RELAY_DEVICE_ADDR;
	function->filter.hw_read = hw_read;
	function->filter.hw_write = hw_write;
}

struct job {
	struct lender_function *function;
	bool (*run)(struct lender_function *function, u64 arg);
	u64 arg;
	bool result;
};

static void run_job(void *arg)
{
	struct job *job = arg;

	guard(raw_spinlock)(&job->function->lock);
	job->result = job->run(job->function, job->arg);
}

/* The only way to reach config space under the function's lock. Works in any context. */
bool lender_config_run(struct lender_function *function,
		       bool (*run)(struct lender_function *function, u64 arg), u64 arg)
{
	struct job job = { function, run, arg };

	ntb_map_with_pci_lock(run_job, &job);
	return job.result;
}

static u64 msi_target(const struct lender_function *function, const struct lender_loan *loan)
{
	return loan->relayed ? function->relay_device_addr : loan->msi_device_addr;
}

/* After the loan's domain has been attached, which may turn ATS on. */
void lender_config_open(struct lender_function *function, struct lender_loan *loan)
{
	/* Without a loan, nothing else looks at these. */
	lender_settings_choose(function, &loan->path);
	lender_settings_apply(function);
	function->filter.setup.path = loan->path;
	function->filter.setup.msi_device_addr = msi_target(function, loan);
	filter_build(&function->filter);

	guard(raw_spinlock_irqsave)(&function->lock);
	smp_store_release(&function->loan, loan); /* lender_config_cut() takes no lock */
}

static bool follow_relay(struct lender_function *function, u64 relay_device_addr)
{
	struct filter *filter = &function->filter;

	function->relay_device_addr = relay_device_addr;
	if (!function->loan ||
	    filter->setup.msi_device_addr == msi_target(function, function->loan))
		return false;
	filter->setup.msi_device_addr = msi_target(function, function->loan);
	if (!function->resetting)
		filter_restore_interrupts(filter);
	return true;
}

/* The loan has changed over between direct and relayed MSIs, or has been given a relayed one. */
void lender_config_follow_relay(struct lender_function *function, u64 relay_device_addr)
{
	lender_config_run(function, follow_relay, relay_device_addr);
}

static bool close_locked(struct lender_function *function, u64 unused)
{
	lockdep_assert_held(&function->lock);
	if (function->loan && !function->resetting)
		filter_quiesce(&function->filter);
	WRITE_ONCE(function->loan, NULL);
	function->mastering = false;
	WRITE_ONCE(function->resetting, 0);
	return true;
}

void lender_config_close(struct lender_function *function)
{
	lender_config_run(function, close_locked, 0);
}

/* Close it at once if its DMA crosses to @peer. Works in any context, under RCU. */
void lender_config_cut(struct lender_function *function, struct ntb_map_peer *peer)
{
	struct lender_loan *loan = READ_ONCE(function->loan);

	if (loan && (loan->core.peer == peer || lender_routes_cross(loan, peer)))
		lender_config_close(function);
}

static bool was_cleared(struct lender_function *function, u64 unused)
{
	u16 command;

	if (!function->mastering)
		return false;
	command = hw_read(&function->filter, PCI_COMMAND, 2);
	return PCI_POSSIBLE_ERROR(command) || !(command & PCI_COMMAND_MASTER);
}

/* Whether something other than its borrower has stopped it. */
bool lender_config_was_cleared(struct lender_function *function)
{
	return lender_config_run(function, was_cleared, 0);
}

static bool reset_done(struct lender_function *function, u64 request)
{
	if (function->loan) {
		lender_settings_apply(function);
		filter_reset(&function->filter);
	}
	WRITE_ONCE(function->resetting, function->resetting & ~request);
	return true;
}

void lender_config_reset_done(struct lender_function *function, u8 request)
{
	lender_config_run(function, reset_done, request);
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
	return !function->pdev->is_virtfn && !lender_is_storage(function) &&
	       !(hw_read(&function->filter, PCI_COMMAND, 2) & PCI_COMMAND_MEMORY);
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
			close_locked(function, 0);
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
