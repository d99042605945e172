// SPDX-License-Identifier: LGPL-2.1-or-later
/* Which of the offered devices a lease could use, and which it should take. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lease/lease.h"

#define HEX_DIGITS	"0123456789abcdefABCDEF"

int sio_want_parse(struct smartio_ctx *ctx, const char *kind, struct want *want)
{
	static const struct want classes[] = {
		{ .kind = "gpu", .class = 0x030000, .class_mask = 0xff0000 },
		{ .kind = "nvme", .class = 0x010802, .class_mask = 0xffffff },
		{ .kind = "net", .class = 0x020000, .class_mask = 0xff0000 },
	};
	char node[SMARTIO_NODE_SIZE], address[SMARTIO_ADDRESS_SIZE];
	int err;

	*want = (struct want){};
	if (strchr(kind, '/')) {
		err = smartio_resolve_remote(ctx, kind, node, address);
		if (!err)
			snprintf(want->kind, sizeof(want->kind), "%s/%s", node, address);
		return err;
	}
	if (strspn(kind, HEX_DIGITS) == 4 && kind[4] == ':' &&
	    strspn(kind + 5, HEX_DIGITS) == 4 && !kind[9]) {
		want->ids = strtoul(kind, NULL, 16) << 16 | strtoul(kind + 5, NULL, 16);
		want->ids_mask = UINT32_MAX;
		snprintf(want->kind, sizeof(want->kind), "%04x:%04x", want->ids >> 16,
			 want->ids & 0xffff);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		if (!strcasecmp(kind, classes[i].kind)) {
			*want = classes[i];
			return 0;
		}
	}
	return sio_fail(ctx, -EINVAL,
			"'%s': not a kind of device; give gpu, nvme, net, VENDOR:DEVICE or NODE/ADDRESS",
			kind);
}

static bool meets(const struct smartio_device *device, const struct want *want)
{
	uint32_t ids = smartio_device_get_vendor_id(device) << 16 |
		       smartio_device_get_device_id(device);
	char name[REMOTE_SIZE];

	if (want->class_mask || want->ids_mask)
		return (smartio_device_get_class(device) & want->class_mask) == want->class &&
		       (ids & want->ids_mask) == want->ids;
	sio_remote_name(device, name);
	return !strcmp(name, want->kind);
}

static int compare_lenders(const struct smartio_device *a, const struct smartio_device *b)
{
	return strcmp(smartio_device_get_node(a), smartio_device_get_node(b));
}

static enum standing standing_of(const struct smartio_device *device, uint64_t ticket)
{
	enum smartio_device_state state = smartio_device_get_state(device);

	/* A lost one may stay so for ever, and a place would keep it from other nodes. */
	if (state == SMARTIO_DEVICE_LOST || smartio_device_get_persistent(device) ||
	    sio_has(device, SMARTIO_BORROW_A_DEVICE_WITHHELD) ||
	    smartio_device_get_draining(device))
		return STANDING_OFFERED;
	if (state == SMARTIO_DEVICE_AVAILABLE ||
	    sio_number(device, SMARTIO_BORROW_A_DEVICE_TURN) == ticket)
		return STANDING_FREE;
	return STANDING_DUE;
}

/* Whether the last user's data would still be on the device, or on one that goes with it. */
static bool keeps_data(const struct pool *pool, const struct smartio_device *device)
{
	for (size_t i = 0; i < pool->devices->count; i++) {
		const struct smartio_device *other = smartio_list_get_device(pool->devices, i);

		if (sio_same_group(device, other) &&
		    sio_has(other, SMARTIO_BORROW_A_DEVICE_STORAGE) &&
		    !smartio_device_get_erase(other))
			return true;
	}
	return false;
}

/* Such a device is only for a job that names it. Returns the @wants that are left. */
static uint32_t drop_unnamed(struct pool *pool, const struct smartio_device *device, uint32_t wants)
{
	for (unsigned int i = 0; i < pool->lease->want_count; i++) {
		if (!(wants & 1U << i) || strchr(pool->lease->wants[i].kind, '/'))
			continue;
		wants &= ~(1U << i);
		if (!*pool->unerased[i])
			sio_remote_name(device, pool->unerased[i]);
	}
	return wants;
}

static void consider(struct pool *pool, const struct smartio_device *device)
{
	const struct smartio_lease *lease = pool->lease;
	uint32_t wants = 0;

	for (unsigned int i = 0; i < lease->want_count; i++)
		if (meets(device, &lease->wants[i]))
			wants |= 1U << i;
	if (!wants)
		return;
	if (sio_has(device, SMARTIO_BORROW_A_DEVICE_SHARED)) {
		pool->passed_shared = true;
		return;
	}
	if (keeps_data(pool, device))
		wants = drop_unnamed(pool, device, wants);
	if (!wants)
		return;

	for_each_candidate(candidate, pool) {
		if (sio_same_group(candidate->device, device)) {
			candidate->wants |= wants;
			return;
		}
	}
	pool->candidates[pool->count++] = (struct candidate){
		.device = device,
		.wants = wants,
		.standing = standing_of(device, lease->ticket),
	};
}

/* The lenders with the most to give come first, so that few of them are needed. */
static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->free_beside != b->free_beside)
		return a->free_beside > b->free_beside ? -1 : 1;
	return a->device < b->device ? -1 : a->device > b->device;
}

static int read_pool(const struct smartio_lease *lease, bool for_others, struct pool *pool)
{
	int err;

	*pool = (struct pool){ .lease = lease };
	err = sio_list_pool(lease->ctx, for_others, &pool->devices);
	if (err)
		return err;
	pool->candidates = calloc(pool->devices->count + 1, sizeof(*pool->candidates));
	if (!pool->candidates)
		return sio_no_memory(lease->ctx);

	for (size_t i = 0; i < pool->devices->count; i++)
		consider(pool, smartio_list_get_device(pool->devices, i));
	for_each_candidate(candidate, pool)
		for_each_candidate(other, pool)
			candidate->free_beside += other->standing == STANDING_FREE &&
						  !compare_lenders(candidate->device,
								   other->device);
	qsort(pool->candidates, pool->count, sizeof(*pool->candidates), compare_candidates);
	return 0;
}

/* The caller calls sio_pool_clear(), after a failure too. */
int sio_pool_read(const struct smartio_lease *lease, struct pool *pool)
{
	return read_pool(lease, false, pool);
}

void sio_pool_clear(struct pool *pool)
{
	smartio_list_free(pool->devices);
	free(pool->candidates);
	*pool = (struct pool){};
}

int smartio_count_pool(struct smartio_ctx *ctx, const char *kind, unsigned int *count)
{
	struct smartio_lease lease = { .ctx = ctx, .want_count = 1, .ticket = UINT64_MAX };
	int err = sio_want_parse(ctx, kind, lease.wants);
	struct pool pool = {};

	if (!err)
		err = read_pool(&lease, true, &pool);
	*count = 0;
	for (size_t i = 0; i < pool.count; i++)
		*count += pool.candidates[i].standing >= STANDING_DUE;
	sio_pool_clear(&pool);
	return err;
}

/* Kinds can overlap, so meeting them all is a bipartite matching. */
struct matching {
	struct pool *pool;
	enum standing standing;
	const struct smartio_device *beside;	/* If set, only its lender's devices count. */
	uint32_t visited;			/* Wants that the present search has been at. */
};

static bool would_do(const struct matching *matching, const struct candidate *candidate, int want)
{
	return candidate->wants & 1U << want && candidate->standing >= matching->standing &&
	       !(matching->beside && compare_lenders(candidate->device, matching->beside));
}

/* Finds one more device for @want, if need be one that another want can replace. */
static bool augment(struct matching *matching, int want) /* NOLINT(misc-no-recursion) */
{
	matching->visited |= 1U << want;
	for_each_candidate(candidate, matching->pool) {
		if (candidate->chosen_for == NOT_CHOSEN && would_do(matching, candidate, want)) {
			candidate->chosen_for = want;
			return true;
		}
	}
	for_each_candidate(candidate, matching->pool) {
		int rival = candidate->chosen_for;

		if (rival != NOT_CHOSEN && would_do(matching, candidate, want) &&
		    !(matching->visited & 1U << rival) && augment(matching, rival)) {
			candidate->chosen_for = want;
			return true;
		}
	}
	return false;
}

static bool match(struct pool *pool, enum standing standing, const struct smartio_device *beside)
{
	struct matching matching = { .pool = pool, .standing = standing, .beside = beside };

	for_each_candidate(candidate, pool)
		candidate->chosen_for = NOT_CHOSEN;
	for (unsigned int want = 0; want < pool->lease->want_count; want++) {
		for (unsigned int found = 0; found < pool->lease->wants[want].count; found++) {
			matching.visited = 0;
			if (augment(&matching, (int)want))
				continue;
			pool->short_want = want;
			pool->short_found = found;
			return false;
		}
	}
	return true;
}

/* Whether enough devices stand at least so well. */
bool sio_pool_has(struct pool *pool, enum standing standing)
{
	return match(pool, standing, NULL);
}

static bool is_better(const struct candidate *a, const struct candidate *b)
{
	if (sio_is_own(a->device) != sio_is_own(b->device))
		return sio_is_own(a->device);
	return a->free_beside < b->free_beside;
}

/* Chooses free devices. Of the lenders that have enough, it takes this node, or the least rich. */
bool sio_pool_choose(struct pool *pool)
{
	const struct candidate *best = NULL;

	for_each_candidate(candidate, pool)
		if ((!best || is_better(candidate, best)) &&
		    match(pool, STANDING_FREE, candidate->device))
			best = candidate;
	return match(pool, STANDING_FREE, best ? best->device : NULL);
}

/* The function that a chosen candidate was chosen for. */
const struct smartio_device *sio_pool_function(const struct pool *pool,
					       const struct candidate *candidate)
{
	for (size_t i = 0; i < pool->devices->count; i++) {
		const struct smartio_device *device = smartio_list_get_device(pool->devices, i);

		if (sio_same_group(device, candidate->device) &&
		    meets(device, &pool->lease->wants[candidate->chosen_for]))
			return device;
	}
	return candidate->device;
}
