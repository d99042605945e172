// SPDX-License-Identifier: GPL-2.0
/* The ntb-map family; see Documentation/netlink/specs/ntb_map.yaml. */
#include <linux/slab.h>
#include <smartio/genl.h>

#include "netlink.h"
#include "netlink_gen.h"
#include "trial/trial.h"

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

void ntb_map_netlink_notify(struct ntb_map_link *link, u8 cmd)
{
	smartio_genl_notify(&ntb_map_nl_family, cmd, NLMSG_DEFAULT_SIZE, fill_link, link);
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

static_assert((int)NTB_MAP_A_RESULT_ERROR == SMARTIO_A_RESULT_ERROR);
static_assert((int)NTB_MAP_A_RESULT_REASON == SMARTIO_A_RESULT_REASON);

struct trial_request {
	struct smartio_request request;
	char ntb[NTB_MAP_NAME_MAX + 1];
	bool inbound;
};

static struct ntb_map_peer *peer_behind(const char *ntb)
{
	struct ntb_map_link *link;
	struct ntb_map_peer *peer;

	guard(rwsem_read)(&ntb_map_sem);
	guard(mutex)(&ntb_map_nodes_lock);
	list_for_each_entry(link, &ntb_map_links, node) {
		peer = link->greeted;
		if (peer && ntb_map_peer_is_up(peer) && !strcmp(pci_name(link->pdev), ntb))
			return ntb_map_peer_get(peer);
	}
	return NULL;
}

static int fill_result(struct sk_buff *skb, const struct wire_trial_result *result)
{
	const u64 values[] = {
		[NTB_MAP_A_RESULT_DOORBELLS] = result->doorbells,
		[NTB_MAP_A_RESULT_READS] = result->reads,
		[NTB_MAP_A_RESULT_WRITES] = result->writes,
		[NTB_MAP_A_RESULT_ORDERING] = result->ordering,
		[NTB_MAP_A_RESULT_INTERRUPTS] = result->interrupts,
		[NTB_MAP_A_RESULT_WINDOW_SIZE] = le64_to_cpu(result->window_size),
		[NTB_MAP_A_RESULT_READ_NS] = le64_to_cpu(result->read_ns),
		[NTB_MAP_A_RESULT_QUESTION_NS] = le64_to_cpu(result->question_ns),
		[NTB_MAP_A_RESULT_READ_RATE] = le64_to_cpu(result->read_rate),
		[NTB_MAP_A_RESULT_WRITE_RATE] = le64_to_cpu(result->write_rate),
		[NTB_MAP_A_RESULT_ROOT_ID] = le32_to_cpu(result->root_id),
		[NTB_MAP_A_RESULT_KERNEL] = le32_to_cpu(result->kernel),
	};
	int type;

	for (type = NTB_MAP_A_RESULT_DOORBELLS; type < ARRAY_SIZE(values); type++)
		if (nla_put_uint(skb, type, values[type]))
			return -EMSGSIZE;
	return 0;
}

static void run_trial(struct work_struct *work)
{
	struct trial_request *trial = container_of(work, struct trial_request, request.work);
	struct smartio_error *error = &trial->request.error;
	struct ntb_map_peer *peer = peer_behind(trial->ntb);
	struct wire_trial_result result;
	int err;

	err = !peer ? smartio_fail(error, -ENOLINK, NO_LINK) :
	      ntb_map_trial(peer, trial->inbound, &result, error) ?:
	      fill_result(trial->request.result, &result);
	ntb_map_peer_put(peer);
	smartio_request_finish(&trial->request, err);
	kfree(trial);
}

int ntb_map_nl_trial_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct trial_request *trial;
	int err = smartio_genl_permit(skb, info);

	if (err)
		return err;
	if (GENL_REQ_ATTR_CHECK(info, NTB_MAP_A_TRIAL_NTB))
		return -EINVAL;
	trial = kzalloc(sizeof(*trial), GFP_KERNEL);
	if (!trial)
		return -ENOMEM;
	smartio_get_text(trial->ntb, info->attrs[NTB_MAP_A_TRIAL_NTB]);
	trial->inbound = info->attrs[NTB_MAP_A_TRIAL_INBOUND];

	err = smartio_request_start(&trial->request, info, NTB_MAP_CMD_RESULT, ntb_map_wq,
				    run_trial);
	if (err)
		kfree(trial);
	return err;
}
