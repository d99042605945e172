// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Reservations, kept across restarts of the lender. The file has a line for
 * each function: its ID, its address, the node, and its serial number if it has
 * one, with tabs between. Later releases may add fields. The lock of
 * sio_lock_config() covers it. The last two functions take that themselves.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/config.h"

#define RESERVATIONS	STATE_FOLDER "/reservations"
#define NEXT_VERSION	RESERVATIONS ".new"

struct reservation {
	struct identity device;
	char node[SMARTIO_NODE_SIZE];
};

struct book {
	struct reservation *entries;
	size_t count;
};

static struct reservation *append(struct book *book)
{
	struct reservation *all = reallocarray(book->entries, book->count + 1, sizeof(*all));

	if (!all)
		return NULL;
	book->entries = all;
	return &all[book->count++];
}

static bool parse_entry(char *line, struct reservation *entry)
{
	const char *id = strsep(&line, "\t"), *address = strsep(&line, "\t");
	const char *node = strsep(&line, "\t"), *serial = strsep(&line, "\t\n");

	return line && strlen(id) == ID_SIZE - 1 && sio_copy(entry->device.id, ID_SIZE, id) &&
	       sio_scan_address(address, entry->device.address) && *node &&
	       sio_copy(entry->node, sizeof(entry->node), node) &&
	       sio_copy(entry->device.serial, SERIAL_SIZE, serial);
}

static int file_error(struct smartio_ctx *ctx, const char *verb)
{
	return sio_fail(ctx, -EIO, "cannot %s " RESERVATIONS " (%s); check its file system", verb,
			strerror(errno));
}

/* A file that cannot be understood is an error: it may hold any device's reservation. */
static int load(struct smartio_ctx *ctx, struct book *book)
{
	FILE *file = fopen(RESERVATIONS, "re");
	char *line = NULL;
	size_t size = 0;
	int err = 0;

	if (!file)
		return errno == ENOENT ? 0 : file_error(ctx, "read");
	while (!err && getline(&line, &size, file) > 0) {
		struct reservation *entry = append(book);

		if (!entry)
			err = sio_no_memory(ctx);
		else if (!parse_entry(line, entry))
			err = sio_fail(ctx, -EBADMSG,
				       RESERVATIONS ":%zu: damaged; make sure who has each device, then remove that line",
				       book->count);
	}
	if (!err && ferror(file))
		err = file_error(ctx, "read");
	free(line);
	fclose(file);
	return err;
}

static int store(struct smartio_ctx *ctx, const struct book *book)
{
	FILE *file;
	bool done;

	if (!mkdir(STATE_FOLDER, 0755))
		sio_sync_folder(STATE_FOLDER "/..");
	file = fopen(NEXT_VERSION, "we");
	if (!file)
		return file_error(ctx, "write");
	for (size_t i = 0; i < book->count; i++) {
		const struct reservation *entry = &book->entries[i];

		fprintf(file, "%s\t%s\t%s\t%s\n", entry->device.id, entry->device.address,
			entry->node, entry->device.serial);
	}
	done = !fflush(file) && !ferror(file) && !fsync(fileno(file));
	if (fclose(file) || !done || rename(NEXT_VERSION, RESERVATIONS) ||
	    !sio_sync_folder(STATE_FOLDER))
		return file_error(ctx, "write");
	return 0;
}

/* One card's functions share a serial number. What shifts is the bus, not what follows it. */
static bool is_same(const struct identity *a, const struct identity *b)
{
	if (strcmp(a->id, b->id) != 0)
		return false;
	if (!*a->serial || !*b->serial)
		return !strcmp(a->address, b->address);
	return !strcmp(a->serial, b->serial) &&
	       !strcmp(strrchr(a->address, ':'), strrchr(b->address, ':'));
}

static struct reservation *find(const struct book *book, const struct identity *device)
{
	for (size_t i = 0; i < book->count; i++)
		if (is_same(&book->entries[i].device, device))
			return &book->entries[i];
	return NULL;
}

/* @node is empty if the device is not reserved. */
int sio_reserved_for(struct smartio_ctx *ctx, const struct identity *identity,
		     char node[SMARTIO_NODE_SIZE])
{
	struct book book = {};
	int err = load(ctx, &book);
	const struct reservation *entry = err ? NULL : find(&book, identity);

	sio_copy(node, SMARTIO_NODE_SIZE, entry ? entry->node : NULL);
	free(book.entries);
	return err;
}

static int amend(struct smartio_ctx *ctx, struct book *book, const struct reservation *new)
{
	struct reservation *entry = find(book, &new->device);

	if (!entry && !*new->node)
		return 0;
	if (entry && !strcmp(entry->node, new->node) &&
	    !strcmp(entry->device.address, new->device.address))
		return 0;
	if (!entry)
		entry = append(book);
	if (!entry)
		return sio_no_memory(ctx);
	*entry = *new->node ? *new : book->entries[--book->count];
	return store(ctx, book);
}

/* Writes only when there is news. */
static int record(struct smartio_ctx *ctx, const struct reservation *new)
{
	struct book book = {};
	int err = load(ctx, &book);

	if (!err)
		err = amend(ctx, &book, new);
	free(book.entries);
	return err;
}

int sio_record_offer(struct smartio_ctx *ctx, const struct smartio_offer *offer)
{
	struct reservation new = {};

	sio_identify_offer(offer, &new.device);
	sio_copy(new.node, sizeof(new.node), smartio_offer_get_reserved_for(offer));
	return record(ctx, &new);
}

/* A device that is not on offer keeps its record, for when it comes back. */
int sio_record_offers(struct smartio_ctx *ctx)
{
	struct smartio_list *offers;
	int err = smartio_list_offers(ctx, &offers);

	if (err)
		return err == -ENOPKG ? 0 : err;
	for (size_t i = 0; !err && i < smartio_list_get_count(offers); i++)
		err = sio_record_offer(ctx, smartio_list_get_offer(offers, i));
	smartio_list_free(offers);
	return err;
}

int smartio_config_record(struct smartio_ctx *ctx)
{
	int err, lock = sio_lock_config(ctx);

	if (lock < 0)
		return lock;
	err = sio_record_offers(ctx);
	close(lock);
	return err;
}

/* The offer may have gone before the kernel's call of smartio_config_record() could see it. */
void sio_record_withdrawal(struct smartio_ctx *ctx, const struct group *group)
{
	struct smartio_ctx attempt = {};
	int lock = sio_lock_config(&attempt), err = lock < 0 ? lock : 0;

	for (size_t i = 0; !err && i < group->count; i++) {
		const struct function *function = &group->functions[i];
		struct reservation none = {};

		sio_copy(none.device.address, sizeof(none.device.address), function->address);
		sio_copy(none.device.serial, sizeof(none.device.serial), function->serial);
		sio_local_id(function->address, none.device.id);
		err = function->stays_reserved ? 0 : record(&attempt, &none);
	}
	if (lock >= 0)
		close(lock);
	if (err)
		sio_warn(ctx, "%s: it may still be recorded as reserved: %s",
			 group->functions[0].address, attempt.error);
}
