// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/describe.h"
#include "common/metrics.h"

/* One series for each row: the value of @key, or whether that is @state. Tables end with {}. */
struct metric {
	const char *name, *key, *state, *help;
};

static const struct metric link_metrics[] = {
	{ "link_up", "state", "up", "Whether the link can carry loans." },
	{ "link_connections_total", "connections", NULL, "Times that the link has come up." },
	{ "window_size_bytes", "window_size", NULL, "The size of this node's inbound window." },
	{ "window_used_bytes", "window_used", NULL, "What BARs and DMA take of that window." },
	{}
};

static const struct metric offer_metrics[] = {
	{ "offer_quarantined", "state", "quarantined", "Whether its reset or erasure has failed." },
	{ "offer_draining", "draining", NULL, "Whether it takes no new loans." },
	{ "offer_waiting_jobs", "waiting", NULL, "Jobs that wait for it." },
	{ "offer_loans_total", "loans", NULL, "Its loans since it was offered." },
	{ "offer_suspensions_total", "suspensions", NULL, "Times that a loan of it was suspended." },
	{ "offer_resets_total", "resets", NULL, "Its resets since it was offered." },
	{}
};

static const struct metric device_metrics[] = {
	{ "device_waiting_jobs", "waiting", NULL, "Jobs of any node that wait for it." },
	{ "device_suspensions_total", "suspensions", NULL,
	  "Times that this node's loan of it was suspended." },
	{}
};

#define for_each_row(row, rows) \
	for (size_t at = 0; ((row) = json_object_array_get_idx(rows, at)); at++)

static const char *text_of(struct json_object *row, const char *key)
{
	const char *text = json_object_get_string(json_object_object_get(row, key));

	return text ? text : "";
}

static void print_heading(const char *name, const char *help)
{
	printf("# HELP smartio_%s %s\n# TYPE smartio_%s %s\n", name, help, name,
	       strstr(name, "_total") ? "counter" : "gauge");
}

static void print_labels(struct json_object *row, const char * const *keys)
{
	for (size_t i = 0; keys[i]; i++) {
		printf("%c%s=\"", i ? ',' : '{', keys[i]);
		for (const char *c = text_of(row, keys[i]); *c; c++)
			printf(strchr("\"\\\n", *c) ? "\\%c" : "%c", *c == '\n' ? 'n' : *c);
		putchar('"');
	}
	putchar('}');
}

static void print_rows(struct json_object *rows, const struct metric *metric,
		       const char * const *labels)
{
	struct json_object *row;

	for (; metric->name; metric++) {
		print_heading(metric->name, metric->help);
		for_each_row(row, rows) {
			printf("smartio_%s", metric->name);
			print_labels(row, labels);
			printf(" %" PRIu64 "\n", metric->state ?
			       !strcmp(text_of(row, metric->key), metric->state) :
			       json_object_get_uint64(json_object_object_get(row, metric->key)));
		}
	}
}

/* A loan is of a whole group, so only the first of its functions counts. */
static bool leads_group(struct json_object *rows, struct json_object *row)
{
	struct json_object *other;

	for_each_row(other, rows)
		if (!strcmp(text_of(other, "group"), text_of(row, "group")) &&
		    !strcmp(text_of(other, "node"), text_of(row, "node")))
			break;
	return other == row;
}

static size_t count_state(struct json_object *rows, const char *state)
{
	struct json_object *row;
	size_t count = 0;

	for_each_row(row, rows)
		count += !strcmp(text_of(row, "state"), state) && leads_group(rows, row);
	return count;
}

static void print_states(const char *name, const char *help, struct json_object *rows,
			 const char * const *states)
{
	print_heading(name, help);
	for (; *states; states++)
		printf("smartio_%s{state=\"%s\"} %zu\n", name, *states, count_state(rows, *states));
}

static void print_loans(const char *role, size_t active, size_t suspended, size_t lost)
{
	const char * const states[] = { "active", "suspended", "lost" };
	const size_t counts[] = { active, suspended, lost };

	print_heading("loans", "Loans that this node has granted or taken.");
	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		printf("smartio_loans{role=\"%s\",state=\"%s\"} %zu\n", role, states[i], counts[i]);
}

static void print_offers(struct json_object *offers)
{
	size_t loans = 0, suspended = 0;
	struct json_object *row;

	for_each_row(row, offers) {
		if (!leads_group(offers, row) ||
		    !strstr("lent shared suspended", text_of(row, "state")))
			continue;
		loans += json_object_array_length(json_object_object_get(row, "borrowers"));
		suspended += json_object_array_length(json_object_object_get(row, "suspended"));
	}
	print_loans("lender", loans - suspended, suspended, 0);
	print_states("offers", "This node's offers.", offers, (const char *[]){
		"offered", "lent", "shared", "suspended", "reserved", "erasing", "quarantined", NULL
	});
	print_rows(offers, offer_metrics, (const char *[]){ "address", "serial", NULL });
}

static void print_devices(struct json_object *devices)
{
	print_loans("borrower", count_state(devices, "borrowed"), count_state(devices, "suspended"),
		    count_state(devices, "lost"));
	print_states("devices", "What peers offer to this node.", devices, (const char *[]){
		"available", "busy", "borrowed", "suspended", "lost", NULL
	});
	print_rows(devices, device_metrics, (const char *[]){ "node", "address", "serial", NULL });
}

static void print_host(struct smartio_ctx *ctx, struct json_object *links)
{
	uint64_t faults;

	print_rows(links, link_metrics, (const char *[]){ "ntb", "node", NULL });
	if (smartio_count_iommu_faults(ctx, &faults))
		return;
	print_heading("iommu_faults_total", "IOMMU faults that the kernel has logged.");
	printf("smartio_iommu_faults_total %" PRIu64 "\n", faults);
}

static int print(const struct cli_call *call, bool loans_only, describe_fetch *fetch,
		 void (*print_list)(struct json_object *rows))
{
	struct json_object *links = NULL, *rows = NULL;
	int err = describe_rows(call->ctx, smartio_list_links, &links);

	if (!err)
		err = describe_optional(call->ctx, fetch, &rows);
	if (!err && !loans_only)
		print_host(call->ctx, links);
	if (!err)
		print_list(rows);
	json_object_put(links);
	json_object_put(rows);
	return cli_result(call, err);
}

int metrics_of_lender(const struct cli_call *call, bool loans_only)
{
	return print(call, loans_only, smartio_list_offers, print_offers);
}

int metrics_of_borrower(const struct cli_call *call, bool loans_only)
{
	return print(call, loans_only, smartio_list_devices, print_devices);
}
