// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Switchtec adapter that is cabled to another.  Its other partition is on the cable, and has
 * a function whose BARs this host gives their addresses.
 *
 * An access is translated twice.  This host's control block takes it to a cable address, under
 * a proxy ID.  There one of the far function's BARs must claim it, and the far cable partition's
 * block must list that ID.  BAR 0 shows the far switch's registers, which is how doorbells and
 * messages cross.
 *
 * A host's reset leaves the cable and its partition as they are.
 */
#include "qemu/osdep.h"
#include "qemu/range.h"
#include "hw/qdev-properties.h"
#include "ntb-switchtec.h"

#define BARS	(1 + DIRECT_WINDOWS)

/* What an adapter shows on the cable */
struct cable_function {
	uint64_t bar_addr[BARS];
	uint64_t bar_size[BARS];
	uint64_t look_up_size;
	uint32_t table[PCI_DEVFN_MAX];
	uint16_t command;
	uint8_t partition;
};

struct adapter {
	struct switchtec ntb;
	struct cable_function function;
	uint8_t signals[SIGNALS_SIZE];	/* the cable partition's, which the far host sets */
};

static struct adapter *adapter_of(struct switchtec *ntb)
{
	return container_of(ntb, struct adapter, ntb);
}

static void publish(struct switchtec *ntb)
{
	struct cable_function *function = &adapter_of(ntb)->function;

	function->bar_size[0] = REGS_SIZE;
	memcpy(function->bar_size + 1, ntb->bar_size, sizeof(ntb->bar_size));
	function->look_up_size = look_up_size(ntb);
	memcpy(function->table, ntb->blocks[OTHER].table, sizeof(function->table));
	function->partition = ntb->partitions[OTHER];
	ntb_link_publish(&ntb->link, function, sizeof(*function));
}

static void on_operated(struct switchtec *ntb, enum side side, uint32_t op)
{
	publish(ntb);
}

static uint32_t function_read(struct switchtec *ntb, hwaddr reg)
{
	const struct cable_function *function = &adapter_of(ntb)->function;
	hwaddr bar = (reg - PCI_BASE_ADDRESS_0) / 8;

	if (bar < BARS && function->bar_size[bar])
		return (function->bar_addr[bar] | NTB_WINDOW_BAR_TYPE) >> 8 * (reg % 8);
	return reg == PCI_COMMAND ? function->command : 0;
}

/* The driver writes each BAR whole. */
static void function_write(struct switchtec *ntb, hwaddr reg, uint64_t value)
{
	struct cable_function *function = &adapter_of(ntb)->function;
	hwaddr bar = (reg - PCI_BASE_ADDRESS_0) / 8;

	if (bar < BARS && reg % 8 == 0)
		function->bar_addr[bar] = value & -function->bar_size[bar];
	else if (reg == PCI_COMMAND)
		function->command = value;
	publish(ntb);
}

/* Of the far registers, only the cable partition's doorbells and messages are modelled. */
static bool aim_at_registers(const struct cable_function *far, unsigned int *target,
			     uint64_t *offset)
{
	*offset -= REG_SIGNALS(far->partition);
	*target = *offset == OUT_BITS ? NTB_TARGET_DOORBELL : NTB_TARGET_REGISTER;
	return *offset < SIGNALS_SIZE;
}

static bool on_aim(struct ntb_link *link, unsigned int *target, uint64_t *offset)
{
	const struct ntb_translation *out = &link_to_switchtec(link)->blocks[OWN].windows[*target];
	const struct cable_function *far = ntb_link_published(link);
	uint64_t cable_addr = out->bus_addr + *offset;
	unsigned int bar = 0;

	while (bar < BARS && cable_addr - far->bar_addr[bar] >= far->bar_size[bar])
		bar++;
	if (*offset >= out->size || bar == BARS || !(far->command & PCI_COMMAND_MEMORY))
		return false;

	*offset = cable_addr - far->bar_addr[bar];
	if (!bar)
		return aim_at_registers(far, target, offset);
	*target = bar - 1;
	if (bar == 1 && *offset < far->look_up_size) {
		*target = DIRECT_WINDOWS + *offset / SLOT_SIZE;
		*offset %= SLOT_SIZE;
	} else if (bar == 1) {
		*offset -= far->look_up_size;
	}
	return true;
}

static int on_proxy(struct ntb_link *link, uint16_t requester_id)
{
	const struct cable_function *far = ntb_link_published(link);
	struct switchtec *ntb = link_to_switchtec(link);
	int on_cable = switchtec_proxy(ntb, ntb->blocks[OWN].table, requester_id);

	return on_cable == NTB_PROXY_NONE ? on_cable : switchtec_proxy(ntb, far->table, on_cable);
}

static uint64_t on_signals_read(struct ntb_link *link, uint64_t reg, unsigned int size)
{
	return ldn_le_p(adapter_of(link_to_switchtec(link))->signals + reg, size);
}

/* Until the far host has written the map, it sends each message to slot 0 of partition 0. */
static void on_signals_write(struct ntb_link *link, uint64_t reg, uint64_t value,
			     unsigned int size)
{
	struct switchtec *ntb = link_to_switchtec(link);
	uint8_t *signals = adapter_of(ntb)->signals, route;

	if (!range_covers_byte(MESSAGE_OUT(0), 8 * MESSAGES, reg)) {
		stn_le_p(signals + reg, size, value);
		return;
	}
	route = signals[MESSAGE_MAP + (reg - MESSAGE_OUT(0)) / 8];
	if (reg % 8 == 0 && route >> 2 == ntb->partitions[OWN])
		switchtec_put_message(ntb, route % MESSAGES, value);
}

static void on_doorbell(struct ntb_link *link, uint64_t bits)
{
	const uint8_t *signals = adapter_of(link_to_switchtec(link))->signals;

	switchtec_ring(link, bits & ldq_le_p(signals + OUT_MASK));
}

static void on_reset(struct switchtec *ntb)
{
	switchtec_reset_block(ntb, OWN);
}

static const struct switchtec_ops crosslink_ops = {
	.chip = {
		.link_changed = switchtec_link_event,
		.register_read = on_signals_read,
		.register_write = on_signals_write,
		.doorbell = on_doorbell,
		.aim = on_aim,
		.proxy = on_proxy,
	},
	.is_crosslink = true,
	.reset = on_reset,
	.operated = on_operated,
	.function_read = function_read,
	.function_write = function_write,
};

static void crosslink_init(Object *obj)
{
	((struct switchtec *)obj)->ops = &crosslink_ops;
}

static const Property crosslink_properties[] = {
	DEFINE_PROP_UINT8("partition", struct switchtec, partitions[OWN], 0),
	DEFINE_PROP_UINT8("cable-partition", struct switchtec, partitions[OTHER], 1),
};

static void crosslink_class_init(ObjectClass *class, void *data)
{
	DEVICE_CLASS(class)->desc = "Microchip Switchtec PFX adapter, cabled to another";
	device_class_set_props(DEVICE_CLASS(class), crosslink_properties);
}

static const TypeInfo crosslink_types[] = {
	{
		.name = "crosslink-ntb",
		.parent = TYPE_SWITCHTEC_FUNCTION,
		.instance_size = sizeof(struct adapter),
		.instance_init = crosslink_init,
		.class_init = crosslink_class_init,
	},
};

DEFINE_TYPES(crosslink_types)
