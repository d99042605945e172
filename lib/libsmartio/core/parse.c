// SPDX-License-Identifier: LGPL-2.1-or-later
/* Addresses and sizes, as people write them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/internal.h"

#define SIZE_WORD	32

/* Consumes up to @digits hex digits and @end. scanf would take signs, spaces and 0x too. */
static bool scan_field(const char **text, size_t digits, char end, unsigned long *value)
{
	size_t length = strspn(*text, "0123456789abcdefABCDEF");

	if (!length || length > digits || (*text)[length] != end)
		return false;
	*value = strtoul(*text, NULL, 16);
	*text += length + 1;
	return true;
}

bool sio_scan_address(const char *text, char address[SMARTIO_ADDRESS_SIZE])
{
	unsigned long domain = 0, bus, slot, function;

	if (strchr(text, ':') != strrchr(text, ':') && !scan_field(&text, 8, ':', &domain))
		return false;
	if (!scan_field(&text, 2, ':', &bus) || !scan_field(&text, 2, '.', &slot) ||
	    !scan_field(&text, 1, '\0', &function) || slot > 0x1f || function > 7)
		return false;
	snprintf(address, SMARTIO_ADDRESS_SIZE, "%04lx:%02lx:%02lx.%lx",
		 domain, bus, slot, function);
	return true;
}

int smartio_parse_address(struct smartio_ctx *ctx, const char *text,
			  char address[SMARTIO_ADDRESS_SIZE])
{
	if (sio_scan_address(text, address))
		return 0;
	return sio_fail(ctx, -EINVAL,
			"%s: not a PCI address; write it as lspci does, such as 0000:03:00.0",
			text);
}

int smartio_parse_remote(struct smartio_ctx *ctx, const char *text,
			 char node[SMARTIO_NODE_SIZE], char address[SMARTIO_ADDRESS_SIZE])
{
	const char *slash = strrchr(text, '/');

	if (!slash || slash == text || !sio_scan_address(slash + 1, address))
		return sio_fail(ctx, -EINVAL,
				"%s: not a node and a PCI address; write NODE/ADDRESS, such as node0/03:00.0",
				text);
	if (slash - text >= SMARTIO_NODE_SIZE)
		return sio_fail(ctx, -EINVAL,
				"%s: a node's name has at most %d bytes; see smartio-borrow links",
				text, SMARTIO_NODE_SIZE - 1);
	snprintf(node, SMARTIO_NODE_SIZE, "%.*s", (int)(slash - text), text);
	return 0;
}

/* The power of two that a unit stands for, or -1. */
static int unit_shift(const char *unit)
{
	static const char * const units[][2] = {
		{ "", "" }, { "K", "KiB" }, { "M", "MiB" }, { "G", "GiB" }, { "T", "TiB" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (!strcasecmp(unit, units[i][0]) || !strcasecmp(unit, units[i][1]))
			return (int)i * 10;
	return -1;
}

int smartio_parse_size(struct smartio_ctx *ctx, const char *text, uint64_t *size)
{
	size_t digits = strspn(text, "0123456789");
	int shift = unit_shift(text + digits);
	uint64_t count;

	if (!digits || shift < 0)
		return sio_fail(ctx, -EINVAL,
				"%s: not a size; write a whole number and K, M or G, such as 256M",
				text);
	errno = 0;
	count = strtoull(text, NULL, 10);
	if (errno || count > UINT64_MAX >> shift)
		return sio_fail(ctx, -EINVAL, "%s: not a size that fits in 64 bits; give less",
				text);
	*size = count << shift;
	return 0;
}

bool sio_is_bar_size(uint64_t size)
{
	return size >= 1 << 20 && !(size & (size - 1));
}

/* Takes one BAR=SIZE from @text. Blanks may stand between its parts. */
static bool scan_bar_size(const char **text, unsigned int *bar, char size[SIZE_WORD])
{
	char number[2], digits[21], unit[4] = "";
	int length = 0;

	if (sscanf(*text, " %1[0-5] = %20[0-9] %n", number, digits, &length) != 2)
		return false;
	*text += length;
	if (sscanf(*text, "%3[A-Za-z] %n", unit, &length) == 1)
		*text += length;
	*bar = *number - '0';
	snprintf(size, SIZE_WORD, "%s%s", digits, unit);
	return !**text || strchr(",012345", **text);
}

int smartio_parse_bar_sizes(struct smartio_ctx *ctx, const char *text, uint64_t sizes[SMARTIO_BARS])
{
	const char *next = text;
	char size[SIZE_WORD];
	unsigned int bar;
	bool more;

	memset(sizes, 0, SMARTIO_BARS * sizeof(*sizes));
	do {
		if (!scan_bar_size(&next, &bar, size))
			return sio_fail(ctx, -EINVAL,
					"'%s': not BAR=SIZE; give a BAR from 0 to 5 and its size, such as 2=8G, with commas between several",
					text);
		if (sizes[bar])
			return sio_fail(ctx, -EINVAL, "'%s': BAR %u is named twice; remove one",
					text, bar);
		if (smartio_parse_size(ctx, size, &sizes[bar]))
			return -EINVAL;
		if (!sio_is_bar_size(sizes[bar]))
			return sio_fail(ctx, -EINVAL,
					"%s: not a BAR's size; give a power of two from 1M up, such as 8G",
					size);
		more = *next;
		next += *next == ',';
	} while (more);
	return 0;
}

int smartio_parse_timeout(struct smartio_ctx *ctx, const char *text, uint32_t *seconds)
{
	unsigned long number = strtoul(text, NULL, 10);

	if (!*text || text[strspn(text, "0123456789")] || number > SMARTIO_RECONNECT_TIMEOUT_MAX)
		return sio_fail(ctx, -EINVAL,
				"'%s': not a time-out; give 0 to %u seconds, in digits alone", text,
				SMARTIO_RECONNECT_TIMEOUT_MAX);
	*seconds = number;
	return 0;
}
