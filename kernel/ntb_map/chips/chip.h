/* SPDX-License-Identifier: GPL-2.0 */
/* What the NTB API does not say about a chip, or cannot do with it. */
#ifndef NTB_MAP_CHIPS_CHIP_H
#define NTB_MAP_CHIPS_CHIP_H

#include <linux/list.h>
#include <linux/types.h>

struct ntb_dev;
struct ntb_map_link;
struct ntb_map_peer;
struct smartio_error;

/* An ID under which some local device's requests must cross the link. */
struct ntb_map_requester {
	struct list_head node;
	u16 id;
	u8 entry;		/* in the chip's table; it stays, once that has set it */
	unsigned int users;
};

/**
 * struct ntb_map_chip - the quirks of one hardware driver; each is optional
 * @shortcoming: why loans cannot work over it
 * @max_windows: ignore the windows from this one on
 * @does_dma: the driver has buffers of its own in the NTB's IOMMU domain
 * @clips_apertures: it reports less than the BAR holds
 * @fails_to_close: it closes a window, and then reports -EIO
 * @repeats_link_up: it reports a link that has been up all along, and no outage ends in one event
 * @attach: called first
 * @detach: called last, if @attach succeeded
 * @retry_link: its link can stay down for no reason; called each second while it is
 * @is_set_up: whether its registers answer, and are as its driver left them; works in any context
 * @set_up: make them so again, after a reset
 * @peer_spad_write: in place of ntb_peer_spad_write(); works in any context
 * @windows_begin: the translations are in registers that the peer changes too
 * @windows_end: they have been changed
 * @set_requesters: make the chip pass the link's requesters, and no former ones
 * @proxy_of: the devfn under which the requester in an entry of the peer's arrives, or an errno
 *
 * The last four are called under the link's chip_lock.
 */
struct ntb_map_chip {
	const char *shortcoming;
	int max_windows;
	bool does_dma;
	bool clips_apertures;
	bool fails_to_close;
	bool repeats_link_up;
	int (*attach)(struct ntb_map_link *link);
	void (*detach)(struct ntb_map_link *link);
	void (*retry_link)(struct ntb_map_link *link);
	bool (*is_set_up)(struct ntb_map_link *link);
	void (*set_up)(struct ntb_map_link *link);
	void (*peer_spad_write)(struct ntb_map_link *link, int spad, u32 value);
	void (*windows_begin)(struct ntb_map_link *link);
	void (*windows_end)(struct ntb_map_link *link);
	int (*set_requesters)(struct ntb_map_link *link, struct smartio_error *error);
	int (*proxy_of)(struct ntb_map_link *link, u8 entry);
};

/* requester.c */
bool ntb_map_is_admitted(struct ntb_map_link *link, u16 id);
int ntb_map_proxy_of(struct ntb_map_peer *peer, u8 entry);
void ntb_map_requesters_sync(struct ntb_map_link *link);
void ntb_map_requesters_clear(struct ntb_map_link *link);

/* amd.c */
extern const struct ntb_map_chip ntb_map_amd;

/* switchtec.c */
extern const struct ntb_map_chip ntb_map_switchtec;
extern const struct ntb_map_chip ntb_map_crosslink;

/* chip.c */
const struct ntb_map_chip *ntb_map_chip_of(struct ntb_dev *ntb);
const char *ntb_map_shortcoming(struct ntb_dev *ntb);

#endif /* NTB_MAP_CHIPS_CHIP_H */
