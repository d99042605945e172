/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A loan appears as a PCI domain of its own, whose root bus holds one shadow
 * device for each function of the lender's IOMMU group.
 *
 * A loan ends in one of two ways. Given back, its drivers let go while the
 * device still works. Cut off, its DMA is fenced and its shadows are marked
 * disconnected first, whatever its drivers are doing; it is then "lost" until
 * they let go, which may be never.
 *
 * Address spaces, beside those of ntb_map.h:
 *   bus address     what a BAR register holds; the same as on the lender
 *   device address  what the DMA API returns, and the device puts on the bus
 */
#ifndef BORROWER_H
#define BORROWER_H

#include <linux/iommu.h>
#include <linux/msi.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <smartio/address.h>
#include <smartio/ntb_map.h>

#include "description.h"

#define BORROWER_DRIVER_SIZE	64

/* A function of another node: on offer, part of a loan, or both. */
struct catalog_entry {
	struct list_head node;		/* in borrower_catalog, by serial */
	unsigned long serial;
	struct pci_dev *ntb;		/* with @address, the key; NULL for this node */
	u64 address;
	char lender[WIRE_NAME_SIZE];
	char holder[WIRE_NAME_SIZE];
	char serial_number[WIRE_SERIAL_SIZE];
	time64_t since;			/* when it became busy */
	u32 group;
	u32 class;
	u16 vendor_id;
	u16 device_id;
	bool offered;
	bool shared;
	bool storage;			/* a reset leaves data on it */
	bool erase;
	struct seat *seat;		/* in place of a shadow, if it is shared */
	bool busy;
	bool reserved;			/* for this node */
	bool set_aside;			/* waiting will not make it free */
	u64 turn;			/* this node's lease for which it is kept */
	struct ntb_map_peer *peer;	/* while it is offered */
	struct shadow_function *shadow;
};

struct shadow_function {
	struct loan *loan;
	struct described_function *described;	/* its image is under the loan's lock */
	struct catalog_entry *entry;
	struct ntb_map_import bars[WIRE_BARS];
	struct ntb_map_signal intx_signal;
	int irq;
	struct work_struct recovery_work;
	unsigned long recovery_steps;		/* that are due, as bits */
	pci_ers_result_t vote;			/* the driver's, until the recovery is done */
	int origin_result;			/* of making its sysfs attributes */

	atomic_long_t config_reads;		/* that crossed the link */
	atomic_long_t config_writes;
	atomic_long_t relayed_interrupts;

	/* Under the loan's lock */
	struct pci_dev *pdev;			/* while the PCI core has one */
	char driver[BORROWER_DRIVER_SIZE];	/* from its probe to its removal */
};

/* The part of this node's window that the loan's DMA goes through. */
struct slice {
	struct ntb_map_region region;
	u64 device_addr;		/* of its first byte */
	struct mutex lock;		/* all below */
	struct shadow_domain *domain;	/* whose mappings are in it */
	bool fenced;
	bool unmapped;			/* by the lender, to make way for chunks */
	bool user_owned;		/* the kernel's own domain is not attached */
};

struct shadow_msi {
	struct irq_domain *domain;
	struct list_head vectors;	/* that are relayed */

	/* For direct MSIs */
	struct msi_parent_ops parent_ops;
	struct msi_desc ntb_desc;
	void (*write_msg)(struct irq_data *data, struct msi_msg *msg);
};

struct loan_terms {
	u64 address;
	u64 lease;			/* its ticket, or zero */
	u64 dma_window;			/* zero for the default */
	char driver[BORROWER_DRIVER_SIZE];
	bool for_vfio;			/* that driver is VFIO's, or a variant of it */
	bool persistent;		/* alone in changing later, under borrower_lock */
	bool has_owner;
	kuid_t owner;			/* for udev to give the device nodes to */
	bool relayed;			/* its MSIs are */
	bool read_only;			/* these two are for a shared drive */
	unsigned int queues;
	bool chose_direct;		/* the operator asked for direct interrupts */
};

/* Each is set once, under borrower_lock, and wakes borrower_wait. */
enum loan_flag {
	LOAN_REQUESTED,		/* the lender's description is expected */
	LOAN_DESCRIBED,		/* the lender has replied */
	LOAN_GRANTED,		/* and must be told of the end */
	LOAN_VISIBLE,		/* the shadow devices have been added */
	LOAN_SET_UP,		/* successfully or not */
	LOAN_RECALLED,		/* its disks are being unmounted, and then it ends */
	LOAN_ENDING,
	LOAN_CUT_OFF,
	LOAN_LENDER_FENCED,	/* the device can send neither DMA nor interrupts */
	LOAN_SHADOW_GONE,
	LOAN_LENDER_SETTLED,	/* the device has been reset, or we shall not hear */
	LOAN_FINISHED,
};

/*
 * Lock order:
 *	the PCI rescan lock
 *	  device locks, IOMMU group mutexes
 *	    borrower_lock
 *	      slice.lock, ntb_map's locks
 *	        pci_lock, interrupt descriptor locks
 *	          loan.lock
 *
 * Cutting a loan off takes borrower_lock and nothing above it, so no driver can
 * delay that. borrower_lock is never held across a wait for a peer or a driver.
 */
struct loan {
	struct kref ref;
	struct list_head node;		/* in borrower_loans */
	u64 id;
	struct list_head target_node;	/* while its BARs are known to route.c */
	struct ntb_map_peer *peer;
	struct loan_terms terms;
	time64_t since;
	unsigned long flags;
	enum wire_outcome outcome;	/* what the lender is told; settled by LOAN_ENDING */
	struct work_struct work;	/* sets up, and later takes down; may block for ever */
	struct work_struct fail_work;	/* cuts off, on behalf of atomic context */
	struct work_struct release_work;	/* when its bridge is released */
	struct completion released;

	int setup_result;
	struct smartio_error setup_error;
	struct smartio_error end_reason;	/* why it was cut off */
	struct smartio_error lender_failure;	/* why its device was not reset */

	struct description description;
	int description_result;
	struct shadow_function *functions;	/* in the description's order */
	unsigned int function_count;

	struct slice slice;
	struct iommu_group *group;
	struct shadow_msi msi;
	struct pci_host_bridge *bridge;
	u32 domain_nr;
	struct list_head admitted;	/* local devices; see admit.c */
	bool reaches_local_bars;	/* a read by its lender has shown that */

	raw_spinlock_t lock;
	bool dead;			/* config space reads as all-ones */
};

#define for_each_shadow(function, loan) \
	for ((function) = (loan)->functions; \
	     (function) < (loan)->functions + (loan)->function_count; (function)++)

static inline bool loan_is(const struct loan *loan, enum loan_flag flag)
{
	return test_bit_acquire(flag, &loan->flags);
}

static inline struct shadow_function *loan_function(struct loan *loan, u8 devfn)
{
	int index = description_find(&loan->description, devfn);

	return index < 0 ? NULL : &loan->functions[index];
}

static inline phys_addr_t shadow_bar_aperture(const struct shadow_function *function, int bar)
{
	return function->bars[bar].aperture +
	       function->described->bars[bar].window_offset % WIRE_PAGE_SIZE;
}

/* The address on this node, given the one on the lender. */
static inline u64 loan_local_address(const struct loan *loan, u64 address)
{
	return smartio_address(loan->domain_nr, smartio_address_bus(address),
			       smartio_address_devfn(address));
}

/* For failures that reach the driver as a bare errno. Works in any context. */
#define loan_complain(loan, format, ...) \
	pr_err_ratelimited(KBUILD_MODNAME " %04x:%02x: " format "\n", (loan)->domain_nr, \
			   smartio_address_bus((loan)->terms.address), ##__VA_ARGS__)

/* main.c */
extern struct workqueue_struct *borrower_wq;
extern struct workqueue_struct *borrower_urgent_wq;
extern struct workqueue_struct *borrower_command_wq;

/* catalog.c; a NULL peer is this node, for what it shares */
static inline struct pci_dev *catalog_key(struct ntb_map_peer *peer)
{
	return peer ? peer->ntb : NULL;
}

extern struct list_head borrower_catalog;
struct catalog_entry *catalog_find(struct pci_dev *ntb, u64 address);
int catalog_offer(struct ntb_map_peer *peer, const struct wire_offer *offer);
void catalog_withdraw(struct ntb_map_peer *peer, u64 address);
void catalog_withdraw_all(struct ntb_map_peer *peer);
void catalog_changed(struct catalog_entry *entry);

/* loan.c */
extern struct mutex borrower_lock;
extern struct wait_queue_head borrower_wait;
extern struct list_head borrower_loans;
extern const struct ntb_map_client borrower_client;
struct loan *loan_start(struct ntb_map_peer *peer, const struct loan_terms *terms);
struct loan *loan_get(struct loan *loan);
void loan_put(struct loan *loan);
void loan_mark(struct loan *loan, enum loan_flag flag);
void loan_notify(struct loan *loan);
void loan_end(struct loan *loan, enum wire_outcome outcome);
void loan_cut_off(struct loan *loan, enum smartio_reason why);
void loan_fail(struct loan *loan);

/* setup.c */
int loan_set_up(struct loan *loan, struct smartio_error *error);
void loan_take_down(struct loan *loan);
void loan_release_work(struct work_struct *work);
int loan_map_extent(struct loan *loan, u64 device_addr, const struct ntb_map_range *range,
		    struct smartio_error *error);
void loan_unmap_extent(struct loan *loan, u64 device_addr);

/* command.c */
struct return_target {
	bool local;
	char lender[WIRE_NAME_SIZE];
	u64 address;
	bool force;
	bool undo;
};

int borrower_borrow(struct ntb_map_peer *peer, const struct loan_terms *terms,
		    u64 *local_address, struct smartio_error *error);
int borrower_return(const struct return_target *target, struct smartio_error *error);
int borrower_persist(struct ntb_map_peer *peer, u64 address, bool persistent,
		     struct smartio_error *error);

/* recall.c */
struct recall;
struct recall *recall_alloc(void);
void recall_add_loan(struct recall *recall, struct loan *loan);
void recall_run(struct recall *recall, enum wire_outcome outcome);
int recall_receive(struct ntb_map_peer *peer, const struct wire_recall *body);

/* seat.c */
bool seat_names_this_node(const struct nlattr *node);
bool seat_is_wanted(struct ntb_map_peer *peer, const struct loan_terms *terms);
bool seat_is_visible(const struct catalog_entry *entry);
int seat_fill(struct sk_buff *skb, const struct seat *seat);
int seat_borrow(struct ntb_map_peer *peer, const struct loan_terms *terms, struct sk_buff *result,
		struct smartio_error *error);
bool seat_return(const struct return_target *target);
struct seat *seat_recall(struct catalog_entry *entry, const char **disk);
void seat_leave(struct seat *seat, bool force);

/* bus.c */
struct loan *shadow_bus_loan(struct pci_bus *bus);
struct shadow_function *shadow_function_of(struct device *dev);
struct pci_dev *shadow_get(struct shadow_function *function);
int shadow_bus_add(struct loan *loan, struct smartio_error *error);
void shadow_bus_bind(struct loan *loan);
void shadow_bus_disconnect(struct loan *loan);
void shadow_bus_unbind(struct loan *loan);
void shadow_bus_remove(struct loan *loan);
bool shadow_bus_holder(struct loan *loan, char *driver);
int shadow_bus_init(void);
void shadow_bus_exit(void);

/* config.c */
extern struct pci_ops shadow_config_ops;

/* iommu.c */
void shadow_iommu_adopt(struct device *dev);
bool shadow_iommu_owns(struct device *dev);
int shadow_iommu_init(void);
void shadow_iommu_exit(void);

/* slice.c */
struct iommu_domain *slice_domain_alloc(void);
void slice_block(struct loan *loan);
void slice_fence(struct loan *loan);

/* physical.c */
int physical_slice_alloc(struct loan *loan, struct smartio_error *error);
int physical_check_reserved(struct loan *loan, struct smartio_error *error);
void physical_dma_configure(struct loan *loan, struct device *dev);
bool physical_dma_is_direct(struct device *dev);

/* msi.c */
int shadow_msi_check(struct ntb_map_peer *peer, struct smartio_error *error);
int shadow_msi_create(struct loan *loan, struct smartio_error *error);
void shadow_msi_destroy(struct loan *loan);

/* relay.c */
struct irq_domain *shadow_relay_create(struct loan *loan, struct fwnode_handle *fwnode);
int shadow_relay_receive(struct loan *loan, const struct wire_msi_message *body);

/* route.c */
void route_target_add(struct loan *loan);
void route_target_del(struct loan *loan);

/* admit.c */
extern struct device_attribute dev_attr_smartio_admit;
void loan_expel_all(struct loan *loan);

/* intx.c */
int shadow_intx_create(struct shadow_function *function, struct smartio_error *error);
void shadow_intx_destroy(struct shadow_function *function);

/* recovery.c */
void shadow_recovery_work(struct work_struct *work);
int shadow_recovery_receive(struct loan *loan, const struct wire_recovery *body);

/* netlink.c */
void borrower_notify(struct catalog_entry *entry, u8 cmd);

#endif /* BORROWER_H */
