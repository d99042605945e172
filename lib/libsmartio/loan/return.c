// SPDX-License-Identifier: LGPL-2.1-or-later
/* Returning a device, and making it ready for that. */
#include <stdio.h>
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

/* A device that is lost or not borrowed passes: the kernel has the answer for it. */
static int check_loan(struct smartio_ctx *ctx, const struct smartio_list *devices,
		      const struct target *target)
{
	struct names locals = {};
	int err = add_locals(ctx, devices, target, &locals);

	for (size_t i = 0; !err && i < locals.count; i++)
		err = sio_check_nodes(ctx, locals.names[i]);
	sio_names_clear(&locals);
	return err;
}

static int give_back(struct smartio_ctx *ctx, const struct smartio_list *devices, const char *name,
		     const struct target *target, bool force)
{
	int err = check_loan(ctx, devices, target);
	char user[MESSAGE_SIZE] = "";

	if (err == -EBUSY && !force)
		return sio_fail(ctx, err, "%s, or use --force", ctx->error);
	if (err && !force)
		return err;
	if (err == -EBUSY)
		sio_override_user(ctx, user);
	err = sio_request_return(ctx, target, force, false);
	sio_refresh_cdi(ctx, "");
	if (!err && *user)
		sio_warn(ctx, "%s: taken by force, although %s", name, user);
	return err;
}

static int list_devices(struct smartio_ctx *ctx, const char *name, struct smartio_list **devices)
{
	int err = sio_check_privilege(ctx);

	return sio_blame(ctx, err ? err : smartio_list_devices(ctx, devices), name);
}

int smartio_return(struct smartio_ctx *ctx, const char *device, unsigned int flags)
{
	int err = sio_blame(ctx, sio_check_flags(ctx, flags, SMARTIO_FORCE), device);
	struct smartio_list *devices = NULL;
	bool force = flags & SMARTIO_FORCE;
	struct target target;

	if (!err)
		err = list_devices(ctx, device, &devices);
	if (!err)
		err = sio_find_target(ctx, devices, device, force, &target);
	if (!err)
		err = sio_blame(ctx, give_back(ctx, devices, device, &target, force), device);
	smartio_list_free(devices);
	return err;
}

/* Takes down what is on the disks of the devices with these local names, all together. */
int sio_unmount_locals(struct smartio_ctx *ctx, const struct names *locals)
{
	struct names items[LEASE_ITEMS] = {};
	int err = 0;

	for (size_t i = 0; !err && i < locals->count; i++)
		err = sio_nodes_look(ctx, locals->names[i], items);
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
