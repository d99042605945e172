// SPDX-License-Identifier: GPL-2.0
/*
 * MSIs that a borrowed device writes straight to this node. They arrive through
 * the MSI window, under the NTB's requester ID. So vectors are allocated in the
 * NTB's name, and each message's address is moved to where the device finds
 * that window.
 */
#include <linux/irq.h>
#include <linux/irqdomain.h>
#include <linux/module.h>
#include <smartio/arch.h>

#include "irq/irq.h"

static bool allow_unsafe_interrupts;
module_param(allow_unsafe_interrupts, bool, 0644);
MODULE_PARM_DESC(allow_unsafe_interrupts,
		 "Borrow without interrupt remapping, although a lender can then raise any interrupt here");

int shadow_msi_check(struct ntb_map_peer *peer, struct smartio_error *error)
{
	struct irq_domain *parent = dev_get_msi_domain(&peer->ntb->dev);

	if (!peer->takes_msis)
		return smartio_fail(error, -EOPNOTSUPP, NO_MSI_WINDOW);
	if (!parent || !irq_domain_is_msi_parent(parent) || !smartio_msi_parent_is_known(parent))
		return smartio_fail(error, -EOPNOTSUPP, MSI_UNSUPPORTED);

	/* A peer that reaches all memory gains nothing by an interrupt. */
	if (!msi_device_has_isolated_msi(&peer->ntb->dev) && !peer->physical &&
	    !READ_ONCE(allow_unsafe_interrupts))
		return smartio_fail(error, -EPERM, BORROWER_UNREMAPPED);
	return 0;
}

/* Not in compose, which x86 bypasses when it moves an interrupt that is not remapped. */
static void shadow_write_msg(struct irq_data *data, struct msi_msg *msg)
{
	struct borrower_loan *loan = data->domain->parent->host_data;
	struct msi_msg moved = *msg;

	/* An address of zero deactivates the vector. */
	if (msg->address_lo) {
		moved.address_hi = upper_32_bits(loan->description.msi_device_addr);
		moved.address_lo = lower_32_bits(loan->description.msi_device_addr) +
				   msg->address_lo % WIRE_MSI_WINDOW_SIZE;
	}
	loan->msi.write_msg(data, &moved);
}

static bool shadow_init_dev_msi_info(struct device *dev, struct irq_domain *domain,
				     struct irq_domain *real_parent, struct msi_domain_info *info)
{
	struct irq_domain *parent = domain->parent;
	struct borrower_loan *loan = domain->host_data;

	/* x86 accepts only its own domains as the real parent. */
	if (!parent->msi_parent_ops->init_dev_msi_info(dev, parent, parent, info))
		return false;

	loan->msi.write_msg = info->chip->irq_write_msi_msg;
	info->chip->irq_write_msi_msg = shadow_write_msg;
	return true;
}

static struct irq_chip shadow_msi_chip = {
	.name = "NTB-MSI",
	.irq_ack = irq_chip_ack_parent,
	.irq_retrigger = irq_chip_retrigger_hierarchy,
	.irq_set_affinity = irq_chip_set_affinity_parent,
	.flags = IRQCHIP_SKIP_SET_WAKE,
};

static int shadow_msi_alloc(struct irq_domain *domain, unsigned int virq, unsigned int count,
			    void *arg)
{
	msi_alloc_info_t info = *(msi_alloc_info_t *)arg;
	struct borrower_loan *loan = domain->host_data;
	unsigned int i;
	int err;

	if (READ_ONCE(loan->dead))
		return -ENODEV;

	/* Remapping drivers take the requester from the descriptor, and do not keep it. */
	info.desc = &loan->msi.requester;
	err = irq_domain_alloc_irqs_parent(domain, virq, count, &info);
	if (err)
		return err;

	for (i = 0; i < count; i++)
		irq_domain_set_hwirq_and_chip(domain, virq + i, virq + i, &shadow_msi_chip, NULL);
	return 0;
}

static const struct irq_domain_ops shadow_msi_domain_ops = {
	.alloc = shadow_msi_alloc,
	.free = irq_domain_free_irqs_common,
};

static struct irq_domain *create_direct(struct borrower_loan *loan, struct fwnode_handle *fwnode)
{
	struct irq_domain *parent = dev_get_msi_domain(loan->msi.requester.dev), *domain;
	struct shadow_msi *msi = &loan->msi;

	domain = irq_domain_create_hierarchy(parent, IRQ_DOMAIN_FLAG_MSI_PARENT, 0, fwnode,
					     &shadow_msi_domain_ops, loan);
	if (!domain)
		return NULL;

	/* The parent's flags offer multi-message MSI only where it can be delivered. */
	msi->parent_ops.supported_flags = parent->msi_parent_ops->supported_flags;
	msi->parent_ops.prefix = "NTB-";
	msi->parent_ops.init_dev_msi_info = shadow_init_dev_msi_info;
	domain->msi_parent_ops = &msi->parent_ops;
	return domain;
}

static struct irq_domain *create_domain(struct borrower_loan *loan, bool relayed)
{
	struct fwnode_handle *fwnode;
	struct irq_domain *domain;

	fwnode = irq_domain_alloc_named_id_fwnode(relayed ? "NTB-relay" : "NTB-MSI", loan->core.id);
	if (!fwnode)
		return NULL;
	domain = relayed ? shadow_relay_create(loan, fwnode) : create_direct(loan, fwnode);
	if (!domain)
		irq_domain_free_fwnode(fwnode);
	return domain;
}

/* Whether nobody has chosen its kind of interrupts, and user space can have it. */
static bool changes_over(const struct borrower_loan *loan)
{
	return !loan->core.shared && !loan->terms.relayed && !loan->terms.chose_direct &&
	       !loan->description.fixed && !loan->core.peer->physical;
}

/* Direct MSIs arrive under the ID of @requester: the NTB, or a drive that this node shares. */
int shadow_msi_create(struct borrower_loan *loan, struct pci_dev *requester,
		      struct smartio_error *error)
{
	struct irq_domain *parent = dev_get_msi_domain(&requester->dev);
	int err;

	/* A shared loan's link may change, and with it the kind of its interrupts. */
	if (loan->core.shared)
		WRITE_ONCE(loan->msi.relayed, loan->core.peer && !loan->core.peer->takes_msis);
	if (loan->core.shared && loan->msi.relayed)
		return 0;

	/*
	 * Remapping keeps a message the same for life, so its lender can write it
	 * into the drive.
	 */
	if (loan->core.shared &&
	    (!parent || !smartio_msi_parent_is_known(parent) || !smartio_msi_parent_remaps(parent)))
		return smartio_fail(error, -EOPNOTSUPP, SHARED_UNREMAPPED);

	err = loan->terms.relayed || !loan->core.peer ? 0 :
	      ntb_map_msi_open(loan->core.peer, error);
	if (err)
		return err;
	loan->msi.requester.dev = &requester->dev;
	loan->msi.domain = create_domain(loan, loan->terms.relayed);
	if (!loan->msi.domain || !changes_over(loan))
		return loan->msi.domain ? 0 : -ENOMEM;
	loan->msi.relay = create_domain(loan, true);
	return loan->msi.relay ? 0 : -ENOMEM;
}

/*
 * A shadow has no vectors between drivers. VFIO wants isolation of every function in the group,
 * so only a driver that leaves its DMA to the kernel gets direct ones.
 */
void shadow_msi_choose(struct borrower_loan *loan, struct device *dev, bool for_kernel)
{
	if (loan->msi.relay)
		dev_set_msi_domain(dev, for_kernel ? loan->msi.domain : loan->msi.relay);
}

/* Return an IRQ that belongs to no device of this node, and in @msg the message that raises it. */
int shadow_msi_alloc_bare(struct borrower_loan *loan, struct msi_msg *msg)
{
	msi_alloc_info_t info = {};
	struct irq_data *remapping;
	int irq;

	smartio_msi_info_set_msix(&info);
	irq = irq_domain_alloc_irqs(loan->msi.domain, 1, dev_to_node(loan->msi.requester.dev),
				    &info);
	if (irq < 0)
		return irq;
	irq_set_chip_and_handler_name(irq, &shadow_msi_chip, handle_edge_irq, "edge");
	remapping = irq_domain_get_irq_data(loan->msi.domain->parent, irq);
	remapping->chip->irq_compose_msi_msg(remapping, msg);
	return irq;
}

static void destroy_domain(struct irq_domain **domain)
{
	struct fwnode_handle *fwnode;

	if (!*domain)
		return;
	fwnode = (*domain)->fwnode;
	irq_domain_remove(*domain);
	irq_domain_free_fwnode(fwnode);
	*domain = NULL;
}

/* After the bus, whose devices' domains are children of these. */
void shadow_msi_destroy(struct borrower_loan *loan)
{
	destroy_domain(&loan->msi.relay);
	destroy_domain(&loan->msi.domain);
}
