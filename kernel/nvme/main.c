// SPDX-License-Identifier: GPL-2.0
/* Set-up of the module that shares NVMe drives, and the way between its two halves. */
#include <linux/iova.h>
#include <linux/module.h>
#include <linux/panic_notifier.h>

#include "share.h"

struct workqueue_struct *share_wq;

static int share_receive(struct ntb_map_peer *peer, u8 type, const void *body,
			 struct smartio_error *error)
{
	switch (type) {
	case WIRE_NVME_JOIN:
		return manager_join(peer, body, NULL, error);
	case WIRE_NVME_QUEUE ... WIRE_NVME_LEAVE:
		return manager_receive(peer, type, body);
	case WIRE_NVME_WELCOME ... WIRE_NVME_REVIEW:
		return client_receive(peer, type, body);
	case WIRE_NVME_CLAIM:
		return manager_claim(peer, body, error);
	case WIRE_NVME_REVIEWED:
		return manager_reviewed(peer, body);
	default:
		return -EOPNOTSUPP;
	}
}

/* With a NULL @peer the message is handled before this returns. */
void share_send(struct ntb_map_peer *peer, u8 type, const void *body, size_t size)
{
	struct smartio_error error;

	if (peer)
		ntb_map_send(peer, WIRE_SERVICE_NVME, type, body, size);
	else
		WARN_ON(share_receive(NULL, type, body, &error) == -EPROTO);
}

void share_tell(struct ntb_map_peer *peer, u8 type, u64 seat)
{
	struct wire_nvme_seat body = { .seat = cpu_to_le64(seat) };

	share_send(peer, type, &body, sizeof(body));
}

/* The clients first, since they need not wait for a drive. */
static void share_peer_down(struct ntb_map_peer *peer)
{
	client_peer_down(peer);
	manager_peer_down(peer);
}

static const struct ntb_map_client share_service = {
	.service = WIRE_SERVICE_NVME,
	.peer_down = share_peer_down,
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
		iova_cache_put();
		return -ENOMEM;
	}

	atomic_notifier_chain_register(&panic_notifier_list, &share_panic_notifier);
	ntb_map_register(&share_service);
	smartio_client_register(&client_ops);
	smartio_manager_register(&manager_ops);
	return 0;
}
module_init(share_init);

/* Each shared drive, each seat and each open disk pins the module, so none is left. */
static void __exit share_exit(void)
{
	smartio_manager_register(NULL);
	smartio_client_register(NULL);
	ntb_map_unregister(&share_service);
	atomic_notifier_chain_unregister(&panic_notifier_list, &share_panic_notifier);
	destroy_workqueue(share_wq);
	iova_cache_put();
}
module_exit(share_exit);

MODULE_DESCRIPTION("Share NVMe drives among hosts that are joined by NTBs");
MODULE_LICENSE("GPL");
