/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The config space that a borrower sees. Each bit of it is one of:
 *
 *   constant  as the rule's value has it; zero unless a rule says otherwise
 *   soft      changes in the rule's value only, and never reaches the device
 *   passed    read from the device and, if the rule allows, written to it
 *
 * The filter knows the device only through two accessors, takes no lock and
 * does not sleep.
 */
#ifndef LENDER_FILTER_H
#define LENDER_FILTER_H

#include <smartio/wire_loan.h>

struct filter_rule {
	u32 value;
	u32 initial;	/* the value after a reset */
	u32 soft;
	u32 hw_read;
	u32 hw_write;
	u32 hw_clear;	/* write one to clear */
	bool live;	/* the borrower cannot answer from its copy */
	bool claimed;	/* belongs to the header or to a capability */
};

struct filter_bar {
	u64 bus_addr;
	u64 size;	/* a power of two, or zero to hide it */
	u32 flags;	/* the register's low bits */
};

/* What cannot be read from config space, or not from that of a VF. */
struct filter_setup {
	u16 vendor_id;
	u16 device_id;
	u16 config_size;
	u8 pin;
	bool multifunction;
	bool can_reset;
	bool vendor_config;
	bool vpd;
	struct wire_path path;
	u64 msi_device_addr;
	struct filter_bar bars[WIRE_BARS];
};

struct filter {
	u32 (*hw_read)(struct filter *filter, unsigned int offset, unsigned int size);
	void (*hw_write)(struct filter *filter, unsigned int offset, unsigned int size,
			 u32 value);
	struct filter_setup setup;
	u16 msi;		/* offsets of capabilities, or zero */
	u16 msix;
	u16 express;
	u16 vpd;
	bool intx_held;		/* by the lender, whatever the borrower wants */
	struct filter_rule rules[WIRE_CONFIG_DWORDS];
};

/* Whether reads of the lower half always give that of the initial value. */
static inline bool filter_low_is_constant(const struct filter_rule *rule)
{
	return !((rule->soft | rule->hw_read) & 0xffff);
}

/* filter_rules.c */
void filter_build(struct filter *filter);

/* filter.c */
bool filter_access_is_valid(unsigned int offset, unsigned int size);
u32 filter_read(struct filter *filter, unsigned int offset, unsigned int size);
bool filter_write(struct filter *filter, unsigned int offset, unsigned int size, u32 value);
void filter_restore_interrupts(struct filter *filter);
void filter_reset(struct filter *filter);
void filter_quiesce(struct filter *filter);
void filter_hold_intx(struct filter *filter, bool held);
bool filter_intx_is_enabled(const struct filter *filter);

#endif /* LENDER_FILTER_H */
