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
	bool shared;
	enum smartio_loan_state state;
};

/* Its owner puts the peer in the end. */
static inline void smartio_loan_init(struct smartio_loan *loan, struct ntb_map_peer *peer, u64 id)
{
	loan->id = id;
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
	if (loan->peer)
		list_add_tail_rcu(&loan->session_node, &loan->peer->session->loans[end]);
}

static inline void smartio_loan_unlink(struct smartio_loan *loan)
{
	list_del(&loan->node);
	if (loan->peer)
		list_del_rcu(&loan->session_node);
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
	smp_store_release(&loan->state, state); /* pairs with smartio_loan_state() */
	return true;
}

static inline enum smartio_loan_state smartio_loan_state(const struct smartio_loan *loan)
{
	return smp_load_acquire(&loan->state); /* pairs with smartio_loan_advance() */
}

#endif /* SMARTIO_LOAN_H */
