/* SPDX-License-Identifier: GPL-2.0 */
/* What crosses the control area: messages, questions and signals. */
#ifndef NTB_MAP_CHANNEL_CHANNEL_H
#define NTB_MAP_CHANNEL_CHANNEL_H

#include "link/link.h"

/* ring.c */
void ntb_map_ring_send(struct ntb_map_link *link, u64 epoch, u8 service, u8 type,
		       u32 tag, const void *body, size_t size);
bool ntb_map_ring_take(struct ntb_map_link *link, u64 epoch, struct wire_message *message);
void ntb_map_ring_skim(struct ntb_map_link *link, u64 epoch,
		       bool (*handle)(struct ntb_map_link *, u64, const struct wire_message *));
bool ntb_map_ring_has_news(struct ntb_map_link *link, u64 epoch);
void ntb_map_ring_audit(struct ntb_map_link *link, u64 epoch);
void ntb_map_ring_reset(struct ntb_map_link *link);
void ntb_map_ring_init(struct ntb_map_ring *ring);

/* mailbox.c */
void ntb_map_mailbox_serve(struct ntb_map_link *link);
int ntb_map_spin_begin(struct ntb_map_peer *peer);
void ntb_map_spin_once(void);
void ntb_map_spin_end(void);

/* pci_lock.c */
void ntb_map_within_pci_lock(void (*job)(void *arg), void *arg);

/* signal.c */
void ntb_map_signals_dispatch(struct ntb_map_link *link);

/* doorbell.c */
void ntb_map_doorbell_event(void *context, int vector);
void ntb_map_doorbells_poll(struct ntb_map_link *link);
void ntb_map_doorbells_init(struct ntb_map_doorbells *doorbells);

/* message.c */
void ntb_map_abort_calls(struct ntb_map_link *link);
void ntb_map_receive(struct ntb_map_link *link);

#endif /* NTB_MAP_CHANNEL_CHANNEL_H */
