// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/cli.h"
#include "common/output.h"
#include "common/progress.h"

/* getopt's value for a tool's first option, clear of every letter. */
#define FIRST_OPTION	0x100

struct command_line {
	char *joined[CLI_MAX_OPTIONS];
	struct cli_call call;
	bool help;
	bool version;
	char **words;	/* What is not an option, ending with NULL. */
};

static const struct cli_tool *tool;

int cli_error(int status, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	progress_stop();
	fprintf(stderr, "%s: ", tool->name);
	output_text(stderr, text);
	fputc('\n', stderr);
	return status;
}

int cli_result(const struct cli_call *call, int err)
{
	const char *warning = smartio_ctx_take_warning(call->ctx);

	progress_stop();
	if (warning)
		cli_error(EXIT_SUCCESS, "%s", warning);
	if (err >= 0)
		return EXIT_SUCCESS;
	return cli_error(EXIT_FAILURE, "%s", smartio_ctx_get_error(call->ctx));
}

/* For the library's parsers, where -EINVAL means that the user's text is malformed. */
int cli_parse_result(const struct cli_call *call, int err)
{
	int status = cli_result(call, err);

	return err == -EINVAL ? EXIT_MISUSE : status;
}

static int misuse(const char *problem, const char *dashes, const char *word)
{
	return cli_error(EXIT_MISUSE, "%s %s%s; see %s --help", problem, dashes, word, tool->name);
}

static void print_synopsis(const struct cli_verb *verb)
{
	printf("%s", tool->name);
	if (verb->name)
		printf(" %s", verb->name);
	if (verb->operand)
		printf(" %s", verb->operand);
	for (size_t i = 0; i < tool->option_count; i++) {
		const struct cli_option *option = &tool->options[i];

		if (!(verb->options & BIT(i)))
			continue;
		if (option->value)
			printf(" [--%s %s]%s", option->name, option->value, option->repeats ? "..." : "");
		else
			printf(" [--%s]", option->name);
	}
	puts(verb->runs_command ? " -- COMMAND..." : "");
}

static int print_verb_help(const struct cli_verb *verb)
{
	printf("Usage: ");
	print_synopsis(verb);
	printf("\n%s\n\n%s", verb->summary, verb->details);
	return EXIT_SUCCESS;
}

/* The verb that goes without saying, if the tool has one. */
static const struct cli_verb *default_verb(void)
{
	return tool->verbs[0].name ? NULL : &tool->verbs[0];
}

static int print_help(void)
{
	printf("%s\n\nUsage:\n", tool->purpose);
	for (size_t i = 0; i < tool->verb_count; i++) {
		printf("  ");
		print_synopsis(&tool->verbs[i]);
		printf("      %s\n", tool->verbs[i].summary);
	}
	printf("  %s help [VERB]\n  %s version\n\n", tool->name, tool->name);
	if (default_verb())
		printf("%s\n", default_verb()->details);
	printf("Exit status: 0 done, 1 failed, 2 misuse. See %s(8).\n", tool->name);
	return EXIT_SUCCESS;
}

static const struct cli_verb *find_verb(const char *word)
{
	for (size_t i = 0; word && i < tool->verb_count; i++)
		if (tool->verbs[i].name && !strcmp(word, tool->verbs[i].name))
			return &tool->verbs[i];
	return NULL;
}

static int help_verb(const char *word)
{
	const struct cli_verb *verb = find_verb(word);

	if (!word || !strcmp(word, "help") || !strcmp(word, "version"))
		return print_help();
	/* The default verb is the end of the tool's name. */
	if (!verb && !strcmp(word, strchr(tool->name, '-') + 1))
		verb = default_verb();
	return verb ? print_verb_help(verb) : misuse("unknown verb", "", word);
}

static int take_option(struct command_line *line, int option, const char *word)
{
	const char letter[] = { (char)optopt, '\0' };
	const char **value;

	switch (option) {
	case 'h':
		line->help = true;
		return EXIT_SUCCESS;
	case 'V':
		line->version = true;
		return EXIT_SUCCESS;
	case ':':
		return misuse("a value must follow", "", word);
	case '?':
		if (optopt >= FIRST_OPTION || optopt == 'h' || optopt == 'V')
			return misuse("no value is allowed in", "", word);
		return misuse("unknown option", optopt ? "-" : "", optopt ? letter : word);
	}

	value = &line->call.options[option - FIRST_OPTION];
	if (*value && tool->options[option - FIRST_OPTION].repeats) {
		char *former = line->joined[option - FIRST_OPTION];

		if (asprintf(&line->joined[option - FIRST_OPTION], "%s %s", *value, optarg) < 0)
			need(NULL);
		free(former);
		*value = line->joined[option - FIRST_OPTION];
		return EXIT_SUCCESS;
	}
	if (*value && optarg)
		return misuse("more than one", "--", tool->options[option - FIRST_OPTION].name);
	*value = optarg ? optarg : "";
	return EXIT_SUCCESS;
}

static int parse(struct command_line *line, int argc, char **argv)
{
	struct option options[CLI_MAX_OPTIONS + 3] = {
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
	};
	int option, status = EXIT_SUCCESS;

	for (size_t i = 0; i < tool->option_count; i++)
		options[i + 2] = (struct option){
			.name = tool->options[i].name,
			.has_arg = tool->options[i].value ? required_argument : no_argument,
			.val = FIRST_OPTION + (int)i,
		};

	/* getopt reorders the words before it, and leaves these in place. */
	for (int i = 1; i < argc && !line->call.command; i++)
		if (!strcmp(argv[i], "--"))
			line->call.command = argv + i + 1;
	while (!status && (option = getopt_long(argc, argv, ":hV", options, NULL)) != -1)
		status = take_option(line, option, argv[optind - 1]);
	line->words = argv + optind;
	return status;
}

static int run_verb(const struct cli_verb *verb, struct cli_call *call, char **words)
{
	int status;

	call->operands = words;
	if (verb->operand && (*words || *verb->operand != '[')) {
		call->operand = *words++;
		if (!call->operand || !*call->operand ||
		    (verb->runs_command && call->command && words > call->command))
			return misuse("missing", "", verb->operand);
		if (*words && !verb->name && !strpbrk(call->operand, "/:0123456789"))
			return misuse("unknown verb", "", call->operand);
	}
	if (verb->runs_command && (!call->command || !*call->command || !**call->command))
		return misuse("missing", "", "-- COMMAND");
	if (*words && !verb->takes_several && !(verb->runs_command && words == call->command))
		return misuse("unexpected argument", "", *words);
	for (size_t i = 0; i < tool->option_count; i++)
		if (call->options[i] && !(verb->options & BIT(i)))
			return misuse("this command does not take", "--", tool->options[i].name);

	call->ctx = need(smartio_ctx_new());
	status = verb->run(call);
	smartio_ctx_free(call->ctx);
	return status;
}

static int dispatch(struct command_line *line)
{
	const char *first = line->words[0];
	const struct cli_verb *verb = find_verb(first);

	if (line->help)
		return verb ? print_verb_help(verb) : print_help();
	if (first && !strcmp(first, "help"))
		return help_verb(line->words[1]);
	if (line->version || (first && !strcmp(first, "version"))) {
		printf("%s %s\n", tool->name, SMARTIO_VERSION);
		return EXIT_SUCCESS;
	}
	if (verb)
		return run_verb(verb, &line->call, line->words + 1);
	if (!default_verb())
		return first ? misuse("unknown verb", "", first) : misuse("missing", "", "VERB");
	return run_verb(default_verb(), &line->call, line->words);
}

/* The kernel starts a helper with nothing open. What it has to say goes into the kernel's log. */
static void open_standard_files(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    (fd != STDERR_FILENO || open("/dev/kmsg", O_WRONLY) < 0))
			open("/dev/null", O_RDONLY);
	setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
}

void cli_set_tool(const struct cli_tool *this_tool)
{
	tool = this_tool;
	open_standard_files();
	setlocale(LC_CTYPE, "");
}

int cli_main(const struct cli_tool *this_tool, int argc, char **argv)
{
	struct command_line line = {};
	int status;

	cli_set_tool(this_tool);
	status = parse(&line, argc, argv);
	if (!status)
		status = dispatch(&line);
	for (size_t i = 0; i < CLI_MAX_OPTIONS; i++)
		free(line.joined[i]);
	if (!status && (fflush(stdout) || ferror(stdout)))
		return cli_error(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
	return status;
}

int cli_parse_timeout(const struct cli_call *call, const char *text, uint32_t *seconds)
{
	if (!smartio_parse_timeout(call->ctx, text, seconds))
		return EXIT_SUCCESS;
	return cli_error(EXIT_MISUSE, "--reconnect-timeout %s", smartio_ctx_get_error(call->ctx));
}
