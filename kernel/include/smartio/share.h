/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a driver that knows one class of device lets many nodes use a function at
 * once. The lender keeps the offer and its rights, and the borrower the catalog
 * and the commands; neither knows what the device is.
 */
#ifndef SMARTIO_SHARE_H
#define SMARTIO_SHARE_H

#include <linux/pci.h>
#include <smartio/ntb_map.h>

#define SMARTIO_SHARE_MODULE	"smartio_nvme"
#define SMARTIO_SEAT_DISKS	64
#define SMARTIO_DISK_PATH_SIZE	32

struct wire_offer;

/* On the lender: a function that is enabled and reset, with its DMA blocked. */
struct smartio_share {
	struct pci_dev *pdev;
	struct iommu_group *group;
	const char *serial;
	void *manager;			/* the driver's */
};

/* A node that the lender lists as a borrower. */
struct smartio_sharer {
	struct list_head node;
	struct ntb_map_peer *peer;	/* NULL for this node */
	char name[WIRE_NAME_SIZE];
};

/**
 * struct smartio_manager_ops - the driver of shared functions, on their lender
 * @owner: pinned from @start to @stop
 * @check: whether it could be shared; it may still have its own driver
 * @start: take the function over
 * @recall: ask this node to return it or, given NULL, all that it shares with itself
 * @reclaim: expel all sharers, and revive the function if it has failed
 * @stop: expel all sharers, and leave the function as @start found it
 *
 * All may sleep and call the functions below. The last three never overlap.
 */
struct smartio_manager_ops {
	struct module *owner;
	int (*check)(struct pci_dev *pdev, struct smartio_error *error);
	int (*start)(struct smartio_share *share, struct smartio_error *error);
	void (*recall)(struct smartio_share *share);
	void (*reclaim)(struct smartio_share *share);
	void (*stop)(struct smartio_share *share, enum smartio_reason why);
};

/* NULL unregisters. Below, a NULL peer is this node. */
void smartio_manager_register(const struct smartio_manager_ops *ops);
int smartio_share_check(struct smartio_share *share, struct ntb_map_peer *peer,
			struct smartio_error *error);
int smartio_share_enter(struct smartio_share *share, struct smartio_sharer *sharer,
			struct ntb_map_peer *peer, struct smartio_error *error);
void smartio_share_exit(struct smartio_share *share, struct smartio_sharer *sharer);
unsigned int smartio_share_audience(struct smartio_share *share);
int smartio_share_reset(struct smartio_share *share, struct smartio_error *error);
void smartio_share_recovered(struct smartio_share *share, const struct smartio_error *failure);

/* On a borrower: this node's use of a shared function. */
struct smartio_seat {
	struct ntb_map_peer *peer;
	char lender[WIRE_NAME_SIZE];
	u64 address;
	bool read_only;

	/* As asked for, or zero; after the join, as granted */
	u64 dma_window;
	unsigned int queues;

	unsigned int disk_count;
	char disks[SMARTIO_SEAT_DISKS][SMARTIO_DISK_PATH_SIZE];
};

/**
 * struct smartio_client_ops - the driver of shared functions, on a borrower
 * @owner: pinned while there is a seat
 * @join: make the disks. Even after a failure, smartio_seat_vacate() follows.
 * @leave: begin to give the seat up; with @now, without waiting for its I/O.
 *	The seat may have been vacated already.
 */
struct smartio_client_ops {
	struct module *owner;
	int (*join)(struct smartio_seat *seat, struct smartio_error *error);
	void (*leave)(struct smartio_seat *seat, bool now);
};

void smartio_client_register(const struct smartio_client_ops *ops);
void smartio_seat_lost(struct smartio_seat *seat);
void smartio_seat_vacate(struct smartio_seat *seat);

/* What this node shares is in its own catalog too. */
int smartio_catalog_add_own(const struct wire_offer *offer);
void smartio_catalog_del_own(u64 address);
void smartio_recall_own(u64 address);

#endif /* SMARTIO_SHARE_H */
