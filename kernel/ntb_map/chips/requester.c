// SPDX-License-Identifier: GPL-2.0
/* The local devices whose DMA may cross a link. No admission outlasts its peer. */
#include <linux/export.h>
#include <linux/slab.h>

#include "link/link.h"

#define IDS_MAX	8	/* of one device */

static struct ntb_map_requester *requester_find(struct ntb_map_link *link, u16 id)
{
	struct ntb_map_requester *requester;

	lockdep_assert_held(&link->chip_lock);
	list_for_each_entry(requester, &link->requesters, node)
		if (requester->id == id)
			return requester;
	return NULL;
}

bool ntb_map_is_admitted(struct ntb_map_link *link, u16 id)
{
	return requester_find(link, id);
}

static int requester_get(struct ntb_map_link *link, u16 id)
{
	struct ntb_map_requester *requester = requester_find(link, id);

	if (!requester) {
		requester = kzalloc(sizeof(*requester), GFP_KERNEL);
		if (!requester)
			return -ENOMEM;
		requester->id = id;
		list_add_tail(&requester->node, &link->requesters);
	}
	requester->users++;
	return 0;
}

static void requesters_put(struct ntb_map_link *link, const u16 *ids, unsigned int count)
{
	struct ntb_map_requester *requester;

	while (count--) {
		requester = requester_find(link, ids[count]);
		if (WARN_ON(!requester) || --requester->users)
			continue;
		list_del(&requester->node);
		kfree(requester);
	}
}

static unsigned int bridged_ids(struct pci_dev *pdev, u16 ids[IDS_MAX])
{
	struct pci_dev *bridge = pdev;
	unsigned int count = 0;

	ids[count++] = pci_dev_id(pdev);
	while ((bridge = pci_upstream_bridge(bridge)))
		if (pci_is_pcie(bridge) && pci_pcie_type(bridge) == PCI_EXP_TYPE_PCI_BRIDGE &&
		    count < IDS_MAX)
			ids[count++] = PCI_DEVID(bridge->subordinate->number, 0);
	return count;
}

/* What pci_for_each_dma_alias() would find, if it were exported. */
static unsigned int requester_ids(struct pci_dev *pdev, u16 ids[IDS_MAX])
{
	unsigned int count = bridged_ids(pdev, ids), devfn;

	for (devfn = 0; pdev->dma_alias_mask && devfn <= U8_MAX; devfn++)
		if (test_bit(devfn, pdev->dma_alias_mask) && count < IDS_MAX)
			ids[count++] = PCI_DEVID(pdev->bus->number, devfn);
	return count;
}

/* An entry that stays behind admits a device that its IOMMU blocks; the next change removes it. */
static void update_chip(struct ntb_map_link *link)
{
	struct smartio_error error = {};
	int err = link->chip->set_requesters(link, &error);

	link->requesters_stale = err;
	if (err)
		dev_warn_ratelimited(&link->pdev->dev, "%s\n", smartio_why(&error, err));
}

/* Let @pdev's requests cross to @peer, until ntb_map_expel() or until it is gone. Calls nest. */
int ntb_map_admit(struct ntb_map_peer *peer, struct pci_dev *pdev, struct smartio_error *error)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;
	unsigned int count, taken;
	u16 ids[IDS_MAX];
	int err = 0;

	if (!link->chip->set_requesters)
		return 0;

	guard(mutex)(&link->chip_lock);
	if (!ntb_map_peer_is_up(peer))
		return ntb_map_peer_lost(peer, error);

	count = requester_ids(pdev, ids);
	for (taken = 0; taken < count; taken++) {
		err = requester_get(link, ids[taken]);
		if (err)
			break;
	}
	err = err ?: link->chip->set_requesters(link, error);
	if (err)
		requesters_put(link, ids, taken);
	return err;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_admit, SMARTIO_NS);

void ntb_map_expel(struct ntb_map_peer *peer, struct pci_dev *pdev)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;
	u16 ids[IDS_MAX];

	if (!link->chip->set_requesters)
		return;

	guard(mutex)(&link->chip_lock);
	if (ntb_map_peer_is_gone(peer))
		return;
	requesters_put(link, ids, requester_ids(pdev, ids));
	link->requesters_stale = true;
	if (ntb_map_peer_is_up(peer))
		update_chip(link);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_expel, SMARTIO_NS);

/* For the peer to find the MSIs of @pdev, which is admitted. A bridge above may send them. */
u8 ntb_map_entry_of(struct ntb_map_peer *peer, struct pci_dev *pdev)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;
	struct ntb_map_requester *requester;
	u16 ids[IDS_MAX];

	guard(mutex)(&link->chip_lock);
	requester = requester_find(link, ids[bridged_ids(pdev, ids) - 1]);
	return requester ? requester->entry : 0;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_entry_of, SMARTIO_NS);

/* The other end of that: a devfn on the NTB's bus, or an errno. */
int ntb_map_proxy_of(struct ntb_map_peer *peer, u8 entry)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;

	if (!link->chip->proxy_of)
		return link->pdev->devfn;
	guard(mutex)(&link->chip_lock);
	return ntb_map_peer_is_up(peer) ? link->chip->proxy_of(link, entry) : -ENOLINK;
}

/* At each end of an epoch. Between them the chip is left alone, and may lose its table. */
void ntb_map_requesters_sync(struct ntb_map_link *link)
{
	guard(mutex)(&link->chip_lock);
	if (link->requesters_stale || !list_empty(&link->requesters))
		update_chip(link);
}

/* The peer is gone. */
void ntb_map_requesters_clear(struct ntb_map_link *link)
{
	struct ntb_map_requester *requester, *next;

	guard(mutex)(&link->chip_lock);
	list_for_each_entry_safe(requester, next, &link->requesters, node) {
		link->requesters_stale = true;
		kfree(requester);
	}
	INIT_LIST_HEAD(&link->requesters);
}
