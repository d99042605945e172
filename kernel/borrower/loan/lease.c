// SPDX-License-Identifier: GPL-2.0
/*
 * A lease ties loans, and places in queues, to a netlink socket. Its ticket
 * names it, and is its place in the lenders' queues; see lender/offer/queue.c.
 * borrower_lock covers all that is here.
 */
#include <linux/module.h>
#include <linux/netlink.h>
#include <linux/slab.h>
#include <net/sock.h>

#include "loan/life.h"

struct lease {
	struct list_head node;		/* in leases, until it ends */
	u64 ticket;
	struct sock *sk;
	struct recall *recall;		/* its loans that are to be unmounted, once it ends */
	struct work_struct work;	/* finishes it once its socket is closed */
};

static LIST_HEAD(leases);

static struct lease *find_lease(u64 ticket)
{
	struct lease *lease;

	lockdep_assert_held(&borrower_lock);
	list_for_each_entry(lease, &leases, node)
		if (lease->ticket == ticket)
			return lease;
	return NULL;
}

int lease_check(u64 ticket, struct smartio_error *error)
{
	return find_lease(ticket) ? 0 : smartio_fail(error, -ESRCH, LEASE_ENDED);
}

static void leave_queues(struct ntb_map_peer *peer, u64 ticket)
{
	struct wire_place body = { .ticket = cpu_to_le64(ticket), .kind = WIRE_PLACE_NONE_AT_ALL };

	ntb_map_send(peer, WIRE_SERVICE_LENDER, WIRE_PLACE, &body, sizeof(body));
}

int lease_place(u64 ticket, struct ntb_map_peer *peer, u64 address, enum wire_place_kind kind,
		struct smartio_error *error)
{
	struct wire_place body = {
		.ticket = cpu_to_le64(ticket),
		.address = cpu_to_le64(address),
		.kind = kind,
	};
	int err;

	scoped_guard(mutex, &borrower_lock)
		err = lease_check(ticket, error);
	if (err)
		return err;
	err = ntb_map_call(peer, WIRE_SERVICE_LENDER, WIRE_PLACE, &body, sizeof(body), error);

	/* The lease's end may have reached the lender first. */
	guard(mutex)(&borrower_lock);
	if (!find_lease(ticket))
		leave_queues(peer, ticket);
	return err;
}

static bool is_first_offer_of_peer(const struct catalog_entry *entry)
{
	const struct catalog_entry *other;

	list_for_each_entry(other, &borrower_catalog, node)
		if (other->offered && other->peer == entry->peer)
			return other == entry;
	return false;
}

/* Without memory the loans end all the same. */
static void begin_end(struct lease *lease, bool unmounted)
{
	struct catalog_entry *entry;
	struct borrower_loan *loan;

	lockdep_assert_held(&borrower_lock);
	list_del(&lease->node);
	list_for_each_entry(entry, &borrower_catalog, node)
		if (entry->offered && entry->peer && is_first_offer_of_peer(entry))
			leave_queues(entry->peer, lease->ticket);

	lease->recall = unmounted ? NULL : recall_alloc();
	for_each_loan(loan) {
		if (loan->terms.lease != lease->ticket || loan_state(loan) >= LOAN_RETURNING)
			continue;
		if (lease->recall && loan->since)
			recall_add_loan(lease->recall, loan);
		else
			loan_end(loan, WIRE_OUTCOME_RETURNED);
	}
}

/* Trade a reference to one of the lease's loans, or NULL, for one to the next. */
static struct borrower_loan *next_loan(u64 ticket, struct borrower_loan *previous)
{
	u64 id = previous ? previous->core.id : 0;
	struct borrower_loan *loan;

	if (previous)
		loan_put(previous);

	guard(mutex)(&borrower_lock);
	for_each_loan(loan)
		if (loan->terms.lease == ticket && loan->core.id > id)
			return loan_get(loan);
	return NULL;
}

/* Others are waiting for the devices, so no driver may keep one. */
static void finish_end(struct lease *lease)
{
	struct borrower_loan *loan = NULL;
	long left = LOAN_GRACE;

	if (lease->recall)
		recall_run(lease->recall, WIRE_OUTCOME_RETURNED);
	while ((loan = next_loan(lease->ticket, loan)))
		left = loan_insist(loan, left, SMARTIO_REASON_LEASE_OVERSTAYED);
	sock_put(lease->sk);
	kfree(lease);

	/* The module's exit waits for its workers, of which this is one. */
	module_put(THIS_MODULE);
}

static void lease_work(struct work_struct *work)
{
	finish_end(container_of(work, struct lease, work));
}

/* It comes after @ticket, and gets one. @sk is sending, so it cannot be closed meanwhile. */
int lease_add(struct sock *sk, u64 *ticket)
{
	struct lease *lease = kzalloc(sizeof(*lease), GFP_KERNEL);

	if (!lease)
		return -ENOMEM;
	if (!try_module_get(THIS_MODULE)) {
		kfree(lease);
		return -ENODEV;
	}
	sock_hold(sk);
	lease->sk = sk;
	INIT_WORK(&lease->work, lease_work);

	guard(mutex)(&borrower_lock);
	borrower_last_ticket = wire_ticket_follow(borrower_last_ticket, *ticket);
	lease->ticket = ++borrower_last_ticket;
	list_add_tail(&lease->node, &leases);
	*ticket = lease->ticket;
	return 0;
}

/* End a lease, and wait until its devices can be borrowed again. */
int lease_del(u64 ticket, bool unmounted, struct smartio_error *error)
{
	struct borrower_loan *loan = NULL;
	struct lease *lease;
	int err = 0;

	scoped_guard(mutex, &borrower_lock) {
		lease = find_lease(ticket);
		if (!lease)
			return lease_check(ticket, error);
		begin_end(lease, unmounted);
	}
	finish_end(lease);

	while ((loan = next_loan(ticket, loan))) {
		struct smartio_error cause;
		int ret = loan_wait_for_return(loan, true, &cause);

		if (ret && err >= 0) {
			err = ret;
			*error = cause;
		}
	}
	return err;
}

/*
 * Generic netlink's per-socket data is not exported to modules. The event names
 * a port, which a new socket may have taken already, so look for dead sockets.
 */
static int socket_closed(struct notifier_block *nb, unsigned long event, void *data)
{
	const struct netlink_notify *notify = data;
	struct lease *lease, *next;

	if (event != NETLINK_URELEASE || notify->protocol != NETLINK_GENERIC)
		return NOTIFY_DONE;

	guard(mutex)(&borrower_lock);
	list_for_each_entry_safe(lease, next, &leases, node) {
		if (!sock_flag(lease->sk, SOCK_DEAD))
			continue;
		begin_end(lease, false);
		queue_work(borrower_command_wq, &lease->work);
	}
	return NOTIFY_DONE;
}

static struct notifier_block socket_notifier = {
	.notifier_call = socket_closed,
};

int lease_init(void)
{
	return netlink_register_notifier(&socket_notifier);
}

void lease_exit(void)
{
	netlink_unregister_notifier(&socket_notifier);
}
