/* SPDX-License-Identifier: GPL-2.0 */
/* An offer's state, and who hears of it. */
#ifndef LENDER_OFFER_STATE_H
#define LENDER_OFFER_STATE_H

#include "offer/offer.h"

/* The place that a free offer is reserved for, or NULL. */
static inline struct lender_place *lender_first_place(struct lender_offer *offer)
{
	struct lender_place *first = list_first_entry_or_null(&offer->queue, typeof(*first), node);

	lockdep_assert_held(&lender_lock);
	return first && first->kind != WIRE_PLACE_ASIDE ? first : NULL;
}

/* Waiting will not make it free. */
static inline bool lender_is_withheld(const struct lender_offer *offer)
{
	return offer->state == OFFER_QUARANTINED || offer->draining ||
	       lender_offer_reserved_for(offer)[0];
}

/* record.c */
int lender_run_helper(char *verb);
void lender_record(struct lender_offer *offer);

/* announce.c */
extern u64 lender_last_ticket;
void lender_listen(void (*notify)(struct lender_offer *offer));
void lender_notify(struct lender_offer *offer);
void lender_announce_to(struct lender_offer *offer, struct ntb_map_peer *peer);
void lender_announce(struct lender_offer *offer);
void lender_announce_anew(struct lender_offer *offer, struct ntb_map_session *session);
void lender_offer_set_state(struct lender_offer *offer, enum lender_state state);
void lender_log_end(struct lender_offer *offer, const char *name, time64_t began,
		    enum smartio_reason why);
void lender_tell_borrowers(u8 type, const void *body, size_t size);
struct ntb_map_peer *lender_subscriber_find(const char *name, u64 boot_id);
bool lender_has_subscriber(const char *name);
unsigned int lender_subscriber_count(void);
int lender_subscribe(struct ntb_map_peer *peer);
void lender_unsubscribe(struct ntb_map_peer *peer);
void lender_announce_flush(void);

/* queue.c */
int lender_queue_check(struct lender_offer *offer, struct ntb_map_peer *peer, u64 ticket,
		       struct smartio_error *error);
int lender_queue_set(struct lender_offer *offer, const struct lender_lease *lease,
		     enum wire_place_kind kind, struct smartio_error *error);
void lender_place_free(struct lender_place *place);
void lender_queues_forget_closed(void);
void lender_queue_clear(struct lender_offer *offer);
void lender_queues_forget(struct ntb_map_session *session);
int lender_queue_receive(struct ntb_map_peer *peer, const struct wire_place *body,
			 struct smartio_error *error);

/* share.c */
int lender_share_check(struct lender_offer *offer, struct smartio_error *error);
int lender_share_start(struct lender_offer *offer, struct smartio_error *error);
void lender_share_stop(struct lender_offer *offer, enum smartio_reason why);
void lender_share_reclaim(struct lender_offer *offer);

#endif /* LENDER_OFFER_STATE_H */
