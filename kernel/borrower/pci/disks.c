// SPDX-License-Identifier: GPL-2.0
/*
 * A block driver with no time-out, such as virtio_blk, waits for ever for the requests
 * that a lost device has taken. They are failed in its place.
 */
#include <linux/blk-mq.h>

#include "pci/pci.h"

/* A class calls its interfaces with no argument of ours. */
static DEFINE_MUTEX(search_lock);	/* the next two; inside the device lock */
static struct shadow_disks *found;
static struct device *searched;

/* Under the class's lock, so the disk still holds its parent. */
static int note_disk(struct device *dev)
{
	struct request_queue *queue = dev_to_disk(dev)->queue;

	lockdep_assert_held(&search_lock);
	if (bdev_is_partition(dev_to_bdev(dev)) || !dev->parent ||
	    (dev->parent != searched && dev->parent->parent != searched))
		return 0;
	if (queue_is_mq(queue) && !queue->mq_ops->timeout &&
	    found->count < ARRAY_SIZE(found->disks))
		found->disks[found->count++] = get_device(dev);
	return 0;
}

static struct class_interface search = { .add_dev = note_disk };

void shadow_disks_forget(struct shadow_disks *disks)
{
	while (disks->count)
		put_device(disks->disks[--disks->count]);
}

/* Not through the shadow's children: one that is being added is not yet among them. */
void shadow_disks_note(struct shadow_disks *disks, struct pci_dev *pdev)
{
	shadow_disks_forget(disks);
	guard(mutex)(&search_lock);
	found = disks;
	searched = &pdev->dev;
	if (!class_interface_register(&search))
		class_interface_unregister(&search);
	found = NULL;
}

/* Not by way of the driver, which would take the status from what the device never wrote. */
static bool fail_request(struct request *rq, void *queue)
{
	if (rq->q == queue && blk_mq_rq_state(rq) == MQ_RQ_IN_FLIGHT)
		blk_mq_end_request(rq, BLK_STS_IOERR);
	return true;
}

static void fail_requests(struct request_queue *queue)
{
	/* The disk's removal waits for this reference, and only then frees the tags. */
	if (!percpu_ref_tryget(&queue->q_usage_counter))
		return;
	blk_mq_quiesce_queue(queue);
	blk_mq_tagset_busy_iter(queue->tag_set, fail_request, queue);
	blk_mq_unquiesce_queue(queue);
	blk_mq_start_stopped_hw_queues(queue, true);
	percpu_ref_put(&queue->q_usage_counter);
}

/* The device is fenced. */
void shadow_disks_fail(struct shadow_disks *disks)
{
	unsigned int i;

	for (i = 0; i < disks->count; i++)
		fail_requests(dev_to_disk(disks->disks[i])->queue);
}

/* The class of disks is not exported, but each disk names it. */
int shadow_disks_init(void)
{
	struct gendisk *disk = blk_alloc_disk(NULL, NUMA_NO_NODE);

	if (IS_ERR(disk))
		return PTR_ERR(disk);
	search.class = disk_to_dev(disk)->class;
	put_disk(disk);
	return 0;
}
