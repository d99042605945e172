// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Waiting in line for devices, taking them and giving them back. The lenders keep
 * the queues. This side only looks at the pool after each event, and sets its
 * places to suit.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lease/lease.h"
#include "loan/cdi.h"

struct smartio_lease *smartio_lease_new(struct smartio_ctx *ctx)
{
	struct smartio_lease *lease = calloc(1, sizeof(*lease));

	if (lease)
		*lease = (struct smartio_lease){ .ctx = ctx, .owner = NO_OWNER };
	return lease;
}

void smartio_lease_set_owner(struct smartio_lease *lease, uint32_t user)
{
	lease->owner = user;
}

static void forget(struct smartio_lease *lease)
{
	nl_socket_free(lease->sock);
	lease->sock = NULL;
	lease->queued = false;
	sio_items_clear(lease->items);
}

void smartio_lease_free(struct smartio_lease *lease)
{
	if (lease)
		forget(lease);
	free(lease);
}

static int check_idle(const struct smartio_lease *lease)
{
	if (lease->sock)
		return sio_fail(lease->ctx, -EALREADY, "the lease has its devices; release it first");
	return 0;
}

int smartio_lease_add(struct smartio_lease *lease, const char *kind, unsigned int count)
{
	struct want want;
	int err = check_idle(lease);

	if (!err)
		err = sio_want_parse(lease->ctx, kind, &want);
	if (err)
		return err;
	if (!count)
		return sio_fail(lease->ctx, -EINVAL, "%s: the count is 0; ask for one or more",
				kind);
	if (count > 1 && strchr(kind, '/'))
		return sio_fail(lease->ctx, -EINVAL,
				"%s: that is one device; for %u, give a class or VENDOR:DEVICE",
				kind, count);
	for (unsigned int i = 0; strchr(kind, '/') && i < lease->want_count; i++)
		if (!strcmp(lease->wants[i].kind, want.kind))
			return sio_fail(lease->ctx, -EINVAL, "%s: it is named twice; name it once",
					want.kind);
	if (lease->want_count == WANTS_MAX)
		return sio_fail(lease->ctx, -E2BIG, "%s: a lease can ask for at most %d kinds",
				kind, WANTS_MAX);
	want.count = count;
	lease->wants[lease->want_count++] = want;
	return 0;
}

const char *smartio_lease_get(const struct smartio_lease *lease, enum smartio_lease_item item,
			      size_t index)
{
	return sio_item(lease->items, item, index);
}

/* The kernel follows the tickets of the other lenders by itself. */
static uint64_t last_own_ticket(void)
{
	struct smartio_list *offers = NULL;
	struct smartio_ctx quiet = {};
	uint64_t ticket = 0;

	if (!smartio_list_offers(&quiet, &offers) && offers->count)
		ticket = sio_number(offers->records, SMARTIO_LEND_A_OFFER_LAST_TICKET);
	smartio_list_free(offers);
	return ticket;
}

static int begin(struct smartio_lease *lease)
{
	struct smartio_list *result;
	struct nl_msg *msg;
	int err = sio_connect(lease->ctx, &lease->sock);

	if (err)
		return err;
	msg = sio_request(&sio_devices, SMARTIO_BORROW_CMD_LEASE_ADD);
	err = sio_command_on(lease->ctx, lease->sock, &sio_devices, msg, msg &&
			     !nla_put_u64(msg, SMARTIO_BORROW_A_DEVICE_LEASE, last_own_ticket()),
			     &result);
	if (err) {
		forget(lease);
		return sio_blame(lease->ctx, err, lease->wants->kind);
	}
	lease->ticket = sio_number(result->records, SMARTIO_BORROW_A_RESULT_LEASE);
	smartio_list_free(result);
	return 0;
}

/* Gives back this node's own devices, all of them before any is waited for. */
static int leave_home(struct smartio_lease *lease)
{
	struct smartio_list *offers = NULL;
	struct smartio_ctx quiet = {};
	int ret = 0;

	smartio_list_offers(&quiet, &offers);
	for (int pass = 0; pass < 2; pass++) {
		sio_for_each_offer(offer, offers) {
			const char *address = smartio_offer_get_address(offer);
			int err;

			if (sio_number(offer, SMARTIO_LEND_A_OFFER_LEASE) != lease->ticket)
				continue;
			err = pass ? sio_await_cleaning(&quiet, address) :
				     sio_home_return(&quiet, address, lease->ticket);
			if (err && !ret)
				ret = sio_fail(lease->ctx, err, "%s", quiet.error);
		}
	}
	smartio_list_free(offers);
	return ret;
}

/* Unless the disks are known to be @unmounted, the kernel sees to that. */
static int end(struct smartio_lease *lease, const char *name, bool unmounted)
{
	struct nl_msg *msg = sio_request(&sio_devices, SMARTIO_BORROW_CMD_LEASE_DEL);
	bool ok = msg && !nla_put_u64(msg, SMARTIO_BORROW_A_DEVICE_LEASE, lease->ticket) &&
		  sio_put_flag(msg, SMARTIO_BORROW_A_DEVICE_UNMOUNTED, unmounted);
	int err = sio_command_about(lease->ctx, name, &sio_devices, msg, ok);
	int home_err = leave_home(lease);

	forget(lease);
	sio_refresh_cdi(lease->ctx, "");
	return home_err ? home_err : err;
}

/* Ends the lease, keeping the message that @err came with. */
static int abandon(struct smartio_lease *lease, int err)
{
	enum smartio_reason reason = lease->ctx->reason;
	char cause[MESSAGE_SIZE];

	sio_copy(cause, sizeof(cause), lease->ctx->error);
	end(lease, lease->wants->kind, false);
	lease->ctx->reason = reason;
	return sio_fail(lease->ctx, err, "%s", cause);
}

static int place_at_peer(struct smartio_lease *lease, const struct smartio_device *device,
			 enum smartio_borrow_place kind)
{
	struct nl_msg *msg = sio_request(&sio_devices, SMARTIO_BORROW_CMD_LEASE_PLACE);
	bool ok = msg &&
		  sio_put_text(msg, SMARTIO_BORROW_A_DEVICE_NODE,
			       smartio_device_get_node(device)) &&
		  sio_put_text(msg, SMARTIO_BORROW_A_DEVICE_ADDRESS,
			       smartio_device_get_address(device)) &&
		  !nla_put_u64(msg, SMARTIO_BORROW_A_DEVICE_LEASE, lease->ticket) &&
		  !nla_put_u32(msg, SMARTIO_BORROW_A_DEVICE_PLACE, kind);

	return sio_command(lease->ctx, &sio_devices, msg, ok, NULL);
}

/* A device that is taken or gone is no error: an event follows. */
static int place(struct smartio_lease *lease, struct candidate *candidate,
		 enum smartio_borrow_place kind)
{
	const struct smartio_device *device = candidate->device;
	int err = !sio_is_own(device) ? place_at_peer(lease, device, kind) :
		  sio_home_place(lease->ctx, lease->sock, lease->ticket, kind,
				 smartio_device_get_address(device));
	char name[REMOTE_SIZE];

	candidate->firm = !err && kind == SMARTIO_BORROW_PLACE_FIRM;
	if (err == -EBUSY || err == -ENODEV || err == -ENOLINK || err == -ENXIO) {
		candidate->standing = STANDING_DUE;
		return 0;
	}
	sio_remote_name(device, name);
	return sio_blame(lease->ctx, err, name);
}

/* Returns 1 once enough devices are chosen and firmly placed, 0 if too few are free. */
static int secure(struct smartio_lease *lease, struct pool *pool)
{
	bool complete = false;

	while (!complete && sio_pool_choose(pool)) {
		complete = true;
		for_each_candidate(candidate, pool) {
			int err;

			if (!complete || candidate->chosen_for == NOT_CHOSEN || candidate->firm)
				continue;
			err = place(lease, candidate, SMARTIO_BORROW_PLACE_FIRM);
			if (err)
				return err;
			complete = candidate->firm;
		}
	}
	return complete;
}

/* While the pool cannot meet the lease, it stands aside, or it would only hold up others. */
static int get_in_line(struct smartio_lease *lease, struct pool *pool)
{
	bool hopeful = sio_pool_has(pool, STANDING_DUE);
	int err = 0;

	for_each_candidate(candidate, pool) {
		bool queue = hopeful && candidate->standing >= STANDING_DUE;

		if (!err)
			err = place(lease, candidate, queue ? SMARTIO_BORROW_PLACE_QUEUED :
							      SMARTIO_BORROW_PLACE_ASIDE);
	}
	lease->queued = true;
	return err;
}

static int drop_places(struct smartio_lease *lease, struct pool *pool, bool on_chosen)
{
	int err = 0;

	for_each_candidate(candidate, pool)
		if (!err && (candidate->chosen_for != NOT_CHOSEN) == on_chosen &&
		    (lease->queued || candidate->firm))
			err = place(lease, candidate, SMARTIO_BORROW_PLACE_NONE);
	return err;
}

/* A place does not stop a lender from withdrawing its offer, which is as if it had gone. */
static int take_failed(struct smartio_lease *lease, const char *wanted, int err)
{
	struct smartio_list *devices;
	char name[REMOTE_SIZE];
	bool offered = false;

	if (err != -ENODEV || sio_list_pool(lease->ctx, false, &devices))
		return err;
	for (size_t i = 0; i < devices->count; i++) {
		sio_remote_name(smartio_list_get_device(devices, i), name);
		offered |= !strcmp(name, wanted);
	}
	smartio_list_free(devices);
	if (offered)
		return err;
	return sio_fail(lease->ctx, -ENOLINK,
			"%s: its lender has just withdrawn it; see smartio-borrow list", wanted);
}

static int take(struct smartio_lease *lease, const struct smartio_device *device,
		const struct smartio_borrow_options *options)
{
	struct smartio_loan *loan = NULL;
	char name[REMOTE_SIZE];
	int err;

	sio_remote_name(device, name);
	err = sio_borrow_leased(lease, device, options, &loan);
	if (err)
		return take_failed(lease, name, err);
	if (!sio_names_add(&lease->items[SMARTIO_LEASE_DEVICE], name) ||
	    !sio_names_add(&lease->items[SMARTIO_LEASE_LOCAL_ADDRESS],
			   smartio_loan_get_local_address(loan)))
		err = sio_no_memory(lease->ctx);
	smartio_loan_free(loan);
	return err;
}

static int take_chosen(struct smartio_lease *lease, struct pool *pool,
		       const struct smartio_borrow_options *options)
{
	int err = drop_places(lease, pool, false);

	for (unsigned int want = 0; want < lease->want_count; want++)
		for_each_candidate(candidate, pool)
			if (!err && candidate->chosen_for == (int)want)
				err = take(lease, sio_pool_function(pool, candidate), options);
	return err ? err : drop_places(lease, pool, true);
}

static bool is_held(const struct smartio_lease *lease, const struct smartio_device *device)
{
	return sio_is_held(device) &&
	       sio_number(device, SMARTIO_BORROW_A_DEVICE_LEASE) == lease->ticket &&
	       smartio_device_get_local_address(device);
}

/* Fails with -ENOLINK unless the lease still has that device. */
static int find_held(struct smartio_lease *lease, const struct smartio_list *devices,
		     const char *wanted, const struct smartio_device **found)
{
	char name[REMOTE_SIZE];

	for (size_t i = 0; i < devices->count; i++) {
		*found = smartio_list_get_device(devices, i);
		sio_remote_name(*found, name);
		if (!strcmp(name, wanted) && is_held(lease, *found))
			return 0;
	}
	return sio_fail(lease->ctx, -ENOLINK, "%s: its loan ended before the lease; see dmesg",
			wanted);
}

static int check_held(struct smartio_lease *lease)
{
	const struct names *taken = &lease->items[SMARTIO_LEASE_DEVICE];
	const struct smartio_device *device;
	struct smartio_list *devices = NULL;
	int err = sio_list_pool(lease->ctx, false, &devices);

	for (size_t i = 0; !err && i < taken->count; i++)
		err = find_held(lease, devices, taken->names[i], &device);
	smartio_list_free(devices);
	return err;
}

static int find_nodes(struct smartio_lease *lease)
{
	const struct names *taken = &lease->items[SMARTIO_LEASE_DEVICE];
	struct smartio_list *devices = NULL;
	int err = sio_list_pool(lease->ctx, false, &devices);

	for (size_t i = 0; !err && i < taken->count; i++) {
		const struct smartio_device *named;

		err = find_held(lease, devices, taken->names[i], &named);
		for (size_t j = 0; !err && j < devices->count; j++) {
			const struct smartio_device *device = smartio_list_get_device(devices, j);

			if (!sio_same_group(device, named) || !is_held(lease, device))
				continue;
			err = sio_device_items(lease->ctx, device, true, lease->items);
			sio_refresh_cdi(lease->ctx, smartio_device_get_local_address(device));
		}
	}
	smartio_list_free(devices);

	/* That took seconds if a device went meanwhile. */
	return err ? err : check_held(lease);
}

/* udev has done so already, where it runs. The nodes go with the loan, so nobody inherits this. */
static int hand_over(struct smartio_lease *lease)
{
	const struct names *nodes = &lease->items[SMARTIO_LEASE_DEVICE_NODE];

	for (size_t i = 0; lease->owner != NO_OWNER && i < nodes->count; i++)
		if (chmod(nodes->names[i], 0600) ||
		    chown(nodes->names[i], lease->owner, (gid_t)-1))
			return sio_fail(lease->ctx, -EIO, "%s: cannot give it to its user: %s",
					nodes->names[i], strerror(errno));
	return 0;
}

static int too_few(const struct pool *pool, int err, const char *state, const char *remedy)
{
	const struct want *want = &pool->lease->wants[pool->short_want];

	if (strchr(want->kind, '/'))
		return sio_fail(pool->lease->ctx, err, "%s: it is not %s; %s", want->kind, state,
				remedy);
	return sio_fail(pool->lease->ctx, err, "%s: %u wanted, %u %s; %s", want->kind, want->count,
			pool->short_found, state, remedy);
}

static int not_on_offer(const struct pool *pool)
{
	char remedy[MESSAGE_SIZE];

	if (*pool->unerased[pool->short_want]) {
		snprintf(remedy, sizeof(remedy),
			 "storage counts only if it is erased between users, so lend it with --erase, or ask for %s by name",
			 pool->unerased[pool->short_want]);
		return too_few(pool, -ENODEV, "on offer with --erase", remedy);
	}
	return too_few(pool, -ENODEV, "on offer",
		       pool->passed_shared ? "a shared drive does not count, so borrow that by hand" : "see smartio-borrow list");
}

/* One call of smartio_lease_acquire(). */
struct wait {
	const struct smartio_borrow_options *options;
	struct smartio_monitor *monitor;	/* NULL if it does not wait. */
	uint64_t deadline_ms;
	bool begun;				/* The pool was large enough at first. */
};

/* Returns 1 with the devices taken, 0 after getting in line, or an error. */
static int step(struct smartio_lease *lease, struct wait *wait, struct pool *pool)
{
	int ret = sio_pool_read(lease, pool);

	if (ret)
		return ret;
	if (!wait->begun && !sio_pool_has(pool, STANDING_OFFERED))
		return not_on_offer(pool);
	wait->begun = true;

	ret = secure(lease, pool);
	if (ret < 0)
		return ret;
	if (ret) {
		ret = take_chosen(lease, pool, wait->options);
		return ret ? ret : 1;
	}
	if (sio_now_ms() < wait->deadline_ms)
		return get_in_line(lease, pool);
	for_each_candidate(candidate, pool)
		if (smartio_device_get_draining(candidate->device) && !wait->monitor)
			return too_few(pool, -EBUSY, "free",
				       "a lender is draining, so get in line with --wait");
	return too_few(pool, -EBUSY, "free",
		       wait->monitor ? "gave up waiting; see smartio-borrow list" :
				       "get in line with --wait");
}

/* Waits for events or the deadline, and discards the events. */
static int await_change(struct smartio_ctx *ctx, const struct wait *wait)
{
	struct pollfd fd = { .fd = smartio_monitor_get_fd(wait->monitor), .events = POLLIN };
	uint64_t now = sio_now_ms(), left = wait->deadline_ms > now ? wait->deadline_ms - now : 0;
	struct smartio_event *event;
	int ret;

	if (poll(&fd, 1, left > INT_MAX ? INT_MAX : (int)left) < 0) {
		ret = -errno;
		return sio_fail(ctx, ret, "stopped waiting for devices: %s", strerror(-ret));
	}
	while ((ret = smartio_monitor_read(wait->monitor, &event)) > 0)
		smartio_event_free(event);
	return ret;
}

static int attempt(struct smartio_lease *lease, struct wait *wait)
{
	int ret = begin(lease);

	if (ret)
		return ret;
	while (!ret) {
		struct pool pool;

		ret = step(lease, wait, &pool);
		sio_pool_clear(&pool);
		if (!ret)
			ret = await_change(lease->ctx, wait);
	}
	if (ret > 0)
		ret = find_nodes(lease);
	if (!ret)
		ret = hand_over(lease);
	return ret ? abandon(lease, ret) : 0;
}

int smartio_lease_acquire(struct smartio_lease *lease, const struct smartio_borrow_options *options,
			  uint64_t wait_ms)
{
	struct wait wait = { .options = options };
	int err = check_idle(lease);

	if (!err && !lease->want_count)
		err = sio_fail(lease->ctx, -EINVAL, "the lease asks for no device; add some");
	if (!err)
		err = sio_blame(lease->ctx, sio_check_privilege(lease->ctx), lease->wants->kind);
	if (!err && wait_ms)
		err = smartio_monitor_new(lease->ctx, &wait.monitor);
	if (err)
		return err;
	if (__builtin_add_overflow(sio_now_ms(), wait_ms, &wait.deadline_ms))
		wait.deadline_ms = UINT64_MAX;

	/* If a device goes, or is drained, while it is being taken, there may be another. */
	do
		err = attempt(lease, &wait);
	while ((err == -ENOLINK || lease->ctx->reason == SMARTIO_REASON_DRAINING) && err &&
	       sio_now_ms() < wait.deadline_ms);
	smartio_monitor_free(wait.monitor);
	return err;
}

/* Returns whether nothing is left on the disks. If something is, a warning says what. */
static bool unmount(struct smartio_lease *lease, const char *name)
{
	struct smartio_list *devices = NULL;
	struct smartio_ctx attempt = {};
	struct names locals = {};
	int err = sio_list_pool(&attempt, false, &devices);

	for (size_t i = 0; !err && i < devices->count; i++) {
		const struct smartio_device *device = smartio_list_get_device(devices, i);

		if (is_held(lease, device) &&
		    !sio_names_add(&locals, smartio_device_get_local_address(device)))
			err = -ENOMEM;
	}
	if (!err)
		err = sio_unmount_locals(&attempt, &locals);
	if (err == -EBUSY)
		sio_warn(lease->ctx, "%s: %s", name, attempt.error);
	sio_names_clear(&locals);
	smartio_list_free(devices);
	return !err;
}

int smartio_lease_release(struct smartio_lease *lease)
{
	const struct names *taken = &lease->items[SMARTIO_LEASE_DEVICE];
	char first[REMOTE_SIZE + sizeof(" or another")];
	bool unmounted;
	int err;

	if (!lease->sock)
		return 0;
	snprintf(first, sizeof(first), "%s%s", taken->names[0],
		 taken->count > 1 ? " or another" : "");

	unmounted = unmount(lease, first);
	err = check_held(lease);
	return err ? abandon(lease, err) :
	       sio_blame(lease->ctx, end(lease, first, unmounted), first);
}
