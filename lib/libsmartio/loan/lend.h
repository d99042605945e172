/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The terms of an offer, of which a configuration file sets more than a caller can. */
#ifndef SMARTIO_LEND_H
#define SMARTIO_LEND_H

#include <linux/smartio_rule.h>

#include "core/internal.h"

/* The refusals that force overrides. */
enum {
	ACCEPT_USERS = 1 << 0,
	ACCEPT_NO_RESET = 1 << 1,
	ACCEPT_UNSEEN_NODES = 1 << 2,
	ACCEPT_SIGNATURE = 1 << 3,
	ACCEPT_UNSEEN_NAMESPACES = 1 << 4,
	ACCEPT_ALL = (1 << 5) - 1,
};

struct smartio_lend_options {
	char (*nodes)[SMARTIO_NODE_SIZE];
	size_t node_count;
	struct smartio_namespace_rule rules[SMARTIO_RULES_MAX];	/* Sorted, and zero-padded. */
	size_t rule_count;
	unsigned int accept;
	bool share;
	bool vendor_config;
	bool direct_path;
	bool erase;
	bool draining;
	bool has_timeout;
	uint32_t reconnect_timeout;
	uint64_t bar_sizes[SMARTIO_BARS];
	char reserved_for[SMARTIO_NODE_SIZE];
	char former_driver[DRIVER_SIZE];

	/* The caller has sio_lock_config(), and will have the drive erased and recorded itself. */
	bool configured;
};

/* lend.c */
void sio_settle_group(struct smartio_ctx *ctx, const char *address);
int sio_lend_dry_run(struct smartio_ctx *ctx, const char *address,
		     const struct smartio_lend_options *options);

/* maintain.c */
bool sio_host_is_draining(void);

/* config/reserve.c */
struct group;
void sio_record_withdrawal(struct smartio_ctx *ctx, const struct group *group);

#endif /* SMARTIO_LEND_H */
