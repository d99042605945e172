// SPDX-License-Identifier: GPL-2.0
/*
 * Where a parked domain keeps its physical addresses. A fence must not wait for
 * memory, so the leaves are allocated as device addresses come into use.
 *
 * An IOMMU does not tell a page's permissions, so the low bits of its entry always have those.
 */
#include "iommu/domain.h"

int table_cover(struct shadow_domain *shadow, unsigned long device_addr, size_t size)
{
	unsigned long index, flags;
	void *leaf;
	int err;

	for (index = device_addr / TABLE_LEAF_SPAN;
	     index * TABLE_LEAF_SPAN < device_addr + size; index++) {
		if (xa_load(&shadow->table, index))
			continue;
		leaf = (void *)get_zeroed_page(GFP_ATOMIC);
		if (!leaf)
			return -ENOMEM;
		xa_lock_irqsave(&shadow->table, flags);
		err = __xa_insert(&shadow->table, index, leaf, GFP_ATOMIC);
		xa_unlock_irqrestore(&shadow->table, flags);
		if (err)
			free_page((unsigned long)leaf);
		if (err && err != -EBUSY)
			return err;
	}
	return 0;
}

static phys_addr_t *entry_of(struct shadow_domain *shadow, unsigned long device_addr)
{
	phys_addr_t *leaf = xa_load(&shadow->table, device_addr / TABLE_LEAF_SPAN);

	return leaf ? leaf + PHYS_PFN(device_addr % TABLE_LEAF_SPAN) : NULL;
}

/* For pages that are about to be mapped, whose entries nobody else looks at. */
void table_note_prot(struct shadow_domain *shadow, unsigned long device_addr, size_t size,
		     int prot)
{
	unsigned long at, next, end = device_addr + size;
	phys_addr_t *entry;

	for (at = device_addr; at < end; at = next) {
		next = min(end, ALIGN(at + 1, TABLE_LEAF_SPAN));
		entry = entry_of(shadow, at);
		if (!entry)
			continue;
		memset64(entry, offset_in_page(prot), PHYS_PFN(next - at));

		/* A chunk's leaves can go at any time. */
		if (!domain_in_slice(shadow, at))
			continue;
		/* After it was cleared */
		smp_store_release(table_slice_leaf(shadow, at), PTR_ALIGN_DOWN(entry, PAGE_SIZE));
	}
}

int table_prot(struct shadow_domain *shadow, unsigned long device_addr)
{
	return offset_in_page(*entry_of(shadow, device_addr));
}

/* Zero stands for no page, here and below. */
phys_addr_t table_get(struct shadow_domain *shadow, unsigned long device_addr)
{
	phys_addr_t *entry = entry_of(shadow, device_addr);

	lockdep_assert_held(&shadow->table.xa_lock);
	if (!entry || !(*entry & PAGE_MASK))
		return 0;
	return (*entry & PAGE_MASK) + offset_in_page(device_addr);
}

void table_set(struct shadow_domain *shadow, unsigned long device_addr, phys_addr_t phys)
{
	phys_addr_t *entry = entry_of(shadow, device_addr);

	lockdep_assert_held(&shadow->table.xa_lock);
	if (!entry)
		return;
	WRITE_ONCE(shadow->table_used, shadow->table_used + !!phys - !!(*entry & PAGE_MASK));
	*entry = phys | offset_in_page(*entry);
}

/* Free the leaves from @start to before @end. Whoever drops the slice's clears @slice_leaves. */
void table_drop(struct shadow_domain *shadow, unsigned long start, unsigned long end)
{
	unsigned long index, flags;
	void *leaf;

	xa_for_each_start(&shadow->table, index, leaf, DIV_ROUND_UP(start, TABLE_LEAF_SPAN)) {
		if (index >= end / TABLE_LEAF_SPAN)
			break;
		xa_lock_irqsave(&shadow->table, flags);
		__xa_erase(&shadow->table, index);
		xa_unlock_irqrestore(&shadow->table, flags);
		free_page((unsigned long)leaf);
	}
}
