/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A volume is any block device: a disk, a partition, or what dm, md or loop makes of those. */
#ifndef SMARTIO_VOLUME_H
#define SMARTIO_VOLUME_H

#include <libmount/libmount.h>
#include <sys/types.h>

#include "core/internal.h"

#define BLOCK_CLASS	"/sys/class/block"

/* How long something that is in use gets to become free. */
#define BUSY_PATIENCE_MS	2000
#define BUSY_POLL_US		50000

struct volume {
	char name[NAME_MAX + 1];	/* In BLOCK_CLASS. */
	char node[NAME_MAX + sizeof("/dev/")];
	dev_t number;
};

/* The mount namespaces, as they were when they were first needed. */
struct mounts {
	struct namespace *namespaces;
	size_t count;
	bool read;
};

/* volume.c */
bool sio_volume_by_name(const char *name, struct volume *volume);
bool sio_volume_by_number(dev_t number, struct volume *volume);
bool sio_volume_by_node(const char *node, struct volume *volume);
void sio_volume_title(const struct volume *volume, char title[NAME_MAX + 1]);
int sio_volume_partitions(const struct volume *volume, glob_t *found);
int sio_volume_btrfs_members(const struct volume *volume, glob_t *found);
bool sio_volume_holds(const struct volume *volume, dev_t number);
bool sio_volume_is_claimed(const struct volume *volume);
dev_t sio_volume_under_mount(struct libmnt_fs *fs);
dev_t sio_volume_under_file(const char *path);
dev_t sio_volume_under_loop(const struct volume *loop);

/* volume_stop.c; these return 0 or an errno */
void sio_volume_wake(const struct volume *volume);
int sio_volume_stop(const struct volume *volume);
int sio_volume_abandon(const struct volume *volume);

/* mounts.c */
void sio_unmount_everywhere(struct mounts *mounts, const struct volume *volume);
void sio_mounts_clear(struct mounts *mounts);

#endif /* SMARTIO_VOLUME_H */
