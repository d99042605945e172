// SPDX-License-Identifier: GPL-2.0
/* What the manager holds for each client: queue IDs, device addresses and doorbells. */
#include <linux/slab.h>
#include <smartio/arch.h>

#include "manager.h"

#define APERTURE_PROT	(IOMMU_READ | IOMMU_WRITE | IOMMU_MMIO)

LIST_HEAD(members);
DEFINE_SPINLOCK(members_lock);
static DECLARE_WAIT_QUEUE_HEAD(member_ended);

struct member *member_find(struct ntb_map_peer *peer, __le64 seat)
{
	struct member *member;

	lockdep_assert(lockdep_is_held(&members_lock) || lockdep_is_held(&manager_lock));
	list_for_each_entry(member, &members, node)
		if (member->peer == peer && member->seat == le64_to_cpu(seat))
			return member;
	return NULL;
}

static u64 slice_device_addr(const struct member *member)
{
	return PFN_PHYS(member->device_addrs->pfn_lo);
}

static phys_addr_t doorbells_phys(const struct drive *drive)
{
	return pci_resource_start(drive->share->pdev, 0) + NVME_REG_DBS;
}

/* Its queues exist. Open the doorbells, and say so. */
int member_let_ring(struct member *member)
{
	struct ntb_map_region *region = &member->doorbells;
	int err;

	lockdep_assert_held(&manager_lock);
	if (READ_ONCE(member->end_reason))
		return 0;

	err = !member->peer ? 0 : iommu_map(region->domain, region->iova,
					    doorbells_phys(member->drive), region->range.size,
					    APERTURE_PROT, GFP_KERNEL);
	if (err)
		return err;
	member->may_ring = true;
	member->running = true;
	member->failed_starts = 0;
	share_tell(member->peer, WIRE_NVME_STARTED, member->seat);
	return 0;
}

/*
 * A write to the doorbell of a queue that does not exist is undefined. The message
 * stops a local client at once, and spares a remote one most IOMMU faults.
 */
void member_silence(struct member *member)
{
	lockdep_assert_held(&manager_lock);
	if (!member->may_ring)
		return;
	member->may_ring = false;
	share_tell(member->peer, WIRE_NVME_PAUSE, member->seat);
	if (member->peer)
		ntb_map_conceal(&member->doorbells);
}

/* Its queues are gone. It gets new ones when it has emptied its rings and asks. */
void member_stopped(struct member *member)
{
	lockdep_assert_held(&manager_lock);
	if (!member->running)
		return;
	member->running = false;
	scoped_guard(spinlock, &members_lock)
		member->wants_queues = false;
	share_tell(member->peer, WIRE_NVME_STOPPED, member->seat);
}

static void condemn_locked(struct member *member, enum smartio_reason why)
{
	lockdep_assert_held(&members_lock);
	if (!member->end_reason)
		WRITE_ONCE(member->end_reason, why);
	drive_kick(member->drive);
}

/* Have the worker end it. */
void member_condemn(struct member *member, enum smartio_reason why)
{
	member_silence(member);
	guard(spinlock)(&members_lock);
	condemn_locked(member, why);
}

/* The members of a drive or, if that is NULL, those on a peer. */
static bool member_matches(struct member *member, struct drive *drive, struct ntb_map_peer *peer)
{
	return drive ? member->drive == drive : member->peer == peer;
}

void members_condemn(struct drive *drive, struct ntb_map_peer *peer, enum smartio_reason why)
{
	struct member *member;

	guard(mutex)(&manager_lock);
	list_for_each_entry(member, &members, node)
		if (member_matches(member, drive, peer))
			member_condemn(member, why);
}

static bool any_condemned(struct drive *drive, struct ntb_map_peer *peer)
{
	struct member *member;

	guard(spinlock)(&members_lock);
	list_for_each_entry(member, &members, node)
		if (member_matches(member, drive, peer) && member->end_reason)
			return true;
	return false;
}

void members_wait(struct drive *drive, struct ntb_map_peer *peer)
{
	wait_event_idle(member_ended, !any_condemned(drive, peer));
}

static int map_next(struct member *member, phys_addr_t aperture, u64 size)
{
	int err = iommu_map(member->drive->domain, slice_device_addr(member) + member->mapped,
			    aperture, size, APERTURE_PROT, GFP_KERNEL);

	if (!err)
		member->mapped += size;
	return err;
}

static int open_paths(struct member *member, u64 window_offset, struct smartio_error *error)
{
	struct ntb_map_peer *peer = member->peer;
	struct drive *drive = member->drive;
	int err;

	err = ntb_map_region_alloc(peer, &member->doorbells,
				   controller_doorbells_size(&drive->controller), PAGE_SIZE, error) ?:
	      ntb_map_import(peer, &member->slice, window_offset, member->slice_size, error) ?:
	      ntb_map_admit(peer, drive->share->pdev, error);
	if (err)
		return err;
	member->admitted = true;

	return map_next(member, member->slice.aperture, member->slice_size) ?:
	       map_next(member, peer->msi_aperture, WIRE_MSI_WINDOW_SIZE);
}

static void close_paths(struct member *member)
{
	struct drive *drive = member->drive;

	if (member->mapped)
		iommu_unmap(drive->domain, slice_device_addr(member), member->mapped);
	if (member->admitted)
		ntb_map_expel(member->peer, drive->share->pdev);
	ntb_map_unimport(&member->slice);
	ntb_map_region_free(&member->doorbells);
}

static void member_free(struct member *member)
{
	struct drive *drive = member->drive;

	member_drop_grants(member);
	while (member->queue_count--)
		__clear_bit(member->queues[member->queue_count].id, drive->queue_ids);
	if (member->device_addrs)
		__free_iova(&drive->device_addrs, member->device_addrs);
	ntb_map_peer_put(member->peer);
	kfree(member);
}

/* Only with its queues gone: an access to one that failed would be fatal to the controller. */
void member_end(struct member *member)
{
	struct wire_nvme_ended body = { .seat = cpu_to_le64(member->seat) };
	struct drive *drive = member->drive;

	lockdep_assert_held(&manager_lock);
	WARN_ON(member->created || member->may_ring);
	close_paths(member);
	smartio_share_exit(drive->share, &member->sharer);
	pci_info(drive->share->pdev, "no longer shared with %s: %s\n", member->sharer.name,
		 smartio_cause(member->end_reason));

	/* A local client unmaps its slice in this call. */
	body.reason = cpu_to_le16(member->end_reason);
	share_send(member->peer, WIRE_NVME_ENDED, &body, sizeof(body));

	scoped_guard(spinlock, &members_lock)
		list_del(&member->node);
	member_free(member);
	wake_up_all(&member_ended);
}

static int take_queue_ids(struct member *member, const struct wire_nvme_join *body,
			  struct smartio_error *error)
{
	struct drive *drive = member->drive;
	unsigned int total = drive->controller.queue_count;
	unsigned int free = total + 1 - bitmap_weight(drive->queue_ids, QUEUE_IDS);
	unsigned int count = le16_to_cpu(body->queues), id;

	if (!free)
		return smartio_fail(error, -ENOSPC, QUEUES_TAKEN, total);

	/* Queues cannot be taken back, so leave some for those who come later. */
	if (!(body->flags & WIRE_NVME_JOIN_EXACT))
		count = min3(count, free, max(total / smartio_share_audience(drive->share), 1U));
	if (count > free)
		return smartio_fail(error, -ENOSPC, QUEUES_SHORT, free, total);

	while (member->queue_count < count) {
		id = find_first_zero_bit(drive->queue_ids, QUEUE_IDS);
		__set_bit(id, drive->queue_ids);
		member->queues[member->queue_count++].id = id;
	}
	return 0;
}

static int equip(struct member *member, const struct wire_nvme_join *body,
		 struct smartio_error *error)
{
	int err = take_queue_ids(member, body, error);

	if (err)
		return err;
	member->device_addrs = drive_alloc_addrs(member->drive,
						 member->slice_size + WIRE_MSI_WINDOW_SIZE);
	if (!member->device_addrs)
		return smartio_fail(error, -ENOSPC, NO_DEVICE_ADDRS,
				    smartio_size(member->slice_size));
	return member->peer ? open_paths(member, le64_to_cpu(body->window_offset), error) : 0;
}

static void welcome(struct member *member)
{
	const struct controller *controller = &member->drive->controller;
	const struct identity *identity = &member->drive->identity;
	struct wire_nvme_welcome body = identity->welcome;
	struct wire_nvme_namespace ns;
	unsigned int i;

	body.seat = cpu_to_le64(member->seat);
	body.device_addr = cpu_to_le64(slice_device_addr(member));
	body.doorbells_offset = cpu_to_le64(member->doorbells.range.window_offset);
	body.doorbells_size = cpu_to_le32(controller_doorbells_size(controller));
	body.doorbell_stride = cpu_to_le32(controller->stride);
	body.entries = cpu_to_le16(controller->entries);
	body.queues = cpu_to_le16(member->queue_count);
	for (i = 0; i < member->queue_count; i++)
		body.queue_ids[i] = cpu_to_le16(member->queues[i].id);
	share_send(member->peer, WIRE_NVME_WELCOME, &body, sizeof(body));

	for (i = 0; i < identity->namespace_count; i++) {
		ns = identity->namespaces[i];
		ns.seat = body.seat;
		if (test_bit(i, identity->ambiguous))
			ns.flags |= WIRE_NVME_AMBIGUOUS;
		share_send(member->peer, WIRE_NVME_NAMESPACE, &ns, sizeof(ns));
	}
}

/* @local is filled in if @peer is NULL. */
int manager_join(struct ntb_map_peer *peer, const struct wire_nvme_join *body,
		 struct local_path *local, struct smartio_error *error)
{
	u64 size = le64_to_cpu(body->size);
	struct member *member;
	struct drive *drive;
	int err;

	guard(mutex)(&manager_lock);
	if (member_find(peer, body->seat) || !body->queues ||
	    le16_to_cpu(body->queues) > WIRE_NVME_QUEUES_MAX || !size || size > S64_MAX ||
	    !IS_ALIGNED(size | le64_to_cpu(body->window_offset), WIRE_GRANULE))
		return -EPROTO;

	drive = drive_find(le64_to_cpu(body->address));
	if (!drive)
		return smartio_fail(error, -ENODEV, NOT_OFFERED);

	member = kzalloc(sizeof(*member), GFP_KERNEL);
	if (!member)
		return -ENOMEM;
	member->drive = drive;
	member->peer = peer ? ntb_map_peer_get(peer) : NULL;
	member->seat = le64_to_cpu(body->seat);
	member->slice_size = size;
	INIT_LIST_HEAD(&member->grants);

	err = smartio_share_check(drive->share, peer, error) ?: equip(member, body, error) ?:
	      smartio_share_enter(drive->share, &member->sharer, peer, error);
	if (err) {
		close_paths(member);
		member_free(member);
		return err;
	}

	if (!peer)
		*local = (struct local_path){ drive->share->pdev, drive->domain, doorbells_phys(drive) };
	scoped_guard(spinlock, &members_lock)
		list_add_tail(&member->node, &members);
	pci_info(drive->share->pdev, "shared with %s\n", member->sharer.name);
	welcome(member);
	return 0;
}

static bool ring_fits(const struct member *member, u64 offset, size_t entry_size)
{
	return IS_ALIGNED(offset, WIRE_NVME_PAGE_SIZE) && offset < member->slice_size &&
	       member->drive->controller.entries * entry_size <= member->slice_size - offset;
}

static int receive_queue(struct member *member, const struct wire_nvme_queue *body)
{
	u64 sq_offset = le64_to_cpu(body->sq_offset), cq_offset = le64_to_cpu(body->cq_offset);
	u64 slice = slice_device_addr(member), msi = le32_to_cpu(body->msi_offset);
	unsigned int index = le16_to_cpu(body->index);
	struct queue_place *place;

	if (index >= member->queue_count || member->queues[index].sq_device_addr ||
	    !ring_fits(member, sq_offset, sizeof(struct nvme_command)) ||
	    !ring_fits(member, cq_offset, sizeof(struct nvme_completion)) ||
	    msi >= WIRE_MSI_WINDOW_SIZE || !IS_ALIGNED(msi, sizeof(u32)))
		return -EPROTO;

	msi += member->peer ? slice + member->slice_size : SMARTIO_INTERRUPT_PHYS;
	place = &member->queues[index];
	place->sq_device_addr = slice + sq_offset;
	place->cq_device_addr = slice + cq_offset;
	place->msi.address_lo = lower_32_bits(msi);
	place->msi.address_hi = upper_32_bits(msi);
	place->msi.data = le32_to_cpu(body->msi_data);
	return 0;
}

static bool has_placed_queues(const struct member *member)
{
	unsigned int i;

	for (i = 0; i < member->queue_count; i++)
		if (!member->queues[i].sq_device_addr)
			return false;
	return true;
}

/* All but a join. A local client calls this with its own lock held. */
int manager_receive(struct ntb_map_peer *peer, u8 type, const void *body)
{
	const struct wire_nvme_seat *about = body;
	struct member *member;

	/* Its end may have crossed the message. */
	guard(spinlock)(&members_lock);
	member = member_find(peer, about->seat);
	if (!member)
		return -ENODEV;

	if (type == WIRE_NVME_QUEUE)
		return receive_queue(member, body);
	if (type == WIRE_NVME_LEAVE) {
		condemn_locked(member, SMARTIO_REASON_RETURNED);
		return 0;
	}

	if (!has_placed_queues(member))
		return -EPROTO;
	member->wants_queues = type == WIRE_NVME_START;
	drive_kick(member->drive);
	return 0;
}

void manager_peer_down(struct ntb_map_peer *peer)
{
	members_condemn(NULL, peer, SMARTIO_REASON_LINK_DOWN);
	members_wait(NULL, peer);
}
