// SPDX-License-Identifier: GPL-2.0
/* Binding. It matches nothing but a driver_override. */
#include <linux/interrupt.h>
#include <linux/module.h>

#include "card.h"

static unsigned int dma_bits = 52;
module_param(dma_bits, uint, 0644);
MODULE_PARM_DESC(dma_bits, "The DMA mask of the cards probed from now on");

static ssize_t works_store(struct device *dev, struct device_attribute *attr, const char *text,
			   size_t size)
{
	return engine_works(dev_get_drvdata(dev)) ?: size;
}
static DEVICE_ATTR_WO(works);

static struct attribute *card_attrs[] = {
	&dev_attr_answers.attr,
	&dev_attr_card_reset.attr,
	&dev_attr_memory.attr,
	&dev_attr_p2pdma.attr,
	&dev_attr_peer.attr,
	&dev_attr_reassign.attr,
	&dev_attr_works.attr,
	NULL
};
ATTRIBUTE_GROUPS(card);

static irqreturn_t card_interrupt(int irq, void *data)
{
	struct card *card = data;

	complete(&card->interrupted);
	return IRQ_HANDLED;
}

static int card_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct card *card = devm_kzalloc(&pdev->dev, sizeof(*card), GFP_KERNEL);
	int err;

	if (!card)
		return -ENOMEM;
	card->pdev = pdev;
	init_completion(&card->interrupted);
	pci_set_drvdata(pdev, card);

	err = pcim_enable_device(pdev) ?:
	      dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(dma_bits));
	if (err)
		return err;
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);
	pci_set_master(pdev);
	card->mailbox = dmam_alloc_coherent(&pdev->dev, PAGE_SIZE, &card->mailbox_device_addr,
					    GFP_KERNEL);
	if (!card->mailbox)
		return -ENOMEM;

	err = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSIX | PCI_IRQ_MSI);
	if (err < 0)
		return err;
	pci_save_state(pdev);
	return devm_request_irq(&pdev->dev, pci_irq_vector(pdev, 0), card_interrupt, 0,
				pci_name(pdev), card) ?: engine_open(card);
}

static void card_remove(struct pci_dev *pdev)
{
	struct card *card = pci_get_drvdata(pdev);

	peer_unmap(card);
	memory_unmap(card);
	engine_close(card);
}

/* It keeps its mappings through a recovery, as a GPU's driver does. */
static pci_ers_result_t card_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	return PCI_ERS_RESULT_NEED_RESET;
}

static pci_ers_result_t card_slot_reset(struct pci_dev *pdev)
{
	pci_set_master(pdev);
	return PCI_ERS_RESULT_RECOVERED;
}

static const struct pci_error_handlers card_error_handlers = {
	.error_detected = card_error_detected,
	.slot_reset = card_slot_reset,
};

static struct pci_driver card_driver = {
	.name = KBUILD_MODNAME,
	.probe = card_probe,
	.remove = card_remove,
	.err_handler = &card_error_handlers,
	.dev_groups = card_groups,
};
module_pci_driver(card_driver);

MODULE_DESCRIPTION("Test driver for the emulator's described cards");
MODULE_LICENSE("GPL");
