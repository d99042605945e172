// SPDX-License-Identifier: LGPL-2.1-or-later
/* Finding volumes, and what rests on which. A number of 0 stands for none. */
#include <fcntl.h>
#include <linux/loop.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "host/volume.h"

bool sio_volume_by_name(const char *name, struct volume *volume)
{
	unsigned long major;
	char text[32], *colon;

	if (!sio_copy(volume->name, sizeof(volume->name), name) ||
	    sio_read(text, sizeof(text), BLOCK_CLASS "/%s/dev", name))
		return false;
	major = strtoul(text, &colon, 10);
	volume->number = makedev(major, strtoul(colon + 1, NULL, 10));

	/* sysfs writes the slashes of a node's name as '!'. */
	snprintf(volume->node, sizeof(volume->node), "/dev/%s", volume->name);
	for (char *c = strchr(volume->node, '!'); c; c = strchr(c, '!'))
		*c = '/';
	return true;
}

bool sio_volume_by_number(dev_t number, struct volume *volume)
{
	char name[NAME_MAX + 1];

	return sio_link_name(name, sizeof(name), "/sys/dev/block/%u:%u", major(number),
			     minor(number)) && sio_volume_by_name(name, volume);
}

/* From the path that the kernel gives it, whether or not that exists. */
bool sio_volume_by_node(const char *node, struct volume *volume)
{
	char name[NAME_MAX + 1];

	sio_copy(name, sizeof(name), node + strlen("/dev/"));
	for (char *c = strchr(name, '/'); c; c = strchr(c, '/'))
		*c = '!';
	return sio_volume_by_name(name, volume);
}

/* The name that its user gave it. */
void sio_volume_title(const struct volume *volume, char title[NAME_MAX + 1])
{
	if (sio_read(title, NAME_MAX + 1, BLOCK_CLASS "/%s/dm/name", volume->name))
		sio_copy(title, NAME_MAX + 1, volume->name);
}

/* These two give paths that end in the volumes' names, as sio_glob() does. */
int sio_volume_partitions(const struct volume *volume, glob_t *found)
{
	return sio_glob(found, BLOCK_CLASS "/%s/%s*", volume->name, volume->name);
}

/* The devices of the mounted Btrfs that it is part of. */
int sio_volume_btrfs_members(const struct volume *volume, glob_t *found)
{
	glob_t own;
	int err = sio_glob(&own, "/sys/fs/btrfs/*/devices/%s", volume->name);

	if (err || !own.gl_pathc) {
		*found = own;
		return err;
	}
	*basename(own.gl_pathv[0]) = '\0';
	err = sio_glob(found, "%s*", own.gl_pathv[0]);
	globfree(&own);
	return err;
}

/* Whether what is on the volume with that number is on this one too. */
bool sio_volume_holds(const struct volume *volume, dev_t number)
{
	struct volume member;
	bool found = false;
	glob_t members;

	if (!number || number == volume->number || sio_volume_btrfs_members(volume, &members))
		return number == volume->number;
	for (size_t i = 0; !found && i < members.gl_pathc; i++)
		found = sio_volume_by_name(basename(members.gl_pathv[i]), &member) &&
			member.number == number;
	globfree(&members);
	return found;
}

/* The kernel refuses an exclusive open while anything claims it or one of its partitions. */
/* If true, errno says why it cannot be opened exclusively. */
bool sio_volume_is_claimed(const struct volume *volume)
{
	int fd = open(volume->node, O_RDONLY | O_EXCL | O_NONBLOCK | O_CLOEXEC);

	if (fd >= 0)
		close(fd);
	return fd < 0 && errno != ENXIO && errno != ENOMEDIUM && errno != ENODEV;
}

/* Btrfs reports a made-up number, so there the source counts. */
dev_t sio_volume_under_mount(struct libmnt_fs *fs)
{
	const char *source = mnt_fs_get_srcpath(fs), *type = mnt_fs_get_fstype(fs);
	struct stat st;

	if (major(mnt_fs_get_devno(fs)))
		return mnt_fs_get_devno(fs);
	if (type && !strcmp(type, "btrfs") && source && !stat(source, &st) && S_ISBLK(st.st_mode))
		return st.st_rdev;
	return 0;
}

/* The volume that a path names, or on which the file lies. */
dev_t sio_volume_under_file(const char *path)
{
	struct libmnt_table *table;
	struct libmnt_iter *iter;
	struct libmnt_fs *fs;
	dev_t number = 0;
	struct statx st;

	if (!path || statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_MNT_ID, &st))
		return 0;
	if (S_ISBLK(st.stx_mode))
		return makedev(st.stx_rdev_major, st.stx_rdev_minor);
	if (st.stx_dev_major)
		return makedev(st.stx_dev_major, st.stx_dev_minor);

	table = mnt_new_table_from_file("/proc/self/mountinfo");
	iter = mnt_new_iter(MNT_ITER_FORWARD);
	while (table && iter && !mnt_table_next_fs(table, iter, &fs))
		if ((uint64_t)mnt_fs_get_id(fs) == st.stx_mnt_id)
			number = sio_volume_under_mount(fs);
	mnt_free_iter(iter);
	mnt_unref_table(table);
	return number;
}

/* By number where there is one, since the file's path may be of another namespace. */
dev_t sio_volume_under_loop(const struct volume *loop)
{
	struct loop_info64 info = {};
	char file[PATH_MAX];
	int fd;

	if (sio_read(file, sizeof(file), BLOCK_CLASS "/%s/loop/backing_file", loop->name))
		return 0;
	fd = open(loop->node, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		ioctl(fd, LOOP_GET_STATUS64, &info);
		close(fd);
	}
	if (info.lo_rdevice)
		return info.lo_rdevice;
	return major(info.lo_device) ? info.lo_device : sio_volume_under_file(file);
}
