// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The registers of the NTB in Intel's Skylake, Ice Lake and Sapphire Rapids Xeons,
 * back to back with another, as Linux's ntb_hw_intel driver uses them.  Registers
 * that the driver leaves alone read as zero.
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

#define REGS_SIZE		(64 * KiB)
#define REG_CONTROL		0x0000
#define REG_BASE(window)	(0x0010 + 0x10 * (window))
#define REG_LIMIT(window)	(0x0018 + 0x10 * (window))
#define REG_INT_STATUS		0x0040
#define REG_INT_MASK		0x0048
#define REG_SPAD		0x0080
#define REG_PEER_DOORBELL	0x0100
#define REG_MSIX_TABLE		0x6000
#define REG_MSIX_PENDING	0x7000

/* Skylake has the registers of its outer side too, and some in config space. */
#define  CONTROL_DISABLE	0x0002
#define REG_OUTER_LIMIT(window)	(0x4000 + REG_LIMIT(window))
#define REG_OUTER_BAR(window)	(0x4518 + 8 * (window))
#define OUTER_BAR(window)	BIT_ULL(61 + (window))
#define CONFIG_PORT_DEF		0xd4
#define  PORT_DEF_BACK_TO_BACK	0x01
#define CONFIG_LINK_STATUS	0x1a2

/* From Ice Lake on */
#define REG_BASE_INDEX(window)	(0x0074 + 2 * (window))
#define  BASE_INDEX_BITS	0x3f
#define REG_LINK_CONTROL	0xb050
#define REG_LINK_STATUS		0xb052
#define REG_SLOT_STATUS		0xb05a
#define REG_PORT_DEF0		0xb0d4
#define  PORT_DEF0_TRAIN	0x0008
#define REG_PORT_DEF1		0xb4c0
#define  PORT_DEF1_BACK_TO_BACK	0x0200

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

static const struct generation {
	const char *description;
	uint16_t device_id;
	uint8_t revision;
	uint16_t vectors_reg;
	uint16_t peer_spad_reg;
	uint16_t downstream;		/* in the port's definition */
	bool aligns_to_bar;
} skylake = {
	"Intel Skylake non-transparent bridge", 0x201c, 0x04, 0x00d0, 0x0180, 0x0010, true
}, icelake = {
	"Intel Ice Lake non-transparent bridge", 0x347e, 0x04, 0x0050, 0x8080, 0x1000, true
}, sapphire_rapids = {
	"Intel Sapphire Rapids non-transparent bridge", 0x347e, 0x10, 0x0050, 0x8080, 0x4000, false
};

struct intel_ntb_class {
	PCIDeviceClass pci;
	const struct generation *generation;
};

struct intel_ntb {
	PCIDevice pci;
	struct ntb_link link;
	const struct generation *generation;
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
		unsigned int vector = ntb->regs[ntb->generation->vectors_reg + ctz64(fresh)];

		/* Skylake's last vector does not work. */
		if (vector < VECTORS - (ntb->generation == &skylake))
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
		struct ntb_translation to = {
			.bus_addr = ldq_le_p(ntb->regs + REG_BASE(i)),
			.size = ldq_le_p(ntb->regs + REG_LIMIT(i)) - bar_phys,
		};

		if (ntb->generation == &skylake)
			to.size = MIN(to.size,
				      ldq_le_p(ntb->regs + REG_OUTER_LIMIT(i)) - OUTER_BAR(i));
		/* Ice Lake takes an address's bits from the base, from this index on. */
		if (ntb->generation == &icelake)
			to.cut_bits = UINT64_MAX << ntb->regs[REG_BASE_INDEX(i)];
		if (to.size > ntb->window_size[i])
			to.size = 0;
		ntb_link_set_inbound(&ntb->link, i, to);
	}
}

static bool link_is_enabled(const struct intel_ntb *ntb)
{
	if (ntb->generation == &skylake)
		return !(ntb->regs[REG_CONTROL] & CONTROL_DISABLE);
	return !(ntb->regs[REG_LINK_CONTROL] & PCI_EXP_LNKCTL_LD) &&
	       ntb->regs[REG_PORT_DEF0] & PORT_DEF0_TRAIN;
}

static void apply_registers(struct intel_ntb *ntb)
{
	update_windows(ntb);
	ntb_link_enable(&ntb->link, link_is_enabled(ntb));
	update_interrupts(ntb);
}

static void on_link_changed(struct ntb_link *link)
{
	struct intel_ntb *ntb = link_to_ntb(link);

	stw_le_p(ntb->generation == &skylake ? ntb->pci.config + CONFIG_LINK_STATUS :
		 ntb->regs + REG_LINK_STATUS, link->up ? LINK_STATUS_UP : 0);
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
	hwaddr in_spads = reg - ntb->generation->peer_spad_reg;

	if (in_spads < SPAD_BYTES)
		ntb_link_read(&ntb->link, NTB_TARGET_REGISTER, in_spads, value, size, attrs);
	else
		*value = ldn_le_p(ntb->regs + reg, size);
	return MEMTX_OK;
}

static MemTxResult regs_write(void *opaque, hwaddr reg, uint64_t value,
			      unsigned int size, MemTxAttrs attrs)
{
	struct intel_ntb *ntb = opaque;
	hwaddr in_spads = reg - ntb->generation->peer_spad_reg;

	if (in_spads < SPAD_BYTES) {
		ntb_link_write(&ntb->link, NTB_TARGET_REGISTER, in_spads, value, size, attrs);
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
		stq_le_p(ntb->writable + REG_BASE(i),
			 ntb->generation->aligns_to_bar ? -ntb->window_size[i] : ~NTB_PAGE_MASK);
		stq_le_p(ntb->writable + REG_LIMIT(i), UINT64_MAX);
		if (ntb->generation == &skylake)
			stq_le_p(ntb->writable + REG_OUTER_LIMIT(i), UINT64_MAX);
		if (ntb->generation == &icelake)
			ntb->writable[REG_BASE_INDEX(i)] = BASE_INDEX_BITS;
	}
	stq_le_p(ntb->clearable + REG_INT_STATUS, INT_ALL);
	stq_le_p(ntb->writable + REG_INT_MASK, INT_ALL);
	memset(ntb->writable + ntb->generation->vectors_reg, 0x3f, VECTORS);
	memset(ntb->writable + REG_SPAD, 0xff, SPAD_BYTES);
	stw_le_p(ntb->writable + REG_LINK_CONTROL, PCI_EXP_LNKCTL_LD);
	stw_le_p(ntb->clearable + REG_SLOT_STATUS, PCI_EXP_SLTSTA_DLLSC);
	stl_le_p(ntb->writable + REG_PORT_DEF0, PORT_DEF0_TRAIN);
}

static void intel_ntb_reset(Object *obj, ResetType type)
{
	struct intel_ntb *ntb = INTEL_NTB(obj);
	uint16_t side = ntb->link.cable.listens ? 0 : ntb->generation->downstream;

	/* First, so that the link event is wiped with the rest. */
	stq_le_p(ntb->regs + REG_INT_MASK, INT_ALL);
	ntb_link_enable(&ntb->link, false);

	memset(ntb->regs, 0, sizeof(ntb->regs));
	stq_le_p(ntb->regs + REG_INT_MASK, INT_ALL);
	/* The link starts on vector 0, and the doorbells on 1 to 32. */
	for (unsigned int i = 0; i < VECTORS; i++)
		ntb->regs[ntb->generation->vectors_reg + i] = (i + 1) % VECTORS;
	if (ntb->generation == &skylake) {
		ntb->pci.config[CONFIG_PORT_DEF] = PORT_DEF_BACK_TO_BACK | side;
		for (unsigned int i = 0; i < WINDOWS; i++)
			stq_le_p(ntb->regs + REG_OUTER_BAR(i), OUTER_BAR(i));
	} else {
		stl_le_p(ntb->regs + REG_PORT_DEF1, PORT_DEF1_BACK_TO_BACK | side);
	}
	apply_registers(ntb);
}

static void intel_ntb_config_write(PCIDevice *pci, uint32_t where,
				   uint32_t value, int size)
{
	ntb_link_write_config(pci, where, value, size);
	apply_registers(INTEL_NTB(pci));
}

static void intel_ntb_realize(PCIDevice *pci, Error **errp)
{
	struct intel_ntb *ntb = INTEL_NTB(pci);

	ntb->generation = ((struct intel_ntb_class *)PCI_DEVICE_GET_CLASS(pci))->generation;
	if (!ntb_link_check_size(ntb->window_size[0], errp) ||
	    !ntb_link_check_size(ntb->window_size[1], errp) ||
	    !ntb_link_realize(&ntb->link, pci, &chip_ops, errp))
		return;

	init_register_masks(ntb);
	memory_region_init_io(&ntb->bar0, OBJECT(ntb), &regs_ops, ntb,
			      "intel-ntb", REGS_SIZE);
	/* The peer is served while a read of its scratchpads waits here. */
	ntb->bar0.disable_reentrancy_guard = true;
	pci_register_bar(pci, 0, PCI_BASE_ADDRESS_MEM_TYPE_64, &ntb->bar0);

	pci_config_set_interrupt_pin(pci->config, 1);
	if (msix_init(pci, VECTORS, &ntb->bar0, 0, REG_MSIX_TABLE, &ntb->bar0,
		      0, REG_MSIX_PENDING, 0, errp))
		return;
	for (unsigned int i = 0; i < VECTORS; i++)
		msix_vector_use(pci, i);

	for (unsigned int i = 0; i < WINDOWS; i++) {
		ntb_window_init(&ntb->windows[i], &ntb->link, i, 1,
				ntb->window_size[i]);
		pci_register_bar(pci, WINDOW_BAR(i), NTB_WINDOW_BAR_TYPE,
				 MEMORY_REGION(&ntb->windows[i].bar));
	}
}

static const Property intel_ntb_properties[] = {
	DEFINE_PROP_SIZE("window", struct intel_ntb, window_size[0], 16 * GiB),
	DEFINE_PROP_SIZE("small-window", struct intel_ntb, window_size[1], 2 * MiB),
};

static void set_generation(ObjectClass *class, void *data)
{
	const struct generation *generation = data;

	((struct intel_ntb_class *)class)->generation = generation;
	PCI_DEVICE_CLASS(class)->device_id = generation->device_id;
	PCI_DEVICE_CLASS(class)->revision = generation->revision;
	DEVICE_CLASS(class)->desc = generation->description;
}

static void intel_ntb_class_init(ObjectClass *class, void *data)
{
	PCIDeviceClass *pci = PCI_DEVICE_CLASS(class);

	pci->realize = intel_ntb_realize;
	pci->config_write = intel_ntb_config_write;
	pci->vendor_id = PCI_VENDOR_ID_INTEL;
	set_generation(class, (void *)&sapphire_rapids);
	device_class_set_props(DEVICE_CLASS(class), intel_ntb_properties);
	RESETTABLE_CLASS(class)->phases.hold = intel_ntb_reset;
}

static const TypeInfo intel_ntb_types[] = {
	{
		.name = TYPE_INTEL_NTB,
		.parent = TYPE_NTB_DEVICE,
		.instance_size = sizeof(struct intel_ntb),
		.class_size = sizeof(struct intel_ntb_class),
		.class_init = intel_ntb_class_init,
	}, {
		.name = "icelake-ntb",
		.parent = TYPE_INTEL_NTB,
		.class_init = set_generation,
		.class_data = (void *)&icelake,
	}, {
		.name = "skylake-ntb",
		.parent = TYPE_INTEL_NTB,
		.class_init = set_generation,
		.class_data = (void *)&skylake,
	},
};

DEFINE_TYPES(intel_ntb_types)
