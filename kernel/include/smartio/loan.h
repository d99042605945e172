/* SPDX-License-Identifier: GPL-2.0 */
/* A loan is one node's use of an offer, alone or shared. Each end embeds this. */
#ifndef SMARTIO_LOAN_H
#define SMARTIO_LOAN_H

#include <linux/rculist.h>
#include <smartio/loan_state.h>
#include <smartio/ntb_map.h>

/* Under the lock of the lender or of the borrower, whichever end it is. */
struct smartio_loan {
	struct list_head node;		/* in its offer's list, or in the borrower's */
	struct list_head session_node;	/* RCU */
	struct rcu_head rcu;
	struct ntb_map_peer *peer;	/* NULL if a node shares a drive with itself */
	char name[WIRE_NAME_SIZE];	/* of the other end */
	/* The borrower numbers its loans, and uses no number twice */
	u64 id;
	time64_t began;
	bool shared;
	unsigned int queues;		/* that its manager has granted, if it is shared */
	enum smartio_loan_state state;
	bool recalled;			/* its disks are to be unmounted, and it returned */
	enum smartio_reason suspend_reason;
	unsigned int reconnect_timeout;	/* in seconds; zero until the borrower has it working */
	unsigned long deadline;		/* in jiffies, while it is suspended or its peer silent */
};

/* How often a module looks at its loans' deadlines, while there is one. */
#define SMARTIO_DEADLINE_TICK	(HZ / 4)
/* The least time that a loan gets to come back from a reset, which is no outage. */
#define SMARTIO_RESET_SECONDS	60U

/* Its owner puts the peer in the end. */
static inline void smartio_loan_init(struct smartio_loan *loan, struct ntb_map_peer *peer, u64 id)
{
	loan->id = id;
	loan->began = ktime_get_real_seconds();
	loan->peer = peer ? ntb_map_peer_get(peer) : NULL;
	if (peer)
		strscpy(loan->name, peer->name);
	else
		ntb_map_name_copy(loan->name);
}

/* Hand the loan to its session. @end is the service that receives for it on this node. */
static inline void smartio_loan_link(struct smartio_loan *loan, u8 end, struct list_head *list)
{
	list_add_tail(&loan->node, list);
	if (!loan->peer)
		return;
	list_add_tail_rcu(&loan->session_node, &loan->peer->session->loans[end]);
	atomic_inc(&loan->peer->loans);
}

/* Give a suspended loan another peer of its session. */
static inline void smartio_loan_move(struct smartio_loan *loan, struct ntb_map_peer *peer)
{
	struct ntb_map_peer *old = loan->peer;

	atomic_inc(&peer->loans);
	WRITE_ONCE(loan->peer, ntb_map_peer_get(peer));
	atomic_dec(&old->loans);
	ntb_map_peer_put(old);
}

/* Whether it may yet resume. Only a shared loan can do so over another link. May sleep. */
static inline bool smartio_loan_has_way_back(struct smartio_loan *loan)
{
	struct ntb_map_peer *other;

	if (!ntb_map_peer_is_gone(loan->peer))
		return true;
	other = loan->shared ? ntb_map_peer_best(loan->peer) : NULL;
	ntb_map_peer_put(other);
	return other;
}

/* An outage counts from its start, whatever else fails before it is over. */
static inline void smartio_loan_start_clock(struct smartio_loan *loan, unsigned int seconds)
{
	if (!loan->deadline)
		loan->deadline = (jiffies + (unsigned long)seconds * HZ) | 1;
}

/* Stop the clock if nothing is amiss, and return whether it still runs. */
static inline bool smartio_loan_check_clock(struct smartio_loan *loan)
{
	if (loan->deadline && (loan->state >= LOAN_LOST ||
			       (loan->state != LOAN_SUSPENDED && ntb_map_peer_answers(loan->peer))))
		loan->deadline = 0;
	return loan->deadline;
}

static inline void smartio_loan_unlink(struct smartio_loan *loan)
{
	list_del(&loan->node);
	if (loan->peer)
		list_del_rcu(&loan->session_node);
}

/* Whether its other end is @peer's node in that boot, by any link. NULL is this node. */
static inline bool smartio_loan_is_with(const struct smartio_loan *loan, struct ntb_map_peer *peer)
{
	return loan->peer && peer ? loan->peer->session == peer->session : loan->peer == peer;
}

/* Under that end's lock, or RCU. */
static inline struct smartio_loan *smartio_loan_find(struct ntb_map_session *session, u8 end,
						     u64 id)
{
	struct smartio_loan *loan;

	list_for_each_entry_rcu(loan, &session->loans[end], session_node, true)
		if (loan->id == id)
			return loan;
	return NULL;
}

/* The only way to change the state. Return false, and do nothing, if there is no such step. */
static inline bool smartio_loan_advance(struct smartio_loan *loan, enum smartio_loan_state state)
{
	if (!smartio_loan_may_go(loan->state, state))
		return false;
	if (loan->peer && loan->state < LOAN_LOST && state >= LOAN_LOST)
		atomic_dec(&loan->peer->loans);
	smp_store_release(&loan->state, state); /* pairs with smartio_loan_state() */
	return true;
}

static inline enum smartio_loan_state smartio_loan_state(const struct smartio_loan *loan)
{
	return smp_load_acquire(&loan->state); /* pairs with smartio_loan_advance() */
}

#endif /* SMARTIO_LOAN_H */
