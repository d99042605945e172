// SPDX-License-Identifier: GPL-2.0
/* Cleaning that a reset does not do. What that means for a drive is smartio_nvme_admin's matter. */
#include "offer/function.h"

/* This leaves the functions and their drivers alone. */
int lender_erase_check(struct lender_offer *offer, struct smartio_error *error)
{
	struct lender_function *function;

	for_each_function(function, offer)
		if (smartio_is_drive(function->pdev))
			return 0;
	return smartio_fail(error, -EINVAL, NOT_A_DRIVE);
}

static int run(struct lender_function *function, enum smartio_drive_job job, const bool *stop,
	       struct smartio_error *error)
{
	struct iommu_group *group = lender_has_group(function->offer) ?
				    iommu_group_get(&function->pdev->dev) : NULL;
	int err = smartio_drive_run(function->pdev, group, job, stop, error);

	iommu_group_put(group);
	return err;
}

/* Erase the offer's drives, or rehearse that, and leave them reset. */
int lender_erase(struct lender_offer *offer, enum smartio_drive_job job,
		 struct smartio_error *error)
{
	struct lender_function *function;
	struct smartio_error ignored;
	int err;

	for_each_function(function, offer) {
		if (!smartio_is_drive(function->pdev))
			continue;
		err = run(function, job, &offer->unbinding, error);
		if (err) {
			lender_reset_offer(offer, NULL, &ignored);
			return smartio_wrap(error, err, NOT_ERASABLE, pci_name(function->pdev));
		}
	}
	return lender_reset_offer(offer, NULL, error);
}

/* Have the drives write their caches back. A borrower that was cut off could not. */
void lender_drives_shut_down(struct lender_offer *offer)
{
	struct lender_function *function;
	struct smartio_error error = {};

	for_each_function(function, offer)
		if (smartio_is_drive(function->pdev) &&
		    run(function, SMARTIO_DRIVE_SHUT_DOWN, NULL, &error))
			pci_warn(function->pdev, "cannot be shut down: %s\n",
				 smartio_why(&error, -EIO));
}
