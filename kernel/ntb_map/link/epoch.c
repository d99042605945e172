// SPDX-License-Identifier: GPL-2.0
/* What all else rests on: the list of links, and ending an epoch. */
#include <linux/export.h>

#include "link/link.h"

struct workqueue_struct *ntb_map_wq;
u64 ntb_map_boot_id;
EXPORT_SYMBOL_NS_GPL(ntb_map_boot_id, SMARTIO_NS);

/*
 * Written to change the list or the table; read around every call to a client.
 * Atomic context finds links, peers and clients under RCU instead.
 */
DECLARE_RWSEM(ntb_map_sem);
LIST_HEAD(ntb_map_links);
const struct ntb_map_client __rcu *ntb_map_clients[WIRE_SERVICE_COUNT];

/* Covers the nodes, their sessions and links, and each link's @known and @greeted. */
DEFINE_MUTEX(ntb_map_nodes_lock);

/* End @epoch, unless it is over already. */
void ntb_map_link_fail(struct ntb_map_link *link, u64 epoch, enum smartio_reason reason)
{
	/* Keeps the link from being stopped between the two steps. */
	guard(rcu)();
	if (!epoch || atomic64_cmpxchg(&link->epoch, epoch, 0) != epoch)
		return;
	WRITE_ONCE(link->failure, reason);
	queue_work(ntb_map_wq, &link->work);
}

/* If this is true under a lock that peer_down() takes, that call is yet to come. */
bool ntb_map_peer_is_up(struct ntb_map_peer *peer)
{
	u64 epoch = ntb_map_epoch(ntb_map_private(peer)->link);

	return epoch && epoch == ntb_map_peer_epoch(peer);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_peer_is_up, SMARTIO_NS);

bool ntb_map_peer_is_silent(struct ntb_map_peer *peer)
{
	return ntb_map_peer_is_up(peer) &&
	       test_bit(NTB_MAP_SILENT, &ntb_map_private(peer)->link->flags);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_peer_is_silent, SMARTIO_NS);

bool ntb_map_peer_is_gone(struct ntb_map_peer *peer)
{
	return READ_ONCE(ntb_map_private(peer)->gone);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_peer_is_gone, SMARTIO_NS);

/* No number comes twice in a session, even if the borrower's module is loaded anew. */
u64 ntb_map_new_loan_id(void)
{
	static atomic64_t last;

	return atomic64_inc_return(&last);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_new_loan_id, SMARTIO_NS);

/* End a peer's epoch. @reason is only logged, since its module may go before the link. */
void ntb_map_peer_drop(struct ntb_map_peer *peer, const char *reason)
{
	if (ntb_map_peer_is_up(peer))
		dev_err_ratelimited(&peer->ntb->dev, "dropping %s: %s\n", peer->name, reason);
	ntb_map_link_fail(ntb_map_private(peer)->link, ntb_map_peer_epoch(peer),
			  SMARTIO_REASON_PEER_DROPPED);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_peer_drop, SMARTIO_NS);
