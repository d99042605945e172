// SPDX-License-Identifier: GPL-2.0
/*
 * A driver that only reads a drive's serial number, so that no disk appears. It
 * matches nothing but a driver_override, and needs no other module: it runs in the
 * initramfs, where it is decided whether the nvme driver may have the drive.
 */
#include <linux/module.h>
#include <smartio/nvme_admin.h>

#include "trial.h"

#define SERIAL_LENGTH	sizeof_field(struct nvme_id_ctrl, sn)

static ssize_t serial_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%.*s\n", (int)SERIAL_LENGTH, (char *)dev_get_drvdata(dev));
}
static DEVICE_ATTR_RO(serial);

static struct attribute *drive_attrs[] = { &dev_attr_serial.attr, NULL };
ATTRIBUTE_GROUPS(drive);

static int serial_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	char *serial = devm_kzalloc(&pdev->dev, SERIAL_LENGTH, GFP_KERNEL);
	struct smartio_error error;
	struct smartio_admin admin;
	int ret;

	if (!serial)
		return -ENOMEM;
	ret = smartio_is_drive(pdev) ? pci_enable_device_mem(pdev) : -ENODEV;
	if (ret)
		return ret;

	pci_intx(pdev, 0);
	ret = smartio_admin_open(&admin, pdev, NULL, 0, &error);
	if (!ret) {
		ret = smartio_admin_restart(&admin, smartio_admin_all_sets(&admin), &error) ?:
		      smartio_admin_identify(&admin, NVME_ID_CNS_CTRL, 0);
		memcpy(serial, ((struct nvme_id_ctrl *)admin.memory->data)->sn, SERIAL_LENGTH);
		smartio_admin_close(&admin);
	}
	pci_disable_device(pdev);
	pci_set_drvdata(pdev, serial);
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
