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

#define ROUTES_MAX	256

/* Another lender's export to this node. */
struct lender_import {
	struct list_head node;
	u64 key;
	bool can_probe;
	struct ntb_map_range range;
};

static LIST_HEAD(imports);

/* Find the pages that @wire names, among the loans of @peer. */
int lender_target_find(struct ntb_map_peer *peer, const struct wire_target *wire,
		       struct lender_target *target, struct smartio_error *error)
{
	u64 offset = le64_to_cpu(wire->offset), size = le64_to_cpu(wire->size), bar_size;
	struct lender_function *function;

	target->loan = lender_loan_find(peer, le64_to_cpu(wire->loan));
	if (!target->loan)
		return smartio_fail(error, -ENODEV, TARGET_ENDED);

	function = lender_function_by_devfn(target->loan->offer, wire->devfn);
	if (!function || wire->bar >= PCI_STD_NUM_BARS)
		return -EPROTO;
	bar_size = ALIGN(function->filter.setup.bars[wire->bar].size, WIRE_PAGE_SIZE);
	if (!size || !IS_ALIGNED(offset | size, WIRE_PAGE_SIZE) || offset >= bar_size ||
	    size > bar_size - offset)
		return -EPROTO;
	if (target->loan->core.state == LOAN_SUSPENDED)
		return smartio_fail(error, -EAGAIN, TARGET_SUSPENDED);
	if (function->blackouts)
		return smartio_fail(error, -EIO, TARGET_IN_RESET);

	target->function = function;
	target->phys = ALIGN_DOWN(pci_resource_start(function->pdev, wire->bar), WIRE_PAGE_SIZE) +
		       offset;
	if (!PAGE_ALIGNED(target->phys | size))
		return smartio_fail(error, -EINVAL, TARGET_UNALIGNED, smartio_size(PAGE_SIZE));
	target->size = size;
	target->prefetchable = pci_resource_flags(function->pdev, wire->bar) & IORESOURCE_PREFETCH;
	return 0;
}

static struct lender_import *import_find(u64 key)
{
	struct lender_import *import;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(import, &imports, node)
		if (import->key == key)
			return import;
	return NULL;
}

static int aim_at_import(struct lender_loan *loan, struct lender_route *route,
			 const struct wire_route *body, struct smartio_error *error)
{
	struct lender_import *import = import_find(le64_to_cpu(body->key));
	struct ntb_map_peer *peer;
	int err;

	/* It comes over another link, so the borrower asks again. */
	if (!import)
		return smartio_fail(error, -EBUSY, EXPORT_PENDING);
	if (route->span.size != import->range.size)
		return -EINVAL;

	peer = import->range.peer;
	if (body->target.access & WIRE_TARGET_READ &&
	    (!ntb_map_peer_is_readable(peer) ||
	     (import->can_probe && lender_probe_path(import->range.aperture))))
		return smartio_fail(error, -EIO, TARGET_UNREADABLE, peer->name);

	err = lender_path_open(loan, peer, error);
	if (err)
		return err;
	route->via = ntb_map_peer_get(peer);
	route->target = import;
	route->phys = import->range.aperture;
	return 0;
}

static int aim(struct lender_loan *loan, struct lender_route *route,
	       const struct wire_route *body, struct smartio_error *error)
{
	struct lender_target target;
	int err;

	if (body->key)
		return aim_at_import(loan, route, body, error);

	err = lender_target_find(loan->core.peer, &body->target, &target, error);
	if (err)
		return err;
	route->target = target.loan;
	route->function = target.function;
	route->phys = target.phys;
	return 0;
}

static struct lender_route *route_find(struct lender_loan *loan, const struct lender_span *span)
{
	struct lender_route *route;

	list_for_each_entry(route, &loan->routes, node)
		if (lender_spans_overlap(&route->span, span))
			return route;
	return NULL;
}

static bool splits_large_page(struct lender_loan *loan, u64 edge)
{
	struct lender_span page = { ALIGN_DOWN(edge, WIRE_LARGE_PAGE), WIRE_LARGE_PAGE };

	return edge > WIRE_SMALL_PAGES_END && edge != page.device_addr &&
	       lender_mapping_find(loan, &page);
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
	if (list_count_nodes(&loan->routes) == ROUTES_MAX)
		return smartio_fail(error, -ENOSPC, TOO_MANY_ROUTES, ROUTES_MAX);
	return 0;
}

static void route_free(struct lender_loan *loan, struct lender_route *route)
{
	if (route->via)
		lender_path_close(loan, route->via);
	ntb_map_peer_put(route->via);
	list_del_rcu(&route->node);
	kfree_rcu(route, rcu);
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
	struct lender_route *route = kzalloc(sizeof(*route), GFP_KERNEL);
	int err;

	lockdep_assert_held(&lender_lock);
	if (!route)
		return -ENOMEM;
	route->span.device_addr = le64_to_cpu(body->device_addr);
	route->span.size = le64_to_cpu(body->target.size);
	route->prot = lender_target_prot(&body->target);

	err = check_place(loan, &route->span, error) ?: aim(loan, route, body, error);
	if (err) {
		kfree(route);
		return err;
	}

	lender_dma_vacate(loan, &route->span);
	list_add_rcu(&route->node, &loan->routes);
	err = route_show(loan, route, true);
	return err ? route_remove(loan, route) ?: err : 0;
}

int lender_route_del(struct lender_loan *loan, const struct wire_map *body)
{
	struct lender_span first = { le64_to_cpu(body->device_addr), 1 };
	struct lender_route *route = route_find(loan, &first);

	return route ? route_remove(loan, route) : -ENODEV;
}

/* The loan's domain is gone. */
void lender_routes_free(struct lender_loan *loan)
{
	struct lender_route *route, *next;

	list_for_each_entry_safe(route, next, &loan->routes, node)
		route_free(loan, route);
}

/* Cut every route to a loan or an import. */
void lender_routes_revoke(const void *target)
{
	struct lender_route *route;
	struct lender_offer *offer;

	for_each_lent(offer) {
		list_for_each_entry(route, &offer->loan->routes, node) {
			if (route->target != target)
				continue;
			route_show(offer->loan, route, false);
			WRITE_ONCE(route->target, NULL);
			route->function = NULL;
		}
	}
}

/* Whether the loan's DMA reaches another loan of this node. */
bool lender_routes_lead_to(struct lender_loan *loan, struct lender_loan *target)
{
	struct lender_route *route;

	list_for_each_entry(route, &loan->routes, node)
		if (route->target == target)
			return true;
	return false;
}

/* Open or close the routes to a function's BARs. */
int lender_routes_show(struct lender_function *function, bool shown)
{
	struct lender_route *route;
	struct lender_offer *offer;
	int err = 0;

	for_each_lent(offer)
		list_for_each_entry(route, &offer->loan->routes, node)
			if (route->function == function)
				err = err ?: route_show(offer->loan, route, shown);
	return err;
}

static void import_free(struct lender_import *import)
{
	lender_routes_revoke(import);
	list_del(&import->node);
	ntb_map_range_free(&import->range);
	kfree(import);
}

int lender_import_add(struct ntb_map_peer *peer, const struct wire_exported *body,
		      struct smartio_error *error)
{
	struct lender_import *import;
	int err;

	if (import_find(le64_to_cpu(body->key)) || !PAGE_ALIGNED(le64_to_cpu(body->window_offset)))
		return -EINVAL;

	import = kzalloc(sizeof(*import), GFP_KERNEL);
	if (!import)
		return -ENOMEM;
	import->key = le64_to_cpu(body->key);
	import->can_probe = body->flags & WIRE_EXPORTED_PROBE;
	err = ntb_map_range_import(peer, &import->range, le64_to_cpu(body->window_offset),
				   le64_to_cpu(body->size), error);
	if (err)
		kfree(import);
	else
		list_add(&import->node, &imports);
	return err;
}

int lender_import_del(struct ntb_map_peer *peer, const struct wire_exported *body)
{
	struct lender_import *import = import_find(le64_to_cpu(body->key));

	if (import && import->range.peer == peer)
		import_free(import);
	ntb_map_send(peer, WIRE_SERVICE_LENDER, WIRE_DROPPED, body, sizeof(*body));
	return 0;
}

void lender_imports_peer_down(struct ntb_map_peer *peer)
{
	struct lender_import *import, *next;

	list_for_each_entry_safe(import, next, &imports, node)
		if (import->range.peer == peer)
			import_free(import);
}
