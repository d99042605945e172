// SPDX-License-Identifier: GPL-2.0
/* The IRQs of a shared loan, which belong to no device of this node. */
#include <linux/irq.h>
#include <linux/slab.h>

#include "irq/irq.h"

struct bare_signal {
	struct ntb_map_signal signal;
	unsigned int irq;
};

static void relayed_mask(struct irq_data *data)
{
}

static const struct irq_chip relayed_chip = {
	.name = "NTB-relay",
	.irq_mask = relayed_mask,
	.irq_unmask = relayed_mask,
	.flags = IRQCHIP_SKIP_SET_WAKE,
};

static void bare_handler(struct ntb_map_signal *signal)
{
	generic_handle_irq(container_of(signal, struct bare_signal, signal)->irq);
}

static int alloc_relayed(struct ntb_map_peer *peer, struct msi_msg *msg)
{
	struct bare_signal *bare __free(kfree) = kzalloc(sizeof(*bare), GFP_KERNEL);
	int irq, err;

	/* Not owned by this module: the loan already pins it. */
	irq = bare ? __irq_alloc_descs(-1, 1, 1, dev_to_node(&peer->ntb->dev), NULL, NULL) :
		     -ENOMEM;
	if (irq < 0)
		return irq;
	irq_set_chip_and_handler_name(irq, &relayed_chip, handle_simple_irq, "edge");
	irq_modify_status(irq, IRQ_NOREQUEST, IRQ_NOPROBE);

	bare->irq = irq;
	bare->signal.handler = bare_handler;
	err = ntb_map_signal_alloc(peer, &bare->signal);
	if (err) {
		irq_free_desc(irq);
		return err;
	}
	*msg = (struct msi_msg) { .data = bare->signal.number };
	irq_set_chip_data(irq, no_free_ptr(bare));
	return irq;
}

/* For a drive that this node shares, @own, or else for the link that the loan has now. */
int shadow_bare_prepare(struct borrower_loan *loan, struct pci_dev *own,
			struct smartio_error *error)
{
	struct ntb_map_peer *peer = loan->core.peer;

	WRITE_ONCE(loan->msi.relayed, !own && !peer->takes_msis);
	if (loan->msi.relayed)
		return 0;
	if (!ntb_map_vectors_are_constant(own ?: peer->ntb))
		return smartio_fail(error, -EOPNOTSUPP, SHARED_UNREMAPPED);
	return own ? ntb_map_vectors_of_device(own, &loan->msi.shared) :
		     ntb_map_msi_open(peer, error);
}

/* Return an IRQ, and in @msg the message that raises it. A relayed one has its signal as data. */
int shadow_bare_alloc(struct borrower_loan *loan, struct msi_msg *msg)
{
	int err;

	if (loan->msi.relayed)
		return alloc_relayed(loan->core.peer, msg);
	if (READ_ONCE(loan->dead))
		return -ENODEV;
	err = loan->msi.shared ? 0 :
	      ntb_map_vectors_of_peer(loan->core.peer, loan->shared.entry, &loan->msi.shared);
	return err ?: ntb_map_vector_alloc(loan->msi.shared, msg);
}

void shadow_bare_free(int irq)
{
	struct bare_signal *bare = irq_get_chip_data(irq);

	if (irq_get_chip(irq) != &relayed_chip) {
		irq_dispose_mapping(irq);
		return;
	}
	ntb_map_signal_free(&bare->signal);
	irq_free_desc(irq);
	kfree(bare);
}
