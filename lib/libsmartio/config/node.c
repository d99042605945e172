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
static int load_modules(struct run *run, const struct smartio_config_section *node,
			const char *ntbs)
{
	const char *name = node ? node->values[KEY_NAME] : NULL;
	const char *unsafe = !node || !node->values[KEY_UNSAFE_DMA] ? "" :
			     sio_is_yes(node, KEY_UNSAFE_DMA, false) ? "allow_unsafe_dma=Y" :
								       "allow_unsafe_dma=N";
	char *options;
	int err;

	if (asprintf(&options, "%s%s %s%s %s", name ? "node_name=" : "", name ? name : "",
		     *ntbs ? "ntbs=" : "", ntbs, unsafe) < 0)
		return sio_no_memory(run->ctx);
	err = sio_load_module(run, LINK_MODULE, options);
	free(options);
	if (!err)
		err = sio_load_module(run, LENDER_DRIVER, NULL);
	return err ? err : sio_load_module(run, BORROWER_MODULE, NULL);
}

static const struct parameter {
	const char *module, *name;
	enum key key;
	bool is_switch;
} parameters[] = {
	{ LINK_MODULE, "node_name", KEY_NAME, false },
	{ LINK_MODULE, "heartbeat_timeout_ms", KEY_HEARTBEAT_TIMEOUT, false },
	{ BORROWER_MODULE, "config_timeout_ms", KEY_CONFIG_TIMEOUT, false },
	{ LENDER_DRIVER, "recall_timeout_ms", KEY_RECALL_TIMEOUT, false },
	{ LENDER_DRIVER, "allow_unsafe_interrupts", KEY_UNSAFE_INTERRUPTS, true },
	{ BORROWER_MODULE, "allow_unsafe_interrupts", KEY_UNSAFE_INTERRUPTS, true },
	{ LINK_MODULE, "allow_unsafe_dma", KEY_UNSAFE_DMA, true },
};

/* As sysfs shows it, or NULL if the section does not set it. */
static const char *value_of(const struct smartio_config_section *node,
			    const struct parameter *parameter)
{
	if (!parameter->is_switch || !node->values[parameter->key])
		return node->values[parameter->key];
	return sio_is_yes(node, parameter->key, false) ? "Y" : "N";
}

static int set_parameters(struct run *run, const struct smartio_config_section *node)
{
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(parameters); i++)
		if (value_of(node, &parameters[i]))
			err = sio_set_parameter(run, parameters[i].module, parameters[i].name,
						value_of(node, &parameters[i]));
	return err;
}

void sio_report_node(struct smartio_config *config)
{
	struct smartio_config_section *node = sio_next(config, NULL, KIND_NODE);
	char present[VALUE_SIZE];

	if (node)
		sio_report(node, SMARTIO_CONFIG_DONE, "the settings are in force");
	for (size_t i = 0; node && i < ARRAY_SIZE(parameters); i++) {
		const struct parameter *parameter = &parameters[i];
		const char *wanted = value_of(node, parameter);

		if (!wanted)
			continue;
		if (sio_read(present, sizeof(present), "/sys/module/%s/parameters/%s",
			     parameter->module, parameter->name))
			sio_report(node, SMARTIO_CONFIG_WAITING,
				   "the %s module is not loaded; run smartio-config apply",
				   parameter->module);
		else if (strcmp(present, wanted) != 0)
			sio_report(node, SMARTIO_CONFIG_WAITING,
				   "%s is not in force, since %s has %s='%s'; run smartio-config apply",
				   sio_key_name(parameter->key), parameter->module, parameter->name,
				   present);
	}
}

int sio_set_up_node(struct run *run)
{
	struct smartio_config_section *node = sio_next(run->config, NULL, KIND_NODE);
	char *ntbs = sio_ntb_list(run->config);
	int err = ntbs ? 0 : sio_no_memory(run->ctx);

	/* A module that goes while the watch runs was unloaded on purpose. */
	if (!err && !run->update)
		err = load_modules(run, node, ntbs);
	if (!err && node)
		err = sio_refuse(run->ctx, node, set_parameters(run, node));
	if (!err && node)
		sio_report(node, SMARTIO_CONFIG_DONE, "the settings are in force");
	free(ntbs);
	return err;
}
