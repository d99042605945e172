// SPDX-License-Identifier: GPL-2.0
/*
 * Commands that clients forward, which the worker carries out one at a time. Their data lies in
 * this node's memory, so that no client's end has to wait for one.
 */
#include <linux/slab.h>

#include "manager/manager.h"

/* A time-out resets the controller for all, so no client can ask for less. */
#define FORWARD_TIMEOUT		(60 * HZ)
#define RESERVATION_ABILITIES	0xfe	/* all six types, and none that outlasts a loss of power */

static u64 last_turn;

static bool is_sound(struct ntb_map_peer *peer, const struct wire_nvme_command *body)
{
	return body->kind <= WIRE_NVME_KIND_RESET && body->serial &&
	       le32_to_cpu(body->size) <= WIRE_NVME_TRANSFER_MAX &&
	       (!peer || !command_is_for_lender_alone(body));
}

/* @data is what this node's own client has an admin command write. */
int manager_forward(struct ntb_map_peer *peer, const struct wire_nvme_command *body,
		    const void *data)
{
	struct manager_loan *loan;
	void *copy;

	if (!is_sound(peer, body))
		return -EPROTO;
	copy = data ? kvmemdup(data, le32_to_cpu(body->size), GFP_KERNEL) : NULL;
	if (data && !copy)
		return -ENOMEM;

	guard(mutex)(&manager_lock);
	loan = loan_find(peer, body->loan);
	if (!loan) {
		kvfree(copy);
		return -ENODEV;
	}

	/* An outage may have swallowed the answer. What changes something is not done twice. */
	if (body->serial == loan->command.serial) {
		if (body->serial != loan->answer.serial)
			return 0;
		if (!command_only_looks(body)) {
			loan_send(loan, WIRE_NVME_ANSWER, &loan->answer, sizeof(loan->answer));
			return 0;
		}
	}

	kvfree(loan->command_data);
	loan->command_data = copy;
	loan->command = *body;
	loan->command_turn = ++last_turn;
	loan->answer.serial = 0;
	drive_kick(loan->drive);
	return 0;
}

/* The loan is being freed. */
void forward_forget(struct manager_loan *loan)
{
	lockdep_assert_held(&manager_lock);
	if (loan->drive->forward.loan == loan)
		loan->drive->forward.loan = NULL;
	kvfree(loan->command_data);
}

static bool is_admin(const struct forward *forward, u8 opcode)
{
	return forward->command.kind == WIRE_NVME_KIND_ADMIN &&
	       forward->command.sqe.common.opcode == opcode;
}

/* Take up the command that has waited longest, and return whether there is one. */
static bool take_next(struct drive *drive)
{
	struct manager_loan *loan, *first = NULL;
	struct forward *forward = &drive->forward;

	guard(mutex)(&manager_lock);
	list_for_each_entry(loan, &manager_loans, node)
		if (loan->drive == drive && loan->command_turn &&
		    (!first || loan->command_turn < first->command_turn))
			first = loan;
	if (!first)
		return false;

	forward->state = FORWARD_READY;
	forward->loan = first;
	forward->command = first->command;
	forward->status = 0;
	forward->result = 0;
	memset(forward->memory, 0, sizeof(*forward->memory));
	if (first->command_data)
		memcpy(forward->memory->data, first->command_data,
		       le32_to_cpu(first->command.size));
	kvfree(no_free_ptr(first->command_data));
	first->command_turn = 0;

	/* A command for the old size of blocks would make the drive go past its buffer. */
	forward->halts_io = is_admin(forward, nvme_admin_format_nvm) ||
			    is_admin(forward, nvme_admin_sanitize_nvm);
	return true;
}

static void submit(struct drive *drive)
{
	struct forward *forward = &drive->forward;
	u64 data = forward->device_addr + offsetof(struct forward_memory, data);
	unsigned long timeout = msecs_to_jiffies(le32_to_cpu(forward->command.timeout_ms));
	struct nvme_command sqe = forward->command.sqe;

	sqe.common.flags = 0;
	sqe.common.metadata = 0;
	memset(&sqe.common.dptr, 0, sizeof(sqe.common.dptr));
	set_prps(&sqe.common.dptr, data, le32_to_cpu(forward->command.size), forward->memory->prps,
		 forward->device_addr);

	forward->state = FORWARD_RUNNING;
	forward->deadline = jiffies + max_t(unsigned long, FORWARD_TIMEOUT,
					    command_only_looks(&forward->command) ? 0 : timeout);
	smartio_admin_submit(&drive->controller.admin, ADMIN_SLOT_FORWARDED, &sqe);
}

static u16 change_reservation(struct drive *drive)
{
	struct forward *forward = &drive->forward;
	struct slot *slot;

	guard(mutex)(&manager_lock);
	slot = drive_find_slot(drive, forward->command.sqe.common.nsid);
	if (!slot || !forward->loan || !loan_sees(forward->loan, slot))
		return NVME_SC_INVALID_NS | NVME_STATUS_DNR;
	drive->changed = true;
	return reservation_execute(&slot->reservation, forward->loan->core.name, &forward->command,
				   forward->memory->data);
}

static void begin(struct drive *drive)
{
	struct forward *forward = &drive->forward;

	forward->state = FORWARD_DONE;
	if (drive->failed)
		forward->status = NVME_SC_HOST_ABORTED_CMD;
	else if (forward->command.kind == WIRE_NVME_KIND_ADMIN)
		submit(drive);
	else if (forward->command.kind == WIRE_NVME_KIND_RESERVATION)
		forward->status = change_reservation(drive);
	else if (forward->command.kind == WIRE_NVME_KIND_RESCAN)
		drive->needs_survey = true;
	else
		drive->needs_reset = true;
}

/* The reservations are the manager's, whatever the drive's own are. */
static void claim_reservations(struct forward *forward)
{
	struct nvme_id_ctrl *controller = (void *)forward->memory->data;
	struct nvme_id_ns *ns = (void *)forward->memory->data;
	u8 cns = forward->command.sqe.identify.cns;

	if (cns == NVME_ID_CNS_CTRL)
		controller->oncs |= cpu_to_le16(NVME_CTRL_ONCS_RESERVATIONS);
	else if (cns == NVME_ID_CNS_NS && ns->ncap)
		ns->rescap = RESERVATION_ABILITIES;
}

/* See whether the drive has finished the command. */
void forward_poll(struct drive *drive)
{
	struct smartio_admin *admin = &drive->controller.admin;
	struct forward *forward = &drive->forward;

	if (forward->state != FORWARD_RUNNING)
		return;
	if (!smartio_admin_is_done(admin, ADMIN_SLOT_FORWARDED)) {
		if (time_after(jiffies, forward->deadline))
			drive->needs_reset = true;
		return;
	}

	forward->state = FORWARD_DONE;
	forward->status = admin->slots[ADMIN_SLOT_FORWARDED].status;
	forward->result = admin->slots[ADMIN_SLOT_FORWARDED].result;
	if (!forward->status && is_admin(forward, nvme_admin_identify))
		claim_reservations(forward);

	/* A drive sends no event to the controller that has made the change. */
	if (!command_only_looks(&forward->command))
		drive->needs_survey = true;
}

/* The controller is being reset. */
void forward_abort(struct drive *drive)
{
	struct forward *forward = &drive->forward;

	if (forward->state != FORWARD_RUNNING)
		return;
	forward->state = FORWARD_DONE;
	forward->status = NVME_SC_HOST_ABORTED_CMD;
}

static void send_data(struct forward *forward, struct manager_loan *loan)
{
	struct wire_nvme_data body = {
		.loan = forward->command.loan,
		.serial = forward->command.serial,
	};
	u32 size = le32_to_cpu(forward->command.size), offset, length;

	for (offset = 0; offset < size; offset += length) {
		length = min_t(u32, size - offset, sizeof(body.bytes));
		if (!memchr_inv(forward->memory->data + offset, 0, length))
			continue;
		body.offset = cpu_to_le32(offset);
		memcpy(body.bytes, forward->memory->data + offset, length);
		loan_send(loan, WIRE_NVME_DATA, &body, sizeof(body));
	}
}

static void answer(struct forward *forward)
{
	struct manager_loan *loan;

	guard(mutex)(&manager_lock);
	loan = no_free_ptr(forward->loan);
	forward->state = FORWARD_IDLE;
	forward->halts_io = false;
	if (!loan || loan->command.serial != forward->command.serial)
		return;

	if (!forward->status && !nvme_is_write(&forward->command.sqe))
		send_data(forward, loan);
	loan->answer = (struct wire_nvme_answer) {
		.loan = forward->command.loan,
		.result = cpu_to_le64(forward->result),
		.serial = forward->command.serial,
		.status = cpu_to_le16(forward->status),
	};
	loan_send(loan, WIRE_NVME_ANSWER, &loan->answer, sizeof(loan->answer));
}

/* For when all queues are as they should be. Return whether it has taken a step. */
bool forward_advance(struct drive *drive)
{
	switch (drive->forward.state) {
	case FORWARD_IDLE:
		return take_next(drive);
	case FORWARD_READY:
		begin(drive);
		return true;
	case FORWARD_DONE:
		/* No queue comes back before the new format is known. */
		if (drive->forward.halts_io && drive->needs_survey && !drive->failed)
			return false;
		answer(&drive->forward);
		return true;
	default:
		return false;
	}
}

/* Close it after a failure too. */
int forward_open(struct drive *drive)
{
	struct iova *addrs = drive_alloc_addrs(drive, sizeof(struct forward_memory));
	struct forward *forward = &drive->forward;

	forward->memory = alloc_pages_exact(sizeof(*forward->memory), GFP_KERNEL | __GFP_ZERO);
	if (!addrs || !forward->memory ||
	    iommu_map(drive->domain, PFN_PHYS(addrs->pfn_lo), virt_to_phys(forward->memory),
		      sizeof(*forward->memory), IOMMU_READ | IOMMU_WRITE | IOMMU_CACHE, GFP_KERNEL))
		return -ENOMEM;
	forward->device_addr = PFN_PHYS(addrs->pfn_lo);
	return 0;
}

void forward_close(struct drive *drive)
{
	struct forward *forward = &drive->forward;

	if (forward->device_addr)
		iommu_unmap(drive->domain, forward->device_addr, sizeof(*forward->memory));
	if (forward->memory)
		free_pages_exact(forward->memory, sizeof(*forward->memory));
}
