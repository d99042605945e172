// SPDX-License-Identifier: GPL-2.0
/*
 * The driver that holds functions for lending. Like vfio-pci it matches nothing
 * but a driver_override. Binding alone does nothing: an offer needs the whole
 * IOMMU group.
 */
#include <linux/module.h>
#include <linux/netdevice.h>
#include <linux/panic_notifier.h>
#include <linux/rculist.h>
#include <linux/reboot.h>

#include "loan/life.h"
#include "netlink.h"
#include "netlink_gen.h"
#include "offer/life.h"
#include "offer/state.h"

static int lender_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	if (pdev->hdr_type != PCI_HEADER_TYPE_NORMAL)
		return -EINVAL;

	pci_set_drvdata(pdev, LENDER_BOUND);
	return 0;
}

static struct pci_driver lender_driver = {
	.name = KBUILD_MODNAME,
	.probe = lender_probe,
	.remove = lender_offer_unbind,
	.shutdown = lender_offer_shutdown,
	.err_handler = &lender_error_handlers,
	.driver_managed_dma = true,
};

static int lender_panic(struct notifier_block *nb, unsigned long event, void *data)
{
	struct lender_function *function;
	struct lender_offer *offer;

	guard(rcu)();
	for_each_lent(offer)
		for_each_function(function, offer)
			pci_clear_master(function->pdev);
	return NOTIFY_DONE;
}

static struct notifier_block lender_panic_notifier = {
	.notifier_call = lender_panic,
};

static int __init lender_init(void)
{
	int err;

	lender_wq = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND, 0);
	if (!lender_wq)
		return -ENOMEM;

	lender_command_wq = alloc_workqueue("smartio_lend", WQ_UNBOUND, 0);
	if (!lender_command_wq) {
		err = -ENOMEM;
		goto err_wq;
	}

	lender_listen(lender_netlink_notify);
	err = pci_register_driver(&lender_driver);
	if (err)
		goto err_command_wq;

	err = register_netdevice_notifier(&lender_netdev_notifier);
	if (err)
		goto err_driver;

	err = lender_home_init();
	if (err)
		goto err_netdev;

	ntb_map_register(&lender_client);
	err = genl_register_family(&smartio_lend_nl_family);
	if (err)
		goto err_client;

	atomic_notifier_chain_register(&panic_notifier_list, &lender_panic_notifier);
	register_reboot_notifier(&lender_reboot_notifier);
	return 0;

err_client:
	ntb_map_unregister(&lender_client);
	lender_home_exit();
err_netdev:
	unregister_netdevice_notifier(&lender_netdev_notifier);
err_driver:
	pci_unregister_driver(&lender_driver);
err_command_wq:
	destroy_workqueue(lender_command_wq);
err_wq:
	destroy_workqueue(lender_wq);
	return err;
}
module_init(lender_init);

/* Each offer pins the module, so none is left. */
static void __exit lender_exit(void)
{
	unregister_reboot_notifier(&lender_reboot_notifier);
	atomic_notifier_chain_unregister(&panic_notifier_list, &lender_panic_notifier);
	genl_unregister_family(&smartio_lend_nl_family);
	lender_home_exit();
	destroy_workqueue(lender_command_wq);
	ntb_map_unregister(&lender_client);
	unregister_netdevice_notifier(&lender_netdev_notifier);
	pci_unregister_driver(&lender_driver);
	lender_watch_stop();
	destroy_workqueue(lender_wq);
}
module_exit(lender_exit);

MODULE_DESCRIPTION("Lend PCI devices to other hosts over NTBs");
MODULE_IMPORT_NS(SMARTIO_NS);
MODULE_LICENSE("GPL");
