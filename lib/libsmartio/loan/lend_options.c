// SPDX-License-Identifier: LGPL-2.1-or-later
/* The terms of an offer, as a caller sets them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loan/lend.h"

struct smartio_lend_options *smartio_lend_options_new(void)
{
	return calloc(1, sizeof(struct smartio_lend_options));
}

void smartio_lend_options_free(struct smartio_lend_options *options)
{
	if (!options)
		return;
	free(options->nodes);
	free(options);
}

int smartio_lend_options_add_node(struct smartio_lend_options *options, const char *node)
{
	char (*nodes)[SMARTIO_NODE_SIZE];

	if (!*node || strlen(node) >= SMARTIO_NODE_SIZE)
		return -EINVAL;
	for (size_t i = 0; i < options->node_count; i++)
		if (!strcmp(options->nodes[i], node))
			return 0;
	nodes = reallocarray(options->nodes, options->node_count + 1, sizeof(*nodes));
	if (!nodes)
		return -ENOMEM;
	options->nodes = nodes;
	sio_copy(nodes[options->node_count++], SMARTIO_NODE_SIZE, node);
	return 0;
}

static int compare_rules(const void *a, const void *b)
{
	const struct smartio_namespace_rule *first = a, *second = b;

	if (first->nsid != second->nsid)
		return first->nsid < second->nsid ? -1 : 1;
	return strcmp(first->node, second->node);
}

int smartio_lend_options_add_namespace_rule(struct smartio_lend_options *options, uint32_t nsid,
					    const char *node)
{
	struct smartio_namespace_rule rule = { .nsid = nsid };

	if (!nsid || nsid == UINT32_MAX || !*node || !sio_copy(rule.node, sizeof(rule.node), node))
		return -EINVAL;
	if (bsearch(&rule, options->rules, options->rule_count, sizeof(rule), compare_rules))
		return 0;
	if (options->rule_count == SMARTIO_RULES_MAX)
		return -E2BIG;
	options->rules[options->rule_count++] = rule;
	qsort(options->rules, options->rule_count, sizeof(rule), compare_rules);
	return 0;
}

/* Each word is an ID if an equals sign follows it, and else a node for the last ID. */
int smartio_parse_namespace_rules(struct smartio_ctx *ctx, const char *text,
				  struct smartio_lend_options *options)
{
	const char *word = text + strspn(text, ", \t"), *next;
	char node[SMARTIO_NODE_SIZE + 1];
	bool has_node = false;
	unsigned long nsid = 0;
	int err = 0;

	for (; !err && *word; word = next + strspn(next, ", \t")) {
		size_t length = strcspn(word, "=, \t;");

		next = word + length + strspn(word + length, " \t");
		if (*next != '=') {
			snprintf(node, sizeof(node), "%.*s", (int)length, word);
			err = smartio_lend_options_add_namespace_rule(options, nsid, node);
			has_node = true;
			continue;
		}
		if ((nsid && !has_node) || strspn(word, "0123456789") != length)
			err = -EINVAL;
		nsid = strtoul(word, NULL, 10);
		if (!nsid || nsid > UINT32_MAX)
			err = -EINVAL;
		has_node = false;
		next++;
	}

	if (err == -E2BIG)
		return sio_fail(ctx, err, "names more than %d pairs of a namespace and a node; name fewer",
				SMARTIO_RULES_MAX);
	if (err || !has_node)
		return sio_fail(ctx, -EINVAL,
				"'%s': not ID=NODE[,NODE]; give a namespace's ID and who sees it, such as 2=node1,node2",
				text);
	return 0;
}

void smartio_lend_options_set_force(struct smartio_lend_options *options, bool force)
{
	options->accept = force ? ACCEPT_ALL : 0;
}

void smartio_lend_options_set_share(struct smartio_lend_options *options, bool share)
{
	options->share = share;
}

int smartio_lend_options_set_reconnect_timeout(struct smartio_lend_options *options,
					       uint32_t seconds)
{
	if (seconds > SMARTIO_RECONNECT_TIMEOUT_MAX)
		return -ERANGE;
	options->reconnect_timeout = seconds;
	options->has_timeout = true;
	return 0;
}

void smartio_lend_options_set_vendor_config(struct smartio_lend_options *options, bool allow)
{
	options->vendor_config = allow;
}

int smartio_lend_options_set_bar_size(struct smartio_lend_options *options, unsigned int bar,
				      uint64_t size)
{
	if (bar >= SMARTIO_BARS || (size && !sio_is_bar_size(size)))
		return -EINVAL;
	options->bar_sizes[bar] = size;
	return 0;
}

void smartio_lend_options_set_direct_path(struct smartio_lend_options *options, bool direct)
{
	options->direct_path = direct;
}

void smartio_lend_options_set_erase(struct smartio_lend_options *options, bool erase)
{
	options->erase = erase;
}

int smartio_lend_options_set_reserved_for(struct smartio_lend_options *options, const char *node)
{
	if (node && strlen(node) >= SMARTIO_NODE_SIZE)
		return -EINVAL;
	sio_copy(options->reserved_for, SMARTIO_NODE_SIZE, node);
	return 0;
}

int smartio_lend_options_set_former_driver(struct smartio_lend_options *options,
					   const char *driver)
{
	if (driver && strlen(driver) >= DRIVER_SIZE)
		return -EINVAL;
	sio_copy(options->former_driver, DRIVER_SIZE, driver);
	return 0;
}
