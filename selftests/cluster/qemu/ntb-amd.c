// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The NTB in AMD's EPYC 7002, as Linux's ntb_hw_amd driver uses it.  Registers that the driver
 * leaves alone read as zero.
 *
 * There is one chip, in the primary host.  To the secondary it is a card at the far end of the
 * cable, behind a switch.  So only the primary hears of the link.  For the secondary, a link that
 * fails resets the card, which then does not answer until the link is back.
 *
 * Each side has a bank of registers, and sees the other's further up.  What only the other
 * host writes there, the translations, is kept by that host.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/main-loop.h"
#include "qemu/range.h"
#include "qemu/units.h"
#include "hw/pci/msix.h"
#include "hw/pci/pci_bridge.h"
#include "hw/pci/pci_bus.h"
#include "hw/qdev-properties.h"
#include "containing-root-port.h"
#include "ntb-window.h"

#define TYPE_AMD_NTB		"amd-ntb"
#define DEVICE_ID		0x148b

#define REGS_SIZE		(512 * KiB)
#define REG_CONTROL		0x200
#define REG_SPAD(secondary)	(0x210 + SPAD_BYTES * (secondary))
#define REG_SIDE		0x408
#define  SIDE_SECONDARY		0x1
#define  SIDE_READY		0x2
#define REG_DOORBELL_REQUEST	0x454
#define REG_DOORBELL_MASK	0x45c
#define REG_DOORBELL_STATUS	0x460
#define REG_EVENT_MASK		0x470
#define REG_EVENT_STATUS	0x474
#define  EVENT_LINK_UP		0x20
#define  EVENT_LINK_DOWN	0x40
#define  EVENTS			0x7f
#define REG_PEER_SIDE		0x808
#define REG_PEER_LIMIT(window)	(0x818 + 8 * (window))
#define REG_PEER_BASE(window)	(0x838 + 8 * (window))
#define BANKS_END		0xc00
#define REG_MSIX_TABLE		0x42000
#define REG_MSIX_PENDING	0x43000

#define WINDOWS			2
#define WINDOW_BAR(window)	(2 + 2 * (window))
#define SPAD_BYTES		(8 * 4)
#define DOORBELLS		16
#define VECTORS			24	/* one for each doorbell, and then for each event */

/* The primary can clear the secondary's ready bit, so each setting of that has a number. */
struct readiness {
	uint32_t setting;	/* zero if this side is not ready */
	uint32_t cleared;	/* the other side's setting that this one has cleared */
};

struct amd_ntb {
	PCIDevice pci;
	struct ntb_link link;
	struct ntb_window windows[WINDOWS];
	uint64_t window_size[WINDOWS];

	MemoryRegion bar0;
	uint8_t regs[BANKS_END];
	struct readiness readiness;
	uint32_t signalled;

	/* On the secondary */
	QEMUBH *follow_link;
	bool has_failed;	/* the link, since the card was last reset for that */
	bool severed;
	bool in_hot_reset;
};

DECLARE_INSTANCE_CHECKER(struct amd_ntb, AMD_NTB, TYPE_AMD_NTB)

static struct amd_ntb *link_to_ntb(struct ntb_link *link)
{
	return container_of(link, struct amd_ntb, link);
}

static bool is_secondary(const struct amd_ntb *ntb)
{
	return !ntb->link.cable.listens;
}

static bool is_ready(const struct readiness *side, const struct readiness *other)
{
	return side->setting && side->setting != other->cleared;
}

static void publish(struct amd_ntb *ntb)
{
	ntb_link_publish(&ntb->link, &ntb->readiness, sizeof(ntb->readiness));
}

/* A cause latches while masked, and sends no second message until cleared. */
static void update_interrupts(struct amd_ntb *ntb)
{
	const uint8_t *regs = ntb->regs;
	uint32_t doorbells = lduw_le_p(regs + REG_DOORBELL_STATUS) &
			     ~lduw_le_p(regs + REG_DOORBELL_MASK);
	uint32_t events = regs[REG_EVENT_STATUS] & ~regs[REG_EVENT_MASK] & EVENTS;
	uint32_t active = events << DOORBELLS | doorbells, fresh = active & ~ntb->signalled;

	ntb->signalled = active;
	for (; fresh && msix_enabled(&ntb->pci); fresh &= fresh - 1)
		msix_notify(&ntb->pci, ctz32(fresh));
}

static void update_windows(struct amd_ntb *ntb)
{
	for (unsigned int i = 0; i < WINDOWS; i++) {
		struct ntb_translation to = {
			.bus_addr = ldq_le_p(ntb->regs + REG_PEER_BASE(i)) & ~NTB_PAGE_MASK,
			.size = MIN(ldq_le_p(ntb->regs + REG_PEER_LIMIT(i)), ntb->window_size[i]),
		};

		ntb_link_set_inbound(&ntb->link, i, to);
	}
}

static void set_severed(struct amd_ntb *ntb, bool severed)
{
	PCIDevice *port = &ntb->pci;

	while (pci_bridge_get_device(pci_get_bus(port)))
		port = pci_bridge_get_device(pci_get_bus(port));
	if (port == &ntb->pci || severed == ntb->severed)
		return;
	ntb->severed = severed;
	ntb->in_hot_reset = true;
	pcie_port_set_link(port, !severed);
	ntb->in_hot_reset = false;
}

static void follow_link(void *opaque)
{
	struct amd_ntb *ntb = opaque;

	if (ntb->has_failed)
		set_severed(ntb, true);
	ntb->has_failed = false;
	if (ntb->link.up)
		set_severed(ntb, false);
}

static void on_link_changed(struct ntb_link *link)
{
	struct amd_ntb *ntb = link_to_ntb(link);

	if (is_secondary(ntb)) {
		ntb->has_failed |= !link->up;
		qemu_bh_schedule(ntb->follow_link);
	} else {
		ntb->regs[REG_EVENT_STATUS] |= link->up ? EVENT_LINK_UP : EVENT_LINK_DOWN;
		update_interrupts(ntb);
	}
}

static uint64_t on_spad_read(struct ntb_link *link, uint64_t reg, unsigned int size)
{
	return ldn_le_p(link_to_ntb(link)->regs + reg, size);
}

static void on_spad_write(struct ntb_link *link, uint64_t reg, uint64_t value, unsigned int size)
{
	stn_le_p(link_to_ntb(link)->regs + reg, size, value);
}

static void on_doorbell(struct ntb_link *link, uint64_t bits)
{
	struct amd_ntb *ntb = link_to_ntb(link);
	uint8_t *status = ntb->regs + REG_DOORBELL_STATUS;

	stw_le_p(status, lduw_le_p(status) | bits);
	update_interrupts(ntb);
}

static const struct ntb_chip_ops chip_ops = {
	.link_changed = on_link_changed,
	.register_read = on_spad_read,
	.register_write = on_spad_write,
	.doorbell = on_doorbell,
};

static bool is_out_of_reach(const struct amd_ntb *ntb)
{
	return is_secondary(ntb) && (!ntb->link.up || ntb->has_failed);
}

static bool is_peer_spad(const struct amd_ntb *ntb, hwaddr reg)
{
	return range_covers_byte(REG_SPAD(!is_secondary(ntb)), SPAD_BYTES, reg);
}

static MemTxResult regs_read(void *opaque, hwaddr reg, uint64_t *value, unsigned int size,
			     MemTxAttrs attrs)
{
	struct amd_ntb *ntb = opaque;
	const struct readiness *own = &ntb->readiness, *peer = ntb_link_published(&ntb->link);

	if (is_out_of_reach(ntb)) {
		ntb_link_report(&ntb->link, NTB_UNSUPPORTED_REQUEST, attrs, NTB_TARGET_REGISTER,
				reg);
		*value = MAKE_64BIT_MASK(0, 8 * size);
	} else if (is_peer_spad(ntb, reg) && ntb->link.up) {
		ntb_link_read(&ntb->link, NTB_TARGET_REGISTER, reg, value, size, attrs);
	} else if (reg == REG_SIDE) {
		*value = is_secondary(ntb) * SIDE_SECONDARY | is_ready(own, peer) * SIDE_READY;
	} else if (reg == REG_PEER_SIDE) {
		*value = !is_secondary(ntb) * SIDE_SECONDARY | is_ready(peer, own) * SIDE_READY;
	} else {
		*value = reg + size <= BANKS_END ? ldn_le_p(ntb->regs + reg, size) : 0;
	}
	return MEMTX_OK;
}

static bool is_plain(const struct amd_ntb *ntb, hwaddr reg)
{
	return reg == REG_CONTROL || reg == REG_DOORBELL_MASK || reg == REG_EVENT_MASK ||
	       range_covers_byte(REG_SPAD(is_secondary(ntb)), SPAD_BYTES, reg) ||
	       range_covers_byte(REG_PEER_LIMIT(0), 8 * WINDOWS, reg) ||
	       range_covers_byte(REG_PEER_BASE(0), 8 * WINDOWS, reg);
}

static MemTxResult regs_write(void *opaque, hwaddr reg, uint64_t value, unsigned int size,
			      MemTxAttrs attrs)
{
	struct amd_ntb *ntb = opaque;
	const struct readiness *peer = ntb_link_published(&ntb->link);

	if (is_out_of_reach(ntb))
		return MEMTX_OK;

	if (is_peer_spad(ntb, reg))
		ntb_link_write(&ntb->link, NTB_TARGET_REGISTER, reg, value, size, attrs);
	else if (reg == REG_DOORBELL_REQUEST)
		ntb_link_write(&ntb->link, NTB_TARGET_DOORBELL, 0, value, size, attrs);
	else if (reg == REG_DOORBELL_STATUS || reg == REG_EVENT_STATUS)
		stn_le_p(ntb->regs + reg, size, ldn_le_p(ntb->regs + reg, size) & ~value);
	else if (reg == REG_SIDE)
		ntb->readiness.setting = value & SIDE_READY ? g_random_int() | 1 : 0;
	else if (reg == REG_PEER_SIDE && !(value & SIDE_READY))
		ntb->readiness.cleared = peer->setting;
	else if (is_plain(ntb, reg))
		stn_le_p(ntb->regs + reg, size, value);

	publish(ntb);
	update_windows(ntb);
	update_interrupts(ntb);
	return MEMTX_OK;
}

static const MemoryRegionOps regs_ops = {
	.read_with_attrs = regs_read,
	.write_with_attrs = regs_write,
	.endianness = DEVICE_LITTLE_ENDIAN,
	.valid = { .min_access_size = 1, .max_access_size = 8 },
	.impl = { .min_access_size = 1, .max_access_size = 8 },
};

static void amd_ntb_reset(Object *obj, ResetType type)
{
	struct amd_ntb *ntb = AMD_NTB(obj);

	if (!ntb->in_hot_reset) {
		ntb_link_enable(&ntb->link, false);
		ntb->has_failed = false;
		ntb->severed = false;
		ntb_link_enable(&ntb->link, true);
	}

	memset(ntb->regs, 0, sizeof(ntb->regs));
	stw_le_p(ntb->regs + REG_DOORBELL_MASK, UINT16_MAX);
	ntb->regs[REG_EVENT_MASK] = EVENTS;
	ntb->readiness = (struct readiness) {};
	publish(ntb);
	update_windows(ntb);
	update_interrupts(ntb);
}

static void amd_ntb_realize(PCIDevice *pci, Error **errp)
{
	struct amd_ntb *ntb = AMD_NTB(pci);

	if (!ntb_link_check_size(ntb->window_size[0], errp) ||
	    !ntb_link_check_size(ntb->window_size[1], errp) ||
	    !ntb_link_realize(&ntb->link, pci, &chip_ops, errp))
		return;
	ntb->follow_link = aio_bh_new(iohandler_get_aio_context(), follow_link, ntb);

	memory_region_init_io(&ntb->bar0, OBJECT(ntb), &regs_ops, ntb, "amd-ntb", REGS_SIZE);
	/* The peer is served while a read of its scratchpads waits here. */
	ntb->bar0.disable_reentrancy_guard = true;
	pci_register_bar(pci, 0, 0, &ntb->bar0);
	if (msix_init(pci, VECTORS, &ntb->bar0, 0, REG_MSIX_TABLE, &ntb->bar0, 0, REG_MSIX_PENDING,
		      0, errp))
		return;
	for (unsigned int i = 0; i < VECTORS; i++)
		msix_vector_use(pci, i);

	for (unsigned int i = 0; i < WINDOWS; i++) {
		ntb_window_init(&ntb->windows[i], &ntb->link, i, 1, ntb->window_size[i]);
		pci_register_bar(pci, WINDOW_BAR(i), NTB_WINDOW_BAR_TYPE,
				 MEMORY_REGION(&ntb->windows[i].bar));
	}
}

static const Property amd_ntb_properties[] = {
	DEFINE_PROP_SIZE("window", struct amd_ntb, window_size[0], 16 * GiB),
	DEFINE_PROP_SIZE("small-window", struct amd_ntb, window_size[1], 2 * MiB),
};

static void amd_ntb_class_init(ObjectClass *class, void *data)
{
	PCIDeviceClass *pci = PCI_DEVICE_CLASS(class);

	pci->realize = amd_ntb_realize;
	pci->vendor_id = PCI_VENDOR_ID_AMD;
	pci->device_id = DEVICE_ID;
	DEVICE_CLASS(class)->desc = "AMD EPYC non-transparent bridge";
	device_class_set_props(DEVICE_CLASS(class), amd_ntb_properties);
	RESETTABLE_CLASS(class)->phases.hold = amd_ntb_reset;
}

static const TypeInfo amd_ntb_types[] = {
	{
		.name = TYPE_AMD_NTB,
		.parent = TYPE_NTB_DEVICE,
		.instance_size = sizeof(struct amd_ntb),
		.class_init = amd_ntb_class_init,
	},
};

DEFINE_TYPES(amd_ntb_types)
