/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Offers that a job on their own lender has. */
#ifndef SMARTIO_HOME_H
#define SMARTIO_HOME_H

#include "core/netlink.h"
#include "host/group.h"

#define NO_OWNER	((uid_t)-1)

/* For sio_home_return(), instead of a lease's ticket. */
#define HOME_OF_THE_DEAD	0
#define HOME_OF_ANY		UINT64_MAX

int sio_home_place(struct smartio_ctx *ctx, struct nl_sock *sock, uint64_t ticket,
		   enum smartio_borrow_place kind, const char *address);
int sio_home_take(struct smartio_ctx *ctx, struct nl_sock *sock, uint64_t ticket, uid_t owner,
		  const char *address);
int sio_home_return(struct smartio_ctx *ctx, const char *address, uint64_t ticket);
int sio_await_cleaning(struct smartio_ctx *ctx, const char *address);

#endif /* SMARTIO_HOME_H */
