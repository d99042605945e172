// SPDX-License-Identifier: LGPL-2.1-or-later
/* Lend, stop and reclaim. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/netlink.h"
#include "host/nodes.h"
#include "host/pci.h"
#include "host/resize.h"
#include "host/scratch.h"
#include "host/serial.h"
#include "loan/home.h"
#include "loan/lend.h"

/* How long a driver gets to let go: of a device that is known to be in use, and of any. */
#define UNBIND_FORCED_MS	10000
#define UNBIND_MS		180000
#define HOST_IS_DRAINED		"this host is drained, so nobody gets it before smartio-lend resume"

static const struct smartio_lend_options defaults;

/* What one of the three commands holds between begin() and finish(). */
struct job {
	struct smartio_ctx *ctx;
	const char *device;
	char address[SMARTIO_ADDRESS_SIZE];
	struct group group;
	int lock;
	char user[MESSAGE_SIZE];	/* That force has overridden, or empty. */
	bool abandoned;			/* To a driver that has yet to let go. */
	bool withdrawn;			/* Its offer has been. */
	const struct smartio_lend_options *options;
	bool signals_held;
	sigset_t old_mask;
};

static int begin(struct job *job, struct smartio_ctx *ctx, const char *device)
{
	*job = (struct job){ .ctx = ctx, .device = device, .lock = -1 };
	return sio_resolve_whole(ctx, device, job->address);
}

static int lock_group(struct job *job)
{
	sio_settle_group(job->ctx, job->address);
	job->lock = sio_group_lock(job->ctx, job->address);
	return job->lock < 0 ? job->lock : 0;
}

/* The former drivers' names are in this process alone until the work is done. */
static void hold_signals(struct job *job)
{
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGHUP);
	sigaddset(&mask, SIGINT);
	sigaddset(&mask, SIGQUIT);
	sigaddset(&mask, SIGTERM);
	job->signals_held = !pthread_sigmask(SIG_BLOCK, &mask, &job->old_mask);
}

static int finish(struct job *job, int err)
{
	char address[SMARTIO_ADDRESS_SIZE];

	if (job->lock >= 0)
		sio_group_unlock(job->lock, job->address, job->abandoned);

	/* Only now, since the configuration's lock comes before a group's. */
	if (job->withdrawn)
		sio_record_withdrawal(job->ctx, &job->group);
	free(job->group.functions);
	if (job->signals_held)
		pthread_sigmask(SIG_SETMASK, &job->old_mask, NULL);

	if (!err || sio_scan_address(job->device, address))
		return sio_blame(job->ctx, err, job->address);
	return sio_fail(job->ctx, err, "%s (%s): %s", job->device, job->address, job->ctx->error);
}

static bool is_peer(const struct smartio_list *links, const char *name)
{
	for (size_t i = 0; i < smartio_list_get_count(links); i++) {
		const char *node = smartio_link_get_node(smartio_list_get_link(links, i));

		if (node && !strcmp(node, name))
			return true;
	}
	return false;
}

static int unknown_node(struct smartio_ctx *ctx, const char *name)
{
	return sio_fail(ctx, -ENXIO,
			"no link leads to a node called %s; see smartio-borrow links, or use --force", name);
}

static int check_nodes(struct smartio_ctx *ctx, const struct smartio_lend_options *options)
{
	char own[SMARTIO_NODE_SIZE];
	struct smartio_list *links;
	int err = smartio_node_name(ctx, own);

	if (!err)
		err = smartio_list_links(ctx, &links);
	if (err)
		return err;
	for (size_t i = 0; !err && i < options->node_count; i++)
		if (!is_peer(links, options->nodes[i]) && strcmp(own, options->nodes[i]) != 0)
			err = unknown_node(ctx, options->nodes[i]);
	for (size_t i = 0; !err && i < options->rule_count; i++)
		if (!is_peer(links, options->rules[i].node) &&
		    strcmp(own, options->rules[i].node) != 0)
			err = unknown_node(ctx, options->rules[i].node);
	smartio_list_free(links);
	return err;
}

/* Force is for the group that was named. */
static int check_card_users(struct job *job)
{
	for (size_t i = 0; i < job->group.count; i++) {
		const struct function *function = &job->group.functions[i];
		int err = function->of_card ? sio_check_users(job->ctx, function->address) : 0;

		if (err)
			return sio_fail(job->ctx, err, "%s is reset with it and would go with it: %s",
					function->address, job->ctx->error);
	}
	return 0;
}

static int check_users(struct job *job)
{
	struct smartio_ctx *ctx = job->ctx;
	int err = check_card_users(job);

	if (err)
		return err;
	for (size_t i = 0; !err && i < job->group.count; i++) {
		const char *address = job->group.functions[i].address;

		err = sio_check_users(ctx, address);
		if (err == -EBUSY && i)
			sio_set_error(ctx, "%s is in its IOMMU group and would go with it: %s",
				      address, ctx->error);
	}
	if (err != -EBUSY)
		return err;
	if (!(job->options->accept & ACCEPT_USERS))
		return sio_fail(ctx, err, "%s%s", ctx->error,
				job->options->configured ? "" : ", or use --force");
	sio_override_user(ctx, job->user);
	return 0;
}

/* Force is for the drive that was named, and not for one that goes with it. */
static int check_erasable(struct job *job)
{
	struct smartio_ctx *ctx = job->ctx;

	for (size_t i = job->options->accept & ACCEPT_SIGNATURE ? 1 : 0;
	     i < job->group.count; i++) {
		struct function *function = &job->group.functions[i];
		int err = sio_scratch_check(ctx, function);

		if (err == -ENOTEMPTY && i)
			return sio_fail(ctx, err,
					"%s is in its IOMMU group and would be erased with it: %s; wipe that drive first",
					function->address, ctx->error);
		if (err == -ENOTEMPTY && job->options->configured)
			return sio_fail(ctx, err,
					"%s; if it is the right drive, run smartio-lend %s --erase --force once",
					ctx->error, job->address);
		if (err == -ENOTEMPTY)
			return sio_fail(ctx, err, "%s; to destroy that, use --force", ctx->error);
		if (err)
			return err;
	}
	return 0;
}

/* Without a driver, a USB, Fibre Channel or SD controller does not show whether it has any. */
static bool may_have_disks(const struct function *function)
{
	uint32_t subclass = sio_pci_number(function->address, "class") >> 8;

	if (*function->driver && strcmp(function->driver, ANY_DRIVER) != 0)
		return sio_count_disks(function->address);
	return subclass == 0x0c03 || subclass == 0x0c04 || subclass == 0x0805;
}

static bool was_kept(const struct function *function, const char *former)
{
	return *former && (!*function->driver || !strcmp(function->driver, ANY_DRIVER));
}

static bool put_function(struct nl_msg *msg, const struct job *job, const struct function *function)
{
	const struct smartio_lend_options *options = job->options;
	const char *former = options->former_driver;
	bool kept = was_kept(function, former);
	struct nlattr *nest = nla_nest_start(msg, SMARTIO_LEND_A_OFFER_FUNCTION | NLA_F_NESTED);

	return nest && sio_put_text(msg, SMARTIO_LEND_A_OFFER_ADDRESS, function->address) &&
	       sio_put_text(msg, SMARTIO_LEND_A_OFFER_FORMER_DRIVER,
			    kept ? former : function->driver) &&
	       sio_put_text(msg, SMARTIO_LEND_A_OFFER_FORMER_OVERRIDE,
			    kept ? "" : function->override) &&
	       sio_put_text(msg, SMARTIO_LEND_A_OFFER_SERIAL, function->serial) &&
	       sio_put_flag(msg, SMARTIO_LEND_A_OFFER_HAD_DISKS, function->had_disks) &&
	       !nla_put_u64(msg, SMARTIO_LEND_A_OFFER_CAPACITY, function->capacity) &&
	       (function != job->group.functions ||
		!nla_put(msg, SMARTIO_LEND_A_OFFER_BAR_SIZES, sizeof(options->bar_sizes),
			 options->bar_sizes)) &&
	       !nla_nest_end(msg, nest);
}

static int offer_add(struct job *job, bool dry_run)
{
	const struct smartio_lend_options *options = job->options;
	struct nl_msg *msg = sio_request(&sio_offers, SMARTIO_LEND_CMD_OFFER_ADD);
	bool ok = msg && sio_put_text(msg, SMARTIO_LEND_A_OFFER_ADDRESS, job->address) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_SHARE, options->share) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_FORCE,
			       options->accept & ACCEPT_NO_RESET) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_WHOLE_CARD,
			       sio_group_is_card(&job->group)) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_DEFER, options->configured) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_VENDOR_CONFIG, options->vendor_config) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_DIRECT_PATH, options->direct_path) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_ERASE, options->erase) &&
		  sio_put_text(msg, SMARTIO_LEND_A_OFFER_RESERVED_FOR, options->reserved_for) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_DRAINING,
			       options->draining || sio_host_is_draining()) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_DRY_RUN, dry_run);

	if (ok && options->has_timeout)
		ok = !nla_put_u32(msg, SMARTIO_LEND_A_OFFER_RECONNECT_TIMEOUT,
				  options->reconnect_timeout);
	if (ok && options->rule_count)
		ok = !nla_put(msg, SMARTIO_LEND_A_OFFER_NAMESPACES,
			      (int)(options->rule_count * sizeof(*options->rules)),
			      options->rules) &&
		     sio_put_flag(msg, SMARTIO_LEND_A_OFFER_NAMESPACES_AHEAD,
				  options->accept & ACCEPT_UNSEEN_NAMESPACES);
	for (size_t i = 0; ok && i < options->node_count; i++)
		ok = sio_put_text(msg, SMARTIO_LEND_A_OFFER_TO, options->nodes[i]);
	for (size_t i = 0; ok && !dry_run && i < job->group.count; i++)
		ok = put_function(msg, job, &job->group.functions[i]);
	return sio_command(job->ctx, &sio_offers, msg, ok, NULL);
}

/*
 * Find what goes with the function, and ask the kernel about it. Whoever accepts a device without
 * a reset gets the group alone: always by a configuration file, and else if the card cannot go.
 */
static int choose_group(struct job *job)
{
	const struct smartio_lend_options *options = job->options;
	bool no_reset = options->accept & ACCEPT_NO_RESET;
	int err = options->direct_path ?
		  sio_group_to_lend(job->ctx, job->address, false, &job->group) :
		  sio_group_from_sysfs(job->ctx, job->address, &job->group);
	size_t count = job->group.count;

	if (!err && !(no_reset && options->configured))
		err = sio_group_add_card(job->ctx, &job->group);
	if (err)
		return err;

	err = offer_add(job, true);
	if (err && no_reset && sio_group_is_card(&job->group)) {
		job->group.count = count;
		err = offer_add(job, true);
	}
	return err ? err : sio_check_bar_sizes(job->ctx, job->address, options->bar_sizes);
}

/* What the kernel would say to such an offer. @options may be NULL. */
int sio_lend_dry_run(struct smartio_ctx *ctx, const char *address,
		     const struct smartio_lend_options *options)
{
	struct job job = { .ctx = ctx, .options = options ? options : &defaults };
	int err;

	sio_copy(job.address, sizeof(job.address), address);
	err = choose_group(&job);
	free(job.group.functions);
	return err;
}

/* A dry run has the kernel find the function's IOMMU group. Whatever else it says comes later. */
void sio_settle_group(struct smartio_ctx *ctx, const char *address)
{
	if (sio_awaits_group(address))
		sio_lend_dry_run(ctx, address, NULL);
}

static int offer_command(struct job *job, uint8_t cmd, const char *node, unsigned int flags)
{
	struct nl_msg *msg = sio_request(&sio_offers, cmd);
	bool ok = msg && sio_put_text(msg, SMARTIO_LEND_A_OFFER_ADDRESS, job->address) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_FORCE, flags & SMARTIO_FORCE) &&
		  sio_put_text(msg, SMARTIO_LEND_A_OFFER_NODE, node) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_KEEP_OUT, flags & SMARTIO_KEEP_OUT) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_NOW, flags & SMARTIO_NOW);

	return sio_command_about(job->ctx, job->address, &sio_offers, msg, ok);
}

static int unbind(struct smartio_ctx *ctx, void *data)
{
	struct job *job = data;

	return sio_group_unbind(ctx, &job->group);
}

static int rebind(struct smartio_ctx *ctx, void *data)
{
	struct job *job = data;

	/* No driver may see what has been kept from it. */
	for (size_t i = 0; i < job->group.count; i++) {
		struct function *function = &job->group.functions[i];

		if (!*function->driver || !was_kept(function, job->options->former_driver))
			continue;
		function->driver[0] = '\0';
		sio_copy(function->override, DRIVER_SIZE, LENDER_DRIVER);
	}
	return sio_group_give_back(ctx, &job->group);
}

static void roll_back(struct job *job)
{
	struct smartio_ctx *ctx = job->ctx;
	char cause[MESSAGE_SIZE];

	sio_copy(cause, sizeof(cause), ctx->error);
	if (rebind(ctx, job))
		sio_set_error(ctx, "%s; and afterwards %s", cause, ctx->error);
	else
		sio_set_error(ctx, "%s", cause);
}

/*
 * Some drivers wait until their nodes are closed. If that is too late, they get
 * the device again.
 */
static int take(struct job *job)
{
	const struct detached task = {
		.work = unbind,
		.undo = rebind,
		.data = job,
		.keep = job->lock,
		.timeout_ms = *job->user ? UNBIND_FORCED_MS : UNBIND_MS,
	};
	struct smartio_ctx *ctx = job->ctx;
	int err = sio_detach(ctx, &task);

	job->abandoned = err == -ETIMEDOUT;
	if (!err)
		err = sio_resize_bars(ctx, job->address, job->options->bar_sizes);
	if (!job->abandoned)
		return err ? err : sio_group_bind(ctx, &job->group);
	return sio_fail(ctx, -EBUSY,
			"its driver has not let go within %d s%s%s; end that use, after which the driver has it again",
			task.timeout_ms / 1000, *job->user ? ", since " : "", job->user);
}

static int check_all(struct job *job)
{
	const struct smartio_lend_options *options = job->options;
	struct smartio_ctx *ctx = job->ctx;
	int err = lock_group(job);

	if (!err && !(options->accept & ACCEPT_UNSEEN_NODES) &&
	    (options->node_count || options->rule_count))
		err = check_nodes(ctx, options);
	if (!err)
		err = choose_group(job);
	if (!err)
		err = check_users(job);
	if (err)
		return err;

	hold_signals(job);
	for (size_t i = 0; i < job->group.count; i++) {
		struct function *function = &job->group.functions[i];

		sio_serial(function->address, false, function->serial);
		function->capacity = sio_capacity(function->address);
		function->had_disks = may_have_disks(function);
	}
	return options->erase ? check_erasable(job) : sio_scratch_forget(ctx, &job->group);
}

/* Reading a claimed drive shows its disks for a moment. The lock keeps udev's rules from them. */
static int check_undisturbed(struct job *job)
{
	int err, lock;

	if (!job->options->erase || job->options->configured || !sio_is_claimed(job->address))
		return check_all(job);
	lock = sio_lock_config(job->ctx);
	if (lock < 0)
		return lock;
	err = check_all(job);
	close(lock);
	return err;
}

static int lend(struct job *job, const struct smartio_lend_options *options)
{
	int err;

	job->options = options;
	err = check_undisturbed(job);
	if (err)
		return err;

	err = take(job);
	if (!err)
		err = offer_add(job, false);
	if (err && !job->abandoned)
		roll_back(job);
	if (!err && *job->user)
		sio_warn(job->ctx, "%s: taken by force, although %s", job->address, job->user);
	if (!err && sio_host_is_draining())
		sio_warn(job->ctx, "%s: " HOST_IS_DRAINED, job->address);
	if (!err && options->erase && !options->configured)
		sio_scratch_remember(job->ctx, &job->group);
	return err;
}

int smartio_lend(struct smartio_ctx *ctx, const char *device,
		 const struct smartio_lend_options *options)
{
	struct job job;
	int err = begin(&job, ctx, device);

	return err ? err : finish(&job, lend(&job, options ? options : &defaults));
}

static int stop_abandoned(struct job *job)
{
	int err = sio_group_from_sysfs(job->ctx, job->address, &job->group);

	if (!err)
		err = sio_group_add_card(job->ctx, &job->group);
	if (!err)
		err = sio_group_drop_offered(job->ctx, &job->group);
	if (err)
		return err;
	sio_group_keep_abandoned(&job->group);
	if (!job->group.count)
		return sio_fail(job->ctx, -ENOENT, "not on offer; see smartio-lend list");
	err = sio_scratch_forget(job->ctx, &job->group);
	return err ? err : sio_group_give_back(job->ctx, &job->group);
}

static int stop(struct job *job, unsigned int flags)
{
	struct smartio_ctx *ctx = job->ctx;
	int err = sio_check_flags(ctx, flags, SMARTIO_FORCE | SMARTIO_NOW);

	if (!err && flags & SMARTIO_FORCE)
		err = sio_home_return(ctx, job->address, HOME_OF_ANY);
	if (!err)
		err = lock_group(job);
	if (!err)
		err = sio_group_from_offer(ctx, job->address, &job->group);
	if (err)
		return err;

	hold_signals(job);
	if (!job->group.count)
		return stop_abandoned(job);
	err = offer_command(job, SMARTIO_LEND_CMD_OFFER_DEL, "", flags);
	if (err)
		return err;
	job->withdrawn = true;
	err = sio_scratch_forget(ctx, &job->group);
	if (!err)
		err = sio_group_give_back(ctx, &job->group);
	return err ? sio_fail(ctx, err, "the offer is withdrawn, but %s", ctx->error) : 0;
}

int smartio_stop(struct smartio_ctx *ctx, const char *device, unsigned int flags)
{
	struct job job;
	int err = begin(&job, ctx, device);

	return err ? err : finish(&job, stop(&job, flags));
}

/* @node is NULL for a command that is about no one node. */
static int node_command(struct smartio_ctx *ctx, const char *device, uint8_t cmd, const char *node,
			unsigned int flags)
{
	struct job job;
	int err = begin(&job, ctx, device);

	if (err)
		return err;
	if (node && (!*node || strlen(node) >= SMARTIO_NODE_SIZE))
		err = sio_fail(ctx, -EINVAL, "'%s': not a node; give a name of 1 to %d bytes", node,
			       SMARTIO_NODE_SIZE - 1);
	if (!err)
		err = sio_check_flags(ctx, flags, SMARTIO_NOW | (node ? SMARTIO_KEEP_OUT : 0));
	if (!err)
		err = sio_check_privilege(ctx);
	if (!err)
		err = offer_command(&job, cmd, node ? node : "", flags);

	/* The kernel cannot take a device from a job of this host's own. */
	if (err == -EBUSY && ctx->reason == SMARTIO_REASON_HAS_BORROWER) {
		err = sio_home_return(ctx, job.address, HOME_OF_ANY);
		if (!err)
			err = sio_await_cleaning(ctx, job.address);
	}
	return finish(&job, err);
}

int smartio_reclaim(struct smartio_ctx *ctx, const char *device, unsigned int flags)
{
	return node_command(ctx, device, SMARTIO_LEND_CMD_RECLAIM, NULL, flags);
}

int smartio_reclaim_from(struct smartio_ctx *ctx, const char *device, const char *node,
			 unsigned int flags)
{
	return node_command(ctx, device, SMARTIO_LEND_CMD_RECLAIM, node, flags);
}

int smartio_admit(struct smartio_ctx *ctx, const char *device, const char *node)
{
	return node_command(ctx, device, SMARTIO_LEND_CMD_ADMIT, node, 0);
}
