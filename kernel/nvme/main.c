// SPDX-License-Identifier: GPL-2.0
/* Set-up of the module that shares NVMe drives. */
#include <linux/iova.h>
#include <linux/module.h>
#include <linux/panic_notifier.h>

#include "client/client.h"

static int share_receive(struct ntb_map_peer *peer, u8 type, const void *body,
			 struct smartio_error *error)
{
	if ((type >= WIRE_NVME_WELCOME && type <= WIRE_NVME_REVIEW) || type >= WIRE_NVME_DATA)
		return client_receive(peer, type, body);
	return manager_receive(peer, type, body, error);
}

static const struct ntb_map_client share_service = {
	.service = WIRE_SERVICE_NVME,
	.peer_cut = manager_peer_cut,
	.peer_down = manager_peer_down,
	.receive = share_receive,
};

static int share_panic(struct notifier_block *nb, unsigned long event, void *data)
{
	manager_panic();
	return NOTIFY_DONE;
}

static struct notifier_block share_panic_notifier = {
	.notifier_call = share_panic,
};

static int __init share_init(void)
{
	int err = iova_cache_get();

	if (err)
		return err;
	share_wq = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND, 0);
	if (!share_wq) {
		err = -ENOMEM;
		goto err_cache;
	}
	err = cpus_watch();
	if (err)
		goto err_queue;

	atomic_notifier_chain_register(&panic_notifier_list, &share_panic_notifier);
	ntb_map_register(&share_service);
	smartio_client_register(&client_ops);
	smartio_manager_register(&manager_ops);
	return 0;

err_queue:
	destroy_workqueue(share_wq);
err_cache:
	iova_cache_put();
	return err;
}
module_init(share_init);

/* Each shared drive, each loan and each open disk pins the module, so none is left. */
static void __exit share_exit(void)
{
	smartio_manager_register(NULL);
	smartio_client_register(NULL);
	ntb_map_unregister(&share_service);
	atomic_notifier_chain_unregister(&panic_notifier_list, &share_panic_notifier);
	cpus_unwatch();
	destroy_workqueue(share_wq);
	iova_cache_put();
}
module_exit(share_exit);

MODULE_DESCRIPTION("Share NVMe drives among hosts that are joined by NTBs");
MODULE_IMPORT_NS(SMARTIO_NS);
MODULE_LICENSE("GPL");
