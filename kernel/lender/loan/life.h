/* SPDX-License-Identifier: GPL-2.0 */
/* Granting a loan, suspending it, and ending it. */
#ifndef LENDER_LOAN_LIFE_H
#define LENDER_LOAN_LIFE_H

#include "loan/loan.h"

/* bars.c */
int lender_map_bars(struct lender_loan *loan, struct smartio_error *error);
void lender_function_unmap_bars(struct lender_function *function);
void lender_function_suspend_bars(struct lender_function *function);
void lender_function_hide(struct lender_function *function, enum lender_blackout why);
int lender_function_show(struct lender_function *function, enum lender_blackout why);

/* describe.c */
int lender_describe(struct lender_loan *loan);

/* life.c */
void lender_loan_close_paths(struct lender_loan *loan);
int lender_loan_open_paths(struct lender_loan *loan, struct smartio_error *error);
int lender_loan_relay(struct lender_loan *loan, const struct wire_relay *body,
		      struct smartio_error *error);
void lender_loan_repeat_end(struct ntb_map_peer *peer, u64 id);
void lender_loan_end(struct lender_offer *offer, enum smartio_reason why);
int lender_loan_unhide(struct lender_function *function, enum lender_blackout why);
void lender_loan_settle(struct lender_loan *loan, const struct smartio_error *failure);
int lender_loan_grant(struct ntb_map_peer *peer, const struct wire_borrow *body,
		      struct smartio_error *error);

/* outage.c */
void lender_watch_start(void);
void lender_watch_stop(void);
void lender_suspend(struct lender_offer *offer, struct smartio_loan *loan, enum smartio_reason why);
void lender_resumed(struct lender_offer *offer, struct smartio_loan *loan);
void lender_suspend_function(struct lender_function *function, enum lender_blackout blackout,
			     enum smartio_reason why);
void lender_loans_peer_down(struct ntb_map_peer *peer);
void lender_loans_peer_silent(struct ntb_map_peer *peer);
void lender_loans_peer_cut(struct ntb_map_peer *peer);
void lender_loans_compare(struct ntb_map_peer *peer);
bool lender_loan_check_power(struct lender_offer *offer);
void lender_loan_reset(struct lender_loan *loan);
int lender_loan_resume(struct lender_loan *loan, struct smartio_error *error);

/* recall.c */
void lender_recall_one(struct lender_offer *offer, struct smartio_loan *loan);
int lender_recall(struct lender_offer *offer, const char *name, struct smartio_error *error);
extern struct notifier_block lender_reboot_notifier;

/* recovery.c */
extern const struct pci_error_handlers lender_error_handlers;
extern struct notifier_block lender_netdev_notifier;

/* receive.c */
extern const struct ntb_map_client lender_client;

#endif /* LENDER_LOAN_LIFE_H */
