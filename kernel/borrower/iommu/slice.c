// SPDX-License-Identifier: GPL-2.0
/* A loan's slice: attaching the domains that domain.h describes, and detaching them. */
#include <linux/slab.h>

#include "iommu/domain.h"
#include "iommu/iommu.h"

/* What every IOMMU that a lender may have can translate; it refuses what is beyond its own. */
#define USER_APERTURE_END	GENMASK_ULL(47, 0)

int slice_alloc(struct borrower_loan *loan, u64 size, struct smartio_error *error)
{
	int err;

	/* A fence has to wait for this, or the NTB's domain could go away under it. */
	guard(mutex)(&loan->slice.lock);
	err = ntb_map_range_alloc(loan->core.peer, &loan->slice.range, size, slice_align(size),
				  error);
	return err ? smartio_wrap(error, err, FOR_SLICE) : 0;
}

/* The lender's import keeps it from being reused until the device is fenced. */
void slice_free(struct borrower_loan *loan)
{
	iommu_group_put(loan->group);
	ntb_map_range_free(&loan->slice.range);
}

static unsigned long slice_end(const struct slice *slice)
{
	return slice->device_addr + slice->range.size;
}

/* Afterwards the device reaches nothing of this node. */
static void detach(struct slice *slice)
{
	struct shadow_domain *shadow = slice->domain;

	lockdep_assert_held(&slice->lock);
	if (!shadow)
		return;

	domain_park(shadow, slice);
	chunks_free(shadow);
	WRITE_ONCE(shadow->loan, NULL);
	slice->domain = NULL;
}

/* Block the loan's DMA until another domain is attached. */
void slice_block(struct borrower_loan *loan)
{
	bool had_routes;

	guard(mutex)(&loan->call_lock);
	scoped_guard(mutex, &loan->slice.lock) {
		had_routes = loan->slice.domain && !list_empty(&loan->slice.domain->routes);
		detach(&loan->slice);
		WRITE_ONCE(loan->slice.user_owned, true);
	}
	if (had_routes)
		ntb_map_flush(loan->core.peer);
}

/* Block it for good. */
void slice_fence(struct borrower_loan *loan)
{
	guard(mutex)(&loan->slice.lock);
	loan->slice.fenced = true;
	detach(&loan->slice);
}

static int check_user_domain(struct shadow_domain *shadow, struct borrower_loan *loan,
			     struct device *dev)
{
	if (loan->description.fixed) {
		dev_err(dev, "a user-space driver needs the lender's IOMMU to translate for the device\n");
		return -EOPNOTSUPP;
	}

	/* The loans of one link can raise each other's interrupts, yet VFIO sees isolation. */
	if (!loan->terms.relayed && !loan->terms.chose_direct) {
		dev_err(dev, "a user-space driver needs a loan that was made for VFIO, or whose kind of interrupts was chosen\n");
		return -EPERM;
	}

	/* One loan for each domain, and parked mappings are not put back. */
	if (shadow->loan || shadow->table_used || !list_empty(&shadow->routes))
		return -EINVAL;
	return 0;
}

static void adopt(struct shadow_domain *shadow, struct borrower_loan *loan)
{
	struct slice *slice = &loan->slice;

	table_drop(shadow, 0, ULONG_MAX);
	shadow->table_used = 0;
	routes_free(shadow);
	shadow->loan = loan;
	shadow->fixed = loan->description.fixed;
	shadow->covered = shadow->chunk_shift ? ULONG_MAX : ALIGN(slice_end(slice),
								  TABLE_LEAF_SPAN);
	atomic_long_set(&shadow->mapped, 0);
	if (!slice->suspended)
		domain_go_live(shadow, slice);
	slice->domain = shadow;
}

/* Return 1 if the lender has to map the slice again. */
static int attach(struct shadow_domain *shadow, struct borrower_loan *loan, struct device *dev)
{
	bool user = !iommu_is_dma_domain(&shadow->domain), was_unmapped;
	struct slice *slice = &loan->slice;
	int err;

	guard(mutex)(&slice->lock);
	if (slice->domain == shadow)
		return 0;

	err = user ? check_user_domain(shadow, loan, dev) : 0;
	if (err)
		return err;

	detach(slice);
	WRITE_ONCE(slice->user_owned, user);

	/* dma-iommu reads this after the first attach, and VFIO after each. */
	shadow->domain.geometry.aperture_start = slice->device_addr;
	shadow->domain.geometry.aperture_end = user ? USER_APERTURE_END : slice_end(slice) - 1;
	shadow->chunk_shift = user ? chunk_shift_for(loan) : 0;

	/* The core insists on going back to the default domain, lender or no lender. */
	if (slice->fenced)
		return 0;

	was_unmapped = slice->unmapped;
	slice->unmapped = user;
	if (user && !was_unmapped)
		loan_unmap_range(loan, 0);
	adopt(shadow, loan);
	return was_unmapped && !user && !slice->suspended;
}

static int slice_attach_dev(ATTACH_DEV_PARAMS(domain, dev))
{
	struct borrower_loan *loan = dma_loan_of(dev);
	struct smartio_error error = {};
	int ret;

	guard(mutex)(&loan->call_lock);
	ret = attach(to_shadow(domain), loan, dev);

	/* Without the slice's lock, which a fence may want before the reply can come. */
	if (ret > 0 && loan_map_range(loan, 0, &loan->slice.range, &error))
		loan_fail(loan);
	return min(ret, 0);
}

static void slice_domain_free(struct iommu_domain *domain)
{
	struct shadow_domain *shadow = to_shadow(domain);
	struct borrower_loan *loan = READ_ONCE(shadow->loan);

	/* A default domain is freed while attached, when its last device is removed. */
	if (loan) {
		guard(mutex)(&loan->call_lock);
		guard(mutex)(&loan->slice.lock);
		detach(&loan->slice);
	}
	routes_free(shadow);
	table_drop(shadow, 0, ULONG_MAX);
	kfree(shadow);
}

static const struct iommu_domain_ops slice_domain_ops = {
	.attach_dev = slice_attach_dev,
	.map_pages = domain_map_pages,
	.unmap_pages = domain_unmap_pages,
	.iova_to_phys = domain_iova_to_phys,
	.flush_iotlb_all = domain_flush_iotlb_all,
	.free = slice_domain_free,
};

struct iommu_domain *slice_domain_alloc(void)
{
	struct shadow_domain *shadow = kzalloc(sizeof(*shadow), GFP_KERNEL);

	if (!shadow)
		return ERR_PTR(-ENOMEM);

	shadow->parked = true;
	shadow->flushed = true;
	shadow->covered = ULONG_MAX;
	xa_init_flags(&shadow->table, XA_FLAGS_LOCK_IRQ);
	xa_init(&shadow->chunks);
	spin_lock_init(&shadow->route_lock);
	INIT_LIST_HEAD(&shadow->routes);
	shadow->domain.ops = &slice_domain_ops;
	shadow->domain.pgsize_bitmap = PAGE_SIZE;
	shadow->domain.geometry.aperture_end = ULONG_MAX;
	shadow->domain.geometry.force_aperture = true;
	return &shadow->domain;
}
