// SPDX-License-Identifier: GPL-2.0
/*
 * Exports: pages of a lent BAR that its borrower has opened to another lender,
 * for a device there. A revoked export keeps its place in the window, unmapped,
 * until that lender has said that its device no longer aims at it.
 */
#include <linux/iommu.h>
#include <linux/log2.h>
#include <linux/slab.h>

#include "offer/state.h"
#include "p2p/p2p.h"

#define EXPORTS_MAX	256	/* to one node */

struct lender_export {
	struct list_head node;
	u64 key;
	struct lender_target target;	/* its loan is NULL once revoked */
	int prot;
	bool mapped;
	struct ntb_map_range range;
};

static LIST_HEAD(exports);

static unsigned int exports_to(struct ntb_map_peer *peer)
{
	struct lender_export *export;
	unsigned int count = 0;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(export, &exports, node)
		count += export->range.peer == peer;
	return count;
}

static void export_free(struct lender_export *export)
{
	list_del(&export->node);
	ntb_map_range_free(&export->range);
	kfree(export);
}

static void announce(struct lender_export *export, u8 type, u8 flags)
{
	struct wire_exported body = {
		.key = cpu_to_le64(export->key),
		.window_offset = cpu_to_le64(export->range.window_offset),
		.size = cpu_to_le64(export->range.size),
		.flags = flags,
	};

	ntb_map_send(export->range.peer, WIRE_SERVICE_LENDER, type, &body, sizeof(body));
}

int lender_export_add(struct lender_loan *loan, const struct wire_export *body,
		      struct smartio_error *error)
{
	struct lender_export *export;
	struct lender_target target;
	char name[WIRE_NAME_SIZE];
	struct ntb_map_peer *peer;
	int err;

	err = lender_target_find(loan->core.peer, &body->target, &target, error);
	if (err)
		return err;

	smartio_copy_text(name, sizeof(name), body->name, sizeof(body->name));
	peer = lender_subscriber_find(name, le64_to_cpu(body->boot_id));
	if (!peer)
		return smartio_fail(error, -ENODEV, LENDERS_UNLINKED, name);
	if (exports_to(peer) == EXPORTS_MAX)
		return smartio_fail(error, -ENOSPC, TOO_MANY_EXPORTS, name);

	export = kzalloc(sizeof(*export), GFP_KERNEL);
	if (!export)
		return -ENOMEM;
	export->key = le64_to_cpu(body->key);
	export->target = target;
	export->prot = lender_target_prot(&body->target);
	list_add(&export->node, &exports);

	err = ntb_map_expose(peer, &export->range, target.phys, target.size,
			     min_t(u64, WIRE_LARGE_PAGE, rounddown_pow_of_two(target.size)),
			     export->prot, error);
	if (err) {
		export_free(export);
		return err;
	}

	export->mapped = true;
	announce(export, WIRE_EXPORTED,
		 target.prefetchable && !lender_probe_path(target.phys) ? WIRE_EXPORTED_PROBE : 0);
	return 0;
}

static int export_show(struct lender_export *export, bool shown)
{
	int err = 0;

	if (export->mapped && !shown)
		ntb_map_conceal(&export->range);
	else if (!export->mapped && shown)
		err = ntb_map_reveal(&export->range, export->target.phys, export->prot);
	export->mapped = shown && !err;
	return err;
}

/* Open or close the exports of a function's BARs. */
int lender_exports_show(struct lender_function *function, bool shown)
{
	struct lender_export *export;
	int err = 0;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(export, &exports, node)
		if (export->target.loan && export->target.function == function)
			err = err ?: export_show(export, shown);
	return err;
}

static void revoke(struct lender_export *export)
{
	export_show(export, false);
	export->target.loan = NULL;
	announce(export, WIRE_REVOKED, 0);
}

/* Revoke the loan's export with that key, or with NULL all of them. */
void lender_exports_revoke(struct lender_loan *loan, const __le64 *key)
{
	struct lender_export *export;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(export, &exports, node)
		if (export->target.loan == loan && (!key || export->key == le64_to_cpu(*key)))
			revoke(export);
}

int lender_export_dropped(struct ntb_map_peer *peer, const struct wire_exported *body)
{
	struct lender_export *export;

	/* By offset too, since a borrower could use one key twice. */
	list_for_each_entry(export, &exports, node) {
		if (!export->target.loan && export->range.peer == peer &&
		    export->key == le64_to_cpu(body->key) &&
		    export->range.window_offset == le64_to_cpu(body->window_offset)) {
			export_free(export);
			return 0;
		}
	}
	return -ENODEV;
}

void lender_exports_peer_down(struct ntb_map_peer *peer)
{
	struct lender_export *export, *next;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry_safe(export, next, &exports, node) {
		if (export->range.peer != peer)
			continue;
		if (export->target.loan)
			revoke(export);
		export_free(export);
	}
}
