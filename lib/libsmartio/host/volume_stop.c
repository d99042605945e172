// SPDX-License-Identifier: LGPL-2.1-or-later
/* Stopping one dm, md or loop volume that has nothing on it. Its data stays on its members. */
#include <fcntl.h>
#include <libdevmapper.h>
#include <linux/loop.h>
#include <linux/major.h>
#include <linux/raid/md_u.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "host/volume.h"

static bool is_kind(const struct volume *volume, const char *kind)
{
	return sio_exists(BLOCK_CLASS "/%s/%s", volume->name, kind);
}

static void say_nothing(int level, const char *file, int line, int code, const char *format, ...)
{
	(void)level;
	(void)file;
	(void)line;
	(void)code;
	(void)format;
}

/* @prepare may be NULL. Without udev, libdevmapper removes the node in /dev/mapper itself. */
static int run_dm_task(const struct volume *volume, int type,
		       int (*prepare)(struct dm_task *task, const struct volume *volume))
{
	char name[NAME_MAX + 1];
	struct dm_task *task;
	int err = 0;

	if (!dm_log_is_non_default())
		dm_log_with_errno_init(say_nothing);
	task = dm_task_create(type);
	if (!task)
		return -ENOMEM;
	sio_volume_title(volume, name);
	if (!dm_task_set_name(task, name) || (prepare && !prepare(task, volume)))
		err = -ENOMEM;
	else if (!dm_task_run(task))
		err = dm_task_get_errno(task) ? -dm_task_get_errno(task) : -EIO;
	dm_task_destroy(task);
	dm_lib_release();
	return err;
}

/* A suspended volume would hold up the sync of what is on it. */
void sio_volume_wake(const struct volume *volume)
{
	char suspended[4];

	sio_read(suspended, sizeof(suspended), BLOCK_CLASS "/%s/dm/suspended", volume->name);
	if (*suspended == '1')
		run_dm_task(volume, DM_DEVICE_RESUME, NULL);
}

static int control(const struct volume *volume, int flags, unsigned long request)
{
	int fd = open(volume->node, O_RDONLY | O_CLOEXEC | flags);
	int err = fd < 0 || ioctl(fd, request, 0) ? -errno : 0;

	if (fd >= 0)
		close(fd);
	return err;
}

/* Fails with -EBUSY while it is open. */
int sio_volume_stop(const struct volume *volume)
{
	int err;

	if (is_kind(volume, "dm"))
		return run_dm_task(volume, DM_DEVICE_REMOVE, NULL);
	if (is_kind(volume, "md"))
		return control(volume, O_EXCL, STOP_ARRAY);
	if (major(volume->number) != LOOP_MAJOR)
		return sio_exists(BLOCK_CLASS "/%s", volume->name) ? -EOPNOTSUPP : 0;

	/* That takes effect at its last close. */
	err = control(volume, 0, LOOP_CLR_FD);
	if (!is_kind(volume, "loop"))
		return 0;
	return err ? err : -EBUSY;
}

static int fail_all(struct dm_task *task, const struct volume *volume)
{
	char sectors[32];

	sio_read(sectors, sizeof(sectors), BLOCK_CLASS "/%s/size", volume->name);
	return dm_task_add_target(task, 0, strtoull(sectors, NULL, 10), "error", "");
}

static int defer(struct dm_task *task, const struct volume *volume)
{
	(void)volume;
	return dm_task_deferred_remove(task);
}

/* Has one that stays open go at its last close. dm lets go of its members at once. */
int sio_volume_abandon(const struct volume *volume)
{
	int err;

	if (!is_kind(volume, "dm"))
		return is_kind(volume, "loop") ? 0 : -EBUSY;
	err = run_dm_task(volume, DM_DEVICE_RELOAD, fail_all);
	if (!err)
		err = run_dm_task(volume, DM_DEVICE_RESUME, NULL);
	return err ? err : run_dm_task(volume, DM_DEVICE_REMOVE, defer);
}
