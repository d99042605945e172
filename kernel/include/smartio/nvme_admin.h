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
#define ADMIN_ENTRIES	4
#define ADMIN_TIMEOUT	(20 * HZ)
#define NSIDS_PER_LIST	((int)(NVME_IDENTIFY_DATA_SIZE / sizeof(__le32)))

/* Each has room for one command at a time. */
enum admin_slot {
	ADMIN_SLOT_AWAITED,
	ADMIN_SLOT_EVENT,
	ADMIN_SLOT_FORWARDED,
	ADMIN_SLOTS
};

static_assert(ADMIN_SLOTS < ADMIN_ENTRIES);

struct admin_outcome {
	bool pending;
	u16 command_id;
	u16 status;
	u64 result;
};

enum drive_quirk {
	QUIRK_BOGUS_WWID = BIT(0),	/* its namespaces' identifiers are not unique */
	QUIRK_SLOW_RESET = BIT(1),	/* its status must not be read just after a reset */
	QUIRK_NO_WRITE_ZEROES = BIT(2),	/* though it claims the command */
	QUIRK_ONE_BIT_CNS = BIT(3),	/* it claims NVMe 1.1, and identifies itself as 1.0 does */
	QUIRK_NO_DESCRIPTORS = BIT(4),
	QUIRK_ONE_COMMAND = BIT(5),	/* in each queue */
	QUIRK_ONE_VECTOR = BIT(6),
	QUIRK_STRIPED = BIT(7),		/* it is slow across a multiple of its largest transfer */
	QUIRK_NO_DEPTH = BIT(8),	/* it may give its queues' size as zero, and takes 64 */
};

struct admin_memory {
	struct nvme_command sq[ADMIN_ENTRIES] __aligned(ADMIN_PAGE_SIZE);
	struct nvme_completion cq[ADMIN_ENTRIES] __aligned(ADMIN_PAGE_SIZE);
	u8 data[NVME_IDENTIFY_DATA_SIZE] __aligned(ADMIN_PAGE_SIZE);
} __aligned(PAGE_SIZE);

/* For one thread at a time. */
struct smartio_admin {
	struct pci_dev *pdev;
	void __iomem *regs;
	u64 cap;
	u32 version;
	unsigned long quirks;
	unsigned int stride;		/* of doorbells, in bytes */
	const bool *cancel;		/* ends a command's wait once it is true; may be NULL */
	wait_queue_head_t wait;		/* for an interrupt handler, if there is one, to wake */

	struct iommu_domain *domain;	/* or NULL, for the DMA API */
	struct admin_memory *memory;
	dma_addr_t device_addr;		/* of @memory */
	unsigned int submitted;		/* commands since it was enabled */
	unsigned int completed;
	bool confused;			/* it has completed a command that it did not have */
	struct admin_outcome slots[ADMIN_SLOTS];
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

/* Older drives ignore the upper bits of Identify's selector, and would answer another question. */
static inline bool smartio_admin_knows_cns(const struct smartio_admin *admin, u8 cns)
{
	if (admin->version >= NVME_VS(1, 2, 0))
		return true;
	return cns < (admin->version >= NVME_VS(1, 1, 0) && !(admin->quirks & QUIRK_ONE_BIT_CNS) ?
		      4 : 2);
}

/* The most that an I/O queue may have. */
static inline unsigned int smartio_admin_io_entries(const struct smartio_admin *admin)
{
	if (admin->quirks & QUIRK_ONE_COMMAND)
		return 2;
	if (admin->quirks & QUIRK_NO_DEPTH && !NVME_CAP_MQES(admin->cap))
		return 64;
	return NVME_CAP_MQES(admin->cap) + 1;
}

int smartio_admin_open(struct smartio_admin *admin, struct pci_dev *pdev,
		       struct iommu_domain *domain, u64 device_addr, struct smartio_error *error);
void smartio_admin_close(struct smartio_admin *admin);
int smartio_admin_restart(struct smartio_admin *admin, u32 sets, struct smartio_error *error);
bool smartio_admin_is_ready(struct smartio_admin *admin);
void smartio_admin_submit(struct smartio_admin *admin, enum admin_slot slot,
			  struct nvme_command *command);
bool smartio_admin_is_done(struct smartio_admin *admin, enum admin_slot slot);

/* These return a positive NVMe status for a refusal, and an errno if only a reset can help. */
int smartio_admin_execute(struct smartio_admin *admin, struct nvme_command *command,
			  unsigned long timeout, u32 *result);
int smartio_admin_identify(struct smartio_admin *admin, u8 cns, u32 nsid);
int smartio_admin_get_log(struct smartio_admin *admin, u8 log, size_t size);
int smartio_admin_list_namespaces(struct smartio_admin *admin, __le32 nsids[NSIDS_PER_LIST]);

/* What is done to a drive between its users. Each leaves it shut down. */
enum smartio_drive_job {
	SMARTIO_DRIVE_SHUT_DOWN,
	SMARTIO_DRIVE_READ_HEALTH,
	SMARTIO_DRIVE_REHEARSE,		/* ask all that an erasure would, and erase nothing */
	SMARTIO_DRIVE_ERASE,
};

struct smartio_drive_task {
	enum smartio_drive_job job;
	const bool *cancel;		/* as in struct smartio_admin */
	struct nvme_smart_log *health;	/* where that job puts it */
};

int smartio_drive_run(struct pci_dev *pdev, struct iommu_group *group,
		      const struct smartio_drive_task *task, struct smartio_error *error);

#endif /* SMARTIO_NVME_ADMIN_H */
