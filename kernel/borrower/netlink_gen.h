/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/smartio_borrow.yaml */
/* YNL-GEN kernel header */

#ifndef _LINUX_SMARTIO_BORROW_GEN_H
#define _LINUX_SMARTIO_BORROW_GEN_H

#include <net/netlink.h>
#include <net/genetlink.h>

#include <uapi/linux/smartio_borrow.h>

int smartio_borrow_nl_pre_doit(const struct genl_split_ops *ops,
			       struct sk_buff *skb, struct genl_info *info);

int smartio_borrow_nl_device_get_dumpit(struct sk_buff *skb,
					struct netlink_callback *cb);
int smartio_borrow_nl_borrow_doit(struct sk_buff *skb, struct genl_info *info);
int smartio_borrow_nl_return_doit(struct sk_buff *skb, struct genl_info *info);
int smartio_borrow_nl_lease_add_doit(struct sk_buff *skb,
				     struct genl_info *info);
int smartio_borrow_nl_lease_del_doit(struct sk_buff *skb,
				     struct genl_info *info);
int smartio_borrow_nl_lease_place_doit(struct sk_buff *skb,
				       struct genl_info *info);
int smartio_borrow_nl_persist_doit(struct sk_buff *skb, struct genl_info *info);

enum {
	SMARTIO_BORROW_NLGRP_MONITOR,
};

extern struct genl_family smartio_borrow_nl_family;

#endif /* _LINUX_SMARTIO_BORROW_GEN_H */
