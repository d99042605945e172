// SPDX-License-Identifier: GPL-2.0
/*
 * Exports: pages of a lent BAR that its borrower has opened to another lender,
 * for a device there. An export takes the window's space for a whole section of the BAR,
 * and shows the pieces of it that the borrower has named. A revoked one keeps its place,
 * unmapped, until that lender has said that its device no longer aims at it.
 */
#include <linux/iommu.h>
#include <linux/log2.h>
#include <linux/slab.h>

#include "offer/state.h"
#include "p2p/p2p.h"

#define EXPORTS_MAX	WIRE_CHUNKS_MAX	/* to one node */

struct lender_export {
	struct list_head node;
	u64 key;
	struct lender_loan *loan;	/* NULL once revoked */
	struct lender_function *function;
	phys_addr_t phys;
	int prot;
	bool shown;
	struct ntb_map_range range;
	u64 unit;			/* a page, or all of it; an IOMMU cannot split its pages */
	u32 *uses;			/* the pieces that cover each unit */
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

static struct lender_export *export_find(struct lender_loan *loan, u64 key)
{
	struct lender_export *export;

	list_for_each_entry(export, &exports, node)
		if (export->loan == loan && export->key == key)
			return export;
	return NULL;
}

static void export_free(struct lender_export *export)
{
	list_del(&export->node);
	ntb_map_range_free(&export->range);
	kvfree(export->uses);
	kfree(export);
}

static void announce(struct lender_export *export, u8 type, u8 flags, u64 probe_offset)
{
	struct wire_exported body = {
		.key = cpu_to_le64(export->key),
		.window_offset = cpu_to_le64(export->range.window_offset),
		.size = cpu_to_le64(export->range.size),
		.probe_offset = cpu_to_le64(probe_offset),
		.flags = flags,
	};

	if (type == WIRE_EXPORTED)
		body.path = lender_target_path(export->function, export->range.peer);
	ntb_map_send(export->range.peer, WIRE_SERVICE_LENDER, type, &body, sizeof(body));
}

/* Unmap those units between two offsets that have from @least to @most uses. */
static void unmap_units(struct lender_export *export, u64 start, u64 end, u32 least, u32 most)
{
	u64 at, run = start;

	for (at = start; export->range.domain && at <= end; at += export->unit) {
		if (at < end && export->uses[at / export->unit] >= least &&
		    export->uses[at / export->unit] <= most)
			continue;
		if (at > run)
			iommu_unmap(export->range.domain, export->range.iova + run, at - run);
		run = at + export->unit;
	}
}

/* The reverse. After a failure none of them is mapped. */
static int map_units(struct lender_export *export, u64 start, u64 end, u32 least, u32 most)
{
	u64 at;
	int err;

	for (at = start; export->range.domain && at < end; at += export->unit) {
		if (export->uses[at / export->unit] < least ||
		    export->uses[at / export->unit] > most)
			continue;
		err = iommu_map(export->range.domain, export->range.iova + at, export->phys + at,
				export->unit, export->prot, GFP_KERNEL);
		if (err) {
			unmap_units(export, start, at, least, most);
			return err;
		}
	}
	return 0;
}

static bool holds_piece(const struct lender_export *export, u64 offset, u64 size)
{
	return IS_ALIGNED(offset | size, export->unit) && offset < export->range.size &&
	       size <= export->range.size - offset;
}

static int open_piece(struct lender_export *export, const struct lender_target *piece)
{
	u64 offset = piece->phys - export->phys, at;
	int err;

	if (piece->function != export->function || !holds_piece(export, offset, piece->size))
		return -EPROTO;
	err = export->shown ? map_units(export, offset, offset + piece->size, 0, 0) : 0;
	for (at = offset; !err && at < offset + piece->size; at += export->unit)
		export->uses[at / export->unit]++;
	return err;
}

static int take_range(struct lender_export *export, struct ntb_map_peer *peer, u64 size,
		      struct smartio_error *error)
{
	u64 align = min_t(u64, size, WIRE_LARGE_PAGE);

	/* Without an IOMMU the other lender reaches it all anyway, if it reaches any. */
	if (peer->physical)
		return ntb_map_expose(peer, &export->range, export->phys, size, align, 0, error);
	return ntb_map_range_alloc(peer, &export->range, size, align, error);
}

static int export_create(const struct lender_target *piece, const struct wire_export *body,
			 struct smartio_error *error)
{
	u64 size = le64_to_cpu(body->section_size), offset;
	struct lender_export *export;
	char name[WIRE_NAME_SIZE];
	struct ntb_map_peer *peer;
	int err;

	if (!is_power_of_2(size) || size > piece->bar_size)
		return -EPROTO;
	offset = le64_to_cpu(body->target.offset) % size;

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
	export->loan = piece->loan;
	export->function = piece->function;
	export->phys = piece->phys - offset;
	export->prot = lender_target_prot(&body->target);
	export->shown = true;
	export->unit = piece->size == size ? size : PAGE_SIZE;
	list_add(&export->node, &exports);

	err = size < PAGE_SIZE ? -EPROTO : take_range(export, peer, size, error);
	if (!err) {
		export->uses = kvcalloc(size / export->unit, sizeof(*export->uses), GFP_KERNEL);
		err = export->uses ? open_piece(export, piece) : -ENOMEM;
	}
	if (err) {
		export_free(export);
		return err;
	}

	announce(export, WIRE_EXPORTED,
		 piece->prefetchable && !lender_probe_path(piece->phys) ? WIRE_EXPORTED_PROBE : 0,
		 offset);
	return 0;
}

int lender_export_add(struct lender_loan *loan, const struct wire_export *body,
		      struct smartio_error *error)
{
	struct lender_export *export = export_find(loan, le64_to_cpu(body->key));
	struct lender_target piece;
	int err;

	err = lender_target_find(loan->core.peer, &body->target, &piece, error);
	if (err)
		return err;
	return export ? open_piece(export, &piece) : export_create(&piece, body, error);
}

static int export_show(struct lender_export *export, bool shown)
{
	int err = 0;

	if (export->shown && !shown)
		unmap_units(export, 0, export->range.size, 1, U32_MAX);
	else if (!export->shown && shown)
		err = map_units(export, 0, export->range.size, 1, U32_MAX);
	export->shown = shown && !err;
	cond_resched();
	return err;
}

/* Open or close the exports of a function's BARs. */
int lender_exports_show(struct lender_function *function, bool shown)
{
	struct lender_export *export;
	int err = 0;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(export, &exports, node)
		if (export->loan && export->function == function)
			err = err ?: export_show(export, shown);
	return err;
}

static void revoke(struct lender_export *export)
{
	export_show(export, false);
	export->loan = NULL;
	announce(export, WIRE_REVOKED, 0, 0);
}

int lender_export_del(struct lender_loan *loan, const struct wire_export *body)
{
	struct lender_export *export = export_find(loan, le64_to_cpu(body->key));
	u64 size = le64_to_cpu(body->target.size), offset, at;

	if (!export)
		return -ENODEV;
	if (!size) {
		revoke(export);
		return 0;
	}

	offset = le64_to_cpu(body->target.offset) % export->range.size;
	if (!holds_piece(export, offset, size))
		return -EPROTO;
	if (export->shown)
		unmap_units(export, offset, offset + size, 1, 1);
	for (at = offset; at < offset + size; at += export->unit)
		if (export->uses[at / export->unit])
			export->uses[at / export->unit]--;
	return 0;
}

void lender_exports_revoke(struct lender_loan *loan)
{
	struct lender_export *export;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(export, &exports, node)
		if (export->loan == loan)
			revoke(export);
}

int lender_export_dropped(struct ntb_map_peer *peer, const struct wire_exported *body)
{
	struct lender_export *export;

	/* By offset too, since a borrower could use one key twice. */
	list_for_each_entry(export, &exports, node) {
		if (!export->loan && export->range.peer == peer &&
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
		if (export->loan)
			revoke(export);
		export_free(export);
	}
}
