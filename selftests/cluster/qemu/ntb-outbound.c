// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The sending end of a link.
 *
 * An access has two ways across: straight into the far host's RAM, or as a
 * packet that the far process carries out.  PCIe's order is kept like this:
 *
 *  - Packets are served in order, and follow any direct access before them.
 *  - A CPU goes direct only while the ring is empty.
 *  - A device first waits for the writes in the ring.  It need not wait for an
 *    interrupt, which nobody can tell from one that was slow to be taken.
 *  - A CPU's read returns only after the writes that the peer posted earlier.
 *  - All but a doorbell first pushes the writes that ntb-posted.c holds.
 *
 * Whoever waits holds the BQL, so the main loop cannot serve the peers and two
 * hosts that wait for each other would hang.  A waiting CPU therefore serves
 * every link itself.  A waiting device is halfway through its own code, where
 * a register access is not safe, so it only answers questions; it serves rings
 * as a last resort, when the peer has stalled in the same way.
 */
#include "qemu/osdep.h"
#include <poll.h>
#include "qemu/units.h"
#include "ntb-shared.h"

/* Far beyond PCIe's, since the peer is a process that may be short of CPU. */
#define COMPLETION_TIMEOUT_MS	10000
#define DEADLOCK_MS		20
#define MAX_POLLED		32
#define LARGE_WINDOW		(16 * MiB)

enum waiter {
	WAITER_CPU,
	WAITER_DEVICE,
	WAITER_QUESTION,	/* always answered, so part of no deadlock */
};

typedef bool condition_fn(struct ntb_link *link, const void *arg);

static QSLIST_HEAD(, ntb_link) links;

void ntb_outbound_add(struct ntb_link *link)
{
	QSLIST_INSERT_HEAD(&links, link, next);
}

void ntb_kick(struct ntb_link *link)
{
	if (link->cable.attached && !qatomic_xchg(&ntb_far(link)->kicked, true))
		ntb_cable_kick(&link->cable);
}

static void serve_links(bool rings)
{
	AddressSpace *waiting_master = current_pci_master;
	struct ntb_link *link;

	QSLIST_FOREACH(link, &links, next)
		ntb_serve(link, rings);
	current_pci_master = waiting_master;
}

static void sleep_until_kicked(void)
{
	struct pollfd fds[MAX_POLLED];
	struct ntb_link *link;
	nfds_t count = 0;

	QSLIST_FOREACH(link, &links, next)
		if (link->cable.attached && count < MAX_POLLED)
			fds[count++] = (struct pollfd) { link->cable.fd, POLLIN };
	poll(fds, count, DEADLOCK_MS);
}

static void set_stalled(bool stalled)
{
	struct ntb_link *link;

	QSLIST_FOREACH(link, &links, next)
		qatomic_set(&ntb_near(link)->stalled, stalled);
}

/* Return false if the peer died or timed out first. */
static bool wait_for(struct ntb_link *link, enum waiter waiter,
		     condition_fn *done, const void *arg)
{
	struct ntb_shared *near = ntb_near(link);
	bool was_waiting = near->waiting, was_stalled = near->stalled;
	int64_t start = qemu_clock_get_ms(QEMU_CLOCK_REALTIME), waited = 0;
	bool met = false;

	if (waiter == WAITER_DEVICE)
		set_stalled(true);
	qatomic_set_mb(&near->waiting, true);

	while (link->cable.attached) {
		serve_links(waiter == WAITER_CPU ||
			    (waiter == WAITER_DEVICE && waited >= DEADLOCK_MS &&
			     qatomic_read(&ntb_far(link)->stalled)));
		met = done(link, arg);
		if (met || !link->cable.attached)
			break;
		if (waited >= COMPLETION_TIMEOUT_MS)
			break;
		sleep_until_kicked();
		waited = qemu_clock_get_ms(QEMU_CLOCK_REALTIME) - start;
	}

	qatomic_set(&near->waiting, was_waiting);
	set_stalled(was_stalled);
	return met;
}

static uint64_t far_served(struct ntb_link *link)
{
	return qatomic_load_acquire(&ntb_far(link)->served);
}

static uint64_t backlog(struct ntb_link *link)
{
	return ntb_near(link)->sent - far_served(link);
}

static bool backlog_below(struct ntb_link *link, const void *limit)
{
	return backlog(link) < *(const uint64_t *)limit;
}

bool ntb_send(struct ntb_link *link, struct ntb_packet packet, bool from_cpu)
{
	/* CPUs can wait at no risk, so they leave room for those who cannot. */
	uint64_t limit = from_cpu ? NTB_RING_SIZE / 2 : NTB_RING_SIZE;
	struct ntb_shared *near = ntb_near(link);

	if (!link->cable.attached)
		return false;
	if (!backlog_below(link, &limit) &&
	    !wait_for(link, from_cpu ? WAITER_CPU : WAITER_DEVICE,
		      backlog_below, &limit))
		return false;

	packet.due_us = ntb_latency_due(link, &packet);
	near->ring[near->sent % NTB_RING_SIZE] = packet;
	qatomic_store_release(&near->sent, near->sent + 1);
	ntb_kick(link);
	return true;
}

struct pending {
	const struct ntb_completion *completion;
	uint64_t tag;
};

static bool completed(struct ntb_link *link, const void *arg)
{
	const struct pending *pending = arg;

	return qatomic_load_acquire(&pending->completion->tag) == pending->tag;
}

/* The peer's flag takes effect before its packet saying so has been served. */
static bool carries_traffic(struct ntb_link *link)
{
	return link->up && qatomic_read(&ntb_far(link)->ready);
}

/* Ask the chip, under the ID of whoever began the access. */
static int proxy_for(struct ntb_link *link, unsigned int target, MemTxAttrs attrs)
{
	PCIDevice *requester = ntb_requester(attrs);

	if (!link->chip->proxy || target >= NTB_WINDOWS)
		return NTB_PROXY_OWN;
	return link->chip->proxy(link, requester ? pci_requester_id(requester) :
						   attrs.requester_id);
}

static bool is_high(struct ntb_link *link, const struct ntb_packet *packet)
{
	uint64_t size = packet->target < NTB_WINDOWS ?
			qatomic_read(&ntb_far(link)->inbound[packet->target].size) : 0;

	return size >= LARGE_WINDOW && packet->offset >= size / 2;
}

static bool translate(struct ntb_link *link, const struct ntb_packet *packet, uint64_t size,
		      uint64_t *bus_addr)
{
	*bus_addr = 0;
	return packet->target >= NTB_WINDOWS ||
	       ntb_translate(&ntb_far(link)->inbound[packet->target], packet->offset, size,
			     bus_addr);
}

/* Find out where an access goes on the far side. Return false if nothing there claims it. */
static bool address(struct ntb_link *link, struct ntb_packet *packet, MemTxAttrs attrs,
		    uint64_t *bus_addr)
{
	unsigned int target = packet->target;
	int proxy;

	if (!carries_traffic(link) || (link->flaws.drop_dma && !ntb_from_cpu(attrs)))
		return false;
	if (target < NTB_WINDOWS && link->chip->aim &&
	    !link->chip->aim(link, &target, &packet->offset))
		return false;
	proxy = proxy_for(link, target, attrs);
	packet->target = target;
	packet->proxy = proxy;
	if (link->flaws.wrap_window && is_high(link, packet))
		packet->offset -= ntb_far(link)->inbound[target].size / 2;
	return proxy != NTB_PROXY_NONE && translate(link, packet, packet->size, bus_addr);
}

static bool walk(struct ntb_link *link, uint8_t proxy, uint64_t bus_addr, bool is_write,
		 uint64_t *ram_offset)
{
	return !link->exact &&
	       ntb_host_walk(&ntb_far(link)->host, link->cable.far_ram, proxy,
			     bus_addr, is_write, ram_offset);
}

static bool is_interrupt(struct ntb_link *link, const struct ntb_packet *packet, uint64_t bus_addr)
{
	return packet->target < NTB_WINDOWS &&
	       ntb_host_is_interrupt(&ntb_far(link)->host, link->cable.far_ram, packet->proxy,
				     bus_addr);
}

/* Return the far RAM behind a CPU's access, if it may go there at once. */
static void *cpu_short_cut(struct ntb_link *link, uint8_t proxy, uint64_t bus_addr,
			   unsigned int size, bool is_write)
{
	uint64_t ram_offset;

	if (backlog(link) || bus_addr % size ||
	    !walk(link, proxy, bus_addr, is_write, &ram_offset))
		return NULL;
	return link->cable.far_ram + ram_offset;
}

/* The last step of a write to a window or a register. */
void ntb_deliver(struct ntb_link *link, struct ntb_packet packet, bool from_cpu, bool may_wait)
{
	uint64_t bus_addr;
	void *ram;

	if (!carries_traffic(link) || !translate(link, &packet, packet.size, &bus_addr))
		return;

	ram = packet.target < NTB_WINDOWS && from_cpu ?
		cpu_short_cut(link, packet.proxy, bus_addr, packet.size, true) : NULL;
	if (ram) {
		/* The far CPUs may be polling, and must see stores in order. */
		smp_wmb();
		stn_le_p(ram, packet.size, packet.value);
	} else if (ntb_send(link, packet, may_wait)) {
		link->after_write = ntb_near(link)->sent;
		if (!from_cpu)
			link->after_device_write = link->after_write;
	}
}

/* Return whether a CPU's write to a window is held up, or lost. */
static bool goes_astray(struct ntb_link *link, const struct ntb_packet *packet)
{
	struct ntb_flaws *flaws = &link->flaws;

	if (flaws->lose_writes && packet->offset == flaws->lose_writes) {
		link->stats->lost_writes++;
		return true;
	}
	if (flaws->drop_high_writes && is_high(link, packet))
		return true;
	if (!flaws->delay_high_writes)
		return ntb_posted_hold(link, packet, false);
	if (is_high(link, packet))
		return ntb_posted_hold(link, packet, true);
	ntb_deliver(link, *packet, true, true);
	return true;
}

/* Post a write.  As on PCIe, the writer never learns that it was dropped. */
void ntb_link_write(struct ntb_link *link, unsigned int target, uint64_t offset,
		    uint64_t value, unsigned int size, MemTxAttrs attrs)
{
	struct ntb_packet packet = {
		.type = NTB_PACKET_WRITE, .target = target, .size = size,
		.offset = offset, .value = value,
	};
	bool from_cpu = ntb_from_cpu(attrs);
	uint64_t bus_addr;

	if (!address(link, &packet, attrs, &bus_addr))
		return;

	ntb_latency_post(link);
	if (packet.target == NTB_TARGET_DOORBELL) {
		link->stats->early_doorbells += !g_queue_is_empty(&link->posted.held);
		link->stats->doorbells += !link->flaws.drop_doorbells &&
					  ntb_send(link, packet, from_cpu);
		return;
	}
	if (is_interrupt(link, &packet, bus_addr)) {
		ntb_posted_flush(link);
		link->stats->msis += !link->flaws.drop_interrupts &&
				     (from_cpu || !link->flaws.drop_device_interrupts) &&
				     ntb_send(link, packet, from_cpu);
		return;
	}

	if (from_cpu)
		link->stats->posted_writes++;
	else
		ntb_link_count_dma(link, offset, size, true);

	if (from_cpu && packet.target < NTB_WINDOWS && goes_astray(link, &packet))
		return;
	ntb_posted_flush(link);
	ntb_deliver(link, packet, from_cpu, from_cpu);
}

static enum ntb_error read_by_ring(struct ntb_link *link, struct ntb_packet packet,
				   bool from_cpu, uint64_t *value)
{
	enum ntb_error error = NTB_COMPLETION_TIMEOUT;
	struct pending pending;

	if (link->reads_waiting == NTB_READ_SLOTS)
		return error;
	packet.slot = link->reads_waiting++;
	packet.value = ++link->last_tag;
	pending.tag = packet.value;
	pending.completion = &ntb_far(link)->completions[packet.slot];
	if (ntb_send(link, packet, from_cpu) &&
	    wait_for(link, from_cpu ? WAITER_CPU : WAITER_DEVICE, completed, &pending))
		error = pending.completion->status;
	if (error == NTB_NO_ERROR)
		*value = pending.completion->value;
	link->reads_waiting--;
	return error;
}

static enum ntb_error read_far(struct ntb_link *link, struct ntb_packet packet, uint64_t *value,
			       MemTxAttrs attrs)
{
	bool from_cpu = ntb_from_cpu(attrs);
	enum ntb_error error = NTB_NO_ERROR;
	uint64_t bus_addr;
	void *ram = NULL;

	if (link->up && link->flaws.cut_on_read) {
		link->flaws.cut_on_read = false;
		ntb_link_cut(link);
		return NTB_COMPLETION_TIMEOUT;
	}
	/* The link has failed, and this end does not know yet. */
	if (link->up && !carries_traffic(link))
		return NTB_COMPLETION_TIMEOUT;
	if (!address(link, &packet, attrs, &bus_addr) ||
	    (link->flaws.drop_high_reads && is_high(link, &packet)))
		return NTB_UNSUPPORTED_REQUEST;

	if (from_cpu) {
		link->stats->reads++;
		ntb_latency_read(link);
	} else {
		ntb_link_count_dma(link, packet.offset, packet.size, false);
	}

	ntb_posted_flush(link);
	if (packet.target < NTB_WINDOWS && from_cpu && !qatomic_read(&ntb_far(link)->holds_writes))
		ram = cpu_short_cut(link, packet.proxy, bus_addr, packet.size, false);
	if (ram)
		*value = ldn_le_p(ram, packet.size);
	else
		error = read_by_ring(link, packet, from_cpu, value);

	/* A completion pushes the writes that were posted ahead of it. */
	if (from_cpu &&
	    ntb_near(link)->served != qatomic_load_acquire(&ntb_far(link)->sent))
		ntb_serve(link, true);
	return error;
}

/* Read from the far host.  A read that fails gives all-ones, and is reported. */
bool ntb_link_read(struct ntb_link *link, unsigned int target, uint64_t offset,
		   uint64_t *value, unsigned int size, MemTxAttrs attrs)
{
	struct ntb_packet packet = {
		.type = NTB_PACKET_READ, .target = target, .size = size, .offset = offset,
	};
	enum ntb_error error;

	*value = MAKE_64BIT_MASK(0, size * 8);
	error = read_far(link, packet, value, attrs);
	if (error != NTB_NO_ERROR)
		ntb_link_report(link, error, attrs, target, offset);
	return error == NTB_NO_ERROR;
}

/*
 * When both hosts' devices wait for the other's ring, they give up waiting for
 * the CPUs' writes, as ID-based ordering allows between different requesters.
 */
static bool dma_may_pass(struct ntb_link *link, const void *unused)
{
	return far_served(link) >= (qatomic_read(&ntb_far(link)->stalled) ?
				    link->after_device_write :
				    link->after_write);
}

static enum ntb_route ask(struct ntb_link *link, uint8_t proxy, uint64_t bus_addr,
			  bool is_write, uint64_t *ram_offset)
{
	struct ntb_question *question = &ntb_near(link)->question;
	struct pending pending = { &ntb_far(link)->answer, ++link->last_tag };

	question->bus_addr = bus_addr;
	question->is_write = is_write;
	question->proxy = proxy;
	qatomic_store_release(&question->tag, pending.tag);
	ntb_kick(link);
	if (!wait_for(link, WAITER_QUESTION, completed, &pending))
		return NTB_ROUTE_NOWHERE;
	*ram_offset = pending.completion->value;
	return pending.completion->status;
}

/* Decide how a device's access of @size bytes at @offset, up to its page's end, crosses. */
enum ntb_route ntb_link_route_dma(struct ntb_link *link, unsigned int window,
				  uint64_t offset, uint64_t size, bool is_write,
				  MemTxAttrs attrs, uint64_t *ram_offset)
{
	struct ntb_packet packet = { .target = window, .size = 1, .offset = offset };
	uint64_t bus_addr, rest = NTB_PAGE_SIZE - (offset & NTB_PAGE_MASK);
	PCIDevice *requester = ntb_requester(attrs);
	enum ntb_route route = NTB_ROUTE_RAM;
	enum ntb_error error;

	if (ntb_answering)
		return NTB_ROUTE_RING;
	if (!address(link, &packet, attrs, &bus_addr))
		return NTB_ROUTE_NOWHERE;
	error = requester ? ntb_judge_dma(link, requester, MIN(size, rest), is_write) :
			    NTB_NO_ERROR;
	if (error != NTB_NO_ERROR) {
		ntb_link_report(link, error, attrs, window, offset);
		return NTB_ROUTE_LOST;
	}
	/* A limit within the page has to be checked access by access. */
	if (packet.target >= NTB_WINDOWS || !translate(link, &packet, rest, &bus_addr) ||
	    is_interrupt(link, &packet, bus_addr))
		return NTB_ROUTE_RING;

	ntb_posted_flush(link);
	if (!walk(link, packet.proxy, bus_addr, is_write, ram_offset))
		route = ask(link, packet.proxy, bus_addr, is_write, ram_offset);
	if (route == NTB_ROUTE_RAM && !dma_may_pass(link, NULL) &&
	    !wait_for(link, WAITER_DEVICE, dma_may_pass, NULL))
		return NTB_ROUTE_NOWHERE;
	return route;
}
