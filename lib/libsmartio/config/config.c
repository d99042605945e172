// SPDX-License-Identifier: LGPL-2.1-or-later
/* A parsed file, its sections, and how each of them stands. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/config.h"
#include "core/netlink.h"

void smartio_config_free(struct smartio_config *config)
{
	if (!config)
		return;
	for (size_t i = 0; i < config->count; i++)
		for (enum key key = 0; key < KEYS; key++)
			free(config->sections[i].values[key]);
	free(config->sections);
	free(config->path);
	free(config);
}

const char *smartio_config_get_path(const struct smartio_config *config)
{
	return config->path;
}

const struct smartio_config_section *
smartio_config_get_section(const struct smartio_config *config, size_t index)
{
	return index < config->count ? &config->sections[index] : NULL;
}

const char *smartio_config_section_get_kind(const struct smartio_config_section *section)
{
	return sio_kinds[section->kind];
}

const char *smartio_config_section_get_label(const struct smartio_config_section *section)
{
	return *section->label ? section->label : NULL;
}

unsigned int smartio_config_section_get_line(const struct smartio_config_section *section)
{
	return section->line;
}

const char *smartio_config_section_get_value(const struct smartio_config_section *section,
					     const char *key)
{
	for (enum key known = 0; known < KEYS; known++)
		if (!strcmp(key, sio_key_name(known)))
			return section->values[known];
	return NULL;
}

const char *smartio_config_state_name(enum smartio_config_state state)
{
	static const char * const names[] = {
		[SMARTIO_CONFIG_UNTRIED] = "untried",
		[SMARTIO_CONFIG_DONE] = "done",
		[SMARTIO_CONFIG_WAITING] = "waiting",
		[SMARTIO_CONFIG_REFUSED] = "refused",
		[SMARTIO_CONFIG_RELEASED] = "released",
	};

	return sio_name(names, ARRAY_SIZE(names), state);
}

enum smartio_config_state
smartio_config_section_get_state(const struct smartio_config_section *section)
{
	return section->state;
}

const char *smartio_config_section_get_message(const struct smartio_config_section *section)
{
	return section->message;
}

/* The next section of a kind; with NULL for @after, the first. */
struct smartio_config_section *sio_next(const struct smartio_config *config,
					struct smartio_config_section *after, enum kind kind)
{
	for (size_t i = after ? after - config->sections + 1 : 0; i < config->count; i++)
		if (config->sections[i].kind == kind)
			return &config->sections[i];
	return NULL;
}

/* Returns 0. */
int sio_report(struct smartio_config_section *section, enum smartio_config_state state,
	       const char *format, ...)
{
	struct smartio_ctx cleaner = {};
	char text[MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	sio_set_error(&cleaner, "%s", text);
	sio_copy(section->message, sizeof(section->message), cleaner.error);
	section->state = state;
	section->doubted = false;
	return 0;
}

/* If @err is one, the context's message becomes the section's, and gains its place. */
int sio_refuse(struct smartio_ctx *ctx, struct smartio_config_section *section, int err)
{
	if (err >= 0 || !section)
		return err;
	sio_report(section, SMARTIO_CONFIG_REFUSED, "%s", ctx->error);
	return sio_fail(ctx, err, "%s:%u: %s", section->config->path, section->line, ctx->error);
}

/* For an offer that has the section's terms. The texts may be NULL. Returns 0. */
int sio_report_offer(struct smartio_config_section *section, enum smartio_offer_state state,
		     const char *holder, const char *reason)
{
	const char *address = section->device.address, *name = smartio_offer_state_name(state);
	const char *draining = section->draining ? ", and draining" : "";

	section->offered = true;
	if (state == SMARTIO_OFFER_ERASING)
		return sio_report(section, SMARTIO_CONFIG_WAITING, "%s is being erased", address);
	if (state == SMARTIO_OFFER_QUARANTINED && sio_is_yes(section, KEY_ERASE, false))
		return sio_report(section, SMARTIO_CONFIG_REFUSED, "%s is %s: %s", address, name,
				  reason ? reason : "see dmesg");
	if (!holder || !*holder || state == SMARTIO_OFFER_SHARED)
		return sio_report(section, SMARTIO_CONFIG_DONE, "%s is %s%s", address, name,
				  draining);
	if (state == SMARTIO_OFFER_SUSPENDED)
		name = smartio_offer_state_name(SMARTIO_OFFER_LENT);
	return sio_report(section, SMARTIO_CONFIG_DONE, "%s is %s %s %s%s", address, name,
			  state == SMARTIO_OFFER_RESERVED ? "for" : "to", holder, draining);
}
