// SPDX-License-Identifier: GPL-2.0-or-later
/* An SMMUv3's tables, as another process reads them. Only the first stage is followed. */
#include "qemu/osdep.h"
#include "ntb-host.h"

#define TABLE_PHYS		MAKE_64BIT_MASK(6, 42)
#define STREAM_SPLIT(format)	extract32(format, 6, 5)
#define STREAM_LEVELS(format)	(extract32(format, 16, 2) + 1)
#define STREAM_SIZE		64
#define STREAM_MODE(word)	extract64(word, 0, 4)
#define STREAM_BYPASS		0x9
#define STREAM_FIRST_STAGE	0xb
#define STREAM_CONTEXTS(word)	extract64(word, 59, 5)
#define CONTEXT_BITS(word)	(64 - extract64(word, 0, 6))
#define CONTEXT_GRANULE(word)	extract64(word, 6, 2)
#define CONTEXT_VALID		BIT_ULL(31)
#define CONTEXT_TOP		MAKE_64BIT_MASK(4, 44)
#define PTE_VALID		BIT_ULL(0)
#define PTE_TABLE		BIT_ULL(1)	/* on the last level, a page */
#define PTE_READ_ONLY		BIT_ULL(7)
#define PTE_PHYS		MAKE_64BIT_MASK(12, 36)

/* The first word of a stream's entry, or zero. */
static uint64_t stream_word(const struct ntb_host *host, const void *ram, uint16_t id)
{
	unsigned int split = STREAM_SPLIT(host->table_format);
	uint64_t table = host->table_phys & TABLE_PHYS;

	if (STREAM_LEVELS(host->table_format) == 2) {
		table = ntb_host_word(host, ram, table + (id >> split) * 8) & TABLE_PHYS;
		id &= BIT(split) - 1;
	}
	return ntb_host_word(host, ram, table + id * STREAM_SIZE);
}

static bool walk_pages(const struct ntb_host *host, const void *ram, uint64_t context_phys,
		       uint64_t bus_addr, bool is_write, uint64_t *phys)
{
	static const unsigned int page_shifts[] = { 12, 16, 14, 12 };
	uint64_t context = ntb_host_word(host, ram, context_phys), entry, in_page;
	uint64_t table = ntb_host_word(host, ram, context_phys + 8) & CONTEXT_TOP;
	unsigned int page_shift = page_shifts[CONTEXT_GRANULE(context)], stride = page_shift - 3;
	unsigned int bits = CONTEXT_BITS(context), shift;

	if (!(context & CONTEXT_VALID) || bits > 48 || bits <= page_shift || bus_addr >> bits)
		return false;
	shift = page_shift + QEMU_ALIGN_DOWN(bits - page_shift - 1, stride);
	for (;; shift -= stride) {
		entry = ntb_host_word(host, ram, table + extract64(bus_addr, shift, stride) * 8);
		if (!(entry & PTE_VALID))
			return false;
		if (shift == page_shift || !(entry & PTE_TABLE))
			break;
		table = entry & PTE_PHYS;
	}
	in_page = MAKE_64BIT_MASK(0, shift);
	*phys = (entry & PTE_PHYS & ~in_page) | (bus_addr & in_page);
	return !(is_write && entry & PTE_READ_ONLY);
}

bool ntb_smmu_walk(const struct ntb_host *host, const void *ram, uint8_t devfn,
		   uint64_t bus_addr, bool is_write, uint64_t *phys)
{
	uint64_t stream = stream_word(host, ram,
				      PCI_BUILD_BDF(PCI_BUS_NUM(host->requester_id), devfn));

	if (STREAM_MODE(stream) == STREAM_BYPASS)
		return true;
	return STREAM_MODE(stream) == STREAM_FIRST_STAGE && !STREAM_CONTEXTS(stream) &&
	       walk_pages(host, ram, stream & TABLE_PHYS, bus_addr, is_write, phys);
}
