/* SPDX-License-Identifier: GPL-2.0 */
/* A lent function's config space. */
#ifndef LENDER_CONFIG_CONFIG_H
#define LENDER_CONFIG_CONFIG_H

#include "loan/loan.h"

/* settings.c */
int lender_settings_check(struct lender_loan *loan, struct smartio_error *error);
void lender_settings_choose(struct lender_function *function, const struct wire_path *path);
void lender_settings_apply(struct lender_function *function);
void lender_block_translated(struct lender_offer *offer, bool block);
void lender_settings_release(struct lender_function *function);

/* access.c */
void lender_config_init(struct lender_function *function);
bool lender_config_run(struct lender_function *function,
		       bool (*job)(struct lender_function *function, u64 arg), u64 arg);
void lender_config_open(struct lender_function *function, struct lender_loan *loan);
void lender_config_close(struct lender_function *function);
void lender_config_cut(struct lender_function *function, struct ntb_map_peer *peer);
bool lender_config_was_cleared(struct lender_function *function);
void lender_config_follow_relay(struct lender_function *function, u64 relay_device_addr);
void lender_config_reset_done(struct lender_function *function, u8 request);
u64 lender_config_serve(struct ntb_map_peer *peer, u64 id, u64 access);

#endif /* LENDER_CONFIG_CONFIG_H */
