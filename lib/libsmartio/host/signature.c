// SPDX-License-Identifier: LGPL-2.1-or-later
/* Whether an NVMe drive holds a file system, a volume or a partition table. */
#include <blkid/blkid.h>
#include <fcntl.h>
#include <linux/nvme_ioctl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "host/nodes.h"
#include "host/scratch.h"

#define SCAN_TIMEOUT_MS		20000
#define SCAN_POLL_US		20000

#define OPCODE_IDENTIFY		0x06
#define CNS_ACTIVE_NAMESPACES	0x02
#define LIST_LENGTH		1024

/* As the drive says. Returns -1 while its driver cannot ask. */
static int count_namespaces(const char *address)
{
	uint32_t list[LIST_LENGTH] = {};
	struct nvme_admin_cmd command = {
		.opcode = OPCODE_IDENTIFY,
		.addr = (uintptr_t)list,
		.data_len = sizeof(list),
		.cdw10 = CNS_ACTIVE_NAMESPACES,
	};
	char node[PATH_MAX] = "";
	glob_t controllers;
	int fd, count = -1;

	if (sio_glob(&controllers, PCI_DEVICES "/%s/nvme/nvme*", address))
		return -1;
	if (controllers.gl_pathc)
		snprintf(node, sizeof(node), "/dev/%s", basename(controllers.gl_pathv[0]));
	globfree(&controllers);

	fd = open(node, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	if (!ioctl(fd, NVME_IOCTL_ADMIN_CMD, &command))
		for (count = 0; count < LIST_LENGTH && list[count]; count++)
			;
	close(fd);
	return count;
}

/* The driver finds namespaces in the background, and one that was missed would seem blank. */
static int await_disks(struct smartio_ctx *ctx, const char *address,
		       struct names items[LEASE_ITEMS])
{
	uint64_t deadline_ms = sio_now_ms() + SCAN_TIMEOUT_MS;

	do {
		int count = count_namespaces(address), err = sio_nodes_look(ctx, address, items);

		if (err || (count >= 0 && items[SMARTIO_LEASE_DISK].count >= (size_t)count))
			return err;
		usleep(SCAN_POLL_US);
	} while (sio_now_ms() < deadline_ms);
	return sio_fail(ctx, -ENOTEMPTY, "not all of its namespaces can be read, so what it holds is unknown");
}

/* A damaged signature counts too. */
static int check_disk(struct smartio_ctx *ctx, const char *disk)
{
	blkid_probe probe = blkid_new_probe_from_filename(disk);
	const char *type = "unknown";
	int ret = -1;

	if (probe && blkid_probe_get_size(probe) > 0) {
		blkid_probe_enable_superblocks(probe, true);
		blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_BADCSUM);
		blkid_probe_enable_partitions(probe, true);
		blkid_probe_set_partitions_flags(probe, BLKID_PARTS_FORCE_GPT);
		ret = blkid_do_probe(probe);
	}
	if (!ret && blkid_probe_lookup_value(probe, "TYPE", &type, NULL))
		blkid_probe_lookup_value(probe, "PTTYPE", &type, NULL);

	if (ret < 0)
		sio_set_error(ctx, "%s cannot be read, so what it holds is unknown", disk);
	else if (!ret)
		sio_set_error(ctx, "%s holds a signature of type %s, and is no scratch drive of this host",
			      disk, type);
	blkid_free_probe(probe);
	return ret > 0 ? 0 : -ENOTEMPTY;
}

/* For a drive that nvme has. Fails with -ENOTEMPTY, and a message without a remedy. */
int sio_check_blank(struct smartio_ctx *ctx, const char *address)
{
	struct names items[LEASE_ITEMS] = {};
	const struct names *disks = &items[SMARTIO_LEASE_DISK];
	int err = await_disks(ctx, address, items);

	for (size_t i = 0; !err && i < disks->count; i++)
		err = check_disk(ctx, disks->names[i]);
	sio_items_clear(items);
	return err;
}
