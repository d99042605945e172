// SPDX-License-Identifier: GPL-2.0
/* What all else rests on: the lists of drives and loans, and the way to a client. */
#include "manager/manager.h"

/* Some drives have fewer address bits than they should. */
#define DEVICE_ADDR_MAX		GENMASK_ULL(43, 0)

struct workqueue_struct *share_wq;

DEFINE_MUTEX(manager_lock);
LIST_HEAD(manager_drives);
DEFINE_SPINLOCK(loans_lock);
LIST_HEAD(manager_loans);

struct drive *drive_find(u64 address)
{
	struct drive *drive;

	lockdep_assert_held(&manager_lock);
	list_for_each_entry(drive, &manager_drives, node)
		if (smartio_address_of(drive->share->pdev) == address)
			return drive;
	return NULL;
}

/* Aligned to its size, which lets the IOMMU use large pages. */
struct iova *drive_alloc_addrs(struct drive *drive, u64 size)
{
	u64 last = min_t(u64, drive->domain->geometry.aperture_end, DEVICE_ADDR_MAX);

	return alloc_iova(&drive->device_addrs, PHYS_PFN(size), PHYS_PFN(last), true);
}

struct manager_loan *loan_find(struct ntb_map_peer *peer, __le64 id)
{
	struct manager_loan *loan;

	lockdep_assert(lockdep_is_held(&loans_lock) || lockdep_is_held(&manager_lock));
	list_for_each_entry(loan, &manager_loans, node)
		if (loan->session == (peer ? peer->session : NULL) &&
		    loan->core.id == le64_to_cpu(id))
			return loan;
	return NULL;
}

/* This node's own client handles the message before this returns. */
void loan_send(struct manager_loan *loan, u8 type, const void *body, size_t size)
{
	if (!loan->core.peer)
		WARN_ON(loan->local_receive(NULL, type, body) == -EPROTO);
	else if (type == WIRE_NVME_ENDED)
		ntb_map_send_any(loan->core.peer, WIRE_SERVICE_NVME, type, body, size);
	else if (!loan->detached)
		ntb_map_send(loan->core.peer, WIRE_SERVICE_NVME, type, body, size);
}

void loan_tell(struct manager_loan *loan, u8 type)
{
	struct wire_loan body = { .loan = cpu_to_le64(loan->core.id) };

	loan_send(loan, type, &body, sizeof(body));
}

void drive_kick(struct drive *drive)
{
	mod_delayed_work(share_wq, &drive->work, 0);
}
