/* SPDX-License-Identifier: GPL-2.0 */
/* Beginning, suspending and ending loans. */
#ifndef BORROWER_LOAN_LIFE_H
#define BORROWER_LOAN_LIFE_H

#include "loan/loan.h"

/* How long drivers get to let go, where nobody waits for ever. */
#define LOAN_GRACE	(5 * HZ)

struct recall;
struct sock;

struct return_target {
	bool local;
	char lender[WIRE_NAME_SIZE];
	u64 address;
	bool force;
	bool undo;
};

/* state.c */
bool loan_advance(struct borrower_loan *loan, enum smartio_loan_state state);
void loan_hear(struct borrower_loan *loan, enum smartio_loan_state lender_state);
void loan_appear(struct borrower_loan *loan, enum smartio_loan_state state);
void loan_end(struct borrower_loan *loan, enum wire_outcome outcome);
void loan_tell_return(struct borrower_loan *loan);
void loan_log(struct borrower_loan *loan, const char *what, const char *why);
void loan_cut_off(struct borrower_loan *loan, enum smartio_reason why);
void loan_start_clock(struct borrower_loan *loan, unsigned int seconds);
void loan_suspend(struct borrower_loan *loan, enum smartio_reason why);
void loan_outage(struct borrower_loan *loan, enum smartio_reason why);
int loan_come_alive(struct borrower_loan *loan);

/* outage.c */
void loan_resume_work(struct work_struct *work);
void loan_deadline_work(struct work_struct *work);

/* shared.c */
int shared_loan_init(struct borrower_loan *loan, struct catalog_entry *entry,
		     struct smartio_error *error);

/* life.c */
bool loan_await_lender(struct borrower_loan *loan, enum smartio_loan_state state, long timeout);
struct borrower_loan *loan_start(struct ntb_map_peer *peer, const struct loan_terms *terms,
				 struct catalog_entry *entry, struct smartio_error *error);
long loan_await(struct borrower_loan *loan, enum smartio_loan_state state, long timeout);
void loan_await_calm(struct borrower_loan *loan);
int loan_still_held(struct borrower_loan *loan, struct smartio_error *error);
long loan_insist(struct borrower_loan *loan, long grace, enum smartio_reason why);
int loan_wait_for_return(struct borrower_loan *loan, bool force, struct smartio_error *error);

/* recall.c */
struct recall *recall_alloc(void);
void recall_add_loan(struct recall *recall, struct borrower_loan *loan);
void recall_run(struct recall *recall, enum wire_outcome outcome);
int recall_receive(struct ntb_map_peer *peer, u64 id);

/* receive.c */
extern const struct ntb_map_client borrower_client;

/* command.c */
int borrower_borrow(struct ntb_map_peer *peer, const struct loan_terms *terms,
		    char local_name[SMARTIO_DISK_PATH_SIZE], struct smartio_error *error);
int borrower_return(const struct return_target *target, struct smartio_error *error);
int borrower_persist(struct ntb_map_peer *peer, u64 address, bool persistent,
		     struct smartio_error *error);

/* lease.c */
int lease_check(u64 ticket, struct smartio_error *error);
int lease_place(u64 ticket, struct ntb_map_peer *peer, u64 address, enum wire_place_kind kind,
		struct smartio_error *error);
int lease_add(struct sock *sk, u64 *ticket);
int lease_del(u64 ticket, bool unmounted, struct smartio_error *error);
int lease_init(void);
void lease_exit(void);

#endif /* BORROWER_LOAN_LIFE_H */
