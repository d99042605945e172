// SPDX-License-Identifier: GPL-2.0
/*
 * A remote client's way to the drive's doorbells. They begin 4 KiB into its BAR, so a larger page
 * would show the controller's own registers too, with which one client could take the drive from
 * all. With such pages the client writes to a copy in RAM, and signals this node to pass that on.
 */
#include <linux/iommu.h>
#include <linux/vmalloc.h>

#include "manager/manager.h"

#define ARE_RELAYED	(!PAGE_ALIGNED(NVME_REG_DBS))

phys_addr_t doorbells_phys(const struct drive *drive)
{
	return pci_resource_start(drive->share->pdev, 0) + NVME_REG_DBS;
}

static void pass_on(struct manager_loan *loan, unsigned int offset, u16 *rung)
{
	const struct controller *controller = &loan->drive->controller;
	u32 value = le32_to_cpu(READ_ONCE(loan->doorbells.copy[offset / sizeof(u32)]));

	if (value == *rung || value >= controller->entries)
		return;
	*rung = value;
	writel(value, controller->admin.regs + NVME_REG_DBS + offset);
}

/* Neither ring can go all the way round between two looks, since the drive would not follow. */
static void client_rang(struct ntb_map_signal *signal)
{
	struct manager_loan *loan = container_of(signal, struct manager_loan, doorbells.signal);
	unsigned int stride = loan->drive->controller.admin.stride, i;
	struct doorbells *doorbells = &loan->doorbells;

	guard(spinlock_irqsave)(&doorbells->lock);
	for (i = 0; doorbells->passing && i < loan->queue_count; i++) {
		pass_on(loan, cq_doorbell_offset(loan->queues[i].id, stride), &doorbells->heads[i]);
		pass_on(loan, sq_doorbell_offset(loan->queues[i].id, stride), &doorbells->tails[i]);
	}
}

/* Free them after a failure too. */
int doorbells_alloc(struct manager_loan *loan, struct smartio_error *error)
{
	size_t size = PAGE_ALIGN(controller_doorbells_size(&loan->drive->controller));
	struct doorbells *doorbells = &loan->doorbells;
	int err;

	err = ntb_map_range_alloc(loan->core.peer, &doorbells->range, size, PAGE_SIZE, error);
	if (err || !ARE_RELAYED)
		return err;

	spin_lock_init(&doorbells->lock);
	doorbells->signal.handler = client_rang;
	doorbells->copy = vzalloc(size);
	return doorbells->copy ? ntb_map_signal_alloc(loan->core.peer, &doorbells->signal) :
	       -ENOMEM;
}

/* They are hidden. */
void doorbells_free(struct manager_loan *loan)
{
	ntb_map_signal_free(&loan->doorbells.signal);
	ntb_map_range_free(&loan->doorbells.range);
	vfree(no_free_ptr(loan->doorbells.copy));
}

static void set_passing(struct doorbells *doorbells, bool passing)
{
	guard(spinlock_irqsave)(&doorbells->lock);
	memset(doorbells->heads, 0, sizeof(doorbells->heads));
	memset(doorbells->tails, 0, sizeof(doorbells->tails));
	doorbells->passing = passing;
}

/* The client's queues have just been created. */
int doorbells_show(struct manager_loan *loan)
{
	struct doorbells *doorbells = &loan->doorbells;
	int err;

	lockdep_assert_held(&manager_lock);
	if (!ARE_RELAYED)
		return ntb_map_reveal(&doorbells->range, doorbells_phys(loan->drive),
				      NTB_MAP_MMIO_PROT);

	memset(doorbells->copy, 0, doorbells->range.size);
	err = ntb_map_range_map_vmalloc(&doorbells->range, doorbells->copy, IOMMU_WRITE);
	set_passing(doorbells, !err);
	return err;
}

void doorbells_hide(struct manager_loan *loan)
{
	lockdep_assert_held(&manager_lock);
	if (ARE_RELAYED)
		set_passing(&loan->doorbells, false);
	ntb_map_conceal(&loan->doorbells.range);
}
