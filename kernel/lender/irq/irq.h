/* SPDX-License-Identifier: GPL-2.0 */
/* The interrupts that the lender relays. */
#ifndef LENDER_IRQ_IRQ_H
#define LENDER_IRQ_IRQ_H

#include "loan/loan.h"

/* intx.c */
bool lender_intx_can_relay(struct pci_dev *pdev);
int lender_intx_prepare(struct lender_function *function, struct ntb_map_peer *peer);
int lender_intx_start(struct lender_function *function, u16 signal,
		      struct smartio_error *error);
void lender_intx_stop(struct lender_function *function);

/* msi.c */
int lender_msi_check(struct lender_offer *offer, struct smartio_error *error);
int lender_msi_add(struct lender_loan *loan, const struct wire_vector *body,
		   struct smartio_error *error);
int lender_msi_del(struct lender_loan *loan, const struct wire_vector *body);
void lender_msi_stop(struct lender_function *function);

#endif /* LENDER_IRQ_IRQ_H */
