/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/ntb_map.yaml */
/* YNL-GEN uapi header */

#ifndef _UAPI_LINUX_NTB_MAP_H
#define _UAPI_LINUX_NTB_MAP_H

#define NTB_MAP_FAMILY_NAME	"ntb-map"
#define NTB_MAP_FAMILY_VERSION	1

#define NTB_MAP_NAME_MAX	63

/**
 * enum ntb_map_link_state
 * @NTB_MAP_LINK_STATE_DOWN: The NTB has no link.
 * @NTB_MAP_LINK_STATE_CONNECTING: The NTB has a link, and the peer has not
 *   answered the handshake.
 * @NTB_MAP_LINK_STATE_UP: Devices can be lent and borrowed.
 * @NTB_MAP_LINK_STATE_REFUSED: The peer answered and cannot be used; the
 *   reason says why.
 */
enum ntb_map_link_state {
	NTB_MAP_LINK_STATE_DOWN,
	NTB_MAP_LINK_STATE_CONNECTING,
	NTB_MAP_LINK_STATE_UP,
	NTB_MAP_LINK_STATE_REFUSED,
};

enum {
	NTB_MAP_A_LINK_PAD = 1,
	NTB_MAP_A_LINK_NTB,
	NTB_MAP_A_LINK_STATE,
	NTB_MAP_A_LINK_NODE,
	NTB_MAP_A_LINK_REASON,
	NTB_MAP_A_LINK_VERSION,
	NTB_MAP_A_LINK_WINDOW_SIZE,
	NTB_MAP_A_LINK_WINDOW_USED,
	NTB_MAP_A_LINK_MESSAGES_SENT,
	NTB_MAP_A_LINK_MESSAGES_RECEIVED,
	NTB_MAP_A_LINK_HEARTBEATS_SENT,
	NTB_MAP_A_LINK_HEARTBEATS_RECEIVED,
	NTB_MAP_A_LINK_CONNECTIONS,

	__NTB_MAP_A_LINK_MAX,
	NTB_MAP_A_LINK_MAX = (__NTB_MAP_A_LINK_MAX - 1)
};

enum {
	NTB_MAP_A_NODE_NAME = 1,
	NTB_MAP_A_NODE_VERSION,

	__NTB_MAP_A_NODE_MAX,
	NTB_MAP_A_NODE_MAX = (__NTB_MAP_A_NODE_MAX - 1)
};

enum {
	NTB_MAP_CMD_NODE_GET = 1,
	NTB_MAP_CMD_LINK_GET,
	NTB_MAP_CMD_LINK_CHANGE_NTF,
	NTB_MAP_CMD_LINK_DEL_NTF,

	__NTB_MAP_CMD_MAX,
	NTB_MAP_CMD_MAX = (__NTB_MAP_CMD_MAX - 1)
};

#define NTB_MAP_MCGRP_MONITOR	"monitor"

#endif /* _UAPI_LINUX_NTB_MAP_H */
