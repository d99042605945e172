/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What a device shows of itself on this host. Its local name is a PCI address, or
 * the path of one of a shared drive's disks.
 */
#ifndef SMARTIO_NODES_H
#define SMARTIO_NODES_H

#include "core/internal.h"
#include "smartio_lease.h"

#define LEASE_ITEMS	(SMARTIO_LEASE_CDI_DEVICE + 1)

struct names {
	char **names;
	size_t count;
};

/* Only to be read. */
#define ONE_NAME(name)	(&(const struct names){ (char *[]){ (char *)(name) }, 1 })

static inline bool sio_is_disk(const char *local)
{
	return *local == '/';
}

static inline const char *sio_item(const struct names items[LEASE_ITEMS],
				   enum smartio_lease_item item, size_t index)
{
	if ((unsigned int)item >= LEASE_ITEMS || index >= items[item].count)
		return NULL;
	return items[item].names[index];
}

/* nodes.c */
bool sio_names_add(struct names *names, const char *name);
void sio_names_clear(struct names *names);
void sio_items_clear(struct names items[LEASE_ITEMS]);
int sio_nodes_look_all(struct smartio_ctx *ctx, const struct names *locals,
		       struct names items[LEASE_ITEMS]);
int sio_nodes_look(struct smartio_ctx *ctx, const char *local, struct names items[LEASE_ITEMS]);
int sio_nodes_await(struct smartio_ctx *ctx, const char *address, struct names items[LEASE_ITEMS]);
size_t sio_count_disks(const char *address);

/* openers.c */
int sio_check_openers(struct smartio_ctx *ctx, const struct names *locals,
		      const struct names *nodes);

/* users.c */
int sio_check_nodes(struct smartio_ctx *ctx, const struct names *locals);

/* loan/return.c */
int sio_unmount_locals(struct smartio_ctx *ctx, const struct names *locals);

/* stack.c */
int sio_take_down(struct smartio_ctx *ctx, const struct names *disks);

#endif /* SMARTIO_NODES_H */
