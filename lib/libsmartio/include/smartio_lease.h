/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * libsmartio: devices from any lender, for as long as a process needs them.
 * The conventions are those of smartio.h.
 *
 * The kernel ties a lease to a socket. When that is closed, however the process
 * ends, it has smartio-borrow unmount the devices, and returns them. A child keeps
 * the socket open until it execs, exits or frees its copy of the lease.
 */
#ifndef SMARTIO_LEASE_H
#define SMARTIO_LEASE_H

#include "smartio.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SMARTIO_WAIT_FOREVER	UINT64_MAX

struct smartio_lease;

enum smartio_lease_item {
	SMARTIO_LEASE_DEVICE,		/* NODE/ADDRESS, one for each device. */
	SMARTIO_LEASE_LOCAL_ADDRESS,	/* Likewise its PCI address on this node. */
	SMARTIO_LEASE_DEVICE_NODE,	/* Every file in /dev that the devices have. */
	SMARTIO_LEASE_DISK,		/* The whole disks among those. */
	SMARTIO_LEASE_INTERFACE,	/* The names of their network interfaces. */
	SMARTIO_LEASE_CDI_DEVICE,	/* The name of each function, for a container runtime. */
};

struct smartio_items;

/*
 * Look up those for one function, leased or not, as they are now. One that this node has not
 * borrowed has none. Returns 0 or -ENOMEM.
 */
int smartio_items_new(struct smartio_ctx *ctx, const struct smartio_device *device,
		      struct smartio_items **items);
void smartio_items_free(struct smartio_items *items);
/* From index 0 until NULL. */
const char *smartio_items_get(const struct smartio_items *items, enum smartio_lease_item item,
			      size_t index);

/*
 * Count the devices of a @kind, as for smartio_lease_add(), that jobs have or can wait for: this
 * node's offers, and those that peers make to it. Returns 0 or an error.
 */
int smartio_count_pool(struct smartio_ctx *ctx, const char *kind, unsigned int *count);

/* Take back this node's own devices from jobs of its own that have died. Returns 0 or an error. */
int smartio_tidy_leases(struct smartio_ctx *ctx);

/* A lease that asks for nothing yet, or NULL without memory. @ctx must outlive it. */
struct smartio_lease *smartio_lease_new(struct smartio_ctx *ctx);

/* Close this process's socket, without waiting for the devices to go back. */
void smartio_lease_free(struct smartio_lease *lease);

/*
 * Ask for @count more devices. @kind is gpu, nvme, net, VENDOR:DEVICE in
 * hexadecimal, or one device as for smartio_resolve_remote(). The functions of one IOMMU
 * group are one device. Storage that is not named must be one that its lender erases.
 *
 * Returns 0; -EINVAL for an unknown kind, a count that cannot be, or a device that
 * is named twice; -E2BIG after 32 kinds; -ENODEV for an unknown serial number;
 * or -EALREADY while the lease has its devices.
 */
int smartio_lease_add(struct smartio_lease *lease, const char *kind, unsigned int count);

/* Keep the devices' nodes in /dev to this user ID alone, from the next acquisition on. */
void smartio_lease_set_owner(struct smartio_lease *lease, uint32_t user);

/*
 * Borrow all that was asked for or nothing, from one lender if one has enough: this node, if
 * its own offers will do.
 * Wait in line for up to @wait_ms, holding no device meanwhile; leases are served
 * in the order in which they came. Then wait for the drivers and, for a few
 * seconds, their device nodes. @options may be NULL, and must not be persistent.
 *
 * Returns 0; -ENODEV, at once, if too few such devices are on offer; -EBUSY if too
 * few became free; -EINTR if a signal's handler ran while it waited; -EALREADY; or
 * an error of smartio_borrow().
 */
int smartio_lease_acquire(struct smartio_lease *lease, const struct smartio_borrow_options *options,
			  uint64_t wait_ms);

/* What the lease has, in the order in which it was asked for, from index 0 until NULL. */
const char *smartio_lease_get(const struct smartio_lease *lease, enum smartio_lease_item item,
			      size_t index);

/*
 * Do as smartio_unmount() does, with a warning about what is left, give the devices
 * back, and wait until they can be borrowed again. A driver that does not let go
 * within 5 s is cut off. The lease can then be acquired anew, whatever the result is.
 *
 * Returns 0; -ENOLINK if a loan had ended early; -EIO if a device is now
 * quarantined; or -ETIMEDOUT if its lender is still busy with it.
 */
int smartio_lease_release(struct smartio_lease *lease);

#ifdef __cplusplus
}
#endif

#endif /* SMARTIO_LEASE_H */
