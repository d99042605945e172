// SPDX-License-Identifier: GPL-2.0
/*
 * A link can retrain in milliseconds, with its translations intact. A completion could
 * then arrive for data that was dropped, before a worker has fenced anything. So the link
 * event itself turns off the NTB's bus mastering, until the clients have fenced.
 *
 * That stops the NTB's own MSIs too, and its driver must not miss the link's return.
 * Masked MSI-X vectors stay pending. Plain MSI has no such promise, so gets no gate.
 */
#include "window/window.h"

static void change_word(struct pci_dev *pdev, int offset, u16 bits, bool set)
{
	u16 word;

	pci_read_config_word(pdev, offset, &word);
	if (!PCI_POSSIBLE_ERROR(word))
		pci_write_config_word(pdev, offset, set ? word | bits : word & ~bits);
}

static void mask_vectors(struct pci_dev *pdev, bool masked)
{
	if (pdev->msix_enabled)
		change_word(pdev, pdev->msix_cap + PCI_MSIX_FLAGS, PCI_MSIX_FLAGS_MASKALL, masked);
}

/* Works in any context. */
void ntb_map_gate_shut(struct ntb_map_link *link)
{
	guard(spinlock_irqsave)(&link->gate_lock);
	if (link->gate_shut || link->pdev->msi_enabled)
		return;
	link->gate_shut = true;
	mask_vectors(link->pdev, true);
	change_word(link->pdev, PCI_COMMAND, PCI_COMMAND_MASTER, false);
}

void ntb_map_gate_open(struct ntb_map_link *link)
{
	guard(spinlock_irqsave)(&link->gate_lock);
	if (!link->gate_shut)
		return;
	link->gate_shut = false;
	change_word(link->pdev, PCI_COMMAND, PCI_COMMAND_MASTER, true);
	mask_vectors(link->pdev, false);
}
