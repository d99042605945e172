// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * QEMU's NVMe drive under the IDs of another, with the flaws that real ones have.
 *
 *   vendor, device  its PCI IDs
 *   version         of NVMe, as the register has it
 *   ready-ms        it takes so long to become ready, and says so in CRTO alone
 *   reset-ms        a read of its status so soon after a reset is fatal, until the next reset
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/timer.h"
#include "hw/qdev-properties.h"
#include "hw/nvme/nvme.h"

#define REG_CRTO		0x68
#define CAP_TIMEOUT		MAKE_64BIT_MASK(24, 8)
#define CAP_READY_WITH_MEDIA	BIT_ULL(59)
#define TIMEOUT_UNIT_MS		500

struct quirky {
	NvmeCtrl controller;
	uint16_t vendor;
	uint16_t device;
	uint32_t version;
	uint32_t ready_ms;
	uint32_t reset_ms;

	MemoryRegion control;	/* over CC and CSTS */
	int64_t changed_ms;	/* when it was last enabled or reset */
	bool upset;
};

static PCIDeviceClass *nvme_class;

static uint64_t control_read(void *opaque, hwaddr offset, unsigned int size)
{
	struct quirky *drive = opaque;
	int64_t since = qemu_clock_get_ms(QEMU_CLOCK_VIRTUAL) - drive->changed_ms;
	bool enabled = NVME_CC_EN(ldl_le_p(&drive->controller.bar.cc));
	uint64_t value;

	offset += NVME_REG_CC;
	memory_region_dispatch_read(&drive->controller.iomem, offset, &value, MO_LEUL,
				    MEMTXATTRS_UNSPECIFIED);
	if (offset != NVME_REG_CSTS)
		return value;
	if (!enabled && since < drive->reset_ms)
		drive->upset = true;
	if (enabled && drive->upset)
		return NVME_CSTS_FAILED;
	return enabled && since < drive->ready_ms ? value & ~NVME_CSTS_READY : value;
}

static void control_write(void *opaque, hwaddr offset, uint64_t value, unsigned int size)
{
	struct quirky *drive = opaque;
	bool enabled = NVME_CC_EN(ldl_le_p(&drive->controller.bar.cc));

	if (!offset && (!value || NVME_CC_EN(value) != enabled)) {
		drive->changed_ms = qemu_clock_get_ms(QEMU_CLOCK_VIRTUAL);
		drive->upset &= NVME_CC_EN(value);
	}
	memory_region_dispatch_write(&drive->controller.iomem, NVME_REG_CC + offset, value, MO_LEUL,
				     MEMTXATTRS_UNSPECIFIED);
}

static const MemoryRegionOps control_ops = {
	.read = control_read,
	.write = control_write,
	.endianness = DEVICE_LITTLE_ENDIAN,
	.impl = { .min_access_size = 4, .max_access_size = 4 },
};

static void quirky_realize(PCIDevice *pci, Error **errp)
{
	ERRP_GUARD();
	struct quirky *drive = container_of(NVME(pci), struct quirky, controller);
	NvmeBar *bar = &drive->controller.bar;

	nvme_class->realize(pci, errp);
	if (*errp)
		return;
	pci_config_set_vendor_id(pci->config, drive->vendor);
	pci_config_set_device_id(pci->config, drive->device);
	stl_le_p(&bar->vs, drive->version);
	drive->controller.id_ctrl.ver = cpu_to_le32(drive->version);

	/* Namespace management came with NVMe 1.2. */
	if (drive->version < 0x10200)
		drive->controller.id_ctrl.oacs &= ~cpu_to_le16(NVME_OACS_NMS);
	if (drive->ready_ms) {
		stq_le_p(&bar->cap, (ldq_le_p(&bar->cap) & ~CAP_TIMEOUT) | BIT_ULL(24) |
			 CAP_READY_WITH_MEDIA);
		stl_le_p((uint8_t *)bar + REG_CRTO, 4 * drive->ready_ms / TIMEOUT_UNIT_MS);
	}

	drive->changed_ms = -(int64_t)drive->reset_ms;
	memory_region_init_io(&drive->control, OBJECT(pci), &control_ops, drive, "nvme-control",
			      NVME_REG_CSTS + sizeof(uint32_t) - NVME_REG_CC);
	drive->control.disable_reentrancy_guard = true;
	memory_region_add_subregion_overlap(&drive->controller.bar0, NVME_REG_CC, &drive->control,
					    1);
}

static const Property quirky_properties[] = {
	DEFINE_PROP_UINT16("vendor", struct quirky, vendor, PCI_VENDOR_ID_REDHAT),
	DEFINE_PROP_UINT16("device", struct quirky, device, 0xfff0),
	DEFINE_PROP_UINT32("version", struct quirky, version, 0x10400),
	DEFINE_PROP_UINT32("ready-ms", struct quirky, ready_ms, 0),
	DEFINE_PROP_UINT32("reset-ms", struct quirky, reset_ms, 0),
};

static void quirky_class_init(ObjectClass *class, void *data)
{
	nvme_class = PCI_DEVICE_CLASS(object_class_get_parent(class));
	PCI_DEVICE_CLASS(class)->realize = quirky_realize;
	device_class_set_props(DEVICE_CLASS(class), quirky_properties);
	DEVICE_CLASS(class)->desc = "NVMe drive with the quirks of real ones";
}

static const TypeInfo quirky_types[] = {
	{
		.name = "nvme-quirky",
		.parent = TYPE_NVME,
		.instance_size = sizeof(struct quirky),
		.class_init = quirky_class_init,
	},
};

DEFINE_TYPES(quirky_types)
