// SPDX-License-Identifier: GPL-2.0
/* A shared loan. It has no shadow: a driver makes disks, with the loan's slice and vectors. */
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/platform_device.h>

#include "iommu/iommu.h"
#include "irq/irq.h"
#include "loan/life.h"

static const struct smartio_client_ops *client_ops;

void smartio_client_register(const struct smartio_client_ops *ops)
{
	guard(mutex)(&borrower_lock);
	client_ops = ops;
}
EXPORT_SYMBOL_NS_GPL(smartio_client_register, SMARTIO_NS);

int smartio_catalog_add_own(const struct wire_offer *offer)
{
	guard(mutex)(&borrower_lock);
	return catalog_offer(NULL, offer);
}
EXPORT_SYMBOL_NS_GPL(smartio_catalog_add_own, SMARTIO_NS);

void smartio_catalog_del_own(u64 address)
{
	guard(mutex)(&borrower_lock);
	catalog_withdraw(NULL, address);
}
EXPORT_SYMBOL_NS_GPL(smartio_catalog_del_own, SMARTIO_NS);

static struct borrower_loan *loan_of(struct smartio_shared_loan *shared)
{
	return container_of(shared, struct borrower_loan, shared);
}

/* For another node's drive: take a slice of the DMA window's size, and prepare for interrupts. */
int smartio_shared_prepare(struct smartio_shared_loan *shared, u64 *window_offset,
			   struct smartio_error *error)
{
	struct borrower_loan *loan = loan_of(shared);
	int err;

	if (loan->core.peer->physical)
		return smartio_fail(error, -EOPNOTSUPP, SHARED_NO_IOMMU);
	err = slice_alloc(loan, shared->dma_window, error);
	*window_offset = loan->slice.range.window_offset;
	return err ?: shadow_bare_prepare(loan, NULL, error);
}
EXPORT_SYMBOL_NS_GPL(smartio_shared_prepare, SMARTIO_NS);

/*
 * Make @dma_dev, whose slice the drive finds at @device_addr. This node's own drive,
 * @own, needs no window: the slice lies in its domain, until smartio_shared_ended().
 */
int smartio_shared_attach(struct smartio_shared_loan *shared, u64 device_addr, struct pci_dev *own,
			  struct iommu_domain *own_domain, struct smartio_error *error)
{
	struct borrower_loan *loan = loan_of(shared);
	int err = own ? shadow_bare_prepare(loan, own, error) : 0;
	struct platform_device *pdev;

	if (err)
		return err;
	loan->slice.device_addr = device_addr;
	if (own)
		loan->slice.range = (struct ntb_map_range) {
			.size = shared->dma_window, .domain = own_domain, .iova = device_addr,
		};

	pdev = platform_device_alloc("smartio-dma", PLATFORM_DEVID_AUTO);
	if (!pdev)
		return -ENOMEM;
	pdev->platform_dma_mask = DMA_BIT_MASK(64);
	pdev->dev.coherent_dma_mask = DMA_BIT_MASK(64);
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);
	smartio_dma_set_coherent(&pdev->dev);
	shadow_iommu_adopt(&pdev->dev, loan);
	err = platform_device_add(pdev);
	if (err) {
		shadow_iommu_disown(&pdev->dev);
		platform_device_put(pdev);
		return err;
	}
	shared->dma_dev = &pdev->dev;
	return shadow_iommu_owns(&pdev->dev) ? 0 : smartio_fail(error, -EIO, NO_DMA);
}
EXPORT_SYMBOL_NS_GPL(smartio_shared_attach, SMARTIO_NS);

/* Return an IRQ, and in @msi the message that raises it, which never changes. */
int smartio_shared_request_irq(struct smartio_shared_loan *shared, irq_handler_t handler,
			       const char *name, void *data, struct msi_msg *msi)
{
	int err, irq = shadow_bare_alloc(loan_of(shared), msi);

	if (irq < 0)
		return irq;
	err = request_irq(irq, handler, 0, name, data);
	if (err)
		shadow_bare_free(irq);
	return err ?: irq;
}
EXPORT_SYMBOL_NS_GPL(smartio_shared_request_irq, SMARTIO_NS);

void smartio_shared_free_irq(int irq, void *data)
{
	free_irq(irq, data);
	shadow_bare_free(irq);
}
EXPORT_SYMBOL_NS_GPL(smartio_shared_free_irq, SMARTIO_NS);

/* The loan's disks are now these. */
void smartio_shared_list_disks(struct smartio_shared_loan *shared, const char * const *names,
			       unsigned int count)
{
	struct borrower_loan *loan = loan_of(shared);
	char path[SMARTIO_DISK_PATH_SIZE];
	unsigned int i;
	bool changed;

	guard(mutex)(&borrower_lock);
	changed = count != shared->disk_count;
	for (i = 0; i < count; i++) {
		scnprintf(path, sizeof(path), "/dev/%s", names[i]);
		changed |= strcmp(shared->disks[i], path) != 0;
		strscpy(shared->disks[i], path);
	}
	shared->disk_count = count;
	if (changed && loan->since)
		catalog_show_loan(loan, true);
}
EXPORT_SYMBOL_NS_GPL(smartio_shared_list_disks, SMARTIO_NS);

/* The lender has ended it. Afterwards the drive reaches nothing of this node. */
void smartio_shared_ended(struct smartio_shared_loan *shared, enum smartio_reason why)
{
	struct borrower_loan *loan = loan_of(shared);

	guard(mutex)(&borrower_lock);
	if (loan_state(loan) < LOAN_RETURNING)
		loan_cut_off(loan, why);
	else
		slice_fence(loan);
}
EXPORT_SYMBOL_NS_GPL(smartio_shared_ended, SMARTIO_NS);

static int shared_open(struct borrower_loan *loan, struct smartio_error *error)
{
	int err = loan->client_ops->open(&loan->shared, error);

	guard(mutex)(&borrower_lock);
	if (!err)
		loan_appear(loan, LOAN_PROBING);
	return err;
}

static void shared_freeze(struct borrower_loan *loan)
{
	loan->client_ops->freeze(&loan->shared);
	ntb_map_vectors_free(&loan->msi.shared);
}

/* Take the loan to another link, if its own does not answer and that one does. */
static int find_link(struct borrower_loan *loan, struct smartio_error *error)
{
	struct ntb_map_peer *peer = ntb_map_peer_best(loan->core.peer);
	int err = peer ? 0 : -EAGAIN;

	if (peer && peer != loan->core.peer) {
		guard(mutex)(&borrower_lock);
		err = loan_attempt_is_void(loan) || !ntb_map_peer_is_up(peer) ? -ENOLINK :
		      slice_move(loan, peer, error);
		if (!err)
			smartio_loan_move(&loan->core, peer);
	}
	ntb_map_peer_put(peer);
	return err;
}

static int rejoin(struct borrower_loan *loan, struct smartio_error *error)
{
	return find_link(loan, error) ?:
	       loan->client_ops->rejoin(&loan->shared, loan->slice.range.window_offset,
					smartio_explain(error, 0));
}

/* Once the lender has agreed, none of the drive's earlier commands can reach the slice. */
static int shared_resume(struct borrower_loan *loan, struct smartio_error *error)
{
	return loan_poll(loan, rejoin, error) ?:
	       shadow_bare_prepare(loan, NULL, error) ?: slice_resume(loan) ?:
	       loan_come_alive(loan) ?: loan->client_ops->restart(&loan->shared, error);
}

static void shared_abandon(struct borrower_loan *loan)
{
	loan->client_ops->abandon(&loan->shared, loan->end_reason);
}

/* Not by a fence: an access to a queue that failed would be fatal to the drive, for all nodes. */
static void shared_insist(struct borrower_loan *loan, enum smartio_reason why)
{
	scoped_guard(mutex, &borrower_lock) {
		if (loan_state(loan) >= LOAN_LOST)
			return;
		__module_get(loan->client_ops->owner);
	}
	loan->client_ops->hang_up(&loan->shared);
	module_put(loan->client_ops->owner);
}

static void shared_close(struct borrower_loan *loan)
{
	loan->client_ops->close(&loan->shared);
	page_pools_stop(&loan->shared);
	if (loan->shared.dma_dev)
		platform_device_unregister(to_platform_device(loan->shared.dma_dev));
	ntb_map_vectors_free(&loan->msi.shared);
	slice_free(loan);
}

static const struct loan_ops shared_loan_ops = {
	.open = shared_open,
	.freeze = shared_freeze,
	.resume = shared_resume,
	.abandon = shared_abandon,
	.insist = shared_insist,
	.close = shared_close,
};

int shared_loan_init(struct borrower_loan *loan, struct catalog_entry *entry,
		     struct smartio_error *error)
{
	const struct loan_terms *terms = &loan->terms;

	lockdep_assert_held(&borrower_lock);
	if (!entry->shared)
		return smartio_fail(error, -EINVAL, NOT_SHARED);
	if (terms->lease)
		return smartio_fail(error, -EINVAL, SHARED_LEASE);
	if (terms->persistent)
		return smartio_fail(error, -EINVAL, SHARED_PERSISTENT);
	if (terms->driver[0] || terms->relayed)
		return smartio_fail(error, -EINVAL, SHARED_DRIVER);
	if (!client_ops || !try_module_get(client_ops->owner))
		return smartio_fail(error, -ENOPKG, NO_SHARING_MODULE);

	loan->core.shared = true;
	loan->ops = &shared_loan_ops;
	loan->client_ops = client_ops;
	loan->shared.core = &loan->core;
	loan->shared.address = terms->address;
	loan->shared.read_only = terms->read_only;
	loan->shared.dma_window = terms->dma_window;
	loan->shared.queues = terms->queues;
	loan->shared.poll_queues = terms->poll_queues;
	page_pools_init(&loan->shared);
	loan->terms.reconnect_timeout = min(terms->reconnect_timeout, entry->reconnect_limit);
	entry->loan = loan;
	return 0;
}
