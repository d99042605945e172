// SPDX-License-Identifier: GPL-2.0
/* smartio-config: check smartio.conf, apply it, and keep it applied. */
#include <errno.h>
#include <smartio_lease.h>
#include <stdlib.h>

#include "common/progress.h"
#include "config/show.h"
#include "config/watch.h"

enum { OPT_FILE, OPT_JSON };

static const struct cli_option options[] = {
	[OPT_FILE] = { "file", "FILE" },
	[OPT_JSON] = { "json", NULL },
};

static int run_verify(const struct cli_call *call)
{
	struct smartio_config *config;
	int err = smartio_config_read(call->ctx, call->operand, &config);

	if (err)
		return cli_result(call, err);
	config_show(config, call->options[OPT_JSON]);
	smartio_config_free(config);
	return EXIT_SUCCESS;
}

static int run_apply(const struct cli_call *call)
{
	struct smartio_config *config;
	int err = smartio_config_read(call->ctx, call->operand, &config);

	if (err)
		return cli_result(call, err);
	progress_start(NULL, "lending, erasing and borrowing");
	err = smartio_config_apply(call->ctx, config);
	progress_stop();
	if (!err || err == -EREMOTE)
		config_show_states(config, call->options[OPT_JSON]);
	smartio_config_free(config);
	return cli_result(call, err);
}

static int run_status(const struct cli_call *call)
{
	const struct smartio_config_section *section;
	struct smartio_config *config = NULL;
	int status, err = smartio_config_read(call->ctx, call->operand, &config);

	if (!err)
		err = smartio_config_status(call->ctx, config);
	status = cli_result(call, err);
	if (!err)
		config_show_states(config, call->options[OPT_JSON]);
	for (size_t i = 0; !err && (section = smartio_config_get_section(config, i)); i++)
		if (smartio_config_section_get_state(section) != SMARTIO_CONFIG_DONE)
			status = EXIT_FAILURE;
	smartio_config_free(config);
	return status;
}

static int run_tidy(const struct cli_call *call)
{
	return cli_result(call, smartio_tidy_leases(call->ctx));
}

static int run_watch(const struct cli_call *call)
{
	return config_watch(call, call->operand);
}

static int run_claim(const struct cli_call *call)
{
	char address[SMARTIO_ADDRESS_SIZE];
	struct smartio_config *config;
	int status, err = call->operand ? smartio_resolve(call->ctx, call->operand, address) : 0;

	if (err)
		return cli_parse_result(call, err);
	err = smartio_config_read(call->ctx, call->options[OPT_FILE], &config);
	status = cli_result(call, err);
	if (err && (err != -EINVAL || smartio_config_salvage(call->ctx, call->options[OPT_FILE],
							     &config)))
		return status;
	err = smartio_config_claim(call->ctx, config, call->operand);
	config_show_states(config, false);
	smartio_config_free(config);
	return status ? status : cli_result(call, err);
}

static int run_record(const struct cli_call *call)
{
	return cli_result(call, smartio_config_record(call->ctx));
}

#define ABOUT_FILE	"FILE is " SMARTIO_CONFIG_PATH " unless given; see smartio.conf(5).\n"

static const struct cli_verb verbs[] = {
	{
		.name = "verify",
		.operand = "[FILE]",
		.options = BIT(OPT_JSON),
		.summary = "Check a file, and print it as it is understood.",
		.details = ABOUT_FILE "The host is neither examined nor changed.\n\n"
		"  --json  print an array with an object for each section\n",
		.run = run_verify,
	}, {
		.name = "apply",
		.operand = "[FILE]",
		.options = BIT(OPT_JSON),
		.summary = "Load the modules, then lend and borrow as the file says.",
		.details = ABOUT_FILE
		"Live loans, and whatever the file does not mention, stay as they are.\n\n"
		"  --json  print how each section stands as an array of objects\n",
		.run = run_apply,
	}, {
		.name = "status",
		.operand = "[FILE]",
		.options = BIT(OPT_JSON),
		.summary = "Say of each section whether it holds, and why not. Change nothing.",
		.details = ABOUT_FILE "It exits with 1 unless every section holds.\n\n"
		"  --json  print an array of objects, as apply does\n",
		.run = run_status,
	}, {
		.name = "watch",
		.operand = "[FILE]",
		.summary = "Apply, and again whenever a peer, an offer or a device comes back.",
		.details = ABOUT_FILE
		"SIGHUP reads it again. SIGTERM ends the watch, and no loan.\n",
		.run = run_watch,
	}, {
		.name = "claim",
		.operand = "[DEVICE]",
		.options = BIT(OPT_FILE),
		.summary = "Keep the devices that are to be lent from their drivers.",
		.details = "This runs early in boot, and from udev for each new DEVICE.\n\n"
		"  --file FILE  read this instead of " SMARTIO_CONFIG_PATH "\n",
		.run = run_claim,
	}, {
		.name = "record",
		.summary = "Write down who has each persistent loan or reservation.",
		.details = "The kernel runs this whenever that changes.\n",
		.run = run_record,
	}, {
		.name = "tidy",
		.summary = "Take this host's own devices back from its jobs that have died.",
		.details = "The kernel runs this when such a job dies.\n",
		.run = run_tidy,
	},
};

int main(int argc, char **argv)
{
	static const struct cli_tool tool = {
		.name = "smartio-config",
		.purpose = "Lend and borrow as " SMARTIO_CONFIG_PATH " says, across reboots.",
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.verbs = verbs,
		.verb_count = ARRAY_SIZE(verbs),
	};

	return cli_main(&tool, argc, argv);
}
