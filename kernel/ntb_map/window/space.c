// SPDX-License-Identifier: GPL-2.0
/*
 * The allocator of window offsets. Free space is whatever no range covers, so
 * that what the peer holds can overlap what this node has allocated, and
 * freeing needs neither memory nor merging.
 */
#include <linux/align.h>
#include <linux/errno.h>
#include <linux/log2.h>
#include <linux/minmax.h>

#include "window/space.h"

struct gap {
	const struct list_head *next;	/* the first range not yet passed */
	u64 start;
	u64 end;
};

/* Advance to the next gap that is not empty. */
static bool next_gap(const struct ntb_map_space *space, struct gap *gap)
{
	u64 start = gap->end;

	for (; gap->next != &space->ranges; gap->next = gap->next->next) {
		const struct ntb_map_range *range =
			list_entry(gap->next, struct ntb_map_range, node);

		if (range->window_offset > start) {
			gap->start = start;
			gap->end = min(range->window_offset, space->size);
			return start < gap->end;
		}
		start = max(start, range->window_offset + range->size);
	}
	gap->start = start;
	gap->end = space->size;
	return start < gap->end;
}

/* Cover the offsets that @range names, whether they are free or not. */
void ntb_map_space_insert(struct ntb_map_space *space, struct ntb_map_range *range)
{
	struct ntb_map_range *other;

	list_for_each_entry(other, &space->ranges, node)
		if (other->window_offset > range->window_offset)
			break;
	list_add_tail(&range->node, &other->node);
}

/* The largest free block, aligned to its size, that a range at @start would cut into. */
static u64 block_broken(const struct gap *gap, u64 start, u64 size)
{
	u64 block, first;

	for (block = rounddown_pow_of_two(gap->end - gap->start); ; block /= 2) {
		first = max(ALIGN(gap->start, block), ALIGN_DOWN(start, block));
		if (first < start + size && first + block <= gap->end)
			return block;
	}
}

/*
 * A BAR needs a block that is aligned to its size. So take the end of a gap that breaks
 * the smallest such block and, among equals, the smallest gap.
 */
int ntb_map_space_alloc(struct ntb_map_space *space, struct ntb_map_range *range,
			u64 size, u64 align)
{
	struct gap gap = { .next = space->ranges.next };
	u64 best_block = U64_MAX, best_gap = 0, starts[2], block;
	int i;

	if (!size || align > space->size)
		return -ENOSPC;

	while (next_gap(space, &gap)) {
		starts[0] = ALIGN(gap.start, align);
		if (starts[0] >= gap.end || gap.end - starts[0] < size)
			continue;
		starts[1] = ALIGN_DOWN(gap.end - size, align);

		for (i = 0; i < 2; i++) {
			block = block_broken(&gap, starts[i], size);
			if (block > best_block ||
			    (block == best_block && gap.end - gap.start >= best_gap))
				continue;
			best_block = block;
			best_gap = gap.end - gap.start;
			range->window_offset = starts[i];
		}
	}
	if (!best_gap)
		return -ENOSPC;

	range->size = size;
	ntb_map_space_insert(space, range);
	return 0;
}

/* Take the end of the last gap that has room. */
int ntb_map_space_alloc_last(struct ntb_map_space *space, struct ntb_map_range *range, u64 size,
			     u64 align)
{
	struct gap gap = { .next = space->ranges.next };
	u64 start = U64_MAX;

	while (next_gap(space, &gap))
		if (gap.end - gap.start >= size && ALIGN_DOWN(gap.end - size, align) >= gap.start)
			start = ALIGN_DOWN(gap.end - size, align);
	if (start == U64_MAX)
		return -ENOSPC;

	range->window_offset = start;
	range->size = size;
	ntb_map_space_insert(space, range);
	return 0;
}

u64 ntb_map_space_free_bytes(const struct ntb_map_space *space)
{
	struct gap gap = { .next = space->ranges.next };
	u64 bytes = 0;

	while (next_gap(space, &gap))
		bytes += gap.end - gap.start;
	return bytes;
}
