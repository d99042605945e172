// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The receiving end of a link.  The peer's packets are carried out in order,
 * in the NTB function's own address space and under its requester ID, or in
 * those of a proxy, so this host's IOMMU and interrupt remapping judge them and
 * record any fault.
 */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "qemu/rcu.h"
#include "ntb-shared.h"

static void complete(struct ntb_completion *completion, uint64_t tag,
		     uint64_t status, uint64_t value)
{
	completion->status = status;
	completion->value = value;
	qatomic_store_release(&completion->tag, tag);
}

static MemTxAttrs attrs_of(struct ntb_link *link, uint8_t proxy)
{
	return (MemTxAttrs) {
		.requester_id = proxy ? PCI_BUILD_BDF(pci_dev_bus_num(link->pci), proxy) :
					pci_requester_id(link->pci),
	};
}

/* Without bus mastering the function's own is empty, and its proxies are silent too. */
static AddressSpace *space_of(struct ntb_link *link, uint8_t proxy)
{
	if (link->proxies[proxy] && link->pci->config[PCI_COMMAND] & PCI_COMMAND_MASTER)
		return link->proxies[proxy];
	return pci_get_address_space(link->pci);
}

bool ntb_answering;

/* Translating touches no device, so it is safe in any context. */
static bool answer_question(struct ntb_link *link)
{
	const struct ntb_question *question = &ntb_far(link)->question;
	uint64_t tag = qatomic_load_acquire(&question->tag);
	enum ntb_route route = NTB_ROUTE_RING;
	hwaddr ram_offset, size = 1;
	MemoryRegion *target;

	if (tag == ntb_near(link)->answer.tag)
		return false;

	RCU_READ_LOCK_GUARD();
	ntb_answering = true;
	target = address_space_translate(space_of(link, question->proxy),
					 question->bus_addr, &ram_offset, &size,
					 question->is_write, attrs_of(link, question->proxy));
	ntb_answering = false;
	if (target == link->cable.ram)
		route = NTB_ROUTE_RAM;
	else if (!memory_region_owner(target))	/* faulted, or unassigned */
		route = NTB_ROUTE_NOWHERE;
	complete(&ntb_near(link)->answer, tag, route, ram_offset);
	return true;
}

static bool read_is_dropped(struct ntb_link *link, uint8_t proxy, uint64_t bus_addr)
{
	hwaddr offset, size = 1;

	if (!link->flaws.drop_peer_reads)
		return link->flaws.drop_reads;

	RCU_READ_LOCK_GUARD();
	return address_space_translate(space_of(link, proxy),
				       bus_addr, &offset, &size, false,
				       attrs_of(link, proxy)) != link->cable.ram;
}

static MemTxResult access_window(struct ntb_link *link,
				 const struct ntb_packet *packet,
				 uint64_t *value)
{
	uint64_t bus_addr, bytes = cpu_to_le64(*value);
	MemTxResult result;

	/* The window may have closed since the peer looked. */
	if (!ntb_translate(&link->inbound[packet->target], packet->offset,
			   packet->size, &bus_addr))
		return MEMTX_DECODE_ERROR;
	if (packet->type == NTB_PACKET_READ && read_is_dropped(link, packet->proxy, bus_addr))
		return MEMTX_DECODE_ERROR;
	result = address_space_rw(space_of(link, packet->proxy), bus_addr,
				  attrs_of(link, packet->proxy), &bytes, packet->size,
				  packet->type == NTB_PACKET_WRITE);
	*value = le64_to_cpu(bytes);
	return result;
}

static MemTxResult carry_out(struct ntb_link *link,
			     const struct ntb_packet *packet, uint64_t *value)
{
	bool is_read = packet->type == NTB_PACKET_READ;

	*value = is_read ? 0 : packet->value;
	if (!is_read && packet->type != NTB_PACKET_WRITE)
		ntb_link_train(link, packet);
	else if (!link->up)
		return MEMTX_DECODE_ERROR;
	else if (packet->target < NTB_WINDOWS)
		return access_window(link, packet, value);
	else if (packet->target == NTB_TARGET_DOORBELL)
		link->chip->doorbell(link, *value);
	else if (is_read)
		*value = link->chip->register_read(link, packet->offset,
						   packet->size);
	else
		link->chip->register_write(link, packet->offset, *value,
					   packet->size);
	return MEMTX_OK;
}

/* Serve the packets before @end.  Return whether the peer may be waiting. */
static bool serve_ring(struct ntb_link *link, uint64_t end)
{
	struct ntb_shared *near = ntb_near(link), *far = ntb_far(link);
	bool completed = false;

	while (near->served != end) {
		struct ntb_packet packet =
			far->ring[near->served % NTB_RING_SIZE];
		uint64_t value;
		MemTxResult result;

		ntb_latency_await(&packet);
		result = carry_out(link, &packet, &value);

		/* We are beneath the very device addressed: try again later. */
		if (result == MEMTX_ACCESS_ERROR && near->stalled)
			break;
		qatomic_store_release(&near->served, near->served + 1);
		if (packet.type == NTB_PACKET_READ) {
			ntb_posted_flush(link);
			complete(&near->completions[packet.slot], packet.value,
				 result == MEMTX_OK ? NTB_NO_ERROR :
				 link->up ? NTB_UNSUPPORTED_REQUEST : NTB_COMPLETION_TIMEOUT,
				 value);
			completed = true;
		}
	}
	/* Pairs with the barrier that follows setting @waiting. */
	smp_mb();
	return completed || qatomic_read(&far->waiting);
}

/* Do what the peer has asked; leave its ring for later unless @ring is set. */
void ntb_serve(struct ntb_link *link, bool ring)
{
	struct ntb_shared *near = ntb_near(link);
	uint64_t end;
	bool kick;

	if (link->cable.attached)
		ntb_cable_receive(&link->cable);
	if (!link->cable.attached)
		return;

	/* From here on, anything new comes with a kick of its own. */
	qatomic_set_mb(&near->kicked, false);
	near->leg = ntb_leg_of(link->pci, true);
	kick = answer_question(link);
	end = qatomic_load_acquire(&ntb_far(link)->sent);
	if (ring && !link->serving && near->served != end) {
		link->serving = true;
		kick |= serve_ring(link, end);
		link->serving = false;
	}
	if (near->served < end)
		qemu_bh_schedule(link->serve_later);
	if (kick)
		ntb_kick(link);
}
