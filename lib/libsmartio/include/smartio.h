/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * libsmartio: lend and borrow PCI functions across non-transparent bridges.
 *
 * Errors. A function that takes a context and returns int gives a negative
 * errno on failure, and leaves a line of text for smartio_ctx_get_error().
 * The library never prints and never exits.
 *
 * Ownership. What comes from a _new function, or through a pointer to a
 * pointer, is the caller's to pass to the matching _free function. Those accept
 * NULL. What comes from a _get function lives as long as the object it was
 * taken from.
 *
 * Threads. One thread at a time may use a context and its monitors. Separate
 * contexts are independent.
 *
 * Growth. Later releases add values to the enums, so expect unknown ones.
 *
 * Node names, and the reasons and messages that quote them, are chosen by
 * peers. Escape them before they reach a terminal or a shell.
 */
#ifndef SMARTIO_H
#define SMARTIO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Buffer sizes for a PCI address and a node's name, with the final NUL. */
#define SMARTIO_ADDRESS_SIZE	32
#define SMARTIO_NODE_SIZE	64

/* The BARs of a function, which count from 0. */
#define SMARTIO_BARS		6

#define SMARTIO_HEALTH_SIZE	512

/* A flag for smartio_stop() and smartio_return(). */
#define SMARTIO_FORCE		0x1U
/* For smartio_stop() and smartio_reclaim(): cut borrowers off without asking them first. */
#define SMARTIO_NOW		0x2U
/* For smartio_reclaim_from(): the node may not join again before smartio_admit(). */
#define SMARTIO_KEEP_OUT	0x4U

struct smartio_ctx;
struct smartio_list;
struct smartio_link;
struct smartio_offer;
struct smartio_device;
struct smartio_lend_options;
struct smartio_borrow_options;
struct smartio_loan;
struct smartio_monitor;
struct smartio_event;

/* Contexts */

/* The release of the library in use, such as "1.2.0". */
const char *smartio_version(void);

/* A new context, or NULL without memory. The modules need not be loaded. */
struct smartio_ctx *smartio_ctx_new(void);
void smartio_ctx_free(struct smartio_ctx *ctx);

/*
 * The latest failure as one line without control characters: the device, the
 * cause and the remedy. Meaningful until the next call with this context.
 */
const char *smartio_ctx_get_error(const struct smartio_ctx *ctx);

/*
 * What the user should know of the calls since the last time, even of those that
 * succeeded, as one such line; or NULL. Valid until the next call with this context.
 */
const char *smartio_ctx_take_warning(struct smartio_ctx *ctx);

/* Names and numbers */

/*
 * Parse a count of bytes with an optional K, M, G, T, KiB, MiB, GiB or TiB, all
 * powers of 1024, in either case. Returns 0, or -EINVAL.
 */
int smartio_parse_size(struct smartio_ctx *ctx, const char *text, uint64_t *size);

/*
 * Parse BAR=SIZE[,BAR=SIZE]. A size is a power of two from 1M up, and a BAR
 * that is not named gets 0. Returns 0, or -EINVAL.
 */
int smartio_parse_bar_sizes(struct smartio_ctx *ctx, const char *text,
			    uint64_t sizes[SMARTIO_BARS]);

/* Parse a reconnect time-out: whole seconds, up to a week. Returns 0, or -EINVAL. */
int smartio_parse_timeout(struct smartio_ctx *ctx, const char *text, uint32_t *seconds);

/*
 * Turn [DOMAIN:]BUS:SLOT.FUNCTION, in either case, into the full form that
 * sysfs uses. The domain defaults to 0000. Returns 0, or -EINVAL.
 */
int smartio_parse_address(struct smartio_ctx *ctx, const char *text,
			  char address[SMARTIO_ADDRESS_SIZE]);

/* Split NODE/ADDRESS, giving the address in full. Returns 0, or -EINVAL. */
int smartio_parse_remote(struct smartio_ctx *ctx, const char *text,
			 char node[SMARTIO_NODE_SIZE], char address[SMARTIO_ADDRESS_SIZE]);

/*
 * The same, but NODE/serial=SERIAL is understood too, and looked up among the offers.
 * That can also fail with -ENODEV, or with -ENOTUNIQ if several devices have the number.
 */
int smartio_resolve_remote(struct smartio_ctx *ctx, const char *text,
			   char node[SMARTIO_NODE_SIZE], char address[SMARTIO_ADDRESS_SIZE]);

/*
 * Find the local PCI function behind @device: a PCI address, the path of a
 * device node or of a link to one, or the name of a network interface or disk.
 *
 * Returns 0; -ENODEV if the address or path leads to no function; -ENOTUNIQ
 * for a drive with several controllers; -EINVAL if @device is none of these.
 */
int smartio_resolve(struct smartio_ctx *ctx, const char *device,
		    char address[SMARTIO_ADDRESS_SIZE]);

/*
 * Names from udev's hardware database, or NULL if it has none. Each is valid
 * until the next look-up with this context.
 */
const char *smartio_lookup_vendor(struct smartio_ctx *ctx, uint32_t vendor_id);
const char *smartio_lookup_model(struct smartio_ctx *ctx, uint32_t vendor_id, uint32_t device_id);
const char *smartio_lookup_class(struct smartio_ctx *ctx, uint32_t class_code);

/* Lists */

/*
 * Take a sorted snapshot of this node's links, of the functions that it offers,
 * or of those that its peers offer to it. No privilege is needed.
 *
 * Returns 0, or -ENOPKG if the module is not loaded. Every other function that
 * talks to the kernel can fail in that way too.
 */
int smartio_list_links(struct smartio_ctx *ctx, struct smartio_list **list);
int smartio_list_offers(struct smartio_ctx *ctx, struct smartio_list **list);
int smartio_list_devices(struct smartio_ctx *ctx, struct smartio_list **list);
void smartio_list_free(struct smartio_list *list);

size_t smartio_list_get_count(const struct smartio_list *list);

/* An entry, or NULL past the end or in a list of another kind. */
const struct smartio_link *smartio_list_get_link(const struct smartio_list *list, size_t index);
const struct smartio_offer *smartio_list_get_offer(const struct smartio_list *list, size_t index);
const struct smartio_device *smartio_list_get_device(const struct smartio_list *list, size_t index);

/* Links: this node's connections to its peers */

enum smartio_link_state {
	SMARTIO_LINK_DOWN,		/* The NTB has no link. */
	SMARTIO_LINK_CONNECTING,	/* The peer has not answered yet. */
	SMARTIO_LINK_UP,		/* Ready for loans. */
	SMARTIO_LINK_REFUSED,		/* The peer is unusable; see the reason. */
};

/* Fetch the name under which peers know this node. Returns 0 or an error. */
int smartio_node_name(struct smartio_ctx *ctx, char node[SMARTIO_NODE_SIZE]);
/* Fetch the wire protocol version that it speaks, as a range of one. Returns 0 or an error. */
int smartio_node_versions(struct smartio_ctx *ctx, uint32_t *min, uint32_t *max);

/* "down", "connecting", "up", "refused", or else "unknown". */
const char *smartio_link_state_name(enum smartio_link_state state);

enum smartio_link_state smartio_link_get_state(const struct smartio_link *link);
/* The local NTB's PCI address, and which of its peers this link leads to. */
const char *smartio_link_get_ntb(const struct smartio_link *link);
uint32_t smartio_link_get_port(const struct smartio_link *link);
/* The peer's name, or NULL before the first handshake. */
const char *smartio_link_get_node(const struct smartio_link *link);
/* Why the link is not up, or that its peer has fallen silent, or NULL. */
const char *smartio_link_get_reason(const struct smartio_link *link);
/* The agreed wire protocol version, or 0 unless the link is up. */
uint32_t smartio_link_get_version(const struct smartio_link *link);
/* The versions that the peer speaks, or 0 until it has said, even if it was refused. */
uint32_t smartio_link_get_peer_version_min(const struct smartio_link *link);
uint32_t smartio_link_get_peer_version_max(const struct smartio_link *link);
/* How often the link has come up. */
uint64_t smartio_link_get_connections(const struct smartio_link *link);
/* The bytes in this node's inbound window, and how many of them are taken. */
uint64_t smartio_link_get_window_size(const struct smartio_link *link);
uint64_t smartio_link_get_window_used(const struct smartio_link *link);
/* Counts of control messages. Heartbeats are counted apart from the rest. */
uint64_t smartio_link_get_messages_sent(const struct smartio_link *link);
uint64_t smartio_link_get_messages_received(const struct smartio_link *link);
uint64_t smartio_link_get_heartbeats_sent(const struct smartio_link *link);
uint64_t smartio_link_get_heartbeats_received(const struct smartio_link *link);

/*
 * Count the IOMMU faults of any device that this host's kernel has logged. It logs only a few
 * each second. Without the right to read that log, this is the count as root last found it.
 * Returns 0, or -EACCES if there is no such count.
 */
int smartio_count_iommu_faults(struct smartio_ctx *ctx, uint64_t *count);

/* Offers: local functions that peers may borrow */

enum smartio_offer_state {
	SMARTIO_OFFER_OFFERED,		/* Free to be borrowed. */
	SMARTIO_OFFER_LENT,		/* One borrower has it. */
	SMARTIO_OFFER_SHARED,		/* Many borrowers may have it. */
	SMARTIO_OFFER_RESERVED,		/* Kept for an absent borrower. */
	SMARTIO_OFFER_QUARANTINED,	/* Its reset or erasure failed; see the reason. */
	SMARTIO_OFFER_ERASING,		/* Being erased, other than at the end of a loan. */
	SMARTIO_OFFER_SUSPENDED,	/* One borrower has it, but cannot reach it for now. */
};

/* The last word of its constant in lower case, such as "lent", or else "unknown". */
const char *smartio_offer_state_name(enum smartio_offer_state state);

enum smartio_offer_state smartio_offer_get_state(const struct smartio_offer *offer);
const char *smartio_offer_get_address(const struct smartio_offer *offer);
uint32_t smartio_offer_get_vendor_id(const struct smartio_offer *offer);
uint32_t smartio_offer_get_device_id(const struct smartio_offer *offer);
/* Base class, subclass and programming interface, such as 0x010802. */
uint32_t smartio_offer_get_class(const struct smartio_offer *offer);
/* Functions with the same group are lent together. */
uint32_t smartio_offer_get_group(const struct smartio_offer *offer);
/* The nodes that hold it or its reservation, from index 0 until NULL. */
const char *smartio_offer_get_borrower(const struct smartio_offer *offer, size_t index);
/* Likewise the nodes that may borrow it. If there is none, all may. */
const char *smartio_offer_get_allowed_node(const struct smartio_offer *offer, size_t index);
/*
 * The driver that smartio_stop() gives it to. NULL if it had none; "*" if that
 * is not known, in which case any matching driver gets it.
 */
const char *smartio_offer_get_former_driver(const struct smartio_offer *offer);
/* Whether a borrower may use vendor-specific config space. */
bool smartio_offer_get_vendor_config(const struct smartio_offer *offer);
/* The size that a BAR was given for the offer, or 0 if it has its own. */
uint64_t smartio_offer_get_bar_size(const struct smartio_offer *offer, unsigned int bar);
/* Whether its DMA goes straight across a switch. */
bool smartio_offer_get_direct_path(const struct smartio_offer *offer);
/* Whether it is offered to many nodes at once, even while it is quarantined. */
bool smartio_offer_get_shared(const struct smartio_offer *offer);
/* Whether it is erased between borrowers. */
bool smartio_offer_get_erase(const struct smartio_offer *offer);
/* The longest reconnect time-out that its loans get, in seconds. */
uint32_t smartio_offer_get_reconnect_timeout(const struct smartio_offer *offer);
/* The borrowers whose loans are suspended, from index 0 until NULL. */
const char *smartio_offer_get_suspended_borrower(const struct smartio_offer *offer, size_t index);
/* Likewise the PCI address of the NTB that carries it, for each loan to another node. */
const char *smartio_offer_get_ntb(const struct smartio_offer *offer, size_t index);
/* How many queues a shared drive's borrower with that index has, or 0. */
uint32_t smartio_offer_get_queues(const struct smartio_offer *offer, size_t index);
/* The nodes that are kept out of a shared drive, from index 0 until NULL. */
const char *smartio_offer_get_kept_out(const struct smartio_offer *offer, size_t index);
/* Likewise the node of each rule for its namespaces, in order of the ID that is put in @nsid. */
const char *smartio_offer_get_namespace_rule(const struct smartio_offer *offer, size_t index,
					     uint32_t *nsid);
/* Why it is quarantined or suspended, or NULL. */
const char *smartio_offer_get_reason(const struct smartio_offer *offer);
/* When it entered its state, in seconds since 1970. */
uint64_t smartio_offer_get_since(const struct smartio_offer *offer);
/* Its serial number, or NULL if it has none. */
const char *smartio_offer_get_serial(const struct smartio_offer *offer);
/* The bytes of its disks when it was offered, or 0. */
uint64_t smartio_offer_get_capacity(const struct smartio_offer *offer);
/* Whether it takes no new loans. */
bool smartio_offer_get_draining(const struct smartio_offer *offer);
/* How many jobs wait for it, and the nodes of the first 16, from index 0 until NULL. */
uint32_t smartio_offer_get_waiting(const struct smartio_offer *offer);
const char *smartio_offer_get_waiting_node(const struct smartio_offer *offer, size_t index);
/* The node that has a persistent loan of it or a reservation, or NULL. */
const char *smartio_offer_get_reserved_for(const struct smartio_offer *offer);
/* Counts since it was offered. The config accesses are those that borrowers forwarded. */
uint64_t smartio_offer_get_loans(const struct smartio_offer *offer);
uint64_t smartio_offer_get_suspensions(const struct smartio_offer *offer);
uint64_t smartio_offer_get_resets(const struct smartio_offer *offer);
uint64_t smartio_offer_get_config_reads(const struct smartio_offer *offer);
uint64_t smartio_offer_get_config_writes(const struct smartio_offer *offer);
uint64_t smartio_offer_get_relayed_interrupts(const struct smartio_offer *offer);

/* Lending */

/* Options with every default, or NULL without memory. */
struct smartio_lend_options *smartio_lend_options_new(void);
void smartio_lend_options_free(struct smartio_lend_options *options);

/*
 * Limit the offer to the nodes so added. Returns 0, -ENOMEM, or -EINVAL for an
 * empty or overlong name.
 */
int smartio_lend_options_add_node(struct smartio_lend_options *options, const char *node);
/* Accept a device that is in use or has no reset, data to be erased, and nodes not yet seen. */
void smartio_lend_options_set_force(struct smartio_lend_options *options, bool force);
/* Manage an NVMe drive for any number of borrowers at once, this node among them. */
void smartio_lend_options_set_share(struct smartio_lend_options *options, bool share);
/*
 * Add a rule that @node sees that namespace of a shared drive. One without any rule is for all.
 * Returns 0, -EINVAL for an ID or a name that there cannot be, or -E2BIG after 64 rules.
 */
int smartio_lend_options_add_namespace_rule(struct smartio_lend_options *options, uint32_t nsid,
					    const char *node);
/* The same for text such as "1=node1,node2 2=node3". Returns 0 or an error, with a message. */
int smartio_parse_namespace_rules(struct smartio_ctx *ctx, const char *text,
				  struct smartio_lend_options *options);
/* Let borrowers use vendor-specific config space, which cannot be filtered. */
void smartio_lend_options_set_vendor_config(struct smartio_lend_options *options, bool allow);
/*
 * Give a resizable BAR of the named function this size until the offer is stopped, or with
 * 0 leave it. Returns 0, or -EINVAL for a BAR or a size that there cannot be.
 */
int smartio_lend_options_set_bar_size(struct smartio_lend_options *options, unsigned int bar,
				      uint64_t size);
/* Have the switch above it route its DMA to the NTB, where no IOMMU can confine it. */
void smartio_lend_options_set_direct_path(struct smartio_lend_options *options, bool direct);
/*
 * Erase an NVMe drive now and after each loan, except while it is reserved. Without
 * force it must be blank, or have been on offer in this way when this host went down.
 */
void smartio_lend_options_set_erase(struct smartio_lend_options *options, bool erase);
/* Limit its loans' reconnect time-outs. Returns 0, or -ERANGE for more than a week. */
int smartio_lend_options_set_reconnect_timeout(struct smartio_lend_options *options,
					       uint32_t seconds);
/*
 * Start out reserved for @node, as after the loss of its persistent loan, or
 * with NULL for nobody. Returns 0, or -EINVAL for an overlong name.
 */
int smartio_lend_options_set_reserved_for(struct smartio_lend_options *options, const char *node);
/*
 * For functions that were kept from their drivers: the driver that
 * smartio_stop() gives them to, or "*" for any that matches. It then clears
 * their driver_override. Returns 0, or -EINVAL for an overlong name.
 */
int smartio_lend_options_set_former_driver(struct smartio_lend_options *options,
					   const char *driver);

/*
 * The next three functions name @device as smartio_resolve() does, act on its
 * whole IOMMU group, and fail with -EPERM without CAP_SYS_ADMIN. While drivers
 * are being changed, the calling thread has SIGHUP, SIGINT, SIGQUIT and SIGTERM
 * blocked, and other processes' calls to lend or stop that group wait. The name of
 * a partition, or of one disk among several, fails with -ENOTUNIQ.
 */

/*
 * Take a device from its driver and offer it. @options may be NULL. After a
 * failure each function has its driver again, or is still kept from it.
 *
 * Returns 0; -EBUSY if this host uses the device or, with force, if its driver
 * keeps it for 10 s; -ENOTEMPTY if erasing would destroy data; -ENXIO for an
 * unknown node; or the kernel's refusal.
 */
int smartio_lend(struct smartio_ctx *ctx, const char *device,
		 const struct smartio_lend_options *options);

/*
 * Withdraw an offer and wait for the former drivers to bind. A device that is
 * lent or reserved needs SMARTIO_FORCE in @flags, and is then taken as by
 * smartio_reclaim(). This also tidies up after a process that was killed in
 * smartio_lend().
 *
 * Returns 0 or an error. If a former driver does not bind, the call fails and
 * the offer is gone nevertheless.
 */
int smartio_stop(struct smartio_ctx *ctx, const char *device, unsigned int flags);

/*
 * Take a device from its borrower, its reservation or its quarantine. It stays
 * on offer, reset. Unless @flags has SMARTIO_NOW, the borrower first gets a bounded
 * time to sync, unmount and return it, and a warning says if it did not.
 *
 * Returns 0 or an error.
 */
int smartio_reclaim(struct smartio_ctx *ctx, const char *device, unsigned int flags);

/*
 * The same for one @node. Of a shared drive, only that node loses its loan, and after success
 * none of its writes can land. @flags may also have SMARTIO_KEEP_OUT.
 *
 * Returns 0, also if the node has left a shared drive already; -ENXIO if the lender has not
 * heard of it, or if it does not have a device that is not shared; or another error.
 */
int smartio_reclaim_from(struct smartio_ctx *ctx, const char *device, const char *node,
			 unsigned int flags);

/* Let a node that is kept out of a shared drive join it again. Returns 0 or an error. */
int smartio_admit(struct smartio_ctx *ctx, const char *device, const char *node);

/*
 * Have an offer take no new loans, or take them again. The present ones go on, and this does not
 * wait for them. A NULL @device stands for this host: all offers, later ones too, and after a
 * reboot. Returns 0 or an error.
 */
int smartio_drain(struct smartio_ctx *ctx, const char *device);
int smartio_resume(struct smartio_ctx *ctx, const char *device);

/*
 * Read the SMART / Health Information log of an offered NVMe drive, laid out as that standard
 * says. Returns 0; -EBUSY unless the drive is idle; or another error.
 */
int smartio_read_health(struct smartio_ctx *ctx, const char *device,
			uint8_t log[SMARTIO_HEALTH_SIZE]);

/* Devices: functions that peers offer to this node */

enum smartio_device_state {
	SMARTIO_DEVICE_AVAILABLE,	/* Free to be borrowed. */
	SMARTIO_DEVICE_BORROWED,	/* This node has it. */
	SMARTIO_DEVICE_BUSY,		/* Another node has it, or its lender keeps it. */
	SMARTIO_DEVICE_LOST,		/* The loan is over; the shadow device remains. */
	SMARTIO_DEVICE_SUSPENDED,	/* This node has it, but cannot reach it for now. */
};

enum smartio_interrupts {
	SMARTIO_INTERRUPTS_DEFAULT,	/* The kernel chooses; or not borrowed. */
	SMARTIO_INTERRUPTS_DIRECT,	/* The device signals this node itself. */
	SMARTIO_INTERRUPTS_RELAYED,	/* The lender passes each one on. */
};

/* "available", "borrowed", "busy", "lost", "suspended", or else "unknown". */
const char *smartio_device_state_name(enum smartio_device_state state);
/* "default", "direct", "relayed", or else "unknown". */
const char *smartio_interrupts_name(enum smartio_interrupts interrupts);

enum smartio_device_state smartio_device_get_state(const struct smartio_device *device);
/* The lender, and the function's PCI address there. */
const char *smartio_device_get_node(const struct smartio_device *device);
const char *smartio_device_get_address(const struct smartio_device *device);
uint32_t smartio_device_get_vendor_id(const struct smartio_device *device);
uint32_t smartio_device_get_device_id(const struct smartio_device *device);
/* Base class, subclass and programming interface, such as 0x010802. */
uint32_t smartio_device_get_class(const struct smartio_device *device);
/* One node's functions with the same group are borrowed together. */
uint32_t smartio_device_get_group(const struct smartio_device *device);
/* The shadow device's PCI address on this node, a shared drive's first disk, or NULL. */
const char *smartio_device_get_local_address(const struct smartio_device *device);
/* Whether it is an NVMe drive that many nodes may borrow at once. Its lender lists it too. */
bool smartio_device_get_shared(const struct smartio_device *device);
/* The paths of such a drive's block devices on this node, from index 0 until NULL. */
const char *smartio_device_get_disk(const struct smartio_device *device, size_t index);
/* Its control device, which takes admin commands even while it has no disk, or NULL. */
const char *smartio_device_get_control(const struct smartio_device *device);
/* Whether those were asked to refuse writes, and how many I/O queues they have, or 0. */
bool smartio_device_get_read_only(const struct smartio_device *device);
uint32_t smartio_device_get_queues(const struct smartio_device *device);
/* How many of those queues are for polled I/O. */
uint32_t smartio_device_get_poll_queues(const struct smartio_device *device);
/* The node that has a busy device, the driver that holds a lost one, or NULL. */
const char *smartio_device_get_holder(const struct smartio_device *device);
/* The most bytes that the loan can map for DMA at once, or 0 without a loan. */
uint64_t smartio_device_get_dma_window(const struct smartio_device *device);
enum smartio_interrupts smartio_device_get_interrupts(const struct smartio_device *device);
/* When it was borrowed or became busy, in seconds since 1970, or 0. */
uint64_t smartio_device_get_since(const struct smartio_device *device);
/* Its serial number as its lender gives it, or NULL. */
const char *smartio_device_get_serial(const struct smartio_device *device);
/* The bytes of its disks when it was offered, or 0. */
uint64_t smartio_device_get_capacity(const struct smartio_device *device);
/* Whether its lender grants no new loans of it. */
bool smartio_device_get_draining(const struct smartio_device *device);
/* How many jobs, on any node, wait for it. */
uint32_t smartio_device_get_waiting(const struct smartio_device *device);
/* How often this node's loans of it have been suspended, since it came into view. */
uint64_t smartio_device_get_suspensions(const struct smartio_device *device);
/* Whether its lender keeps it for this node, after the loss of a persistent loan. */
bool smartio_device_get_reserved(const struct smartio_device *device);
/* Whether its lender erases it between borrowers. */
bool smartio_device_get_erase(const struct smartio_device *device);
/* Whether this node has a persistent loan of it. */
bool smartio_device_get_persistent(const struct smartio_device *device);
/* The seconds for which its loan waits for the link or the lender, or 0 without a loan. */
uint32_t smartio_device_get_reconnect_timeout(const struct smartio_device *device);
/* The PCI address of the NTB that carries its loan, or NULL. */
const char *smartio_device_get_ntb(const struct smartio_device *device);
/* Why its loan is suspended or lost, or NULL. */
const char *smartio_device_get_reason(const struct smartio_device *device);
/* Counts for this node's loan. The config accesses are those that crossed the link. */
uint64_t smartio_device_get_config_reads(const struct smartio_device *device);
uint64_t smartio_device_get_config_writes(const struct smartio_device *device);
uint64_t smartio_device_get_relayed_interrupts(const struct smartio_device *device);

/* Borrowing */

/* Options with every default, or NULL without memory. */
struct smartio_borrow_options *smartio_borrow_options_new(void);
void smartio_borrow_options_free(struct smartio_borrow_options *options);

/*
 * Bind the named function to this PCI driver, given by its own name or its
 * module's. "none" leaves it unbound, and NULL restores the default, which is
 * any driver that matches. Returns 0, or -EINVAL if no driver can be so named.
 */
int smartio_borrow_options_set_driver(struct smartio_borrow_options *options, const char *driver);
/* Limit the bytes that the loan can map for DMA at once. With 0 only the window does. */
void smartio_borrow_options_set_dma_window(struct smartio_borrow_options *options, uint64_t size);
/* For a shared drive: have its disks on this node refuse writes. */
void smartio_borrow_options_set_read_only(struct smartio_borrow_options *options, bool read_only);
/* For a shared drive: take exactly this many I/O queues. With 0 its lender chooses. */
void smartio_borrow_options_set_queues(struct smartio_borrow_options *options, uint32_t count);
/* And this many more, which have no interrupt and serve io_uring's polled I/O. */
void smartio_borrow_options_set_poll_queues(struct smartio_borrow_options *options, uint32_t count);
/* Returns 0, or -EINVAL for a value that this release does not know. */
int smartio_borrow_options_set_interrupts(struct smartio_borrow_options *options,
					  enum smartio_interrupts interrupts);
/*
 * If the loan ends other than by smartio_return() or smartio_reclaim(), have the
 * lender reserve the device for this node. A shared drive is refused with this.
 */
void smartio_borrow_options_set_persistent(struct smartio_borrow_options *options, bool persistent);
/*
 * How long the loan waits for a link that is down or a lender that is silent, before it
 * ends. The default is 600 s, and the offer may limit it. Returns 0, or -ERANGE for more
 * than a week.
 */
int smartio_borrow_options_set_reconnect_timeout(struct smartio_borrow_options *options,
						 uint32_t seconds);

/*
 * Hot-add @device, named as for smartio_resolve_remote(), with the rest of its group. Loads the
 * drivers' modules and waits until they have bound. @options and @loan may be
 * NULL.
 *
 * Returns 0; -EPERM without CAP_SYS_ADMIN; -ENOENT for an unknown driver, and
 * -ENODEV for one that is for other devices; -EIO if there is a driver and it did
 * not bind, in which case the device has been returned; or the kernel's refusal.
 */
int smartio_borrow(struct smartio_ctx *ctx, const char *device,
		   const struct smartio_borrow_options *options, struct smartio_loan **loan);

/* The PCI address on this node of the function that was asked for, or its first disk's path. */
const char *smartio_loan_get_local_address(const struct smartio_loan *loan);
/* That function, as NODE/ADDRESS. */
const char *smartio_loan_get_device(const struct smartio_loan *loan);
/*
 * Wait, for a few seconds at most, for the disks, interfaces and device nodes that drivers add
 * after they have bound. Returns 0 or an error.
 */
int smartio_loan_settle(struct smartio_ctx *ctx, const struct smartio_loan *loan);
/* Frees the description alone: the device stays borrowed. */
void smartio_loan_free(struct smartio_loan *loan);

/*
 * Give back @device, named as for smartio_borrow(), by its local address, or by its
 * interface, its device node or its only disk. It goes with the rest of
 * its group. Wait until it can be borrowed again. SMARTIO_FORCE in @flags syncs,
 * overrides its users, cuts off a driver that does not let go, and leaves a
 * warning that names them.
 *
 * Returns 0; -EPERM without CAP_SYS_ADMIN; -EBUSY if a process has one of its nodes
 * open or mapped, or a disk of it is mounted or otherwise claimed; -ENOTUNIQ if the
 * name fits several devices, or only a part of one; or the kernel's refusal.
 */
int smartio_return(struct smartio_ctx *ctx, const char *device, unsigned int flags);

/*
 * The same for several at once, whose resets then overlap. The list ends with NULL. If one is
 * in use or misnamed, none is returned. The message names each that the kernel has refused.
 */
int smartio_return_all(struct smartio_ctx *ctx, const char * const *devices, unsigned int flags);

/*
 * Sync and take down what is stacked on the disks of @devices: mounts in every
 * namespace, swap, and dm, md and loop volumes. The list ends with NULL, and names
 * them as for smartio_return(). A file system that stays in use is shut down.
 *
 * Returns 0; or -EBUSY with a message about what is left, such as a volume that has
 * other members too. That has been synced.
 */
int smartio_unmount(struct smartio_ctx *ctx, const char * const *devices);

/*
 * Bring the Container Device Interface specs in /run/cdi up to date: that of the device to which
 * @sysfs_path belongs, or with NULL all. Borrowing and returning do so by themselves, and udev
 * calls this for what happens in between. Returns 0 or an error.
 */
int smartio_update_cdi(struct smartio_ctx *ctx, const char *sysfs_path);

/* Events */

enum smartio_event_type {
	SMARTIO_EVENT_CHANGE,	/* A link, offer or device appeared or changed. */
	SMARTIO_EVENT_REMOVE,	/* It is gone. */
	/*
	 * Events may be missing, because the reader fell behind or a module was
	 * just loaded. List again to catch up.
	 */
	SMARTIO_EVENT_LOST,
};

/*
 * Start collecting the events of every module that is loaded now or later. Only
 * ntb_map must be there already. No privilege is needed. To miss nothing, do
 * this first and list afterwards. @ctx must outlive the monitor.
 *
 * Returns 0 or an error.
 */
int smartio_monitor_new(struct smartio_ctx *ctx, struct smartio_monitor **monitor);
void smartio_monitor_free(struct smartio_monitor *monitor);

/* A descriptor to poll for POLLIN. Do not read or close it. */
int smartio_monitor_get_fd(const struct smartio_monitor *monitor);

/* Never waits. Returns 1 with an event, 0 if there is none, or an error. */
int smartio_monitor_read(struct smartio_monitor *monitor, struct smartio_event **event);
void smartio_event_free(struct smartio_event *event);

enum smartio_event_type smartio_event_get_type(const struct smartio_event *event);

/* What the event is about. At most one of these is not NULL. */
const struct smartio_link *smartio_event_get_link(const struct smartio_event *event);
const struct smartio_offer *smartio_event_get_offer(const struct smartio_event *event);
const struct smartio_device *smartio_event_get_device(const struct smartio_event *event);

#ifdef __cplusplus
}
#endif

#endif /* SMARTIO_H */
