// SPDX-License-Identifier: GPL-2.0
/* A shared drive's worker, which keeps the controller running and its queues as the loans want. */
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "manager/service.h"

/* A fatal status raises no interrupt, and the clients cannot see it. */
#define WATCH_INTERVAL		HZ
#define FAILED_STARTS_MAX	3
#define FAILED_SURVEYS_MAX	3

/* On failure the queues that are left can only be removed by a reset. */
static bool delete_queues(struct manager_loan *loan)
{
	struct controller *controller = &loan->drive->controller;
	u16 id;

	scoped_guard(mutex, &manager_lock)
		loan_silence(loan);

	for (; loan->created; loan->created--) {
		id = loan->queues[(loan->created - 1) / 2].id;
		if (loan->created % 2 ? controller_delete_cq(controller, id) :
					  controller_delete_sq(controller, id)) {
			loan->drive->needs_reset = true;
			return false;
		}
	}
	loan->outdated = false;
	return true;
}

static int create_queues(struct manager_loan *loan)
{
	struct controller *controller = &loan->drive->controller;
	const struct queue_place *place;
	int ret;

	for (; loan->created < 2 * loan->queue_count; loan->created++) {
		place = &loan->queues[loan->created / 2];
		ret = loan->created % 2 ? controller_create_sq(controller, place) :
					    controller_create_cq(controller, place);
		if (ret)
			return ret;
	}
	return 0;
}

static bool has_queues(struct drive *drive)
{
	struct manager_loan *loan;

	guard(spinlock)(&loans_lock);
	list_for_each_entry(loan, &manager_loans, node)
		if (loan->drive == drive && loan->created)
			return true;
	return false;
}

static void start_loan(struct manager_loan *loan)
{
	int ret;

	/* A client with a narrower path holds up the others for one reset. */
	if (!drive_follows_path(loan->drive, !has_queues(loan->drive))) {
		loan->drive->needs_reset = true;
		return;
	}

	ret = create_queues(loan);
	if (ret) {
		pci_warn(loan->drive->share->pdev, "cannot create a queue for %s (result %d)\n",
			 loan->core.name, ret);
		loan->drive->needs_reset = ret < 0;
	}

	guard(mutex)(&manager_lock);
	if (ret > 0 || (ret && ++loan->failed_starts == FAILED_STARTS_MAX))
		loan_condemn(loan, SMARTIO_REASON_QUEUES_REFUSED);
	else if (!ret && loan_let_ring(loan))
		loan_condemn(loan, SMARTIO_REASON_LENDER_OUT_OF_MEMORY);
}

static int reset_controller(struct drive *drive, struct smartio_error *error)
{
	struct controller *controller = &drive->controller;

	if (!controller_restart(controller, error))
		return 0;
	pci_warn(drive->share->pdev, "%s; resetting the function\n", smartio_why(error, -EIO));
	return smartio_share_reset(drive->share, error) ?: controller_restart(controller, error);
}

/*
 * Clients repeat their commands once they hear that their queues have stopped.
 * So they hear it only when the first copies can no longer be carried out.
 */
static void recover(struct drive *drive)
{
	bool lost_power = smartio_share_lost_power(drive->share);
	struct pci_dev *pdev = drive->share->pdev;
	struct smartio_error error = {};
	struct manager_loan *loan;

	pci_warn(pdev, "resetting the shared controller (status %#x)\n",
		 readl(drive->controller.admin.regs + NVME_REG_CSTS));
	scoped_guard(mutex, &manager_lock)
		list_for_each_entry(loan, &manager_loans, node)
			if (loan->drive == drive)
				loan_silence(loan);

	drive->needs_reset = false;
	drive->needs_survey = true;
	drive->events = EVENTS_UNASKED;
	forward_abort(drive);
	drive->failed = reset_controller(drive, &error);
	if (drive->failed) {
		pci_clear_master(pdev);
		pci_err(pdev, "quarantined: %s\n", smartio_why(&error, -EIO));
	}
	smartio_share_recovered(drive->share, smartio_explain(&error, drive->failed ? -EIO : 0));

	guard(mutex)(&manager_lock);
	list_for_each_entry(loan, &manager_loans, node) {
		if (loan->drive != drive)
			continue;
		loan->created = 0;
		loan->outdated = false;
		if (lost_power && loan->has_run)
			loan_condemn(loan, SMARTIO_REASON_POWER_LOST);
		else if (drive->failed)
			loan_condemn(loan, SMARTIO_REASON_RESET_FATAL);
		else
			loan_stopped(loan);
	}
}

/* Keep one request for an event with the drive. Any event may be about its namespaces. */
static void watch_events(struct drive *drive)
{
	struct controller *controller = &drive->controller;
	int ret;

	if (drive->events == EVENTS_UNASKED) {
		ret = drive->identity.reports_namespaces ? controller_enable_events(controller) :
							   NVME_SC_INVALID_FIELD;
	} else if (drive->events == EVENTS_ASKED &&
		   smartio_admin_is_done(&controller->admin, ADMIN_SLOT_EVENT)) {
		/* The drive reports no further change until that log has been read. */
		ret = controller->admin.slots[ADMIN_SLOT_EVENT].status ?:
		      min(smartio_admin_get_log(&controller->admin, NVME_LOG_CHANGED_NS,
						NVME_IDENTIFY_DATA_SIZE), 0);
		drive->needs_survey = true;
	} else {
		return;
	}

	drive->events = ret ? EVENTS_NONE : EVENTS_ASKED;
	if (!ret)
		controller_ask_for_event(controller);
	else if (ret < 0 && ++drive->failed_surveys < FAILED_SURVEYS_MAX)
		drive->needs_reset = true;
}

/*
 * After a failure it stays due, for the worker's next rounds. If all fail after a format, no disk
 * is better than one with the wrong size of blocks.
 */
static void survey_namespaces(struct drive *drive)
{
	struct survey *survey __free(kvfree) = kvmalloc(sizeof(*survey), GFP_KERNEL);
	int ret;

	if (!survey)
		return;
	ret = identify_namespaces(&drive->controller, &drive->identity, survey);
	if (ret) {
		pci_warn(drive->share->pdev, "cannot read its namespaces (result %d)\n", ret);
		drive->needs_survey = ++drive->failed_surveys < FAILED_SURVEYS_MAX;
		drive->needs_reset = ret < 0 && drive->needs_survey;
		if (drive->needs_survey || !drive->forward.halts_io)
			return;
		survey->count = 0;
	} else {
		drive->needs_survey = false;
		drive->failed_surveys = 0;
	}

	guard(mutex)(&manager_lock);
	drive_adopt_survey(drive, survey);
	if (drive->changed)
		drive_compare_wwids(drive);
}

/* A client that loses something may be hung. So it loses its queues too, until it has heard. */
static void tell_changes(struct drive *drive)
{
	struct manager_loan *loan;

	guard(mutex)(&manager_lock);
	if (!drive->changed)
		return;
	drive->changed = false;
	list_for_each_entry(loan, &manager_loans, node)
		if (loan->drive == drive && loan_tell_namespaces(loan, false) && loan->created)
			loan->outdated = true;
}

static void tend_controller(struct drive *drive)
{
	const struct forward *forward = &drive->forward;

	forward_poll(drive);
	do {
		if (drive->needs_reset || !smartio_admin_is_ready(&drive->controller.admin))
			recover(drive);
		if (drive->failed || (forward->state == FORWARD_RUNNING && forward->halts_io))
			return;
		watch_events(drive);
		if (drive->needs_survey && !drive->needs_reset)
			survey_namespaces(drive);
	} while (drive->needs_reset);
}

enum task {
	TASK_NONE,	/* and no loan either */
	TASK_WATCH,
	TASK_START,
	TASK_STOP,
	TASK_END,
};

/* The most urgent one. */
static enum task choose_task(struct drive *drive, struct manager_loan **whose)
{
	enum task task, best = TASK_NONE;
	struct manager_loan *loan;

	guard(spinlock)(&loans_lock);
	list_for_each_entry(loan, &manager_loans, node) {
		if (loan->end_reason)
			task = TASK_END;
		else if (loan->detached && !loan->idle)
			task = TASK_STOP;
		else if (loan->drive == drive && (loan->outdated || drive->forward.halts_io))
			task = loan->created ? TASK_STOP : TASK_WATCH;
		else if (loan->wants_queues != loan->running)
			task = loan->running ? TASK_STOP : TASK_START;
		else
			task = TASK_WATCH;
		if (loan->drive == drive && task > best) {
			best = task;
			*whose = loan;
		}
	}
	return best;
}

static void do_tasks(struct drive *drive)
{
	struct manager_loan *loan;
	enum task task;

	if (xchg(&drive->revive, false) && drive->failed)
		recover(drive);

	do {
		if (!drive->failed)
			tend_controller(drive);
		tell_changes(drive);

		task = choose_task(drive, &loan);
		if (task == TASK_START)
			start_loan(loan);
		if (task < TASK_STOP || !delete_queues(loan))
			continue;

		guard(mutex)(&manager_lock);
		if (task == TASK_END)
			loan_end(loan);
		else
			loan_stopped(loan);
	} while (task > TASK_WATCH || forward_advance(drive));

	if (task == TASK_WATCH || drive->forward.state)
		queue_delayed_work(share_wq, &drive->work, WATCH_INTERVAL);
}

/* Reclaim could wait for a local client's I/O, which may be waiting for this. */
void drive_work(struct work_struct *work)
{
	unsigned int flags = memalloc_noio_save();

	do_tasks(container_of(work, struct drive, work.work));
	memalloc_noio_restore(flags);
}
