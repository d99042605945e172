/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What ntb_map gives its clients: peers to talk to, space in this node's window
 * for a peer to reach, and ranges of the peer's window to reach in turn.
 *
 * Address spaces:
 *   window offset  a position in one node's inbound data window
 *   IOVA           that position as the node's IOMMU sees it, for its NTB
 *   aperture       that position as a physical address on the other node
 */
#ifndef SMARTIO_NTB_MAP_H
#define SMARTIO_NTB_MAP_H

#include <linux/kref.h>
#include <linux/list.h>
#include <linux/types.h>
#include <smartio/error.h>
#include <smartio/wire_link.h>
#include <smartio/wire_path.h>

/* For mapping an aperture or a BAR. */
#define NTB_MAP_MMIO_PROT	(IOMMU_READ | IOMMU_WRITE | IOMMU_MMIO)

/* From a client's receive(): success, with a message that correct peers send by the million. */
#define NTB_MAP_UNCOUNTED	1

struct iommu_domain;
struct irq_domain;
struct msi_msg;
struct ntb_map_link;
struct ntb_map_vectors;
struct pci_dev;
struct resource;

/*
 * What is said of these three is for clients to read. Each lasts as long as one
 * further down, or a link, refers to it.
 */

/* Another host, by its name. */
struct ntb_map_node {
	struct kref ref;
	struct list_head node;
	char name[WIRE_NAME_SIZE];	/* printable, but chosen by that host */
	struct list_head links;		/* whose last handshake showed it */
	struct ntb_map_session *session;	/* the latest, while that lasts */
};

/* One boot of a node, as this boot knows it. It outlasts the loss of a link. */
struct ntb_map_session {
	struct kref ref;
	struct ntb_map_node *node;
	u64 boot_id;
	bool over;			/* one of its links has shown another boot */
	struct list_head loans[WIRE_SERVICE_COUNT];	/* each under its service's lock */
};

/*
 * A session, as one link reaches it. It is up for each epoch of the link, and what is
 * said to it in between is discarded. It is gone once it can never be up again.
 */
struct ntb_map_peer {
	struct ntb_map_session *session;
	const char *name;		/* of its node */
	struct pci_dev *ntb;		/* the local NTB, which identifies the link */
	u64 bundle;			/* the same for all the links that lead to one host */
	atomic_t loans;			/* that it carries, either way, until they are fenced */
	unsigned long up_since;		/* in jiffies */
	u64 window_size;		/* of this node's window */
	bool physical;			/* no IOMMU: its offsets are physical addresses */
	bool lazy;			/* its IOMMU may defer invalidations */
	bool takes_msis;		/* this node has a window for them */
	bool admits_by_id;		/* it carries only the DMA of what ntb_map_admit() names */
	u32 page_size;			/* the peer's: the least that it can show or map */
	u64 aperture_bus_addr;		/* of offset 0 of the peer's window */
	phys_addr_t msi_aperture;	/* leads to the peer's interrupt range; or zero */
	u64 msi_bus_addr;		/* the same, as a device on this node's bus names it */
};

/**
 * struct ntb_map_client - the handler of one service, on all links
 * @service: an enum wire_service
 * @peer_up: optional; messages can be sent from now on
 * @peer_cut: optional; the link has just failed. Stop this node's DMA towards @peer at
 *	once, with interrupts off. @peer_down follows.
 * @peer_down: must unmap all that @peer could reach, and stop all DMA towards it, before
 *	returning: the next handshake vouches for that. Ranges may be kept, unless @peer is
 *	gone. It is called once more if that happens later.
 * @peer_silent: optional; @peer has stopped sending heartbeats, or has begun again
 * @receive: handles a private copy of a message, WIRE_BODY_SIZE bytes long. The
 *	result and @error go back if the sender waits for them. -EPROTO, for a
 *	message that no correct peer sends, drops the peer.
 * @serve: optional; answers ntb_map_ask() under raw locks, as a job of ntb_map_with_pci_lock()
 *
 * All but @serve and @peer_cut may sleep and are called in order for each link.
 * Replies queue behind them, so they must not wait for anything that waits for a peer.
 */
struct ntb_map_client {
	u8 service;
	void (*peer_up)(struct ntb_map_peer *peer);
	void (*peer_cut)(struct ntb_map_peer *peer);
	void (*peer_down)(struct ntb_map_peer *peer);
	void (*peer_silent)(struct ntb_map_peer *peer);
	int (*receive)(struct ntb_map_peer *peer, u8 type, const void *body,
		       struct smartio_error *error);
	u64 (*serve)(struct ntb_map_peer *peer, u64 arg0, u64 arg1);
};

void ntb_map_register(const struct ntb_map_client *client);
void ntb_map_unregister(const struct ntb_map_client *client);

extern u64 ntb_map_boot_id;
void ntb_map_name_copy(char name[WIRE_NAME_SIZE]);
struct ntb_map_peer *ntb_map_peer_find(const char *name, struct smartio_error *error);
u64 ntb_map_new_loan_id(void);
struct ntb_map_peer *ntb_map_peer_best(struct ntb_map_peer *peer);
struct ntb_map_peer *ntb_map_peer_get(struct ntb_map_peer *peer);
void ntb_map_peer_put(struct ntb_map_peer *peer);
bool ntb_map_peer_is_up(struct ntb_map_peer *peer);
bool ntb_map_peer_is_silent(struct ntb_map_peer *peer);
bool ntb_map_peer_is_gone(struct ntb_map_peer *peer);
void ntb_map_peer_drop(struct ntb_map_peer *peer, const char *reason);

static inline bool ntb_map_peer_answers(struct ntb_map_peer *peer)
{
	return ntb_map_peer_is_up(peer) && !ntb_map_peer_is_silent(peer);
}

static inline int ntb_map_peer_lost(struct ntb_map_peer *peer, struct smartio_error *error)
{
	return smartio_fail(error, -ENOLINK, LINK_LOST, peer->name);
}

/* Messages */
void ntb_map_send(struct ntb_map_peer *peer, u8 service, u8 type,
		  const void *body, size_t size);
void ntb_map_send_any(struct ntb_map_peer *peer, u8 service, u8 type,
		      const void *body, size_t size);
int ntb_map_call(struct ntb_map_peer *peer, u8 service, u8 type,
		 const void *body, size_t size, struct smartio_error *error);
int ntb_map_call_atomic(struct ntb_map_peer *peer, u8 service, u8 type,
			const void *body, size_t size, struct smartio_error *error);
void ntb_map_flush(struct ntb_map_peer *peer);
int ntb_map_ask(struct ntb_map_peer *peer, u8 service, u64 arg0, u64 arg1,
		unsigned int timeout_ms, u64 *answer);
int ntb_map_ask_for_config(struct ntb_map_peer *peer, u8 service, u64 arg0, u64 arg1,
			   unsigned int timeout_ms, u64 *answer);

/* A lock that @serve takes may be held across a config access only within such a job. */
void ntb_map_with_pci_lock(void (*job)(void *arg), void *arg);
u32 ntb_map_config_read(struct pci_dev *pdev, unsigned int offset, unsigned int size);
void ntb_map_config_write(struct pci_dev *pdev, unsigned int offset, unsigned int size, u32 value);

/* A numbered interrupt that the peer's software can raise. */
struct ntb_map_signal {
	void (*handler)(struct ntb_map_signal *signal);
	struct ntb_map_peer *peer;
	u32 number;
};

int ntb_map_signal_alloc(struct ntb_map_peer *peer, struct ntb_map_signal *signal);
void ntb_map_signal_free(struct ntb_map_signal *signal);
void ntb_map_signal_raise(struct ntb_map_peer *peer, u32 number);
void ntb_map_signal_relay(struct ntb_map_peer *peer, u32 number, struct pci_dev *source);

/* Direct interrupts. All of these may sleep. */
int ntb_map_msi_check(struct ntb_map_peer *peer, struct smartio_error *error);
int ntb_map_msi_open(struct ntb_map_peer *peer, struct smartio_error *error);
bool ntb_map_vectors_are_possible(struct pci_dev *pdev);
bool ntb_map_vectors_are_constant(struct pci_dev *pdev);
int ntb_map_vectors_of_device(struct pci_dev *pdev, struct ntb_map_vectors **vectors);
int ntb_map_vectors_of_peer(struct ntb_map_peer *peer, u8 entry, struct ntb_map_vectors **vectors);
void ntb_map_vectors_free(struct ntb_map_vectors **vectors);
int ntb_map_vector_alloc(struct ntb_map_vectors *vectors, struct msi_msg *msg);
struct irq_domain *ntb_map_vectors_for_shadow(struct ntb_map_vectors *vectors, u64 msi_device_addr,
					      const bool *closed);

bool ntb_map_peer_is_readable(struct ntb_map_peer *peer);

/* Some NTBs pass only the DMA of devices that they have been told of. These may sleep. */
int ntb_map_admit(struct ntb_map_peer *peer, struct pci_dev *pdev, struct smartio_error *error);
void ntb_map_expel(struct ntb_map_peer *peer, struct pci_dev *pdev);
u8 ntb_map_entry_of(struct ntb_map_peer *peer, struct pci_dev *pdev);

void ntb_map_path_add_device(struct wire_path *path, struct pci_dev *pdev);
void ntb_map_path_add_ntb(struct wire_path *path, struct ntb_map_peer *peer, bool as_borrower);
u16 ntb_map_path_control(const struct wire_path *path, u16 *value);
u16 ntb_map_path_control2(const struct wire_path *path);

bool ntb_map_allows_unsafe_dma(void);
bool ntb_map_peer_halt(struct ntb_map_peer *peer);
void ntb_map_peer_shut_out(struct ntb_map_peer *peer);

/*
 * Part of a window. One of this node's is allocated: its owner maps and unmaps pages
 * at @iova in @domain, and must be done with both when the peer is gone. Allocating,
 * replacing and freeing it work in any context, for a caller that holds the peer.
 *
 * One of the peer's is imported, for as long as a CPU or a device of this node may
 * access it. The other node puts nothing new there meanwhile, even if it reboots.
 */
struct ntb_map_range {
	struct list_head node;
	struct ntb_map_peer *peer;	/* NULL while it is free */
	u64 window_offset;
	u64 size;

	/* If it is allocated */
	struct iommu_domain *domain;
	dma_addr_t iova;

	/* If it is imported */
	struct resource *bar;		/* of the local NTB; contains @aperture */
	phys_addr_t aperture;
};

/* In place of an alignment: as high in the window as there is room. */
#define NTB_MAP_LAST	U64_MAX

int ntb_map_range_alloc(struct ntb_map_peer *peer, struct ntb_map_range *range, u64 size,
			u64 align, struct smartio_error *error);
int ntb_map_range_import(struct ntb_map_peer *peer, struct ntb_map_range *range,
			 u64 window_offset, u64 size, struct smartio_error *error);
int ntb_map_range_map_vmalloc(struct ntb_map_range *range, void *memory, int prot);
void ntb_map_range_blank(struct ntb_map_range *range);
void ntb_map_range_replace(struct ntb_map_range *range, struct ntb_map_range *other);
void ntb_map_range_free(struct ntb_map_range *range);

/* A range that shows physical addresses. These work without an IOMMU too; @domain is then NULL. */
int ntb_map_expose(struct ntb_map_peer *peer, struct ntb_map_range *range, phys_addr_t phys,
		   u64 size, u64 align, int prot, struct smartio_error *error);
void ntb_map_conceal(struct ntb_map_range *range);
int ntb_map_reveal(struct ntb_map_range *range, phys_addr_t phys, int prot);

#endif /* SMARTIO_NTB_MAP_H */
