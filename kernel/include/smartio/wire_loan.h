/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The wire protocol, upper half: what a lender and a borrower say to each
 * other. Documentation/internals/protocol.rst gives the rules.
 */
#ifndef SMARTIO_WIRE_LOAN_H
#define SMARTIO_WIRE_LOAN_H

#include <smartio/wire_link.h>
#include <smartio/wire_path.h>

#define WIRE_FUNCTIONS_MAX	32	/* in one loan */
#define WIRE_HOLES_MAX	32	/* ranges of device addresses in one loan */
#define WIRE_OFFERS_MAX		1024	/* functions offered over one link */
#define WIRE_PLACES_MAX		256	/* on one offer, over one link */
#define WIRE_CHUNKS_MAX		1024	/* that one window is cut into */
#define WIRE_BARS		7	/* six, and the expansion ROM */
#define WIRE_ROM		6
#define WIRE_CONFIG_DWORDS	1024
#define WIRE_NO_SIGNAL		0xffff

/* To WIRE_SERVICE_LENDER */
enum wire_lender_type {
	WIRE_QUERY = 1,
	WIRE_BORROW,		/* struct wire_borrow */
	WIRE_MAP,		/* struct wire_map */
	WIRE_INTX,		/* struct wire_intx */
	WIRE_RETURN,		/* struct wire_return */
	WIRE_TIMEOUT,		/* struct wire_timeout */
	WIRE_UNMAP,		/* struct wire_map; the device address names the mapping */
	WIRE_VECTOR_ADD,	/* struct wire_vector */
	WIRE_VECTOR_DEL,	/* struct wire_vector */
	WIRE_ROUTE,		/* struct wire_route */
	WIRE_UNROUTE,		/* struct wire_map; the device address names the route, or all */
	WIRE_PROBE,		/* struct wire_map */
	WIRE_EXPORT,		/* struct wire_export */
	WIRE_UNEXPORT,		/* struct wire_export; a size of zero stands for all */
	/* From another lender */
	WIRE_EXPORTED,		/* struct wire_exported */
	WIRE_REVOKED,		/* struct wire_exported */
	WIRE_DROPPED,		/* struct wire_exported, sent back */
	/* From a borrower again */
	WIRE_PLACE,		/* struct wire_place */
	WIRE_PERSIST,		/* struct wire_persist */
	WIRE_SUSPEND,		/* struct wire_loan */
	WIRE_RESUME,		/* struct wire_loan */
	WIRE_RELAY,		/* struct wire_relay */
};

/* To WIRE_SERVICE_BORROWER */
enum wire_borrower_type {
	WIRE_OFFER = 1,		/* struct wire_offer */
	WIRE_WITHDRAW,		/* struct wire_offer; only the address counts */
	WIRE_GRANT,		/* struct wire_grant */
	WIRE_FUNCTION,		/* struct wire_function */
	WIRE_CONFIG,		/* struct wire_config */
	WIRE_HOLE,		/* struct wire_hole */
	WIRE_FENCED,		/* struct wire_end */
	WIRE_SETTLED,		/* struct wire_end */
	WIRE_ERROR,		/* struct wire_error */
	WIRE_MESSAGE,		/* struct wire_msi_message */
	WIRE_RECALL,		/* struct wire_loan; zero stands for all */
	WIRE_SUSPENDED,		/* struct wire_end */
};

/*
 * An address is a function's place on the lender: domain << 16 | bus << 8 |
 * devfn.
 */
struct wire_loan {
	__le64 loan;
};

#define WIRE_OFFER_BUSY		0x01
#define WIRE_OFFER_SHARED	0x04	/* see wire_nvme.h */
#define WIRE_OFFER_RESERVED	0x02	/* for the receiver */
#define WIRE_OFFER_WITHHELD	0x10	/* quarantined, reserved, draining or lent persistently */
#define WIRE_OFFER_ERASE	0x08	/* each borrower gets it blank */
#define WIRE_OFFER_STORAGE	0x20	/* a reset leaves data on it */
#define WIRE_OFFER_DRAINING	0x40
#define WIRE_SERIAL_SIZE	64

struct wire_offer {
	__le64 address;
	__le32 group;
	__le32 class;
	__le16 vendor_id;
	__le16 device_id;
	u8 flags;
	u8 reserved;
	__le16 waiting;		/* leases of all nodes that have a place in its queue */
	char holder[WIRE_NAME_SIZE];
	char serial[WIRE_SERIAL_SIZE];
	__le32 age;		/* seconds in this state */
	__le32 reconnect_limit;	/* the longest time-out that a loan gets, in seconds */
	__le64 last_ticket;	/* the highest that the lender has seen */
	__le64 turn;		/* the receiver's ticket for which it is free, or zero */
	__le64 capacity;	/* of its disks in bytes, or zero */
};

enum wire_place_kind {
	WIRE_PLACE_NONE,
	WIRE_PLACE_QUEUED,
	WIRE_PLACE_FIRM,	/* refused unless the offer is free and nobody is ahead */
	WIRE_PLACE_ASIDE,	/* it waits, but holds up nobody */
	WIRE_PLACE_NONE_AT_ALL,	/* on any offer; the address does not count */
};

struct wire_place {
	__le64 ticket;
	__le64 address;
	u8 kind;
	u8 reserved[7];
};

/* Catch up with a peer's tickets, in steps too short for it to use them all up. */
static inline u64 wire_ticket_follow(u64 last, u64 seen)
{
	if (seen <= last)
		return last;
	return seen - last > SZ_1M ? last + SZ_1M : seen;
}

#define WIRE_BORROW_PERSISTENT	0x01
#define WIRE_BORROW_VFIO	0x02	/* refuse it, if it would have WIRE_GRANT_FIXED */
#define WIRE_BORROW_RELAYED	0x04	/* its MSIs are */

struct wire_borrow {
	__le64 loan;
	__le64 address;
	u8 flags;
	u8 reserved[7];
	__le64 ticket;		/* of its lease, or zero */
	struct wire_path path;	/* the borrower's leg */
};

/* Change over between direct and relayed MSIs, while the device has no vectors. */
struct wire_relay {
	__le64 loan;
	u8 flags;		/* WIRE_BORROW_RELAYED, or none */
	u8 reserved[7];
};

struct wire_persist {
	__le64 loan;
	u8 flags;		/* WIRE_BORROW_PERSISTENT, or none */
	u8 reserved[7];
};

/* For a loan of either kind. */
struct wire_timeout {
	__le64 loan;
	__le32 seconds;		/* that it may wait for its link or its borrower */
	u8 reserved[4];
};

/* What becomes of the offer's reservation. */
enum wire_outcome {
	WIRE_OUTCOME_LOST,	/* a persistent loan makes one */
	WIRE_OUTCOME_RETURNED,	/* it ends */
	WIRE_OUTCOME_UNDONE,	/* it is as before the borrow */
	WIRE_OUTCOME_RECALLED,	/* as if it was lost; the lender has decided the rest */
};

struct wire_return {
	__le64 loan;
	u8 outcome;
	u8 reserved[7];
};

/* No IOMMU moves the device's addresses: it finds the borrower's window at a fixed place. */
#define WIRE_GRANT_FIXED	0x01
#define WIRE_GRANT_NO_RESET	0x02

struct wire_grant {
	__le64 loan;
	__le64 msi_device_addr;	/* where the device finds the MSI window */
	u8 functions;
	u8 flags;
	u8 address_bits;	/* of the device addresses that the lender's IOMMU translates */
	u8 reserved[5];
	__le64 window_device_addr;	/* that place, with WIRE_GRANT_FIXED */
	struct wire_path path;
};

struct wire_bar {
	__le64 bus_addr;
	__le64 size;		/* zero: there is none */
	__le64 window_offset;	/* in the lender's window */
};

#define WIRE_NO_PROBE		0xff

struct wire_function {
	__le64 loan;
	u8 devfn;
	u8 probe_bar;		/* has a register that is safe to read */
	__le16 unmask_signal;	/* or WIRE_NO_SIGNAL, if INTx is not relayed */
	__le32 probe_offset;
	struct wire_bar bars[WIRE_BARS];
	u8 entry;		/* in the NTB's table of requesters, if it has one */
	u8 reserved[7];
};

#define WIRE_DWORD_LIVE		0x0001	/* accesses go to the lender */
#define WIRE_DWORD_LOW_CONSTANT	0x0002	/* but reads of the lower half need not */

struct wire_dword {
	__le16 index;
	__le16 flags;
	__le32 value;
	__le32 writable;	/* bits that the borrower's copy lets change */
};

#define WIRE_CONFIG_BATCH	18

/* A dword that is never sent reads as zero. */
struct wire_config {
	__le64 loan;
	u8 devfn;
	u8 count;
	u8 reserved[6];
	struct wire_dword dwords[WIRE_CONFIG_BATCH];
};

/* A bridge window, which allocators keep clear of and user-space drivers need not. */
#define WIRE_HOLE_SOFT	0x01

/* Device addresses that cannot be used for DMA. */
struct wire_hole {
	__le64 loan;
	__le64 device_addr;
	__le64 size;
	u8 flags;
	u8 reserved[7];
};

/* A route can replace only whole pages of a mapping. With neither flag, those are large. */
#define WIRE_MAP_SMALL_PAGES	0x01
#define WIRE_MAP_HUGE_PAGES	0x04
#define WIRE_LARGE_PAGE		SZ_2M
#define WIRE_HUGE_PAGE		SZ_1G
#define WIRE_UNROUTE_ALL	0x02

struct wire_map {
	__le64 loan;
	__le64 device_addr;
	__le64 window_offset;	/* in the borrower's window */
	__le64 size;
	u8 flags;
	u8 reserved[7];
};

/* Part of a BAR of a lent function. The offset is from the WIRE_PAGE_SIZE in which it begins. */
struct wire_target {
	__le64 loan;
	__le64 offset;
	__le64 size;
	u8 devfn;
	u8 bar;
	u8 access;
	u8 reserved[5];
};

#define WIRE_TARGET_READ	0x01
#define WIRE_TARGET_WRITE	0x02

/* Have device addresses lead to a target of this lender, or to an export of another. */
struct wire_route {
	__le64 loan;
	__le64 device_addr;
	__le64 key;		/* of the export, or zero */
	struct wire_target target;
};

/*
 * Let another lender reach a target. The targets of one key lie in one aligned section of a BAR,
 * which has one range of the window. The key is random, and so the borrower's secret.
 */
struct wire_export {
	struct wire_target target;
	__le64 key;
	__le64 section_size;
	__le64 boot_id;		/* of that lender */
	char name[WIRE_NAME_SIZE];
};

/* The word at the probe's offset can be read without harm, and is not all-ones. */
#define WIRE_EXPORTED_PROBE	0x01

struct wire_exported {
	__le64 key;
	__le64 window_offset;	/* in the sender's window */
	__le64 size;
	__le64 probe_offset;
	u8 flags;
	u8 reserved[7];
	struct wire_path path;	/* from the cable to the target */
};

struct wire_vector {
	__le64 loan;
	u8 devfn;
	u8 msi_count;		/* of the block of MSI vectors; zero for MSI-X */
	__le16 index;
	__le16 signal;
	u8 reserved[2];
};

/* What the device must write, and where, to have the lender raise the signal. */
struct wire_msi_message {
	__le64 loan;
	__le64 device_addr;
	__le32 data;
	__le16 signal;
	u8 reserved[2];
};

struct wire_intx {
	__le64 loan;
	u8 devfn;
	u8 reserved;
	__le16 signal;
	u8 reserved2[4];
};

struct wire_end {
	__le64 loan;
	struct smartio_error error;	/* why; for SETTLED empty, or what failed */
};

/* The function has had a PCIe error that needed no reset. */
struct wire_error {
	__le64 loan;
	u8 devfn;
	u8 reserved[7];
};

/* A config access in the mailbox: the loan, then these fields. */
#define WIRE_ACCESS_VALUE	0x00000000ffffffffULL
#define WIRE_ACCESS_OFFSET	0x00000fff00000000ULL
#define WIRE_ACCESS_SIZE	0x0000700000000000ULL
#define WIRE_ACCESS_WRITE	0x0000800000000000ULL
#define WIRE_ACCESS_DEVFN	0x00ff000000000000ULL
/* Each of these stands alone, and is for all the loan's functions. */
#define WIRE_ACCESS_RESET_BUS	0x0100000000000000ULL
#define WIRE_ACCESS_STOP	0x0200000000000000ULL	/* until the loan has been suspended */

static_assert(sizeof(struct wire_function) <= WIRE_BODY_SIZE);
static_assert(sizeof(struct wire_end) <= WIRE_BODY_SIZE);
static_assert(sizeof(struct wire_config) <= WIRE_BODY_SIZE);

#endif /* SMARTIO_WIRE_LOAN_H */
