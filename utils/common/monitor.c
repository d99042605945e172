// SPDX-License-Identifier: GPL-2.0
/* smartio-borrow monitor: one line for each event. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/describe.h"
#include "common/monitor.h"
#include "common/output.h"

static const char *type_name(const struct smartio_event *event)
{
	switch (smartio_event_get_type(event)) {
	case SMARTIO_EVENT_CHANGE:
		return "change";
	case SMARTIO_EVENT_REMOVE:
		return "remove";
	case SMARTIO_EVENT_LOST:
		return "missed";
	}
	return "unknown";
}

/* Returns the key that identifies the event's subject, or NULL if it has none. */
static const char *describe_subject(struct json_object *object, struct smartio_ctx *ctx,
				    const struct smartio_event *event)
{
	if (smartio_event_get_link(event)) {
		describe_text(object, "object", "link");
		describe_link(object, smartio_event_get_link(event));
		return "ntb";
	}
	if (smartio_event_get_offer(event)) {
		describe_text(object, "object", "offer");
		describe_offer(object, ctx, smartio_event_get_offer(event));
		return "address";
	}
	if (smartio_event_get_device(event)) {
		describe_text(object, "object", "device");
		describe_device(object, ctx, smartio_event_get_device(event));
		return "device";
	}
	describe_text(object, "object", NULL);
	return NULL;
}

static void print_word(struct json_object *object, const char *key)
{
	putchar(' ');
	output_text(stdout, json_object_get_string(json_object_object_get(object, key)));
}

static void print_event(struct smartio_ctx *ctx, const struct smartio_event *event, bool json)
{
	static const char * const link_fields[] = { "state", "port", "node", "reason", NULL };
	static const char * const fields[] = {
		"state", "local_address", "holder", "borrowers", "reason", NULL
	};
	struct json_object *object = need(json_object_new_object());
	const char *key;

	describe_text(object, "event", type_name(event));
	key = describe_subject(object, ctx, event);
	if (json) {
		output_json(object, true);
	} else if (key) {
		printf("%s", type_name(event));
		print_word(object, "object");
		print_word(object, key);
		output_fields(object, smartio_event_get_link(event) ? link_fields : fields);
		putchar('\n');
	} else {
		printf("%s events: some may have been lost; list again to catch up\n",
		       type_name(event));
	}
	json_object_put(object);
}

static int follow(const struct cli_call *call, struct smartio_monitor *monitor, bool json)
{
	struct pollfd input = { .fd = smartio_monitor_get_fd(monitor), .events = POLLIN };

	for (;;) {
		struct smartio_event *event;
		int ret = smartio_monitor_read(monitor, &event);

		if (ret < 0)
			return cli_result(call, ret);
		if (ret) {
			print_event(call->ctx, event, json);
			smartio_event_free(event);
		}
		if (fflush(stdout) || (!ret && TEMP_FAILURE_RETRY(poll(&input, 1, -1)) < 0))
			return cli_error(EXIT_FAILURE, "cannot pass events on: %s",
					 strerror(errno));
	}
}

int monitor_events(const struct cli_call *call, bool json)
{
	struct smartio_monitor *monitor;
	int status = cli_result(call, smartio_monitor_new(call->ctx, &monitor));

	if (status)
		return status;
	status = follow(call, monitor, json);
	smartio_monitor_free(monitor);
	return status;
}

int monitor_await(struct smartio_monitor *monitor, int timeout_ms)
{
	struct pollfd fd = { .fd = smartio_monitor_get_fd(monitor), .events = POLLIN };
	struct smartio_event *event;
	int ret;

	poll(&fd, 1, timeout_ms);
	while ((ret = smartio_monitor_read(monitor, &event)) > 0)
		smartio_event_free(event);
	return ret;
}
