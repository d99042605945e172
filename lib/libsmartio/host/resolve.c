// SPDX-License-Identifier: LGPL-2.1-or-later
/* From the name of a local device to its PCI function. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "host/nodes.h"

static int not_pci(struct smartio_ctx *ctx)
{
	return sio_fail(ctx, -ENODEV, "not part of a PCI device; name one that lspci shows");
}

/*
 * With NVMe multipath, nvmeXnY is a virtual disk. Each controller that reaches
 * it has a hidden disk called nvmeXcZnY.
 */
static int resolve_multipath(struct smartio_ctx *ctx, const char *path,
			     char address[SMARTIO_ADDRESS_SIZE])
{
	char real[PATH_MAX], subsystem[16], namespace[16], other[SMARTIO_ADDRESS_SIZE];
	const char *tail = realpath(path, real) ? strstr(real, "/nvme-subsys") : NULL;
	glob_t paths;
	int err;

	if (!tail || sscanf(tail, "/nvme-subsystem/%*[^/]/%*[a-z]%15[0-9]n%15[0-9]",
			    subsystem, namespace) != 2)
		return not_pci(ctx);
	if (sio_glob(&paths, "/sys/class/block/nvme%sc*n%s", subsystem, namespace))
		return sio_no_memory(ctx);

	if (!paths.gl_pathc || !sio_owner(paths.gl_pathv[0], address))
		err = not_pci(ctx);
	else if (paths.gl_pathc > 1)
		err = sio_fail(ctx, -ENOTUNIQ,
			       "reached through both %s and %s; name one controller by its address",
			       address,
			       sio_owner(paths.gl_pathv[1], other) ? other : "a fabric");
	else
		err = 0;
	globfree(&paths);
	return err;
}

static int resolve_sysfs(struct smartio_ctx *ctx, const char *path,
			 char address[SMARTIO_ADDRESS_SIZE])
{
	return sio_owner(path, address) ? 0 : resolve_multipath(ctx, path, address);
}

static int resolve_node(struct smartio_ctx *ctx, const char *node, char path[PATH_MAX],
			char address[SMARTIO_ADDRESS_SIZE])
{
	struct stat st;

	if (stat(node, &st))
		return sio_fail(ctx, -ENODEV,
				"%s; a device on offer has only its PCI address, see smartio-lend list",
				strerror(errno));
	if (!S_ISBLK(st.st_mode) && !S_ISCHR(st.st_mode))
		return sio_fail(ctx, -ENODEV, "not a device node; name one such as /dev/nvme0n1");
	snprintf(path, PATH_MAX, "/sys/dev/%s/%u:%u", S_ISBLK(st.st_mode) ? "block" : "char",
		 major(st.st_rdev), minor(st.st_rdev));
	return resolve_sysfs(ctx, path, address);
}

/* @path becomes the folder in sysfs of what was named, or empty for the function itself. */
static int resolve(struct smartio_ctx *ctx, const char *device, char path[PATH_MAX],
		   char address[SMARTIO_ADDRESS_SIZE])
{
	static const char * const classes[] = { "net", "block", "nvme" };

	*path = '\0';
	if (sio_scan_address(device, address)) {
		if (sio_exists(PCI_DEVICES "/%s", address))
			return 0;
		return sio_fail(ctx, -ENODEV, "no such PCI device on this host; see lspci -D");
	}
	if (strchr(device, '/'))
		return resolve_node(ctx, device, path, address);

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		snprintf(path, PATH_MAX, "/sys/class/%s/%s", classes[i], device);
		if (sio_exists("%s/subsystem", path))
			return resolve_sysfs(ctx, path, address);
	}
	return sio_fail(ctx, -EINVAL,
			"not a PCI address, a disk or a network interface; write one such as 03:00.0, /dev/nvme0n1 or eth1");
}

int smartio_resolve(struct smartio_ctx *ctx, const char *device,
		    char address[SMARTIO_ADDRESS_SIZE])
{
	char path[PATH_MAX];

	return sio_blame(ctx, resolve(ctx, device, path, address), device);
}

static bool stands_for_a_disk(const char *path)
{
	static const char * const classes[] = { "block", "nvme-generic", "scsi_generic", "bsg" };
	char class[NAME_MAX];

	sio_link_name(class, sizeof(class), "%s/subsystem", path);
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		if (!strcmp(class, classes[i]))
			return true;
	return false;
}

static int check_whole(struct smartio_ctx *ctx, const char *path, const char *address)
{
	struct names items[LEASE_ITEMS] = {};
	const struct names *disks = &items[SMARTIO_LEASE_DISK];
	int err = sio_nodes_look(ctx, address, items);

	if (!err && disks->count > 1)
		err = sio_fail(ctx, -ENOTUNIQ,
			       "that is only part of a device with %zu disks, and all of them would go; to mean that, name it %s",
			       disks->count, address);
	else if (!err && sio_exists("%s/partition", path))
		err = sio_fail(ctx, -ENOTUNIQ,
			       "that is only a partition, and the whole drive would go; to mean that, name it %s%s%s",
			       disks->count ? disks->names[0] : "", disks->count ? " or " : "",
			       address);
	sio_items_clear(items);
	return err;
}

/* For a command that acts on the whole function, which a part of it must not stand for. */
int sio_resolve_whole(struct smartio_ctx *ctx, const char *device,
		      char address[SMARTIO_ADDRESS_SIZE])
{
	char path[PATH_MAX];
	int err = resolve(ctx, device, path, address);

	if (!err && *path && stands_for_a_disk(path))
		err = check_whole(ctx, path, address);
	return sio_blame(ctx, err, device);
}
