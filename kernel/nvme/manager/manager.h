/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The manager's half. Messages only record what a loan wants. The drive's
 * worker brings that about, and is alone in touching the controller and in
 * freeing loans; so a slow drive holds up no link.
 */
#ifndef NVME_MANAGER_MANAGER_H
#define NVME_MANAGER_MANAGER_H

#include <linux/iova.h>
#include <linux/msi.h>

#include "share.h"

#define QUEUE_IDS	1024	/* the admin queue's among them */

/* An I/O queue's submission queue, completion queue and MSI-X entry have one number. */
struct controller {
	struct smartio_admin admin;
	void __iomem *msix_table;
	unsigned int entries;		/* of each I/O queue */
	unsigned int queue_limit;	/* that vectors and doorbells set */
	unsigned int queue_count;	/* I/O queues, as of the first enabling */
	struct xarray relays;		/* by queue ID */
	struct ntb_map_vectors *relay_vectors;	/* from the first of those on */
	u64 own_msi_device_addr;	/* where the drive finds this node's interrupt range */
};

struct queue_place {
	u16 id;
	u64 sq_device_addr;		/* zero until the client has said */
	u64 cq_device_addr;
	struct msi_msg msi;
	struct ntb_map_peer *relay_to;	/* if set, the message's data is a signal of this peer */
};

/* What the drive said of itself when sharing began. */
struct identity {
	struct wire_nvme_welcome welcome;	/* the fields that are the same for all */
	unsigned int namespace_count;
	struct wire_nvme_namespace namespaces[WIRE_NVME_NAMESPACES_MAX];
	/* Their WWIDs; under manager_lock */
	DECLARE_BITMAP(ambiguous, WIRE_NVME_NAMESPACES_MAX);
};

struct drive {
	struct list_head node;		/* in drives, while nodes may join; RCU for a panic */
	struct smartio_share *share;
	struct controller controller;
	struct identity identity;
	struct iommu_domain *domain;
	struct iova_domain device_addrs;
	DECLARE_BITMAP(queue_ids, QUEUE_IDS);	/* that are taken; under manager_lock */
	struct wire_path path;		/* the least of all its clients' so far; likewise */
	bool has_path;			/* one of them was on another node */

	struct delayed_work work;
	bool revive;			/* asks the worker to try a failed drive again */

	/* The worker's */
	bool needs_reset;
	bool failed;
};

struct doorbells {
	struct ntb_map_range range;

	/* If they are relayed */
	__le32 *copy;
	struct ntb_map_signal signal;
	spinlock_t lock;		/* all below; nothing nests inside it */
	bool passing;
	u16 heads[WIRE_NVME_QUEUES_MAX];	/* as the drive was last told */
	u16 tails[WIRE_NVME_QUEUES_MAX];
};

/* A client's loan, as its manager sees it. */
struct manager_loan {
	struct smartio_loan core;
	struct list_head node;		/* in loans; changed under both locks */
	struct ntb_map_session *session;	/* whose links it may move between */
	struct drive *drive;
	int (*local_receive)(struct ntb_map_peer *peer, u8 type, const void *body);

	/* Under manager_lock */
	struct iova *device_addrs;	/* the slice, then the client's interrupt range */
	u64 slice_size;
	u64 mapped;			/* bytes of those; under paths_lock */
	bool admitted;
	struct ntb_map_range slice;
	struct doorbells doorbells;
	bool may_ring;
	struct list_head locks;		/* on partitions; see arbiter.c */
	unsigned int lock_count;
	u64 review_begun;		/* the number of the last REVIEW that it was sent */
	u64 review_done;		/* and of the last that it has answered */
	u64 asking_since;		/* the first number that is news to its pending lock */

	/* Under loans_lock */
	bool wants_queues;
	bool detached;			/* it has no paths, and is told nothing; under both locks */
	bool idle;			/* and its queues are gone; likewise */
	enum smartio_reason end_reason;	/* set once */

	/* The worker's */
	bool running;			/* from STARTED to STOPPED */
	bool has_run;
	unsigned int created;		/* of its completion and submission queues, in turn */
	unsigned int failed_starts;

	unsigned int queue_count;
	struct queue_place queues[WIRE_NVME_QUEUES_MAX];
};

/* list.c */
extern struct workqueue_struct *share_wq;
extern struct mutex manager_lock;
extern struct list_head manager_drives;
extern spinlock_t loans_lock;
extern struct list_head manager_loans;
struct drive *drive_find(u64 address);
struct iova *drive_alloc_addrs(struct drive *drive, u64 size);
struct manager_loan *loan_find(struct ntb_map_peer *peer, __le64 id);
void loan_send(struct manager_loan *loan, u8 type, const void *body, size_t size);
void loan_tell(struct manager_loan *loan, u8 type);
void drive_kick(struct drive *drive);

/* controller.c */
int controller_create_cq(struct controller *controller, const struct queue_place *place);
int controller_create_sq(struct controller *controller, const struct queue_place *place);
int controller_delete_sq(struct controller *controller, u16 id);
int controller_delete_cq(struct controller *controller, u16 id);
int controller_restart(struct controller *controller, struct smartio_error *error);
size_t controller_doorbells_size(const struct controller *controller);
int controller_open(struct controller *controller, struct pci_dev *pdev,
		    struct iommu_domain *domain, u64 device_addr, struct smartio_error *error);
void controller_close(struct controller *controller);

/* doorbells.c */
phys_addr_t doorbells_phys(const struct drive *drive);
int doorbells_alloc(struct manager_loan *loan, struct smartio_error *error);
void doorbells_free(struct manager_loan *loan);
int doorbells_show(struct manager_loan *loan);
void doorbells_hide(struct manager_loan *loan);

/* path.c */
int drive_narrow_path(struct drive *drive, struct ntb_map_peer *peer, const struct wire_path *leg,
		      struct smartio_error *error);
bool drive_follows_path(struct drive *drive, bool may_change);

/* relay.c */
int controller_relay_add(struct controller *controller, const struct queue_place *place,
			 struct msi_msg *msi);
void controller_relay_del(struct controller *controller, u16 id);

/* identify.c */
void identity_mark_duplicates(struct identity *a, struct identity *b);
int identify_drive(struct controller *controller, struct identity *identity,
		   struct smartio_error *error);

/* arbiter.c */
void loan_drop_locks(struct manager_loan *loan);
void loan_doubt_locks(struct manager_loan *loan);
int manager_restated(struct ntb_map_peer *peer, const struct wire_loan *body);
int manager_take_lock(struct ntb_map_peer *peer, const struct wire_nvme_lock *body,
		      struct smartio_error *error);
int manager_reviewed(struct ntb_map_peer *peer, const struct wire_loan *body);

#endif /* NVME_MANAGER_MANAGER_H */
