// SPDX-License-Identifier: GPL-2.0
/*
 * DMA space that grows. Outside the slice, each aligned chunk of device addresses that is in use
 * has a range of this node's window, which the lender maps at those addresses. The mapping that
 * first needs a chunk waits for that, spinning if it must. Empty chunks go back after a while,
 * or at once to a mapping that finds the window full.
 */
#include <linux/log2.h>
#include <linux/slab.h>

#include "iommu/domain.h"
#include "iommu/iommu.h"

/* A chunk goes when it has been empty, and unused, for a whole one of these. */
#define IDLE_INTERVAL	(2 * HZ)
#define CHUNK_GOING	LONG_MIN

/* A chunk has this size in all but the smallest and the largest windows. */
#define CHUNK_USUAL	SZ_64M
#define CHUNKS_LEAST	256

/* A guest's RAM above this has large pages on the lender, so a route cannot replace part of it. */
#define USER_SMALL_PAGES_END	SZ_4G

/*
 * One list for all domains, since any may take over another's empty chunk. The lock also covers
 * each domain's @chunks, @stating and @generation, and comes before its table's.
 */
static DEFINE_SPINLOCK(chunk_lock);
static LIST_HEAD(all_chunks);

static void reap_work(struct work_struct *work);
static DECLARE_DELAYED_WORK(reaper, reap_work);

unsigned int chunk_shift_for(struct borrower_loan *loan)
{
	u64 window = loan->core.peer->window_size;

	return ilog2(max(window / WIRE_CHUNKS_MAX,
			 clamp_t(u64, window / CHUNKS_LEAST, WIRE_LARGE_PAGE, CHUNK_USUAL)));
}

static struct chunk *chunk_at(struct shadow_domain *shadow, unsigned long device_addr)
{
	return xa_load(&shadow->chunks, device_addr >> shadow->chunk_shift);
}

static bool is_stated(const struct chunk *chunk)
{
	/* Pairs with chunk_confirm() */
	return smp_load_acquire(&chunk->generation) == READ_ONCE(chunk->shadow->generation);
}

/* The lender's import keeps the range from being reused before it has heard. */
static void chunk_free(struct chunk *chunk, struct chunk *heir)
{
	struct shadow_domain *shadow = chunk->shadow;

	lockdep_assert_held(&chunk_lock);
	xa_erase(&shadow->chunks, chunk->device_addr >> shadow->chunk_shift);
	list_del(&chunk->node);
	shadow->chunk_count--;
	if (chunk->range.peer) {
		loan_unmap_range(shadow->loan, chunk->device_addr);

		/* For the invalidations that its flush queue still holds back. */
		iommu_flush_iotlb_all(chunk->range.domain);
	}
	if (heir)
		ntb_map_range_replace(&heir->range, &chunk->range);
	ntb_map_range_free(&chunk->range);
	kfree_rcu(chunk, rcu);
}

static bool free_if_empty(struct chunk *chunk, struct chunk *heir)
{
	if (atomic_long_cmpxchg(&chunk->mapped, 0, CHUNK_GOING))
		return false;
	table_drop(chunk->shadow, chunk->device_addr,
		   chunk->device_addr + BIT(chunk->shadow->chunk_shift));
	chunk_free(chunk, heir);
	return true;
}

/* One at a time, since interrupts are off meanwhile. */
static bool free_one(struct ntb_map_peer *peer)
{
	struct chunk *chunk;

	guard(spinlock_irqsave)(&chunk_lock);
	list_for_each_entry(chunk, &all_chunks, node)
		if ((peer ? chunk->range.peer == peer : READ_ONCE(chunk->idle)) &&
		    free_if_empty(chunk, NULL))
			return true;
	return false;
}

static void reap_work(struct work_struct *work)
{
	struct chunk *chunk;

	while (free_one(NULL))
		cond_resched();

	guard(spinlock_irqsave)(&chunk_lock);
	list_for_each_entry(chunk, &all_chunks, node)
		WRITE_ONCE(chunk->idle, !atomic_long_read(&chunk->mapped));
	if (!list_empty(&all_chunks))
		queue_delayed_work(borrower_wq, &reaper, IDLE_INTERVAL);
}

/* Give back at once the empty chunks in a link's window. */
void chunks_reap(struct ntb_map_peer *peer)
{
	bool any = false;

	for (; free_one(peer); cond_resched())
		any = true;
	if (any)
		ntb_map_flush(peer);
}

void chunks_exit(void)
{
	cancel_delayed_work_sync(&reaper);
}

/* The domain is parked, and gets no chunk again before it is attached anew. */
void chunks_free(struct shadow_domain *shadow)
{
	unsigned long index = 0;
	struct chunk *chunk;

	for (;; cond_resched()) {
		guard(spinlock_irqsave)(&chunk_lock);
		shadow->growing = false;
		chunk = xa_find(&shadow->chunks, &index, ULONG_MAX, XA_PRESENT);
		if (!chunk)
			return;
		chunk_free(chunk, NULL);
	}
}

/* From now on the lender is told of new chunks at once. Or else it has forgotten them all. */
void chunks_set_stating(struct shadow_domain *shadow, bool stating)
{
	guard(spinlock_irqsave)(&chunk_lock);
	shadow->growing = true;
	shadow->stating = stating;
	if (!stating)
		WRITE_ONCE(shadow->generation, shadow->generation + 1);
}

/* The lender hears of the old owner's loss first, as both are said over one link. */
static int take_range(struct chunk *chunk, struct smartio_error *error)
{
	struct ntb_map_peer *peer = chunk->shadow->loan->core.peer;
	struct chunk *other;
	int err;

	err = ntb_map_range_alloc(peer, &chunk->range, BIT(chunk->shadow->chunk_shift),
				  WIRE_LARGE_PAGE, error);
	if (err != -ENOSPC)
		return err;
	list_for_each_entry(other, &all_chunks, node)
		if (other->range.peer == peer && free_if_empty(other, chunk))
			return 0;
	return err;
}

static struct chunk *chunk_create(struct shadow_domain *shadow, unsigned long device_addr)
{
	struct chunk *chunk = kzalloc(sizeof(*chunk), GFP_ATOMIC);

	if (!chunk)
		return NULL;
	chunk->shadow = shadow;
	chunk->device_addr = ALIGN_DOWN(device_addr, BIT(shadow->chunk_shift));
	chunk->generation = shadow->generation - 1;
	if (xa_is_err(xa_store(&shadow->chunks, device_addr >> shadow->chunk_shift, chunk,
			       GFP_ATOMIC))) {
		kfree(chunk);
		return NULL;
	}
	list_add(&chunk->node, &all_chunks);
	shadow->chunk_count++;
	queue_delayed_work(borrower_wq, &reaper, IDLE_INTERVAL);
	return chunk;
}

/* A chunk, as the lender is to be told of it once the lock has been dropped. */
struct statement {
	struct wire_map body;
	unsigned long generation;
};

static int prepare_statement(struct chunk *chunk, struct statement *statement,
			     struct smartio_error *error)
{
	struct shadow_domain *shadow = chunk->shadow;
	int err = chunk->range.peer ? 0 : take_range(chunk, error);

	lockdep_assert_held(&chunk_lock);
	statement->generation = shadow->generation;
	statement->body = loan_describe_range(shadow->loan, chunk->device_addr, &chunk->range);
	if (shadow->user && chunk->device_addr >= USER_SMALL_PAGES_END)
		statement->body.flags = 0;
	return err;
}

/* Only now may pages go into its range, which another loan's device may have had. */
static void chunk_confirm(struct shadow_domain *shadow, const struct statement *statement)
{
	struct chunk *chunk;

	guard(spinlock_irqsave)(&chunk_lock);
	chunk = chunk_at(shadow, le64_to_cpu(statement->body.device_addr));
	if (!chunk || statement->generation != shadow->generation)
		return;
	WRITE_ONCE(chunk->iova, chunk->range.iova);
	smp_store_release(&chunk->generation, statement->generation); /* after @iova */
}

/* The caller has counted itself into the chunk, so only a fence can free that. */
static int state(struct shadow_domain *shadow, struct borrower_loan *loan,
		 const struct statement *statement, bool may_sleep, struct smartio_error *error)
{
	int err = (may_sleep ? ntb_map_call : ntb_map_call_atomic)
		(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_MAP, &statement->body,
		 sizeof(statement->body), error);

	if (!err)
		chunk_confirm(shadow, statement);
	return err;
}

void chunk_put(struct shadow_domain *shadow, unsigned long device_addr, size_t size)
{
	struct chunk *chunk;

	guard(rcu)();
	chunk = chunk_at(shadow, device_addr);
	if (chunk)
		atomic_long_sub(size, &chunk->mapped);
}

static bool get_if_stated(struct shadow_domain *shadow, unsigned long device_addr, size_t size)
{
	struct chunk *chunk;

	guard(rcu)();
	chunk = chunk_at(shadow, device_addr);
	if (!chunk || !is_stated(chunk) || atomic_long_add_negative(size, &chunk->mapped))
		return false;
	if (READ_ONCE(chunk->idle))
		WRITE_ONCE(chunk->idle, false);
	return true;
}

/* Return 1 if there is something to tell the lender. After a failure nothing is counted. */
static int get_or_create(struct shadow_domain *shadow, unsigned long device_addr, size_t size,
			 bool may_sleep, struct statement *statement, struct smartio_error *error)
{
	struct chunk *chunk;
	int err;

	guard(spinlock_irqsave)(&chunk_lock);
	if (!shadow->growing)
		return 0;

	/* What is put off until the loan resumes must then fit into the window. */
	chunk = chunk_at(shadow, device_addr);
	if (!chunk && !shadow->stating &&
	    (may_sleep ||
	     shadow->chunk_count >= shadow->loan->core.peer->window_size >> shadow->chunk_shift))
		return smartio_fail(error, -ENOLINK, SUSPENDED);
	chunk = chunk ?: chunk_create(shadow, device_addr);
	if (!chunk)
		return -ENOMEM;

	atomic_long_add(size, &chunk->mapped);
	WRITE_ONCE(chunk->idle, false);
	if (!shadow->stating)
		return 0;
	err = prepare_statement(chunk, statement, error);
	if (err == -ENOLINK && !may_sleep)
		return 1;
	if (err && atomic_long_sub_and_test(size, &chunk->mapped))
		free_if_empty(chunk, NULL);
	return err ?: 1;
}

/*
 * Make room for a mapping that lies within one chunk, and count it. If the lender cannot be
 * told, the device is stopped, and finds the chunk when its loan resumes. The loan outlasts
 * this, since the caller's driver has one of its devices.
 */
int chunk_get(struct shadow_domain *shadow, unsigned long device_addr, size_t size, bool may_sleep)
{
	struct borrower_loan *loan = READ_ONCE(shadow->loan);
	struct statement statement;
	struct smartio_error error;
	int err;

	if (!loan || get_if_stated(shadow, device_addr, size))
		return 0;

	error = (struct smartio_error) {};
	err = get_or_create(shadow, device_addr, size, may_sleep, &statement, &error);
	if (err > 0) {
		err = !statement.body.size ? ntb_map_peer_lost(loan->core.peer, &error) :
		      state(shadow, loan, &statement, may_sleep, &error);
		if (err && !may_sleep && loan_put_off(loan, err))
			return 0;
		if (err)
			chunk_put(shadow, device_addr, size);
	}
	if (err)
		loan_complain(loan, "%s needs more space for DMA%s: %s", current->comm,
			      shadow->user ? ", and a guest needs all its RAM" : "",
			      smartio_why(&error, err));
	return err;
}

/* Return 1 with the statement of the next chunk from @index on, which is then counted. */
static int get_next(struct shadow_domain *shadow, unsigned long *index, struct statement *statement,
		    struct smartio_error *error)
{
	struct chunk *chunk;
	int err;

	guard(spinlock_irqsave)(&chunk_lock);
	if (!shadow->growing)
		return 0;
	shadow->stating = true;
	chunk = xa_find(&shadow->chunks, index, ULONG_MAX, XA_PRESENT);
	if (!chunk)
		return 0;
	atomic_long_inc(&chunk->mapped);
	err = prepare_statement(chunk, statement, error);
	if (err)
		atomic_long_dec(&chunk->mapped);
	return err ?: 1;
}

/* The lender has resumed the loan. */
int chunks_restate(struct shadow_domain *shadow, struct borrower_loan *loan,
		   struct smartio_error *error)
{
	struct statement statement;
	unsigned long index;
	int ret;

	lockdep_assert_held(&loan->call_lock);
	for (index = 0; (ret = get_next(shadow, &index, &statement, error)) > 0; index++) {
		ret = state(shadow, loan, &statement, true, error);
		chunk_put(shadow, index << shadow->chunk_shift, 1);
		if (ret)
			break;
	}
	return ret;
}
