/* SPDX-License-Identifier: GPL-2.0 */
/* A client's disks, what programs can ask of them, and its life. */
#ifndef NVME_CLIENT_CLIENT_H
#define NVME_CLIENT_CLIENT_H

#include "client/queue.h"

/* list.c */
extern struct mutex clients_lock;
extern struct list_head clients;
void client_put(struct client *client);
DEFINE_FREE(client_put, struct client *, client_put(_T))
struct client *client_of_disk(struct gendisk *disk, struct wire_nvme_namespace *wire);

/* cpus.c */
void cpus_steer(struct client *client, unsigned int index);
int cpus_watch(void);
void cpus_unwatch(void);

/* forward.c */
int forward_execute(struct client *client, struct forwarded *command);
int forward_receive(struct client *client, u8 type, const void *body);
void forward_again(struct client *client);
void forward_fail(struct client *client);

/* passthrough.c */
struct nvme_passthru_cmd64;
void passthrough_fill(struct nvme_command *sqe, const struct nvme_passthru_cmd64 *cmd);
int passthrough_io(struct client *client, struct gendisk *disk,
		   const struct wire_nvme_namespace *wire, struct nvme_passthru_cmd64 *cmd);

/* ioctl.c */
int disk_ioctl(struct block_device *bdev, blk_mode_t mode, unsigned int request, unsigned long arg);
int control_add(struct client *client);
void control_remove(struct client *client);

/* reservation.c */
extern const struct pr_ops reservation_ops;

/* disk.c */
int disks_prepare(struct client *client);
int disk_add(struct namespace *ns, const struct wire_nvme_namespace *wire,
	     struct smartio_error *error);
int disk_update(struct namespace *ns, const struct wire_nvme_namespace *wire);
void disk_remove(struct namespace *ns, bool dead);

/* scan.c */
void scan_init(struct client *client);
int scan_receive(struct client *client, const struct wire_nvme_namespace *body);
int scan_start(struct client *client, struct smartio_error *error);
void scan_stop(struct client *client, bool dead);

/* client.c */
int client_receive(struct ntb_map_peer *peer, u8 type, const void *body);
extern const struct smartio_client_ops client_ops;

#endif /* NVME_CLIENT_CLIENT_H */
