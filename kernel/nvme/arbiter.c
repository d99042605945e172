// SPDX-License-Identifier: GPL-2.0
/*
 * The manager's half of claims, which keep two nodes from mounting one file
 * system; see claim.c. A grant lasts until its client gives it up or is fenced.
 *
 * A client is not always told when its use ends or turns read-only. So before a
 * refusal, whoever is in the way reviews its claims, and the asker tries again.
 *
 * manager_lock covers all that is here.
 */
#include <linux/slab.h>

#include "manager.h"

struct grant {
	struct list_head node;		/* in its member's list */
	struct wire_nvme_claim claim;
};

static u64 last_review;

static void grant_free(struct member *member, struct grant *grant)
{
	list_del(&grant->node);
	member->grant_count--;
	kfree(grant);
}

/* Only once its queues are gone, so that none of its writes can still land. */
void member_drop_grants(struct member *member)
{
	struct grant *grant, *next;

	lockdep_assert_held(&manager_lock);
	list_for_each_entry_safe(grant, next, &member->grants, node)
		grant_free(member, grant);
}

static struct grant *grant_find(struct member *member, const struct wire_nvme_claim *claim)
{
	struct grant *grant;

	list_for_each_entry(grant, &member->grants, node)
		if (grant->claim.namespace == claim->namespace &&
		    grant->claim.partition == claim->partition)
			return grant;
	return NULL;
}

static u64 end_of(const struct wire_nvme_claim *claim)
{
	return le64_to_cpu(claim->first_sector) + le64_to_cpu(claim->sectors);
}

static bool conflicts(const struct wire_nvme_claim *a, const struct wire_nvme_claim *b)
{
	return a->namespace == b->namespace && max(a->access, b->access) == WIRE_NVME_ACCESS_WRITE &&
	       le64_to_cpu(a->first_sector) < end_of(b) && le64_to_cpu(b->first_sector) < end_of(a);
}

static struct grant *find_rival(struct member *asker, const struct wire_nvme_claim *claim,
				struct member **holder)
{
	struct member *member;
	struct grant *grant;

	list_for_each_entry(member, &members, node) {
		if (member == asker || member->drive != asker->drive)
			continue;
		*holder = member;
		list_for_each_entry(grant, &member->grants, node)
			if (conflicts(&grant->claim, claim))
				return grant;
	}
	return NULL;
}

/* Return whether @holder has reviewed its claims since @asker began to ask. */
static bool has_reviewed(struct member *holder, struct member *asker)
{
	asker->asking_since = asker->asking_since ?: last_review + 1;
	if (holder->review_done >= asker->asking_since)
		return true;
	if (holder->review_done == holder->review_begun) {
		holder->review_begun = ++last_review;
		share_tell(holder->peer, WIRE_NVME_REVIEW, holder->seat);
	}
	return false;
}

/* Fails with -EBUSY, or with -EAGAIN while that is not yet certain. */
static int check_rivals(struct member *asker, const struct wire_nvme_claim *claim,
			struct smartio_error *error)
{
	struct member *holder;
	struct grant *rival = find_rival(asker, claim, &holder);
	int err = 0;

	if (rival)
		err = smartio_fail(error, has_reviewed(holder, asker) ? -EBUSY : -EAGAIN,
				   PARTITION_LOCKED, holder->sharer.name,
				   rival->claim.access == WIRE_NVME_ACCESS_WRITE ? "writing" : "reading");
	if (err == -EBUSY)
		dev_warn_ratelimited(&asker->drive->share->pdev->dev, "refused namespace %u to %s: %s\n",
				     le32_to_cpu(claim->namespace), asker->sharer.name,
				     smartio_why(error, err));
	if (err != -EAGAIN)
		asker->asking_since = 0;
	return err;
}

int manager_claim(struct ntb_map_peer *peer, const struct wire_nvme_claim *body,
		  struct smartio_error *error)
{
	struct member *member;
	struct grant *grant;
	int err;

	guard(mutex)(&manager_lock);
	if (body->access > WIRE_NVME_ACCESS_WRITE || end_of(body) < le64_to_cpu(body->first_sector))
		return -EPROTO;
	member = member_find(peer, body->seat);
	if (!member)
		return smartio_fail(error, -ENODEV, LOAN_ENDED);

	grant = grant_find(member, body);
	if (body->access == WIRE_NVME_ACCESS_NONE) {
		if (grant)
			grant_free(member, grant);
		return 0;
	}

	err = check_rivals(member, body, error);
	if (err)
		return err;
	if (!grant) {
		if (member->grant_count == WIRE_NVME_CLAIMS_MAX)
			return smartio_fail(error, -ENOSPC, TOO_MANY_LOCKS);

		/* A local client's writes may be waiting for this. */
		grant = kmalloc(sizeof(*grant), GFP_NOIO);
		if (!grant)
			return -ENOMEM;
		list_add(&grant->node, &member->grants);
		member->grant_count++;
	}
	grant->claim = *body;
	return 0;
}

int manager_reviewed(struct ntb_map_peer *peer, const struct wire_nvme_seat *body)
{
	struct member *member;

	guard(mutex)(&manager_lock);
	member = member_find(peer, body->seat);
	if (!member)
		return -ENODEV;
	member->review_done = member->review_begun;
	return 0;
}
