// SPDX-License-Identifier: GPL-2.0
/* smartio-borrow: use the PCI devices that peers offer. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "borrow/qualify.h"
#include "common/check.h"
#include "common/describe.h"
#include "common/graph.h"
#include "common/metrics.h"
#include "common/monitor.h"
#include "common/output.h"
#include "common/progress.h"
#include "common/run.h"

enum {
	OPT_COUNT, OPT_WAIT, OPT_DRIVER, OPT_DMA_WINDOW, OPT_INTERRUPTS, OPT_READ_ONLY, OPT_QUEUES,
	OPT_POLL_QUEUES, OPT_PERSISTENT, OPT_RECONNECT_TIMEOUT, OPT_FORCE, OPT_JSON, OPT_DOT,
	OPT_LOANS_ONLY,
};

static const struct cli_option options[] = {
	[OPT_COUNT] = { "count", "N" },
	[OPT_WAIT] = { "wait", "SECONDS" },
	[OPT_DRIVER] = { "driver", "NAME" },
	[OPT_DMA_WINDOW] = { "dma-window", "SIZE" },
	[OPT_INTERRUPTS] = { "interrupts", "direct|relayed" },
	[OPT_READ_ONLY] = { "read-only", NULL },
	[OPT_QUEUES] = { "queues", "N" },
	[OPT_POLL_QUEUES] = { "poll-queues", "N" },
	[OPT_PERSISTENT] = { "persistent", NULL },
	[OPT_RECONNECT_TIMEOUT] = { "reconnect-timeout", "SECONDS" },
	[OPT_FORCE] = { "force", NULL },
	[OPT_JSON] = { "json", NULL },
	[OPT_DOT] = { "dot", NULL },
	[OPT_LOANS_ONLY] = { "loans-only", NULL },
};

static int set_dma_window(const struct cli_call *call, struct smartio_borrow_options *borrow)
{
	const char *text = call->options[OPT_DMA_WINDOW];
	uint64_t size;

	if (smartio_parse_size(call->ctx, text, &size))
		return cli_error(EXIT_MISUSE, "--dma-window %s", smartio_ctx_get_error(call->ctx));
	if (!size)
		return cli_error(EXIT_MISUSE,
				 "--dma-window %s: the window cannot be empty; give a size such as 256M",
				 text);
	smartio_borrow_options_set_dma_window(borrow, size);
	return EXIT_SUCCESS;
}

static int set_interrupts(const char *text, struct smartio_borrow_options *borrow)
{
	for (int mode = SMARTIO_INTERRUPTS_DIRECT; mode <= SMARTIO_INTERRUPTS_RELAYED; mode++)
		if (!strcmp(text, smartio_interrupts_name(mode)) &&
		    !smartio_borrow_options_set_interrupts(borrow, mode))
			return EXIT_SUCCESS;
	return cli_error(EXIT_MISUSE, "--interrupts %s: no such mode; give direct or relayed",
			 text);
}

static int set_queues(const struct cli_call *call, int option, struct smartio_borrow_options *borrow,
		      void (*set)(struct smartio_borrow_options *borrow, uint32_t count))
{
	const char *text = call->options[option];
	char *end;
	unsigned long count = strtoul(text, &end, 10);

	if (*text < '1' || *text > '9' || *end || count > UINT16_MAX)
		return cli_error(EXIT_MISUSE, "--%s %s: not a count; give one such as 2",
				 options[option].name, text);
	set(borrow, count);
	return EXIT_SUCCESS;
}

static int set_options(const struct cli_call *call, struct smartio_borrow_options *borrow)
{
	int status = EXIT_SUCCESS;
	uint32_t seconds;

	smartio_borrow_options_set_persistent(borrow, call->options[OPT_PERSISTENT]);
	if (smartio_borrow_options_set_driver(borrow, call->options[OPT_DRIVER]))
		status = cli_error(EXIT_MISUSE,
				   "--driver '%s': not a driver's name; give one such as vfio-pci, or none",
				   call->options[OPT_DRIVER]);
	if (!status && call->options[OPT_DMA_WINDOW])
		status = set_dma_window(call, borrow);
	smartio_borrow_options_set_read_only(borrow, call->options[OPT_READ_ONLY]);
	if (!status && call->options[OPT_QUEUES])
		status = set_queues(call, OPT_QUEUES, borrow, smartio_borrow_options_set_queues);
	if (!status && call->options[OPT_POLL_QUEUES])
		status = set_queues(call, OPT_POLL_QUEUES, borrow,
				    smartio_borrow_options_set_poll_queues);
	if (!status && call->options[OPT_INTERRUPTS])
		status = set_interrupts(call->options[OPT_INTERRUPTS], borrow);
	if (!status && call->options[OPT_RECONNECT_TIMEOUT]) {
		status = cli_parse_timeout(call, call->options[OPT_RECONNECT_TIMEOUT], &seconds);
		if (!status)
			smartio_borrow_options_set_reconnect_timeout(borrow, seconds);
	}
	return status;
}

/* As a row of the list. */
static int print_loan(const struct cli_call *call, const struct smartio_loan *loan)
{
	struct json_object *rows = NULL, *name = output_string(smartio_loan_get_device(loan));
	struct json_object *row = NULL;
	int status = cli_result(call, describe_rows(call->ctx, smartio_list_devices, &rows));

	for (size_t i = 0; !status && (row = json_object_array_get_idx(rows, i)); i++)
		if (json_object_equal(json_object_object_get(row, "device"), name))
			break;
	if (row && json_object_object_get(row, "local_address"))
		output_json(row, false);
	else if (!status)
		status = cli_error(EXIT_FAILURE, "%s: the loan ended as soon as it began; see dmesg",
				   call->operand);
	json_object_put(name);
	json_object_put(rows);
	return status;
}

static int borrow_and_settle(const struct cli_call *call,
			     const struct smartio_borrow_options *borrow, struct smartio_loan **loan)
{
	char node[SMARTIO_NODE_SIZE], address[SMARTIO_ADDRESS_SIZE];
	int err = smartio_resolve_remote(call->ctx, call->operand, node, address);

	if (err)
		return cli_parse_result(call, err);
	progress_start(call->operand, "waiting for its driver");
	err = smartio_borrow(call->ctx, call->operand, borrow, loan);
	if (!err)
		smartio_loan_settle(call->ctx, *loan);
	return cli_result(call, err);
}

static int run_borrow(const struct cli_call *call)
{
	struct smartio_borrow_options *borrow = need(smartio_borrow_options_new());
	struct smartio_loan *loan = NULL;
	int status = set_options(call, borrow);

	if (!status)
		status = borrow_and_settle(call, borrow, &loan);
	if (!status && call->options[OPT_JSON])
		status = print_loan(call, loan);
	else if (!status)
		puts(smartio_loan_get_local_address(loan));
	smartio_loan_free(loan);
	smartio_borrow_options_free(borrow);
	return status;
}

static int run_run(const struct cli_call *call)
{
	struct smartio_borrow_options *borrow = need(smartio_borrow_options_new());
	int status = set_options(call, borrow);
	unsigned int count = 1;
	uint64_t wait_ms = 0;

	if (!status)
		status = run_parse_count(call->options[OPT_COUNT], &count);
	if (!status)
		status = run_parse_wait(call->options[OPT_WAIT], &wait_ms);
	if (!status)
		status = run_with_devices(call, count, wait_ms, borrow);
	smartio_borrow_options_free(borrow);
	return status;
}

/* Malformed text is misuse, unlike the failures that come later. */
static int check_operand(const struct cli_call *call, const char *operand)
{
	char node[SMARTIO_NODE_SIZE], address[SMARTIO_ADDRESS_SIZE];
	int err = 0;

	if (*operand != '/' && strchr(operand, '/'))
		err = smartio_resolve_remote(call->ctx, operand, node, address);
	else if (*operand != '/' && strchr(operand, ':'))
		err = smartio_parse_address(call->ctx, operand, address);
	return err == -EINVAL ? cli_parse_result(call, err) : EXIT_SUCCESS;
}

static int check_operands(const struct cli_call *call)
{
	int status = EXIT_SUCCESS;

	for (char **operand = call->operands; !status && *operand; operand++)
		status = check_operand(call, *operand);
	return status;
}

static int run_return(const struct cli_call *call)
{
	const char * const *devices = (const char * const *)call->operands;
	unsigned int flags = call->options[OPT_FORCE] ? SMARTIO_FORCE : 0;
	int status = check_operands(call);

	if (status)
		return status;
	progress_start(devices[1] ? NULL : *devices,
		       "returning; its lender resets it, and may erase it");
	return cli_parse_result(call, smartio_return_all(call->ctx, devices, flags));
}

static int run_unmount(const struct cli_call *call)
{
	int status = check_operands(call);

	if (status)
		return status;
	progress_start(NULL, "syncing and unmounting");
	return cli_parse_result(call,
				smartio_unmount(call->ctx, (const char * const *)call->operands));
}

static int run_list(const struct cli_call *call)
{
	static const struct column columns[] = {
		{ "DEVICE", "device", COLUMN_TEXT },
		{ "ID", "vendor_id", COLUMN_IDS },
		{ "STATE", "state", COLUMN_STATE },
		{ "LOCAL", "local_address", COLUMN_TEXT },
		{ "HOLDER", "holder", COLUMN_TEXT },
		{ "SINCE", "since", COLUMN_TIME },
		{ "WAITING", "waiting", COLUMN_COUNT },
		{ "SERIAL", "serial", COLUMN_TEXT },
		{ "SIZE", "capacity", COLUMN_SIZE },
		{ "NAME", "device_name", COLUMN_NAME },
		{}
	};

	return describe_list(call, smartio_list_devices, columns, call->options[OPT_JSON]);
}

static int run_links(const struct cli_call *call)
{
	static const struct column columns[] = {
		{ "NODE", "node", COLUMN_TEXT },
		{ "STATE", "state", COLUMN_TEXT },
		{ "NTB", "ntb", COLUMN_TEXT },
		{ "PORT", "port", COLUMN_TEXT },
		{ "WINDOW", "window_size", COLUMN_SIZE },
		{ "USED", "window_used", COLUMN_SIZE },
		{ "FREE", "window_free", COLUMN_SIZE },
		{ "CARRIES", "carries", COLUMN_TEXT },
		{ "REASON", "reason", COLUMN_TEXT },
		{}
	};

	if (call->options[OPT_DOT] && call->options[OPT_JSON])
		return cli_error(EXIT_MISUSE, "--dot and --json exclude each other; give one");
	if (call->options[OPT_DOT])
		return graph_cluster(call);
	return describe_links(call, columns, call->options[OPT_JSON]);
}

static int run_monitor(const struct cli_call *call)
{
	return monitor_events(call, call->options[OPT_JSON]);
}

static int run_metrics(const struct cli_call *call)
{
	return metrics_of_borrower(call, call->options[OPT_LOANS_ONLY]);
}

static int run_cdi(const struct cli_call *call)
{
	return cli_result(call, smartio_update_cdi(call->ctx, call->operand));
}

static int run_check(const struct cli_call *call)
{
	return check_and_print(call, smartio_check_borrow, call->options[OPT_JSON]);
}

static int run_qualify(const struct cli_call *call)
{
	progress_start(call->operand, "testing");
	return qualify_and_print(call, call->options[OPT_JSON]);
}

static const struct cli_verb verbs[] = {
	{
		.operand = "NODE/ADDRESS|NODE/serial=SERIAL",
		.options = BIT(OPT_DRIVER) | BIT(OPT_DMA_WINDOW) | BIT(OPT_INTERRUPTS) |
			   BIT(OPT_READ_ONLY) | BIT(OPT_QUEUES) | BIT(OPT_POLL_QUEUES) |
			   BIT(OPT_PERSISTENT) | BIT(OPT_RECONNECT_TIMEOUT) | BIT(OPT_JSON),
		.summary = "Borrow a device, wait for its driver, and print its local address.",
		.details =
		"NODE/ADDRESS is a device as list shows it; the PCI domain may be left out.\n"
		"A shared drive comes as block devices, and the first one's path is printed.\n\n"
		"  --driver NAME      bind this driver instead of the usual one; none binds none\n"
		"  --dma-window SIZE  limit the memory that it can have mapped at once, such as 4G\n"
		"  --interrupts MODE  direct from the device, or relayed by the lender\n"
		"  --read-only        have a shared drive's block devices refuse writes\n"
		"  --queues N         take this many of a shared drive's I/O queues\n"
		"  --poll-queues N    and this many more for io_uring's polled I/O\n"
		"  --persistent       if the loan is lost, have it reserved for this host\n"
		"  --reconnect-timeout SECONDS\n"
		"                     how long to wait for a lost link or a hung lender (600)\n"
		"  --json             print it as list does, with its disks and interfaces\n",
		.run = run_borrow,
	}, {
		.name = "return",
		.operand = "NODE/ADDRESS|LOCAL_ADDRESS|DISK|INTERFACE...",
		.takes_several = true,
		.options = BIT(OPT_FORCE),
		.summary = "Give devices back, and wait until they can be borrowed again.",
		.details = "  --force  even if one is in use or its driver holds on\n",
		.run = run_return,
	}, {
		.name = "unmount",
		.operand = "NODE/ADDRESS|LOCAL_ADDRESS...",
		.takes_several = true,
		.summary = "Sync and take down the mounts, swap and volumes on borrowed devices.",
		.details =
		"A volume that has other members too is left as it is. The kernel runs this when a\n"
		"lender asks for a device, and when the holder of a lease has died.\n",
		.run = run_unmount,
	}, {
		.name = "run",
		.operand = "NODE/ADDRESS|CLASS|VENDOR:DEVICE",
		.options = BIT(OPT_COUNT) | BIT(OPT_WAIT) | BIT(OPT_DRIVER) | BIT(OPT_DMA_WINDOW) |
			   BIT(OPT_INTERRUPTS) | BIT(OPT_RECONNECT_TIMEOUT),
		.runs_command = true,
		.summary = "Run a command with free devices from any lender, then return them.",
		.details =
		"CLASS is gpu, nvme or net. Several kinds can be given, with commas between.\n"
		"Storage that is not asked for by name must have been lent with --erase.\n"
		"The command gets all of the devices or does not run, and its status is passed on.\n"
		"It finds them in SMARTIO_DEVICES, SMARTIO_ADDRESSES, SMARTIO_DEVICE_NODES,\n"
		"SMARTIO_DISKS, SMARTIO_INTERFACES and SMARTIO_CDI_DEVICES.\n\n"
		"  --count N       this many of each kind, from one lender if one has enough\n"
		"  --wait SECONDS  wait in line for that long, or forever; then exit with 75\n\n"
		"The other options are those of a borrow.\n",
		.run = run_run,
	}, {
		.name = "list",
		.options = BIT(OPT_JSON),
		.summary = "Show the devices that peers offer to this host, and who has them.",
		.details = "  --json  print an array of objects, with disks and counters too\n",
		.run = run_list,
	}, {
		.name = "links",
		.options = BIT(OPT_JSON) | BIT(OPT_DOT),
		.summary = "Show the peers, the state of each link, its window space and its loans.",
		.details =
		"  --json  print an array of objects, with versions and counters too\n"
		"  --dot   draw the links and the loans, for Graphviz's dot\n",
		.run = run_links,
	}, {
		.name = "monitor",
		.options = BIT(OPT_JSON),
		.summary = "Print a line whenever a link, a device or an offer changes.",
		.details = "  --json  print each event as an object\n",
		.run = run_monitor,
	}, {
		.name = "metrics",
		.options = BIT(OPT_LOANS_ONLY),
		.summary = "Print the links and this host's borrowing as Prometheus text.",
		.details = METRICS_DETAILS,
		.run = run_metrics,
	}, {
		.name = "cdi",
		.operand = "[SYSFS_PATH]",
		.summary = "Bring the specs for container runtimes in /run/cdi up to date.",
		.details = "udev runs this when a borrowed device, or one of its nodes, comes or goes.\n",
		.run = run_cdi,
	}, {
		.name = "check",
		.operand = "[NODE/ADDRESS]",
		.options = BIT(OPT_JSON),
		.summary = "Tell whether this host can borrow, or borrow that, and what to change.",
		.details = CHECK_DETAILS,
		.run = run_check,
	}, {
		.name = "qualify",
		.operand = "NODE[/ADDRESS]",
		.options = BIT(OPT_JSON),
		.summary = "Test the links to a peer, and its root complex, and change no data.",
		.details =
		"It tests each window both ways, ordering, interrupts, latency and bandwidth.\n"
		"If the peer offers a free NVMe drive, or ADDRESS names one, it borrows that for a\n"
		"moment and reads it, to show that a device's DMA gets here. It takes under a\n"
		"minute, and exits with 1 if a test has failed.\n\n"
		"  --json  print a report for a bug, without host names or serial numbers\n",
		.run = run_qualify,
	},
};

int main(int argc, char **argv)
{
	static const struct cli_tool tool = {
		.name = "smartio-borrow",
		.purpose = "Use another host's PCI devices as if they were plugged into this one.",
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.verbs = verbs,
		.verb_count = ARRAY_SIZE(verbs),
	};

	return cli_main(&tool, argc, argv);
}
