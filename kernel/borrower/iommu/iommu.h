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

/* slice.c */
int slice_alloc(struct borrower_loan *loan, u64 size, struct smartio_error *error);
void slice_free(struct borrower_loan *loan);
void slice_block(struct borrower_loan *loan);
void slice_fence(struct borrower_loan *loan);
struct iommu_domain *slice_domain_alloc(void);

/* iommu.c */
void shadow_iommu_adopt(struct device *dev, struct borrower_loan *loan);
void shadow_iommu_disown(struct device *dev);
bool shadow_iommu_owns(struct device *dev);
int shadow_iommu_init(void);
void shadow_iommu_exit(void);

#endif /* BORROWER_IOMMU_IOMMU_H */
