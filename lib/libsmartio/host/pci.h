/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What sysfs says of a PCI function. */
#ifndef SMARTIO_PCI_H
#define SMARTIO_PCI_H

#include "core/internal.h"

#define BAR_COUNT	7	/* With the expansion ROM, which is the last. */

struct bars {
	uint64_t memory[BAR_COUNT];	/* Sizes; 0 where there is no memory BAR. */
	uint64_t end;			/* Physical, of the highest but the ROM. */
	int unassigned;			/* A memory BAR without an address, or -1. */
	bool only_ports;
};

void sio_pci_bars(const char *address, struct bars *bars);
bool sio_pci_parent(const char *address, char parent[SMARTIO_ADDRESS_SIZE]);
bool sio_pci_root(const char *address, char root[PATH_MAX]);
bool sio_pci_same_bus(const char *address, const char *other);
bool sio_pci_same_group(const char *address, const char *other);
bool sio_pci_resets_alone(const char *address);
bool sio_pci_resets_as_card(const char *address);
bool sio_awaits_group(const char *address);

#endif /* SMARTIO_PCI_H */
