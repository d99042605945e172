// SPDX-License-Identifier: GPL-2.0
/* The parser of the messages that describe a loan. */
#include <linux/align.h>
#include <linux/bitfield.h>
#include <linux/errno.h>
#include <linux/log2.h>
#include <linux/pci_regs.h>
#include <linux/slab.h>

#include "loan/description.h"

#define HEADER_TYPE_BITS	(PCI_HEADER_TYPE_MASK << 16)

/* The function's index, or -ENOENT. */
int description_find(const struct description *description, u8 devfn)
{
	unsigned int i;

	for (i = 0; i < description->function_count; i++)
		if (description->functions[i]->devfn == devfn)
			return i;
	return -ENOENT;
}

static int add_grant(struct description *description, const struct wire_grant *grant)
{
	u64 window_device_addr = le64_to_cpu(grant->window_device_addr);
	u64 msi_device_addr = le64_to_cpu(grant->msi_device_addr);

	if (description->expected || !grant->functions || grant->functions > WIRE_FUNCTIONS_MAX ||
	    !IS_ALIGNED(msi_device_addr, WIRE_MSI_WINDOW_SIZE) ||
	    !IS_ALIGNED(window_device_addr, WIRE_GRANULE) || window_device_addr > U64_MAX / 2 ||
	    grant->address_bits < 32 || !wire_path_is_valid(&grant->path))
		return -EPROTO;

	description->expected = grant->functions;
	description->msi_device_addr = msi_device_addr;
	description->fixed = grant->flags & WIRE_GRANT_FIXED;
	description->no_reset = grant->flags & WIRE_GRANT_NO_RESET;
	description->address_bits = grant->address_bits;
	description->window_device_addr = window_device_addr;
	description->path = grant->path;
	return 0;
}

/* Whether it lies in the lender's window is for the import to say. */
static bool parse_bar(struct described_bar *bar, const struct wire_bar *wire)
{
	bar->bus_addr = le64_to_cpu(wire->bus_addr);
	bar->size = le64_to_cpu(wire->size);
	bar->window_offset = le64_to_cpu(wire->window_offset);

	return !bar->size || (is_power_of_2(bar->size) && bar->size >= 16 &&
			      IS_ALIGNED(bar->bus_addr | bar->window_offset, bar->size));
}

static bool parse_function(struct described_function *function, const struct wire_function *wire)
{
	unsigned int i;

	function->devfn = wire->devfn;
	function->entry = wire->entry;
	function->probe_bar = wire->probe_bar;
	function->probe_offset = le32_to_cpu(wire->probe_offset);
	function->unmask_signal = le16_to_cpu(wire->unmask_signal);

	for (i = 0; i < WIRE_BARS; i++)
		if (!parse_bar(&function->bars[i], &wire->bars[i]))
			return false;

	if (function->unmask_signal != WIRE_NO_SIGNAL && function->unmask_signal >= WIRE_SIGNALS)
		return false;
	return function->probe_bar == WIRE_NO_PROBE ||
	       (function->probe_bar < WIRE_BARS && IS_ALIGNED(function->probe_offset, 4) &&
		function->probe_offset < function->bars[function->probe_bar].size);
}

static int add_function(struct description *description, const struct wire_function *wire)
{
	struct described_function *function;

	if (description->function_count == description->expected ||
	    description_find(description, wire->devfn) >= 0)
		return -EPROTO;

	function = kvzalloc(sizeof(*function), GFP_KERNEL);
	if (!function)
		return -ENOMEM;
	if (!parse_function(function, wire)) {
		kvfree(function);
		return -EPROTO;
	}
	description->functions[description->function_count++] = function;
	return 0;
}

static int add_config(struct description *description, const struct wire_config *wire)
{
	int number = description_find(description, wire->devfn);
	struct described_function *function;
	unsigned int i;

	if (number < 0 || wire->count > WIRE_CONFIG_BATCH)
		return -EPROTO;

	function = description->functions[number];
	for (i = 0; i < wire->count; i++) {
		const struct wire_dword *dword = &wire->dwords[i];
		bool live = le16_to_cpu(dword->flags) & WIRE_DWORD_LIVE;
		u32 writable = le32_to_cpu(dword->writable);
		u32 value = le32_to_cpu(dword->value);
		u16 index = le16_to_cpu(dword->index);

		if (index >= WIRE_CONFIG_DWORDS)
			return -EPROTO;

		/* The PCI core must never take a shadow for a bridge. */
		if (index == PCI_HEADER_TYPE / 4 && (live || (value | writable) & HEADER_TYPE_BITS))
			return -EPROTO;

		function->image[index] = value;
		function->writable[index] = writable;
		__assign_bit(index, function->live, live);
		__assign_bit(index, function->low_constant,
			     le16_to_cpu(dword->flags) & WIRE_DWORD_LOW_CONSTANT);
	}
	return 0;
}

static int add_holes(struct description *description, const struct wire_hole *wire)
{
	struct described_hole range = {
		.device_addr = le64_to_cpu(wire->device_addr),
		.size = le64_to_cpu(wire->size),
		.soft = wire->flags & WIRE_HOLE_SOFT,
	};

	if (description->hole_count == WIRE_HOLES_MAX || !range.size ||
	    range.size - 1 > U64_MAX - range.device_addr)
		return -EPROTO;
	description->holes[description->hole_count++] = range;
	return 0;
}

int description_add(struct description *description, u8 type, const void *body)
{
	switch (type) {
	case WIRE_GRANT:
		return add_grant(description, body);
	case WIRE_FUNCTION:
		return add_function(description, body);
	case WIRE_CONFIG:
		return add_config(description, body);
	case WIRE_HOLE:
		return add_holes(description, body);
	default:
		return -EPROTO;
	}
}

bool description_is_complete(const struct description *description)
{
	return description->expected && description->function_count == description->expected;
}

void description_free(struct description *description)
{
	while (description->function_count)
		kvfree(description->functions[--description->function_count]);
}
