// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The keys, their values, and what a section needs. Files outlive releases:
 * keys may be added here, but none may go, change its meaning or accept less.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "config/config.h"
#include "host/resize.h"
#include "loan/lend.h"

const char * const sio_kinds[KINDS] = {
	[KIND_NODE] = "node",
	[KIND_NTB] = "ntb",
	[KIND_LEND] = "lend",
	[KIND_BORROW] = "borrow",
};

#define IN(kind)	(1U << KIND_##kind)
#define DIGITS		"0123456789"
#define HEX_DIGITS	DIGITS "abcdefABCDEF"
#define NAME_CHARACTERS	DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-"

#define bad(ctx, ...)	sio_fail(ctx, -EINVAL, __VA_ARGS__)

/* Each parser checks @value and rewrites it in its one canonical form. */
typedef int value_parser(struct smartio_ctx *ctx, char value[VALUE_SIZE]);

static bool is_name(const char *text, size_t size)
{
	return *text && strlen(text) < size && !text[strspn(text, NAME_CHARACTERS)];
}

static int parse_node(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	if (is_name(value, SMARTIO_NODE_SIZE))
		return 0;
	return bad(ctx, "%s: not a node's name; use up to %d letters, digits, dots, - and _",
		   value, SMARTIO_NODE_SIZE - 1);
}

static int parse_nodes(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	char copy[VALUE_SIZE], *rest, *nodes[VALUE_SIZE / 2];
	size_t count = 0, length = 0;

	sio_copy(copy, sizeof(copy), value);
	for (char *node = strtok_r(copy, ", \t", &rest); node;
	     node = strtok_r(NULL, ", \t", &rest)) {
		if (parse_node(ctx, node))
			return -EINVAL;
		for (size_t i = 0; i < count; i++)
			if (!strcasecmp(nodes[i], node))
				return bad(ctx, "%s is named twice; remove one", node);
		length += snprintf(value + length, VALUE_SIZE - length, "%s%s", count ? "," : "",
				   node);
		nodes[count++] = node;
	}
	return count ? 0 : bad(ctx, "no node is named; name one, or remove the line to allow all");
}

static int parse_namespaces(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	struct smartio_lend_options options = {};
	char node[VALUE_SIZE];
	size_t length = 0;

	if (smartio_parse_namespace_rules(ctx, value, &options))
		return -EINVAL;
	for (size_t i = 0; i < options.rule_count; i++) {
		const struct smartio_namespace_rule *rule = &options.rules[i];

		sio_copy(node, sizeof(node), rule->node);
		if (parse_node(ctx, node))
			return -EINVAL;
		if (i && rule->nsid == rule[-1].nsid)
			length += snprintf(value + length, VALUE_SIZE - length, ",%s", node);
		else
			length += snprintf(value + length, VALUE_SIZE - length, "%s%" PRIu32 "=%s",
					   i ? " " : "", rule->nsid, node);
	}
	return 0;
}

static int parse_address(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	char address[SMARTIO_ADDRESS_SIZE];
	int err = smartio_parse_address(ctx, value, address);

	if (!err)
		sio_copy(value, VALUE_SIZE, address);
	return err;
}

static int parse_id(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	if (strlen(value) != ID_SIZE - 1 || strspn(value, HEX_DIGITS) != 4 || value[4] != ':' ||
	    strspn(value + 5, HEX_DIGITS) != 4)
		return bad(ctx, "%s: not VENDOR:DEVICE; write it as lspci -n does, such as 144d:a808",
			   value);
	sio_format_id(value, strtoul(value, NULL, 16), strtoul(value + 5, NULL, 16));
	return 0;
}

static int parse_serial(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	for (const char *c = value; *c; c++)
		if (*c < ' ' || *c > '~')
			return bad(ctx, "%s: not plain ASCII; type it again", value);
	if (strlen(value) >= SERIAL_SIZE)
		return bad(ctx, "longer than any serial number; give at most %d characters",
			   SERIAL_SIZE - 1);
	return 0;
}

/* In @words, each spelling is followed by its meaning. */
static bool choose(char value[VALUE_SIZE], const char * const *words)
{
	for (; *words; words += 2)
		if (!strcasecmp(value, words[0]))
			return sio_copy(value, VALUE_SIZE, words[1]);
	return false;
}

static int parse_switch(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	static const char * const words[] = {
		"yes", "yes", "true", "yes", "on", "yes", "1", "yes",
		"no", "no", "false", "no", "off", "no", "0", "no", NULL
	};

	return choose(value, words) ? 0 : bad(ctx, "%s: not a switch; write yes or no", value);
}

static int parse_interrupts(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	static const char * const words[] = { "direct", "direct", "relayed", "relayed", NULL };

	return choose(value, words) ? 0 : bad(ctx, "%s: unknown; write direct or relayed", value);
}

static int parse_driver(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	static const char * const words[] = { "none", "none", NULL };

	if (choose(value, words) || (is_name(value, DRIVER_SIZE) && *value != '.'))
		return 0;
	return bad(ctx, "%s: not a driver's name; write one such as nvme, or none", value);
}

static int parse_window(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	size_t digits = strspn(value, DIGITS);
	const char *unit = value + digits + strspn(value + digits, " \t");
	uint64_t size;

	if (digits && !strspn(unit, DIGITS))
		memmove(value + digits, unit, strlen(unit) + 1);
	if (smartio_parse_size(ctx, value, &size))
		return -EINVAL;
	if (size < 1ULL << 20 || size > 64ULL << 40)
		return bad(ctx, "%s: out of range; give 1M to 64T, with the unit", value);
	snprintf(value, VALUE_SIZE, "%" PRIu64, size);
	return 0;
}

static int parse_bar_sizes(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	uint64_t sizes[SMARTIO_BARS];
	char text[BAR_SIZE_TEXT];
	size_t length = 0;

	if (smartio_parse_bar_sizes(ctx, value, sizes))
		return -EINVAL;
	for (int bar = 0; bar < SMARTIO_BARS; bar++)
		if (sizes[bar])
			length += snprintf(value + length, VALUE_SIZE - length, "%s%d=%s",
					   length ? "," : "", bar,
					   sio_format_bar_size(text, sizes[bar]));
	return 0;
}

/* The limits are the modules' own, so that a wrong value is found before any is set. */
static int parse_time(struct smartio_ctx *ctx, char value[VALUE_SIZE], unsigned long least,
		      unsigned long most)
{
	unsigned long time = strtoul(value, NULL, 10);

	if (value[strspn(value, DIGITS)] || time < least || time > most)
		return bad(ctx, "%s: not allowed; give %lu to %lu milliseconds, in digits alone",
			   value, least, most);
	snprintf(value, VALUE_SIZE, "%lu", time);
	return 0;
}

static int parse_heartbeat_timeout(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	return parse_time(ctx, value, 2000, 3600000);
}

static int parse_config_timeout(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	return parse_time(ctx, value, 10, 10000);
}

static int parse_recall_timeout(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	return parse_time(ctx, value, 1000, 3600000);
}

static int parse_reconnect_timeout(struct smartio_ctx *ctx, char value[VALUE_SIZE])
{
	uint32_t seconds;
	int err = smartio_parse_timeout(ctx, value, &seconds);

	if (!err)
		snprintf(value, VALUE_SIZE, "%" PRIu32, seconds);
	return err;
}

static const struct {
	const char *name;
	unsigned int kinds;
	value_parser *parse;
} keys[KEYS] = {
	[KEY_NAME] = { "name", IN(NODE), parse_node },
	[KEY_HEARTBEAT_TIMEOUT] = { "heartbeat-timeout-ms", IN(NODE), parse_heartbeat_timeout },
	[KEY_CONFIG_TIMEOUT] = { "config-timeout-ms", IN(NODE), parse_config_timeout },
	[KEY_RECALL_TIMEOUT] = { "recall-timeout-ms", IN(NODE), parse_recall_timeout },
	[KEY_UNSAFE_INTERRUPTS] = { "allow-unsafe-interrupts", IN(NODE), parse_switch },
	[KEY_UNSAFE_DMA] = { "allow-unsafe-dma", IN(NODE), parse_switch },
	[KEY_FROM] = { "from", IN(BORROW), parse_node },
	[KEY_ADDRESS] = { "address", IN(NTB) | IN(LEND) | IN(BORROW), parse_address },
	[KEY_ID] = { "id", IN(LEND) | IN(BORROW), parse_id },
	[KEY_SERIAL] = { "serial", IN(LEND) | IN(BORROW), parse_serial },
	[KEY_PEER] = { "peer", IN(NTB), parse_node },
	[KEY_TO] = { "to", IN(LEND), parse_nodes },
	[KEY_SHARE] = { "share", IN(LEND), parse_switch },
	[KEY_NAMESPACE] = { "namespace", IN(LEND), parse_namespaces },
	[KEY_NO_RESET] = { "allow-no-reset", IN(LEND), parse_switch },
	[KEY_VENDOR_CONFIG] = { "allow-vendor-config", IN(LEND), parse_switch },
	[KEY_BAR_SIZE] = { "bar-size", IN(LEND), parse_bar_sizes },
	[KEY_ERASE] = { "erase", IN(LEND), parse_switch },
	[KEY_DIRECT_PATH] = { "direct-path", IN(LEND), parse_switch },
	[KEY_DRIVER] = { "driver", IN(BORROW), parse_driver },
	[KEY_READ_ONLY] = { "read-only", IN(BORROW), parse_switch },
	[KEY_DMA_WINDOW] = { "dma-window", IN(BORROW), parse_window },
	[KEY_INTERRUPTS] = { "interrupts", IN(BORROW), parse_interrupts },
	[KEY_PERSISTENT] = { "persistent", IN(BORROW), parse_switch },
	[KEY_RECONNECT_TIMEOUT] = { "reconnect-timeout", IN(LEND) | IN(BORROW),
				    parse_reconnect_timeout },
};

const char *sio_key_name(enum key key)
{
	return keys[key].name;
}

/* Returns KEYS if this kind of section has no such key. */
static enum key find_key(enum kind kind, const char *name)
{
	char spelled[VALUE_SIZE];
	enum key key;

	sio_copy(spelled, sizeof(spelled), name);
	for (char *c = strchr(spelled, '_'); c; c = strchr(c, '_'))
		*c = '-';
	for (key = 0; key < KEYS; key++)
		if (keys[key].kinds & 1U << kind && !strcasecmp(spelled, keys[key].name))
			break;
	return key;
}

static int unknown_key(struct smartio_ctx *ctx, enum kind kind, const char *name)
{
	char known[VALUE_SIZE] = "";
	size_t length = 0;

	for (enum key key = 0; key < KEYS; key++)
		if (keys[key].kinds & 1U << kind)
			length += snprintf(known + length, sizeof(known) - length, "%s%s",
					   length ? ", " : "", keys[key].name);
	return bad(ctx, "unknown key '%s'; [%s] takes %s", name, sio_kinds[kind], known);
}

static int unquote(struct smartio_ctx *ctx, char value[VALUE_SIZE], const char *text)
{
	size_t length = strlen(text);

	if (*text != '"' && *text != '\'')
		sio_copy(value, VALUE_SIZE, text);
	else if (strchr(text + 1, *text) == text + length - 1)
		snprintf(value, VALUE_SIZE, "%.*s", (int)length - 2, text + 1);
	else
		return bad(ctx, "%s: the quotes do not enclose the value; use one pair, or none",
			   text);
	return *value ? 0 : bad(ctx, "no value; give one, or remove the line");
}

int sio_set_key(struct smartio_ctx *ctx, struct smartio_config_section *section, const char *name,
		const char *text, unsigned int line)
{
	enum key key = find_key(section->kind, name);
	char value[VALUE_SIZE];

	if (key == KEYS)
		return unknown_key(ctx, section->kind, name);
	if (section->values[key])
		return bad(ctx, "%s is set on line %u already; remove one, or put a heading between them",
			   keys[key].name, section->lines[key]);
	if (unquote(ctx, value, text) || keys[key].parse(ctx, value))
		return sio_blame(ctx, -EINVAL, keys[key].name);
	section->lines[key] = line;
	section->values[key] = strdup(value);
	return section->values[key] ? 0 : sio_no_memory(ctx);
}

const char *smartio_config_section_get_key(const struct smartio_config_section *section,
					   size_t index)
{
	for (enum key key = 0; key < KEYS; key++)
		if (section->values[key] && !index--)
			return sio_key_name(key);
	return NULL;
}

int sio_check_section(struct smartio_ctx *ctx, const struct smartio_config_section *section)
{
	char * const *values = section->values;

	if (!smartio_config_section_get_key(section, 0))
		return bad(ctx, "the section is empty; give it its keys, or remove the heading");
	if (section->kind == KIND_NTB && !values[KEY_ADDRESS])
		return bad(ctx, "the section names no NTB; add address, as in /sys/bus/ntb/devices");
	if (section->kind == KIND_BORROW && !values[KEY_FROM])
		return bad(ctx, "the section names no lender; add from = NODE");
	if (section->kind != KIND_NODE && !values[KEY_ADDRESS] && !values[KEY_ID])
		return bad(ctx, "the section names no device; add address, or id as lspci -n shows it");
	if (sio_is_yes(section, KEY_SHARE, false) && sio_is_yes(section, KEY_ERASE, false))
		return bad(ctx, "share and erase exclude each other; remove one");
	if (sio_is_yes(section, KEY_SHARE, false) && sio_is_yes(section, KEY_DIRECT_PATH, false))
		return bad(ctx, "share and direct-path exclude each other; remove one");
	if (!sio_is_yes(section, KEY_SHARE, false) && values[KEY_NAMESPACE])
		return bad(ctx, "namespace is for a shared drive; add share = yes, or remove it");
	if (sio_is_yes(section, KEY_SHARE, false) && values[KEY_BAR_SIZE])
		return bad(ctx, "share and bar-size exclude each other; remove one");
	return 0;
}

bool sio_is_yes(const struct smartio_config_section *section, enum key key, bool otherwise)
{
	return section->values[key] ? !strcmp(section->values[key], "yes") : otherwise;
}

/* The reconnect time-out that a section asks for, or limits its loans to. */
uint32_t sio_timeout_of(const struct smartio_config_section *section)
{
	if (section->values[KEY_RECONNECT_TIMEOUT])
		return strtoul(section->values[KEY_RECONNECT_TIMEOUT], NULL, 10);
	return section->kind == KIND_LEND ? SMARTIO_RECONNECT_TIMEOUT_MAX :
					    SMARTIO_RECONNECT_TIMEOUT;
}
