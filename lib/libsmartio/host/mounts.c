// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Unmounting a volume in every mount namespace. A thread enters each one, so that
 * the caller stays where it is. This is done as far as it goes: the caller finds
 * out afterwards whether the volume is free.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/volume.h"

/* From <linux/fs.h>, which does not go with <sys/mount.h>. The last is ext4's, XFS's and F2FS's. */
#define THAW		_IOWR('X', 120, int)
#define SHUT_DOWN	_IOR('X', 125, uint32_t)
#define SHUT_DOWN_CLEAN	0

struct namespace {
	int fd;
	ino_t inode;
	struct libmnt_table *table;
};

/* What a thread does in a namespace. */
struct visit {
	const struct namespace *namespace;
	void (*act)(struct visit *visit);
	int fd;				/* In and out, as @act has it. */
	struct libmnt_fs *fs;
};

static void *enter(void *data)
{
	struct visit *visit = data;

	if (!unshare(CLONE_FS) && !setns(visit->namespace->fd, CLONE_NEWNS))
		visit->act(visit);
	return NULL;
}

/* The caller's signal handlers must not run there. */
static void pay_visit(struct visit *visit)
{
	pthread_t thread;

	if (sio_start_thread(&thread, enter, visit))
		pthread_join(thread, NULL);
}

/* By way of our own /proc. That of a process would show only what is under its root. */
static void open_table(struct visit *visit)
{
	visit->fd = openat(visit->fd, "thread-self/mountinfo", O_RDONLY | O_CLOEXEC);
}

static void read_table(struct namespace *namespace)
{
	int proc = open("/proc", O_PATH | O_CLOEXEC);
	struct visit visit = { .namespace = namespace, .act = open_table, .fd = proc };
	FILE *file;

	pay_visit(&visit);
	file = visit.fd >= 0 && visit.fd != proc ? fdopen(visit.fd, "r") : NULL;
	namespace->table = mnt_new_table();
	if (file && namespace->table)
		mnt_table_parse_stream(namespace->table, file, "mountinfo");
	if (file)
		fclose(file);
	if (proc >= 0)
		close(proc);
}

/* Takes over @fd. */
static void add_namespace(struct mounts *mounts, int fd)
{
	struct namespace *all = NULL;
	bool known = false;
	struct stat st;

	if (fd < 0)
		return;
	if (!fstat(fd, &st)) {
		for (size_t i = 0; i < mounts->count; i++)
			known |= mounts->namespaces[i].inode == st.st_ino;
		all = known ? NULL : reallocarray(mounts->namespaces, mounts->count + 1,
						  sizeof(*all));
	}
	if (!all) {
		close(fd);
		return;
	}
	mounts->namespaces = all;
	all[mounts->count] = (struct namespace){ .fd = fd, .inode = st.st_ino };
	read_table(&all[mounts->count++]);
}

static void open_target(struct visit *visit)
{
	visit->fd = open(mnt_fs_get_target(visit->fs), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* A namespace with no process lasts while it is mounted in another. */
static void add_pinned(struct mounts *mounts, size_t index)
{
	struct libmnt_table *table = mounts->namespaces[index].table;
	struct libmnt_iter *iter = mnt_new_iter(MNT_ITER_FORWARD);
	struct libmnt_fs *fs;

	while (table && iter && !mnt_table_next_fs(table, iter, &fs)) {
		struct visit visit = {
			.namespace = &mounts->namespaces[index], .act = open_target,
			.fd = -1, .fs = fs,
		};

		if (strncmp(mnt_fs_get_root(fs), "mnt:[", strlen("mnt:[")) != 0)
			continue;
		pay_visit(&visit);
		add_namespace(mounts, visit.fd);
	}
	mnt_free_iter(iter);
}

static void read_mounts(struct mounts *mounts)
{
	glob_t all;

	mounts->read = true;
	if (sio_glob(&all, "/proc/[0-9]*/task/*/ns/mnt"))
		return;
	for (size_t i = 0; i < all.gl_pathc; i++)
		add_namespace(mounts, open(all.gl_pathv[i], O_RDONLY | O_CLOEXEC));
	globfree(&all);
	for (size_t i = 0; i < mounts->count; i++)
		add_pinned(mounts, i);
}

void sio_mounts_clear(struct mounts *mounts)
{
	for (size_t i = 0; i < mounts->count; i++) {
		mnt_unref_table(mounts->namespaces[i].table);
		close(mounts->namespaces[i].fd);
	}
	free(mounts->namespaces);
	*mounts = (struct mounts){};
}

/* The ID of the mount that a path leads to now, or -1. */
static int mount_at(const char *path)
{
	struct statx st;

	return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT | AT_SYMLINK_NOFOLLOW,
		     STATX_MNT_ID, &st) ? -1 : (int)st.stx_mnt_id;
}

static int parent_of(struct libmnt_table *table, int id)
{
	struct libmnt_iter *iter = mnt_new_iter(MNT_ITER_FORWARD);
	struct libmnt_fs *fs;
	int parent = -1;

	while (iter && parent < 0 && !mnt_table_next_fs(table, iter, &fs))
		if (mnt_fs_get_id(fs) == id && mnt_fs_get_parent_id(fs) != id)
			parent = mnt_fs_get_parent_id(fs);
	mnt_free_iter(iter);
	return parent;
}

static bool rests_on(struct libmnt_table *table, int id, struct libmnt_fs *base)
{
	do
		id = parent_of(table, id);
	while (id >= 0 && id != mnt_fs_get_id(base));
	return id >= 0;
}

/* Private first, or the originals of what was bound there, such as /dev/pts, would go too. */
static bool detach(const char *target)
{
	return !mount(NULL, target, NULL, MS_REC | MS_PRIVATE, NULL) &&
	       !umount2(target, MNT_DETACH | UMOUNT_NOFOLLOW);
}

static void uncover(const struct visit *visit, const char *target)
{
	while (rests_on(visit->namespace->table, mount_at(target), visit->fs) && detach(target))
		;
}

static void detach_children(const struct visit *visit)
{
	struct libmnt_iter *iter = mnt_new_iter(MNT_ITER_BACKWARD);
	struct libmnt_fs *fs;

	while (iter && !mnt_table_next_fs(visit->namespace->table, iter, &fs))
		if (mnt_fs_get_parent_id(fs) == mnt_fs_get_id(visit->fs))
			uncover(visit, mnt_fs_get_target(fs));
	mnt_free_iter(iter);
}

/* With @for_good, later writes fail, where they would seem to work and then be lost. */
static void write_back(const char *target, bool for_good)
{
	uint32_t flags = SHUT_DOWN_CLEAN;
	struct stat st;
	int fd;

	if (stat(target, &st) || (!S_ISDIR(st.st_mode) && !S_ISREG(st.st_mode)))
		return;
	fd = open(target, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return;
	ioctl(fd, THAW, 0);
	syncfs(fd);
	if (for_good)
		ioctl(fd, SHUT_DOWN, &flags);
	close(fd);
}

static void unmount(struct visit *visit)
{
	const char *target = mnt_fs_get_target(visit->fs);
	int id = mnt_fs_get_id(visit->fs);
	uint64_t deadline_ms;

	uncover(visit, target);
	if (mount_at(target) != id)
		return;
	mount(NULL, target, NULL, MS_REC | MS_PRIVATE, NULL);
	detach_children(visit);
	write_back(target, false);

	/* A job that has just been killed is still closing its files. */
	deadline_ms = sio_now_ms() + BUSY_PATIENCE_MS;
	while (mount_at(target) == id && umount2(target, UMOUNT_NOFOLLOW) && errno == EBUSY &&
	       sio_now_ms() < deadline_ms)
		usleep(BUSY_POLL_US);
	if (mount_at(target) != id)
		return;
	write_back(target, true);
	detach(target);
}

/* An overlay keeps its writes in a folder of another file system. */
static bool is_on(struct libmnt_fs *fs, const struct volume *volume)
{
	char *value, upper[PATH_MAX];
	size_t length;

	if (strcmp(mnt_fs_get_fstype(fs), "overlay") != 0)
		return sio_volume_holds(volume, sio_volume_under_mount(fs));
	if (mnt_fs_get_option(fs, "upperdir", &value, &length) || !value)
		return false;
	snprintf(upper, sizeof(upper), "%.*s", (int)length, value);
	return *upper == '/' && sio_volume_holds(volume, sio_volume_under_file(upper));
}

/* A mount that stays in use is shut down and detached. */
void sio_unmount_everywhere(struct mounts *mounts, const struct volume *volume)
{
	struct libmnt_iter *iter = mnt_new_iter(MNT_ITER_BACKWARD);
	struct visit visit = { .act = unmount };

	if (!mounts->read)
		read_mounts(mounts);
	for (size_t i = 0; iter && i < mounts->count; i++) {
		visit.namespace = &mounts->namespaces[i];
		mnt_reset_iter(iter, MNT_ITER_BACKWARD);
		while (visit.namespace->table &&
		       !mnt_table_next_fs(visit.namespace->table, iter, &visit.fs))
			if (is_on(visit.fs, volume))
				pay_visit(&visit);
	}
	mnt_free_iter(iter);
}
