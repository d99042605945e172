// SPDX-License-Identifier: GPL-2.0
/*
 * Feed the parsers what a peer might send. The input is a series of messages:
 * a kind, a length, and that much of a body whose rest is zero.
 */
#include "unit.h"

#include <core/reason.h>
#include <link/parse.h>
#include <loan/description.h>

/* The kinds below these go to description_add() as types. */
enum { HELLO = WIRE_SETTLED + 1, REPLY, ERROR, RANGE, TEXT, TOGGLE_MEMORY, KINDS };

static bool is_printable(unsigned char c)
{
	return c >= 0x20 && c < 0x7f;
}

static void check_text(const char *to, size_t to_size, const char *from, size_t from_size,
		       const char *banned)
{
	size_t length = strnlen(to, to_size);

	EXPECT(length == min(strnlen(from, from_size), to_size - 1));
	for (size_t i = 0; i < length; i++) {
		EXPECT(is_printable(to[i]) && !strchr(banned, to[i]));
		if (is_printable(from[i]) && !strchr(banned, from[i]))
			EXPECT(to[i] == from[i]);
	}
}

static void try_hello(const struct wire_hello *hello)
{
	struct smartio_error error = {};
	char name[WIRE_NAME_SIZE];
	int err;

	memset(name, 0xff, sizeof(name));
	err = ntb_map_parse_hello(hello, "node", name, &error);
	check_text(name, sizeof(name), hello->name, sizeof(hello->name), "/, ");
	if (hello->version[1] == WIRE_VERSION && name[0] && strcmp(name, "node") != 0 &&
	    hello->page_order <= 4)
		EXPECT(!err);
	else
		EXPECT(err < 0 && smartio_reason(&error));
}

/* Whatever a peer gave as its reasons, they can be logged and shown. */
static void check_wording(const struct smartio_error *error, size_t size)
{
	struct smartio_words logged = smartio_words(error);
	char *shown = malloc(size);

	EXPECT(shown);
	sio_word_error(error, shown, size);
	check_text(shown, size, shown, size, "");
	check_text(logged.text, sizeof(logged.text), logged.text, sizeof(logged.text), "");
	free(shown);
}

static void try_reply(const struct wire_reply *reply)
{
	u32 status = le32toh(reply->status);
	struct smartio_error error;
	struct wire_reply again;
	int err;

	memset(&error, 0xff, sizeof(error));
	err = ntb_map_parse_reply(reply, &error);
	EXPECT(status == WIRE_OK ? !err : err < 0);
	/* A client that passed this one on would drop an innocent peer. */
	EXPECT(err != -EPROTO);
	check_wording(&error, 2 + (status >> 8) % 512);
	if (err) {
		err = smartio_wrap(&error, err, NEEDS_IOMMU, error.values);
		check_wording(&error, 1024);
	}

	ntb_map_build_reply(&again, err, &error);
	EXPECT(le32toh(again.status) == (status < WIRE_STATUS_COUNT ? status : WIRE_FAILED));
}

static void try_error(const u8 *body)
{
	struct smartio_error error = {};
	struct wire_reply reply;
	int err = -body[0];

	memset(&reply, 0xff, sizeof(reply));
	ntb_map_build_reply(&reply, err, &error);
	EXPECT(le32toh(reply.status) < WIRE_STATUS_COUNT);
	EXPECT(!reply.status == !err);
	EXPECT(!smartio_reason(&reply.error) == !err);
	/* That would be the sender's stack. */
	EXPECT(!memchr(reply.error.values, 0xff, sizeof(reply.error.values)));
}

static void try_range(const __le64 *words)
{
	u64 offset = le64toh(words[0]), size = le64toh(words[1]), window = le64toh(words[2]), end;
	bool inside = !__builtin_add_overflow(offset, size, &end) && end <= window;
	bool pages = size && offset % 4096 == 0 && size % 4096 == 0;

	EXPECT(ntb_map_range_is_valid(offset, size, window) ==
	       (inside && pages && offset >= SMARTIO_CONTROL_SIZE));
}

/* Buffers of the exact size, for ASan to guard. */
static void try_text(const u8 *body)
{
	size_t to_size = body[0] + 1, from_size = body[1] % (WIRE_BODY_SIZE - 2) + 1;
	char *to = malloc(to_size), *from = malloc(from_size);

	EXPECT(to && from);
	memset(to, 0xff, to_size);
	memcpy(from, body + 2, from_size);
	smartio_copy_text(to, to_size, from, from_size);
	check_text(to, to_size, from, from_size, "");
	free(to);
	free(from);
}

static void check_function(const struct described_function *function)
{
	for (unsigned int i = 0; i < WIRE_BARS; i++) {
		const struct described_bar *bar = &function->bars[i];

		if (!bar->size)
			continue;
		EXPECT(bar->size >= 16 && !(bar->size & (bar->size - 1)));
		EXPECT(bar->bus_addr % bar->size == 0 && bar->window_offset % bar->size == 0);
	}
	if (function->probe_bar != WIRE_NO_PROBE) {
		EXPECT(function->probe_bar < WIRE_BARS && function->probe_offset % 4 == 0);
		EXPECT(function->probe_offset + 4ULL <= function->bars[function->probe_bar].size);
	}
	EXPECT(function->unmask_signal < WIRE_SIGNALS || function->unmask_signal == WIRE_NO_SIGNAL);

	/* The header type is zero, and neither a write nor the lender can change that. */
	EXPECT(!(function->image[3] & 0x7f0000));
	EXPECT(!(function->writable[3] & 0x7f0000));
	EXPECT(!test_bit(3, function->live));
}

static void check_description(const struct description *description)
{
	unsigned int count = description->function_count;

	EXPECT(count <= description->expected && description->expected <= WIRE_FUNCTIONS_MAX);
	EXPECT(description_is_complete(description) == (count && count == description->expected));
	EXPECT(shim_allocations == count);
	EXPECT(description->msi_device_addr % WIRE_MSI_WINDOW_SIZE == 0);
	EXPECT(description->window_device_addr % WIRE_GRANULE == 0);
	EXPECT(description->window_device_addr < 1ULL << 63);

	for (int i = 0; i < (int)count; i++) {
		check_function(description->functions[i]);
		EXPECT(description_find(description, description->functions[i]->devfn) == i);
	}

	EXPECT(description->hole_count <= WIRE_HOLES_MAX);
	for (unsigned int i = 0; i < description->hole_count; i++) {
		const struct described_hole *range = &description->holes[i];

		EXPECT(range->size && range->device_addr + range->size - 1 >= range->device_addr);
	}
}

static void check_config(const struct description *description, const struct wire_config *config)
{
	int number = description_find(description, config->devfn);
	const struct described_function *function;
	const struct wire_dword *last;
	unsigned int index;

	EXPECT(number >= 0 && config->count <= WIRE_CONFIG_BATCH);
	if (!config->count)
		return;

	/* The others may have been overwritten. */
	function = description->functions[number];
	last = &config->dwords[config->count - 1];
	index = le16toh(last->index);
	EXPECT(index < WIRE_CONFIG_DWORDS);
	EXPECT(function->image[index] == le32toh(last->value));
	EXPECT(function->writable[index] == le32toh(last->writable));
	EXPECT(test_bit(index, function->live) == (le16toh(last->flags) & WIRE_DWORD_LIVE));
}

static int try_description(struct description *description, u8 type, const void *body)
{
	struct description old = *description;
	int err = description_add(description, type, body);

	check_description(description);
	EXPECT(description->function_count == old.function_count + (!err && type == WIRE_FUNCTION));
	EXPECT(description->hole_count == old.hole_count + (!err && type == WIRE_HOLE));
	if (!err && type == WIRE_GRANT)
		EXPECT(!old.expected && description->expected);
	else
		EXPECT(description->expected == old.expected);
	if (!err && type == WIRE_CONFIG)
		check_config(description, body);
	return err;
}

/* Return whether it was a whole description, of which nothing was refused. */
static bool run(struct input input)
{
	struct description description = {};
	bool good = true;

	shim_out_of_memory = false;
	while (input.size) {
		u8 kind = take(&input, 1) % KINDS, length = take(&input, 1);
		__le64 words[WIRE_BODY_SIZE / 8] = {};
		void *body = words;

		for (unsigned int i = 0; i < length && i < WIRE_BODY_SIZE; i++)
			((u8 *)body)[i] = take(&input, 1);

		if (kind == HELLO)
			try_hello(body);
		else if (kind == REPLY)
			try_reply(body);
		else if (kind == ERROR)
			try_error(body);
		else if (kind == RANGE)
			try_range(body);
		else if (kind == TEXT)
			try_text(body);
		else if (kind == TOGGLE_MEMORY)
			shim_out_of_memory = !shim_out_of_memory;
		else if (try_description(&description, kind, body))
			good = false;
	}
	good = good && description_is_complete(&description);
	description_free(&description);
	EXPECT(!shim_allocations);
	return good;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	run((struct input){ data, size });
	return 0;
}

static void put_message(struct seed *seed, u8 kind, const void *body, size_t size)
{
	u8 bytes[WIRE_BODY_SIZE];

	memcpy(bytes, body, size);
	while (size && !bytes[size - 1])
		size--;
	put(seed, 1, kind);
	put(seed, 1, size);
	for (size_t i = 0; i < size; i++)
		put(seed, 1, bytes[i]);
}

static void put_function(struct seed *seed, u8 devfn, unsigned int order)
{
	__le64 size = htole64(1ULL << order);
	struct wire_function function = {
		.devfn = devfn,
		.unmask_signal = htole16(devfn % 2 ? WIRE_NO_SIGNAL : WIRE_SIGNALS - 1),
		.probe_bar = order % 3 ? 0 : WIRE_NO_PROBE,
		.probe_offset = htole32(order < 32 ? (1U << order) - 4 : 0),
		.bars[0] = { size, size, size },
	};
	struct wire_config config = {
		.devfn = devfn,
		.count = devfn ? 2 : WIRE_CONFIG_BATCH,
		.dwords[0] = { htole16(3), 0, htole32(0x800000), htole32(0xffff) },
		.dwords[1] = { htole16(WIRE_CONFIG_DWORDS - 1), htole16(WIRE_DWORD_LIVE), 0, 0 },
	};

	put_message(seed, WIRE_FUNCTION, &function, sizeof(function));
	if (devfn < 2)
		put_message(seed, WIRE_CONFIG, &config, sizeof(config));
}

/* Each value is at its limit, so that a small mutation crosses it. */
static void put_loan(struct seed *seed, unsigned int count, unsigned int order)
{
	struct wire_grant grant = {
		.msi_device_addr = htole64(0xfff00000), .functions = count, .address_bits = 48,
		.path = WIRE_PATH_EMPTY,
	};
	struct wire_hole hole = {
		.device_addr = htole64(U64_MAX - 4095), .size = htole64(4096),
	};
	struct wire_config beyond = { .count = 1, .dwords[0].index = htole16(WIRE_CONFIG_DWORDS) };
	struct wire_config overfull = { .count = WIRE_CONFIG_BATCH + 1 };

	put_message(seed, WIRE_GRANT, &grant, sizeof(grant));
	for (unsigned int i = 0; i < count; i++) {
		put_function(seed, i, order);
		put_message(seed, WIRE_HOLE, &hole, sizeof(hole));
	}
	/* A parser that refused everything would keep every invariant. */
	EXPECT(run((struct input){ seed->data, seed->size }));

	/* These limits are too far from any small mutation. */
	put_message(seed, WIRE_CONFIG, &beyond, sizeof(beyond));
	put_message(seed, WIRE_CONFIG, &overfull, sizeof(overfull));
	if (count == WIRE_FUNCTIONS_MAX) {
		put_function(seed, count, order);
		put_message(seed, WIRE_HOLE, &hole, sizeof(hole));
	}
}

void make_seed(struct seed *seed, unsigned int number)
{
	struct wire_hello hello = { .version[1] = WIRE_VERSION, .name = "a/b, c\033" };
	u64 offset = SMARTIO_CONTROL_SIZE - (number & 16 ? SZ_4K : 0);
	u64 size = number & 8 ? -offset : SZ_1M - offset;
	__le64 range[] = { htole64(offset), htole64(size), htole64(SZ_1M) };
	struct wire_reply reply = {
		htole32(number / 8 + 2), { { htole16(number), htole16(2 * number) }, "busy\n" }
	};
	u8 text[WIRE_BODY_SIZE];

	memset(text, '~', sizeof(text));
	if (number & 8) {
		memset(hello.name, 'x', sizeof(hello.name));
		memset(reply.error.values, 'x', sizeof(reply.error.values));
	}

	if (number % 8 == 0) {
		put_message(seed, HELLO, &hello, sizeof(hello));
	} else if (number % 8 == 1) {
		put_message(seed, REPLY, &reply, sizeof(reply));
	} else if (number % 8 == 2) {
		put_message(seed, RANGE, range, sizeof(range));
	} else if (number % 8 == 3) {
		put_message(seed, number & 8 ? TEXT : ERROR, text, sizeof(text));
	} else if (number == 4) {
		put_loan(seed, WIRE_FUNCTIONS_MAX, 12);
	} else {
		put_loan(seed, 1 + number % 2, number % 64);
		if (number % 8 == 7)
			put_message(seed, TOGGLE_MEMORY, text, 0);
	}
}
