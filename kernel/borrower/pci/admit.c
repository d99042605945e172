// SPDX-License-Identifier: GPL-2.0
/*
 * This node's own devices that do DMA to a borrowed BAR. Their mappings are made
 * out of this module's sight, so where the NTB has a table of requester IDs, the
 * operator has to name them.
 */
#include <linux/slab.h>

#include "pci/pci.h"

struct admitted {
	struct list_head node;
	struct pci_dev *pdev;
};

/* Covers each loan's list. It comes before ntb_map's locks, and no fence takes it. */
static DEFINE_MUTEX(admit_lock);

static ssize_t smartio_admit_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct admitted *admitted;
	int length = 0;

	guard(mutex)(&admit_lock);
	list_for_each_entry(admitted, &shadow_function_of(dev)->loan->admitted, node)
		length += sysfs_emit_at(buf, length, "%s\n", pci_name(admitted->pdev));
	return length;
}

static int admit(struct borrower_loan *loan, struct pci_dev *pdev)
{
	struct smartio_error error = {};
	struct admitted *admitted;
	int err;

	guard(mutex)(&admit_lock);
	list_for_each_entry(admitted, &loan->admitted, node)
		if (admitted->pdev == pdev)
			return 0;

	admitted = kzalloc(sizeof(*admitted), GFP_KERNEL);
	if (!admitted)
		return -ENOMEM;
	err = ntb_map_admit(loan->core.peer, pdev, &error);
	if (err) {
		pci_err(pdev, "%s\n", smartio_why(&error, err));
		kfree(admitted);
		return err;
	}
	admitted->pdev = pci_dev_get(pdev);
	list_add_tail(&admitted->node, &loan->admitted);
	return 0;
}

static ssize_t smartio_admit_store(struct device *dev, struct device_attribute *attr,
				   const char *buf, size_t count)
{
	struct device *local = bus_find_device_by_name(&pci_bus_type, NULL, buf);
	int err;

	if (!local)
		return -ENODEV;
	err = shadow_loan_of(local) ? -EINVAL :
	      admit(shadow_function_of(dev)->loan, to_pci_dev(local));
	put_device(local);
	return err ?: count;
}

struct device_attribute dev_attr_smartio_admit = __ATTR_RW(smartio_admit);

/* The shadows, and with them the attribute, are gone. */
void loan_expel_all(struct borrower_loan *loan)
{
	struct admitted *admitted, *next;

	guard(mutex)(&admit_lock);
	list_for_each_entry_safe(admitted, next, &loan->admitted, node) {
		ntb_map_expel(loan->core.peer, admitted->pdev);
		pci_dev_put(admitted->pdev);
		list_del(&admitted->node);
		kfree(admitted);
	}
}
