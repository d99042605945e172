// SPDX-License-Identifier: LGPL-2.1-or-later
/* The [node] section: the modules and their settings. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/config.h"

#define LINK_MODULE	"ntb_map"
#define BORROWER_MODULE	"smartio_borrower"

int sio_check_node(struct run *run)
{
	struct smartio_config_section *node = sio_next(run->config, NULL, KIND_NODE);
	const char *name = node ? node->values[KEY_NAME] : NULL;
	char current[SMARTIO_NODE_SIZE];

	if (!name || smartio_node_name(run->ctx, current) || !strcmp(name, current) ||
	    !sio_has_loans(NULL))
		return 0;
	sio_set_error(run->ctx, "renaming %s to %s would end its loans; return them first",
		      current, name);
	return sio_refuse(run->ctx, node, -EBUSY);
}

/* ntb_map must start out with these, or it would greet the wrong peers under the wrong name. */
static int load_modules(struct run *run, const char *name, const char *ntbs)
{
	char *options;
	int err;

	if (asprintf(&options, "%s%s %s%s", name ? "node_name=" : "", name ? name : "",
		     *ntbs ? "ntbs=" : "", ntbs) < 0)
		return sio_no_memory(run->ctx);
	err = sio_load_module(run, LINK_MODULE, options);
	free(options);
	if (!err)
		err = sio_load_module(run, LENDER_DRIVER, NULL);
	return err ? err : sio_load_module(run, BORROWER_MODULE, NULL);
}

static int set_parameters(struct run *run, const struct smartio_config_section *node)
{
	const char *unsafe = sio_is_yes(node, KEY_UNSAFE_INTERRUPTS, false) ? "Y" : "N";
	const struct {
		enum key key;
		const char *module, *name, *value;
	} all[] = {
		{ KEY_NAME, LINK_MODULE, "node_name", NULL },
		{ KEY_HEARTBEAT_TIMEOUT, LINK_MODULE, "heartbeat_timeout_ms", NULL },
		{ KEY_CONFIG_TIMEOUT, BORROWER_MODULE, "config_timeout_ms", NULL },
		{ KEY_RECALL_TIMEOUT, LENDER_DRIVER, "recall_timeout_ms", NULL },
		{ KEY_UNSAFE_INTERRUPTS, LENDER_DRIVER, "allow_unsafe_interrupts", unsafe },
		{ KEY_UNSAFE_INTERRUPTS, BORROWER_MODULE, "allow_unsafe_interrupts", unsafe },
	};
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(all); i++)
		if (node->values[all[i].key])
			err = sio_set_parameter(run, all[i].module, all[i].name,
						all[i].value ? all[i].value :
							       node->values[all[i].key]);
	return err;
}

int sio_set_up_node(struct run *run)
{
	struct smartio_config_section *node = sio_next(run->config, NULL, KIND_NODE);
	char *ntbs = sio_ntb_list(run->config);
	int err = ntbs ? 0 : sio_no_memory(run->ctx);

	/* A module that goes while the watch runs was unloaded on purpose. */
	if (!err && !run->update)
		err = load_modules(run, node ? node->values[KEY_NAME] : NULL, ntbs);
	if (!err && node)
		err = sio_refuse(run->ctx, node, set_parameters(run, node));
	if (!err && node)
		sio_report(node, SMARTIO_CONFIG_DONE, "the settings are in force");
	free(ntbs);
	return err;
}
