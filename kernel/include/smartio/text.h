/* SPDX-License-Identifier: GPL-2.0 */
/* Text that is meant for the operator. */
#ifndef SMARTIO_TEXT_H
#define SMARTIO_TEXT_H

#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/types.h>

/*
 * Take text from a peer, which need not be terminated, and leave only printable
 * ASCII: it ends up in logs and on terminals.
 */
static inline void smartio_copy_text(char *to, size_t to_size,
				     const char *from, size_t from_size)
{
	size_t i;

	for (i = 0; i < to_size - 1 && i < from_size && from[i]; i++)
		to[i] = from[i] >= ' ' && from[i] <= '~' ? from[i] : '?';
	to[i] = '\0';
}

struct smartio_size_text {
	char text[24];
};

static inline struct smartio_size_text __smartio_size(u64 bytes)
{
	static const char * const units[] = { "bytes", "KiB", "MiB", "GiB" };
	struct smartio_size_text size;
	unsigned int unit = 0;

	/* Exact, or else rounded down by less than a hundredth. */
	while (unit < ARRAY_SIZE(units) - 1 && bytes &&
	       (!(bytes & 1023) || bytes > 100 * 1024)) {
		bytes >>= 10;
		unit++;
	}
	snprintf(size.text, sizeof(size.text), "%llu %s", bytes, units[unit]);
	return size;
}

/* A string such as "16 MiB" that lasts until the end of the statement. */
#define smartio_size(bytes) (__smartio_size(bytes).text)

#endif /* SMARTIO_TEXT_H */
