// SPDX-License-Identifier: GPL-2.0
/* Putting a request's data and metadata within the drive's reach, each in one piece. */
#include <linux/dma-mapping.h>

#include "client/queue.h"

/* The disk's virtual boundary has segments meet at page boundaries, so the result has no gap. */
static noinline blk_status_t map_scattered(struct device *dev, struct request *rq)
{
	struct command *command = blk_mq_rq_to_pdu(rq);
	struct sg_table data = { .sgl = command->segments };

	if (sg_alloc_table_chained(&data, blk_rq_nr_phys_segments(rq), data.sgl, INLINE_SEGMENTS))
		return BLK_STS_RESOURCE;
	command->data = data;
	command->data.orig_nents = smartio_rq_map_sg(rq, data.sgl);
	if (dma_map_sgtable(dev, &command->data, rq_dma_dir(rq), 0)) {
		sg_free_table_chained(&data, INLINE_SEGMENTS);
		return BLK_STS_RESOURCE;
	}
	command->mapping = DATA_SCATTERED;
	command->data_device_addr = sg_dma_address(data.sgl);
	return BLK_STS_OK;
}

static blk_status_t map_data(struct queue *queue, struct request *rq)
{
	struct device *dev = queue->client->loan->dma_dev;
	struct command *command = blk_mq_rq_to_pdu(rq);
	struct bio_vec first = req_bvec(rq);
	bool pooled;

	command->data_size = blk_rq_bytes(rq);
	if (first.bv_len != command->data_size)
		return map_scattered(dev, rq);

	pooled = queue->pool.domain && offset_in_page(first.bv_offset) + first.bv_len <= PAGE_SIZE;
	command->data_device_addr =
		pooled ? smartio_pool_map(&queue->pool, bvec_phys(&first), rq_dma_dir(rq)) :
			 dma_map_bvec(dev, &first, rq_dma_dir(rq), 0);
	if (dma_mapping_error(dev, command->data_device_addr))
		return BLK_STS_RESOURCE;
	command->mapping = pooled ? DATA_POOLED : DATA_CONTIGUOUS;
	return BLK_STS_OK;
}

/* The drive would go past a short one. */
static blk_status_t map_metadata(struct device *dev, struct request *rq)
{
	struct command *command = blk_mq_rq_to_pdu(rq);
	const struct namespace *ns = rq->q->queuedata;
	struct bio_vec metadata;

	if (blk_integrity_rq(rq))
		metadata = rq_integrity_vec(rq);
	else if (blk_rq_is_passthrough(rq) && command->passed->metadata.bv_len)
		metadata = command->passed->metadata;
	else
		return BLK_STS_OK;

	if (blk_integrity_rq(rq) &&
	    metadata.bv_len < le16_to_cpu(ns->wire.metadata_size) *
			      (blk_rq_bytes(rq) >> ns->wire.block_shift))
		return BLK_STS_IOERR;

	command->metadata_device_addr = dma_map_bvec(dev, &metadata, rq_dma_dir(rq), 0);
	if (dma_mapping_error(dev, command->metadata_device_addr))
		return BLK_STS_RESOURCE;
	command->metadata_size = metadata.bv_len;
	return BLK_STS_OK;
}

/* Unmap it after a failure too. */
blk_status_t command_map(struct queue *queue, struct request *rq)
{
	bool has_data = req_op(rq) == REQ_OP_READ || req_op(rq) == REQ_OP_WRITE ||
			(blk_rq_is_passthrough(rq) && rq->bio);

	lockdep_assert_held(&queue->lock);
	return (has_data ? map_data(queue, rq) : BLK_STS_OK) ?:
	       map_metadata(queue->client->loan->dma_dev, rq);
}

void command_unmap(struct queue *queue, struct request *rq)
{
	struct device *dev = queue->client->loan->dma_dev;
	struct command *command = blk_mq_rq_to_pdu(rq);

	lockdep_assert_held(&queue->lock);
	if (command->metadata_size)
		dma_unmap_page(dev, command->metadata_device_addr, command->metadata_size,
			       rq_dma_dir(rq));
	if (command->mapping == DATA_POOLED) {
		smartio_pool_unmap(&queue->pool, command->data_device_addr);
	} else if (command->mapping == DATA_CONTIGUOUS) {
		dma_unmap_page(dev, command->data_device_addr, command->data_size, rq_dma_dir(rq));
	} else if (command->mapping == DATA_SCATTERED) {
		dma_unmap_sgtable(dev, &command->data, rq_dma_dir(rq), 0);
		command->data.orig_nents = blk_rq_nr_phys_segments(rq);
		sg_free_table_chained(&command->data, INLINE_SEGMENTS);
	}
}
