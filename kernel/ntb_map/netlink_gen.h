/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/ntb_map.yaml */
/* YNL-GEN kernel header */

#ifndef _LINUX_NTB_MAP_GEN_H
#define _LINUX_NTB_MAP_GEN_H

#include <net/netlink.h>
#include <net/genetlink.h>

#include <uapi/linux/ntb_map.h>

int ntb_map_nl_node_get_doit(struct sk_buff *skb, struct genl_info *info);
int ntb_map_nl_link_get_dumpit(struct sk_buff *skb,
			       struct netlink_callback *cb);
int ntb_map_nl_trial_doit(struct sk_buff *skb, struct genl_info *info);

enum {
	NTB_MAP_NLGRP_MONITOR,
};

extern struct genl_family ntb_map_nl_family;

#endif /* _LINUX_NTB_MAP_GEN_H */
