// SPDX-License-Identifier: GPL-2.0
/*
 * Microchip's Switchtec. It passes only the requester IDs in a table, of which
 * its driver fills the first two entries, for the CPU.
 *
 * That table is in this partition's control block, and so are the translations of
 * the peer's windows. A block is changed by locking it, writing and committing,
 * but the lock does not keep the two hosts apart. So they take turns.
 *
 * Two adapters on a cable, a crosslink, each have a second partition for that, and share no block.
 */
#include <linux/bitfield.h>
#include <linux/delay.h>
#include <linux/iopoll.h>
#include <linux/slab.h>
#include <linux/switchtec.h>

#include "link/node.h"
#include "window/window.h"

#define TABLE_MAX	ARRAY_SIZE(((struct ntb_ctrl_regs *)NULL)->req_id_table)
#define DRIVER_ENTRIES	2
#define ENTRY_ID	GENMASK(31, 16)
#define ENTRY_PROXY	GENMASK(8, 1)
#define ENTRY_WRITABLE	(ENTRY_ID | NTB_CTRL_REQ_ID_EN)
#define STATUS_MASK	GENMASK(15, 0)

#define POLL_US		2000
#define TIMEOUT_US	(2 * USEC_PER_SEC)

/*
 * The scratchpads are in RAM, behind the first slot of the first window's BAR.
 * Linux moved them without telling the peer; each place is unused in the other layout.
 */
#define SPADS_OFFSET_OLD	0x410
#define SPADS_OFFSET_NEW	0x810
#define SPAD_JOB		127

/* The drivers' own messages. One that finds the peer's inbox full is lost. */
#define LINK_INBOX		0
#define MSG_LINK_FORCE_DOWN	4
#define RESEND_AFTER		(3 * HZ / 2)

/* What a host is about to do. Each conflicts with the other, in the peer. */
enum job {
	JOB_NONE,
	JOB_WINDOWS,
	JOB_TABLE,
};

struct switchtec {
	void __iomem *regs;
	void __iomem *peer_page;
	struct ntb_ctrl_regs __iomem *own_block;
	struct ntb_ctrl_regs __iomem *peer_block;
	struct ntb_dbmsg_regs __iomem *messages;
	u8 own_partition;
	u8 peer_partition;
	bool unreachable;			/* the peer's page, at the last retry */
	unsigned long resend_at;
	DECLARE_BITMAP(filled, TABLE_MAX);	/* by this module; others may be preset */
	u32 table[TABLE_MAX];			/* as it should become */
};

static bool is_shared(struct ntb_map_link *link)
{
	return link->ntb->topo != NTB_TOPO_CROSSLINK;
}

static void switchtec_peer_spad_write(struct ntb_map_link *link, int spad, u32 value)
{
	struct switchtec *chip = link->chip_data;

	iowrite32(value, chip->peer_page + SPADS_OFFSET_OLD + spad * sizeof(u32));
	iowrite32(value, chip->peer_page + SPADS_OFFSET_NEW + spad * sizeof(u32));
}

static int wait_for_status(struct ntb_ctrl_regs __iomem *block, u32 wanted)
{
	u32 status;

	readx_poll_timeout(ioread32, &block->partition_status, status,
			   (status & STATUS_MASK) == wanted || PCI_POSSIBLE_ERROR(status), POLL_US,
			   TIMEOUT_US);
	return (status & STATUS_MASK) == wanted ? 0 : -EIO;
}

/* With the link down, the peer's page may have been freed. */
static void announce(struct ntb_map_link *link, enum job job)
{
	struct switchtec *chip = link->chip_data;

	if (!ntb_link_is_up(link->ntb, NULL, NULL))
		return;
	switchtec_peer_spad_write(link, SPAD_JOB, job);

	/* It must have landed before the peer's announcement is looked at. */
	ioread32(chip->peer_page);
}

/* Dekker's algorithm, in which the table gives way. A peer that died at its job is overruled. */
static void take_turn(struct ntb_map_link *link, enum job job, struct ntb_ctrl_regs __iomem *block)
{
	enum job conflict = job == JOB_TABLE ? JOB_WINDOWS : JOB_TABLE;
	unsigned long deadline = jiffies + usecs_to_jiffies(TIMEOUT_US);

	lockdep_assert_held(&link->chip_lock);
	for (;;) {
		announce(link, job);
		if (ntb_spad_read(link->ntb, SPAD_JOB) != conflict)
			break;
		if (time_after(jiffies, deadline)) {
			ntb_spad_write(link->ntb, SPAD_JOB, JOB_NONE);
			break;
		}
		if (job == JOB_TABLE)
			announce(link, JOB_NONE);
		fsleep(POLL_US);
	}

	/* The hardware drivers take no turns, as they load. */
	wait_for_status(block, NTB_CTRL_PART_STATUS_NORMAL);
}

static void switchtec_windows_begin(struct ntb_map_link *link)
{
	struct switchtec *chip = link->chip_data;

	take_turn(link, JOB_WINDOWS, chip->peer_block);
}

static void end_turn(struct ntb_map_link *link)
{
	announce(link, JOB_NONE);
}

static unsigned int table_size(struct ntb_ctrl_regs __iomem *block)
{
	u16 size = ioread16(&block->req_id_table_size);

	return size <= TABLE_MAX ? size : 0;
}

/* A disabled entry reads as zero. */
static u32 entry_read(struct ntb_ctrl_regs __iomem *block, unsigned int i)
{
	u32 entry = ioread32(&block->req_id_table[i]);

	return entry & NTB_CTRL_REQ_ID_EN ? entry & ENTRY_WRITABLE : 0;
}

static u32 entry_for(u16 id)
{
	return FIELD_PREP(ENTRY_ID, id) | NTB_CTRL_REQ_ID_EN;
}

static bool table_holds(struct ntb_ctrl_regs __iomem *block, const u32 *table, unsigned int size)
{
	unsigned int i;

	for (i = 0; i < size; i++)
		if (entry_read(block, i) != table[i])
			return false;
	return true;
}

/* A failure is never answered with the reset operation, which would close the windows. */
static int table_write(struct ntb_ctrl_regs __iomem *block, const u32 *table, unsigned int size)
{
	unsigned int i;
	int err;

	iowrite32(NTB_CTRL_PART_OP_LOCK, &block->partition_op);
	err = wait_for_status(block, NTB_CTRL_PART_STATUS_LOCKED);
	for (i = 0; !err && i < size; i++)
		if (entry_read(block, i) != table[i])
			iowrite32(table[i], &block->req_id_table[i]);

	iowrite32(NTB_CTRL_PART_OP_CFG, &block->partition_op);
	err = wait_for_status(block, NTB_CTRL_PART_STATUS_NORMAL) ?: err;
	return err ?: table_holds(block, table, size) ? 0 : -EIO;
}

static int table_find(const u32 *table, unsigned int first, unsigned int size, u32 entry)
{
	unsigned int i;

	for (i = first; i < size; i++)
		if (table[i] == entry)
			return i;
	return -ENOENT;
}

static int plan_table(struct ntb_map_link *link, unsigned int size)
{
	struct switchtec *chip = link->chip_data;
	struct ntb_map_requester *requester;
	int i;

	for (i = 0; i < size; i++) {
		chip->table[i] = entry_read(chip->own_block, i);
		if (!chip->table[i])
			__clear_bit(i, chip->filled);
		else if (test_bit(i, chip->filled) &&
			 !ntb_map_is_admitted(link, FIELD_GET(ENTRY_ID, chip->table[i])))
			chip->table[i] = 0;
	}

	list_for_each_entry(requester, &link->requesters, node) {
		i = table_find(chip->table, 0, size, entry_for(requester->id));
		if (i < 0) {
			/* If the chip has lost its table, each gets its former entry. */
			i = max_t(int, requester->entry, DRIVER_ENTRIES);
			i = table_find(chip->table, i, size, 0);
			if (i < 0)
				return -ENOSPC;
			chip->table[i] = entry_for(requester->id);
			__set_bit(i, chip->filled);
		}
		requester->entry = i;
	}
	return 0;
}

static int switchtec_set_requesters(struct ntb_map_link *link, struct smartio_error *error)
{
	struct switchtec *chip = link->chip_data;
	unsigned int size = table_size(chip->own_block);
	int err;

	if (!size)
		return smartio_fail(error, -EIO, NTB_MUTE, ntb_map_node_name, pci_name(link->pdev));
	if (plan_table(link, size))
		return smartio_fail(error, -ENOSPC, REQUESTERS_FULL, size, ntb_map_node_name,
				    pci_name(link->pdev));
	if (table_holds(chip->own_block, chip->table, size))
		return 0;

	if (is_shared(link))
		take_turn(link, JOB_TABLE, chip->own_block);
	err = table_write(chip->own_block, chip->table, size);
	if (is_shared(link))
		end_turn(link);
	if (err)
		return smartio_fail(error, err, REQUESTERS_REJECTED, ntb_map_node_name,
				    pci_name(link->pdev), ioread32(&chip->own_block->req_id_error));
	return 0;
}

/* Across a crosslink this is the second table, which open_crosslink() has filled in order. */
static int switchtec_proxy_of(struct ntb_map_link *link, u8 entry)
{
	struct switchtec *chip = link->chip_data;

	if (entry >= table_size(chip->peer_block))
		return -EIO;
	return FIELD_GET(ENTRY_PROXY, ioread32(&chip->peer_block->req_id_table[entry]));
}

/*
 * Between two cabled adapters, requests arrive under the far switch's proxy IDs
 * and meet a second table. The driver enters the CPU's, taking the far switch to
 * number them as this one does. Enter the rest likewise.
 */
static int open_crosslink(struct ntb_map_link *link)
{
	struct switchtec *chip = link->chip_data;
	unsigned int size = min(table_size(chip->own_block), table_size(chip->peer_block)), i;
	int err = 0;

	/* It addresses the far switch by this one's numbers, and its first messages go to 0. */
	if (chip->own_partition != 0 || chip->peer_partition != 1)
		err = smartio_fail(&link->caveat, 0, CROSSLINK_PARTITIONS, chip->own_partition,
				   chip->peer_partition);

	for (i = 0; i < size; i++)
		chip->table[i] = entry_for(FIELD_GET(ENTRY_PROXY,
						     ioread32(&chip->own_block->req_id_table[i])));
	return err ?: table_write(chip->peer_block, chip->table, size);
}

/*
 * A host's reset closes its way to the peer's page. The peer's driver opens it again
 * when told to force the link down, but is told only once. Across a crosslink the
 * far switch keeps that window.
 */
static void ask_for_peer_page(struct ntb_map_link *link)
{
	struct switchtec *chip = link->chip_data;
	bool was_unreachable = chip->unreachable;

	chip->unreachable = PCI_POSSIBLE_ERROR(ioread32(chip->peer_page));
	if (!chip->unreachable)
		return;

	/* The last message may still be at work, and another would take the new link down. */
	if (was_unreachable) {
		if (time_before(jiffies, chip->resend_at))
			return;
		iowrite32(MSG_LINK_FORCE_DOWN, &chip->messages->omsg[LINK_INBOX].msg);
	}
	chip->resend_at = jiffies + RESEND_AFTER;
}

static void switchtec_retry_link(struct ntb_map_link *link)
{
	/* First, so that its message is not the one that finds the inbox full. */
	if (is_shared(link))
		ask_for_peer_page(link);

	/* The driver misses a link-up that comes right behind a forced link-down. */
	ntb_link_enable(link->ntb, NTB_SPEED_AUTO, NTB_WIDTH_AUTO);
}

/*
 * The driver opens its inbox 100 ms before it routes the interrupt. A message that
 * comes in between is never taken out, and keeps out all later ones.
 */
static void empty_inbox(struct switchtec *chip)
{
	iowrite8(1, &chip->messages->imsg[LINK_INBOX].status);
}

static u64 read_mask(void __iomem *low)
{
	return ioread32(low) | (u64)ioread32(low + sizeof(u32)) << 32;
}

/* The driver keeps the partitions to itself, but has checked that there is one peer. */
static int find_blocks(struct switchtec *chip)
{
	struct ntb_dbmsg_regs __iomem *messages = chip->regs + SWITCHTEC_NTB_REG_DBMSG_OFFSET;
	struct ntb_ctrl_regs __iomem *blocks = chip->regs + SWITCHTEC_NTB_REG_CTRL_OFFSET;
	struct ntb_info_regs __iomem *info = chip->regs;
	u8 own = ioread8(&info->partition_id);
	u64 peers;

	if (own >= ARRAY_SIZE(info->ntp_info))
		return -EIO;
	peers = read_mask(&info->ep_map) & GENMASK_ULL(ARRAY_SIZE(info->ntp_info) - 1, 0) &
		~BIT_ULL(own);
	peers = peers & read_mask(&info->ntp_info[own].target_part_low) ?: peers;
	if (!peers)
		return -ENODEV;

	chip->own_partition = own;
	chip->peer_partition = __ffs64(peers);
	chip->own_block = &blocks[own];
	chip->peer_block = &blocks[chip->peer_partition];
	chip->messages = &messages[own];
	return 0;
}

static void switchtec_detach(struct ntb_map_link *link)
{
	struct switchtec *chip = link->chip_data;

	if (chip->peer_page)
		pci_iounmap(link->pdev, chip->peer_page);
	if (chip->regs)
		pci_iounmap(link->pdev, chip->regs);
	kfree(chip);
}

static int switchtec_attach(struct ntb_map_link *link)
{
	struct switchtec *chip;
	resource_size_t size;
	phys_addr_t aperture;
	int bar, err;

	bar = ntb_map_aperture_find(link, 0, &aperture, &size);
	if (bar < 0)
		return bar;

	chip = kzalloc(sizeof(*chip), GFP_KERNEL);
	if (!chip)
		return -ENOMEM;
	link->chip_data = chip;
	chip->regs = pci_iomap_range(link->pdev, 0, SWITCHTEC_GAS_NTB_OFFSET,
				     SWITCHTEC_GAS_PFF_CSR_OFFSET - SWITCHTEC_GAS_NTB_OFFSET);
	chip->peer_page = pci_iomap(link->pdev, bar, SZ_4K);

	err = chip->regs && chip->peer_page ? find_blocks(chip) : -ENOMEM;
	if (!err && !is_shared(link))
		err = open_crosslink(link);
	if (err)
		switchtec_detach(link);
	else
		empty_inbox(chip);
	return err;
}

#define SWITCHTEC_QUIRKS \
	.max_windows = PCI_STD_NUM_BARS,	/* any others are slots of 64 KiB */ \
	.does_dma = true, \
	.clips_apertures = true,		/* to max_mw_size, 2 MiB by default */ \
	.attach = switchtec_attach, \
	.detach = switchtec_detach, \
	.retry_link = switchtec_retry_link, \
	.peer_spad_write = switchtec_peer_spad_write, \
	.set_requesters = switchtec_set_requesters, \
	.proxy_of = switchtec_proxy_of

const struct ntb_map_chip ntb_map_switchtec = {
	SWITCHTEC_QUIRKS,
	.windows_begin = switchtec_windows_begin,
	.windows_end = end_turn,
};

const struct ntb_map_chip ntb_map_crosslink = {
	SWITCHTEC_QUIRKS,
};
