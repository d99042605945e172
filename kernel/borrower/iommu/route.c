// SPDX-License-Identifier: GPL-2.0
/*
 * Peer-to-peer DMA. A mapping of a borrowed BAR would work like any other, by way
 * of this node and back. In its place the device's own lender maps the BAR: that
 * of one of its own functions, or one that the target's lender has exported to it.
 * The detour is left for two lenders that have no link.
 *
 * The DMA API may not sleep, so all of this spins for the lenders' replies. Where
 * that could deadlock, a mapping fails with -EDEADLK, and an unmapping leaves the
 * waiting to the next mapping.
 */
#include <linux/random.h>
#include <linux/slab.h>

#include "iommu/iommu.h"
#include "iommu/route.h"

static struct route *route_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct route, node);
}

static bool route_less(struct rb_node *a, const struct rb_node *b)
{
	return route_of(a)->device_addr < route_of(b)->device_addr;
}

/* The first route that ends after @device_addr, or NULL. */
static struct route *route_from(struct shadow_domain *shadow, unsigned long device_addr)
{
	struct rb_node *node = shadow->routes.rb_node;
	struct route *first = NULL;

	lockdep_assert_held(&shadow->route_lock);
	while (node) {
		if (route_of(node)->device_addr + route_of(node)->size > device_addr)
			first = route_of(node);
		node = first == route_of(node) ? node->rb_left : node->rb_right;
	}
	return first;
}

static __le64 new_key(void)
{
	return cpu_to_le64(get_random_u64() | 1);
}

static bool is_same(const struct section *a, const struct section *b)
{
	return a->aperture == b->aperture && a->loan == b->loan && a->access == b->access &&
	       a->whole == b->whole;
}

/* A detour is for the whole of its target. */
static struct aim *aim_get(struct shadow_domain *shadow, const struct section *section,
			   bool exported)
{
	struct aim *aim;

	guard(spinlock_irqsave)(&shadow->route_lock);
	list_for_each_entry(aim, &shadow->aims, node) {
		if (aim->detour ? aim->section.loan != section->loan :
				  !is_same(&aim->section, section))
			continue;
		list_move(&aim->node, &shadow->aims);
		aim->users++;
		return aim;
	}

	aim = kzalloc(sizeof(*aim), GFP_ATOMIC);
	if (!aim)
		return NULL;
	aim->section = *section;
	aim->key = exported ? new_key() : 0;
	aim->users = 1;
	list_add(&aim->node, &shadow->aims);
	return aim;
}

static void aim_put(struct shadow_domain *shadow, struct aim *aim)
{
	guard(spinlock_irqsave)(&shadow->route_lock);
	if (--aim->users)
		return;
	target_unexport(aim);
	list_del(&aim->node);
	kfree(aim);
}

/*
 * Its mappings are not told from others, so it stays for as long as the domain is attached.
 * The requests would come to the target's link under an ID that is in no table.
 */
static int take_detour(struct shadow_domain *shadow, struct borrower_loan *target, struct aim *aim,
		       bool parked, struct smartio_error *error)
{
	if (target->core.peer->admits_by_id)
		return smartio_fail(error, -EHOSTUNREACH, NO_DETOUR, target->core.name);

	guard(spinlock_irqsave)(&shadow->route_lock);
	if (aim->detour || aim->live || aim->due)
		return 0;
	aim->detour = true;
	aim->key = 0;
	aim->users++;
	aim->live = !parked;
	aim->due = parked;
	return 0;
}

static void route_add(struct shadow_domain *shadow, struct route *route, bool live)
{
	guard(spinlock_irqsave)(&shadow->route_lock);
	route->generation = shadow->route_generation - !live;
	route->aim->live += live;
	route->aim->due += !live;
	rb_add(&route->node, &shadow->routes, route_less);
}

/* Narrow a BAR down to what one export of it stands for, and @size to what lies in that. */
static void choose_section(struct borrower_loan *target, struct section *section, phys_addr_t phys,
			   size_t *size)
{
	u64 offset = phys - section->bar_aperture;

	section->size = min_t(u64, section->size, BIT_ULL(chunk_shift_for(target)));
	section->aperture += ALIGN_DOWN(offset, section->size);
	*size = min_t(u64, *size, PAGE_ALIGN(section->size - offset % section->size));
	section->whole = *size >= section->size;
}

static int refuse(struct borrower_loan *loan, struct borrower_loan *target,
		  struct smartio_error *error, int err)
{
	loan_complain(loan, "no DMA to a BAR in PCI domain %04x: %s", target->domain_nr,
		      smartio_why(error, err));
	return err;
}

static int make_route(struct shadow_domain *shadow, struct borrower_loan *loan,
		      struct borrower_loan *target, const struct route *wanted, bool parked)
{
	struct smartio_error error = {};
	struct route *route;
	int err;

	/* A lender with fixed addresses has no IOMMU to make a route in. */
	err = shadow->fixed ? take_detour(shadow, target, wanted->aim, parked, &error) : 0;
	if (err)
		return refuse(loan, target, &error, err);
	if (READ_ONCE(wanted->aim->detour))
		return ROUTE_DETOUR;
	route = kmemdup(wanted, sizeof(*route), GFP_ATOMIC);
	if (!route)
		return -ENOMEM;

	err = parked ? 0 : target_request_route(loan, target, route, &error);
	if (err && slice_shrink_pages(loan, &error))
		err = -EAGAIN;
	if (!err || (err != -EDEADLK && loan_put_off(loan, err))) {
		route_add(shadow, route, !parked && !err);
		return ROUTE_MADE;
	}

	kfree(route);
	if (smartio_reason(&error) == SMARTIO_REASON_LENDERS_UNLINKED)
		err = take_detour(shadow, target, wanted->aim, parked, &error) ?: err;
	if (READ_ONCE(wanted->aim->detour))
		return ROUTE_DETOUR;
	return err == -EDEADLK ? err : refuse(loan, target, &error, err);
}

/* A lender can only map whole pages, and the rest of one may be another mapping's. */
static int check_granule(struct borrower_loan *loan, struct borrower_loan *target, u64 edges)
{
	u32 granule = max(loan->core.peer ? loan->core.peer->page_size : 0,
			  target->core.peer->page_size);
	struct smartio_error error = {};
	int err;

	if (loan->description.fixed || IS_ALIGNED(edges, granule))
		return 0;
	err = smartio_fail(&error, -EINVAL, TARGET_UNALIGNED, smartio_size(granule));
	return refuse(loan, target, &error, err);
}

/*
 * Under RCU. Return an enum route_result. A route is mapped, or will be before the device runs
 * again, and @size is cut to what it covers.
 */
int route_map(struct shadow_domain *shadow, unsigned long device_addr, phys_addr_t phys,
	      size_t *size, int prot)
{
	bool parked = smp_load_acquire(&shadow->parked); /* pairs with park.c */
	struct borrower_loan *loan = READ_ONCE(shadow->loan), *target;
	struct route route = { .device_addr = device_addr, .phys = phys };
	struct section section = {};
	bool exported;
	int ret;

	target = loan ? target_at(phys, &section) : NULL;
	if (!target)
		return ROUTE_NONE;
	if (*size > PAGE_ALIGN(section.size - (phys - section.aperture)))
		return -EINVAL;
	ret = check_granule(loan, target, device_addr | phys | min_t(u64, *size, section.size));
	if (ret)
		return ret;

	exported = !smartio_loan_is_with(&target->core, loan->core.peer);
	if (exported)
		choose_section(target, &section, phys, size);
	section.access = (prot & IOMMU_READ ? WIRE_TARGET_READ : 0) |
			 (prot & IOMMU_WRITE ? WIRE_TARGET_WRITE : 0);
	route.size = *size;
	route.aim = aim_get(shadow, &section, exported);
	if (!route.aim)
		return -ENOMEM;

	ret = make_route(shadow, loan, target, &route, parked);
	if (ret != ROUTE_MADE)
		aim_put(shadow, route.aim);
	return ret;
}

/* Take out the route that begins at @device_addr, or else clip @size at the next one. */
static struct route *route_take(struct shadow_domain *shadow, unsigned long device_addr,
				size_t *size, bool *live)
{
	struct route *route;

	guard(spinlock_irqsave)(&shadow->route_lock);
	route = route_from(shadow, device_addr);
	if (route && route->device_addr > device_addr)
		*size = min(*size, route->device_addr - device_addr);
	if (!route || route->device_addr != device_addr)
		return NULL;

	*live = route->generation == shadow->route_generation;
	route->aim->live -= *live;
	route->aim->due -= !*live && route->aim->due;
	rb_erase(&route->node, &shadow->routes);
	return route;
}

/*
 * Under RCU. Return whether a route began at @device_addr. Like a large page, it
 * goes as a whole. @size is set to what it, or the gap before the next, covers.
 */
bool route_unmap(struct shadow_domain *shadow, unsigned long device_addr, size_t *size)
{
	bool live;
	struct route *route = route_take(shadow, device_addr, size, &live);

	if (!route)
		return false;

	/* The caller is about to reuse these addresses for RAM. */
	if (live && !target_remove_route(shadow->loan, route))
		atomic_inc(&shadow->unconfirmed);
	if (live)
		target_close_piece(route);
	aim_put(shadow, route->aim);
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
		loan_halt(shadow->loan);
	atomic_cmpxchg(&shadow->unconfirmed, count, 0);
	return 0;
}

phys_addr_t route_phys(struct shadow_domain *shadow, unsigned long device_addr)
{
	struct route *route;

	guard(spinlock_irqsave)(&shadow->route_lock);
	route = route_from(shadow, device_addr);
	if (!route || route->device_addr > device_addr)
		return 0;
	return route->phys + (device_addr - route->device_addr);
}

/* Whether one is live that leads to @target or, if that is NULL, whether one is due. */
bool routes_any(struct shadow_domain *shadow, const struct borrower_loan *target)
{
	struct aim *aim;

	guard(spinlock_irqsave)(&shadow->route_lock);
	list_for_each_entry(aim, &shadow->aims, node)
		if (target ? aim->live && aim->section.loan == target->core.id : aim->due)
			return true;
	return false;
}

/* If its target has gone meanwhile, nothing of it is due any more. */
static struct borrower_loan *target_if_due(struct aim *aim)
{
	struct borrower_loan *target = aim->due ? target_of(aim) : NULL;

	if (target && loan_state(target) < LOAN_RETURNING)
		return target;
	aim->due = 0;
	return NULL;
}

static int restate_detours(struct shadow_domain *shadow)
{
	struct smartio_error error = {};
	struct borrower_loan *target;
	struct aim *aim;

	list_for_each_entry(aim, &shadow->aims, node) {
		target = aim->detour ? target_if_due(aim) : NULL;
		if (!target)
			continue;
		if (target_check(target, &error))
			return -EAGAIN;
		aim->live = 1;
		aim->due = 0;
	}
	return 0;
}

/*
 * Under RCU, for a live domain. Make the next route if it is due, with its owner kept from
 * unmapping it. Return 1 if there may be more, or -EAGAIN while its target is out of reach.
 */
int routes_restate(struct shadow_domain *shadow, struct borrower_loan *loan)
{
	struct smartio_error error = {};
	struct borrower_loan *target;
	struct route *route;
	int err;

	guard(spinlock_irqsave)(&shadow->route_lock);
	route = route_from(shadow, shadow->restated_end);
	if (!route)
		return restate_detours(shadow);

	target = route->generation == shadow->route_generation ? NULL : target_if_due(route->aim);
	if (target) {
		/* After a time-out the lender may have it or not, and only a new attempt tells. */
		err = target_request_route(loan, target, route, &error);
		if (err && slice_shrink_pages(loan, &error))
			return -ERESTART;
		if (err)
			return err == -ETIMEDOUT ? -ENOLINK : -EAGAIN;
		route->generation = shadow->route_generation;
		route->aim->live++;
		route->aim->due--;
	}
	shadow->restated_end = route->device_addr + route->size;
	return 1;
}

/* For parking. The routes stay listed, for their owner to look up and unmap. */
void routes_revoke(struct shadow_domain *shadow)
{
	struct wire_map body = {
		.loan = cpu_to_le64(shadow->loan->core.id),
		.flags = WIRE_UNROUTE_ALL,
	};
	struct aim *aim;

	guard(spinlock_irqsave)(&shadow->route_lock);
	shadow->route_generation++;
	shadow->restated_end = 0;
	if (!RB_EMPTY_ROOT(&shadow->routes))
		ntb_map_send(shadow->loan->core.peer, WIRE_SERVICE_LENDER, WIRE_UNROUTE, &body,
			     sizeof(body));

	list_for_each_entry(aim, &shadow->aims, node) {
		target_unexport(aim);
		aim->key = aim->key ? new_key() : 0;
		aim->due += aim->live;
		aim->live = 0;
	}
}

/* The domain is parked, and its owner has no further use for them. */
void routes_free(struct shadow_domain *shadow)
{
	struct route *route, *next_route;
	struct aim *aim, *next_aim;
	struct rb_root routes;
	LIST_HEAD(aims);

	scoped_guard(spinlock_irqsave, &shadow->route_lock) {
		routes = shadow->routes;
		shadow->routes = RB_ROOT;
		list_splice_init(&shadow->aims, &aims);
	}
	rbtree_postorder_for_each_entry_safe(route, next_route, &routes, node)
		kfree(route);
	list_for_each_entry_safe(aim, next_aim, &aims, node)
		kfree(aim);
}
