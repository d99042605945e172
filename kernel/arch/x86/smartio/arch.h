/* SPDX-License-Identifier: GPL-2.0 */
/* All that the modules assume of x86-64. */
#ifndef SMARTIO_ARCH_H
#define SMARTIO_ARCH_H

#include <asm/apicdef.h>
#include <asm/irqdomain.h>
#include <linux/io.h>
#include <linux/irqdomain.h>
#include <linux/msi.h>
#include <linux/pci.h>

/*
 * A write to the interrupt range is recognised ahead of DMA translation. So it needs
 * no IOMMU mapping, and no mapping can lead to it.
 */
#define SMARTIO_MSI_IS_DMA	false

static inline phys_addr_t smartio_interrupt_phys(struct pci_dev *pdev)
{
	return APIC_DEFAULT_PHYS_BASE;
}

static inline bool smartio_dma_is_coherent(struct device *dev)
{
	return true;
}

static inline void smartio_dma_set_coherent(struct device *dev)
{
}

/* A few words, to write-combined memory. __iowrite64_copy() is a call and a loop here. */
static __always_inline void smartio_write_combined(void __iomem *to, const void *from, size_t size)
{
	size_t at;

#pragma GCC unroll 8
	for (at = 0; at < size; at += sizeof(u64))
		__raw_writeq(*(const u64 *)(from + at), to + at);
}

/* What the architecture expects a root bus's sysdata to point at. */
struct smartio_sysdata {
	struct pci_sysdata x86;
};

static inline void smartio_bridge_place(struct pci_host_bridge *bridge, int domain_nr, int node)
{
	struct smartio_sysdata *sysdata = bridge->sysdata;

	sysdata->x86.domain = domain_nr;
	sysdata->x86.node = node;
}

static inline void smartio_root_bus_added(struct pci_bus *bus)
{
}

/* Whether its messages lie in the interrupt range, and its vectors follow a descriptor's ID. */
static inline bool smartio_msi_parent_is_known(struct irq_domain *parent)
{
	return parent == x86_vector_domain || parent->bus_token == DOMAIN_BUS_DMAR ||
	       parent->bus_token == DOMAIN_BUS_AMDVI;
}

/* Whether a known parent's messages stay the same when their affinity changes. */
static inline bool smartio_msi_parent_remaps(struct irq_domain *parent)
{
	return parent != x86_vector_domain;
}

/* See msi_source.h. */
struct smartio_msi_source {
	struct msi_desc requester;
};

#endif /* SMARTIO_ARCH_H */
