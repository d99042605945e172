/* SPDX-License-Identifier: GPL-2.0 */
/* Events for user space. */
#ifndef NTB_MAP_NETLINK_H
#define NTB_MAP_NETLINK_H

#include "link/link.h"

/* netlink.c */
void ntb_map_netlink_notify(struct ntb_map_link *link, u8 cmd);

#endif /* NTB_MAP_NETLINK_H */
