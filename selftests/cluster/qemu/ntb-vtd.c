// SPDX-License-Identifier: GPL-2.0-or-later
/* VT-d's tables, as another process reads them. */
#include "qemu/osdep.h"
#include "ntb-host.h"

#define ENTRY_PRESENT		BIT_ULL(0)
#define ENTRY_PHYS		MAKE_64BIT_MASK(12, 40)
#define CONTEXT_TYPE(low)	extract64(low, 2, 2)
#define CONTEXT_PASS_THROUGH	2
#define CONTEXT_LEVELS(high)	(extract64(high, 0, 3) + 2)
#define PASID_TYPE(low)		extract64(low, 6, 3)
#define PASID_FIRST_STAGE	1
#define PASID_PASS_THROUGH	4
#define FIRST_STAGE_LEVELS	4
#define PTE_READ		BIT_ULL(0)	/* in the first stage, "present" */
#define PTE_WRITE		BIT_ULL(1)
#define PTE_LARGE		BIT_ULL(7)
#define LEVEL_BITS		9
#define LEVEL_SHIFT(level)	(12 + LEVEL_BITS * ((level) - 1))

static uint64_t table_word(const struct ntb_host *host, const void *ram,
			   uint64_t entry, unsigned int index)
{
	return ntb_host_word(host, ram, (entry & ENTRY_PHYS) + index * 8);
}

/* The page table of a function. One with no levels passes all addresses through. */
struct page_table {
	uint64_t top;
	unsigned int levels;
};

static bool legacy_table(const struct ntb_host *host, const void *ram, uint8_t devfn,
			 struct page_table *table)
{
	uint64_t root = table_word(host, ram, host->table_phys,
				   2 * PCI_BUS_NUM(host->requester_id));

	table->top = root & ENTRY_PRESENT ? table_word(host, ram, root, 2 * devfn) : 0;
	table->levels = CONTEXT_TYPE(table->top) == CONTEXT_PASS_THROUGH ? 0 :
			CONTEXT_LEVELS(table_word(host, ram, root, 2 * devfn + 1));
	return table->top & ENTRY_PRESENT;
}

/* From the root by the context and the PASID directory, to the entry for PASID 0. */
static bool scalable_table(const struct ntb_host *host, const void *ram, uint8_t devfn,
			   struct page_table *table)
{
	const unsigned int path[] = {
		2 * PCI_BUS_NUM(host->requester_id) + devfn / 128, 4 * (devfn % 128), 0, 0
	};
	uint64_t above = 0, entry = host->table_phys;

	for (unsigned int i = 0; i < ARRAY_SIZE(path); i++) {
		above = entry;
		entry = table_word(host, ram, above, path[i]);
		if (!(entry & ENTRY_PRESENT))
			return false;
	}
	table->top = table_word(host, ram, above, 2);
	table->levels = PASID_TYPE(entry) == PASID_FIRST_STAGE ? FIRST_STAGE_LEVELS : 0;
	return table->levels || PASID_TYPE(entry) == PASID_PASS_THROUGH;
}

static bool vtd_walk(const struct ntb_host *host, const void *ram, struct page_table table,
		     uint64_t bus_addr, bool is_write, uint64_t *phys)
{
	unsigned int level = table.levels;
	uint64_t entry = table.top, in_page;

	if (!level)
		return true;
	if (level > 5 || bus_addr >> LEVEL_SHIFT(level + 1))
		return false;
	for (;; level--) {
		entry = table_word(host, ram, entry,
				   extract64(bus_addr, LEVEL_SHIFT(level),
					     LEVEL_BITS));
		if (!(entry & (is_write ? PTE_WRITE : PTE_READ)))
			return false;
		if (level == 1 || (entry & PTE_LARGE))
			break;
	}
	in_page = MAKE_64BIT_MASK(0, LEVEL_SHIFT(level));
	*phys = (entry & ENTRY_PHYS & ~in_page) | (bus_addr & in_page);
	return true;
}

bool ntb_vtd_walk(const struct ntb_host *host, const void *ram, bool scalable, uint8_t devfn,
		  uint64_t bus_addr, bool is_write, uint64_t *phys)
{
	struct page_table table;

	return (scalable ? scalable_table : legacy_table)(host, ram, devfn, &table) &&
	       vtd_walk(host, ram, table, bus_addr, is_write, phys);
}
