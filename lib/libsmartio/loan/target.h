/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The device that a borrow or a return is about. */
#ifndef SMARTIO_TARGET_H
#define SMARTIO_TARGET_H

#include "core/netlink.h"
#include "host/nodes.h"

/* A function under both of its names. What is not known yet is empty. */
struct target {
	char node[SMARTIO_NODE_SIZE];
	char address[SMARTIO_ADDRESS_SIZE];
	char local[SMARTIO_ADDRESS_SIZE];
};

/* target.c */
bool sio_put_remote(struct nl_msg *msg, const struct target *target);
bool sio_is_named(const struct smartio_device *device, const struct target *target);
const struct smartio_device *sio_find_loan(const struct smartio_list *devices,
					   const struct target *target);
const char *sio_loan_member(const struct smartio_list *devices, size_t index,
			    const struct smartio_device *named);
int sio_find_target(struct smartio_ctx *ctx, const struct smartio_list *devices, const char *name,
		    bool force, struct target *target);

/* return.c */
int sio_request_return(struct smartio_ctx *ctx, const struct target *target, bool force, bool undo);

#endif /* SMARTIO_TARGET_H */
