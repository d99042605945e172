// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The BAR of an outbound window.
 *
 * It is an IOMMU region, so that a device's DMA can resolve to the far host's
 * RAM and need neither a copy nor a bounce buffer.  Every other access
 * resolves to the "forward" region, which sends it across piece by piece.
 * That includes all accesses by CPUs: TCG would keep a translation to RAM in
 * its TLB, where no change on the far host could take it back.
 */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "exec/address-spaces.h"
#include "ntb-window.h"

#define TYPE_NTB_WINDOW	"ntb-window"

/*
 * TCG finds a region by its index in the CPU's own address space, so forward
 * regions live there, above anything that a guest can address.
 */
#define FORWARD_PHYS	BIT_ULL(60)

enum { INDEX_CPU, INDEX_DEVICE, INDEX_COUNT };

/* Passed from will_access() to the translate() that follows it. */
static __thread hwaddr access_size;
static __thread MemTxAttrs access_attrs;

static unsigned int slot_at(const struct ntb_window *window, hwaddr offset)
{
	return window->index + offset / window->slot_size;
}

static MemTxResult forward_read(void *opaque, hwaddr offset, uint64_t *value,
				unsigned int size, MemTxAttrs attrs)
{
	struct ntb_window *window = opaque;

	if (ntb_link_read(window->link, slot_at(window, offset), offset % window->slot_size,
			  value, size, attrs))
		return MEMTX_OK;
	/* A root complex hands its CPU the all-ones; a device sees the error. */
	return ntb_from_cpu(attrs) ? MEMTX_OK : MEMTX_DECODE_ERROR;
}

static MemTxResult forward_write(void *opaque, hwaddr offset, uint64_t value,
				 unsigned int size, MemTxAttrs attrs)
{
	struct ntb_window *window = opaque;

	ntb_link_write(window->link, slot_at(window, offset), offset % window->slot_size,
		       value, size, attrs);
	return MEMTX_OK;
}

static const MemoryRegionOps forward_ops = {
	.read_with_attrs = forward_read,
	.write_with_attrs = forward_write,
	.endianness = DEVICE_LITTLE_ENDIAN,
	.valid = { .min_access_size = 1, .max_access_size = 8 },
	.impl = { .min_access_size = 1, .max_access_size = 8 },
};

static MemTxResult discard_read(void *opaque, hwaddr offset, uint64_t *value,
				unsigned int size, MemTxAttrs attrs)
{
	struct ntb_window *window = opaque;

	if (window->route == NTB_ROUTE_NOWHERE)
		ntb_link_report(window->link, NTB_UNSUPPORTED_REQUEST, attrs,
				slot_at(window, window->routed_offset),
				window->routed_offset % window->slot_size);
	*value = MAKE_64BIT_MASK(0, size * 8);
	return MEMTX_DECODE_ERROR;
}

static void discard_write(void *opaque, hwaddr offset, uint64_t value,
			  unsigned int size)
{
}

static const MemoryRegionOps discard_ops = {
	.read_with_attrs = discard_read,
	.write = discard_write,
	.endianness = DEVICE_LITTLE_ENDIAN,
	.valid = { .min_access_size = 1, .max_access_size = 8 },
	.impl = { .min_access_size = 1, .max_access_size = 8 },
};

/*
 * address_space_map() tries the next page, and if that is not adjacent in RAM
 * its caller starts again from there.  Such a page counts once.
 */
static void count_dma(struct ntb_window *window, uint64_t offset, bool is_write)
{
	uint64_t in_page = offset & NTB_PAGE_MASK;
	uint64_t size = MIN(access_size, NTB_PAGE_SIZE - in_page);

	if (!window->counted_continued || offset != window->counted_offset)
		ntb_link_count_dma(window->link, offset, size, is_write);
	window->counted_continued = !in_page && offset == window->counted_end;
	window->counted_offset = offset;
	window->counted_end = offset + size;
}

/*
 * QEMU moves data that is not bound for RAM a word at a time, and translates
 * what remains after each.  The far IOMMU is to see that as one access.
 */
static enum ntb_route route_dma(struct ntb_window *window, uint64_t offset,
				bool is_write, uint64_t *ram_offset)
{
	uint64_t end = offset + access_size;
	uint64_t step = offset - window->routed_offset;
	enum ntb_route route = window->route;

	if (route == NTB_ROUTE_RAM || end != window->routed_end || !step ||
	    step > sizeof(uint64_t) || !(offset & NTB_PAGE_MASK))
		route = ntb_link_route_dma(window->link, slot_at(window, offset),
					   offset % window->slot_size, access_size, is_write,
					   access_attrs, ram_offset);
	window->routed_offset = offset;
	window->routed_end = end;
	window->route = route;
	return route;
}

static IOMMUTLBEntry window_translate(IOMMUMemoryRegion *bar, hwaddr offset,
				      IOMMUAccessFlags flags, int index)
{
	struct ntb_window *window = container_of(bar, struct ntb_window, bar);
	IOMMUTLBEntry entry = {
		.target_as = &address_space_memory,
		.iova = offset & ~NTB_PAGE_MASK,
		.translated_addr = window->forward_phys +
				   (offset & ~NTB_PAGE_MASK),
		.addr_mask = NTB_PAGE_MASK,
		.perm = IOMMU_RW,
	};
	uint64_t ram_offset = 0;

	if (index == INDEX_CPU)
		return entry;

	BQL_LOCK_GUARD();
	switch (route_dma(window, offset, flags & IOMMU_WO, &ram_offset)) {
	case NTB_ROUTE_RAM:
		count_dma(window, offset, flags & IOMMU_WO);
		entry.target_as = &window->link->far_ram_as;
		entry.translated_addr = ram_offset & ~NTB_PAGE_MASK;
		break;
	case NTB_ROUTE_NOWHERE:
	case NTB_ROUTE_LOST:
		entry.target_as = &window->discard_as;
		entry.translated_addr = 0;
		break;
	case NTB_ROUTE_RING:
		break;
	}
	return entry;
}

static void window_will_access(IOMMUMemoryRegion *bar, hwaddr offset,
			       hwaddr size, MemTxAttrs attrs)
{
	access_size = size;
	access_attrs = attrs;
}

static int window_attrs_to_index(IOMMUMemoryRegion *bar, MemTxAttrs attrs)
{
	return ntb_from_cpu(attrs) ? INDEX_CPU : INDEX_DEVICE;
}

static int window_num_indexes(IOMMUMemoryRegion *bar)
{
	return INDEX_COUNT;
}

void ntb_window_init(struct ntb_window *window, struct ntb_link *link,
		     unsigned int index, unsigned int slots, uint64_t slot_size)
{
	static hwaddr next_forward_phys = FORWARD_PHYS;
	Object *owner = OBJECT(link->pci);
	uint64_t size = slots * slot_size;

	window->link = link;
	window->index = index;
	window->slot_size = slot_size;
	memory_region_init_iommu(&window->bar, sizeof(window->bar),
				 TYPE_NTB_WINDOW, owner, "ntb-window", size);

	/* Serving the peer during a read can bring a device back here. */
	memory_region_init_io(&window->forward, owner, &forward_ops, window,
			      "ntb-forward", size);
	window->forward.disable_reentrancy_guard = true;
	window->forward_phys = next_forward_phys;
	next_forward_phys += NTB_WINDOW_MAX_SIZE;
	memory_region_add_subregion(get_system_memory(), window->forward_phys,
				    &window->forward);

	memory_region_init_io(&window->discard, owner, &discard_ops, window,
			      "ntb-discard", NTB_PAGE_SIZE);
	window->discard.disable_reentrancy_guard = true;
	address_space_init(&window->discard_as, &window->discard,
			   "ntb-discard");
}

static void window_class_init(ObjectClass *class, void *data)
{
	IOMMUMemoryRegionClass *iommu = IOMMU_MEMORY_REGION_CLASS(class);

	iommu->translate = window_translate;
	iommu->will_access = window_will_access;
	iommu->attrs_to_index = window_attrs_to_index;
	iommu->num_indexes = window_num_indexes;
}

static const TypeInfo window_types[] = {
	{
		.name = TYPE_NTB_WINDOW,
		.parent = TYPE_IOMMU_MEMORY_REGION,
		.class_init = window_class_init,
	},
};

DEFINE_TYPES(window_types)
