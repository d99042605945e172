// SPDX-License-Identifier: GPL-2.0
/* The controller's registers and its admin queue. */
#include <linux/delay.h>
#include <linux/interrupt.h>
#include <linux/io-64-nonatomic-lo-hi.h>

#include "manager.h"

#define ADMIN_TIMEOUT		(20 * HZ)
#define SHUTDOWN_TIMEOUT_MS	20000
#define CAP_TIMEOUT_UNIT_MS	500
/* A fatal status raises no interrupt. */
#define STATUS_INTERVAL		(HZ / 10)

#define admin_device_addr_of(controller, field) \
	((controller)->admin_device_addr + offsetof(struct admin_memory, field))

static irqreturn_t admin_interrupt(int irq, void *data)
{
	struct controller *controller = data;

	wake_up(&controller->admin_wait);
	return IRQ_HANDLED;
}

bool controller_is_ready(struct controller *controller)
{
	u32 status = readl(controller->regs + NVME_REG_CSTS);

	return (status & (NVME_CSTS_RDY | NVME_CSTS_CFS)) == NVME_CSTS_RDY;
}

static int execute(struct controller *controller, struct nvme_command *command, u32 *result)
{
	void __iomem *doorbells = controller->regs + NVME_REG_DBS;
	unsigned int count = controller->admin_count++;
	unsigned int next = (count + 1) % ADMIN_ENTRIES;
	struct nvme_completion *cqe = &controller->admin->cq[count % ADMIN_ENTRIES];
	unsigned long deadline = jiffies + ADMIN_TIMEOUT;
	bool phase = !(count / ADMIN_ENTRIES % 2);
	int status;

	command->common.command_id = count & S16_MAX;
	controller->admin->sq[count % ADMIN_ENTRIES] = *command;
	writel(next, doorbells + sq_doorbell_offset(0, controller->stride));

	while (!wait_event_timeout(controller->admin_wait, cqe_is_new(cqe, phase), STATUS_INTERVAL)) {
		if (!controller_is_ready(controller))
			return -EIO;
		if (time_after(jiffies, deadline))
			return -ETIMEDOUT;
	}
	if (cqe->command_id != command->common.command_id)
		return -EIO;

	status = le16_to_cpu(cqe->status) >> 1;
	if (result)
		*result = le32_to_cpu(cqe->result.u32);
	writel(next, doorbells + cq_doorbell_offset(0, controller->stride));
	return status;
}

/* The answer is in the admin memory's data page. */
int controller_identify(struct controller *controller, u8 cns, u32 nsid)
{
	struct nvme_command command = { .identify = {
		.opcode = nvme_admin_identify,
		.nsid = cpu_to_le32(nsid),
		.dptr.prp1 = cpu_to_le64(admin_device_addr_of(controller, data)),
		.cns = cns,
	} };

	memset(controller->admin->data, 0, sizeof(controller->admin->data));
	return execute(controller, &command, NULL);
}

/* The PCI core knows only entry 0, since the others' interrupts are not this node's. */
static void set_vector(struct controller *controller, u16 id, const struct msi_msg *msi)
{
	void __iomem *entry = controller->msix_table + id * PCI_MSIX_ENTRY_SIZE;
	u32 control = readl(entry + PCI_MSIX_ENTRY_VECTOR_CTRL);

	writel(control | PCI_MSIX_ENTRY_CTRL_MASKBIT, entry + PCI_MSIX_ENTRY_VECTOR_CTRL);
	if (msi) {
		writel(msi->address_lo, entry + PCI_MSIX_ENTRY_LOWER_ADDR);
		writel(msi->address_hi, entry + PCI_MSIX_ENTRY_UPPER_ADDR);
		writel(msi->data, entry + PCI_MSIX_ENTRY_DATA);
		writel(control & ~PCI_MSIX_ENTRY_CTRL_MASKBIT, entry + PCI_MSIX_ENTRY_VECTOR_CTRL);
	}

	/* Its completion follows any message that the entry has sent. */
	readl(entry + PCI_MSIX_ENTRY_VECTOR_CTRL);
}

int controller_create_cq(struct controller *controller, const struct queue_place *place)
{
	struct nvme_command command = { .create_cq = {
		.opcode = nvme_admin_create_cq,
		.prp1 = cpu_to_le64(place->cq_device_addr),
		.cqid = cpu_to_le16(place->id),
		.qsize = cpu_to_le16(controller->entries - 1),
		.cq_flags = cpu_to_le16(NVME_QUEUE_PHYS_CONTIG | NVME_CQ_IRQ_ENABLED),
		.irq_vector = cpu_to_le16(place->id),
	} };
	int ret = execute(controller, &command, NULL);

	if (!ret)
		set_vector(controller, place->id, &place->msi);
	return ret;
}

int controller_create_sq(struct controller *controller, const struct queue_place *place)
{
	struct nvme_command command = { .create_sq = {
		.opcode = nvme_admin_create_sq,
		.prp1 = cpu_to_le64(place->sq_device_addr),
		.sqid = cpu_to_le16(place->id),
		.qsize = cpu_to_le16(controller->entries - 1),
		.sq_flags = cpu_to_le16(NVME_QUEUE_PHYS_CONTIG | NVME_SQ_PRIO_MEDIUM),
		.cqid = cpu_to_le16(place->id),
	} };

	return execute(controller, &command, NULL);
}

static int delete_queue(struct controller *controller, u8 opcode, u16 id)
{
	struct nvme_command command = { .delete_queue = {
		.opcode = opcode,
		.qid = cpu_to_le16(id),
	} };

	return execute(controller, &command, NULL);
}

/* After success, each of its commands has been completed or aborted. */
int controller_delete_sq(struct controller *controller, u16 id)
{
	return delete_queue(controller, nvme_admin_delete_sq, id);
}

int controller_delete_cq(struct controller *controller, u16 id)
{
	set_vector(controller, id, NULL);
	return delete_queue(controller, nvme_admin_delete_cq, id);
}

/* All-ones is waited out too, since someone else may be resetting the function. */
static int wait_for_status(struct controller *controller, u32 mask, u32 value, unsigned int ms)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(ms);
	u32 status;

	for (;;) {
		status = readl(controller->regs + NVME_REG_CSTS);
		if (!PCI_POSSIBLE_ERROR(status) && (status & mask) == value)
			return 0;
		if (pci_dev_is_disconnected(controller->pdev))
			return -ENODEV;
		if (time_after(jiffies, deadline))
			return -ETIMEDOUT;
		usleep_range(1000, 2000);
	}
}

static int configure(struct controller *controller, u32 config)
{
	writel(config, controller->regs + NVME_REG_CC);
	return wait_for_status(controller, NVME_CSTS_RDY | NVME_CSTS_CFS,
			       config & NVME_CC_ENABLE ? NVME_CSTS_RDY : 0,
			       (NVME_CAP_TIMEOUT(controller->cap) + 1) * CAP_TIMEOUT_UNIT_MS);
}

static int enable(struct controller *controller)
{
	u32 config = NVME_CC_CSS_NVM | NVME_CC_AMS_RR | NVME_CC_IOSQES | NVME_CC_IOCQES;
	void __iomem *regs = controller->regs;

	memset(controller->admin->cq, 0, sizeof(controller->admin->cq));
	controller->admin_count = 0;
	pci_set_master(controller->pdev);
	writel((ADMIN_ENTRIES - 1) << 16 | (ADMIN_ENTRIES - 1), regs + NVME_REG_AQA);
	lo_hi_writeq(admin_device_addr_of(controller, sq), regs + NVME_REG_ASQ);
	lo_hi_writeq(admin_device_addr_of(controller, cq), regs + NVME_REG_ACQ);
	writel(config, regs + NVME_REG_CC);
	return configure(controller, config | NVME_CC_ENABLE);
}

static int request_queues(struct controller *controller)
{
	u32 last = controller->queue_limit - 1, granted;
	struct nvme_command command = { .features = {
		.opcode = nvme_admin_set_features,
		.fid = cpu_to_le32(NVME_FEAT_NUM_QUEUES),
		.dword11 = cpu_to_le32(last << 16 | last),
	} };
	int ret = execute(controller, &command, &granted);

	if (!ret && !controller->queue_count)
		controller->queue_count = min3(last, granted >> 16, granted & U16_MAX) + 1;
	return ret;
}

/* Reset and enable it. After success it has no I/O queue, and no earlier command runs. */
int controller_restart(struct controller *controller, struct smartio_error *error)
{
	unsigned int id;
	int ret;

	ret = configure(controller, 0);
	for (id = 1; id <= controller->queue_count; id++)
		set_vector(controller, id, NULL);
	if (ret)
		return smartio_fail(error, ret, CONTROLLER_RUNS,
				    readl(controller->regs + NVME_REG_CSTS));

	ret = enable(controller);
	if (ret)
		return smartio_fail(error, ret, CONTROLLER_NOT_READY,
				    readl(controller->regs + NVME_REG_CSTS));

	ret = request_queues(controller);
	if (ret)
		return smartio_fail(error, -EIO, NO_QUEUES, ret);
	return 0;
}

/* Have it write its cache back, and stop. */
void controller_shut_down(struct controller *controller)
{
	void __iomem *config = controller->regs + NVME_REG_CC;

	if (controller_is_ready(controller)) {
		writel(readl(config) | NVME_CC_SHN_NORMAL, config);
		if (wait_for_status(controller, NVME_CSTS_SHST_MASK, NVME_CSTS_SHST_CMPLT,
				    SHUTDOWN_TIMEOUT_MS))
			pci_warn(controller->pdev, "its shutdown did not complete\n");
		configure(controller, 0);
	}
	pci_clear_master(controller->pdev);
}

size_t controller_doorbells_size(const struct controller *controller)
{
	return ALIGN(sq_doorbell_offset(controller->queue_count + 1, controller->stride),
		     WIRE_PAGE_SIZE);
}

static int read_limits(struct controller *controller, struct smartio_error *error)
{
	u64 cap = lo_hi_readq(controller->regs + NVME_REG_CAP);
	struct pci_dev *pdev = controller->pdev;
	u64 ids;

	if (PCI_POSSIBLE_ERROR(cap))
		return smartio_fail(error, -EIO, CONTROLLER_MUTE);
	if (NVME_CAP_MPSMIN(cap) || !(NVME_CAP_CSS(cap) & NVME_CAP_CSS_NVM) || !NVME_CAP_MQES(cap))
		return smartio_fail(error, -EOPNOTSUPP, NO_NVM);

	controller->cap = cap;
	controller->stride = sizeof(u32) << NVME_CAP_STRIDE(cap);
	controller->entries = min_t(u32, NVME_CAP_MQES(cap) + 1, WIRE_NVME_ENTRIES_MAX);
	ids = div_u64(pci_resource_len(pdev, 0) - NVME_REG_DBS, 2 * controller->stride);
	ids = min_t(u64, ids, clamp(pci_msix_vec_count(pdev), 0, QUEUE_IDS));
	if (ids < 2)
		return smartio_fail(error, -EOPNOTSUPP, NO_DOORBELLS);
	controller->queue_limit = ids - 1;
	return 0;
}

static void __iomem *map_msix_table(struct controller *controller)
{
	struct pci_dev *pdev = controller->pdev;
	u32 table;

	pci_read_config_dword(pdev, pdev->msix_cap + PCI_MSIX_TABLE, &table);
	return pci_iomap_range(pdev, table & PCI_MSIX_TABLE_BIR, table & PCI_MSIX_TABLE_OFFSET,
			       (controller->queue_limit + 1) * PCI_MSIX_ENTRY_SIZE);
}

/* The caller provides the admin memory. */
int controller_init(struct controller *controller, struct pci_dev *pdev,
		    struct smartio_error *error)
{
	int err;

	controller->pdev = pdev;
	init_waitqueue_head(&controller->admin_wait);
	controller->regs = pci_iomap(pdev, 0, 0);
	if (!controller->regs)
		return -ENOMEM;

	err = read_limits(controller, error);
	if (err)
		goto err_regs;

	err = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSIX);
	if (err < 0) {
		err = smartio_fail(error, err, NO_MSIX, -err);
		goto err_regs;
	}

	controller->msix_table = map_msix_table(controller);
	if (!controller->msix_table) {
		err = -ENOMEM;
		goto err_vectors;
	}

	err = request_irq(pci_irq_vector(pdev, 0), admin_interrupt, 0, "snvme-admin", controller);
	if (!err)
		return 0;

	pci_iounmap(pdev, controller->msix_table);
err_vectors:
	pci_free_irq_vectors(pdev);
err_regs:
	pci_iounmap(pdev, controller->regs);
	return err;
}

void controller_exit(struct controller *controller)
{
	struct pci_dev *pdev = controller->pdev;

	free_irq(pci_irq_vector(pdev, 0), controller);
	pci_iounmap(pdev, controller->msix_table);
	pci_free_irq_vectors(pdev);
	pci_iounmap(pdev, controller->regs);
}
