// SPDX-License-Identifier: GPL-2.0
/* Frames to and from the host, over a virtio serial port. */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <time.h>
#include <unistd.h>

#include "agent.h"

#define RETRY_US	10000

static int port;
static uint32_t boot;

int port_open(void)
{
	struct timespec now;
	glob_t found;

	/* Differs from the last boot's, and needs no entropy. */
	clock_gettime(CLOCK_REALTIME, &now);
	boot = (now.tv_sec << 20 ^ now.tv_nsec) | 1;

	while (glob("/dev/vport*", 0, NULL, &found))
		usleep(RETRY_US);
	port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
	if (port < 0)
		err(1, "%s", found.gl_pathv[0]);
	globfree(&found);
	return port;
}

void port_send(enum frame_type type, uint32_t job, const void *data,
	       size_t size)
{
	struct frame_header header = { type, boot, job };
	const uint8_t *next, *end;

	size = frame_encode(&header, data, size, &next);
	end = next + size;
	while (next < end) {
		ssize_t sent = write(port, next, end - next);

		if (sent > 0)
			next += sent;
		else
			usleep(RETRY_US);
	}
}

static void dispatch(const struct frame_header *header, const char *data, size_t size)
{
	/* What was sent to an earlier boot must not run in this one. */
	if (header->boot == boot)
		jobs_handle(header->type, header->job, data, size);
}

void port_receive(void)
{
	uint8_t bytes[4096];
	ssize_t got = read(port, bytes, sizeof(bytes));

	/* Until the host's end is announced, the port reads as empty. */
	if (got <= 0)
		usleep(RETRY_US);
	else
		frame_decode(bytes, got, dispatch);
}
