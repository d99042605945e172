// SPDX-License-Identifier: GPL-2.0
/*
 * smartio-borrow links --dot: the cluster as this node knows it. A line is a
 * link, and an arrow leads from a device's lender to its holder.
 *
 * Peers choose their names, so a vertex goes by a number, and a name is never
 * anything but the escaped text of a label.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/describe.h"
#include "common/graph.h"
#include "common/output.h"

#define SELF	0

struct graph {
	struct json_object *named;	/* The vertices' numbers, by name. */
	int count;
};

static const char *text_of(struct json_object *row, const char *key)
{
	return json_object_get_string(json_object_object_get(row, key));
}

static bool has_state(struct json_object *row, const char *state)
{
	return !strcmp(text_of(row, "state"), state);
}

/* @text is valid UTF-8. In a label, dot expands both \N and &amp;. */
static void print_text(const char *text)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		if (c[0] == 0xc2 && c[1] < 0xa0)
			printf("\\\\xc2\\\\x%02x", *++c);
		else if (*c < ' ' || *c == 0x7f)
			printf("\\\\x%02x", *c);
		else if (*c == '&')
			printf("&amp;");
		else if (*c == '"' || *c == '\\')
			printf("\\%c", *c);
		else
			putchar(*c);
	}
}

/* Declares a node's vertex when it is first named. Each nameless one is another. */
static int vertex(struct graph *graph, const char *name)
{
	struct json_object *known = name ? json_object_object_get(graph->named, name) : NULL;

	if (known)
		return json_object_get_int(known);
	if (name &&
	    json_object_object_add(graph->named, name, need(json_object_new_int(graph->count))))
		need(NULL);
	printf("\tn%d [label=\"", graph->count);
	print_text(name ? name : "?");
	printf("\"%s];\n", graph->count == SELF ? ", style=bold" : "");
	return graph->count++;
}

static void print_edge(int from, int to, const char *first_line, const char *second_line,
		       const char *state, const char *attributes)
{
	printf("\tn%d -> n%d [label=\"", from, to);
	print_text(first_line);
	if (second_line) {
		printf("\\n");
		print_text(second_line);
	}
	printf("\\n%s\", %s];\n", state, attributes);
}

static void draw_link(struct graph *graph, struct json_object *link)
{
	print_edge(SELF, vertex(graph, text_of(link, "node")), text_of(link, "ntb"), NULL,
		   text_of(link, "state"),
		   has_state(link, "up") ? "dir=none" : "dir=none, style=dashed, color=red");
}

static void draw_loan(int lender, int holder, struct json_object *row, bool in_use)
{
	const char *name = text_of(row, "device_name");

	print_edge(lender, holder, text_of(row, "address"), name ? name : text_of(row, "class_name"),
		   text_of(row, "state"), in_use ? "color=blue" : "color=blue, style=dashed");
}

static void draw_offer(struct graph *graph, struct json_object *offer)
{
	struct json_object *borrowers = json_object_object_get(offer, "borrowers");

	for (size_t i = 0; i < json_object_array_length(borrowers); i++) {
		const char *node = json_object_get_string(json_object_array_get_idx(borrowers, i));

		draw_loan(SELF, vertex(graph, node), offer,
			  !has_state(offer, "reserved") && !has_state(offer, "suspended"));
	}
}

/* The holder of a lost device is a driver, and no node. */
static void draw_device(struct graph *graph, struct json_object *device)
{
	int lender = vertex(graph, text_of(device, "node"));

	/* What this node shares with itself has been drawn with its offers. */
	if (lender == SELF)
		return;
	if (has_state(device, "borrowed") || has_state(device, "suspended") ||
	    has_state(device, "lost"))
		draw_loan(lender, SELF, device, has_state(device, "borrowed"));
	else if (text_of(device, "holder"))
		draw_loan(lender, vertex(graph, text_of(device, "holder")), device, true);
}

static void draw_each(struct graph *graph, struct json_object *rows,
		      void (*draw)(struct graph *graph, struct json_object *row))
{
	for (size_t i = 0; i < json_object_array_length(rows); i++)
		draw(graph, json_object_array_get_idx(rows, i));
}

int graph_cluster(const struct cli_call *call)
{
	struct json_object *links = NULL, *offers = NULL, *devices = NULL;
	char node[SMARTIO_NODE_SIZE];
	int err = smartio_node_name(call->ctx, node);

	if (!err)
		err = describe_rows(call->ctx, smartio_list_links, &links);
	if (!err)
		err = describe_optional(call->ctx, smartio_list_offers, &offers);
	if (!err)
		err = describe_optional(call->ctx, smartio_list_devices, &devices);
	if (!err) {
		struct graph graph = { .named = need(json_object_new_object()) };
		struct json_object *self = output_string(node);

		printf("digraph smartio {\n\tnode [shape=box];\n");
		vertex(&graph, json_object_get_string(self));
		draw_each(&graph, links, draw_link);
		draw_each(&graph, offers, draw_offer);
		draw_each(&graph, devices, draw_device);
		printf("}\n");
		json_object_put(self);
		json_object_put(graph.named);
	}
	json_object_put(links);
	json_object_put(offers);
	json_object_put(devices);
	return cli_result(call, err);
}
