// SPDX-License-Identifier: LGPL-2.1-or-later
/* A function that a peer offers to this node. */
#include "core/netlink.h"

const char *smartio_device_state_name(enum smartio_device_state state)
{
	static const char * const names[] = {
		[SMARTIO_DEVICE_AVAILABLE] = "available",
		[SMARTIO_DEVICE_BORROWED] = "borrowed",
		[SMARTIO_DEVICE_BUSY] = "busy",
		[SMARTIO_DEVICE_LOST] = "lost",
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

/* The public values are the kernel's. */
enum smartio_device_state smartio_device_get_state(const struct smartio_device *device)
{
	return sio_number(device, SMARTIO_BORROW_A_DEVICE_STATE);
}

const char *smartio_device_get_node(const struct smartio_device *device)
{
	return sio_string(device, SMARTIO_BORROW_A_DEVICE_NODE);
}

const char *smartio_device_get_address(const struct smartio_device *device)
{
	return sio_string(device, SMARTIO_BORROW_A_DEVICE_ADDRESS);
}

uint32_t smartio_device_get_vendor_id(const struct smartio_device *device)
{
	return sio_number(device, SMARTIO_BORROW_A_DEVICE_VENDOR_ID);
}

uint32_t smartio_device_get_device_id(const struct smartio_device *device)
{
	return sio_number(device, SMARTIO_BORROW_A_DEVICE_DEVICE_ID);
}

uint32_t smartio_device_get_class(const struct smartio_device *device)
{
	return sio_number(device, SMARTIO_BORROW_A_DEVICE_CLASS);
}

uint32_t smartio_device_get_group(const struct smartio_device *device)
{
	return sio_number(device, SMARTIO_BORROW_A_DEVICE_GROUP);
}

const char *smartio_device_get_local_address(const struct smartio_device *device)
{
	const char *disk = smartio_device_get_disk(device, 0);

	return disk ? disk : sio_string(device, SMARTIO_BORROW_A_DEVICE_LOCAL_ADDRESS);
}

bool smartio_device_get_shared(const struct smartio_device *device)
{
	return sio_has(device, SMARTIO_BORROW_A_DEVICE_SHARED);
}

const char *smartio_device_get_disk(const struct smartio_device *device, size_t index)
{
	return sio_nth_string(device, SMARTIO_BORROW_A_DEVICE_DISK, index);
}

bool smartio_device_get_read_only(const struct smartio_device *device)
{
	return sio_has(device, SMARTIO_BORROW_A_DEVICE_READ_ONLY);
}

uint32_t smartio_device_get_queues(const struct smartio_device *device)
{
	return sio_number(device, SMARTIO_BORROW_A_DEVICE_QUEUES);
}

const char *smartio_device_get_holder(const struct smartio_device *device)
{
	return sio_string(device, SMARTIO_BORROW_A_DEVICE_HOLDER);
}

uint64_t smartio_device_get_dma_window(const struct smartio_device *device)
{
	return sio_number(device, SMARTIO_BORROW_A_DEVICE_DMA_WINDOW);
}

uint64_t smartio_device_get_since(const struct smartio_device *device)
{
	return sio_number(device, SMARTIO_BORROW_A_DEVICE_SINCE);
}

enum smartio_interrupts smartio_device_get_interrupts(const struct smartio_device *device)
{
	if (!sio_has(device, SMARTIO_BORROW_A_DEVICE_INTERRUPTS))
		return SMARTIO_INTERRUPTS_DEFAULT;
	return SMARTIO_INTERRUPTS_DIRECT + sio_number(device, SMARTIO_BORROW_A_DEVICE_INTERRUPTS);
}

const char *smartio_device_get_serial(const struct smartio_device *device)
{
	return sio_string(device, SMARTIO_BORROW_A_DEVICE_SERIAL);
}

bool smartio_device_get_persistent(const struct smartio_device *device)
{
	return sio_has(device, SMARTIO_BORROW_A_DEVICE_PERSISTENT);
}

uint64_t smartio_device_get_config_reads(const struct smartio_device *device)
{
	return sio_number(device, SMARTIO_BORROW_A_DEVICE_CONFIG_READS);
}

uint64_t smartio_device_get_config_writes(const struct smartio_device *device)
{
	return sio_number(device, SMARTIO_BORROW_A_DEVICE_CONFIG_WRITES);
}

uint64_t smartio_device_get_relayed_interrupts(const struct smartio_device *device)
{
	return sio_number(device, SMARTIO_BORROW_A_DEVICE_RELAYED_INTERRUPTS);
}

bool smartio_device_get_reserved(const struct smartio_device *device)
{
	return sio_has(device, SMARTIO_BORROW_A_DEVICE_RESERVED);
}

bool smartio_device_get_erase(const struct smartio_device *device)
{
	return sio_has(device, SMARTIO_BORROW_A_DEVICE_ERASE);
}
