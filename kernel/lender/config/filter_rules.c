// SPDX-License-Identifier: GPL-2.0
/*
 * What a borrower may see and change in config space: nothing but what is listed
 * here. Capabilities keep their offsets, and those that are not listed drop out
 * of the chain.
 */
#include <linux/bitfield.h>
#include <linux/bitmap.h>
#include <linux/minmax.h>
#include <linux/pci_regs.h>

#include "config/filter.h"

#define HIGH(bits)	((u32)(bits) << 16)
#define ALL		U32_MAX
#define STD_DWORDS	(PCI_CFG_SPACE_SIZE / 4)

#define STATUS_ERRORS	(PCI_STATUS_PARITY | PCI_STATUS_SIG_TARGET_ABORT | \
			 PCI_STATUS_REC_TARGET_ABORT | PCI_STATUS_REC_MASTER_ABORT | \
			 PCI_STATUS_SIG_SYSTEM_ERROR | PCI_STATUS_DETECTED_PARITY)
/* With Emergency Power Reduction Detected, which would clear if written back. */
#define DEVSTA_ERRORS	(PCI_EXP_DEVSTA_CED | PCI_EXP_DEVSTA_NFED | PCI_EXP_DEVSTA_FED | \
			 PCI_EXP_DEVSTA_URD | BIT(6))
#define DEVCAP2_COMP_TMOUT_RANGES	0x0000000f

struct field {
	u32 shown;	/* constant, or soft at first, as the device has it now */
	u32 set;	/* constant ones */
	u32 soft;
	u32 hw_read;
	u32 hw_write;
	u32 hw_clear;
	bool live;
};

static u32 hw_dword(struct filter *filter, unsigned int offset)
{
	return filter->hw_read(filter, offset, 4);
}

static struct filter_rule *rule_at(struct filter *filter, unsigned int offset)
{
	return &filter->rules[offset / 4];
}

static void set_rule(struct filter *filter, unsigned int offset, struct field field)
{
	struct filter_rule *rule = rule_at(filter, offset);

	rule->value = field.set;
	if (field.shown)
		rule->value |= hw_dword(filter, offset) & field.shown;
	rule->soft = field.soft;
	rule->hw_write = field.hw_write;
	rule->hw_clear = field.hw_clear;
	rule->hw_read = field.hw_read | field.hw_write | field.hw_clear;
	rule->live = field.live || rule->hw_read;
}

#define RULE(filter, offset, ...) set_rule(filter, offset, (struct field){ __VA_ARGS__ })

static void build_bar(struct filter *filter, unsigned int number)
{
	const struct filter_bar *bar = &filter->setup.bars[number];
	unsigned int offset = PCI_BASE_ADDRESS_0 + number * 4;
	u64 address_bits = ~(bar->size - 1);

	if (!bar->size)
		return;
	if (number == WIRE_ROM) {
		RULE(filter, PCI_ROM_ADDRESS, .set = bar->bus_addr,
		     .soft = lower_32_bits(address_bits) | PCI_ROM_ADDRESS_ENABLE);
		return;
	}

	RULE(filter, offset, .set = lower_32_bits(bar->bus_addr) | bar->flags,
	     .soft = lower_32_bits(address_bits));
	if (bar->flags & PCI_BASE_ADDRESS_MEM_TYPE_64 && number + 1 < PCI_STD_NUM_BARS)
		RULE(filter, offset + 4, .set = upper_32_bits(bar->bus_addr),
		     .soft = upper_32_bits(address_bits));
}

static void build_header(struct filter *filter)
{
	const struct filter_setup *setup = &filter->setup;
	unsigned int i;

	for (i = 0; i < PCI_STD_HEADER_SIZEOF; i += 4)
		rule_at(filter, i)->claimed = true;

	RULE(filter, PCI_VENDOR_ID, .set = setup->vendor_id | HIGH(setup->device_id));

	/*
	 * Memory decoding stays on, so that a stray access cannot raise an error
	 * on the lender. Immediate Readiness would skip the wait for a reset.
	 */
	RULE(filter, PCI_COMMAND,
	     .shown = HIGH(PCI_STATUS_66MHZ | PCI_STATUS_FAST_BACK | PCI_STATUS_DEVSEL_MASK),
	     .soft = PCI_COMMAND_MEMORY | PCI_COMMAND_INVALIDATE | PCI_COMMAND_PARITY |
		     PCI_COMMAND_SERR | PCI_COMMAND_INTX_DISABLE,
	     .hw_read = HIGH(PCI_STATUS_INTERRUPT),
	     .hw_write = PCI_COMMAND_MASTER,
	     .hw_clear = HIGH(STATUS_ERRORS));
	RULE(filter, PCI_CLASS_REVISION, .shown = ALL);
	RULE(filter, PCI_CACHE_LINE_SIZE, .shown = 0xffff, .soft = 0xffff,
	     .set = setup->multifunction ? HIGH(PCI_HEADER_TYPE_MFD) : 0);
	RULE(filter, PCI_SUBSYSTEM_VENDOR_ID, .shown = ALL);
	RULE(filter, PCI_INTERRUPT_LINE, .shown = HIGH(0xffff), .set = setup->pin << 8,
	     .soft = 0xff);

	for (i = 0; i < WIRE_BARS; i++)
		build_bar(filter, i);
}

/* The real function stays in D0, and cannot wake the borrower. */
static void build_pm(struct filter *filter, unsigned int cap)
{
	RULE(filter, cap, .shown = HIGH(PCI_PM_CAP_VER_MASK | PCI_PM_CAP_DSI));
	RULE(filter, cap + PCI_PM_CTRL, .set = PCI_PM_CTRL_NO_SOFT_RESET,
	     .soft = PCI_PM_CTRL_STATE_MASK);
}

static void build_msi(struct filter *filter, unsigned int cap, u16 flags)
{
	unsigned int data = cap + (flags & PCI_MSI_FLAGS_64BIT ? PCI_MSI_DATA_64 : PCI_MSI_DATA_32);

	filter->msi = cap;
	RULE(filter, cap,
	     .shown = HIGH(PCI_MSI_FLAGS_QMASK | PCI_MSI_FLAGS_64BIT | PCI_MSI_FLAGS_MASKBIT),
	     .hw_write = HIGH(PCI_MSI_FLAGS_ENABLE | PCI_MSI_FLAGS_QSIZE));
	RULE(filter, cap + PCI_MSI_ADDRESS_LO, .soft = ~3U, .live = true);
	if (flags & PCI_MSI_FLAGS_64BIT)
		RULE(filter, cap + PCI_MSI_ADDRESS_HI, .soft = ALL);
	RULE(filter, data, .hw_write = 0xffff);
	if (flags & PCI_MSI_FLAGS_MASKBIT) {
		RULE(filter, data + 4, .hw_write = ALL);
		RULE(filter, data + 8, .hw_read = ALL);
	}
}

static void build_msix(struct filter *filter, unsigned int cap)
{
	filter->msix = cap;
	RULE(filter, cap, .shown = HIGH(PCI_MSIX_FLAGS_QSIZE),
	     .hw_write = HIGH(PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL));
	RULE(filter, cap + PCI_MSIX_TABLE, .shown = ALL);
	RULE(filter, cap + PCI_MSIX_PBA, .shown = ALL);
}

static void build_vpd(struct filter *filter, unsigned int cap)
{
	filter->vpd = cap;
	RULE(filter, cap, .hw_read = HIGH(0xffff));
	RULE(filter, cap + PCI_VPD_DATA, .hw_read = ALL);
}

static u32 if_carried(const struct filter *filter, u8 feature, u32 bits)
{
	return filter->setup.path.features & feature ? bits : 0;
}

static void build_express_2(struct filter *filter, unsigned int cap)
{
	const struct wire_path *path = &filter->setup.path;

	RULE(filter, cap + PCI_EXP_DEVCAP2,
	     .shown = DEVCAP2_COMP_TMOUT_RANGES | PCI_EXP_DEVCAP2_COMP_TMOUT_DIS |
		      FIELD_PREP(WIRE_DEVCAP2_ATOMICS, path->atomics) |
		      if_carried(filter, WIRE_PATH_TAGS_10,
				 WIRE_DEVCAP2_TAGS_10_COMPLETER | WIRE_DEVCAP2_TAGS_10_REQUESTER));
	RULE(filter, cap + PCI_EXP_DEVCTL2,
	     .hw_write = PCI_EXP_DEVCTL2_COMP_TIMEOUT | PCI_EXP_DEVCTL2_COMP_TMOUT_DIS |
			 (path->atomics ? PCI_EXP_DEVCTL2_ATOMIC_REQ : 0) |
			 if_carried(filter, WIRE_PATH_TAGS_10, WIRE_DEVCTL2_TAGS_10));
	RULE(filter, cap + PCI_EXP_LNKCAP2, .shown = 0xfe);
	RULE(filter, cap + PCI_EXP_LNKCTL2, .shown = PCI_EXP_LNKCTL2_TLS);
}

/*
 * The link, the payload size and error reporting are the lender's business; see settings.c.
 * The borrower sees the path in place of the link, and can turn on only what that carries.
 */
static void build_express(struct filter *filter, unsigned int cap, u16 flags)
{
	bool legacy = FIELD_GET(PCI_EXP_FLAGS_TYPE, flags) == PCI_EXP_TYPE_LEG_END;
	const struct wire_path *path = &filter->setup.path;

	/* Never integrated: the borrower would try to raise its payload size. */
	filter->express = cap;
	RULE(filter, cap, .shown = HIGH(PCI_EXP_FLAGS_VERS | (legacy ? PCI_EXP_FLAGS_TYPE : 0)));
	RULE(filter, cap + PCI_EXP_DEVCAP,
	     .shown = PCI_EXP_DEVCAP_RBER |
		      if_carried(filter, WIRE_PATH_TAGS_8, PCI_EXP_DEVCAP_EXT_TAG),
	     .set = path->payload | (filter->setup.can_reset ? PCI_EXP_DEVCAP_FLR : 0));
	RULE(filter, cap + PCI_EXP_DEVCTL,
	     .shown = PCI_EXP_DEVCTL_EXT_TAG,
	     .set = FIELD_PREP(PCI_EXP_DEVCTL_PAYLOAD, path->payload),
	     .soft = PCI_EXP_DEVCTL_CERE | PCI_EXP_DEVCTL_NFERE | PCI_EXP_DEVCTL_FERE |
		     PCI_EXP_DEVCTL_URRE,
	     .hw_read = PCI_EXP_DEVCTL_READRQ | PCI_EXP_DEVCTL_NOSNOOP_EN |
			HIGH(PCI_EXP_DEVSTA_TRPND),
	     .hw_write = if_carried(filter, WIRE_PATH_RELAXED, PCI_EXP_DEVCTL_RELAX_EN) |
			 (wire_path_is_uneven(path) ? 0 : PCI_EXP_DEVCTL_READRQ),
	     .hw_clear = HIGH(DEVSTA_ERRORS));
	RULE(filter, cap + PCI_EXP_LNKCAP, .shown = PCI_EXP_LNKCAP_SLS | PCI_EXP_LNKCAP_MLW);
	RULE(filter, cap + PCI_EXP_LNKCTL, .shown = PCI_EXP_LNKCTL_RCB,
	     .set = HIGH(path->speed | FIELD_PREP(PCI_EXP_LNKSTA_NLW, path->width)),
	     .soft = PCI_EXP_LNKCTL_ASPMC | PCI_EXP_LNKCTL_CCC | PCI_EXP_LNKCTL_ES);
	if ((flags & PCI_EXP_FLAGS_VERS) >= 2)
		build_express_2(filter, cap);
}

/* Vendors' registers: a snapshot, unless the operator has opened them. */
static void build_opaque(struct filter *filter, unsigned int start, unsigned int end, bool open)
{
	for (; start < end; start += 4)
		RULE(filter, start, .shown = open ? 0 : ALL, .hw_write = open ? ALL : 0);
}

/* Zero if it is not known. */
static unsigned int cap_length(u32 header)
{
	u16 flags = header >> 16;

	switch (header & 0xff) {
	case PCI_CAP_ID_PM:
		return PCI_PM_SIZEOF;
	case PCI_CAP_ID_MSI:
		return PCI_MSI_DATA_32 + 4 + (flags & PCI_MSI_FLAGS_64BIT ? 4 : 0) +
		       (flags & PCI_MSI_FLAGS_MASKBIT ? 8 : 0);
	case PCI_CAP_ID_MSIX:
		return PCI_CAP_MSIX_SIZEOF;
	case PCI_CAP_ID_EXP:
		return (flags & PCI_EXP_FLAGS_VERS) < 2 ? PCI_CAP_EXP_ENDPOINT_SIZEOF_V1 :
							  PCI_CAP_EXP_ENDPOINT_SIZEOF_V2;
	case PCI_CAP_ID_VNDR:
		return max(flags & 0xff, 4);
	case PCI_CAP_ID_VPD:
		return PCI_CAP_VPD_SIZEOF;
	case PCI_CAP_ID_AF:
		return PCI_CAP_AF_SIZEOF;
	default:
		return 0;
	}
}

/* The bytes that are its own for certain, whatever else the chain puts there. */
static unsigned int cap_least_length(u32 header)
{
	u16 flags = header >> 16;
	u8 id = header;

	if (id == PCI_CAP_ID_EXP && FIELD_GET(PCI_EXP_FLAGS_TYPE, flags) == PCI_EXP_TYPE_RC_END)
		return (flags & PCI_EXP_FLAGS_VERS) < 2 ? PCI_CAP_EXP_RC_ENDPOINT_SIZEOF_V1 :
							  PCI_CAP_EXP_RC_ENDPOINT_SIZEOF_V2;
	return id == PCI_CAP_ID_VNDR ? 0 : cap_length(header);
}

/* Return whether the borrower sees it. It owns the bytes up to @end. */
static bool build_cap(struct filter *filter, unsigned int cap, unsigned int end, u32 header)
{
	bool open = filter->setup.vendor_config;
	u8 id = header;

	if (id == PCI_CAP_ID_PM) {
		build_pm(filter, cap);
	} else if (id == PCI_CAP_ID_MSI && !filter->msi) {
		build_msi(filter, cap, header >> 16);
	} else if (id == PCI_CAP_ID_MSIX && !filter->msix) {
		build_msix(filter, cap);
	} else if (id == PCI_CAP_ID_EXP && !filter->express) {
		build_express(filter, cap, header >> 16);
	} else if (id == PCI_CAP_ID_VPD && filter->setup.vpd && !filter->vpd) {
		build_vpd(filter, cap);
	} else if (id == PCI_CAP_ID_VNDR) {
		RULE(filter, cap, .shown = HIGH(0xffff), .hw_write = open ? HIGH(0xff00) : 0);
		build_opaque(filter, cap + 4, end, open);
	} else {
		return false;
	}
	rule_at(filter, cap)->value |= id;
	return true;
}

/* The offset of the next capability in memory, which need not be the next in the chain. */
static unsigned int limit_of(const unsigned long *starts, unsigned int cap, unsigned int dwords)
{
	return find_next_bit(starts, dwords, cap / 4 + 1) * 4;
}

static void build_caps(struct filter *filter)
{
	unsigned int cap, end, length, count = 0, i, offset, last = 0;
	DECLARE_BITMAP(starts, STD_DWORDS) = {};
	DECLARE_BITMAP(inside, STD_DWORDS) = {};
	u8 chain[STD_DWORDS];
	u32 header;

	if (!(hw_dword(filter, PCI_COMMAND) & HIGH(PCI_STATUS_CAP_LIST)))
		return;

	cap = hw_dword(filter, PCI_CAPABILITY_LIST) & 0xfc;
	while (cap >= PCI_STD_HEADER_SIZEOF && !__test_and_set_bit(cap / 4, starts)) {
		chain[count++] = cap;
		header = hw_dword(filter, cap);
		end = min_t(unsigned int, cap + cap_least_length(header), PCI_CFG_SPACE_SIZE);
		for (offset = cap + 4; offset < end; offset += 4) {
			__set_bit(offset / 4, inside);
			rule_at(filter, offset)->claimed = true;
		}
		cap = header >> 8 & 0xfc;
	}

	for (i = 0; i < count; i++) {
		cap = chain[i];
		header = hw_dword(filter, cap);
		length = cap_length(header);
		end = limit_of(starts, cap, STD_DWORDS);
		if (length)
			end = min(end, cap + length);
		for (offset = cap; offset < end; offset += 4)
			rule_at(filter, offset)->claimed = true;

		/* One that overlaps another could open that one's registers. */
		if (end < cap + length || test_bit(cap / 4, inside) ||
		    !build_cap(filter, cap, end, header))
			continue;

		if (last)
			rule_at(filter, last)->value |= cap << 8;
		else
			RULE(filter, PCI_CAPABILITY_LIST, .set = cap);
		rule_at(filter, PCI_COMMAND)->value |= HIGH(PCI_STATUS_CAP_LIST);
		last = cap;
	}
}

/* For those that control errors, isolation or address decoding. */
static unsigned int ext_cap_least_length(u32 header)
{
	switch (PCI_EXT_CAP_ID(header)) {
	case PCI_EXT_CAP_ID_ERR:
		return PCI_ERR_ROOT_COMMAND;
	case PCI_EXT_CAP_ID_SRIOV:
		return PCI_EXT_CAP_SRIOV_SIZEOF;
	case PCI_EXT_CAP_ID_PRI:
		return PCI_EXT_CAP_PRI_SIZEOF;
	case PCI_EXT_CAP_ID_REBAR:
		return PCI_REBAR_CTRL + 4;
	case PCI_EXT_CAP_ID_ACS:
	case PCI_EXT_CAP_ID_ATS:
	case PCI_EXT_CAP_ID_PASID:
		return 8;
	default:
		return 0;
	}
}

static bool build_ext_cap(struct filter *filter, unsigned int cap, unsigned int limit)
{
	u32 header = hw_dword(filter, cap);
	unsigned int end, offset;

	if (limit < cap + 8)
		return false;

	switch (PCI_EXT_CAP_ID(header)) {
	case PCI_EXT_CAP_ID_DSN:
		build_opaque(filter, cap + 4, min(cap + PCI_EXT_CAP_DSN_SIZEOF, limit), false);
		break;
	case PCI_EXT_CAP_ID_VNDR:
		end = cap + PCI_VNDR_HEADER_LEN(hw_dword(filter, cap + PCI_VNDR_HEADER));
		RULE(filter, cap + PCI_VNDR_HEADER, .shown = ALL);
		build_opaque(filter, cap + 8, min(end, limit), filter->setup.vendor_config);
		break;
	case PCI_EXT_CAP_ID_DVSEC:
		end = cap + PCI_DVSEC_HEADER1_LEN(hw_dword(filter, cap + PCI_DVSEC_HEADER1));
		RULE(filter, cap + PCI_DVSEC_HEADER1, .shown = ALL);
		for (offset = cap + 8; offset < min(end, limit); offset += 4)
			RULE(filter, offset, .hw_read = ALL);
		break;
	default:
		return false;
	}
	RULE(filter, cap, .set = header & GENMASK(19, 0));
	return true;
}

/* If the first is hidden, a null capability takes its place. */
static void build_ext_caps(struct filter *filter)
{
	unsigned int cap = PCI_CFG_SPACE_SIZE, last = PCI_CFG_SPACE_SIZE, hidden_end = 0, index;
	DECLARE_BITMAP(starts, WIRE_CONFIG_DWORDS) = {};
	u32 header;

	while (cap >= PCI_CFG_SPACE_SIZE && !test_bit(cap / 4, starts)) {
		header = hw_dword(filter, cap);
		if (!header || header == ALL)
			break;
		__set_bit(cap / 4, starts);
		cap = PCI_EXT_CAP_NEXT(header);
	}

	for_each_set_bit(index, starts, WIRE_CONFIG_DWORDS) {
		cap = index * 4;
		hidden_end = max(hidden_end, cap + ext_cap_least_length(hw_dword(filter, cap)));
		if (cap < hidden_end ||
		    !build_ext_cap(filter, cap, limit_of(starts, cap, WIRE_CONFIG_DWORDS)) ||
		    cap == last)
			continue;
		rule_at(filter, last)->value |= cap << 20;
		last = cap;
	}
}

/* Make the rules for a device that is in its clean state. */
void filter_build(struct filter *filter)
{
	unsigned int i;

	memset(filter->rules, 0, sizeof(filter->rules));
	filter->msi = 0;
	filter->msix = 0;
	filter->express = 0;
	filter->vpd = 0;
	filter->intx_held = true;

	build_header(filter);
	build_caps(filter);
	if (filter->express && filter->setup.config_size > PCI_CFG_SPACE_SIZE)
		build_ext_caps(filter);

	for (i = 0; i < STD_DWORDS; i++)
		if (filter->setup.vendor_config && !filter->rules[i].claimed)
			RULE(filter, i * 4, .hw_write = ALL);
	for (i = 0; i < WIRE_CONFIG_DWORDS; i++)
		filter->rules[i].initial = filter->rules[i].value;
	filter_reset(filter);
}
