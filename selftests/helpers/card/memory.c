// SPDX-License-Identifier: GPL-2.0
/*
 * Mapping gigabytes, as CUDA and RDMA pin them. All pieces share their pages but the first, so a
 * node needs little memory. That is allowed only for reading, so the card writes to another page.
 */
#include "card.h"

#define FILLER_ORDER	get_order(PIECE_SIZE)

/* The DMA API cannot know whether its caller may sleep, and this one may not. */
static DEFINE_SPINLOCK(map_lock);

static int alloc_pieces(struct card *card, unsigned long count)
{
	struct scatterlist *entry;
	struct page *page;

	card->filler = alloc_pages(GFP_KERNEL, FILLER_ORDER);
	if (!card->filler || sg_alloc_table(&card->table, 2 * count, GFP_KERNEL))
		return -ENOMEM;

	for (entry = card->table.sgl; entry; entry = sg_next(entry)) {
		page = alloc_page(GFP_KERNEL);
		if (!page)
			return -ENOMEM;
		*(u64 *)page_address(page) = ++card->pieces;
		sg_set_page(entry, page, PAGE_SIZE, 0);
		entry = sg_next(entry);
		sg_set_page(entry, card->filler, PIECE_SIZE - PAGE_SIZE, 0);
	}
	return 0;
}

#define for_each_piece(entry, i, card, count) \
	for ((i) = 0, (entry) = (card)->table.sgl; (i) < (count); \
	     (i)++, (entry) = sg_next(sg_next(entry)))

static int map_pieces(struct card *card)
{
	struct scatterlist *entry;

	for_each_piece(entry, card->mapped, card, card->pieces) {
		scoped_guard(spinlock_irqsave, &map_lock)
			if (!dma_map_sg(&card->pdev->dev, entry, 2, DMA_TO_DEVICE))
				return -ENOSPC;
		cond_resched();
	}
	return 0;
}

static int map_whole(struct card *card)
{
	if (dma_map_sgtable(&card->pdev->dev, &card->table, DMA_TO_DEVICE, 0))
		return -ENOSPC;
	card->mapped = card->pieces;
	return 0;
}

void memory_unmap(struct card *card)
{
	struct scatterlist *entry;
	unsigned long i;

	if (card->whole && card->mapped)
		dma_unmap_sgtable(&card->pdev->dev, &card->table, DMA_TO_DEVICE, 0);
	for_each_piece(entry, i, card, card->pieces) {
		if (!card->whole && i < card->mapped)
			dma_unmap_sg(&card->pdev->dev, entry, 2, DMA_TO_DEVICE);
		cond_resched();
	}
	for_each_piece(entry, i, card, card->pieces)
		__free_page(sg_page(entry));
	sg_free_table(&card->table);
	if (card->filler)
		__free_pages(card->filler, FILLER_ORDER);
	card->filler = NULL;
	card->pieces = 0;
	card->mapped = 0;
}

static int check_writing(struct card *card)
{
	u64 *word = (u64 *)get_zeroed_page(GFP_KERNEL);
	struct device *dev = &card->pdev->dev;
	dma_addr_t device_addr;
	int err;

	if (!word)
		return -ENOMEM;
	device_addr = dma_map_single(dev, word, PAGE_SIZE, DMA_FROM_DEVICE);
	err = dma_mapping_error(dev, device_addr);
	if (!err) {
		err = engine_write(card, device_addr, device_addr);
		dma_unmap_single(dev, device_addr, PAGE_SIZE, DMA_FROM_DEVICE);
	}
	err = err ?: *word == device_addr ? 0 : -EILSEQ;
	free_page((unsigned long)word);
	return err;
}

/* Every seventh piece, which is two or more in each 64 MiB. */
static int check_reading(struct card *card)
{
	struct scatterlist *entry;
	unsigned long i;
	u64 number;
	int err;

	for_each_piece(entry, i, card, card->mapped) {
		if (i % 7 && i + 1 < card->mapped)
			continue;
		err = engine_read(card, card->whole ? sg_dma_address(card->table.sgl) + i * PIECE_SIZE :
						      sg_dma_address(entry), &number);
		if (err || number != i + 1)
			return err ?: -EILSEQ;
		cond_resched();
	}
	return 0;
}

/* The MiB that are mapped. */
static ssize_t memory_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct card *card = dev_get_drvdata(dev);

	return sysfs_emit(text, "%lu\n", card->mapped * (PIECE_SIZE / SZ_1M));
}

/* Takes "whole MIB" or "pieces MIB", which replace what is mapped; "read", "write" or "none". */
static ssize_t memory_store(struct device *dev, struct device_attribute *attr, const char *text,
			    size_t size)
{
	struct card *card = dev_get_drvdata(dev);
	unsigned long mib;
	char verb[8];

	if (sysfs_streq(text, "read"))
		return check_reading(card) ?: size;
	if (sysfs_streq(text, "write"))
		return check_writing(card) ?: size;

	memory_unmap(card);
	if (sscanf(text, "%7s %lu", verb, &mib) != 2)
		return size;
	card->whole = !strcmp(verb, "whole");
	return alloc_pieces(card, mib / (PIECE_SIZE / SZ_1M)) ?:
	       (card->whole ? map_whole : map_pieces)(card) ?: size;
}

struct device_attribute dev_attr_memory = __ATTR_RW(memory);
