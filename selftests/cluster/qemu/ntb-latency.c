// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What crossing the link costs, counted and timed.
 *
 * The count is a logical clock.  Each end knows the longest chain of crossings that leads to it,
 * in which each began after the one before had arrived.  A posted write adds one for its receiver,
 * and a read two for its sender.  Writes that follow each other add one between them, and so do
 * a device's reads of adjacent addresses, which it would have under way together.
 *
 * The time is set apart from that.  A write in the ring is carried out when it is due, and a
 * read holds up its sender.  Writes that go straight into RAM are not delayed.
 */
#include "qemu/osdep.h"
#include "ntb-shared.h"

#define NO_READ	UINT64_MAX

static uint64_t catch_up(struct ntb_link *link)
{
	link->stats->crossings = MAX(link->stats->crossings, qatomic_read(&ntb_far(link)->arrival));
	return link->stats->crossings;
}

/* Before the write can be seen. */
void ntb_latency_post(struct ntb_link *link)
{
	qatomic_set(&ntb_near(link)->arrival, catch_up(link) + 1);
	link->latency.read_end = NO_READ;
}

void ntb_latency_read(struct ntb_link *link)
{
	link->stats->crossings = catch_up(link) + 2;
	if (link->latency.one_way_us)
		g_usleep(2 * link->latency.one_way_us);
}

/* Count a piece of a device's access, at @offset of a window. */
void ntb_link_count_dma(struct ntb_link *link, uint64_t offset, uint64_t size, bool is_write)
{
	link->stats->dma_bytes += size;
	if (is_write) {
		ntb_latency_post(link);
		return;
	}

	link->stats->dma_read_bytes += size;
	if (offset != link->latency.read_end) {
		link->stats->dma_reads++;
		ntb_latency_read(link);
	}
	link->latency.read_end = offset + size;
}

int64_t ntb_latency_due(struct ntb_link *link, const struct ntb_packet *packet)
{
	if (!link->latency.one_way_us || packet->type != NTB_PACKET_WRITE)
		return 0;
	return g_get_monotonic_time() + link->latency.one_way_us;
}

void ntb_latency_await(const struct ntb_packet *packet)
{
	int64_t left = packet->due_us ? packet->due_us - g_get_monotonic_time() : 0;

	if (left > 0)
		g_usleep(left);
}

void ntb_latency_init(struct ntb_link *link)
{
	link->latency.read_end = NO_READ;
	object_property_add_uint32_ptr(OBJECT(link->pci), "one-way-us", &link->latency.one_way_us,
				       OBJ_PROP_FLAG_READWRITE);
}
