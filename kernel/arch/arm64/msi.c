// SPDX-License-Identifier: GPL-2.0
/*
 * The ITS looks an MSI up in a table that belongs to the writer's device ID, which the firmware
 * derives from its requester ID. Linux makes no tables for a function's aliases, and an NTB's
 * own is full. So the ITS's driver is shown a function at the alias's address, and makes one.
 */
#include <linux/irq.h>
#include <smartio/msi_source.h>

/* A table that a stale driver still uses serves the alias's next source too, and cannot grow. */
#define TABLE_MIN	256U

const struct irq_chip smartio_msi_chip = {
	.name = "NTB-MSI",
	.irq_mask = irq_chip_mask_parent,
	.irq_unmask = irq_chip_unmask_parent,
	.irq_eoi = irq_chip_eoi_parent,
	.irq_retrigger = irq_chip_retrigger_hierarchy,
	.irq_set_affinity = irq_chip_set_affinity_parent,
	.flags = IRQCHIP_SKIP_SET_WAKE,
};

static void write_nothing(struct irq_data *data, struct msi_msg *msg)
{
}

int smartio_msi_source_init(struct smartio_msi_source *source, struct pci_dev *pdev, u8 devfn)
{
	struct irq_domain *its = dev_get_msi_domain(&pdev->dev);

	source->proxy.bus = pdev->bus;
	source->proxy.devfn = devfn;
	source->proxy.dev.bus = pdev->dev.bus;
	source->proxy.dev.parent = pdev->dev.parent;
	source->proxy.dev.init_name = pci_name(pdev);
	source->requester.dev = devfn == pdev->devfn ? &pdev->dev : &source->proxy.dev;

	/* Only so that it fills in how a PCI function gets its table. */
	source->chip.irq_write_msi_msg = write_nothing;
	source->info.bus_token = DOMAIN_BUS_PCI_DEVICE_MSIX;
	source->info.chip = &source->chip;
	source->info.ops = &source->ops;
	if (!its->msi_parent_ops->init_dev_msi_info(&pdev->dev, its, its, &source->info))
		return -EOPNOTSUPP;
	return 0;
}

/* The function's own requester ID means nothing on this node. */
void smartio_msi_source_adopt(struct msi_domain_info *info)
{
	info->ops->msi_prepare = NULL;
	smartio_msi_ops_clear_teardown(info->ops);
}

static void put_table(struct irq_domain *domain, unsigned int count)
{
	struct smartio_msi_source *source = domain->host_data;

	source->users -= count;
	if (!source->users)
		smartio_msi_ops_teardown(&source->ops, domain, &source->table);
}

int smartio_msi_source_alloc(struct irq_domain *domain, unsigned int virq, unsigned int count,
			     unsigned int most, msi_alloc_info_t info)
{
	struct smartio_msi_source *source = domain->host_data;
	int err;

	lockdep_assert_held(&domain->root->mutex);
	if (!source->users) {
		source->table = (msi_alloc_info_t) { .desc = &source->requester };
		err = source->ops.msi_prepare(domain, source->requester.dev, max(most, TABLE_MIN),
					      &source->table);
		if (err)
			return err;
	}
	source->users += count;
	err = irq_domain_alloc_irqs_parent(domain, virq, count, &source->table);
	if (err)
		put_table(domain, count);
	return err;
}

void smartio_msi_source_free(struct irq_domain *domain, unsigned int virq, unsigned int count)
{
	irq_domain_free_irqs_common(domain, virq, count);
	put_table(domain, count);
}

int smartio_msi_source_alloc_bare(struct irq_domain *domain, int node, struct msi_msg *msg)
{
	struct smartio_msi_source *source = domain->host_data;
	msi_alloc_info_t info = {};
	int irq = irq_domain_alloc_irqs(domain, 1, node, &info);
	struct irq_data *its;

	if (irq < 0)
		return irq;
	/* The ITS finds in the descriptor where the function's IOMMU has mapped it. */
	its = irq_domain_get_irq_data(domain->parent, irq);
	its->common->msi_desc = &source->requester;
	its->chip->irq_compose_msi_msg(its, msg);
	its->common->msi_desc = NULL;
	return irq;
}
