// SPDX-License-Identifier: GPL-2.0
/* Which MSIs a loan's shadows get: direct ones, or relayed ones. */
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
	int err = ntb_map_msi_check(peer, error);

	if (err)
		return err;
	if (!ntb_map_vectors_are_possible(peer->ntb))
		return smartio_fail(error, -EOPNOTSUPP, MSI_UNSUPPORTED);

	/* A peer that reaches all memory gains nothing by an interrupt. */
	if (!msi_device_has_isolated_msi(&peer->ntb->dev) && !peer->physical &&
	    !READ_ONCE(allow_unsafe_interrupts))
		return smartio_fail(error, -EPERM, BORROWER_UNREMAPPED);
	return 0;
}

static int create_direct(struct shadow_function *function)
{
	struct borrower_loan *loan = function->loan;
	int err;

	err = ntb_map_vectors_of_peer(loan->core.peer, function->described->entry,
				      &function->vectors);
	if (!err)
		function->msi_domain = ntb_map_vectors_for_shadow(function->vectors,
								  loan->description.msi_device_addr,
								  &loan->dead);
	return err;
}

static int create_relay(struct borrower_loan *loan)
{
	struct fwnode_handle *fwnode = irq_domain_alloc_named_id_fwnode("NTB-relay", loan->core.id);

	if (!fwnode)
		return -ENOMEM;
	loan->msi.relay = shadow_relay_create(loan, fwnode);
	if (loan->msi.relay)
		return 0;
	irq_domain_free_fwnode(fwnode);
	return -ENOMEM;
}

int shadow_msi_create(struct borrower_loan *loan, struct smartio_error *error)
{
	struct shadow_function *function;
	int err;

	if (loan->terms.relayed)
		return create_relay(loan);

	err = ntb_map_msi_open(loan->core.peer, error);
	for_each_shadow(function, loan)
		err = err ?: create_direct(function);

	/* If nobody has chosen its kind of interrupts, and user space can have it. */
	loan->msi.changes_over = !loan->terms.chose_direct && !loan->description.fixed &&
				 !loan->core.peer->physical;
	return err ?: loan->msi.changes_over ? create_relay(loan) : 0;
}

/*
 * A shadow has no vectors between drivers. VFIO wants isolation of every function in the group,
 * so only a driver that leaves its DMA to the kernel gets direct ones.
 */
struct irq_domain *shadow_msi_domain(struct shadow_function *function, bool for_kernel)
{
	struct irq_domain *relay = function->loan->msi.relay;

	return function->msi_domain && (for_kernel || !relay) ? function->msi_domain : relay;
}

/* After the bus, whose devices' domains are children of these. */
void shadow_msi_destroy(struct borrower_loan *loan)
{
	struct shadow_function *function;
	struct fwnode_handle *fwnode;

	for_each_shadow(function, loan)
		ntb_map_vectors_free(&function->vectors);
	if (!loan->msi.relay)
		return;
	fwnode = loan->msi.relay->fwnode;
	irq_domain_remove(loan->msi.relay);
	irq_domain_free_fwnode(fwnode);
	loan->msi.relay = NULL;
}
