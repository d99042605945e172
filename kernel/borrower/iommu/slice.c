// SPDX-License-Identifier: GPL-2.0
/* A loan's slice: attaching the domains that domain.h describes, and detaching them. */
#include <linux/dma-mapping.h>
#include <linux/slab.h>

#include "iommu/domain.h"
#include "iommu/iommu.h"

/* More would only cost the lender another level of page tables. */
#define ADDRESS_BITS_MAX	48

int slice_alloc(struct borrower_loan *loan, u64 size, struct smartio_error *error)
{
	struct smartio_error ignored = {};
	int err;

	chunks_reap(loan->core.peer);

	/* A fence has to wait for this, or the NTB's domain could go away under it. */
	guard(mutex)(&loan->slice.lock);
	if (size >= WIRE_HUGE_PAGE &&
	    !ntb_map_range_alloc(loan->core.peer, &loan->slice.range, size, WIRE_HUGE_PAGE, &ignored))
		return 0;
	err = ntb_map_range_alloc(loan->core.peer, &loan->slice.range, size, slice_align(size),
				  error);
	return err ? smartio_wrap(error, err, FOR_SLICE) : 0;
}

static bool meets_hole(const struct description *description, u64 device_addr, u64 size)
{
	const struct described_hole *hole = description->holes;

	for (; hole < description->holes + description->hole_count; hole++)
		if (hole->device_addr < device_addr + size &&
		    device_addr <= hole->device_addr + hole->size - 1)
			return true;
	return false;
}

/*
 * dma-iommu hands out addresses from 4 GiB down. A slice that grows lies as high below that as the
 * holes and its pages allow, and what is above it is reserved, so that it is used first.
 */
void slice_place(struct borrower_loan *loan)
{
	u64 step = BIT_ULL(chunk_shift_for(loan)), size = loan->slice.range.size, device_addr;

	if (loan->slice.large_pages && size >= WIRE_HUGE_PAGE)
		step = max_t(u64, step, WIRE_HUGE_PAGE);
	device_addr = ALIGN_DOWN(SZ_4G - size, step);
	while (device_addr && meets_hole(&loan->description, device_addr, size))
		device_addr -= step;
	loan->slice.device_addr = device_addr;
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

/*
 * The loans of one link can raise each other's direct interrupts, yet VFIO would see isolation.
 * So a loan's are relayed while user space has it. A resume tells a lender that cannot hear now.
 */
static int relay_for_user(struct borrower_loan *loan, bool user)
{
	struct smartio_error error = {};
	int err;

	if (!loan->msi.changes_over || user == loan->msi.relayed)
		return 0;
	err = READ_ONCE(loan->slice.suspended) || READ_ONCE(loan->slice.fenced) ? -ENOLINK :
	      loan_tell_relay(loan, user, &error);
	if (err && err != -ENOLINK && err != -ENODEV && user) {
		loan_complain(loan, "no isolated interrupts for a user-space driver: %s",
			      smartio_why(&error, err));
		return -EPERM;
	}
	if (err)
		loan_fail(loan);
	WRITE_ONCE(loan->msi.relayed, user);
	return 0;
}

/* Block the loan's DMA until another domain is attached. */
int slice_block(struct borrower_loan *loan)
{
	bool had_routes;
	int err;

	guard(mutex)(&loan->call_lock);
	err = relay_for_user(loan, true);
	if (err)
		return err;

	scoped_guard(mutex, &loan->slice.lock) {
		had_routes = loan->slice.domain && domain_has_routes(loan->slice.domain);
		detach(&loan->slice);
		WRITE_ONCE(loan->slice.user_owned, true);
	}
	if (had_routes)
		ntb_map_flush(loan->core.peer);
	return 0;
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

	/* One loan for each domain, and parked mappings are not put back. */
	if (shadow->loan || shadow->table_used || domain_has_routes(shadow))
		return -EINVAL;
	return 0;
}

/* It may begin and end within a leaf. */
static size_t leaves_size(const struct slice *slice)
{
	return (slice->range.size / TABLE_LEAF_SPAN + 2) * sizeof(phys_addr_t *);
}

static void adopt(struct shadow_domain *shadow, struct borrower_loan *loan)
{
	struct slice *slice = &loan->slice;

	if (!shadow->user)
		memset(shadow->slice_leaves, 0, leaves_size(slice));
	table_drop(shadow, 0, ULONG_MAX);
	shadow->table_used = 0;
	routes_free(shadow);
	shadow->loan = loan;
	shadow->fixed = loan->description.fixed;
	atomic_long_set(&shadow->mapped, 0);
	chunks_set_stating(shadow, !slice->suspended);
	if (!slice->suspended)
		domain_go_live(shadow, slice);
	slice->domain = shadow;
}

/* dma-iommu reads the geometry after the first attach, and VFIO after each. */
static void shape(struct shadow_domain *shadow, struct borrower_loan *loan, bool user)
{
	struct iommu_domain_geometry *geometry = &shadow->domain.geometry;
	struct slice *slice = &loan->slice;
	bool grows = user || slice->grows;

	shadow->user = user;
	shadow->limit = grows ? loan->terms.dma_window : 0;
	shadow->slice_start = user ? 0 : slice->device_addr;
	shadow->slice_end = user ? 0 : slice_end(slice);
	shadow->plain_end = shadow->limit ? 0 : shadow->slice_end;
	shadow->chunk_shift = grows ? chunk_shift_for(loan) : 0;
	geometry->aperture_start = grows ? 0 : shadow->slice_start;
	geometry->aperture_end = !grows ? shadow->slice_end - 1 :
		DMA_BIT_MASK(min_t(u8, loan->description.address_bits, ADDRESS_BITS_MAX));
}

/* Return whether the lender has to map the slice again. */
static bool attach(struct shadow_domain *shadow, struct borrower_loan *loan, bool user)
{
	struct slice *slice = &loan->slice;
	bool was_unmapped;

	guard(mutex)(&slice->lock);
	detach(slice);
	WRITE_ONCE(slice->user_owned, user);
	shape(shadow, loan, user);

	/* The core insists on going back to the default domain, lender or no lender. */
	if (slice->fenced)
		return false;

	was_unmapped = slice->unmapped;
	slice->unmapped = user;
	if (user && !was_unmapped)
		loan_unmap_range(loan, slice->device_addr);
	adopt(shadow, loan);
	return was_unmapped && !user && !slice->suspended;
}

static int slice_attach_dev(ATTACH_DEV_PARAMS(domain, dev))
{
	struct borrower_loan *loan = dma_loan_of(dev);
	struct shadow_domain *shadow = to_shadow(domain);
	bool user = !iommu_is_dma_domain(domain);
	struct smartio_error error = {};
	int err;

	guard(mutex)(&loan->call_lock);
	if (READ_ONCE(loan->slice.domain) == shadow)
		return 0;
	err = (user ? check_user_domain(shadow, loan, dev) : 0) ?: relay_for_user(loan, user);
	if (err)
		return err;

	/* Without the slice's lock, which a fence may want before the reply can come. */
	if (attach(shadow, loan, user) &&
	    loan_map_range(loan, loan->slice.device_addr, &loan->slice.range, &error))
		loan_fail(loan);
	return 0;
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
	kvfree(shadow->slice_leaves);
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

struct iommu_domain *slice_domain_alloc(struct borrower_loan *loan)
{
	struct shadow_domain *shadow = kzalloc(sizeof(*shadow), GFP_KERNEL);

	if (!shadow)
		return ERR_PTR(-ENOMEM);
	shadow->slice_leaves = kvzalloc(leaves_size(&loan->slice), GFP_KERNEL);
	if (!shadow->slice_leaves) {
		kfree(shadow);
		return ERR_PTR(-ENOMEM);
	}

	shadow->parked = true;
	shadow->flushed = true;
	xa_init_flags(&shadow->table, XA_FLAGS_LOCK_IRQ);
	xa_init(&shadow->chunks);
	spin_lock_init(&shadow->route_lock);
	INIT_LIST_HEAD(&shadow->aims);
	shadow->domain.ops = &slice_domain_ops;
	shadow->domain.pgsize_bitmap = PAGE_SIZE;
	shadow->domain.geometry.aperture_end = ULONG_MAX;
	shadow->domain.geometry.force_aperture = true;
	return &shadow->domain;
}
