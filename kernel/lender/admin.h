/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A polled admin queue on an NVMe drive that has no loan. The nvme driver would
 * do too, but then this host would parse what a borrower has written.
 *
 * The drive's answers are not trusted, and where there is an IOMMU it reaches
 * nothing but struct drive_memory.
 */
#ifndef LENDER_ADMIN_H
#define LENDER_ADMIN_H

#include <linux/nvme.h>

#include "lender.h"

#define DRIVE_PAGE		SZ_4K
#define LIST_LENGTH		(NVME_IDENTIFY_DATA_SIZE / sizeof(__le32))

struct drive_memory {
	struct nvme_command commands[DRIVE_PAGE / sizeof(struct nvme_command)];
	struct nvme_completion completions[DRIVE_PAGE / sizeof(struct nvme_completion)];
	__le32 namespaces[LIST_LENGTH];
	union {
		struct nvme_id_ctrl controller;
		struct nvme_id_ns namespace;
		__le16 controllers[NVME_IDENTIFY_DATA_SIZE / sizeof(__le16)];	/* count, IDs */
	};
};

struct drive {
	struct lender_offer *offer;
	struct pci_dev *pdev;
	struct smartio_error *error;
	void __iomem *registers;
	u64 cap;
	struct iommu_domain *domain;	/* NULL if the offer has no group */
	struct drive_memory *memory;
	dma_addr_t device_addr;		/* of @memory */
	unsigned int submitted;
};

int drive_run(struct lender_function *function, int (*job)(struct drive *drive),
	      struct smartio_error *error);
int drive_execute(struct drive *drive, const struct nvme_command *command, const char *name,
		  unsigned long timeout);
int drive_identify(struct drive *drive, u8 cns, u32 nsid, void *data);

#endif /* LENDER_ADMIN_H */
