// SPDX-License-Identifier: GPL-2.0
/*
 * Hand messages to this node's handlers as if a peer had sent them. Over the link,
 * the first wrong one would drop the peer, and a fuzzer would get no further.
 *
 * Write each struct wire_message to debugfs's wire_feed. Reading that says how many
 * kinds of loan exist, and how often each type was accepted, refused, found wrong,
 * and about nothing that exists.
 */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <smartio/loan.h>

#include "window/window.h"

#define TYPES		32
#define MAILBOX		0		/* as a type: the body is a question's two words */

/* Words that stand for what only this kernel knows */
#define RIGHT_LOAN	0x4c4956454c495600	/* shared, for the NVMe service, or else not */
#define WRONG_LOAN	(RIGHT_LOAN + 1)	/* of the other kind */
#define PEERS_BOOT_ID	(RIGHT_LOAN + 2)

static char *node;
module_param(node, charp, 0400);
MODULE_PARM_DESC(node, "The peer");

static unsigned long symbols[4];
module_param_array(symbols, ulong, NULL, 0400);
MODULE_PARM_DESC(symbols, "Where ntb_map has its sem, clients, peer_import_add and peer_import_del");

enum outcome { ACCEPTED, REFUSED, WRONG, UNKNOWN, OUTCOMES };

static unsigned int counts[WIRE_SERVICE_COUNT][TYPES][OUTCOMES];
static struct dentry *entry;

/* The oldest of that kind, or zero. */
static u64 find_loan(struct ntb_map_peer *peer, bool shared)
{
	struct smartio_loan *loan;
	unsigned int end;

	guard(rcu)();
	for (end = 0; end < WIRE_SERVICE_COUNT; end++)
		list_for_each_entry_rcu(loan, &peer->session->loans[end], session_node)
			if (loan->shared == shared)
				return loan->id;
	return 0;
}

static void fill_in(struct ntb_map_peer *peer, __le64 *word, bool shared)
{
	u64 value = le64_to_cpu(*word);

	if (value == RIGHT_LOAN || value == WRONG_LOAN)
		*word = cpu_to_le64(find_loan(peer, shared == (value == RIGHT_LOAN)));
	else if (value == PEERS_BOOT_ID)
		*word = cpu_to_le64(peer->session->boot_id);
}

static int deliver(struct ntb_map_peer *peer, struct wire_message *message)
{
	const struct ntb_map_client **clients = (void *)symbols[1];
	const struct ntb_map_client *client = clients[message->service];
	struct smartio_error error = {};
	__le64 *words = (void *)message->body;
	typeof(ntb_map_peer_import_add) *change;
	int err, i;

	if (message->service == WIRE_SERVICE_LINK) {
		change = (void *)symbols[message->type == WIRE_LINK_IMPORT ? 2 : 3];
		return change(ntb_map_private(peer)->link, (void *)words);
	}

	for (i = 0; i < WIRE_BODY_SIZE / sizeof(*words); i++)
		fill_in(peer, &words[i], message->service == WIRE_SERVICE_NVME);
	if (!client || (message->type == MAILBOX && !client->serve))
		return -ENODEV;
	if (message->type == MAILBOX) {
		guard(rcu)();
		guard(irqsave)();
		return client->serve(peer, le64_to_cpu(words[0]), le64_to_cpu(words[1])) ==
		       WIRE_ANSWER_NONE ? -ENODEV : 0;
	}
	err = client->receive(peer, message->type, message->body, &error);
	pr_debug("%s\n", smartio_why(&error, err));
	return min(err, 0);
}

static ssize_t feed_write(struct file *file, const char __user *from, size_t size, loff_t *pos)
{
	struct smartio_error error = {};
	struct wire_message message;
	struct ntb_map_peer *peer;
	int err = -ENODEV;

	if (size < sizeof(message) || copy_from_user(&message, from, sizeof(message)) ||
	    message.service >= WIRE_SERVICE_COUNT || message.type >= TYPES)
		return -EINVAL;

	/* Its answer to an earlier message may have cost this node the link. */
	peer = ntb_map_peer_find(node, &error);
	if (IS_ERR(peer))
		return sizeof(message);

	/* This keeps the link's worker out of the handlers, as one message does the next. */
	scoped_guard(rwsem_write, (struct rw_semaphore *)symbols[0])
		if (ntb_map_peer_is_up(peer))
			err = deliver(peer, &message);
	ntb_map_peer_put(peer);

	counts[message.service][message.type][!err ? ACCEPTED : err == -EPROTO ? WRONG :
					      err == -ENODEV ? UNKNOWN : REFUSED]++;
	return sizeof(message);
}

static int feed_show(struct seq_file *out, void *unused)
{
	struct smartio_error error = {};
	struct ntb_map_peer *peer = ntb_map_peer_find(node, &error);
	unsigned int service, type, *count;

	if (!IS_ERR(peer)) {
		seq_printf(out, "loans %u\n", !!find_loan(peer, false) + !!find_loan(peer, true));
		ntb_map_peer_put(peer);
	}
	for (service = 0; service < WIRE_SERVICE_COUNT; service++) {
		for (type = 0; type < TYPES; type++) {
			count = counts[service][type];
			seq_printf(out, "%u %u %u %u %u %u\n", service, type, count[ACCEPTED],
				   count[REFUSED], count[WRONG], count[UNKNOWN]);
		}
	}
	return 0;
}
DEFINE_SHOW_STORE_ATTRIBUTE(feed);

static int __init feed_init(void)
{
	entry = debugfs_create_file(KBUILD_MODNAME, 0600, NULL, NULL, &feed_fops);
	return PTR_ERR_OR_ZERO(entry);
}
module_init(feed_init);

static void __exit feed_exit(void)
{
	debugfs_remove(entry);
}
module_exit(feed_exit);

MODULE_DESCRIPTION("Feed the wire protocol's handlers, for the selftests");
MODULE_IMPORT_NS(SMARTIO);
MODULE_LICENSE("GPL");
