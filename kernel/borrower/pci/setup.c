// SPDX-License-Identifier: GPL-2.0
/*
 * The steps from a request to a bound driver, and back. The loan's workers
 * run both directions.
 */
#include <linux/io.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "iommu/domain.h"
#include "iommu/iommu.h"
#include "irq/irq.h"
#include "loan/life.h"
#include "pci/pci.h"

#define RELEASE_GRACE		(HZ / 2)

/* Room for every CPU's queues, but for many other loans too. */
static u64 default_slice_size(struct ntb_map_peer *peer)
{
	u64 size = clamp_t(u64, (u64)num_possible_cpus() * SMARTIO_SLICE_PER_CPU,
			   SMARTIO_SLICE_DEFAULT, SMARTIO_SLICE_MAX);

	return min(size, peer->window_size / SMARTIO_SLICE_SHARE);
}

static int alloc_slice(struct borrower_loan *loan, struct smartio_error *error)
{
	u64 size = default_slice_size(loan->core.peer);

	if (loan->core.peer->physical)
		return physical_slice_alloc(loan, error);

	/* VFIO takes its space as it goes. The slice is for a driver that might follow it. */
	if (loan->terms.for_vfio)
		size /= SMARTIO_SLICE_SHARE;

	/* A limit that the window can never honour is refused, as a range of that size is. */
	if (!loan->terms.for_vfio && loan->terms.dma_window > loan->core.peer->window_size)
		size = 0;
	return slice_alloc(loan, min_not_zero(size, ALIGN(loan->terms.dma_window, WIRE_GRANULE)),
			   error);
}

/* With fixed addresses it cannot grow, so it has from the start all that was asked for. */
static int fix_slice(struct borrower_loan *loan, struct smartio_error *error)
{
	u64 size = ALIGN(loan->terms.dma_window, WIRE_GRANULE);
	struct slice *slice = &loan->slice;
	int err = 0;

	if (size > slice->range.size) {
		ntb_map_range_free(&slice->range);
		err = slice_alloc(loan, size, error);
	}
	slice->device_addr = loan->description.window_device_addr + slice->range.window_offset;
	return err;
}

/* A slice that is all its loan may have is at device address 0, where any DMA mask reaches it. */
static int map_slice(struct borrower_loan *loan, struct smartio_error *error)
{
	struct slice *slice = &loan->slice;
	int err = loan->core.peer->physical ? physical_check_holes(loan, error) : 0;

	slice_choose_pages(loan);
	if (loan->description.fixed) {
		err = err ?: fix_slice(loan, error);
	} else if (loan->core.peer->physical) {
		slice->device_addr = slice->range.window_offset;
	} else if (!loan->terms.dma_window || loan->terms.dma_window > slice->range.size) {
		slice->grows = true;
		slice_place(loan);
	}
	return err ?: loan_map_range(loan, slice->device_addr, &slice->range, error);
}

/* Tie each function to its line in the catalog, which then shows the loan. */
static int adopt_entries(struct borrower_loan *loan, struct smartio_error *error)
{
	unsigned int count = loan->description.function_count, i;
	struct shadow_function *function;
	struct catalog_entry *entry;

	lockdep_assert_held(&borrower_lock);
	loan->functions = kcalloc(count, sizeof(*loan->functions), GFP_KERNEL);
	if (!loan->functions)
		return -ENOMEM;
	loan->function_count = count;

	for (i = 0; i < count; i++) {
		function = &loan->functions[i];
		function->loan = loan;
		INIT_WORK(&function->error_work, shadow_error_work);
		function->described = loan->description.functions[i];
	}

	for_each_shadow(function, loan) {
		entry = catalog_find(loan->core.peer,
				     (loan->terms.address & ~0xffULL) | function->described->devfn);
		if (!entry || !entry->offered)
			return smartio_fail(error, -ENODEV, WITHDRAWN);
		if (entry->loan)
			return smartio_fail(error, -EBUSY, STILL_ENDING);
		entry->loan = loan;
		loan->terms.reconnect_timeout = min(loan->terms.reconnect_timeout,
						    entry->reconnect_limit);
	}
	return 0;
}

static int request(struct borrower_loan *loan, struct smartio_error *error)
{
	struct wire_borrow body = {
		.loan = cpu_to_le64(loan->core.id),
		.address = cpu_to_le64(loan->terms.address),
		.flags = (loan->terms.persistent ? WIRE_BORROW_PERSISTENT : 0) |
			 (loan->terms.relayed ? WIRE_BORROW_RELAYED : 0) |
			 (loan->terms.for_vfio ? WIRE_BORROW_VFIO : 0),
		.ticket = cpu_to_le64(loan->terms.lease),
		.path = WIRE_PATH_EMPTY,
	};
	struct description *description = &loan->description;
	int err;

	ntb_map_path_add_ntb(&body.path, loan->core.peer, true);
	scoped_guard(mutex, &borrower_lock) {
		if (loan_state(loan) != LOAN_OPENING)
			return -ECANCELED;
		loan_hear(loan, LOAN_OPENING);
	}
	err = ntb_map_call(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_BORROW, &body, sizeof(body),
			   error);

	/* The end of the loan may have overtaken this. */
	guard(mutex)(&borrower_lock);
	if (loan->lender_state == LOAN_OPENING)
		loan_hear(loan, err ? LOAN_GONE : LOAN_ACTIVE);
	if (err == -ENOPROTOOPT)
		return smartio_fail(error, -ENODEV, NO_LENDER, loan->core.name);
	if (err || loan->end_reason)
		return err ?: -ECANCELED;

	if (loan->description_result)
		return loan->description_result;
	if (!description_is_complete(description) ||
	    description_find(description, smartio_address_devfn(loan->terms.address)) < 0) {
		ntb_map_peer_drop(loan->core.peer, "it granted a loan without describing it");
		return smartio_fail(error, -EPROTO, UNDESCRIBED);
	}
	return adopt_entries(loan, error);
}

/* Each slot is made of the lender's pages. */
static int import_bars(struct shadow_function *function, struct smartio_error *error)
{
	const struct described_bar *bar = function->described->bars;
	struct ntb_map_peer *peer = function->loan->core.peer;
	int i, err = 0;

	for (i = 0; !err && i < WIRE_BARS; i++, bar++)
		if (bar->size)
			err = ntb_map_range_import(peer, &function->bars[i],
						   ALIGN_DOWN(bar->window_offset, peer->page_size),
						   ALIGN(bar->size, peer->page_size), error);
	return err;
}

/* Some root complexes pass writes between devices and drop reads. */
static int check_path(struct shadow_function *function, struct smartio_error *error)
{
	const struct described_function *described = function->described;
	struct ntb_map_peer *peer = function->loan->core.peer;
	u8 bar = described->probe_bar;
	void __iomem *probe;
	u32 value;

	if (!ntb_map_peer_is_readable(peer))
		return smartio_fail(error, -EIO, READS_STOP_AT_NTB, peer->name);
	if (bar == WIRE_NO_PROBE)
		return 0;

	probe = ioremap(shadow_bar_aperture(function, bar) + described->probe_offset,
			sizeof(value));
	if (!probe)
		return -ENOMEM;
	value = readl(probe);
	iounmap(probe);

	if (PCI_POSSIBLE_ERROR(value))
		return smartio_fail(error, -EIO, READS_STOP_AT_LENDER, peer->name);
	return 0;
}

static void release_bars(struct borrower_loan *loan)
{
	struct shadow_function *function;
	int bar;

	if (loan->since)
		route_target_del(loan);
	for_each_shadow(function, loan)
		for (bar = 0; bar < WIRE_BARS; bar++)
			ntb_map_range_free(&function->bars[bar]);
}

/*
 * The last reference to the shadows is gone. Whoever had one may have had a local
 * device aim at their BARs, so only now may the lender reuse those slots.
 */
static void bridge_work(struct work_struct *work)
{
	struct borrower_loan *loan = container_of(work, struct borrower_loan, bridge_work);

	release_bars(loan);
	module_put(THIS_MODULE);
	complete(&loan->released);
	loan_put(loan);
}

static int shadow_open(struct borrower_loan *loan, struct smartio_error *error)
{
	struct shadow_function *function;
	int err;

	INIT_LIST_HEAD(&loan->admitted);
	INIT_WORK(&loan->bridge_work, bridge_work);
	init_completion(&loan->released);
	INIT_WORK(&loan->release.work, shadow_release_work);
	INIT_DELAYED_WORK(&loan->release.help, shadow_help_work);

	/* What can fail here comes first, and leaves the lender undisturbed. */
	err = loan->terms.relayed ? 0 : shadow_msi_check(loan->core.peer, error);
	err = err ?: alloc_slice(loan, error) ?: request(loan, error);
	if (err)
		return err;

	for_each_shadow(function, loan)
		err = err ?: import_bars(function, error);

	/* Success also shows that the BARs were still there when they were imported. */
	err = err ?: map_slice(loan, error);

	for_each_shadow(function, loan)
		err = err ?: check_path(function, error) ?: shadow_intx_create(function, error);

	err = err ?: shadow_msi_create(loan, error) ?: shadow_bus_add(loan, error);
	if (err)
		return err;

	scoped_guard(mutex, &borrower_lock) {
		route_target_add(loan);
		loan_appear(loan, LOAN_PROBING);
	}
	shadow_bind_all(loan);
	return 0;
}

/* One whose devices have not appeared will get no driver. */
static void shadow_insist(struct borrower_loan *loan, enum smartio_reason why)
{
	guard(mutex)(&borrower_lock);
	if (loan->since)
		loan_cut_off(loan, why);
}

static void shadow_close(struct borrower_loan *loan)
{
	struct shadow_function *function;
	bool had_bridge = loan->bridge;

	shadow_release_all(loan);
	slice_fence(loan);
	shadow_bus_remove(loan);
	loan_expel_all(loan);
	shadow_msi_destroy(loan);
	for_each_shadow(function, loan)
		shadow_intx_destroy(function);

	/* As a rule that was the last reference, or a driver's worker is about to drop it. */
	if (had_bridge)
		wait_for_completion_timeout(&loan->released, RELEASE_GRACE);
	else
		release_bars(loan);
	slice_free(loan);
}

const struct loan_ops shadow_loan_ops = {
	.open = shadow_open,
	.freeze = shadow_freeze,
	.resume = shadow_resume,
	.insist = shadow_insist,
	.close = shadow_close,
};
