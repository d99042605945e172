/* SPDX-License-Identifier: GPL-2.0 */
/* A loan's interrupts. */
#ifndef BORROWER_IRQ_IRQ_H
#define BORROWER_IRQ_IRQ_H

#include "loan/loan.h"

/* intx.c */
int shadow_intx_restate(struct shadow_function *function, struct smartio_error *error);
int shadow_intx_create(struct shadow_function *function, struct smartio_error *error);
void shadow_intx_destroy(struct shadow_function *function);

/* relay.c */
int shadow_relay_receive(struct borrower_loan *loan, const struct wire_msi_message *body);
int shadow_relay_restate(struct borrower_loan *loan, struct smartio_error *error);
struct irq_domain *shadow_relay_create(struct borrower_loan *loan, struct fwnode_handle *fwnode);

/* bare.c */
int shadow_bare_prepare(struct borrower_loan *loan, struct pci_dev *own,
			struct smartio_error *error);
int shadow_bare_alloc(struct borrower_loan *loan, struct msi_msg *msg);
void shadow_bare_free(int irq);

/* msi.c */
int shadow_msi_check(struct ntb_map_peer *peer, struct smartio_error *error);
int shadow_msi_create(struct borrower_loan *loan, struct smartio_error *error);
struct irq_domain *shadow_msi_domain(struct shadow_function *function, bool for_kernel);
void shadow_msi_destroy(struct borrower_loan *loan);

#endif /* BORROWER_IRQ_IRQ_H */
