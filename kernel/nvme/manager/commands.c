// SPDX-License-Identifier: GPL-2.0
/*
 * A client's submission queues and page lists. They lie on this node, so that the drive need not
 * wait for the link to fetch a command.
 *
 * The client writes its queues through the window. Its data is contiguous for the drive, so any
 * page list just counts up. One list of the slice's pages therefore serves all its commands, and
 * is written once, here.
 */
#include <linux/iommu.h>
#include <linux/vmalloc.h>

#include "manager/manager.h"

/* Bounds what a client can have this node allocate. Its addresses are handed out from the top. */
#define LISTED_PER_QUEUE	SZ_64M

static u64 commands_device_addr(const struct manager_loan *loan)
{
	return PFN_PHYS(loan->commands.device_addrs->pfn_lo);
}

u64 commands_lists_device_addr(const struct manager_loan *loan)
{
	return commands_device_addr(loan) + loan->commands.sqs_size;
}

static void list_pages(struct manager_loan *loan)
{
	const struct commands *commands = &loan->commands;
	u64 end = slice_device_addr(loan) + loan->slice_size, page = end - commands->listed_size;
	__le64 *entry = commands->memory + commands->sqs_size;

	while ((page += WIRE_NVME_PAGE_SIZE) < end)
		*entry++ = cpu_to_le64(page);
}

/* The drive cannot write to them, whatever address another client gives it. */
static int map_for_drive(struct manager_loan *loan, size_t size)
{
	struct commands *commands = &loan->commands;
	int err;

	for (; commands->mapped < size; commands->mapped += PAGE_SIZE) {
		err = iommu_map(loan->drive->domain, commands_device_addr(loan) + commands->mapped,
				page_to_phys(vmalloc_to_page(commands->memory + commands->mapped)),
				PAGE_SIZE, IOMMU_READ | IOMMU_CACHE, GFP_KERNEL);
		if (err)
			return err;
	}
	return 0;
}

/* The loan has its queue IDs and its slice's addresses. Free them after a failure too. */
int commands_alloc(struct manager_loan *loan, struct smartio_error *error)
{
	struct commands *commands = &loan->commands;
	unsigned int i;
	size_t size;

	commands->sqs_size = ALIGN(loan->queue_count * WIRE_NVME_SQ_SIZE, WIRE_GRANULE);
	commands->listed_size = min_t(u64, loan->slice_size,
				      (u64)loan->queue_count * LISTED_PER_QUEUE);
	size = commands->sqs_size +
	       PAGE_ALIGN(commands->listed_size / WIRE_NVME_PAGE_SIZE * sizeof(__le64));

	commands->device_addrs = drive_alloc_addrs(loan->drive, size);
	if (!commands->device_addrs)
		return smartio_fail(error, -ENOSPC, NO_DEVICE_ADDRS, smartio_size(size));
	commands->memory = vzalloc_node(size, dev_to_node(&loan->drive->share->pdev->dev));
	if (!commands->memory)
		return -ENOMEM;

	list_pages(loan);
	for (i = 0; i < loan->queue_count; i++)
		loan->queues[i].sq_device_addr = commands_device_addr(loan) + i * WIRE_NVME_SQ_SIZE;
	return map_for_drive(loan, size);
}

/* Its queues are gone, and its client has been told. */
void commands_free(struct manager_loan *loan)
{
	struct commands *commands = &loan->commands;

	if (commands->mapped)
		iommu_unmap(loan->drive->domain, commands_device_addr(loan), commands->mapped);
	if (commands->device_addrs)
		__free_iova(&loan->drive->device_addrs, commands->device_addrs);
	vfree(commands->memory);
}
