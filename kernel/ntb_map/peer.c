// SPDX-License-Identifier: GPL-2.0
/* The links and their peers, as the clients see them. */
#include <linux/export.h>
#include <linux/rculist.h>
#include <linux/slab.h>

#include "link.h"

/*
 * Written to change the list or the table; read around every call to a client.
 * Atomic context finds links, peers and clients under RCU instead.
 */
DECLARE_RWSEM(ntb_map_sem);
LIST_HEAD(ntb_map_links);
const struct ntb_map_client __rcu *ntb_map_clients[WIRE_SERVICE_COUNT];

/* Covers each link's @greeted, so that two links cannot take one name. */
static DEFINE_MUTEX(names_lock);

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

struct ntb_map_peer *ntb_map_peer_alloc(struct ntb_map_link *link, u64 epoch)
{
	struct ntb_map_peer_private *peer = kzalloc(sizeof(*peer), GFP_KERNEL);

	if (!peer)
		return NULL;

	kref_init(&peer->ref);
	kref_get(&link->ref);
	peer->link = link;
	peer->epoch = epoch;
	peer->public.ntb = link->pdev;
	peer->public.window_size = link->in.size;
	peer->public.physical = !link->in.domain;
	peer->public.lazy = link->in.lazy;
	peer->public.aperture_bus_addr = link->out.bus_addr;
	peer->public.msi_aperture = link->out.msi_aperture;
	peer->public.msi_bus_addr = link->out.msi_bus_addr;
	return &peer->public;
}

struct ntb_map_peer *ntb_map_peer_get(struct ntb_map_peer *peer)
{
	kref_get(&ntb_map_private(peer)->ref);
	return peer;
}
EXPORT_SYMBOL_GPL(ntb_map_peer_get);

static void peer_release(struct kref *ref)
{
	struct ntb_map_peer_private *peer =
		container_of(ref, struct ntb_map_peer_private, ref);

	ntb_map_link_put(peer->link);
	kfree_rcu(peer, rcu);
}

/* May sleep. */
void ntb_map_peer_put(struct ntb_map_peer *peer)
{
	if (peer)
		kref_put(&ntb_map_private(peer)->ref, peer_release);
}
EXPORT_SYMBOL_GPL(ntb_map_peer_put);

/* If this is true under a lock that peer_down() takes, that call is yet to come. */
bool ntb_map_peer_is_up(struct ntb_map_peer *peer)
{
	return ntb_map_epoch(ntb_map_private(peer)->link) == ntb_map_private(peer)->epoch;
}
EXPORT_SYMBOL_GPL(ntb_map_peer_is_up);

/* End a peer's epoch. @reason is only logged, since its module may go before the link. */
void ntb_map_peer_drop(struct ntb_map_peer *peer, const char *reason)
{
	if (ntb_map_peer_is_up(peer))
		dev_err_ratelimited(&peer->ntb->dev, "dropping %s: %s\n", peer->name, reason);
	ntb_map_link_fail(ntb_map_private(peer)->link, ntb_map_private(peer)->epoch,
			  SMARTIO_REASON_PEER_DROPPED);
}
EXPORT_SYMBOL_GPL(ntb_map_peer_drop);

/**
 * ntb_map_peer_find() - look up a peer by name
 * @name: the node's name
 *
 * Return: a reference, -ENOLINK if its link is not up, or -ENXIO if no link has
 * led to such a node.
 */
struct ntb_map_peer *ntb_map_peer_find(const char *name)
{
	struct ntb_map_link *link;
	struct ntb_map_peer *peer;
	int err = -ENXIO;

	guard(rwsem_read)(&ntb_map_sem);
	list_for_each_entry(link, &ntb_map_links, node) {
		guard(mutex)(&link->lock);
		if (strcmp(link->name, name))
			continue;

		/* The worker leaves this state before it retires the peer. */
		peer = link->state == NTB_MAP_LINK_STATE_UP ? peer_of(link) : NULL;
		if (peer)
			return ntb_map_peer_get(peer);
		err = -ENOLINK;
	}
	return ERR_PTR(err);
}
EXPORT_SYMBOL_GPL(ntb_map_peer_find);

/* On success the link owns the caller's reference. */
int ntb_map_peer_claim_name(struct ntb_map_peer *peer, struct smartio_error *error)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link, *other;
	int err;

	guard(rwsem_read)(&ntb_map_sem);
	guard(mutex)(&names_lock);
	err = ntb_map_check_pin(link->pdev, peer->name, error);
	if (err)
		return err;
	list_for_each_entry(other, &ntb_map_links, node)
		if (other->greeted && !strcmp(other->greeted->name, peer->name))
			return smartio_fail(error, -EBUSY, NAME_TAKEN, ntb_map_node_name,
					    peer->name);
	link->greeted = peer;
	return 0;
}

/* The pins have changed. A peer that no longer fits is refused when it reconnects. */
void ntb_map_peers_check_pins(void)
{
	struct smartio_error error;
	struct ntb_map_link *link;

	guard(rwsem_read)(&ntb_map_sem);
	guard(mutex)(&names_lock);
	list_for_each_entry(link, &ntb_map_links, node)
		if (link->greeted && ntb_map_check_pin(link->pdev, link->greeted->name, &error))
			ntb_map_link_fail(link, ntb_map_private(link->greeted)->epoch,
					  SMARTIO_REASON_PEER_UNEXPECTED);
}

void ntb_map_peer_publish(struct ntb_map_link *link)
{
	unsigned int service;

	guard(rwsem_read)(&ntb_map_sem);
	scoped_guard(mutex, &link->lock)
		strscpy(link->name, link->greeted->name);
	rcu_assign_pointer(link->peer, link->greeted);

	for (service = 0; service < WIRE_SERVICE_COUNT; service++)
		if (client_of(service) && client_of(service)->peer_up)
			client_of(service)->peer_up(link->greeted);
	ntb_map_link_set_state(link, NTB_MAP_LINK_STATE_UP, smartio_error_of(SMARTIO_REASON_NONE));
}

void ntb_map_peer_retire(struct ntb_map_link *link)
{
	struct ntb_map_peer *peer = link->greeted;
	unsigned int service;

	guard(rwsem_read)(&ntb_map_sem);
	if (peer_of(link)) {
		RCU_INIT_POINTER(link->peer, NULL);
		for (service = 0; service < WIRE_SERVICE_COUNT; service++)
			if (client_of(service))
				client_of(service)->peer_down(peer);
	}

	scoped_guard(mutex, &names_lock)
		link->greeted = NULL;
	ntb_map_peer_put(peer);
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
EXPORT_SYMBOL_GPL(ntb_map_register);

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
EXPORT_SYMBOL_GPL(ntb_map_unregister);
