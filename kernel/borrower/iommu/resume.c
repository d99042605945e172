// SPDX-License-Identifier: GPL-2.0
/* A slice through a suspension. Its domain stays attached, and keeps its chunks and routes. */
#include "iommu/domain.h"
#include "iommu/iommu.h"

/* Block the loan's DMA until slice_resume(). Its drivers go on mapping and unmapping. */
void slice_suspend(struct borrower_loan *loan)
{
	struct slice *slice = &loan->slice;

	guard(mutex)(&slice->lock);
	WRITE_ONCE(slice->suspended, true);
	if (!slice->domain)
		return;
	chunks_set_stating(slice->domain, false);
	domain_park(slice->domain, slice);
}

/* Put a suspended slice into the window of another link. */
int slice_move(struct borrower_loan *loan, struct ntb_map_peer *peer, struct smartio_error *error)
{
	struct slice *slice = &loan->slice;
	struct ntb_map_range range = {};
	u64 size = slice->range.size;
	int err;

	guard(mutex)(&slice->lock);
	err = ntb_map_range_alloc(peer, &range, size, slice_align(size), error);
	if (err)
		return smartio_wrap(error, err, FOR_SLICE);
	ntb_map_range_replace(&slice->range, &range);
	return 0;
}

/* Have the lender map the slice, unless user space has the device, and the chunks. */
int slice_restate(struct borrower_loan *loan, struct smartio_error *error)
{
	struct slice *slice = &loan->slice;
	struct shadow_domain *shadow;
	int err;

	lockdep_assert_held(&loan->call_lock);
	err = slice->unmapped ? 0 : loan_map_range(loan, slice->device_addr, &slice->range, error);
	shadow = READ_ONCE(slice->domain);
	return !err && shadow ? chunks_restate(shadow, loan, error) : err;
}

/* A suspension that comes after the check waits for the lock, and parks it again. */
int slice_resume(struct borrower_loan *loan)
{
	struct slice *slice = &loan->slice;
	int err;

	guard(mutex)(&slice->lock);
	if (loan_attempt_is_void(loan) || slice->fenced)
		return -ENOLINK;
	err = slice->domain ? domain_unpark(slice->domain, slice) : 0;
	if (!err)
		WRITE_ONCE(slice->suspended, false);
	return err;
}

static int restate_one_route(struct borrower_loan *loan)
{
	struct shadow_domain *shadow;

	/* The lock keeps the domain from being freed, and RCU from being parked meanwhile. */
	guard(mutex)(&loan->call_lock);
	guard(rcu)();
	shadow = READ_ONCE(loan->slice.domain);
	if (!shadow)
		return 0;
	return READ_ONCE(shadow->parked) ? -ENOLINK : routes_restate(shadow, loan);
}

/* Return -EAGAIN while a target is suspended, or its lender has no link to this loan's. */
int slice_restate_routes(struct borrower_loan *loan, struct smartio_error *error)
{
	int ret;

	while ((ret = restate_one_route(loan)) > 0)
		cond_resched();
	return ret;
}

bool slice_has_route_to(struct borrower_loan *loan, const struct borrower_loan *target)
{
	guard(mutex)(&loan->slice.lock);
	return loan->slice.domain && routes_any(loan->slice.domain, target);
}

/* Whether the lender has yet to hear of a route, or of a chunk. */
bool slice_has_any_due(struct borrower_loan *loan)
{
	guard(mutex)(&loan->slice.lock);
	return loan->slice.domain && (routes_any(loan->slice.domain, NULL) ||
				      READ_ONCE(loan->slice.domain->table_used));
}
