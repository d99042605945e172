// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A root port with Downstream Port Containment, which QEMU lacks. An error that is severe
 * enough takes its link down, and so resets all below it, until software clears the trigger.
 * It has none of the extensions for root ports.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/main-loop.h"
#include "hw/pci/msix.h"
#include "hw/pci/pci_bridge.h"
#include "hw/pci/pci_bus.h"
#include "hw/pci/pcie_port.h"
#include "containing-root-port.h"

#define TYPE_CONTAINING_ROOT_PORT	"containing-root-port"
#define DPC_OFFSET	0x200
#define DPC_SIZE	0x0c
#define DPC(port, reg)	((port)->config + DPC_OFFSET + PCI_EXP_DPC_##reg)

static DeviceRealize port_realize;
static PCIConfigWriteFunc *port_write_config;

static void enable_function(PCIBus *bus, PCIDevice *function, void *up)
{
	pci_set_enabled(function, *(bool *)up);
}

/* Either change resets what lies below, which does not answer in between. */
void pcie_port_set_link(PCIDevice *port, bool up)
{
	uint8_t *status = port->config + port->exp.exp_cap + PCI_EXP_LNKSTA;

	pci_set_word_by_mask(status, PCI_EXP_LNKSTA_DLLLA, up);
	pci_for_each_device_under_bus(pci_bridge_get_sec_bus(PCI_BRIDGE(port)), enable_function,
				      &up);
}

static bool is_triggered(PCIDevice *port)
{
	return pci_get_word(DPC(port, STATUS)) & PCI_EXP_DPC_STATUS_TRIGGER;
}

static void contain(void *opaque)
{
	PCIDevice *port = opaque;

	if (!is_triggered(port))
		return;
	pcie_port_set_link(port, false);
	if (!(pci_get_word(DPC(port, CTL)) & PCI_EXP_DPC_CTL_INT_EN))
		return;
	pci_word_test_and_set_mask(DPC(port, STATUS), PCI_EXP_DPC_STATUS_INTERRUPT);
	if (msix_enabled(port))
		msix_notify(port, 0);
}

static PCIDevice *containing_port(PCIDevice *function, bool fatal)
{
	uint16_t triggers = PCI_EXP_DPC_CTL_EN_NONFATAL | (fatal ? PCI_EXP_DPC_CTL_EN_FATAL : 0);

	while (function && !object_dynamic_cast(OBJECT(function), TYPE_CONTAINING_ROOT_PORT))
		function = pci_bridge_get_device(pci_get_bus(function));
	return function && pci_get_word(DPC(function, CTL)) & triggers ? function : NULL;
}

/* Report an uncorrectable error, as the detector's masks and severities have it. */
void pcie_error_raise(PCIDevice *detector, uint32_t error, bool advisory)
{
	uint8_t *aer = detector->config + detector->exp.aer_cap;
	PCIEAERErr report = {
		.status = error,
		.source_id = pci_requester_id(detector),
		.flags = advisory ? PCIE_AER_ERR_MAYBE_ADVISORY : 0,
	};
	PCIDevice *port;
	bool fatal;

	if (!detector->exp.aer_cap)
		return;
	fatal = pci_get_long(aer + PCI_ERR_UNCOR_SEVER) & error;
	port = containing_port(detector, fatal);
	if (!port || (advisory && !fatal) || pci_get_long(aer + PCI_ERR_UNCOR_MASK) & error) {
		pcie_aer_inject_error(detector, &report);
		return;
	}

	pci_long_test_and_set_mask(aer + PCI_ERR_UNCOR_STATUS, error);
	if (is_triggered(port))
		return;
	pci_set_word(DPC(port, SOURCE_ID), report.source_id);
	pci_set_word(DPC(port, STATUS), PCI_EXP_DPC_STATUS_TRIGGER |
		     (port == detector ? PCI_EXP_DPC_STATUS_TRIGGER_RSN_UNCOR :
		      fatal ? PCI_EXP_DPC_STATUS_TRIGGER_RSN_FE :
			      PCI_EXP_DPC_STATUS_TRIGGER_RSN_NFE));
	/* The access that failed is still inside the device. */
	aio_bh_schedule_oneshot(iohandler_get_aio_context(), contain, port);
}

static void containing_write_config(PCIDevice *port, uint32_t where, uint32_t value, int size)
{
	bool was_triggered = is_triggered(port);

	port_write_config(port, where, value, size);
	if (was_triggered && !is_triggered(port))
		pcie_port_set_link(port, true);
}

static void containing_reset_exit(Object *obj, ResetType type)
{
	PCIDevice *port = PCI_DEVICE(obj);

	pci_set_word(DPC(port, CTL), 0);
	pci_set_word(DPC(port, STATUS), 0);
}

static void containing_realize(DeviceState *device, Error **errp)
{
	ERRP_GUARD();
	PCIDevice *port = PCI_DEVICE(device);

	port_realize(device, errp);
	if (*errp)
		return;
	pcie_add_capability(port, PCI_EXT_CAP_ID_DPC, 1, DPC_OFFSET, DPC_SIZE);
	pci_set_word(port->wmask + DPC_OFFSET + PCI_EXP_DPC_CTL,
		     PCI_EXP_DPC_CTL_EN_FATAL | PCI_EXP_DPC_CTL_EN_NONFATAL |
		     PCI_EXP_DPC_CTL_INT_EN);
	pci_set_word(port->w1cmask + DPC_OFFSET + PCI_EXP_DPC_STATUS,
		     PCI_EXP_DPC_STATUS_TRIGGER | PCI_EXP_DPC_STATUS_INTERRUPT);
}

static void containing_class_init(ObjectClass *class, void *data)
{
	device_class_set_parent_realize(DEVICE_CLASS(class), containing_realize, &port_realize);
	port_write_config = PCI_DEVICE_CLASS(class)->config_write;
	PCI_DEVICE_CLASS(class)->config_write = containing_write_config;
	RESETTABLE_CLASS(class)->phases.exit = containing_reset_exit;
	DEVICE_CLASS(class)->desc = "Root port with Downstream Port Containment";
}

static const TypeInfo containing_types[] = {
	{
		.name = TYPE_CONTAINING_ROOT_PORT,
		.parent = "pcie-root-port",
		.class_init = containing_class_init,
	},
};

DEFINE_TYPES(containing_types)
