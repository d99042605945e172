// SPDX-License-Identifier: LGPL-2.1-or-later
/* Returning a device, and making it ready for that. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lease/lease.h"
#include "loan/cdi.h"
#include "loan/target.h"

int sio_request_return(struct smartio_ctx *ctx, const struct target *target, bool force, bool undo)
{
	struct nl_msg *msg = sio_request(&sio_devices, SMARTIO_BORROW_CMD_RETURN);
	bool ok = msg && sio_put_flag(msg, SMARTIO_BORROW_A_DEVICE_FORCE, force) &&
		  sio_put_flag(msg, SMARTIO_BORROW_A_DEVICE_UNDO, undo);
	char remote[REMOTE_SIZE];

	snprintf(remote, sizeof(remote), "%s/%s", target->node, target->address);
	if (ok && *target->node)
		ok = sio_put_remote(msg, target);
	else if (ok)
		ok = sio_put_text(msg, SMARTIO_BORROW_A_DEVICE_LOCAL_ADDRESS, target->local);
	return sio_command_about(ctx, *target->node ? remote : target->local, &sio_devices, msg,
				 ok);
}

/* Adds the local names of all that the target's loan has. A lost one has none that count. */
static int add_locals(struct smartio_ctx *ctx, const struct smartio_list *devices,
		      const struct target *target, struct names *locals)
{
	const struct smartio_device *named = sio_find_loan(devices, target);
	bool ok = true;

	for (size_t i = 0; named && i < smartio_list_get_count(devices); i++) {
		const char *local = sio_loan_member(devices, i, named);

		ok &= !local || sio_names_add(locals, local);
	}
	for (size_t i = 0; named && smartio_device_get_disk(named, i); i++)
		ok &= sio_names_add(locals, smartio_device_get_disk(named, i));
	return ok ? 0 : sio_no_memory(ctx);
}

struct giving {
	struct smartio_ctx ctx;		/* Its thread's. */
	const char *name;
	struct target target;
	const struct smartio_device *loan;	/* Its row in the list, or NULL. */
	char user[MESSAGE_SIZE];	/* Who is overridden, if anyone. */
	bool force;
	bool has_thread;
	pthread_t thread;
	int err;
};

/* A device that is lost or not borrowed passes: the kernel has the answer for it. */
static int check_loans(struct smartio_ctx *ctx, const struct smartio_list *devices,
		       const struct giving *all, size_t count)
{
	struct names locals = {};
	int err = 0;

	for (size_t i = 0; !err && i < count; i++)
		err = add_locals(ctx, devices, &all[i].target, &locals);
	if (!err)
		err = sio_check_nodes(ctx, &locals);
	sio_names_clear(&locals);
	return err;
}

static int check_or_override(struct smartio_ctx *ctx, const struct smartio_list *devices,
			     struct giving *giving)
{
	int err = check_loans(ctx, devices, giving, 1);

	if (err == -EBUSY && giving->force)
		sio_override_user(ctx, giving->user);
	else if (err == -EBUSY)
		sio_set_error(ctx, "%s, or use --force", ctx->error);
	return sio_blame(ctx, giving->force ? 0 : err, giving->name);
}

/* A check reads every process's files. So each gets its own only if one of them has a user. */
static int check_all(struct smartio_ctx *ctx, const struct smartio_list *devices,
		     struct giving *all, size_t count)
{
	struct smartio_ctx quiet = {};
	int err = 0;

	if (count > 1 && !check_loans(&quiet, devices, all, count))
		return 0;
	for (size_t i = 0; !err && i < count; i++)
		err = check_or_override(ctx, devices, &all[i]);
	return err;
}

static void *give_back(void *data)
{
	struct giving *giving = data;
	struct smartio_ctx *ctx = &giving->ctx;

	giving->err = sio_blame(ctx, sio_request_return(ctx, &giving->target, giving->force, false),
				giving->name);
	if (!giving->err && *giving->user)
		sio_warn(ctx, "%s: taken by force, although %s", giving->name, giving->user);
	return NULL;
}

/* Most of a return is waiting for a reset, so they all wait together. */
static void give_all_back(struct giving *all, size_t count)
{
	for (size_t i = 1; i < count; i++)
		all[i].has_thread = sio_start_thread(&all[i].thread, give_back, &all[i]);

	for (size_t i = 0; i < count; i++)
		if (all[i].has_thread)
			pthread_join(all[i].thread, NULL);
		else
			give_back(&all[i]);
}

static int gather(struct smartio_ctx *ctx, const struct giving *all, size_t count)
{
	int err = 0;

	for (const struct giving *giving = all; giving < all + count; giving++) {
		if (giving->ctx.warned)
			sio_warn(ctx, "%s", giving->ctx.warning);
		if (!giving->err)
			continue;
		sio_set_error(ctx, "%s%s%s", err ? ctx->error : "", err ? "; " : "",
			      giving->ctx.error);
		ctx->reason = err ? ctx->reason : giving->ctx.reason;
		err = err ? err : giving->err;
	}
	return err;
}

/* Whether one of the first @count is of the same loan as the next. */
static bool is_repeated(const struct giving *all, size_t count)
{
	for (size_t i = 0; all[count].loan && i < count; i++)
		if (all[i].loan && sio_same_group(all[i].loan, all[count].loan))
			return true;
	return false;
}

static int list_devices(struct smartio_ctx *ctx, const char *name, struct smartio_list **devices)
{
	int err = sio_check_privilege(ctx);

	return sio_blame(ctx, err ? err : smartio_list_devices(ctx, devices), name);
}

int smartio_return_all(struct smartio_ctx *ctx, const char * const *devices, unsigned int flags)
{
	struct smartio_list *list = NULL;
	size_t named = 0, count = 0;
	struct giving *all;
	int err;

	while (devices[named])
		named++;
	if (!named)
		return 0;
	all = calloc(named, sizeof(*all));
	err = all ? sio_blame(ctx, sio_check_flags(ctx, flags, SMARTIO_FORCE), *devices) :
		    sio_no_memory(ctx);
	if (!err)
		err = list_devices(ctx, *devices, &list);
	for (size_t i = 0; !err && i < named; i++) {
		struct giving *next = &all[count];

		*next = (struct giving) { .name = devices[i], .force = flags & SMARTIO_FORCE };
		err = sio_find_target(ctx, list, next->name, next->force, &next->target);
		next->loan = err ? NULL : sio_find_loan(list, &next->target);
		count += !err && !is_repeated(all, count);
	}
	if (!err)
		err = check_all(ctx, list, all, count);
	if (!err) {
		give_all_back(all, count);
		sio_refresh_cdi(ctx, "");
		err = gather(ctx, all, count);
	}
	smartio_list_free(list);
	free(all);
	return err;
}

int smartio_return(struct smartio_ctx *ctx, const char *device, unsigned int flags)
{
	return smartio_return_all(ctx, (const char *[]){ device, NULL }, flags);
}

/* Takes down what is on the disks of the devices with these local names, all together. */
int sio_unmount_locals(struct smartio_ctx *ctx, const struct names *locals)
{
	struct names items[LEASE_ITEMS] = {};
	int err = sio_nodes_look_all(ctx, locals, items);

	if (!err)
		err = sio_take_down(ctx, &items[SMARTIO_LEASE_DISK]);
	else
		sync();
	sio_items_clear(items);
	return err;
}

static int add_named(struct smartio_ctx *ctx, const struct smartio_list *devices, const char *name,
		     struct names *locals)
{
	struct target target;
	int err = sio_find_target(ctx, devices, name, false, &target);

	if (err)
		return err;
	if (!sio_find_loan(devices, &target))
		return sio_fail(ctx, -ENOENT, "%s: not a borrowed device; see smartio-borrow list",
				name);
	return add_locals(ctx, devices, &target, locals);
}

/* One that has gone meanwhile must not cost the others their data. */
int smartio_unmount(struct smartio_ctx *ctx, const char * const *devices)
{
	struct smartio_ctx attempt = {};
	struct smartio_list *list;
	struct names locals = {};
	int err, ret;

	if (!*devices)
		return 0;
	ret = list_devices(ctx, *devices, &list);
	if (ret)
		return ret;
	for (size_t i = 0; devices[i]; i++) {
		err = add_named(&attempt, list, devices[i], &locals);
		if (err && !ret)
			ret = sio_fail(ctx, err, "%s", attempt.error);
	}
	smartio_list_free(list);

	err = sio_blame(&attempt, sio_unmount_locals(&attempt, &locals), *devices);
	sio_names_clear(&locals);
	return err ? sio_fail(ctx, err, "%s", attempt.error) : ret;
}
