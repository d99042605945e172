// SPDX-License-Identifier: GPL-2.0
/*
 * The IOMMU that shadow devices appear to sit behind. With one of its own, a
 * shadow gets the kernel's ordinary DMA API, IOVA allocator and flush queue.
 */
#include <linux/iommu-dma.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "iommu/domain.h"
#include "iommu/iommu.h"

/* What one CPU's flush queue may hold back: 256 mappings of a typical size. */
#define QUEUED_PER_CPU	SZ_32M

static const struct iommu_ops shadow_iommu_ops;
static struct iommu_device shadow_iommu;

/* The core hands a device to the IOMMU whose fwnode its fwspec names. */
static struct fwnode_handle shadow_fwnode;

/*
 * Give a new device of a loan that fwspec. iommu_fwspec_init() is meant for this, but
 * asserts a lock that is not exported. So build by hand the two structures that
 * it would, which relies on the core freeing both with kfree() and on nobody else
 * touching dev->iommu before the core's bus notifier. If any of that fails, so
 * does shadow_iommu_owns().
 */
void shadow_iommu_adopt(struct device *dev, struct borrower_loan *loan)
{
	struct iommu_fwspec *fwspec = kzalloc(sizeof(*fwspec), GFP_KERNEL);
	struct dev_iommu *param = kzalloc(sizeof(*param), GFP_KERNEL);

	if (!fwspec || !param || dev->iommu) {
		kfree(fwspec);
		kfree(param);
		return;
	}
	fwspec->iommu_fwnode = &shadow_fwnode;
	mutex_init(&param->lock);
	param->fwspec = fwspec;
	param->priv = loan;
	dev->iommu = param;
}

/* For a device that the core has never seen. */
void shadow_iommu_disown(struct device *dev)
{
	if (dev->iommu)
		kfree(dev->iommu->fwspec);
	kfree(no_free_ptr(dev->iommu));
}

/* If not, the DMA API would silently hand out physical addresses. */
bool shadow_iommu_owns(struct device *dev)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(dev);

	return domain && domain->owner == &shadow_iommu_ops && iommu_is_dma_domain(domain) &&
	       use_dma_iommu(dev);
}

static struct iommu_device *shadow_probe_device(struct device *dev)
{
	struct iommu_fwspec *fwspec = dev_iommu_fwspec_get(dev);

	return fwspec && fwspec->iommu_fwnode == &shadow_fwnode ? &shadow_iommu : ERR_PTR(-ENODEV);
}

/* The functions of a loan share their domain on the lender, so they share a group here. */
static struct iommu_group *shadow_device_group(struct device *dev)
{
	struct borrower_loan *loan = dma_loan_of(dev);
	struct iommu_group *group;

	if (!loan->group) {
		group = iommu_group_alloc();
		if (IS_ERR(group))
			return group;
		loan->group = group;
	}
	return iommu_group_ref_get(loan->group);
}

static bool shadow_capable(struct device *dev, enum iommu_cap cap)
{
	return cap == IOMMU_CAP_CACHE_COHERENCY || cap == IOMMU_CAP_DEFERRED_FLUSH;
}

/*
 * As lazy as the real IOMMU, unless queued addresses could exhaust the space and a driver suffer
 * from that. They take no room in a space that grows, and a shared drive's requests just wait.
 */
static int shadow_def_domain_type(struct device *dev)
{
	struct borrower_loan *loan = dma_loan_of(dev);
	u64 need = (u64)num_possible_cpus() * QUEUED_PER_CPU;

	if (!loan->core.peer || !loan->core.peer->lazy)
		return IOMMU_DOMAIN_DMA;
	if (loan->slice.grows || loan->core.shared || loan->slice.range.size >= need)
		return IOMMU_DOMAIN_DMA_FQ;
	dev_notice_ratelimited(dev, "IOTLB invalidation is strict; to be lazy on %u CPUs it needs a DMA window of %s\n",
			       num_possible_cpus(), smartio_size(need));
	return IOMMU_DOMAIN_DMA;
}

/* No way to fail, and DMA into one of these would go astray. */
static void reserve(struct list_head *head, u64 device_addr, u64 size)
{
	list_add_tail(&iommu_alloc_resv_region(device_addr, size, 0, IOMMU_RESV_RESERVED,
					       GFP_KERNEL | __GFP_NOFAIL)->list, head);
}

static void shadow_get_resv_regions(struct device *dev, struct list_head *head)
{
	const struct description *description = &dma_loan_of(dev)->description;
	const struct slice *slice = &dma_loan_of(dev)->slice;
	u64 slice_end = slice->device_addr + slice->range.size;
	bool user_owned = READ_ONCE(slice->user_owned);
	unsigned int i;

	for (i = 0; i < description->hole_count; i++)
		if (!user_owned || !description->holes[i].soft)
			reserve(head, description->holes[i].device_addr, description->holes[i].size);

	if (dma_loan_of(dev)->shared.pooled_size)
		reserve(head, slice->device_addr, dma_loan_of(dev)->shared.pooled_size);

	/* See slice_place(). */
	if (!user_owned && slice->grows && slice_end < SZ_4G)
		reserve(head, slice_end, SZ_4G - slice_end);
}

static struct iommu_domain *shadow_domain_alloc_paging(struct device *dev)
{
	return slice_domain_alloc(dma_loan_of(dev));
}

static int blocked_attach_dev(ATTACH_DEV_PARAMS(domain, dev))
{
	return slice_block(dma_loan_of(dev));
}

static struct iommu_domain blocked_domain = {
	.type = IOMMU_DOMAIN_BLOCKED,
	.ops = &(const struct iommu_domain_ops) {
		.attach_dev = blocked_attach_dev,
	},
};

static const struct iommu_ops shadow_iommu_ops = {
	.owner = THIS_MODULE,
	.capable = shadow_capable,
	.probe_device = shadow_probe_device,
	.device_group = shadow_device_group,
	.def_domain_type = shadow_def_domain_type,
	.get_resv_regions = shadow_get_resv_regions,
	.domain_alloc_paging = shadow_domain_alloc_paging,
	.blocked_domain = &blocked_domain,
};

int shadow_iommu_init(void)
{
	int err;

	fwnode_init(&shadow_fwnode, NULL);
	err = iommu_device_sysfs_add(&shadow_iommu, NULL, NULL, "smartio");
	if (err)
		return err;

	shadow_iommu.fwnode = &shadow_fwnode;
	err = iommu_device_register(&shadow_iommu, &shadow_iommu_ops, NULL);
	if (err)
		iommu_device_sysfs_remove(&shadow_iommu);
	return err;
}

void shadow_iommu_exit(void)
{
	iommu_device_unregister(&shadow_iommu);
	iommu_device_sysfs_remove(&shadow_iommu);
}
