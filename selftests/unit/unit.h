/* SPDX-License-Identifier: GPL-2.0 */
/* What the unit tests and the fuzzers share. */
#ifndef UNIT_H
#define UNIT_H

#include "shim/shim.h"

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)

/* An abort makes libFuzzer save the input. */
static inline void expect(bool holds, const char *text, const char *file, int line)
{
	if (holds)
		return;
	fprintf(stderr, "%s:%d: expected %s\n", file, line, text);
	abort();
}

/* The same numbers with every C library. */
static inline u32 random_next(u64 *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*state ^ *state >> 22) >> 27;
}

struct input {
	const u8 *data;
	size_t size;
};

/* A little-endian number; zeros follow the end, so that every input is valid. */
static inline u64 take(struct input *input, unsigned int bytes)
{
	u64 value = 0;

	for (unsigned int i = 0; i < bytes && input->size; i++, input->size--)
		value |= (u64)*input->data++ << i * 8;
	return value;
}

struct seed {
	u8 data[4096];
	size_t size;
};

static inline void put(struct seed *seed, unsigned int bytes, u64 value)
{
	EXPECT(seed->size + bytes <= sizeof(seed->data));
	for (unsigned int i = 0; i < bytes; i++)
		seed->data[seed->size++] = value >> i * 8;
}

/* Each fuzzer has these two. */
int LLVMFuzzerTestOneInput(const u8 *data, size_t size);
void make_seed(struct seed *seed, unsigned int number);

int LLVMFuzzerInitialize(const int *argc, char ***argv);

#endif /* UNIT_H */
