// SPDX-License-Identifier: GPL-2.0
/*
 * A client's interrupts. Each is a remapping entry for the requester under whose
 * ID the drive's messages arrive: the NTB, or on the manager's node the drive.
 * Remapping keeps a message the same for life, so the manager writes it into
 * the MSI-X table, and a change of affinity needs no word to it.
 */
#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/irqdomain.h>
#include <smartio/arch.h>

#include "client.h"

static struct irq_chip vector_chip = {
	.name = "SNVME-MSI",
	.irq_ack = irq_chip_ack_parent,
	.irq_retrigger = irq_chip_retrigger_hierarchy,
	.irq_set_affinity = irq_chip_set_affinity_parent,
	.flags = IRQCHIP_SKIP_SET_WAKE,
};

static int vector_alloc(struct irq_domain *domain, unsigned int virq, unsigned int count, void *arg)
{
	int err = irq_domain_alloc_irqs_parent(domain, virq, count, arg);

	if (!err)
		irq_domain_set_info(domain, virq, virq, &vector_chip, NULL, handle_edge_irq, NULL,
				    "edge");
	return err;
}

static const struct irq_domain_ops vector_domain_ops = {
	.alloc = vector_alloc,
	.free = irq_domain_free_irqs_common,
};

int vectors_create(struct vectors *vectors, struct pci_dev *requester, u64 id,
		   struct smartio_error *error)
{
	struct irq_domain *parent = dev_get_msi_domain(&requester->dev);
	struct fwnode_handle *fwnode;

	if (!parent || !smartio_msi_parent_is_known(parent) || !smartio_msi_parent_remaps(parent))
		return smartio_fail(error, -EOPNOTSUPP, SHARED_UNREMAPPED);

	fwnode = irq_domain_alloc_named_id_fwnode(vector_chip.name, id);
	if (!fwnode)
		return -ENOMEM;
	vectors->requester.dev = &requester->dev;
	vectors->domain = irq_domain_create_hierarchy(parent, 0, 0, fwnode, &vector_domain_ops, NULL);
	if (vectors->domain)
		return 0;
	irq_domain_free_fwnode(fwnode);
	return -ENOMEM;
}

void vectors_destroy(struct vectors *vectors)
{
	struct irq_domain *domain = no_free_ptr(vectors->domain);
	struct fwnode_handle *fwnode = domain ? domain->fwnode : NULL;

	if (domain)
		irq_domain_remove(domain);
	irq_domain_free_fwnode(fwnode);
}

/* Return an IRQ, and in @msi the message that raises it. */
int vector_request(struct vectors *vectors, irq_handler_t handler, const char *name, void *data,
		   struct msi_msg *msi)
{
	msi_alloc_info_t info = { .desc = &vectors->requester };
	struct irq_data *remapping;
	int irq, err;

	smartio_msi_info_set_msix(&info);
	irq = irq_domain_alloc_irqs(vectors->domain, 1, dev_to_node(vectors->requester.dev), &info);
	if (irq < 0)
		return irq;

	err = request_irq(irq, handler, 0, name, data);
	if (err) {
		irq_dispose_mapping(irq);
		return err;
	}
	remapping = irq_domain_get_irq_data(vectors->domain->parent, irq);
	remapping->chip->irq_compose_msi_msg(remapping, msi);
	return irq;
}

void vector_free(int irq, void *data)
{
	free_irq(irq, data);
	irq_dispose_mapping(irq);
}
