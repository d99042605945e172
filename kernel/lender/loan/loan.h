/* SPDX-License-Identifier: GPL-2.0 */
/* The lender's end of a loan that one node has alone. lender_lock covers all of it. */
#ifndef LENDER_LOAN_LOAN_H
#define LENDER_LOAN_LOAN_H

#include <linux/rbtree.h>

#include "offer/offer.h"

/* Device addresses. */
struct lender_span {
	u64 device_addr;
	u64 size;
};

static inline u64 lender_span_end(const struct lender_span *span)
{
	return span->device_addr + span->size;
}

static inline bool lender_spans_overlap(const struct lender_span *a, const struct lender_span *b)
{
	return a->device_addr < lender_span_end(b) && b->device_addr < lender_span_end(a);
}

struct lender_hole {
	struct lender_span span;
	bool soft;			/* see WIRE_HOLE_SOFT */
};

/* Device addresses that lead into the borrower's window. */
struct lender_mapping {
	struct list_head node;
	struct lender_span span;
	struct ntb_map_range range;
	u64 page_size;		/* the largest that it has */
};

/* What a loan's routes to one function, or to one import, have in common. */
struct lender_aim {
	struct list_head node;
	const void *target;		/* a loan or an import; NULL once that is gone */
	struct lender_function *function;	/* of that loan */
	struct ntb_map_peer *via;	/* for an import: where the loan has been admitted */
	unsigned long routes;
	struct rcu_head rcu;
};

/* Device addresses that lead to a BAR, in place of any mapping. */
struct lender_route {
	struct rb_node node;
	struct lender_span span;
	struct lender_aim *aim;
	phys_addr_t phys;
	int prot;
	bool mapped;
};

/* How far a suspended loan's device is on its way back. */
enum lender_reset {
	RESET_NEEDED,
	RESET_DUE,			/* or under way */
	RESET_DONE,
};

struct lender_loan {
	struct smartio_loan core;
	struct lender_offer *offer;
	bool persistent;		/* its loss reserves the offer */
	bool relayed;			/* its MSIs are */
	bool fixed;			/* its device addresses are; see path.c */
	struct wire_path path;
	enum lender_reset reset;
	bool admitted;			/* by the NTB to its borrower */
	u64 msi_device_addr;		/* of the borrower's interrupt span */
	struct iommu_domain *domain;	/* NULL if the offer has no group */
	struct list_head mappings;
	u64 mapping_bytes;
	struct list_head aims;		/* RCU */
	struct rb_root routes;		/* by device address */
	unsigned long route_count;
	unsigned int hole_count;
	struct lender_hole holes[WIRE_HOLES_MAX];
};

/* Under lender_lock or RCU. Only loans that have not ended are found. */
static inline struct lender_loan *lender_loan_find(struct ntb_map_peer *peer, u64 id)
{
	struct smartio_loan *loan = smartio_loan_find(peer->session, WIRE_SERVICE_LENDER, id);

	return loan && !loan->shared ? container_of(loan, struct lender_loan, core) : NULL;
}

/* Whether the loan's DMA reaches a device that @peer lends. Under lender_lock or RCU. */
static inline bool lender_routes_cross(struct lender_loan *loan, struct ntb_map_peer *peer)
{
	struct lender_aim *aim;

	list_for_each_entry_rcu(aim, &loan->aims, node, lockdep_is_held(&lender_lock))
		if (READ_ONCE(aim->target) && aim->via == peer)
			return true;
	return false;
}

/* The first route that ends after @device_addr, or NULL. */
static inline struct lender_route *lender_route_from(struct lender_loan *loan, u64 device_addr)
{
	struct lender_route *route, *first = NULL;
	struct rb_node *node = loan->routes.rb_node;

	while (node) {
		route = rb_entry(node, struct lender_route, node);
		if (lender_span_end(&route->span) > device_addr)
			first = route;
		node = first == route ? node->rb_left : node->rb_right;
	}
	return first;
}

/* The next offer after @offer, or the first, that has a loan of its own. */
static inline struct lender_offer *lender_next_lent(struct lender_offer *offer)
{
	offer = list_prepare_entry(offer, &lender_offers, node);
	list_for_each_entry_continue_rcu(offer, &lender_offers, node)
		if (offer->state == OFFER_LENT)
			return offer;
	return NULL;
}

#define for_each_lent(offer) \
	for ((offer) = lender_next_lent(NULL); (offer); (offer) = lender_next_lent(offer))

/* path.c */
bool lender_is_ntb(struct device *dev);
int lender_check_direct_path(struct pci_dev *pdev, struct pci_dev *ntb,
			     struct smartio_error *error);
int lender_path_choose(struct lender_loan *loan, const struct wire_borrow *body,
		       struct smartio_error *error);
int lender_path_open(struct lender_loan *loan, struct ntb_map_peer *peer,
		     struct smartio_error *error);
void lender_path_close(struct lender_loan *loan, struct ntb_map_peer *peer);

/* dma.c */
int lender_dma_attach(struct lender_loan *loan, struct smartio_error *error);
int lender_dma_show_msi_window(struct lender_loan *loan, bool shown);
void lender_dma_vacate(struct lender_loan *loan, const struct lender_span *span);
int lender_dma_refill(struct lender_loan *loan, const struct lender_span *span);
int lender_dma_check(struct lender_loan *loan, const struct lender_span *span,
		     struct smartio_error *error);
struct lender_mapping *lender_mapping_find(struct lender_loan *loan,
					   const struct lender_span *span);
int lender_dma_map(struct lender_loan *loan, const struct wire_map *map,
		   struct smartio_error *error);
int lender_dma_unmap(struct lender_loan *loan, const struct wire_map *map);
int lender_probe_path(phys_addr_t phys);
int lender_dma_probe(struct lender_loan *loan, const struct wire_map *map);
void lender_dma_detach(struct lender_loan *loan);

#endif /* LENDER_LOAN_LOAN_H */
