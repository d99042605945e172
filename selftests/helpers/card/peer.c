// SPDX-License-Identifier: GPL-2.0
/* DMA to another card's memory: as NVIDIA's peer memory maps it, and through pci_p2pdma. */
#include <linux/pci-p2pdma.h>
#include <linux/random.h>

#include "card.h"

#define SAMPLES		256
#define P2PDMA_OFFSET	SZ_16M
#define P2PDMA_SIZE	SZ_16M

static struct pci_dev *find(const char *address)
{
	struct device *dev = bus_find_device_by_name(&pci_bus_type, NULL, address);

	return dev ? to_pci_dev(dev) : NULL;
}

/* Scattered, as a GPU's pages are. The count is a power of two. */
static u64 offset_of(struct card *card, unsigned long piece)
{
	return (piece * 40503 + 1) % card->peer_pieces * PEER_PIECE_SIZE;
}

void peer_unmap(struct card *card)
{
	while (card->peer_mapped) {
		dma_unmap_resource(&card->pdev->dev, card->peer_device_addrs[--card->peer_mapped],
				   PEER_PIECE_SIZE, card->peer_direction, 0);
		cond_resched();
	}
	kvfree(card->peer_device_addrs);
	card->peer_device_addrs = NULL;
	pci_dev_put(card->peer);
	card->peer = NULL;
}

static int peer_map(struct card *card)
{
	phys_addr_t start = pci_resource_start(card->peer, card->peer_bar);
	struct device *dev = &card->pdev->dev;
	dma_addr_t device_addr;
	u64 began;

	card->peer_device_addrs = kvcalloc(card->peer_pieces, sizeof(device_addr), GFP_KERNEL);
	if (!card->peer_device_addrs)
		return -ENOMEM;
	memset(card->quarter_ns, 0, sizeof(card->quarter_ns));

	while (card->peer_mapped < card->peer_pieces) {
		began = ktime_get_ns();
		device_addr = dma_map_resource(dev, start + offset_of(card, card->peer_mapped),
					       PEER_PIECE_SIZE, card->peer_direction, 0);
		if (dma_mapping_error(dev, device_addr))
			return -EHOSTUNREACH;
		card->quarter_ns[card->peer_mapped * 4 / card->peer_pieces] += ktime_get_ns() - began;
		card->peer_device_addrs[card->peer_mapped++] = device_addr;
		cond_resched();
	}
	return 0;
}

/* The card must read what this CPU writes there, and if it may write, the reverse. */
static int check_word(struct card *card, phys_addr_t phys, dma_addr_t device_addr, bool writes)
{
	void __iomem *there = ioremap(phys, sizeof(u64));
	u64 word = get_random_u64(), seen;
	int err;

	if (!there)
		return -ENOMEM;
	writeq(word, there);
	readq(there);
	err = engine_read(card, device_addr, &seen) ?: seen == word ? 0 : -EILSEQ;
	if (!err && writes)
		err = engine_write(card, device_addr, ~word) ?:
		      engine_read(card, device_addr, &seen) ?: readq(there) == ~word ? 0 : -EILSEQ;
	iounmap(there);
	return err;
}

static int peer_check(struct card *card)
{
	const unsigned int last = PEER_PIECE_SIZE - sizeof(u64);
	unsigned long piece;
	int err = card->peer_mapped ? 0 : -ENOENT;

	for (piece = 0; !err && piece < card->peer_mapped; piece += card->peer_mapped / SAMPLES + 1)
		err = check_word(card, pci_resource_start(card->peer, card->peer_bar) +
				 offset_of(card, piece) + last, card->peer_device_addrs[piece] + last,
				 card->peer_direction == DMA_BIDIRECTIONAL);
	return err;
}

/* The microseconds that each quarter of the pieces took to map. */
static ssize_t peer_show(struct device *dev, struct device_attribute *attr, char *text)
{
	const u64 *ns = ((struct card *)dev_get_drvdata(dev))->quarter_ns;

	return sysfs_emit(text, "%llu %llu %llu %llu\n", ns[0] / NSEC_PER_USEC, ns[1] / NSEC_PER_USEC,
			  ns[2] / NSEC_PER_USEC, ns[3] / NSEC_PER_USEC);
}

/* Takes "ADDRESS BAR MIB r|rw", which replaces what is mapped; "check" or "none". */
static ssize_t peer_store(struct device *dev, struct device_attribute *attr, const char *text,
			  size_t size)
{
	struct card *card = dev_get_drvdata(dev);
	char address[20], access[3];
	unsigned long mib;

	if (sysfs_streq(text, "check"))
		return peer_check(card) ?: size;

	peer_unmap(card);
	if (sscanf(text, "%19s %d %lu %2s", address, &card->peer_bar, &mib, access) != 4)
		return size;
	card->peer = find(address);
	card->peer_pieces = mib * (SZ_1M / PEER_PIECE_SIZE);
	card->peer_direction = strcmp(access, "rw") ? DMA_TO_DEVICE : DMA_BIDIRECTIONAL;
	return !card->peer ? -ENODEV : peer_map(card) ?: size;
}

struct device_attribute dev_attr_peer = __ATTR_RW(peer);

static int use_p2pmem(struct card *card, struct pci_dev *provider)
{
	struct sg_table table = {};
	int err;

	table.sgl = pci_p2pmem_alloc_sgl(provider, &table.orig_nents, PAGE_SIZE);
	if (!table.sgl)
		return -ENOMEM;
	err = dma_map_sgtable(&card->pdev->dev, &table, DMA_BIDIRECTIONAL, 0);
	if (!err) {
		u64 word = get_random_u64(), seen;

		err = engine_write(card, sg_dma_address(table.sgl), word) ?:
		      engine_read(card, sg_dma_address(table.sgl), &seen) ?:
		      seen == word ? 0 : -EILSEQ;

		/* KASAN's shadow of this memory is not in every task's page tables. */
		if (!err && READ_ONCE_NOCHECK(*(u64 *)sg_virt(table.sgl)) != word)
			err = -EILSEQ;
		dma_unmap_sgtable(&card->pdev->dev, &table, DMA_BIDIRECTIONAL, 0);
	}
	pci_p2pmem_free_sgl(provider, table.sgl);
	return err;
}

/*
 * Takes "ADDRESS BAR" of a provider that has a driver. It fails with EXDEV if pci_p2pdma says no,
 * and with another error if that says yes and the DMA does not work.
 */
static ssize_t p2pdma_store(struct device *dev, struct device_attribute *attr, const char *text,
			    size_t size)
{
	struct pci_dev *provider;
	char address[20];
	int bar, err;

	if (!IS_ENABLED(CONFIG_PCI_P2PDMA))
		return -EOPNOTSUPP;
	if (sscanf(text, "%19s %d", address, &bar) != 2)
		return -EINVAL;
	provider = find(address);
	if (!provider)
		return -ENODEV;

	err = pci_p2pdma_distance(provider, dev, true) < 0 ? -EXDEV :
	      pci_p2pdma_add_resource(provider, bar, P2PDMA_SIZE, P2PDMA_OFFSET) ?:
	      use_p2pmem(dev_get_drvdata(dev), provider);
	pci_dev_put(provider);
	return err ?: size;
}

struct device_attribute dev_attr_p2pdma = __ATTR_WO(p2pdma);
