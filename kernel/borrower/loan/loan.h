/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A loan appears as a PCI domain of its own, with a root port above one shadow
 * device for each function of the offer. A shared one appears as whatever its
 * driver makes of it.
 *
 * A loan ends in one of two ways. Given back, its drivers let go while the
 * device still works. Cut off, its DMA is fenced and its shadows are marked
 * disconnected first, whatever its drivers are doing; it is then "lost" until
 * they let go, which may be never.
 *
 * An outage suspends a loan. It is fenced in the same way, but its mappings, vectors and
 * routes stay on record here, and are stated to the lender again when it resumes.
 *
 * Address spaces, beside those of ntb_map.h:
 *   bus address     what a BAR register holds; the same as on the lender
 *   device address  what the DMA API returns, and the device puts on the bus
 */
#ifndef BORROWER_LOAN_LOAN_H
#define BORROWER_LOAN_LOAN_H

#include <linux/iommu.h>
#include <linux/msi.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <smartio/address.h>
#include <smartio/arch.h>
#include <smartio/share.h>

#include "loan/description.h"

/* A function of another node: on offer, part of a loan, or both. */
struct catalog_entry {
	struct list_head node;		/* in borrower_catalog, by serial */
	unsigned long serial;
	bool own;			/* this node shares it; these three are the key */
	char lender[WIRE_NAME_SIZE];
	u64 address;
	char holder[WIRE_NAME_SIZE];
	char serial_number[WIRE_SERIAL_SIZE];
	time64_t since;			/* when it became busy */
	u64 capacity;
	u64 suspensions;		/* of its loans, since it came into view */
	unsigned int waiting;		/* leases of any node */
	u32 group;
	u32 class;
	unsigned int reconnect_limit;
	u16 vendor_id;
	u16 device_id;
	bool offered;
	bool shared;
	bool storage;			/* a reset leaves data on it */
	bool erase;
	bool busy;
	bool reserved;			/* for this node */
	bool draining;
	bool withheld;			/* waiting will not make it free */
	u64 turn;			/* this node's lease for which it is reserved */
	struct ntb_map_peer *peer;	/* one that answers, while it is offered */
	struct borrower_loan *loan;
};

/* How far a driver is in starting over, as bits. */
enum {
	SHADOW_TO_UNBIND,
	SHADOW_TO_BIND,
};

struct shadow_function {
	struct borrower_loan *loan;
	struct described_function *described;	/* its image is under the loan's lock */
	struct ntb_map_range bars[WIRE_BARS];
	struct ntb_map_vectors *vectors;	/* for direct MSIs, with their domain */
	struct irq_domain *msi_domain;
	struct ntb_map_signal intx_signal;
	int irq;
	struct work_struct error_work;
	pci_ers_result_t vote;			/* of a frozen driver; under the device lock */
	unsigned long start_over;
	bool probing;
	int origin_result;			/* of making its sysfs attributes */

	atomic_long_t config_reads;		/* that crossed the link */
	atomic_long_t config_writes;
	atomic_long_t relayed_interrupts;

	/* Under the loan's lock */
	struct pci_dev *pdev;			/* while the PCI core has one */
	char driver[SMARTIO_DRIVER_SIZE];	/* from its probe to its removal */
};

/* The config space of a function that exists only here; see port.c. */
struct shadow_chip {
	u32 image[PCI_CFG_SPACE_SIZE / 4 + 2];
	u32 writable[PCI_CFG_SPACE_SIZE / 4 + 2];
};

/* Part of the bridge, which a reference to a shadow keeps after the loan is gone. */
struct shadow_bus {
	struct smartio_sysdata sysdata;
	struct borrower_loan __rcu *loan;	/* until the bus is removed */
	struct work_struct *bridge_work;
	u8 bus_number;				/* of the shadows; there is no port if it is 0 */
	raw_spinlock_t lock;			/* the next two; nothing nests inside it */
	struct shadow_chip host;
	struct shadow_chip port;
	struct resource bus_numbers;
	struct resource windows[][WIRE_BARS];	/* one for each BAR of each function */
};

/* The part of this node's window that a loan has for DMA from its start to its end. */
struct slice {
	struct ntb_map_range range;
	u64 device_addr;		/* of its first byte */
	bool grows;			/* a kernel driver gets chunks beyond it */
	bool large_pages;		/* on the lender, for that driver; see pages.c */
	struct mutex lock;		/* all below */
	struct shadow_domain *domain;	/* whose mappings are in it */
	bool fenced;
	bool suspended;			/* the lender has none of the loan's state */
	bool unmapped;			/* by the lender, to make way for chunks */
	bool user_owned;		/* the kernel's own domain is not attached */
};

struct shadow_msi {
	struct irq_domain *relay;
	bool changes_over;		/* to that for user space, from direct MSIs */
	bool relayed;			/* for now; changed under the call lock */
	struct list_head vectors;	/* that are relayed */
	struct ntb_map_vectors *shared;	/* a shared loan's direct ones */
};

/* Those of a shadow that have no time-outs. */
struct shadow_disks {
	unsigned int count;
	struct device *disks[8];
};

/* The driver that is being bound or unbound; see bind.c. */
struct shadow_release {
	struct work_struct work;
	struct delayed_work help;	/* owns all below while it is queued */
	struct shadow_function *function;
	struct pci_dev *probed;		/* NULL while it is unbound */
	bool has_handlers;
	unsigned long began;
	struct shadow_disks disks;
};

struct loan_terms {
	u64 address;
	u64 lease;			/* its ticket, or zero */
	u64 dma_window;			/* its limit, or zero */
	char driver[SMARTIO_DRIVER_SIZE];
	bool for_vfio;			/* that driver is VFIO's, or a variant of it */
	bool persistent;		/* alone in changing later, under borrower_lock */
	unsigned int reconnect_timeout;
	bool has_owner;
	kuid_t owner;			/* for udev to give the device nodes to */
	bool relayed;			/* its MSIs are, from the start */
	bool read_only;			/* these two are for a shared drive */
	unsigned int queues;
	unsigned int poll_queues;
	bool chose_direct;		/* the operator asked for direct interrupts */
};

/* A loan is of one of two kinds. These are called with no lock held, and may block for ever. */
struct loan_ops {
	int (*open)(struct borrower_loan *loan, struct smartio_error *error);
	/* It has been suspended; again before each attempt to resume */
	void (*freeze)(struct borrower_loan *loan);
	/* After -ENODEV the loan ends. After any other failure there is another attempt. */
	int (*resume)(struct borrower_loan *loan, struct smartio_error *error);
	/* Optional; it has been cut off, perhaps while @open or @close waits for its device */
	void (*abandon)(struct borrower_loan *loan);
	/* Its users get no more time */
	void (*insist)(struct borrower_loan *loan, enum smartio_reason why);
	void (*close)(struct borrower_loan *loan);	/* copes with any prefix of @open */
};

/*
 * Lock order:
 *	the PCI rescan lock
 *	  device locks, IOMMU group mutexes
 *	    loan.call_lock
 *	      borrower_lock
 *	        slice.lock, ntb_map's locks
 *	          interrupt descriptor locks
 *	            pci_lock
 *	              loan.lock
 *
 * Cutting off and suspending take borrower_lock and nothing above it, so no driver can
 * delay them. borrower_lock is never held across a wait for a peer or a driver.
 */
struct borrower_loan {
	struct smartio_loan core;
	enum smartio_loan_state lender_state;	/* as last heard; LOAN_GONE until it is asked */
	struct kref ref;
	const struct loan_ops *ops;
	struct list_head target_node;	/* while its BARs are known to route.c */
	struct loan_terms terms;
	time64_t since;			/* zero until its devices appear */
	enum wire_outcome outcome;	/* what the lender is told */
	struct work_struct open_work;
	struct work_struct close_work;
	struct work_struct fail_work;	/* suspends, on behalf of atomic context */
	enum smartio_reason fail_reason;	/* for that, unless the lender has not answered */
	struct work_struct resume_work;
	struct work_struct abandon_work;
	struct delayed_work deadline_work;
	struct work_struct bridge_work;	/* when its bridge is released */
	struct completion released;

	unsigned int suspensions;	/* so far, failed attempts to resume among them */
	unsigned int attempt;		/* their number when the present attempt began */
	bool reviving;			/* its drivers are starting the device again */
	/* Held across the calls that change what a resume has to state again */
	struct mutex call_lock;

	int setup_result;
	struct smartio_error setup_error;
	enum smartio_reason end_reason;		/* why it was cut off, if it was */
	struct smartio_error lender_failure;	/* why its device was not reset */

	struct description description;
	int description_result;
	struct shadow_function *functions;	/* in the description's order */
	unsigned int function_count;

	struct slice slice;
	struct iommu_group *group;
	struct shadow_msi msi;
	struct shadow_release release;
	struct pci_host_bridge *bridge;
	u32 domain_nr;
	struct list_head admitted;	/* local devices; see admit.c */
	bool reaches_local_bars;	/* a read by its lender has shown that */

	struct smartio_shared_loan shared;
	const struct smartio_client_ops *client_ops;

	raw_spinlock_t lock;
	bool dead;			/* config space reads as all-ones */
};

#define for_each_shadow(function, loan) \
	for ((function) = (loan)->functions; \
	     (function) < (loan)->functions + (loan)->function_count; (function)++)

static inline enum smartio_loan_state loan_state(const struct borrower_loan *loan)
{
	return smartio_loan_state(&loan->core);
}

/* Whether the present attempt to resume has been overtaken by another outage, or by the end. */
static inline bool loan_attempt_is_void(const struct borrower_loan *loan)
{
	return loan_state(loan) != LOAN_SUSPENDED || READ_ONCE(loan->suspensions) != loan->attempt;
}

static inline struct shadow_function *loan_function(struct borrower_loan *loan, u8 devfn)
{
	int index = description_find(&loan->description, devfn);

	return index < 0 ? NULL : &loan->functions[index];
}

static inline phys_addr_t shadow_bar_aperture(const struct shadow_function *function, int bar)
{
	return function->bars[bar].aperture +
	       function->described->bars[bar].window_offset % function->loan->core.peer->page_size;
}

/* The address on this node, given the one on the lender. */
static inline u64 loan_local_address(const struct borrower_loan *loan, u64 address)
{
	return smartio_address(loan->domain_nr, smartio_address_bus(address),
			       smartio_address_devfn(address));
}

/* What the user calls a function of a loan whose devices have appeared. */
static inline const char *loan_local_name(const struct borrower_loan *loan, u64 address,
					  char text[SMARTIO_ADDRESS_SIZE])
{
	if (loan->core.shared)
		return loan->shared.disk_count ? loan->shared.disks[0] : loan->shared.control;
	return smartio_address_format(text, loan_local_address(loan, address));
}

#define for_each_loan(loan)	list_for_each_entry(loan, &borrower_loans, core.node)

/* For failures that reach the driver as a bare errno. Works in any context. */
#define loan_complain(loan, format, ...) \
	pr_err_ratelimited(KBUILD_MODNAME " %04x:%02x: " format "\n", (loan)->domain_nr, \
			   smartio_address_bus((loan)->terms.address), ##__VA_ARGS__)

/* list.c */
extern struct workqueue_struct *borrower_wq;
extern struct workqueue_struct *borrower_urgent_wq;
extern struct workqueue_struct *borrower_command_wq;
extern struct mutex borrower_lock;
extern struct wait_queue_head borrower_wait;
extern struct list_head borrower_loans;
struct borrower_loan *loan_get(struct borrower_loan *loan);
void loan_put(struct borrower_loan *loan);
void loan_fail(struct borrower_loan *loan);
int loan_stop_device(struct borrower_loan *loan, unsigned int timeout_ms);
bool loan_halt(struct borrower_loan *loan);
bool loan_put_off(struct borrower_loan *loan, int err);
int loan_tell_relay(struct borrower_loan *loan, bool relayed, struct smartio_error *error);
struct wire_map loan_describe_range(struct borrower_loan *loan, u64 device_addr,
				    const struct ntb_map_range *range);
int loan_map_range(struct borrower_loan *loan, u64 device_addr, const struct ntb_map_range *range,
		   struct smartio_error *error);
void loan_unmap_range(struct borrower_loan *loan, u64 device_addr);
int loan_tell_timeout(struct borrower_loan *loan, struct smartio_error *error);
int loan_pause(struct borrower_loan *loan, long timeout);
int loan_poll(struct borrower_loan *loan,
	      int (*step)(struct borrower_loan *loan, struct smartio_error *error),
	      struct smartio_error *error);

/* catalog.c */
extern struct list_head borrower_catalog;
extern u64 borrower_last_ticket;
void catalog_listen(void (*notify)(struct catalog_entry *entry, bool gone));
struct catalog_entry *catalog_find(struct ntb_map_peer *peer, u64 address);
void catalog_show_loan(struct borrower_loan *loan, bool shown);
void catalog_count_suspension(struct borrower_loan *loan);
int catalog_offer(struct ntb_map_peer *peer, const struct wire_offer *offer);
void catalog_withdraw(struct ntb_map_peer *peer, u64 address);
void catalog_peer_away(struct ntb_map_peer *peer);
void catalog_exit(void);

#endif /* BORROWER_LOAN_LOAN_H */
