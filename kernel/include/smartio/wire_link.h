/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The wire protocol, lower half: scratchpads, the control area and the messages
 * that set up a link. Documentation/internals/protocol.rst gives the rules.
 */
#ifndef SMARTIO_WIRE_LINK_H
#define SMARTIO_WIRE_LINK_H

#include <linux/build_bug.h>
#include <linux/sizes.h>
#include <linux/stddef.h>
#include <linux/types.h>
#include <uapi/linux/smartio_error.h>
#include <uapi/linux/smartio_sizes.h>

#define WIRE_VERSION		8

#define WIRE_MAGIC		0x4f49544e
#define WIRE_NAME_SIZE		64
#define WIRE_HEARTBEAT_MS	200
#define WIRE_MSI_WINDOW_SIZE	SZ_1M

/*
 * A node's pages are from the smallest size up to a granule. Ranges are counted in the smallest
 * pages, and those that a node hands out begin on a granule, so that no two share a page.
 */
#define WIRE_PAGE_SIZE		SZ_4K
#define WIRE_GRANULE		SZ_64K

enum wire_spad {
	WIRE_SPAD_MAGIC,
	WIRE_SPAD_WINDOWS,
	WIRE_SPAD_NONCE,
	WIRE_SPAD_ECHO,
	WIRE_SPAD_CONTROL,	/* offset of the control area in the data window */
	WIRE_SPAD_MSI,		/* offset of the interrupt range in the MSI window */
	WIRE_SPAD_COUNT
};

/* Fields of WIRE_SPAD_WINDOWS */
#define WIRE_WINDOWS_DATA_INDEX	0x000000ffU
#define WIRE_WINDOWS_MSI_INDEX	0x0000ff00U
#define WIRE_WINDOWS_DATA_ORDER	0x00ff0000U
#define WIRE_NO_WINDOW		0xff	/* as the MSI window's index */

enum wire_doorbell {
	WIRE_DOORBELL_RING,	/* or a scratchpad changed */
	WIRE_DOORBELL_MAILBOX,
	WIRE_DOORBELL_SIGNAL,
	WIRE_DOORBELL_COUNT
};

enum wire_service {
	WIRE_SERVICE_LINK,
	WIRE_SERVICE_LENDER,
	WIRE_SERVICE_BORROWER,
	WIRE_SERVICE_NVME,
	WIRE_SERVICE_TRIAL,
	WIRE_SERVICE_COUNT
};

#define WIRE_BODY_SIZE		232

struct wire_message {
	__le64 epoch;		/* sender's nonce << 32 | receiver's nonce */
	__le32 sequence;
	__le32 tag;		/* not zero: a reply with this tag is wanted */
	u8 reserved;
	u8 service;
	u8 type;
	u8 reserved2;
	__le32 sum;		/* CRC-32 of the message, with this as zero */
	u8 body[WIRE_BODY_SIZE];
};

#define WIRE_RING_SLOTS		128
#define WIRE_SIGNALS		1024

/*
 * A part of each node's data window. Only the peer writes it, except that
 * the owner clears signals. A stamp is the owner's nonce << 32 | a count, so
 * that what an earlier epoch left behind means nothing.
 */
struct wire_control {
	__le64 heartbeat_stamp;
	__le64 produced_stamp;	/* messages put into this ring */
	__le64 consumed_stamp;	/* messages taken from the writer's ring */
	__le64 request_stamp;
	__le64 request_service;
	__le64 request_args[2];
	__le64 answer_stamp;
	__le64 answer;
	__le64 request_sum;	/* CRC-32 of the request's four words */
	__le64 answer_sum;	/* the same of the answer's two, and two of zero */
	__le64 sent_stamp;	/* @produced_stamp again, with each heartbeat */
	u8 reserved[SZ_4K - 12 * 8];
	__le32 signals[WIRE_SIGNALS];
	struct wire_message ring[WIRE_RING_SLOTS];
};

static_assert(sizeof(struct wire_message) == 256);
static_assert(offsetof(struct wire_control, ring) == SZ_8K);
static_assert(sizeof(struct wire_control) <= SMARTIO_CONTROL_SIZE);

/* The mailbox's answer when nothing serves the request. */
#define WIRE_ANSWER_NONE	(~0ULL)
/* The link's own service has one question, and this answer if every CPU spins for a reply. */
#define WIRE_ANSWER_SPINNING	1

enum wire_link_type {
	WIRE_LINK_HELLO = 1,	/* struct wire_hello */
	WIRE_LINK_REFUSE,	/* struct wire_reply */
	WIRE_LINK_READY,
	WIRE_LINK_IMPORT,		/* struct wire_range */
	WIRE_LINK_RELEASE,	/* struct wire_range */
	WIRE_LINK_REPLY,	/* struct wire_reply */
	WIRE_LINK_PING,
	WIRE_LINK_BLANK,	/* struct wire_range */
};

/* Every version begins with this message, laid out so. */
struct wire_hello {
	__le64 boot_id;
	u8 reserved[8];
	u8 version[2];		/* twice */
	u8 page_order;		/* of the sender's pages, in the smallest */
	u8 reserved2[5];
	char name[WIRE_NAME_SIZE];
};

struct wire_range {
	__le64 window_offset;
	__le64 size;
};

enum wire_status {
	WIRE_OK,
	WIRE_FAILED,
	WIRE_UNSUPPORTED,
	WIRE_NOT_FOUND,
	WIRE_BUSY,
	WIRE_NO_SPACE,
	WIRE_NO_MEMORY,
	WIRE_INVALID,
	WIRE_NO_SERVICE,
	WIRE_TRY_AGAIN,
	WIRE_IS_SUSPENDED,
	WIRE_STATUS_COUNT
};

struct wire_reply {
	__le32 status;
	struct smartio_error error;
};

#endif /* SMARTIO_WIRE_LINK_H */
