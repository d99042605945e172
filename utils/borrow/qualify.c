// SPDX-License-Identifier: GPL-2.0
/* The qualify verb: the findings, and one verdict on them all. */
#include <stdlib.h>

#include "borrow/qualify.h"
#include "common/check.h"
#include "common/describe.h"

static const char * const conclusions[] = {
	[SMARTIO_CHECK_OK] = "the link works both ways, and the peer can lend to this host",
	[SMARTIO_CHECK_UNKNOWN] = "nothing has failed, but not all was tried",
	[SMARTIO_CHECK_WARNING] = "nothing has failed, but see the lines that are not ok",
	[SMARTIO_CHECK_FAILED] = "do not rely on this link; mend the first failure",
};

static enum smartio_check_verdict worst_of(const struct smartio_check_report *report)
{
	enum smartio_check_verdict worst = SMARTIO_CHECK_OK, verdict;

	for (size_t i = 0; i < smartio_check_report_get_count(report); i++) {
		verdict = smartio_check_finding_get_verdict(smartio_check_report_get_finding(report,
											     i));
		worst = verdict > worst ? verdict : worst;
	}
	return worst;
}

int qualify_and_print(const struct cli_call *call, bool json)
{
	struct smartio_check_report *report;
	struct json_object *whole, *rows;
	enum smartio_check_verdict worst;
	int status = cli_parse_result(call, smartio_qualify(call->ctx, call->operand, &report));

	if (status)
		return status;
	worst = worst_of(report);
	rows = check_describe(report);
	smartio_check_report_free(report);

	whole = need(json_object_new_object());
	describe_text(whole, "version", SMARTIO_VERSION);
	describe_text(whole, "verdict", smartio_check_verdict_name(worst));
	if (json_object_object_add(whole, "findings", rows))
		need(NULL);
	if (json) {
		output_json(whole, false);
	} else {
		check_print_table(rows);
		printf("\n%s: %s\n", smartio_check_verdict_name(worst), conclusions[worst]);
	}
	json_object_put(whole);
	return worst == SMARTIO_CHECK_FAILED ? EXIT_FAILURE : EXIT_SUCCESS;
}
