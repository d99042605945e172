// SPDX-License-Identifier: GPL-2.0
/* From the block layer's requests to NVMe commands, and from statuses back. */
#include <linux/t10-pi.h>

#include "client/queue.h"

static u64 to_blocks(const struct namespace *ns, u64 sectors)
{
	return sectors >> (ns->wire.block_shift - SECTOR_SHIFT);
}

/* Bios that were merged because they adjoin count as one segment, and become one range. */
static blk_status_t build_discard(const struct namespace *ns, struct request *rq,
				  struct nvme_dsm_cmd *dsm, union command_list *list)
{
	struct nvme_dsm_range *range = NULL;
	unsigned int count = 0;
	sector_t end = 0;
	struct bio *bio;

	__rq_for_each_bio(bio, rq) {
		if (!range || bio->bi_iter.bi_sector != end) {
			if (WARN_ON_ONCE(count == RANGES_MAX))
				return BLK_STS_IOERR;
			range = &list->ranges[count++];
			*range = (struct nvme_dsm_range) {
				.slba = cpu_to_le64(to_blocks(ns, bio->bi_iter.bi_sector)),
			};
		}
		le32_add_cpu(&range->nlb, to_blocks(ns, bio_sectors(bio)));
		end = bio_end_sector(bio);
	}

	dsm->opcode = nvme_cmd_dsm;
	dsm->nr = cpu_to_le32(count - 1);
	dsm->attributes = cpu_to_le32(NVME_DSMGMT_AD);
	return BLK_STS_OK;
}

/* Without metadata from the block layer, the drive makes and checks the protection itself. */
static u16 protect(const struct namespace *ns, struct request *rq, struct nvme_rw_command *rw)
{
	u16 control = blk_integrity_rq(rq) ? 0 : NVME_RW_PRINFO_PRACT;
	u64 tag;

	if (!ns->wire.pi_type)
		return 0;
	if (ns->wire.pi_type != NVME_NS_DPS_PI_TYPE3) {
		tag = le64_to_cpu(rw->slba);
		rw->reftag = cpu_to_le32(tag);
		if (ns->wire.pi_size == sizeof(struct crc64_pi_tuple))
			rw->cdw3 = cpu_to_le32(lower_16_bits(upper_32_bits(tag)));
	}

	if (req_op(rq) == REQ_OP_WRITE_ZEROES)
		return NVME_RW_PRINFO_PRACT;
	return control | NVME_RW_PRINFO_PRCHK_GUARD |
	       (ns->wire.pi_type == NVME_NS_DPS_PI_TYPE3 ? 0 : NVME_RW_PRINFO_PRCHK_REF);
}

static bool changes_blocks(struct request *rq)
{
	const struct command *command = blk_mq_rq_to_pdu(rq);

	if (blk_rq_is_passthrough(rq))
		return opcode_changes_blocks(command->passed->sqe.common.opcode);
	return op_is_write(req_op(rq));
}

/* Whether it may go to the drive, by what the manager has last said. */
blk_status_t command_permit(struct request *rq)
{
	const struct namespace *ns = rq->q->queuedata;
	u8 access = READ_ONCE(ns->access);

	if (unlikely(READ_ONCE(ns->outdated)))
		return BLK_STS_IOERR;
	if (unlikely(access != WIRE_NVME_ACCESS_WRITE) &&
	    (access == WIRE_NVME_ACCESS_NONE || changes_blocks(rq)))
		return BLK_STS_RESV_CONFLICT;

	/* The block layer only warns of these. */
	if (unlikely(ns->wire.flags & WIRE_NVME_READ_ONLY) && changes_blocks(rq))
		return BLK_STS_IOERR;
	return BLK_STS_OK;
}

/* Where the manager's list has the pages of this data after the first, or zero if it has not. */
static u64 find_list(const struct client *client, u64 device_addr, unsigned int size)
{
	const struct wire_nvme_welcome *welcome = &client->welcome;
	u64 listed_size = le64_to_cpu(welcome->listed_size);
	u64 offset = device_addr + listed_size -
		     (le64_to_cpu(welcome->device_addr) + client->loan->dma_window);

	/* The drive would take the last entry of a page for the address of the next. */
	if (offset >= listed_size || offset % WIRE_NVME_LIST_SPAN + size > WIRE_NVME_LIST_SPAN)
		return 0;
	return le64_to_cpu(welcome->lists_device_addr) +
	       offset / WIRE_NVME_PAGE_SIZE * sizeof(__le64);
}

static void point_at_data(const struct client *client, struct command *command,
			  union command_list *list, u64 list_device_addr)
{
	union nvme_data_ptr *dptr = &command->sqe.common.dptr;
	u64 device_addr = command->data_device_addr, listed = 0;

	if (device_addr % WIRE_NVME_PAGE_SIZE + command->data_size > 2 * WIRE_NVME_PAGE_SIZE)
		listed = find_list(client, device_addr, command->data_size);
	if (!listed) {
		set_prps(dptr, device_addr, command->data_size, list->prps, list_device_addr);
		return;
	}
	dptr->prp1 = cpu_to_le64(device_addr);
	dptr->prp2 = cpu_to_le64(listed);
}

/* Fill in the request's zeroed entry, but for its ID. Its data and metadata have been mapped. */
blk_status_t command_build(struct request *rq, union command_list *list, u64 list_device_addr)
{
	const struct namespace *ns = rq->q->queuedata;
	struct command *command = blk_mq_rq_to_pdu(rq);
	struct nvme_rw_command *rw = &command->sqe.rw;
	u16 control = rq->cmd_flags & REQ_FUA ? NVME_RW_FUA : 0;

	if (blk_rq_is_passthrough(rq))
		command->sqe = command->passed->sqe;
	if (command->data_size)
		point_at_data(ns->client, command, list, list_device_addr);
	rw->metadata = cpu_to_le64(command->metadata_device_addr);
	rw->nsid = ns->wire.id;

	switch (req_op(rq)) {
	case REQ_OP_DRV_IN:
	case REQ_OP_DRV_OUT:
		return BLK_STS_OK;
	case REQ_OP_FLUSH:
		rw->opcode = nvme_cmd_flush;
		return BLK_STS_OK;
	case REQ_OP_DISCARD:
		rw->dptr.prp1 = cpu_to_le64(list_device_addr);
		return build_discard(ns, rq, &command->sqe.dsm, list);
	case REQ_OP_WRITE_ZEROES:
		rw->opcode = nvme_cmd_write_zeroes;
		if (!(rq->cmd_flags & REQ_NOUNMAP) && ns->wire.flags & WIRE_NVME_DEALLOCATE)
			control |= NVME_WZ_DEAC;
		break;
	case REQ_OP_READ:
	case REQ_OP_WRITE:
		rw->opcode = req_op(rq) == REQ_OP_READ ? nvme_cmd_read : nvme_cmd_write;
		if (ns->wire.metadata_size && !blk_integrity_rq(rq) && !has_only_pi(&ns->wire))
			return BLK_STS_NOTSUPP;
		break;
	default:
		return BLK_STS_NOTSUPP;
	}

	rw->slba = cpu_to_le64(to_blocks(ns, blk_rq_pos(rq)));
	rw->length = cpu_to_le16(to_blocks(ns, blk_rq_sectors(rq)) - 1);
	rw->control = cpu_to_le16(control | protect(ns, rq, rw));
	return BLK_STS_OK;
}

blk_status_t command_result(u16 status)
{
	switch (status & NVME_SCT_SC_MASK) {
	case NVME_SC_SUCCESS:
		return BLK_STS_OK;
	case NVME_SC_INVALID_OPCODE:
	case NVME_SC_INVALID_FIELD:
		return BLK_STS_NOTSUPP;
	case NVME_SC_CAP_EXCEEDED:
		return BLK_STS_NOSPC;
	case NVME_SC_INVALID_NS:
	case NVME_SC_LBA_RANGE:
	case NVME_SC_NS_NOT_READY:
		return BLK_STS_TARGET;
	case NVME_SC_RESERVATION_CONFLICT:
		return BLK_STS_RESV_CONFLICT;
	case NVME_SC_GUARD_CHECK:
	case NVME_SC_APPTAG_CHECK:
	case NVME_SC_REFTAG_CHECK:
	case NVME_SC_INVALID_PI:
		return BLK_STS_PROTECTION;
	case NVME_SC_READ_ONLY:
	case NVME_SC_WRITE_FAULT:
	case NVME_SC_READ_ERROR:
	case NVME_SC_ACCESS_DENIED:
	case NVME_SC_UNWRITTEN_BLOCK:
		return BLK_STS_MEDIUM;
	default:
		return BLK_STS_IOERR;
	}
}
