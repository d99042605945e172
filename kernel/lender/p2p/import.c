// SPDX-License-Identifier: GPL-2.0
/* Imports: what other lenders have exported to this node. */
#include <linux/slab.h>

#include "p2p/p2p.h"

static void import_free(struct lender_import *import)
{
	lender_routes_revoke(import);
	list_del(&import->node);
	ntb_map_range_free(&import->range);
	kfree(import);
}

int lender_import_add(struct ntb_map_peer *peer, const struct wire_exported *body,
		      struct smartio_error *error)
{
	struct lender_import *import;
	int err;

	if (lender_import_find(le64_to_cpu(body->key)) || !wire_path_is_valid(&body->path) ||
	    !PAGE_ALIGNED(le64_to_cpu(body->window_offset)))
		return -EINVAL;

	import = kzalloc(sizeof(*import), GFP_KERNEL);
	if (!import)
		return -ENOMEM;
	import->key = le64_to_cpu(body->key);
	import->probe_offset = le64_to_cpu(body->probe_offset);
	import->can_probe = body->flags & WIRE_EXPORTED_PROBE;
	import->path = body->path;
	ntb_map_path_add_ntb(&import->path, peer, false);
	import->path.largest_payload = min_t(u8, body->path.largest_payload, WIRE_PATH_PAYLOAD_MAX);
	err = ntb_map_range_import(peer, &import->range, le64_to_cpu(body->window_offset),
				   le64_to_cpu(body->size), error);
	if (err)
		kfree(import);
	else
		list_add(&import->node, &lender_imports);
	return err;
}

int lender_import_del(struct ntb_map_peer *peer, const struct wire_exported *body)
{
	struct lender_import *import = lender_import_find(le64_to_cpu(body->key));

	if (import && import->range.peer == peer)
		import_free(import);
	ntb_map_send(peer, WIRE_SERVICE_LENDER, WIRE_DROPPED, body, sizeof(*body));
	return 0;
}

void lender_imports_peer_down(struct ntb_map_peer *peer)
{
	struct lender_import *import, *next;

	list_for_each_entry_safe(import, next, &lender_imports, node)
		if (import->range.peer == peer)
			import_free(import);
}
