/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What this folder's files share. */
#ifndef SMARTIO_LEASE_INTERNAL_H
#define SMARTIO_LEASE_INTERNAL_H

#include <sys/types.h>

#include "core/netlink.h"
#include "host/nodes.h"
#include "loan/home.h"

#define WANTS_MAX	32

/* A number of devices of one kind. */
struct want {
	char kind[REMOTE_SIZE];		/* NODE/ADDRESS is in full. */
	unsigned int count;
	uint32_t class, class_mask;
	uint32_t ids, ids_mask;		/* The vendor's, then the device's. */
};

struct smartio_lease {
	struct smartio_ctx *ctx;
	struct want wants[WANTS_MAX];
	unsigned int want_count;
	uid_t owner;

	struct nl_sock *sock;		/* While the kernel has the lease. */
	uint64_t ticket;
	bool queued;			/* It may have places. */
	struct names items[LEASE_ITEMS];
};

/* How near a device is to being had. Each level includes those before it. */
enum standing {
	STANDING_OFFERED,
	STANDING_DUE,			/* Waiting can make it free. */
	STANDING_FREE,			/* For this lease. */
};

#define NOT_CHOSEN	(-1)

/* An IOMMU group that would do for some of the wants. */
struct candidate {
	const struct smartio_device *device;	/* Any of its functions. */
	uint32_t wants;			/* A bit for each. */
	enum standing standing;
	size_t free_beside;		/* Free candidates of its lender, itself included. */
	int chosen_for;			/* A want, or NOT_CHOSEN. */
	bool firm;			/* The lease's place in its queue is. */
};

struct pool {
	const struct smartio_lease *lease;
	struct smartio_list *devices;
	struct candidate *candidates;
	size_t count;
	bool passed_shared;		/* A drive would have done, but is shared. */
	char unerased[WANTS_MAX][REMOTE_SIZE];	/* Likewise for a want, but keeps its data. */
	unsigned int short_want;	/* That the last choice could not meet. */
	unsigned int short_found;	/* What it found for that one. */
};

#define for_each_candidate(each, pool)				\
	for (struct candidate *(each) = (pool)->candidates;	\
	     (each) < (pool)->candidates + (pool)->count; (each)++)

/* pool.c */
int sio_want_parse(struct smartio_ctx *ctx, const char *kind, struct want *want);
int sio_pool_read(const struct smartio_lease *lease, struct pool *pool);
void sio_pool_clear(struct pool *pool);
bool sio_pool_has(struct pool *pool, enum standing standing);
bool sio_pool_choose(struct pool *pool);
const struct smartio_device *sio_pool_function(const struct pool *pool,
					       const struct candidate *candidate);

/* loan/borrow.c */
int sio_borrow_leased(const struct smartio_lease *lease, const struct smartio_device *device,
		      const struct smartio_borrow_options *options, struct smartio_loan **loan);

#endif /* SMARTIO_LEASE_INTERNAL_H */
