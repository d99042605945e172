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
 *	  claims.lock
 *	    manager_lock
 *	      clients_lock
 *	        the lender's, the borrower's and ntb_map's locks
 *	        members_lock
 *	        queue.lock
 *	          claims.parked_lock
 *
 * None of ours is held across a wait for the drive or for I/O, and only
 * claims.lock across one for a peer.
 */
#ifndef NVME_SHARE_H
#define NVME_SHARE_H

#include <linux/iommu.h>
#include <linux/nvme.h>
#include <linux/workqueue.h>
#include <smartio/address.h>
#include <smartio/share.h>
#include <smartio/wire_nvme.h>

/* What a client on the manager's node uses in place of windows, until it is told of its end. */
struct local_path {
	struct pci_dev *pdev;
	struct iommu_domain *domain;
	phys_addr_t doorbells;
};

static inline unsigned int sq_doorbell_offset(unsigned int queue_id, unsigned int stride)
{
	return 2 * queue_id * stride;
}

static inline unsigned int cq_doorbell_offset(unsigned int queue_id, unsigned int stride)
{
	return sq_doorbell_offset(queue_id, stride) + stride;
}

/* Whether the controller has written the entry, in the pass that has this phase. */
static inline bool cqe_is_new(const struct nvme_completion *cqe, bool phase)
{
	if ((le16_to_cpu(READ_ONCE(cqe->status)) & 1) != phase)
		return false;
	dma_rmb(); /* the phase before the rest, and before the data */
	return true;
}

/* Whether two namespaces have one WWID, and are not the same one by way of two controllers. */
static inline bool wwids_clash(const struct wire_nvme_welcome *drive_a,
			       const struct wire_nvme_namespace *a,
			       const struct wire_nvme_welcome *drive_b,
			       const struct wire_nvme_namespace *b)
{
	return a->wwid[0] && !strncmp(a->wwid, b->wwid, sizeof(a->wwid)) &&
	       (a->id != b->id || memcmp(drive_a->serial, drive_b->serial, sizeof(drive_a->serial)) ||
		memcmp(drive_a->model, drive_b->model, sizeof(drive_a->model)));
}

/* main.c */
extern struct workqueue_struct *share_wq;
void share_send(struct ntb_map_peer *peer, u8 type, const void *body, size_t size);
void share_tell(struct ntb_map_peer *peer, u8 type, u64 seat);

/* drive.c */
extern const struct smartio_manager_ops manager_ops;
void manager_panic(void);

/* member.c */
int manager_join(struct ntb_map_peer *peer, const struct wire_nvme_join *body,
		 struct local_path *local, struct smartio_error *error);
int manager_receive(struct ntb_map_peer *peer, u8 type, const void *body);
void manager_peer_down(struct ntb_map_peer *peer);

/* arbiter.c */
int manager_claim(struct ntb_map_peer *peer, const struct wire_nvme_claim *body,
		  struct smartio_error *error);
int manager_reviewed(struct ntb_map_peer *peer, const struct wire_nvme_seat *body);

/* client.c */
extern const struct smartio_client_ops client_ops;
int client_receive(struct ntb_map_peer *peer, u8 type, const void *body);
void client_peer_down(struct ntb_map_peer *peer);

#endif /* NVME_SHARE_H */
