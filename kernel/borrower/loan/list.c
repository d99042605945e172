// SPDX-License-Identifier: GPL-2.0
/* What all else rests on: the list of loans, its lock, and the loans' references. */
#include <linux/slab.h>

#include "loan/loan.h"

#define POLL_FIRST	(HZ / 50)
#define POLL_LAST	(HZ / 4)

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
	mutex_destroy(&loan->call_lock);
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

/* The last step of a set-up or a resume. Before the first, an outage ends the loan. */
int loan_tell_timeout(struct borrower_loan *loan, struct smartio_error *error)
{
	struct wire_timeout body = {
		.loan = cpu_to_le64(loan->core.id),
		.seconds = cpu_to_le32(loan->terms.reconnect_timeout),
	};

	if (!loan->core.peer)
		return 0;
	return ntb_map_call(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_TIMEOUT, &body, sizeof(body),
			    error);
}

/* Wait within an attempt to resume. Return -ENOLINK as soon as that is void. */
int loan_pause(struct borrower_loan *loan, long timeout)
{
	wait_event_idle_timeout(borrower_wait, loan_attempt_is_void(loan), timeout);
	return loan_attempt_is_void(loan) ? -ENOLINK : 0;
}

/* Repeat a step of an attempt to resume while it gives -EAGAIN, ever less often. */
int loan_poll(struct borrower_loan *loan,
	      int (*step)(struct borrower_loan *loan, struct smartio_error *error),
	      struct smartio_error *error)
{
	unsigned long began = jiffies;
	int err;

	while ((err = step(loan, error)) == -EAGAIN)
		if (loan_pause(loan, clamp_t(long, (jiffies - began) / 8, POLL_FIRST, POLL_LAST)))
			return -ENOLINK;
	return err;
}
