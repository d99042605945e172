/* SPDX-License-Identifier: GPL-2.0 */
/* DMA from one lent device to another. */
#ifndef LENDER_P2P_P2P_H
#define LENDER_P2P_P2P_H

#include "loan/loan.h"

/* Pages of a lent BAR. */
struct lender_target {
	struct lender_loan *loan;
	struct lender_function *function;
	phys_addr_t phys;
	u64 size;
	u64 bar_size;
	bool prefetchable;
};

static inline int lender_target_prot(const struct wire_target *target)
{
	return IOMMU_MMIO | (target->access & WIRE_TARGET_WRITE ? IOMMU_WRITE : 0) |
	       (target->access == WIRE_TARGET_WRITE ? 0 : IOMMU_READ);
}

/* Another lender's export to this node. */
struct lender_import {
	struct list_head node;
	u64 key;
	bool can_probe;
	u64 probe_offset;
	struct wire_path path;		/* from this node's root complex to the target */
	struct ntb_map_range range;
};

/* target.c */
int lender_target_find(struct ntb_map_peer *peer, const struct wire_target *wire,
		       struct lender_target *target, struct smartio_error *error);
struct wire_path lender_target_path(struct lender_function *function, struct ntb_map_peer *via);
int lender_target_fits(struct lender_loan *source, struct wire_path path,
		       struct smartio_error *error);
extern struct list_head lender_imports;
struct lender_import *lender_import_find(u64 key);

/* route.c */
int lender_route_add(struct lender_loan *loan, const struct wire_route *body,
		     struct smartio_error *error);
int lender_route_del(struct lender_loan *loan, const struct wire_map *body);
void lender_routes_free(struct lender_loan *loan);
void lender_routes_revoke(const void *target);
bool lender_routes_lead_to(struct lender_loan *loan, struct lender_loan *target);
int lender_routes_show(struct lender_function *function, bool shown);

/* import.c */
int lender_import_add(struct ntb_map_peer *peer, const struct wire_exported *body,
		      struct smartio_error *error);
int lender_import_del(struct ntb_map_peer *peer, const struct wire_exported *body);
void lender_imports_peer_down(struct ntb_map_peer *peer);

/* export.c */
int lender_export_add(struct lender_loan *loan, const struct wire_export *body,
		      struct smartio_error *error);
int lender_export_del(struct lender_loan *loan, const struct wire_export *body);
int lender_exports_show(struct lender_function *function, bool shown);
void lender_exports_revoke(struct lender_loan *loan);
int lender_export_dropped(struct ntb_map_peer *peer, const struct wire_exported *body);
void lender_exports_peer_down(struct ntb_map_peer *peer);

#endif /* LENDER_P2P_P2P_H */
