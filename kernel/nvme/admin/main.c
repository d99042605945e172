// SPDX-License-Identifier: GPL-2.0
/*
 * A driver that only reads a drive's serial number and capacity, so that no disk appears. It
 * matches nothing but a driver_override, and needs no other module: it runs in the
 * initramfs, where it is decided whether the nvme driver may have the drive.
 */
#include <linux/module.h>
#include <smartio/nvme_admin.h>

#include "trial.h"

#define SERIAL_LENGTH	sizeof_field(struct nvme_id_ctrl, sn)

struct label {
	char serial[SERIAL_LENGTH];
	u64 capacity;
};

static ssize_t serial_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	const struct label *label = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%.*s\n", (int)SERIAL_LENGTH, label->serial);
}
static DEVICE_ATTR_RO(serial);

static ssize_t capacity_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	const struct label *label = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%llu\n", label->capacity);
}
static DEVICE_ATTR_RO(capacity);

static struct attribute *drive_attrs[] = { &dev_attr_serial.attr, &dev_attr_capacity.attr, NULL };
ATTRIBUTE_GROUPS(drive);

/* Of the attached namespaces. Zero if the drive does not say. */
static u64 read_capacity(struct smartio_admin *admin)
{
	__le32 *nsids __free(kfree) = kmalloc(NVME_IDENTIFY_DATA_SIZE, GFP_KERNEL);
	const struct nvme_id_ns *ns = (void *)admin->memory->data;
	u64 bytes = 0;
	int i;

	if (!nsids || smartio_admin_list_namespaces(admin, nsids))
		return 0;
	for (i = 0; i < NSIDS_PER_LIST && nsids[i]; i++) {
		if (smartio_admin_identify(admin, NVME_ID_CNS_NS, le32_to_cpu(nsids[i])))
			return 0;
		bytes += le64_to_cpu(ns->nsze) <<
			 ns->lbaf[nvme_lbaf_index(ns->flbas)].ds % BITS_PER_TYPE(bytes);
	}
	return bytes;
}

static int serial_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct label *label = devm_kzalloc(&pdev->dev, sizeof(*label), GFP_KERNEL);
	struct smartio_error error;
	struct smartio_admin admin;
	int ret;

	if (!label)
		return -ENOMEM;
	ret = smartio_is_drive(pdev) ? pci_enable_device_mem(pdev) : -ENODEV;
	if (ret)
		return ret;

	pci_intx(pdev, 0);
	ret = smartio_admin_open(&admin, pdev, NULL, 0, &error);
	if (!ret) {
		ret = smartio_admin_restart(&admin, smartio_admin_all_sets(&admin), &error) ?:
		      smartio_admin_identify(&admin, NVME_ID_CNS_CTRL, 0);
		memcpy(label->serial, ((struct nvme_id_ctrl *)admin.memory->data)->sn,
		       SERIAL_LENGTH);
		label->capacity = ret ? 0 : read_capacity(&admin);
		smartio_admin_close(&admin);
	}
	pci_disable_device(pdev);
	pci_set_drvdata(pdev, label);
	return ret ? -EIO : 0;
}

static struct pci_driver serial_driver = {
	.name = KBUILD_MODNAME,
	.probe = serial_probe,
	.dev_groups = drive_groups,
};

static int __init admin_init(void)
{
	int err = pci_register_driver(&serial_driver);

	if (err)
		return err;
	err = pci_register_driver(&trial_driver);
	if (err)
		pci_unregister_driver(&serial_driver);
	return err;
}
module_init(admin_init);

static void __exit admin_exit(void)
{
	pci_unregister_driver(&trial_driver);
	pci_unregister_driver(&serial_driver);
}
module_exit(admin_exit);

MODULE_ALIAS(TRIAL_DRIVER);
MODULE_DESCRIPTION("Identify, test, erase and shut down NVMe drives that are lent or shared");
MODULE_LICENSE("GPL");
