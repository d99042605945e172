// SPDX-License-Identifier: GPL-2.0
/* The vectors of a client that has no MSI window. They are this node's, and raise its signals. */
#include <linux/interrupt.h>
#include <linux/irqdomain.h>
#include <linux/slab.h>

#include "manager/manager.h"

struct relay {
	struct pci_dev *pdev;
	struct ntb_map_peer *peer;
	int irq;
	u32 signal;
};

static irqreturn_t relay_interrupt(int irq, void *data)
{
	struct relay *relay = data;

	ntb_map_signal_relay(relay->peer, relay->signal, relay->pdev);
	return IRQ_HANDLED;
}

/* Gives in @msi what the drive is to write. */
int controller_relay_add(struct controller *controller, const struct queue_place *place,
			 struct msi_msg *msi)
{
	struct relay *relay __free(kfree) = kzalloc(sizeof(*relay), GFP_KERNEL);
	int err;

	if (!relay || xa_reserve(&controller->relays, place->id, GFP_KERNEL))
		return -ENOMEM;
	relay->pdev = controller->admin.pdev;
	relay->peer = place->relay_to;
	relay->signal = place->msi.data;
	err = controller->relay_vectors ? 0 :
	      ntb_map_vectors_of_device(relay->pdev, &controller->relay_vectors);
	relay->irq = err ?: ntb_map_vector_alloc(controller->relay_vectors, msi);
	if (relay->irq < 0)
		return relay->irq;

	err = request_irq(relay->irq, relay_interrupt, 0, "snvme-relay", relay);
	if (err) {
		irq_dispose_mapping(relay->irq);
		return err;
	}
	ntb_map_peer_get(relay->peer);
	xa_store(&controller->relays, place->id, no_free_ptr(relay), GFP_KERNEL);
	return 0;
}

/* Harmless for a queue that has none. */
void controller_relay_del(struct controller *controller, u16 id)
{
	struct relay *relay = xa_erase(&controller->relays, id);

	if (!relay)
		return;
	free_irq(relay->irq, relay);
	irq_dispose_mapping(relay->irq);
	ntb_map_peer_put(relay->peer);
	kfree(relay);
}
