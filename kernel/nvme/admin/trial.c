// SPDX-License-Identifier: GPL-2.0
/*
 * A driver that finds out whether a drive's DMA gets here, and how fast. It makes no disk, and
 * sends no I/O command but Read. It matches nothing but a driver_override, does all in its probe,
 * and leaves the results in sysfs.
 */
#include <linux/dma-mapping.h>
#include <linux/interrupt.h>
#include <smartio/nvme_admin.h>

#include "trial.h"

#define QUEUE_ID	1
#define ENTRIES_MAX	32
#define TRANSFER_MAX	SZ_128K
#define READ_NS		NSEC_PER_SEC
#define READ_TIMEOUT	(5 * HZ)

/* What is read is not looked at, so all commands share one buffer. */
struct trial_memory {
	struct nvme_command sq[ENTRIES_MAX] __aligned(ADMIN_PAGE_SIZE);
	struct nvme_completion cq[ENTRIES_MAX] __aligned(ADMIN_PAGE_SIZE);
	__le64 prps[TRANSFER_MAX / ADMIN_PAGE_SIZE] __aligned(ADMIN_PAGE_SIZE);
	u8 data[TRANSFER_MAX] __aligned(ADMIN_PAGE_SIZE);
};

struct trial {
	struct smartio_admin admin;
	struct trial_memory *memory;
	dma_addr_t device_addr;		/* of @memory */
	bool given_up;
	unsigned int entries;
	u32 namespace;
	u32 transfer;			/* in bytes */
	u32 transfer_blocks;
	u64 transfers;			/* that the namespace has room for */

	/* The results */
	u64 dma_works;
	u64 interrupts;
	u64 read_rate;			/* in bytes a second; zero if it could not be read */
};

#define device_addr_of(trial, field) ((trial)->device_addr + offsetof(struct trial_memory, field))

#define RESULT_ATTR(name) \
static ssize_t name##_show(struct device *dev, struct device_attribute *attr, char *buf) \
{ \
	return sysfs_emit(buf, "%llu\n", ((struct trial *)dev_get_drvdata(dev))->name); \
} \
static DEVICE_ATTR_RO(name)

RESULT_ATTR(dma_works);
RESULT_ATTR(interrupts);
RESULT_ATTR(read_rate);

static struct attribute *trial_attrs[] = {
	&dev_attr_dma_works.attr, &dev_attr_interrupts.attr, &dev_attr_read_rate.attr, NULL
};
ATTRIBUTE_GROUPS(trial);

static irqreturn_t trial_interrupt(int irq, void *data)
{
	struct trial *trial = data;

	trial->interrupts++;
	wake_up(&trial->admin.wait);
	return IRQ_HANDLED;
}

/* The first, if it has no metadata. A drive of NVMe 1.0 has no list, and begins with 1. */
static int choose_namespace(struct trial *trial)
{
	struct smartio_admin *admin = &trial->admin;
	const void *data = admin->memory->data;
	const struct nvme_id_ctrl *controller = data;
	const struct nvme_id_ns *ns = data;
	const struct nvme_lbaf *format;
	int ret = 0;

	trial->transfer = min(TRANSFER_MAX, ADMIN_PAGE_SIZE << min(controller->mdts ?: 8, 8));
	trial->namespace = 1;
	if (smartio_admin_knows_cns(admin, NVME_ID_CNS_NS_ACTIVE_LIST)) {
		ret = smartio_admin_identify(admin, NVME_ID_CNS_NS_ACTIVE_LIST, 0);
		trial->namespace = le32_to_cpup(data);
	}
	ret = ret ?: smartio_admin_identify(admin, NVME_ID_CNS_NS, trial->namespace);
	if (ret)
		return ret;

	format = &ns->lbaf[nvme_lbaf_index(ns->flbas)];
	if (format->ms || format->ds < ilog2(SZ_512) || format->ds > ilog2(trial->transfer))
		return NVME_SC_INVALID_FORMAT;
	trial->transfer_blocks = trial->transfer >> format->ds;
	trial->transfers = div_u64(le64_to_cpu(ns->nsze), trial->transfer_blocks);
	return trial->transfers ? 0 : NVME_SC_INVALID_NS;
}

static int create_queues(struct trial *trial)
{
	struct nvme_command commands[] = {
		{ .features = {
			.opcode = nvme_admin_set_features,
			.fid = cpu_to_le32(NVME_FEAT_NUM_QUEUES),
		} },
		{ .create_cq = {
			.opcode = nvme_admin_create_cq,
			.prp1 = cpu_to_le64(device_addr_of(trial, cq)),
			.cqid = cpu_to_le16(QUEUE_ID),
			.qsize = cpu_to_le16(trial->entries - 1),
			.cq_flags = cpu_to_le16(NVME_QUEUE_PHYS_CONTIG | NVME_CQ_IRQ_ENABLED),
		} },
		{ .create_sq = {
			.opcode = nvme_admin_create_sq,
			.prp1 = cpu_to_le64(device_addr_of(trial, sq)),
			.sqid = cpu_to_le16(QUEUE_ID),
			.qsize = cpu_to_le16(trial->entries - 1),
			.sq_flags = cpu_to_le16(NVME_QUEUE_PHYS_CONTIG),
			.cqid = cpu_to_le16(QUEUE_ID),
		} },
	};
	int i, ret = 0;

	if (trial->entries < 2 ||
	    NVME_REG_DBS + cq_doorbell_offset(QUEUE_ID, trial->admin.stride) >=
	    pci_resource_len(trial->admin.pdev, 0))
		return NVME_SC_QID_INVALID;
	for (i = 0; !ret && i < ARRAY_SIZE(commands); i++)
		ret = smartio_admin_execute(&trial->admin, &commands[i], ADMIN_TIMEOUT, NULL);
	return ret;
}

static void put_read(struct trial *trial, unsigned long number)
{
	u64 second = trial->transfer > 2 * ADMIN_PAGE_SIZE ? device_addr_of(trial, prps) :
		     le64_to_cpu(trial->memory->prps[0]);

	trial->memory->sq[number % trial->entries] = (struct nvme_command) { .rw = {
		.opcode = nvme_cmd_read,
		.command_id = number & S16_MAX,
		.nsid = cpu_to_le32(trial->namespace),
		.dptr.prp1 = cpu_to_le64(device_addr_of(trial, data)),
		.dptr.prp2 = cpu_to_le64(second),
		.slba = cpu_to_le64(number % trial->transfers * trial->transfer_blocks),
		.length = cpu_to_le16(trial->transfer_blocks - 1),
	} };
}

/* Keep the queue full for a second, and then let it drain. */
static int read_for_a_while(struct trial *trial)
{
	void __iomem *doorbells = trial->admin.regs + NVME_REG_DBS;
	unsigned int entries = trial->entries, stride = trial->admin.stride, i;
	u64 start = ktime_get_ns();
	unsigned long sent = 0, done = 0;
	struct nvme_completion *cqe;
	int status = 0;

	for (i = 0; i < ARRAY_SIZE(trial->memory->prps) - 1; i++)
		trial->memory->prps[i] = cpu_to_le64(device_addr_of(trial, data) +
						     (i + 1) * ADMIN_PAGE_SIZE);
	do {
		while (sent - done < entries - 1 && !status &&
		       (!sent || ktime_get_ns() - start < READ_NS)) {
			put_read(trial, sent++);
			writel(sent % entries, doorbells + sq_doorbell_offset(QUEUE_ID, stride));
		}

		/* A drive whose interrupts are lost is polled. */
		cqe = &trial->memory->cq[done % entries];
		for (i = 0; !wait_event_idle_timeout(trial->admin.wait,
						     cqe_is_new(cqe, !(done / entries % 2)), 1); i++)
			if (i == READ_TIMEOUT)
				return -ETIMEDOUT;
		status = status ?: le16_to_cpu(cqe->status) >> 1;
		writel(++done % entries, doorbells + cq_doorbell_offset(QUEUE_ID, stride));
		cond_resched();
	} while (done < sent);

	if (!status)
		trial->read_rate = mul_u64_u64_div_u64(done * trial->transfer, NSEC_PER_SEC,
						       ktime_get_ns() - start);
	return status;
}

/* For its first command the drive reads this node's memory once, and writes it twice. */
static int try_dma(struct trial *trial)
{
	struct smartio_admin *admin = &trial->admin;
	struct smartio_error error;
	int ret = smartio_admin_restart(admin, smartio_admin_all_sets(admin), &error);

	if (ret)
		return ret;
	ret = smartio_admin_identify(admin, NVME_ID_CNS_CTRL, 0);
	if (!ret && !memchr_inv(admin->memory->data, 0, sizeof(admin->memory->data)))
		ret = -EIO;

	trial->entries = min_t(u32, smartio_admin_io_entries(admin), ENTRIES_MAX);
	ret = ret ?: choose_namespace(trial) ?: create_queues(trial) ?: read_for_a_while(trial);

	/* A refusal too has come by DMA. A drive that is stuck would not shut down. */
	trial->dma_works = ret >= 0;
	trial->given_up = ret < 0;
	return 0;
}

static int with_admin_queue(struct trial *trial, struct pci_dev *pdev)
{
	struct smartio_error error;
	int err = smartio_admin_open(&trial->admin, pdev, NULL, 0, &error);

	if (err)
		return err;
	trial->admin.cancel = &trial->given_up;
	err = request_irq(pci_irq_vector(pdev, 0), trial_interrupt, 0, TRIAL_DRIVER, trial);
	if (!err) {
		err = try_dma(trial);
		free_irq(pci_irq_vector(pdev, 0), trial);
	}
	smartio_admin_close(&trial->admin);
	return err;
}

static int trial_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct trial *trial = devm_kzalloc(&pdev->dev, sizeof(*trial), GFP_KERNEL);
	int err;

	if (!trial)
		return -ENOMEM;
	err = smartio_is_drive(pdev) ? pcim_enable_device(pdev) : -ENODEV;
	if (err)
		return err;
	dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	trial->memory = dmam_alloc_coherent(&pdev->dev, sizeof(*trial->memory), &trial->device_addr,
					    GFP_KERNEL);
	if (!trial->memory)
		return -ENOMEM;
	pci_set_drvdata(pdev, trial);

	err = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSIX | PCI_IRQ_MSI);
	if (err < 0)
		return err;
	err = with_admin_queue(trial, pdev);
	pci_free_irq_vectors(pdev);
	return err;
}

struct pci_driver trial_driver = {
	.name = TRIAL_DRIVER,
	.probe = trial_probe,
	.dev_groups = trial_groups,
};
