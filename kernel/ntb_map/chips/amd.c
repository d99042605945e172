// SPDX-License-Identifier: GPL-2.0
/*
 * AMD's NTB. The link is up for one side when the other's driver has set its ready bit, which
 * that does only as it loads. But a loss of the link resets the secondary side, and the primary's
 * driver clears that bit too.
 */
#include "link/link.h"

#define REGS_SIZE		0x800
#define REG_CONTROL		0x200
#define  CONTROL_OPEN		GENMASK(21, 20)	/* as the driver sets it */
#define REG_SIDE		0x408
#define  SIDE_READY		BIT(1)
#define REG_DOORBELL_MASK	0x45c
#define  DOORBELL_OF_DRIVER	BIT(15)

static void __iomem *regs_of(struct ntb_map_link *link)
{
	return (void __force __iomem *)link->chip_data;
}

static bool amd_is_set_up(struct ntb_map_link *link)
{
	u32 side = readl(regs_of(link) + REG_SIDE);

	return !PCI_POSSIBLE_ERROR(side) && side & SIDE_READY;
}

static void amd_set_up(struct ntb_map_link *link)
{
	void __iomem *regs = regs_of(link);
	u32 side = readl(regs + REG_SIDE);

	if (PCI_POSSIBLE_ERROR(side))
		return;
	writel(readl(regs + REG_CONTROL) | CONTROL_OPEN, regs + REG_CONTROL);
	writew(U16_MAX & ~(NTB_MAP_DOORBELLS | DOORBELL_OF_DRIVER), regs + REG_DOORBELL_MASK);
	ntb_link_enable(link->ntb, NTB_SPEED_AUTO, NTB_WIDTH_AUTO);
	writel(side | SIDE_READY, regs + REG_SIDE);
}

static int amd_attach(struct ntb_map_link *link)
{
	link->chip_data = (void __force *)pci_iomap(link->pdev, 0, REGS_SIZE);
	return link->chip_data ? 0 : -ENOMEM;
}

static void amd_detach(struct ntb_map_link *link)
{
	pci_iounmap(link->pdev, regs_of(link));
}

const struct ntb_map_chip ntb_map_amd = {
	.repeats_link_up = true,	/* from a poll that lags by up to a second */
	.attach = amd_attach,
	.detach = amd_detach,
	.is_set_up = amd_is_set_up,
	.set_up = amd_set_up,
};
