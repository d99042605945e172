// SPDX-License-Identifier: GPL-2.0
/*
 * Ending loans that no process is there to end: their lender asks for them, or
 * their lease's holder has died. A driver drops what is cached for a disk as it
 * lets go, and only user space can unmount, so a helper program does that first.
 *
 * The helper may take as long as the data needs. The lender can cut that short.
 */
#include <linux/slab.h>
#include <smartio/helper.h>

#include "loan/life.h"

#define HELPER_ARGS	2	/* before the devices */

static char helper[SMARTIO_HELPER_SIZE];
module_param_string(helper, helper, sizeof(helper), 0644);
MODULE_PARM_DESC(helper, "Path of smartio-borrow, which unmounts a device before it goes (default: in /usr/local/bin or /usr/bin)");

struct recalled {
	struct borrower_loan *loan;		/* with a reference */
	char name[SMARTIO_DISK_PATH_SIZE];	/* as smartio-borrow knows it */
};

/* Devices that go together, so that a volume which spans them can be taken down. */
struct recall {
	struct work_struct work;
	char **argv;
	unsigned int count;
	struct recalled devices[];
};

/* With room for every device that this node has while borrower_lock stays held. */
struct recall *recall_alloc(void)
{
	size_t room = list_count_nodes(&borrower_catalog);
	struct recall *recall = kvzalloc(struct_size(recall, devices, room), GFP_KERNEL);

	lockdep_assert_held(&borrower_lock);
	if (!recall)
		return NULL;
	recall->argv = kvcalloc(HELPER_ARGS + room + 1, sizeof(*recall->argv), GFP_KERNEL);
	if (recall->argv)
		return recall;
	kvfree(recall);
	return NULL;
}

static void recall_free(struct recall *recall)
{
	kvfree(recall->argv);
	kvfree(recall);
}

/* Its devices must have appeared, which gives it a line in the catalog. */
void recall_add_loan(struct recall *recall, struct borrower_loan *loan)
{
	struct recalled *device = &recall->devices[recall->count];
	char text[SMARTIO_ADDRESS_SIZE];

	loan->core.recalled = true;
	device->loan = loan_get(loan);
	strscpy(device->name, loan_local_name(loan, loan->terms.address, text));
	recall->argv[HELPER_ARGS + recall->count++] = device->name;
}

static void unmount(struct recall *recall)
{
	char *sync_argv[2] = {};
	int ret;

	recall->argv[1] = "unmount";
	ret = smartio_run_helper(helper, "smartio-borrow", recall->argv);

	/* With status 1 it has synced what it could not unmount, and has said why. */
	if (!ret || ret == 1 << 8)
		return;
	pr_err(KBUILD_MODNAME ": smartio-borrow has not unmounted %s (result %d); install it, or set the helper parameter. Syncing all file systems\n",
	       recall->devices[0].name, ret);
	smartio_run_program("/bin/sync", sync_argv);
}

/*
 * Unmount, end the loans, and free @recall. No driver is cut off here: a guest
 * needs time to let go, and the lender decides how much it gets.
 */
void recall_run(struct recall *recall, enum wire_outcome outcome)
{
	struct recalled *device, *end = recall->devices + recall->count;

	if (recall->count)
		unmount(recall);

	for (device = recall->devices; device < end; device++) {
		loan_await_calm(device->loan);
		scoped_guard(mutex, &borrower_lock)
			loan_end(device->loan, outcome);
		loan_put(device->loan);
	}
	recall_free(recall);
}

static void recall_work(struct work_struct *work)
{
	recall_run(container_of(work, struct recall, work), WIRE_OUTCOME_RECALLED);
}

/* A NULL @peer is this node, and zero all its loans. Each is recalled once, however often asked. */
int recall_receive(struct ntb_map_peer *peer, u64 id)
{
	struct recall *recall = recall_alloc();
	struct borrower_loan *loan;

	if (!recall)
		return -ENOMEM;

	for_each_loan(loan) {
		if (!smartio_loan_is_with(&loan->core, peer) || (id && loan->core.id != id) ||
		    loan->core.recalled || loan_state(loan) >= LOAN_RETURNING)
			continue;
		if (loan->since)
			recall_add_loan(recall, loan);
		else
			loan_end(loan, WIRE_OUTCOME_RECALLED);
	}

	INIT_WORK(&recall->work, recall_work);
	if (recall->count)
		queue_work(borrower_command_wq, &recall->work);
	else
		recall_free(recall);
	return 0;
}

/* For what this node shares with itself. */
void smartio_recall_own(u64 id)
{
	guard(mutex)(&borrower_lock);
	recall_receive(NULL, id);
}
EXPORT_SYMBOL_NS_GPL(smartio_recall_own, SMARTIO_NS);
