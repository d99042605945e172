// SPDX-License-Identifier: GPL-2.0
/* The check verb of both tools: one line for each finding. */
#include <stdlib.h>

#include "common/check.h"
#include "common/describe.h"
#include "common/output.h"

static struct json_object *describe_finding(const struct smartio_check_finding *finding)
{
	struct json_object *row = need(json_object_new_object());

	describe_text(row, "name", smartio_check_finding_get_name(finding));
	describe_text(row, "subject", smartio_check_finding_get_subject(finding));
	describe_text(row, "verdict",
		      smartio_check_verdict_name(smartio_check_finding_get_verdict(finding)));
	describe_text(row, "detail", smartio_check_finding_get_detail(finding));
	describe_text(row, "remedy", smartio_check_finding_get_remedy(finding));
	if (smartio_check_finding_get_unit(finding)) {
		describe_number(row, "value", smartio_check_finding_get_value(finding));
		describe_text(row, "unit", smartio_check_finding_get_unit(finding));
	}
	return row;
}

/* The caller puts the array. */
struct json_object *check_describe(const struct smartio_check_report *report)
{
	struct json_object *rows = need(json_object_new_array());

	for (size_t i = 0; i < smartio_check_report_get_count(report); i++)
		describe_append(rows,
				describe_finding(smartio_check_report_get_finding(report, i)));
	return rows;
}

void check_print_table(struct json_object *rows)
{
	static const struct column columns[] = {
		{ "VERDICT", "verdict", COLUMN_TEXT },
		{ "CHECK", "name", COLUMN_TEXT },
		{ "SUBJECT", "subject", COLUMN_TEXT },
		{ "DETAIL; REMEDY", "detail", COLUMN_ADVICE },
		{}
	};

	output_table(rows, columns);
}

int check_and_print(const struct cli_call *call,
		    int (*check)(struct smartio_ctx *ctx, const char *device,
				 struct smartio_check_report **report),
		    bool json)
{
	struct smartio_check_report *report;
	struct json_object *rows;
	int status = cli_parse_result(call, check(call->ctx, call->operand, &report));

	if (status)
		return status;
	rows = check_describe(report);
	if (json)
		output_json(rows, false);
	else
		check_print_table(rows);
	json_object_put(rows);

	status = smartio_check_report_get_failed(report) ? EXIT_FAILURE : EXIT_SUCCESS;
	smartio_check_report_free(report);
	return status;
}
