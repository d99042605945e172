// SPDX-License-Identifier: GPL-2.0
/*
 * Keeping Slurm's licences at what is on offer. Slurm heeds only the last Licenses line, so the
 * site's other licences are on the same one, and stay as they are.
 */
#include <errno.h>
#include <smartio_lease.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/monitor.h"
#include "common/output.h"
#include "slurm/count.h"
#include "slurm/job.h"

#define KEY		"Licenses"
#define BLANKS		" \t\r\n"
#define BYTE_ORDER_MARK	"\xef\xbb\xbf"
#define USUAL_LICENCES	"smartio-gpu,smartio-net,smartio-nvme"
#define FILE_MAX	65536
/* Each change makes all of Slurm's daemons read their files, so a burst counts as one. */
#define SETTLE_SECONDS	2
#define RETRY_MS	10000

/* What follows the key, if the line has that. */
static char *value_of(char *line)
{
	line += strspn(line, BLANKS);
	if (strncasecmp(line, KEY, strlen(KEY)) != 0)
		return NULL;
	line += strlen(KEY);
	line += strspn(line, BLANKS);
	return *line == '=' ? line + 1 : NULL;
}

static int recount(const struct cli_call *call, const char *path, FILE *out, const char *list,
		   const char *separator)
{
	char *copy = need(strdup(list)), *rest;
	int status = EXIT_SUCCESS;

	for (char *word = strtok_r(copy, ",;\"" BLANKS, &rest); !status && word;
	     word = strtok_r(NULL, ",;\"" BLANKS, &rest)) {
		char *name = need(strndup(word, strcspn(word, ":=*")));
		unsigned int count;
		const char *kind = slurm_parse_licence(word, &count);

		if (!kind)
			fprintf(out, "%s%s", separator, word);
		else if (!smartio_count_pool(call->ctx, kind, &count))
			fprintf(out, "%s%s:%u", separator, name, count);
		else
			status = cli_error(EXIT_FAILURE, "%s: %s", path,
					   smartio_ctx_get_error(call->ctx));
		separator = ",";
		free(name);
	}
	free(copy);
	return status;
}

static int write_line(const struct cli_call *call, const char *path, FILE *out, char *value)
{
	char *comment = value + strcspn(value, "#"), *kept = need(strdup(comment));
	int status;

	*comment = '\0';
	fputs(KEY "=", out);
	status = recount(call, path, out, value, "");
	if (!status && !strstr(value, LICENCE_PREFIX))
		status = recount(call, path, out, USUAL_LICENCES,
				 value[strspn(value, BLANKS)] ? "," : "");
	fprintf(out, "%s%s\n", *kept ? " " : "", kept);
	free(kept);
	return status;
}

static int rewrite(const struct cli_call *call, const char *path, const char *old, FILE *out)
{
	char *copy = need(strdup(old)), *rest = copy, none[] = "";
	int status = EXIT_SUCCESS;
	bool found = false;

	if (!strncmp(rest, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		rest += strlen(BYTE_ORDER_MARK);
	while (!status && rest && *rest) {
		char *line = strsep(&rest, "\n"), *value = value_of(line);

		if (!value)
			fprintf(out, "%s\n", line);
		else if (found || strchr(value, '\\'))
			status = cli_error(EXIT_FAILURE,
					   "%s: the licences are on several lines; put them on one",
					   path);
		else
			status = write_line(call, path, out, value);
		found |= !!value;
	}
	if (!status && !found)
		status = write_line(call, path, out, none);
	free(copy);
	return status;
}

/* A file that does not exist is empty. */
static int read_file(const char *path, char text[FILE_MAX + 1])
{
	FILE *file = fopen(path, "re");
	size_t length = file ? fread(text, 1, FILE_MAX, file) : 0;
	int err = (file ? ferror(file) : errno != ENOENT) ? errno : 0;

	text[length] = '\0';
	if (file)
		fclose(file);
	if (err)
		return cli_error(EXIT_FAILURE, "cannot read %s: %s", path, strerror(err));
	if (length == FILE_MAX || strlen(text) != length)
		return cli_error(EXIT_FAILURE, "%s: not plain text of under 64 KiB; save it as UTF-8",
				 path);
	return EXIT_SUCCESS;
}

/* Slurm may read it at any time. */
static int replace_file(const char *path, const char *text)
{
	char *real = realpath(path, NULL), *draft;
	int fd, status = EXIT_SUCCESS;

	if (asprintf(&draft, "%s.XXXXXX", real ? real : path) < 0)
		need(NULL);
	fd = mkstemp(draft);
	if (fd < 0 || dprintf(fd, "%s", text) < 0 || fchmod(fd, 0644) || fsync(fd) ||
	    rename(draft, real ? real : path)) {
		status = cli_error(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
		unlink(draft);
	}
	if (fd >= 0)
		close(fd);
	free(draft);
	free(real);
	return status;
}

/* @unread: Slurm may not have the file as it is. */
static int update(const struct cli_call *call, const char *path, bool *unread)
{
	static char old[FILE_MAX + 1];
	char *new, *answer;
	size_t size;
	FILE *out = need(open_memstream(&new, &size));
	int status = read_file(path, old);

	if (!status)
		status = rewrite(call, path, old, out);
	fclose(out);
	if (!status && strcmp(old, need(new)) != 0) {
		status = replace_file(path, new);
		fputs(status ? "" : new, stdout);
		fflush(stdout);
		*unread = true;
	}
	free(new);
	if (status || !*unread)
		return status;

	answer = slurm_ask("", (const char *[]){ "scontrol", "reconfigure", NULL });
	*unread = !answer;
	free(answer);
	return *unread ? cli_error(EXIT_FAILURE,
				   "%s is written, but scontrol reconfigure has failed; start slurmctld",
				   path) : EXIT_SUCCESS;
}

int count_licences(const struct cli_call *call, const char *path, bool watch)
{
	struct smartio_monitor *monitor = NULL;
	bool unread = true;
	int err;

	if (!watch)
		return update(call, path, &unread);
	err = smartio_monitor_new(call->ctx, &monitor);
	while (!err) {
		err = monitor_await(monitor, update(call, path, &unread) ? RETRY_MS : -1);
		sleep(SETTLE_SECONDS);
		if (!err)
			err = monitor_await(monitor, 0);
	}
	smartio_monitor_free(monitor);
	return cli_result(call, err);
}
