/* SPDX-License-Identifier: GPL-2.0 */
/*
 * As much of the kernel as its pure files need. This comes before all else, so
 * linux/ has stubs only for the headers that user space lacks altogether.
 */
#ifndef UNIT_SHIM_H
#define UNIT_SHIM_H

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <linux/pci_regs.h>
#include <linux/types.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef int atomic_t;
#define dma_addr_t	u64
#define phys_addr_t	u64

#ifndef PCI_HEADER_TYPE_MFD
#define PCI_HEADER_TYPE_MFD	0x80
#endif

#define U32_MAX		(~0U)
#define U64_MAX		(~0ULL)
#define SZ_1K		0x400
#define SZ_4K		0x1000
#define SZ_8K		0x2000
#define SZ_64K		0x10000
#define SZ_1M		0x100000

/* The kernel's needs no message. */
#undef static_assert
#define static_assert(condition)	_Static_assert(condition, #condition)
#define sizeof_field(type, member)	sizeof(((type *)0)->member)
#define ARRAY_SIZE(array)		(sizeof(array) / sizeof(*(array)))

#define le16_to_cpu	le16toh
#define le32_to_cpu	le32toh
#define le64_to_cpu	le64toh
#define cpu_to_le16	htole16
#define cpu_to_le32	htole32

#define min(a, b)		({ __auto_type _a = (a); __auto_type _b = (b); _a < _b ? _a : _b; })
#define max(a, b)		({ __auto_type _c = (a); __auto_type _d = (b); _c > _d ? _c : _d; })
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	max((type)(a), (type)(b))

#define ALIGN(x, a)		(((x) + (typeof(x))(a) - 1) & ~((typeof(x))(a) - 1))
#define ALIGN_DOWN(x, a)	((x) & ~((typeof(x))(a) - 1))
#define rounddown_pow_of_two(x)	(1UL << (BITS_PER_LONG - 1 - __builtin_clzl(x)))
#define IS_ALIGNED(x, a)	(!((x) & ((typeof(x))(a) - 1)))
#define ilog2(x)		(63 - __builtin_clzl(x))
#define is_power_of_2(x)	(__builtin_popcountl(x) == 1)
#define lower_32_bits(x)	((u32)(x))
#define upper_32_bits(x)	((u32)((u64)(x) >> 32))

#define BITS_PER_LONG		(8 * __SIZEOF_LONG__)
#define BIT(n)			(1UL << (n))
#define GENMASK(high, low)	(~0UL << (low) & ~0UL >> (BITS_PER_LONG - 1 - (high)))
#define FIELD_GET(mask, x)	(((x) & (mask)) >> __builtin_ctzll(mask))
#define FIELD_PREP(mask, x)	((x) << __builtin_ctzll(mask) & (mask))

#define DECLARE_BITMAP(name, bits) unsigned long name[((bits) + BITS_PER_LONG - 1) / BITS_PER_LONG]
#define __set_bit(bit, map)	__assign_bit(bit, map, true)
#define for_each_set_bit(bit, map, size) \
	for ((bit) = 0; (bit) = find_next_bit(map, size, bit), (bit) < (size); (bit)++)

static inline bool test_bit(unsigned long bit, const unsigned long *map)
{
	return map[bit / BITS_PER_LONG] & BIT(bit % BITS_PER_LONG);
}

static inline void __assign_bit(unsigned long bit, unsigned long *map, bool value)
{
	map[bit / BITS_PER_LONG] &= ~BIT(bit % BITS_PER_LONG);
	map[bit / BITS_PER_LONG] |= (unsigned long)value << bit % BITS_PER_LONG;
}

static inline bool __test_and_set_bit(unsigned long bit, unsigned long *map)
{
	bool old = test_bit(bit, map);

	__set_bit(bit, map);
	return old;
}

unsigned long find_next_bit(const unsigned long *map, unsigned long size, unsigned long bit);

struct list_head {
	struct list_head *next, *prev;
};

#define list_entry(node, type, member)	((type *)((char *)(node) - offsetof(type, member)))
#define list_for_each_entry(pos, head, member) \
	for ((pos) = list_entry((head)->next, typeof(*(pos)), member); &(pos)->member != (head); \
	     (pos) = list_entry((pos)->member.next, typeof(*(pos)), member))

static inline void list_add_tail(struct list_head *node, struct list_head *head)
{
	*node = (struct list_head){ head, head->prev };
	head->prev->next = node;
	head->prev = node;
}

static inline void list_del(struct list_head *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	*node = (struct list_head){};
}

#define strscpy(to, from, size)	snprintf(to, size, "%.*s", (int)(size) - 1, from)

#define noinline		__attribute__((__noinline__))
#define __maybe_unused		__attribute__((__unused__))
#define __printf(text, first)	__attribute__((__format__(printf, text, first)))

int scnprintf(char *to, size_t size, const char *format, ...) __printf(3, 4);

struct kref {
	int count;
};

#define GFP_KERNEL	0

extern unsigned int shim_allocations;	/* not yet freed */
extern bool shim_out_of_memory;

void *kvzalloc(size_t size, int flags);
void kvfree(void *memory);

#endif /* UNIT_SHIM_H */
