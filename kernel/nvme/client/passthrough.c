// SPDX-License-Identifier: GPL-2.0
/* I/O commands that a program has made. They go through the client's own queues. */
#include <linux/nvme_ioctl.h>

#include "client/client.h"

#define METADATA_MAX	SZ_256K

void passthrough_fill(struct nvme_command *sqe, const struct nvme_passthru_cmd64 *cmd)
{
	*sqe = (struct nvme_command) { .common = {
		.opcode = cmd->opcode,
		.nsid = cpu_to_le32(cmd->nsid),
		.cdw2 = { cpu_to_le32(cmd->cdw2), cpu_to_le32(cmd->cdw3) },
		.cdw10 = cpu_to_le32(cmd->cdw10),
		.cdw11 = cpu_to_le32(cmd->cdw11),
		.cdw12 = cpu_to_le32(cmd->cdw12),
		.cdw13 = cpu_to_le32(cmd->cdw13),
		.cdw14 = cpu_to_le32(cmd->cdw14),
		.cdw15 = cpu_to_le32(cmd->cdw15),
	} };
}

/* Past a short buffer, the drive would reach what other requests have mapped. */
static bool buffers_suffice(const struct wire_nvme_namespace *wire, const struct nvme_command *sqe,
			    const struct nvme_passthru_cmd64 *cmd)
{
	u64 blocks = le16_to_cpu(sqe->rw.length) + 1, data = blocks << wire->block_shift;
	u64 metadata = blocks * le16_to_cpu(wire->metadata_size);

	if (cmd->opcode != nvme_cmd_read && cmd->opcode != nvme_cmd_write &&
	    cmd->opcode != nvme_cmd_compare)
		return true;
	if (le16_to_cpu(sqe->rw.control) & NVME_RW_PRINFO_PRACT && has_only_pi(wire))
		metadata = 0;
	return wire->flags & WIRE_NVME_EXTENDED ? cmd->data_len >= data + metadata :
	       cmd->data_len >= data && cmd->metadata_len >= metadata;
}

static int execute(struct gendisk *disk, const struct wire_nvme_namespace *wire,
		   struct passed_command *passed, const struct nvme_passthru_cmd64 *cmd)
{
	blk_opf_t op = nvme_is_write(&passed->sqe) ? REQ_OP_DRV_OUT : REQ_OP_DRV_IN;
	struct request *rq = blk_mq_alloc_request(disk->queue, op | REQ_FAILFAST_DRIVER, 0);
	const struct namespace *ns = disk->queue->queuedata;
	blk_status_t status;
	struct bio *bio;
	int err = 0;

	if (IS_ERR(rq))
		return PTR_ERR(rq);
	((struct command *)blk_mq_rq_to_pdu(rq))->passed = passed;
	rq->timeout = msecs_to_jiffies(cmd->timeout_ms);

	/* Only a request keeps the format from changing. */
	if (!formats_match(wire, &ns->wire))
		err = -EIO;
	else if (cmd->data_len)
		err = blk_rq_map_user(rq->q, rq, NULL, u64_to_user_ptr(cmd->addr), cmd->data_len,
				      GFP_KERNEL);
	if (!err) {
		bio = rq->bio;
		status = blk_execute_rq(rq, false);
		if (status == BLK_STS_RESV_CONFLICT)
			passed->status = NVME_SC_RESERVATION_CONFLICT | NVME_STATUS_DNR;
		err = blk_rq_unmap_user(bio) ?: passed->status ?: blk_status_to_errno(status);
	}
	blk_mq_free_request(rq);
	return err;
}

/* Return its status, or an errno. */
int passthrough_io(struct client *client, struct gendisk *disk,
		   const struct wire_nvme_namespace *wire, struct nvme_passthru_cmd64 *cmd)
{
	void __user *user_metadata = u64_to_user_ptr(cmd->metadata);
	size_t size = user_metadata ? cmd->metadata_len : 0;
	struct passed_command passed = {};
	void *metadata = NULL;
	int ret = 0;

	cmd->metadata_len = size;
	passthrough_fill(&passed.sqe, cmd);
	if (size > METADATA_MAX || !buffers_suffice(wire, &passed.sqe, cmd))
		return -EINVAL;
	if (client->read_only && opcode_changes_blocks(cmd->opcode)) {
		client_log(err, client, "refused the I/O command 0x%02x: the drive is borrowed read-only",
			   cmd->opcode);
		return NVME_SC_OP_DENIED | NVME_STATUS_DNR;
	}

	if (size) {
		metadata = alloc_pages_exact(size, GFP_KERNEL | __GFP_ZERO);
		if (!metadata)
			return -ENOMEM;
		bvec_set_virt(&passed.metadata, metadata, size);
		if (nvme_is_write(&passed.sqe) && copy_from_user(metadata, user_metadata, size))
			ret = -EFAULT;
	}
	ret = ret ?: execute(disk, wire, &passed, cmd);
	cmd->result = passed.result;
	if (!ret && size && !nvme_is_write(&passed.sqe) &&
	    copy_to_user(user_metadata, metadata, size))
		ret = -EFAULT;
	if (size)
		free_pages_exact(metadata, size);
	return ret;
}
