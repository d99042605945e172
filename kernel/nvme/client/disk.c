// SPDX-License-Identifier: GPL-2.0
/* A client's block devices: one for each namespace, all on the same queues. */
#include <linux/interrupt.h>
#include <linux/module.h>

#include "client/client.h"

#define IO_TIMEOUT	(30 * HZ)

static const struct block_device_operations disk_ops = {
	.owner = THIS_MODULE,
	.open = locks_open,
	.release = locks_release,
};

static struct namespace *namespace_of(struct device *dev)
{
	return dev_to_disk(dev)->private_data;
}

static ssize_t show_text(char *buf, const char *field, size_t size)
{
	char text[WIRE_NAME_SIZE];

	smartio_copy_text(text, sizeof(text), field, size);
	return sysfs_emit(buf, "%s\n", strim(text));
}

static ssize_t model_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	const struct wire_nvme_welcome *welcome = &namespace_of(dev)->client->welcome;

	return show_text(buf, welcome->model, sizeof(welcome->model));
}
static DEVICE_ATTR_RO(model);

static ssize_t serial_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	const struct wire_nvme_welcome *welcome = &namespace_of(dev)->client->welcome;

	return show_text(buf, welcome->serial, sizeof(welcome->serial));
}
static DEVICE_ATTR_RO(serial);

static ssize_t wwid_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	const struct namespace *ns = namespace_of(dev);

	return show_text(buf, ns->wire.wwid, READ_ONCE(ns->ambiguous) ? 0 : sizeof(ns->wire.wwid));
}
static DEVICE_ATTR_RO(wwid);

static ssize_t nsid_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", le32_to_cpu(namespace_of(dev)->wire.id));
}
static DEVICE_ATTR_RO(nsid);

static ssize_t smartio_origin_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	const struct smartio_shared_loan *loan = namespace_of(dev)->client->loan;
	char address[SMARTIO_ADDRESS_SIZE];

	return sysfs_emit(buf, "%s/%s\n", loan->core->name,
			  smartio_address_format(address, loan->address));
}
static DEVICE_ATTR_RO(smartio_origin);

static struct attribute *shared_disk_attrs[] = {
	&dev_attr_model.attr,
	&dev_attr_serial.attr,
	&dev_attr_wwid.attr,
	&dev_attr_nsid.attr,
	&dev_attr_smartio_origin.attr,
	NULL
};
ATTRIBUTE_GROUPS(shared_disk);

static u32 to_sectors(const struct namespace *ns, __le32 blocks)
{
	return min_t(u64, (u64)le32_to_cpu(blocks) << ns->wire.block_shift, SZ_2G) >> SECTOR_SHIFT;
}

static int disk_alloc(struct namespace *ns)
{
	struct client *client = ns->client;
	const struct wire_nvme_welcome *welcome = &client->welcome;
	u32 room = min_t(u64, div_u64(client->loan->dma_window, 4 * le16_to_cpu(welcome->queues)),
			 TRANSFER_MAX);
	struct queue_limits limits = {
		.logical_block_size = 1 << ns->wire.block_shift,
		.max_hw_sectors = min(le32_to_cpu(welcome->max_transfer), room) >> SECTOR_SHIFT,
		.max_segments = USHRT_MAX,
		.virt_boundary_mask = PAGE_SIZE - 1,
		.dma_alignment = sizeof(u32) - 1,
		.max_hw_discard_sectors = to_sectors(ns, ns->wire.max_discard_blocks),
		.max_discard_segments = min_t(u16, le16_to_cpu(ns->wire.max_discard_ranges),
					      RANGES_MAX),
		.max_write_zeroes_sectors = to_sectors(ns, ns->wire.max_zeroes_blocks),
	};
	struct gendisk *disk;

	if (welcome->flags & WIRE_NVME_WRITE_CACHE)
		limits.features = BLK_FEAT_WRITE_CACHE | BLK_FEAT_FUA;
	disk = blk_mq_alloc_disk(&client->tag_set, &limits, ns);
	if (IS_ERR(disk))
		return PTR_ERR(disk);

	snprintf(disk->disk_name, sizeof(disk->disk_name), "snvme%dn%u", client->instance,
		 le32_to_cpu(ns->wire.id));
	disk->fops = &disk_ops;
	disk->private_data = ns;
	set_capacity(disk, le64_to_cpu(ns->wire.blocks) << (ns->wire.block_shift - SECTOR_SHIFT));
	set_disk_ro(disk, ns->wire.flags & WIRE_NVME_READ_ONLY);
	ns->disk = disk;
	return 0;
}

/* Before the queues are opened, whose interrupts follow its map of CPUs. */
int disks_prepare(struct client *client)
{
	struct blk_mq_tag_set *set = &client->tag_set;
	unsigned int i;
	int err;

	set->ops = &queue_mq_ops;
	set->nr_hw_queues = le16_to_cpu(client->welcome.queues);
	set->queue_depth = le16_to_cpu(client->welcome.entries) - 1;
	set->cmd_size = sizeof(struct command);
	set->numa_node = NUMA_NO_NODE;
	set->timeout = IO_TIMEOUT;
	set->flags = BLK_MQ_F_SHOULD_MERGE | BLK_MQ_F_NO_SCHED_BY_DEFAULT;
	err = blk_mq_alloc_tag_set(set);
	if (err) {
		set->ops = NULL;
		return err;
	}

	for (i = 0; !err && i < client->namespace_count; i++)
		err = disk_alloc(&client->namespaces[i]);
	return err;
}

/* Have a queue interrupt the CPUs that submit to it. */
void disks_steer(struct client *client, unsigned int index, int irq)
{
	struct blk_mq_hw_ctx *hctx;
	unsigned long i;

	queue_for_each_hw_ctx(client->namespaces[0].disk->queue, hctx, i)
		if (i == index)
			irq_set_affinity(irq, hctx->cpumask);
}

int disks_add(struct client *client, struct smartio_error *error)
{
	struct smartio_shared_loan *loan = client->loan;
	struct namespace *ns;
	int err;

	for (ns = client->namespaces; ns < client->namespaces + client->namespace_count; ns++) {
		err = device_add_disk(NULL, ns->disk, shared_disk_groups);
		if (err)
			return smartio_fail(error, err, DISK_NOT_ADDED, ns->disk->disk_name, -err);
		WRITE_ONCE(ns->added, true);
		scnprintf(loan->disks[loan->disk_count++], sizeof(*loan->disks), "/dev/%s",
			  ns->disk->disk_name);
	}
	return 0;
}

/* Have udev make the links of the disk and its partitions again. */
void disk_relink(struct namespace *ns)
{
	if (READ_ONCE(ns->added))
		disk_uevent(ns->disk, KOBJ_CHANGE);
}

/* Unless the drive is @dead, what is cached gets written. Whoever has a disk open gets errors. */
void disks_remove(struct client *client, bool dead)
{
	struct namespace *ns;

	locks_close(&client->locks);
	for (ns = client->namespaces; ns < client->namespaces + client->namespace_count; ns++) {
		if (ns->added && dead)
			blk_mark_disk_dead(ns->disk);
		if (ns->added) {
			del_gendisk(ns->disk);
			flush_work(&client->locks.parked_work);
			locks_drop(ns);
		}
		if (ns->disk)
			put_disk(ns->disk);
	}
	if (client->tag_set.ops)
		blk_mq_free_tag_set(&client->tag_set);
}
