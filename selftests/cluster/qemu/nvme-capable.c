// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * QEMU's NVMe drive with what real ones have: payloads of up to 512 bytes, a size for its
 * read requests, and 10-bit tags.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/nvme/nvme.h"

#define PAYLOAD_512		2
#define TAGS_10_REQUESTER	0x20000
#define TAGS_10_ENABLE		0x1000

static PCIDeviceClass *nvme_class;

static void capable_realize(PCIDevice *pci, Error **errp)
{
	ERRP_GUARD();
	unsigned int at;

	nvme_class->realize(pci, errp);
	if (*errp)
		return;
	at = pci->exp.exp_cap;
	pci_long_test_and_set_mask(pci->config + at + PCI_EXP_DEVCAP, PAYLOAD_512);
	pci_long_test_and_set_mask(pci->config + at + PCI_EXP_DEVCAP2, TAGS_10_REQUESTER);
	pci_word_test_and_set_mask(pci->wmask + at + PCI_EXP_DEVCTL,
				   PCI_EXP_DEVCTL_PAYLOAD | PCI_EXP_DEVCTL_READRQ);
	pci_word_test_and_set_mask(pci->wmask + at + PCI_EXP_DEVCTL2, TAGS_10_ENABLE);
}

static void capable_class_init(ObjectClass *class, void *data)
{
	nvme_class = PCI_DEVICE_CLASS(object_class_get_parent(class));
	PCI_DEVICE_CLASS(class)->realize = capable_realize;
	DEVICE_CLASS(class)->desc = "NVMe drive with larger payloads and 10-bit tags";
}

static const TypeInfo capable_types[] = {
	{
		.name = "nvme-capable",
		.parent = TYPE_NVME,
		.class_init = capable_class_init,
	},
};

DEFINE_TYPES(capable_types)
