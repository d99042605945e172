// SPDX-License-Identifier: GPL-2.0
#include "shim.h"

unsigned int shim_allocations;
bool shim_out_of_memory;

void *kvzalloc(size_t size, int flags)
{
	void *memory = shim_out_of_memory ? NULL : calloc(1, size);

	(void)flags;
	shim_allocations += !!memory;
	return memory;
}

void kvfree(void *memory)
{
	shim_allocations -= !!memory;
	free(memory);
}

unsigned long find_next_bit(const unsigned long *map, unsigned long size, unsigned long bit)
{
	while (bit < size && !test_bit(bit, map))
		bit++;
	return min(bit, size);
}

int scnprintf(char *to, size_t size, const char *format, ...)
{
	va_list args;
	size_t length;

	va_start(args, format);
	length = vsnprintf(to, size, format, args);
	va_end(args);
	return size ? (int)min(length, size - 1) : 0;
}
