// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/output.h"
#include "config/show.h"
#include "config/watch.h"

struct service {
	const struct cli_call *call;
	const char *path;
	struct smartio_config *config;
	struct smartio_config_watch *watch;
	char **logged;		/* The latest line about each section. */
	size_t count;
	int signals;
};

/* One datagram, as sd_notify(3) describes it. libsystemd would only swell the initramfs. */
static void tell_systemd(const char *state)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("NOTIFY_SOCKET");
	size_t length = path ? strlen(path) : 0;
	int fd;

	if (!length || length >= sizeof(address.sun_path))
		return;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (*path == '@')
		*address.sun_path = '\0';
	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return;
	sendto(fd, state, strlen(state), 0, (struct sockaddr *)&address,
	       offsetof(struct sockaddr_un, sun_path) + length);
	close(fd);
}

static void log_changes(struct service *service)
{
	for (size_t i = 0; i < service->count; i++) {
		char *line = config_state_line(smartio_config_get_section(service->config, i));

		if (line && (!service->logged[i] || strcmp(line, service->logged[i]) != 0))
			puts(line);
		free(service->logged[i]);
		service->logged[i] = line;
	}
}

static void drop_config(struct service *service)
{
	while (service->count)
		free(service->logged[--service->count]);
	free(service->logged);
	smartio_config_free(service->config);
}

/* The old file stays in force unless the new one could be applied. */
static int load(struct service *service)
{
	struct smartio_config *config = NULL;
	int err = smartio_config_read(service->call->ctx, service->path, &config);

	if (!err)
		err = smartio_config_apply(service->call->ctx, config);
	if (err && err != -EREMOTE) {
		smartio_config_free(config);
		return cli_result(service->call, err);
	}
	drop_config(service);
	service->config = config;
	while (smartio_config_get_section(config, service->count))
		service->count++;
	service->logged = need(calloc(service->count + 1, sizeof(*service->logged)));
	log_changes(service);
	printf("%s is in force\n", smartio_config_get_path(config));
	return EXIT_SUCCESS;
}

static int serve(struct service *service)
{
	struct pollfd fds[] = {
		{ .fd = service->signals, .events = POLLIN },
		{ .fd = smartio_config_watch_get_fd(service->watch), .events = POLLIN },
	};
	struct signalfd_siginfo signal;

	for (;;) {
		cli_result(service->call,
			   smartio_config_watch_update(service->watch, service->config));
		log_changes(service);
		if (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) < 0)
			return cli_error(EXIT_FAILURE, "cannot wait for events: %s",
					 strerror(errno));
		if (read(service->signals, &signal, sizeof(signal)) != sizeof(signal))
			continue;

		/* A last update, so that the record of reservations misses nothing. */
		if (signal.ssi_signo != SIGHUP)
			return cli_result(service->call,
					  smartio_config_watch_update(service->watch,
								      service->config));
		if (load(service))
			cli_error(EXIT_FAILURE, "the earlier configuration stays in force");
	}
}

int config_watch(const struct cli_call *call, const char *path)
{
	struct service service = { .call = call, .path = path };
	sigset_t mask;
	int status;

	/* The log's reader may go; the reservations must still be recorded. */
	signal(SIGPIPE, SIG_IGN);
	setvbuf(stdout, NULL, _IOLBF, 0);
	sigemptyset(&mask);
	sigaddset(&mask, SIGHUP);
	sigaddset(&mask, SIGINT);
	sigaddset(&mask, SIGTERM);
	sigprocmask(SIG_BLOCK, &mask, NULL);
	service.signals = signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK);
	if (service.signals < 0)
		return cli_error(EXIT_FAILURE, "cannot wait for signals: %s", strerror(errno));

	status = load(&service);
	if (!status)
		status = cli_result(call, smartio_config_watch_new(call->ctx, &service.watch));
	if (!status) {
		tell_systemd("READY=1");
		status = serve(&service);
	}
	smartio_config_watch_free(service.watch);
	drop_config(&service);
	close(service.signals);
	return status;
}
