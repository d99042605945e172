// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <libsmartcols.h>
#include <locale.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>
#include <wctype.h>

#include "common/cli.h"
#include "common/output.h"
#include "common/progress.h"

void *need(void *allocated)
{
	if (!allocated) {
		fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
		exit(EXIT_FAILURE);
	}
	return allocated;
}

#define LAST_CODE_POINT	0x10ffff

/*
 * Writes bytes that are no character of the locale as \xNN, and with
 * @printable_only also those of control characters.
 */
static void escape(FILE *stream, const char *text, bool printable_only)
{
	while (*text) {
		mbstate_t state = {};
		wchar_t wide;
		size_t length = mbrtowc(&wide, text, strlen(text), &state);

		if (length > MB_CUR_MAX || wide > LAST_CODE_POINT ||
		    (printable_only && !iswprint(wide))) {
			fprintf(stream, "\\x%02x", (unsigned char)*text++);
		} else {
			fwrite(text, 1, length, stream);
			text += length;
		}
	}
}

void output_text(FILE *stream, const char *text)
{
	escape(stream, text, true);
}

/* By the BARs' numbers, for those that have one. */
struct json_object *output_bar_sizes(const uint64_t sizes[SMARTIO_BARS])
{
	struct json_object *object = need(json_object_new_object());

	for (int bar = 0; bar < SMARTIO_BARS; bar++)
		if (sizes[bar])
			json_object_object_add(object, (char[]) { (char)('0' + bar), '\0' },
					       need(json_object_new_uint64(sizes[bar])));
	return object;
}

/* JSON is UTF-8 whatever the locale, and json-c passes invalid bytes on. NULL gives null. */
struct json_object *output_string(const char *text)
{
	static locale_t utf8;
	struct json_object *string;
	locale_t previous;
	FILE *stream;
	char *valid;
	size_t size;

	if (!text)
		return NULL;
	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	stream = need(open_memstream(&valid, &size));
	previous = uselocale(utf8);
	escape(stream, text, false);
	uselocale(previous);
	fclose(stream);
	string = need(json_object_new_string(need(valid)));
	free(valid);
	return string;
}

static bool is_empty(struct json_object *value)
{
	return !value ||
	       (json_object_is_type(value, json_type_array) && !json_object_array_length(value));
}

void output_json(struct json_object *value, bool one_line)
{
	int flags = JSON_C_TO_STRING_NOSLASHESCAPE;

	progress_stop();

	/* json-c would spread an empty array over two lines. */
	if (!one_line && !is_empty(value))
		flags |= JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;
	puts(need((char *)json_object_to_json_string_ext(value, flags)));
}

static void print_value(FILE *stream, struct json_object *value)
{
	if (!json_object_is_type(value, json_type_array)) {
		output_text(stream, json_object_get_string(value));
		return;
	}
	for (size_t i = 0; i < json_object_array_length(value); i++) {
		fputs(i ? "," : "", stream);
		output_text(stream, json_object_get_string(json_object_array_get_idx(value, i)));
	}
}

static void print_size(FILE *stream, uint64_t bytes)
{
	static const char units[] = "BKMGTPE";
	unsigned int shift = 0;

	while (bytes >> shift >= 1024)
		shift += 10;
	if (bytes % (1ULL << shift))
		fprintf(stream, "%.1f", (double)bytes / (double)(1ULL << shift));
	else
		fprintf(stream, "%ju", (uintmax_t)(bytes >> shift));
	fputc(units[shift / 10], stream);
}

static void print_time(FILE *stream, time_t seconds)
{
	struct tm local;
	char text[32];

	if (localtime_r(&seconds, &local) && strftime(text, sizeof(text), "%FT%T", &local))
		fputs(text, stream);
}

static void print_cell(FILE *stream, struct json_object *row, const struct column *column)
{
	struct json_object *value = json_object_object_get(row, column->key);

	if (!value && column->format == COLUMN_NAME)
		value = json_object_object_get(row, "class_name");
	if (is_empty(value) || (column->format == COLUMN_COUNT && !json_object_get_int(value))) {
		fputc('-', stream);
		return;
	}
	switch (column->format) {
	case COLUMN_SIZE:
		print_size(stream, json_object_get_uint64(value));
		break;
	case COLUMN_TIME:
		print_time(stream, json_object_get_int64(value));
		break;
	case COLUMN_STATE:
		print_value(stream, value);
		if (json_object_get_boolean(json_object_object_get(row, "draining")))
			fputs(",draining", stream);
		break;
	case COLUMN_IDS:
		fprintf(stream, "%04x:%04x", json_object_get_int(value),
			json_object_get_int(json_object_object_get(row, "device_id")));
		break;
	case COLUMN_ADVICE:
		print_value(stream, value);
		value = json_object_object_get(row, "remedy");
		if (value) {
			fputs("; ", stream);
			print_value(stream, value);
		}
		break;
	default:
		print_value(stream, value);
	}
}

static char *format_cell(struct json_object *row, const struct column *column)
{
	char *text;
	size_t size;
	FILE *stream = need(open_memstream(&text, &size));

	print_cell(stream, row, column);
	fclose(stream);
	return need(text);
}

/* Prints nothing if there are no rows. */
void output_table(struct json_object *rows, const struct column *columns)
{
	struct libscols_table *table = need(scols_new_table());

	progress_stop();

	/* The cells are escaped already, and a narrow terminal must not cut an address. */
	scols_table_enable_noencoding(table, 1);
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	scols_table_set_column_separator(table, "  ");
	for (const struct column *column = columns; column->heading; column++) {
		int flags = column->format == COLUMN_SIZE ? SCOLS_FL_RIGHT : 0;

		need(scols_table_new_column(table, column->heading, 0, flags));
	}

	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		struct libscols_line *line = need(scols_table_new_line(table, NULL));
		struct json_object *row = json_object_array_get_idx(rows, i);

		for (size_t n = 0; columns[n].heading; n++)
			scols_line_refer_data(line, n, format_cell(row, &columns[n]));
	}
	scols_print_table(table);
	scols_unref_table(table);
}

/* Prints " KEY=VALUE" for each of the keys, up to a NULL, that has a value. */
void output_fields(struct json_object *object, const char * const *keys)
{
	for (; *keys; keys++) {
		struct json_object *value = json_object_object_get(object, *keys);

		if (is_empty(value))
			continue;
		printf(" %s=", *keys);
		print_value(stdout, value);
	}
}
