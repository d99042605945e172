// SPDX-License-Identifier: LGPL-2.1-or-later
/* From the name of a borrowed device to its loan. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "host/volume.h"
#include "loan/target.h"

bool sio_put_remote(struct nl_msg *msg, const struct target *target)
{
	return sio_put_text(msg, SMARTIO_BORROW_A_DEVICE_NODE, target->node) &&
	       sio_put_text(msg, SMARTIO_BORROW_A_DEVICE_ADDRESS, target->address);
}

/* The local address of a list's entry if it is in the same live loan as @named. */
const char *sio_loan_member(const struct smartio_list *devices, size_t index,
			    const struct smartio_device *named)
{
	const struct smartio_device *device = smartio_list_get_device(devices, index);

	if (!sio_is_held(device) || !sio_same_group(device, named))
		return NULL;
	return smartio_device_get_local_address(device);
}

bool sio_is_named(const struct smartio_device *device, const struct target *target)
{
	return !strcmp(smartio_device_get_node(device), target->node) &&
	       !strcmp(smartio_device_get_address(device), target->address);
}

static bool is_shadow_of(const struct smartio_device *device, const struct target *target)
{
	const char *local = smartio_device_get_local_address(device);

	if (!local)
		return false;
	return *target->local ? !strcmp(local, target->local) : sio_is_named(device, target);
}

/* The target's entry, if it is borrowed and not lost. */
const struct smartio_device *sio_find_loan(const struct smartio_list *devices,
					   const struct target *target)
{
	sio_for_each_device(device, devices)
		if (is_shadow_of(device, target) && sio_is_held(device))
			return device;
	return NULL;
}

/* Shadow devices are never in domain 0000, so a missing domain stands for any. */
static int find_domain(struct smartio_ctx *ctx, const struct smartio_list *devices,
		       struct target *target)
{
	const char *found = NULL;

	sio_for_each_device(device, devices) {
		const char *local = smartio_device_get_local_address(device);

		if (!local || sio_is_disk(local) ||
		    strcmp(strchr(local, ':'), strchr(target->local, ':')) != 0)
			continue;
		if (found)
			return sio_fail(ctx, -ENOTUNIQ, "could be %s or %s; give the domain too",
					found, local);
		found = local;
	}
	if (!found)
		return sio_fail(ctx, -ENOENT, "not a borrowed device; see smartio-borrow list");
	sio_copy(target->local, sizeof(target->local), found);
	return 0;
}

static void aim_at(const struct smartio_device *device, struct target *target)
{
	sio_copy(target->node, sizeof(target->node), smartio_device_get_node(device));
	sio_copy(target->address, sizeof(target->address), smartio_device_get_address(device));
}

static void match_control(const struct smartio_device *device, dev_t number, struct target *target)
{
	const char *control = smartio_device_get_control(device);
	struct stat st;

	if (control && !stat(control, &st) && st.st_rdev == number)
		aim_at(device, target);
}

/*
 * The first disk is the drive's local address. Another disk or a partition would
 * stand for more than it is, and so would the first where force can hurt the rest.
 */
static int match_disk(struct smartio_ctx *ctx, const struct smartio_device *device,
		      const struct volume *volume, bool force, struct target *target)
{
	const char *disk;

	for (size_t i = 0; (disk = smartio_device_get_disk(device, i)); i++) {
		bool whole = !strcmp(disk, volume->node);

		if (!whole && !sio_exists(BLOCK_CLASS "/%s/%s", basename(disk), volume->name))
			continue;
		aim_at(device, target);
		if (!whole || i || (force && smartio_device_get_disk(device, 1)))
			return sio_fail(ctx, -ENOTUNIQ,
					"that is only %s, and the whole drive would go; to mean that, name it %s/%s",
					whole ? "one of its namespaces" : "a partition",
					target->node, target->address);
	}
	return 0;
}

/* By one of its disks, nodes or interfaces. */
static int find_shadow(struct smartio_ctx *ctx, const struct smartio_list *devices,
		       const char *name, struct target *target)
{
	int err = sio_resolve_whole(ctx, name, target->local);

	if (err == -ENOTUNIQ)
		return err;
	if (err == -EINVAL)
		return sio_fail(ctx, err,
				"%s: not NODE/ADDRESS, a PCI address, a disk or an interface; see smartio-borrow list",
				name);
	sio_for_each_device(device, devices)
		if (!err && is_shadow_of(device, target))
			return 0;
	return sio_fail(ctx, -ENOENT, "%s: not a borrowed device; see smartio-borrow list", name);
}

/* Leaves the target empty if this is no shared drive's. */
static int find_disk(struct smartio_ctx *ctx, const struct smartio_list *devices, const char *path,
		     bool force, struct target *target)
{
	struct volume volume;
	struct stat st;
	int err = 0;

	if (stat(path, &st))
		return sio_fail(ctx, -ENOENT, "%s; see smartio-borrow list", strerror(errno));
	if (S_ISBLK(st.st_mode) && sio_volume_by_number(st.st_rdev, &volume))
		for (size_t i = 0; !err && i < smartio_list_get_count(devices); i++)
			err = match_disk(ctx, smartio_list_get_device(devices, i), &volume, force,
					 target);
	for (size_t i = 0; S_ISCHR(st.st_mode) && i < smartio_list_get_count(devices); i++)
		match_control(smartio_list_get_device(devices, i), st.st_rdev, target);
	return err;
}

/* @name is as for smartio_return(). The message begins with it. */
int sio_find_target(struct smartio_ctx *ctx, const struct smartio_list *devices, const char *name,
		    bool force, struct target *target)
{
	char path[PATH_MAX];
	int err = 0;

	*target = (struct target){};
	if (!sio_is_disk(name) && strchr(name, '/'))
		return smartio_resolve_remote(ctx, name, target->node, target->address);
	if (!sio_is_disk(name) && strchr(name, ':')) {
		err = smartio_parse_address(ctx, name, target->local);
		if (err || strchr(name, ':') != strrchr(name, ':'))
			return err;
		return sio_blame(ctx, find_domain(ctx, devices, target), name);
	}

	snprintf(path, sizeof(path), "%s%s", sio_is_disk(name) ? "" : "/dev/", name);
	if (sio_is_disk(name) || sio_exists("%s", path))
		err = sio_blame(ctx, find_disk(ctx, devices, path, force, target), name);
	return err || *target->node ? err : find_shadow(ctx, devices, name, target);
}
