// SPDX-License-Identifier: GPL-2.0
/*
 * Vectors that one requester raises, and that are not in its own MSI-X table as the PCI core
 * knows it. A peer's devices write theirs to the MSI window, under one of the NTB's IDs.
 */
#include <linux/irq.h>
#include <linux/slab.h>
#include <smartio/msi_source.h>

#include "chips/chip.h"
#include "link/link.h"

struct ntb_map_vectors {
	struct smartio_msi_source source;
	struct pci_dev *pdev;
	struct irq_domain *domain;

	/* For a shadow */
	struct msi_parent_ops parent_ops;
	void (*write_msg)(struct irq_data *data, struct msi_msg *msg);
	u64 msi_device_addr;
	const bool *closed;
};

static struct ntb_map_vectors *vectors_of(struct irq_domain *domain)
{
	return container_of(domain->host_data, struct ntb_map_vectors, source);
}

static int vectors_alloc(struct irq_domain *domain, unsigned int virq, unsigned int count,
			 void *arg)
{
	struct irq_domain *top = irq_get_irq_data(virq)->domain;
	struct ntb_map_vectors *vectors = vectors_of(domain);
	const struct msi_domain_info *function = top == domain ? NULL : top->host_data;
	unsigned int i;
	int err;

	if (vectors->closed && READ_ONCE(*vectors->closed))
		return -ENODEV;
	err = smartio_msi_source_alloc(domain, virq, count, function ? function->hwsize : count,
				       *(msi_alloc_info_t *)arg);
	for (i = 0; !err && i < count; i++)
		irq_domain_set_hwirq_and_chip(domain, virq + i, virq + i, &smartio_msi_chip, NULL);
	return err;
}

static const struct irq_domain_ops vectors_domain_ops = {
	.alloc = vectors_alloc,
	.free = smartio_msi_source_free,
};

static struct irq_domain *known_parent(struct pci_dev *pdev)
{
	struct irq_domain *parent = dev_get_msi_domain(&pdev->dev);

	return parent && irq_domain_is_msi_parent(parent) && smartio_msi_parent_is_known(parent) ?
	       parent : NULL;
}

/* Whether there can be any, for @pdev or for the peer behind it. */
bool ntb_map_vectors_are_possible(struct pci_dev *pdev)
{
	return known_parent(pdev);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_vectors_are_possible, SMARTIO_NS);

/* Whether each also keeps its message for life, as ntb_map_vector_alloc() needs. */
bool ntb_map_vectors_are_constant(struct pci_dev *pdev)
{
	return known_parent(pdev) && smartio_msi_parent_remaps(known_parent(pdev));
}
EXPORT_SYMBOL_NS_GPL(ntb_map_vectors_are_constant, SMARTIO_NS);

static int add_domain(struct ntb_map_vectors *vectors)
{
	static atomic_t serial;
	struct fwnode_handle *fwnode;

	fwnode = irq_domain_alloc_named_id_fwnode(smartio_msi_chip.name,
						  atomic_inc_return(&serial));
	if (!fwnode)
		return -ENOMEM;
	vectors->domain = irq_domain_create_hierarchy(known_parent(vectors->pdev), 0, 0, fwnode,
						      &vectors_domain_ops, &vectors->source);
	if (vectors->domain)
		return 0;
	irq_domain_free_fwnode(fwnode);
	return -ENOMEM;
}

static int create(struct pci_dev *pdev, u8 devfn, struct ntb_map_vectors **result)
{
	struct ntb_map_vectors *vectors __free(kfree) = kzalloc(sizeof(*vectors), GFP_KERNEL);
	int err;

	if (!vectors)
		return -ENOMEM;
	if (!known_parent(pdev))
		return -EOPNOTSUPP;
	vectors->pdev = pdev;
	err = smartio_msi_source_init(&vectors->source, pdev, devfn) ?: add_domain(vectors);
	if (err)
		return err;
	pci_dev_get(pdev);
	*result = no_free_ptr(vectors);
	return 0;
}

/* For a function of this node, which has MSI-X enabled. */
int ntb_map_vectors_of_device(struct pci_dev *pdev, struct ntb_map_vectors **vectors)
{
	return create(pdev, pdev->devfn, vectors);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_vectors_of_device, SMARTIO_NS);

/* For the requester that @peer has admitted as @entry; see ntb_map_entry_of(). */
int ntb_map_vectors_of_peer(struct ntb_map_peer *peer, u8 entry, struct ntb_map_vectors **vectors)
{
	int devfn = ntb_map_proxy_of(peer, entry);

	return devfn < 0 ? devfn : create(peer->ntb, devfn, vectors);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_vectors_of_peer, SMARTIO_NS);

/* No vector is left, nor a shadow's domain. Harmless on NULL. */
void ntb_map_vectors_free(struct ntb_map_vectors **pointer)
{
	struct ntb_map_vectors *vectors = *pointer;
	struct fwnode_handle *fwnode;

	if (!vectors)
		return;
	fwnode = vectors->domain->fwnode;
	irq_domain_remove(vectors->domain);
	irq_domain_free_fwnode(fwnode);
	pci_dev_put(vectors->pdev);
	kfree(vectors);
	*pointer = NULL;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_vectors_free, SMARTIO_NS);

/* Return an IRQ for irq_dispose_mapping() to free, and in @msg the message that raises it. */
int ntb_map_vector_alloc(struct ntb_map_vectors *vectors, struct msi_msg *msg)
{
	return smartio_msi_source_alloc_bare(vectors->domain, dev_to_node(&vectors->pdev->dev),
					     msg);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_vector_alloc, SMARTIO_NS);

/* Not in compose, which x86 bypasses when it moves an interrupt that is not remapped. */
static void write_moved_msg(struct irq_data *data, struct msi_msg *msg)
{
	struct ntb_map_vectors *vectors = vectors_of(data->domain->parent);
	struct msi_msg moved = *msg;

	/* An address of zero deactivates the vector. */
	if (msg->address_lo) {
		moved.address_hi = upper_32_bits(vectors->msi_device_addr);
		moved.address_lo = lower_32_bits(vectors->msi_device_addr) +
				   msg->address_lo % WIRE_MSI_WINDOW_SIZE;
	}
	vectors->write_msg(data, &moved);
}

static bool init_dev_msi_info(struct device *dev, struct irq_domain *domain,
			      struct irq_domain *real_parent, struct msi_domain_info *info)
{
	struct irq_domain *parent = domain->parent;

	/* It accepts only itself as the real parent. */
	if (!parent->msi_parent_ops->init_dev_msi_info(dev, parent, parent, info))
		return false;

	smartio_msi_source_adopt(info);
	vectors_of(domain)->write_msg = info->chip->irq_write_msi_msg;
	info->chip->irq_write_msi_msg = write_moved_msg;
	return true;
}

/*
 * Make them the MSI parent of one shadow, which finds the MSI window at @msi_device_addr. It gets
 * no new vector while *@closed is true.
 */
struct irq_domain *ntb_map_vectors_for_shadow(struct ntb_map_vectors *vectors, u64 msi_device_addr,
					      const bool *closed)
{
	struct irq_domain *domain = vectors->domain;

	vectors->msi_device_addr = msi_device_addr;
	vectors->closed = closed;

	/* The parent's flags offer multi-message MSI only where it can be delivered. */
	vectors->parent_ops.supported_flags = domain->parent->msi_parent_ops->supported_flags;
	vectors->parent_ops.prefix = "NTB-";
	vectors->parent_ops.init_dev_msi_info = init_dev_msi_info;
	domain->msi_parent_ops = &vectors->parent_ops;
	domain->flags |= IRQ_DOMAIN_FLAG_MSI_PARENT;
	return domain;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_vectors_for_shadow, SMARTIO_NS);
