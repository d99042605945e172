// SPDX-License-Identifier: LGPL-2.1-or-later
/* The terms of an offer, as a caller sets them. */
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
