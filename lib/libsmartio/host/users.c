// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * What on this host would suffer if a PCI function went away. Each check fails
 * with -EBUSY and a message that names the user and how to end that use.
 */
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/nodes.h"
#include "host/volume.h"

typedef int volume_check(struct smartio_ctx *ctx, const struct volume *volume);

static bool belongs_to(const char *path, const char *address)
{
	char owner[SMARTIO_ADDRESS_SIZE];

	return sio_owner(path, owner) && !strcmp(owner, address);
}

static bool is_node_of(const char *path, const struct volume *volume)
{
	struct stat st;

	return path && !stat(path, &st) && S_ISBLK(st.st_mode) && st.st_rdev == volume->number;
}

/* Btrfs and swap report no device number, so the source counts as well. */
static struct libmnt_fs *find_entry(struct libmnt_table *table, const struct volume *volume)
{
	struct libmnt_iter *iter = mnt_new_iter(MNT_ITER_FORWARD);
	struct libmnt_fs *fs, *found = NULL;

	while (iter && !found && !mnt_table_next_fs(table, iter, &fs)) {
		const char *source = mnt_fs_get_srcpath(fs);

		if (mnt_fs_get_devno(fs) == volume->number ||
		    (source && !strncmp(source, "/dev/", 5) && is_node_of(source, volume)))
			found = fs;
	}
	mnt_free_iter(iter);
	return found;
}

static int check_mounts(struct smartio_ctx *ctx, const struct volume *volume, const char *file,
			const char *where)
{
	struct libmnt_table *table = mnt_new_table_from_file(file);
	struct libmnt_fs *fs = table ? find_entry(table, volume) : NULL;
	int err = 0;

	if (fs)
		err = sio_fail(ctx, -EBUSY, "%s is mounted on %s%s; unmount it",
			       volume->node, mnt_fs_get_target(fs), where);
	mnt_unref_table(table);
	return err;
}

static int check_own_mounts(struct smartio_ctx *ctx, const struct volume *volume)
{
	return check_mounts(ctx, volume, "/proc/self/mountinfo", "");
}

static int check_swap(struct smartio_ctx *ctx, const struct volume *volume)
{
	struct libmnt_table *table = mnt_new_table();
	int err = 0;

	if (table && !mnt_table_parse_swaps(table, "/proc/swaps") && find_entry(table, volume))
		err = sio_fail(ctx, -EBUSY, "%s is in use as swap; run swapoff %s",
			       volume->node, volume->node);
	mnt_unref_table(table);
	return err;
}

static int check_holders(struct smartio_ctx *ctx, const struct volume *volume)
{
	char title[NAME_MAX + 1];
	struct volume holder;
	glob_t holders;
	int err = 0;

	if (sio_glob(&holders, BLOCK_CLASS "/%s/holders/*", volume->name))
		return sio_no_memory(ctx);
	if (holders.gl_pathc && sio_volume_by_name(basename(holders.gl_pathv[0]), &holder)) {
		sio_volume_title(&holder, title);
		err = sio_fail(ctx, -EBUSY, "%s is part of the volume %s; deactivate that",
			       volume->node, title);
	}
	globfree(&holders);
	return err;
}

/* A loop device neither claims a disk nor shows among its holders. */
static int check_loops(struct smartio_ctx *ctx, const struct volume *volume)
{
	struct volume loop;
	glob_t loops;
	int err = 0;

	if (sio_glob(&loops, "/sys/block/loop*"))
		return sio_no_memory(ctx);
	for (size_t i = 0; !err && i < loops.gl_pathc; i++)
		if (sio_volume_by_name(basename(loops.gl_pathv[i]), &loop) &&
		    sio_volume_under_loop(&loop) == volume->number)
			err = sio_fail(ctx, -EBUSY, "%s is behind %s; run losetup -d %s",
				       volume->node, loop.node, loop.node);
	globfree(&loops);
	return err;
}

/* Reads one mount table per run of processes that share a namespace. */
static int check_other_mounts(struct smartio_ctx *ctx, const struct volume *volume)
{
	char file[PATH_MAX], where[80], space[64], previous[64] = "";
	glob_t processes;
	int err = 0;

	if (sio_glob(&processes, "/proc/[0-9]*"))
		return sio_no_memory(ctx);
	for (size_t i = 0; !err && i < processes.gl_pathc; i++) {
		const char *process = processes.gl_pathv[i];

		if (!sio_link_name(space, sizeof(space), "%s/ns/mnt", process) ||
		    !strcmp(space, previous))
			continue;
		sio_copy(previous, sizeof(previous), space);
		snprintf(file, sizeof(file), "%s/mountinfo", process);
		snprintf(where, sizeof(where), " in the mount namespace of process %s",
			 basename(process));
		err = check_mounts(ctx, volume, file, where);
	}
	globfree(&processes);
	return err;
}

/*
 * The kernel refuses an exclusive open while anything claims the disk or one of
 * its partitions. That is the real test; the other checks give the user a name.
 */
static int check_claim(struct smartio_ctx *ctx, const struct volume *volume)
{
	if (sio_exists(BLOCK_CLASS "/%s/partition", volume->name))
		return 0;
	if (!is_node_of(volume->node, volume))
		return sio_fail(ctx, -EBUSY,
				"%s is missing, so its users are unknown; mount devtmpfs on /dev",
				volume->node);

	if (!sio_volume_is_claimed(volume))
		return 0;
	if (errno != EBUSY)
		return sio_fail(ctx, errno == EACCES ? -EACCES : -EBUSY,
				"cannot tell whether %s is in use (%s); check that", volume->node,
				strerror(errno));
	return sio_fail(ctx, -EBUSY,
			"%s is held exclusively by a program or a hidden mount; end that use",
			volume->node);
}

/* Runs a check on a disk and on its partitions. */
static int check_volumes(struct smartio_ctx *ctx, const struct volume *disk, volume_check *check)
{
	struct volume partition;
	glob_t partitions;
	int err;

	if (sio_volume_partitions(disk, &partitions))
		return sio_no_memory(ctx);
	err = check(ctx, disk);
	for (size_t i = 0; !err && i < partitions.gl_pathc; i++)
		if (sio_volume_by_name(basename(partitions.gl_pathv[i]), &partition))
			err = check(ctx, &partition);
	globfree(&partitions);
	return err;
}

static int check_disk(struct smartio_ctx *ctx, const char *node)
{
	static volume_check * const checks[] = {
		check_own_mounts, check_swap, check_holders, check_loops
	};
	struct volume disk;
	int err = 0;

	if (!sio_volume_by_node(node, &disk))
		return 0;
	for (size_t i = 0; !err && i < ARRAY_SIZE(checks); i++)
		err = check_volumes(ctx, &disk, checks[i]);
	if (err)
		return err;

	/* Searching every process is slow, and only improves the message. */
	err = check_volumes(ctx, &disk, check_claim);
	if (err)
		check_volumes(ctx, &disk, check_other_mounts);
	return err;
}

/* The users that would lose data, or keep the driver from letting go. */
int sio_check_nodes(struct smartio_ctx *ctx, const struct names *locals)
{
	struct names items[LEASE_ITEMS] = {};
	const struct names *disks = &items[SMARTIO_LEASE_DISK];
	int err = sio_nodes_look_all(ctx, locals, items);

	if (!err && locals->count)
		err = sio_check_openers(ctx, locals, &items[SMARTIO_LEASE_DEVICE_NODE]);
	for (size_t i = 0; !err && i < disks->count; i++)
		err = check_disk(ctx, disks->names[i]);
	sio_items_clear(items);
	return err;
}

static int check_interface(struct smartio_ctx *ctx, const char *name)
{
	char flags[32];

	sio_read(flags, sizeof(flags), "/sys/class/net/%s/flags", name);
	if (strtoul(flags, NULL, 16) & IFF_UP)
		return sio_fail(ctx, -EBUSY, "interface %s is up; run ip link set %s down",
				name, name);
	return 0;
}

static int check_interfaces(struct smartio_ctx *ctx, const char *address)
{
	glob_t all;
	int err = 0;

	if (sio_glob(&all, "/sys/class/net/*"))
		return sio_no_memory(ctx);
	for (size_t i = 0; !err && i < all.gl_pathc; i++)
		if (belongs_to(all.gl_pathv[i], address))
			err = check_interface(ctx, basename(all.gl_pathv[i]));
	globfree(&all);
	return err;
}

/* An interface in another network namespace leaves an empty net directory in our sysfs. */
static int check_hidden_interface(struct smartio_ctx *ctx, const char *address, const char *below)
{
	glob_t directories, interfaces;
	int err = 0;

	if (sio_glob(&directories, PCI_DEVICES "/%s/%snet", address, below))
		return sio_no_memory(ctx);
	for (size_t i = 0; !err && i < directories.gl_pathc; i++) {
		if (sio_glob(&interfaces, "%s/*", directories.gl_pathv[i])) {
			err = sio_no_memory(ctx);
			break;
		}
		if (!interfaces.gl_pathc)
			err = sio_fail(ctx, -EBUSY,
				       "its interface is in another network namespace; move it back");
		globfree(&interfaces);
	}
	globfree(&directories);
	return err;
}

int sio_check_users(struct smartio_ctx *ctx, const char *address)
{
	char driver[DRIVER_SIZE];
	int err;

	/* Vendors' variants of vfio-pci have names such as mlx5_vfio_pci. */
	if (sio_driver_of(address, driver) && sio_is_vfio(driver))
		return sio_fail(ctx, -EBUSY,
				"bound to %s, so a guest or a program may be using it; unbind it",
				driver);

	err = sio_check_nodes(ctx, ONE_NAME(address));
	if (!err)
		err = check_interfaces(ctx, address);
	if (!err)
		err = check_hidden_interface(ctx, address, "");
	if (!err)
		err = check_hidden_interface(ctx, address, "virtio*/");
	return err;
}

/*
 * A check has just named a user, which force overrides. Keeps that without its
 * remedy, and syncs.
 */
void sio_override_user(const struct smartio_ctx *ctx, char user[MESSAGE_SIZE])
{
	sio_copy(user, MESSAGE_SIZE, ctx->error);
	if (strrchr(user, ';'))
		*strrchr(user, ';') = '\0';
	sio_sync_briefly();
}
