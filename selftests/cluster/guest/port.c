// SPDX-License-Identifier: GPL-2.0
/* Frames to and from the host, over a virtio serial port. */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "agent.h"

#define END		0xc0
#define ESCAPE		0xdb
#define ESCAPED_END	0xdc
#define ESCAPED_ESCAPE	0xdd
/* Holds the longest command line that Linux takes. */
#define MAX_FRAME	(132 * 1024)
#define RETRY_US	10000

struct header {
	uint32_t type;
	uint32_t boot;
	uint32_t job;
};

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

static uint8_t *escape(uint8_t *out, const uint8_t *in, size_t size)
{
	for (; size--; in++) {
		if (*in == END || *in == ESCAPE) {
			*out++ = ESCAPE;
			*out++ = *in == END ? ESCAPED_END : ESCAPED_ESCAPE;
		} else {
			*out++ = *in;
		}
	}
	return out;
}

void port_send(enum frame_type type, uint32_t job, const void *data,
	       size_t size)
{
	static uint8_t frame[MAX_FRAME];
	struct header header = { type, boot, job };
	uint8_t bytes[sizeof(header)];
	uint8_t *next = frame, *end = frame;

	memcpy(bytes, &header, sizeof(header));
	*end++ = END;
	end = escape(end, bytes, sizeof(bytes));
	end = escape(end, data, size);
	*end++ = END;
	while (next < end) {
		ssize_t sent = write(port, next, end - next);

		if (sent > 0)
			next += sent;
		else
			usleep(RETRY_US);
	}
}

static void dispatch(char *frame, size_t size)
{
	struct header header;

	if (size < sizeof(header))
		return;
	memcpy(&header, frame, sizeof(header));
	frame[size] = '\0';
	/* What was sent to an earlier boot must not run in this one. */
	if (header.boot == boot)
		jobs_handle(header.type, header.job, frame + sizeof(header),
			    size - sizeof(header));
}

void port_receive(void)
{
	static char frame[MAX_FRAME + 1];
	static bool escaped;
	static size_t size;
	uint8_t bytes[4096];
	ssize_t got = read(port, bytes, sizeof(bytes));

	/* Until the host's end is announced, the port reads as empty. */
	if (got <= 0)
		usleep(RETRY_US);
	for (ssize_t i = 0; i < got; i++) {
		uint8_t byte = bytes[i];

		if (byte == END) {
			dispatch(frame, size);
			size = 0;
		} else if (byte != ESCAPE && size < MAX_FRAME) {
			if (escaped)
				byte = byte == ESCAPED_END ? END : ESCAPE;
			frame[size++] = (char)byte;
		}
		escaped = bytes[i] == ESCAPE;
	}
}
