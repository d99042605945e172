// SPDX-License-Identifier: LGPL-2.1-or-later
/* Draining offers, and reading the health of idle ones. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/netlink.h"
#include "loan/lend.h"

/* Maintenance takes reboots, after which the service makes the offers again. */
#define DRAIN_MARK	STATE_FOLDER "/drained"

bool sio_host_is_draining(void)
{
	return sio_exists(DRAIN_MARK);
}

static int mark_host(struct smartio_ctx *ctx, bool draining)
{
	if (draining == sio_host_is_draining())
		return 0;
	mkdir(STATE_FOLDER, 0755);
	if ((draining ? mknod(DRAIN_MARK, S_IFREG | 0644, 0) : unlink(DRAIN_MARK)) ||
	    !sio_sync_folder(STATE_FOLDER))
		return sio_fail(ctx, -EIO, "cannot change " DRAIN_MARK " (%s); make its folder writable",
				strerror(errno));
	return 0;
}

static int request(struct smartio_ctx *ctx, const char *address, bool draining)
{
	struct nl_msg *msg = sio_request(&sio_offers, SMARTIO_LEND_CMD_DRAIN);
	bool ok = msg && sio_put_text(msg, SMARTIO_LEND_A_OFFER_ADDRESS, address) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_DRAINING, draining);

	return sio_command(ctx, &sio_offers, msg, ok, NULL);
}

static int set_host(struct smartio_ctx *ctx, bool draining)
{
	bool before = sio_host_is_draining();
	struct smartio_ctx quiet = {};
	int err = sio_check_privilege(ctx);

	if (err)
		return err;
	err = mark_host(ctx, draining);
	if (!err)
		err = request(ctx, "", draining);
	if (err)
		mark_host(&quiet, before);
	return err;
}

static int set_draining(struct smartio_ctx *ctx, const char *device, bool draining)
{
	char address[SMARTIO_ADDRESS_SIZE];
	int err;

	if (!device)
		return set_host(ctx, draining);
	err = sio_resolve_whole(ctx, device, address);
	return err ? err : sio_blame(ctx, request(ctx, address, draining), address);
}

int smartio_drain(struct smartio_ctx *ctx, const char *device)
{
	return set_draining(ctx, device, true);
}

int smartio_resume(struct smartio_ctx *ctx, const char *device)
{
	return set_draining(ctx, device, false);
}

int smartio_read_health(struct smartio_ctx *ctx, const char *device,
			uint8_t log[SMARTIO_HEALTH_SIZE])
{
	char address[SMARTIO_ADDRESS_SIZE];
	struct smartio_list *result;
	const void *answer;
	struct nl_msg *msg;
	int err = smartio_resolve(ctx, device, address);

	if (err)
		return err;
	msg = sio_request(&sio_offers, SMARTIO_LEND_CMD_INSPECT);
	err = sio_command(ctx, &sio_offers, msg,
			  msg && sio_put_text(msg, SMARTIO_LEND_A_OFFER_ADDRESS, address), &result);
	if (err)
		return sio_blame(ctx, err, address);
	answer = sio_element(result->records, SMARTIO_LEND_A_RESULT_HEALTH, 0, SMARTIO_HEALTH_SIZE);
	if (answer)
		memcpy(log, answer, SMARTIO_HEALTH_SIZE);
	smartio_list_free(result);
	return answer ? 0 : sio_netlink_error(ctx, -NLE_MISSING_ATTR);
}
