/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Differences between the supported kernels. Kbuild includes this file ahead of
 * every source file, and says what their headers have. Nothing tests a version.
 */
#ifndef SMARTIO_COMPAT_H
#define SMARTIO_COMPAT_H

#include <linux/device.h>
#include <linux/pci.h>

#if !defined(HAVE_PAGING_DOMAIN_ALLOC) || !defined(HAVE_BLK_FEATURES) || !defined(HAVE_DISABLE_WORK)
#error "Linux 6.12 or later is needed, or its IOMMU, block and workqueue interfaces"
#endif

#if !defined(CONFIG_64BIT) || !defined(CONFIG_IOMMU_DMA) || !defined(CONFIG_PCI_MSI)
#error "A 64-bit kernel with CONFIG_IOMMU_DMA and CONFIG_PCI_MSI is needed"
#endif

/* The symbol namespace of all exports. */
#ifdef HAVE_BARE_NAMESPACE
#define SMARTIO_NS	SMARTIO
#else
#define SMARTIO_NS	"SMARTIO"
#endif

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
#ifdef HAVE_ATTACH_DEV_OLD
#define ATTACH_DEV_PARAMS(domain, dev) \
	struct iommu_domain *domain, struct device *dev, struct iommu_domain *old
#else
#define ATTACH_DEV_PARAMS(domain, dev) struct iommu_domain *domain, struct device *dev
#endif

/* Without it, every queue merges requests. */
#ifndef HAVE_SHOULD_MERGE
#define BLK_MQ_F_SHOULD_MERGE	0
#endif

#ifdef HAVE_MAP_SG_QUEUE
#define smartio_rq_map_sg(rq, sgl)	blk_rq_map_sg((rq)->q, rq, sgl)
#else
#define smartio_rq_map_sg(rq, sgl)	blk_rq_map_sg(rq, sgl)
#endif

#ifdef HAVE_FREEZE_FLAGS
#define smartio_queue_freeze(queue)		blk_mq_freeze_queue(queue)
#define smartio_queue_unfreeze(queue, flags)	blk_mq_unfreeze_queue(queue, flags)
#else
#define smartio_queue_freeze(queue)		(blk_mq_freeze_queue(queue), 0)
#define smartio_queue_unfreeze(queue, flags)	((void)(flags), blk_mq_unfreeze_queue(queue))
#endif

/* Fill in @limits as queue_limits_start_update() does, and freeze, in the kernel's lock order. */
#ifdef HAVE_FREEZE_LAST
#define smartio_queue_freeze_for_update(queue, limits) \
	(*(limits) = queue_limits_start_update(queue), smartio_queue_freeze(queue))
#else
#define smartio_queue_freeze_for_update(queue, limits) ({ \
	unsigned int __flags = smartio_queue_freeze(queue); \
	*(limits) = queue_limits_start_update(queue); \
	__flags; \
})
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
