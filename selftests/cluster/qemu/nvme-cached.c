// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An NVMe drive whose write cache is volatile. "volatile-cache" is a block driver that
 * keeps writes in this process until a flush, so that they end with it. "nvme-cached"
 * is a drive on top of that, which also forgets them when its slot loses power.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/units.h"
#include "block/block-io.h"
#include "block/block_int.h"
#include "system/block-backend.h"
#include "hw/nvme/nvme.h"

/* Beyond either, the oldest write goes to the medium. */
#define CACHE_BYTES	(64 * MiB)
#define CACHE_WRITES	1024

struct cached_write {
	int64_t offset;
	int64_t size;
	uint8_t data[];
};

struct cache {
	CoMutex lock;
	GQueue writes;		/* oldest first */
	int64_t bytes;
};

static void drop_oldest(struct cache *cache)
{
	struct cached_write *write = g_queue_pop_head(&cache->writes);

	cache->bytes -= write->size;
	g_free(write);
}

static int coroutine_fn GRAPH_RDLOCK write_back(BlockDriverState *bs, unsigned int keep)
{
	struct cache *cache = bs->opaque;

	while (cache->writes.length > keep || cache->bytes > CACHE_BYTES) {
		struct cached_write *write = g_queue_peek_head(&cache->writes);
		int ret = bdrv_co_pwrite(bs->file, write->offset, write->size, write->data, 0);

		if (ret < 0)
			return ret;
		drop_oldest(cache);
	}
	return 0;
}

static int coroutine_fn GRAPH_RDLOCK cache_write(BlockDriverState *bs, int64_t offset,
						 int64_t size, QEMUIOVector *from,
						 BdrvRequestFlags flags)
{
	struct cached_write *write = g_malloc(sizeof(*write) + size);
	struct cache *cache = bs->opaque;

	write->offset = offset;
	write->size = size;
	qemu_iovec_to_buf(from, 0, write->data, size);

	QEMU_LOCK_GUARD(&cache->lock);
	g_queue_push_tail(&cache->writes, write);
	cache->bytes += size;
	return write_back(bs, CACHE_WRITES);
}

static int coroutine_fn GRAPH_RDLOCK cache_read(BlockDriverState *bs, int64_t offset, int64_t size,
						QEMUIOVector *to, BdrvRequestFlags flags)
{
	struct cache *cache = bs->opaque;
	GList *item;
	int ret;

	QEMU_LOCK_GUARD(&cache->lock);
	ret = bdrv_co_preadv(bs->file, offset, size, to, 0);
	for (item = cache->writes.head; item; item = item->next) {
		const struct cached_write *write = item->data;
		int64_t start = MAX(offset, write->offset);
		int64_t end = MIN(offset + size, write->offset + write->size);

		if (start < end)
			qemu_iovec_from_buf(to, start - offset, write->data + start - write->offset,
					    end - start);
	}
	return ret;
}

static int coroutine_fn GRAPH_RDLOCK cache_flush(BlockDriverState *bs)
{
	struct cache *cache = bs->opaque;

	QEMU_LOCK_GUARD(&cache->lock);
	return write_back(bs, 0);
}

static int64_t coroutine_fn GRAPH_RDLOCK cache_length(BlockDriverState *bs)
{
	return bdrv_co_getlength(bs->file->bs);
}

static int cache_open(BlockDriverState *bs, QDict *options, int flags, Error **errp)
{
	struct cache *cache = bs->opaque;

	qemu_co_mutex_init(&cache->lock);
	return bdrv_open_file_child(NULL, options, "file", bs, errp);
}

static BlockDriver cache_driver = {
	.format_name = "volatile-cache",
	.instance_size = sizeof(struct cache),
	.bdrv_open = cache_open,
	.bdrv_child_perm = bdrv_default_perms,
	.bdrv_co_getlength = cache_length,
	.bdrv_co_preadv = cache_read,
	.bdrv_co_pwritev = cache_write,
	.bdrv_co_flush_to_os = cache_flush,
};

static void cache_register(void)
{
	bdrv_register(&cache_driver);
}

block_init(cache_register);

static DeviceReset nvme_reset;

/* The drive's own reset has waited for its requests. */
static void cached_reset(DeviceState *device)
{
	BlockBackend *disk = NVME(device)->namespace.blkconf.blk;
	BlockDriverState *bs = disk ? blk_bs(disk) : NULL;
	struct cache *cache;

	nvme_reset(device);
	if (PCI_DEVICE(device)->enabled || !bs || bs->drv != &cache_driver)
		return;
	for (cache = bs->opaque; cache->writes.length;)
		drop_oldest(cache);
}

static void cached_class_init(ObjectClass *class, void *data)
{
	nvme_reset = DEVICE_CLASS(class)->legacy_reset;
	device_class_set_legacy_reset(DEVICE_CLASS(class), cached_reset);
	DEVICE_CLASS(class)->desc = "NVMe drive that loses its write cache with its power";
}

static const TypeInfo cached_types[] = {
	{
		.name = "nvme-cached",
		.parent = TYPE_NVME,
		.class_init = cached_class_init,
	},
};

DEFINE_TYPES(cached_types)
