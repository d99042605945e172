// SPDX-License-Identifier: GPL-2.0
/*
 * A reservation must outlast a crash of this host, whether or not the service is
 * running. Otherwise the drive could be given to another node, or erased.
 */
#include <smartio/helper.h>

#include "offer/state.h"

static char helper[SMARTIO_HELPER_SIZE];
module_param_string(helper, helper, sizeof(helper), 0644);
MODULE_PARM_DESC(helper, "Path of smartio-config, which records reservations and tidies up after jobs (default: in /usr/local/bin or /usr/bin)");

int lender_run_helper(char *verb)
{
	char *argv[3] = { [1] = verb };

	return smartio_run_helper(helper, "smartio-config", argv);
}

static void record(struct work_struct *work)
{
	int ret = lender_run_helper("record");

	if (ret)
		pr_err_ratelimited(KBUILD_MODNAME ": smartio-config has not recorded the reservations (result %d); install it, or set the helper parameter\n",
				   ret);
}

static DECLARE_WORK(record_work, record);

/* The offer has changed, and perhaps with it the node for which it would be reserved. */
void lender_record(struct lender_offer *offer)
{
	const char *node = lender_offer_reserved_for(offer);

	if (offer->halting || !strcmp(offer->recorded_for, node))
		return;
	strscpy(offer->recorded_for, node);
	queue_work(lender_command_wq, &record_work);
}
