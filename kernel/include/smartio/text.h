/* SPDX-License-Identifier: GPL-2.0 */
/* Text that is meant for the operator. */
#ifndef SMARTIO_TEXT_H
#define SMARTIO_TEXT_H

#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/types.h>

/* The cause of a failure and its remedy, filled in where the failure is seen. */
struct smartio_error {
	char text[256];
};

/* Describe a failure and evaluate to @code. */
#define smartio_fail(error, code, ...) \
	(snprintf((error)->text, sizeof_field(struct smartio_error, text), \
		  __VA_ARGS__), (code))

/* A command's result when it is done, but the operator should know something. */
#define SMARTIO_WARNED	1
#define smartio_warn(error, ...)	smartio_fail(error, SMARTIO_WARNED, __VA_ARGS__)

/* For failures that nobody described, such as a failed allocation. */
static inline const char *smartio_error_text(struct smartio_error *error, int code)
{
	if (!error->text[0])
		snprintf(error->text, sizeof(error->text),
			 code == -ENOMEM ? "out of memory (error %d)" : "error %d",
			 -code);
	return error->text;
}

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
