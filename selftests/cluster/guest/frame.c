// SPDX-License-Identifier: GPL-2.0
/* Each program has one stream in each direction, so the buffers are static. */
#include <string.h>

#include "frame.h"

#define END		0xc0
#define ESCAPE		0xdb
#define ESCAPED_END	0xdc
#define ESCAPED_ESCAPE	0xdd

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

/* Returns the length of @encoded, which lasts until the next call. */
size_t frame_encode(const struct frame_header *header, const void *data, size_t size,
		    const uint8_t **encoded)
{
	static uint8_t frame[2 * FRAME_MAX];
	uint8_t bytes[sizeof(*header)];
	uint8_t *end = frame;

	memcpy(bytes, header, sizeof(bytes));
	*end++ = END;
	end = escape(end, bytes, sizeof(bytes));
	end = escape(end, data, size);
	*end++ = END;
	*encoded = frame;
	return end - frame;
}

static void dispatch(char *frame, size_t size, frame_handler *handle)
{
	struct frame_header header;

	if (size < sizeof(header))
		return;
	memcpy(&header, frame, sizeof(header));
	frame[size] = '\0';
	handle(&header, frame + sizeof(header), size - sizeof(header));
}

void frame_decode(const uint8_t *bytes, size_t count, frame_handler *handle)
{
	static char frame[FRAME_MAX + 1];
	static bool escaped;
	static size_t size;

	for (size_t i = 0; i < count; i++) {
		uint8_t byte = bytes[i];

		if (byte == END) {
			dispatch(frame, size, handle);
			size = 0;
		} else if (byte != ESCAPE && size < sizeof(frame) - 1) {
			if (escaped)
				byte = byte == ESCAPED_END ? END : ESCAPE;
			frame[size++] = (char)byte;
		}
		escaped = bytes[i] == ESCAPE;
	}
}
