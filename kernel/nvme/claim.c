// SPDX-License-Identifier: GPL-2.0
/*
 * The block layer gives a partition one exclusive holder. A claim extends that to
 * all nodes: a holder that writes is alone, and holders that read may be many.
 * Cluster file systems need no claim, and neither do dm and md, which cannot be
 * told from their clustered uses. Plain opens, as for direct I/O, have no holder.
 *
 * open() is told the holder and not the partition. A file system's holder is its
 * super block, which names that, so a mount is refused at once. Any other holder
 * is matched with its partition at its first request. That one waits for the
 * manager's answer, and so does the first write after a read-only mount.
 */
#include <linux/delay.h>
#include <linux/fs.h>
#include <linux/rculist.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "client.h"

#define REVIEW_TIMEOUT	(5 * HZ)
#define REVIEW_POLL_MS	20

struct claim {
	struct list_head node;		/* in its namespace's list; RCU for requests */
	struct rcu_head rcu;
	struct namespace *ns;
	const void *holder;
	bool is_super;			/* the holder is a super block */
	bool opened_to_write;
	struct block_device *part;	/* with a reference; NULL until it is known */
	bool exempt;
	unsigned int askers;		/* that have dropped the lock, and need it to stay */
	enum wire_nvme_access access;	/* that the manager has granted */
};

static bool is_cluster_file_system(const struct super_block *sb)
{
	return !strcmp(sb->s_type->name, "ocfs2") || !strcmp(sb->s_type->name, "gfs2");
}

/* Each link in that folder pins it. Removing the disk frees it, held or not. */
static bool is_in_volume(struct claim *claim)
{
	lockdep_assert_held(&claim->part->bd_holder_lock);
	return !claim->ns->client->claims.closing && kref_read(&claim->part->bd_holder_dir->kref) > 1;
}

static void describe(const struct claim *claim, enum wire_nvme_access access,
		     struct wire_nvme_claim *body)
{
	*body = (struct wire_nvme_claim) {
		.seat = cpu_to_le64(claim->ns->client->id),
		.first_sector = cpu_to_le64(get_start_sect(claim->part)),
		.sectors = cpu_to_le64(bdev_nr_sectors(claim->part)),
		.namespace = claim->ns->wire.id,
		.partition = bdev_partno(claim->part),
		.access = access,
	};
}

/* Giving up all or part of a claim is never refused. */
static void reduce(struct claim *claim, enum wire_nvme_access access)
{
	struct wire_nvme_claim body;

	lockdep_assert_held(&claim->ns->client->claims.lock);
	if (access >= claim->access)
		return;
	WRITE_ONCE(claim->access, access);
	describe(claim, access, &body);
	share_send(claim->ns->client->peer, WIRE_NVME_CLAIM, &body, sizeof(body));
}

static void claim_free(struct claim *claim)
{
	reduce(claim, WIRE_NVME_ACCESS_NONE);
	list_del_rcu(&claim->node);
	if (claim->part)
		put_device(&claim->part->bd_device);
	kfree_rcu(claim, rcu);
}

static void bind_claim(struct claim *claim, struct block_device *part)
{
	get_device(&part->bd_device);
	WRITE_ONCE(claim->part, part);
}

static bool is_held(struct claim *claim)
{
	struct block_device *part;
	unsigned long number;

	if (claim->part)
		return READ_ONCE(claim->part->bd_holder) == claim->holder;
	guard(rcu)();
	xa_for_each(&claim->ns->disk->part_tbl, number, part)
		if (READ_ONCE(part->bd_holder) == claim->holder)
			return true;
	return false;
}

/* Free the claims whose holders have gone. That of @opening has yet to be entered. */
static void prune(struct namespace *ns, const void *opening)
{
	struct claim *claim, *next;

	list_for_each_entry_safe(claim, next, &ns->claims, node)
		if (claim->holder != opening && !claim->askers && !is_held(claim))
			claim_free(claim);
}

/* Ask for no more than the holder needs by now. */
static void review(struct claim *claim)
{
	struct super_block *sb = (void *)claim->holder;
	enum wire_nvme_access need = claim->access;

	scoped_guard(mutex, &claim->part->bd_holder_lock) {
		if (claim->part->bd_holder != claim->holder)
			return;
		if (is_in_volume(claim)) {
			WRITE_ONCE(claim->exempt, true);
			need = WIRE_NVME_ACCESS_NONE;
		}

		/* Mounting and remounting hold that, and may write whatever the flags say. */
		if (claim->is_super && down_read_trylock(&sb->s_umount)) {
			if (sb_rdonly(sb))
				need = min(need, WIRE_NVME_ACCESS_READ);
			up_read(&sb->s_umount);
		}
	}
	reduce(claim, need);
}

static void review_work(struct work_struct *work)
{
	struct client *client = container_of(work, struct client, claims.review_work);
	struct namespace *ns;
	struct claim *claim;

	guard(mutex)(&client->claims.lock);
	for (ns = client->namespaces; ns < client->namespaces + client->namespace_count; ns++) {
		if (list_empty(&ns->claims))
			continue;

		/* The block layer sets the holder before it clears this. */
		prune(ns, smp_load_acquire(&ns->disk->part0->bd_claiming));
		list_for_each_entry(claim, &ns->claims, node)
			if (claim->part)
				review(claim);
	}
	share_tell(client->peer, WIRE_NVME_REVIEWED, client->id);
}

/*
 * Drops the lock between tries, since the node in the way may be waiting for this
 * one's review.
 */
static int acquire(struct claim *claim, enum wire_nvme_access access)
{
	unsigned long deadline = jiffies + REVIEW_TIMEOUT;
	struct client *client = claim->ns->client;
	struct smartio_error error = {};
	struct wire_nvme_claim body;
	int err;

	lockdep_assert_held(&client->claims.lock);
	describe(claim, access, &body);
	for (;;) {
		err = client->peer ? ntb_map_call(client->peer, WIRE_SERVICE_NVME, WIRE_NVME_CLAIM,
						  &body, sizeof(body), &error) :
				     manager_claim(NULL, &body, &error);
		if (err != -EAGAIN || time_after(jiffies, deadline))
			break;
		claim->askers++;
		mutex_unlock(&client->claims.lock);
		msleep(REVIEW_POLL_MS);
		mutex_lock(&client->claims.lock);
		claim->askers--;
	}

	if (err)
		pr_err_ratelimited("%pg: refused: %s%s\n", claim->part, smartio_why(&error, err),
				   err == -EBUSY ? "; unmount it there, or use a cluster file system" : "");
	else
		WRITE_ONCE(claim->access, access);
	return err == -EAGAIN ? -EBUSY : err;
}

static struct block_device *find_part(struct gendisk *disk, dev_t dev)
{
	struct block_device *part;
	unsigned long number;

	lockdep_assert_held(&disk->open_mutex);
	xa_for_each(&disk->part_tbl, number, part)
		if (part->bd_dev == dev)
			return part;
	return NULL;
}

static struct claim *find_claim(struct namespace *ns, const void *holder, struct block_device *part)
{
	struct claim *claim;

	list_for_each_entry_rcu(claim, &ns->claims, node, lockdep_is_held(&ns->client->claims.lock))
		if (claim->holder == holder && READ_ONCE(claim->part) == part)
			return claim;
	return NULL;
}

static int open_claim(struct namespace *ns, void *holder, blk_mode_t mode)
{
	struct super_block *sb = mode & BLK_OPEN_RESTRICT_WRITES ? holder : NULL;
	struct block_device *part = sb ? find_part(ns->disk, sb->s_dev) : NULL;
	struct claim *claim;
	int err;

	prune(ns, NULL);
	if (sb && is_cluster_file_system(sb))
		return 0;

	claim = kzalloc(sizeof(*claim), GFP_NOIO);
	if (!claim)
		return -ENOMEM;
	claim->ns = ns;
	claim->holder = holder;
	claim->is_super = sb;
	claim->opened_to_write = mode & BLK_OPEN_WRITE;

	/* With that one claimed, this is a journal or a further device. */
	if (part && !find_claim(ns, holder, part))
		bind_claim(claim, part);
	list_add_tail_rcu(&claim->node, &ns->claims);
	if (!claim->part)
		return 0;

	err = acquire(claim, claim->opened_to_write ? WIRE_NVME_ACCESS_WRITE : WIRE_NVME_ACCESS_READ);
	if (err)
		claim_free(claim);
	return err;
}

int claims_open(struct gendisk *disk, blk_mode_t mode)
{
	struct namespace *ns = disk->private_data;

	if (!(mode & BLK_OPEN_EXCL))
		return 0;
	guard(mutex)(&ns->client->claims.lock);
	return open_claim(ns, disk->part0->bd_claiming, mode);
}

/* Whoever has a disk open may keep it for longer than its client lasts. */
void claims_release(struct gendisk *disk)
{
	struct namespace *ns = disk->private_data;

	if (!ns || list_empty(&ns->claims))
		return;
	guard(mutex)(&ns->client->claims.lock);
	prune(ns, NULL);
}

/* The claim that has yet to cover a request, or NULL. Under RCU or the lock. */
static struct claim *lacking(struct namespace *ns, struct request *rq)
{
	struct block_device *part = rq->bio ? rq->bio->bi_bdev : NULL;
	const void *holder = part ? READ_ONCE(part->bd_holder) : NULL;
	struct claim *claim;

	if (!holder)
		return NULL;
	claim = find_claim(ns, holder, part);
	if (!claim)
		return find_claim(ns, holder, NULL);
	if (READ_ONCE(claim->exempt) || READ_ONCE(claim->access) >
	    (op_is_write(req_op(rq)) ? WIRE_NVME_ACCESS_READ : WIRE_NVME_ACCESS_NONE))
		return NULL;
	return claim;
}

/* Return whether the request has been set aside, until the manager has answered. */
bool claims_park(struct namespace *ns, struct request *rq)
{
	struct command *command = blk_mq_rq_to_pdu(rq);
	struct claims *claims = &ns->client->claims;

	scoped_guard(rcu)
		if (likely(!lacking(ns, rq)))
			return false;

	guard(spinlock_irqsave)(&claims->parked_lock);
	list_add_tail(&command->node, &claims->parked);
	queue_work(share_wq, &claims->parked_work);
	return true;
}

static int cover(struct request *rq)
{
	struct namespace *ns = rq->q->queuedata;
	struct claim *claim;
	bool writes;

	guard(mutex)(&ns->client->claims.lock);
	claim = lacking(ns, rq);
	if (!claim)
		return 0;

	writes = op_is_write(req_op(rq)) || (claim->opened_to_write && !claim->access);
	if (!claim->part)
		bind_claim(claim, rq->bio->bi_bdev);
	review(claim);
	if (claim->exempt)
		return 0;
	return acquire(claim, writes ? WIRE_NVME_ACCESS_WRITE : WIRE_NVME_ACCESS_READ);
}

static void parked_work(struct work_struct *work)
{
	struct claims *claims = container_of(work, struct claims, parked_work);
	unsigned int flags = memalloc_noio_save();
	struct command *command, *next;
	LIST_HEAD(parked);

	scoped_guard(spinlock_irqsave, &claims->parked_lock)
		list_splice_init(&claims->parked, &parked);

	list_for_each_entry_safe(command, next, &parked, node) {
		struct request *rq = blk_mq_rq_from_pdu(command);
		int err = cover(rq);

		if (err)
			blk_mq_end_request(rq, err == -EBUSY ? BLK_STS_RESV_CONFLICT : BLK_STS_IOERR);
		else
			blk_mq_requeue_request(rq, true);
	}
	memalloc_noio_restore(flags);
}

void claims_init(struct claims *claims)
{
	mutex_init(&claims->lock);
	INIT_WORK(&claims->review_work, review_work);
	spin_lock_init(&claims->parked_lock);
	INIT_LIST_HEAD(&claims->parked);
	INIT_WORK(&claims->parked_work, parked_work);
}

/* Before the disks are removed. */
void claims_close(struct claims *claims)
{
	guard(mutex)(&claims->lock);
	claims->closing = true;
}

/* The disk has been removed, and so has no requests. The manager frees its grants itself. */
void claims_drop(struct namespace *ns)
{
	struct claim *claim, *next;

	scoped_guard(mutex, &ns->disk->open_mutex)
		ns->disk->private_data = NULL;

	guard(mutex)(&ns->client->claims.lock);
	list_for_each_entry_safe(claim, next, &ns->claims, node) {
		claim->access = WIRE_NVME_ACCESS_NONE;
		claim_free(claim);
	}
}
