/* SPDX-License-Identifier: GPL-2.0 */
#ifndef NTB_MAP_SPACE_H
#define NTB_MAP_SPACE_H

#include <smartio/ntb_map.h>

/* The offsets of one window. The caller locks. */
struct ntb_map_space {
	struct list_head ranges;	/* by offset; they may overlap */
	u64 size;
};

void ntb_map_space_insert(struct ntb_map_space *space, struct ntb_map_range *range);
int ntb_map_space_alloc(struct ntb_map_space *space, struct ntb_map_range *range,
			u64 size, u64 align);
int ntb_map_space_alloc_last(struct ntb_map_space *space, struct ntb_map_range *range, u64 size,
			     u64 align);
u64 ntb_map_space_free_bytes(const struct ntb_map_space *space);

#endif /* NTB_MAP_SPACE_H */
