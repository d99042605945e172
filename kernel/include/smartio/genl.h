/* SPDX-License-Identifier: GPL-2.0 */
/* What the three generic netlink families have in common. */
#ifndef SMARTIO_GENL_H
#define SMARTIO_GENL_H

#include <linux/workqueue.h>
#include <net/genetlink.h>
#include <smartio/error.h>

/* Adds the attributes that describe @object. */
typedef int smartio_genl_fill_t(struct sk_buff *skb, void *object);

static inline int smartio_genl_put(struct sk_buff *skb, const struct genl_info *info,
				   smartio_genl_fill_t *fill, void *object)
{
	bool dump = info->nlhdr && (info->nlhdr->nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP;
	void *header = genlmsg_put(skb, info->snd_portid, info->snd_seq, info->family,
				   dump ? NLM_F_MULTI : 0, info->genlhdr->cmd);

	if (!header)
		return -EMSGSIZE;
	if (fill(skb, object)) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

/* Attribute 1 of each set that has 64-bit values is its padding. */
#define SMARTIO_A_PAD	1

static inline int smartio_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, SMARTIO_A_PAD);
}

/* @attr may be NULL. */
#define smartio_get_text(array, attr)	((attr) ? nla_strscpy(array, attr, sizeof(array)) : 0)

/* An empty text is left out. */
static inline int smartio_put_text(struct sk_buff *skb, int type, const char *text)
{
	return text[0] ? nla_put_string(skb, type, text) : 0;
}

static inline int smartio_put_error(struct sk_buff *skb, int type,
				    const struct smartio_error *error)
{
	return smartio_reason(error) ? nla_put(skb, type, sizeof(*error), error) : 0;
}

/* Send an event to the family's only multicast group. */
static inline void smartio_genl_notify(const struct genl_family *family, u8 cmd, size_t size,
				       smartio_genl_fill_t *fill, void *object)
{
	struct sk_buff *skb = genlmsg_new(size, GFP_KERNEL);
	struct genl_info info;

	genl_info_init_ntf(&info, family, cmd);
	if (!skb || smartio_genl_put(skb, &info, fill, object)) {
		nlmsg_free(skb);
		genl_set_err(family, &init_net, 0, 0, -ENOBUFS);
		return;
	}
	genlmsg_multicast_allns(family, skb, 0, 0);
}

/* GENL_ADMIN_PERM asks for CAP_NET_ADMIN, which is too little to hand out DMA. */
static inline int smartio_genl_permit(struct sk_buff *skb, struct genl_info *info)
{
	if (netlink_capable(skb, CAP_SYS_ADMIN))
		return 0;
	GENL_SET_ERR_MSG(info, "permission denied: this needs root (CAP_SYS_ADMIN)");
	return -EPERM;
}

/*
 * A command that is carried out by a worker. A handler that slept through a
 * reset or a driver's probe would hold up every generic netlink family.
 */
struct smartio_request {
	struct work_struct work;
	struct net *net;
	u32 portid;
	struct sk_buff *result;	/* allocated first, so that it cannot be lost */
	void *header;
	struct smartio_error error;
};

enum {
	SMARTIO_A_RESULT_ERROR = 1,
	SMARTIO_A_RESULT_REASON,
};

static inline int smartio_request_start(struct smartio_request *request,
					const struct genl_info *info, u8 result_cmd,
					struct workqueue_struct *wq, work_func_t run)
{
	request->result = genlmsg_new(SZ_1K + sizeof(request->error), GFP_KERNEL);
	if (!request->result)
		return -ENOMEM;
	request->header = genlmsg_put(request->result, info->snd_portid,
				      info->snd_seq, info->family, 0, result_cmd);
	request->net = get_net(genl_info_net(info));
	request->portid = info->snd_portid;
	INIT_WORK(&request->work, run);
	queue_work(wq, &request->work);
	return 0;
}

static inline void smartio_request_finish(struct smartio_request *request, int err)
{
	struct sk_buff *skb = request->result;

	WARN_ON(nla_put_u32(skb, SMARTIO_A_RESULT_ERROR, -min(err, 0)));
	WARN_ON(smartio_put_error(skb, SMARTIO_A_RESULT_REASON,
				  smartio_explain(&request->error, err)));
	genlmsg_end(skb, request->header);
	genlmsg_unicast(request->net, skb, request->portid);
	put_net(request->net);
}

#endif /* SMARTIO_GENL_H */
