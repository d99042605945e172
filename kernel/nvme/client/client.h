/* SPDX-License-Identifier: GPL-2.0 */
/* A client's disks and its life. */
#ifndef NVME_CLIENT_CLIENT_H
#define NVME_CLIENT_CLIENT_H

#include "client/queue.h"

/* disk.c */
int disks_prepare(struct client *client);
void disks_steer(struct client *client, unsigned int index, int irq);
int disks_add(struct client *client, struct smartio_error *error);
void disk_relink(struct namespace *ns);
void disks_remove(struct client *client, bool dead);

/* client.c */
int client_receive(struct ntb_map_peer *peer, u8 type, const void *body);
extern const struct smartio_client_ops client_ops;

#endif /* NVME_CLIENT_CLIENT_H */
