/* SPDX-License-Identifier: GPL-2.0 */
/* All that the modules assume of arm64. */
#ifndef SMARTIO_ARCH_H
#define SMARTIO_ARCH_H

#include <linux/iommu.h>
#include <linux/io.h>
#include <linux/irqdomain.h>
#include <linux/msi.h>
#include <linux/pci-ecam.h>
#include <linux/pci.h>

/* An MSI is a write to a register of the ITS, and takes a mapping in each domain on its way. */
#define SMARTIO_MSI_IS_DMA	true

/* Where the function's own first vector leads behind its IOMMU, or zero. */
static inline phys_addr_t smartio_interrupt_phys(struct pci_dev *pdev)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(&pdev->dev);
	struct msi_msg msg;

	if (!domain || !pci_dev_msi_enabled(pdev))
		return 0;
	get_cached_msi_msg(pci_irq_vector(pdev, 0), &msg);
	return iommu_iova_to_phys(domain, (u64)msg.address_hi << 32 | msg.address_lo);
}

/* The firmware says so when a driver first probes the device. */
static inline bool smartio_dma_is_coherent(struct device *dev)
{
	return dev_dma_coherent(dev);
}

static inline void smartio_dma_set_coherent(struct device *dev)
{
	dev_set_dma_coherent(dev);
}

/* With ACPI, a root bus's sysdata is taken for a config window. One with no parent is allowed. */
struct smartio_sysdata {
	struct pci_config_window acpi;
	int node;
};

static inline void smartio_bridge_place(struct pci_host_bridge *bridge, int domain_nr, int node)
{
	struct smartio_sysdata *sysdata = bridge->sysdata;

	bridge->domain_nr = domain_nr;
	sysdata->node = node;
}

static inline void smartio_root_bus_added(struct pci_bus *bus)
{
	struct smartio_sysdata *sysdata = bus->sysdata;

	set_dev_node(&bus->dev, sysdata->node);
	set_dev_node(bus->bridge, sysdata->node);
}

/* A few words, to write-combined memory. */
static __always_inline void smartio_write_combined(void __iomem *to, const void *from, size_t size)
{
	__iowrite64_copy(to, from, size / sizeof(u64));
}

/* Only GICv3's ITS is. Nothing else that it exports tells it from other MSI controllers. */
static inline bool smartio_msi_parent_is_known(struct irq_domain *parent)
{
	return parent->bus_token == DOMAIN_BUS_NEXUS && irq_domain_is_msi_parent(parent) &&
	       !strcmp(parent->msi_parent_ops->prefix ?: "", "ITS-");
}

/* Whether a known parent's messages stay the same when their affinity changes. */
static inline bool smartio_msi_parent_remaps(struct irq_domain *parent)
{
	return true;
}

/* See msi_source.h. The IRQ core's lock on the hierarchy covers @users and @table. */
struct smartio_msi_source {
	struct msi_domain_info info;	/* first: the ITS takes a domain's host data for one */
	struct msi_domain_ops ops;
	struct irq_chip chip;
	struct msi_desc requester;
	struct pci_dev proxy;		/* never registered */
	unsigned int users;
	msi_alloc_info_t table;		/* the ITS's for this requester, while it has users */
};

#endif /* SMARTIO_ARCH_H */
