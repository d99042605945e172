// SPDX-License-Identifier: GPL-2.0
/* Set-up of the module that hot-adds other hosts' PCI devices. */
#include <linux/module.h>

#include "iommu/iommu.h"
#include "loan/life.h"
#include "netlink.h"
#include "netlink_gen.h"
#include "pci/pci.h"

static void destroy_workqueues(void)
{
	if (borrower_command_wq)
		destroy_workqueue(borrower_command_wq);
	if (borrower_urgent_wq)
		destroy_workqueue(borrower_urgent_wq);
	if (borrower_wq)
		destroy_workqueue(borrower_wq);
}

static int __init borrower_init(void)
{
	int err = -ENOMEM;

	borrower_wq = alloc_workqueue("smartio_loan", WQ_UNBOUND, 0);
	borrower_urgent_wq = alloc_workqueue("smartio_fence", WQ_UNBOUND | WQ_HIGHPRI, 0);
	borrower_command_wq = alloc_workqueue("smartio_borrow", WQ_UNBOUND, 0);
	if (!borrower_wq || !borrower_urgent_wq || !borrower_command_wq)
		goto err_workqueues;

	catalog_listen(borrower_notify);
	err = shadow_disks_init() ?: shadow_iommu_init();
	if (err)
		goto err_workqueues;

	err = shadow_bus_init();
	if (err)
		goto err_iommu;

	err = lease_init();
	if (err)
		goto err_bus;

	/* Before the client, whose first messages cause events. */
	err = genl_register_family(&smartio_borrow_nl_family);
	if (err)
		goto err_lease;

	ntb_map_register(&borrower_client);
	return 0;

err_lease:
	lease_exit();
err_bus:
	shadow_bus_exit();
err_iommu:
	shadow_iommu_exit();
err_workqueues:
	destroy_workqueues();
	return err;
}
module_init(borrower_init);

/* Each loan and lease pins the module, so none is left. */
static void __exit borrower_exit(void)
{
	ntb_map_unregister(&borrower_client);
	catalog_exit();
	genl_unregister_family(&smartio_borrow_nl_family);
	lease_exit();
	chunks_exit();
	destroy_workqueues();
	shadow_bus_exit();
	shadow_iommu_exit();
}
module_exit(borrower_exit);

MODULE_DESCRIPTION("Borrow PCI devices from other hosts over NTBs");
MODULE_IMPORT_NS(SMARTIO_NS);
MODULE_LICENSE("GPL");
