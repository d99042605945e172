/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The memory that the two ends of a link share, private to the core. */
#ifndef NTB_SHARED_H
#define NTB_SHARED_H

#include "ntb-link.h"

#define NTB_RING_SIZE	16384
/* A read waits within another only if serving the peer made a device read. */
#define NTB_READ_SLOTS	16

enum ntb_packet_type {
	NTB_PACKET_READY,	/* value: whether the sender can train */
	NTB_PACKET_TRAINED,
	NTB_PACKET_WRITE,
	NTB_PACKET_READ,	/* value: the tag to complete with */
};

struct ntb_packet {
	uint8_t type;
	uint16_t target;
	uint8_t size;
	uint8_t slot;		/* for a read's completion */
	uint8_t proxy;
	uint64_t offset;
	uint64_t value;
	int64_t due_us;		/* by the machine's monotonic clock, or 0 */
};

/* Valid once its tag, which is written last, is the request's. */
struct ntb_completion {
	uint64_t tag;
	uint64_t status;	/* an enum ntb_error for a read, the route for a question */
	uint64_t value;
};

/* "Where does this page lead?", put to the far IOMMU. */
struct ntb_question {
	uint64_t tag;
	uint64_t bus_addr;
	bool is_write;
	uint8_t proxy;
};

/* What the functions from one up to its root complex are set to. */
struct ntb_leg {
	uint16_t smallest_payload;
	uint16_t top_payload;	/* that of the root complex's completions */
	bool takes_long_tags;	/* of 10 bits */
};

/* One end's block.  Only that end writes to it, except for @kicked. */
struct ntb_shared {
	bool kicked;		/* a byte is on its way to this end */
	bool ready;
	bool waiting;		/* for the other end to serve something */
	bool stalled;		/* waiting, and not serving its own rings */
	bool holds_writes;
	uint64_t arrival;	/* the crossings that lead to the end of its last write */
	uint8_t chip_state[NTB_CHIP_STATE_SIZE] QEMU_ALIGNED(8);
	struct ntb_leg leg;
	struct ntb_host host;
	struct ntb_translation inbound[NTB_WINDOWS];

	struct ntb_question question;
	struct ntb_completion answer;
	struct ntb_completion completions[NTB_READ_SLOTS];

	uint64_t sent;		/* packets put into @ring */
	uint64_t served;	/* packets of the other end's ring carried out */
	struct ntb_packet ring[NTB_RING_SIZE];
};

static inline struct ntb_shared *ntb_near(struct ntb_link *link)
{
	return link->cable.near;
}

static inline struct ntb_shared *ntb_far(struct ntb_link *link)
{
	return link->cable.far;
}

static inline bool ntb_translate(const struct ntb_translation *window,
				 uint64_t offset, uint64_t size,
				 uint64_t *bus_addr)
{
	*bus_addr = qatomic_read(&window->bus_addr) + (offset & ~qatomic_read(&window->cut_bits));
	return offset + size <= qatomic_read(&window->size);
}

/* ntb-link.c */
void ntb_link_cut(struct ntb_link *link);
void ntb_link_train(struct ntb_link *link, const struct ntb_packet *packet);

/* ntb-outbound.c */
void ntb_outbound_add(struct ntb_link *link);
void ntb_kick(struct ntb_link *link);
bool ntb_send(struct ntb_link *link, struct ntb_packet packet, bool from_cpu);
void ntb_deliver(struct ntb_link *link, struct ntb_packet packet, bool from_cpu, bool may_wait);

/* ntb-posted.c */
void ntb_posted_init(struct ntb_link *link);
bool ntb_posted_hold(struct ntb_link *link, const struct ntb_packet *packet, bool anyway);
void ntb_posted_flush(struct ntb_link *link);
void ntb_posted_lose(struct ntb_link *link);

/* ntb-latency.c */
void ntb_latency_init(struct ntb_link *link);
void ntb_latency_post(struct ntb_link *link);
void ntb_latency_read(struct ntb_link *link);
int64_t ntb_latency_due(struct ntb_link *link, const struct ntb_packet *packet);
void ntb_latency_await(const struct ntb_packet *packet);

/* ntb-errors.c */
PCIDevice *ntb_requester(MemTxAttrs attrs);
struct ntb_leg ntb_leg_of(PCIDevice *function, bool is_completer);
enum ntb_error ntb_judge_dma(struct ntb_link *link, PCIDevice *requester, uint64_t size,
			     bool is_write);

/* ntb-inbound.c */
/* Set while a peer's question is translated, which must not ask a third host. */
extern bool ntb_answering;

void ntb_serve(struct ntb_link *link, bool ring);

#endif
