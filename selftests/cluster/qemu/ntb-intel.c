// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The registers of the NTB in Intel's Sapphire Rapids Xeons, back to back with
 * another, as Linux's ntb_hw_intel driver uses them.  Registers that the
 * driver leaves alone read as zero.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/range.h"
#include "qemu/units.h"
#include "hw/pci/msix.h"
#include "hw/pci/pcie.h"
#include "hw/qdev-properties.h"
#include "ntb-window.h"

#define TYPE_INTEL_NTB		"intel-ntb"

#define DEVICE_ID		0x347e
#define REVISION		0x10	/* lower ones are Ice Lake */
#define CONFIG_EXPRESS		0x40

#define REGS_SIZE		(64 * KiB)
#define REG_CONTROL		0x0000
#define REG_BASE(window)	(0x0010 + 0x10 * (window))
#define REG_LIMIT(window)	(0x0018 + 0x10 * (window))
#define REG_INT_STATUS		0x0040
#define REG_INT_MASK		0x0048
#define REG_INT_VECTOR		0x0050
#define REG_SPAD		0x0080
#define REG_PEER_DOORBELL	0x0100
#define REG_MSIX_TABLE		0x4000
#define REG_MSIX_PENDING	0x5000
#define REG_PEER_SPAD		0x8080
#define REG_LINK_CONTROL	0xb050
#define REG_LINK_STATUS		0xb052
#define REG_SLOT_STATUS		0xb05a
#define REG_PORT_DEF0		0xb0d4
#define  PORT_DEF0_TRAIN	0x0008
#define REG_PORT_DEF1		0xb4c0
#define  PORT_DEF1_BACK_TO_BACK	0x0200
#define  PORT_DEF1_DOWNSTREAM	0x4000

#define WINDOWS			2
#define DOORBELLS		32
#define INT_LINK		BIT_ULL(DOORBELLS)
#define VECTORS			(DOORBELLS + 1)
#define INT_ALL			MAKE_64BIT_MASK(0, VECTORS)
#define SPAD_BYTES		(16 * 4)
#define WINDOW_BAR(window)	(2 + 2 * (window))
#define LINK_STATUS_UP		(PCI_EXP_LNKSTA_DLLLA | \
				 QEMU_PCI_EXP_LNKSTA_NLW(16) | \
				 QEMU_PCI_EXP_LNKSTA_CLS(QEMU_PCI_EXP_LNK_16GT))

struct intel_ntb {
	PCIDevice pci;
	struct ntb_link link;
	struct ntb_window windows[WINDOWS];
	uint64_t window_size[WINDOWS];

	MemoryRegion bar0;
	uint8_t regs[REGS_SIZE];
	uint8_t writable[REGS_SIZE];
	uint8_t clearable[REGS_SIZE];	/* by writing 1 */
	uint64_t signalled;		/* the causes whose message has gone */
};

DECLARE_INSTANCE_CHECKER(struct intel_ntb, INTEL_NTB, TYPE_INTEL_NTB)

static struct intel_ntb *link_to_ntb(struct ntb_link *link)
{
	return container_of(link, struct intel_ntb, link);
}

/* A cause latches while masked, and sends no second message until cleared. */
static void update_interrupts(struct intel_ntb *ntb)
{
	uint64_t active = ldq_le_p(ntb->regs + REG_INT_STATUS) &
			  ~ldq_le_p(ntb->regs + REG_INT_MASK);
	uint64_t fresh = active & ~ntb->signalled;

	ntb->signalled = active;
	pci_set_irq(&ntb->pci, active && !msix_enabled(&ntb->pci));
	if (!msix_enabled(&ntb->pci))
		return;
	for (; fresh; fresh &= fresh - 1) {
		unsigned int vector = ntb->regs[REG_INT_VECTOR + ctz64(fresh)];

		if (vector < VECTORS)
			msix_notify(&ntb->pci, vector);
	}
}

static void raise_interrupts(struct intel_ntb *ntb, uint64_t causes)
{
	uint8_t *status = ntb->regs + REG_INT_STATUS;

	stq_le_p(status, ldq_le_p(status) | causes);
	update_interrupts(ntb);
}

/* A limit is an address within our own BAR.  Any other closes the window. */
static void update_windows(struct intel_ntb *ntb)
{
	for (unsigned int i = 0; i < WINDOWS; i++) {
		uint64_t bar_phys = PCI_BASE_ADDRESS_MEM_MASK &
			pci_get_quad(ntb->pci.config + PCI_BASE_ADDRESS_0 +
				     4 * WINDOW_BAR(i));
		uint64_t size = ldq_le_p(ntb->regs + REG_LIMIT(i)) - bar_phys;

		ntb_link_set_inbound(&ntb->link, i,
				     ldq_le_p(ntb->regs + REG_BASE(i)),
				     size <= ntb->window_size[i] ? size : 0);
	}
}

static void apply_registers(struct intel_ntb *ntb)
{
	update_windows(ntb);
	ntb_link_enable(&ntb->link,
			!(ntb->regs[REG_LINK_CONTROL] & PCI_EXP_LNKCTL_LD) &&
			(ntb->regs[REG_PORT_DEF0] & PORT_DEF0_TRAIN));
	update_interrupts(ntb);
}

static void on_link_changed(struct ntb_link *link)
{
	struct intel_ntb *ntb = link_to_ntb(link);

	stw_le_p(ntb->regs + REG_LINK_STATUS, link->up ? LINK_STATUS_UP : 0);
	stw_le_p(ntb->regs + REG_SLOT_STATUS, PCI_EXP_SLTSTA_DLLSC);
	/* Each change interrupts: the driver's probe clears no old one. */
	ntb->signalled &= ~INT_LINK;
	raise_interrupts(ntb, INT_LINK);
}

static uint64_t on_spad_read(struct ntb_link *link, uint64_t offset,
			     unsigned int size)
{
	return ldn_le_p(link_to_ntb(link)->regs + REG_SPAD + offset, size);
}

static void on_spad_write(struct ntb_link *link, uint64_t offset,
			  uint64_t value, unsigned int size)
{
	stn_le_p(link_to_ntb(link)->regs + REG_SPAD + offset, size, value);
}

static void on_doorbell(struct ntb_link *link, uint64_t bits)
{
	raise_interrupts(link_to_ntb(link), bits);
}

static const struct ntb_chip_ops chip_ops = {
	.link_changed = on_link_changed,
	.register_read = on_spad_read,
	.register_write = on_spad_write,
	.doorbell = on_doorbell,
};

static MemTxResult regs_read(void *opaque, hwaddr reg, uint64_t *value,
			     unsigned int size, MemTxAttrs attrs)
{
	struct intel_ntb *ntb = opaque;

	if (range_covers_byte(REG_PEER_SPAD, SPAD_BYTES, reg))
		ntb_link_read(&ntb->link, NTB_TARGET_REGISTER,
			      reg - REG_PEER_SPAD, value, size, attrs);
	else
		*value = ldn_le_p(ntb->regs + reg, size);
	return MEMTX_OK;
}

static MemTxResult regs_write(void *opaque, hwaddr reg, uint64_t value,
			      unsigned int size, MemTxAttrs attrs)
{
	struct intel_ntb *ntb = opaque;

	if (range_covers_byte(REG_PEER_SPAD, SPAD_BYTES, reg)) {
		ntb_link_write(&ntb->link, NTB_TARGET_REGISTER,
			       reg - REG_PEER_SPAD, value, size, attrs);
	} else if (range_covers_byte(REG_PEER_DOORBELL, 4 * DOORBELLS, reg)) {
		if (reg % 4 == 0 && (value & 1))
			ntb_link_write(&ntb->link, NTB_TARGET_DOORBELL, 0,
				       BIT_ULL((reg - REG_PEER_DOORBELL) / 4),
				       size, attrs);
	} else {
		for (; size--; reg++, value >>= 8) {
			ntb->regs[reg] &= ~ntb->writable[reg] &
					  ~(value & ntb->clearable[reg]);
			ntb->regs[reg] |= value & ntb->writable[reg];
		}
		apply_registers(ntb);
	}
	return MEMTX_OK;
}

static const MemoryRegionOps regs_ops = {
	.read_with_attrs = regs_read,
	.write_with_attrs = regs_write,
	.endianness = DEVICE_LITTLE_ENDIAN,
	.valid = { .min_access_size = 1, .max_access_size = 8 },
	.impl = { .min_access_size = 1, .max_access_size = 8 },
};

static void init_register_masks(struct intel_ntb *ntb)
{
	stl_le_p(ntb->writable + REG_CONTROL, UINT16_MAX);
	for (unsigned int i = 0; i < WINDOWS; i++) {
		stq_le_p(ntb->writable + REG_BASE(i), ~NTB_PAGE_MASK);
		stq_le_p(ntb->writable + REG_LIMIT(i), UINT64_MAX);
	}
	stq_le_p(ntb->clearable + REG_INT_STATUS, INT_ALL);
	stq_le_p(ntb->writable + REG_INT_MASK, INT_ALL);
	memset(ntb->writable + REG_INT_VECTOR, 0x3f, VECTORS);
	memset(ntb->writable + REG_SPAD, 0xff, SPAD_BYTES);
	stw_le_p(ntb->writable + REG_LINK_CONTROL, PCI_EXP_LNKCTL_LD);
	stw_le_p(ntb->clearable + REG_SLOT_STATUS, PCI_EXP_SLTSTA_DLLSC);
	stl_le_p(ntb->writable + REG_PORT_DEF0, PORT_DEF0_TRAIN);
}

static void intel_ntb_reset(Object *obj, ResetType type)
{
	struct intel_ntb *ntb = INTEL_NTB(obj);

	/* First, so that the link event is wiped with the rest. */
	stq_le_p(ntb->regs + REG_INT_MASK, INT_ALL);
	ntb_link_enable(&ntb->link, false);

	memset(ntb->regs, 0, sizeof(ntb->regs));
	stq_le_p(ntb->regs + REG_INT_MASK, INT_ALL);
	/* The link starts on vector 0, and the doorbells on 1 to 32. */
	for (unsigned int i = 0; i < VECTORS; i++)
		ntb->regs[REG_INT_VECTOR + i] = (i + 1) % VECTORS;
	stl_le_p(ntb->regs + REG_PORT_DEF1, PORT_DEF1_BACK_TO_BACK |
		 (ntb->link.cable.listens ? 0 : PORT_DEF1_DOWNSTREAM));
	apply_registers(ntb);
}

static void intel_ntb_config_write(PCIDevice *pci, uint32_t where,
				   uint32_t value, int size)
{
	pci_default_write_config(pci, where, value, size);
	apply_registers(INTEL_NTB(pci));
}

static void intel_ntb_realize(PCIDevice *pci, Error **errp)
{
	struct intel_ntb *ntb = INTEL_NTB(pci);
	uint8_t bar_type = PCI_BASE_ADDRESS_MEM_TYPE_64 |
			   PCI_BASE_ADDRESS_MEM_PREFETCH;

	for (unsigned int i = 0; i < WINDOWS; i++) {
		uint64_t size = ntb->window_size[i];

		if (!is_power_of_2(size) || size < NTB_PAGE_SIZE ||
		    size > NTB_WINDOW_MAX_SIZE) {
			error_setg(errp, "a window must be a power of two from 4K to 1T");
			return;
		}
	}

	init_register_masks(ntb);
	memory_region_init_io(&ntb->bar0, OBJECT(ntb), &regs_ops, ntb,
			      "intel-ntb", REGS_SIZE);
	/* The peer is served while a read of its scratchpads waits here. */
	ntb->bar0.disable_reentrancy_guard = true;
	pci_register_bar(pci, 0, PCI_BASE_ADDRESS_MEM_TYPE_64, &ntb->bar0);

	pci_config_set_interrupt_pin(pci->config, 1);
	pcie_endpoint_cap_init(pci, CONFIG_EXPRESS);
	/* What it carries is not published, so a test sets that. */
	object_property_add_uint16_ptr(OBJECT(ntb), "devctl",
				       (void *)pci->config + CONFIG_EXPRESS + PCI_EXP_DEVCTL,
				       OBJ_PROP_FLAG_READWRITE);
	object_property_add_uint32_ptr(OBJECT(ntb), "devcap2",
				       (void *)pci->config + CONFIG_EXPRESS + PCI_EXP_DEVCAP2,
				       OBJ_PROP_FLAG_READWRITE);
	if (msix_init(pci, VECTORS, &ntb->bar0, 0, REG_MSIX_TABLE, &ntb->bar0,
		      0, REG_MSIX_PENDING, 0, errp))
		return;
	for (unsigned int i = 0; i < VECTORS; i++)
		msix_vector_use(pci, i);

	if (!ntb_link_realize(&ntb->link, pci, &chip_ops, errp))
		return;
	for (unsigned int i = 0; i < WINDOWS; i++) {
		ntb_window_init(&ntb->windows[i], &ntb->link, i, 1,
				ntb->window_size[i]);
		pci_register_bar(pci, WINDOW_BAR(i), bar_type,
				 MEMORY_REGION(&ntb->windows[i].bar));
	}
}

static const Property intel_ntb_properties[] = {
	DEFINE_PROP_SIZE("window", struct intel_ntb, window_size[0], 16 * GiB),
	DEFINE_PROP_SIZE("small-window", struct intel_ntb, window_size[1], 2 * MiB),
};

static void intel_ntb_class_init(ObjectClass *class, void *data)
{
	PCIDeviceClass *pci = PCI_DEVICE_CLASS(class);
	DeviceClass *device = DEVICE_CLASS(class);

	pci->realize = intel_ntb_realize;
	pci->config_write = intel_ntb_config_write;
	pci->vendor_id = PCI_VENDOR_ID_INTEL;
	pci->device_id = DEVICE_ID;
	pci->revision = REVISION;
	device->desc = "Intel Sapphire Rapids non-transparent bridge";
	device_class_set_props(device, intel_ntb_properties);
	RESETTABLE_CLASS(class)->phases.hold = intel_ntb_reset;
}

static const TypeInfo intel_ntb_types[] = {
	{
		.name = TYPE_INTEL_NTB,
		.parent = TYPE_NTB_DEVICE,
		.instance_size = sizeof(struct intel_ntb),
		.class_init = intel_ntb_class_init,
	},
};

DEFINE_TYPES(intel_ntb_types)
