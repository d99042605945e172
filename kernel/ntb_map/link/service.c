// SPDX-License-Identifier: GPL-2.0
/* The clients, and telling them of peers and their messages. */
#include <linux/export.h>
#include <linux/rculist.h>

#include "link/life.h"
#include "window/window.h"

static const struct ntb_map_client *client_of(unsigned int service)
{
	return rcu_dereference_protected(ntb_map_clients[service],
					 lockdep_is_held(&ntb_map_sem));
}

/* Stable for the link's own worker, and for a writer of the semaphore. */
static struct ntb_map_peer *peer_of(struct ntb_map_link *link)
{
	return rcu_dereference_protected(link->peer, lockdep_is_held(&ntb_map_sem));
}

void ntb_map_links_add(struct ntb_map_link *link)
{
	scoped_guard(rwsem_write, &ntb_map_sem)
		list_add_tail_rcu(&link->node, &ntb_map_links);
	guard(mutex)(&link->lock);
	ntb_map_notify(link, NTB_MAP_CMD_LINK_CHANGE_NTF);
}

void ntb_map_links_del(struct ntb_map_link *link)
{
	scoped_guard(rwsem_write, &ntb_map_sem)
		list_del_rcu(&link->node);
	synchronize_rcu();
	guard(mutex)(&link->lock);
	ntb_map_notify(link, NTB_MAP_CMD_LINK_DEL_NTF);
}

void ntb_map_peer_publish(struct ntb_map_link *link, u64 epoch)
{
	unsigned int service;

	ntb_map_requesters_sync(link);
	guard(rwsem_read)(&ntb_map_sem);
	link->greeted->up_since = jiffies;
	WRITE_ONCE(ntb_map_private(link->greeted)->epoch, epoch);
	rcu_assign_pointer(link->peer, link->greeted);

	for (service = 0; service < WIRE_SERVICE_COUNT; service++)
		if (client_of(service) && client_of(service)->peer_up)
			client_of(service)->peer_up(link->greeted);
	ntb_map_link_set_state(link, NTB_MAP_LINK_STATE_UP, smartio_error_of(SMARTIO_REASON_NONE));
}

/* In the link event, before the epoch ends. */
void ntb_map_peer_cut(struct ntb_map_link *link)
{
	const struct ntb_map_client *client;
	struct ntb_map_peer *peer;
	unsigned int service;

	guard(rcu)();
	peer = rcu_dereference(link->peer);
	if (!peer)
		return;
	if (atomic_read(&peer->loans))
		ntb_map_gate_shut(link);
	for (service = 0; service < WIRE_SERVICE_COUNT; service++) {
		client = rcu_dereference(ntb_map_clients[service]);
		if (client && client->peer_cut)
			client->peer_cut(peer);
	}
}

static void tell_down(struct ntb_map_peer *peer)
{
	unsigned int service;

	for (service = 0; service < WIRE_SERVICE_COUNT; service++)
		if (client_of(service))
			client_of(service)->peer_down(peer);
}

void ntb_map_peer_retire(struct ntb_map_link *link)
{
	guard(rwsem_read)(&ntb_map_sem);
	if (peer_of(link)) {
		tell_down(link->greeted);
		RCU_INIT_POINTER(link->peer, NULL);
	}

	guard(mutex)(&ntb_map_nodes_lock);
	link->greeted = NULL;
}

/* The link's peer, which is down, will not come back. */
void ntb_map_peer_forget(struct ntb_map_link *link)
{
	struct ntb_map_peer *peer = link->known;

	if (!peer)
		return;

	scoped_guard(rwsem_read, &ntb_map_sem) {
		WRITE_ONCE(ntb_map_private(peer)->gone, true);
		tell_down(peer);
		guard(mutex)(&ntb_map_nodes_lock);
		link->known = NULL;
	}
	ntb_map_requesters_clear(link);
	ntb_map_requesters_sync(link);
	ntb_map_peer_put(peer);
}

/* Tell the clients if the peer's heartbeats have stopped or come back. */
void ntb_map_peer_note_silence(struct ntb_map_link *link)
{
	bool silent = test_bit(NTB_MAP_SILENT, &link->flags);
	unsigned int service;

	guard(rwsem_read)(&ntb_map_sem);
	if (silent == link->silence_told || !peer_of(link))
		return;
	link->silence_told = silent;
	ntb_map_link_set_silent(link, silent);
	for (service = 0; service < WIRE_SERVICE_COUNT; service++)
		if (client_of(service) && client_of(service)->peer_silent)
			client_of(service)->peer_silent(peer_of(link));
}

int ntb_map_peer_deliver(struct ntb_map_link *link, const struct wire_message *message,
			 struct smartio_error *error)
{
	const struct ntb_map_client *client = NULL;

	guard(rwsem_read)(&ntb_map_sem);
	if (!peer_of(link))
		return -EPROTO;
	if (message->service < WIRE_SERVICE_COUNT)
		client = client_of(message->service);
	if (!client)
		return -ENOPROTOOPT;
	return client->receive(peer_of(link), message->type, message->body, error);
}

void ntb_map_register(const struct ntb_map_client *client)
{
	struct ntb_map_link *link;

	guard(rwsem_write)(&ntb_map_sem);
	WARN_ON(client_of(client->service));
	rcu_assign_pointer(ntb_map_clients[client->service], client);
	list_for_each_entry(link, &ntb_map_links, node)
		if (peer_of(link) && client->peer_up)
			client->peer_up(peer_of(link));
}
EXPORT_SYMBOL_NS_GPL(ntb_map_register, SMARTIO_NS);

void ntb_map_unregister(const struct ntb_map_client *client)
{
	struct ntb_map_link *link;

	scoped_guard(rwsem_write, &ntb_map_sem) {
		RCU_INIT_POINTER(ntb_map_clients[client->service], NULL);
		list_for_each_entry(link, &ntb_map_links, node)
			if (peer_of(link))
				client->peer_down(peer_of(link));
	}
	synchronize_rcu();
}
EXPORT_SYMBOL_NS_GPL(ntb_map_unregister, SMARTIO_NS);
