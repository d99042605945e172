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
	unsigned long index, flags, covered;
	void *leaf;
	int err;

	covered = table_covered(shadow);
	for (index = device_addr / TABLE_LEAF_SPAN;
	     index * TABLE_LEAF_SPAN < device_addr + size; index++) {
		if (xa_load(&shadow->table, index))
			continue;
		leaf = (void *)get_zeroed_page(GFP_ATOMIC);
		if (!leaf)
			return -ENOMEM;
		set_page_private(virt_to_page(leaf), index);
		xa_lock_irqsave(&shadow->table, flags);
		err = __xa_insert(&shadow->table, index, leaf, GFP_ATOMIC);
		xa_unlock_irqrestore(&shadow->table, flags);
		if (err)
			free_page((unsigned long)leaf);
		if (err && err != -EBUSY)
			return err;
	}

	/* The slice's addresses are handed out from the top. Of two that race, either is right. */
	if (covered != index * TABLE_LEAF_SPAN)
		return 0;
	/* After the leaves, which others now take for granted. */
	smp_store_release(&shadow->covered, ALIGN_DOWN(device_addr, TABLE_LEAF_SPAN));
	return 0;
}

static phys_addr_t *entry_of(struct shadow_domain *shadow, unsigned long device_addr)
{
	phys_addr_t *leaf = xa_load(&shadow->table, device_addr / TABLE_LEAF_SPAN);

	return leaf ? leaf + PHYS_PFN(device_addr % TABLE_LEAF_SPAN) : NULL;
}

/* Most mappings fall into the leaf of the one before. A chunk's leaves can go at any time. */
static __always_inline phys_addr_t *recent_entry(struct shadow_domain *shadow,
						 unsigned long device_addr)
{
	phys_addr_t *leaf = READ_ONCE(shadow->recent_leaf), *entry;

	if (leaf && page_private(virt_to_page(leaf)) == device_addr / TABLE_LEAF_SPAN)
		return leaf + PHYS_PFN(device_addr % TABLE_LEAF_SPAN);
	entry = entry_of(shadow, device_addr);
	if (domain_in_slice(shadow, device_addr))
		WRITE_ONCE(shadow->recent_leaf, PTR_ALIGN_DOWN(entry, PAGE_SIZE));
	return entry;
}

/* For pages that are about to be mapped, whose entries nobody else looks at. */
void table_note_prot(struct shadow_domain *shadow, unsigned long device_addr, size_t size,
		     int prot)
{
	unsigned long at, end = device_addr + size;
	phys_addr_t *entry = NULL;

	for (at = device_addr; at < end; at += PAGE_SIZE) {
		entry = entry && at % TABLE_LEAF_SPAN ? entry + 1 : recent_entry(shadow, at);
		if (entry)
			WRITE_ONCE(*entry, offset_in_page(prot));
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

/* Free the leaves from @start to before @end. */
void table_drop(struct shadow_domain *shadow, unsigned long start, unsigned long end)
{
	unsigned long index, flags;
	void *leaf;

	WRITE_ONCE(shadow->recent_leaf, NULL);
	xa_for_each_start(&shadow->table, index, leaf, DIV_ROUND_UP(start, TABLE_LEAF_SPAN)) {
		if (index >= end / TABLE_LEAF_SPAN)
			break;
		xa_lock_irqsave(&shadow->table, flags);
		__xa_erase(&shadow->table, index);
		xa_unlock_irqrestore(&shadow->table, flags);
		free_page((unsigned long)leaf);
	}
}
