// SPDX-License-Identifier: LGPL-2.1-or-later
/* Which checks a lender and a borrower get, and in what order. */
#include <stdlib.h>

#include "check/check.h"

int sio_run_begin(struct check_run *run, struct smartio_ctx *ctx, const char *module)
{
	int err;

	*run = (struct check_run){
		.ctx = ctx,
		.module = module,
		.privileged = !sio_check_privilege(ctx),
	};
	err = smartio_list_links(ctx, &run->links);
	if (err && err != -ENOPKG)
		return err;
	run->report = sio_report_new();
	if (run->report)
		return 0;
	smartio_list_free(run->links);
	return sio_no_memory(ctx);
}

/* @only is the one NTB of interest, or NULL. */
static void check_host(struct check_run *run, const char *only)
{
	sio_check_modules(run);
	sio_check_remapping(run);
	sio_check_each_ntb(run, only);
	if (!run->ntb_count)
		sio_check_host_iommu(run);
}

int sio_run_finish(struct check_run *run, struct smartio_check_report **report)
{
	smartio_list_free(run->links);
	free(run->ntbs);
	if (run->out_of_memory) {
		smartio_check_report_free(run->report);
		return sio_no_memory(run->ctx);
	}
	*report = run->report;
	return 0;
}

int smartio_check_lend(struct smartio_ctx *ctx, const char *device,
		       struct smartio_check_report **report)
{
	char address[SMARTIO_ADDRESS_SIZE];
	struct check_run run;
	int err = device ? smartio_resolve(ctx, device, address) : 0;

	if (!err)
		err = sio_run_begin(&run, ctx, LENDER_DRIVER);
	if (err)
		return err;
	check_host(&run, NULL);
	if (device)
		sio_check_device(&run, address);
	return sio_run_finish(&run, report);
}

int smartio_check_borrow(struct smartio_ctx *ctx, const char *device,
			 struct smartio_check_report **report)
{
	char node[SMARTIO_NODE_SIZE], address[SMARTIO_ADDRESS_SIZE];
	const struct smartio_link *link;
	struct check_run run;
	int err = device ? smartio_resolve_remote(ctx, device, node, address) : 0;

	if (!err)
		err = sio_run_begin(&run, ctx, "smartio_borrower");
	if (err)
		return err;
	link = device ? sio_link_to(&run, node) : NULL;
	check_host(&run, link ? smartio_link_get_ntb(link) : NULL);
	for (size_t i = 0; i < run.ntb_count; i++)
		sio_check_dma_window(&run, &run.ntbs[i]);
	if (device)
		sio_check_offer(&run, node, address);
	return sio_run_finish(&run, report);
}
