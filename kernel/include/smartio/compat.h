/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Differences between the supported kernels. Kbuild includes this file ahead of
 * every source file, and no other file tests a version.
 */
#ifndef SMARTIO_COMPAT_H
#define SMARTIO_COMPAT_H

#include <linux/device.h>
#include <linux/pci.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
#error "Linux 6.12 or later is needed"
#endif

#if !defined(CONFIG_64BIT) || !defined(CONFIG_IOMMU_DMA) || !defined(CONFIG_PCI_MSI)
#error "A 64-bit kernel with CONFIG_IOMMU_DMA and CONFIG_PCI_MSI is needed"
#endif

/* The symbol namespace of all exports. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
#define SMARTIO_NS	"SMARTIO"
#else
#define SMARTIO_NS	SMARTIO
#endif

/* Stable kernels gained this at different points, so Kbuild looks for it. */
#ifndef HAVE_DEVICE_SET_DRIVER_OVERRIDE
static inline int device_set_driver_override(struct device *dev, const char *s)
{
	return driver_set_override(dev, &to_pci_dev(dev)->driver_override, s, strlen(s));
}
#endif

#ifndef HAVE_DEV_DMA_COHERENT
#define dev_dma_coherent(dev)		((dev)->dma_coherent)
#define dev_set_dma_coherent(dev)	((dev)->dma_coherent = true)
#endif

#ifndef HAVE_NTB_GET_DMA_DEV
#define ntb_get_dma_dev(ntb) (&(ntb)->pdev->dev)
#endif

/* The parameters of a domain's attach_dev(), which has gained the former domain. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 19, 0)
#define ATTACH_DEV_PARAMS(domain, dev) \
	struct iommu_domain *domain, struct device *dev, struct iommu_domain *old
#else
#define ATTACH_DEV_PARAMS(domain, dev) struct iommu_domain *domain, struct device *dev
#endif

/* Since then every queue merges requests. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 14, 0)
#define BLK_MQ_F_SHOULD_MERGE	0
#endif

/* Since then blk_rq_map_sg() finds the queue itself. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 15, 0)
#define smartio_rq_map_sg(rq, sgl)	blk_rq_map_sg(rq, sgl)
#else
#define smartio_rq_map_sg(rq, sgl)	blk_rq_map_sg((rq)->q, rq, sgl)
#endif

/*
 * Fill in @limits as queue_limits_start_update() does, and freeze the queue. Since then the two
 * come in this order, and freezing returns flags.
 */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 14, 0)
#define smartio_queue_freeze_for_update(queue, limits) \
	(*(limits) = queue_limits_start_update(queue), blk_mq_freeze_queue(queue))
#define smartio_queue_unfreeze(queue, flags)	blk_mq_unfreeze_queue(queue, flags)
#else
#define smartio_queue_freeze_for_update(queue, limits) \
	(blk_mq_freeze_queue(queue), *(limits) = queue_limits_start_update(queue), 0)
#define smartio_queue_unfreeze(queue, flags)	((void)(flags), blk_mq_unfreeze_queue(queue))
#endif

#ifdef HAVE_PI_TUPLE_SIZE
#define smartio_integrity_set_sizes(integrity, metadata, pi) \
	((integrity)->metadata_size = (metadata), (integrity)->pi_tuple_size = (pi))
#else
#define smartio_integrity_set_sizes(integrity, metadata, pi) \
	((integrity)->tuple_size = (metadata), (void)(pi))
#endif

/* Without this, the ITS frees a device's table along with its last vector. */
#ifdef HAVE_MSI_TEARDOWN
#define smartio_msi_ops_teardown(ops, domain, info)	((ops)->msi_teardown(domain, info))
#define smartio_msi_ops_clear_teardown(ops)		((ops)->msi_teardown = NULL)
#else
#define smartio_msi_ops_teardown(ops, domain, info)	((void)(ops), (void)(domain), (void)(info))
#define smartio_msi_ops_clear_teardown(ops)		((void)(ops))
#endif

/* Keep other drivers of emulated buses from a domain number, until the bridge is released. */
static inline bool smartio_bridge_claim_domain(struct pci_host_bridge *bridge, int domain_nr)
{
#ifdef HAVE_EMUL_DOMAIN_NR
	if (pci_bus_find_emul_domain_nr(domain_nr, domain_nr, domain_nr) < 0)
		return false;
	bridge->domain_nr = domain_nr;
#endif
	return true;
}

#endif /* SMARTIO_COMPAT_H */
