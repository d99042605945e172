// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * QEMU's NVMe drive under a device ID that no table of quirks lists, as is true of
 * most drives. Linux ignores the namespace identifiers of the ordinary one.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/nvme/nvme.h"

#define UNLISTED_DEVICE_ID	0xfff0

static PCIDeviceClass *nvme_class;

static void unlisted_realize(PCIDevice *pci, Error **errp)
{
	ERRP_GUARD();

	nvme_class->realize(pci, errp);
	if (!*errp)
		pci_config_set_device_id(pci->config, UNLISTED_DEVICE_ID);
}

static void unlisted_class_init(ObjectClass *class, void *data)
{
	nvme_class = PCI_DEVICE_CLASS(object_class_get_parent(class));
	PCI_DEVICE_CLASS(class)->realize = unlisted_realize;
	DEVICE_CLASS(class)->desc = "NVMe drive that Linux has no quirks for";
}

static const TypeInfo unlisted_types[] = {
	{
		.name = "nvme-unlisted",
		.parent = TYPE_NVME,
		.class_init = unlisted_class_init,
	},
};

DEFINE_TYPES(unlisted_types)
