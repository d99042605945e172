// SPDX-License-Identifier: GPL-2.0
/* Having the card copy words. */
#include <linux/iopoll.h>
#include <linux/random.h>

#include "card.h"
#include "described-engine.h"

#define TIMEOUT_US	(10 * USEC_PER_SEC)

int engine_open(struct card *card)
{
	card->engine = pci_iomap_range(card->pdev, 0, ENGINE_OFFSET, ENGINE_SIZE);
	return card->engine ? 0 : -ENOMEM;
}

void engine_close(struct card *card)
{
	if (card->engine)
		pci_iounmap(card->pdev, card->engine);
	card->engine = NULL;
}

static int copy(struct card *card, dma_addr_t from, dma_addr_t to)
{
	u64 left;

	if (!card->engine)
		return -ENODEV;
	writeq(from, card->engine + ENGINE_SOURCE);
	writeq(to, card->engine + ENGINE_DESTINATION);
	writeq(sizeof(u64), card->engine + ENGINE_COPY);
	return readq_poll_timeout(card->engine + ENGINE_COPY, left, left != sizeof(u64), 0,
				  TIMEOUT_US) ?: left ? -EIO : 0;
}

int engine_read(struct card *card, dma_addr_t device_addr, u64 *word)
{
	int err;

	*card->mailbox = 0;
	err = copy(card, device_addr, card->mailbox_device_addr);
	*word = *card->mailbox;
	return err;
}

int engine_write(struct card *card, dma_addr_t device_addr, u64 word)
{
	*card->mailbox = word;
	return copy(card, card->mailbox_device_addr, device_addr);
}

/* Registers, DMA both ways, and an interrupt. */
int engine_works(struct card *card)
{
	u64 word = get_random_u64();
	int err = engine_write(card, card->mailbox_device_addr + sizeof(word), word);

	if (err || card->mailbox[1] != word)
		return err ?: -EILSEQ;
	reinit_completion(&card->interrupted);
	writeq(ENGINE_KEY, card->engine + ENGINE_INTERRUPT);
	return wait_for_completion_timeout(&card->interrupted, usecs_to_jiffies(TIMEOUT_US)) ? 0 :
	       -ETIMEDOUT;
}
