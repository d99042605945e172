// SPDX-License-Identifier: LGPL-2.1-or-later
/* Keeping a file applied. Events say what may be tried again; the lists say how things stand. */
#include <libudev.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "config/config.h"

struct smartio_config_watch {
	struct smartio_ctx *ctx;
	struct smartio_monitor *monitor;
	struct udev_monitor *uevents;
	int fd;
	bool behind;		/* Events may have been missed. */
};

/* What one batch of events calls for. */
struct news {
	bool host;		/* A module or an NTB has appeared. */
	bool devices;		/* The [lend] sections must find their devices again. */
	struct smartio_ctx failure;
	int err;
};

static bool add_source(int epoll, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };

	return !epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
}

/* The kernel's own events, so that this works without a udev daemon. */
static int open_sources(struct smartio_config_watch *watch)
{
	int err = smartio_monitor_new(watch->ctx, &watch->monitor);

	if (err)
		return err;
	watch->fd = epoll_create1(EPOLL_CLOEXEC);
	watch->uevents = udev_monitor_new_from_netlink(NULL, "kernel");
	if (watch->fd >= 0 && watch->uevents &&
	    udev_monitor_filter_add_match_subsystem_devtype(watch->uevents, "pci", NULL) >= 0 &&
	    udev_monitor_filter_add_match_subsystem_devtype(watch->uevents, "ntb", NULL) >= 0 &&
	    udev_monitor_enable_receiving(watch->uevents) >= 0 &&
	    add_source(watch->fd, udev_monitor_get_fd(watch->uevents)) &&
	    add_source(watch->fd, smartio_monitor_get_fd(watch->monitor)))
		return 0;
	return sio_fail(watch->ctx, -EIO, "cannot listen for new devices: %s", strerror(errno));
}

int smartio_config_watch_new(struct smartio_ctx *ctx, struct smartio_config_watch **watch)
{
	struct smartio_config_watch *new = malloc(sizeof(*new));
	int err;

	if (!new)
		return sio_no_memory(ctx);
	*new = (struct smartio_config_watch){ .ctx = ctx, .fd = -1, .behind = true };
	err = open_sources(new);
	if (err)
		smartio_config_watch_free(new);
	else
		*watch = new;
	return err;
}

void smartio_config_watch_free(struct smartio_config_watch *watch)
{
	if (!watch)
		return;
	smartio_monitor_free(watch->monitor);
	udev_monitor_unref(watch->uevents);
	if (watch->fd >= 0)
		close(watch->fd);
	free(watch);
}

int smartio_config_watch_get_fd(const struct smartio_config_watch *watch)
{
	return watch->fd;
}

/* Keeps the first error. The rest of the update still happens. */
static void note(struct news *news, const struct smartio_ctx *ctx, int err)
{
	if (err < 0 && !news->err)
		news->err = sio_fail(&news->failure, err, "%s", ctx->error);
}

/* A loan that was lost, unlike one that was reclaimed, comes back reserved. */
static void take_device_event(struct smartio_config_section *section,
			      const struct smartio_device *device, bool gone)
{
	enum smartio_device_state state = smartio_device_get_state(device);

	section->wanted |= gone || (section->lost && smartio_device_get_reserved(device));
	if (state != SMARTIO_DEVICE_BUSY)
		section->lost = state == SMARTIO_DEVICE_LOST;
}

static void take_event(struct smartio_config_watch *watch, struct smartio_config *config,
		       const struct smartio_event *event, struct news *news)
{
	const struct smartio_device *device = smartio_event_get_device(event);
	const struct smartio_offer *offer = smartio_event_get_offer(event);
	const struct smartio_link *link = smartio_event_get_link(event);
	bool gone = smartio_event_get_type(event) == SMARTIO_EVENT_REMOVE;

	watch->behind |= smartio_event_get_type(event) == SMARTIO_EVENT_LOST;

	/* No list will show how this offer ended. */
	if (offer && gone)
		note(news, watch->ctx, sio_record_offer(watch->ctx, offer));

	/* A link's return counts as well as its loss, which is announced before the loans end. */
	for_each_section(section, config, KIND_BORROW) {
		if (link && sio_borrows_from(section, smartio_link_get_node(link)))
			section->wanted = true;
		if (device && sio_borrows(section, device))
			take_device_event(section, device, gone);
	}
}

static void take_uevent(struct smartio_config_watch *watch, struct smartio_config *config,
			struct udev_device *uevent, struct news *news)
{
	const char *action = udev_device_get_action(uevent);
	const char *address = udev_device_get_sysname(uevent);
	const char *subsystem = udev_device_get_subsystem(uevent);
	bool added = action && !strcmp(action, "add");

	if (!address || !subsystem || (!added && (!action || strcmp(action, "remove") != 0)))
		return;
	if (!strcmp(subsystem, "ntb")) {
		news->host |= added;
		return;
	}
	if (!added) {
		for_each_section(section, config, KIND_LEND)
			if (!strcmp(section->device.address, address))
				section->device = (struct identity){};
		news->devices = true;
	} else if (sio_is_candidate(config, address)) {
		sio_find_devices(watch->ctx, config);
		sio_let_driver_bind(config, address);
	}
}

static void take_news(struct smartio_config_watch *watch, struct smartio_config *config,
		      struct news *news)
{
	struct smartio_event *event;
	struct udev_device *uevent;
	int ret;

	while ((ret = smartio_monitor_read(watch->monitor, &event)) > 0) {
		take_event(watch, config, event, news);
		smartio_event_free(event);
	}
	note(news, watch->ctx, ret);

	/* First, because a crash of this host would lose whatever is not yet written. */
	note(news, watch->ctx, sio_record_offers(watch->ctx));

	while ((uevent = udev_monitor_receive_device(watch->uevents))) {
		take_uevent(watch, config, uevent, news);
		udev_device_unref(uevent);
	}
	if (errno == ENOBUFS || watch->behind) {
		news->host = true;
		news->devices = true;
		for_each_section(section, config, KIND_BORROW)
			section->wanted |= section->state == SMARTIO_CONFIG_DONE ||
					   section->state == SMARTIO_CONFIG_WAITING;
	}
	watch->behind = false;
}

static int update_host(struct run *run)
{
	int err = sio_check_node(run);

	if (!err)
		err = sio_check_ntbs(run);
	if (!err)
		err = sio_set_up_node(run);
	if (!err)
		err = sio_bind_ntbs(run);
	return sio_finish_run(run, err);
}

int smartio_config_watch_update(struct smartio_config_watch *watch, struct smartio_config *config)
{
	struct run run = { .ctx = watch->ctx, .config = config, .update = true };
	int lock = sio_lock_config(watch->ctx);
	struct news news = {};

	if (lock < 0)
		return lock;
	take_news(watch, config, &news);
	if (news.host)
		note(&news, watch->ctx, update_host(&run));
	if (news.devices)
		sio_find_devices(watch->ctx, config);
	sio_lend_all(&run);
	sio_begin_erasures(&run);
	close(lock);

	sio_report_ntbs(config);
	sio_borrow_all(&run);
	return news.err ? sio_fail(watch->ctx, news.err, "%s", news.failure.error) : 0;
}
