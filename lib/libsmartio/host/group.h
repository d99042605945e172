/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The functions that are lent together, and the drivers to give them back to. */
#ifndef SMARTIO_GROUP_H
#define SMARTIO_GROUP_H

#include "core/internal.h"

#define LENDER_DRIVER	"smartio_lender"

/* Stands for a former driver whose name died with an earlier process. */
#define ANY_DRIVER	"*"

struct function {
	char address[SMARTIO_ADDRESS_SIZE];
	char driver[DRIVER_SIZE];	/* Empty for none. */
	char serial[SERIAL_SIZE];
	char override[DRIVER_SIZE];
	bool stays_reserved;	/* For a node, even if its offer is stopped. */
	bool had_disks;
	uint64_t capacity;
	bool of_card;		/* In another IOMMU group, and only reset with the first. */
};

struct group {
	struct function *functions;	/* The caller frees this, also after a failure. */
	size_t count;
};

/* claim.c */
bool sio_is_claimed(const char *address);
int sio_lock_config(struct smartio_ctx *ctx);

/* group_lock.c */
int sio_group_lock(struct smartio_ctx *ctx, const char *address);
void sio_group_unlock(int lock, const char *address, bool abandoned);

/* group.c */
int sio_group_from_sysfs(struct smartio_ctx *ctx, const char *address, struct group *group);
int sio_group_add_card(struct smartio_ctx *ctx, struct group *group);
int sio_group_to_lend(struct smartio_ctx *ctx, const char *address, bool card, struct group *group);
bool sio_group_is_card(const struct group *group);
int sio_group_from_offer(struct smartio_ctx *ctx, const char *address, struct group *group);
int sio_group_drop_offered(struct smartio_ctx *ctx, struct group *group);
void sio_group_keep_abandoned(struct group *group);
int sio_group_unbind(struct smartio_ctx *ctx, const struct group *group);
int sio_group_bind(struct smartio_ctx *ctx, const struct group *group);
int sio_group_give_back(struct smartio_ctx *ctx, const struct group *group);

#endif /* SMARTIO_GROUP_H */
