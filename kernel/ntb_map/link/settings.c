// SPDX-License-Identifier: GPL-2.0
/* The operator's choice of this node's name, its NTBs, and who is behind each. */
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/utsname.h>
#include <smartio/address.h>

#include "link/node.h"

#define NO_NTBS		"none"

struct chosen_ntb {
	u64 address;
	char peer[WIRE_NAME_SIZE];	/* empty for any */
};

struct choice {
	char *text;
	unsigned int count;
	struct chosen_ntb ntbs[];
};

/* Below ntb_map_nodes_lock and above each link's lock. Messages read the name without it. */
static DEFINE_MUTEX(settings_lock);
char ntb_map_node_name[WIRE_NAME_SIZE];
static struct choice *choice;		/* NULL for every free NTB */

void ntb_map_name_copy(char name[WIRE_NAME_SIZE])
{
	guard(mutex)(&settings_lock);
	memcpy(name, ntb_map_node_name, WIRE_NAME_SIZE);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_name_copy, SMARTIO_NS);

static bool carries_loans(struct ntb_map_link *link)
{
	guard(mutex)(&link->lock);
	return link->import_count || link->peer_import_count;
}

static int set_node_name(const char *value, const struct kernel_param *kp)
{
	size_t length = strlen(value);
	char name[WIRE_NAME_SIZE] = {};
	struct ntb_map_link *link;

	if (length && value[length - 1] == '\n')
		length--;
	if (length >= sizeof(name))
		return -ENAMETOOLONG;
	if (length)
		memcpy(name, value, length);
	else
		strscpy(name, init_utsname()->nodename);

	guard(rwsem_read)(&ntb_map_sem);
	guard(mutex)(&settings_lock);
	if (!strcmp(name, ntb_map_node_name))
		return 0;
	list_for_each_entry(link, &ntb_map_links, node)
		if (carries_loans(link))
			return -EBUSY;

	memcpy(ntb_map_node_name, name, sizeof(name));
	list_for_each_entry(link, &ntb_map_links, node)
		ntb_map_link_fail(link, ntb_map_epoch(link), SMARTIO_REASON_RENAMED);
	return 0;
}

static int get_node_name(char *buffer, const struct kernel_param *kp)
{
	guard(mutex)(&settings_lock);
	return scnprintf(buffer, PAGE_SIZE, "%s\n", ntb_map_node_name);
}

static const struct kernel_param_ops node_name_ops = {
	.set = set_node_name,
	.get = get_node_name,
};
module_param_cb(node_name, &node_name_ops, NULL, 0644);
MODULE_PARM_DESC(node_name, "The name under which peers know this node (default: the host name)");

bool ntb_map_ntb_is_chosen(struct pci_dev *pdev)
{
	unsigned int i;

	guard(mutex)(&settings_lock);
	for (i = 0; choice && i < choice->count; i++)
		if (choice->ntbs[i].address == smartio_address_of(pdev))
			return true;
	return !choice;
}

/* A pinned NTB takes no other name, and a pinned name only the NTBs that it is pinned to. */
int ntb_map_check_pin(struct pci_dev *pdev, const char *peer, struct smartio_error *error)
{
	char text[SMARTIO_ADDRESS_SIZE];
	const struct chosen_ntb *ntb;
	unsigned int i;

	guard(mutex)(&settings_lock);
	for (i = 0; choice && i < choice->count; i++)
		if (choice->ntbs[i].address == smartio_address_of(pdev) &&
		    !strcmp(choice->ntbs[i].peer, peer))
			return 0;

	for (i = 0; choice && i < choice->count; i++) {
		ntb = &choice->ntbs[i];
		if (ntb->peer[0] &&
		    (ntb->address == smartio_address_of(pdev) || !strcmp(ntb->peer, peer)))
			return smartio_fail(error, -EPERM, WRONG_PEER, ntb_map_node_name, ntb->peer,
					    smartio_address_format(text, ntb->address), peer,
					    pci_name(pdev));
	}
	return 0;
}

static void choice_free(struct choice *old)
{
	if (old)
		kfree(old->text);
	kfree(old);
}

static int parse_ntb(char *item, struct choice *new)
{
	struct chosen_ntb *ntb = &new->ntbs[new->count];
	const struct chosen_ntb *other;

	if (smartio_address_parse(strsep(&item, "="), &ntb->address) ||
	    (item && strscpy(ntb->peer, item) <= 0))
		return -EINVAL;
	for (other = new->ntbs; other < ntb; other++)
		if (other->address == ntb->address)
			return -EINVAL;
	new->count++;
	return 0;
}

static struct choice *choice_parse(char *text)
{
	unsigned int count = 1;
	struct choice *new;
	const char *c;
	int err;

	if (!*text)
		return NULL;
	for (c = text; *c; c++)
		count += *c == ',';
	new = kzalloc(struct_size(new, ntbs, count), GFP_KERNEL);
	if (!new)
		return ERR_PTR(-ENOMEM);

	new->text = kstrdup(text, GFP_KERNEL);
	err = new->text ? 0 : -ENOMEM;
	if (!strcmp(text, NO_NTBS))
		text = NULL;
	while (!err && text)
		err = parse_ntb(strsep(&text, ","), new);
	if (!err)
		return new;
	choice_free(new);
	return ERR_PTR(err);
}

/* The pins have changed. A peer that no longer fits is refused when it reconnects. */
static void check_peers(void)
{
	struct smartio_error error;
	struct ntb_map_link *link;

	guard(rwsem_read)(&ntb_map_sem);
	guard(mutex)(&ntb_map_nodes_lock);
	list_for_each_entry(link, &ntb_map_links, node)
		if (link->greeted && ntb_map_check_pin(link->pdev, link->greeted->name, &error))
			ntb_map_link_fail(link, ntb_map_epoch(link),
					  SMARTIO_REASON_PEER_UNEXPECTED);
}

static int set_ntbs(const char *value, const struct kernel_param *kp)
{
	char *copy __free(kfree) = kstrdup(value, GFP_KERNEL);
	struct choice *new;

	if (!copy)
		return -ENOMEM;
	new = choice_parse(strim(copy));
	if (IS_ERR(new))
		return PTR_ERR(new);

	scoped_guard(mutex, &settings_lock)
		swap(choice, new);
	choice_free(new);
	check_peers();
	return 0;
}

static int get_ntbs(char *buffer, const struct kernel_param *kp)
{
	guard(mutex)(&settings_lock);
	return scnprintf(buffer, PAGE_SIZE, "%s\n", choice ? choice->text : "");
}

static void free_ntbs(void *unused)
{
	choice_free(choice);
}

static const struct kernel_param_ops ntbs_ops = {
	.set = set_ntbs,
	.get = get_ntbs,
	.free = free_ntbs,
};
module_param_cb(ntbs, &ntbs_ops, NULL, 0644);
MODULE_PARM_DESC(ntbs, "The NTBs to use, as ADDRESS[=PEER],... or none (default: every free one)");

void ntb_map_settings_init(void)
{
	guard(mutex)(&settings_lock);
	if (!ntb_map_node_name[0])
		strscpy(ntb_map_node_name, init_utsname()->nodename);
}
