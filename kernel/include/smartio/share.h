/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a driver that knows one class of device lets many nodes use a function at
 * once. The lender keeps the offer and its rights, and the borrower the catalog
 * and the commands; neither knows what the device is.
 */
#ifndef SMARTIO_SHARE_H
#define SMARTIO_SHARE_H

#include <linux/interrupt.h>
#include <linux/pci.h>
#include <smartio/loan.h>
#include <uapi/linux/smartio_rule.h>

#define SMARTIO_SHARE_MODULE	"smartio_nvme"
#define SMARTIO_DISKS_MAX	64
#define SMARTIO_DISK_PATH_SIZE	32

struct wire_offer;

/* On the lender: a function that is enabled and reset, with its DMA blocked. */
struct smartio_share {
	struct pci_dev *pdev;
	struct iommu_group *group;
	const char *serial;
	u64 capacity;
	struct smartio_namespace_rule *rules;
	unsigned int rule_count;
	bool rules_ahead;		/* they may name namespaces that are not there yet */

	/* The driver sets these */
	void *manager;
	/* Reaches this node's own borrower, under the lender's lock */
	void (*recall_own)(u64 id);
	/* Has a loan ended soon, under the same lock */
	void (*end_loan)(struct smartio_loan *loan, enum smartio_reason why);
};

/**
 * struct smartio_manager_ops - the driver of shared functions, on their lender
 * @owner: pinned from @start to @stop
 * @check: whether it could be shared; it may still have its own driver
 * @start: take the function over
 * @reclaim: end all loans, and revive the function if it has failed
 * @stop: end all loans, and leave the function as @start found it
 *
 * All may sleep and call the functions below. The last two never overlap.
 */
struct smartio_manager_ops {
	struct module *owner;
	int (*check)(struct pci_dev *pdev, struct smartio_error *error);
	int (*start)(struct smartio_share *share, struct smartio_error *error);
	void (*reclaim)(struct smartio_share *share);
	void (*stop)(struct smartio_share *share, enum smartio_reason why);
};

/* NULL unregisters. Below, a NULL peer is this node. */
void smartio_manager_register(const struct smartio_manager_ops *ops);
int smartio_share_check(struct smartio_share *share, struct ntb_map_peer *peer,
			struct smartio_error *error);
int smartio_share_enter(struct smartio_share *share, struct smartio_loan *loan,
			struct smartio_error *error);
void smartio_share_suspend(struct smartio_share *share, struct smartio_loan *loan);
int smartio_share_move(struct smartio_share *share, struct smartio_loan *loan,
		       struct ntb_map_peer *peer, struct smartio_error *error);
void smartio_share_resume(struct smartio_share *share, struct smartio_loan *loan);
void smartio_share_exit(struct smartio_share *share, struct smartio_loan *loan,
			enum smartio_reason why);
unsigned int smartio_share_audience(struct smartio_share *share);
bool smartio_share_lost_power(struct smartio_share *share);
int smartio_share_reset(struct smartio_share *share, struct smartio_error *error);
void smartio_share_recovered(struct smartio_share *share, const struct smartio_error *failure);

/* On a borrower: what a driver needs of a shared loan. */
struct smartio_shared_loan {
	const struct smartio_loan *core;
	u64 address;
	bool read_only;
	unsigned int poll_queues;
	struct device *dma_dev;		/* for the DMA API, once it is attached */
	void *client;			/* the driver's */

	/* As asked for, or zero; the driver sets what has been granted */
	u64 dma_window;
	unsigned int queues;		/* that grant includes the poll queues */

	u64 pooled_size;		/* of the slice's start, kept from the DMA API; see page_pool.h */
	struct timer_list pool_timer;
	u8 entry;			/* ntb_map_entry_of() the drive, for the IRQs */
	char control[SMARTIO_DISK_PATH_SIZE];	/* the path of its control device */

	/* See smartio_shared_list_disks() */
	unsigned int disk_count;
	char disks[SMARTIO_DISKS_MAX][SMARTIO_DISK_PATH_SIZE];
};

/**
 * struct smartio_client_ops - the driver of shared functions, on a borrower
 * @owner: pinned while there is a loan
 * @open: make the disks
 * @freeze: the loan is suspended; hold its requests, and free its IRQs
 * @rejoin: have the lender take it up again, over the peer that the loan has now; -EAGAIN
 *	until the lender is ready
 * @restart: DMA and interrupts work again; go on with the requests
 * @abandon: the loan has been fenced for good; fail its requests
 * @hang_up: have the lender end the loan, without waiting for its I/O; may come at any time
 * @close: remove the disks, and wait for the loan's end; follows even a failed @open
 */
struct smartio_client_ops {
	struct module *owner;
	int (*open)(struct smartio_shared_loan *loan, struct smartio_error *error);
	void (*freeze)(struct smartio_shared_loan *loan);
	int (*rejoin)(struct smartio_shared_loan *loan, u64 window_offset,
		      struct smartio_error *error);
	int (*restart)(struct smartio_shared_loan *loan, struct smartio_error *error);
	void (*abandon)(struct smartio_shared_loan *loan, enum smartio_reason why);
	void (*hang_up)(struct smartio_shared_loan *loan);
	void (*close)(struct smartio_shared_loan *loan);
};

void smartio_client_register(const struct smartio_client_ops *ops);
int smartio_shared_prepare(struct smartio_shared_loan *loan, u64 *window_offset,
			   struct smartio_error *error);
int smartio_shared_attach(struct smartio_shared_loan *loan, u64 device_addr, struct pci_dev *own,
			  struct iommu_domain *own_domain, struct smartio_error *error);
int smartio_shared_request_irq(struct smartio_shared_loan *loan, irq_handler_t handler,
			       const char *name, void *data, struct msi_msg *msi);
void smartio_shared_free_irq(int irq, void *data);
void smartio_shared_list_disks(struct smartio_shared_loan *loan, const char * const *names,
			       unsigned int count);
void smartio_shared_ended(struct smartio_shared_loan *loan, enum smartio_reason why);

/* What this node shares is in its own catalog too. */
int smartio_catalog_add_own(const struct wire_offer *offer);
void smartio_catalog_del_own(u64 address);
void smartio_recall_own(u64 id);

#endif /* SMARTIO_SHARE_H */
