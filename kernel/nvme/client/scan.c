// SPDX-License-Identifier: GPL-2.0
/*
 * Keeping a client's disks in step with the namespaces. A message only records what the manager
 * has said, and stops the requests that no longer fit. A worker does all that waits for I/O.
 */
#include <linux/sort.h>
#include <linux/t10-pi.h>

#include "client/client.h"

static_assert(WIRE_NVME_NAMESPACES_MAX <= SMARTIO_DISKS_MAX);

static bool is_sound(const struct wire_nvme_namespace *body)
{
	if (body->slot >= WIRE_NVME_NAMESPACES_MAX)
		return false;
	if (!body->id)
		return !body->incarnation && !body->wwid[0];
	if (body->pi_type && (body->pi_type > NVME_NS_DPS_PI_TYPE3 ||
			      body->pi_size > le16_to_cpu(body->metadata_size) ||
			      (body->pi_size != sizeof(struct t10_pi_tuple) &&
			       body->pi_size != sizeof(struct crc64_pi_tuple))))
		return false;
	return body->incarnation && le32_to_cpu(body->id) != NVME_NSID_ALL &&
	       body->block_shift >= SECTOR_SHIFT &&
	       body->block_shift <= ilog2(WIRE_NVME_PAGE_SIZE) &&
	       le64_to_cpu(body->blocks) <= S64_MAX >> body->block_shift &&
	       le32_to_cpu(body->max_zeroes_blocks) <= U16_MAX + 1 &&
	       body->access <= WIRE_NVME_ACCESS_WRITE;
}

static void ask_for_scan(struct client *client)
{
	lockdep_assert_held(&clients_lock);
	if (client->scanning)
		queue_work(share_wq, &client->scan_work);
}

/* Another manager's drive may have the same. Then neither gets a link by it. */
static void compare_wwid(struct namespace *ns)
{
	struct namespace *rival;
	struct client *other;

	list_for_each_entry(other, &clients, node) {
		for_each_namespace(rival, other) {
			if (other == ns->client || other->state >= CLIENT_LEAVING ||
			    !wwids_clash(&ns->client->welcome, &ns->told, &other->welcome,
					 &rival->told))
				continue;
			client_log(warn, ns->client, "namespace %u has the WWID of one of snvme%d; ignoring both",
				   le32_to_cpu(ns->told.id), other->instance);
			WRITE_ONCE(ns->ambiguous, true);
			WRITE_ONCE(rival->ambiguous, true);
			ask_for_scan(other);
		}
	}
}

int scan_receive(struct client *client, const struct wire_nvme_namespace *body)
{
	struct namespace *ns;
	bool is_new;

	lockdep_assert_held(&clients_lock);
	if (!is_sound(body))
		return -EPROTO;
	ns = &client->namespaces[body->slot];
	is_new = body->incarnation != ns->told.incarnation;

	ns->told = *body;
	if (client->read_only)
		ns->told.flags |= WIRE_NVME_READ_ONLY;
	WRITE_ONCE(ns->outdated, !formats_match(&ns->wire, body));
	WRITE_ONCE(ns->access, body->access);
	WRITE_ONCE(ns->ambiguous, body->flags & WIRE_NVME_AMBIGUOUS || (ns->ambiguous && !is_new));
	if (is_new)
		compare_wwid(ns);
	ask_for_scan(client);
	return 0;
}

static struct wire_nvme_namespace told_of(struct namespace *ns)
{
	guard(mutex)(&clients_lock);
	return ns->told;
}

static int by_id(const void *a, const void *b)
{
	u32 first = le32_to_cpu((*(struct namespace * const *)a)->wire.id);
	u32 second = le32_to_cpu((*(struct namespace * const *)b)->wire.id);

	return (first > second) - (first < second);
}

static void list_disks(struct client *client)
{
	struct namespace *ns, *shown[WIRE_NVME_NAMESPACES_MAX];
	const char *names[WIRE_NVME_NAMESPACES_MAX];
	unsigned int i, count = 0;

	for_each_namespace(ns, client)
		if (ns->disk)
			shown[count++] = ns;
	sort(shown, count, sizeof(*shown), by_id, NULL);
	for (i = 0; i < count; i++)
		names[i] = shown[i]->disk->disk_name;
	smartio_shared_list_disks(client->loan, names, count);
}

/* A slot that the scan has yet to reach may still have a disk of that name. */
static bool id_is_taken(struct client *client, __le32 id)
{
	struct namespace *ns;

	for_each_namespace(ns, client)
		if (ns->disk && ns->wire.id == id)
			return true;
	return false;
}

static int follow(struct namespace *ns, struct smartio_error *error)
{
	struct wire_nvme_namespace told = told_of(ns);
	bool ambiguous = READ_ONCE(ns->ambiguous);
	bool renamed = ambiguous != ns->shown_ambiguous;

	ns->shown_ambiguous = ambiguous;
	if (!ns->disk)
		return told.id && !id_is_taken(ns->client, told.id) ?
		       disk_add(ns, &told, error) : 0;

	/* That alone is nothing to tell udev. */
	told.access = ns->wire.access;
	if (!is_same_namespace(&told, &ns->wire) ||
	    (!renamed && !memcmp(&told, &ns->wire, sizeof(told))))
		return 0;
	return disk_update(ns, &told);
}

/* What changes meanwhile asks for another scan. Return the first failure. */
static int scan(struct client *client, struct smartio_error *error)
{
	struct wire_nvme_namespace told;
	struct smartio_error ignored;
	struct namespace *ns;
	int err = 0, ret;

	for_each_namespace(ns, client) {
		told = told_of(ns);
		if (ns->disk && !is_same_namespace(&told, &ns->wire))
			disk_remove(ns, true);
	}
	for_each_namespace(ns, client) {
		ret = follow(ns, err ? &ignored : error);
		err = err ?: ret;
	}
	list_disks(client);
	return err;
}

static void scan_work(struct work_struct *work)
{
	struct client *client = container_of(work, struct client, scan_work);
	struct smartio_error error = {};
	int err = scan(client, &error);

	if (err)
		client_log(err, client, "cannot show a namespace: %s", smartio_why(&error, err));
}

void scan_init(struct client *client)
{
	struct namespace *ns;

	INIT_WORK(&client->scan_work, scan_work);
	for_each_namespace(ns, client) {
		ns->client = client;
		INIT_LIST_HEAD(&ns->locks);
	}
}

/* Make the first disks, and follow the manager from then on. */
int scan_start(struct client *client, struct smartio_error *error)
{
	int err = scan(client, error);

	guard(mutex)(&clients_lock);
	client->scanning = !err;
	ask_for_scan(client);
	return err;
}

/* Remove all disks. Unless the drive is @dead, what is cached gets written. */
void scan_stop(struct client *client, bool dead)
{
	struct namespace *ns;

	scoped_guard(mutex, &clients_lock)
		client->scanning = false;
	cancel_work_sync(&client->scan_work);
	for_each_namespace(ns, client)
		if (ns->disk)
			disk_remove(ns, dead);
	if (client->tag_set.ops)
		blk_mq_free_tag_set(&client->tag_set);
}
