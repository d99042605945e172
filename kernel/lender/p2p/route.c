// SPDX-License-Identifier: GPL-2.0
/*
 * Routes: device addresses that lead to another lent device's BAR, and not to
 * the borrower. The target is a function of this node, or an import of another
 * lender's export. A route whose target has gone stays as a hole until its
 * borrower unmaps it, so DMA to it faults.
 */
#include <linux/iommu.h>
#include <linux/slab.h>

#include "p2p/p2p.h"

/* 256 GiB in pieces of 64 KiB, for which this node keeps 256 MiB. */
#define ROUTES_MAX	SZ_4M

#define for_each_route(route, loan) \
	for ((route) = route_of(rb_first(&(loan)->routes)); (route); \
	     (route) = route_of(rb_next(&(route)->node)))

static struct lender_route *route_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct lender_route, node);
}

static bool route_less(struct rb_node *a, const struct rb_node *b)
{
	return route_of(a)->span.device_addr < route_of(b)->span.device_addr;
}

static struct lender_aim *aim_find(struct lender_loan *loan, const void *target,
				   struct lender_function *function)
{
	struct lender_aim *aim;

	list_for_each_entry(aim, &loan->aims, node)
		if (aim->target == target && aim->function == function)
			return aim;
	return NULL;
}

static int aim_open(struct lender_loan *loan, const struct lender_aim *aim,
		    struct smartio_error *error)
{
	const struct lender_import *import = aim->target;

	if (!aim->via)
		return lender_target_fits(loan, lender_target_path(aim->function, NULL), error);
	return lender_target_fits(loan, import->path, error) ?:
	       lender_path_open(loan, aim->via, error);
}

static int aim_get(struct lender_loan *loan, struct lender_route *route,
		   const struct lender_aim *wanted, struct smartio_error *error)
{
	struct lender_aim *aim = aim_find(loan, wanted->target, wanted->function);
	int err;

	if (!aim) {
		aim = kmemdup(wanted, sizeof(*aim), GFP_KERNEL);
		if (!aim)
			return -ENOMEM;
		err = aim_open(loan, aim, error);
		if (err) {
			kfree(aim);
			return err;
		}
		if (aim->via)
			ntb_map_peer_get(aim->via);
		list_add_rcu(&aim->node, &loan->aims);
	}
	aim->routes++;
	route->aim = aim;
	return 0;
}

static void aim_put(struct lender_loan *loan, struct lender_aim *aim)
{
	if (--aim->routes)
		return;
	if (aim->via)
		lender_path_close(loan, aim->via);
	ntb_map_peer_put(aim->via);
	list_del_rcu(&aim->node);
	kfree_rcu(aim, rcu);
}

static bool is_readable(struct lender_import *import, u64 offset)
{
	return ntb_map_peer_is_readable(import->range.peer) &&
	       !(import->can_probe && offset == import->probe_offset &&
		 lender_probe_path(import->range.aperture + offset));
}

static int aim_at_import(struct lender_loan *loan, struct lender_route *route,
			 const struct wire_route *body, struct smartio_error *error)
{
	struct lender_import *import = lender_import_find(le64_to_cpu(body->key));
	struct lender_aim aim = { .target = import };
	u64 offset;

	/* It comes over another link, so the borrower asks again. */
	if (!import)
		return smartio_fail(error, -EBUSY, EXPORT_PENDING);
	offset = le64_to_cpu(body->target.offset) % import->range.size;
	if (!PAGE_ALIGNED(offset) || route->span.size > import->range.size - offset)
		return -EINVAL;

	aim.via = import->range.peer;
	if (body->target.access & WIRE_TARGET_READ && !aim_find(loan, import, NULL) &&
	    !is_readable(import, offset))
		return smartio_fail(error, -EIO, TARGET_UNREADABLE, aim.via->name);
	route->phys = import->range.aperture + offset;
	return aim_get(loan, route, &aim, error);
}

static int aim_at_function(struct lender_loan *loan, struct lender_route *route,
			   const struct wire_route *body, struct smartio_error *error)
{
	struct lender_target target;
	struct lender_aim aim = {};
	int err;

	err = lender_target_find(loan->core.peer, &body->target, &target, error);
	if (err)
		return err;
	aim.target = target.loan;
	aim.function = target.function;
	route->phys = target.phys;
	return aim_get(loan, route, &aim, error);
}

static struct lender_route *route_find(struct lender_loan *loan, const struct lender_span *span)
{
	struct lender_route *route = lender_route_from(loan, span->device_addr);

	return route && lender_spans_overlap(&route->span, span) ? route : NULL;
}

static bool splits_large_page(struct lender_loan *loan, u64 edge)
{
	struct lender_span byte = { edge, 1 };
	struct lender_mapping *mapping = lender_mapping_find(loan, &byte);

	return mapping && !IS_ALIGNED(edge, mapping->page_size);
}

static int check_place(struct lender_loan *loan, const struct lender_span *span,
		       struct smartio_error *error)
{
	int err = lender_dma_check(loan, span, error);
	unsigned int i;

	if (err)
		return err;
	if (loan->fixed || route_find(loan, span))
		return -EPROTO;
	for (i = 0; i < loan->hole_count; i++)
		if (!loan->holes[i].soft && lender_spans_overlap(&loan->holes[i].span, span))
			return smartio_fail(error, -EINVAL, ROUTE_IN_HOLE);
	if (splits_large_page(loan, span->device_addr) ||
	    splits_large_page(loan, lender_span_end(span)))
		return smartio_fail(error, -EINVAL, ROUTE_UNALIGNED);
	if (loan->route_count == ROUTES_MAX)
		return smartio_fail(error, -ENOSPC, TOO_MANY_ROUTES, ROUTES_MAX);
	return 0;
}

static void route_free(struct lender_loan *loan, struct lender_route *route)
{
	aim_put(loan, route->aim);
	rb_erase(&route->node, &loan->routes);
	loan->route_count--;
	kfree(route);
	cond_resched();
}

static int route_show(struct lender_loan *loan, struct lender_route *route, bool shown)
{
	const struct lender_span *span = &route->span;
	int err = 0;

	if (route->mapped && !shown)
		iommu_unmap(loan->domain, span->device_addr, span->size);
	else if (!route->mapped && shown)
		err = iommu_map(loan->domain, span->device_addr, route->phys, span->size,
				route->prot, GFP_KERNEL);
	route->mapped = shown && !err;
	return err;
}

/* Give its addresses back to the mappings. After -ENOTRECOVERABLE the loan must end. */
static int route_remove(struct lender_loan *loan, struct lender_route *route)
{
	struct lender_span span = route->span;

	route_show(loan, route, false);
	route_free(loan, route);
	return lender_dma_refill(loan, &span) ? -ENOTRECOVERABLE : 0;
}

int lender_route_add(struct lender_loan *loan, const struct wire_route *body,
		     struct smartio_error *error)
{
	/* A borrower must not be able to call the OOM killer here. */
	struct lender_route *route = kzalloc(sizeof(*route), GFP_KERNEL | __GFP_RETRY_MAYFAIL);
	int err;

	lockdep_assert_held(&lender_lock);
	if (!route)
		return -ENOMEM;
	route->span.device_addr = le64_to_cpu(body->device_addr);
	route->span.size = le64_to_cpu(body->target.size);
	route->prot = lender_target_prot(&body->target);

	err = check_place(loan, &route->span, error);
	if (!err)
		err = body->key ? aim_at_import(loan, route, body, error) :
				  aim_at_function(loan, route, body, error);
	if (err) {
		kfree(route);
		return err;
	}

	lender_dma_vacate(loan, &route->span);
	rb_add(&route->node, &loan->routes, route_less);
	loan->route_count++;
	err = route_show(loan, route, true);
	return err ? route_remove(loan, route) ?: err : 0;
}

int lender_route_del(struct lender_loan *loan, const struct wire_map *body)
{
	struct lender_span first = { le64_to_cpu(body->device_addr), 1 };
	struct lender_route *route;
	int err = 0;

	if (!(body->flags & WIRE_UNROUTE_ALL)) {
		route = route_find(loan, &first);
		return route ? route_remove(loan, route) : -ENODEV;
	}
	while (!err && loan->route_count)
		err = route_remove(loan, route_of(rb_first(&loan->routes)));
	return err;
}

/* The loan's domain is gone. */
void lender_routes_free(struct lender_loan *loan)
{
	while (loan->route_count)
		route_free(loan, route_of(rb_first(&loan->routes)));
}

static int aim_show(struct lender_loan *loan, struct lender_aim *aim, bool shown)
{
	struct lender_route *route;
	int err = 0;

	for_each_route(route, loan) {
		if (route->aim == aim)
			err = err ?: route_show(loan, route, shown);
		cond_resched();
	}
	return err;
}

/* Cut every route to a loan or an import. */
void lender_routes_revoke(const void *target)
{
	struct lender_offer *offer;
	struct lender_aim *aim;

	for_each_lent(offer) {
		list_for_each_entry(aim, &offer->loan->aims, node) {
			if (aim->target != target)
				continue;
			aim_show(offer->loan, aim, false);
			WRITE_ONCE(aim->target, NULL);
			aim->function = NULL;
		}
	}
}

/* Whether the loan's DMA reaches another loan of this node. */
bool lender_routes_lead_to(struct lender_loan *loan, struct lender_loan *target)
{
	struct lender_aim *aim;

	list_for_each_entry(aim, &loan->aims, node)
		if (aim->target == target)
			return true;
	return false;
}

/* Open or close the routes to a function's BARs. */
int lender_routes_show(struct lender_function *function, bool shown)
{
	struct lender_offer *offer;
	struct lender_aim *aim;
	int err = 0;

	for_each_lent(offer)
		list_for_each_entry(aim, &offer->loan->aims, node)
			if (aim->function == function)
				err = err ?: aim_show(offer->loan, aim, shown);
	return err;
}
