/* SPDX-License-Identifier: GPL-2.0 */
/* A simulated function, which aborts when the filter does what it must not. */
#ifndef UNIT_DEVICE_H
#define UNIT_DEVICE_H

#include "unit.h"

#include <config/filter.h>

#define DWORDS		1024
#define MSI_WINDOW	0xfe000000U

/* A dword has several roles where capabilities overlap. */
enum role {
	STANDARD	= 1 << 0,	/* in the header, or in a capability that is lent */
	VENDOR		= 1 << 1,	/* in a vendor's capability */
	HIDDEN		= 1 << 2,
	SERIAL		= 1 << 3,
	CAP_START	= 1 << 4,
	MSI_START	= 1 << 5,
	MSIX_START	= 1 << 6,
	MSI_LOW		= 1 << 7,
	MSI_HIGH	= 1 << 8,
	DEVCTL		= 1 << 9,
	VPD_START	= 1 << 10,
};

struct dword {
	u32 fixed;	/* ignores writes */
	u32 clears;	/* write one to clear */
	u32 guarded;	/* would take a write, and must never get one that changes it */
	u32 roles;
};

struct device {
	struct filter filter;
	u32 config[DWORDS];
	u32 clean[DWORDS];
	struct dword dwords[DWORDS];
	bool lent;
	u32 cleared;	/* the bits that writes of one have cleared */
};

void device_survey(struct device *device);
void device_lend(struct device *device);
void device_reset(struct device *device);
bool device_is_secret(const struct device *device, unsigned int index);
bool msi_address_is_safe(u32 low);

#endif /* UNIT_DEVICE_H */
