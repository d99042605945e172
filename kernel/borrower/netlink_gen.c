// SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/smartio_borrow.yaml */
/* YNL-GEN kernel source */

#include <net/netlink.h>
#include <net/genetlink.h>

#include "netlink_gen.h"

#include <uapi/linux/smartio_borrow.h>

/* SMARTIO_BORROW_CMD_BORROW - do */
static const struct nla_policy smartio_borrow_borrow_nl_policy[SMARTIO_BORROW_A_DEVICE_POLL_QUEUES + 1] = {
	[SMARTIO_BORROW_A_DEVICE_NODE] = { .type = NLA_NUL_STRING, .len = 63, },
	[SMARTIO_BORROW_A_DEVICE_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_BORROW_A_DEVICE_DRIVER] = { .type = NLA_NUL_STRING, .len = 63, },
	[SMARTIO_BORROW_A_DEVICE_DMA_WINDOW] = { .type = NLA_U64, },
	[SMARTIO_BORROW_A_DEVICE_INTERRUPTS] = NLA_POLICY_MAX(NLA_U32, 1),
	[SMARTIO_BORROW_A_DEVICE_PERSISTENT] = { .type = NLA_FLAG, },
	[SMARTIO_BORROW_A_DEVICE_READ_ONLY] = { .type = NLA_FLAG, },
	[SMARTIO_BORROW_A_DEVICE_QUEUES] = NLA_POLICY_MIN(NLA_U32, 1),
	[SMARTIO_BORROW_A_DEVICE_LEASE] = { .type = NLA_U64, },
	[SMARTIO_BORROW_A_DEVICE_OWNER] = { .type = NLA_U32, },
	[SMARTIO_BORROW_A_DEVICE_VFIO] = { .type = NLA_FLAG, },
	[SMARTIO_BORROW_A_DEVICE_RECONNECT_TIMEOUT] = { .type = NLA_U32, },
	[SMARTIO_BORROW_A_DEVICE_POLL_QUEUES] = { .type = NLA_U32, },
};

/* SMARTIO_BORROW_CMD_RETURN - do */
static const struct nla_policy smartio_borrow_return_nl_policy[SMARTIO_BORROW_A_DEVICE_UNDO + 1] = {
	[SMARTIO_BORROW_A_DEVICE_NODE] = { .type = NLA_NUL_STRING, .len = 63, },
	[SMARTIO_BORROW_A_DEVICE_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_BORROW_A_DEVICE_LOCAL_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_BORROW_A_DEVICE_FORCE] = { .type = NLA_FLAG, },
	[SMARTIO_BORROW_A_DEVICE_UNDO] = { .type = NLA_FLAG, },
};

/* SMARTIO_BORROW_CMD_LEASE_ADD - do */
static const struct nla_policy smartio_borrow_lease_add_nl_policy[SMARTIO_BORROW_A_DEVICE_LEASE + 1] = {
	[SMARTIO_BORROW_A_DEVICE_LEASE] = { .type = NLA_U64, },
};

/* SMARTIO_BORROW_CMD_LEASE_DEL - do */
static const struct nla_policy smartio_borrow_lease_del_nl_policy[SMARTIO_BORROW_A_DEVICE_UNMOUNTED + 1] = {
	[SMARTIO_BORROW_A_DEVICE_LEASE] = { .type = NLA_U64, },
	[SMARTIO_BORROW_A_DEVICE_UNMOUNTED] = { .type = NLA_FLAG, },
};

/* SMARTIO_BORROW_CMD_LEASE_PLACE - do */
static const struct nla_policy smartio_borrow_lease_place_nl_policy[SMARTIO_BORROW_A_DEVICE_PLACE + 1] = {
	[SMARTIO_BORROW_A_DEVICE_NODE] = { .type = NLA_NUL_STRING, .len = 63, },
	[SMARTIO_BORROW_A_DEVICE_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_BORROW_A_DEVICE_LEASE] = { .type = NLA_U64, },
	[SMARTIO_BORROW_A_DEVICE_PLACE] = NLA_POLICY_MAX(NLA_U32, 3),
};

/* SMARTIO_BORROW_CMD_PERSIST - do */
static const struct nla_policy smartio_borrow_persist_nl_policy[SMARTIO_BORROW_A_DEVICE_PERSISTENT + 1] = {
	[SMARTIO_BORROW_A_DEVICE_NODE] = { .type = NLA_NUL_STRING, .len = 63, },
	[SMARTIO_BORROW_A_DEVICE_ADDRESS] = { .type = NLA_NUL_STRING, .len = 16, },
	[SMARTIO_BORROW_A_DEVICE_PERSISTENT] = { .type = NLA_FLAG, },
};

/* Ops table for smartio_borrow */
static const struct genl_split_ops smartio_borrow_nl_ops[] = {
	{
		.cmd	= SMARTIO_BORROW_CMD_DEVICE_GET,
		.dumpit	= smartio_borrow_nl_device_get_dumpit,
		.flags	= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= SMARTIO_BORROW_CMD_BORROW,
		.pre_doit	= smartio_borrow_nl_pre_doit,
		.doit		= smartio_borrow_nl_borrow_doit,
		.policy		= smartio_borrow_borrow_nl_policy,
		.maxattr	= SMARTIO_BORROW_A_DEVICE_POLL_QUEUES,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_BORROW_CMD_RETURN,
		.pre_doit	= smartio_borrow_nl_pre_doit,
		.doit		= smartio_borrow_nl_return_doit,
		.policy		= smartio_borrow_return_nl_policy,
		.maxattr	= SMARTIO_BORROW_A_DEVICE_UNDO,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_BORROW_CMD_LEASE_ADD,
		.pre_doit	= smartio_borrow_nl_pre_doit,
		.doit		= smartio_borrow_nl_lease_add_doit,
		.policy		= smartio_borrow_lease_add_nl_policy,
		.maxattr	= SMARTIO_BORROW_A_DEVICE_LEASE,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_BORROW_CMD_LEASE_DEL,
		.pre_doit	= smartio_borrow_nl_pre_doit,
		.doit		= smartio_borrow_nl_lease_del_doit,
		.policy		= smartio_borrow_lease_del_nl_policy,
		.maxattr	= SMARTIO_BORROW_A_DEVICE_UNMOUNTED,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_BORROW_CMD_LEASE_PLACE,
		.pre_doit	= smartio_borrow_nl_pre_doit,
		.doit		= smartio_borrow_nl_lease_place_doit,
		.policy		= smartio_borrow_lease_place_nl_policy,
		.maxattr	= SMARTIO_BORROW_A_DEVICE_PLACE,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SMARTIO_BORROW_CMD_PERSIST,
		.pre_doit	= smartio_borrow_nl_pre_doit,
		.doit		= smartio_borrow_nl_persist_doit,
		.policy		= smartio_borrow_persist_nl_policy,
		.maxattr	= SMARTIO_BORROW_A_DEVICE_PERSISTENT,
		.flags		= GENL_CMD_CAP_DO,
	},
};

static const struct genl_multicast_group smartio_borrow_nl_mcgrps[] = {
	[SMARTIO_BORROW_NLGRP_MONITOR] = { "monitor", },
};

struct genl_family smartio_borrow_nl_family __ro_after_init = {
	.name		= SMARTIO_BORROW_FAMILY_NAME,
	.version	= SMARTIO_BORROW_FAMILY_VERSION,
	.netnsok	= true,
	.parallel_ops	= true,
	.module		= THIS_MODULE,
	.split_ops	= smartio_borrow_nl_ops,
	.n_split_ops	= ARRAY_SIZE(smartio_borrow_nl_ops),
	.mcgrps		= smartio_borrow_nl_mcgrps,
	.n_mcgrps	= ARRAY_SIZE(smartio_borrow_nl_mcgrps),
};
