// SPDX-License-Identifier: GPL-2.0
/*
 * Peer-to-peer DMA. A mapping of a borrowed BAR would work like any other, by way
 * of this node and back. In its place the device's own lender maps the BAR: that
 * of one of its own functions, or one that the target's lender has exported to it.
 *
 * The DMA API may not sleep, so all of this spins for the lenders' replies. Where
 * that could deadlock, a mapping fails with -EDEADLK, and an unmapping leaves the
 * waiting to the next mapping.
 */
#include <linux/delay.h>
#include <linux/random.h>
#include <linux/rculist.h>
#include <linux/slab.h>

#include "iommu/domain.h"

/* How long the two lenders get to hear from each other. */
#define EXPORT_TIMEOUT_NS	(2ULL * NSEC_PER_SEC)
#define EXPORT_RETRY_US		200

enum route_state {
	ROUTE_LIVE,		/* the lenders have it */
	ROUTE_DUE,		/* they get it when the loan resumes */
	ROUTE_DEAD,		/* its target has gone meanwhile */
};

struct route {
	struct list_head node;
	unsigned long device_addr;
	phys_addr_t phys;
	size_t size;
	enum route_state state;
	struct wire_target target;
	__le64 key;		/* of the export, or zero */
};

/* The loans whose BARs have a place in an aperture. Under borrower_lock or RCU. */
static LIST_HEAD(targets);

void route_target_add(struct borrower_loan *loan)
{
	lockdep_assert_held(&borrower_lock);
	list_add_rcu(&loan->target_node, &targets);
}

void route_target_del(struct borrower_loan *loan)
{
	scoped_guard(mutex, &borrower_lock)
		list_del_rcu(&loan->target_node);
	synchronize_rcu_expedited();
}

/* Not the ROM, which is a copy in its lender's RAM. */
static struct borrower_loan *find_target(phys_addr_t phys, struct wire_target *target, u64 *room)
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
				target->loan = cpu_to_le64(loan->core.id);
				target->offset = cpu_to_le64(phys - import->aperture);
				target->devfn = function->described->devfn;
				target->bar = bar;
				*room = import->size - (phys - import->aperture);
				return loan;
			}
		}
	}
	return NULL;
}

static struct borrower_loan *target_of(const struct route *route)
{
	struct borrower_loan *loan;

	list_for_each_entry_rcu(loan, &targets, target_node)
		if (loan->core.id == le64_to_cpu(route->target.loan))
			return loan;
	return NULL;
}

/* If the target's loan is over, so is the export. */
static void unexport(const struct route *route)
{
	struct wire_export body = { .target.loan = route->target.loan, .key = route->key };
	struct borrower_loan *loan;

	guard(rcu)();
	loan = route->key ? target_of(route) : NULL;
	if (loan)
		ntb_map_send(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_UNEXPORT, &body,
			     sizeof(body));
}

static int export(struct borrower_loan *target, struct borrower_loan *loan,
		  const struct wire_route *route, struct smartio_error *error)
{
	struct wire_export body = {
		.target = route->target,
		.key = route->key,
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
		loan_fail(loan);
	return err;
}

static int request_route(struct borrower_loan *loan, struct borrower_loan *target,
			 struct route *route, struct smartio_error *error)
{
	struct wire_route body = {
		.loan = cpu_to_le64(loan->core.id),
		.device_addr = cpu_to_le64(route->device_addr),
		.target = route->target,
	};
	u64 deadline;
	int err;

	if (loan_state(target) >= LOAN_LOST)
		return smartio_fail(error, -ENODEV, TARGET_ENDED);
	if (READ_ONCE(target->lender_state) == LOAN_SUSPENDED)
		return smartio_fail(error, -EAGAIN, TARGET_SUSPENDED);
	if (smartio_loan_is_with(&target->core, loan->core.peer))
		return call_lender(loan, WIRE_ROUTE, &body, sizeof(body), error);

	route->key = cpu_to_le64(get_random_u64() | 1);
	body.key = route->key;
	err = export(target, loan, &body, error);

	deadline = ktime_get_mono_fast_ns() + EXPORT_TIMEOUT_NS;
	while (!err) {
		err = call_lender(loan, WIRE_ROUTE, &body, sizeof(body), error);
		if (err != -EBUSY || ktime_get_mono_fast_ns() > deadline)
			break;
		udelay(EXPORT_RETRY_US);
		err = 0;
	}
	if (err)
		unexport(route);
	return err;
}

/* Whether a route that has failed so can be made up for by suspending its loan. */
static bool can_wait(struct borrower_loan *loan, int err)
{
	return (err == -ENOLINK || err == -ETIMEDOUT || err == -EAGAIN) &&
	       READ_ONCE(loan->core.reconnect_timeout);
}

/*
 * Under RCU. Return 1 if @phys is in a borrowed BAR and is now mapped, or will be
 * before the device runs again; or 0 if it is none of this file's business.
 */
int route_map(struct shadow_domain *shadow, unsigned long device_addr, phys_addr_t phys,
	      size_t size, int prot)
{
	bool parked = smp_load_acquire(&shadow->parked); /* pairs with park.c */
	struct borrower_loan *loan = READ_ONCE(shadow->loan), *target;
	struct smartio_error error = {};
	struct wire_target wire = {};
	struct route *route;
	u64 room;
	int err;

	target = loan ? find_target(phys, &wire, &room) : NULL;
	if (!target)
		return 0;
	if (size > room)
		return -EINVAL;

	route = kzalloc(sizeof(*route), GFP_ATOMIC);
	if (!route)
		return -ENOMEM;
	wire.size = cpu_to_le64(size);
	wire.access = (prot & IOMMU_READ ? WIRE_TARGET_READ : 0) |
		      (prot & IOMMU_WRITE ? WIRE_TARGET_WRITE : 0);
	*route = (struct route) {
		.device_addr = device_addr, .phys = phys, .size = size, .target = wire,
	};

	err = parked ? 0 : request_route(loan, target, route, &error);
	if (err && !can_wait(loan, err)) {
		if (err != -EDEADLK)
			loan_complain(loan, "no DMA to a BAR in PCI domain %04x: %s",
				      target->domain_nr, smartio_why(&error, err));
		kfree(route);
		return err;
	}

	route->state = parked || err ? ROUTE_DUE : ROUTE_LIVE;
	scoped_guard(spinlock_irqsave, &shadow->route_lock)
		list_add(&route->node, &shadow->routes);
	if (err)
		loan_fail(loan);
	return 1;
}

static void describe(struct borrower_loan *loan, unsigned long device_addr, struct wire_map *body)
{
	*body = (struct wire_map) {
		.loan = cpu_to_le64(loan->core.id),
		.device_addr = cpu_to_le64(device_addr),
	};
}

/* Take out the route that begins at @device_addr, or else clip @size at the next one. */
static struct route *route_take(struct shadow_domain *shadow, unsigned long device_addr,
				size_t *size)
{
	struct route *route;

	guard(spinlock_irqsave)(&shadow->route_lock);
	list_for_each_entry(route, &shadow->routes, node) {
		if (route->device_addr == device_addr) {
			list_del(&route->node);
			return route;
		}
		if (route->device_addr > device_addr)
			*size = min(*size, route->device_addr - device_addr);
	}
	return NULL;
}

/*
 * Under RCU. Return whether a route began at @device_addr. Like a large page, it
 * goes as a whole. @size is set to what it, or the gap before the next, covers.
 */
bool route_unmap(struct shadow_domain *shadow, unsigned long device_addr, size_t *size)
{
	struct route *route = route_take(shadow, device_addr, size);
	struct smartio_error error = {};
	struct wire_map body;
	struct borrower_loan *loan;

	if (!route)
		return false;

	/* The caller is about to reuse these addresses for RAM. */
	if (route->state == ROUTE_LIVE) {
		loan = shadow->loan;
		describe(loan, device_addr, &body);
		if (call_lender(loan, WIRE_UNROUTE, &body, sizeof(body), &error) == -EDEADLK) {
			ntb_map_send(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_UNROUTE, &body,
				     sizeof(body));
			atomic_inc(&shadow->unconfirmed);
		}
		unexport(route);
	}
	*size = route->size;
	kfree(route);
	return true;
}

/*
 * Under RCU, for a live domain. Wait until the lender has removed the routes that
 * it was told to.
 */
int routes_confirm(struct shadow_domain *shadow)
{
	int err, count = atomic_read(&shadow->unconfirmed);
	struct smartio_error error = {};

	if (!count)
		return 0;
	err = ntb_map_call_atomic(shadow->loan->core.peer, WIRE_SERVICE_LINK, WIRE_LINK_PING, NULL,
				  0, &error);
	if (err == -EDEADLK)
		return err;
	if (err)
		loan_fail(shadow->loan);
	atomic_cmpxchg(&shadow->unconfirmed, count, 0);
	return 0;
}

phys_addr_t route_phys(struct shadow_domain *shadow, unsigned long device_addr)
{
	struct route *route;

	guard(spinlock_irqsave)(&shadow->route_lock);
	list_for_each_entry(route, &shadow->routes, node)
		if (device_addr - route->device_addr < route->size)
			return route->phys + (device_addr - route->device_addr);
	return 0;
}

static int found(struct resource *res, void *unused)
{
	return 1;
}

/*
 * A BAR of this node has just been mapped. Some root complexes do not pass reads
 * from the NTB to a device, so have the lender try one, until one has worked.
 * Only prefetchable memory is known to be harmless to read.
 */
int route_check_local(struct borrower_loan *loan, unsigned long device_addr, phys_addr_t phys,
		      int prot)
{
	struct smartio_error error = {};
	struct wire_map body;
	int err;

	if (READ_ONCE(loan->reaches_local_bars) || !(prot & IOMMU_READ) || !in_task() ||
	    walk_iomem_res_desc(IORES_DESC_NONE, IORESOURCE_MEM | IORESOURCE_PREFETCH, phys,
				phys + 3, NULL, found) != 1)
		return 0;

	describe(loan, device_addr, &body);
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

/* Whether one is live that leads to @target or, if that is NULL, whether one is due. */
bool routes_any(struct shadow_domain *shadow, const struct borrower_loan *target)
{
	struct route *route;

	guard(spinlock_irqsave)(&shadow->route_lock);
	list_for_each_entry(route, &shadow->routes, node)
		if (target ? route->state == ROUTE_LIVE &&
			     le64_to_cpu(route->target.loan) == target->core.id :
			     route->state == ROUTE_DUE)
			return true;
	return false;
}

/*
 * Under RCU, for a live domain. Make one route that is due, with its owner kept from
 * unmapping it. Return 1 if there was one, or -EAGAIN while its target is out of reach.
 */
int routes_restate(struct shadow_domain *shadow, struct borrower_loan *loan)
{
	struct smartio_error error = {};
	struct borrower_loan *target;
	struct route *route;
	int err;

	guard(spinlock_irqsave)(&shadow->route_lock);
	list_for_each_entry(route, &shadow->routes, node) {
		if (route->state != ROUTE_DUE)
			continue;
		target = target_of(route);
		if (!target || loan_state(target) >= LOAN_RETURNING) {
			route->state = ROUTE_DEAD;
			return 1;
		}

		/* After a time-out the lender may have it or not, and only a new attempt tells. */
		err = request_route(loan, target, route, &error);
		if (err)
			return err == -ETIMEDOUT ? -ENOLINK : -EAGAIN;
		route->state = ROUTE_LIVE;
		return 1;
	}
	return 0;
}

/* For parking. The routes stay listed, for their owner to look up and unmap. */
void routes_revoke(struct shadow_domain *shadow)
{
	struct wire_map body;
	struct route *route;

	guard(spinlock_irqsave)(&shadow->route_lock);
	list_for_each_entry(route, &shadow->routes, node) {
		if (route->state != ROUTE_LIVE)
			continue;
		route->state = ROUTE_DUE;
		describe(shadow->loan, route->device_addr, &body);
		ntb_map_send(shadow->loan->core.peer, WIRE_SERVICE_LENDER, WIRE_UNROUTE, &body,
			     sizeof(body));
		unexport(route);
	}
}

/* The domain is parked, and its owner has no further use for them. */
void routes_free(struct shadow_domain *shadow)
{
	struct route *route, *next;

	guard(spinlock_irqsave)(&shadow->route_lock);
	list_for_each_entry_safe(route, next, &shadow->routes, node) {
		list_del(&route->node);
		kfree(route);
	}
}
