/* SPDX-License-Identifier: GPL-2.0 */
/* A link from its probe to its removal. */
#ifndef NTB_MAP_LINK_LIFE_H
#define NTB_MAP_LINK_LIFE_H

#include <linux/suspend.h>

#include "link/link.h"

/* state.c */
void ntb_map_listen(void (*notify)(struct ntb_map_link *link, u8 cmd));
void ntb_map_notify(struct ntb_map_link *link, u8 cmd);
void ntb_map_link_set_state(struct ntb_map_link *link, enum ntb_map_link_state state,
			    const struct smartio_error *reason);
void ntb_map_link_set_silent(struct ntb_map_link *link, bool silent);
void ntb_map_link_refuse(struct ntb_map_link *link, const struct smartio_error *reason);

/* service.c */
void ntb_map_links_add(struct ntb_map_link *link);
void ntb_map_links_del(struct ntb_map_link *link);
void ntb_map_peer_publish(struct ntb_map_link *link, u64 epoch);
void ntb_map_peer_cut(struct ntb_map_link *link);
void ntb_map_peer_retire(struct ntb_map_link *link);
void ntb_map_peer_forget(struct ntb_map_link *link);
void ntb_map_peer_note_silence(struct ntb_map_link *link);
int ntb_map_peer_deliver(struct ntb_map_link *link, const struct wire_message *message,
			 struct smartio_error *error);

/* handshake.c */
void ntb_map_handshake_reset(struct ntb_map_link *link);
void ntb_map_handshake_withdraw(struct ntb_map_link *link);
bool ntb_map_handshake_holds(struct ntb_map_link *link);
bool ntb_map_handshake_is_withdrawn(struct ntb_map_link *link);
void ntb_map_handshake_poll(struct ntb_map_link *link);
int ntb_map_handshake_receive(struct ntb_map_link *link, u64 epoch,
			      const struct wire_message *message);

/* revive.c */
void ntb_map_ntb_prepare(struct ntb_map_link *link);
bool ntb_map_ntb_works(struct ntb_map_link *link);
bool ntb_map_ntb_revive(struct ntb_map_link *link);

/* sleep.c */
extern bool ntb_map_sleeping;
extern struct notifier_block ntb_map_sleep_notifier;

/* life.c */
struct ntb_map_link *ntb_map_link_create(struct ntb_dev *ntb);
int ntb_map_link_start(struct ntb_map_link *link);
void ntb_map_link_stop(struct ntb_map_link *link);

#endif /* NTB_MAP_LINK_LIFE_H */
