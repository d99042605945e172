// SPDX-License-Identifier: GPL-2.0
/*
 * The borrower's end of the MSI relay. The device interrupts its lender, which
 * raises one of this link's signals. The device cannot choose which, so unlike
 * direct MSIs these are isolated from those of other loans.
 */
#include <linux/irq.h>
#include <linux/irqdomain.h>
#include <linux/slab.h>

#include "irq/irq.h"
#include "pci/pci.h"

struct relay_vector {
	struct list_head node;		/* in the loan's vectors; changed under both its locks */
	struct ntb_map_signal signal;
	struct shadow_function *function;
	struct wire_vector wire;
	struct msi_msg msg;		/* the lender's */
	struct msi_desc *desc;
	unsigned int irq;
	bool granted;
};

static void relay_signal(struct ntb_map_signal *signal)
{
	struct relay_vector *vector = container_of(signal, struct relay_vector, signal);

	if (!smp_load_acquire(&vector->granted)) /* pairs with vector_alloc() */
		return;
	atomic_long_inc(&vector->function->relayed_interrupts);
	generic_handle_irq(vector->irq);
}

/* It comes before the reply to the request for its vector. */
int shadow_relay_receive(struct borrower_loan *loan, const struct wire_msi_message *body)
{
	struct relay_vector *vector;

	lockdep_assert_held(&borrower_lock);
	list_for_each_entry(vector, &loan->msi.vectors, node) {
		if (vector->wire.signal != body->signal)
			continue;
		vector->msg.address_lo = lower_32_bits(le64_to_cpu(body->device_addr));
		vector->msg.address_hi = upper_32_bits(le64_to_cpu(body->device_addr));
		vector->msg.data = le32_to_cpu(body->data);
		return 0;
	}
	return -EPROTO;
}

static void relay_compose_msg(struct irq_data *data, struct msi_msg *msg)
{
	struct relay_vector *vector = irq_data_get_irq_chip_data(data);

	*msg = vector->msg;
}

static void relay_ack(struct irq_data *data)
{
}

static const struct irq_chip relay_chip = {
	.name = "NTB-relay",
	.irq_compose_msi_msg = relay_compose_msg,
};

static int call_lender(struct relay_vector *vector, u8 type, struct smartio_error *error)
{
	return ntb_map_call(vector->function->loan->core.peer, WIRE_SERVICE_LENDER, type,
			    &vector->wire, sizeof(vector->wire), error);
}

static void vector_free(struct relay_vector *vector)
{
	struct smartio_error error = {};

	lockdep_assert_held(&vector->function->loan->call_lock);

	/* The signal is reused only when the lender has stopped raising it, or the link is down. */
	if (xchg(&vector->granted, false) && !READ_ONCE(vector->function->loan->slice.suspended) &&
	    !READ_ONCE(vector->function->loan->end_reason))
		call_lender(vector, WIRE_VECTOR_DEL, &error);
	scoped_guard(mutex, &borrower_lock)
		list_del(&vector->node);
	ntb_map_signal_free(&vector->signal);
	kfree(vector);
}

static int vector_alloc(struct irq_domain *domain, unsigned int irq, struct msi_desc *desc,
			unsigned int index)
{
	struct relay_vector *vector = kzalloc(sizeof(*vector), GFP_KERNEL);
	struct borrower_loan *loan = domain->host_data;
	struct smartio_error error = {};
	int err;

	if (!vector)
		return -ENOMEM;
	INIT_LIST_HEAD(&vector->node);
	vector->function = shadow_function_of(desc->dev);
	vector->desc = desc;
	vector->irq = irq;
	vector->signal.handler = relay_signal;

	guard(mutex)(&loan->call_lock);
	if (READ_ONCE(loan->dead))
		err = smartio_fail(&error, -ENODEV, SUSPENDED);
	else if (!loan->msi.relayed)
		err = -EPERM;
	else
		err = ntb_map_signal_alloc(loan->core.peer, &vector->signal);
	if (!err) {
		vector->wire = (struct wire_vector) {
			.loan = cpu_to_le64(loan->core.id),
			.devfn = vector->function->described->devfn,
			.msi_count = desc->pci.msi_attrib.is_msix ? 0 : desc->nvec_used,
			.index = cpu_to_le16(index),
			.signal = cpu_to_le16(vector->signal.number),
		};
		scoped_guard(mutex, &borrower_lock)
			list_add_tail(&vector->node, &loan->msi.vectors);
		err = call_lender(vector, WIRE_VECTOR_ADD, &error);
	}
	if (err) {
		loan_complain(loan, "vector %u cannot be relayed: %s", index,
			      smartio_why(&error, err));
		vector_free(vector);
		return err == -EBUSY ? -ENOSPC : err;
	}

	irq_domain_set_hwirq_and_chip(domain, irq, irq, &relay_chip, vector);
	smp_store_release(&vector->granted, true); /* after its message is in place */
	return 0;
}

static void relay_free(struct irq_domain *domain, unsigned int irq, unsigned int count)
{
	struct borrower_loan *loan = domain->host_data;
	struct irq_data *data;

	guard(mutex)(&loan->call_lock);
	while (count--) {
		data = irq_domain_get_irq_data(domain, irq + count);
		vector_free(irq_data_get_irq_chip_data(data));
		irq_domain_reset_irq_data(data);
	}
}

/* Each vector gets a new message. Restoring the function's MSI state writes that to it. */
int shadow_relay_restate(struct borrower_loan *loan, struct smartio_error *error)
{
	struct relay_vector *vector;
	int err;

	lockdep_assert_held(&loan->call_lock);
	list_for_each_entry(vector, &loan->msi.vectors, node) {
		err = call_lender(vector, WIRE_VECTOR_ADD, error);
		if (err)
			return err;
		if (le16_to_cpu(vector->wire.index) == vector->desc->msi_index)
			vector->desc->msg = vector->msg;
	}
	return 0;
}

static int relay_alloc(struct irq_domain *domain, unsigned int irq, unsigned int count, void *arg)
{
	struct msi_desc *desc = ((msi_alloc_info_t *)arg)->desc;
	unsigned int i;
	int err;

	for (i = 0; i < count; i++) {
		err = vector_alloc(domain, irq + i, desc, desc->msi_index + i);
		if (err) {
			relay_free(domain, irq, i);
			return err;
		}
	}
	return 0;
}

static const struct irq_domain_ops relay_domain_ops = {
	.alloc = relay_alloc,
	.free = relay_free,
};

/* The handlers run where the NTB's doorbell does, so there is no affinity. */
static bool relay_init_dev_msi_info(struct device *dev, struct irq_domain *domain,
				    struct irq_domain *real_parent, struct msi_domain_info *info)
{
	info->flags &= domain->msi_parent_ops->supported_flags;
	info->flags |= MSI_FLAG_USE_DEF_DOM_OPS | MSI_FLAG_USE_DEF_CHIP_OPS | MSI_FLAG_NO_AFFINITY;
	info->chip->irq_ack = relay_ack;
	info->chip->flags |= IRQCHIP_SKIP_SET_WAKE;
	info->handler = handle_edge_irq;
	info->handler_name = "edge";
	return true;
}

static const struct msi_parent_ops relay_parent_ops = {
	.supported_flags = (MSI_GENERIC_FLAGS_MASK & ~MSI_FLAG_MUST_REACTIVATE) |
			   MSI_FLAG_MULTI_PCI_MSI | MSI_FLAG_PCI_MSIX | MSI_FLAG_PCI_MSIX_ALLOC_DYN,
	.prefix = "NTB-relay-",
	.init_dev_msi_info = relay_init_dev_msi_info,
};

struct irq_domain *shadow_relay_create(struct borrower_loan *loan, struct fwnode_handle *fwnode)
{
	struct irq_domain *domain;

	domain = irq_domain_create_hierarchy(NULL, IRQ_DOMAIN_FLAG_MSI_PARENT |
					     IRQ_DOMAIN_FLAG_ISOLATED_MSI, 0, fwnode,
					     &relay_domain_ops, loan);
	if (domain)
		domain->msi_parent_ops = &relay_parent_ops;
	return domain;
}
