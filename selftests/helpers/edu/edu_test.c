// SPDX-License-Identifier: GPL-2.0
/*
 * A driver for QEMU's "edu" device, which has none in Linux. It knows nothing of
 * lending. Tests write to its sysfs files to make the device do DMA, well or
 * badly; a write fails if the outcome is not the one that the file's name says.
 */
#include <linux/dma-mapping.h>
#include <linux/interrupt.h>
#include <linux/iopoll.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/random.h>

#define EDU_IRQ_STATUS		0x24
#define EDU_IRQ_RAISE		0x60
#define EDU_IRQ_ACK		0x64
#define EDU_DMA_SOURCE		0x80
#define EDU_DMA_DESTINATION	0x88
#define EDU_DMA_COUNT		0x90
#define EDU_DMA_COMMAND		0x98
#define EDU_DMA_RUN		BIT(0)
#define EDU_DMA_TO_HOST		BIT(1)
#define EDU_BUFFER		0x40000

#define BYTES			64
#define TIMEOUT_US		(10 * USEC_PER_SEC)

static bool msi = true;
module_param(msi, bool, 0644);
MODULE_PARM_DESC(msi, "Use MSI, not INTx, for the devices probed from now on");

static unsigned int dma_bits = 28;
module_param(dma_bits, uint, 0644);
MODULE_PARM_DESC(dma_bits, "The DMA mask of the devices probed from now on");

static unsigned int peer_size = SZ_4K;
module_param(peer_size, uint, 0644);
MODULE_PARM_DESC(peer_size, "How much of a peer's BAR is mapped; change it only while none is");

static DECLARE_WAIT_QUEUE_HEAD(released);
static bool hold;

static int set_hold(const char *value, const struct kernel_param *kp)
{
	int err = param_set_bool(value, kp);

	wake_up_all(&released);
	return err;
}

static const struct kernel_param_ops hold_ops = { .set = set_hold, .get = param_get_bool };
module_param_cb(hold, &hold_ops, &hold, 0644);
MODULE_PARM_DESC(hold, "Do not let go of a device while this is set");

struct edu {
	struct pci_dev *pdev;
	void __iomem *regs;
	struct completion interrupted;
	u8 *page;			/* stays mapped, as a target for others */
	dma_addr_t page_device_addr;
	struct pci_dev *peer;		/* the start of whose BAR 0 is mapped */
	dma_addr_t peer_device_addr;
};

static irqreturn_t edu_interrupt(int irq, void *data)
{
	struct edu *edu = data;
	u32 status = readl(edu->regs + EDU_IRQ_STATUS);

	if (!status || PCI_POSSIBLE_ERROR(status))
		return IRQ_NONE;
	writel(status, edu->regs + EDU_IRQ_ACK);
	complete(&edu->interrupted);
	return IRQ_HANDLED;
}

static int transfer(struct edu *edu, u64 device_addr, bool to_host)
{
	u32 command;

	writeq(to_host ? EDU_BUFFER : device_addr, edu->regs + EDU_DMA_SOURCE);
	writeq(to_host ? device_addr : EDU_BUFFER, edu->regs + EDU_DMA_DESTINATION);
	writeq(BYTES, edu->regs + EDU_DMA_COUNT);
	writel(EDU_DMA_RUN | (to_host ? EDU_DMA_TO_HOST : 0), edu->regs + EDU_DMA_COMMAND);
	return readl_poll_timeout(edu->regs + EDU_DMA_COMMAND, command, !(command & EDU_DMA_RUN),
				  10 * USEC_PER_MSEC, TIMEOUT_US);
}

/*
 * Have the device copy random bytes from one half of a new mapping to the other.
 * With @again, unmap it and see that a second copy does not arrive.
 */
static int copy(struct edu *edu, bool again)
{
	u8 *buffer = kzalloc(PAGE_SIZE, GFP_KERNEL);
	struct device *dev = &edu->pdev->dev;
	dma_addr_t device_addr;
	int err;

	if (!buffer)
		return -ENOMEM;
	get_random_bytes(buffer, BYTES);
	device_addr = dma_map_single(dev, buffer, PAGE_SIZE, DMA_BIDIRECTIONAL);
	if (dma_mapping_error(dev, device_addr)) {
		kfree(buffer);
		return -ENOSPC;
	}

	err = transfer(edu, device_addr, false) ?: transfer(edu, device_addr + BYTES, true);
	dma_unmap_single(dev, device_addr, PAGE_SIZE, DMA_BIDIRECTIONAL);
	if (!err && memcmp(buffer, buffer + BYTES, BYTES))
		err = -EILSEQ;

	if (!err && again) {
		memset(buffer, 0, PAGE_SIZE);
		err = transfer(edu, device_addr + BYTES, true);
		if (!err && memchr_inv(buffer, 0, PAGE_SIZE))
			err = -EFAULT;
	}
	kfree(buffer);
	return err;
}

static ssize_t copies_store(struct device *dev, struct device_attribute *attr,
			    const char *text, size_t size)
{
	return copy(dev_get_drvdata(dev), false) ?: size;
}
static DEVICE_ATTR_WO(copies);

static ssize_t stops_at_unmap_store(struct device *dev, struct device_attribute *attr,
				    const char *text, size_t size)
{
	return copy(dev_get_drvdata(dev), true) ?: size;
}
static DEVICE_ATTR_WO(stops_at_unmap);

/* Takes a count; each interrupt is awaited before the next is raised. */
static ssize_t interrupts_store(struct device *dev, struct device_attribute *attr,
				const char *text, size_t size)
{
	struct edu *edu = dev_get_drvdata(dev);
	unsigned int count;

	if (kstrtouint(text, 0, &count))
		return -EINVAL;
	while (count--) {
		reinit_completion(&edu->interrupted);
		writel(1, edu->regs + EDU_IRQ_RAISE);
		if (!wait_for_completion_timeout(&edu->interrupted, usecs_to_jiffies(TIMEOUT_US)))
			return -ETIMEDOUT;
	}
	return size;
}
static DEVICE_ATTR_WO(interrupts);

/* Takes "read ADDRESS" or "write ADDRESS", between there and the device's buffer. */
static ssize_t dma_store(struct device *dev, struct device_attribute *attr,
			 const char *text, size_t size)
{
	u64 device_addr;
	char verb[6];

	if (sscanf(text, "%5s %lli", verb, &device_addr) != 2)
		return -EINVAL;
	return transfer(dev_get_drvdata(dev), device_addr, !strcmp(verb, "write")) ?: size;
}
static DEVICE_ATTR_WO(dma);

/* Shows the page's device address, physical address and text. */
static ssize_t page_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct edu *edu = dev_get_drvdata(dev);

	return sysfs_emit(text, "%#llx %#llx %.*s\n", edu->page_device_addr,
			  virt_to_phys(edu->page), BYTES, edu->page);
}

static ssize_t page_store(struct device *dev, struct device_attribute *attr,
			  const char *text, size_t size)
{
	struct edu *edu = dev_get_drvdata(dev);

	memcpy_and_pad(edu->page, BYTES, text, strcspn(text, "\n"), 0);
	return size;
}
static DEVICE_ATTR_RW(page);

static void edu_unmap_peer(struct edu *edu)
{
	if (edu->peer)
		dma_unmap_resource(&edu->pdev->dev, edu->peer_device_addr, peer_size,
				   DMA_BIDIRECTIONAL, 0);
	pci_dev_put(edu->peer);
	edu->peer = NULL;
}

static ssize_t peer_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct edu *edu = dev_get_drvdata(dev);

	return sysfs_emit(text, "%#llx\n", edu->peer_device_addr);
}

/* Takes a PCI address, or "none". It maps under a spinlock, as the DMA API allows. */
static ssize_t peer_store(struct device *dev, struct device_attribute *attr,
			  const char *text, size_t size)
{
	struct edu *edu = dev_get_drvdata(dev);
	unsigned int domain, bus, slot, function;
	static DEFINE_SPINLOCK(lock);
	struct pci_dev *peer;

	edu_unmap_peer(edu);
	if (sscanf(text, "%x:%x:%x.%x", &domain, &bus, &slot, &function) != 4)
		return size;
	peer = pci_get_domain_bus_and_slot(domain, bus, PCI_DEVFN(slot, function));
	if (!peer)
		return -ENODEV;

	scoped_guard(spinlock_irqsave, &lock)
		edu->peer_device_addr = dma_map_resource(dev, pci_resource_start(peer, 0),
							 peer_size, DMA_BIDIRECTIONAL, 0);
	if (dma_mapping_error(dev, edu->peer_device_addr)) {
		pci_dev_put(peer);
		return -EHOSTUNREACH;
	}
	edu->peer = peer;
	return size;
}
static DEVICE_ATTR_RW(peer);

static struct attribute *edu_attrs[] = {
	&dev_attr_peer.attr,
	&dev_attr_copies.attr,
	&dev_attr_stops_at_unmap.attr,
	&dev_attr_interrupts.attr,
	&dev_attr_dma.attr,
	&dev_attr_page.attr,
	NULL
};
ATTRIBUTE_GROUPS(edu);

static void edu_unmap_page(void *data)
{
	struct edu *edu = data;

	dma_unmap_single(&edu->pdev->dev, edu->page_device_addr, PAGE_SIZE, DMA_BIDIRECTIONAL);
}

static int edu_map_page(struct edu *edu)
{
	struct device *dev = &edu->pdev->dev;

	edu->page = (u8 *)devm_get_free_pages(dev, GFP_KERNEL | __GFP_ZERO, 0);
	if (!edu->page)
		return -ENOMEM;
	edu->page_device_addr = dma_map_single(dev, edu->page, PAGE_SIZE, DMA_BIDIRECTIONAL);
	if (dma_mapping_error(dev, edu->page_device_addr))
		return -ENOMEM;
	return devm_add_action_or_reset(dev, edu_unmap_page, edu);
}

static int edu_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct edu *edu = devm_kzalloc(&pdev->dev, sizeof(*edu), GFP_KERNEL);
	int err;

	if (!edu)
		return -ENOMEM;
	edu->pdev = pdev;
	init_completion(&edu->interrupted);
	pci_set_drvdata(pdev, edu);

	err = pcim_enable_device(pdev) ?: pcim_iomap_regions(pdev, BIT(0), KBUILD_MODNAME) ?:
	      dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(dma_bits)) ?: edu_map_page(edu);
	if (err)
		return err;
	edu->regs = pcim_iomap_table(pdev)[0];
	pci_set_master(pdev);

	err = pci_alloc_irq_vectors(pdev, 1, 1, msi ? PCI_IRQ_MSI : PCI_IRQ_INTX);
	if (err < 0)
		return err;
	return devm_request_irq(&pdev->dev, pci_irq_vector(pdev, 0), edu_interrupt, IRQF_SHARED,
				pci_name(pdev), edu);
}

static void edu_remove(struct pci_dev *pdev)
{
	wait_event_idle(released, !READ_ONCE(hold));
	edu_unmap_peer(pci_get_drvdata(pdev));
}

static const struct pci_device_id edu_ids[] = {
	{ PCI_DEVICE(0x1234, 0x11e8) },
	{ }
};

static struct pci_driver edu_driver = {
	.name = KBUILD_MODNAME,
	.id_table = edu_ids,
	.probe = edu_probe,
	.remove = edu_remove,
	.dev_groups = edu_groups,
};
module_pci_driver(edu_driver);

MODULE_DESCRIPTION("Test driver for QEMU's edu device");
MODULE_LICENSE("GPL");
