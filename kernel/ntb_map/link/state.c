// SPDX-License-Identifier: GPL-2.0
/* A link's state as the operator sees it. */
#include "link/life.h"
#include "trace.h"

#define REFUSED_RETRY	(5 * HZ)

static void (*listener)(struct ntb_map_link *link, u8 cmd);

/* For the layer that tells user space, before there is a link. */
void ntb_map_listen(void (*notify)(struct ntb_map_link *link, u8 cmd))
{
	listener = notify;
}

void ntb_map_notify(struct ntb_map_link *link, u8 cmd)
{
	listener(link, cmd);
}

void ntb_map_link_set_state(struct ntb_map_link *link, enum ntb_map_link_state state,
			    const struct smartio_error *reason)
{
	guard(mutex)(&link->lock);

	/* A refusal stays in view while the link tries again. */
	if (state == NTB_MAP_LINK_STATE_CONNECTING &&
	    link->state == NTB_MAP_LINK_STATE_REFUSED)
		return;
	if (state == link->state && (!reason || !memcmp(reason, &link->reason, sizeof(*reason))))
		return;

	if (reason)
		link->reason = *reason;
	if (state == NTB_MAP_LINK_STATE_UP)
		dev_info_ratelimited(&link->pdev->dev, "link to %s is up\n",
				     ntb_map_link_name(link));
	else if (state == NTB_MAP_LINK_STATE_REFUSED)
		dev_err_ratelimited(&link->pdev->dev, "link refused: %s\n",
				    smartio_words(&link->reason).text);
	else if (link->state == NTB_MAP_LINK_STATE_UP)
		dev_warn_ratelimited(&link->pdev->dev, "link to %s is down: %s\n",
				     ntb_map_link_name(link), smartio_words(&link->reason).text);

	link->state = state;
	link->connections += state == NTB_MAP_LINK_STATE_UP;
	trace_ntb_map_link_state(link);
	ntb_map_notify(link, NTB_MAP_CMD_LINK_CHANGE_NTF);
}

/* The link stays up. */
void ntb_map_link_set_silent(struct ntb_map_link *link, bool silent)
{
	guard(mutex)(&link->lock);
	link->reason = *smartio_error_of(silent ? SMARTIO_REASON_PEER_SILENT : SMARTIO_REASON_NONE);
	dev_notice_ratelimited(&link->pdev->dev, "%s %s\n", ntb_map_link_name(link),
			       silent ? "has stopped sending heartbeats" : "sends heartbeats again");
	trace_ntb_map_link_state(link);
	ntb_map_notify(link, NTB_MAP_CMD_LINK_CHANGE_NTF);
}

/* Give up for now. The cause may go away, so the link tries again later. */
void ntb_map_link_refuse(struct ntb_map_link *link, const struct smartio_error *reason)
{
	ntb_map_link_set_state(link, NTB_MAP_LINK_STATE_REFUSED, reason);
	link->retry_at = jiffies + REFUSED_RETRY;
	ntb_map_link_fail(link, ntb_map_epoch(link), SMARTIO_REASON_LINK_REFUSED);
}
