// SPDX-License-Identifier: LGPL-2.1-or-later
/* The kernel's trial of a link, in words. */
#include <stdio.h>

#include "core/netlink.h"
#include "qualify/qualify.h"

#define RESULT(name)	sio_number(result, NTB_MAP_A_RESULT_##name)
#define SMALLER		"give both NTBs the same, smaller window, and check the requester ID tables"

static const struct step {
	const char *name;
	int attr;
	const char *passed;
	const char *failed;
} steps[] = {
	{ "doorbells", NTB_MAP_A_RESULT_DOORBELLS, "they interrupt the far host",
	  "none interrupts the far host, so each message waits for a heartbeat; check that host's /proc/interrupts and dmesg for its NTB, and boot it without pci=nomsi" },
	{ "window-reads", NTB_MAP_A_RESULT_READS, "the end of the window reads as it should",
	  "the end of the window does not read as it should; " SMALLER },
	{ "window-writes", NTB_MAP_A_RESULT_WRITES, "writes to the end of the window arrive",
	  "writes to the end of the window are lost or changed; " SMALLER },
	{ "ordering", NTB_MAP_A_RESULT_ORDERING, "no write overtakes an earlier one",
	  "writes overtake earlier ones, which corrupts data; lend nothing until relaxed ordering is off in both hosts' firmware and in the NTBs" },
	{ "interrupts", NTB_MAP_A_RESULT_INTERRUPTS, "a write to the second window interrupts",
	  "a write to the second window raises no interrupt; have the far host borrow with --interrupts relayed, or give that window 2 MiB" },
};

static void judge(struct check_run *run, const struct step *step, uint64_t outcome)
{
	switch (outcome) {
	case NTB_MAP_OUTCOME_PASSED:
		sio_ok(run, "%s", step->passed);
		break;
	case NTB_MAP_OUTCOME_UNTRIED:
		sio_unknown(run, "not tried; mend the failure above");
		break;
	case NTB_MAP_OUTCOME_NO_WINDOW:
		sio_warning(run, "there is no second window, so a lender's CPU relays each one; give the NTBs one of 2 MiB");
		break;
	case NTB_MAP_OUTCOME_UNREMAPPED:
		sio_warning(run, "the far host does not remap interrupts, so its second window stays closed; turn that on in its firmware");
		break;
	default:
		sio_failed(run, "%s", step->failed);
	}
}

static void add_latency(struct check_run *run, const char *name, const char *subject, uint64_t ns,
			const char *what)
{
	if (!ns)
		return;
	sio_about(run, name, subject);
	sio_measure(run, ns, "ns");
	sio_ok(run, "%s takes %.2f us", what, (double)ns / 1e3);
}

static void add_rate(struct check_run *run, const char *name, const char *subject, uint64_t rate,
		     const char *what)
{
	sio_about(run, name, subject);
	if (rate)
		sio_rate(run, rate, what);
}

static void add_result(struct check_run *run, const char *subject, const struct record *result)
{
	unsigned int kernel = RESULT(KERNEL), root = RESULT(ROOT_ID);

	sio_measure(run, RESULT(WINDOW_SIZE), "bytes");
	sio_ok(run, "Linux %u.%u under the root complex %04x:%04x reaches a window of %s",
	       kernel >> 16, kernel >> 8 & 0xff, root >> 16, root & 0xffff,
	       sio_size(RESULT(WINDOW_SIZE)));

	for (const struct step *step = steps; step < steps + ARRAY_SIZE(steps); step++) {
		sio_about(run, step->name, subject);
		judge(run, step, sio_number(result, step->attr));
	}
	add_latency(run, "read-latency", subject, RESULT(READ_NS), "a read");
	add_latency(run, "message-latency", subject, RESULT(QUESTION_NS),
		    "a doorbell and its answer");
	add_rate(run, "read-rate", subject, RESULT(READ_RATE), "one CPU reads");
	add_rate(run, "write-rate", subject, RESULT(WRITE_RATE), "one CPU writes");
}

static void try_direction(struct check_run *run, const char *ntb, bool inbound)
{
	struct nl_msg *request = sio_request(&sio_links, NTB_MAP_CMD_TRIAL);
	bool complete = request && sio_put_text(request, NTB_MAP_A_TRIAL_NTB, ntb) &&
			sio_put_flag(request, NTB_MAP_A_TRIAL_INBOUND, inbound);
	char subject[SMARTIO_ADDRESS_SIZE + sizeof(" out")];
	struct smartio_list *result;
	int err = sio_command(run->ctx, &sio_links, request, complete, &result);

	snprintf(subject, sizeof(subject), "%s %s", ntb, inbound ? "in" : "out");
	sio_about(run, "direction", subject);
	if (err) {
		sio_refused(run, err, "run smartio-borrow check on both hosts");
		return;
	}
	add_result(run, subject, result->records);
	smartio_list_free(result);
}

void sio_qualify_link(struct check_run *run, const struct smartio_link *link)
{
	const char *ntb = smartio_link_get_ntb(link);
	char id[ID_SIZE];

	sio_local_id(ntb, id);
	sio_about(run, "link", ntb);
	if (smartio_link_get_state(link) != SMARTIO_LINK_UP) {
		sio_failed(run, "%s NTB %s: the link is %s; run smartio-borrow check on both hosts",
			   sio_ntb_name(ntb), id, smartio_link_state_name(smartio_link_get_state(link)));
		return;
	}
	sio_ok(run, "%s NTB %s, revision %02lx: the link is up", sio_ntb_name(ntb), id,
	       sio_pci_number(ntb, "revision"));
	try_direction(run, ntb, false);
	try_direction(run, ntb, true);
}
