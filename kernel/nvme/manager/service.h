/* SPDX-License-Identifier: GPL-2.0 */
/* The manager's loans and drives. */
#ifndef NVME_MANAGER_SERVICE_H
#define NVME_MANAGER_SERVICE_H

#include "manager/manager.h"

/* loan.c */
int loan_let_ring(struct manager_loan *loan);
void loan_silence(struct manager_loan *loan);
void loan_stopped(struct manager_loan *loan);
void loan_condemn(struct manager_loan *loan, enum smartio_reason why);
void loan_end_soon(struct smartio_loan *core, enum smartio_reason why);
void loans_end(struct drive *drive, enum smartio_reason why);
void loan_end(struct manager_loan *loan);
int manager_join(struct ntb_map_peer *peer, const struct wire_nvme_join *body,
		 struct local_path *local, struct smartio_error *error);
int manager_receive(struct ntb_map_peer *peer, u8 type, const void *body,
		    struct smartio_error *error);
void manager_peer_cut(struct ntb_map_peer *peer);
void manager_peer_down(struct ntb_map_peer *peer);

/* worker.c */
void drive_work(struct work_struct *work);

/* drive.c */
extern const struct smartio_manager_ops manager_ops;
void manager_panic(void);

#endif /* NVME_MANAGER_SERVICE_H */
