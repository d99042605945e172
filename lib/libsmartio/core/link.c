// SPDX-License-Identifier: LGPL-2.1-or-later
/* This node and its links. */
#include "core/netlink.h"

int smartio_node_name(struct smartio_ctx *ctx, char node[SMARTIO_NODE_SIZE])
{
	struct smartio_list *replies;
	int err = sio_query(ctx, &sio_links, NTB_MAP_CMD_NODE_GET, 0, &replies);

	if (err)
		return err;
	sio_copy(node, SMARTIO_NODE_SIZE, sio_string(replies->records, NTB_MAP_A_NODE_NAME));
	smartio_list_free(replies);
	return 0;
}

int smartio_node_versions(struct smartio_ctx *ctx, uint32_t *min, uint32_t *max)
{
	struct smartio_list *replies;
	int err = sio_query(ctx, &sio_links, NTB_MAP_CMD_NODE_GET, 0, &replies);

	if (err)
		return err;
	*min = sio_number(replies->records, NTB_MAP_A_NODE_VERSION);
	*max = *min;
	smartio_list_free(replies);
	return 0;
}

const char *smartio_link_state_name(enum smartio_link_state state)
{
	static const char * const names[] = {
		[SMARTIO_LINK_DOWN] = "down",
		[SMARTIO_LINK_CONNECTING] = "connecting",
		[SMARTIO_LINK_UP] = "up",
		[SMARTIO_LINK_REFUSED] = "refused",
	};

	return sio_name(names, ARRAY_SIZE(names), state);
}

/* An NTB with several peers is not used. */
uint32_t smartio_link_get_port(const struct smartio_link *link)
{
	(void)link;
	return 0;
}

const char *smartio_link_get_reason(const struct smartio_link *link)
{
	return sio_reason(link, NTB_MAP_A_LINK_REASON, NULL);
}

uint32_t smartio_link_get_version(const struct smartio_link *link)
{
	return smartio_link_get_state(link) == SMARTIO_LINK_UP ?
	       sio_number(link, NTB_MAP_A_LINK_VERSION) : 0;
}

#define GETTER(value_t, name, read, attr) \
	value_t name(const struct smartio_link *link) \
	{ \
		return read(link, NTB_MAP_A_LINK_##attr); \
	}

/* The public values of a state are the kernel's. */
GETTER(enum smartio_link_state, smartio_link_get_state, sio_number, STATE)
GETTER(const char *, smartio_link_get_ntb, sio_string, NTB)
GETTER(const char *, smartio_link_get_node, sio_string, NODE)
GETTER(uint64_t, smartio_link_get_window_size, sio_number, WINDOW_SIZE)
GETTER(uint64_t, smartio_link_get_window_used, sio_number, WINDOW_USED)
GETTER(uint64_t, smartio_link_get_messages_sent, sio_number, MESSAGES_SENT)
GETTER(uint64_t, smartio_link_get_messages_received, sio_number, MESSAGES_RECEIVED)
GETTER(uint64_t, smartio_link_get_heartbeats_sent, sio_number, HEARTBEATS_SENT)
GETTER(uint64_t, smartio_link_get_heartbeats_received, sio_number, HEARTBEATS_RECEIVED)
GETTER(uint64_t, smartio_link_get_connections, sio_number, CONNECTIONS)
GETTER(uint32_t, smartio_link_get_peer_version_min, sio_number, VERSION)
GETTER(uint32_t, smartio_link_get_peer_version_max, sio_number, VERSION)
