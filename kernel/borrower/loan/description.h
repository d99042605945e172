/* SPDX-License-Identifier: GPL-2.0 */
/* What a lender has said about a loan. Nothing gets in here unchecked. */
#ifndef BORROWER_DESCRIPTION_H
#define BORROWER_DESCRIPTION_H

#include <linux/bitmap.h>
#include <smartio/wire_loan.h>

struct described_bar {
	u64 bus_addr;
	u64 size;		/* a power of two, or zero */
	u64 window_offset;	/* the lender's */
};

struct described_function {
	u8 devfn;
	u8 entry;		/* the NTB checks it */
	u8 probe_bar;
	u16 unmask_signal;
	u32 probe_offset;
	struct described_bar bars[WIRE_BARS];
	DECLARE_BITMAP(live, WIRE_CONFIG_DWORDS);
	DECLARE_BITMAP(low_constant, WIRE_CONFIG_DWORDS);
	u32 writable[WIRE_CONFIG_DWORDS];
	u32 image[WIRE_CONFIG_DWORDS];
};

struct described_hole {
	u64 device_addr;
	u64 size;
	bool soft;		/* see WIRE_HOLE_SOFT */
};

struct description {
	u64 msi_device_addr;
	bool fixed;		/* see WIRE_GRANT_FIXED */
	bool no_reset;
	u8 address_bits;
	u64 window_device_addr;
	struct wire_path path;
	unsigned int expected;	/* functions; zero before the grant */
	unsigned int function_count;
	struct described_function *functions[WIRE_FUNCTIONS_MAX];
	unsigned int hole_count;
	struct described_hole holes[WIRE_HOLES_MAX];
};

int description_add(struct description *description, u8 type, const void *body);
int description_find(const struct description *description, u8 devfn);
bool description_is_complete(const struct description *description);
void description_free(struct description *description);

#endif /* BORROWER_DESCRIPTION_H */
