/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Printing. Everything is described once, as a JSON object, and tables and
 * event lines are views of those objects. Text from peers is made safe here.
 */
#ifndef OUTPUT_H
#define OUTPUT_H

#include <json.h>
#include <smartio.h>
#include <stdbool.h>
#include <stdio.h>

enum column_format {
	COLUMN_TEXT,
	COLUMN_SIZE,
	COLUMN_TIME,
	COLUMN_STATE,	/* And whether it is draining. */
	COLUMN_COUNT,	/* Zero is as none. */
	COLUMN_IDS,	/* vendor_id:device_id */
	COLUMN_NAME,	/* The best name that is known for the device. */
	COLUMN_ADVICE,	/* A detail, and the remedy if there is one. */
};

/* A table's columns end with one that has no heading. */
struct column {
	const char *heading;
	const char *key;
	enum column_format format;
};

/* Returns its argument, or exits if an allocation gave NULL. */
void *need(void *allocated);

struct json_object *output_string(const char *text);
struct json_object *output_bar_sizes(const uint64_t sizes[SMARTIO_BARS]);
void output_text(FILE *stream, const char *text);
void output_json(struct json_object *value, bool one_line);
void output_table(struct json_object *rows, const struct column *columns);
void output_fields(struct json_object *object, const char * const *keys);

#endif /* OUTPUT_H */
