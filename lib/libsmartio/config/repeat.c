// SPDX-License-Identifier: LGPL-2.1-or-later
/* Finding the earlier section that has the same label or device, in a tree of such facts. */
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "config/config.h"

#define FACT_SIZE	(4 * VALUE_SIZE)

struct fact {
	unsigned int line;	/* Of the first section that has it. */
	char text[];
};

static int compare(const void *a, const void *b)
{
	return strcasecmp(((const struct fact *)a)->text, ((const struct fact *)b)->text);
}

static const char *value_of(const struct smartio_config_section *section, enum key key)
{
	return section->values[key] ? section->values[key] : "";
}

/*
 * Returns the line of the first other section with this fact, 0 if there is none,
 * or -ENOMEM. With @note, the section is entered as having it.
 */
static int look_up(void **facts, const struct smartio_config_section *section, bool note,
		   const char *what, const char *first, const char *second)
{
	char text[FACT_SIZE];
	int length = snprintf(text, sizeof(text), "%d\n%s\n%s\n%s\n%s", section->kind, what,
			      value_of(section, KEY_FROM), first, second);
	struct fact *fact = malloc(sizeof(*fact) + length + 1), **found;

	if (!fact)
		return -ENOMEM;
	fact->line = section->line;
	sio_copy(fact->text, length + 1, text);
	found = note ? tsearch(fact, facts, compare) : tfind(fact, facts, compare);
	if (found && *found == fact)
		return 0;
	free(fact);
	if (!found)
		return note ? -ENOMEM : 0;
	return (int)(*found)->line;
}

/* For a section that has only its heading so far. */
int sio_check_label(struct smartio_ctx *ctx, void **facts,
		    const struct smartio_config_section *section, const char *heading)
{
	int line = look_up(facts, section, true, "label", section->label, "");

	if (line <= 0)
		return line ? sio_no_memory(ctx) : 0;
	return sio_fail(ctx, -EINVAL, "[%s] is on line %d already; %s", heading, line,
			section->kind == KIND_NODE ? "join the two" : "give each its own label");
}

/* Where both sections have an address, that alone decides. */
static int find_same_device(void **facts, const struct smartio_config_section *section)
{
	const char *address = section->values[KEY_ADDRESS], *id = section->values[KEY_ID];
	const char *serial = value_of(section, KEY_SERIAL);
	int line = address ? look_up(facts, section, true, "address", address, "") : 0;

	if (line || !id)
		return line;
	line = look_up(facts, section, true, "id", id, serial);
	if (line < 0 || (line && !address))
		return line;
	return look_up(facts, section, !address, "id alone", id, serial);
}

int sio_check_repeats(struct smartio_ctx *ctx, void **facts,
		      const struct smartio_config_section *section)
{
	int line = find_same_device(facts, section);

	if (line > 0)
		return sio_fail(ctx, -EINVAL, "the section on line %d names the same device; remove one",
				line);
	return line ? sio_no_memory(ctx) : 0;
}

void sio_forget_facts(void *facts)
{
	tdestroy(facts, free);
}
