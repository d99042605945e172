/* SPDX-License-Identifier: GPL-2.0 */
/* A lent function's config space. */
#ifndef LENDER_CONFIG_CONFIG_H
#define LENDER_CONFIG_CONFIG_H

#include "loan/loan.h"

/* access.c */
void lender_config_init(struct lender_function *function);
void lender_config_open(struct lender_function *function, struct lender_loan *loan);
void lender_config_close(struct lender_function *function);
void lender_config_cut(struct lender_function *function, struct ntb_map_peer *peer);
bool lender_config_was_cleared(struct lender_function *function);
void lender_config_reset_done(struct lender_function *function);
u64 lender_config_serve(struct ntb_map_peer *peer, u64 id, u64 access);

#endif /* LENDER_CONFIG_CONFIG_H */
