// SPDX-License-Identifier: GPL-2.0
/* Nodes, sessions and peers: who is behind the links, and how long each of them lasts. */
#include <linux/export.h>
#include <linux/slab.h>
#include <smartio/address.h>

#include "link/node.h"

static LIST_HEAD(nodes);

static struct ntb_map_node *node_find(const char *name)
{
	struct ntb_map_node *node;

	lockdep_assert_held(&ntb_map_nodes_lock);
	list_for_each_entry(node, &nodes, node)
		if (!strcmp(node->name, name))
			return node;
	return NULL;
}

static void node_release(struct kref *ref)
{
	struct ntb_map_node *node = container_of(ref, struct ntb_map_node, ref);

	list_del(&node->node);
	kfree(node);
}

static void session_release(struct kref *ref)
{
	struct ntb_map_session *session = container_of(ref, struct ntb_map_session, ref);

	lockdep_assert_held(&ntb_map_nodes_lock);
	if (session->node->session == session)
		session->node->session = NULL;
	kref_put(&session->node->ref, node_release);
	kfree(session);
}

static struct ntb_map_session *session_get(const char *name, u64 boot_id)
{
	struct ntb_map_node *node = node_find(name);
	struct ntb_map_session *session = node ? node->session : NULL;
	unsigned int service;

	if (session && session->boot_id == boot_id) {
		kref_get(&session->ref);
		return session;
	}

	session = kzalloc(sizeof(*session), GFP_KERNEL);
	if (!session)
		return NULL;
	if (node) {
		kref_get(&node->ref);
	} else {
		node = kzalloc(sizeof(*node), GFP_KERNEL);
		if (!node) {
			kfree(session);
			return NULL;
		}
		kref_init(&node->ref);
		strscpy(node->name, name);
		INIT_LIST_HEAD(&node->links);
		list_add(&node->node, &nodes);
	}

	kref_init(&session->ref);
	session->node = node;
	session->boot_id = boot_id;
	for (service = 0; service < WIRE_SERVICE_COUNT; service++)
		INIT_LIST_HEAD(&session->loans[service]);
	node->session = session;
	return session;
}

/* The link's own reference keeps a session across the time that the link is down. */
static void set_session(struct ntb_map_link *link, struct ntb_map_session *session)
{
	list_del_init(&link->sibling);
	if (session) {
		kref_get(&session->ref);
		list_add_tail(&link->sibling, &session->node->links);
	}
	scoped_guard(mutex, &link->lock)
		swap(link->session, session);
	if (session)
		kref_put(&session->ref, session_release);
}

void ntb_map_node_leave(struct ntb_map_link *link)
{
	guard(mutex)(&ntb_map_nodes_lock);
	set_session(link, NULL);
}

/* Whether the link leads to the same boot as before, through the same windows. */
bool ntb_map_node_is_known(struct ntb_map_link *link, const char *name, u64 boot_id)
{
	const struct ntb_map_peer *peer = link->known;

	return peer && peer->session->boot_id == boot_id && !strcmp(peer->name, name) &&
	       peer->aperture_bus_addr == link->out.bus_addr &&
	       peer->msi_aperture == link->out.msi_aperture;
}

/* Links that have led to one boot of a node stay a bundle, for as long as they lead to its name. */
static u64 choose_bundle(struct ntb_map_link *link, struct ntb_map_session *session)
{
	struct ntb_map_link *other;

	list_for_each_entry(other, &session->node->links, sibling)
		if (other != link && other->session == session)
			return other->bundle;
	if (link->session && link->session->node == session->node)
		return link->bundle;
	return smartio_address_of(link->pdev);
}

/* The session's other links may be down for good. Their timers have them look. */
static void end_session(struct ntb_map_session *session)
{
	struct ntb_map_link *link;

	WRITE_ONCE(session->over, true);
	list_for_each_entry(link, &session->node->links, sibling)
		timer_reduce(&link->timer, jiffies);
}

static int make_known(struct ntb_map_link *link, const char *name, u64 boot_id)
{
	struct ntb_map_peer_private *peer __free(kfree) = kzalloc(sizeof(*peer), GFP_KERNEL);
	struct ntb_map_session *session = peer ? session_get(name, boot_id) : NULL;

	if (!session)
		return -ENOMEM;
	if (link->session && link->session != session && link->session->node == session->node)
		end_session(link->session);
	link->bundle = choose_bundle(link, session);
	set_session(link, session);

	kref_init(&peer->ref);
	kref_get(&link->ref);
	peer->link = link;
	peer->public = (struct ntb_map_peer) {
		.session = session,
		.name = session->node->name,
		.ntb = link->pdev,
		.bundle = link->bundle,
		.window_size = link->in.size,
		.physical = !link->in.domain,
		.lazy = link->in.lazy,
		.takes_msis = link->in.msi_size,
		.admits_by_id = link->chip->set_requesters,
		.page_size = link->peer_page_size,
		.aperture_bus_addr = link->out.bus_addr,
		.msi_aperture = link->out.msi_aperture,
		.msi_bus_addr = link->out.msi_bus_addr,
	};
	link->known = &no_free_ptr(peer)->public;
	return 0;
}

/* Give the link its @greeted. All the links of a node must lead to one boot. */
int ntb_map_node_greet(struct ntb_map_link *link, const char *name, u64 boot_id,
		       struct smartio_error *error)
{
	struct ntb_map_link *other;
	struct ntb_map_node *node;
	int err;

	guard(mutex)(&ntb_map_nodes_lock);
	err = ntb_map_check_pin(link->pdev, name, error);
	if (err)
		return err;
	node = node_find(name);
	if (node)
		list_for_each_entry(other, &node->links, sibling)
			if (other->greeted && other->session->boot_id != boot_id)
				return smartio_fail(error, -EBUSY, NAME_TAKEN, ntb_map_node_name,
						    name);

	err = link->known ? 0 : make_known(link, name, boot_id);
	if (err)
		return err;
	link->session->node->session = link->session;
	link->greeted = link->known;
	return 0;
}

static void link_release(struct kref *ref)
{
	struct ntb_map_link *link = container_of(ref, struct ntb_map_link, ref);

	xa_destroy(&link->signals);
	mutex_destroy(&link->lock);
	mutex_destroy(&link->chip_lock);
	pci_dev_put(link->pdev);
	kfree(link->trial);
	kfree(link);
}

void ntb_map_link_put(struct ntb_map_link *link)
{
	kref_put(&link->ref, link_release);
}

struct ntb_map_peer *ntb_map_peer_get(struct ntb_map_peer *peer)
{
	kref_get(&ntb_map_private(peer)->ref);
	return peer;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_peer_get, SMARTIO_NS);

static void peer_release(struct kref *ref)
{
	struct ntb_map_peer_private *peer =
		container_of(ref, struct ntb_map_peer_private, ref);

	scoped_guard(mutex, &ntb_map_nodes_lock)
		kref_put(&peer->public.session->ref, session_release);
	ntb_map_link_put(peer->link);
	kfree_rcu(peer, rcu);
}

/* May sleep. */
void ntb_map_peer_put(struct ntb_map_peer *peer)
{
	if (peer)
		kref_put(&ntb_map_private(peer)->ref, peer_release);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_peer_put, SMARTIO_NS);

/* Of a node's peers that answer, the one with the fewest loans. NULL stands for any session. */
static struct ntb_map_peer *least_loaded(struct ntb_map_node *node, struct ntb_map_session *session)
{
	struct ntb_map_peer *best = NULL, *peer;
	struct ntb_map_link *link;

	lockdep_assert_held(&ntb_map_nodes_lock);
	list_for_each_entry(link, &node->links, sibling) {
		peer = link->greeted;
		if (peer && ntb_map_peer_answers(peer) && (!session || peer->session == session) &&
		    (!best || atomic_read(&peer->loans) < atomic_read(&best->loans)))
			best = peer;
	}
	return best ? ntb_map_peer_get(best) : NULL;
}

/* Return a reference to a peer of the node with that name, for a new loan. */
struct ntb_map_peer *ntb_map_peer_find(const char *name, struct smartio_error *error)
{
	struct ntb_map_node *node;

	guard(mutex)(&ntb_map_nodes_lock);
	node = node_find(name);
	if (!node || list_empty(&node->links))
		return ERR_PTR(smartio_fail(error, -ENXIO, UNKNOWN_NODE));
	return least_loaded(node, NULL) ?: ERR_PTR(smartio_fail(error, -ENOLINK, LINK_NOT_UP));
}
EXPORT_SYMBOL_NS_GPL(ntb_map_peer_find, SMARTIO_NS);

/* Return a reference to @peer if it answers, or else to another of its session, or NULL. */
struct ntb_map_peer *ntb_map_peer_best(struct ntb_map_peer *peer)
{
	if (ntb_map_peer_answers(peer))
		return ntb_map_peer_get(peer);
	guard(mutex)(&ntb_map_nodes_lock);
	return least_loaded(peer->session->node, peer->session);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_peer_best, SMARTIO_NS);
