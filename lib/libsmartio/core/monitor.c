// SPDX-License-Identifier: LGPL-2.1-or-later
/* The event stream: the families' multicast groups, merged on one socket. */
#include <netlink/genl/ctrl.h>
#include <stdlib.h>
#include <string.h>

#include "core/netlink.h"

#define FAMILIES	3

static const struct family * const families[FAMILIES] = { &sio_links, &sio_offers, &sio_devices };

struct smartio_monitor {
	struct smartio_ctx *ctx;
	struct nl_sock *sock;
	int ids[FAMILIES];	/* Not positive while a module is absent. */
};

struct smartio_event {
	enum smartio_event_type type;
	struct record record;
};

static int join(struct smartio_monitor *monitor, struct nl_sock *control, const char *family,
		const char *group)
{
	int ret = genl_ctrl_resolve_grp(control, family, group);

	if (ret >= 0)
		ret = nl_socket_add_membership(monitor->sock, ret);
	if (ret < 0 && ret != -NLE_OBJ_NOTFOUND)
		return sio_netlink_error(monitor->ctx, ret);
	return 0;
}

/*
 * A family gets new numbers each time its module is loaded, which the
 * controller announces. The look-ups use a second socket, so that their replies
 * do not mix with events.
 */
static int subscribe(struct smartio_monitor *monitor)
{
	struct nl_sock *control;
	int err = sio_connect(monitor->ctx, &control);

	if (err)
		return err;
	err = join(monitor, control, "nlctrl", "notify");
	for (size_t i = FAMILIES; !err && i--;) {
		monitor->ids[i] = sio_family_id(monitor->ctx, control, families[i]);
		if (monitor->ids[i] >= 0)
			err = join(monitor, control, families[i]->name, families[i]->group);
		else if (monitor->ids[i] != -ENOPKG)
			err = monitor->ids[i];
	}
	nl_socket_free(control);
	return err;
}

int smartio_monitor_new(struct smartio_ctx *ctx, struct smartio_monitor **monitor)
{
	struct smartio_monitor *new = calloc(1, sizeof(*new));
	int err;

	if (!new)
		return sio_no_memory(ctx);
	new->ctx = ctx;
	err = sio_connect(ctx, &new->sock);
	if (!err) {
		nl_socket_set_buffer_size(new->sock, 1 << 20, 0);
		nl_socket_set_nonblocking(new->sock);
		err = subscribe(new);
	}
	/* ntb_map was looked up last, so the message is about it. */
	if (!err && new->ids[0] < 0)
		err = new->ids[0];
	if (err)
		smartio_monitor_free(new);
	else
		*monitor = new;
	return err;
}

void smartio_monitor_free(struct smartio_monitor *monitor)
{
	if (!monitor)
		return;
	nl_socket_free(monitor->sock);
	free(monitor);
}

int smartio_monitor_get_fd(const struct smartio_monitor *monitor)
{
	return nl_socket_get_fd(monitor->sock);
}

/* After a gap, the announcement of a module may be among what is missing. */
static int report_gap(struct smartio_monitor *monitor, struct smartio_event *event)
{
	int err = subscribe(monitor);

	event->type = SMARTIO_EVENT_LOST;
	return err ? err : 1;
}

static bool announces_module(struct nlmsghdr *message)
{
	const struct record record = { .message = message };
	const char *name;

	if (message->nlmsg_type != GENL_ID_CTRL || genlmsg_hdr(message)->cmd != CTRL_CMD_NEWFAMILY)
		return false;
	name = sio_string(&record, CTRL_ATTR_FAMILY_NAME);
	for (size_t i = 0; name && i < FAMILIES; i++)
		if (!strcmp(name, families[i]->name))
			return true;
	return false;
}

/* Returns 1 if the message is an event, 0 if it is to be skipped, or an error. */
static int decode(struct smartio_monitor *monitor, struct nlmsghdr *message,
		  struct smartio_event *event)
{
	uint8_t cmd = genlmsg_hdr(message)->cmd;

	if (announces_module(message))
		return report_gap(monitor, event);

	for (size_t i = 0; i < FAMILIES; i++) {
		const struct family *family = families[i];

		if (message->nlmsg_type != monitor->ids[i] ||
		    (cmd != family->change_cmd && cmd != family->remove_cmd))
			continue;
		if (!sio_record_init(&event->record, family, message))
			return sio_no_memory(monitor->ctx);
		event->type = SMARTIO_EVENT_CHANGE;
		if (cmd == family->remove_cmd)
			event->type = SMARTIO_EVENT_REMOVE;
		return 1;
	}
	return 0;
}

/* Each notification is a datagram of its own, so nothing is kept back from poll(). */
static int next_event(struct smartio_monitor *monitor, struct smartio_event *event)
{
	int ret = 0;

	while (!ret) {
		struct sockaddr_nl sender;
		unsigned char *buffer = NULL;
		int length = nl_recv(monitor->sock, &sender, &buffer, NULL);
		struct nlmsghdr *message = (struct nlmsghdr *)buffer;

		if (!length || length == -NLE_AGAIN)
			return 0;
		/* This is libnl's name for ENOBUFS: the socket overflowed. */
		if (length == -NLE_NOMEM)
			return report_gap(monitor, event);
		if (length < 0)
			return sio_netlink_error(monitor->ctx, length);
		if (!sender.nl_pid && nlmsg_ok(message, length) && genlmsg_valid_hdr(message, 0))
			ret = decode(monitor, message, event);
		free(buffer);
	}
	return ret;
}

int smartio_monitor_read(struct smartio_monitor *monitor, struct smartio_event **event)
{
	struct smartio_event *new = calloc(1, sizeof(*new));
	int ret = new ? next_event(monitor, new) : sio_no_memory(monitor->ctx);

	if (ret > 0)
		*event = new;
	else
		smartio_event_free(new);
	return ret;
}

void smartio_event_free(struct smartio_event *event)
{
	if (!event)
		return;
	free(event->record.message);
	free(event);
}

enum smartio_event_type smartio_event_get_type(const struct smartio_event *event)
{
	return event->type;
}

const struct smartio_link *smartio_event_get_link(const struct smartio_event *event)
{
	return sio_record_as(&event->record, &sio_links);
}

const struct smartio_offer *smartio_event_get_offer(const struct smartio_event *event)
{
	return sio_record_as(&event->record, &sio_offers);
}

const struct smartio_device *smartio_event_get_device(const struct smartio_event *event)
{
	return sio_record_as(&event->record, &sio_devices);
}
