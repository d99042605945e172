/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef NTB_CABLE_H
#define NTB_CABLE_H

#include "qemu/timer.h"

struct ntb_cable;

struct ntb_cable_ops {
	/* Called from the main loop only, so never beneath a transaction. */
	void (*attached)(struct ntb_cable *cable);
	void (*kicked)(struct ntb_cable *cable);
	/* Also called from ntb_cable_receive(). */
	void (*detached)(struct ntb_cable *cable);
};

/*
 * The three mappings never move, and stay valid while no peer is attached.
 * Each attachment starts with both shared blocks zeroed.
 */
struct ntb_cable {
	char *path;		/* of the Unix socket */
	bool listens;		/* true at exactly one end */

	void *near;		/* our shared block */
	void *far;		/* the peer's */
	void *far_ram;
	bool attached;
	int fd;			/* readable after a kick or the peer's death */

	const struct ntb_cable_ops *ops;
	size_t shared_size;
	MemoryRegion *ram;
	int listen_fd;
	QEMUTimer *redial;
};

bool ntb_cable_init(struct ntb_cable *cable, const struct ntb_cable_ops *ops,
		    size_t shared_size, MemoryRegion *ram, Error **errp);
void ntb_cable_kick(struct ntb_cable *cable);
void ntb_cable_receive(struct ntb_cable *cable);

#endif
