// SPDX-License-Identifier: GPL-2.0
/*
 * Who may use which window offsets. An epoch's end stops messages, but not a
 * driver that still has a BAR mapped, nor a device that still runs. So an offset
 * is free only when this node has not allocated it and the peer has not imported it.
 *
 * The importer keeps that record, and repeats it in every handshake. It thus
 * outlives the owner's reboot, and ends with the importer's.
 */
#include <linux/export.h>
#include <linux/iommu.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <linux/wait_bit.h>

#include "channel/channel.h"
#include "link/node.h"
#include "link/parse.h"
#include "window/window.h"

#define IMPORTS_MAX	2048
#define BLANK_MAX	SZ_64K
#define IMPORTS_WAIT	(5 * HZ)

int ntb_map_range_alloc(struct ntb_map_peer *peer, struct ntb_map_range *range, u64 size, u64 align,
			struct smartio_error *error)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;
	u64 free;

	guard(spinlock_irqsave)(&link->space_lock);
	if (!ntb_map_peer_is_up(peer))
		return ntb_map_peer_lost(peer, error);
	if (peer->physical)
		return smartio_fail(error, -EOPNOTSUPP, NEEDS_IOMMU, ntb_map_node_name);

	if (align == NTB_MAP_LAST ?
	    ntb_map_space_alloc_last(&link->space, range, size, WIRE_GRANULE) :
	    ntb_map_space_alloc(&link->space, range, size, max_t(u64, align, WIRE_GRANULE))) {
		free = ntb_map_space_free_bytes(&link->space);
		if (free < size)
			return smartio_fail(error, -ENOSPC, WINDOW_FULL, smartio_size(size),
					    ntb_map_node_name, smartio_size(free));
		return smartio_fail(error, -ENOSPC, WINDOW_FRAGMENTED, smartio_size(size),
				    ntb_map_node_name, smartio_size(free));
	}

	range->peer = ntb_map_peer_get(peer);
	range->domain = link->in.domain;
	range->iova = link->in.iova + range->window_offset;
	return 0;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_range_alloc, SMARTIO_NS);

/* Fill the range with memory from vmalloc(). Nothing stays mapped after a failure. */
int ntb_map_range_map_vmalloc(struct ntb_map_range *range, void *memory, int prot)
{
	size_t offset;
	int err;

	for (offset = 0; offset < range->size; offset += PAGE_SIZE) {
		err = iommu_map(range->domain, range->iova + offset,
				page_to_phys(vmalloc_to_page(memory + offset)), PAGE_SIZE,
				prot | IOMMU_CACHE, GFP_KERNEL);
		if (err) {
			iommu_unmap(range->domain, range->iova, offset);
			return err;
		}
	}
	return 0;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_range_map_vmalloc, SMARTIO_NS);

/* The peer reaches it already, if it ever can. */
static int expose_physical(struct ntb_map_peer *peer, struct ntb_map_range *range,
			   phys_addr_t phys, u64 size, struct smartio_error *error)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;

	if (!ntb_map_range_is_valid(phys, size, peer->window_size))
		return smartio_fail(error, -ENOSPC, BEYOND_WINDOW, phys, ntb_map_node_name,
				    smartio_size(peer->window_size));

	guard(spinlock_irqsave)(&link->space_lock);
	*range = (struct ntb_map_range) {
		.window_offset = phys,
		.size = size,
		.peer = ntb_map_peer_get(peer),
	};
	ntb_map_space_insert(&link->space, range);
	return 0;
}

int ntb_map_expose(struct ntb_map_peer *peer, struct ntb_map_range *range, phys_addr_t phys,
		   u64 size, u64 align, int prot, struct smartio_error *error)
{
	int err;

	if (peer->physical)
		return expose_physical(peer, range, phys, size, error);

	err = ntb_map_range_alloc(peer, range, size, align, error) ?:
	      ntb_map_reveal(range, phys, prot);
	if (err)
		ntb_map_range_free(range);
	return err;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_expose, SMARTIO_NS);

/* Unmap a range that is mapped throughout. It stays allocated. */
void ntb_map_conceal(struct ntb_map_range *range)
{
	if (range->domain)
		WARN_ON(iommu_unmap(range->domain, range->iova, range->size) !=
			range->size);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_conceal, SMARTIO_NS);

/* Undo ntb_map_conceal(). */
int ntb_map_reveal(struct ntb_map_range *range, phys_addr_t phys, int prot)
{
	if (!range->domain)
		return 0;
	return iommu_map(range->domain, range->iova, phys, range->size, prot, GFP_KERNEL);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_reveal, SMARTIO_NS);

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
 * a later exchange has shown that the peer's range still existed by then.
 */
int ntb_map_range_import(struct ntb_map_peer *peer, struct ntb_map_range *range, u64 window_offset,
			 u64 size, struct smartio_error *error)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;

	guard(mutex)(&link->lock);
	if (!ntb_map_peer_is_up(peer))
		return ntb_map_peer_lost(peer, error);
	if (!ntb_map_range_is_valid(window_offset, size, link->out.size))
		return smartio_fail(error, -EINVAL, UNREACHABLE, ntb_map_node_name, size,
				    window_offset, peer->name);
	if (link->import_count == IMPORTS_MAX)
		return smartio_fail(error, -ENOSPC, TOO_MANY_RANGES);

	range->peer = ntb_map_peer_get(peer);
	range->bar = link->out.bar;
	range->aperture = link->out.aperture + window_offset;
	range->window_offset = window_offset;
	range->size = size;
	list_add_tail(&range->node, &link->imports);
	link->import_count++;
	tell_peer(link, WIRE_LINK_IMPORT, range);
	return 0;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_range_import, SMARTIO_NS);

/*
 * Have the start of an import read as zeros, if its owner has freed it, until the end of the
 * epoch. That is for a stale driver which would wait for ever on all-ones.
 */
void ntb_map_range_blank(struct ntb_map_range *range)
{
	struct ntb_map_link *link = ntb_map_private(range->peer)->link;

	guard(mutex)(&link->lock);
	tell_peer(link, WIRE_LINK_BLANK, range);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_range_blank, SMARTIO_NS);

/* Nothing may be mapped in it. Harmless on a range that is free. */
void ntb_map_range_free(struct ntb_map_range *range)
{
	struct ntb_map_link *link;

	if (!range->peer)
		return;

	link = ntb_map_private(range->peer)->link;
	if (!range->bar) {
		guard(spinlock_irqsave)(&link->space_lock);
		list_del(&range->node);
	} else {
		guard(mutex)(&link->lock);
		list_del(&range->node);
		WRITE_ONCE(link->import_count, link->import_count - 1);
		tell_peer(link, WIRE_LINK_RELEASE, range);
		smp_mb(); /* the count before the waiter, as wake_up_var() asks */
		wake_up_var(&link->import_count);
	}
	ntb_map_peer_put(range->peer);
	range->peer = NULL;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_range_free, SMARTIO_NS);

/* Free @range, and move the allocated @other into its struct. */
void ntb_map_range_replace(struct ntb_map_range *range, struct ntb_map_range *other)
{
	ntb_map_range_free(range);
	guard(spinlock_irqsave)(&ntb_map_private(other->peer)->link->space_lock);
	*range = *other;
	list_replace(&other->node, &range->node);
	other->peer = NULL;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_range_replace, SMARTIO_NS);

void ntb_map_imports_announce(struct ntb_map_link *link, u64 epoch)
{
	struct ntb_map_range *range;

	guard(mutex)(&link->lock);
	link->imports_epoch = epoch;
	list_for_each_entry(range, &link->imports, node)
		tell_peer(link, WIRE_LINK_IMPORT, range);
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

/* What the peer has imported is listed among the allocated ranges, with no peer of its own. */
int ntb_map_peer_import_add(struct ntb_map_link *link, const struct wire_range *body)
{
	u64 window_offset = le64_to_cpu(body->window_offset), size = le64_to_cpu(body->size);
	struct ntb_map_range *range;

	/* It may date from a boot in which this node's window was larger. */
	guard(mutex)(&link->lock);
	if (!ntb_map_range_is_valid(window_offset, size, U64_MAX) ||
	    link->peer_import_count == IMPORTS_MAX)
		return -EPROTO;

	range = kzalloc(sizeof(*range), GFP_KERNEL);
	if (!range) {
		ntb_map_link_fail(link, ntb_map_epoch(link), SMARTIO_REASON_OUT_OF_MEMORY);
		return -ENOMEM;
	}
	range->window_offset = window_offset;
	range->size = size;
	scoped_guard(spinlock_irqsave, &link->space_lock)
		ntb_map_space_insert(&link->space, range);
	link->peer_import_count++;
	return 0;
}

static u64 blank_size(const struct ntb_map_range *range)
{
	return min_t(u64, range->size, BLANK_MAX) & PAGE_MASK;
}

/* The import at that place, if nothing else covers any of it. */
static struct ntb_map_range *find_orphan(struct ntb_map_link *link, u64 window_offset, u64 size)
{
	struct ntb_map_range *range, *orphan = NULL;

	guard(spinlock_irqsave)(&link->space_lock);
	list_for_each_entry(range, &link->space.ranges, node) {
		if (range->window_offset >= window_offset + size ||
		    window_offset >= range->window_offset + range->size)
			continue;
		if (orphan || range->peer || range->window_offset != window_offset ||
		    range->size != size)
			return NULL;
		orphan = range;
	}
	return orphan;
}

/* A blanked import has a domain. */
int ntb_map_peer_import_blank(struct ntb_map_link *link, const struct wire_range *body)
{
	u64 window_offset = le64_to_cpu(body->window_offset), size = le64_to_cpu(body->size), at;
	dma_addr_t iova = link->in.iova + window_offset;
	struct ntb_map_range *range;

	guard(mutex)(&link->lock);
	if (!link->in.domain || !ntb_map_range_is_valid(window_offset, size, link->in.size) ||
	    !PAGE_ALIGNED(window_offset))
		return -EINVAL;
	range = find_orphan(link, window_offset, size);
	if (!range || range->domain || !blank_size(range))
		return -EBUSY;

	for (at = 0; at < blank_size(range); at += PAGE_SIZE) {
		if (iommu_map(link->in.domain, iova + at, page_to_phys(ZERO_PAGE(0)), PAGE_SIZE,
			      IOMMU_READ | IOMMU_CACHE, GFP_KERNEL)) {
			iommu_unmap(link->in.domain, iova, at);
			return -ENOMEM;
		}
	}
	range->domain = link->in.domain;
	range->iova = iova;
	return 0;
}

/* With a NULL @body, all of them. */
int ntb_map_peer_import_del(struct ntb_map_link *link, const struct wire_range *body)
{
	struct ntb_map_range *range, *next;

	guard(mutex)(&link->lock);
	guard(spinlock_irqsave)(&link->space_lock);
	list_for_each_entry_safe(range, next, &link->space.ranges, node) {
		if (range->peer || range == &link->control_range || range == &link->msi_range ||
		    (body && (range->window_offset != le64_to_cpu(body->window_offset) ||
			      range->size != le64_to_cpu(body->size))))
			continue;
		if (range->domain)
			iommu_unmap(range->domain, range->iova, blank_size(range));
		list_del(&range->node);
		kfree(range);
		link->peer_import_count--;
		if (body)
			return 0;
	}
	return body ? -EPROTO : 0;
}
