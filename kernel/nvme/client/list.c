// SPDX-License-Identifier: GPL-2.0
/* What all else rests on: the list of clients, and references to them. */
#include <linux/slab.h>

#include "client/client.h"

DEFINE_MUTEX(clients_lock);
LIST_HEAD(clients);

static void client_free(struct kref *ref)
{
	struct client *client = container_of(ref, struct client, ref);

	kvfree(client->queues);
	kvfree(client);
}

/* Harmless on NULL. */
void client_put(struct client *client)
{
	if (client)
		kref_put(&client->ref, client_free);
}

/* Return a reference, and what the disk shows in @wire; or NULL if the disk has been removed. */
struct client *client_of_disk(struct gendisk *disk, struct wire_nvme_namespace *wire)
{
	struct namespace *ns;

	guard(mutex)(&disk->open_mutex);
	ns = disk->private_data;
	if (!ns)
		return NULL;

	guard(mutex)(&clients_lock);
	if (ns->told.incarnation != ns->wire.incarnation)
		return NULL;
	*wire = ns->wire;
	kref_get(&ns->client->ref);
	return ns->client;
}
