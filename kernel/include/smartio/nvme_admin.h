/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The admin queue of an NVMe drive that the nvme driver must not have, since this
 * host would then parse what a borrower has written. The drive's answers are not trusted.
 */
#ifndef SMARTIO_NVME_ADMIN_H
#define SMARTIO_NVME_ADMIN_H

#include <linux/iommu.h>
#include <linux/nvme.h>
#include <linux/pci.h>
#include <smartio/error.h>

#define ADMIN_PAGE_SIZE	SZ_4K	/* the controller's */
#define ADMIN_ENTRIES	2	/* for one command at a time */
#define ADMIN_TIMEOUT	(20 * HZ)

struct admin_memory {
	struct nvme_command sq[ADMIN_ENTRIES] __aligned(ADMIN_PAGE_SIZE);
	struct nvme_completion cq[ADMIN_ENTRIES] __aligned(ADMIN_PAGE_SIZE);
	u8 data[NVME_IDENTIFY_DATA_SIZE] __aligned(ADMIN_PAGE_SIZE);
} __aligned(PAGE_SIZE);

struct smartio_admin {
	struct pci_dev *pdev;
	void __iomem *regs;
	u64 cap;
	unsigned int stride;		/* of doorbells, in bytes */
	const bool *cancel;		/* ends a command's wait once it is true; may be NULL */
	wait_queue_head_t wait;		/* for an interrupt handler, if there is one, to wake */

	struct iommu_domain *domain;	/* or NULL, for the DMA API */
	struct admin_memory *memory;
	dma_addr_t device_addr;		/* of @memory */
	unsigned int count;		/* commands since it was enabled */
};

static inline bool smartio_is_drive(const struct pci_dev *pdev)
{
	return pdev->class == PCI_CLASS_STORAGE_EXPRESS && pci_resource_len(pdev, 0) > NVME_REG_DBS;
}

static inline unsigned int sq_doorbell_offset(unsigned int queue_id, unsigned int stride)
{
	return 2 * queue_id * stride;
}

static inline unsigned int cq_doorbell_offset(unsigned int queue_id, unsigned int stride)
{
	return sq_doorbell_offset(queue_id, stride) + stride;
}

/* Whether the controller has written the entry, in the pass that has this phase. */
static inline bool cqe_is_new(const struct nvme_completion *cqe, bool phase)
{
	if ((le16_to_cpu(READ_ONCE(cqe->status)) & 1) != phase)
		return false;
	dma_rmb(); /* the phase before the rest, and before the data */
	return true;
}

/* All that it has, so that every namespace shows. */
static inline u32 smartio_admin_all_sets(const struct smartio_admin *admin)
{
	return NVME_CAP_CSS(admin->cap) & NVME_CAP_CSS_CSI ? NVME_CC_CSS_CSI :
	       NVME_CAP_CSS(admin->cap) & NVME_CAP_CSS_NVM ? NVME_CC_CSS_NVM : NVME_CC_CSS_MASK;
}

int smartio_admin_open(struct smartio_admin *admin, struct pci_dev *pdev,
		       struct iommu_domain *domain, u64 device_addr, struct smartio_error *error);
void smartio_admin_close(struct smartio_admin *admin);
int smartio_admin_restart(struct smartio_admin *admin, u32 sets, struct smartio_error *error);
bool smartio_admin_is_ready(struct smartio_admin *admin);

/* These two return a positive NVMe status for a refusal, and an errno if only a reset can help. */
int smartio_admin_execute(struct smartio_admin *admin, struct nvme_command *command,
			  unsigned long timeout, u32 *result);
int smartio_admin_identify(struct smartio_admin *admin, u8 cns, u32 nsid);

/* What is done to a drive between its users. Each leaves it shut down. */
enum smartio_drive_job {
	SMARTIO_DRIVE_SHUT_DOWN,
	SMARTIO_DRIVE_REHEARSE,		/* ask all that an erasure would, and erase nothing */
	SMARTIO_DRIVE_ERASE,
};

int smartio_drive_run(struct pci_dev *pdev, struct iommu_group *group, enum smartio_drive_job job,
		      const bool *cancel, struct smartio_error *error);

#endif /* SMARTIO_NVME_ADMIN_H */
