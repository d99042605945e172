// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A root port as servers have them. QEMU's own takes payloads of 128 bytes only, and
 * knows neither AtomicOps nor 10-bit tags. This one is set to 256 bytes, as by firmware.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/pci/pcie_port.h"

#define PAYLOAD_512		2
#define TAGS_10_COMPLETER	0x10000

static DeviceRealize port_realize;

static void capable_realize(DeviceState *device, Error **errp)
{
	ERRP_GUARD();
	PCIDevice *pci = PCI_DEVICE(device);
	uint8_t *express;

	port_realize(device, errp);
	if (*errp)
		return;
	express = pci->config + pci->exp.exp_cap;
	pci_long_test_and_set_mask(express + PCI_EXP_DEVCAP, PAYLOAD_512);
	pci_word_test_and_set_mask(express + PCI_EXP_DEVCTL, PCI_EXP_DEVCTL_PAYLOAD_256B);
	pci_word_test_and_set_mask(pci->wmask + pci->exp.exp_cap + PCI_EXP_DEVCTL,
				   PCI_EXP_DEVCTL_PAYLOAD);
	pci_long_test_and_set_mask(express + PCI_EXP_DEVCAP2,
				   PCI_EXP_DEVCAP2_ATOMIC_ROUTE | PCI_EXP_DEVCAP2_ATOMIC_COMP32 |
				   PCI_EXP_DEVCAP2_ATOMIC_COMP64 | PCI_EXP_DEVCAP2_ATOMIC_COMP128 |
				   TAGS_10_COMPLETER);
}

static void capable_class_init(ObjectClass *class, void *data)
{
	device_class_set_parent_realize(DEVICE_CLASS(class), capable_realize, &port_realize);
	DEVICE_CLASS(class)->desc = "Root port with AtomicOps, 10-bit tags and larger payloads";
}

static const TypeInfo capable_types[] = {
	{
		.name = "capable-root-port",
		.parent = "pcie-root-port",
		.class_init = capable_class_init,
	},
};

DEFINE_TYPES(capable_types)
