// SPDX-License-Identifier: LGPL-2.1-or-later
/* The state of a link, and the protocol versions of its two ends. */
#include "check/check.h"
#include "core/netlink.h"

static const char *peer_name(const struct smartio_link *link)
{
	const char *node = smartio_link_get_node(link);

	return node ? node : "the peer";
}

static void check_state(struct check_run *run, const struct smartio_link *link)
{
	enum smartio_reason code = SMARTIO_REASON_NONE;
	const char *reason = sio_reason(link, NTB_MAP_A_LINK_REASON, &code);
	const char *peer = peer_name(link);

	switch (smartio_link_get_state(link)) {
	case SMARTIO_LINK_UP:
		if (reason)
			sio_failed(run, "up, but %s has stopped sending heartbeats; look at its console",
				   peer);
		else
			sio_ok(run, "up, to %s", peer);
		break;
	case SMARTIO_LINK_DOWN:
		if (code == SMARTIO_REASON_CROSSLINK_PARTITIONS)
			sio_failed(run, "down: %s", reason);
		else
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

static void check_protocol(struct check_run *run, const struct smartio_link *link)
{
	uint32_t ours, theirs = smartio_link_get_peer_version_max(link);
	const char *peer = peer_name(link);

	if (smartio_node_versions(run->ctx, &ours, &ours))
		sio_unknown(run, "%s", run->ctx->error);
	else if (!theirs)
		sio_unknown(run, "this host speaks version %u, and %s has not said; bring the link up",
			    ours, peer);
	else if (theirs != ours)
		sio_failed(run, "this host speaks version %u, and %s version %u; upgrade smartio on %s",
			   ours, peer, theirs, theirs > ours ? "this host" : peer);
	else
		sio_ok(run, "this host and %s speak version %u", peer, ours);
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
