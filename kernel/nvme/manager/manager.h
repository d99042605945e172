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
	struct delayed_work *work;	/* that looks at what the admin queue has completed */
};

struct queue_place {
	u16 id;
	bool polled;			/* it has no interrupt */
	u64 sq_device_addr;
	u64 cq_device_addr;		/* zero until the client has said */
	struct msi_msg msi;
	struct ntb_map_peer *relay_to;	/* if set, the message's data is a signal of this peer */
};

/* What the drive said of itself when sharing began. */
struct identity {
	struct wire_nvme_welcome welcome;	/* the fields that are the same for all */
	u32 max_zeroes_bytes;
	u32 max_discard_blocks;
	u16 max_discard_ranges;
	bool has_extended_formats;
	bool reports_namespaces;		/* with an event, when they change */
};

/* What it says of its namespaces now. */
struct survey {
	unsigned int count;
	struct wire_nvme_namespace namespaces[NSIDS_PER_LIST];
	__le32 nsids[NSIDS_PER_LIST];
};

struct registrant {
	char node[WIRE_NAME_SIZE];
	u64 key;
	bool holds;			/* it has taken the reservation */
};

/* A namespace's persistent reservation, and the nodes that have registered with it. */
struct reservation {
	u32 generation;
	u8 type;			/* enum nvme_pr_type, or zero */
	unsigned int count;
	struct registrant registrants[REGISTRANTS_MAX];
};

/* The place of one namespace, for as long as that exists. */
struct slot {
	struct wire_nvme_namespace wire;
	struct reservation reservation;
};

/* What the drive reaches for a forwarded command. */
struct forward_memory {
	__le64 prps[WIRE_NVME_TRANSFER_MAX / WIRE_NVME_PAGE_SIZE] __aligned(WIRE_NVME_PAGE_SIZE);
	u8 data[WIRE_NVME_TRANSFER_MAX] __aligned(WIRE_NVME_PAGE_SIZE);
} __aligned(PAGE_SIZE);

enum forward_state {
	FORWARD_IDLE,
	FORWARD_READY,		/* to begin, when any queues that are in its way have gone */
	FORWARD_RUNNING,	/* on the drive */
	FORWARD_DONE,		/* to be answered, when all clients are held to what it did */
};

/* The client's command that the worker has in hand. */
struct forward {
	enum forward_state state;
	struct manager_loan *loan;	/* NULL once that has ended; under manager_lock */
	struct wire_nvme_command command;
	bool halts_io;			/* no loan has queues until it is answered */
	unsigned long deadline;
	u16 status;
	u64 result;
	struct forward_memory *memory;
	u64 device_addr;		/* of that */
};

enum event_state {
	EVENTS_UNASKED,			/* since the last reset */
	EVENTS_ASKED,
	EVENTS_NONE,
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

	/* Under manager_lock */
	struct slot slots[WIRE_NVME_NAMESPACES_MAX];
	unsigned int slot_count;	/* that have ever been used */
	u32 last_incarnation;
	bool changed;			/* its clients have yet to be told */

	struct delayed_work work;
	bool revive;			/* asks the worker to try a failed drive again */

	/* The worker's */
	bool needs_reset;
	bool needs_survey;
	unsigned int failed_surveys;
	bool failed;
	enum event_state events;
	struct forward forward;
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

/* What the drive reads on this node for one client: its submission queues, then page lists. */
struct commands {
	void *memory;
	struct iova *device_addrs;
	size_t mapped;			/* bytes of those */
	size_t sqs_size;
	u64 listed_size;		/* of the slice's end */
	struct ntb_map_range range;	/* for the submission queues alone */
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
	struct commands commands;
	bool may_ring;
	struct list_head locks;		/* on partitions; see arbiter.c */
	unsigned int lock_count;
	u64 review_begun;		/* the number of the last REVIEW that it was sent */
	u64 review_done;		/* and of the last that it has answered */
	u64 asking_since;		/* the first number that is news to its pending lock */
	struct wire_nvme_namespace told[WIRE_NVME_NAMESPACES_MAX];
	struct wire_nvme_command command;	/* the last that it has forwarded */
	void *command_data;		/* what that writes, while it waits */
	u64 command_turn;		/* its place in line, or zero if it has left that */
	struct wire_nvme_answer answer;	/* the last that it has been given */

	/* Under loans_lock */
	bool wants_queues;
	bool detached;			/* it has no paths, and is told nothing; under both locks */
	bool idle;			/* and its queues are gone; likewise */
	enum smartio_reason end_reason;	/* set once */

	/* The worker's */
	bool running;			/* from STARTED to STOPPED */
	bool has_run;
	bool outdated;			/* its queues may hold commands that it must not send now */
	unsigned int created;		/* of its completion and submission queues, in turn */
	unsigned int failed_starts;

	unsigned int queue_count;
	struct queue_place queues[WIRE_NVME_QUEUES_MAX];
};

static inline u64 slice_device_addr(const struct manager_loan *loan)
{
	return PFN_PHYS(loan->device_addrs->pfn_lo);
}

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
int controller_enable_events(struct controller *controller);
void controller_ask_for_event(struct controller *controller);
void controller_close(struct controller *controller);

/* commands.c */
int commands_alloc(struct manager_loan *loan, struct smartio_error *error);
void commands_free(struct manager_loan *loan);
u64 commands_lists_device_addr(const struct manager_loan *loan);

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
int identify_drive(struct controller *controller, struct identity *identity);
int identify_namespaces(struct controller *controller, const struct identity *identity,
			struct survey *survey);

/* reservation.c */
enum wire_nvme_access reservation_access(struct reservation *reservation, const char *node);
u16 reservation_execute(struct reservation *reservation, const char *node,
			const struct wire_nvme_command *command, void *data);

/* namespace.c */
struct slot *drive_find_slot(struct drive *drive, __le32 nsid);
bool loan_sees(const struct manager_loan *loan, const struct slot *slot);
bool loan_tell_namespaces(struct manager_loan *loan, bool all);
void drive_note_rewrite(struct drive *drive, __le32 nsid);
void drive_compare_wwids(struct drive *drive);
void drive_adopt_survey(struct drive *drive, const struct survey *survey);

/* forward.c */
int manager_forward(struct ntb_map_peer *peer, const struct wire_nvme_command *body,
		    const void *data);
void forward_forget(struct manager_loan *loan);
void forward_poll(struct drive *drive);
void forward_abort(struct drive *drive);
bool forward_advance(struct drive *drive);
int forward_open(struct drive *drive);
void forward_close(struct drive *drive);

/* arbiter.c */
void loan_drop_locks(struct manager_loan *loan);
void loan_doubt_locks(struct manager_loan *loan);
int manager_restated(struct ntb_map_peer *peer, const struct wire_loan *body);
int manager_take_lock(struct ntb_map_peer *peer, const struct wire_nvme_lock *body,
		      struct smartio_error *error);
int manager_reviewed(struct ntb_map_peer *peer, const struct wire_loan *body);

#endif /* NVME_MANAGER_MANAGER_H */
