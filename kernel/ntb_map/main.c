// SPDX-License-Identifier: GPL-2.0
/* The NTB client that turns each chosen NTB into a link. */
#include <linux/module.h>
#include <linux/panic_notifier.h>
#include <linux/random.h>
#include <linux/rculist.h>

#include "link/life.h"
#include "link/node.h"
#include "netlink.h"
#include "netlink_gen.h"
#include "trial/trial.h"
#include "window/window.h"

static void detach_chip(struct ntb_map_link *link)
{
	if (link->chip->detach)
		link->chip->detach(link);
}

static int ntb_map_probe(struct ntb_client *client, struct ntb_dev *ntb)
{
	const char *shortcoming = ntb_map_shortcoming(ntb);
	struct ntb_map_link *link;
	int err;

	if (ntb->pdev && !ntb_map_ntb_is_chosen(ntb->pdev))
		return -ENODEV;
	if (shortcoming) {
		dev_err(&ntb->dev, "cannot use this NTB: %s\n", shortcoming);
		return -ENODEV;
	}

	link = ntb_map_link_create(ntb);
	if (!link)
		return -ENOMEM;

	ntb_map_ntb_prepare(link);
	err = ntb_map_trial_init(link) ?: link->chip->attach ? link->chip->attach(link) : 0;
	if (err)
		goto err_put;

	err = ntb_map_windows_init(link);
	if (err)
		goto err_detach;

	ntb_map_apertures_init(link);
	dev_set_drvdata(&ntb->dev, link);
	ntb_map_links_add(link);
	err = ntb_map_link_start(link);
	if (err)
		goto err_del;
	return 0;

err_del:
	ntb_map_links_del(link);
	ntb_map_apertures_exit(link);
	ntb_map_windows_exit(link);
err_detach:
	detach_chip(link);
err_put:
	ntb_map_link_put(link);
	return err;
}

static void ntb_map_remove(struct ntb_client *client, struct ntb_dev *ntb)
{
	struct ntb_map_link *link = dev_get_drvdata(&ntb->dev);

	ntb_map_link_stop(link);
	ntb_map_links_del(link);
	ntb_map_peer_import_del(link, NULL);
	ntb_map_node_leave(link);
	ntb_map_imports_wait(link);
	ntb_map_apertures_exit(link);
	ntb_map_windows_exit(link);
	detach_chip(link);
	ntb_map_link_put(link);
}

/*
 * The next kernel must not find a window open. Shadow devices were added after
 * the NTB, so their drivers have already shut them down.
 */
static void ntb_map_shutdown(struct device *dev)
{
	ntb_map_link_stop(dev_get_drvdata(dev));
}

/* Closing a window may sleep, but without bus mastering nothing comes in. */
static int ntb_map_panic(struct notifier_block *nb, unsigned long event, void *data)
{
	struct ntb_map_link *link;

	guard(rcu)();
	list_for_each_entry_rcu(link, &ntb_map_links, node) {
		if (atomic64_xchg(&link->epoch, 0))
			ntb_map_handshake_withdraw(link);
		pci_clear_master(link->pdev);
	}
	return NOTIFY_DONE;
}

static struct notifier_block ntb_map_panic_notifier = {
	.notifier_call = ntb_map_panic,
};

static struct ntb_client ntb_map_ntb_client = {
	.ops = {
		.probe = ntb_map_probe,
		.remove = ntb_map_remove,
	},
};

static int __init ntb_map_init(void)
{
	int err;

	ntb_map_settings_init();
	ntb_map_boot_id = get_random_u64();

	ntb_map_wq = alloc_workqueue("ntb_map", WQ_UNBOUND | WQ_HIGHPRI, 0);
	if (!ntb_map_wq)
		return -ENOMEM;

	err = genl_register_family(&ntb_map_nl_family);
	if (err)
		goto err_wq;

	ntb_map_listen(ntb_map_netlink_notify);
	ntb_map_register(&ntb_map_trial_client);
	err = ntb_register_client(&ntb_map_ntb_client);
	if (err)
		goto err_family;

	/* Registration clears the driver structure. */
	ntb_map_ntb_client.drv.shutdown = ntb_map_shutdown;
	atomic_notifier_chain_register(&panic_notifier_list, &ntb_map_panic_notifier);
	register_pm_notifier(&ntb_map_sleep_notifier);
	return 0;

err_family:
	genl_unregister_family(&ntb_map_nl_family);
err_wq:
	destroy_workqueue(ntb_map_wq);
	return err;
}
module_init(ntb_map_init);

static void __exit ntb_map_exit(void)
{
	unregister_pm_notifier(&ntb_map_sleep_notifier);
	atomic_notifier_chain_unregister(&panic_notifier_list, &ntb_map_panic_notifier);
	ntb_unregister_client(&ntb_map_ntb_client);
	genl_unregister_family(&ntb_map_nl_family);
	destroy_workqueue(ntb_map_wq);
}
module_exit(ntb_map_exit);

MODULE_DESCRIPTION("Links, windows and control channels over NTBs");
MODULE_LICENSE("GPL");
