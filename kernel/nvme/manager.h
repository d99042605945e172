/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The manager's half. Messages only record what a member wants. The drive's
 * worker brings that about, and is alone in touching the controller and in
 * freeing members; so a slow drive holds up no link.
 */
#ifndef NVME_MANAGER_H
#define NVME_MANAGER_H

#include <linux/iova.h>
#include <linux/msi.h>

#include "share.h"

#define QUEUE_IDS	1024	/* the admin queue's among them */
#define ADMIN_ENTRIES	2	/* for one command at a time */

struct admin_memory {
	struct nvme_command sq[ADMIN_ENTRIES] __aligned(WIRE_NVME_PAGE_SIZE);
	struct nvme_completion cq[ADMIN_ENTRIES] __aligned(WIRE_NVME_PAGE_SIZE);
	u8 data[NVME_IDENTIFY_DATA_SIZE] __aligned(WIRE_NVME_PAGE_SIZE);
} __aligned(PAGE_SIZE);

/* An I/O queue's submission queue, completion queue and MSI-X entry have one number. */
struct controller {
	struct pci_dev *pdev;
	void __iomem *regs;
	void __iomem *msix_table;
	u64 cap;
	unsigned int stride;		/* of doorbells, in bytes */
	unsigned int entries;		/* of each I/O queue */
	unsigned int queue_limit;	/* that vectors and doorbells set */
	unsigned int queue_count;	/* I/O queues, as of the first enabling */

	struct admin_memory *admin;
	u64 admin_device_addr;
	unsigned int admin_count;	/* commands since it was enabled */
	wait_queue_head_t admin_wait;
};

struct queue_place {
	u16 id;
	u64 sq_device_addr;		/* zero until the client has said */
	u64 cq_device_addr;
	struct msi_msg msi;
};

/* What the drive said of itself when sharing began. */
struct identity {
	struct wire_nvme_welcome welcome;	/* the fields that are the same for all */
	unsigned int namespace_count;
	struct wire_nvme_namespace namespaces[WIRE_NVME_NAMESPACES_MAX];
	DECLARE_BITMAP(ambiguous, WIRE_NVME_NAMESPACES_MAX);	/* their WWIDs; under manager_lock */
};

struct drive {
	struct list_head node;		/* in drives, while nodes may join; RCU for a panic */
	struct smartio_share *share;
	struct controller controller;
	struct identity identity;
	struct iommu_domain *domain;
	struct iova_domain device_addrs;
	DECLARE_BITMAP(queue_ids, QUEUE_IDS);	/* that are taken; under manager_lock */

	struct delayed_work work;
	bool revive;			/* asks the worker to try a failed drive again */

	/* The worker's */
	bool needs_reset;
	bool failed;
};

/* A client, as its manager sees it. */
struct member {
	struct list_head node;		/* in members; changed under both locks */
	struct drive *drive;
	struct ntb_map_peer *peer;
	u64 seat;
	struct smartio_sharer sharer;

	/* Under manager_lock */
	struct iova *device_addrs;	/* the slice, then the client's interrupt range */
	u64 slice_size;
	u64 mapped;			/* bytes of those */
	bool admitted;
	struct ntb_map_import slice;
	struct ntb_map_region doorbells;
	bool may_ring;
	struct list_head grants;	/* of its claims; see arbiter.c */
	unsigned int grant_count;
	u64 review_begun;		/* the number of the last REVIEW that it was sent */
	u64 review_done;		/* and of the last that it has answered */
	u64 asking_since;		/* the first number that is news to its pending claim */

	/* Under members_lock */
	bool wants_queues;
	enum smartio_reason end_reason;	/* set once */

	/* The worker's */
	bool running;			/* from STARTED to STOPPED */
	unsigned int created;		/* of its completion and submission queues, in turn */
	unsigned int failed_starts;

	unsigned int queue_count;
	struct queue_place queues[WIRE_NVME_QUEUES_MAX];
};

/*
 * controller.c. Those that issue commands return a positive NVMe status for a
 * refusal, and a negative errno if only a reset can help.
 */
int controller_init(struct controller *controller, struct pci_dev *pdev,
		    struct smartio_error *error);
void controller_exit(struct controller *controller);
int controller_restart(struct controller *controller, struct smartio_error *error);
void controller_shut_down(struct controller *controller);
bool controller_is_ready(struct controller *controller);
size_t controller_doorbells_size(const struct controller *controller);
int controller_identify(struct controller *controller, u8 cns, u32 nsid);
int controller_create_cq(struct controller *controller, const struct queue_place *place);
int controller_create_sq(struct controller *controller, const struct queue_place *place);
int controller_delete_sq(struct controller *controller, u16 id);
int controller_delete_cq(struct controller *controller, u16 id);

/* identify.c */
int identify_drive(struct controller *controller, struct identity *identity,
		   struct smartio_error *error);
void identity_mark_duplicates(struct identity *a, struct identity *b);

/* drive.c */
extern struct mutex manager_lock;
struct drive *drive_find(u64 address);
struct iova *drive_alloc_addrs(struct drive *drive, u64 size);
void drive_kick(struct drive *drive);

/* arbiter.c */
void member_drop_grants(struct member *member);

/* member.c */
extern struct list_head members;
extern spinlock_t members_lock;
struct member *member_find(struct ntb_map_peer *peer, __le64 seat);
int member_let_ring(struct member *member);
void member_silence(struct member *member);
void member_stopped(struct member *member);
void member_condemn(struct member *member, enum smartio_reason why);
void member_end(struct member *member);
void members_condemn(struct drive *drive, struct ntb_map_peer *peer, enum smartio_reason why);
void members_wait(struct drive *drive, struct ntb_map_peer *peer);

#endif /* NVME_MANAGER_H */
