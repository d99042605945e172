/* SPDX-License-Identifier: GPL-2.0 */
/* The shadow devices and their bus. */
#ifndef BORROWER_PCI_PCI_H
#define BORROWER_PCI_PCI_H

#include "loan/loan.h"

/* config.c */
extern struct pci_ops shadow_config_ops;
struct shadow_function *shadow_function_of(struct device *dev);

/* admit.c */
extern struct device_attribute dev_attr_smartio_admit;
void loan_expel_all(struct borrower_loan *loan);

/* bus.c */
struct pci_dev *shadow_get(struct shadow_function *function);
int shadow_bus_add(struct borrower_loan *loan, struct smartio_error *error);
void shadow_bus_bind(struct borrower_loan *loan);
void shadow_bus_disconnect(struct borrower_loan *loan);
void shadow_bus_unbind(struct borrower_loan *loan);
void shadow_bus_remove(struct borrower_loan *loan);
bool shadow_bus_holder(struct borrower_loan *loan, char *driver);
int shadow_bus_init(void);
void shadow_bus_exit(void);

/* recovery.c */
void shadow_recovery_work(struct work_struct *work);
int shadow_recovery_receive(struct borrower_loan *loan, const struct wire_recovery *body);
void shadow_recovery_cancel(struct borrower_loan *loan);

/* setup.c */
extern const struct loan_ops shadow_loan_ops;

#endif /* BORROWER_PCI_PCI_H */
