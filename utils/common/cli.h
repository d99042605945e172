/* SPDX-License-Identifier: GPL-2.0 */
/* The command line that the tools share: verbs, options, help and errors. */
#ifndef CLI_H
#define CLI_H

#include <smartio.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define BIT(n)			(1U << (n))
#define __printf(string, first)	__attribute__((__format__(__printf__, string, first)))

#define EXIT_MISUSE		2
#define EXIT_TRY_LATER		75
#define CLI_MAX_OPTIONS		32

struct cli_option {
	const char *name;
	const char *value;	/* What the help calls its value; NULL for a flag. */
	bool repeats;		/* Its values are then joined, with spaces between. */
};

/* A parsed command line. */
struct cli_call {
	struct smartio_ctx *ctx;
	const char *operand;	/* NULL if absent. */
	char **operands;	/* That and any more, for a verb that takes several. */
	char **command;		/* What follows --, for a verb that runs one. */
	/* Indexed like the tool's options: NULL if absent, empty for a flag. */
	const char *options[CLI_MAX_OPTIONS];
};

struct cli_verb {
	const char *name;	/* The first may have none, and is then the default. */
	const char *operand;	/* NULL if it takes none; in brackets if optional. */
	unsigned int options;	/* A bit for each index into the tool's options. */
	bool takes_several;
	bool runs_command;
	const char *summary;
	const char *details;
	int (*run)(const struct cli_call *call);	/* Returns the exit status. */
};

struct cli_tool {
	const char *name;
	const char *purpose;
	const struct cli_option *options;
	size_t option_count;
	const struct cli_verb *verbs;
	size_t verb_count;
};

/* For a tool that reads its own command line, and has only a name. */
void cli_set_tool(const struct cli_tool *tool);
int cli_main(const struct cli_tool *tool, int argc, char **argv);

/*
 * Each of these prints one line to standard error and returns an exit status.
 * The last two first print the library's warning, if it has one.
 */
__printf(2, 3) int cli_error(int status, const char *format, ...);
int cli_result(const struct cli_call *call, int err);
int cli_parse_timeout(const struct cli_call *call, const char *text, uint32_t *seconds);
int cli_parse_result(const struct cli_call *call, int err);

#endif /* CLI_H */
