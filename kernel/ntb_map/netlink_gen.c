// SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/ntb_map.yaml */
/* YNL-GEN kernel source */

#include <net/netlink.h>
#include <net/genetlink.h>

#include "netlink_gen.h"

#include <uapi/linux/ntb_map.h>

/* NTB_MAP_CMD_TRIAL - do */
static const struct nla_policy ntb_map_trial_nl_policy[NTB_MAP_A_TRIAL_INBOUND + 1] = {
	[NTB_MAP_A_TRIAL_NTB] = { .type = NLA_NUL_STRING, },
	[NTB_MAP_A_TRIAL_INBOUND] = { .type = NLA_FLAG, },
};

/* Ops table for ntb_map */
static const struct genl_split_ops ntb_map_nl_ops[] = {
	{
		.cmd	= NTB_MAP_CMD_NODE_GET,
		.doit	= ntb_map_nl_node_get_doit,
		.flags	= GENL_CMD_CAP_DO,
	},
	{
		.cmd	= NTB_MAP_CMD_LINK_GET,
		.dumpit	= ntb_map_nl_link_get_dumpit,
		.flags	= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= NTB_MAP_CMD_TRIAL,
		.doit		= ntb_map_nl_trial_doit,
		.policy		= ntb_map_trial_nl_policy,
		.maxattr	= NTB_MAP_A_TRIAL_INBOUND,
		.flags		= GENL_CMD_CAP_DO,
	},
};

static const struct genl_multicast_group ntb_map_nl_mcgrps[] = {
	[NTB_MAP_NLGRP_MONITOR] = { "monitor", },
};

struct genl_family ntb_map_nl_family __ro_after_init = {
	.name		= NTB_MAP_FAMILY_NAME,
	.version	= NTB_MAP_FAMILY_VERSION,
	.netnsok	= true,
	.parallel_ops	= true,
	.module		= THIS_MODULE,
	.split_ops	= ntb_map_nl_ops,
	.n_split_ops	= ARRAY_SIZE(ntb_map_nl_ops),
	.mcgrps		= ntb_map_nl_mcgrps,
	.n_mcgrps	= ARRAY_SIZE(ntb_map_nl_mcgrps),
};
