/* SPDX-License-Identifier: GPL-2.0 */
#ifndef NVME_ADMIN_TRIAL_H
#define NVME_ADMIN_TRIAL_H

#define TRIAL_DRIVER	"smartio_nvme_trial"

extern struct pci_driver trial_driver;

#endif /* NVME_ADMIN_TRIAL_H */
