// SPDX-License-Identifier: GPL-2.0
/*
 * The manager's half of partition locks, which keep two nodes from mounting one file
 * system; see client/lock.c. A lock lasts until its client gives it up or its loan ends.
 *
 * A client is not always told when its use ends or turns read-only. So before a
 * refusal, whoever is in the way reviews its locks, and the asker tries again.
 *
 * manager_lock covers all that is here.
 */
#include <linux/slab.h>

#include "manager/manager.h"

struct granted_lock {
	struct list_head node;		/* in its loan's list */
	struct wire_nvme_lock wire;
	bool doubted;			/* its release may have been lost */
};

static u64 last_review;

static void lock_free(struct manager_loan *loan, struct granted_lock *lock)
{
	if (lock->wire.access == WIRE_NVME_ACCESS_WRITE)
		drive_note_rewrite(loan->drive, lock->wire.namespace);
	list_del(&lock->node);
	loan->lock_count--;
	kfree(lock);
}

/* Only once its queues are gone, so that none of its writes can still land. */
void loan_drop_locks(struct manager_loan *loan)
{
	struct granted_lock *lock, *next;

	lockdep_assert_held(&manager_lock);
	list_for_each_entry_safe(lock, next, &loan->locks, node)
		lock_free(loan, lock);
}

/* The loan resumes. Its locks hold until its client has stated those that it still has. */
void loan_doubt_locks(struct manager_loan *loan)
{
	struct granted_lock *lock;

	lockdep_assert_held(&manager_lock);
	list_for_each_entry(lock, &loan->locks, node)
		lock->doubted = true;
	loan->review_begun = loan->review_done;
}

int manager_restated(struct ntb_map_peer *peer, const struct wire_loan *body)
{
	struct granted_lock *lock, *next;
	struct manager_loan *loan;

	guard(mutex)(&manager_lock);
	loan = loan_find(peer, body->loan);
	if (!loan)
		return -ENODEV;
	list_for_each_entry_safe(lock, next, &loan->locks, node)
		if (lock->doubted)
			lock_free(loan, lock);
	return 0;
}

static struct granted_lock *lock_find(struct manager_loan *loan,
				      const struct wire_nvme_lock *wanted)
{
	struct granted_lock *lock;

	list_for_each_entry(lock, &loan->locks, node)
		if (lock->wire.namespace == wanted->namespace &&
		    lock->wire.partition == wanted->partition)
			return lock;
	return NULL;
}

static u64 end_of(const struct wire_nvme_lock *wanted)
{
	return le64_to_cpu(wanted->first_sector) + le64_to_cpu(wanted->sectors);
}

static bool conflicts(const struct wire_nvme_lock *a, const struct wire_nvme_lock *b)
{
	return a->namespace == b->namespace && max(a->access,
						   b->access) == WIRE_NVME_ACCESS_WRITE &&
	       le64_to_cpu(a->first_sector) < end_of(b) && le64_to_cpu(b->first_sector) < end_of(a);
}

static struct granted_lock *find_rival(struct manager_loan *asker,
				       const struct wire_nvme_lock *wanted,
				       struct manager_loan **holder)
{
	struct manager_loan *loan;
	struct granted_lock *lock;

	list_for_each_entry(loan, &manager_loans, node) {
		if (loan == asker || loan->drive != asker->drive)
			continue;
		*holder = loan;
		list_for_each_entry(lock, &loan->locks, node)
			if (conflicts(&lock->wire, wanted))
				return lock;
	}
	return NULL;
}

/* Return whether @holder has reviewed its locks since @asker began to ask. */
static bool has_reviewed(struct manager_loan *holder, struct manager_loan *asker)
{
	asker->asking_since = asker->asking_since ?: last_review + 1;
	if (holder->review_done >= asker->asking_since)
		return true;
	if (holder->review_done == holder->review_begun) {
		holder->review_begun = ++last_review;
		loan_tell(holder, WIRE_NVME_REVIEW);
	}
	return false;
}

/* Fails with -EBUSY, or with -EAGAIN while that is not yet certain. */
static int check_rivals(struct manager_loan *asker, const struct wire_nvme_lock *wanted,
			struct smartio_error *error)
{
	struct manager_loan *holder;
	struct granted_lock *rival = find_rival(asker, wanted, &holder);
	int err = 0;

	if (rival)
		err = smartio_fail(error, has_reviewed(holder, asker) ? -EBUSY : -EAGAIN,
				   PARTITION_LOCKED, holder->core.name,
				   rival->wire.access == WIRE_NVME_ACCESS_WRITE ? "writing" : "reading");
	if (err == -EBUSY)
		dev_warn_ratelimited(&asker->drive->share->pdev->dev, "refused namespace %u to %s: %s\n",
				     le32_to_cpu(wanted->namespace), asker->core.name,
				     smartio_why(error, err));
	if (err != -EAGAIN)
		asker->asking_since = 0;
	return err;
}

int manager_take_lock(struct ntb_map_peer *peer, const struct wire_nvme_lock *body,
		      struct smartio_error *error)
{
	struct manager_loan *loan;
	struct granted_lock *lock;
	int err;

	guard(mutex)(&manager_lock);
	if (body->access > WIRE_NVME_ACCESS_WRITE || end_of(body) < le64_to_cpu(body->first_sector))
		return -EPROTO;
	loan = loan_find(peer, body->loan);
	if (!loan)
		return smartio_fail(error, -ENODEV, LOAN_ENDED);

	lock = lock_find(loan, body);
	if (lock)
		lock->doubted = false;
	if (body->access == WIRE_NVME_ACCESS_NONE) {
		if (lock)
			lock_free(loan, lock);
		return 0;
	}

	err = check_rivals(loan, body, error);
	if (err)
		return err;
	if (!lock) {
		if (loan->lock_count == WIRE_NVME_LOCKS_MAX)
			return smartio_fail(error, -ENOSPC, TOO_MANY_LOCKS);

		/* A local client's writes may be waiting for this. */
		lock = kzalloc(sizeof(*lock), GFP_NOIO);
		if (!lock)
			return -ENOMEM;
		list_add(&lock->node, &loan->locks);
		loan->lock_count++;
	}
	lock->wire = *body;
	return 0;
}

int manager_reviewed(struct ntb_map_peer *peer, const struct wire_loan *body)
{
	struct manager_loan *loan;

	guard(mutex)(&manager_lock);
	loan = loan_find(peer, body->loan);
	if (!loan)
		return -ENODEV;
	loan->review_done = loan->review_begun;
	return 0;
}
