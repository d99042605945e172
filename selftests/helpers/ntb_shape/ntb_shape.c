// SPDX-License-Identifier: GPL-2.0
/*
 * Makes an NTB that has no client answer like a chip that is not emulated, by
 * replacing some of its driver's operations for as long as this is loaded.
 */
#include <linux/module.h>
#include <linux/ntb.h>
#include <linux/pci.h>

static char *address = "";
module_param(address, charp, 0444);
MODULE_PARM_DESC(address, "The NTB's PCI address");

static char *shape = "";
module_param(shape, charp, 0444);
MODULE_PARM_DESC(shape, "peers, outbound, messages or unsafe");

static const struct ntb_dev_ops *real;
static struct ntb_dev_ops shaped;
static struct ntb_dev *subject;

static int none(struct ntb_dev *ntb)
{
	return 0;
}

static int several(struct ntb_dev *ntb)
{
	return 7;
}

static int reshape(void)
{
	if (!strcmp(shape, "peers")) {
		shaped.peer_port_count = several;
	} else if (!strcmp(shape, "outbound")) {
		shaped.peer_mw_set_trans = real->mw_set_trans;
		shaped.mw_set_trans = NULL;
	} else if (!strcmp(shape, "messages")) {
		shaped.spad_count = none;
	} else if (!strcmp(shape, "unsafe")) {
		shaped.db_is_unsafe = several;
	} else {
		return -EINVAL;
	}
	return 0;
}

static int __init ntb_shape_init(void)
{
	struct device *parent = bus_find_device_by_name(&pci_bus_type, NULL, address);
	struct device *dev = parent ? device_find_child_by_name(parent, address) : NULL;
	int err;

	put_device(parent);
	if (!dev)
		return -ENODEV;

	subject = dev_ntb(dev);
	real = subject->ops;
	shaped = *real;
	err = dev->driver ? -EBUSY : reshape();
	if (err)
		put_device(dev);
	else
		subject->ops = &shaped;
	return err;
}
module_init(ntb_shape_init);

static void __exit ntb_shape_exit(void)
{
	device_release_driver(&subject->dev);
	subject->ops = real;
	put_device(&subject->dev);
}
module_exit(ntb_shape_exit);

MODULE_DESCRIPTION("Make an NTB look like another chip, for tests");
MODULE_LICENSE("GPL");
