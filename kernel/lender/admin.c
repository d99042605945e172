// SPDX-License-Identifier: GPL-2.0
/* The admin queue that admin.h describes, and the notice of a shutdown. */
#include <linux/dma-mapping.h>
#include <linux/io-64-nonatomic-lo-hi.h>
#include <linux/iopoll.h>

#include "admin.h"

#define QUEUE_DEPTH		2
#define MEMORY_DEVICE_ADDR	SZ_1M
#define MEMORY_SIZE		PAGE_ALIGN(sizeof(struct drive_memory))
#define IDENTIFY_TIMEOUT	(60 * HZ)
#define SHUTDOWN_TIMEOUT_US	(60 * USEC_PER_SEC)
#define POLL_US			1000

static u64 device_addr_of(const struct drive *drive, const void *data)
{
	return drive->device_addr + (data - (void *)drive->memory);
}

static int map_memory(struct drive *drive)
{
	struct device *dev = &drive->pdev->dev;
	int err;

	if (!drive->offer->group) {
		drive->memory = dma_alloc_coherent(dev, MEMORY_SIZE, &drive->device_addr,
						   GFP_KERNEL);
		return drive->memory ? 0 : -ENOMEM;
	}

	drive->device_addr = MEMORY_DEVICE_ADDR;
	drive->memory = alloc_pages_exact(MEMORY_SIZE, GFP_KERNEL | __GFP_ZERO);
	if (!drive->memory)
		return -ENOMEM;

	drive->domain = iommu_paging_domain_alloc(dev);
	err = PTR_ERR_OR_ZERO(drive->domain);
	if (err)
		goto err_memory;
	err = iommu_attach_group(drive->domain, drive->offer->group);
	if (err)
		goto err_domain;
	err = iommu_map(drive->domain, drive->device_addr, virt_to_phys(drive->memory),
			MEMORY_SIZE, IOMMU_READ | IOMMU_WRITE | IOMMU_CACHE, GFP_KERNEL);
	if (!err)
		return 0;

	iommu_detach_group(drive->domain, drive->offer->group);
err_domain:
	iommu_domain_free(drive->domain);
err_memory:
	free_pages_exact(drive->memory, MEMORY_SIZE);
	return err;
}

static void unmap_memory(struct drive *drive)
{
	if (!drive->domain) {
		dma_free_coherent(&drive->pdev->dev, MEMORY_SIZE, drive->memory,
				  drive->device_addr);
		return;
	}
	iommu_unmap(drive->domain, drive->device_addr, MEMORY_SIZE);
	iommu_detach_group(drive->domain, drive->offer->group);
	iommu_domain_free(drive->domain);
	free_pages_exact(drive->memory, MEMORY_SIZE);
}

static int configure(struct drive *drive, u32 config)
{
	u64 timeout_us = (NVME_CAP_TIMEOUT(drive->cap) + 1) * USEC_PER_SEC / 2;
	u32 ready = config & NVME_CC_ENABLE ? NVME_CSTS_RDY : 0, status;

	writel(config, drive->registers + NVME_REG_CC);
	if (readl_poll_timeout(drive->registers + NVME_REG_CSTS, status,
			       PCI_POSSIBLE_ERROR(status) || (status & NVME_CSTS_RDY) == ready,
			       POLL_US, timeout_us) || PCI_POSSIBLE_ERROR(status))
		return smartio_fail(drive->error, -EIO, X1);
	return 0;
}

static int enable(struct drive *drive)
{
	u32 sets = NVME_CAP_CSS(drive->cap) & NVME_CAP_CSS_CSI ? NVME_CC_CSS_CSI : NVME_CC_CSS_NVM;
	void __iomem *registers = drive->registers;

	writel((QUEUE_DEPTH - 1) << 16 | (QUEUE_DEPTH - 1), registers + NVME_REG_AQA);
	lo_hi_writeq(device_addr_of(drive, drive->memory->commands), registers + NVME_REG_ASQ);
	lo_hi_writeq(device_addr_of(drive, drive->memory->completions), registers + NVME_REG_ACQ);
	return configure(drive, sets | NVME_CC_IOSQES | NVME_CC_IOCQES | NVME_CC_ENABLE);
}

static size_t completion_doorbell(const struct drive *drive)
{
	return NVME_REG_DBS + (sizeof(u32) << NVME_CAP_STRIDE(drive->cap));
}

int drive_execute(struct drive *drive, const struct nvme_command *command, const char *name,
		  unsigned long timeout)
{
	unsigned int slot = drive->submitted % QUEUE_DEPTH, next = (slot + 1) % QUEUE_DEPTH;
	unsigned int phase = ~(drive->submitted / QUEUE_DEPTH) & 1;
	unsigned long deadline = jiffies + timeout;
	u16 status;

	drive->memory->commands[slot] = *command;
	drive->submitted++;
	writel(next, drive->registers + NVME_REG_DBS);

	for (;;) {
		status = le16_to_cpu(READ_ONCE(drive->memory->completions[slot].status));
		if ((status & 1) == phase)
			break;
		if ((readl(drive->registers + NVME_REG_CSTS) & (NVME_CSTS_RDY | NVME_CSTS_CFS)) !=
		    NVME_CSTS_RDY)
			return smartio_fail(drive->error, -EIO, X2, name);
		if (READ_ONCE(drive->offer->unbinding))
			return smartio_fail(drive->error, -ECANCELED, X3, name);
		if (time_after(jiffies, deadline))
			return smartio_fail(drive->error, -ETIMEDOUT, X4, name);
		schedule_timeout_idle(1);
	}
	dma_rmb(); /* the data after its completion */
	writel(next, drive->registers + completion_doorbell(drive));

	if (status >> 1)
		return smartio_fail(drive->error, -EIO, X5, name, status >> 1);
	return 0;
}

int drive_identify(struct drive *drive, u8 cns, u32 nsid, void *data)
{
	struct nvme_command command = {
		.identify.opcode = nvme_admin_identify,
		.identify.nsid = cpu_to_le32(nsid),
		.identify.dptr.prp1 = cpu_to_le64(device_addr_of(drive, data)),
		.identify.cns = cns,
	};

	return drive_execute(drive, &command, "Identify", IDENTIFY_TIMEOUT);
}

static int run_enabled(struct drive *drive, int (*job)(struct drive *drive))
{
	u16 command;
	int err;

	drive->cap = lo_hi_readq(drive->registers + NVME_REG_CAP);
	if (NVME_CAP_MPSMIN(drive->cap) ||
	    completion_doorbell(drive) >= pci_resource_len(drive->pdev, 0))
		return smartio_fail(drive->error, -EIO, X6);

	/* What a borrower has left running must stop before the drive reaches any memory. */
	err = configure(drive, 0);
	if (err)
		return err;
	err = map_memory(drive);
	if (err)
		return smartio_fail(drive->error, err, X7, -err);

	pci_set_master(drive->pdev);
	err = enable(drive) ?: job(drive);

	/* That would undo a shutdown. */
	if (!(readl(drive->registers + NVME_REG_CC) & NVME_CC_SHN_MASK))
		writel(0, drive->registers + NVME_REG_CC);
	pci_clear_master(drive->pdev);

	/* The answer to a read comes after the drive's last writes. */
	pci_read_config_word(drive->pdev, PCI_COMMAND, &command);
	unmap_memory(drive);
	return err;
}

/* Enable the drive for the length of @job. It needs a reset afterwards. */
int drive_run(struct lender_function *function, int (*job)(struct drive *drive),
	      struct smartio_error *error)
{
	struct drive drive = { .offer = function->offer, .pdev = function->pdev, .error = error };
	int err;

	if (pci_resource_len(drive.pdev, 0) > NVME_REG_DBS)
		drive.registers = pci_ioremap_bar(drive.pdev, 0);
	if (!drive.registers)
		return smartio_fail(error, -ENOMEM, X8);
	err = run_enabled(&drive, job);
	iounmap(drive.registers);
	return err;
}

static int shut_down(struct drive *drive)
{
	void __iomem *config = drive->registers + NVME_REG_CC;
	u32 status;

	writel(readl(config) | NVME_CC_SHN_NORMAL, config);
	if (readl_poll_timeout(drive->registers + NVME_REG_CSTS, status,
			       PCI_POSSIBLE_ERROR(status) ||
			       (status & NVME_CSTS_SHST_MASK) == NVME_CSTS_SHST_CMPLT,
			       POLL_US, SHUTDOWN_TIMEOUT_US) || PCI_POSSIBLE_ERROR(status))
		return smartio_fail(drive->error, -ETIMEDOUT, X9);
	return 0;
}

/* Have the drives write their caches back. A borrower that was cut off could not. */
void lender_drives_shut_down(struct lender_offer *offer)
{
	struct lender_function *function;
	struct smartio_error error;

	for_each_function(function, offer)
		if (lender_is_drive(function) && drive_run(function, shut_down, &error))
			pci_warn(function->pdev, "cannot be shut down: %s\n", smartio_why(&error, -EIO));
}
