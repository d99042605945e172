/* SPDX-License-Identifier: GPL-2.0 */
/* Commands from user space, and events for it. */
#ifndef LENDER_NETLINK_H
#define LENDER_NETLINK_H

#include "offer/offer.h"

/* netlink.c */
void lender_netlink_notify(struct lender_offer *offer);

#endif /* LENDER_NETLINK_H */
