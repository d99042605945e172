/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that the modules assume of the architecture. Only x86-64 is implemented.
 * Elsewhere they build and load, and refuse every NTB and every offer.
 */
#ifndef SMARTIO_ARCH_H
#define SMARTIO_ARCH_H

#include <linux/irqdomain.h>
#include <linux/msi.h>
#include <linux/pci.h>

#ifdef CONFIG_X86_64

#include <asm/apicdef.h>
#include <asm/irqdomain.h>

#define SMARTIO_ARCH_SUPPORTED		true

/*
 * A write to this megabyte is an interrupt. It is recognised ahead of DMA
 * translation, so it needs no IOMMU mapping, and no mapping can lead to it.
 */
#define SMARTIO_INTERRUPT_PHYS		APIC_DEFAULT_PHYS_BASE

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

static inline void smartio_msi_info_set_msix(msi_alloc_info_t *info)
{
	info->type = X86_IRQ_ALLOC_TYPE_PCI_MSIX;
}

#else

/*
 * On arm64 an MSI is DMA to the interrupt controller, which takes a mapping in
 * each domain on its way, and DMA need not be coherent.
 */
#define SMARTIO_ARCH_SUPPORTED		false
#define SMARTIO_INTERRUPT_PHYS		0

struct smartio_sysdata {
};

static inline void smartio_bridge_place(struct pci_host_bridge *bridge, int domain_nr, int node)
{
	bridge->domain_nr = domain_nr;
}

static inline bool smartio_msi_parent_is_known(struct irq_domain *parent)
{
	return false;
}

static inline bool smartio_msi_parent_remaps(struct irq_domain *parent)
{
	return false;
}

static inline void smartio_msi_info_set_msix(msi_alloc_info_t *info)
{
}

#endif

#endif /* SMARTIO_ARCH_H */
