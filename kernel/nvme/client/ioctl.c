// SPDX-License-Identifier: GPL-2.0
/*
 * The nvme driver's ioctls, for nvme-cli and smartctl. They work on each disk, and on a control
 * device, which is there even while the drive has no namespace for this node.
 */
#include <linux/module.h>
#include <linux/nvme_ioctl.h>
#include <linux/slab.h>

#include "client/client.h"

/* What an ioctl was made on. */
struct target {
	struct client *client;
	struct gendisk *disk;		/* NULL for the control device */
	struct wire_nvme_namespace wire;
};

static int forward(struct client *client, u8 kind, struct nvme_passthru_cmd64 *cmd)
{
	struct forwarded command = { .wire.kind = kind };
	void __user *buffer = u64_to_user_ptr(cmd->addr);
	u32 size = buffer ? cmd->data_len : 0;
	bool writes;
	int ret;

	if (size > WIRE_NVME_TRANSFER_MAX) {
		client_log(err, client, "refused a command of %u bytes: the most is %u", size,
			   WIRE_NVME_TRANSFER_MAX);
		return -EINVAL;
	}
	passthrough_fill(&command.wire.sqe, cmd);
	command.wire.timeout_ms = cpu_to_le32(cmd->timeout_ms);
	writes = nvme_is_write(&command.wire.sqe);

	if (writes && kind == WIRE_NVME_KIND_RESERVATION) {
		if (copy_from_user(command.wire.keys, buffer,
				   min_t(u32, size, sizeof(command.wire.keys))))
			return -EFAULT;
	} else if (size) {
		command.wire.size = cpu_to_le32(size);
		command.data = writes ? vmemdup_user(buffer, size) : kvzalloc(size, GFP_KERNEL);
		if (IS_ERR_OR_NULL(command.data))
			return PTR_ERR(command.data) ?: -ENOMEM;
	}

	ret = forward_execute(client, &command);
	cmd->result = command.result;
	if (!ret && !writes && copy_to_user(buffer, command.data, size))
		ret = -EFAULT;
	kvfree(command.data);
	return ret;
}

static int run_io(struct target *target, struct nvme_passthru_cmd64 *cmd)
{
	if (!target->disk || cmd->nsid != le32_to_cpu(target->wire.id))
		return -EINVAL;

	switch (cmd->opcode) {
	case nvme_cmd_resv_register:
	case nvme_cmd_resv_report:
	case nvme_cmd_resv_acquire:
	case nvme_cmd_resv_release:
		return forward(target->client, WIRE_NVME_KIND_RESERVATION, cmd);
	default:
		return passthrough_io(target->client, target->disk, &target->wire, cmd);
	}
}

/* The two forms differ only in the result, at their end. */
static int run_command(struct target *target, void __user *arg, bool admin, bool wide)
{
	struct nvme_passthru_cmd64 __user *user64 = arg;
	struct nvme_passthru_cmd __user *user32 = arg;
	struct nvme_passthru_cmd64 cmd = {};
	int ret;

	if (copy_from_user(&cmd, arg, offsetof(struct nvme_passthru_cmd, result)))
		return -EFAULT;
	if (cmd.flags)
		return -EINVAL;
	ret = admin ? forward(target->client, WIRE_NVME_KIND_ADMIN, &cmd) : run_io(target, &cmd);
	if (ret >= 0 && (wide ? put_user(cmd.result, &user64->result) :
				put_user((u32)cmd.result, &user32->result)))
		return -EFAULT;
	return ret;
}

/* The oldest form, whose lengths follow from the format. */
static int submit_io(struct target *target, void __user *arg)
{
	const struct wire_nvme_namespace *wire = &target->wire;
	struct nvme_passthru_cmd64 cmd;
	struct nvme_user_io io;
	u32 blocks, metadata;

	if (copy_from_user(&io, arg, sizeof(io)))
		return -EFAULT;
	if (io.flags || (io.opcode != nvme_cmd_read && io.opcode != nvme_cmd_write &&
			 io.opcode != nvme_cmd_compare))
		return -EINVAL;

	blocks = io.nblocks + 1;
	metadata = io.control & NVME_RW_PRINFO_PRACT && has_only_pi(wire) ? 0 :
		   blocks * le16_to_cpu(wire->metadata_size);
	cmd = (struct nvme_passthru_cmd64) {
		.opcode = io.opcode,
		.nsid = le32_to_cpu(wire->id),
		.addr = io.addr,
		.data_len = blocks << wire->block_shift,
		.metadata = io.metadata,
		.cdw10 = lower_32_bits(io.slba),
		.cdw11 = upper_32_bits(io.slba),
		.cdw12 = (u32)io.control << 16 | io.nblocks,
		.cdw13 = io.dsmgmt,
		.cdw14 = io.reftag,
		.cdw15 = (u32)io.appmask << 16 | io.apptag,
	};
	if (wire->flags & WIRE_NVME_EXTENDED)
		cmd.data_len += metadata;
	else
		cmd.metadata_len = metadata;
	return run_io(target, &cmd);
}

static int ask_manager(struct client *client, u8 kind)
{
	struct forwarded command = { .wire.kind = kind };
	int ret = forward_execute(client, &command);

	if (ret > 0)
		return (ret & NVME_SCT_SC_MASK) == NVME_SC_OP_DENIED ? -EPERM : -EIO;
	return ret;
}

static int run(struct target *target, unsigned int request, void __user *arg)
{
	if (request == NVME_IOCTL_ID)
		return target->disk ? le32_to_cpu(target->wire.id) : -ENOTTY;
	if (_IOC_TYPE(request) != _IOC_TYPE(NVME_IOCTL_ID))
		return -ENOTTY;
	if (!capable(CAP_SYS_ADMIN))
		return -EACCES;

	switch (request) {
	case NVME_IOCTL_ADMIN_CMD:
	case NVME_IOCTL_ADMIN64_CMD:
		return run_command(target, arg, true, request == NVME_IOCTL_ADMIN64_CMD);
	case NVME_IOCTL_IO_CMD:
	case NVME_IOCTL_IO64_CMD:
		return run_command(target, arg, false, request == NVME_IOCTL_IO64_CMD);
	case NVME_IOCTL_SUBMIT_IO:
		return submit_io(target, arg);
	case NVME_IOCTL_RESCAN:
		return ask_manager(target->client, WIRE_NVME_KIND_RESCAN);
	case NVME_IOCTL_RESET:
		return ask_manager(target->client, WIRE_NVME_KIND_RESET);
	default:
		return -ENOTTY;
	}
}

int disk_ioctl(struct block_device *bdev, blk_mode_t mode, unsigned int request, unsigned long arg)
{
	struct target target = { .disk = bdev->bd_disk };
	struct client *client __free(client_put) = client_of_disk(target.disk, &target.wire);

	target.client = client;
	return client ? run(&target, request, (void __user *)arg) : -ENODEV;
}

static struct client *client_of_file(struct file *file)
{
	return container_of(file->private_data, struct client, control);
}

static long control_ioctl(struct file *file, unsigned int request, unsigned long arg)
{
	struct target target = { .client = client_of_file(file) };

	return run(&target, request, (void __user *)arg);
}

static int control_open(struct inode *inode, struct file *file)
{
	kref_get(&client_of_file(file)->ref);
	return 0;
}

static int control_release(struct inode *inode, struct file *file)
{
	client_put(client_of_file(file));
	return 0;
}

static const struct file_operations control_ops = {
	.owner = THIS_MODULE,
	.open = control_open,
	.release = control_release,
	.unlocked_ioctl = control_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

int control_add(struct client *client)
{
	int err;

	client->control = (struct miscdevice) {
		.minor = MISC_DYNAMIC_MINOR, .name = client->name, .fops = &control_ops,
	};
	err = misc_register(&client->control);
	if (err)
		client->control.name = NULL;
	return err;
}

/* Harmless if there is none. */
void control_remove(struct client *client)
{
	if (client->control.name)
		misc_deregister(&client->control);
}
