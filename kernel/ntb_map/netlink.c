// SPDX-License-Identifier: GPL-2.0
/* The ntb-map family; see Documentation/netlink/specs/ntb_map.yaml. */
#include <smartio/genl.h>

#include "netlink.h"
#include "netlink_gen.h"

static_assert(NTB_MAP_NAME_MAX + 1 == WIRE_NAME_SIZE);
static_assert(NTB_MAP_A_LINK_PAD == SMARTIO_A_PAD);

static int fill_counters(struct sk_buff *skb, struct ntb_map_link *link)
{
	return smartio_put_u64(skb, NTB_MAP_A_LINK_CONNECTIONS, link->connections) ||
	       smartio_put_u64(skb, NTB_MAP_A_LINK_MESSAGES_SENT,
			       atomic64_read(&link->messages_sent)) ||
	       smartio_put_u64(skb, NTB_MAP_A_LINK_MESSAGES_RECEIVED,
			       atomic64_read(&link->messages_received)) ||
	       smartio_put_u64(skb, NTB_MAP_A_LINK_HEARTBEATS_SENT,
			       atomic64_read(&link->heartbeats_sent)) ||
	       smartio_put_u64(skb, NTB_MAP_A_LINK_HEARTBEATS_RECEIVED,
			       atomic64_read(&link->heartbeats_received));
}

static int fill_window(struct sk_buff *skb, struct ntb_map_link *link)
{
	guard(spinlock_irqsave)(&link->space_lock);
	return smartio_put_u64(skb, NTB_MAP_A_LINK_WINDOW_SIZE, link->space.size) ||
	       smartio_put_u64(skb, NTB_MAP_A_LINK_WINDOW_USED,
			       link->space.size - ntb_map_space_free_bytes(&link->space));
}

static int fill_link(struct sk_buff *skb, void *object)
{
	struct ntb_map_link *link = object;

	lockdep_assert_held(&link->lock);
	return nla_put_string(skb, NTB_MAP_A_LINK_NTB, pci_name(link->pdev)) ||
	       nla_put_u32(skb, NTB_MAP_A_LINK_STATE, link->state) ||
	       smartio_put_text(skb, NTB_MAP_A_LINK_NODE, ntb_map_link_name(link)) ||
	       smartio_put_error(skb, NTB_MAP_A_LINK_REASON, &link->reason) ||
	       nla_put_u32(skb, NTB_MAP_A_LINK_VERSION, link->peer_version) ||
	       fill_window(skb, link) || fill_counters(skb, link);
}

void ntb_map_notify(struct ntb_map_link *link, u8 cmd)
{
	smartio_genl_notify(&ntb_map_nl_family, cmd, fill_link, link);
}

int ntb_map_nl_link_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct ntb_map_link *link;
	long position = 0;

	guard(rwsem_read)(&ntb_map_sem);
	list_for_each_entry(link, &ntb_map_links, node) {
		if (position++ < cb->args[0])
			continue;
		guard(mutex)(&link->lock);
		if (smartio_genl_put(skb, genl_info_dump(cb), fill_link, link))
			return -EMSGSIZE;
		cb->args[0] = position;
	}
	return 0;
}

static int fill_node(struct sk_buff *skb, void *unused)
{
	char name[WIRE_NAME_SIZE];

	ntb_map_name_copy(name);
	return nla_put_string(skb, NTB_MAP_A_NODE_NAME, name) ||
	       nla_put_u32(skb, NTB_MAP_A_NODE_VERSION, WIRE_VERSION);
}

int ntb_map_nl_node_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct sk_buff *reply = genlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL);

	if (!reply)
		return -ENOMEM;
	if (smartio_genl_put(reply, info, fill_node, NULL)) {
		nlmsg_free(reply);
		return -EMSGSIZE;
	}
	return genlmsg_reply(reply, info);
}
