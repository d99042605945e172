/* SPDX-License-Identifier: GPL-2.0 */
#ifndef NVME_ADMIN_QUIRKS_H
#define NVME_ADMIN_QUIRKS_H

#include <smartio/nvme_admin.h>

unsigned long quirks_of(struct pci_dev *pdev);

#endif /* NVME_ADMIN_QUIRKS_H */
