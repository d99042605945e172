// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * From a file to sections. inih splits the lines, but gets them cleaned: it
 * would take an indented line for a continuation, cut a long one in two, and
 * keep a comment that starts with '#'. Its switches for that are global, so a
 * library must not touch them.
 */
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "config/config.h"

#define FILE_LIMIT	(1 << 20)
#define BOM		"\xef\xbb\xbf"
#define NO_BREAK_SPACE	"\xc2\xa0"
#define BLANKS		" \t\f\v"

/* inih cuts a longer heading short. */
#define HEADING_LIMIT	49

/* inih is silent about a heading until a key follows, so it is given one. */
#define HEADING_KEY	"="

struct parser {
	struct smartio_ctx *ctx;
	struct smartio_config *config;
	size_t room;		/* For sections. */
	void *facts;		/* See config_repeat.c. */
	char *next, *end;
	unsigned int line;
	bool heading;		/* The line is one. */
	bool unanswered;	/* inih has made nothing of the line so far. */
	bool tight_comment;	/* No space parts the line from its comment. */
	bool salvaging;		/* What is wrong is passed over. */
	bool skipping;		/* Likewise the keys up to the next heading. */
	int err;
};

static char *trim(char *text)
{
	size_t length;

	text += strspn(text, BLANKS);
	for (length = strlen(text); length && strchr(BLANKS, text[length - 1]); length--)
		text[length - 1] = '\0';
	return text;
}

static void blank_out(char *line, const char *sequence)
{
	while ((line = strstr(line, sequence)))
		memset(line, ' ', strlen(sequence));
}

/* Returns whether the comment touched the text before it. */
static bool cut_comment(char *line)
{
	char quote = '\0';

	for (char *c = line; *c; c++) {
		if (*c == quote) {
			quote = '\0';
		} else if (!quote && (*c == '"' || *c == '\'')) {
			quote = *c;
		} else if (!quote && (*c == ';' || *c == '#')) {
			*c = '\0';
			return c > line && !strchr(BLANKS "\"'", c[-1]);
		}
	}
	return false;
}

/* Gives the next line without its comment and its outer blanks. */
static char *take_line(struct parser *parser)
{
	char *line = parser->next, *end = line + strcspn(line, "\r\n");

	parser->line++;
	parser->next = end + (strncmp(end, "\r\n", 2) ? 1 : 2);
	*end = '\0';

	/* Files that were joined have a BOM in the middle, and web pages have hard spaces. */
	blank_out(line, BOM);
	blank_out(line, NO_BREAK_SPACE);
	parser->tight_comment = cut_comment(line);
	return trim(line);
}

/* Runs of blanks would count against inih's limit. */
static void squeeze(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++)
		if (!strchr(BLANKS, *from))
			*to++ = *from;
		else if (to == text || to[-1] != ' ')
			*to++ = ' ';
	*to = '\0';
}

static int check_line(struct parser *parser, char *line, int size)
{
	parser->heading = *line == '[';
	if (parser->heading) {
		squeeze(line);
		if (strchr(line, ']') != line + strlen(line) - 1)
			return sio_fail(parser->ctx, -EINVAL,
					"%.60s: not a heading; write one such as [lend disk], on a line of its own",
					line);
		if (strlen(line) - 2 > HEADING_LIMIT)
			return sio_fail(parser->ctx, -EINVAL,
					"the heading is too long; give a label of at most %d characters",
					LABEL_SIZE - 1);
	}
	if (strlen(line) >= (size_t)size)
		return sio_fail(parser->ctx, -EINVAL,
				"the line is too long; keep it to %d bytes, not counting a comment",
				size - 1);
	return 0;
}

static char *feed_line(char *buffer, int size, void *data)
{
	struct parser *parser = data;
	char *line;

	if (parser->heading && parser->unanswered)
		return sio_copy(buffer, size, HEADING_KEY) ? buffer : NULL;
	if (parser->unanswered && !parser->salvaging)
		parser->err = sio_fail(parser->ctx, -EINVAL,
				       "neither a setting nor a heading; write KEY = VALUE, or start a comment with #");
	if (parser->err || parser->next >= parser->end)
		return NULL;

	line = take_line(parser);
	parser->err = check_line(parser, line, size);
	if (parser->err && parser->salvaging) {
		parser->skipping |= parser->heading;
		parser->err = 0;
		*line = '\0';
	}
	if (parser->err)
		return NULL;
	parser->unanswered = *line;
	sio_copy(buffer, size, line);
	return buffer;
}

static struct smartio_config_section *current(const struct parser *parser)
{
	return parser->config->count ? &parser->config->sections[parser->config->count - 1] : NULL;
}

/* With part of its device's name missing, a section could mean another. */
static void drop_section(struct parser *parser)
{
	for (enum key key = 0; key < KEYS; key++)
		free(current(parser)->values[key]);
	parser->config->count--;
	parser->skipping = true;
}

/* What is wrong with a section as a whole is reported at its heading. */
static int close_section(struct parser *parser)
{
	struct smartio_config_section *section = current(parser);
	int err;

	if (section && parser->salvaging && !section->values[KEY_ADDRESS] &&
	    !section->values[KEY_ID])
		drop_section(parser);
	if (!section || parser->salvaging)
		return 0;

	err = sio_check_section(parser->ctx, section);
	if (!err)
		err = sio_check_repeats(parser->ctx, &parser->facts, section);
	if (err)
		parser->line = section->line;
	return err;
}

static int parse_heading(struct parser *parser, const char *heading,
			 struct smartio_config_section *section)
{
	char copy[HEADING_LIMIT + 1], *label = copy, *kind;

	sio_copy(copy, sizeof(copy), heading + strspn(heading, " "));
	kind = strsep(&label, " ");
	label = label ? trim(label) : kind + strlen(kind);
	while (section->kind < KINDS && strcasecmp(kind, sio_kinds[section->kind]) != 0)
		section->kind++;
	if (section->kind == KINDS)
		return sio_fail(parser->ctx, -EINVAL,
				"unknown section [%s]; write [node], [ntb LABEL], [lend LABEL] or [borrow LABEL]",
				heading);
	if (section->kind == KIND_NODE && *label)
		return sio_fail(parser->ctx, -EINVAL,
				"[node] takes no label; write name = %s below it", label);
	for (const char *c = label; *c; c++)
		if ((unsigned char)*c < ' ' || *c == 0x7f)
			return sio_fail(parser->ctx, -EINVAL,
					"the label has a control character; type it again");
	if (!sio_copy(section->label, LABEL_SIZE, label))
		return sio_fail(parser->ctx, -EINVAL,
				"the heading is too long; give a label of at most %d characters",
				LABEL_SIZE - 1);
	return 0;
}

static int open_section(struct parser *parser, const char *heading)
{
	struct smartio_config *config = parser->config;
	struct smartio_config_section new = { .config = config, .line = parser->line }, *all;
	int err = close_section(parser);

	if (!err)
		err = parse_heading(parser, heading, &new);
	if (!err && !parser->salvaging)
		err = sio_check_label(parser->ctx, &parser->facts, &new, heading);
	if (err)
		return err;

	if (config->count == parser->room) {
		parser->room = 2 * parser->room + 1;
		all = reallocarray(config->sections, parser->room, sizeof(*all));
		if (!all)
			return sio_no_memory(parser->ctx);
		config->sections = all;
	}
	config->sections[config->count++] = new;
	return 0;
}

static int add_key(struct parser *parser, const char *name, const char *value)
{
	if (!current(parser))
		return sio_fail(parser->ctx, -EINVAL,
				"%s is in no section; put a heading such as [node] above it", name);

	/* No other value can have those characters in it, and sizes may have been listed so. */
	if (parser->tight_comment && !strcasecmp(name, sio_key_name(KEY_SERIAL)))
		return sio_fail(parser->ctx, -EINVAL,
				"the # or ; may be part of the serial number; put quotes around the number, or a space before the comment");
	if (parser->tight_comment && !strcasecmp(name, sio_key_name(KEY_BAR_SIZE)))
		return sio_fail(parser->ctx, -EINVAL,
				"the # or ; starts a comment; put a comma between sizes, or a space before the comment");
	return sio_set_key(parser->ctx, current(parser), name, value, parser->line);
}

static bool names_device(const char *name)
{
	return !strcasecmp(name, sio_key_name(KEY_ADDRESS)) ||
	       !strcasecmp(name,
			   sio_key_name(KEY_ID)) || !strcasecmp(name, sio_key_name(KEY_SERIAL));
}

static int salvage_pair(struct parser *parser, const char *heading, const char *name,
			const char *value)
{
	int err = 0;

	if (parser->heading) {
		err = open_section(parser, heading);
		parser->skipping = err;
	} else if (!parser->skipping && current(parser)) {
		err = add_key(parser, name, value);
		if (err && names_device(name))
			drop_section(parser);
	}
	return err == -ENOMEM ? err : 0;
}

static int take_pair(void *data, const char *heading, const char *name, const char *value)
{
	struct parser *parser = data;

	parser->unanswered = false;
	value = value ? value : "";
	if (parser->salvaging)
		parser->err = salvage_pair(parser, heading, name, value);
	else
		parser->err = parser->heading ? open_section(parser, heading) :
						add_key(parser, name, value);
	return !parser->err;
}

static int parse(struct smartio_ctx *ctx, struct smartio_config *config, char *text, size_t length,
		 bool salvaging)
{
	struct parser parser = {
		.ctx = ctx, .config = config, .next = text, .end = text + length,
		.salvaging = salvaging,
	};

	text[length] = '\0';
	if (strlen(text) < length)
		return sio_fail(ctx, -EINVAL,
				"%s: not plain text: it has NUL bytes, as UTF-16 has; save it as UTF-8",
				config->path);
	if (ini_parse_stream(feed_line, &parser, take_pair, &parser) < 0)
		parser.err = sio_no_memory(ctx);
	if (!parser.err)
		parser.err = close_section(&parser);
	sio_forget_facts(parser.facts);
	if (parser.err)
		sio_set_error(ctx, "%s:%u: %s", config->path, parser.line, ctx->error);
	return parser.err;
}

static int cannot_read(struct smartio_ctx *ctx, const char *path)
{
	int err = errno ? -errno : -EIO;

	return sio_fail(ctx, err, "%s: cannot read it (%s); check its name and its permissions",
			path, strerror(-err));
}

static int read_file(struct smartio_ctx *ctx, struct smartio_config *config, bool optional,
		     bool salvaging)
{
	FILE *file = fopen(config->path, "re");
	size_t length;
	char *text;
	int err;

	if (!file)
		return optional && errno == ENOENT ? 0 : cannot_read(ctx, config->path);
	text = malloc(FILE_LIMIT + 1);
	length = text ? fread(text, 1, FILE_LIMIT + 1, file) : 0;
	if (!text)
		err = sio_no_memory(ctx);
	else if (ferror(file))
		err = cannot_read(ctx, config->path);
	else if (length > FILE_LIMIT)
		err = sio_fail(ctx, -EFBIG, "%s: larger than 1 MiB; is it the right file?",
			       config->path);
	else
		err = parse(ctx, config, text, length, salvaging);
	free(text);
	fclose(file);
	return err;
}

static int load(struct smartio_ctx *ctx, const char *path, struct smartio_config **config,
		bool salvaging)
{
	struct smartio_config *new = calloc(1, sizeof(*new));
	int err;

	if (!new)
		return sio_no_memory(ctx);
	new->path = strdup(path ? path : SMARTIO_CONFIG_PATH);
	err = new->path ? read_file(ctx, new, !path, salvaging) : sio_no_memory(ctx);
	if (err)
		smartio_config_free(new);
	else
		*config = new;
	return err;
}

int smartio_config_read(struct smartio_ctx *ctx, const char *path, struct smartio_config **config)
{
	return load(ctx, path, config, false);
}

int smartio_config_salvage(struct smartio_ctx *ctx, const char *path,
			   struct smartio_config **config)
{
	return load(ctx, path, config, true);
}
