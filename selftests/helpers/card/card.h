/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A driver for the emulator's described cards. It makes the calls that GPU and RDMA drivers make
 * once their silicon has answered, and knows nothing of lending. Tests write to its sysfs files.
 */
#ifndef CARD_H
#define CARD_H

#include <linux/dma-mapping.h>
#include <linux/pci.h>
#include <linux/scatterlist.h>

/* Each mapping of memory begins with a page that holds its number. */
#define PIECE_SIZE	SZ_4M
#define PEER_PIECE_SIZE	SZ_64K

struct card {
	struct pci_dev *pdev;
	void __iomem *engine;
	struct completion interrupted;
	u64 *mailbox;			/* coherent */
	dma_addr_t mailbox_device_addr;

	/* memory.c */
	struct page *filler;
	struct sg_table table;
	unsigned long pieces;		/* that have pages */
	unsigned long mapped;
	bool whole;

	/* peer.c */
	struct pci_dev *peer;
	int peer_bar;
	enum dma_data_direction peer_direction;
	dma_addr_t *peer_device_addrs;
	unsigned long peer_pieces;
	unsigned long peer_mapped;
	u64 quarter_ns[4];
};

/* engine.c */
int engine_open(struct card *card);
void engine_close(struct card *card);
int engine_read(struct card *card, dma_addr_t device_addr, u64 *word);
int engine_write(struct card *card, dma_addr_t device_addr, u64 word);
int engine_works(struct card *card);

/* memory.c */
extern struct device_attribute dev_attr_memory;
void memory_unmap(struct card *card);

/* pci.c */
extern struct device_attribute dev_attr_answers, dev_attr_reassign, dev_attr_card_reset;

/* peer.c */
extern struct device_attribute dev_attr_peer, dev_attr_p2pdma;
void peer_unmap(struct card *card);

#endif /* CARD_H */
