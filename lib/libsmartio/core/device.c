// SPDX-License-Identifier: LGPL-2.1-or-later
/* A function that a peer offers to this node. */
#include <stdio.h>
#include <string.h>

#include "core/netlink.h"

const char *smartio_device_state_name(enum smartio_device_state state)
{
	static const char * const names[] = {
		[SMARTIO_DEVICE_AVAILABLE] = "available",
		[SMARTIO_DEVICE_BORROWED] = "borrowed",
		[SMARTIO_DEVICE_BUSY] = "busy",
		[SMARTIO_DEVICE_LOST] = "lost",
		[SMARTIO_DEVICE_SUSPENDED] = "suspended",
	};

	return sio_name(names, ARRAY_SIZE(names), state);
}

const char *smartio_interrupts_name(enum smartio_interrupts interrupts)
{
	static const char * const names[] = {
		[SMARTIO_INTERRUPTS_DEFAULT] = "default",
		[SMARTIO_INTERRUPTS_DIRECT] = "direct",
		[SMARTIO_INTERRUPTS_RELAYED] = "relayed",
	};

	return sio_name(names, ARRAY_SIZE(names), interrupts);
}

const char *smartio_device_get_local_address(const struct smartio_device *device)
{
	const char *disk = smartio_device_get_disk(device, 0);

	if (!disk)
		disk = smartio_device_get_control(device);
	return disk ? disk : sio_string(device, SMARTIO_BORROW_A_DEVICE_LOCAL_ADDRESS);
}

const char *smartio_device_get_control(const struct smartio_device *device)
{
	return sio_string(device, SMARTIO_BORROW_A_DEVICE_CONTROL);
}

const char *smartio_device_get_disk(const struct smartio_device *device, size_t index)
{
	return sio_nth_string(device, SMARTIO_BORROW_A_DEVICE_DISK, index);
}

enum smartio_interrupts smartio_device_get_interrupts(const struct smartio_device *device)
{
	if (!sio_has(device, SMARTIO_BORROW_A_DEVICE_INTERRUPTS))
		return SMARTIO_INTERRUPTS_DEFAULT;
	return SMARTIO_INTERRUPTS_DIRECT + sio_number(device, SMARTIO_BORROW_A_DEVICE_INTERRUPTS);
}

const char *smartio_device_get_reason(const struct smartio_device *device)
{
	return sio_reason(device, SMARTIO_BORROW_A_DEVICE_REASON, NULL);
}

void sio_remote_name(const struct smartio_device *device, char name[REMOTE_SIZE])
{
	snprintf(name, REMOTE_SIZE, "%s/%s", smartio_device_get_node(device),
		 smartio_device_get_address(device));
}

bool sio_same_group(const struct smartio_device *a, const struct smartio_device *b)
{
	return !strcmp(smartio_device_get_node(a), smartio_device_get_node(b)) &&
	       smartio_device_get_group(a) == smartio_device_get_group(b);
}

/* Whether this node has a loan of it that has not ended. */
bool sio_is_held(const struct smartio_device *device)
{
	return smartio_device_get_state(device) == SMARTIO_DEVICE_BORROWED ||
	       smartio_device_get_state(device) == SMARTIO_DEVICE_SUSPENDED;
}

#define GETTER(value_t, name, read, attr) \
	value_t name(const struct smartio_device *device) \
	{ \
		return read(device, SMARTIO_BORROW_A_DEVICE_##attr); \
	}

/* The public values of a state are the kernel's. */
GETTER(enum smartio_device_state, smartio_device_get_state, sio_number, STATE)
GETTER(const char *, smartio_device_get_node, sio_string, NODE)
GETTER(const char *, smartio_device_get_address, sio_string, ADDRESS)
GETTER(uint32_t, smartio_device_get_vendor_id, sio_number, VENDOR_ID)
GETTER(uint32_t, smartio_device_get_device_id, sio_number, DEVICE_ID)
GETTER(uint32_t, smartio_device_get_class, sio_number, CLASS)
GETTER(uint32_t, smartio_device_get_group, sio_number, GROUP)
GETTER(bool, smartio_device_get_shared, sio_has, SHARED)
GETTER(bool, smartio_device_get_read_only, sio_has, READ_ONLY)
GETTER(uint32_t, smartio_device_get_queues, sio_number, QUEUES)
GETTER(uint32_t, smartio_device_get_poll_queues, sio_number, POLL_QUEUES)
GETTER(const char *, smartio_device_get_holder, sio_string, HOLDER)
GETTER(uint64_t, smartio_device_get_dma_window, sio_number, DMA_WINDOW)
GETTER(uint64_t, smartio_device_get_since, sio_number, SINCE)
GETTER(const char *, smartio_device_get_serial, sio_string, SERIAL)
GETTER(bool, smartio_device_get_persistent, sio_has, PERSISTENT)
GETTER(uint64_t, smartio_device_get_config_reads, sio_number, CONFIG_READS)
GETTER(uint64_t, smartio_device_get_config_writes, sio_number, CONFIG_WRITES)
GETTER(uint64_t, smartio_device_get_relayed_interrupts, sio_number, RELAYED_INTERRUPTS)
GETTER(bool, smartio_device_get_reserved, sio_has, RESERVED)
GETTER(uint64_t, smartio_device_get_capacity, sio_number, CAPACITY)
GETTER(bool, smartio_device_get_draining, sio_has, DRAINING)
GETTER(uint32_t, smartio_device_get_waiting, sio_number, WAITING)
GETTER(uint64_t, smartio_device_get_suspensions, sio_number, SUSPENSIONS)
GETTER(bool, smartio_device_get_erase, sio_has, ERASE)
GETTER(uint32_t, smartio_device_get_reconnect_timeout, sio_number, RECONNECT_TIMEOUT)
GETTER(const char *, smartio_device_get_ntb, sio_string, NTB)
