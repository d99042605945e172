/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One NVMe drive for many nodes. Its lender is the manager, which owns the admin
 * queue and the queue IDs. Each client has I/O queues in its own RAM and drives
 * them without the manager. The manager's node can be a client too: its peer is
 * then NULL, and its messages are function calls.
 *
 * Address spaces, beside those of ntb_map.h:
 *   device address  what the drive puts on the bus; one space for all clients
 *   slice offset    a position in the part of that space that is one client's
 *
 * Lock order:
 *	a disk's open_mutex
 *	  locks.mutex
 *	    manager_lock
 *	      clients_lock
 *	        the lender's, the borrower's and ntb_map's locks
 *	          loans_lock, paths_lock
 *	        queue.lock
 *	          locks.parked_lock
 *
 * None of ours is held across a wait for the drive or for I/O, and only
 * locks.mutex across one for a peer.
 */
#ifndef NVME_SHARE_H
#define NVME_SHARE_H

#include <linux/workqueue.h>
#include <smartio/address.h>
#include <smartio/nvme_admin.h>
#include <smartio/share.h>
#include <smartio/wire_nvme.h>

/* What a client on the manager's node uses in place of windows, until it is told of its end. */
struct local_path {
	int (*receive)(struct ntb_map_peer *peer, u8 type, const void *body);	/* the client's */
	struct pci_dev *pdev;
	struct iommu_domain *domain;
	phys_addr_t doorbells;
};

/* Whether two namespaces have one WWID, and are not the same one by way of two controllers. */
static inline bool wwids_clash(const struct wire_nvme_welcome *drive_a,
			       const struct wire_nvme_namespace *a,
			       const struct wire_nvme_welcome *drive_b,
			       const struct wire_nvme_namespace *b)
{
	return a->wwid[0] && !strncmp(a->wwid, b->wwid, sizeof(a->wwid)) &&
	       (a->id != b->id || memcmp(drive_a->serial, drive_b->serial,
					 sizeof(drive_a->serial)) ||
		memcmp(drive_a->model, drive_b->model, sizeof(drive_a->model)));
}

#endif /* NVME_SHARE_H */
