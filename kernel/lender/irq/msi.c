// SPDX-License-Identifier: GPL-2.0
/*
 * The lender's end of the MSI relay. Each vector is an interrupt of this node,
 * whose remapping entry accepts only that function; its handler signals the
 * borrower. The borrower's PCI core goes on masking and enabling the vectors in
 * the real device, and writes them there with the message that it is given here.
 */
#include <linux/interrupt.h>
#include <linux/msi.h>
#include <linux/slab.h>

#include "config/config.h"
#include "irq/irq.h"

struct lender_vector {
	struct list_head node;
	struct lender_function *function;
	struct ntb_map_peer *peer;
	struct msi_map map;
	u16 signal;
};

static irqreturn_t vector_interrupt(int irq, void *data)
{
	struct lender_vector *vector = data;

	atomic_long_inc(&vector->function->relayed_interrupts);
	ntb_map_signal_relay(vector->peer, vector->signal, vector->function->pdev);
	return IRQ_HANDLED;
}

/* Without remapping, a message changes with its affinity, and any device can forge it. */
int lender_msi_check(struct lender_offer *offer, struct smartio_error *error)
{
	if (msi_device_has_isolated_msi(&offer->functions[0]->pdev->dev))
		return 0;
	return smartio_fail(error, -EOPNOTSUPP, LENDER_CANNOT_RELAY);
}

static struct lender_vector *vector_find(struct lender_function *function, int index)
{
	struct lender_vector *vector;

	lockdep_assert_held(&function->msi_lock);
	list_for_each_entry(vector, &function->vectors, node)
		if (vector->map.index == index)
			return vector;
	return NULL;
}

/*
 * Enabling MSI-X allocates entry 0, which then stays for as long as any other. Where entries
 * cannot be added later, as on the ITS of older kernels, it allocates them all.
 */
static int vector_alloc(struct lender_function *function, const struct wire_vector *body,
			struct msi_map *map)
{
	struct pci_dev *pdev = function->pdev;
	bool one_by_one = !body->msi_count && pci_msix_can_alloc_dyn(pdev);
	int count, err;

	if (list_empty(&function->vectors)) {
		count = body->msi_count ?: one_by_one ? 1 : max(pci_msix_vec_count(pdev), 1);
		err = pci_alloc_irq_vectors(pdev, count, count,
					    body->msi_count ? PCI_IRQ_MSI : PCI_IRQ_MSIX);
		if (err < 0)
			return err;
	}
	if (body->msi_count ? !pdev->msi_enabled : !pdev->msix_enabled)
		return -EINVAL;

	map->index = le16_to_cpu(body->index);
	if (!one_by_one || !map->index) {
		map->virq = pci_irq_vector(pdev, map->index);
		return min(map->virq, 0);
	}
	if (map->index >= pci_msix_vec_count(pdev))
		return -EINVAL;
	*map = pci_msix_alloc_irq_at(pdev, map->index, NULL);
	return min(map->index, 0);
}

static bool restore_intx(struct lender_function *function, u64 unused)
{
	if (!function->resetting)
		filter_hold_intx(&function->filter, function->filter.intx_held);
	return true;
}

static void vector_free(struct lender_function *function, struct msi_map map)
{
	if (function->pdev->msix_enabled && map.index > 0 && map.virq > 0 &&
	    pci_msix_can_alloc_dyn(function->pdev))
		pci_msix_free_irq(function->pdev, map);
	if (!list_empty(&function->vectors))
		return;

	/* This enables INTx, whatever the borrower wants. */
	pci_free_irq_vectors(function->pdev);
	lender_config_run(function, restore_intx, 0);
}

static void tell_message(struct lender_loan *loan, const struct lender_vector *vector)
{
	struct wire_msi_message body = {
		.loan = cpu_to_le64(loan->core.id),
		.signal = cpu_to_le16(vector->signal),
	};
	struct msi_msg msg;
	u64 device_addr;

	get_cached_msi_msg(vector->map.virq, &msg);
	device_addr = (u64)msg.address_hi << 32 | msg.address_lo;
	lender_config_follow_relay(vector->function, ALIGN_DOWN(device_addr, WIRE_MSI_WINDOW_SIZE));
	body.device_addr = cpu_to_le64(device_addr);
	body.data = cpu_to_le32(msg.data);
	ntb_map_send(loan->core.peer, WIRE_SERVICE_BORROWER, WIRE_MESSAGE, &body, sizeof(body));
}

int lender_msi_add(struct lender_loan *loan, const struct wire_vector *body,
		   struct smartio_error *error)
{
	struct lender_function *function = lender_function_by_devfn(loan->offer, body->devfn);
	struct lender_vector *vector;
	int err;

	lockdep_assert_held(&lender_lock);
	if (!function || !loan->relayed || le16_to_cpu(body->signal) >= WIRE_SIGNALS)
		return -EPROTO;

	guard(mutex)(&function->msi_lock);
	if (vector_find(function, le16_to_cpu(body->index)))
		return -EPROTO;
	vector = kzalloc(sizeof(*vector), GFP_KERNEL);
	if (!vector)
		return -ENOMEM;
	vector->function = function;
	vector->peer = loan->core.peer;
	vector->signal = le16_to_cpu(body->signal);

	err = vector_alloc(function, body, &vector->map) ?:
	      request_irq(vector->map.virq, vector_interrupt, 0, KBUILD_MODNAME, vector);
	if (err) {
		vector_free(function, vector->map);
		kfree(vector);
		return smartio_fail(error, err, LENDER_NO_VECTOR, -err);
	}
	list_add(&vector->node, &function->vectors);
	tell_message(loan, vector);
	return 0;
}

static void vector_remove(struct lender_vector *vector)
{
	free_irq(vector->map.virq, vector);
	list_del(&vector->node);
	vector_free(vector->function, vector->map);
	kfree(vector);
}

int lender_msi_del(struct lender_loan *loan, const struct wire_vector *body)
{
	struct lender_function *function = lender_function_by_devfn(loan->offer, body->devfn);
	struct lender_vector *vector;

	if (!function)
		return -EPROTO;

	guard(mutex)(&function->msi_lock);
	vector = vector_find(function, le16_to_cpu(body->index));
	if (!vector)
		return -EPROTO;
	vector_remove(vector);
	return 0;
}

void lender_msi_stop(struct lender_function *function)
{
	struct lender_vector *vector, *next;

	guard(mutex)(&function->msi_lock);
	list_for_each_entry_safe(vector, next, &function->vectors, node)
		vector_remove(vector);
}
