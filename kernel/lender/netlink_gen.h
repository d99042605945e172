/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/smartio_lend.yaml */
/* YNL-GEN kernel header */

#ifndef _LINUX_SMARTIO_LEND_GEN_H
#define _LINUX_SMARTIO_LEND_GEN_H

#include <net/netlink.h>
#include <net/genetlink.h>

#include <uapi/linux/smartio_lend.h>

/* Common nested types */
extern const struct nla_policy smartio_lend_function_nl_policy[SMARTIO_LEND_A_OFFER_CAPACITY + 1];

int smartio_lend_nl_pre_doit(const struct genl_split_ops *ops,
			     struct sk_buff *skb, struct genl_info *info);
int smartio_lend_nl_offer_get_start(struct netlink_callback *cb);

int smartio_lend_nl_offer_get_dumpit(struct sk_buff *skb,
				     struct netlink_callback *cb);
int smartio_lend_nl_offer_add_doit(struct sk_buff *skb, struct genl_info *info);
int smartio_lend_nl_offer_del_doit(struct sk_buff *skb, struct genl_info *info);
int smartio_lend_nl_reclaim_doit(struct sk_buff *skb, struct genl_info *info);
int smartio_lend_nl_erase_doit(struct sk_buff *skb, struct genl_info *info);
int smartio_lend_nl_admit_doit(struct sk_buff *skb, struct genl_info *info);
int smartio_lend_nl_drain_doit(struct sk_buff *skb, struct genl_info *info);
int smartio_lend_nl_inspect_doit(struct sk_buff *skb, struct genl_info *info);
int smartio_lend_nl_home_place_doit(struct sk_buff *skb,
				    struct genl_info *info);
int smartio_lend_nl_home_take_doit(struct sk_buff *skb, struct genl_info *info);
int smartio_lend_nl_home_return_doit(struct sk_buff *skb,
				     struct genl_info *info);

enum {
	SMARTIO_LEND_NLGRP_MONITOR,
};

extern struct genl_family smartio_lend_nl_family;

#endif /* _LINUX_SMARTIO_LEND_GEN_H */
