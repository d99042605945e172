/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the manager of a shared NVMe drive and its clients say to each other, all
 * to WIRE_SERVICE_NVME. Documentation/internals/sharing.rst gives the rules.
 */
#ifndef SMARTIO_WIRE_NVME_H
#define SMARTIO_WIRE_NVME_H

#include <linux/nvme.h>
#include <smartio/wire_loan.h>

#define WIRE_NVME_QUEUES_MAX		32	/* of one client */
#define WIRE_NVME_ENTRIES_MAX		256	/* of one queue */
#define WIRE_NVME_NAMESPACES_MAX	64
#define WIRE_NVME_LOCKS_MAX		1024	/* of one client */
#define WIRE_NVME_TRANSFER_MAX		SZ_128K	/* of a forwarded command */
#define WIRE_NVME_PAGE_SIZE		SZ_4K	/* the controller's */
#define WIRE_NVME_SQ_SIZE		(WIRE_NVME_ENTRIES_MAX * sizeof(struct nvme_command))
/* The part of a slice that one page of the manager's page lists stands for */
#define WIRE_NVME_LIST_SPAN		(WIRE_NVME_PAGE_SIZE / sizeof(__le64) * WIRE_NVME_PAGE_SIZE)

enum wire_nvme_type {
	/* To the manager */
	WIRE_NVME_JOIN = 1,	/* struct wire_nvme_join */
	WIRE_NVME_QUEUE,	/* struct wire_nvme_queue */
	WIRE_NVME_START,	/* struct wire_loan */
	WIRE_NVME_STOP,		/* struct wire_loan */
	WIRE_NVME_LEAVE,	/* struct wire_loan */
	/* To a client */
	WIRE_NVME_WELCOME,	/* struct wire_nvme_welcome */
	WIRE_NVME_NAMESPACE,	/* struct wire_nvme_namespace */
	WIRE_NVME_STARTED,	/* struct wire_loan */
	WIRE_NVME_PAUSE,	/* struct wire_loan */
	WIRE_NVME_STOPPED,	/* struct wire_loan */
	WIRE_NVME_ENDED,	/* struct wire_nvme_ended */
	WIRE_NVME_REVIEW,	/* struct wire_loan */
	/* To the manager again */
	WIRE_NVME_LOCK,	/* struct wire_nvme_lock */
	WIRE_NVME_REVIEWED,	/* struct wire_loan */
	WIRE_NVME_REJOIN,	/* struct wire_nvme_join; the loan, the offset and the path count */
	WIRE_NVME_RESTATED,	/* struct wire_loan */
	WIRE_NVME_COMMAND,	/* struct wire_nvme_command */
	/* And to a client */
	WIRE_NVME_DATA,		/* struct wire_nvme_data */
	WIRE_NVME_ANSWER,	/* struct wire_nvme_answer */
};

#define WIRE_NVME_JOIN_EXACT	0x01	/* fewer queues will not do */

struct wire_nvme_join {
	__le64 loan;
	__le64 address;
	__le64 window_offset;	/* of the slice, in the client's window */
	__le64 size;
	__le16 queues;
	u8 flags;
	u8 poll_queues;		/* of those */
	u8 reserved[4];
	struct wire_path path;	/* the client's leg */
};

struct wire_nvme_queue {
	__le64 loan;
	__le64 cq_offset;	/* in the slice */
	__le32 msi_offset;	/* in the client's interrupt range */
	__le32 msi_data;	/* or, if it has no MSI window, the signal to raise */
	__le16 index;
	u8 reserved[6];
};

#define WIRE_NVME_WRITE_CACHE	0x01
#define WIRE_NVME_STRIPED	0x02	/* no command should cross a multiple of the largest */

struct wire_nvme_welcome {
	__le64 loan;
	__le64 device_addr;		/* of the slice */
	__le64 doorbells_offset;	/* in the manager's window */
	__le64 sqs_offset;		/* likewise; one submission queue follows another */
	__le64 lists_device_addr;	/* entry N has the page after page N of what is listed */
	__le64 listed_size;		/* of the slice's end */
	__le32 doorbells_size;
	__le32 doorbell_stride;		/* in bytes */
	__le32 max_transfer;		/* in bytes */
	__le16 entries;			/* of each queue */
	__le16 queues;
	__le16 queue_ids[WIRE_NVME_QUEUES_MAX];
	char serial[20];
	char model[40];
	u8 flags;
	u8 entry;			/* the drive's, in the NTB's table of requesters */
	__le16 doorbell_signal;		/* to raise after a doorbell, or WIRE_NO_SIGNAL */
};

#define WIRE_NVME_READ_ONLY	0x01
#define WIRE_NVME_DEALLOCATE	0x02	/* Write Zeroes may do that */
#define WIRE_NVME_AMBIGUOUS	0x04	/* its manager has seen another with this WWID */
#define WIRE_NVME_EXTENDED	0x08	/* each block's metadata follows it in the data */
#define WIRE_NVME_PI_FIRST	0x10	/* of the metadata, and else last */

/* Replaces what the client knows of that slot. A limit of zero says that a command is lacking. */
struct wire_nvme_namespace {
	__le64 loan;
	__le64 blocks;
	__le32 id;			/* zero, with all that follows, in an empty slot */
	__le32 incarnation;		/* another for each namespace that the slot has held */
	__le32 rewrites;		/* counts the write locks on it that have been given up */
	__le32 max_zeroes_blocks;
	__le32 max_discard_blocks;
	__le16 max_discard_ranges;
	__le16 metadata_size;		/* of each block */
	u8 pi_size;			/* of the protection information in that: 0, 8 or 16 */
	u8 pi_type;
	u8 block_shift;
	u8 flags;
	u8 access;			/* that its persistent reservation leaves to this client */
	u8 slot;
	u8 reserved[2];
	char wwid[48];			/* empty if it has no unique identifier */
};

/* In ascending order. A writer's lock overlaps none of another client. */
enum wire_nvme_access {
	WIRE_NVME_ACCESS_NONE,
	WIRE_NVME_ACCESS_READ,
	WIRE_NVME_ACCESS_WRITE,
};

/* Replaces the client's lock on this partition, or on the whole disk if that is zero. */
struct wire_nvme_lock {
	__le64 loan;
	__le64 first_sector;	/* of 512 bytes */
	__le64 sectors;
	__le32 namespace;
	u8 partition;
	u8 access;
	u8 reserved[2];
};

struct wire_nvme_ended {
	__le64 loan;
	__le16 reason;
	u8 reserved[6];
};

enum wire_nvme_kind {
	WIRE_NVME_KIND_ADMIN,
	WIRE_NVME_KIND_RESERVATION,	/* an I/O command, which the manager carries out itself */
	WIRE_NVME_KIND_RESCAN,
	WIRE_NVME_KIND_RESET,
};

/* A client forwards one at a time. A new one replaces any that has not begun. */
struct wire_nvme_command {
	__le64 loan;
	__le32 serial;			/* the same if it is sent again, after an outage */
	__le32 size;			/* of its data, either way */
	__le32 timeout_ms;
	u8 kind;
	u8 reserved[3];
	__le64 keys[2];			/* the data of a reservation's command */
	struct nvme_command sqe;	/* its ID and its addresses do not count */
};

/* A piece of what the command has read. */
struct wire_nvme_data {
	__le64 loan;
	__le32 serial;
	__le32 offset;
	u8 bytes[WIRE_BODY_SIZE - 16];
};

/* Follows all its data. What has not come is zeros. */
struct wire_nvme_answer {
	__le64 loan;
	__le64 result;
	__le32 serial;
	__le16 status;
	u8 reserved[2];
};

static_assert(sizeof(struct wire_nvme_welcome) <= WIRE_BODY_SIZE);

#endif /* SMARTIO_WIRE_NVME_H */
