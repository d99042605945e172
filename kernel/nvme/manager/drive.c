// SPDX-License-Identifier: GPL-2.0
/* A shared drive's life on its manager: its IOMMU domain, its worker, and its resets. */
#include <linux/module.h>
#include <linux/rculist.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "manager/service.h"

/* A fatal status raises no interrupt, and the clients cannot see it. */
#define WATCH_INTERVAL		HZ
#define FAILED_STARTS_MAX	3

/* On failure the queues that are left can only be removed by a reset. */
static bool delete_queues(struct manager_loan *loan)
{
	struct controller *controller = &loan->drive->controller;
	u16 id;

	scoped_guard(mutex, &manager_lock)
		loan_silence(loan);

	for (; loan->created; loan->created--) {
		id = loan->queues[(loan->created - 1) / 2].id;
		if (loan->created % 2 ? controller_delete_cq(controller, id) :
					  controller_delete_sq(controller, id)) {
			loan->drive->needs_reset = true;
			return false;
		}
	}
	return true;
}

static int create_queues(struct manager_loan *loan)
{
	struct controller *controller = &loan->drive->controller;
	const struct queue_place *place;
	int ret;

	for (; loan->created < 2 * loan->queue_count; loan->created++) {
		place = &loan->queues[loan->created / 2];
		ret = loan->created % 2 ? controller_create_sq(controller, place) :
					    controller_create_cq(controller, place);
		if (ret)
			return ret;
	}
	return 0;
}

static bool has_queues(struct drive *drive)
{
	struct manager_loan *loan;

	guard(spinlock)(&loans_lock);
	list_for_each_entry(loan, &manager_loans, node)
		if (loan->drive == drive && loan->created)
			return true;
	return false;
}

static void start_loan(struct manager_loan *loan)
{
	int ret;

	/* A client with a narrower path holds up the others for one reset. */
	if (!drive_follows_path(loan->drive, !has_queues(loan->drive))) {
		loan->drive->needs_reset = true;
		return;
	}

	ret = create_queues(loan);
	if (ret) {
		pci_warn(loan->drive->share->pdev, "cannot create a queue for %s (result %d)\n",
			 loan->core.name, ret);
		loan->drive->needs_reset = ret < 0;
	}

	guard(mutex)(&manager_lock);
	if (ret > 0 || (ret && ++loan->failed_starts == FAILED_STARTS_MAX))
		loan_condemn(loan, SMARTIO_REASON_QUEUES_REFUSED);
	else if (!ret && loan_let_ring(loan))
		loan_condemn(loan, SMARTIO_REASON_LENDER_OUT_OF_MEMORY);
}

static int reset_controller(struct drive *drive, struct smartio_error *error)
{
	struct controller *controller = &drive->controller;

	if (!controller_restart(controller, error))
		return 0;
	pci_warn(drive->share->pdev, "%s; resetting the function\n", smartio_why(error, -EIO));
	return smartio_share_reset(drive->share, error) ?: controller_restart(controller, error);
}

/*
 * Clients repeat their commands once they hear that their queues have stopped.
 * So they hear it only when the first copies can no longer be carried out.
 */
static void recover(struct drive *drive)
{
	bool lost_power = smartio_share_lost_power(drive->share);
	struct pci_dev *pdev = drive->share->pdev;
	struct smartio_error error = {};
	struct manager_loan *loan;

	pci_warn(pdev, "resetting the shared controller (status %#x)\n",
		 readl(drive->controller.admin.regs + NVME_REG_CSTS));
	scoped_guard(mutex, &manager_lock)
		list_for_each_entry(loan, &manager_loans, node)
			if (loan->drive == drive)
				loan_silence(loan);

	drive->needs_reset = false;
	drive->failed = reset_controller(drive, &error);
	if (drive->failed) {
		pci_clear_master(pdev);
		pci_err(pdev, "quarantined: %s\n", smartio_why(&error, -EIO));
	}
	smartio_share_recovered(drive->share, smartio_explain(&error, drive->failed ? -EIO : 0));

	guard(mutex)(&manager_lock);
	list_for_each_entry(loan, &manager_loans, node) {
		if (loan->drive != drive)
			continue;
		loan->created = 0;
		if (lost_power && loan->has_run)
			loan_condemn(loan, SMARTIO_REASON_POWER_LOST);
		else if (drive->failed)
			loan_condemn(loan, SMARTIO_REASON_RESET_FATAL);
		else
			loan_stopped(loan);
	}
}

enum task {
	TASK_NONE,	/* and no loan either */
	TASK_WATCH,
	TASK_START,
	TASK_STOP,
	TASK_END,
};

/* The most urgent one. */
static enum task choose_task(struct drive *drive, struct manager_loan **whose)
{
	enum task task, best = TASK_NONE;
	struct manager_loan *loan;

	guard(spinlock)(&loans_lock);
	list_for_each_entry(loan, &manager_loans, node) {
		if (loan->end_reason)
			task = TASK_END;
		else if (loan->detached && !loan->idle)
			task = TASK_STOP;
		else if (loan->wants_queues != loan->running)
			task = loan->running ? TASK_STOP : TASK_START;
		else
			task = TASK_WATCH;
		if (loan->drive == drive && task > best) {
			best = task;
			*whose = loan;
		}
	}
	return best;
}

static void do_tasks(struct drive *drive)
{
	struct manager_loan *loan;
	enum task task;

	if (xchg(&drive->revive, false) && drive->failed)
		recover(drive);

	do {
		if (!drive->failed &&
		    (drive->needs_reset || !smartio_admin_is_ready(&drive->controller.admin)))
			recover(drive);

		task = choose_task(drive, &loan);
		if (task == TASK_START)
			start_loan(loan);
		if (task < TASK_STOP || !delete_queues(loan))
			continue;

		guard(mutex)(&manager_lock);
		if (task == TASK_END)
			loan_end(loan);
		else
			loan_stopped(loan);
	} while (task > TASK_WATCH);

	if (task == TASK_WATCH)
		queue_delayed_work(share_wq, &drive->work, WATCH_INTERVAL);
}

/* Reclaim could wait for a local client's I/O, which may be waiting for this. */
static void drive_work(struct work_struct *work)
{
	unsigned int flags = memalloc_noio_save();

	do_tasks(container_of(work, struct drive, work.work));
	memalloc_noio_restore(flags);
}

static int reserve_addrs(struct drive *drive, u64 start, u64 size)
{
	return reserve_iova(&drive->device_addrs, PHYS_PFN(start), PHYS_PFN(start + size - 1)) ?
	       0 : -ENOMEM;
}

/* As the DMA API would: a switch could route a bridge window's addresses to a neighbour. */
static int reserve_unusable_addrs(struct drive *drive)
{
	struct pci_host_bridge *bridge = pci_find_host_bridge(drive->share->pdev->bus);
	struct iommu_resv_region *region, *next;
	struct resource_entry *window;
	LIST_HEAD(regions);
	int err;

	err = iommu_get_group_resv_regions(drive->share->group, &regions);
	resource_list_for_each_entry(window, &bridge->windows)
		if (!err && resource_type(window->res) == IORESOURCE_MEM)
			err = reserve_addrs(drive, window->res->start - window->offset,
					    resource_size(window->res));
	list_for_each_entry_safe(region, next, &regions, list) {
		err = err ?: reserve_addrs(drive, region->start, region->length);
		if (region->type == IOMMU_RESV_SW_MSI)
			err = err ?: iommu_get_msi_cookie(drive->domain, region->start);
		kfree(region);
	}
	return err;
}

static int open_controller(struct drive *drive, struct smartio_error *error)
{
	struct iova *addrs = drive_alloc_addrs(drive, sizeof(struct admin_memory));

	return !addrs ? -ENOMEM : controller_open(&drive->controller, drive->share->pdev,
						  drive->domain, PFN_PHYS(addrs->pfn_lo), error);
}

static void drive_free(struct drive *drive)
{
	iommu_domain_free(drive->domain);
	put_iova_domain(&drive->device_addrs);
	kvfree(drive);
}

static struct drive *drive_alloc(struct smartio_share *share)
{
	struct drive *drive = kvzalloc(sizeof(*drive), GFP_KERNEL);

	if (!drive)
		return NULL;
	drive->domain = iommu_paging_domain_alloc(&share->pdev->dev);
	if (IS_ERR(drive->domain)) {
		kvfree(drive);
		return NULL;
	}

	drive->share = share;
	drive->path = WIRE_PATH_EMPTY;
	INIT_DELAYED_WORK(&drive->work, drive_work);
	__set_bit(0, drive->queue_ids);
	init_iova_domain(&drive->device_addrs, PAGE_SIZE, 1);
	return drive;
}

static int offer_to_self(struct smartio_share *share)
{
	struct wire_offer offer = {
		.address = cpu_to_le64(smartio_address_of(share->pdev)),
		.group = cpu_to_le32(iommu_group_id(share->group)),
		.class = cpu_to_le32(share->pdev->class),
		.vendor_id = cpu_to_le16(share->pdev->vendor),
		.device_id = cpu_to_le16(share->pdev->device),
		.flags = WIRE_OFFER_SHARED | WIRE_OFFER_STORAGE,
	};

	strscpy(offer.serial, share->serial);
	return smartio_catalog_add_own(&offer);
}

static int drive_check(struct pci_dev *pdev, struct smartio_error *error)
{
	if (!smartio_is_drive(pdev))
		return smartio_fail(error, -EINVAL, NOT_SHAREABLE);
	if (pci_msix_vec_count(pdev) < 2)
		return smartio_fail(error, -EOPNOTSUPP, NO_VECTORS);
	return 0;
}

static void drive_publish(struct drive *drive)
{
	struct drive *other;

	guard(mutex)(&manager_lock);
	list_add_tail_rcu(&drive->node, &manager_drives);
	list_for_each_entry(other, &manager_drives, node)
		identity_mark_duplicates(&drive->identity, &other->identity);
	if (!bitmap_empty(drive->identity.ambiguous, WIRE_NVME_NAMESPACES_MAX))
		pci_warn(drive->share->pdev, "a WWID of its namespaces is not unique; ignoring it\n");
}

static int drive_start(struct smartio_share *share, struct smartio_error *error)
{
	struct drive *drive = drive_alloc(share);
	int err;

	if (!drive)
		return -ENOMEM;

	err = iommu_attach_group(drive->domain, share->group);
	if (err) {
		err = smartio_fail(error, err, IOMMU_REJECTS, -err);
		goto err_free;
	}

	err = reserve_unusable_addrs(drive) ?: open_controller(drive, error);
	if (err)
		goto err_detach;

	err = controller_restart(&drive->controller, error) ?:
	      identify_drive(&drive->controller, &drive->identity, error) ?: offer_to_self(share);
	if (err)
		goto err_controller;

	pci_info(share->pdev, "shared, with %u I/O queues\n", drive->controller.queue_count);
	share->manager = drive;
	share->end_loan = loan_end_soon;
	share->recall_own = smartio_recall_own;
	drive_publish(drive);
	return 0;

err_controller:
	controller_close(&drive->controller);
err_detach:
	iommu_detach_group(drive->domain, share->group);
err_free:
	drive_free(drive);
	return err;
}

static void drive_reclaim(struct smartio_share *share)
{
	struct drive *drive = share->manager;

	loans_end(drive, SMARTIO_REASON_RECLAIMED);
	WRITE_ONCE(drive->revive, true);
	drive_kick(drive);
	flush_delayed_work(&drive->work);
}

static void drive_stop(struct smartio_share *share, enum smartio_reason why)
{
	struct drive *drive = share->manager;

	scoped_guard(mutex, &manager_lock)
		list_del_rcu(&drive->node);
	smartio_catalog_del_own(smartio_address_of(share->pdev));
	loans_end(drive, why);
	cancel_delayed_work_sync(&drive->work);

	controller_close(&drive->controller);
	iommu_detach_group(drive->domain, share->group);
	synchronize_rcu_expedited();
	drive_free(drive);
}

const struct smartio_manager_ops manager_ops = {
	.owner = THIS_MODULE,
	.check = drive_check,
	.start = drive_start,
	.reclaim = drive_reclaim,
	.stop = drive_stop,
};

void manager_panic(void)
{
	struct drive *drive;

	guard(rcu)();
	list_for_each_entry_rcu(drive, &manager_drives, node)
		pci_clear_master(drive->share->pdev);
}
