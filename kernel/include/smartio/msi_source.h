/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A source is a requester ID for which the interrupt controller accepts vectors that the PCI core
 * knows nothing of. Each architecture implements this in its msi.c.
 *
 * A source is the host data of an IRQ domain whose parent is its device's MSI domain, and which
 * smartio_msi_parent_is_known().
 */
#ifndef SMARTIO_MSI_SOURCE_H
#define SMARTIO_MSI_SOURCE_H

#include <smartio/arch.h>

extern const struct irq_chip smartio_msi_chip;

/* For @pdev, or for its alias at @devfn of the same bus. */
int smartio_msi_source_init(struct smartio_msi_source *source, struct pci_dev *pdev, u8 devfn);

/* Finish the parent's set-up of a PCI function's own domain, which lies on the source's. */
void smartio_msi_source_adopt(struct msi_domain_info *info);

/* In place of irq_domain_alloc_irqs_parent(). The source may come to have @most vectors. */
int smartio_msi_source_alloc(struct irq_domain *domain, unsigned int virq, unsigned int count,
			     unsigned int most, msi_alloc_info_t info);
void smartio_msi_source_free(struct irq_domain *domain, unsigned int virq, unsigned int count);

/* Return an IRQ that has no domain above the source's, and in @msg what raises it. */
int smartio_msi_source_alloc_bare(struct irq_domain *domain, int node, struct msi_msg *msg);

#endif /* SMARTIO_MSI_SOURCE_H */
