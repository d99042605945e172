// SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/smartio_lend.yaml */
/* YNL-GEN kernel source */

#include <net/netlink.h>
#include <net/genetlink.h>

#include "netlink_gen.h"

#include <uapi/linux/smartio_lend.h>

/* Common nested types */
const struct nla_policy smartio_lend_function_nl_policy[SMARTIO_LEND_A_OFFER_CAPACITY + 1] = {
	[SMARTIO_LEND_A_OFFER_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_LEND_A_OFFER_FORMER_DRIVER] = { .type = NLA_NUL_STRING, .len = 63, },
	[SMARTIO_LEND_A_OFFER_FORMER_OVERRIDE] = { .type = NLA_NUL_STRING, .len = 63, },
	[SMARTIO_LEND_A_OFFER_SERIAL] = { .type = NLA_NUL_STRING, .len = 63, },
	[SMARTIO_LEND_A_OFFER_HAD_DISKS] = { .type = NLA_FLAG, },
	[SMARTIO_LEND_A_OFFER_BAR_SIZES] = NLA_POLICY_EXACT_LEN(48),
	[SMARTIO_LEND_A_OFFER_CAPACITY] = { .type = NLA_U64, },
};

/* SMARTIO_LEND_CMD_OFFER_ADD - do */
static const struct nla_policy smartio_lend_offer_add_nl_policy[SMARTIO_LEND_A_OFFER_DRAINING + 1] = {
	[SMARTIO_LEND_A_OFFER_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_LEND_A_OFFER_TO] = { .type = NLA_STRING, .len = 63, },
	[SMARTIO_LEND_A_OFFER_FUNCTION] = NLA_POLICY_NESTED(smartio_lend_function_nl_policy),
	[SMARTIO_LEND_A_OFFER_FORCE] = { .type = NLA_FLAG, },
	[SMARTIO_LEND_A_OFFER_DRY_RUN] = { .type = NLA_FLAG, },
	[SMARTIO_LEND_A_OFFER_VENDOR_CONFIG] = { .type = NLA_FLAG, },
	[SMARTIO_LEND_A_OFFER_SHARE] = { .type = NLA_FLAG, },
	[SMARTIO_LEND_A_OFFER_RECONNECT_TIMEOUT] = { .type = NLA_U32, },
	[SMARTIO_LEND_A_OFFER_WHOLE_CARD] = { .type = NLA_FLAG, },
	[SMARTIO_LEND_A_OFFER_NAMESPACES] = { .type = NLA_BINARY, },
	[SMARTIO_LEND_A_OFFER_NAMESPACES_AHEAD] = { .type = NLA_FLAG, },
	[SMARTIO_LEND_A_OFFER_RESERVED_FOR] = { .type = NLA_NUL_STRING, .len = 63, },
	[SMARTIO_LEND_A_OFFER_DIRECT_PATH] = { .type = NLA_FLAG, },
	[SMARTIO_LEND_A_OFFER_ERASE] = { .type = NLA_FLAG, },
	[SMARTIO_LEND_A_OFFER_DEFER] = { .type = NLA_FLAG, },
	[SMARTIO_LEND_A_OFFER_DRAINING] = { .type = NLA_FLAG, },
};

/* SMARTIO_LEND_CMD_OFFER_DEL - do */
static const struct nla_policy smartio_lend_offer_del_nl_policy[SMARTIO_LEND_A_OFFER_UNDO + 1] = {
	[SMARTIO_LEND_A_OFFER_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_LEND_A_OFFER_FORCE] = { .type = NLA_FLAG, },
	[SMARTIO_LEND_A_OFFER_NOW] = { .type = NLA_FLAG, },
	[SMARTIO_LEND_A_OFFER_UNDO] = { .type = NLA_FLAG, },
};

/* SMARTIO_LEND_CMD_RECLAIM - do */
static const struct nla_policy smartio_lend_reclaim_nl_policy[SMARTIO_LEND_A_OFFER_KEEP_OUT + 1] = {
	[SMARTIO_LEND_A_OFFER_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_LEND_A_OFFER_NOW] = { .type = NLA_FLAG, },
	[SMARTIO_LEND_A_OFFER_NODE] = { .type = NLA_NUL_STRING, .len = 63, },
	[SMARTIO_LEND_A_OFFER_KEEP_OUT] = { .type = NLA_FLAG, },
};

/* SMARTIO_LEND_CMD_ERASE - do */
static const struct nla_policy smartio_lend_erase_nl_policy[SMARTIO_LEND_A_OFFER_WAIT + 1] = {
	[SMARTIO_LEND_A_OFFER_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_LEND_A_OFFER_WAIT] = { .type = NLA_FLAG, },
};

/* SMARTIO_LEND_CMD_ADMIT - do */
static const struct nla_policy smartio_lend_admit_nl_policy[SMARTIO_LEND_A_OFFER_NODE + 1] = {
	[SMARTIO_LEND_A_OFFER_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_LEND_A_OFFER_NODE] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* SMARTIO_LEND_CMD_DRAIN - do */
static const struct nla_policy smartio_lend_drain_nl_policy[SMARTIO_LEND_A_OFFER_DRAINING + 1] = {
	[SMARTIO_LEND_A_OFFER_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_LEND_A_OFFER_DRAINING] = { .type = NLA_FLAG, },
};

/* SMARTIO_LEND_CMD_INSPECT - do */
static const struct nla_policy smartio_lend_inspect_nl_policy[SMARTIO_LEND_A_OFFER_ADDRESS + 1] = {
	[SMARTIO_LEND_A_OFFER_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
};

/* SMARTIO_LEND_CMD_HOME_PLACE - do */
static const struct nla_policy smartio_lend_home_place_nl_policy[SMARTIO_LEND_A_OFFER_PLACE + 1] = {
	[SMARTIO_LEND_A_OFFER_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_LEND_A_OFFER_LEASE] = { .type = NLA_U64, },
	[SMARTIO_LEND_A_OFFER_PLACE] = NLA_POLICY_MAX(NLA_U32, 3),
};

/* SMARTIO_LEND_CMD_HOME_TAKE - do */
static const struct nla_policy smartio_lend_home_take_nl_policy[SMARTIO_LEND_A_OFFER_OWNER + 1] = {
	[SMARTIO_LEND_A_OFFER_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_LEND_A_OFFER_LEASE] = { .type = NLA_U64, },
	[SMARTIO_LEND_A_OFFER_OWNER] = { .type = NLA_U32, },
};

/* SMARTIO_LEND_CMD_HOME_RETURN - do */
static const struct nla_policy smartio_lend_home_return_nl_policy[SMARTIO_LEND_A_OFFER_FORCE + 1] = {
	[SMARTIO_LEND_A_OFFER_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_LEND_A_OFFER_FORCE] = { .type = NLA_FLAG, },
};

/* Ops table for smartio_lend */
static const struct genl_split_ops smartio_lend_nl_ops[] = {
	{
		.cmd	= SMARTIO_LEND_CMD_OFFER_GET,
		.start	= smartio_lend_nl_offer_get_start,
		.dumpit	= smartio_lend_nl_offer_get_dumpit,
		.flags	= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= SMARTIO_LEND_CMD_OFFER_ADD,
		.pre_doit	= smartio_lend_nl_pre_doit,
		.doit		= smartio_lend_nl_offer_add_doit,
		.policy		= smartio_lend_offer_add_nl_policy,
		.maxattr	= SMARTIO_LEND_A_OFFER_DRAINING,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_LEND_CMD_OFFER_DEL,
		.pre_doit	= smartio_lend_nl_pre_doit,
		.doit		= smartio_lend_nl_offer_del_doit,
		.policy		= smartio_lend_offer_del_nl_policy,
		.maxattr	= SMARTIO_LEND_A_OFFER_UNDO,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_LEND_CMD_RECLAIM,
		.pre_doit	= smartio_lend_nl_pre_doit,
		.doit		= smartio_lend_nl_reclaim_doit,
		.policy		= smartio_lend_reclaim_nl_policy,
		.maxattr	= SMARTIO_LEND_A_OFFER_KEEP_OUT,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_LEND_CMD_ERASE,
		.pre_doit	= smartio_lend_nl_pre_doit,
		.doit		= smartio_lend_nl_erase_doit,
		.policy		= smartio_lend_erase_nl_policy,
		.maxattr	= SMARTIO_LEND_A_OFFER_WAIT,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_LEND_CMD_ADMIT,
		.pre_doit	= smartio_lend_nl_pre_doit,
		.doit		= smartio_lend_nl_admit_doit,
		.policy		= smartio_lend_admit_nl_policy,
		.maxattr	= SMARTIO_LEND_A_OFFER_NODE,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_LEND_CMD_DRAIN,
		.pre_doit	= smartio_lend_nl_pre_doit,
		.doit		= smartio_lend_nl_drain_doit,
		.policy		= smartio_lend_drain_nl_policy,
		.maxattr	= SMARTIO_LEND_A_OFFER_DRAINING,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_LEND_CMD_INSPECT,
		.pre_doit	= smartio_lend_nl_pre_doit,
		.doit		= smartio_lend_nl_inspect_doit,
		.policy		= smartio_lend_inspect_nl_policy,
		.maxattr	= SMARTIO_LEND_A_OFFER_ADDRESS,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_LEND_CMD_HOME_PLACE,
		.pre_doit	= smartio_lend_nl_pre_doit,
		.doit		= smartio_lend_nl_home_place_doit,
		.policy		= smartio_lend_home_place_nl_policy,
		.maxattr	= SMARTIO_LEND_A_OFFER_PLACE,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_LEND_CMD_HOME_TAKE,
		.pre_doit	= smartio_lend_nl_pre_doit,
		.doit		= smartio_lend_nl_home_take_doit,
		.policy		= smartio_lend_home_take_nl_policy,
		.maxattr	= SMARTIO_LEND_A_OFFER_OWNER,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_LEND_CMD_HOME_RETURN,
		.pre_doit	= smartio_lend_nl_pre_doit,
		.doit		= smartio_lend_nl_home_return_doit,
		.policy		= smartio_lend_home_return_nl_policy,
		.maxattr	= SMARTIO_LEND_A_OFFER_FORCE,
		.flags		= GENL_CMD_CAP_DO,
	},
};

static const struct genl_multicast_group smartio_lend_nl_mcgrps[] = {
	[SMARTIO_LEND_NLGRP_MONITOR] = { "monitor", },
};

struct genl_family smartio_lend_nl_family __ro_after_init = {
	.name		= SMARTIO_LEND_FAMILY_NAME,
	.version	= SMARTIO_LEND_FAMILY_VERSION,
	.netnsok	= true,
	.parallel_ops	= true,
	.module		= THIS_MODULE,
	.split_ops	= smartio_lend_nl_ops,
	.n_split_ops	= ARRAY_SIZE(smartio_lend_nl_ops),
	.mcgrps		= smartio_lend_nl_mcgrps,
	.n_mcgrps	= ARRAY_SIZE(smartio_lend_nl_mcgrps),
};
