/* SPDX-License-Identifier: GPL-2.0 */
/* The trial of a link, which touches nothing but pages and a vector of its own. */
#ifndef NTB_MAP_TRIAL_TRIAL_H
#define NTB_MAP_TRIAL_TRIAL_H

#include <smartio/wire_trial.h>

#include "link/link.h"

#define TRIAL_SIZE	(WIRE_TRIAL_WORDS * sizeof(u64))

static_assert(TRIAL_SIZE == WIRE_GRANULE);

struct trial_target;

/* Lives as long as its link. */
struct ntb_map_trial {
	struct trial_target __rcu *target;	/* changed by the calls to the client */
	unsigned long flags;

	/* For a trial that the peer has asked for */
	struct work_struct work;
	struct ntb_map_peer *asker;

	/* For one that this node has asked for */
	spinlock_t lock;		/* nests inside all others */
	struct trial_wait *wait;
};

/* target.c */
int trial_target_open(struct ntb_map_peer *peer, struct smartio_error *error);
void trial_target_close(struct ntb_map_peer *peer);
u64 trial_target_serve(struct ntb_map_peer *peer, u64 question, u64 argument);

/* tester.c */
int trial_run(struct ntb_map_peer *peer, struct wire_trial_result *result,
	      struct smartio_error *error);

/* service.c */
extern const struct ntb_map_client ntb_map_trial_client;
int ntb_map_trial_init(struct ntb_map_link *link);
int ntb_map_trial(struct ntb_map_peer *peer, bool inbound, struct wire_trial_result *result,
		  struct smartio_error *error);

static inline struct ntb_map_trial *trial_of(struct ntb_map_peer *peer)
{
	return ntb_map_private(peer)->link->trial;
}

#endif /* NTB_MAP_TRIAL_TRIAL_H */
