// SPDX-License-Identifier: GPL-2.0
/*
 * An NTB can be reset under its driver: by the recovery from a PCIe error or, where it sits at
 * the far end of the cable, by any loss of the link. No NTB driver notices, so that is done here.
 */
#include <linux/slab.h>

#include "link/life.h"

struct reprobe {
	struct work_struct work;
	struct pci_dev *pdev;
};

static bool is_configured(struct pci_dev *pdev)
{
	u16 command;

	pci_read_config_word(pdev, PCI_COMMAND, &command);
	return !PCI_POSSIBLE_ERROR(command) && command & PCI_COMMAND_MEMORY;
}

/* Works in any context. */
bool ntb_map_ntb_works(struct ntb_map_link *link)
{
	return !test_bit(NTB_MAP_REPROBING, &link->flags) && is_configured(link->pdev) &&
	       (!link->chip->is_set_up || link->chip->is_set_up(link));
}

/* Any loss of the link leaves reads unanswered. As fatal errors, those would reset the NTB. */
static void spare_lost_reads(struct pci_dev *pdev)
{
	u16 aer = pci_find_ext_capability(pdev, PCI_EXT_CAP_ID_ERR);
	const u32 errors = PCI_ERR_UNC_COMP_TIME | PCI_ERR_UNC_UNSUP;
	u32 fatal;

	if (!aer || pci_read_config_dword(pdev, aer + PCI_ERR_UNCOR_SEVER, &fatal) ||
	    !(fatal & errors))
		return;
	pci_write_config_dword(pdev, aer + PCI_ERR_UNCOR_SEVER, fatal & ~errors);
	pci_info(pdev, "completion time-outs and unsupported requests are no longer fatal\n");
}

void ntb_map_ntb_prepare(struct ntb_map_link *link)
{
	struct pci_dev *pdev;

	if (!is_configured(link->pdev))
		return;
	for (pdev = link->pdev; pdev; pdev = pci_upstream_bridge(pdev))
		if (pci_find_host_bridge(pdev->bus)->native_aer)
			spare_lost_reads(pdev);
	pci_save_state(link->pdev);
}

/* A switch between the NTB and its root port is reset with it. */
static bool restore(struct pci_dev *pdev)
{
	struct pci_dev *port = pci_upstream_bridge(pdev);

	if (is_configured(pdev))
		return true;
	if ((port && !restore(port)) || !pci_device_is_present(pdev))
		return false;

	pci_restore_state(pdev);
	if (pci_reenable_device(pdev))
		return false;
	pci_set_master(pdev);
	pci_save_state(pdev);

	/* Error recovery leaves it frozen, since no NTB driver takes part in that. */
	cmpxchg((__force u32 *)&pdev->error_state, (__force u32)pci_channel_io_frozen,
		(__force u32)pci_channel_io_normal);
	return is_configured(pdev);
}

static void reprobe_work(struct work_struct *work)
{
	struct reprobe *reprobe = container_of(work, struct reprobe, work);
	int err = device_reprobe(&reprobe->pdev->dev);

	if (err)
		pci_err(reprobe->pdev, "its driver does not start over (error %d)\n", -err);
	pci_dev_put(reprobe->pdev);
	kfree(reprobe);
}

/*
 * For the link's worker, once the clients have fenced. Return whether the NTB works again.
 * As a rule only its driver's probe can set it up, and that replaces this link with another.
 */
bool ntb_map_ntb_revive(struct ntb_map_link *link)
{
	struct reprobe *reprobe __free(kfree) = kmalloc(sizeof(*reprobe), GFP_KERNEL);

	if (!reprobe || test_bit(NTB_MAP_REPROBING, &link->flags) || !restore(link->pdev))
		return false;
	if (link->chip->set_up) {
		link->chip->set_up(link);
		return ntb_map_ntb_works(link);
	}

	pci_warn(link->pdev, "the NTB has been reset; binding its driver again\n");
	set_bit(NTB_MAP_REPROBING, &link->flags);
	reprobe->pdev = pci_dev_get(link->pdev);
	INIT_WORK(&reprobe->work, reprobe_work);
	queue_work(ntb_map_wq, &no_free_ptr(reprobe)->work);
	return false;
}
