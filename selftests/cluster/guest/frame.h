/* SPDX-License-Identifier: GPL-2.0 */
/* The frames that harness/frames.py describes, for the agent and for exec.c. */
#ifndef FRAME_H
#define FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum frame_type {
	FRAME_ALIVE,
	FRAME_RUN,
	FRAME_RUN_TTY,
	FRAME_STDIN,
	FRAME_STDIN_TAKEN,
	FRAME_STDOUT,
	FRAME_STDERR,
	FRAME_EXIT,
	FRAME_HANG_UP,
	FRAME_PAUSE,
	FRAME_RESUME,
	FRAME_RESIZE,
	FRAME_STATUS,
	FRAME_ERROR,
};

/* Holds the longest command line that Linux takes. */
#define FRAME_MAX	(132 * 1024)
#define FRAME_STDIN_MAX	4096

struct frame_header {
	uint32_t type;
	uint32_t boot;
	uint32_t job;
};

/* A NUL follows the data. */
typedef void frame_handler(const struct frame_header *header, const char *data, size_t size);

size_t frame_encode(const struct frame_header *header, const void *data, size_t size,
		    const uint8_t **encoded);
void frame_decode(const uint8_t *bytes, size_t count, frame_handler *handle);

#endif
