// SPDX-License-Identifier: LGPL-2.1-or-later
/* Borrowing a device, and giving it its driver. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lease/lease.h"
#include "loan/cdi.h"
#include "loan/home.h"
#include "loan/target.h"

#define NO_DRIVER	"none"
#define INSPECTION_MS		90000
#define INSPECTION_POLL_US	100000

struct smartio_borrow_options {
	char driver[DRIVER_SIZE];
	uint64_t dma_window;
	enum smartio_interrupts interrupts;
	uint32_t queues;
	uint32_t poll_queues;
	uint32_t reconnect_timeout;
	bool has_timeout;
	bool read_only;
	bool persistent;
	const struct smartio_lease *lease;	/* Or NULL. */
	bool at_home;				/* The lease is to have an offer of this node. */
};

struct smartio_loan {
	struct target target;
	char device[REMOTE_SIZE];
};

struct smartio_borrow_options *smartio_borrow_options_new(void)
{
	return calloc(1, sizeof(struct smartio_borrow_options));
}

void smartio_borrow_options_free(struct smartio_borrow_options *options)
{
	free(options);
}

int smartio_borrow_options_set_driver(struct smartio_borrow_options *options, const char *driver)
{
	/* The name becomes part of a path in sysfs. */
	if (driver && (!*driver || *driver == '.' || strpbrk(driver, "/\n") ||
		       strlen(driver) >= DRIVER_SIZE))
		return -EINVAL;
	sio_copy(options->driver, DRIVER_SIZE, driver);
	return 0;
}

void smartio_borrow_options_set_dma_window(struct smartio_borrow_options *options, uint64_t size)
{
	options->dma_window = size;
}

void smartio_borrow_options_set_read_only(struct smartio_borrow_options *options, bool read_only)
{
	options->read_only = read_only;
}

void smartio_borrow_options_set_queues(struct smartio_borrow_options *options, uint32_t count)
{
	options->queues = count;
}

void smartio_borrow_options_set_poll_queues(struct smartio_borrow_options *options, uint32_t count)
{
	options->poll_queues = count;
}

int smartio_borrow_options_set_interrupts(struct smartio_borrow_options *options,
					  enum smartio_interrupts interrupts)
{
	if ((unsigned int)interrupts > SMARTIO_INTERRUPTS_RELAYED)
		return -EINVAL;
	options->interrupts = interrupts;
	return 0;
}

void smartio_borrow_options_set_persistent(struct smartio_borrow_options *options, bool persistent)
{
	options->persistent = persistent;
}

int smartio_borrow_options_set_reconnect_timeout(struct smartio_borrow_options *options,
						 uint32_t seconds)
{
	if (seconds > SMARTIO_RECONNECT_TIMEOUT_MAX)
		return -ERANGE;
	options->reconnect_timeout = seconds;
	options->has_timeout = true;
	return 0;
}

const char *smartio_loan_get_local_address(const struct smartio_loan *loan)
{
	return loan->target.local;
}

const char *smartio_loan_get_device(const struct smartio_loan *loan)
{
	return loan->device;
}

int smartio_loan_settle(struct smartio_ctx *ctx, const struct smartio_loan *loan)
{
	struct names items[LEASE_ITEMS] = {};
	const struct smartio_device *named;
	struct smartio_list *devices;
	int err = smartio_list_devices(ctx, &devices);

	if (err)
		return sio_blame(ctx, err, loan->device);
	named = sio_find_loan(devices, &loan->target);
	for (size_t i = 0; named && !err && i < devices->count; i++) {
		const char *local = sio_loan_member(devices, i, named);

		if (!local || sio_is_disk(local))
			continue;
		err = sio_nodes_await(ctx, local, items);
		sio_refresh_cdi(ctx, local);
	}
	sio_items_clear(items);
	smartio_list_free(devices);
	return sio_blame(ctx, err, loan->device);
}

void smartio_loan_free(struct smartio_loan *loan)
{
	free(loan);
}

static int request_borrow(struct smartio_ctx *ctx, struct target *target,
			  const struct smartio_borrow_options *options)
{
	struct nl_msg *msg = sio_request(&sio_devices, SMARTIO_BORROW_CMD_BORROW);
	bool ok = msg && sio_put_remote(msg, target) &&
		  sio_put_text(msg, SMARTIO_BORROW_A_DEVICE_DRIVER, options->driver) &&
		  sio_put_flag(msg, SMARTIO_BORROW_A_DEVICE_VFIO, sio_is_vfio(options->driver)) &&
		  sio_put_flag(msg, SMARTIO_BORROW_A_DEVICE_READ_ONLY, options->read_only) &&
		  sio_put_flag(msg, SMARTIO_BORROW_A_DEVICE_PERSISTENT, options->persistent);
	struct smartio_list *result;
	int err;

	if (ok && options->dma_window)
		ok = !nla_put_u64(msg, SMARTIO_BORROW_A_DEVICE_DMA_WINDOW, options->dma_window);
	if (ok && options->queues)
		ok = !nla_put_u32(msg, SMARTIO_BORROW_A_DEVICE_QUEUES, options->queues);
	if (ok && options->poll_queues)
		ok = !nla_put_u32(msg, SMARTIO_BORROW_A_DEVICE_POLL_QUEUES, options->poll_queues);
	if (ok && options->has_timeout)
		ok = !nla_put_u32(msg, SMARTIO_BORROW_A_DEVICE_RECONNECT_TIMEOUT,
				  options->reconnect_timeout);
	if (ok && options->lease)
		ok = !nla_put_u64(msg, SMARTIO_BORROW_A_DEVICE_LEASE, options->lease->ticket);
	if (ok && options->lease && options->lease->owner != NO_OWNER)
		ok = !nla_put_u32(msg, SMARTIO_BORROW_A_DEVICE_OWNER, options->lease->owner);
	if (ok && options->interrupts)
		ok = !nla_put_u32(msg, SMARTIO_BORROW_A_DEVICE_INTERRUPTS,
				  options->interrupts - SMARTIO_INTERRUPTS_DIRECT);
	err = sio_command(ctx, &sio_devices, msg, ok, &result);
	if (err)
		return err;
	sio_copy(target->local, sizeof(target->local),
		 sio_string(result->records, SMARTIO_BORROW_A_RESULT_LOCAL_ADDRESS));
	smartio_list_free(result);
	return 0;
}

static int bind_named(struct smartio_ctx *ctx, const char *local, const char *driver)
{
	char bound[DRIVER_SIZE];
	int err;

	if (!strcmp(driver, NO_DRIVER) || sio_driver_of(local, bound))
		return 0;
	err = *driver ? sio_driver_bind(ctx, local, driver) : sio_driver_probe(ctx, local);
	if (err == -EIO)
		sio_set_error(ctx, "%s, or borrow it without a driver by --driver none",
			      ctx->error);
	return err;
}

static int ended_at_once(struct smartio_ctx *ctx)
{
	return sio_fail(ctx, -ENOLINK,
			"the loan ended as soon as it began; see smartio-borrow links and dmesg");
}

/* A driver is not to blame for a device that went away under it. */
static int bind_failed(struct smartio_ctx *ctx, const struct target *target, int err)
{
	struct smartio_list *devices;

	if (smartio_list_devices(ctx, &devices))
		return err;
	if (!sio_find_loan(devices, target))
		err = ended_at_once(ctx);
	smartio_list_free(devices);
	return err;
}

static int bind_drivers(struct smartio_ctx *ctx, const struct target *target, const char *driver)
{
	const struct smartio_device *named;
	struct smartio_list *devices;
	int err = smartio_list_devices(ctx, &devices);

	if (err)
		return err;
	named = sio_find_loan(devices, target);
	err = named ? bind_named(ctx, target->local, driver) : ended_at_once(ctx);
	if (err && named)
		err = bind_failed(ctx, target, err);

	/* The caller did not ask for the siblings, so their drivers may fail. */
	for (size_t i = 0; !err && i < smartio_list_get_count(devices); i++) {
		const char *local = sio_loan_member(devices, i, named);

		if (local && strcmp(local, target->local) != 0)
			sio_driver_probe(ctx, local);
	}
	smartio_list_free(devices);
	return err;
}

/* By local address, so that a later loan of the same function is not the one to go. */
static void undo_borrow(struct smartio_ctx *ctx, struct target *target, int cause_err)
{
	char cause[MESSAGE_SIZE];

	sio_copy(cause, sizeof(cause), ctx->error);
	target->node[0] = '\0';
	if (sio_request_return(ctx, target, true, true) && cause_err != -ENOLINK)
		sio_set_error(ctx, "%s; returning it failed too: %s", cause, ctx->error);
	else
		sio_set_error(ctx, "%s", cause);
}

/* A named driver is bound whatever its IDs, and few survive a device that is not theirs. */
static int load_driver(struct smartio_ctx *ctx, const struct target *target,
		       char driver[DRIVER_SIZE])
{
	struct smartio_list *devices = NULL;
	int err = sio_driver_load(ctx, driver);

	if (!err)
		err = sio_list_pool(ctx, false, &devices);
	for (size_t i = 0; !err && i < smartio_list_get_count(devices); i++) {
		const struct smartio_device *device = smartio_list_get_device(devices, i);

		if (sio_is_named(device, target) && !sio_driver_fits(driver, device))
			err = sio_fail(ctx, -ENODEV,
				       "driver %s is not for this device; name another, or leave the choice to the kernel",
				       driver);
	}
	smartio_list_free(devices);
	return err;
}

/* The lease's end takes it back, however far this has come. */
static int take_home(struct smartio_ctx *ctx, struct target *target,
		     const struct smartio_borrow_options *options)
{
	const struct smartio_lease *lease = options->lease;
	struct group group = {};
	int err, lock = sio_group_lock(ctx, target->address);

	if (lock < 0)
		return lock;
	err = sio_home_take(ctx, lease->sock, lease->ticket, lease->owner, target->address);
	if (!err)
		err = sio_group_from_offer(ctx, target->address, &group);
	for (size_t i = 0; !err && i < group.count; i++) {
		const char *address = group.functions[i].address;
		bool named = sio_is_vfio(options->driver) || !strcmp(address, target->address);

		err = sio_driver_release(ctx, address, named ? options->driver : "");
	}
	if (!err)
		err = bind_named(ctx, target->address, options->driver);
	for (size_t i = 0; !err && i < group.count; i++)
		if (strcmp(group.functions[i].address, target->address) != 0)
			sio_driver_probe(ctx, group.functions[i].address);
	sio_group_unlock(lock, target->address, false);
	free(group.functions);
	sio_copy(target->local, sizeof(target->local), target->address);
	return err;
}

/* A lender that watches its drives' health must not make borrows fail. */
static int request(struct smartio_ctx *ctx, struct target *target,
		   const struct smartio_borrow_options *options)
{
	uint64_t deadline = sio_now_ms() + INSPECTION_MS;
	int err;

	while ((err = (options->at_home ? take_home : request_borrow)(ctx, target, options)) &&
	       ctx->reason == SMARTIO_REASON_INSPECTED && sio_now_ms() < deadline)
		usleep(INSPECTION_POLL_US);
	return err;
}

static int borrow(struct smartio_ctx *ctx, struct target *target,
		  struct smartio_borrow_options options)
{
	int err = sio_check_privilege(ctx);

	if (!err && *options.driver && strcmp(options.driver, NO_DRIVER) != 0)
		err = load_driver(ctx, target, options.driver);
	if (err)
		return err;

	/* No container that had an earlier device may find this one under the same numbers. */
	sio_refresh_cdi(ctx, "");
	err = request(ctx, target, &options);
	if (err)
		return err;
	if (!options.at_home && !sio_is_disk(target->local))
		err = bind_drivers(ctx, target, options.driver);
	if (err)
		undo_borrow(ctx, target, err);
	sio_refresh_cdi(ctx, target->local);
	return err;
}

int smartio_borrow(struct smartio_ctx *ctx, const char *device,
		   const struct smartio_borrow_options *options, struct smartio_loan **loan)
{
	static const struct smartio_borrow_options defaults;
	struct target target = {};
	struct smartio_loan *new;
	int err = smartio_resolve_remote(ctx, device, target.node, target.address);

	if (err)
		return err;
	new = calloc(1, sizeof(*new));
	err = new ? borrow(ctx, &target, options ? *options : defaults) : sio_no_memory(ctx);
	if (err || !loan) {
		smartio_loan_free(new);
		return sio_blame(ctx, err, device);
	}
	new->target = target;
	snprintf(new->device, sizeof(new->device), "%s/%s", target.node, target.address);
	*loan = new;
	return 0;
}

int sio_borrow_leased(const struct smartio_lease *lease, const struct smartio_device *device,
		      const struct smartio_borrow_options *options, struct smartio_loan **loan)
{
	struct smartio_borrow_options leased = options ? *options : (typeof(leased)){};
	char name[REMOTE_SIZE];

	leased.lease = lease;
	leased.at_home = sio_is_own(device);
	sio_remote_name(device, name);
	return smartio_borrow(lease->ctx, name, &leased, loan);
}
