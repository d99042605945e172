// SPDX-License-Identifier: GPL-2.0
/* The window allocator, against a model that counts the ranges over each unit. */
#include "unit.h"

#include <window/space.h>

#define UNITS	256
#define SLOTS	48
#define STEPS	400

struct model {
	struct ntb_map_space space;
	struct ntb_map_range slots[SLOTS];	/* unused while the size is zero */
	u8 covers[UNITS];
	unsigned int units;			/* in the window */
	u64 unit;				/* in bytes */
	u64 random;
};

static unsigned long granted, refused;

static unsigned int below(struct model *model, unsigned int limit)
{
	return (u64)random_next(&model->random) * limit >> 32;
}

static void count(struct model *model, const struct ntb_map_range *range, int change)
{
	u64 end = (range->window_offset + range->size) / model->unit;

	for (u64 i = range->window_offset / model->unit; i < end && i < model->units; i++)
		model->covers[i] += change;
}

static bool is_free(const struct model *model, u64 start, u64 units)
{
	for (u64 i = start; i < start + units; i++)
		if (i >= model->units || model->covers[i])
			return false;
	return true;
}

/* The largest free block, aligned to its size, that these units cut into. */
static unsigned int block_around(const struct model *model, unsigned int start, unsigned int units)
{
	unsigned int largest = 0;

	for (unsigned int block = 1; block <= UNITS; block *= 2)
		for (unsigned int at = start / block * block; at < start + units; at += block)
			largest = is_free(model, at, block) ? block : largest;
	return largest;
}

static void allocate(struct model *model, struct ntb_map_range *range, unsigned int units,
		     unsigned int align)
{
	unsigned int smallest = 0, block;
	int err;

	for (unsigned int i = 0; units && i < model->units; i += align) {
		block = is_free(model, i, units) ? block_around(model, i, units) : 0;
		if (block && (!smallest || block < smallest))
			smallest = block;
	}

	err = ntb_map_space_alloc(&model->space, range, units * model->unit, align * model->unit);
	EXPECT(err == (smallest ? 0 : -ENOSPC));
	if (err) {
		refused++;
		return;
	}
	EXPECT(range->size == units * model->unit);
	EXPECT(range->window_offset % (align * model->unit) == 0);
	EXPECT(is_free(model, range->window_offset / model->unit, units));
	EXPECT(block_around(model, range->window_offset / model->unit, units) == smallest);
	count(model, range, 1);
	granted++;
}

static void allocate_last(struct model *model, struct ntb_map_range *range, unsigned int units,
			  unsigned int align)
{
	int last = -1, err;

	for (unsigned int i = 0; i < model->units; i += align)
		last = is_free(model, i, units) ? (int)i : last;

	err = ntb_map_space_alloc_last(&model->space, range, units * model->unit,
				       align * model->unit);
	EXPECT(err == (last < 0 ? -ENOSPC : 0));
	if (!err) {
		EXPECT(range->window_offset == last * model->unit);
		count(model, range, 1);
	}
}

static void hold(struct model *model, struct ntb_map_range *range, u64 start, u64 units)
{
	range->window_offset = start * model->unit;
	range->size = units * model->unit;
	ntb_map_space_insert(&model->space, range);
	count(model, range, 1);
}

static void release(struct model *model, struct ntb_map_range *range)
{
	list_del(&range->node);
	count(model, range, -1);
	range->size = 0;
}

static void step(struct model *model)
{
	struct ntb_map_range *range = &model->slots[below(model, SLOTS)];
	unsigned int units = below(model, 2U << below(model, 7)), unused = 0;

	if (range->size)
		release(model, range);
	else if (!below(model, 8))
		allocate_last(model, range, units + 1, 1U << below(model, 4));
	else if (below(model, 5))
		allocate(model, range, units, 1U << below(model, below(model, 10) + 1));
	else	/* A peer may hold anything, even parts of a larger window that is gone. */
		hold(model, range, below(model, model->units * 3 / 2), units + 1);

	for (unsigned int i = 0; i < model->units; i++)
		unused += !model->covers[i];
	EXPECT(ntb_map_space_free_bytes(&model->space) == unused * model->unit);
}

static void churn(u64 seed)
{
	struct model model = { .random = seed };
	struct ntb_map_range control, all;

	/* The larger unit takes offsets past 32 bits. */
	model.unit = seed % 2 ? SZ_4K : 1ULL << 30;
	model.units = below(&model, 2) ? UNITS : 2 + below(&model, UNITS - 2);
	model.space.size = model.units * model.unit;
	model.space.ranges = (struct list_head){ &model.space.ranges, &model.space.ranges };
	hold(&model, &control, 0, 1);

	for (unsigned int i = 0; i < STEPS; i++)
		step(&model);

	for (unsigned int i = 0; i < SLOTS; i++)
		if (model.slots[i].size)
			release(&model, &model.slots[i]);
	release(&model, &control);
	EXPECT(!ntb_map_space_alloc(&model.space, &all, model.space.size, model.unit));
	EXPECT(!all.window_offset && !ntb_map_space_free_bytes(&model.space));
}

int main(int argc, char **argv)
{
	u64 first, seeds;

	if (argc != 3) {
		fprintf(stderr, "usage: %s FIRST_SEED COUNT\n", argv[0]);
		return 2;
	}
	first = strtoull(argv[1], NULL, 0);
	seeds = strtoull(argv[2], NULL, 0);
	for (u64 i = 0; i < seeds; i++)
		churn(first + i);

	printf("%lu allocations granted, %lu refused\n", granted, refused);
	EXPECT(granted && refused);
	return 0;
}
