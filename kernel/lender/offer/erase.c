// SPDX-License-Identifier: GPL-2.0
/* What is done to drives between their users. How is smartio_nvme_admin's matter. */
#include "offer/function.h"
#include "offer/state.h"

/* This leaves the functions and their drivers alone. */
int lender_erase_check(struct lender_offer *offer, struct smartio_error *error)
{
	struct lender_function *function;

	for_each_function(function, offer)
		if (smartio_is_drive(function->pdev))
			return 0;
	return smartio_fail(error, -EINVAL, NOT_A_DRIVE);
}

static int run(struct lender_function *function, const struct smartio_drive_task *task,
	       struct smartio_error *error)
{
	struct iommu_group *group = lender_has_group(function->offer) ?
				    iommu_group_get(&function->pdev->dev) : NULL;
	int err = smartio_drive_run(function->pdev, group, task, error);

	iommu_group_put(group);
	return err;
}

/* Erase the offer's drives, or rehearse that, and leave them reset. */
int lender_erase(struct lender_offer *offer, enum smartio_drive_job job,
		 struct smartio_error *error)
{
	const struct smartio_drive_task task = { .job = job, .cancel = &offer->unbinding };
	struct lender_function *function;
	struct smartio_error ignored;
	int err;

	for_each_function(function, offer) {
		if (!smartio_is_drive(function->pdev))
			continue;
		err = run(function, &task, error);
		if (err) {
			lender_reset_offer(offer, NULL, &ignored);
			return smartio_wrap(error, err, NOT_ERASABLE, pci_name(function->pdev));
		}
	}
	return lender_reset_offer(offer, NULL, error);
}

void lender_inspection_end(struct lender_offer *offer, int result)
{
	lockdep_assert_held(&lender_lock);
	if (!offer->inspection)
		return;
	offer->inspection->result = result;
	offer->inspection = NULL;
	lender_wake();
}

/* From the offer's worker. Drops lender_lock meanwhile. */
void lender_inspect(struct lender_offer *offer)
{
	struct lender_inspection *inspection = offer->inspection;
	const struct smartio_drive_task task = {
		.job = SMARTIO_DRIVE_READ_HEALTH,
		.cancel = &offer->unbinding,
		.health = inspection->health,
	};
	struct smartio_error ignored;
	bool clean;
	int err;

	mutex_unlock(&lender_lock);
	err = run(inspection->function, &task, inspection->error);
	clean = !lender_reset_offer(offer, NULL, &ignored);
	mutex_lock(&lender_lock);
	if (!clean && offer->state == OFFER_FREE && !offer->withdrawn)
		lender_offer_set_state(offer, OFFER_CLEANING);
	lender_inspection_end(offer, err);
}

/* Have the drives write their caches back. A borrower that was cut off could not. */
void lender_drives_shut_down(struct lender_offer *offer)
{
	const struct smartio_drive_task task = { .job = SMARTIO_DRIVE_SHUT_DOWN };
	struct lender_function *function;
	struct smartio_error error = {};

	for_each_function(function, offer)
		if (smartio_is_drive(function->pdev) && run(function, &task, &error))
			pci_warn(function->pdev, "cannot be shut down: %s\n",
				 smartio_why(&error, -EIO));
}
