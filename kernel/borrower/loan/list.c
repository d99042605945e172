// SPDX-License-Identifier: GPL-2.0
/* What all else rests on: the list of loans, its lock, and the loans' references. */
#include <linux/slab.h>

#include "loan/loan.h"

#define HALT_TIMEOUT_MS	1000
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

/* Have the lender take bus mastering from the device, and refuse its driver. Any context. */
int loan_stop_device(struct borrower_loan *loan, unsigned int timeout_ms)
{
	u64 answer;

	return ntb_map_ask(loan->core.peer, WIRE_SERVICE_LENDER, loan->core.id, WIRE_ACCESS_STOP,
			   timeout_ms, &answer);
}

/*
 * The lender's mappings are not as the driver believes. The device would lose data to that and
 * still report success, so it is stopped here and now, and then suspended. Works in any context,
 * and returns false if it could not be stopped.
 */
bool loan_halt(struct borrower_loan *loan)
{
	struct ntb_map_peer *peer = loan->core.peer;
	bool stopped = (ntb_map_peer_answers(peer) && !loan_stop_device(loan, HALT_TIMEOUT_MS)) ||
		       ntb_map_peer_halt(peer);

	loan_fail(loan);
	return stopped;
}

/* Whether a mapping that has failed so is left for the loan's resume to make. */
bool loan_put_off(struct borrower_loan *loan, int err)
{
	return (err == -ENOLINK || err == -ETIMEDOUT || err == -EAGAIN || err == -EDEADLK) &&
	       READ_ONCE(loan->core.reconnect_timeout) && loan_halt(loan);
}

int loan_tell_relay(struct borrower_loan *loan, bool relayed, struct smartio_error *error)
{
	struct wire_relay body = {
		.loan = cpu_to_le64(loan->core.id),
		.flags = relayed ? WIRE_BORROW_RELAYED : 0,
	};

	lockdep_assert_held(&loan->call_lock);
	return ntb_map_call(loan->core.peer, WIRE_SERVICE_LENDER, WIRE_RELAY, &body, sizeof(body),
			    error);
}

/* A route may come to lie anywhere among a driver's mappings, if there can be any. */
static u8 page_flags(const struct borrower_loan *loan, const struct ntb_map_range *range)
{
	if (!loan->description.fixed && !loan->core.peer->physical &&
	    (READ_ONCE(loan->slice.user_owned) || !READ_ONCE(loan->slice.large_pages)))
		return WIRE_MAP_SMALL_PAGES;
	return range->size >= WIRE_HUGE_PAGE ? WIRE_MAP_HUGE_PAGES : 0;
}

struct wire_map loan_describe_range(struct borrower_loan *loan, u64 device_addr,
				    const struct ntb_map_range *range)
{
	return (struct wire_map) {
		.loan = cpu_to_le64(loan->core.id),
		.device_addr = cpu_to_le64(device_addr),
		.window_offset = cpu_to_le64(range->window_offset),
		.size = cpu_to_le64(range->size),
		.flags = page_flags(loan, range),
	};
}

/* Have the lender map a range of this node's window at a device address. */
int loan_map_range(struct borrower_loan *loan, u64 device_addr, const struct ntb_map_range *range,
		   struct smartio_error *error)
{
	struct wire_map body = loan_describe_range(loan, device_addr, range);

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
