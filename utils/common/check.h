/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CHECK_H
#define CHECK_H

#include <smartio_check.h>

#include <json.h>

#include "common/cli.h"

#define CHECK_DETAILS \
	"Each prerequisite gets a line: ok, warning, failed or unknown, and a remedy.\n" \
	"It changes nothing, needs no module, and exits with 1 if any has failed.\n\n" \
	"  --json  print an array of objects instead of a table\n"

struct json_object *check_describe(const struct smartio_check_report *report);
void check_print_table(struct json_object *rows);

/* Runs one of the library's checks on the operand, and prints it. Returns the exit status. */
int check_and_print(const struct cli_call *call,
		    int (*check)(struct smartio_ctx *ctx, const char *device,
				 struct smartio_check_report **report),
		    bool json);

#endif /* CHECK_H */
