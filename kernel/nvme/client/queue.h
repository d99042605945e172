/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The client's half. A request belongs to its queue from its submission to its
 * end, and keeps its mappings all that time. While the drive has no such queue,
 * requests just wait there; then they are written into the fresh rings.
 */
#ifndef NVME_CLIENT_QUEUE_H
#define NVME_CLIENT_QUEUE_H

#include <linux/blk-integrity.h>
#include <linux/blk-mq.h>
#include <linux/miscdevice.h>
#include <linux/msi.h>
#include <smartio/page_pool.h>

#include "manager/service.h"

#define TRANSFER_MAX	SZ_1M
#define PRPS_MAX	(TRANSFER_MAX / WIRE_NVME_PAGE_SIZE)
#define RANGES_MAX	(PRPS_MAX * sizeof(__le64) / sizeof(struct nvme_dsm_range))
/* What a queue needs of the slice: half for its memory, and half for one smaller transfer. */
#define QUEUE_SPACE_MIN	SZ_2M
#define INLINE_SEGMENTS	2

/* A discard's ranges, or a page list that the manager lacks. It does not cross a page. */
union command_list {
	__le64 prps[PRPS_MAX];
	struct nvme_dsm_range ranges[RANGES_MAX];
};

struct queue_memory {
	struct nvme_completion cq[WIRE_NVME_ENTRIES_MAX] __aligned(WIRE_NVME_PAGE_SIZE);
	union command_list lists[WIRE_NVME_ENTRIES_MAX] __aligned(WIRE_NVME_PAGE_SIZE);
} __aligned(PAGE_SIZE);

static_assert(sizeof(struct queue_memory) <= QUEUE_SPACE_MIN / 2);

/* An I/O command that a program has made. */
struct passed_command {
	struct nvme_command sqe;
	struct bio_vec metadata;
	u16 status;			/* the drive's, like the result */
	u64 result;
};

enum data_mapping {
	DATA_UNMAPPED,
	DATA_POOLED,
	DATA_CONTIGUOUS,
	DATA_SCATTERED,
};

/* A request's private part. */
struct command {
	struct passed_command *passed;	/* set by whoever passes it through */
	struct list_head node;		/* in its queue's pending list */

	/* Zeroed for each request */
	struct_group(fresh,
		struct nvme_command sqe;
		dma_addr_t data_device_addr;	/* it is contiguous for the drive */
		unsigned int data_size;
		enum data_mapping mapping;
		dma_addr_t metadata_device_addr;
		unsigned int metadata_size;	/* that is mapped */
		blk_status_t result;
		u8 tag;
		u8 failures;
		u8 restarts;
		bool issued;			/* it is in the present rings */
		bool late;			/* issued after its timer was started */
		bool timed_out;
	);

	struct sg_table data;
	struct scatterlist segments[INLINE_SEGMENTS];
};

enum queue_state {
	QUEUE_CLOSED,			/* requests fail */
	QUEUE_PAUSED,			/* they wait, and no doorbell is rung */
	QUEUE_LIVE,
};

struct queue {
	struct client *client;
	struct queue_memory *memory;
	dma_addr_t device_addr;		/* of @memory */
	struct nvme_command __iomem *sq;
	void __iomem *sq_doorbell;
	void __iomem *cq_doorbell;
	u16 doorbell_signal;		/* see struct wire_nvme_welcome */
	unsigned int entries;
	int irq;			/* none if it is polled */
	char name[DISK_NAME_LEN];
	void (*overdue)(struct client *client);

	spinlock_t lock;		/* all below */
	enum queue_state state;
	unsigned int sq_tail;
	unsigned int sq_rung;
	unsigned int cq_head;
	bool cq_phase;
	u8 generation;
	struct list_head pending;	/* oldest first */
	struct command *by_tag[WIRE_NVME_ENTRIES_MAX];
	struct smartio_page_pool pool;
};

static_assert(WIRE_NVME_ENTRIES_MAX < SMARTIO_POOL_PAGES);

/* One of the manager's slots, and the disk that shows it. */
struct namespace {
	struct client *client;

	/* Under clients_lock; requests read the last two without it */
	struct wire_nvme_namespace told;	/* the latest from the manager */
	bool ambiguous;			/* another namespace has shown the same WWID */
	bool outdated;			/* the disk's requests no longer fit the namespace */
	u8 access;

	/* The scan's. It changes the first under clients_lock. */
	struct wire_nvme_namespace wire;
	struct gendisk *disk;
	bool shown_ambiguous;

	/* Under the client's locks.mutex */
	struct list_head locks;
	bool closing;
};

/* Then the drive can add and strip all the metadata. */
static inline bool has_only_pi(const struct wire_nvme_namespace *wire)
{
	return wire->pi_type && wire->pi_size == le16_to_cpu(wire->metadata_size);
}

/* Any I/O command counts that is not known to leave them alone. */
static inline bool opcode_changes_blocks(u8 opcode)
{
	return opcode != nvme_cmd_read && opcode != nvme_cmd_compare &&
	       opcode != nvme_cmd_verify && opcode != nvme_cmd_flush;
}

/* A command for the manager, on its sender's stack. */
struct forwarded {
	struct wire_nvme_command wire;
	void *data;			/* zeroed, if the command reads */
	struct completion done;
	int status;			/* NVMe's, or an errno */
	u64 result;
};

struct forwarder {
	struct mutex mutex;		/* lets one command go at a time */
	/* Under clients_lock */
	u32 serial;
	struct forwarded *pending;
};

/* What the locks of a client's namespaces have in common; see lock.c. */
struct locks {
	struct mutex mutex;
	struct work_struct review_work;

	spinlock_t parked_lock;
	struct list_head parked;	/* of struct command */
	struct work_struct parked_work;
};

enum client_state {
	CLIENT_JOINING,
	CLIENT_WELCOMED,		/* the description is complete */
	CLIENT_STARTING,		/* START has been sent */
	CLIENT_RUNNING,
	CLIENT_STOPPING,		/* STOPPED is due */
	CLIENT_SUSPENDED,		/* it has neither doorbells nor IRQs */
	CLIENT_LEAVING,			/* LEAVE has been sent */
	CLIENT_CLOSED,			/* the drive reaches nothing of this node */
};

struct client {
	struct kref ref;		/* an ioctl may outlast the loan */
	struct list_head node;		/* in clients */
	struct smartio_shared_loan *loan;	/* until it is closed */
	bool read_only;
	struct ntb_map_peer *peer;	/* changed under locks.mutex and clients_lock */
	u64 id;
	int instance;			/* in its disks' names */

	/* Under clients_lock */
	enum client_state state;
	bool scanning;			/* its disks follow what the manager says */
	enum smartio_reason end_reason;
	struct ntb_map_range doorbell_range;
	void __iomem *doorbells;
	struct ntb_map_range sq_range;
	void __iomem *sqs;

	struct completion started;	/* or closed */
	struct completion closed;

	/* Constant once the manager has answered the join */
	struct wire_nvme_welcome welcome;

	struct namespace namespaces[WIRE_NVME_NAMESPACES_MAX];
	struct work_struct scan_work;
	char name[DISK_NAME_LEN];
	struct miscdevice control;	/* registered if it has a name */
	struct forwarder forwarder;
	struct locks locks;
	struct blk_mq_tag_set tag_set;
	unsigned int poll_queues;	/* the last ones */
	unsigned int queue_count;
	struct queue *queues;
};

#define for_each_queue(queue, client) \
	for ((queue) = (client)->queues; (queue) < (client)->queues + (client)->queue_count; \
	     (queue)++)

#define for_each_namespace(ns, client) \
	for ((ns) = (client)->namespaces; (ns) < (client)->namespaces + WIRE_NVME_NAMESPACES_MAX; \
	     (ns)++)

/* This node's own manager handles the message before this returns. */
static inline void client_send(struct client *client, u8 type, const void *body, size_t size)
{
	struct smartio_error error;

	if (client->peer)
		ntb_map_send(client->peer, WIRE_SERVICE_NVME, type, body, size);
	else
		WARN_ON(manager_receive(NULL, type, body, &error) == -EPROTO);
}

static inline void client_tell(struct client *client, u8 type)
{
	struct wire_loan body = { .loan = cpu_to_le64(client->id) };

	client_send(client, type, &body, sizeof(body));
}

#define client_log(level, client, format, ...) \
	pr_##level##_ratelimited("snvme%d: " format "\n", (client)->instance, ##__VA_ARGS__)

/* command.c */
blk_status_t command_permit(struct request *rq);
blk_status_t command_build(struct request *rq, union command_list *list, u64 list_device_addr);
blk_status_t command_result(u16 status);

/* lock.c */
int locks_open(struct gendisk *disk, blk_mode_t mode);
void locks_release(struct gendisk *disk);
bool locks_park(struct namespace *ns, struct request *rq);
void locks_restate(struct client *client);
void locks_init(struct locks *locks);
void locks_close(struct namespace *ns);
void locks_drop(struct namespace *ns);

/* mapping.c */
blk_status_t command_map(struct queue *queue, struct request *rq);
void command_unmap(struct queue *queue, struct request *rq);

/* queue.c */
extern const struct blk_mq_ops queue_mq_ops;
void queue_pause(struct queue *queue);
void queue_rewind(struct queue *queue);
void queue_resume(struct queue *queue);
void queue_init(struct queue *queue, struct client *client);
int queue_open(struct queue *queue);
int queue_request_irq(struct queue *queue, struct msi_msg *msi);
void queue_free_irq(struct queue *queue);
void queue_close(struct queue *queue);

#endif /* NVME_CLIENT_QUEUE_H */
