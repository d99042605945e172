// SPDX-License-Identifier: GPL-2.0
/*
 * Who may use which window offsets. An epoch's end stops messages, but not a
 * driver that still has a BAR mapped, nor a device that still runs. So an offset
 * is free only when this node has no region there and the peer has no import.
 *
 * The importer keeps that record, and repeats it in every handshake. It thus
 * outlives the owner's reboot, and ends with the importer's.
 */
#include <linux/export.h>
#include <linux/iommu.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <linux/wait_bit.h>

#include "link.h"
#include "parse.h"

#define HOLDS_MAX	2048
#define IMPORTS_WAIT	(5 * HZ)

struct hold {
	struct list_head node;
	struct ntb_map_range range;
};

int ntb_map_region_alloc(struct ntb_map_peer *peer, struct ntb_map_region *region,
			 u64 size, u64 align, struct smartio_error *error)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;
	u64 free;

	guard(mutex)(&link->lock);
	if (!ntb_map_peer_is_up(peer))
		return ntb_map_peer_lost(peer, error);
	if (peer->physical)
		return smartio_fail(error, -EOPNOTSUPP, NEEDS_IOMMU, ntb_map_node_name);

	if (ntb_map_space_alloc(&link->space, &region->range, size,
				max_t(u64, align, WIRE_GRANULE))) {
		free = ntb_map_space_free_bytes(&link->space);
		if (free < size)
			return smartio_fail(error, -ENOSPC, WINDOW_FULL, smartio_size(size),
					    ntb_map_node_name, smartio_size(free));
		return smartio_fail(error, -ENOSPC, WINDOW_FRAGMENTED, smartio_size(size),
				    ntb_map_node_name, smartio_size(free));
	}

	region->peer = ntb_map_peer_get(peer);
	region->domain = link->in.domain;
	region->iova = link->in.iova + region->range.window_offset;
	return 0;
}
EXPORT_SYMBOL_GPL(ntb_map_region_alloc);

/* Fill the region with memory from vmalloc(). Nothing stays mapped after a failure. */
int ntb_map_region_map_vmalloc(struct ntb_map_region *region, void *memory, int prot)
{
	size_t offset;
	int err;

	for (offset = 0; offset < region->range.size; offset += PAGE_SIZE) {
		err = iommu_map(region->domain, region->iova + offset,
				page_to_phys(vmalloc_to_page(memory + offset)), PAGE_SIZE,
				prot | IOMMU_CACHE, GFP_KERNEL);
		if (err) {
			iommu_unmap(region->domain, region->iova, offset);
			return err;
		}
	}
	return 0;
}
EXPORT_SYMBOL_GPL(ntb_map_region_map_vmalloc);

/* Nothing may be mapped in it. Harmless on a region that is not allocated. */
void ntb_map_region_free(struct ntb_map_region *region)
{
	if (!region->peer)
		return;
	scoped_guard(mutex, &ntb_map_private(region->peer)->link->lock)
		ntb_map_space_remove(&region->range);
	ntb_map_peer_put(region->peer);
	region->peer = NULL;
}
EXPORT_SYMBOL_GPL(ntb_map_region_free);

/* The peer reaches it already, if it ever can. */
static int expose_physical(struct ntb_map_peer *peer, struct ntb_map_region *region,
			   phys_addr_t phys, u64 size, struct smartio_error *error)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;

	if (!ntb_map_range_is_valid(phys, size, peer->window_size))
		return smartio_fail(error, -ENOSPC, BEYOND_WINDOW, phys, ntb_map_node_name,
				    smartio_size(peer->window_size));

	guard(mutex)(&link->lock);
	*region = (struct ntb_map_region) {
		.range = { .window_offset = phys, .size = size },
		.peer = ntb_map_peer_get(peer),
	};
	ntb_map_space_insert(&link->space, &region->range);
	return 0;
}

int ntb_map_expose(struct ntb_map_peer *peer, struct ntb_map_region *region, phys_addr_t phys,
		   u64 size, u64 align, int prot, struct smartio_error *error)
{
	int err;

	if (peer->physical)
		return expose_physical(peer, region, phys, size, error);

	err = ntb_map_region_alloc(peer, region, size, align, error) ?:
	      ntb_map_reveal(region, phys, prot);
	if (err)
		ntb_map_region_free(region);
	return err;
}
EXPORT_SYMBOL_GPL(ntb_map_expose);

/* Unmap a region that is mapped throughout. It stays allocated. */
void ntb_map_conceal(struct ntb_map_region *region)
{
	if (region->domain)
		WARN_ON(iommu_unmap(region->domain, region->iova, region->range.size) !=
			region->range.size);
}
EXPORT_SYMBOL_GPL(ntb_map_conceal);

/* Undo ntb_map_conceal(). */
int ntb_map_reveal(struct ntb_map_region *region, phys_addr_t phys, int prot)
{
	if (!region->domain)
		return 0;
	return iommu_map(region->domain, region->iova, phys, region->range.size, prot, GFP_KERNEL);
}
EXPORT_SYMBOL_GPL(ntb_map_reveal);

static void tell_peer(struct ntb_map_link *link, u8 type, const struct ntb_map_range *range)
{
	struct wire_range body = {
		.window_offset = cpu_to_le64(range->window_offset),
		.size = cpu_to_le64(range->size),
	};

	lockdep_assert_held(&link->lock);
	ntb_map_ring_send(link, link->imports_epoch, WIRE_SERVICE_LINK, type, 0,
			  &body, sizeof(body));
}

/*
 * The peer learns of this in order with other messages. Use the range only after
 * a later exchange has shown that the peer's region still existed by then.
 */
int ntb_map_import(struct ntb_map_peer *peer, struct ntb_map_import *import,
		   u64 window_offset, u64 size, struct smartio_error *error)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;

	guard(mutex)(&link->lock);
	if (!ntb_map_peer_is_up(peer))
		return ntb_map_peer_lost(peer, error);
	if (!ntb_map_range_is_valid(window_offset, size, link->out.size))
		return smartio_fail(error, -EINVAL, UNREACHABLE, ntb_map_node_name, size,
				    window_offset, peer->name);
	if (link->import_count == HOLDS_MAX)
		return smartio_fail(error, -ENOSPC, TOO_MANY_RANGES);

	import->peer = ntb_map_peer_get(peer);
	import->bar = link->out.bar;
	import->aperture = link->out.aperture + window_offset;
	import->range.window_offset = window_offset;
	import->range.size = size;
	list_add_tail(&import->range.node, &link->imports);
	link->import_count++;
	tell_peer(link, WIRE_LINK_HOLD, &import->range);
	return 0;
}
EXPORT_SYMBOL_GPL(ntb_map_import);

/* Harmless on something that is not imported. */
void ntb_map_unimport(struct ntb_map_import *import)
{
	struct ntb_map_link *link;

	if (!import->peer)
		return;

	link = ntb_map_private(import->peer)->link;
	scoped_guard(mutex, &link->lock) {
		list_del(&import->range.node);
		WRITE_ONCE(link->import_count, link->import_count - 1);
		tell_peer(link, WIRE_LINK_RELEASE, &import->range);
	}
	smp_mb(); /* the count before the waiter, as wake_up_var() asks */
	wake_up_var(&link->import_count);
	ntb_map_peer_put(import->peer);
	import->peer = NULL;
}
EXPORT_SYMBOL_GPL(ntb_map_unimport);

void ntb_map_imports_announce(struct ntb_map_link *link, u64 epoch)
{
	struct ntb_map_range *range;

	guard(mutex)(&link->lock);
	link->imports_epoch = epoch;
	list_for_each_entry(range, &link->imports, node)
		tell_peer(link, WIRE_LINK_HOLD, range);
}

/*
 * Give the clients time to leave the apertures of an NTB that goes away. Not
 * for ever: they may need the rescan lock, which a hot-unplug holds.
 */
void ntb_map_imports_wait(struct ntb_map_link *link)
{
	wait_var_event_timeout(&link->import_count, !READ_ONCE(link->import_count),
			       IMPORTS_WAIT);
}

int ntb_map_hold(struct ntb_map_link *link, const struct wire_range *range)
{
	u64 window_offset = le64_to_cpu(range->window_offset);
	u64 size = le64_to_cpu(range->size);
	struct hold *hold;

	/* It may date from a boot in which this node's window was larger. */
	if (!ntb_map_range_is_valid(window_offset, size, U64_MAX))
		return -EPROTO;

	guard(mutex)(&link->lock);
	if (link->hold_count == HOLDS_MAX)
		return -EPROTO;

	hold = kmalloc(sizeof(*hold), GFP_KERNEL);
	if (!hold) {
		ntb_map_link_fail(link, ntb_map_epoch(link), SMARTIO_REASON_OUT_OF_MEMORY);
		return -ENOMEM;
	}
	hold->range.window_offset = window_offset;
	hold->range.size = size;
	ntb_map_space_insert(&link->space, &hold->range);
	list_add(&hold->node, &link->holds);
	link->hold_count++;
	return 0;
}

static void hold_free(struct ntb_map_link *link, struct hold *hold)
{
	lockdep_assert_held(&link->lock);
	ntb_map_space_remove(&hold->range);
	list_del(&hold->node);
	link->hold_count--;
	kfree(hold);
}

int ntb_map_release(struct ntb_map_link *link, const struct wire_range *range)
{
	struct hold *hold;

	guard(mutex)(&link->lock);
	list_for_each_entry(hold, &link->holds, node) {
		if (hold->range.window_offset == le64_to_cpu(range->window_offset) &&
		    hold->range.size == le64_to_cpu(range->size)) {
			hold_free(link, hold);
			return 0;
		}
	}
	return -EPROTO;
}

void ntb_map_holds_clear(struct ntb_map_link *link)
{
	struct hold *hold, *next;

	guard(mutex)(&link->lock);
	list_for_each_entry_safe(hold, next, &link->holds, node)
		hold_free(link, hold);
}
