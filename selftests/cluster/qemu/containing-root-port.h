/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef CONTAINING_ROOT_PORT_H
#define CONTAINING_ROOT_PORT_H

#include "hw/pci/pci_device.h"

void pcie_error_raise(struct PCIDevice *detector, uint32_t error, bool advisory);
void pcie_port_set_link(struct PCIDevice *port, bool up);

#endif
