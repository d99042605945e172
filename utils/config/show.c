// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "common/cli.h"
#include "common/output.h"
#include "config/show.h"

static void print_heading(FILE *stream, const struct smartio_config_section *section)
{
	const char *label = smartio_config_section_get_label(section);

	fprintf(stream, "[%s%s", smartio_config_section_get_kind(section), label ? " " : "");
	output_text(stream, label ? label : "");
	fputc(']', stream);
}

/* What is printed reads back as the same value. */
static void print_value(const char *key, const char *value)
{
	const char *quote = strchr(value, '"') ? "'" : "\"";

	if (!strcmp(key, "dma-window")) {
		unsigned long long size = strtoull(value, NULL, 10);
		size_t unit = 0;

		for (; unit < 4 && !(size % 1024); unit++)
			size /= 1024;
		printf("%llu%.*s", size, !!unit, &" KMGT"[unit]);
	} else if (strpbrk(value, "#;'\" ")) {
		printf("%s%s%s", quote, value, quote);
	} else {
		fputs(value, stdout);
	}
}

static void print_section(const struct smartio_config_section *section)
{
	const char *key;

	print_heading(stdout, section);
	putchar('\n');
	for (size_t i = 0; (key = smartio_config_section_get_key(section, i)); i++) {
		printf("%s = ", key);
		print_value(key, smartio_config_section_get_value(section, key));
		putchar('\n');
	}
}

static struct json_object *describe_nodes(const char *list)
{
	struct json_object *nodes = need(json_object_new_array());
	char *copy = need(strdup(list)), *rest = copy;

	while (rest)
		json_object_array_add(nodes, output_string(strsep(&rest, ",")));
	free(copy);
	return nodes;
}

static void add_number(struct json_object *object, const char *key, const char *digits, int base)
{
	json_object_object_add(object, key,
			       need(json_object_new_uint64(strtoull(digits, NULL, base))));
}

/* The library has accepted this text before. */
static struct json_object *describe_bar_sizes(const char *text)
{
	struct smartio_ctx *ctx = need(smartio_ctx_new());
	uint64_t sizes[SMARTIO_BARS];

	smartio_parse_bar_sizes(ctx, text, sizes);
	smartio_ctx_free(ctx);
	return output_bar_sizes(sizes);
}

static bool is_switch(const char *key)
{
	static const char * const switches[] = {
		"direct-path", "erase", "persistent", "read-only", "share"
	};

	for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
		if (!strcmp(key, switches[i]))
			return true;
	return strstr(key, "allow-");
}

/* The keys and the types follow those of the other tools' listings. */
static void add_value(struct json_object *object, const char *key, const char *value)
{
	char *name = need(strdup(key));

	for (char *c = strchr(name, '-'); c; c = strchr(c, '-'))
		*c = '_';
	if (!strcmp(key, "id")) {
		add_number(object, "vendor_id", value, 16);
		add_number(object, "device_id", strchr(value, ':') + 1, 16);
	} else if (!strcmp(key, "dma-window") || strstr(key, "-timeout")) {
		add_number(object, name, value, 10);
	} else if (!strcmp(key, "bar-size")) {
		json_object_object_add(object, "bar_sizes", describe_bar_sizes(value));
	} else if (is_switch(key)) {
		json_object_object_add(object, name,
				       need(json_object_new_boolean(!strcmp(value, "yes"))));
	} else {
		json_object_object_add(object, name, strcmp(key, "to") ? output_string(value) :
									 describe_nodes(value));
	}
	free(name);
}

static struct json_object *describe_section(const struct smartio_config_section *section,
					    bool with_state)
{
	enum smartio_config_state state = smartio_config_section_get_state(section);
	struct json_object *object = need(json_object_new_object());
	const char *key;

	json_object_object_add(object, "section",
			       output_string(smartio_config_section_get_kind(section)));
	json_object_object_add(object, "label",
			       output_string(smartio_config_section_get_label(section)));
	for (size_t i = 0; (key = smartio_config_section_get_key(section, i)); i++)
		add_value(object, key, smartio_config_section_get_value(section, key));
	if (!with_state)
		return object;
	json_object_object_add(object, "state", output_string(smartio_config_state_name(state)));
	json_object_object_add(object, "message",
			       output_string(smartio_config_section_get_message(section)));
	return object;
}

static void print_json(const struct smartio_config *config, bool with_states)
{
	struct json_object *sections = need(json_object_new_array());
	const struct smartio_config_section *section;

	for (size_t i = 0; (section = smartio_config_get_section(config, i)); i++)
		json_object_array_add(sections, describe_section(section, with_states));
	output_json(sections, false);
	json_object_put(sections);
}

void config_show(const struct smartio_config *config, bool json)
{
	const struct smartio_config_section *section;

	if (json) {
		print_json(config, false);
		return;
	}
	for (size_t i = 0; (section = smartio_config_get_section(config, i)); i++) {
		fputs(i ? "\n" : "", stdout);
		print_section(section);
	}
}

char *config_state_line(const struct smartio_config_section *section)
{
	enum smartio_config_state state = smartio_config_section_get_state(section);
	FILE *stream;
	size_t size;
	char *line;

	if (state == SMARTIO_CONFIG_UNTRIED)
		return NULL;
	stream = need(open_memstream(&line, &size));
	print_heading(stream, section);
	fprintf(stream, " %s: ", smartio_config_state_name(state));
	output_text(stream, smartio_config_section_get_message(section));
	fclose(stream);
	return need(line);
}

void config_show_states(const struct smartio_config *config, bool json)
{
	const struct smartio_config_section *section;

	if (json) {
		print_json(config, true);
		return;
	}
	for (size_t i = 0; (section = smartio_config_get_section(config, i)); i++) {
		char *line = config_state_line(section);

		if (line)
			puts(line);
		free(line);
	}
}
