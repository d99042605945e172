/* SPDX-License-Identifier: GPL-2.0 */
/* Examining, taking and cleaning the real functions. */
#ifndef LENDER_OFFER_FUNCTION_H
#define LENDER_OFFER_FUNCTION_H

#include "offer/offer.h"

/* check.c */
struct iommu_group *lender_group_get(struct pci_dev *pdev, bool direct_path);
int lender_check_group(struct pci_dev *pdev, const struct lender_terms *terms,
		       struct pci_dev **pdevs, struct smartio_error *error);
int lender_check_pages(struct lender_offer *offer, struct smartio_error *error);
int lender_check_dma(struct pci_dev *pdev, struct smartio_error *error);

/* function.c */
struct lender_function *lender_function_alloc(struct lender_offer *offer, struct pci_dev *pdev);
void lender_function_free(struct lender_function *function);
int lender_function_take(struct lender_function *function, struct smartio_error *error);
void lender_function_release(struct lender_function *function);
int lender_function_survey(struct lender_function *function, struct smartio_error *error);

/* reset.c */
bool lender_can_reset_alone(struct pci_dev *pdev);
unsigned int lender_devices_on(struct pci_bus *bus);
bool lender_can_reset_bus(struct pci_bus *bus, unsigned int count);
bool lender_can_reset_group(struct pci_dev **members, unsigned int count);
bool lender_function_responds(struct lender_function *function);
bool lender_vf_is_away(struct lender_function *function);
bool lender_function_lost_power(struct lender_function *function);
int lender_function_restore(struct lender_function *function, int reset_result,
			    struct smartio_error *error);
int lender_reset_function(struct lender_function *function, bool locked,
			  struct smartio_error *error);
int lender_reset_bus(struct lender_offer *offer, struct smartio_error *error);
int lender_reset_offer(struct lender_offer *offer, struct pci_dev *locked,
		       struct smartio_error *error);

/* erase.c */
int lender_erase_check(struct lender_offer *offer, struct smartio_error *error);
int lender_erase(struct lender_offer *offer, enum smartio_drive_job job,
		 struct smartio_error *error);
void lender_inspect(struct lender_offer *offer);
void lender_inspection_end(struct lender_offer *offer, int result);
void lender_drives_shut_down(struct lender_offer *offer);

#endif /* LENDER_OFFER_FUNCTION_H */
