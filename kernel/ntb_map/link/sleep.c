// SPDX-License-Identifier: GPL-2.0
/*
 * System sleep. It cuts the power of drives that hold a borrower's writes in their caches,
 * and the IOMMU forgets what a borrowed device may reach. So it is refused during a loan.
 */
#include "link/life.h"

bool ntb_map_sleeping;

static bool refuses(struct ntb_map_link *link)
{
	guard(mutex)(&ntb_map_nodes_lock);
	if (!link->known || !atomic_read(&link->known->loans))
		return false;
	pci_err(link->pdev, "this host cannot sleep while it has loans with %s; return them first\n",
		link->known->name);
	return true;
}

/* Awake again, each link starts from closed windows, whatever its NTB has kept. */
static int sleep_notify(struct notifier_block *nb, unsigned long event, void *unused)
{
	bool begins = event == PM_SUSPEND_PREPARE || event == PM_HIBERNATION_PREPARE ||
		      event == PM_RESTORE_PREPARE;
	struct ntb_map_link *link;

	guard(rwsem_write)(&ntb_map_sem);
	list_for_each_entry(link, &ntb_map_links, node)
		if (begins && refuses(link))
			return notifier_from_errno(-EBUSY);

	WRITE_ONCE(ntb_map_sleeping, begins);
	list_for_each_entry(link, &ntb_map_links, node) {
		ntb_map_link_fail(link, ntb_map_epoch(link), SMARTIO_REASON_SLEEPING);
		timer_reduce(&link->timer, jiffies);
	}
	return NOTIFY_OK;
}

struct notifier_block ntb_map_sleep_notifier = {
	.notifier_call = sleep_notify,
};
