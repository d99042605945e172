// SPDX-License-Identifier: GPL-2.0
/* The controller's registers and its admin queue. */
#include <linux/delay.h>
#include <linux/dma-mapping.h>
#include <linux/io-64-nonatomic-lo-hi.h>

#include "quirks.h"

#define SHUTDOWN_TIMEOUT_MS	60000
#define READY_TIMEOUT_UNIT_MS	500
#define SLOW_RESET_MS		2300

#define device_addr_of(admin, field) ((admin)->device_addr + offsetof(struct admin_memory, field))

bool smartio_admin_is_ready(struct smartio_admin *admin)
{
	u32 status = readl(admin->regs + NVME_REG_CSTS);

	return (status & (NVME_CSTS_RDY | NVME_CSTS_CFS)) == NVME_CSTS_RDY && !admin->confused;
}
EXPORT_SYMBOL_NS_GPL(smartio_admin_is_ready, SMARTIO_NS);

/* A command's ID is its slot, below a count that exposes stale completions. */
void smartio_admin_submit(struct smartio_admin *admin, enum admin_slot slot,
			  struct nvme_command *command)
{
	u16 id = (admin->submitted * ADMIN_ENTRIES + slot) & S16_MAX;

	admin->slots[slot] = (struct admin_outcome) { .pending = true, .command_id = id };
	command->common.command_id = id;
	admin->memory->sq[admin->submitted++ % ADMIN_ENTRIES] = *command;
	writel(admin->submitted % ADMIN_ENTRIES,
	       admin->regs + NVME_REG_DBS + sq_doorbell_offset(0, admin->stride));
}
EXPORT_SYMBOL_NS_GPL(smartio_admin_submit, SMARTIO_NS);

/* Return whether there was one. */
static bool take_completion(struct smartio_admin *admin)
{
	const struct nvme_completion *cqe = &admin->memory->cq[admin->completed % ADMIN_ENTRIES];
	struct admin_outcome *outcome;
	u16 id;

	if (!cqe_is_new(cqe, !(admin->completed / ADMIN_ENTRIES % 2)))
		return false;

	id = READ_ONCE(cqe->command_id);
	outcome = &admin->slots[id % ADMIN_ENTRIES % ADMIN_SLOTS];
	if (!outcome->pending || outcome->command_id != id) {
		admin->confused = true;
		return false;
	}
	outcome->pending = false;
	outcome->status = le16_to_cpu(cqe->status) >> 1;
	outcome->result = le64_to_cpu(cqe->result.u64);
	writel(++admin->completed % ADMIN_ENTRIES,
	       admin->regs + NVME_REG_DBS + cq_doorbell_offset(0, admin->stride));
	return true;
}

/* If so, its outcome is in the slot. */
bool smartio_admin_is_done(struct smartio_admin *admin, enum admin_slot slot)
{
	while (take_completion(admin))
		;
	return !admin->slots[slot].pending;
}
EXPORT_SYMBOL_NS_GPL(smartio_admin_is_done, SMARTIO_NS);

int smartio_admin_execute(struct smartio_admin *admin, struct nvme_command *command,
			  unsigned long timeout, u32 *result)
{
	const enum admin_slot slot = ADMIN_SLOT_AWAITED;
	unsigned long deadline = jiffies + timeout;

	/* An earlier one has been given up, and only a reset takes it back. */
	if (admin->slots[slot].pending)
		return -EIO;
	smartio_admin_submit(admin, slot, command);

	/* A fatal status raises no interrupt, even where there is a handler. */
	while (!wait_event_idle_timeout(admin->wait, smartio_admin_is_done(admin, slot), 1)) {
		if (!smartio_admin_is_ready(admin))
			return -EIO;
		if (admin->cancel && READ_ONCE(*admin->cancel))
			return -ECANCELED;
		if (time_after(jiffies, deadline))
			return -ETIMEDOUT;
	}
	if (result)
		*result = admin->slots[slot].result;
	return admin->slots[slot].status;
}
EXPORT_SYMBOL_NS_GPL(smartio_admin_execute, SMARTIO_NS);

/* The answer is in the memory's data page. */
int smartio_admin_identify(struct smartio_admin *admin, u8 cns, u32 nsid)
{
	struct nvme_command command = { .identify = {
		.opcode = nvme_admin_identify,
		.nsid = cpu_to_le32(nsid),
		.dptr.prp1 = cpu_to_le64(device_addr_of(admin, data)),
		.cns = cns,
	} };

	memset(admin->memory->data, 0, sizeof(admin->memory->data));
	if (!smartio_admin_knows_cns(admin, cns))
		return NVME_SC_INVALID_FIELD | NVME_STATUS_DNR;
	return smartio_admin_execute(admin, &command, ADMIN_TIMEOUT, NULL);
}
EXPORT_SYMBOL_NS_GPL(smartio_admin_identify, SMARTIO_NS);

/* Likewise. */
int smartio_admin_get_log(struct smartio_admin *admin, u8 log, size_t size)
{
	struct nvme_command command = { .get_log_page = {
		.opcode = nvme_admin_get_log_page,
		.nsid = cpu_to_le32(NVME_NSID_ALL),
		.dptr.prp1 = cpu_to_le64(device_addr_of(admin, data)),
		.lid = log,
		.numdl = cpu_to_le16(size / sizeof(u32) - 1),
	} };

	return smartio_admin_execute(admin, &command, ADMIN_TIMEOUT, NULL);
}
EXPORT_SYMBOL_NS_GPL(smartio_admin_get_log, SMARTIO_NS);

/* Fill in the active ones, and zeros after them. A drive without that list is asked about each. */
int smartio_admin_list_namespaces(struct smartio_admin *admin, __le32 nsids[NSIDS_PER_LIST])
{
	int count = 0, ret = smartio_admin_identify(admin, NVME_ID_CNS_NS_ACTIVE_LIST, 0);
	const struct nvme_id_ctrl *controller = (void *)admin->memory->data;
	const struct nvme_id_ns *ns = (void *)admin->memory->data;
	u32 nsid, last;

	if (ret <= 0) {
		memcpy(nsids, admin->memory->data, NVME_IDENTIFY_DATA_SIZE);
		return ret;
	}

	memset(nsids, 0, NVME_IDENTIFY_DATA_SIZE);
	ret = smartio_admin_identify(admin, NVME_ID_CNS_CTRL, 0);
	last = min_t(u32, le32_to_cpu(controller->nn), NSIDS_PER_LIST);
	for (nsid = 1; !ret && nsid <= last; nsid++) {
		ret = smartio_admin_identify(admin, NVME_ID_CNS_NS, nsid);
		if (!ret && ns->ncap)
			nsids[count++] = cpu_to_le32(nsid);
		if (ret > 0 && (ret & NVME_SCT_SC_MASK) == NVME_SC_INVALID_NS)
			ret = 0;
	}
	return ret;
}
EXPORT_SYMBOL_NS_GPL(smartio_admin_list_namespaces, SMARTIO_NS);

/* All-ones is waited out too, since someone else may be resetting the function. */
static int wait_for_status(struct smartio_admin *admin, u32 mask, u32 value, unsigned int ms)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(ms);
	u32 status;

	for (;;) {
		status = readl(admin->regs + NVME_REG_CSTS);
		if (!PCI_POSSIBLE_ERROR(status) && (status & mask) == value)
			return 0;
		if (pci_dev_is_disconnected(admin->pdev) || time_after(jiffies, deadline))
			return -EIO;
		usleep_range(1000, 2000);
	}
}

/* The drive may change these with its configuration. CRTO can say more than CAP's 127 s. */
static unsigned int ready_timeout_ms(struct smartio_admin *admin)
{
	u64 cap = lo_hi_readq(admin->regs + NVME_REG_CAP);
	u32 units = NVME_CAP_TIMEOUT(admin->cap), crto;

	if (PCI_POSSIBLE_ERROR(cap))
		return (units + 1) * READY_TIMEOUT_UNIT_MS;
	crto = cap & NVME_CAP_CRMS_CRWMS ? readl(admin->regs + NVME_REG_CRTO) : 0;
	units = NVME_CAP_TIMEOUT(cap);
	if (!PCI_POSSIBLE_ERROR(crto))
		units = max_t(u32, units, NVME_CRTO_CRWMT(crto));
	return (units + 1) * READY_TIMEOUT_UNIT_MS;
}

static int configure(struct smartio_admin *admin, u32 config)
{
	unsigned int timeout_ms = ready_timeout_ms(admin);

	writel(config, admin->regs + NVME_REG_CC);
	if (!config && admin->quirks & QUIRK_SLOW_RESET)
		msleep(SLOW_RESET_MS);
	return wait_for_status(admin, NVME_CSTS_RDY | NVME_CSTS_CFS,
			       config & NVME_CC_ENABLE ? NVME_CSTS_RDY : 0, timeout_ms);
}

/* Reset it, and enable it with these command sets. After success no earlier command runs. */
int smartio_admin_restart(struct smartio_admin *admin, u32 sets, struct smartio_error *error)
{
	u32 config = sets | NVME_CC_AMS_RR | NVME_CC_IOSQES | NVME_CC_IOCQES;
	void __iomem *regs = admin->regs;

	/* What a borrower has left running must stop before the drive reaches any memory. */
	if (configure(admin, 0))
		return smartio_fail(error, -EIO, CONTROLLER_RUNS, readl(regs + NVME_REG_CSTS));

	memset(admin->memory->cq, 0, sizeof(admin->memory->cq));
	memset(admin->slots, 0, sizeof(admin->slots));
	admin->submitted = 0;
	admin->completed = 0;
	admin->confused = false;
	pci_set_master(admin->pdev);
	writel((ADMIN_ENTRIES - 1) << 16 | (ADMIN_ENTRIES - 1), regs + NVME_REG_AQA);
	lo_hi_writeq(device_addr_of(admin, sq), regs + NVME_REG_ASQ);
	lo_hi_writeq(device_addr_of(admin, cq), regs + NVME_REG_ACQ);
	writel(config, regs + NVME_REG_CC);
	if (configure(admin, config | NVME_CC_ENABLE))
		return smartio_fail(error, -EIO, CONTROLLER_NOT_READY, readl(regs + NVME_REG_CSTS));
	return 0;
}
EXPORT_SYMBOL_NS_GPL(smartio_admin_restart, SMARTIO_NS);

static int map_memory(struct smartio_admin *admin)
{
	const size_t size = sizeof(*admin->memory);

	if (!admin->domain) {
		admin->memory = dma_alloc_coherent(&admin->pdev->dev, size, &admin->device_addr,
						   GFP_KERNEL);
		return admin->memory ? 0 : -ENOMEM;
	}

	admin->memory = alloc_pages_exact(size, GFP_KERNEL | __GFP_ZERO);
	if (!admin->memory)
		return -ENOMEM;
	if (!iommu_map(admin->domain, admin->device_addr, virt_to_phys(admin->memory), size,
		       IOMMU_READ | IOMMU_WRITE | IOMMU_CACHE, GFP_KERNEL))
		return 0;
	free_pages_exact(admin->memory, size);
	return -ENOMEM;
}

/* The function is enabled, and no bus master. Its memory goes to @device_addr in @domain. */
int smartio_admin_open(struct smartio_admin *admin, struct pci_dev *pdev,
		       struct iommu_domain *domain, u64 device_addr, struct smartio_error *error)
{
	int err;

	*admin = (struct smartio_admin) {
		.pdev = pdev, .domain = domain, .device_addr = device_addr
	};
	init_waitqueue_head(&admin->wait);
	admin->regs = pci_iomap(pdev, 0, 0);
	if (!admin->regs)
		return -ENOMEM;

	admin->cap = lo_hi_readq(admin->regs + NVME_REG_CAP);
	admin->version = readl(admin->regs + NVME_REG_VS);
	admin->quirks = quirks_of(pdev);
	admin->stride = sizeof(u32) << NVME_CAP_STRIDE(admin->cap);
	if (PCI_POSSIBLE_ERROR(admin->cap))
		err = smartio_fail(error, -EIO, CONTROLLER_MUTE);
	else if (NVME_CAP_MPSMIN(admin->cap) ||
		 NVME_REG_DBS + admin->stride >= pci_resource_len(pdev, 0))
		err = smartio_fail(error, -EOPNOTSUPP, CONTROLLER_ODD);
	else
		err = map_memory(admin);
	if (err)
		pci_iounmap(pdev, admin->regs);
	return err;
}
EXPORT_SYMBOL_NS_GPL(smartio_admin_open, SMARTIO_NS);

/* Have it write its cache back. Disabling the controller afterwards would undo that. */
void smartio_admin_close(struct smartio_admin *admin)
{
	const size_t size = sizeof(*admin->memory);
	u16 command;

	if (smartio_admin_is_ready(admin) && !(admin->cancel && READ_ONCE(*admin->cancel))) {
		writel(readl(admin->regs + NVME_REG_CC) | NVME_CC_SHN_NORMAL,
		       admin->regs + NVME_REG_CC);
		if (wait_for_status(admin, NVME_CSTS_SHST_MASK, NVME_CSTS_SHST_CMPLT,
				    SHUTDOWN_TIMEOUT_MS))
			pci_warn(admin->pdev, "its shutdown did not complete\n");
	}

	/* The answer to a read comes after the drive's last writes. */
	pci_clear_master(admin->pdev);
	pci_read_config_word(admin->pdev, PCI_COMMAND, &command);
	if (admin->domain) {
		iommu_unmap(admin->domain, admin->device_addr, size);
		free_pages_exact(admin->memory, size);
	} else {
		dma_free_coherent(&admin->pdev->dev, size, admin->memory, admin->device_addr);
	}
	pci_iounmap(admin->pdev, admin->regs);
}
EXPORT_SYMBOL_NS_GPL(smartio_admin_close, SMARTIO_NS);
