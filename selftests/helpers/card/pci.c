// SPDX-License-Identifier: GPL-2.0
/* What the drivers ask of the PCI core, and do to their BARs and their config space. */
#include <linux/iopoll.h>

#include "card.h"
#include "described-engine.h"

#define RESET_TIMEOUT_US	(10 * USEC_PER_SEC)

static int generation(enum pci_bus_speed speed)
{
	return speed - PCIE_SPEED_2_5GT + 1;
}

static int show_hierarchy(struct pci_dev *pdev, char *text, int at)
{
	struct pci_dev *host = pci_get_domain_bus_and_slot(pci_domain_nr(pdev->bus), 0, 0);
	struct pci_dev *port = pdev->bus->self;

	at += sysfs_emit_at(text, at, "host bridge %d\n",
			    host && host->class >> 8 == PCI_CLASS_BRIDGE_HOST);
	pci_dev_put(host);
	at += sysfs_emit_at(text, at, "root port %d\n", port && port == pcie_find_root_port(pdev));
	if (port)
		at += sysfs_emit_at(text, at, "port Gen%d x%d\n",
				    generation(pcie_get_speed_cap(port)),
				    pcie_get_width_cap(port));
	return at;
}

static int show_express(struct pci_dev *pdev, char *text, int at)
{
	u32 bandwidth, abilities;
	enum pcie_link_width width;
	enum pci_bus_speed speed;

	bandwidth = pcie_bandwidth_available(pdev, NULL, &speed, &width);
	pcie_capability_read_dword(pdev, PCI_EXP_DEVCAP2, &abilities);
	at += sysfs_emit_at(text, at, "card Gen%d x%d\n", generation(pcie_get_speed_cap(pdev)),
			    pcie_get_width_cap(pdev));
	at += sysfs_emit_at(text, at, "path Gen%d x%d %u\n", generation(speed), width, bandwidth);
	at += sysfs_emit_at(text, at, "payload %d\n", pcie_get_mps(pdev));
	pcie_set_readrq(pdev, 4096);
	at += sysfs_emit_at(text, at, "read request %d\n", pcie_get_readrq(pdev));
	at += sysfs_emit_at(text, at, "relaxed %d\n", pcie_relaxed_ordering_enabled(pdev));
	at += sysfs_emit_at(text, at, "10-bit tags %d\n", !!(abilities & BIT(17)));
	return at + sysfs_emit_at(text, at, "atomics %d\n",
				  !pci_enable_atomic_ops_to_root(pdev, PCI_EXP_DEVCAP2_ATOMIC_COMP32 |
								 PCI_EXP_DEVCAP2_ATOMIC_COMP64));
}

static int show_identity(struct pci_dev *pdev, char *text, int at)
{
	unsigned int size;
	u8 *vpd = pci_vpd_alloc(pdev, &size);
	int name = IS_ERR(vpd) ? -ENOENT : pci_vpd_find_id_string(vpd, size, &size);

	if (name >= 0)
		at += sysfs_emit_at(text, at, "vpd %.*s\n", size, vpd + name);
	if (!IS_ERR(vpd))
		kfree(vpd);
	return at + sysfs_emit_at(text, at, "dvsec %#x\nvsec %#x\n",
				  pci_find_dvsec_capability(pdev, pdev->vendor, 1),
				  pci_find_ext_capability(pdev, PCI_EXT_CAP_ID_VNDR));
}

static ssize_t answers_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct pci_dev *pdev = to_pci_dev(dev);
	int bar, at = show_hierarchy(pdev, text, 0);

	at = show_identity(pdev, text, show_express(pdev, text, at));
	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++)
		if (pci_resource_flags(pdev, bar) & IORESOURCE_MEM)
			at += sysfs_emit_at(text, at, "bar %d %#llx %#lx\n", bar,
					    pci_resource_len(pdev, bar), pci_resource_flags(pdev, bar) &
					    (IORESOURCE_MEM_64 | IORESOURCE_PREFETCH));
	return at;
}

struct device_attribute dev_attr_answers = __ATTR_RO(answers);

/* Takes "bus", for what amdgpu and i915 do, or "backwards" to assign them one by one. */
static ssize_t reassign_store(struct device *dev, struct device_attribute *attr, const char *text,
			      size_t size)
{
	struct card *card = dev_get_drvdata(dev);
	struct pci_dev *pdev = card->pdev;
	int bar, err = 0, bars = pci_select_bars(pdev, IORESOURCE_MEM);
	u16 command;

	engine_close(card);
	pci_read_config_word(pdev, PCI_COMMAND, &command);
	pci_write_config_word(pdev, PCI_COMMAND, command & ~PCI_COMMAND_MEMORY);
	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++)
		if (bars & BIT(bar))
			pci_release_resource(pdev, bar);

	for (bar = PCI_STD_NUM_BARS - 1; sysfs_streq(text, "backwards") && bar >= 0; bar--)
		if (bars & BIT(bar))
			err = err ?: pci_assign_resource(pdev, bar);
	pci_assign_unassigned_bus_resources(pdev->bus);
	pci_write_config_word(pdev, PCI_COMMAND, command);

	for (bar = 0; bar < PCI_STD_NUM_BARS; bar++)
		if (bars & BIT(bar) && !pdev->resource[bar].parent)
			err = -ENOSPC;
	return err ?: engine_open(card) ?: size;
}

struct device_attribute dev_attr_reassign = __ATTR_WO(reassign);

/* Takes "self", for mlx4's reset and amdgpu's mode 1, or "bus". Either must clear the engine. */
static ssize_t card_reset_store(struct device *dev, struct device_attribute *attr,
				const char *text, size_t size)
{
	struct card *card = dev_get_drvdata(dev);
	u64 source;
	int err;

	writeq(ENGINE_KEY, card->engine + ENGINE_SOURCE);
	if (sysfs_streq(text, "bus")) {
		err = pci_reset_bus(card->pdev);
	} else {
		pci_save_state(card->pdev);
		writeq(ENGINE_KEY, card->engine + ENGINE_RESET);
		err = readq_poll_timeout(card->engine + ENGINE_SOURCE, source, source != ENGINE_KEY,
					 0, RESET_TIMEOUT_US);
		pci_restore_state(card->pdev);
	}
	return err ?: readq(card->engine + ENGINE_SOURCE) ? -EIO : size;
}

struct device_attribute dev_attr_card_reset = __ATTR_WO(card_reset);
