// SPDX-License-Identifier: GPL-2.0
/* A shared drive's life on its manager: its IOMMU domain, its start and its end. */
#include <linux/module.h>
#include <linux/rculist.h>
#include <linux/slab.h>

#include "manager/service.h"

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
	forward_close(drive);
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
	disable_delayed_work(&drive->work);
	drive->controller.work = &drive->work;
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
		.capacity = cpu_to_le64(share->capacity),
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

/* A rule for a namespace that is not there is most likely meant for one that is. */
static int check_survey(struct drive *drive, const struct survey *survey,
			struct smartio_error *error)
{
	const struct smartio_share *share = drive->share;
	unsigned int i;

	if (survey->count > WIRE_NVME_NAMESPACES_MAX)
		return smartio_fail(error, -E2BIG, TOO_MANY_NAMESPACES, WIRE_NVME_NAMESPACES_MAX);
	if (!survey->count)
		return smartio_fail(error, -ENODEV, NO_NAMESPACE);
	for (i = 0; !share->rules_ahead && i < share->rule_count; i++)
		if (!drive_find_slot(drive, cpu_to_le32(share->rules[i].nsid)))
			return smartio_fail(error, -ENODEV, NO_SUCH_NAMESPACE,
					    share->rules[i].nsid);
	return 0;
}

static int get_to_know(struct drive *drive, struct smartio_error *error)
{
	struct survey *survey __free(kvfree) = kvmalloc(sizeof(*survey), GFP_KERNEL);
	int ret;

	if (!survey)
		return -ENOMEM;
	ret = identify_drive(&drive->controller, &drive->identity) ?:
	      identify_namespaces(&drive->controller, &drive->identity, survey);
	if (ret)
		return smartio_fail(error, -EIO, UNIDENTIFIED, ret);

	guard(mutex)(&manager_lock);
	drive_adopt_survey(drive, survey);
	return check_survey(drive, survey, error);
}

static void drive_publish(struct drive *drive)
{
	guard(mutex)(&manager_lock);
	list_add_tail_rcu(&drive->node, &manager_drives);
	drive_compare_wwids(drive);
	enable_delayed_work(&drive->work);
	drive_kick(drive);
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

	err = reserve_unusable_addrs(drive) ?: forward_open(drive) ?: open_controller(drive, error);
	if (err)
		goto err_detach;

	err = controller_restart(&drive->controller, error) ?: get_to_know(drive, error) ?:
	      offer_to_self(share);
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
	disable_delayed_work_sync(&drive->work);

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
