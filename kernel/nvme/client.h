/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The client's half. A request belongs to its queue from its submission to its
 * end, and keeps its mappings all that time. While the drive has no such queue,
 * requests just wait there; then they are written into the fresh rings.
 */
#ifndef NVME_CLIENT_H
#define NVME_CLIENT_H

#include <linux/blk-mq.h>
#include <linux/msi.h>

#include "share.h"

/* Less than a large page, so that an unmapping never frees a page table. */
#define TRANSFER_MAX	SZ_1M
#define PRPS_MAX	(TRANSFER_MAX / WIRE_NVME_PAGE_SIZE)
#define RANGES_MAX	(PRPS_MAX * sizeof(__le64) / sizeof(struct nvme_dsm_range))
/* A queue's part of the slice: its memory, and room for at least one transfer. */
#define QUEUE_SPACE_MIN	SZ_2M

/* What a command has the drive read beside its data. It does not cross a page. */
union command_list {
	__le64 prps[PRPS_MAX];
	struct nvme_dsm_range ranges[RANGES_MAX];
};

struct queue_memory {
	struct nvme_command sq[WIRE_NVME_ENTRIES_MAX] __aligned(WIRE_NVME_PAGE_SIZE);
	struct nvme_completion cq[WIRE_NVME_ENTRIES_MAX] __aligned(WIRE_NVME_PAGE_SIZE);
	union command_list lists[WIRE_NVME_ENTRIES_MAX] __aligned(WIRE_NVME_PAGE_SIZE);
} __aligned(PAGE_SIZE);

static_assert(sizeof(struct queue_memory) + TRANSFER_MAX + PAGE_SIZE <= QUEUE_SPACE_MIN);

/* Addresses at which this node's pages can be shown to the drive. */
struct dma_range {
	struct iommu_domain *domain;
	dma_addr_t iova;
	u64 device_addr;
	u64 size;
	bool lazy;			/* invalidations may be deferred */
};

/* A queue's range for data. Pages are taken until they are both unmapped and flushed. */
struct space {
	struct dma_range range;
	unsigned long *taken;
	unsigned long *stale;
	unsigned long cursor;
	bool any_stale;
};

struct mapping {
	u64 device_addr;		/* of the first byte */
	unsigned int first_page;
	unsigned int pages;
};

/* A request's private part. */
struct command {
	struct list_head node;		/* in its queue's pending list */
	struct nvme_command sqe;
	struct mapping mapping;
	blk_status_t result;
	u8 tag;
	u8 failures;
	u8 restarts;
	bool issued;			/* it is in the present rings */
	bool late;			/* issued after its timer was started */
	bool timed_out;
};

enum queue_state {
	QUEUE_CLOSED,			/* requests fail */
	QUEUE_PAUSED,			/* they wait, and no doorbell is rung */
	QUEUE_LIVE,
};

struct queue {
	struct client *client;
	struct queue_memory *memory;
	struct dma_range memory_range;	/* its size is what is mapped */
	void __iomem *sq_doorbell;
	void __iomem *cq_doorbell;
	unsigned int entries;
	int irq;
	char name[DISK_NAME_LEN];
	struct timer_list flush_timer;

	spinlock_t lock;		/* all below */
	enum queue_state state;
	struct space space;
	unsigned int sq_tail;
	unsigned int sq_rung;
	unsigned int cq_head;
	bool cq_phase;
	u8 generation;
	struct list_head pending;	/* oldest first */
	struct command *by_tag[WIRE_NVME_ENTRIES_MAX];
};

struct namespace {
	struct client *client;
	struct wire_nvme_namespace wire;
	struct gendisk *disk;
	bool added;
	bool ambiguous;			/* another namespace has shown the same WWID */
	struct list_head claims;	/* under the client's claims.lock */
};

/* What the claims of a client's namespaces have in common; see claim.c. */
struct claims {
	struct mutex lock;
	bool closing;
	struct work_struct review_work;

	spinlock_t parked_lock;
	struct list_head parked;	/* of struct command */
	struct work_struct parked_work;
};

/* Interrupts that arrive under one requester ID, and belong to no device of this node. */
struct vectors {
	struct irq_domain *domain;
	struct msi_desc requester;
};

enum client_state {
	CLIENT_JOINING,
	CLIENT_WELCOMED,		/* the description is complete */
	CLIENT_STARTING,		/* START has been sent */
	CLIENT_RUNNING,
	CLIENT_STOPPING,		/* STOPPED is due */
	CLIENT_LEAVING,			/* LEAVE has been sent */
	CLIENT_CLOSED,			/* the drive reaches nothing of this node */
};

struct client {
	struct list_head node;		/* in clients */
	struct smartio_seat *seat;
	struct ntb_map_peer *peer;
	u64 id;
	int instance;			/* in its disks' names */

	/* Under clients_lock */
	enum client_state state;
	bool named;			/* its WWIDs have been compared, and udev may have seen them */
	bool retiring;			/* its work has been queued */
	enum smartio_reason end_reason;
	struct ntb_map_region slice;
	struct ntb_map_import doorbell_import;
	void __iomem *doorbells;
	struct vectors vectors;

	struct completion started;	/* or closed */
	struct completion set_up;	/* successfully or not */
	struct completion closed;
	struct work_struct retire_work;

	/* Constant once the manager has answered the join */
	struct wire_nvme_welcome welcome;
	unsigned int namespace_count;
	struct namespace namespaces[WIRE_NVME_NAMESPACES_MAX];

	struct claims claims;
	struct blk_mq_tag_set tag_set;
	unsigned int queue_count;
	struct queue *queues;
};

#define for_each_queue(queue, client) \
	for ((queue) = (client)->queues; (queue) < (client)->queues + (client)->queue_count; \
	     (queue)++)

#define client_log(level, client, format, ...) \
	pr_##level##_ratelimited("snvme%d: " format "\n", (client)->instance, ##__VA_ARGS__)

/* client.c */
void client_restart(struct client *client);

/* disk.c */
int disks_prepare(struct client *client);
void disks_steer(struct client *client, unsigned int index, int irq);
int disks_add(struct client *client, struct smartio_error *error);
void disk_relink(struct namespace *ns);
void disks_remove(struct client *client, bool dead);

/* claim.c */
void claims_init(struct claims *claims);
int claims_open(struct gendisk *disk, blk_mode_t mode);
void claims_release(struct gendisk *disk);
bool claims_park(struct namespace *ns, struct request *rq);
void claims_close(struct claims *claims);
void claims_drop(struct namespace *ns);

/* queue.c */
extern const struct blk_mq_ops queue_mq_ops;
void queue_init(struct queue *queue, struct client *client);
int queue_open(struct queue *queue, const struct dma_range *range, struct msi_msg *msi);
void queue_pause(struct queue *queue);
void queue_rewind(struct queue *queue);
void queue_resume(struct queue *queue);
void queue_close(struct queue *queue);

/* command.c */
blk_status_t command_build(struct request *rq, union command_list *list, u64 list_device_addr);
blk_status_t command_result(u16 status);

/* space.c */
int space_init(struct space *space, const struct dma_range *range);
void space_exit(struct space *space);
blk_status_t space_map(struct space *space, struct request *rq, struct mapping *mapping);
void space_unmap(struct space *space, struct mapping *mapping);
void space_flush(struct space *space);

/* vector.c */
int vectors_create(struct vectors *vectors, struct pci_dev *requester, u64 id,
		   struct smartio_error *error);
void vectors_destroy(struct vectors *vectors);
int vector_request(struct vectors *vectors, irq_handler_t handler, const char *name, void *data,
		   struct msi_msg *msi);
void vector_free(int irq, void *data);

#endif /* NVME_CLIENT_H */
