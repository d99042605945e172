// SPDX-License-Identifier: LGPL-2.1-or-later
/* Erasing cannot be undone, so it begins only when nothing else in a run can fail. */
#include <stdlib.h>

#include "config/config.h"
#include "core/netlink.h"
#include "host/scratch.h"
#include "loan/home.h"

static int request(struct smartio_ctx *ctx, const char *address)
{
	struct nl_msg *msg = sio_request(&sio_offers, SMARTIO_LEND_CMD_ERASE);
	bool ok = msg && sio_put_text(msg, SMARTIO_LEND_A_OFFER_ADDRESS, address);

	return sio_blame(ctx, sio_command(ctx, &sio_offers, msg, ok, NULL), address);
}

/* For an offer with erasing. A drive that needs none now is only recorded. */
int sio_begin_erasure(struct smartio_ctx *ctx, const char *address)
{
	struct group group = {};
	int err = sio_group_from_offer(ctx, address, &group);

	if (!err)
		sio_scratch_remember(ctx, &group);
	free(group.functions);
	return err ? err : request(ctx, address);
}

static bool erases(const struct smartio_config_section *section)
{
	return section->offered && sio_is_yes(section, KEY_ERASE, false);
}

/* The watch does not try again what has failed, which would cause the next event. */
void sio_begin_erasures(struct run *run)
{
	for_each_section(section, run->config, KIND_LEND)
		if (erases(section) && (section->unerased || !run->update))
			sio_refuse(run->ctx, section,
				   sio_begin_erasure(run->ctx, section->device.address));
}

static int await_erasure(struct smartio_ctx *ctx, struct smartio_config_section *section)
{
	const struct smartio_offer *offer;
	struct smartio_list *offers;
	int err = sio_blame(ctx, sio_await_cleaning(ctx, section->device.address),
			    section->device.address);

	if (!err)
		err = smartio_list_offers(ctx, &offers);
	if (err)
		return err;
	offer = sio_find_offer(offers, section->device.address);
	if (offer)
		sio_report_offer(section, smartio_offer_get_state(offer),
				 smartio_offer_get_borrower(offer, 0),
				 smartio_offer_get_reason(offer));
	smartio_list_free(offers);
	sio_doubt_nodes(section);
	return 0;
}

/* Goes on after a failure, and then returns -EREMOTE with the first one's message. */
int sio_await_erasures(struct run *run)
{
	struct smartio_ctx attempt = {};
	int ret = 0;

	for_each_section(section, run->config, KIND_LEND)
		if (erases(section) && sio_refuse(&attempt, section,
						  await_erasure(&attempt, section)) &&
		    !ret)
			ret = sio_fail(run->ctx, -EREMOTE, "%s", attempt.error);
	return ret;
}
