// SPDX-License-Identifier: GPL-2.0
/*
 * The block layer gives a partition one exclusive holder. A partition lock extends that to
 * all nodes: a holder that writes is alone, and holders that read may be many.
 * Cluster file systems need no lock, and neither do dm and md, which cannot be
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

#include "client/queue.h"

#define REVIEW_TIMEOUT	(5 * HZ)
#define REVIEW_POLL_MS	20

struct partition_lock {
	struct list_head node;		/* in its namespace's list; RCU for requests */
	struct rcu_head rcu;
	struct namespace *ns;
	const void *holder;
	bool is_super;			/* the holder is a super block */
	bool opened_to_write;
	struct block_device *part;	/* with a reference; NULL until it is known */
	bool exempt;
	bool refused;
	unsigned int askers;		/* that have dropped the mutex, and need it to stay */
	enum wire_nvme_access access;	/* that the manager has granted */
};

static bool is_cluster_file_system(const struct super_block *sb)
{
	return !strcmp(sb->s_type->name, "ocfs2") || !strcmp(sb->s_type->name, "gfs2");
}

/* Each link in that folder pins it. Removing the disk frees it, held or not. */
static bool is_in_volume(struct partition_lock *lock)
{
	lockdep_assert_held(&lock->part->bd_holder_lock);
	return !lock->ns->closing && kref_read(&lock->part->bd_holder_dir->kref) > 1;
}

static void describe(const struct partition_lock *lock, enum wire_nvme_access access,
		     struct wire_nvme_lock *body)
{
	*body = (struct wire_nvme_lock) {
		.loan = cpu_to_le64(lock->ns->client->id),
		.first_sector = cpu_to_le64(get_start_sect(lock->part)),
		.sectors = cpu_to_le64(bdev_nr_sectors(lock->part)),
		.namespace = lock->ns->wire.id,
		.partition = bdev_partno(lock->part),
		.access = access,
	};
}

/* Giving up all or part of a lock is never refused. */
static void reduce(struct partition_lock *lock, enum wire_nvme_access access)
{
	struct wire_nvme_lock body;

	lockdep_assert_held(&lock->ns->client->locks.mutex);
	if (access >= lock->access)
		return;
	WRITE_ONCE(lock->access, access);
	describe(lock, access, &body);
	client_send(lock->ns->client, WIRE_NVME_LOCK, &body, sizeof(body));
}

/* After an outage, which may have swallowed some of those messages. */
void locks_restate(struct client *client)
{
	struct partition_lock *lock;
	struct wire_nvme_lock body;
	struct namespace *ns;

	guard(mutex)(&client->locks.mutex);
	for_each_namespace(ns, client) {
		list_for_each_entry(lock, &ns->locks, node) {
			if (!lock->access)
				continue;
			describe(lock, lock->access, &body);
			client_send(client, WIRE_NVME_LOCK, &body, sizeof(body));
		}
	}
	client_tell(client, WIRE_NVME_RESTATED);
}

static void lock_free(struct partition_lock *lock)
{
	reduce(lock, WIRE_NVME_ACCESS_NONE);
	list_del_rcu(&lock->node);
	if (lock->part)
		put_device(&lock->part->bd_device);
	kfree_rcu(lock, rcu);
}

static void bind_lock(struct partition_lock *lock, struct block_device *part)
{
	get_device(&part->bd_device);
	WRITE_ONCE(lock->part, part);
}

static bool is_held(struct partition_lock *lock)
{
	struct block_device *part;
	unsigned long number;

	if (lock->part)
		return READ_ONCE(lock->part->bd_holder) == lock->holder;
	guard(rcu)();
	xa_for_each(&lock->ns->disk->part_tbl, number, part)
		if (READ_ONCE(part->bd_holder) == lock->holder)
			return true;
	return false;
}

/* Free the locks whose holders have gone. That of @opening has yet to be entered. */
static void prune(struct namespace *ns, const void *opening)
{
	struct partition_lock *lock, *next;

	list_for_each_entry_safe(lock, next, &ns->locks, node)
		if (lock->holder != opening && !lock->askers && !is_held(lock))
			lock_free(lock);
}

/* Ask for no more than the holder needs by now. */
static void review(struct partition_lock *lock)
{
	struct super_block *sb = (void *)lock->holder;
	enum wire_nvme_access need = lock->access;

	scoped_guard(mutex, &lock->part->bd_holder_lock) {
		if (lock->part->bd_holder != lock->holder)
			return;
		if (is_in_volume(lock)) {
			WRITE_ONCE(lock->exempt, true);
			need = WIRE_NVME_ACCESS_NONE;
		}

		/* Mounting and remounting hold that, and may write whatever the flags say. */
		if (lock->is_super && down_read_trylock(&sb->s_umount)) {
			if (sb_rdonly(sb))
				need = min(need, WIRE_NVME_ACCESS_READ);
			up_read(&sb->s_umount);
		}
	}
	reduce(lock, need);
}

static void review_work(struct work_struct *work)
{
	struct client *client = container_of(work, struct client, locks.review_work);
	struct namespace *ns;
	struct partition_lock *lock;

	guard(mutex)(&client->locks.mutex);
	for_each_namespace(ns, client) {
		if (list_empty(&ns->locks))
			continue;

		/* The block layer sets the holder before it clears this. */
		prune(ns, smp_load_acquire(&ns->disk->part0->bd_claiming));
		list_for_each_entry(lock, &ns->locks, node)
			if (lock->part)
				review(lock);
	}
	client_tell(client, WIRE_NVME_REVIEWED);
}

/*
 * Drops the mutex between tries, since the node in the way may be waiting for this
 * one's review, and a suspended loan for the mutex.
 */
static int acquire(struct partition_lock *lock, enum wire_nvme_access access)
{
	unsigned long deadline = jiffies + REVIEW_TIMEOUT;
	struct client *client = lock->ns->client;
	struct smartio_error error = {};
	struct wire_nvme_lock body;
	int err;

	lockdep_assert_held(&client->locks.mutex);
	describe(lock, access, &body);
	for (;;) {
		err = client->peer ? ntb_map_call(client->peer, WIRE_SERVICE_NVME, WIRE_NVME_LOCK,
						  &body, sizeof(body), &error) :
				     manager_take_lock(NULL, &body, &error);
		if (err == -ENOLINK && smartio_loan_state(client->loan->core) <= LOAN_SUSPENDED)
			deadline = jiffies + REVIEW_TIMEOUT;
		else if (err != -EAGAIN || time_after(jiffies, deadline))
			break;
		lock->askers++;
		mutex_unlock(&client->locks.mutex);
		msleep(REVIEW_POLL_MS);
		mutex_lock(&client->locks.mutex);
		lock->askers--;
	}

	/* Once for each holder: under a rate limit, one's requests would hide the next refusal. */
	if (!err)
		WRITE_ONCE(lock->access, access);
	else if (!lock->refused)
		pr_err("%pg: refused: %s%s\n", lock->part, smartio_why(&error, err),
		       err == -EBUSY ? "; unmount it there, or use a cluster file system" : "");
	lock->refused = err;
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

static struct partition_lock *find_lock(struct namespace *ns, const void *holder,
					struct block_device *part)
{
	struct partition_lock *lock;

	list_for_each_entry_rcu(lock, &ns->locks, node, lockdep_is_held(&ns->client->locks.mutex))
		if (lock->holder == holder && READ_ONCE(lock->part) == part)
			return lock;
	return NULL;
}

static int open_lock(struct namespace *ns, void *holder, blk_mode_t mode)
{
	struct super_block *sb = mode & BLK_OPEN_RESTRICT_WRITES ? holder : NULL;
	struct block_device *part = sb ? find_part(ns->disk, sb->s_dev) : NULL;
	struct partition_lock *lock;
	int err;

	prune(ns, NULL);
	if (sb && is_cluster_file_system(sb))
		return 0;

	lock = kzalloc(sizeof(*lock), GFP_NOIO);
	if (!lock)
		return -ENOMEM;
	lock->ns = ns;
	lock->holder = holder;
	lock->is_super = sb;
	lock->opened_to_write = mode & BLK_OPEN_WRITE;

	/* With that one locked, this is a journal or a further device. */
	if (part && !find_lock(ns, holder, part))
		bind_lock(lock, part);
	list_add_tail_rcu(&lock->node, &ns->locks);
	if (!lock->part)
		return 0;

	err = acquire(lock, lock->opened_to_write ? WIRE_NVME_ACCESS_WRITE : WIRE_NVME_ACCESS_READ);
	if (err)
		lock_free(lock);
	return err;
}

int locks_open(struct gendisk *disk, blk_mode_t mode)
{
	struct namespace *ns = disk->private_data;

	if (!(mode & BLK_OPEN_EXCL))
		return 0;
	guard(mutex)(&ns->client->locks.mutex);
	return open_lock(ns, disk->part0->bd_claiming, mode);
}

/* Whoever has a disk open may keep it for longer than its client lasts. */
void locks_release(struct gendisk *disk)
{
	struct namespace *ns = disk->private_data;

	if (!ns || list_empty(&ns->locks))
		return;
	guard(mutex)(&ns->client->locks.mutex);
	prune(ns, NULL);
}

/* The lock that has yet to cover a request, or NULL. Under RCU or the mutex. */
static struct partition_lock *lacking(struct namespace *ns, struct request *rq)
{
	struct block_device *part = rq->bio ? rq->bio->bi_bdev : NULL;
	const void *holder = part ? READ_ONCE(part->bd_holder) : NULL;
	struct partition_lock *lock;

	if (!holder)
		return NULL;
	lock = find_lock(ns, holder, part);
	if (!lock)
		return find_lock(ns, holder, NULL);
	if (READ_ONCE(lock->exempt) || READ_ONCE(lock->access) >
	    (op_is_write(req_op(rq)) ? WIRE_NVME_ACCESS_READ : WIRE_NVME_ACCESS_NONE))
		return NULL;
	return lock;
}

/* Return whether the request has been put off until the manager has answered. */
bool locks_park(struct namespace *ns, struct request *rq)
{
	struct command *command = blk_mq_rq_to_pdu(rq);
	struct locks *locks = &ns->client->locks;

	if (list_empty(&ns->locks))
		return false;
	scoped_guard(rcu)
		if (likely(!lacking(ns, rq)))
			return false;

	guard(spinlock_irqsave)(&locks->parked_lock);
	list_add_tail(&command->node, &locks->parked);
	queue_work(share_wq, &locks->parked_work);
	return true;
}

static int cover(struct request *rq)
{
	struct namespace *ns = rq->q->queuedata;
	struct partition_lock *lock;
	bool writes;

	guard(mutex)(&ns->client->locks.mutex);
	lock = lacking(ns, rq);
	if (!lock)
		return 0;

	writes = op_is_write(req_op(rq)) || (lock->opened_to_write && !lock->access);
	if (!lock->part)
		bind_lock(lock, rq->bio->bi_bdev);
	review(lock);
	if (lock->exempt)
		return 0;
	return acquire(lock, writes ? WIRE_NVME_ACCESS_WRITE : WIRE_NVME_ACCESS_READ);
}

static void parked_work(struct work_struct *work)
{
	struct locks *locks = container_of(work, struct locks, parked_work);
	unsigned int flags = memalloc_noio_save();
	struct command *command, *next;
	LIST_HEAD(parked);

	scoped_guard(spinlock_irqsave, &locks->parked_lock)
		list_splice_init(&locks->parked, &parked);

	list_for_each_entry_safe(command, next, &parked, node) {
		struct request *rq = blk_mq_rq_from_pdu(command);
		int err = cover(rq);

		if (err)
			blk_mq_end_request(rq,
					   err == -EBUSY ? BLK_STS_RESV_CONFLICT : BLK_STS_IOERR);
		else
			blk_mq_requeue_request(rq, true);
	}
	memalloc_noio_restore(flags);
}

void locks_init(struct locks *locks)
{
	mutex_init(&locks->mutex);
	INIT_WORK(&locks->review_work, review_work);
	spin_lock_init(&locks->parked_lock);
	INIT_LIST_HEAD(&locks->parked);
	INIT_WORK(&locks->parked_work, parked_work);
}

/* Before the disk is removed. */
void locks_close(struct namespace *ns)
{
	guard(mutex)(&ns->client->locks.mutex);
	ns->closing = true;
}

/* The disk has been removed, and so has no requests. */
void locks_drop(struct namespace *ns)
{
	struct partition_lock *lock, *next;

	flush_work(&ns->client->locks.parked_work);
	scoped_guard(mutex, &ns->disk->open_mutex)
		ns->disk->private_data = NULL;

	guard(mutex)(&ns->client->locks.mutex);
	list_for_each_entry_safe(lock, next, &ns->locks, node)
		lock_free(lock);
	ns->closing = false;
}
