// SPDX-License-Identifier: GPL-2.0
/* Remapping drivers accept a vector from a function's aliases too, so those need no source. */
#include <linux/irq.h>
#include <smartio/msi_source.h>

const struct irq_chip smartio_msi_chip = {
	.name = "NTB-MSI",
	.irq_ack = irq_chip_ack_parent,
	.irq_retrigger = irq_chip_retrigger_hierarchy,
	.irq_set_affinity = irq_chip_set_affinity_parent,
	.flags = IRQCHIP_SKIP_SET_WAKE,
};

int smartio_msi_source_init(struct smartio_msi_source *source, struct pci_dev *pdev, u8 devfn)
{
	source->requester.dev = &pdev->dev;
	return 0;
}

void smartio_msi_source_adopt(struct msi_domain_info *info)
{
}

int smartio_msi_source_alloc(struct irq_domain *domain, unsigned int virq, unsigned int count,
			     unsigned int most, msi_alloc_info_t info)
{
	struct smartio_msi_source *source = domain->host_data;

	/* They take the requester from the descriptor, and do not keep it. */
	info.desc = &source->requester;
	return irq_domain_alloc_irqs_parent(domain, virq, count, &info);
}

void smartio_msi_source_free(struct irq_domain *domain, unsigned int virq, unsigned int count)
{
	irq_domain_free_irqs_common(domain, virq, count);
}

int smartio_msi_source_alloc_bare(struct irq_domain *domain, int node, struct msi_msg *msg)
{
	msi_alloc_info_t info = { .type = X86_IRQ_ALLOC_TYPE_PCI_MSIX };
	int irq = irq_domain_alloc_irqs(domain, 1, node, &info);
	struct irq_data *remapping;

	if (irq < 0)
		return irq;
	irq_set_chip_and_handler_name(irq, &smartio_msi_chip, handle_edge_irq, "edge");
	remapping = irq_domain_get_irq_data(domain->parent, irq);
	remapping->chip->irq_compose_msi_msg(remapping, msg);
	return irq;
}
