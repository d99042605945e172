// SPDX-License-Identifier: GPL-2.0
/* A client's block devices: one for each namespace, all on the same queues. */
#include <linux/module.h>
#include <linux/t10-pi.h>

#include "client/client.h"

#define IO_TIMEOUT	(30 * HZ)

static const struct block_device_operations disk_ops = {
	.owner = THIS_MODULE,
	.open = locks_open,
	.release = locks_release,
	.ioctl = disk_ioctl,
	.compat_ioctl = blkdev_compat_ptr_ioctl,
	.pr_ops = &reservation_ops,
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

static u32 to_sectors(const struct wire_nvme_namespace *wire, __le32 blocks)
{
	return min_t(u64, (u64)le32_to_cpu(blocks) << wire->block_shift, SZ_2G) >> SECTOR_SHIFT;
}

/* Whether the block layer can give the drive each block's metadata. */
static bool has_integrity(const struct wire_nvme_namespace *wire)
{
	return IS_ENABLED(CONFIG_BLK_DEV_INTEGRITY) && wire->metadata_size &&
	       !(wire->flags & WIRE_NVME_EXTENDED) && le16_to_cpu(wire->metadata_size) <= U8_MAX;
}

static void set_integrity(const struct wire_nvme_namespace *wire, struct blk_integrity *integrity)
{
	bool wide = wire->pi_size == sizeof(struct crc64_pi_tuple);

	memset(integrity, 0, sizeof(*integrity));
	if (!has_integrity(wire))
		return;
	smartio_integrity_set_sizes(integrity, le16_to_cpu(wire->metadata_size), wire->pi_size);
	if (!wire->pi_type)
		return;

	integrity->csum_type = wide ? BLK_INTEGRITY_CSUM_CRC64 : BLK_INTEGRITY_CSUM_CRC;
	integrity->flags = BLK_INTEGRITY_DEVICE_CAPABLE;
	if (!(wire->flags & WIRE_NVME_PI_FIRST))
		integrity->pi_offset = le16_to_cpu(wire->metadata_size) - wire->pi_size;

	/* Type 3 leaves the reference tag to the application too. */
	integrity->tag_size = sizeof(u16);
	if (wire->pi_type == NVME_NS_DPS_PI_TYPE3)
		integrity->tag_size += wide ? 6 : sizeof(u32);
	else
		integrity->flags |= BLK_INTEGRITY_REF_TAG;
}

static void set_limits(const struct namespace *ns, struct queue_limits *limits)
{
	const struct wire_nvme_welcome *welcome = &ns->client->welcome;
	const struct wire_nvme_namespace *wire = &ns->wire;
	u32 transfer = le32_to_cpu(welcome->max_transfer);
	u32 room = min_t(u64, TRANSFER_MAX,
			 div_u64(ns->client->loan->dma_window, 4 * le16_to_cpu(welcome->queues)));

	limits->logical_block_size = 1 << wire->block_shift;
	limits->physical_block_size = limits->logical_block_size;
	limits->io_min = limits->logical_block_size;
	limits->max_hw_sectors = min(transfer, room) >> SECTOR_SHIFT;
	limits->max_segments = USHRT_MAX;
	limits->max_integrity_segments = 1;
	limits->virt_boundary_mask = PAGE_SIZE - 1;
	limits->dma_alignment = sizeof(u32) - 1;
	limits->max_hw_discard_sectors = to_sectors(wire, wire->max_discard_blocks);
	limits->max_discard_segments = min_t(u16, le16_to_cpu(wire->max_discard_ranges),
					     RANGES_MAX);
	limits->discard_granularity = limits->logical_block_size;
	limits->max_write_zeroes_sectors = to_sectors(wire, wire->max_zeroes_blocks);
	if (welcome->flags & WIRE_NVME_STRIPED)
		limits->chunk_sectors = transfer >> SECTOR_SHIFT;
	if (welcome->flags & WIRE_NVME_WRITE_CACHE)
		limits->features |= BLK_FEAT_WRITE_CACHE | BLK_FEAT_FUA;
	set_integrity(wire, &limits->integrity);
}

/* As under the nvme driver, a format that only passed-through commands can use has none. */
static sector_t capacity_of(const struct wire_nvme_namespace *wire)
{
	if (wire->metadata_size && !has_integrity(wire) && !has_only_pi(wire))
		return 0;
	return le64_to_cpu(wire->blocks) << (wire->block_shift - SECTOR_SHIFT);
}

/* Put @wire in force. If the format is another, the disk has no request under way. */
static void adopt(struct namespace *ns, const struct wire_nvme_namespace *wire)
{
	guard(mutex)(&clients_lock);
	ns->wire = *wire;
	WRITE_ONCE(ns->outdated, !formats_match(wire, &ns->told));
}

int disk_add(struct namespace *ns, const struct wire_nvme_namespace *wire,
	     struct smartio_error *error)
{
	struct queue_limits limits = {};
	struct gendisk *disk;
	int err;

	adopt(ns, wire);
	set_limits(ns, &limits);
	disk = blk_mq_alloc_disk(&ns->client->tag_set, &limits, ns);
	if (IS_ERR(disk))
		return PTR_ERR(disk);

	snprintf(disk->disk_name, sizeof(disk->disk_name), "snvme%dn%u", ns->client->instance,
		 le32_to_cpu(wire->id));
	disk->fops = &disk_ops;
	disk->private_data = ns;
	set_capacity(disk, capacity_of(wire));
	set_disk_ro(disk, wire->flags & WIRE_NVME_READ_ONLY);
	ns->disk = disk;

	err = device_add_disk(NULL, disk, shared_disk_groups);
	if (!err)
		return 0;
	err = smartio_fail(error, err, DISK_NOT_ADDED, disk->disk_name, -err);
	put_disk(no_free_ptr(ns->disk));
	return err;
}

static int reformat(struct namespace *ns, const struct wire_nvme_namespace *wire)
{
	struct request_queue *queue = ns->disk->queue;
	struct queue_limits limits;
	unsigned int flags;
	int err;

	flags = smartio_queue_freeze_for_update(queue, &limits);
	adopt(ns, wire);
	set_limits(ns, &limits);
	err = queue_limits_commit_update(queue, &limits);
	if (err)
		WRITE_ONCE(ns->outdated, true);
	smartio_queue_unfreeze(queue, flags);
	return err;
}

/* It is the same namespace. Have udev look at it again, whatever has changed. */
int disk_update(struct namespace *ns, const struct wire_nvme_namespace *wire)
{
	bool read_only = wire->flags & WIRE_NVME_READ_ONLY;
	int err;

	if (read_only != !!(ns->wire.flags & WIRE_NVME_READ_ONLY))
		set_disk_ro(ns->disk, read_only);
	if (formats_match(&ns->wire, wire)) {
		adopt(ns, wire);
	} else {
		err = reformat(ns, wire);
		if (err)
			return err;
		set_bit(GD_NEED_PART_SCAN, &ns->disk->state);
	}
	set_capacity_and_notify(ns->disk, capacity_of(wire));
	disk_uevent(ns->disk, KOBJ_CHANGE);
	return 0;
}

/* Unless the namespace is @dead, what is cached gets written. Whoever has it open gets errors. */
void disk_remove(struct namespace *ns, bool dead)
{
	locks_close(ns);
	if (dead)
		blk_mark_disk_dead(ns->disk);
	del_gendisk(ns->disk);
	locks_drop(ns);
	put_disk(no_free_ptr(ns->disk));
}

/* Before the queues are opened, whose interrupts follow its map of CPUs. */
int disks_prepare(struct client *client)
{
	struct blk_mq_tag_set *set = &client->tag_set;
	int err;

	set->ops = &queue_mq_ops;
	set->nr_hw_queues = le16_to_cpu(client->welcome.queues);
	set->nr_maps = client->poll_queues ? HCTX_MAX_TYPES : 1;
	set->queue_depth = le16_to_cpu(client->welcome.entries) - 1;
	set->cmd_size = sizeof(struct command);
	set->numa_node = NUMA_NO_NODE;
	set->timeout = IO_TIMEOUT;
	set->flags = BLK_MQ_F_SHOULD_MERGE | BLK_MQ_F_NO_SCHED_BY_DEFAULT;
	err = blk_mq_alloc_tag_set(set);
	if (err)
		set->ops = NULL;
	return err;
}
