/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An offer is one IOMMU group, taken from its drivers and kept clean. A loan is
 * one borrower's use of it. Between loans the group's DMA is blocked and no peer
 * can reach its BARs. Where the operator does without the IOMMU, an offer is one
 * function and has no group. A card that only its bus can reset is one offer, with
 * all its groups.
 *
 * Address spaces, beside those of ntb_map.h:
 *   bus address     what a BAR register holds
 *   device address  what the device puts on the bus for DMA or an MSI
 */
#ifndef LENDER_OFFER_OFFER_H
#define LENDER_OFFER_OFFER_H

#include <linux/iommu.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <net/sock.h>
#include <smartio/address.h>
#include <smartio/arch.h>
#include <smartio/nvme_admin.h>
#include <smartio/share.h>
#include <smartio/wire_loan.h>

#include "config/filter.h"

/*
 * Where a lent function finds its lender's interrupts, and its borrower's. x86 fixes the first.
 * Both are below 4 GiB for 32-bit MSI, where a PC, and so a guest of one, has no RAM.
 */
#define LENDER_RELAY_DEVICE_ADDR	0xfee00000UL
#define LENDER_MSI_DEVICE_ADDR	(LENDER_RELAY_DEVICE_ADDR + WIRE_MSI_WINDOW_SIZE)
#define LENDER_ALLOWED_MAX	40
#define LENDER_MEMBERS_MAX	128

/* What user space has left with a function. */
struct lender_notes {
	u64 address;
	char driver[SMARTIO_DRIVER_SIZE];	/* that it had before */
	char override[SMARTIO_DRIVER_SIZE];
	char serial[WIRE_SERIAL_SIZE];
	bool had_disks;
	u64 capacity;			/* of those, in bytes */
	u64 bar_sizes[PCI_STD_NUM_BARS];	/* that were set for the offer */
};

/* Bits of a register that stay as the lender has set them, for as long as a loan lasts. */
struct lender_setting {
	u16 offset;
	u16 size;
	u32 mask;
	u32 value;
};

#define LENDER_SETTINGS_MAX	24

/* What a borrower has asked to have reset, as bits. */
enum lender_request {
	RESET_FUNCTION = BIT(0),
	RESET_BUS = BIT(1),
};

/* Why a lent function does not decode its BARs for now, as bits. */
enum lender_blackout {
	BLACKOUT_RESET = BIT(0),		/* that the borrower has asked for */
	BLACKOUT_RECOVERY = BIT(1),		/* or a reset by someone else */
	BLACKOUT_PF = BIT(2),			/* it is a VF, and its PF is down */
	BLACKOUT_SUSPENDED = BIT(3),
};

/* A lease: of a peer's, whose places go if any of its links fails, or of this node's own. */
struct lender_lease {
	struct ntb_map_session *session;	/* or NULL */
	struct sock *sk;		/* which an own one ends with */
	u64 ticket;
};

/* A waiting lease's place in an offer's queue. */
struct lender_place {
	struct list_head node;		/* a firm one is first, and those aside are last */
	struct lender_lease lease;
	char name[WIRE_NAME_SIZE];	/* of its node */
	enum wire_place_kind kind;
};

/* A command's request that the offer's worker read a drive's SMART log. */
struct lender_inspection {
	struct lender_function *function;
	struct nvme_smart_log *health;
	struct smartio_error *error;
	int result;
};

struct lender_function {
	struct lender_offer *offer;
	struct pci_dev *pdev;
	struct iommu_group *group;	/* if no function before it in the offer has that */
	struct lender_notes notes;
	struct pci_saved_state *clean_state;
	u16 former_devctl;
	struct device_attribute owner;	/* has a name while it is in sysfs; see home.c */
	void *rom;			/* a copy, in vmalloc space */

	atomic_long_t resets;
	atomic_long_t config_reads;
	atomic_long_t config_writes;
	atomic_long_t relayed_interrupts;

	/* During a loan */
	struct ntb_map_range slots[WIRE_BARS];
	unsigned long hidden_slots;	/* this and the next, under lender_lock */
	unsigned int blackouts;
	struct ntb_map_signal unmask_signal;
	u16 intx_signal;		/* the borrower's, once the IRQ is requested */
	unsigned int intx_irq;		/* enabling MSI changes the function's own */
	struct mutex msi_lock;		/* @vectors, and the PCI core's MSI state */
	struct list_head vectors;

	bool in_reset;			/* so its BARs may read as clear; under lender_lock */

	/* All below, and the real config space; for that, by lender_config_run() */
	raw_spinlock_t lock;
	u64 relay_device_addr;		/* of the range that has its relayed MSIs */
	struct lender_loan *loan;
	u8 resetting;			/* enum lender_request */
	bool mastering;			/* as the borrower has last set it */
	unsigned int setting_count;
	struct lender_setting settings[LENDER_SETTINGS_MAX];
	struct filter filter;
};

enum lender_state {
	OFFER_FREE,
	OFFER_LENT,
	OFFER_CLEANING,			/* fenced, and waiting for its reset */
	OFFER_QUARANTINED,
	OFFER_SHARED,			/* for life; quarantined if it has a reason */
	OFFER_AT_HOME,			/* with this host's own drivers, for a job; see home.c */
};

/* A name is only a label, so the first bundle of links that shows it keeps the right. */
struct lender_right {
	char name[WIRE_NAME_SIZE];
	bool pinned;
	u64 bundle;
};

/* A node that has joined a shared offer, or has been thrown out of it. */
struct lender_member {
	struct list_head node;		/* in its offer's list, for as long as that lasts */
	char name[WIRE_NAME_SIZE];
	bool kept_out;
	unsigned int evictions;		/* that are under way */
};

/*
 * Lock order:
 *	a function's device lock, or the RTNL, when their holders call; else only tried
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
	struct list_head node;		/* in lender_offers; RCU for a panic */
	u32 group_id;			/* of its first group, or made up */
	bool alone_on_bus;
	bool blocks_translated;		/* this module has made the port above do so */
	bool direct_path;
	bool no_reset;			/* it had none, and was offered all the same */
	bool vendor_config;
	bool erase;
	unsigned int reconnect_limit;	/* on its loans' time-outs */
	struct lender_right *allowed;
	unsigned int allowed_count;

	enum lender_state state;
	time64_t since;
	struct lender_right reservation;	/* of its reservation, if it has a name */
	char recorded_for[WIRE_NAME_SIZE];	/* see record.c */
	struct list_head queue;		/* of places; see queue.c */
	bool erased;			/* since its last user */
	struct list_head loans;		/* that have not ended; several if it is shared */
	struct list_head members;
	u64 loan_count;			/* granted so far */
	struct lender_loan *loan;	/* until it has been cleaned up after */
	struct lender_place *home;	/* the lease that has it at home */
	kuid_t home_owner;
	struct lender_inspection *inspection;
	bool draining;			/* it takes no new loan */
	u64 suspensions;		/* of its loans, so far */
	struct smartio_error reason;	/* for the quarantine */
	unsigned long cleanings;	/* finished so far */
	bool closing;			/* on its way out, and withdrawn as far as peers know */
	bool withdrawn;			/* and out of lender_offers */
	bool halting;			/* with this host, which leaves no time to erase it */
	unsigned int recalls;		/* commands that wait for its borrowers */
	/* Resets must not wait for device locks, nor erasures go on */
	bool unbinding;
	struct work_struct reset_work;
	struct smartio_share share;

	unsigned int function_count;
	struct lender_function *functions[WIRE_FUNCTIONS_MAX];
};

#define for_each_function(function, offer) \
	for (unsigned int __i = 0; __i < (offer)->function_count && \
	     ((function) = (offer)->functions[__i]); __i++)

/* The offer's first loan after @at, in its list, to the node with that name; with NULL, to any. */
static inline struct smartio_loan *lender_loan_to(struct lender_offer *offer, struct list_head *at,
						  const char *name)
{
	struct smartio_loan *loan = list_entry(at, struct smartio_loan, node);

	list_for_each_entry_continue(loan, &offer->loans, node)
		if (!name || !strcmp(loan->name, name))
			return loan;
	return NULL;
}

#define for_each_loan_to(loan, offer, name) \
	for ((loan) = lender_loan_to(offer, &(offer)->loans, name); (loan); \
	     (loan) = lender_loan_to(offer, &(loan)->node, name))

static inline bool lender_has_group(const struct lender_offer *offer)
{
	return offer->functions[0]->group;
}

struct lender_terms {
	u64 address;
	bool force;
	bool now;
	bool undo;
	bool defer;
	bool wait;
	bool dry_run;
	bool share;
	bool whole_card;
	bool direct_path;
	bool vendor_config;
	bool erase;
	bool draining;
	bool whole_host;		/* it has no address */
	struct lender_lease lease;
	enum wire_place_kind place;
	kuid_t owner;			/* invalid for none */
	struct nvme_smart_log *health;
	bool one_node;			/* the command is about this one: */
	char node[WIRE_NAME_SIZE];
	bool keep_out;
	bool rules_ahead;
	unsigned int rule_count;
	struct smartio_namespace_rule rules[SMARTIO_RULES_MAX];
	unsigned int reconnect_limit;
	unsigned int allowed_count;
	struct lender_right allowed[LENDER_ALLOWED_MAX];
	struct lender_right reservation;
	unsigned int notes_count;
	struct lender_notes notes[WIRE_FUNCTIONS_MAX];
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

static inline bool lender_is_storage(const struct lender_function *function)
{
	return function->pdev->class >> 16 == PCI_BASE_CLASS_STORAGE || function->notes.had_disks;
}

/* A drive keeps its data for as long as it is reserved for the node that wrote it. */
static inline bool lender_must_erase(const struct lender_offer *offer)
{
	return offer->erase && !offer->erased && !offer->reservation.name[0] && !offer->halting;
}

/* One of the nodes that use it, or NULL. */
static inline const char *lender_any_borrower(const struct lender_offer *offer)
{
	if (offer->home)
		return offer->home->name;
	return list_empty(&offer->loans) ? NULL :
	       list_first_entry(&offer->loans, struct smartio_loan, node)->name;
}

/* A function's drvdata, from this driver's probe to its remove. */
#define LENDER_BOUND	(&lender_offers)

static inline int lender_check_quarantine(const struct lender_offer *offer,
					  struct smartio_error *error)
{
	if (!smartio_reason(&offer->reason))
		return 0;
	*error = offer->reason;
	return smartio_wrap(error, -EIO, QUARANTINED);
}

/* list.c */
extern struct workqueue_struct *lender_wq;
extern struct workqueue_struct *lender_command_wq;
extern struct mutex lender_lock;
extern struct list_head lender_offers;
extern bool lender_draining;
struct lender_offer *lender_offer_find(u64 address);
void lender_wake(void);
long lender_wait(long left);

/* rights.c */
bool lender_offer_allows(struct lender_offer *offer, struct ntb_map_peer *peer);
struct lender_member *lender_member_find(struct lender_offer *offer, const char *name);
int lender_member_add(struct lender_offer *offer, const char *name, struct smartio_error *error);
void lender_members_free(struct lender_offer *offer);
bool lender_offer_is_reserved_for_other(struct lender_offer *offer, struct ntb_map_peer *peer);
void lender_offer_reserve(struct lender_offer *offer, struct ntb_map_peer *peer);
const char *lender_offer_holder(const struct lender_offer *offer);
const char *lender_offer_reserved_for(const struct lender_offer *offer);

#endif /* LENDER_OFFER_OFFER_H */
