// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/cli.h"
#include "common/output.h"
#include "slurm/job.h"

#define GRANTED_FIELD	" LicensesAlloc="

char *slurm_ask(const char *start, const char * const *command)
{
	char *line = NULL, *lines;
	posix_spawn_file_actions_t actions;
	int ends[2], err, status = 0;
	size_t size = 0, length;
	FILE *output, *text;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC))
		return NULL;
	setenv("PATH", "/usr/local/bin:/usr/bin:/bin", false);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	err = posix_spawnp(&child, command[0], &actions, NULL, (char * const *)command, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);

	output = need(fdopen(ends[0], "r"));
	text = need(open_memstream(&lines, &length));
	while (getline(&line, &size, output) > 0)
		if (!strncmp(line, start, strlen(start)))
			fputs(line + strlen(start), text);
	free(line);
	fclose(output);
	fclose(text);
	if (!err && waitpid(child, &status, 0) == child && !status)
		return need(lines);
	free(lines);
	return NULL;
}

/* The first of those lines, or NULL. */
static char *line_after(const char *start, const char * const *command)
{
	char *lines = slurm_ask(start, command);

	if (lines && *lines) {
		lines[strcspn(lines, "\n")] = '\0';
		return lines;
	}
	free(lines);
	return NULL;
}

/* For the task that shares its ID with an array, squeue lists the whole array. */
static char *job_field(const char *job, const char *field)
{
	char format[16], start[32];

	snprintf(format, sizeof(format), "%%A %s", field);
	snprintf(start, sizeof(start), "%s ", job);
	return line_after(start, (const char *[]){
		"squeue", "--noheader", "--states=all", "--jobs", job, "--format", format, NULL });
}

/* Of licences with | between, Slurm grants one, and only scontrol says which. */
static char *granted_licences(const char *job)
{
	char start[32], *line, *field, *granted = NULL;

	snprintf(start, sizeof(start), "JobId=%s ", job);
	line = line_after(start, (const char *[]){ "scontrol", "--oneliner", "show", "job", job, NULL });
	if (!line)
		return NULL;

	/* The line has the job's name and command too, which are its user's to choose. */
	field = strstr(line, GRANTED_FIELD);
	if (field && !strstr(field + 1, GRANTED_FIELD)) {
		field += strlen(GRANTED_FIELD);
		granted = need(strndup(field, strcspn(field, " ")));
	}
	free(line);
	return granted;
}

/* Returns false if Slurm does not say. */
static bool find_rank(const char *job, const char *node, struct slurm_share *share)
{
	const char *known = getenv("SLURM_JOB_NODELIST");
	char *nodes = known ? need(strdup(known)) : job_field(job, "%N"), *names = nodes, *rest;
	bool found = false;

	if (nodes && strpbrk(nodes, ",[")) {
		names = slurm_ask("", (const char *[]){ "scontrol", "show", "hostnames", nodes, NULL });
		free(nodes);
	}
	for (char *name = names ? strtok_r(names, "\n", &rest) : NULL; name;
	     name = strtok_r(NULL, "\n", &rest)) {
		found |= !strcmp(name, node);
		share->rank += !found;
		share->nodes++;
	}
	free(names);
	return found;
}

/* NAME[@SERVER][:COUNT], where a name cannot hold the colon of VENDOR:DEVICE. */
char *slurm_parse_licence(char *text, unsigned int *count)
{
	char *mark = strpbrk(text, ":=*");

	if (strncmp(text, LICENCE_PREFIX, strlen(LICENCE_PREFIX)) != 0)
		return NULL;
	*count = mark ? strtoul(mark + 1, NULL, 10) : 1;
	text += strlen(LICENCE_PREFIX);
	text[strcspn(text, "@:=*")] = '\0';
	mark = strchr(text, '-');
	if (mark)
		*mark = ':';
	return text;
}

char *slurm_next_licence(struct slurm_share *share, unsigned int *count)
{
	while (share->licences) {
		char *kind = slurm_parse_licence(strsep(&share->licences, ",;"), count);

		if (kind)
			*count = *count / share->nodes + (share->rank < *count % share->nodes);
		if (kind && *count)
			return kind;
	}
	return NULL;
}

static bool has_devices(struct slurm_share share)
{
	char *copy = need(strdup(share.licences));
	unsigned int count;
	bool any;

	share.licences = copy;
	any = slurm_next_licence(&share, &count);
	free(copy);
	return any;
}

enum slurm_answer slurm_job_licences(const char *job, const char *node, struct slurm_share *share)
{
	const char *known = getenv("SLURM_JOB_LICENSES");
	char *asked = known ? need(strdup(known)) : job_field(job, "%W");
	enum slurm_answer answer = asked ? SLURM_NO_DEVICES : SLURM_SILENT;

	*share = (struct slurm_share){};
	if (asked && strstr(asked, LICENCE_PREFIX)) {
		if (find_rank(job, node, share))
			share->licences = strchr(asked, '|') ? granted_licences(job) :
							       need(strdup(asked));
		answer = share->licences ? SLURM_DEVICES : SLURM_UNCLEAR;
	}
	if (share->licences && !has_devices(*share))
		answer = SLURM_NO_DEVICES;
	free(asked);
	return answer;
}

bool slurm_job_has_ended(const char *job)
{
	char *state = job_field(job, "%t");
	bool ended = state && strcmp(state, "R") != 0 && strcmp(state, "CF") != 0 &&
		     strcmp(state, "S") != 0;

	free(state);
	return ended;
}
