/* SPDX-License-Identifier: GPL-2.0 */
/* Commands from user space, and events for it. */
#ifndef BORROWER_NETLINK_H
#define BORROWER_NETLINK_H

#include "loan/loan.h"

/* netlink.c */
void borrower_notify(struct catalog_entry *entry, bool gone);

#endif /* BORROWER_NETLINK_H */
