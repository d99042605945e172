// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Taking down what is stacked on disks that are about to go, from the top. What
 * also rests on other disks is not ours to stop, and is only synced.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/swap.h>
#include <unistd.h>

#include "host/nodes.h"
#include "host/volume.h"

struct stack {
	const struct names *disks;
	struct mounts mounts;
	struct smartio_ctx left;	/* Its warning says what stays. */
};

/* NOLINTBEGIN(misc-no-recursion): no deeper than the volumes are stacked. */
static bool is_ours(const struct stack *stack, const struct volume *volume);

/* Frees @members. If one of them is not ours, it is left in @other. */
static bool are_ours(const struct stack *stack, glob_t *members, struct volume *other)
{
	bool ours = true;

	for (size_t i = 0; ours && i < members->gl_pathc; i++)
		ours = sio_volume_by_name(basename(members->gl_pathv[i]), other) &&
		       is_ours(stack, other);
	globfree(members);
	return ours;
}

/* Whether it rests on the disks alone. */
static bool is_ours(const struct stack *stack, const struct volume *volume)
{
	char path[PATH_MAX], whole[PATH_MAX];
	struct volume lower;
	glob_t members;

	for (size_t i = 0; i < stack->disks->count; i++)
		if (!strcmp(stack->disks->names[i], volume->node))
			return true;
	if (sio_exists(BLOCK_CLASS "/%s/partition", volume->name)) {
		snprintf(path, sizeof(path), BLOCK_CLASS "/%s/..", volume->name);
		return realpath(path, whole) && sio_volume_by_name(basename(whole), &lower) &&
		       is_ours(stack, &lower);
	}
	if (sio_volume_by_number(sio_volume_under_loop(volume), &lower))
		return is_ours(stack, &lower);
	if (sio_glob(&members, BLOCK_CLASS "/%s/slaves/*", volume->name))
		return false;
	if (members.gl_pathc)
		return are_ours(stack, &members, &lower);
	globfree(&members);
	return false;
}

static bool leave(struct stack *stack, const struct volume *volume, const char *why)
{
	char title[NAME_MAX + 1];

	sio_volume_title(volume, title);
	sio_warn(&stack->left, "%s %s", title, why);
	return false;
}

static bool clear(struct stack *stack, const struct volume *volume);

static bool stop(struct stack *stack, const struct volume *volume)
{
	uint64_t deadline_ms = sio_now_ms() + BUSY_PATIENCE_MS;
	int err;

	while ((err = sio_volume_stop(volume)) == -EBUSY && sio_now_ms() < deadline_ms)
		usleep(BUSY_POLL_US);
	if (!err)
		return true;
	if (err != -EBUSY)
		return leave(stack, volume, "cannot be stopped");

	/* A file system that could only be detached has not been synced by its unmounting. */
	sync();
	leave(stack, volume, sio_volume_abandon(volume) ? "is still open, and cannot be stopped" :
							  "is still open, and goes when it is closed");
	return true;
}

/* Returns false if the volume is to go on working. */
static bool take_down(struct stack *stack, const struct volume *volume)
{
	if (!is_ours(stack, volume))
		return leave(stack, volume, "has other members too, and is left as it is");
	sio_volume_wake(volume);
	return clear(stack, volume) && stop(stack, volume);
}

/* Frees @found. With @under, only the loop devices on that volume count. */
static bool each(struct stack *stack, glob_t *found, const struct volume *under,
		 bool (*act)(struct stack *stack, const struct volume *volume))
{
	struct volume volume;
	bool done = true;

	for (size_t i = 0; i < found->gl_pathc; i++)
		if (sio_volume_by_name(basename(found->gl_pathv[i]), &volume) &&
		    (!under || sio_volume_holds(under, sio_volume_under_loop(&volume))))
			done &= act(stack, &volume);
	globfree(found);
	return done;
}

static bool stop_swapping(struct stack *stack, const struct volume *volume)
{
	struct libmnt_iter *iter = mnt_new_iter(MNT_ITER_FORWARD);
	struct libmnt_table *table = mnt_new_table();
	bool done = true;
	struct libmnt_fs *fs;

	if (table && iter && !mnt_table_parse_swaps(table, "/proc/swaps"))
		while (!mnt_table_next_fs(table, iter, &fs))
			if (sio_volume_holds(volume, sio_volume_under_file(mnt_fs_get_srcpath(fs))))
				done &= !swapoff(mnt_fs_get_srcpath(fs));
	mnt_free_iter(iter);
	mnt_unref_table(table);
	return done || leave(stack, volume, "has swap that cannot be turned off");
}

/* Also makes the drive write its cache back. */
static void flush(const struct volume *volume)
{
	int fd = open(volume->node, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return;
	fsync(fd);
	close(fd);
}

/*
 * Takes down all that is on the volume. Returns false if something there is to
 * stay as it is, and so needs the volume.
 */
static bool clear(struct stack *stack, const struct volume *volume)
{
	struct volume other;
	bool done = true;
	glob_t found;

	if (sio_volume_btrfs_members(volume, &found) || !are_ours(stack, &found, &other))
		return leave(stack, volume, "is part of a Btrfs with other members, which is left as it is");

	done &= !sio_volume_partitions(volume, &found) && each(stack, &found, NULL, clear);
	done &= !sio_glob(&found, BLOCK_CLASS "/%s/holders/*", volume->name) &&
		each(stack, &found, NULL, take_down);
	done &= !sio_glob(&found, "/sys/block/loop*") && each(stack, &found, volume, take_down);
	done &= stop_swapping(stack, volume);
	if (done && sio_volume_is_claimed(volume))
		sio_unmount_everywhere(&stack->mounts, volume);
	flush(volume);
	return done;
}

/* NOLINTEND(misc-no-recursion) */

/* @disks are paths in /dev. Fails with -EBUSY and says what stays; that has been synced. */
int sio_take_down(struct smartio_ctx *ctx, const struct names *disks)
{
	struct stack stack = { .disks = disks };
	struct volume disk;

	for (size_t i = 0; i < disks->count; i++)
		if (sio_volume_by_node(disks->names[i], &disk))
			clear(&stack, &disk);
	sio_mounts_clear(&stack.mounts);

	for (size_t i = 0; !stack.left.warned && i < disks->count; i++)
		if (sio_volume_by_node(disks->names[i], &disk) && sio_volume_is_claimed(&disk))
			leave(&stack, &disk, "is still in use by a program, or by a mount that is out of reach");
	if (!stack.left.warned)
		return 0;
	sync();
	return sio_fail(ctx, -EBUSY, "%s; it has been synced", stack.left.warning);
}
