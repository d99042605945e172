/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The NT function of a Switchtec, and what differs with how it is joined to the other host. */
#ifndef NTB_SWITCHTEC_H
#define NTB_SWITCHTEC_H

#include "qemu/units.h"
#include "ntb-window.h"

#define TYPE_SWITCHTEC_FUNCTION	"switchtec-function"

#define VENDOR_ID		0x11f8
#define DEVICE_ID		0x4000
#define PARTITIONS_MAX		8
#define VECTORS			4
#define EVENT_VECTOR		0

#define REGS_SIZE		(4 * MiB)
#define REG_PARTITION		0x2048
#define REG_PORT_IDS(p)		(0x4010 + 0x400 * (p))
#define REG_NTB_INFO		0x10000
#define REG_NTB_MAP		0x10004
#define REG_CROSSLINK(p)	(0x10020 + 0x10 * (p))
#define REG_TARGETS(p)		(REG_CROSSLINK(p) + 4)
#define REG_BLOCK(p)		(0x14000 + CONTROL_SIZE * (p))
#define REG_SIGNALS(p)		(0x75000 + 0x4000 * (p))
#define REG_MSIX_TABLE(p)	(REG_SIGNALS(p) + 0x1000)
#define REG_MSIX_PENDING(p)	(REG_SIGNALS(p) + 0x2000)
#define REG_PORT(p)		(0x134000 + 0x1000 * (p))
#define  PORT_LINK		0x74
#define  PORT_LINK_GEN4_X16	(4 << 16 | 16 << 20)
#define  PORT_EVENT		0xd30
#define  EVENT_OCCURRED		0x01
#define  EVENT_INTERRUPTS	0x08
#define  EVENT_COUNT_SHIFT	5

#define CONTROL_SIZE		0x2000
#define BLOCK_STATUS		0x00
#define  STATUS_NORMAL		1
#define  STATUS_LOCKED		2
#define BLOCK_OP		0x04
#define  OP_LOCK		1
#define  OP_COMMIT		2
#define  OP_RESET		3
#define BLOCK_BAR_ERROR		0x10
#define BLOCK_SLOTS		0x14
#define BLOCK_TABLE_SIZE	0x1c
#define BLOCK_BAR(bar)		(0x40 + 16 * (bar))
#define  BAR_VALID		0x01
#define  BAR_DIRECT		0x10
#define  BAR_LOOK_UP		0x20
#define BLOCK_BAR_SIZE_HIGH(bar) (0xa0 + 16 * (bar))
#define BLOCK_TABLE(entry)	(0x400 + 4 * (entry))
#define BLOCK_SLOT(slot)	(0x1000 + 8 * (slot))
#define ENABLED			0x01

#define SIGNALS_SIZE		0xa8
#define OUT_BITS		0x00
#define OUT_MASK		0x08
#define IN_BITS			0x10
#define IN_MASK			0x18
#define IN_VECTORS		0x20
#define MESSAGE_MAP		0x60
#define MESSAGE_OUT(i)		(0x68 + 8 * (i))
#define MESSAGE_IN(i)		(0x88 + 8 * (i))
#define MESSAGE_FULL(i)		(MESSAGE_IN(i) + 4)
#define MESSAGE_ENABLE(i)	(MESSAGE_IN(i) + 5)
#define MESSAGES		4
#define FIRST_MESSAGE_BIT	60

/* BAR 2 has the look-up table, then a direct window of the same size.  BAR 4 may have another. */
#define DIRECT_WINDOWS		2
#define WINDOW_BAR(window)	(2 + 2 * (window))
#define SLOT_SIZE		(64 * KiB)
#define FIRST_PROXY		8

/* The two partitions: this host's, and the one that its windows lead to. */
enum side { OWN, OTHER, SIDES };

struct block {
	uint8_t regs[CONTROL_SIZE];
	bool locked;		/* by this host */
	uint32_t table[PCI_DEVFN_MAX];			/* these two as last committed */
	struct ntb_translation windows[NTB_WINDOWS];	/* into the opposite partition */
};

struct switchtec;

struct switchtec_ops {
	struct ntb_chip_ops chip;
	bool is_crosslink;
	void (*reset)(struct switchtec *ntb);
	/* Optional: before a write to a control block */
	void (*will_write)(struct switchtec *ntb);
	/* After an operation on one */
	void (*operated)(struct switchtec *ntb, enum side side, uint32_t op);
	/* Optional: a write to this partition's outbound doorbells or messages */
	void (*send)(struct switchtec *ntb, hwaddr reg, uint64_t value, MemTxAttrs attrs);
	/* Optional: the first registers of the other partition's function */
	uint32_t (*function_read)(struct switchtec *ntb, hwaddr reg);
	void (*function_write)(struct switchtec *ntb, hwaddr reg, uint64_t value);
};

struct switchtec {
	PCIDevice pci;
	struct ntb_link link;
	const struct switchtec_ops *ops;
	struct ntb_window direct[DIRECT_WINDOWS];
	struct ntb_window look_up;

	/* The switch's configuration */
	uint8_t partitions[SIDES];
	uint64_t bar_size[DIRECT_WINDOWS];
	uint16_t slots;
	uint16_t table_size;

	MemoryRegion bar0;
	MemoryRegion bar2;
	struct block blocks[SIDES];
	uint8_t signals[SIGNALS_SIZE];
	uint64_t signalled;
	uint32_t event;
	uint64_t dropped;		/* accesses by unlisted requesters */
};

static inline struct switchtec *link_to_switchtec(struct ntb_link *link)
{
	return container_of(link, struct switchtec, link);
}

static inline uint64_t look_up_size(const struct switchtec *ntb)
{
	return ntb->slots * SLOT_SIZE;
}

void switchtec_reset_block(struct switchtec *ntb, enum side side);
int switchtec_proxy(struct switchtec *ntb, const uint32_t *table, uint16_t requester_id);
void switchtec_ring(struct ntb_link *link, uint64_t bits);
void switchtec_put_message(struct switchtec *ntb, unsigned int slot, uint32_t value);
void switchtec_link_event(struct ntb_link *link);

#endif
