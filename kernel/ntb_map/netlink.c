// SPDX-License-Identifier: GPL-2.0
/* The ntb-map family; see Documentation/netlink/specs/ntb_map.yaml. */
#include <smartio/genl.h>

#include "link.h"
#include "netlink_gen.h"

static_assert(sizeof_field(struct ntb_map_peer, name) == NTB_MAP_NAME_MAX + 1);

static int put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, NTB_MAP_A_LINK_PAD);
}

static int fill_link(struct sk_buff *skb, void *object)
{
	struct ntb_map_link *link = object;

	lockdep_assert_held(&link->lock);
	return nla_put_string(skb, NTB_MAP_A_LINK_NTB, pci_name(link->pdev)) ||
	       nla_put_u32(skb, NTB_MAP_A_LINK_PORT, NTB_MAP_PIDX) ||
	       nla_put_u32(skb, NTB_MAP_A_LINK_STATE, link->state) ||
	       (link->name[0] && nla_put_string(skb, NTB_MAP_A_LINK_NODE, link->name)) ||
	       (link->reason.text[0] &&
		nla_put_string(skb, NTB_MAP_A_LINK_REASON, link->reason.text)) ||
	       (link->state == NTB_MAP_LINK_STATE_UP &&
		nla_put_u32(skb, NTB_MAP_A_LINK_VERSION, link->version)) ||
	       put_u64(skb, NTB_MAP_A_LINK_WINDOW_SIZE, link->space.size) ||
	       put_u64(skb, NTB_MAP_A_LINK_WINDOW_USED,
		       link->space.size - ntb_map_space_free_bytes(&link->space)) ||
	       put_u64(skb, NTB_MAP_A_LINK_MESSAGES_SENT, atomic64_read(&link->messages_sent)) ||
	       put_u64(skb, NTB_MAP_A_LINK_MESSAGES_RECEIVED,
		       atomic64_read(&link->messages_received)) ||
	       put_u64(skb, NTB_MAP_A_LINK_HEARTBEATS_SENT,
		       atomic64_read(&link->heartbeats_sent)) ||
	       put_u64(skb, NTB_MAP_A_LINK_HEARTBEATS_RECEIVED,
		       atomic64_read(&link->heartbeats_received));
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
	return nla_put_string(skb, NTB_MAP_A_NODE_NAME, ntb_map_node_name);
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
