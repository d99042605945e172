// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Keeping a device from its driver until it is offered. A claim is the lender's
 * name in driver_override, which works before that module is loaded.
 *
 * A note says how far a device has come since it appeared. That is how one that
 * an administrator has taken back is told from a new one, by udev's calls and by
 * the watch alike.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/config.h"

#define STAGE		"stage"
#define CLAIMED		"claimed"
#define HANDED_ON	"handed-on"	/* To an offer, or back to its driver. */

static bool has_reached(const char *address, const char *stage)
{
	char note[NOTE_SIZE];

	return sio_note_read(address, STAGE, note) && !strcmp(note, stage);
}

void sio_mark_handed_on(const char *address, bool handed_on)
{
	sio_note_write(address, STAGE, handed_on ? HANDED_ON : "");
}

/* For a section whose device is not on offer. */
bool sio_report_if_stopped(struct smartio_config_section *section)
{
	const char *address = section->device.address;

	if (!has_reached(address, HANDED_ON) &&
	    (!has_reached(address, CLAIMED) || sio_is_claimed(address)))
		return false;
	sio_report(section, SMARTIO_CONFIG_RELEASED,
		   "%s was stopped by hand; run smartio-config apply to offer it again", address);
	return true;
}

int sio_check_group_users(struct smartio_ctx *ctx, const struct group *group)
{
	for (size_t i = 0; i < group->count; i++) {
		int err = sio_check_users(ctx, group->functions[i].address);

		if (err)
			return sio_blame(ctx, err, group->functions[i].address);
	}
	return 0;
}

int sio_claim_group(struct smartio_ctx *ctx, const struct group *group)
{
	int err = 0;

	for (size_t i = 0; !err && i < group->count; i++) {
		err = sio_driver_release(ctx, group->functions[i].address, LENDER_DRIVER);
		sio_note_write(group->functions[i].address, STAGE, CLAIMED);
	}
	return err;
}

/* A standing claim is made again: a probe that had begun may have overtaken it. */
static int claim(struct smartio_ctx *ctx, struct smartio_config_section *section)
{
	const char *address = section->device.address;
	struct group group = {};
	char driver[DRIVER_SIZE];
	int err;

	if (sio_driver_of(address, driver) && !strcmp(driver, LENDER_DRIVER))
		return sio_report(section, SMARTIO_CONFIG_DONE, "%s is claimed", address);
	if (sio_report_if_stopped(section))
		return 0;

	err = sio_group_to_lend(ctx, address, !sio_is_yes(section, KEY_NO_RESET, false), &group);
	if (!err)
		err = sio_check_group_users(ctx, &group);
	if (!err)
		err = sio_claim_group(ctx, &group);
	free(group.functions);
	if (err == -EBUSY)
		return sio_report(section, SMARTIO_CONFIG_WAITING, "%s", ctx->error);
	if (err)
		return sio_refuse(ctx, section, err);
	return sio_report(section, SMARTIO_CONFIG_DONE, "%s is claimed", address);
}

static bool is_in_card(const struct smartio_config_section *section, const char *address)
{
	struct smartio_ctx quiet = {};
	struct group group = {};
	bool found = false;

	if (!strncmp(section->device.address, address, strlen(address) - 1) &&
	    !sio_is_yes(section, KEY_NO_RESET, false))
		sio_group_to_lend(&quiet, section->device.address, true, &group);
	for (size_t i = 0; i < group.count; i++)
		found |= !strcmp(group.functions[i].address, address);
	free(group.functions);
	return found;
}

static bool is_configured(const struct smartio_config *config, const char *address)
{
	for_each_section(section, config, KIND_LEND)
		if (sio_go_together(section->device.address, address) ||
		    is_in_card(section, address))
			return true;
	return false;
}

/* Asking a new drive for its serial number can make the kernel's own probe miss it. */
void sio_let_driver_bind(const struct smartio_config *config, const char *address)
{
	if (!is_configured(config, address) && !sio_is_claimed(address))
		sio_write(address, PCI_BUS "/drivers_probe");
}

/* One wrong section must not leave the other devices exposed. */
static int claim_all(struct smartio_ctx *ctx, struct smartio_config *config, const char *only)
{
	struct smartio_ctx attempt = {};
	int ret = sio_find_devices(ctx, config);

	for_each_section(section, config, KIND_LEND) {
		const char *address = section->device.address;
		int err = *address && (!only || !strcmp(address, only)) ?
			  claim(&attempt, section) : 0;

		if (err && !ret)
			ret = sio_fail(ctx, err, "%s", attempt.error);
	}
	if (only)
		sio_let_driver_bind(config, only);
	return ret;
}

int smartio_config_claim(struct smartio_ctx *ctx, struct smartio_config *config,
			 const char *device)
{
	char address[SMARTIO_ADDRESS_SIZE];
	int lock, err = device ? smartio_resolve(ctx, device, address) : 0;

	if (!err)
		err = sio_check_privilege(ctx);

	/* udev asks about every device, and most of them need not wait for the lock. */
	if (err || !sio_next(config, NULL, KIND_LEND) ||
	    (device && !sio_is_candidate(config, address)))
		return err;
	lock = sio_lock_config(ctx);
	if (lock < 0)
		return lock;
	err = claim_all(ctx, config, device ? address : NULL);
	close(lock);
	return err;
}

/* Gives back what was claimed for an older file, such as the one in the initramfs. */
void sio_release_strays(const struct smartio_config *config)
{
	struct smartio_ctx quiet = {};
	struct smartio_list *offers;
	glob_t all;

	if (smartio_list_offers(&quiet, &offers))
		return;
	if (!sio_glob(&all, PCI_DEVICES "/*")) {
		for (size_t i = 0; i < all.gl_pathc; i++) {
			const char *address = basename(all.gl_pathv[i]);

			if (!has_reached(address, CLAIMED) || !sio_is_claimed(address) ||
			    sio_find_offer(offers, address) || is_configured(config, address))
				continue;
			sio_mark_handed_on(address, true);
			smartio_stop(&quiet, address, 0);
		}
		globfree(&all);
	}
	smartio_list_free(offers);
}
