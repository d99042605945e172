// SPDX-License-Identifier: GPL-2.0
/* What the manager holds for each client: queue IDs, device addresses and doorbells. */
#include <linux/slab.h>

#include "manager/service.h"

static DECLARE_WAIT_QUEUE_HEAD(loan_ended);
/* A link event unmaps a client's slice, with interrupts off. */
static DEFINE_SPINLOCK(paths_lock);

/*
 * The queues come first and go last, so that no doorbell can follow a command that was lost.
 * They can be read, since a CPU may do that of its own accord to write-combined memory.
 */
static int show_queues(struct manager_loan *loan)
{
	struct commands *commands = &loan->commands;
	int err = ntb_map_range_map_vmalloc(&commands->range, commands->memory,
					    IOMMU_READ | IOMMU_WRITE);

	if (err)
		return err;
	err = doorbells_show(loan);
	if (err)
		ntb_map_conceal(&commands->range);
	return err;
}

static void hide_queues(struct manager_loan *loan)
{
	doorbells_hide(loan);
	ntb_map_conceal(&loan->commands.range);
}

/* Its queues exist. Open the doorbells, and say so. */
int loan_let_ring(struct manager_loan *loan)
{
	int err;

	lockdep_assert_held(&manager_lock);
	if (READ_ONCE(loan->end_reason) || loan->detached)
		return 0;

	err = !loan->core.peer ? 0 : show_queues(loan);
	if (err)
		return err;
	loan->may_ring = true;
	loan->running = true;
	loan->has_run = true;
	loan->failed_starts = 0;
	loan_tell(loan, WIRE_NVME_STARTED);
	return 0;
}

/*
 * A write to the doorbell of a queue that does not exist is undefined. The message
 * stops a local client at once, and spares a remote one most IOMMU faults.
 */
void loan_silence(struct manager_loan *loan)
{
	lockdep_assert_held(&manager_lock);
	if (!loan->may_ring)
		return;
	loan->may_ring = false;
	loan_tell(loan, WIRE_NVME_PAUSE);
	if (loan->core.peer)
		hide_queues(loan);
}

/* Its queues are gone. It gets new ones when it has emptied its rings and asks. */
void loan_stopped(struct manager_loan *loan)
{
	lockdep_assert_held(&manager_lock);
	scoped_guard(spinlock, &loans_lock) {
		loan->idle = loan->detached;
		if (!loan->running)
			return;
		loan->running = false;
		loan->wants_queues = false;
	}
	loan_tell(loan, WIRE_NVME_STOPPED);
}

static void condemn_locked(struct manager_loan *loan, enum smartio_reason why)
{
	lockdep_assert_held(&loans_lock);
	if (!loan->end_reason)
		WRITE_ONCE(loan->end_reason, why);
	drive_kick(loan->drive);
}

/* Have the worker end it. */
void loan_condemn(struct manager_loan *loan, enum smartio_reason why)
{
	loan_silence(loan);
	guard(spinlock)(&loans_lock);
	condemn_locked(loan, why);
}

/* The same for the lender, whose lock nests inside manager_lock. */
void loan_end_soon(struct smartio_loan *core, enum smartio_reason why)
{
	guard(spinlock)(&loans_lock);
	condemn_locked(container_of(core, struct manager_loan, core), why);
}

static bool any_condemned(struct drive *drive)
{
	struct manager_loan *loan;

	guard(spinlock)(&loans_lock);
	list_for_each_entry(loan, &manager_loans, node)
		if (loan->drive == drive && loan->end_reason)
			return true;
	return false;
}

/* End all of a drive's loans, and wait for that. */
void loans_end(struct drive *drive, enum smartio_reason why)
{
	struct manager_loan *loan;

	scoped_guard(mutex, &manager_lock)
		list_for_each_entry(loan, &manager_loans, node)
			if (loan->drive == drive)
				loan_condemn(loan, why);
	wait_event_idle(loan_ended, !any_condemned(drive));
}

static int map_client(struct manager_loan *loan)
{
	struct iommu_domain *domain = loan->drive->domain;
	u64 msi_size = loan->core.peer->msi_aperture ? WIRE_MSI_WINDOW_SIZE : 0;
	u64 slice = slice_device_addr(loan);
	int err;

	err = iommu_map(domain, slice, loan->slice.aperture, loan->slice_size, NTB_MAP_MMIO_PROT,
			GFP_KERNEL);
	if (err)
		return err;
	if (msi_size)
		err = iommu_map(domain, slice + loan->slice_size, loan->core.peer->msi_aperture,
				msi_size, NTB_MAP_MMIO_PROT, GFP_KERNEL);
	if (err)
		iommu_unmap(domain, slice, loan->slice_size);

	guard(spinlock_irqsave)(&paths_lock);
	loan->mapped = err ? 0 : loan->slice_size + msi_size;
	return err;
}

static void unmap_client(struct manager_loan *loan)
{
	guard(spinlock_irqsave)(&paths_lock);
	if (loan->mapped)
		iommu_unmap(loan->drive->domain, slice_device_addr(loan), loan->mapped);
	loan->mapped = 0;
}

static int open_paths(struct manager_loan *loan, const struct wire_nvme_join *body,
		      struct smartio_error *error)
{
	u64 window_offset = le64_to_cpu(body->window_offset);
	struct ntb_map_peer *peer = loan->core.peer;
	struct drive *drive = loan->drive;
	int err;

	if (!peer->msi_aperture && !ntb_map_vectors_are_constant(drive->share->pdev))
		return smartio_fail(error, -EOPNOTSUPP, LENDER_CANNOT_RELAY);

	err = drive_narrow_path(drive, peer, &body->path, error) ?: doorbells_alloc(loan, error) ?:
	      ntb_map_range_alloc(peer, &loan->commands.range, loan->commands.sqs_size, PAGE_SIZE,
				  error) ?:
	      ntb_map_range_import(peer, &loan->slice, window_offset, loan->slice_size, error) ?:
	      ntb_map_admit(peer, drive->share->pdev, error);
	if (err)
		return err;
	loan->admitted = true;
	return map_client(loan);
}

static void close_paths(struct manager_loan *loan)
{
	unmap_client(loan);
	if (loan->admitted)
		ntb_map_expel(loan->core.peer, loan->drive->share->pdev);
	loan->admitted = false;
	ntb_map_range_free(&loan->slice);
	ntb_map_range_free(&loan->commands.range);
	doorbells_free(loan);
}

/* Fence the client at once, and have the worker delete its queues. It keeps all else. */
static void detach(struct manager_loan *loan)
{
	lockdep_assert_held(&manager_lock);
	scoped_guard(spinlock, &loans_lock) {
		loan->detached = true;
		loan->wants_queues = false;
	}
	loan_silence(loan);
	close_paths(loan);
	drive_kick(loan->drive);
}

static void loan_free(struct manager_loan *loan)
{
	struct drive *drive = loan->drive;

	forward_forget(loan);
	loan_drop_locks(loan);
	commands_free(loan);
	while (loan->queue_count--)
		__clear_bit(loan->queues[loan->queue_count].id, drive->queue_ids);
	if (loan->device_addrs)
		__free_iova(&drive->device_addrs, loan->device_addrs);
	ntb_map_peer_put(loan->core.peer);
	kfree_rcu(loan, core.rcu);
}

/* Only with its queues gone: an access to one that failed would be fatal to the controller. */
void loan_end(struct manager_loan *loan)
{
	struct wire_nvme_ended body = { .loan = cpu_to_le64(loan->core.id) };
	struct drive *drive = loan->drive;

	lockdep_assert_held(&manager_lock);
	WARN_ON(loan->created || loan->may_ring);
	close_paths(loan);
	smartio_share_exit(drive->share, &loan->core, loan->end_reason);

	/* A local client unmaps its slice in this call. */
	body.reason = cpu_to_le16(loan->end_reason);
	loan_send(loan, WIRE_NVME_ENDED, &body, sizeof(body));

	scoped_guard(spinlock, &loans_lock)
		list_del(&loan->node);
	loan_free(loan);
	wake_up_all(&loan_ended);
}

static int take_queue_ids(struct manager_loan *loan, const struct wire_nvme_join *body,
			  struct smartio_error *error)
{
	struct drive *drive = loan->drive;
	unsigned int total = drive->controller.queue_count;
	unsigned int free = total + 1 - bitmap_weight(drive->queue_ids, QUEUE_IDS);
	unsigned int count = le16_to_cpu(body->queues), polled = body->poll_queues, id;

	if (!free)
		return smartio_fail(error, -ENOSPC, QUEUES_TAKEN, total);

	/* Queues cannot be taken back, so leave some for those who come later. */
	if (!(body->flags & WIRE_NVME_JOIN_EXACT))
		count = max(min3(count, free, total / smartio_share_audience(drive->share) + polled),
			    polled + 1);
	if (count > free)
		return smartio_fail(error, -ENOSPC, QUEUES_SHORT, free, total);

	while (loan->queue_count < count) {
		id = find_first_zero_bit(drive->queue_ids, QUEUE_IDS);
		__set_bit(id, drive->queue_ids);
		loan->queues[loan->queue_count].polled = loan->queue_count >= count - polled;
		loan->queues[loan->queue_count++].id = id;
	}
	loan->core.queues = count;
	return 0;
}

static int equip(struct manager_loan *loan, const struct wire_nvme_join *body,
		 struct smartio_error *error)
{
	int err = take_queue_ids(loan, body, error);

	if (err)
		return err;
	loan->device_addrs = drive_alloc_addrs(loan->drive,
					       loan->slice_size + WIRE_MSI_WINDOW_SIZE);
	if (!loan->device_addrs)
		return smartio_fail(error, -ENOSPC, NO_DEVICE_ADDRS,
				    smartio_size(loan->slice_size));
	return commands_alloc(loan, error) ?: loan->core.peer ? open_paths(loan, body, error) : 0;
}

static void welcome(struct manager_loan *loan)
{
	const struct controller *controller = &loan->drive->controller;
	const struct identity *identity = &loan->drive->identity;
	struct wire_nvme_welcome body = identity->welcome;
	unsigned int i;

	body.loan = cpu_to_le64(loan->core.id);
	body.device_addr = cpu_to_le64(slice_device_addr(loan));
	body.doorbells_offset = cpu_to_le64(loan->doorbells.range.window_offset);
	body.sqs_offset = cpu_to_le64(loan->commands.range.window_offset);
	body.lists_device_addr = cpu_to_le64(commands_lists_device_addr(loan));
	body.listed_size = cpu_to_le64(loan->commands.listed_size);
	body.doorbells_size = cpu_to_le32(controller_doorbells_size(controller));
	body.doorbell_stride = cpu_to_le32(controller->admin.stride);
	body.doorbell_signal = cpu_to_le16(loan->doorbells.signal.peer ?
					   loan->doorbells.signal.number : WIRE_NO_SIGNAL);
	if (loan->core.peer)
		body.entry = ntb_map_entry_of(loan->core.peer, loan->drive->share->pdev);
	body.entries = cpu_to_le16(controller->entries);
	body.queues = cpu_to_le16(loan->queue_count);
	for (i = 0; i < loan->queue_count; i++)
		body.queue_ids[i] = cpu_to_le16(loan->queues[i].id);
	loan_send(loan, WIRE_NVME_WELCOME, &body, sizeof(body));
}

/* @local is filled in if @peer is NULL. */
int manager_join(struct ntb_map_peer *peer, const struct wire_nvme_join *body,
		 struct local_path *local, struct smartio_error *error)
{
	u64 size = le64_to_cpu(body->size);
	struct manager_loan *loan;
	struct drive *drive;
	int err;

	guard(mutex)(&manager_lock);
	if (loan_find(peer, body->loan) || le16_to_cpu(body->queues) <= body->poll_queues ||
	    le16_to_cpu(body->queues) > WIRE_NVME_QUEUES_MAX || !size || size > S64_MAX ||
	    !IS_ALIGNED(size | le64_to_cpu(body->window_offset), WIRE_GRANULE))
		return -EPROTO;

	drive = drive_find(le64_to_cpu(body->address));
	if (!drive)
		return smartio_fail(error, -ENODEV, NOT_OFFERED);

	loan = kzalloc(sizeof(*loan), GFP_KERNEL);
	if (!loan)
		return -ENOMEM;
	loan->drive = drive;
	smartio_loan_init(&loan->core, peer, le64_to_cpu(body->loan));
	loan->session = peer ? peer->session : NULL;
	loan->slice_size = size;
	INIT_LIST_HEAD(&loan->locks);

	err = smartio_share_check(drive->share, peer, error) ?: equip(loan, body, error) ?:
	      smartio_share_enter(drive->share, &loan->core, error);
	if (err) {
		close_paths(loan);
		loan_free(loan);
		return err;
	}

	if (!peer) {
		loan->local_receive = local->receive;
		local->pdev = drive->share->pdev;
		local->domain = drive->domain;
		local->doorbells = doorbells_phys(drive);
		local->sqs = loan->commands.memory;
	}
	scoped_guard(spinlock, &loans_lock)
		list_add_tail(&loan->node, &manager_loans);
	pci_info(drive->share->pdev, "shared with %s\n", loan->core.name);
	welcome(loan);
	loan_tell_namespaces(loan, true);
	return 0;
}

/* The client asks again while the answer is -EAGAIN, until none of its commands can still run. */
static int rejoin(struct ntb_map_peer *peer, const struct wire_nvme_join *body,
		  struct smartio_error *error)
{
	struct manager_loan *loan;
	unsigned int i;
	int err;

	guard(mutex)(&manager_lock);
	if (!IS_ALIGNED(le64_to_cpu(body->window_offset), WIRE_GRANULE))
		return -EPROTO;
	loan = loan_find(peer, body->loan);
	if (!loan || READ_ONCE(loan->end_reason))
		return smartio_fail(error, -ENODEV, LOAN_ENDED);
	if (!loan->idle) {
		smartio_share_suspend(loan->drive->share, &loan->core);
		detach(loan);
		return -EAGAIN;
	}

	err = smartio_share_move(loan->drive->share, &loan->core, peer, error) ?:
	      open_paths(loan, body, error);
	if (err) {
		close_paths(loan);
		return err;
	}

	scoped_guard(spinlock, &loans_lock) {
		for (i = 0; i < loan->queue_count; i++)
			loan->queues[i].cq_device_addr = 0;
		loan->detached = false;
		loan->idle = false;
	}
	loan_doubt_locks(loan);
	smartio_share_resume(loan->drive->share, &loan->core);
	welcome(loan);
	loan_tell_namespaces(loan, true);
	return 0;
}

static bool cq_fits(const struct manager_loan *loan, u64 offset)
{
	return IS_ALIGNED(offset, WIRE_NVME_PAGE_SIZE) && offset < loan->slice_size &&
	       loan->drive->controller.entries * sizeof(struct nvme_completion) <=
	       loan->slice_size - offset;
}

static int receive_queue(struct manager_loan *loan, const struct wire_nvme_queue *body)
{
	u64 cq_offset = le64_to_cpu(body->cq_offset);
	u64 slice = slice_device_addr(loan), msi = le32_to_cpu(body->msi_offset);
	unsigned int index = le16_to_cpu(body->index);
	bool relayed = loan->core.peer && !loan->core.peer->msi_aperture;
	struct queue_place *place;

	if (relayed && le32_to_cpu(body->msi_data) >= WIRE_SIGNALS)
		return -EPROTO;
	if (index >= loan->queue_count || loan->queues[index].cq_device_addr ||
	    !cq_fits(loan, cq_offset) || msi >= WIRE_MSI_WINDOW_SIZE || !IS_ALIGNED(msi, sizeof(u32)))
		return -EPROTO;

	msi += loan->core.peer ? slice + loan->slice_size :
				 loan->drive->controller.own_msi_device_addr;
	place = &loan->queues[index];
	place->cq_device_addr = slice + cq_offset;
	place->msi.address_lo = lower_32_bits(msi);
	place->msi.address_hi = upper_32_bits(msi);
	place->msi.data = le32_to_cpu(body->msi_data);
	place->relay_to = relayed ? loan->core.peer : NULL;
	return 0;
}

static bool has_placed_queues(const struct manager_loan *loan)
{
	unsigned int i;

	for (i = 0; i < loan->queue_count; i++)
		if (!loan->queues[i].cq_device_addr)
			return false;
	return true;
}

/* A local client sends these with its own lock held. */
static int receive_wish(struct ntb_map_peer *peer, u8 type, const void *body)
{
	const struct wire_loan *about = body;
	struct manager_loan *loan;

	/* Its end may have crossed the message. */
	guard(spinlock)(&loans_lock);
	loan = loan_find(peer, about->loan);
	if (!loan)
		return -ENODEV;

	if (type == WIRE_NVME_LEAVE) {
		condemn_locked(loan, SMARTIO_REASON_RETURNED);
		return 0;
	}
	if (loan->detached || loan->core.peer != peer)
		return -ENOLINK;
	if (type == WIRE_NVME_QUEUE)
		return receive_queue(loan, body);

	if (!has_placed_queues(loan))
		return -EPROTO;
	loan->wants_queues = type == WIRE_NVME_START;
	drive_kick(loan->drive);
	return 0;
}

/* All but a local client's join and commands. */
int manager_receive(struct ntb_map_peer *peer, u8 type, const void *body,
		    struct smartio_error *error)
{
	switch (type) {
	case WIRE_NVME_JOIN:
		return manager_join(peer, body, NULL, error);
	case WIRE_NVME_QUEUE ... WIRE_NVME_LEAVE:
		return receive_wish(peer, type, body);
	case WIRE_NVME_LOCK:
		return manager_take_lock(peer, body, error);
	case WIRE_NVME_REVIEWED:
		return manager_reviewed(peer, body);
	case WIRE_NVME_REJOIN:
		return rejoin(peer, body, error);
	case WIRE_NVME_RESTATED:
		return manager_restated(peer, body);
	case WIRE_NVME_COMMAND:
		return manager_forward(peer, body, NULL);
	default:
		return -EPROTO;
	}
}

/* The drive serves others, so it cannot be stopped as a lent device is. */
void manager_peer_cut(struct ntb_map_peer *peer)
{
	struct smartio_loan *loan;

	list_for_each_entry_rcu(loan, &peer->session->loans[WIRE_SERVICE_LENDER], session_node)
		if (loan->shared && READ_ONCE(loan->peer) == peer)
			unmap_client(container_of(loan, struct manager_loan, core));
}

/* The lender has just suspended or condemned these loans. */
void manager_peer_down(struct ntb_map_peer *peer)
{
	struct manager_loan *loan;

	guard(mutex)(&manager_lock);
	list_for_each_entry(loan, &manager_loans, node)
		if (loan->core.peer == peer)
			detach(loan);
}
