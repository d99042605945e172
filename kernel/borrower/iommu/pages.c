// SPDX-License-Identifier: GPL-2.0
/*
 * The size of the pages with which a lender maps a kernel driver's slice and chunks.
 *
 * Large ones save its IOTLB and its memory. But the DMA API puts a route among the other mappings,
 * and an IOMMU cannot split a page while a device uses the rest of it. So a loan has large pages
 * if a route is unlikely. Should one come all the same, the loan is suspended once, and resumes
 * with small ones.
 */
#include <linux/module.h>

#include "iommu/domain.h"
#include "iommu/iommu.h"

static int large_pages = -1;
module_param(large_pages, int, 0644);
MODULE_PARM_DESC(large_pages,
		 "Have lenders map DMA with large pages (-1 = unless peer-to-peer DMA is likely, 0 = never, 1 = always)");

/* Of these, only an NVMe drive is known to do it, and its driver loses nothing to a suspension. */
static bool rarely_routes(const struct described_function *function)
{
	u8 class = function->image[PCI_CLASS_REVISION / sizeof(u32)] >> 24;
	u16 vendor = function->image[PCI_VENDOR_ID / sizeof(u32)];

	return class == PCI_BASE_CLASS_STORAGE || class == PCI_BASE_CLASS_SERIAL ||
	       (vendor == PCI_VENDOR_ID_REDHAT_QUMRANET && class != PCI_BASE_CLASS_DISPLAY);
}

void slice_choose_pages(struct borrower_loan *loan)
{
	int wanted = READ_ONCE(large_pages);
	struct shadow_function *function;

	/* Without a time-out, a suspension would end the loan. */
	loan->slice.large_pages = wanted && loan->terms.reconnect_timeout;
	for_each_shadow(function, loan)
		loan->slice.large_pages &= wanted > 0 || rarely_routes(function->described);
}

/* The lender has refused a route for @error. Return whether the loan's next resume will mend that. */
bool slice_shrink_pages(struct borrower_loan *loan, const struct smartio_error *error)
{
	if (smartio_reason(error) != SMARTIO_REASON_ROUTE_UNALIGNED ||
	    READ_ONCE(loan->slice.user_owned))
		return false;
	WRITE_ONCE(loan->slice.large_pages, false);
	WRITE_ONCE(loan->fail_reason, SMARTIO_REASON_NEEDS_SMALL_PAGES);
	return true;
}
