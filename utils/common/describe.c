// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <inttypes.h>
#include <smartio_lease.h>
#include <stdlib.h>

#include "common/describe.h"
#include "common/output.h"

static void add(struct json_object *object, const char *key, struct json_object *value)
{
	if (json_object_object_add(object, key, value))
		need(NULL);
}

void describe_append(struct json_object *array, struct json_object *value)
{
	if (json_object_array_add(array, value))
		need(NULL);
}

void describe_text(struct json_object *object, const char *key, const char *text)
{
	add(object, key, output_string(text));
}

void describe_number(struct json_object *object, const char *key, uint64_t number)
{
	add(object, key, need(json_object_new_uint64(number)));
}

static void add_flag(struct json_object *object, const char *key, bool flag)
{
	add(object, key, need(json_object_new_boolean(flag)));
}

/* For the values that the library gives as 0 when there is none. */
static void add_nonzero(struct json_object *object, const char *key, uint64_t number)
{
	if (number)
		describe_number(object, key, number);
	else
		add(object, key, NULL);
}

static void add_bar_sizes(struct json_object *object, const struct smartio_offer *offer)
{
	uint64_t sizes[SMARTIO_BARS];

	for (unsigned int bar = 0; bar < SMARTIO_BARS; bar++)
		sizes[bar] = smartio_offer_get_bar_size(offer, bar);
	add(object, "bar_sizes", output_bar_sizes(sizes));
}

static void add_nodes(struct json_object *object, const char *key,
		      const struct smartio_offer *offer,
		      const char *(*get)(const struct smartio_offer *offer, size_t index))
{
	struct json_object *nodes = need(json_object_new_array());

	for (size_t i = 0; get(offer, i); i++)
		describe_append(nodes, output_string(get(offer, i)));
	add(object, key, nodes);
}

/* The queues are in the order of the borrowers. */
static void add_clients(struct json_object *object, const struct smartio_offer *offer)
{
	struct json_object *queues = need(json_object_new_array());
	struct json_object *namespaces = need(json_object_new_object());
	char id[sizeof("4294967295")];
	const char *node;
	uint32_t nsid;

	for (size_t i = 0; smartio_offer_get_queues(offer, i); i++)
		describe_append(queues,
				need(json_object_new_uint64(smartio_offer_get_queues(offer, i))));
	for (size_t i = 0; (node = smartio_offer_get_namespace_rule(offer, i, &nsid)); i++) {
		snprintf(id, sizeof(id), "%" PRIu32, nsid);
		if (!json_object_object_get(namespaces, id))
			add(namespaces, id, need(json_object_new_array()));
		describe_append(json_object_object_get(namespaces, id), output_string(node));
	}
	add(object, "queues", queues);
	add(object, "namespaces", namespaces);
	add_nodes(object, "kept_out", offer, smartio_offer_get_kept_out);
}

static void add_item(struct json_object *object, const char *key, const struct smartio_items *items,
		     enum smartio_lease_item item)
{
	struct json_object *names = need(json_object_new_array());

	for (size_t i = 0; smartio_items_get(items, item, i); i++)
		describe_append(names, output_string(smartio_items_get(items, item, i)));
	add(object, key, names);
}

static void add_items(struct json_object *object, struct smartio_ctx *ctx,
		      const struct smartio_device *device)
{
	struct smartio_items *items;

	if (smartio_items_new(ctx, device, &items))
		need(NULL);
	add_item(object, "disks", items, SMARTIO_LEASE_DISK);
	add_item(object, "interfaces", items, SMARTIO_LEASE_INTERFACE);
	add_item(object, "device_nodes", items, SMARTIO_LEASE_DEVICE_NODE);
	describe_text(object, "cdi_device", smartio_items_get(items, SMARTIO_LEASE_CDI_DEVICE, 0));
	smartio_items_free(items);
}

static void add_sharing(struct json_object *object, const struct smartio_device *device)
{
	add_flag(object, "shared", smartio_device_get_shared(device));
	describe_text(object, "control", smartio_device_get_control(device));
	add_flag(object, "read_only", smartio_device_get_read_only(device));
	add_nonzero(object, "queues", smartio_device_get_queues(device));
	add_nonzero(object, "poll_queues", smartio_device_get_poll_queues(device));
}

static void add_identity(struct json_object *object, struct smartio_ctx *ctx, uint32_t vendor_id,
			 uint32_t device_id, uint32_t class_code)
{
	describe_number(object, "vendor_id", vendor_id);
	describe_number(object, "device_id", device_id);
	describe_number(object, "class", class_code);
	describe_text(object, "vendor_name", smartio_lookup_vendor(ctx, vendor_id));
	describe_text(object, "device_name", smartio_lookup_model(ctx, vendor_id, device_id));
	describe_text(object, "class_name", smartio_lookup_class(ctx, class_code));
}

void describe_link(struct json_object *object, const struct smartio_link *link)
{
	uint64_t size = smartio_link_get_window_size(link);
	uint64_t used = smartio_link_get_window_used(link);

	describe_text(object, "ntb", smartio_link_get_ntb(link));
	describe_number(object, "port", smartio_link_get_port(link));
	describe_text(object, "node", smartio_link_get_node(link));
	describe_text(object, "state", smartio_link_state_name(smartio_link_get_state(link)));
	describe_text(object, "reason", smartio_link_get_reason(link));
	add_nonzero(object, "version", smartio_link_get_version(link));
	add_nonzero(object, "peer_version_min", smartio_link_get_peer_version_min(link));
	add_nonzero(object, "peer_version_max", smartio_link_get_peer_version_max(link));
	describe_number(object, "window_size", size);
	describe_number(object, "window_used", used);
	describe_number(object, "window_free", size - used);
	describe_number(object, "connections", smartio_link_get_connections(link));
	describe_number(object, "messages_sent", smartio_link_get_messages_sent(link));
	describe_number(object, "messages_received", smartio_link_get_messages_received(link));
	describe_number(object, "heartbeats_sent", smartio_link_get_heartbeats_sent(link));
	describe_number(object, "heartbeats_received", smartio_link_get_heartbeats_received(link));
}

void describe_offer(struct json_object *object, struct smartio_ctx *ctx,
		    const struct smartio_offer *offer)
{
	describe_text(object, "address", smartio_offer_get_address(offer));
	add_identity(object, ctx, smartio_offer_get_vendor_id(offer),
		     smartio_offer_get_device_id(offer), smartio_offer_get_class(offer));
	describe_text(object, "serial", smartio_offer_get_serial(offer));
	add_nonzero(object, "capacity", smartio_offer_get_capacity(offer));
	describe_text(object, "state", smartio_offer_state_name(smartio_offer_get_state(offer)));
	add_flag(object, "draining", smartio_offer_get_draining(offer));
	describe_number(object, "waiting", smartio_offer_get_waiting(offer));
	add_nodes(object, "waiting_nodes", offer, smartio_offer_get_waiting_node);
	add_nodes(object, "borrowers", offer, smartio_offer_get_borrower);
	add_clients(object, offer);
	add_nodes(object, "suspended", offer, smartio_offer_get_suspended_borrower);
	add_nodes(object, "ntbs", offer, smartio_offer_get_ntb);
	describe_text(object, "reserved_for", smartio_offer_get_reserved_for(offer));
	add_nodes(object, "to", offer, smartio_offer_get_allowed_node);
	describe_number(object, "group", smartio_offer_get_group(offer));
	describe_text(object, "former_driver", smartio_offer_get_former_driver(offer));
	add_flag(object, "vendor_config", smartio_offer_get_vendor_config(offer));
	add_bar_sizes(object, offer);
	add_flag(object, "direct_path", smartio_offer_get_direct_path(offer));
	add_flag(object, "erase", smartio_offer_get_erase(offer));
	describe_number(object, "reconnect_timeout", smartio_offer_get_reconnect_timeout(offer));
	describe_text(object, "reason", smartio_offer_get_reason(offer));
	add_nonzero(object, "since", smartio_offer_get_since(offer));
	describe_number(object, "loans", smartio_offer_get_loans(offer));
	describe_number(object, "suspensions", smartio_offer_get_suspensions(offer));
	describe_number(object, "resets", smartio_offer_get_resets(offer));
	describe_number(object, "config_reads", smartio_offer_get_config_reads(offer));
	describe_number(object, "config_writes", smartio_offer_get_config_writes(offer));
	describe_number(object, "relayed_interrupts", smartio_offer_get_relayed_interrupts(offer));
}

void describe_device(struct json_object *object, struct smartio_ctx *ctx,
		     const struct smartio_device *device)
{
	enum smartio_interrupts interrupts = smartio_device_get_interrupts(device);
	const char *address = smartio_device_get_address(device);
	const char *node = smartio_device_get_node(device);
	char name[SMARTIO_NODE_SIZE + SMARTIO_ADDRESS_SIZE];

	snprintf(name, sizeof(name), "%s/%s", node, address);
	describe_text(object, "device", name);
	describe_text(object, "node", node);
	describe_text(object, "address", address);
	add_identity(object, ctx, smartio_device_get_vendor_id(device),
		     smartio_device_get_device_id(device), smartio_device_get_class(device));
	describe_text(object, "serial", smartio_device_get_serial(device));
	add_nonzero(object, "capacity", smartio_device_get_capacity(device));
	describe_text(object, "state", smartio_device_state_name(smartio_device_get_state(device)));
	add_flag(object, "draining", smartio_device_get_draining(device));
	describe_number(object, "waiting", smartio_device_get_waiting(device));
	describe_text(object, "local_address", smartio_device_get_local_address(device));
	describe_text(object, "holder", smartio_device_get_holder(device));
	describe_number(object, "group", smartio_device_get_group(device));
	add_items(object, ctx, device);
	add_sharing(object, device);
	add_nonzero(object, "dma_window", smartio_device_get_dma_window(device));
	describe_text(object, "interrupts",
		      interrupts ? smartio_interrupts_name(interrupts) : NULL);
	add_flag(object, "erase", smartio_device_get_erase(device));
	add_flag(object, "persistent", smartio_device_get_persistent(device));
	add_flag(object, "reserved", smartio_device_get_reserved(device));
	describe_text(object, "ntb", smartio_device_get_ntb(device));
	add(object, "reconnect_timeout", !smartio_device_get_ntb(device) ? NULL :
	    need(json_object_new_uint64(smartio_device_get_reconnect_timeout(device))));
	describe_text(object, "reason", smartio_device_get_reason(device));
	add_nonzero(object, "since", smartio_device_get_since(device));
	describe_number(object, "suspensions", smartio_device_get_suspensions(device));
	describe_number(object, "config_reads", smartio_device_get_config_reads(device));
	describe_number(object, "config_writes", smartio_device_get_config_writes(device));
	describe_number(object, "relayed_interrupts", smartio_device_get_relayed_interrupts(device));
}

int describe_rows(struct smartio_ctx *ctx, describe_fetch *fetch, struct json_object **rows)
{
	struct smartio_list *list;
	int err = fetch(ctx, &list);

	if (err)
		return err;

	*rows = need(json_object_new_array());
	for (size_t i = 0; i < smartio_list_get_count(list); i++) {
		struct json_object *row = need(json_object_new_object());

		if (smartio_list_get_link(list, i))
			describe_link(row, smartio_list_get_link(list, i));
		else if (smartio_list_get_offer(list, i))
			describe_offer(row, ctx, smartio_list_get_offer(list, i));
		else
			describe_device(row, ctx, smartio_list_get_device(list, i));
		describe_append(*rows, row);
	}
	smartio_list_free(list);
	return 0;
}

/* A node may well load only one of the lender's and the borrower's modules. */
int describe_optional(struct smartio_ctx *ctx, describe_fetch *fetch, struct json_object **rows)
{
	int err = describe_rows(ctx, fetch, rows);

	if (err == -ENOPKG)
		*rows = need(json_object_new_array());
	return err == -ENOPKG ? 0 : err;
}

static int print_rows(const struct cli_call *call, int err, struct json_object *rows,
		      const struct column *columns, bool json)
{
	if (!err && json)
		output_json(rows, false);
	else if (!err)
		output_table(rows, columns);
	json_object_put(rows);
	return err ? cli_result(call, err) : EXIT_SUCCESS;
}

int describe_list(const struct cli_call *call, describe_fetch *fetch, const struct column *columns,
		  bool json)
{
	struct json_object *rows = NULL;
	int err = describe_rows(call->ctx, fetch, &rows);

	return print_rows(call, err, rows, columns, json);
}

/* Whether @value is @wanted, or an array that has it. */
static bool has(struct json_object *value, struct json_object *wanted)
{
	if (!json_object_is_type(value, json_type_array))
		return json_object_equal(value, wanted);
	for (size_t i = 0; i < json_object_array_length(value); i++)
		if (json_object_equal(json_object_array_get_idx(value, i), wanted))
			return true;
	return false;
}

/* Add the @name of each row whose @key has the link's NTB. */
static void add_carried(struct json_object *link, struct json_object *rows, const char *key,
			const char *name)
{
	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		struct json_object *row = json_object_array_get_idx(rows, i);

		if (has(json_object_object_get(row, key), json_object_object_get(link, "ntb")))
			describe_append(json_object_object_get(link, "carries"),
					json_object_get(json_object_object_get(row, name)));
	}
}

/* The links, each with what it carries: borrowed devices, then lent ones. */
int describe_links(const struct cli_call *call, const struct column *columns, bool json)
{
	struct json_object *links = NULL, *devices = NULL, *offers = NULL;
	int err = describe_rows(call->ctx, smartio_list_links, &links);

	if (!err)
		err = describe_optional(call->ctx, smartio_list_devices, &devices);
	if (!err)
		err = describe_optional(call->ctx, smartio_list_offers, &offers);
	for (size_t i = 0; !err && i < json_object_array_length(links); i++) {
		struct json_object *link = json_object_array_get_idx(links, i);

		add(link, "carries", need(json_object_new_array()));
		add_carried(link, devices, "ntb", "device");
		add_carried(link, offers, "ntbs", "address");
	}
	json_object_put(devices);
	json_object_put(offers);
	return print_rows(call, err, links, columns, json);
}
