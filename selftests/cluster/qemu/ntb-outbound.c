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
 *
 * Whoever waits holds the BQL, so the main loop cannot serve the peers and two
 * hosts that wait for each other would hang.  A waiting CPU therefore serves
 * every link itself.  A waiting device is halfway through its own code, where
 * a register access is not safe, so it only answers questions; it serves rings
 * as a last resort, when the peer has stalled in the same way.
 */
#include "qemu/osdep.h"
#include <poll.h>
#include "qemu/error-report.h"
#include "ntb-shared.h"

/* Far beyond PCIe's, since the peer is a process that may be short of CPU. */
#define COMPLETION_TIMEOUT_MS	10000
#define DEADLOCK_MS		20
#define MAX_POLLED		32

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
		if (waited >= COMPLETION_TIMEOUT_MS) {
			warn_report("ntb: %s: completion time-out",
				    link->cable.path);
			break;
		}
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
	uint16_t requester_id = attrs.requester_id;

	if (!link->chip->proxy || target >= NTB_WINDOWS)
		return NTB_PROXY_OWN;
	if (attrs.unspecified && current_pci_master)
		requester_id = pci_requester_id(container_of(current_pci_master, PCIDevice,
							     bus_master_as));
	return link->chip->proxy(link, requester_id);
}

static bool walk(struct ntb_link *link, uint8_t proxy, uint64_t bus_addr, bool is_write,
		 uint64_t *ram_offset)
{
	return !link->exact &&
	       ntb_host_walk(&ntb_far(link)->host, link->cable.far_ram, proxy,
			     bus_addr, is_write, ram_offset);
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

/* Post a write.  As on PCIe, the writer never learns that it was dropped. */
void ntb_link_write(struct ntb_link *link, unsigned int target, uint64_t offset,
		    uint64_t value, unsigned int size, MemTxAttrs attrs)
{
	int proxy = proxy_for(link, target, attrs);
	struct ntb_packet packet = {
		.type = NTB_PACKET_WRITE, .target = target, .size = size,
		.proxy = proxy, .offset = offset, .value = value,
	};
	bool from_cpu = ntb_from_cpu(attrs), is_window = target < NTB_WINDOWS;
	uint64_t bus_addr = 0;
	void *ram;

	if (!carries_traffic(link) || proxy == NTB_PROXY_NONE ||
	    (is_window && !ntb_translate(&ntb_far(link)->inbound[target],
					 offset, size, &bus_addr)))
		return;

	if (target == NTB_TARGET_DOORBELL) {
		link->stats->doorbells += ntb_send(link, packet, from_cpu);
		return;
	}
	if (is_window && ntb_host_is_interrupt(bus_addr)) {
		link->stats->msis += ntb_send(link, packet, from_cpu);
		return;
	}

	if (from_cpu)
		link->stats->posted_writes++;
	else
		link->stats->dma_bytes += size;

	ram = is_window && from_cpu ?
		cpu_short_cut(link, proxy, bus_addr, size, true) : NULL;
	if (ram) {
		/* The far CPUs may be polling, and must see stores in order. */
		smp_wmb();
		stn_le_p(ram, size, value);
	} else if (ntb_send(link, packet, from_cpu)) {
		link->after_write = ntb_near(link)->sent;
		if (!from_cpu)
			link->after_device_write = link->after_write;
	}
}

static bool read_by_ring(struct ntb_link *link, struct ntb_packet packet,
			 bool from_cpu, uint64_t *value)
{
	struct pending pending;
	bool done;

	if (link->reads_waiting == NTB_READ_SLOTS)
		return false;
	packet.slot = link->reads_waiting++;
	packet.value = ++link->last_tag;
	pending.tag = packet.value;
	pending.completion = &ntb_far(link)->completions[packet.slot];
	done = ntb_send(link, packet, from_cpu) &&
	       wait_for(link, from_cpu ? WAITER_CPU : WAITER_DEVICE, completed,
			&pending) &&
	       pending.completion->status;
	if (done)
		*value = pending.completion->value;
	link->reads_waiting--;
	return done;
}

/* Read from the far host.  A read that fails gives all-ones. */
bool ntb_link_read(struct ntb_link *link, unsigned int target, uint64_t offset,
		   uint64_t *value, unsigned int size, MemTxAttrs attrs)
{
	int proxy = proxy_for(link, target, attrs);
	struct ntb_packet packet = {
		.type = NTB_PACKET_READ, .target = target, .size = size,
		.proxy = proxy, .offset = offset,
	};
	bool from_cpu = ntb_from_cpu(attrs), is_window = target < NTB_WINDOWS;
	uint64_t bus_addr = 0;
	bool done = true;
	void *ram;

	*value = MAKE_64BIT_MASK(0, size * 8);
	if (!carries_traffic(link) || proxy == NTB_PROXY_NONE ||
	    (is_window && !ntb_translate(&ntb_far(link)->inbound[target],
					 offset, size, &bus_addr)))
		return false;

	if (from_cpu)
		link->stats->reads++;
	else
		link->stats->dma_bytes += size;

	ram = is_window && from_cpu ?
		cpu_short_cut(link, proxy, bus_addr, size, false) : NULL;
	if (ram)
		*value = ldn_le_p(ram, size);
	else
		done = read_by_ring(link, packet, from_cpu, value);

	/* A completion pushes the writes that were posted ahead of it. */
	if (from_cpu &&
	    ntb_near(link)->served != qatomic_load_acquire(&ntb_far(link)->sent))
		ntb_serve(link, true);
	return done;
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

/* Decide how a device's access at @offset, up to its page's end, crosses. */
enum ntb_route ntb_link_route_dma(struct ntb_link *link, unsigned int window,
				  uint64_t offset, bool is_write,
				  MemTxAttrs attrs, uint64_t *ram_offset)
{
	int proxy = proxy_for(link, window, attrs);
	const struct ntb_translation *inbound = &ntb_far(link)->inbound[window];
	uint64_t bus_addr, rest = NTB_PAGE_SIZE - (offset & NTB_PAGE_MASK);
	enum ntb_route route = NTB_ROUTE_RAM;

	if (ntb_answering)
		return NTB_ROUTE_RING;
	if (!carries_traffic(link) || proxy == NTB_PROXY_NONE ||
	    !ntb_translate(inbound, offset, 1, &bus_addr))
		return NTB_ROUTE_NOWHERE;
	/* A limit within the page has to be checked access by access. */
	if (!ntb_translate(inbound, offset, rest, &bus_addr) ||
	    ntb_host_is_interrupt(bus_addr))
		return NTB_ROUTE_RING;

	if (!walk(link, proxy, bus_addr, is_write, ram_offset))
		route = ask(link, proxy, bus_addr, is_write, ram_offset);
	if (route == NTB_ROUTE_RAM && !dma_may_pass(link, NULL) &&
	    !wait_for(link, WAITER_DEVICE, dma_may_pass, NULL))
		return NTB_ROUTE_NOWHERE;
	return route;
}
