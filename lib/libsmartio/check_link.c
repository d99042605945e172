// SPDX-License-Identifier: LGPL-2.1-or-later
/* The state of a link, and the protocol versions of its two ends. */
#include <stdio.h>

#include "check.h"

#define RANGE_SIZE	40

static const char *peer_name(const struct smartio_link *link)
{
	const char *node = smartio_link_get_node(link);

	return node ? node : "the peer";
}

static void check_state(struct check_run *run, const struct smartio_link *link)
{
	const char *reason = smartio_link_get_reason(link);
	const char *peer = peer_name(link);

	switch (smartio_link_get_state(link)) {
	case SMARTIO_LINK_UP:
		sio_ok(run, "up, to %s", peer);
		break;
	case SMARTIO_LINK_DOWN:
		sio_failed(run,
			   "down: the NTB has no link to %s; check the cable, and that the peer is on and has loaded its NTB driver and ntb_map",
			   peer);
		break;
	case SMARTIO_LINK_CONNECTING:
		sio_failed(run,
			   "the NTB has a link, but %s does not answer; run smartio-borrow check there",
			   peer);
		break;
	default:
		sio_failed(run, "%s", reason ? reason : "refused");
	}
}

static const char *format_range(char text[RANGE_SIZE], uint32_t min, uint32_t max)
{
	if (min == max)
		snprintf(text, RANGE_SIZE, "version %u", min);
	else
		snprintf(text, RANGE_SIZE, "versions %u to %u", min, max);
	return text;
}

static void check_protocol(struct check_run *run, const struct smartio_link *link)
{
	uint32_t peer_min = smartio_link_get_peer_version_min(link);
	uint32_t peer_max = smartio_link_get_peer_version_max(link);
	char ours[RANGE_SIZE], theirs[RANGE_SIZE];
	const char *peer = peer_name(link);
	uint32_t min, max;

	if (smartio_node_versions(run->ctx, &min, &max)) {
		sio_unknown(run, "%s", run->ctx->error);
		return;
	}
	format_range(ours, min, max);
	format_range(theirs, peer_min, peer_max);

	if (!peer_max)
		sio_unknown(run, "this host speaks %s, and %s has not said; bring the link up",
			    ours, peer);
	else if (peer_min > max || peer_max < min)
		sio_failed(run, "this host speaks %s, and %s %s; upgrade smartio on %s", ours, peer,
			   theirs, peer_min > max ? "this host" : peer);
	else
		sio_ok(run, "version %u: this host speaks %s, and %s %s",
		       max < peer_max ? max : peer_max, ours, peer, theirs);
}

void sio_check_link(struct check_run *run, const struct check_ntb *ntb)
{
	sio_about(run, "link", ntb->address);
	if (ntb->link)
		check_state(run, ntb->link);
	else
		sio_unknown(run, "only ntb_map can tell; give it this NTB, as above");

	sio_about(run, "protocol", ntb->address);
	if (ntb->link)
		check_protocol(run, ntb->link);
	else
		sio_unknown(run, "the peer has not said; bring the link up");
}
