// SPDX-License-Identifier: GPL-2.0
/* Many interrupts on one doorbell: the raiser sets a word, then rings. */
#include <linux/export.h>

#include "channel/channel.h"

/* The handler runs with interrupts off, and may run without cause. */
int ntb_map_signal_alloc(struct ntb_map_peer *peer, struct ntb_map_signal *signal)
{
	int err;

	signal->peer = peer;
	err = xa_alloc(&ntb_map_private(peer)->link->signals, &signal->number, signal,
		       XA_LIMIT(0, WIRE_SIGNALS - 1), GFP_KERNEL);
	if (err)
		signal->peer = NULL;
	else
		ntb_map_peer_get(peer);
	return err;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_signal_alloc, SMARTIO_NS);

/* Waits for the handler. Harmless on a signal that is not allocated. */
void ntb_map_signal_free(struct ntb_map_signal *signal)
{
	if (!signal->peer)
		return;
	xa_erase(&ntb_map_private(signal->peer)->link->signals, signal->number);
	synchronize_rcu_expedited();
	ntb_map_peer_put(signal->peer);
	signal->peer = NULL;
}
EXPORT_SYMBOL_NS_GPL(ntb_map_signal_free, SMARTIO_NS);

/* Works in any context. */
void ntb_map_signal_raise(struct ntb_map_peer *peer, u32 number)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;

	guard(rcu)();
	if (WARN_ON_ONCE(number >= WIRE_SIGNALS) || !ntb_map_peer_is_up(peer))
		return;
	writel(1, &link->out.control->signals[number]);
	ntb_map_doorbell(link, WIRE_DOORBELL_SIGNAL);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_signal_raise, SMARTIO_NS);

/* Pass on an MSI of @source. The read pushes its earlier writes ahead of the signal. */
void ntb_map_signal_relay(struct ntb_map_peer *peer, u32 number, struct pci_dev *source)
{
	u16 status;

	pci_read_config_word(source, PCI_STATUS, &status);
	ntb_map_signal_raise(peer, number);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_signal_relay, SMARTIO_NS);

void ntb_map_signals_dispatch(struct ntb_map_link *link)
{
	struct ntb_map_signal *signal;
	unsigned long number;

	guard(rcu)();
	xa_for_each(&link->signals, number, signal) {
		__le32 *word = &link->in.control->signals[number];

		if (!READ_ONCE(*word) || !ntb_map_peer_is_up(signal->peer))
			continue;

		/* Cleared before the handler looks, or a new cause could be missed. */
		xchg((__force u32 *)word, 0);
		dma_rmb(); /* the last raise that this has cleared, ahead of its cause */
		signal->handler(signal);
	}
}
