// SPDX-License-Identifier: GPL-2.0
/* The block layer's persistent reservations, as commands for the manager. */
#include <linux/pr.h>
#include <linux/slab.h>
#include <linux/unaligned.h>

#include "client/client.h"

#define REPORT_SIZE	struct_size_t(struct nvme_reservation_status, regctl_ds, REGISTRANTS_MAX)

/* Both number the six types alike. */
static_assert((int)PR_WRITE_EXCLUSIVE == NVME_PR_WRITE_EXCLUSIVE);
static_assert((int)PR_EXCLUSIVE_ACCESS_ALL_REGS == NVME_PR_EXCLUSIVE_ACCESS_ALL_REGS);

static int execute(struct block_device *bdev, struct forwarded *command)
{
	struct wire_nvme_namespace wire;
	struct client *client __free(client_put) = client_of_disk(bdev->bd_disk, &wire);
	int ret;

	if (!client)
		return -ENODEV;
	command->wire.kind = WIRE_NVME_KIND_RESERVATION;
	command->wire.sqe.common.nsid = wire.id;
	ret = forward_execute(client, command);
	if (ret <= 0)
		return ret;

	switch (ret & NVME_SCT_SC_MASK) {
	case NVME_SC_RESERVATION_CONFLICT:
		return PR_STS_RESERVATION_CONFLICT;
	case NVME_SC_INVALID_FIELD:
		return -EINVAL;
	case NVME_SC_OP_DENIED:
		return -EROFS;
	default:
		return PR_STS_IOERR;
	}
}

static int change(struct block_device *bdev, u8 opcode, u32 options, u64 key, u64 other_key)
{
	struct forwarded command = { .wire = {
		.keys = { cpu_to_le64(key), cpu_to_le64(other_key) },
		.sqe.common = { .opcode = opcode, .cdw10 = cpu_to_le32(options) },
	} };

	return execute(bdev, &command);
}

static int change_type(struct block_device *bdev, u8 opcode, u32 action, enum pr_type type, u64 key,
		       u64 other_key)
{
	if (!FIELD_FIT(RESERVATION_TYPE, (u32)type))
		return -EINVAL;
	return change(bdev, opcode, action | FIELD_PREP(RESERVATION_TYPE, type), key, other_key);
}

/* As in SCSI, a key of zero stands for no registration. */
static int pr_register(struct block_device *bdev, u64 old_key, u64 new_key, u32 flags)
{
	u32 options = new_key ? RESERVATION_REPLACE : RESERVATION_UNREGISTER;
	int ret;

	if (flags & ~PR_FL_IGNORE_KEY)
		return -EOPNOTSUPP;
	if (flags)
		options |= RESERVATION_IGNORE_KEY;
	if (old_key || flags) {
		ret = change(bdev, nvme_cmd_resv_register, options, old_key, new_key);
		if (ret != PR_STS_RESERVATION_CONFLICT || !flags)
			return ret;
	}
	return new_key ? change(bdev, nvme_cmd_resv_register, RESERVATION_REGISTER, 0, new_key) : 0;
}

static int pr_reserve(struct block_device *bdev, u64 key, enum pr_type type, u32 flags)
{
	return flags ? -EOPNOTSUPP :
	       change_type(bdev, nvme_cmd_resv_acquire, RESERVATION_ACQUIRE, type, key, 0);
}

static int pr_release(struct block_device *bdev, u64 key, enum pr_type type)
{
	return change_type(bdev, nvme_cmd_resv_release, RESERVATION_RELEASE, type, key, 0);
}

static int pr_preempt(struct block_device *bdev, u64 key, u64 victim, enum pr_type type, bool abort)
{
	return change_type(bdev, nvme_cmd_resv_acquire,
			   abort ? RESERVATION_PREEMPT_AND_ABORT : RESERVATION_PREEMPT, type, key,
			   victim);
}

static int pr_clear(struct block_device *bdev, u64 key)
{
	return change(bdev, nvme_cmd_resv_release, RESERVATION_CLEAR, key, 0);
}

static int report(struct block_device *bdev, struct nvme_reservation_status *status)
{
	struct forwarded command = {
		.wire.size = cpu_to_le32(REPORT_SIZE),
		.wire.sqe.common.opcode = nvme_cmd_resv_report,
		.data = status,
	};

	return status ? execute(bdev, &command) : -ENOMEM;
}

static unsigned int registrants_in(const struct nvme_reservation_status *status)
{
	return min_t(u16, get_unaligned_le16(status->regctl), REGISTRANTS_MAX);
}

static int pr_read_keys(struct block_device *bdev, struct pr_keys *keys)
{
	struct nvme_reservation_status *status __free(kfree) = kzalloc(REPORT_SIZE, GFP_KERNEL);
	int ret = report(bdev, status);
	unsigned int i;

	if (ret)
		return ret;
	for (i = 0; i < min(keys->num_keys, registrants_in(status)); i++)
		keys->keys[i] = le64_to_cpu(status->regctl_ds[i].rkey);
	keys->num_keys = registrants_in(status);
	keys->generation = le32_to_cpu(status->gen);
	return 0;
}

static int pr_read_reservation(struct block_device *bdev, struct pr_held_reservation *held)
{
	struct nvme_reservation_status *status __free(kfree) = kzalloc(REPORT_SIZE, GFP_KERNEL);
	int ret = report(bdev, status);
	unsigned int i;

	if (ret)
		return ret;
	held->generation = le32_to_cpu(status->gen);
	held->type = status->rtype;
	held->key = 0;
	for (i = 0; held->type < PR_WRITE_EXCLUSIVE_ALL_REGS && i < registrants_in(status); i++)
		if (status->regctl_ds[i].rcsts)
			held->key = le64_to_cpu(status->regctl_ds[i].rkey);
	return 0;
}

const struct pr_ops reservation_ops = {
	.pr_register = pr_register,
	.pr_reserve = pr_reserve,
	.pr_release = pr_release,
	.pr_preempt = pr_preempt,
	.pr_clear = pr_clear,
	.pr_read_keys = pr_read_keys,
	.pr_read_reservation = pr_read_reservation,
};
