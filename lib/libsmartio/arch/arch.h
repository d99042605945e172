/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the checks know of an architecture. Each has its own check.c. */
#ifndef SMARTIO_ARCH_INTERNAL_H
#define SMARTIO_ARCH_INTERNAL_H

#include <stdbool.h>

#define ACPI_TABLES	"/sys/firmware/acpi/tables"
#define TRUST_ALL_DMA \
	"if you trust every peer with all memory, write 1 to /sys/module/ntb_map/parameters/allow_unsafe_dma"

struct arch {
	/* Interrupt remapping, or what stands for it */
	const char *remapped_chip;	/* Begins the name of each IRQ chip that has it. */
	const char *remapping_on;
	const char *remapping_off;
	const char *enable_remapping;
	const char *relays_without;	/* What a borrower does then, if it is safe all the same. */

	bool msi_is_dma;
	const char *enable_acs;		/* For every boot. */
};

extern const struct arch sio_arch;

/* Why a device has no IOMMU, and the remedy. */
const char *sio_arch_no_iommu(void);

#endif /* SMARTIO_ARCH_INTERNAL_H */
