/* SPDX-License-Identifier: GPL-2.0 */
#ifndef BORROWER_LEASE_H
#define BORROWER_LEASE_H

#include "borrower.h"

/* How long drivers get to let go, where nobody waits for ever. */
#define LOAN_GRACE	(5 * HZ)

struct sock;

/* lease.c */
int lease_add(struct sock *sk, u64 *ticket);
int lease_del(u64 ticket, bool unmounted, struct smartio_error *error);
int lease_check(u64 ticket, struct smartio_error *error);
int lease_claim(u64 ticket, struct ntb_map_peer *peer, u64 address, enum wire_claim_kind kind,
		struct smartio_error *error);
void lease_note_ticket(u64 ticket);
int lease_init(void);
void lease_exit(void);

/* command.c */
long loan_insist(struct loan *loan, long grace, enum smartio_reason why);
int loan_wait_for_return(struct loan *loan, bool force, struct smartio_error *error);

#endif /* BORROWER_LEASE_H */
