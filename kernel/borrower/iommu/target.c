// SPDX-License-Identifier: GPL-2.0
/* The BARs that a borrowed device can be aimed at, and what their lenders are asked for that. */
#include <linux/delay.h>

#include "iommu/route.h"

/* How long the two lenders get to hear from each other. */
#define EXPORT_TIMEOUT_NS	(2ULL * NSEC_PER_SEC)
#define EXPORT_RETRY_US		200

/* The loans whose BARs have a place in an aperture. Under borrower_lock or RCU. */
static LIST_HEAD(targets);

phys_addr_t route_targets_start = PHYS_ADDR_MAX;

void route_target_add(struct borrower_loan *loan)
{
	struct shadow_function *function;
	int bar;

	lockdep_assert_held(&borrower_lock);
	for_each_shadow(function, loan)
		for (bar = 0; bar < PCI_STD_NUM_BARS; bar++)
			if (function->bars[bar].peer)
				WRITE_ONCE(route_targets_start,
					   min(route_targets_start, function->bars[bar].aperture));
	list_add_rcu(&loan->target_node, &targets);
}

void route_target_del(struct borrower_loan *loan)
{
	scoped_guard(mutex, &borrower_lock)
		list_del_rcu(&loan->target_node);
	synchronize_rcu_expedited();
}

/* Under RCU. Describe the BAR that has @phys: not the ROM, which is a copy in its lender's RAM. */
struct borrower_loan *target_at(phys_addr_t phys, struct section *section)
{
	struct shadow_function *function;
	struct ntb_map_range *import;
	struct borrower_loan *loan;
	int bar;

	list_for_each_entry_rcu(loan, &targets, target_node) {
		for_each_shadow(function, loan) {
			for (bar = 0; bar < PCI_STD_NUM_BARS; bar++) {
				import = &function->bars[bar];
				if (phys - import->aperture >= import->size)
					continue;
				section->loan = loan->core.id;
				section->bar_aperture = import->aperture;
				section->aperture = import->aperture;
				section->size = import->size;
				section->devfn = function->described->devfn;
				section->bar = bar;
				section->prefetchable = PCI_BASE_ADDRESS_MEM_PREFETCH &
					function->described->image[PCI_BASE_ADDRESS_0 / 4 + bar];
				return loan;
			}
		}
	}
	return NULL;
}

/* Under RCU. */
struct borrower_loan *target_of(const struct aim *aim)
{
	struct borrower_loan *loan;

	list_for_each_entry_rcu(loan, &targets, target_node)
		if (loan->core.id == aim->section.loan)
			return loan;
	return NULL;
}

/* A small BAR ends within a page of this node's. */
static struct wire_target piece_of(const struct route *route)
{
	const struct section *section = &route->aim->section;

	return (struct wire_target) {
		.loan = cpu_to_le64(section->loan),
		.offset = cpu_to_le64(route->phys - section->bar_aperture),
		.size = cpu_to_le64(min_t(u64, route->size, section->size)),
		.devfn = section->devfn,
		.bar = section->bar,
		.access = section->access,
	};
}

/* Close all of an aim's export. If the target's loan is over, so is that. */
void target_unexport(const struct aim *aim)
{
	struct wire_export body = {
		.target.loan = cpu_to_le64(aim->section.loan),
		.key = aim->key,
	};
	struct borrower_loan *target;

	guard(rcu)();
	target = aim->key ? target_of(aim) : NULL;
	if (target)
		ntb_map_send(target->core.peer, WIRE_SERVICE_LENDER, WIRE_UNEXPORT, &body,
			     sizeof(body));
}

/* Under RCU. It waits only so that a million of these cannot overrun the lender. */
void target_close_piece(const struct route *route)
{
	struct borrower_loan *target = route->aim->key ? target_of(route->aim) : NULL;
	struct wire_export body = { .target = piece_of(route), .key = route->aim->key };
	struct smartio_error error = {};

	if (target && ntb_map_call_atomic(target->core.peer, WIRE_SERVICE_LENDER, WIRE_UNEXPORT,
					  &body, sizeof(body), &error) == -EDEADLK)
		ntb_map_send(target->core.peer, WIRE_SERVICE_LENDER, WIRE_UNEXPORT, &body,
			     sizeof(body));
}

static int open_piece(struct borrower_loan *target, struct borrower_loan *loan,
		      const struct route *route, struct smartio_error *error)
{
	struct wire_export body = {
		.target = piece_of(route),
		.key = route->aim->key,
		.section_size = cpu_to_le64(route->aim->section.size),
		.boot_id = cpu_to_le64(loan->core.peer->session->boot_id),
	};

	strscpy(body.name, loan->core.name);
	return ntb_map_call_atomic(target->core.peer, WIRE_SERVICE_LENDER, WIRE_EXPORT, &body,
				   sizeof(body), error);
}

/* After a time-out, nobody knows where the device's addresses lead. */
static int call_lender(struct borrower_loan *loan, u8 type, const void *body, size_t size,
		       struct smartio_error *error)
{
	int err = ntb_map_call_atomic(loan->core.peer, WIRE_SERVICE_LENDER, type, body, size,
				      error);

	if (err == -ETIMEDOUT)
		loan_halt(loan);
	return err;
}

int target_check(struct borrower_loan *target, struct smartio_error *error)
{
	if (loan_state(target) >= LOAN_LOST)
		return smartio_fail(error, -ENODEV, TARGET_ENDED);
	if (READ_ONCE(target->lender_state) == LOAN_SUSPENDED)
		return smartio_fail(error, -EAGAIN, TARGET_SUSPENDED);
	return 0;
}

/* Under RCU. */
int target_request_route(struct borrower_loan *loan, struct borrower_loan *target,
			 const struct route *route, struct smartio_error *error)
{
	struct wire_route body = {
		.loan = cpu_to_le64(loan->core.id),
		.device_addr = cpu_to_le64(route->device_addr),
		.key = route->aim->key,
		.target = piece_of(route),
	};
	u64 deadline;
	int err;

	err = target_check(target, error);
	if (!err && body.key)
		err = open_piece(target, loan, route, error);
	if (err)
		return err;

	deadline = ktime_get_mono_fast_ns() + EXPORT_TIMEOUT_NS;
	while ((err = call_lender(loan, WIRE_ROUTE, &body, sizeof(body), error)) == -EBUSY &&
	       ktime_get_mono_fast_ns() < deadline)
		udelay(EXPORT_RETRY_US);
	if (err)
		target_close_piece(route);
	return err;
}

/* Return false if the lender has been told, but could not be waited for. */
bool target_remove_route(struct borrower_loan *loan, const struct route *route)
{
	struct wire_map body = {
		.loan = cpu_to_le64(loan->core.id),
		.device_addr = cpu_to_le64(route->device_addr),
	};
	struct smartio_error error = {};

	if (call_lender(loan, WIRE_UNROUTE, &body, sizeof(body), &error) != -EDEADLK)
		return true;
	ntb_map_send(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_UNROUTE, &body, sizeof(body));
	return false;
}

static int found(struct resource *res, void *unused)
{
	return 1;
}

/* Only prefetchable memory is known to be harmless to read. An aperture may hold any kind. */
static bool can_be_probed(phys_addr_t phys)
{
	struct section section;

	if (target_at(phys, &section))
		return section.prefetchable;
	return walk_iomem_res_desc(IORES_DESC_NONE, IORESOURCE_MEM | IORESOURCE_PREFETCH, phys,
				   phys + 3, NULL, found) == 1;
}

/*
 * Under RCU. A BAR has just been mapped by way of this node. Some root complexes do not pass
 * reads from the NTB to a device, so have the lender try one, until one has worked.
 */
int route_check_local(struct borrower_loan *loan, unsigned long device_addr, phys_addr_t phys,
		      int prot)
{
	struct wire_map body = {
		.loan = cpu_to_le64(loan->core.id),
		.device_addr = cpu_to_le64(device_addr),
	};
	struct smartio_error error = {};
	int err;

	if (READ_ONCE(loan->reaches_local_bars) || !(prot & IOMMU_READ) || !in_task() ||
	    !can_be_probed(phys))
		return 0;

	err = ntb_map_call_atomic(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_PROBE, &body,
				  sizeof(body), &error);
	if (err == -EDEADLK)
		return err;
	if (err)
		loan_complain(loan, "no DMA to the BAR at %pa: %s", &phys,
			      err == -EIO ? "this node's root complex does not pass reads from the NTB to it" :
			      smartio_why(&error, err));
	else
		WRITE_ONCE(loan->reaches_local_bars, true);
	return err;
}
