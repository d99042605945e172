// SPDX-License-Identifier: GPL-2.0
/*
 * The controller's I/O queues and their vectors. What issues a command returns a
 * positive NVMe status for a refusal, and an errno if only a reset can help.
 */
#include <linux/interrupt.h>

#include "manager/manager.h"

static irqreturn_t admin_interrupt(int irq, void *data)
{
	struct controller *controller = data;

	wake_up(&controller->admin.wait);
	mod_delayed_work(share_wq, controller->work, 0);
	return IRQ_HANDLED;
}

static int execute(struct controller *controller, struct nvme_command *command, u32 *result)
{
	return smartio_admin_execute(&controller->admin, command, ADMIN_TIMEOUT, result);
}

/* The PCI core knows only entry 0, since most others' interrupts are not this node's. */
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

static void drop_vector(struct controller *controller, u16 id)
{
	set_vector(controller, id, NULL);
	controller_relay_del(controller, id);
}

int controller_create_cq(struct controller *controller, const struct queue_place *place)
{
	struct nvme_command command = { .create_cq = {
		.opcode = nvme_admin_create_cq,
		.prp1 = cpu_to_le64(place->cq_device_addr),
		.cqid = cpu_to_le16(place->id),
		.qsize = cpu_to_le16(controller->entries - 1),
		.cq_flags = cpu_to_le16(NVME_QUEUE_PHYS_CONTIG |
					(place->polled ? 0 : NVME_CQ_IRQ_ENABLED)),
		.irq_vector = cpu_to_le16(place->polled ? 0 : place->id),
	} };
	int ret = execute(controller, &command, NULL);
	struct msi_msg msi = place->msi;

	if (place->polled)
		return ret;
	if (!ret && place->relay_to)
		ret = controller_relay_add(controller, place, &msi);
	if (!ret)
		set_vector(controller, place->id, &msi);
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
	drop_vector(controller, id);
	return delete_queue(controller, nvme_admin_delete_cq, id);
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

int controller_enable_events(struct controller *controller)
{
	struct nvme_command command = { .features = {
		.opcode = nvme_admin_set_features,
		.fid = cpu_to_le32(NVME_FEAT_ASYNC_EVENT),
		.dword11 = cpu_to_le32(NVME_AEN_CFG_NS_ATTR),
	} };

	return execute(controller, &command, NULL);
}

void controller_ask_for_event(struct controller *controller)
{
	struct nvme_command command = { .common.opcode = nvme_admin_async_event };

	smartio_admin_submit(&controller->admin, ADMIN_SLOT_EVENT, &command);
}

/* Reset and enable it. After success it has no I/O queue, and no earlier command runs. */
int controller_restart(struct controller *controller, struct smartio_error *error)
{
	unsigned int id;
	int ret;

	ret = smartio_admin_restart(&controller->admin, NVME_CC_CSS_NVM, error);
	for (id = 1; id <= controller->queue_count; id++)
		drop_vector(controller, id);
	if (ret)
		return ret;

	ret = request_queues(controller);
	if (ret)
		return smartio_fail(error, -EIO, NO_QUEUES, ret);
	return 0;
}

size_t controller_doorbells_size(const struct controller *controller)
{
	return ALIGN(sq_doorbell_offset(controller->queue_count + 1, controller->admin.stride),
		     WIRE_PAGE_SIZE);
}

static int read_limits(struct controller *controller, struct smartio_error *error)
{
	u64 cap = controller->admin.cap;
	struct pci_dev *pdev = controller->admin.pdev;
	u64 ids;

	controller->entries = min_t(u32, smartio_admin_io_entries(&controller->admin),
				    WIRE_NVME_ENTRIES_MAX);
	if (!(NVME_CAP_CSS(cap) & NVME_CAP_CSS_NVM) || controller->entries < 2)
		return smartio_fail(error, -EOPNOTSUPP, NO_NVM);
	if (controller->admin.quirks & QUIRK_ONE_VECTOR)
		return smartio_fail(error, -EOPNOTSUPP, NO_VECTORS);

	ids = div_u64(pci_resource_len(pdev, 0) - NVME_REG_DBS, 2 * controller->admin.stride);
	ids = min_t(u64, ids, clamp(pci_msix_vec_count(pdev), 0, QUEUE_IDS));
	if (ids < 2)
		return smartio_fail(error, -EOPNOTSUPP, NO_DOORBELLS);
	controller->queue_limit = ids - 1;
	return 0;
}

static void __iomem *map_msix_table(struct controller *controller)
{
	struct pci_dev *pdev = controller->admin.pdev;
	u32 table;

	pci_read_config_dword(pdev, pdev->msix_cap + PCI_MSIX_TABLE, &table);
	return pci_iomap_range(pdev, table & PCI_MSIX_TABLE_BIR, table & PCI_MSIX_TABLE_OFFSET,
			       (controller->queue_limit + 1) * PCI_MSIX_ENTRY_SIZE);
}

static u64 interrupt_range_of(int irq)
{
	struct msi_msg msg;

	get_cached_msi_msg(irq, &msg);
	return ALIGN_DOWN((u64)msg.address_hi << 32 | msg.address_lo, WIRE_MSI_WINDOW_SIZE);
}

/* The admin queue goes to @device_addr in @domain. */
int controller_open(struct controller *controller, struct pci_dev *pdev,
		    struct iommu_domain *domain, u64 device_addr, struct smartio_error *error)
{
	int err = smartio_admin_open(&controller->admin, pdev, domain, device_addr, error);

	if (err)
		return err;
	xa_init(&controller->relays);
	err = read_limits(controller, error);
	if (err)
		goto err_admin;

	err = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSIX);
	if (err < 0) {
		err = smartio_fail(error, err, NO_MSIX, -err);
		goto err_admin;
	}

	controller->msix_table = map_msix_table(controller);
	if (!controller->msix_table) {
		err = -ENOMEM;
		goto err_vectors;
	}

	err = request_irq(pci_irq_vector(pdev, 0), admin_interrupt, 0, "snvme-admin", controller);
	if (!err) {
		controller->own_msi_device_addr = interrupt_range_of(pci_irq_vector(pdev, 0));
		return 0;
	}

	pci_iounmap(pdev, controller->msix_table);
err_vectors:
	pci_free_irq_vectors(pdev);
err_admin:
	smartio_admin_close(&controller->admin);
	return err;
}

void controller_close(struct controller *controller)
{
	struct pci_dev *pdev = controller->admin.pdev;

	xa_destroy(&controller->relays);
	ntb_map_vectors_free(&controller->relay_vectors);
	free_irq(pci_irq_vector(pdev, 0), controller);
	pci_iounmap(pdev, controller->msix_table);
	pci_free_irq_vectors(pdev);
	smartio_admin_close(&controller->admin);
}
