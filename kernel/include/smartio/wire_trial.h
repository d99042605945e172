/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The trial of a link, all to WIRE_SERVICE_TRIAL. A tester reads and writes a few pages that
 * its target shows it, and asks the target what has arrived.
 */
#ifndef SMARTIO_WIRE_TRIAL_H
#define SMARTIO_WIRE_TRIAL_H

#include <smartio/wire_link.h>

#define WIRE_TRIAL_WORDS	8192	/* of 64 bits, in those pages */
#define WIRE_TRIAL_VECTORS	2	/* a Switchtec has two entries for a host's CPUs */

enum wire_trial_type {
	WIRE_TRIAL_OPEN = 1,	/* the pages then hold pattern 0 */
	WIRE_TRIAL_CLOSE,
	WIRE_TRIAL_RUN,		/* have the receiver test the sender */
	WIRE_TRIAL_RESULT,	/* struct wire_trial_result */
	WIRE_TRIAL_FAILED,	/* struct wire_reply */
};

/* The first argument of a question in the mailbox */
enum wire_trial_question {
	WIRE_TRIAL_PLACE,	/* the pages' window offset */
	WIRE_TRIAL_MESSAGE,	/* the second's vector: its offset in the range << 32 | data */
	WIRE_TRIAL_INTERRUPTS,	/* how often those have been raised */
	WIRE_TRIAL_DOORBELLS,	/* how many the link has heard */
	WIRE_TRIAL_WRONG,	/* how many words differ; the second is pattern << 32 | words */
};

/* Answers to WIRE_TRIAL_MESSAGE that say why there is no vector */
#define WIRE_TRIAL_NO_WINDOW	(~1ULL)
#define WIRE_TRIAL_UNREMAPPED	(~2ULL)

/* The order is that of the steps. Each check has an enum ntb_map_outcome. */
struct wire_trial_result {
	u8 doorbells;
	u8 reads;
	u8 writes;
	u8 ordering;
	u8 interrupts;
	u8 reserved[3];
	__le64 window_size;
	__le64 read_ns;		/* the medians of a read's round trip, and of a question's */
	__le64 question_ns;
	__le64 read_rate;	/* in bytes a second */
	__le64 write_rate;
	__le32 root_id;		/* vendor << 16 | device, of the tester's root complex */
	__le32 kernel;		/* its series, as KERNEL_VERSION() packs it */
};

/* No two words of any two patterns are alike, and none is all-ones. */
static inline u64 wire_trial_word(u32 pattern, u32 index)
{
	return ((u64)pattern << 32 | index) * 0x9e3779b97f4a7c15ULL + 1;
}

#endif /* SMARTIO_WIRE_TRIAL_H */
