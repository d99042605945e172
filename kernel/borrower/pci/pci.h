/* SPDX-License-Identifier: GPL-2.0 */
/* The shadow devices and their bus. */
#ifndef BORROWER_PCI_PCI_H
#define BORROWER_PCI_PCI_H

#include "loan/loan.h"

#define SHADOW_NO_DRIVER	"none"
#define SHADOW_ORIGIN_SIZE	(WIRE_NAME_SIZE + SMARTIO_ADDRESS_SIZE)
#define SHADOW_PORT_DEVFN	PCI_DEVFN(1, 0)

static inline struct shadow_bus *shadow_bus_of(struct pci_bus *bus)
{
	return container_of(bus->sysdata, struct shadow_bus, sysdata);
}

/* port.c */
void shadow_chips_build(struct shadow_bus *shadow, struct borrower_loan *loan);
struct shadow_chip *shadow_chip_at(struct pci_bus *bus, u8 devfn);
bool shadow_chip_access(struct pci_bus *bus, struct shadow_chip *chip, unsigned int index,
			u32 lanes, bool write, u32 *bits);

/* bars.c */
int shadow_windows_add(struct borrower_loan *loan, struct smartio_error *error);
void shadow_windows_release(struct borrower_loan *loan);
void shadow_bars_claim(struct shadow_function *function, struct pci_dev *pdev);
u32 shadow_bar_write(struct shadow_function *function, unsigned int index, u32 value);

/* config.c */
int shadow_config_stop(struct borrower_loan *loan);
extern struct pci_ops shadow_config_ops;
struct borrower_loan *shadow_loan_of(struct device *dev);
struct shadow_function *shadow_function_of(struct device *dev);

/* admit.c */
extern struct device_attribute dev_attr_smartio_admit;
void loan_expel_all(struct borrower_loan *loan);

/* name.c */
int shadow_add_names(struct device *dev);
int shadow_claim_domain(struct borrower_loan *loan);

/* bus.c */
struct pci_dev *shadow_get(struct shadow_function *function);
int shadow_bus_add(struct borrower_loan *loan, struct smartio_error *error);
void shadow_bus_disconnect(struct borrower_loan *loan);
void shadow_set_present(struct shadow_function *function, bool present);
void shadow_bus_remove(struct borrower_loan *loan);
bool shadow_bus_holder(struct borrower_loan *loan, char *driver);
int shadow_bus_init(void);
void shadow_bus_exit(void);

/* disks.c */
void shadow_disks_note(struct shadow_disks *disks, struct pci_dev *pdev);
void shadow_disks_forget(struct shadow_disks *disks);
void shadow_disks_fail(struct shadow_disks *disks);
int shadow_disks_init(void);

/* bind.c */
void shadow_bind(struct shadow_function *function, struct pci_dev *pdev);
void shadow_bind_all(struct borrower_loan *loan);
void shadow_help_work(struct work_struct *work);
void shadow_release_work(struct work_struct *work);
bool shadow_release_pending(struct borrower_loan *loan);
int shadow_release_some(struct borrower_loan *loan);
void shadow_release_all(struct borrower_loan *loan);

/* recovery.c */
void shadow_driver_freeze(struct shadow_function *function);
bool shadow_driver_thaw(struct shadow_function *function);
void shadow_error_work(struct work_struct *work);
int shadow_error_receive(struct borrower_loan *loan, const struct wire_error *body);
void shadow_error_cancel(struct borrower_loan *loan);

/* resume.c */
void shadow_freeze(struct borrower_loan *loan);
int shadow_resume(struct borrower_loan *loan, struct smartio_error *error);

/* setup.c */
extern const struct loan_ops shadow_loan_ops;

#endif /* BORROWER_PCI_PCI_H */
