/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An offer is one IOMMU group, taken from its drivers and kept clean. A loan is
 * one borrower's use of it. Between loans the group's DMA is blocked and no peer
 * can reach its BARs. Where the operator does without the IOMMU, an offer is one
 * function and has no group.
 *
 * Address spaces, beside those of ntb_map.h:
 *   bus address     what a BAR register holds
 *   device address  what the device puts on the bus for DMA or an MSI
 */
#ifndef LENDER_H
#define LENDER_H

#include <linux/iommu.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <smartio/address.h>
#include <smartio/arch.h>
#include <smartio/ntb_map.h>
#include <smartio/share.h>
#include <smartio/wire_loan.h>

#include "filter.h"

/* Below 4 GiB for 32-bit MSI, and just past the lender's own interrupt range. */
#define LENDER_MSI_DEVICE_ADDR	(SMARTIO_INTERRUPT_PHYS + WIRE_MSI_WINDOW_SIZE)
#define LENDER_DRIVER_SIZE	64
#define LENDER_ALLOWED_MAX	40	/* so that an offer fits into a one-page message */

/* What user space has left with a function. */
struct lender_notes {
	u64 address;
	char driver[LENDER_DRIVER_SIZE];	/* that it had before */
	char override[LENDER_DRIVER_SIZE];
	char serial[WIRE_SERIAL_SIZE];
	bool had_disks;
};

/* Why a lent function does not decode its BARs for now, as bits. */
enum lender_blackout {
	BLACKOUT_RESET = BIT(0),		/* that the borrower has asked for */
	BLACKOUT_RECOVERY = BIT(1),
};

struct lender_function {
	struct lender_offer *offer;
	struct pci_dev *pdev;
	struct lender_notes notes;
	struct pci_saved_state *clean_state;
	u16 former_devctl;
	void *rom;			/* a copy, in vmalloc space */

	atomic_long_t resets;
	atomic_long_t config_reads;
	atomic_long_t config_writes;
	atomic_long_t relayed_interrupts;

	/* During a loan */
	struct ntb_map_region slots[WIRE_BARS];
	unsigned long hidden_slots;	/* this and the next, under lender_lock */
	unsigned int blackouts;
	struct ntb_map_signal unmask_signal;
	u16 intx_signal;		/* the borrower's, once the IRQ is requested */
	unsigned int intx_irq;		/* enabling MSI changes the function's own */
	struct mutex msi_lock;		/* @vectors, and the PCI core's MSI state */
	struct list_head vectors;

	/* During error recovery, under lender_lock */
	bool frozen;
	bool quiescing;			/* the borrower has yet to answer */

	raw_spinlock_t lock;		/* these three, and the real config space */
	struct lender_loan *loan;
	bool resetting;			/* at the borrower's request */
	struct filter filter;
};

enum lender_state {
	OFFER_FREE,
	OFFER_LENT,
	OFFER_CLEANING,			/* fenced, and waiting for its reset */
	OFFER_QUARANTINED,
	OFFER_SHARED,			/* for life; quarantined if it has a reason */
};

/* A name is only a label, so the first link that shows it keeps the right. */
struct lender_right {
	char name[WIRE_NAME_SIZE];
	bool pinned;
	u64 ntb_address;
};

/*
 * Lock order:
 *	a function's device lock, when the driver core calls; else only tried
 *	  lender_admin_lock
 *	    manager_ops_lock, then a manager's own locks
 *	    lender_lock
 *	      lender_function.msi_lock
 *	        ntb_map's locks
 *	          lender_function.lock
 *
 * lender_admin_lock is held while an offer is made or taken apart, which
 * includes resets, but never across an erasure or a recall. lender_lock covers
 * the lists and each offer's state; it is never held across a reset or a wait
 * for a peer.
 */
struct lender_offer {
	struct kref ref;
	struct list_head node;		/* in lender_offers; empty once withdrawn */
	struct iommu_group *group;	/* or NULL */
	u32 group_id;			/* made up, if there is none */
	bool direct_path;
	bool no_reset;			/* it had none, and was offered all the same */
	bool vendor_config;
	bool erase;
	struct lender_right *allowed;
	unsigned int allowed_count;

	enum lender_state state;
	time64_t since;
	struct lender_right keeper;	/* of its reservation, if it has a name */
	char recorded_for[WIRE_NAME_SIZE];	/* see record.c */
	struct list_head queue;		/* of claims; see queue.c */
	bool erased;			/* since its last user */
	u64 loans;			/* granted so far */
	struct lender_loan *loan;	/* until it has been cleaned up after */
	struct smartio_error reason;	/* for the quarantine */
	unsigned long cleanings;	/* finished so far */
	bool closing;			/* on its way out, and withdrawn as far as peers know */
	bool halting;			/* with this host, which leaves no time to erase it */
	unsigned int recalls;		/* commands that wait for its borrowers */
	bool unbinding;			/* resets must not wait for device locks, nor erasures go on */
	struct work_struct reset_work;
	struct smartio_share share;
	struct list_head sharers;

	unsigned int function_count;
	struct lender_function *functions[WIRE_FUNCTIONS_MAX];
};

#define for_each_function(function, offer) \
	for (unsigned int __i = 0; __i < (offer)->function_count && \
	     ((function) = (offer)->functions[__i]); __i++)

struct lender_range {
	u64 device_addr;
	u64 size;
};

static inline u64 lender_range_end(const struct lender_range *range)
{
	return range->device_addr + range->size;
}

static inline bool lender_ranges_overlap(const struct lender_range *a, const struct lender_range *b)
{
	return a->device_addr < lender_range_end(b) && b->device_addr < lender_range_end(a);
}

struct lender_reserved {
	struct lender_range range;
	bool soft;			/* see WIRE_RESERVED_SOFT */
};

/* Device addresses that lead into the borrower's window. */
struct lender_extent {
	struct list_head node;
	struct lender_range range;
	struct ntb_map_import import;
};

/* Device addresses that lead to a BAR, in place of any extent. */
struct lender_route {
	struct list_head node;
	struct lender_range range;
	const void *target;		/* a loan or an import; NULL once that is gone */
	struct lender_function *function;	/* of that loan */
	phys_addr_t phys;
	int prot;
	bool mapped;
	struct ntb_map_peer *via;	/* for an import: where the loan has been admitted */
};

/* Pages of a lent BAR. */
struct lender_target {
	struct lender_loan *loan;
	struct lender_function *function;
	phys_addr_t phys;
	u64 size;
	bool prefetchable;
};

static inline int lender_target_prot(const struct wire_target *target)
{
	return IOMMU_MMIO | (target->access & WIRE_TARGET_WRITE ? IOMMU_WRITE : 0) |
	       (target->access == WIRE_TARGET_WRITE ? 0 : IOMMU_READ);
}

struct lender_loan {
	struct list_head node;		/* in lender_loans; RCU for config accesses */
	struct rcu_head rcu;
	struct lender_offer *offer;
	struct ntb_map_peer *peer;
	u64 id;
	bool persistent;		/* its loss reserves the offer */
	bool relayed;			/* its MSIs are */
	bool fixed;			/* its device addresses are; see path.c */
	bool admitted;			/* by the NTB to its borrower */
	u64 msi_device_addr;		/* of the borrower's interrupt range */
	struct iommu_domain *domain;	/* NULL if the offer has no group */
	struct list_head extents;
	u64 extent_bytes;
	struct list_head routes;
	unsigned int reserved_count;
	struct lender_reserved reserved[WIRE_RESERVED_MAX];
};

static inline struct lender_function *lender_function_by_devfn(struct lender_offer *offer,
							       u8 devfn)
{
	struct lender_function *function;

	for_each_function(function, offer)
		if (function->pdev->devfn == devfn)
			return function;
	return NULL;
}

static inline bool lender_is_drive(const struct lender_function *function)
{
	return function->pdev->class == PCI_CLASS_STORAGE_EXPRESS;
}

/* A drive keeps its data for as long as it is reserved for the node that wrote it. */
static inline bool lender_must_erase(const struct lender_offer *offer)
{
	return offer->erase && !offer->erased && !offer->keeper.name[0] && !offer->halting;
}

static inline int lender_check_quarantine(const struct lender_offer *offer,
					  struct smartio_error *error)
{
	if (!smartio_reason(&offer->reason))
		return 0;
	*error = offer->reason;
	return smartio_wrap(error, -EIO, QUARANTINED);
}

/* main.c */
extern struct pci_driver lender_driver;
extern struct workqueue_struct *lender_wq;
extern struct workqueue_struct *lender_command_wq;

/* check.c */
struct lender_terms;
struct iommu_group *lender_group_get(struct pci_dev *pdev, bool direct_path);
int lender_check_group(struct pci_dev *pdev, const struct lender_terms *terms,
		       struct pci_dev **members, struct smartio_error *error);
int lender_check_pages(struct lender_offer *offer, struct smartio_error *error);
int lender_check_dma(struct pci_dev *pdev, struct smartio_error *error);

/* offer.c */
struct lender_terms {
	u64 address;
	bool force;
	bool now;
	bool undo;
	bool defer;
	bool wait;
	bool dry_run;
	bool share;
	bool direct_path;
	bool vendor_config;
	bool erase;
	unsigned int allowed_count;
	struct lender_right allowed[LENDER_ALLOWED_MAX];
	struct lender_right keeper;
	unsigned int notes_count;
	struct lender_notes notes[WIRE_FUNCTIONS_MAX];
};

extern struct mutex lender_lock;
extern struct list_head lender_offers;
struct lender_offer *lender_offer_find(u64 address);
void lender_offer_get(struct lender_offer *offer);
void lender_offer_put(struct lender_offer *offer);
struct lender_offer *lender_offer_create(const struct lender_terms *terms,
					 struct smartio_error *error);
void lender_offer_close(struct lender_offer *offer);
void lender_offer_remove(struct lender_offer *offer);
void lender_offer_unbind(struct pci_dev *pdev);
void lender_offer_shutdown(struct pci_dev *pdev);
void lender_offer_set_state(struct lender_offer *offer, enum lender_state state);
void lender_offer_await_cleaning(struct lender_offer *offer);

/* command.c; these may return SMARTIO_WARNED */
int lender_offer_add(const struct lender_terms *terms, struct smartio_error *error);
int lender_offer_del(const struct lender_terms *terms, struct smartio_error *error);
int lender_offer_reclaim(const struct lender_terms *terms, struct smartio_error *error);
int lender_offer_erase(const struct lender_terms *terms, struct smartio_error *error);

/* record.c */
void lender_record(struct lender_offer *offer);

/* recall.c */
extern struct notifier_block lender_reboot_notifier;
int lender_recall(struct lender_offer *offer, struct smartio_error *error);
void lender_recall_wake(void);

/* share.c */
int lender_share_check(struct lender_offer *offer, struct smartio_error *error);
int lender_share_start(struct lender_offer *offer, struct smartio_error *error);
void lender_share_stop(struct lender_offer *offer, enum smartio_reason why);
void lender_share_shutdown(struct pci_dev *pdev);
void lender_share_recall(struct lender_offer *offer);
void lender_share_reclaim(struct lender_offer *offer);

/* function.c */
struct lender_function *lender_function_alloc(struct lender_offer *offer, struct pci_dev *pdev);
void lender_function_free(struct lender_function *function);
int lender_function_take(struct lender_function *function, struct smartio_error *error);
int lender_function_survey(struct lender_function *function, struct smartio_error *error);
void lender_function_release(struct lender_function *function);
int lender_function_map_bars(struct lender_function *function, struct ntb_map_peer *peer,
			     struct smartio_error *error);
void lender_function_unmap_bars(struct lender_function *function);
void lender_function_hide(struct lender_function *function, enum lender_blackout why);
int lender_function_show(struct lender_function *function, enum lender_blackout why);

/* reset.c */
bool lender_can_reset_alone(struct pci_dev *pdev);
bool lender_can_reset_bus(struct pci_dev **members, unsigned int count);
bool lender_can_reset_group(struct pci_dev **members, unsigned int count);
bool lender_function_responds(struct lender_function *function);
int lender_function_restore(struct lender_function *function, int reset_result,
			    struct smartio_error *error);
int lender_reset_function(struct lender_function *function, bool locked,
			  struct smartio_error *error);
int lender_reset_offer(struct lender_offer *offer, struct pci_dev *locked,
		       struct smartio_error *error);

/* erase.c */
int lender_erase_check(struct lender_offer *offer, struct smartio_error *error);
int lender_erase_rehearse(struct lender_offer *offer, struct smartio_error *error);
int lender_erase(struct lender_offer *offer, struct smartio_error *error);

/* admin.c */
void lender_drives_shut_down(struct lender_offer *offer);

/* queue.c */
int lender_queue_receive(struct ntb_map_peer *peer, const struct wire_claim *body,
			 struct smartio_error *error);
int lender_queue_check(struct lender_offer *offer, struct ntb_map_peer *peer, u64 ticket,
		       struct smartio_error *error);
void lender_queue_describe(struct lender_offer *offer, struct ntb_map_peer *peer,
			   struct wire_offer *body);
void lender_queue_clear(struct lender_offer *offer);
void lender_queues_leave(struct ntb_map_peer *peer, u64 ticket);

/* rights.c */
bool lender_offer_allows(struct lender_offer *offer, struct ntb_map_peer *peer);
bool lender_offer_is_kept_from(struct lender_offer *offer, struct ntb_map_peer *peer);
void lender_offer_reserve(struct lender_offer *offer, struct ntb_map_peer *peer);
const char *lender_offer_holder(const struct lender_offer *offer);
const char *lender_offer_reserved_for(const struct lender_offer *offer);

/* announce.c */
void lender_announce(struct lender_offer *offer);
void lender_announce_to(struct lender_offer *offer, struct ntb_map_peer *peer);
int lender_subscribe(struct ntb_map_peer *peer);
void lender_unsubscribe(struct ntb_map_peer *peer);
struct ntb_map_peer *lender_subscriber_find(const char *name, u64 boot_id);
unsigned int lender_subscriber_count(void);
void lender_tell_borrowers(u8 type, const void *body, size_t size);
void lender_announce_flush(void);

/* loan.c */
extern const struct ntb_map_client lender_client;
extern struct list_head lender_loans;
struct lender_loan *lender_loan_find(struct ntb_map_peer *peer, u64 id);
void lender_loan_end(struct lender_offer *offer, enum smartio_reason why);
void lender_loan_settle(struct lender_loan *loan, const struct smartio_error *failure);

/* describe.c */
int lender_describe(struct lender_loan *loan);

/* dma.c */
int lender_dma_attach(struct lender_loan *loan, struct smartio_error *error);
int lender_dma_map(struct lender_loan *loan, const struct wire_map *map,
		   struct smartio_error *error);
int lender_dma_unmap(struct lender_loan *loan, const struct wire_map *map);
int lender_dma_probe(struct lender_loan *loan, const struct wire_map *map);
void lender_dma_detach(struct lender_loan *loan);
int lender_dma_check(struct lender_loan *loan, const struct lender_range *range,
		     struct smartio_error *error);
struct lender_extent *lender_extent_find(struct lender_loan *loan, const struct lender_range *range);
void lender_dma_vacate(struct lender_loan *loan, const struct lender_range *range);
int lender_dma_refill(struct lender_loan *loan, const struct lender_range *range);
int lender_probe_path(phys_addr_t phys);

/* path.c */
bool lender_is_ntb(struct device *dev);
int lender_check_direct_path(struct pci_dev *pdev, struct pci_dev *ntb,
			     struct smartio_error *error);
int lender_path_choose(struct lender_loan *loan, bool for_vfio, struct smartio_error *error);
int lender_path_open(struct lender_loan *loan, struct ntb_map_peer *peer,
		     struct smartio_error *error);
void lender_path_close(struct lender_loan *loan, struct ntb_map_peer *peer);

/* route.c */
int lender_target_find(struct ntb_map_peer *peer, const struct wire_target *wire,
		       struct lender_target *target, struct smartio_error *error);
int lender_route_add(struct lender_loan *loan, const struct wire_route *body,
		     struct smartio_error *error);
int lender_route_del(struct lender_loan *loan, const struct wire_map *body);
void lender_routes_free(struct lender_loan *loan);
void lender_routes_revoke(const void *target, enum smartio_reason why);
int lender_routes_show(struct lender_function *function, bool shown);
int lender_import_add(struct ntb_map_peer *peer, const struct wire_exported *body,
		      struct smartio_error *error);
int lender_import_del(struct ntb_map_peer *peer, const struct wire_exported *body);
void lender_imports_peer_down(struct ntb_map_peer *peer);

/* export.c */
int lender_export_add(struct lender_loan *loan, const struct wire_export *body,
		      struct smartio_error *error);
void lender_exports_revoke(struct lender_loan *loan, const __le64 *key);
int lender_exports_show(struct lender_function *function, bool shown);
int lender_export_dropped(struct ntb_map_peer *peer, const struct wire_exported *body);
void lender_exports_peer_down(struct ntb_map_peer *peer);

/* msi.c */
int lender_msi_check(struct lender_offer *offer, struct smartio_error *error);
int lender_msi_add(struct lender_loan *loan, const struct wire_vector *body,
		   struct smartio_error *error);
int lender_msi_del(struct lender_loan *loan, const struct wire_vector *body);
void lender_msi_stop(struct lender_function *function);

/* config.c */
void lender_config_init(struct lender_function *function);
void lender_config_open(struct lender_function *function, struct lender_loan *loan);
void lender_config_close(struct lender_function *function);
void lender_config_reset_done(struct lender_function *function);
u64 lender_config_serve(struct ntb_map_peer *peer, u64 id, u64 access);

/* intx.c */
bool lender_intx_can_relay(struct pci_dev *pdev);
int lender_intx_prepare(struct lender_function *function, struct ntb_map_peer *peer);
int lender_intx_start(struct lender_function *function, u16 signal,
		      struct smartio_error *error);
void lender_intx_stop(struct lender_function *function);

/* recovery.c */
extern const struct pci_error_handlers lender_error_handlers;
void lender_recovery_quiesced(struct lender_function *function);

/* netlink.c */
void lender_notify(struct lender_offer *offer);

#endif /* LENDER_H */
