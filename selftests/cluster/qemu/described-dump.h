/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef DESCRIBED_DUMP_H
#define DESCRIBED_DUMP_H

#include "hw/pci/pci_device.h"

/* One function of what lspci -vvxxxx prints. */
struct dump {
	uint8_t config[PCIE_CONFIG_SPACE_SIZE];
	uint64_t sizes[PCI_NUM_REGIONS];	/* of its BARs and its ROM */
	char product[64];			/* from its VPD */
};

bool dump_read(struct dump *dump, const char *name, unsigned int function, Error **errp);
unsigned int dump_find_cap(const struct dump *dump, uint8_t id);
unsigned int dump_find_ext_cap(const struct dump *dump, uint16_t id);

#endif /* DESCRIBED_DUMP_H */
