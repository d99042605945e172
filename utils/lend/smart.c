// SPDX-License-Identifier: GPL-2.0
/* NVMe's SMART / Health Information log, with the names that nvme-cli's JSON has. */
#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/describe.h"
#include "common/progress.h"
#include "lend/smart.h"

/* The counters have 16 bytes, of which no drive fills more than 8. */
static const struct field {
	const char *key;
	unsigned int offset, size;
	const char *unit;
} fields[] = {
	{ "critical_warning", 0, 1, "" },
	{ "temperature", 1, 2, " K" },
	{ "avail_spare", 3, 1, "%" },
	{ "spare_thresh", 4, 1, "%" },
	{ "percent_used", 5, 1, "%" },
	{ "data_units_read", 32, 8, " x 512,000 bytes" },
	{ "data_units_written", 48, 8, " x 512,000 bytes" },
	{ "host_read_commands", 64, 8, "" },
	{ "host_write_commands", 80, 8, "" },
	{ "controller_busy_time", 96, 8, " min" },
	{ "power_cycles", 112, 8, "" },
	{ "power_on_hours", 128, 8, "" },
	{ "unsafe_shutdowns", 144, 8, "" },
	{ "media_errors", 160, 8, "" },
	{ "num_err_log_entries", 176, 8, "" },
	{ "warning_temp_time", 192, 4, " min" },
	{ "critical_comp_time", 196, 4, " min" },
};

int smart_print(const struct cli_call *call, bool json)
{
	uint8_t log[SMARTIO_HEALTH_SIZE];
	struct json_object *object;
	int status;

	progress_start(call->operand, "reading its health");
	status = cli_result(call, smartio_read_health(call->ctx, call->operand, log));
	if (status)
		return status;

	object = need(json_object_new_object());
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		uint64_t value = 0;

		memcpy(&value, log + fields[i].offset, fields[i].size);
		describe_number(object, fields[i].key, le64toh(value));
		if (!json)
			printf("%-22s%" PRIu64 "%s\n", fields[i].key, le64toh(value), fields[i].unit);
	}
	if (json)
		output_json(object, false);
	json_object_put(object);
	return EXIT_SUCCESS;
}
