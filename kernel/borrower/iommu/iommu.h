/* SPDX-License-Identifier: GPL-2.0 */
/* A loan's DMA. */
#ifndef BORROWER_IOMMU_IOMMU_H
#define BORROWER_IOMMU_IOMMU_H

#include "loan/loan.h"

/* physical.c */
int physical_slice_alloc(struct borrower_loan *loan, struct smartio_error *error);
int physical_check_holes(struct borrower_loan *loan, struct smartio_error *error);
void physical_dma_configure(struct borrower_loan *loan, struct device *dev);
bool physical_dma_is_direct(struct device *dev);

/* chunk.c */
void chunks_reap(struct ntb_map_peer *peer);
void chunks_exit(void);

/* page_pool.c */
void page_pools_init(struct smartio_shared_loan *loan);
void page_pools_stop(struct smartio_shared_loan *loan);

/* pages.c */
void slice_choose_pages(struct borrower_loan *loan);
bool slice_shrink_pages(struct borrower_loan *loan, const struct smartio_error *error);

/* slice.c */
int slice_alloc(struct borrower_loan *loan, u64 size, struct smartio_error *error);
void slice_place(struct borrower_loan *loan);
void slice_free(struct borrower_loan *loan);
int slice_block(struct borrower_loan *loan);
void slice_fence(struct borrower_loan *loan);
struct iommu_domain *slice_domain_alloc(struct borrower_loan *loan);

/* resume.c */
void slice_suspend(struct borrower_loan *loan);
int slice_move(struct borrower_loan *loan, struct ntb_map_peer *peer, struct smartio_error *error);
int slice_restate(struct borrower_loan *loan, struct smartio_error *error);
int slice_resume(struct borrower_loan *loan);
int slice_restate_routes(struct borrower_loan *loan, struct smartio_error *error);
bool slice_has_route_to(struct borrower_loan *loan, const struct borrower_loan *target);
bool slice_has_any_due(struct borrower_loan *loan);

/* iommu.c */
void shadow_iommu_adopt(struct device *dev, struct borrower_loan *loan);
void shadow_iommu_disown(struct device *dev);
bool shadow_iommu_owns(struct device *dev);
int shadow_iommu_init(void);
void shadow_iommu_exit(void);

#endif /* BORROWER_IOMMU_IOMMU_H */
