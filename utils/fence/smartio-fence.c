// SPDX-License-Identifier: GPL-2.0
/* smartio-fence: a fence agent that throws a node out of shared drives, and keeps it out. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/cli.h"
#include "common/output.h"

/* The answer to 'status'. So every failure, misuse too, ends with EXIT_FAILURE. */
#define EXIT_OFF	2
#define BLANKS		" \t\r\n"

enum parameter { ACTION, PLUG, DEVICES, IP, PARAMETERS };

static const char metadata[] =
	"<?xml version=\"1.0\" ?>\n"
	"<resource-agent name=\"fence_smartio\" shortdesc=\"Fence agent for shared NVMe drives\">\n"
	"<longdesc>Throws a node out of the drives that one lender shares.</longdesc>\n"
	"<parameters>\n"
	"<parameter name=\"action\" required=\"1\"><getopt mixed=\"-o, --action=[action]\"/>\n"
	"<content type=\"string\" default=\"off\"/>\n"
	"<shortdesc lang=\"en\">Fencing action</shortdesc></parameter>\n"
	"<parameter name=\"plug\"><getopt mixed=\"-n, --plug=[node]\"/><content type=\"string\"/>\n"
	"<shortdesc lang=\"en\">The node, as its lender knows it</shortdesc></parameter>\n"
	"<parameter name=\"devices\" required=\"1\"><getopt mixed=\"-d, --devices=[list]\"/>\n"
	"<content type=\"string\"/>\n"
	"<shortdesc lang=\"en\">The drives' PCI addresses, with commas between</shortdesc></parameter>\n"
	"<parameter name=\"ip\"><getopt mixed=\"-a, --ip=[host]\"/><content type=\"string\"/>\n"
	"<shortdesc lang=\"en\">The lender for ssh, unless it is this host</shortdesc></parameter>\n"
	"</parameters>\n"
	"<actions>\n"
	"<action name=\"on\" automatic=\"1\"/><action name=\"off\"/><action name=\"status\"/>\n"
	"<action name=\"monitor\"/><action name=\"metadata\"/><action name=\"validate-all\"/>\n"
	"</actions>\n"
	"</resource-agent>\n";

static const char usage[] =
	"Usage: smartio-fence --devices LIST [--plug NODE] [--action ACTION] [--ip HOST]\n\n"
	"Throw NODE out of shared drives and keep it out (off), let it in again (on), or tell\n"
	"which holds (status). Without options, read NAME=VALUE lines, as Pacemaker writes them.\n";

static const struct option options[] = {
	[ACTION] = { "action", required_argument, NULL, 'o' },
	[PLUG] = { "plug", required_argument, NULL, 'n' },
	[DEVICES] = { "devices", required_argument, NULL, 'd' },
	[IP] = { "ip", required_argument, NULL, 'a' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{}
};

static char *values[PARAMETERS];

static void set(enum parameter which, const char *value)
{
	free(values[which]);
	values[which] = *value ? need(strdup(value)) : NULL;
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && strchr(BLANKS, text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, BLANKS);
}

/* Pacemaker adds names of its own, which are passed over. */
static void read_parameters(void)
{
	char *line = NULL, *value;
	size_t size = 0;

	while (getline(&line, &size, stdin) >= 0) {
		const char *name;

		value = line;
		name = trim(strsep(&value, "="));
		for (enum parameter which = 0; value && which < PARAMETERS; which++)
			if (!strcmp(name, options[which].name))
				set(which, trim(value));
	}
	free(line);
}

static int parse_options(int argc, char **argv)
{
	int letter;

	while ((letter = getopt_long(argc, argv, "o:n:d:a:hV", options, NULL)) != -1) {
		if (letter == '?')
			return EXIT_FAILURE;
		if (letter == 'h')
			exit(fputs(usage, stdout) < 0);
		if (letter == 'V')
			exit(printf("smartio-fence %s\n", smartio_version()) < 0);
		if (strchr(optarg, '\n'))
			return cli_error(EXIT_FAILURE, "a value has more than one line");
		for (enum parameter which = 0; which < PARAMETERS; which++)
			if (letter == options[which].val)
				set(which, optarg);
	}
	return argv[optind] ? cli_error(EXIT_FAILURE, "unexpected argument %s; see smartio-fence --help",
					argv[optind]) : EXIT_SUCCESS;
}

/* The parameters go to its standard input, where no shell reads them. */
static int run_on_lender(void)
{
	int input = memfd_create("parameters", MFD_CLOEXEC);
	bool ok = input >= 0;

	for (enum parameter which = 0; ok && which < IP; which++)
		ok = !values[which] ||
		     dprintf(input, "%s=%s\n", options[which].name, values[which]) > 0;
	if (ok && !lseek(input, 0, SEEK_SET) && dup2(input, STDIN_FILENO) >= 0)
		execlp("ssh", "ssh", "-o", "BatchMode=yes", "--", values[IP], "smartio-fence",
		       NULL);
	return cli_error(EXIT_FAILURE, "cannot run ssh: %s", strerror(errno));
}

static bool keeps_out(const struct smartio_offer *offer, const char *node)
{
	for (size_t i = 0; node && smartio_offer_get_kept_out(offer, i); i++)
		if (!strcmp(smartio_offer_get_kept_out(offer, i), node))
			return true;
	return false;
}

static int look(const struct cli_call *call, const char *device, const char *node)
{
	char address[SMARTIO_ADDRESS_SIZE];
	struct smartio_list *offers;
	int status = EXIT_FAILURE;
	int err = smartio_resolve(call->ctx, device, address);

	if (!err)
		err = smartio_list_offers(call->ctx, &offers);
	if (err)
		return cli_result(call, err);
	for (size_t i = 0; i < smartio_list_get_count(offers); i++) {
		const struct smartio_offer *offer = smartio_list_get_offer(offers, i);

		if (!strcmp(smartio_offer_get_address(offer), address) &&
		    smartio_offer_get_shared(offer))
			status = keeps_out(offer, node) ? EXIT_OFF : EXIT_SUCCESS;
	}
	smartio_list_free(offers);
	if (status == EXIT_FAILURE)
		return cli_error(status, "%s: this host does not share it; see smartio-lend list", device);
	return status;
}

static int turn_off(const struct cli_call *call, const char *device, const char *node)
{
	return cli_result(call, smartio_reclaim_from(call->ctx, device, node,
						     SMARTIO_NOW | SMARTIO_KEEP_OUT));
}

static int turn_on(const struct cli_call *call, const char *device, const char *node)
{
	return cli_result(call, smartio_admit(call->ctx, device, node));
}

/* A node is off only if it is for every drive. One failure does not spare it the others. */
static int for_all_devices(int (*act)(const struct cli_call *call, const char *device,
				      const char *node), const char *node)
{
	struct cli_call call = { .ctx = need(smartio_ctx_new()) };
	bool failed = false, any = false, off = true;
	char *rest;

	for (char *device = strtok_r(values[DEVICES], "," BLANKS, &rest); device;
	     device = strtok_r(NULL, "," BLANKS, &rest)) {
		int status = act(&call, device, node);

		any = true;
		failed |= status == EXIT_FAILURE;
		off &= status == EXIT_OFF;
	}
	smartio_ctx_free(call.ctx);
	if (!any)
		return cli_error(EXIT_FAILURE, "devices names no drive; give their PCI addresses");
	return failed ? EXIT_FAILURE : off ? EXIT_OFF : EXIT_SUCCESS;
}

static int run(const char *action)
{
	/* It cannot restart a node, so 'reboot' leaves that off. */
	static const struct {
		const char *name;
		int (*act)(const struct cli_call *call, const char *device, const char *node);
		bool about_node;
	} actions[] = {
		{ "off", turn_off, true }, { "reboot", turn_off, true }, { "on", turn_on, true },
		{ "status", look, true }, { "monitor", look, false },
		{ "validate-all", NULL, false },
	};

	if (!strcmp(action, "metadata"))
		return fputs(metadata, stdout) < 0;
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		if (strcmp(action, actions[i].name) != 0)
			continue;
		if (!values[DEVICES])
			return cli_error(EXIT_FAILURE, "devices is missing; give the drives' PCI addresses");
		if (actions[i].about_node && !values[PLUG])
			return cli_error(EXIT_FAILURE, "plug is missing; give the node's name");
		if (!actions[i].act)
			return EXIT_SUCCESS;
		return values[IP] ? run_on_lender() :
		       for_all_devices(actions[i].act, actions[i].about_node ? values[PLUG] : NULL);
	}
	return cli_error(EXIT_FAILURE, "unknown action %s; give off, on, status or monitor", action);
}

int main(int argc, char **argv)
{
	static const struct cli_tool tool = { .name = "smartio-fence" };

	cli_set_tool(&tool);
	if (argc < 2)
		read_parameters();
	else if (parse_options(argc, argv))
		return EXIT_FAILURE;
	return run(values[ACTION] ? values[ACTION] : "off");
}
