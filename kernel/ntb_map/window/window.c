// SPDX-License-Identifier: GPL-2.0
/*
 * The NTB's windows. The data window points at a range of IOVAs that
 * belongs to this module, so that the IOMMU decides, page by page, what the
 * peer reaches. The MSI window points at the interrupt range, which no IOMMU
 * mapping can lead to. With only one window, all interrupts are relayed.
 * Where a mapping can, interrupt_page.c stands in for the MSI window.
 *
 * Only workers change them: a signal makes Switchtec's driver reset the partition.
 */
#include <linux/export.h>
#include <linux/gfp.h>
#include <linux/log2.h>
#include <smartio/arch.h>

#include "window/window.h"

static int window_count(struct ntb_map_link *link)
{
	return min(ntb_mw_count(link->ntb, NTB_MAP_PIDX), link->chip->max_windows ?: U8_MAX);
}

/* Switchtec's driver reads the size from the peer, which may just have gone. */
static bool window_limits(struct ntb_map_link *link, int index, resource_size_t *addr_align,
			  resource_size_t *size_align, resource_size_t *size)
{
	return !ntb_mw_get_align(link->ntb, NTB_MAP_PIDX, index, addr_align, size_align, size) &&
	       !PCI_POSSIBLE_ERROR(*size);
}

/*
 * Some chips align a window to its BAR's size. It then begins below the interrupt range, and
 * its size must be a power of two: Ice Lake rounds it down, and wraps the offsets beyond.
 */
static void choose_msi_window(struct ntb_map_link *link)
{
	resource_size_t addr_align, size_align, size, best = 0;
	struct ntb_map_inbound *in = &link->in;
	u64 offset, needed;
	int i;

	in->msi_index = WIRE_NO_WINDOW;
	in->msi_size = 0;
	if (SMARTIO_MSI_IS_DMA)
		return;

	in->interrupt_phys = smartio_interrupt_phys(link->pdev);
	for (i = 0; i < window_count(link); i++) {
		if (i == in->data_index || !window_limits(link, i, &addr_align, &size_align, &size))
			continue;
		offset = in->interrupt_phys & (addr_align - 1);
		needed = ALIGN(roundup_pow_of_two(offset + WIRE_MSI_WINDOW_SIZE), size_align);
		if (needed > size || (best && size >= best))
			continue;
		best = size;
		in->msi_index = i;
		in->msi_offset = offset;
		in->msi_size = needed;
	}
}

static int choose_windows(struct ntb_map_link *link, u64 *data_size,
			  struct smartio_error *error)
{
	struct ntb_map_inbound *in = &link->in;
	resource_size_t size;
	int i;

	*data_size = 0;
	for (i = 0; i < window_count(link); i++) {
		if (window_limits(link, i, NULL, NULL, &size) && size > *data_size) {
			*data_size = size;
			in->data_index = i;
		}
	}
	if (*data_size < SMARTIO_WINDOW_MIN)
		return smartio_fail(error, -ENOSPC, WINDOW_TOO_SMALL, smartio_size(*data_size),
				    smartio_size(SMARTIO_WINDOW_MIN));
	*data_size = min(rounddown_pow_of_two(*data_size), BIT(NTB_MAP_ORDER_MAX));

	choose_msi_window(link);
	return 0;
}

/* Window sizes are known only while the link is up, so this cannot be done in probe. */
static int prepare_inbound(struct ntb_map_link *link, struct smartio_error *error)
{
	u64 size;
	int err;

	err = choose_windows(link, &size, error) ?: ntb_map_backing_get(link, size, error);
	if (err)
		return err;

	if (SMARTIO_MSI_IS_DMA)
		ntb_map_interrupt_page_place(link);

	guard(spinlock_irqsave)(&link->space_lock);
	link->in.size = size;
	link->space.size = size;
	link->control_range.window_offset = link->in.control_offset;
	link->control_range.size = SMARTIO_CONTROL_SIZE;
	ntb_map_space_insert(&link->space, &link->control_range);
	return 0;
}

/* A @size of zero closes the window. */
static int translate(struct ntb_map_link *link, int index, dma_addr_t iova, u64 size)
{
	int err;

	lockdep_assert_held(&link->chip_lock);
	if (link->chip->windows_begin)
		link->chip->windows_begin(link);
	err = size ? ntb_mw_set_trans(link->ntb, NTB_MAP_PIDX, index, iova, size) :
		     ntb_mw_clear_trans(link->ntb, NTB_MAP_PIDX, index);
	if (link->chip->windows_end)
		link->chip->windows_end(link);
	return err == -EIO && !size && link->chip->fails_to_close ? 0 : err;
}

/* This can fail with the link. It is then made up for ahead of the next handshake. */
static void close_window(struct ntb_map_link *link, int index, bool *open)
{
	guard(mutex)(&link->chip_lock);
	if (*open && translate(link, index, 0, 0))
		link->in.stale = true;
	*open = false;
}

static int close_all_but(struct ntb_map_link *link, int index)
{
	int i, err = 0;

	for (i = 0; i < window_count(link); i++)
		if (i != index)
			err = translate(link, i, 0, 0) ?: err;
	link->in.stale = err;
	return err;
}

int ntb_map_window_open(struct ntb_map_link *link, struct smartio_error *error)
{
	struct ntb_map_inbound *in = &link->in;
	int err;

	guard(mutex)(&link->chip_lock);
	err = in->size ? 0 : prepare_inbound(link, error);
	if (err)
		return err;

	err = in->stale ? close_all_but(link, in->data_index) : 0;
	if (err)
		return smartio_fail(error, err, WINDOWS_STUCK, -err);

	err = in->data_open ? 0 : translate(link, in->data_index, in->iova, in->size);
	if (err)
		return smartio_fail(error, err, WINDOW_REJECTED, smartio_size(in->size), -err);
	in->data_open = true;
	return 0;
}

void ntb_map_window_close(struct ntb_map_link *link)
{
	close_window(link, link->in.data_index, &link->in.data_open);
}

/*
 * End the epoch, and keep all that is on the peer's side from this node's memory in one
 * step, in any context. Return false, having done nothing, if this NTB has no gate.
 */
bool ntb_map_peer_halt(struct ntb_map_peer *peer)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;

	if (link->pdev->msi_enabled)
		return false;

	/* After an epoch that is over, nothing might open the gate again. */
	guard(rcu)();
	if (ntb_map_peer_is_up(peer))
		ntb_map_gate_shut(link);
	ntb_map_link_fail(link, ntb_map_peer_epoch(peer), SMARTIO_REASON_SHUT_OUT);
	return true;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_peer_halt, SMARTIO_NS);

/*
 * The same for any NTB. For workers only, under a lock that the client's peer_down() takes
 * and before that has been called.
 */
void ntb_map_peer_shut_out(struct ntb_map_peer *peer)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;

	ntb_map_gate_shut(link);
	ntb_map_link_fail(link, ntb_map_peer_epoch(peer), SMARTIO_REASON_SHUT_OUT);
	if (!link->in.domain || link->pdev->msi_enabled)
		ntb_map_window_close(link);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_peer_shut_out, SMARTIO_NS);

int ntb_map_msi_check(struct ntb_map_peer *peer, struct smartio_error *error)
{
	if (peer->takes_msis)
		return 0;
	return SMARTIO_MSI_IS_DMA ? smartio_fail(error, -EOPNOTSUPP, NO_INTERRUPT_PAGE) :
				    smartio_fail(error, -EOPNOTSUPP, NO_MSI_WINDOW);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_msi_check, SMARTIO_NS);

/*
 * Let the peer's devices raise interrupts here, under the NTB's requester IDs,
 * until the peer goes down. For workers only.
 */
int ntb_map_msi_open(struct ntb_map_peer *peer, struct smartio_error *error)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;
	struct ntb_map_inbound *in = &link->in;
	int err;

	guard(mutex)(&link->chip_lock);
	if (!ntb_map_peer_is_up(peer))
		return ntb_map_peer_lost(peer, error);
	err = ntb_map_msi_check(peer, error);
	if (err || in->msi_open)
		return err;

	err = SMARTIO_MSI_IS_DMA ? ntb_map_interrupt_page_map(link) :
	      translate(link, in->msi_index, in->interrupt_phys - in->msi_offset, in->msi_size);
	if (err)
		return smartio_fail(error, err, MSI_WINDOW_REJECTED, -err);
	in->msi_open = true;
	return 0;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_msi_open, SMARTIO_NS);

void ntb_map_msi_close(struct ntb_map_link *link)
{
	if (SMARTIO_MSI_IS_DMA)
		ntb_map_interrupt_page_unmap(link);
	else
		close_window(link, link->in.msi_index, &link->in.msi_open);
}

int ntb_map_windows_init(struct ntb_map_link *link)
{
	/* Without an IOMMU, a scratchpad carries its address. */
	gfp_t zone = device_iommu_mapped(ntb_get_dma_dev(link->ntb)) ? 0 : GFP_DMA32;

	link->in.control = alloc_pages_exact(SMARTIO_CONTROL_SIZE, GFP_KERNEL | __GFP_ZERO | zone);
	if (!link->in.control)
		return -ENOMEM;

	/*
	 * An earlier client, or an earlier kernel, may have left one open. Registers
	 * that the peer's driver may be setting up have to wait for the link.
	 */
	guard(mutex)(&link->chip_lock);
	link->in.stale = true;
	if (!link->chip->windows_begin)
		close_all_but(link, -1);
	return 0;
}

void ntb_map_windows_exit(struct ntb_map_link *link)
{
	if (link->in.size)
		ntb_map_backing_put(link);
	free_pages_exact(link->in.control, SMARTIO_CONTROL_SIZE);
}
