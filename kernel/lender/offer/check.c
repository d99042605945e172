// SPDX-License-Identifier: GPL-2.0
/* What cannot be lent, and why. */
#include <linux/iommu.h>
#include <linux/module.h>
#include <linux/msi.h>
#include <linux/sort.h>
#include <linux/virtio_config.h>
#include <linux/virtio_pci.h>

#include "loan/loan.h"
#include "offer/function.h"

static bool allow_unsafe_interrupts;
module_param(allow_unsafe_interrupts, bool, 0644);
MODULE_PARM_DESC(allow_unsafe_interrupts,
		 "Lend without interrupt remapping, although a borrower can then raise any interrupt here");

static int check_kind(struct pci_dev *pdev, struct smartio_error *error)
{
	if (lender_is_ntb(&pdev->dev))
		return smartio_fail(error, -EINVAL, IS_NTB);
	if (pdev->hdr_type != PCI_HEADER_TYPE_NORMAL || pdev->class >> 16 == PCI_BASE_CLASS_BRIDGE)
		return smartio_fail(error, -EINVAL, IS_BRIDGE);
	if (smartio_is_shadow(pdev))
		return smartio_fail(error, -EINVAL, IS_SHADOW);
	if (pci_num_vf(pdev))
		return smartio_fail(error, -EBUSY, HAS_VFS, pci_num_vf(pdev));
	return 0;
}

static int check_bars(struct pci_dev *pdev, struct smartio_error *error)
{
	unsigned long types = 0;
	int bar;

	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++) {
		const struct resource *res = &pdev->resource[bar];

		types |= resource_type(res);
		if (resource_type(res) == IORESOURCE_MEM && !res->parent)
			return smartio_fail(error, -ENOSPC, BAR_UNASSIGNED, bar);
	}
	if (types == IORESOURCE_IO)
		return smartio_fail(error, -EOPNOTSUPP, ONLY_PORTS);
	return 0;
}

struct members {
	struct pci_dev **pdevs;
	unsigned int count;
	struct smartio_error *error;
};

static int collect_member(struct device *dev, void *data)
{
	struct members *members = data;
	unsigned int i;

	if (!dev_is_pci(dev))
		return smartio_fail(members->error, -EINVAL, GROUP_NOT_PCI, dev_name(dev));

	/* Its MSIs would be translated as the borrower's device addresses are. */
	if (SMARTIO_MSI_IS_DMA && pci_is_bridge(to_pci_dev(dev)) &&
	    pci_dev_msi_enabled(to_pci_dev(dev)))
		return smartio_fail(members->error, -EBUSY, PORT_IN_GROUP, dev_name(dev));

	/* A port without ACS shares its devices' group, and stays where it is. */
	if (pci_is_bridge(to_pci_dev(dev)))
		return 0;
	for (i = 0; i < members->count; i++)
		if (members->pdevs[i] == to_pci_dev(dev))
			return 0;
	if (members->count == WIRE_FUNCTIONS_MAX)
		return smartio_fail(members->error, -E2BIG, GROUP_TOO_LARGE, WIRE_FUNCTIONS_MAX);
	members->pdevs[members->count++] = pci_dev_get(to_pci_dev(dev));
	return 0;
}

static int check_isolation(struct pci_dev *pdev, struct iommu_group *group,
			   struct smartio_error *error)
{
	struct iommu_resv_region *region, *next;
	LIST_HEAD(regions);
	int err;

	if (!smartio_dma_is_coherent(&pdev->dev))
		return smartio_fail(error, -EOPNOTSUPP, NOT_COHERENT);
	if (!device_iommu_mapped(&pdev->dev))
		return ntb_map_allows_unsafe_dma() ? 0 :
		       smartio_fail(error, -ENODEV, NO_IOMMU);
	if (!msi_device_has_isolated_msi(&pdev->dev) && !READ_ONCE(allow_unsafe_interrupts))
		return smartio_fail(error, -EPERM, LENDER_UNREMAPPED);
	if (!group)
		return 0;

	err = iommu_get_group_resv_regions(group, &regions);
	list_for_each_entry_safe(region, next, &regions, list) {
		if (region->type == IOMMU_RESV_DIRECT)
			err = smartio_fail(error, -EPERM, FIRMWARE_DMA);
		kfree(region);
	}
	return err;
}

static int check_member(struct pci_dev *pdev, struct pci_dev *member,
			struct smartio_error *error)
{
	int err;

	if (member == pdev)
		return 0;
	if (member->bus != pdev->bus)
		return smartio_fail(error, -EINVAL, GROUP_SPANS_BUSES, pci_name(member));

	err = check_kind(member, error) ?: check_bars(member, error);
	return err ? smartio_wrap(error, err, SIBLING_UNFIT, pci_name(member)) : 0;
}

static int compare_devfn(const void *a, const void *b)
{
	return (*(struct pci_dev * const *)a)->devfn - (*(struct pci_dev * const *)b)->devfn;
}

static int match_ntb(struct device *dev, void *unused)
{
	return lender_is_ntb(dev);
}

/* The group that an offer of @pdev would own. An NTB in it must keep its domain. */
struct iommu_group *lender_group_get(struct pci_dev *pdev, bool direct_path)
{
	struct iommu_group *group = iommu_group_get(&pdev->dev);

	if (!group || !direct_path || !iommu_group_for_each_dev(group, NULL, match_ntb))
		return group;
	iommu_group_put(group);
	return NULL;
}

static int collect_group(struct pci_dev *pdev, bool direct_path, struct members *members)
{
	struct iommu_group *group = lender_group_get(pdev, direct_path);
	int err = check_isolation(pdev, group, members->error);

	if (!err)
		err = group ? iommu_group_for_each_dev(group, members, collect_member) :
			      collect_member(&pdev->dev, members);
	iommu_group_put(group);
	return err;
}

/* Add the groups of the other functions in @pdev's slot. */
static int collect_card(struct pci_dev *pdev, bool direct_path, struct members *members)
{
	struct smartio_error *error = members->error;
	struct pci_dev *sibling;
	int number, err = 0;

	for (number = 0; !err && number < 8; number++) {
		sibling = pci_get_slot(pdev->bus, PCI_DEVFN(PCI_SLOT(pdev->devfn), number));
		if (!sibling)
			continue;
		scoped_guard(mutex, &lender_lock)
			if (lender_offer_find(smartio_address_of(sibling)))
				err = smartio_fail(error, -EEXIST, ON_OFFER);
		err = err ?: check_kind(sibling, error) ?: check_bars(sibling, error) ?:
		      collect_group(sibling, direct_path, members);
		if (err)
			err = smartio_wrap(error, err, CARD_SIBLING_UNFIT, pci_name(sibling));
		pci_dev_put(sibling);
	}
	return err;
}

static struct device_driver *lender_driver(void)
{
	return driver_find(KBUILD_MODNAME, &pci_bus_type);
}

/*
 * Some kernels ask the firmware about a function's DMA only ahead of its first probe, and until
 * then it is in no IOMMU group. A probe for a driver that does not match gets just that far.
 */
static void configure_dma(struct pci_dev *pdev)
{
	struct pci_dev *other = NULL;

	if (device_iommu_mapped(&pdev->dev) && smartio_dma_is_coherent(&pdev->dev))
		return;
	for_each_pci_dev(other)
		if (other->bus == pdev->bus && PCI_SLOT(other->devfn) == PCI_SLOT(pdev->devfn) &&
		    !other->dev.driver && !device_driver_attach(lender_driver(), &other->dev))
			device_release_driver(&other->dev);
}

/*
 * Check @pdev's IOMMU group, or its card, without disturbing the drivers. Return how many
 * functions it has, with a reference to each in @pdevs.
 */
int lender_check_group(struct pci_dev *pdev, const struct lender_terms *terms,
		       struct pci_dev **pdevs, struct smartio_error *error)
{
	struct members members = { .pdevs = pdevs, .error = error };
	unsigned int i;
	int err;

	err = check_kind(pdev, error) ?: check_bars(pdev, error);
	if (!err)
		configure_dma(pdev);
	if (!err && terms->direct_path)
		err = lender_check_direct_path(pdev, NULL, error);
	err = err ?: collect_group(pdev, terms->direct_path, &members);
	if (!err && terms->whole_card)
		err = collect_card(pdev, terms->direct_path, &members);

	for (i = 0; !err && i < members.count; i++)
		err = check_member(pdev, pdevs[i], error);
	for (i = 0; !err && !terms->force && i < members.count; i++)
		if (!lender_can_reset_alone(pdevs[i]) &&
		    !lender_can_reset_bus(pdev->bus, members.count))
			err = smartio_fail(error, -EOPNOTSUPP, NO_RESET,
					   pdevs[i] == pdev ? "it" : pci_name(pdevs[i]));
	if (err) {
		while (members.count--)
			pci_dev_put(pdevs[members.count]);
		return err;
	}

	sort(pdevs, members.count, sizeof(*pdevs), compare_devfn, NULL);
	return members.count;
}

/* The first function outside @offer that has registers in the pages of @bar. */
static struct pci_dev *page_neighbour(struct lender_offer *offer, const struct resource *bar)
{
	struct resource pages = DEFINE_RES_MEM(bar->start & PAGE_MASK, PAGE_SIZE);
	struct lender_function *member;
	struct pci_dev *other = NULL;
	struct resource *res;

	for_each_pci_dev(other) {
		member = lender_function_by_devfn(offer, other->devfn);
		if (member && member->pdev == other)
			continue;
		pci_dev_for_each_resource(other, res) {
			/* Windows of bridges and PFs contain the BAR itself. */
			if (res - other->resource > PCI_ROM_RESOURCE)
				break;
			if (res->parent && resource_type(res) == IORESOURCE_MEM &&
			    resource_overlaps(res, &pages))
				return other;
		}
	}
	return NULL;
}

/* The IOMMU can only grant whole pages. */
int lender_check_pages(struct lender_offer *offer, struct smartio_error *error)
{
	struct lender_function *function;
	struct pci_dev *neighbour;
	int bar, err;

	for_each_function(function, offer) {
		struct pci_dev *pdev = function->pdev;

		for (bar = 0; bar < PCI_STD_NUM_BARS; bar++) {
			if (!(pci_resource_flags(pdev, bar) & IORESOURCE_MEM) ||
			    pci_resource_len(pdev, bar) >= PAGE_SIZE)
				continue;
			neighbour = page_neighbour(offer, &pdev->resource[bar]);
			if (!neighbour)
				continue;
			err = smartio_fail(error, -EBUSY, BAR_SHARES_PAGE, bar, pci_name(pdev),
					   pci_name(neighbour));
			pci_dev_put(neighbour);
			return err;
		}
	}
	return 0;
}

static bool virtio_offers_access_platform(struct pci_dev *pdev)
{
	struct virtio_pci_common_cfg __iomem *common;
	u32 offset, features;
	u8 cap, type, bar;

	for (cap = pci_find_capability(pdev, PCI_CAP_ID_VNDR); cap;
	     cap = pci_find_next_capability(pdev, cap, PCI_CAP_ID_VNDR)) {
		pci_read_config_byte(pdev, cap + offsetof(struct virtio_pci_cap, cfg_type), &type);
		pci_read_config_byte(pdev, cap + offsetof(struct virtio_pci_cap, bar), &bar);
		if (type == VIRTIO_PCI_CAP_COMMON_CFG && bar < PCI_STD_NUM_BARS)
			break;
	}
	if (!cap)
		return false;

	pci_read_config_dword(pdev, cap + offsetof(struct virtio_pci_cap, offset), &offset);
	if ((u64)offset + sizeof(*common) > pci_resource_len(pdev, bar))
		return false;
	common = pci_iomap_range(pdev, bar, offset, sizeof(*common));
	if (!common)
		return false;

	iowrite32(VIRTIO_F_ACCESS_PLATFORM / 32, &common->device_feature_select);
	features = ioread32(&common->device_feature);
	iowrite32(0, &common->device_feature_select);
	pci_iounmap(pdev, common);
	return features & BIT(VIRTIO_F_ACCESS_PLATFORM % 32);
}

/*
 * The virtio specification lets a device ignore the IOMMU, and its driver then
 * hands out physical addresses. This touches registers, so the function must
 * have been taken from its driver.
 */
int lender_check_dma(struct pci_dev *pdev, struct smartio_error *error)
{
	if (pdev->vendor != PCI_VENDOR_ID_REDHAT_QUMRANET || pdev->device < 0x1000 ||
	    pdev->device > 0x107f || virtio_offers_access_platform(pdev))
		return 0;
	return smartio_fail(error, -EOPNOTSUPP, VIRTIO_BYPASS, pci_name(pdev));
}
