// SPDX-License-Identifier: LGPL-2.1-or-later
/* Applying a whole file: every check first, then the changes, or none of them. */
#include <signal.h>
#include <unistd.h>

#include "config/config.h"

static int change_host(struct run *run)
{
	int err = sio_check_node(run);

	if (!err)
		err = sio_check_ntbs(run);
	if (!err)
		err = sio_check_borrows(run);
	if (!err)
		err = sio_find_devices(run->ctx, run->config);
	if (!err)
		err = sio_record_offers(run->ctx);

	/* The kernel's verdict on a device needs the modules and their settings. */
	if (!err)
		err = sio_set_up_node(run);
	if (!err)
		err = sio_check_lends(run);
	if (!err)
		err = sio_bind_ntbs(run);
	if (!err)
		err = sio_lend_all(run);
	return sio_finish_run(run, err);
}

/* What is to be undone is in this process alone. */
static int change_host_undisturbed(struct run *run)
{
	sigset_t all, old;
	int err, lock = sio_lock_config(run->ctx);

	if (lock < 0)
		return lock;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);
	err = change_host(run);
	if (!err) {
		sio_begin_erasures(run);
		sio_release_strays(run->config);
	}
	close(lock);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return err;
}

static void forget_states(struct smartio_config *config, bool refusals_too)
{
	for (size_t i = 0; i < config->count; i++)
		if (refusals_too || config->sections[i].state != SMARTIO_CONFIG_REFUSED)
			sio_report(&config->sections[i], SMARTIO_CONFIG_UNTRIED, "%s", "");
}

int smartio_config_status(struct smartio_ctx *ctx, struct smartio_config *config)
{
	struct smartio_ctx quiet = {};
	struct run run = { .ctx = &quiet, .config = config };
	int err = sio_check_privilege(ctx);

	if (err)
		return err;
	forget_states(config, true);
	config->only_look = true;
	sio_report_node(config);
	sio_report_ntbs(config);
	sio_find_devices(&quiet, config);
	sio_report_lends(&run);
	sio_borrow_all(&run);
	sio_check_borrows(&run);
	config->only_look = false;
	return 0;
}

int smartio_config_apply(struct smartio_ctx *ctx, struct smartio_config *config)
{
	struct run run = { .ctx = ctx, .config = config };
	int err, erase_err;

	forget_states(config, true);
	err = change_host_undisturbed(&run);
	if (err) {
		forget_states(config, false);
		return err;
	}

	/* Loans and erasures can take long, so they go without the lock and singly. */
	sio_report_ntbs(config);
	err = sio_borrow_all(&run);
	erase_err = sio_await_erasures(&run);
	return erase_err ? erase_err : err;
}
