/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One NVMe drive for many nodes. Its lender is the manager, which owns the admin
 * queue and the queue IDs. Each client drives I/O queues of its own without the
 * manager. A queue lies in the RAM of the node that reads it: submissions with the
 * drive, and completions with the client. The manager's node can be a client too:
 * its peer is then NULL, and its messages are function calls.
 *
 * Address spaces, beside those of ntb_map.h:
 *   device address  what the drive puts on the bus; one space for all clients
 *   slice offset    a position in the part of that space that is one client's
 *
 * Lock order:
 *	a disk's open_mutex, or forwarder.mutex
 *	  locks.mutex
 *	    manager_lock
 *	      clients_lock
 *	        the lender's, the borrower's and ntb_map's locks
 *	          loans_lock, paths_lock
 *	        queue.lock
 *	          locks.parked_lock
 *
 * None of ours but forwarder.mutex is held across a wait for the drive or for I/O, and only
 * that and locks.mutex across one for a peer.
 */
#ifndef NVME_SHARE_H
#define NVME_SHARE_H

#include <linux/bitfield.h>
#include <linux/workqueue.h>
#include <smartio/address.h>
#include <smartio/nvme_admin.h>
#include <smartio/share.h>
#include <smartio/wire_nvme.h>

/* What a client on the manager's node uses in place of windows, until it is told of its end. */
struct local_path {
	int (*receive)(struct ntb_map_peer *peer, u8 type, const void *body);	/* the client's */
	struct pci_dev *pdev;
	struct iommu_domain *domain;
	phys_addr_t doorbells;
	void *sqs;
};

#define REGISTRANTS_MAX		32	/* with one namespace */

/* Fields of a reservation command's dword 10 */
#define RESERVATION_ACTION	GENMASK(2, 0)
#define RESERVATION_IGNORE_KEY	BIT(3)
#define RESERVATION_TYPE	GENMASK(15, 8)
#define RESERVATION_PERSIST	BIT(30)

/* The actions of Register, Acquire and Release */
enum { RESERVATION_REGISTER, RESERVATION_UNREGISTER, RESERVATION_REPLACE };
enum { RESERVATION_ACQUIRE, RESERVATION_PREEMPT, RESERVATION_PREEMPT_AND_ABORT };
enum { RESERVATION_RELEASE, RESERVATION_CLEAR };

/* The data is contiguous for the drive, so the entries only count up. */
static inline void set_prps(union nvme_data_ptr *dptr, u64 device_addr, unsigned int size,
			    __le64 *list, u64 list_device_addr)
{
	u64 second = ALIGN(device_addr + 1, WIRE_NVME_PAGE_SIZE), end = device_addr + size, page;

	dptr->prp1 = cpu_to_le64(device_addr);
	if (end <= second)
		return;
	if (end <= second + WIRE_NVME_PAGE_SIZE) {
		dptr->prp2 = cpu_to_le64(second);
		return;
	}
	for (page = second; page < end; page += WIRE_NVME_PAGE_SIZE)
		*list++ = cpu_to_le64(page);
	dptr->prp2 = cpu_to_le64(list_device_addr);
}

/* Whether two namespaces have one WWID, and are not the same one by way of two controllers. */
static inline bool wwids_clash(const struct wire_nvme_welcome *drive_a,
			       const struct wire_nvme_namespace *a,
			       const struct wire_nvme_welcome *drive_b,
			       const struct wire_nvme_namespace *b)
{
	return a->wwid[0] && !strncmp(a->wwid, b->wwid, sizeof(a->wwid)) &&
	       (a->id != b->id || memcmp(drive_a->serial, drive_b->serial,
					 sizeof(drive_a->serial)) ||
		memcmp(drive_a->model, drive_b->model, sizeof(drive_a->model)));
}

static inline bool is_same_namespace(const struct wire_nvme_namespace *a,
				     const struct wire_nvme_namespace *b)
{
	return a->id == b->id && a->incarnation == b->incarnation;
}

/* Whether a command that was made for the one means the same to the other. */
static inline bool formats_match(const struct wire_nvme_namespace *a,
				 const struct wire_nvme_namespace *b)
{
	return is_same_namespace(a, b) &&
	       a->block_shift == b->block_shift && a->metadata_size == b->metadata_size &&
	       a->pi_size == b->pi_size && a->pi_type == b->pi_type &&
	       !((a->flags ^ b->flags) & (WIRE_NVME_EXTENDED | WIRE_NVME_PI_FIRST));
}

/* Whether it changes nothing, on the drive or in the manager. */
static inline bool command_only_looks(const struct wire_nvme_command *command)
{
	u8 opcode = command->sqe.common.opcode;

	if (command->kind == WIRE_NVME_KIND_ADMIN)
		return opcode == nvme_admin_identify || opcode == nvme_admin_get_log_page ||
		       opcode == nvme_admin_get_features;
	if (command->kind == WIRE_NVME_KIND_RESERVATION)
		return opcode == nvme_cmd_resv_report;
	return command->kind == WIRE_NVME_KIND_RESCAN;
}

static inline bool command_is_for_lender_alone(const struct wire_nvme_command *command)
{
	return command->kind != WIRE_NVME_KIND_RESERVATION && !command_only_looks(command);
}

#endif /* NVME_SHARE_H */
