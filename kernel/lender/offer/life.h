/* SPDX-License-Identifier: GPL-2.0 */
/* Making an offer, and taking it apart. */
#ifndef LENDER_OFFER_LIFE_H
#define LENDER_OFFER_LIFE_H

#include "offer/offer.h"

/* life.c */
extern struct mutex lender_admin_lock;
int lender_take_hardware(struct lender_offer *offer, struct smartio_error *error);
void lender_release_hardware(struct lender_offer *offer);
void lender_offer_unlink(struct lender_offer *offer);
void lender_offer_get(struct lender_offer *offer);
void lender_offer_put(struct lender_offer *offer);
struct lender_offer *lender_offer_create(const struct lender_terms *terms,
					 struct smartio_error *error);
void lender_offer_close(struct lender_offer *offer);
void lender_offer_await_cleaning(struct lender_offer *offer);
void lender_offer_remove(struct lender_offer *offer);
void lender_offer_unbind(struct pci_dev *pdev);
void lender_offer_shutdown(struct pci_dev *pdev);

/* command.c */
int lender_offer_add(const struct lender_terms *terms, struct smartio_error *error);
int lender_offer_del(const struct lender_terms *terms, struct smartio_error *error);
int lender_offer_reclaim(const struct lender_terms *terms, struct smartio_error *error);
int lender_offer_admit(const struct lender_terms *terms, struct smartio_error *error);
int lender_offer_erase(const struct lender_terms *terms, struct smartio_error *error);
int lender_offer_drain(const struct lender_terms *terms, struct smartio_error *error);
int lender_offer_inspect(const struct lender_terms *terms, struct smartio_error *error);

/* home.c */
int lender_home_place(const struct lender_terms *terms, struct smartio_error *error);
int lender_home_take(const struct lender_terms *terms, struct smartio_error *error);
int lender_home_return(const struct lender_terms *terms, struct smartio_error *error);
int lender_home_init(void);
void lender_home_exit(void);

#endif /* LENDER_OFFER_LIFE_H */
