// SPDX-License-Identifier: GPL-2.0
/* smartio-lend: offer this host's PCI devices to its peers. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/check.h"
#include "common/describe.h"
#include "common/metrics.h"
#include "common/output.h"
#include "common/progress.h"
#include "common/run.h"
#include "lend/drain.h"
#include "lend/smart.h"

enum {
	OPT_TO, OPT_FORCE, OPT_VENDOR_CONFIG, OPT_BAR_SIZE, OPT_DIRECT_PATH, OPT_ERASE,
	OPT_NAMESPACE, OPT_RECONNECT_TIMEOUT, OPT_FROM, OPT_KEEP_OUT, OPT_NODE, OPT_NOW, OPT_JSON,
	OPT_WAIT, OPT_LOANS_ONLY,
};

static const struct cli_option options[] = {
	[OPT_TO] = { "to", "NODE[,NODE]" },
	[OPT_FORCE] = { "force", NULL },
	[OPT_VENDOR_CONFIG] = { "allow-vendor-config", NULL },
	[OPT_BAR_SIZE] = { "bar-size", "BAR=SIZE[,BAR=SIZE]" },
	[OPT_DIRECT_PATH] = { "direct-path", NULL },
	[OPT_ERASE] = { "erase", NULL },
	[OPT_NAMESPACE] = { "namespace", "ID=NODE[,NODE]", true },
	[OPT_RECONNECT_TIMEOUT] = { "reconnect-timeout", "SECONDS" },
	[OPT_FROM] = { "from", "NODE" },
	[OPT_KEEP_OUT] = { "keep-out", NULL },
	[OPT_NODE] = { "node", "NODE" },
	[OPT_NOW] = { "now", NULL },
	[OPT_JSON] = { "json", NULL },
	[OPT_WAIT] = { "wait", "SECONDS" },
	[OPT_LOANS_ONLY] = { "loans-only", NULL },
};

#define TAKING_BACK	"taking it back; a scratch drive is erased"

/* Tells text that names no device at all, which is misuse, from a failure. */
static int check_operand(const struct cli_call *call)
{
	char address[SMARTIO_ADDRESS_SIZE];

	return cli_parse_result(call, smartio_resolve(call->ctx, call->operand, address));
}

static int add_nodes(struct smartio_lend_options *lend, const char *list)
{
	char *copy = need(strdup(list)), *rest = copy;
	int err = 0;

	while (!err && rest)
		err = smartio_lend_options_add_node(lend, strsep(&rest, ","));
	free(copy);
	if (err == -ENOMEM)
		need(NULL);
	if (err)
		return cli_error(EXIT_MISUSE,
				 "--to '%s': not a list of nodes; give names of 1 to %d bytes, with commas between",
				 list, SMARTIO_NODE_SIZE - 1);
	return EXIT_SUCCESS;
}

static int set_bar_sizes(const struct cli_call *call, struct smartio_lend_options *lend)
{
	uint64_t sizes[SMARTIO_BARS];

	if (smartio_parse_bar_sizes(call->ctx, call->options[OPT_BAR_SIZE], sizes))
		return cli_error(EXIT_MISUSE, "--bar-size %s", smartio_ctx_get_error(call->ctx));
	for (unsigned int bar = 0; bar < SMARTIO_BARS; bar++)
		smartio_lend_options_set_bar_size(lend, bar, sizes[bar]);
	return EXIT_SUCCESS;
}

static int make_offer(const struct cli_call *call, bool share)
{
	struct smartio_lend_options *lend = need(smartio_lend_options_new());
	int status = EXIT_SUCCESS;
	uint32_t seconds;

	smartio_lend_options_set_share(lend, share);
	smartio_lend_options_set_force(lend, call->options[OPT_FORCE]);
	smartio_lend_options_set_vendor_config(lend, call->options[OPT_VENDOR_CONFIG]);
	smartio_lend_options_set_direct_path(lend, call->options[OPT_DIRECT_PATH]);
	smartio_lend_options_set_erase(lend, call->options[OPT_ERASE]);
	if (call->options[OPT_TO])
		status = add_nodes(lend, call->options[OPT_TO]);
	if (!status && call->options[OPT_NAMESPACE] &&
	    smartio_parse_namespace_rules(call->ctx, call->options[OPT_NAMESPACE], lend))
		status = cli_error(EXIT_MISUSE, "--namespace %s", smartio_ctx_get_error(call->ctx));
	if (!status && call->options[OPT_BAR_SIZE])
		status = set_bar_sizes(call, lend);
	if (!status && call->options[OPT_RECONNECT_TIMEOUT]) {
		status = cli_parse_timeout(call, call->options[OPT_RECONNECT_TIMEOUT], &seconds);
		if (!status)
			smartio_lend_options_set_reconnect_timeout(lend, seconds);
	}
	if (!status)
		status = check_operand(call);
	if (!status) {
		progress_start(call->operand,
			       call->options[OPT_ERASE] ? "erasing" : "taking it from its driver");
		status = cli_result(call, smartio_lend(call->ctx, call->operand, lend));
	}
	smartio_lend_options_free(lend);
	return status;
}

static int run_lend(const struct cli_call *call)
{
	return make_offer(call, false);
}

static int run_share(const struct cli_call *call)
{
	return make_offer(call, true);
}

static unsigned int flags_of(const struct cli_call *call)
{
	return (call->options[OPT_FORCE] ? SMARTIO_FORCE : 0) |
	       (call->options[OPT_KEEP_OUT] ? SMARTIO_KEEP_OUT : 0) |
	       (call->options[OPT_NOW] ? SMARTIO_NOW : 0);
}

static int run_stop(const struct cli_call *call)
{
	int status = check_operand(call);

	if (status)
		return status;
	progress_start(call->operand, TAKING_BACK);
	return cli_result(call, smartio_stop(call->ctx, call->operand, flags_of(call)));
}

static int check_node(const struct cli_call *call, int option)
{
	const char *node = call->options[option];

	if (!node)
		return cli_error(EXIT_MISUSE, "missing --%s NODE; see smartio-lend --help",
				 options[option].name);
	if (!*node || strlen(node) >= SMARTIO_NODE_SIZE || strchr(node, ','))
		return cli_error(EXIT_MISUSE, "--%s '%s': not one node; give a name of 1 to %d bytes",
				 options[option].name, node, SMARTIO_NODE_SIZE - 1);
	return check_operand(call);
}

static int run_reclaim(const struct cli_call *call)
{
	bool of_one = call->options[OPT_FROM] || call->options[OPT_KEEP_OUT];
	int status = of_one ? check_node(call, OPT_FROM) : check_operand(call);

	if (status)
		return status;
	progress_start(call->operand, TAKING_BACK);
	if (!of_one)
		return cli_result(call, smartio_reclaim(call->ctx, call->operand, flags_of(call)));
	return cli_result(call, smartio_reclaim_from(call->ctx, call->operand,
						     call->options[OPT_FROM], flags_of(call)));
}

static int run_admit(const struct cli_call *call)
{
	int status = check_node(call, OPT_NODE);

	return status ? status : cli_result(call, smartio_admit(call->ctx, call->operand,
								call->options[OPT_NODE]));
}

static int run_drain(const struct cli_call *call)
{
	uint64_t wait_ms = SMARTIO_WAIT_FOREVER;
	int status = run_parse_wait(call->options[OPT_WAIT], &wait_ms);

	if (!status && call->operand)
		status = check_operand(call);
	return status ? status : drain_and_wait(call, wait_ms);
}

static int run_resume(const struct cli_call *call)
{
	int status = call->operand ? check_operand(call) : EXIT_SUCCESS;

	return status ? status : cli_result(call, smartio_resume(call->ctx, call->operand));
}

static int run_smart(const struct cli_call *call)
{
	int status = check_operand(call);

	return status ? status : smart_print(call, call->options[OPT_JSON]);
}

static int run_metrics(const struct cli_call *call)
{
	return metrics_of_lender(call, call->options[OPT_LOANS_ONLY]);
}

static int run_list(const struct cli_call *call)
{
	static const struct column columns[] = {
		{ "ADDRESS", "address", COLUMN_TEXT },
		{ "ID", "vendor_id", COLUMN_IDS },
		{ "STATE", "state", COLUMN_STATE },
		{ "BORROWERS", "borrowers", COLUMN_TEXT },
		{ "ONLY-TO", "to", COLUMN_TEXT },
		{ "SINCE", "since", COLUMN_TIME },
		{ "QUEUES", "queues", COLUMN_TEXT },
		{ "WAITING", "waiting_nodes", COLUMN_TEXT },
		{ "SERIAL", "serial", COLUMN_TEXT },
		{ "SIZE", "capacity", COLUMN_SIZE },
		{ "NAME", "device_name", COLUMN_NAME },
		{}
	};

	return describe_list(call, smartio_list_offers, columns, call->options[OPT_JSON]);
}

static int run_check(const struct cli_call *call)
{
	return check_and_print(call, smartio_check_lend, call->options[OPT_JSON]);
}

#define NOW_DETAILS	"  --now    cut the borrower off at once; it loses what it has not yet written\n"

static const struct cli_verb verbs[] = {
	{
		.operand = "DEVICE",
		.options = BIT(OPT_TO) | BIT(OPT_FORCE) | BIT(OPT_VENDOR_CONFIG) |
			   BIT(OPT_BAR_SIZE) | BIT(OPT_DIRECT_PATH) | BIT(OPT_ERASE) |
			   BIT(OPT_RECONNECT_TIMEOUT),
		.summary = "Take a device from its driver and offer it.",
		.details =
		"DEVICE is a PCI address (03:00.0), a device node (/dev/nvme0n1) or a network\n"
		"interface (eth1). The rest of its IOMMU group is offered with it, or the whole\n"
		"card if that is all that can be reset.\n\n"
		"  --to NODE[,NODE]       only these nodes may see and borrow it\n"
		"  --force                even if it is in use, has no reset or holds data to be\n"
		"                         erased, or NODE is unknown\n"
		"  --allow-vendor-config  let borrowers use vendor-specific config space\n"
		"  --bar-size BAR=SIZE    resize a resizable BAR until the offer is stopped\n"
		"  --direct-path          route its DMA across its switch, past the IOMMU\n"
		"  --erase                erase an NVMe drive now and after each loan, for the pool\n"
		"  --reconnect-timeout SECONDS\n"
		"                         keep it for a borrower that is away no longer than this\n",
		.run = run_lend,
	}, {
		.name = "share",
		.operand = "DEVICE",
		.options = BIT(OPT_TO) | BIT(OPT_FORCE) | BIT(OPT_NAMESPACE) |
			   BIT(OPT_RECONNECT_TIMEOUT),
		.summary = "Take an NVMe drive from its driver and offer it to many nodes at once.",
		.details =
		"Each borrower, this host too, gets its namespaces as block devices. They must\n"
		"trust each other. An ordinary file system mounts on one, or read-only on many.\n\n"
		"  --to NODE[,NODE]  only these nodes, and this one, may see and borrow it\n"
		"  --force           even if it is in use or has no reset, or NODE or ID is unknown\n"
		"  --namespace ID=NODE[,NODE]\n"
		"                    only these nodes get a disk for that namespace; this guards\n"
		"                    against mistakes, not against a hostile node\n"
		"  --reconnect-timeout SECONDS\n"
		"                    keep the locks of a borrower that is away no longer than this\n",
		.run = run_share,
	}, {
		.name = "stop",
		.operand = "DEVICE",
		.options = BIT(OPT_FORCE) | BIT(OPT_NOW),
		.summary = "Withdraw an offer and give the device back to its former driver.",
		.details =
		"  --force  even if it is lent; the borrower is asked to sync, unmount and return it\n"
		NOW_DETAILS,
		.run = run_stop,
	}, {
		.name = "reclaim",
		.operand = "DEVICE",
		.options = BIT(OPT_FROM) | BIT(OPT_KEEP_OUT) | BIT(OPT_NOW),
		.summary = "Free a device that is lent, reserved or quarantined; keep it on offer.",
		.details =
		"The borrower is asked to sync, unmount and return it, and cut off after a minute.\n\n"
		"  --from NODE\n"
		"           only from that node; a shared drive's other borrowers go on\n"
		"  --keep-out\n"
		"           and do not let it join the shared drive again before admit\n"
		NOW_DETAILS,
		.run = run_reclaim,
	}, {
		.name = "admit",
		.operand = "DEVICE",
		.options = BIT(OPT_NODE),
		.summary = "Let a node that is kept out of a shared drive join it again.",
		.details = "  --node NODE  that node; this must be given\n",
		.run = run_admit,
	}, {
		.name = "drain",
		.operand = "[DEVICE]",
		.options = BIT(OPT_WAIT),
		.summary = "Take no new loans, and wait until all devices, or DEVICE, are back.",
		.details =
		"Without DEVICE it holds for later offers too, and after a reboot.\n\n"
		"  --wait SECONDS  fail if they are not back by then; the draining goes on\n",
		.run = run_drain,
	}, {
		.name = "resume",
		.operand = "[DEVICE]",
		.summary = "Take new loans again, of all devices or of DEVICE.",
		.details = "This undoes drain.\n",
		.run = run_resume,
	}, {
		.name = "smart",
		.operand = "DEVICE",
		.options = BIT(OPT_JSON),
		.summary = "Show the SMART log of an offered NVMe drive that nobody is using.",
		.details = "  --json  print an object\n",
		.run = run_smart,
	}, {
		.name = "metrics",
		.options = BIT(OPT_LOANS_ONLY),
		.summary = "Print the links and this host's offers as Prometheus text.",
		.details = METRICS_DETAILS,
		.run = run_metrics,
	}, {
		.name = "list",
		.options = BIT(OPT_JSON),
		.summary = "Show what this host offers, and who has it.",
		.details = "  --json  print an array of objects, with the terms and counters too\n",
		.run = run_list,
	}, {
		.name = "check",
		.operand = "[DEVICE]",
		.options = BIT(OPT_JSON),
		.summary = "Tell whether this host can lend, or lend DEVICE, and what to change.",
		.details = CHECK_DETAILS,
		.run = run_check,
	},
};

int main(int argc, char **argv)
{
	static const struct cli_tool tool = {
		.name = "smartio-lend",
		.purpose = "Offer this host's PCI devices to the hosts that share an NTB with it.",
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.verbs = verbs,
		.verb_count = ARRAY_SIZE(verbs),
	};

	return cli_main(&tool, argc, argv);
}
