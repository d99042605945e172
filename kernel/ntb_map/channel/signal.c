// SPDX-License-Identifier: GPL-2.0
/* Many interrupts on one doorbell: the raiser sets a word, then rings. */
#include <linux/export.h>

#include "channel/channel.h"

/* The handler runs with interrupts off, and may run without cause. */
int ntb_map_signal_alloc(struct ntb_map_peer *peer, struct ntb_map_signal *signal)
{
	struct ntb_map_link *link = ntb_map_private(peer)->link;
	int err;

	signal->peer = peer;
	xa_lock(&link->signals);
	err = __xa_alloc(&link->signals, &signal->number, signal, XA_LIMIT(0, WIRE_SIGNALS - 1),
			 GFP_KERNEL);
	if (!err && signal->number >= link->signals_end)
		WRITE_ONCE(link->signals_end, signal->number + 1);
	xa_unlock(&link->signals);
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

/* By the words, since a walk of the xarray costs more than the rest of the interrupt. */
void ntb_map_signals_dispatch(struct ntb_map_link *link)
{
	unsigned int number, end = READ_ONCE(link->signals_end);
	struct ntb_map_signal *signal;

	guard(rcu)();
	for (number = 0; number < end; number++) {
		__le32 *word = &link->in.control->signals[number];

		signal = READ_ONCE(*word) ? xa_load(&link->signals, number) : NULL;
		if (!signal || !ntb_map_peer_is_up(signal->peer))
			continue;

		/* Cleared before the handler looks, or a new cause could be missed. */
		xchg((__force u32 *)word, 0);
		dma_rmb(); /* the last raise that this has cleared, ahead of its cause */
		signal->handler(signal);
	}
}
