// SPDX-License-Identifier: GPL-2.0
/*
 * Window space for a user-space driver or a guest, whose device addresses are
 * sparse and of its own choosing. Each aligned chunk of them that is in use has
 * a range of this node's window, which the lender maps at those addresses.
 */
#include <linux/log2.h>
#include <linux/slab.h>

#include "iommu/domain.h"

/* Few enough for the lender's table of mappings, and for its record of imports. */
#define CHUNKS_IN_WINDOW	256

unsigned int chunk_shift_for(struct borrower_loan *loan)
{
	return ilog2(max_t(u64, loan->core.peer->window_size / CHUNKS_IN_WINDOW, WIRE_LARGE_PAGE));
}

void chunk_account(struct shadow_domain *shadow, unsigned long device_addr, long bytes)
{
	struct chunk *chunk = xa_load(&shadow->chunks, device_addr >> shadow->chunk_shift);

	if (!chunk)
		return;
	atomic_long_add(bytes, &chunk->mapped);
	atomic_long_add(bytes, &shadow->mapped);
}

/* The lender's import keeps the range from being reused before it has heard. */
static void chunk_free(struct shadow_domain *shadow, struct borrower_loan *loan,
		       unsigned long index)
{
	struct chunk *chunk = xa_erase(&shadow->chunks, index);

	lockdep_assert_held(&loan->slice.lock);
	if (!chunk)
		return;
	loan_unmap_range(loan, index << shadow->chunk_shift);
	ntb_map_range_free(&chunk->range);
	kfree_rcu_mightsleep(chunk);
}

/* Nothing is mapped in them any more. */
void chunks_free(struct shadow_domain *shadow)
{
	unsigned long index;
	struct chunk *chunk;

	xa_for_each(&shadow->chunks, index, chunk)
		chunk_free(shadow, shadow->loan, index);
}

/* Not as they empty, since unmapping must not sleep. */
static void free_empty_chunks(struct shadow_domain *shadow, struct borrower_loan *loan)
{
	unsigned long index;
	struct chunk *chunk;
	bool any = false;

	scoped_guard(mutex, &loan->slice.lock) {
		xa_for_each(&shadow->chunks, index, chunk) {
			if (atomic_long_read(&chunk->mapped))
				continue;
			chunk_free(shadow, loan, index);
			table_drop(shadow, index << shadow->chunk_shift,
				   (index + 1) << shadow->chunk_shift);
			any = true;
		}
	}
	if (any)
		ntb_map_flush(loan->core.peer);
}

/* Return 1 with the chunk's place, or 0 if the domain has been detached. */
static int chunk_alloc(struct shadow_domain *shadow, struct borrower_loan *loan,
		       unsigned long index, struct ntb_map_range *range,
		       struct smartio_error *error)
{
	struct chunk *chunk;
	int err;

	guard(mutex)(&loan->slice.lock);
	if (!shadow->loan)
		return 0;
	if (loan->slice.suspended)
		return smartio_fail(error, -ENOLINK, SUSPENDED);

	chunk = kzalloc(sizeof(*chunk), GFP_KERNEL_ACCOUNT);
	if (!chunk)
		return -ENOMEM;
	err = ntb_map_range_alloc(loan->core.peer, &chunk->range, BIT(shadow->chunk_shift),
				  WIRE_LARGE_PAGE, error) ?:
	      xa_err(xa_store(&shadow->chunks, index, chunk, GFP_KERNEL_ACCOUNT));
	if (err) {
		ntb_map_range_free(&chunk->range);
		kfree(chunk);
		return err;
	}
	*range = chunk->range;
	return 1;
}

static int chunk_add(struct shadow_domain *shadow, struct borrower_loan *loan, unsigned long index,
		     struct smartio_error *error)
{
	struct ntb_map_range range;
	int err;

	free_empty_chunks(shadow, loan);
	err = chunk_alloc(shadow, loan, index, &range, error);
	if (err <= 0)
		return err;

	err = loan_map_range(loan, index << shadow->chunk_shift, &range, error);
	if (err) {
		guard(mutex)(&loan->slice.lock);
		chunk_free(shadow, loan, index);
	}
	return err;
}

/* A fence may free them meanwhile, so each is looked up anew. */
int chunks_restate(struct shadow_domain *shadow, struct borrower_loan *loan,
		   struct smartio_error *error)
{
	struct ntb_map_range range;
	unsigned long index;
	struct chunk *chunk;
	int err = 0;

	lockdep_assert_held(&loan->call_lock);
	for (index = 0; !err; index++) {
		scoped_guard(mutex, &loan->slice.lock) {
			chunk = loan->slice.domain != shadow ? NULL :
				xa_find(&shadow->chunks, &index, ULONG_MAX, XA_PRESENT);
			if (!chunk)
				return 0;
			range = chunk->range;
		}
		err = loan_map_range(loan, index * range.size, &range, error);
	}
	return err;
}

/*
 * Make room for a mapping that lies within one chunk, and count it. The loan
 * outlasts this, since the caller's driver has one of its devices.
 */
int chunk_prepare(struct shadow_domain *shadow, unsigned long device_addr, size_t size)
{
	unsigned long index = device_addr >> shadow->chunk_shift;
	struct borrower_loan *loan = READ_ONCE(shadow->loan);
	struct smartio_error error = {};
	u64 needed;
	int err = 0;

	if (!loan)
		return 0;

	guard(mutex)(&loan->call_lock);
	needed = atomic_long_read(&shadow->mapped) + size;
	if (loan->terms.dma_window && needed > loan->terms.dma_window)
		err = smartio_fail(&error, -ENOSPC, DMA_WINDOW_FULL,
				   smartio_size(loan->terms.dma_window));
	else if (!xa_load(&shadow->chunks, index))
		err = chunk_add(shadow, loan, index, &error);

	if (err) {
		loan_complain(loan, "%s needs more than %s for DMA, and a guest needs all its RAM: %s",
			      current->comm, smartio_size(needed - size),
			      smartio_why(&error, err));
		return err;
	}

	guard(rcu)();
	chunk_account(shadow, device_addr, size);
	return 0;
}
