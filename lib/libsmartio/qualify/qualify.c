// SPDX-License-Identifier: LGPL-2.1-or-later
/* What is tried with a peer, and in what order. */
#include <string.h>

#include "qualify/qualify.h"

static bool leads_to(const struct smartio_link *link, const char *node)
{
	return smartio_link_get_node(link) && !strcmp(smartio_link_get_node(link), node);
}

static int check_offered(struct smartio_ctx *ctx, const char *node, const char *address)
{
	struct smartio_list *devices;
	int err = smartio_list_devices(ctx, &devices);

	if (err)
		return err;
	if (!sio_find_device(devices, node, address))
		err = sio_fail(ctx, -ENODEV,
			       "it is not offered to this node; smartio-borrow list shows what is");
	smartio_list_free(devices);
	return err;
}

/* @address may be NULL. */
static int qualify(struct check_run *run, const char *node, const char *address)
{
	int err = 0;

	if (!run->links)
		return sio_fail(run->ctx, -ENOPKG,
				"ntb_map is not loaded; run modprobe smartio_borrower");
	if (!sio_link_to(run, node))
		return sio_fail(run->ctx, -ENXIO,
				"unknown node; smartio-borrow links lists this node's peers, and smartio-borrow check says why one is missing");
	if (address)
		err = check_offered(run->ctx, node, address);
	if (err)
		return err;

	sio_for_each_link(link, run->links)
		if (leads_to(link, node))
			sio_qualify_link(run, link);

	/* A device on a link that loses or reorders writes might take anything for a command. */
	if (!smartio_check_report_get_failed(run->report))
		return sio_qualify_drive(run, node, address);
	sio_about(run, "device-dma", HOST);
	sio_unknown(run, "not tried; mend the failure above");
	return 0;
}

int smartio_qualify(struct smartio_ctx *ctx, const char *target,
		    struct smartio_check_report **report)
{
	char node[SMARTIO_NODE_SIZE], address[SMARTIO_ADDRESS_SIZE];
	struct smartio_check_report *made = NULL;
	bool names_drive = strchr(target, '/');
	struct check_run run;
	int err = 0;

	if (names_drive)
		err = smartio_resolve_remote(ctx, target, node, address);
	else if (!*target || !sio_copy(node, sizeof(node), target))
		err = sio_fail(ctx, -EINVAL, "'%s': not a node's name; see smartio-borrow links",
			       target);
	if (err)
		return err;

	err = sio_check_privilege(ctx);
	if (!err)
		err = sio_run_begin(&run, ctx, "smartio_borrower");
	if (err)
		return sio_blame(ctx, err, target);

	err = qualify(&run, node, names_drive ? address : NULL);
	if (sio_run_finish(&run, &made))
		return -ENOMEM;
	if (err)
		smartio_check_report_free(made);
	else
		*report = made;
	return sio_blame(ctx, err, target);
}
