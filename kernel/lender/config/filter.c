// SPDX-License-Identifier: GPL-2.0
/* A borrower's config accesses, carried out by the rules. */
#include <linux/bitfield.h>
#include <linux/bits.h>
#include <linux/pci_regs.h>

#include "config/filter.h"

bool filter_access_is_valid(unsigned int offset, unsigned int size)
{
	return (size == 1 || size == 2 || size == 4) && !(offset % size) &&
	       offset < WIRE_CONFIG_DWORDS * 4;
}

/* The bits of its dword that an access covers. */
static u32 lanes_of(unsigned int offset, unsigned int size)
{
	return (U32_MAX >> (32 - size * 8)) << (offset % 4 * 8);
}

u32 filter_read(struct filter *filter, unsigned int offset, unsigned int size)
{
	const struct filter_rule *rule = &filter->rules[offset / 4];
	unsigned int shift = offset % 4 * 8;
	u32 lanes = lanes_of(offset, size);
	u32 value = rule->value & ~rule->hw_read;

	if (rule->hw_read & lanes)
		value |= filter->hw_read(filter, offset, size) << shift & rule->hw_read;
	return (value & lanes) >> shift;
}

static void hw_update_word(struct filter *filter, unsigned int offset, u16 clear, u16 set)
{
	u16 old = filter->hw_read(filter, offset, 2);
	u16 new = (old & ~clear) | set;

	if (new != old)
		filter->hw_write(filter, offset, 2, new);
}

bool filter_intx_is_enabled(const struct filter *filter)
{
	return !filter->intx_held &&
	       !(filter->rules[PCI_COMMAND / 4].value & PCI_COMMAND_INTX_DISABLE);
}

static void sync_intx(struct filter *filter)
{
	hw_update_word(filter, PCI_COMMAND, PCI_COMMAND_INTX_DISABLE,
		       filter_intx_is_enabled(filter) ? 0 : PCI_COMMAND_INTX_DISABLE);
}

void filter_hold_intx(struct filter *filter, bool held)
{
	filter->intx_held = held;
	sync_intx(filter);
}

/* The device gets the address only while it lies in the MSI window. */
static void sync_msi_address(struct filter *filter)
{
	unsigned int offset = filter->msi + PCI_MSI_ADDRESS_LO;
	u32 device_addr = filter->rules[offset / 4].value;

	if (device_addr - (u32)filter->setup.msi_device_addr >= WIRE_MSI_WINDOW_SIZE)
		device_addr = 0;
	filter->hw_write(filter, offset, 4, device_addr);
}

/* Some root ports cannot complete reads smaller than their payload size. */
static u32 clamp_read_request(u32 devctl)
{
	u32 payload = FIELD_GET(PCI_EXP_DEVCTL_PAYLOAD, devctl);

	if (FIELD_GET(PCI_EXP_DEVCTL_READRQ, devctl) >= payload)
		return devctl;
	return (devctl & ~PCI_EXP_DEVCTL_READRQ) | FIELD_PREP(PCI_EXP_DEVCTL_READRQ, payload);
}

static bool is_devctl(const struct filter *filter, unsigned int offset)
{
	return filter->express && offset / 4 == (filter->express + PCI_EXP_DEVCTL) / 4u;
}

static void write_through(struct filter *filter, unsigned int offset, unsigned int size,
			  u32 bits)
{
	const struct filter_rule *rule = &filter->rules[offset / 4];
	u32 passed = rule->hw_write | rule->hw_clear;
	u32 lanes = lanes_of(offset, size);
	unsigned int shift = offset % 4 * 8;
	u32 value = bits & passed;

	/* Vendors' registers may not like a read that nobody asked for. */
	if (lanes & ~passed)
		value |= filter->hw_read(filter, offset, size) << shift & ~passed;

	if (is_devctl(filter, offset) && lanes & PCI_EXP_DEVCTL_READRQ) {
		value &= ~(PCI_EXP_DEVCTL_PAYLOAD | PCI_EXP_DEVCTL_BCR_FLR);
		value |= filter->hw_read(filter, offset & ~3, 2) & PCI_EXP_DEVCTL_PAYLOAD;
		if (passed & PCI_EXP_DEVCTL_READRQ)
			value = clamp_read_request(value);
	}
	filter->hw_write(filter, offset, size, (value & lanes) >> shift);
}

/* Each write of the address starts a transfer, and the flag would make that one a write. */
static void write_vpd(struct filter *filter, u32 lanes, u32 bits)
{
	if (lanes >> 16 == 0xffff && !(bits >> 16 & PCI_VPD_ADDR_F))
		filter->hw_write(filter, filter->vpd + PCI_VPD_ADDR, 2, bits >> 16);
}

/* Return true if the borrower asks for a reset, which is left to the caller. */
bool filter_write(struct filter *filter, unsigned int offset, unsigned int size, u32 value)
{
	struct filter_rule *rule = &filter->rules[offset / 4];
	u32 lanes = lanes_of(offset, size);
	u32 bits = value << (offset % 4 * 8) & lanes;
	u32 old = rule->value;

	if (is_devctl(filter, offset) && bits & PCI_EXP_DEVCTL_BCR_FLR && filter->setup.can_reset)
		return true;

	rule->value = (old & ~(rule->soft & lanes)) | (bits & rule->soft);
	if (lanes & (rule->hw_write | rule->hw_clear))
		write_through(filter, offset, size, bits);

	if (filter->vpd && offset / 4 == filter->vpd / 4u)
		write_vpd(filter, lanes, bits);
	if (offset / 4 == PCI_COMMAND / 4 && (old ^ rule->value) & PCI_COMMAND_INTX_DISABLE)
		sync_intx(filter);
	if (filter->msi && offset / 4 == (filter->msi + PCI_MSI_ADDRESS_LO) / 4u)
		sync_msi_address(filter);
	return false;
}

/* Write what the filter stands in for. */
void filter_restore_interrupts(struct filter *filter)
{
	sync_intx(filter);
	if (!filter->msi)
		return;

	/* A reset need not clear the address, and MSI can be enabled without setting one. */
	sync_msi_address(filter);
	if (filter_read(filter, filter->msi + PCI_MSI_FLAGS, 2) & PCI_MSI_FLAGS_64BIT)
		filter->hw_write(filter, filter->msi + PCI_MSI_ADDRESS_HI, 4,
				 filter->setup.msi_device_addr >> 32);
}

/* Follow a reset of the device. */
void filter_reset(struct filter *filter)
{
	unsigned int i;

	for (i = 0; i < WIRE_CONFIG_DWORDS; i++)
		filter->rules[i].value = filter->rules[i].initial;
	filter_restore_interrupts(filter);
}

/* Stop the device from starting anything: DMA, or any kind of interrupt. */
void filter_quiesce(struct filter *filter)
{
	filter->intx_held = true;
	hw_update_word(filter, PCI_COMMAND, PCI_COMMAND_MASTER, PCI_COMMAND_INTX_DISABLE);
	if (filter->msi)
		hw_update_word(filter, filter->msi + PCI_MSI_FLAGS, PCI_MSI_FLAGS_ENABLE, 0);
	if (filter->msix)
		hw_update_word(filter, filter->msix + PCI_MSIX_FLAGS, PCI_MSIX_FLAGS_ENABLE, 0);
}
