/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A link is one NTB and what lies behind it. Its life is a series of epochs.
 * An epoch begins when each node has seen the other echo its fresh nonce, and
 * ends at the first sign of trouble; no message is ever resent. Silence alone is no
 * trouble for a link that carries loans, since those do not need the peer's CPUs.
 *
 * Anything may end the epoch, in any context, with ntb_map_link_fail(). All
 * else that changes a link's state happens in its worker.
 */
#ifndef NTB_MAP_LINK_LINK_H
#define NTB_MAP_LINK_LINK_H

#include <linux/crc32.h>
#include <linux/io.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/ntb.h>
#include <linux/pci.h>
#include <linux/rwsem.h>
#include <linux/timer.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <smartio/ntb_map.h>
#include <uapi/linux/ntb_map.h>

#include "chips/chip.h"
#include "window/space.h"

#define NTB_MAP_PIDX		NTB_DEF_PEER_IDX
#define NTB_MAP_ORDER_MAX	46	/* of a data window */
#define NTB_MAP_DOORBELLS	GENMASK_ULL(WIRE_DOORBELL_COUNT - 1, 0)

/* What the peer reaches on this node. */
struct ntb_map_inbound {
	struct iommu_domain *domain;	/* the NTB's; NULL without an IOMMU */
	bool lazy;
	dma_addr_t iova;		/* of window offset 0 */
	u64 size;			/* zero until the IOVAs are reserved */
	phys_addr_t placeholder;
	int data_index;
	int msi_index;
	u32 msi_offset;			/* of the interrupt range in its window */
	u64 msi_size;			/* zero without such a window */
	phys_addr_t interrupt_phys;	/* see interrupt_page.c */
	struct wire_control *control;
	u32 control_offset;

	/* Under the link's chip_lock */
	bool data_open;
	bool msi_open;
	bool stale;			/* some other window may be open */
};

/* What this node reaches on the peer. It changes only between epochs. */
struct ntb_map_outbound {
	struct resource *bar;
	phys_addr_t aperture;
	u64 bus_addr;
	u64 size;
	phys_addr_t msi_aperture;
	u64 msi_bus_addr;
	phys_addr_t control_aperture;
	struct wire_control __iomem *control;
	const char *region_names[PCI_STD_NUM_BARS];	/* that the hardware driver had */
};

struct ntb_map_ring {
	spinlock_t lock;		/* all below */
	u32 produced;
	struct list_head backlog;	/* what did not fit into the peer's ring */
	unsigned int backlog_count;
	struct delayed_work backlog_work;
	struct list_head calls;		/* that wait for a reply */
	u32 last_tag;
	unsigned int replies_due;	/* which the worker has yet to see */
	u32 consumed;
	struct list_head inbox;		/* out of the ring, and waiting for the worker */
	unsigned int inbox_count;
};

struct ntb_map_mailbox {
	raw_spinlock_t ask_lock;	/* one question at a time */
	u32 asked;
	raw_spinlock_t serve_lock;	/* one answer at a time */
	u64 served_stamp;
};

struct ntb_map_doorbells {
	spinlock_t lock;		/* one look at what the peer has written at a time */
	struct timer_list timer;	/* for the next look */
	unsigned long delay;
	atomic64_t heard;
};

/*
 * Lock order:
 *	ntb_map_sem
 *	  the clients' mutexes
 *	    ntb_map_nodes_lock, or ntb_map_link.chip_lock
 *	      ntb_map_link.lock
 *	        ntb_map_doorbells.lock
 *	          the clients' spinlocks
 *	            ntb_map_ring.lock, or ntb_map_link.space_lock
 * and, with interrupts off:
 *	interrupt descriptor locks
 *	  pci_lock; see pci_lock.c
 *	    ntb_map_mailbox.ask_lock
 *	      ntb_map_mailbox.serve_lock, of any link
 *	        the clients' raw locks
 */
struct ntb_map_link {
	struct kref ref;
	struct list_head node;		/* in ntb_map_links */
	struct list_head sibling;	/* in its node's links */
	struct ntb_dev *ntb;		/* valid in the worker and during an epoch */
	struct pci_dev *pdev;
	struct work_struct work;
	struct timer_list timer;
	unsigned long flags;

	/* Our nonce << 32 | the peer's. Zero between epochs. */
	atomic64_t epoch;
	enum smartio_reason failure;	/* why the last one ended */

	/* Worker only */
	u32 nonce;
	u32 last_nonce;
	u32 peer_nonce;
	u32 peer_page_size;		/* from its last HELLO */
	bool started;			/* an epoch began and is not cleaned up */
	unsigned long retry_at;
	unsigned long garbled_at;	/* when lost writes last ended an epoch */
	bool silence_told;		/* to the clients */
	/* These two are changed under ntb_map_nodes_lock too */
	struct ntb_map_peer *known;	/* from its first HELLO until it is gone */
	struct ntb_map_peer *greeted;	/* the same, from each HELLO until the clean-up */
	unsigned long rate_since;
	unsigned int rate_count;

	/* Timer only */
	u64 heartbeat_seen;
	unsigned long last_tick;
	unsigned long silence;

	/* What the clients know. Set by the worker, which holds ntb_map_sem. */
	struct ntb_map_peer __rcu *peer;

	spinlock_t gate_lock;		/* nests inside all others */
	bool gate_shut;

	const struct ntb_map_chip *chip;
	void *chip_data;
	struct smartio_error caveat;	/* why its link may never come up; set at attach */
	struct mutex chip_lock;		/* the translations, and @requesters */
	struct list_head requesters;
	bool requesters_stale;		/* the chip may pass some that are not listed */

	struct mutex lock;		/* from here to @import_count */
	enum ntb_map_link_state state;
	/* Of the last handshake; also under ntb_map_nodes_lock */
	struct ntb_map_session *session;
	u64 bundle;			/* see struct ntb_map_peer */
	struct smartio_error reason;
	u8 peer_version;		/* from its last HELLO */
	u64 connections;
	unsigned int peer_import_count;
	struct list_head imports;
	u64 imports_epoch;		/* in which the peer has been told of them */
	unsigned int import_count;

	spinlock_t space_lock;
	struct ntb_map_space space;
	struct ntb_map_range control_range;
	struct ntb_map_range msi_range;

	struct ntb_map_inbound in;
	struct ntb_map_outbound out;
	struct ntb_map_ring ring;
	struct ntb_map_mailbox mailbox;
	struct ntb_map_doorbells doorbells;
	struct xarray signals;
	unsigned int signals_end;	/* none has ever had a higher number; under their lock */
	struct ntb_map_trial *trial;

	atomic64_t messages_sent;
	atomic64_t messages_received;
	atomic64_t heartbeats_sent;
	atomic64_t heartbeats_received;
};

enum {
	NTB_MAP_FLAPPED,	/* the hardware reported a link event */
	NTB_MAP_REPUBLISH,	/* time to write the scratchpads again */
	NTB_MAP_STOPPING,
	NTB_MAP_SILENT,		/* the peer's heartbeats are overdue */
	NTB_MAP_REPROBING,	/* its hardware driver is about to start over */
};

struct ntb_map_peer_private {
	struct ntb_map_peer public;
	struct kref ref;
	struct ntb_map_link *link;
	u64 epoch;			/* the last in which it was up */
	bool gone;
	struct rcu_head rcu;
};

static inline struct ntb_map_peer_private *ntb_map_private(struct ntb_map_peer *peer)
{
	return container_of(peer, struct ntb_map_peer_private, public);
}

static inline u64 ntb_map_peer_epoch(struct ntb_map_peer *peer)
{
	return READ_ONCE(ntb_map_private(peer)->epoch);
}

static inline const char *ntb_map_link_name(struct ntb_map_link *link)
{
	lockdep_assert_held(&link->lock);
	return link->session ? link->session->node->name : "";
}

static inline u64 ntb_map_epoch(struct ntb_map_link *link)
{
	return atomic64_read_acquire(&link->epoch);
}

/* Each node's nonce is the upper half of the stamps that it receives. */
static inline u64 ntb_map_stamp_out(u64 epoch, u32 count)
{
	return epoch << 32 | count;
}

static inline bool ntb_map_stamp_is_current(u64 stamp, u64 epoch)
{
	return upper_32_bits(stamp) == upper_32_bits(epoch);
}

static inline u32 ntb_map_sum(const void *data, size_t size)
{
	return ~crc32_le(~0, data, size);
}

/* Read a word of the control area, and order what follows after it. */
static inline u64 ntb_map_read_control(const __le64 *word)
{
	u64 value = le64_to_cpu(READ_ONCE(*word));

	dma_rmb();
	return value;
}

static inline void ntb_map_doorbell(struct ntb_map_link *link, enum wire_doorbell bit)
{
	ntb_peer_db_set(link->ntb, BIT_ULL(bit));
}

/* epoch.c */
extern struct workqueue_struct *ntb_map_wq;
extern struct rw_semaphore ntb_map_sem;
extern struct list_head ntb_map_links;
extern const struct ntb_map_client __rcu *ntb_map_clients[WIRE_SERVICE_COUNT];
extern struct mutex ntb_map_nodes_lock;
void ntb_map_link_fail(struct ntb_map_link *link, u64 epoch, enum smartio_reason reason);

#endif /* NTB_MAP_LINK_LINK_H */
