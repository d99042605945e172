// SPDX-License-Identifier: GPL-2.0
/* What all else rests on: the list of loans, its lock, and the loans' references. */
#include <linux/slab.h>

#include "loan/loan.h"

/* Loans and commands can wait for ever, and must not crowd out each other or a fence. */
struct workqueue_struct *borrower_wq;
struct workqueue_struct *borrower_urgent_wq;
struct workqueue_struct *borrower_command_wq;

DEFINE_MUTEX(borrower_lock);
DECLARE_WAIT_QUEUE_HEAD(borrower_wait);
LIST_HEAD(borrower_loans);

struct borrower_loan *loan_get(struct borrower_loan *loan)
{
	kref_get(&loan->ref);
	return loan;
}

static void loan_release(struct kref *ref)
{
	struct borrower_loan *loan = container_of(ref, struct borrower_loan, ref);

	description_free(&loan->description);
	kfree(loan->functions);
	ntb_map_peer_put(loan->core.peer);
	mutex_destroy(&loan->slice.lock);
	kfree(loan);
}

void loan_put(struct borrower_loan *loan)
{
	kref_put(&loan->ref, loan_release);
}

/* A config access or a change of mappings got no answer. Works in any context. */
void loan_fail(struct borrower_loan *loan)
{
	if (!xchg(&loan->dead, true))
		queue_work(borrower_urgent_wq, &loan->fail_work);
}

/* Have the lender map a range of this node's window at a device address. */
int loan_map_range(struct borrower_loan *loan, u64 device_addr, const struct ntb_map_range *range,
		   struct smartio_error *error)
{
	struct wire_map body = {
		.loan = cpu_to_le64(loan->core.id),
		.device_addr = cpu_to_le64(device_addr),
		.window_offset = cpu_to_le64(range->window_offset),
		.size = cpu_to_le64(range->size),
	};

	return ntb_map_call(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_MAP, &body, sizeof(body),
			    error);
}

/* There is no need to wait, since nothing is mapped in it on this node. */
void loan_unmap_range(struct borrower_loan *loan, u64 device_addr)
{
	struct wire_map body = {
		.loan = cpu_to_le64(loan->core.id),
		.device_addr = cpu_to_le64(device_addr),
	};

	ntb_map_send(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_UNMAP, &body, sizeof(body));
}
