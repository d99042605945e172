/* SPDX-License-Identifier: GPL-2.0 */
/* A domain's routes. Its route lock covers them, and its aims. */
#ifndef BORROWER_IOMMU_ROUTE_H
#define BORROWER_IOMMU_ROUTE_H

#include <linux/rbtree.h>

#include "iommu/domain.h"

/* A borrowed BAR or, if another lender has that, as much of it as one export stands for. */
struct section {
	u64 loan;
	phys_addr_t bar_aperture;
	phys_addr_t aperture;
	u64 size;
	u8 devfn;
	u8 bar;
	u8 access;
	bool whole;		/* each route takes all of it */
	bool prefetchable;
};

/* What the routes to one section have in common. */
struct aim {
	struct list_head node;
	struct section section;
	__le64 key;		/* of the export, or zero */
	unsigned long users;	/* its routes, with those that are being made */
	unsigned long live;	/* those that the lenders have */
	unsigned long due;	/* those that they get when the loan resumes */
	bool detour;		/* by way of this node; it has no routes, and counts as one */
};

struct route {
	struct rb_node node;
	unsigned long device_addr;
	phys_addr_t phys;
	size_t size;
	struct aim *aim;
	unsigned long generation;	/* the domain's route generation, if it is live */
};

/* target.c */
struct borrower_loan *target_at(phys_addr_t phys, struct section *section);
struct borrower_loan *target_of(const struct aim *aim);
int target_check(struct borrower_loan *target, struct smartio_error *error);
void target_unexport(const struct aim *aim);
void target_close_piece(const struct route *route);
int target_request_route(struct borrower_loan *loan, struct borrower_loan *target,
			 const struct route *route, struct smartio_error *error);
bool target_remove_route(struct borrower_loan *loan, const struct route *route);

#endif /* BORROWER_IOMMU_ROUTE_H */
