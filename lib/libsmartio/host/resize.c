// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Resizing a function's BARs for an offer, which the PCI core does while it has no driver.
 * A note keeps the former sizes, so that they outlast a killed command and a withdrawn offer.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/group.h"
#include "host/note.h"
#include "host/pci.h"
#include "host/resize.h"

#define FORMER	"bars"

/* The sizes that a BAR can have, each as its own bit. Zero if it is not resizable. */
uint64_t sio_bar_choices(const char *address, int bar)
{
	char text[32];

	sio_read(text, sizeof(text), PCI_DEVICES "/%s/resource%d_resize", address, bar);
	return strtoull(text, NULL, 16) << BAR_ORDER_MIN;
}

/* As --bar-size takes it. */
const char *sio_format_bar_size(char text[BAR_SIZE_TEXT], uint64_t size)
{
	int order = ffsll((long long)size) - 1 - BAR_ORDER_MIN;
	int unit = order < 20 ? order / 10 : 2;

	snprintf(text, BAR_SIZE_TEXT, "%llu%c", 1ULL << (order - 10 * unit), "MGT"[unit]);
	return text;
}

int sio_check_bar_sizes(struct smartio_ctx *ctx, const char *address,
			const uint64_t sizes[SMARTIO_BARS])
{
	char text[BAR_SIZE_TEXT], list[MESSAGE_SIZE / 2] = "";

	for (int bar = 0; bar < SMARTIO_BARS; bar++) {
		uint64_t choices = sio_bar_choices(address, bar);
		size_t length = 0;

		if (!sizes[bar] || sizes[bar] & choices)
			continue;
		if (!choices)
			return sio_fail(ctx, -EOPNOTSUPP,
					"its BAR %d is not resizable; lspci -vv shows which are", bar);
		for (; choices; choices &= choices - 1)
			length += snprintf(list + length, sizeof(list) - length, "%s%s",
					   length ? ", " : "",
					   sio_format_bar_size(text, choices & -choices));
		return sio_fail(ctx, -ERANGE, "its BAR %d cannot have %s; choose one of %s", bar,
				sio_format_bar_size(text, sizes[bar]), list);
	}
	return 0;
}

static int resize(struct smartio_ctx *ctx, const char *address, int bar, uint64_t size)
{
	char order[16], text[BAR_SIZE_TEXT];
	int err;

	/* An offer that was withdrawn to change its terms has left it bound. */
	sio_write(address, PCI_DRIVERS "/" LENDER_DRIVER "/unbind");
	snprintf(order, sizeof(order), "%d", ffsll((long long)size) - 1 - BAR_ORDER_MIN);
	err = sio_write(order, PCI_DEVICES "/%s/resource%d_resize", address, bar);
	if (!err)
		return 0;
	return sio_fail(ctx, err, "BAR %d of %s cannot be given %s (%s); %s", bar, address,
			sio_format_bar_size(text, size), strerror(-err),
			err == -ENOSPC ? "this host has no room for that" : "see dmesg");
}

/* The note has the logarithm of each BAR's size. Without one, the sizes are as they were. */
static bool read_former(const char *address, const struct bars *now, uint64_t former[SMARTIO_BARS])
{
	char note[NOTE_SIZE], *next = note;
	bool noted = sio_note_read(address, FORMER, note);

	for (int bar = 0; bar < SMARTIO_BARS; bar++) {
		unsigned long order = strtoul(next, &next, 10) % 64;

		former[bar] = order ? 1ULL << order : now->memory[bar];
	}
	return noted;
}

static void write_former(const char *address, const uint64_t former[SMARTIO_BARS])
{
	char note[NOTE_SIZE];
	size_t length = 0;

	for (int bar = 0; bar < SMARTIO_BARS; bar++)
		length += snprintf(note + length, sizeof(note) - length, "%d ",
				   former[bar] ? ffsll((long long)former[bar]) - 1 : 0);
	sio_note_write(address, FORMER, note);
}

/* A BAR whose size is 0, or every BAR if @sizes is NULL, gets its former one. */
int sio_resize_bars(struct smartio_ctx *ctx, const char *address,
		    const uint64_t sizes[SMARTIO_BARS])
{
	uint64_t former[SMARTIO_BARS], any = 0;
	struct bars now;
	int err = 0;

	for (int bar = 0; sizes && bar < SMARTIO_BARS; bar++)
		any |= sizes[bar];
	sio_pci_bars(address, &now);
	if (!read_former(address, &now, former) && !any)
		return 0;

	write_former(address, former);
	for (int bar = 0; !err && bar < SMARTIO_BARS; bar++) {
		uint64_t size = sizes && sizes[bar] ? sizes[bar] : former[bar];

		if (size != now.memory[bar])
			err = resize(ctx, address, bar, size);
	}
	if (!err && !any)
		sio_note_write(address, FORMER, "");
	return err;
}
