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

#define LICENCE_PREFIX	"smartio-"
#define GRANTED_FIELD	" LicensesAlloc="

/* The rest of a command's first line that has this start, for the caller to free, or NULL. */
static char *line_after(const char *start, const char * const *command)
{
	posix_spawn_file_actions_t actions;
	int ends[2], err, status = 0;
	char *line = NULL, *rest = NULL;
	size_t size = 0;
	FILE *output;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC))
		return NULL;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	err = posix_spawnp(&child, command[0], &actions, NULL, (char * const *)command, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);

	output = need(fdopen(ends[0], "r"));
	while (getline(&line, &size, output) > 0) {
		line[strcspn(line, "\n")] = '\0';
		if (!rest && !strncmp(line, start, strlen(start)))
			rest = need(strdup(line + strlen(start)));
	}
	free(line);
	fclose(output);
	if (!err && waitpid(child, &status, 0) == child && !status)
		return rest;
	free(rest);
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

static char *first_node(const char *job)
{
	const char *known = getenv("SLURM_JOB_NODELIST");
	char *nodes = known ? need(strdup(known)) : job_field(job, "%N"), *first;

	if (!nodes || !strpbrk(nodes, ",["))
		return nodes;
	first = line_after("", (const char *[]){ "scontrol", "show", "hostnames", nodes, NULL });
	free(nodes);
	return first;
}

enum slurm_answer slurm_job_licences(const char *job, const char *node, char **licences)
{
	const char *known = getenv("SLURM_JOB_LICENSES");
	char *asked = known ? need(strdup(known)) : job_field(job, "%W"), *first = NULL;
	enum slurm_answer answer = asked ? SLURM_NO_DEVICES : SLURM_SILENT;

	*licences = NULL;
	if (asked && strstr(asked, LICENCE_PREFIX)) {
		first = first_node(job);
		if (first && !strcmp(first, node))
			*licences = strchr(asked, '|') ? granted_licences(job) :
				need(strdup(asked));
		if (!first || !strcmp(first, node))
			answer = *licences ? SLURM_DEVICES : SLURM_UNCLEAR;
	}
	if (*licences && !strstr(*licences, LICENCE_PREFIX))
		answer = SLURM_NO_DEVICES;
	free(first);
	free(asked);
	return answer;
}

/* NAME[@SERVER][:COUNT], where a name cannot hold the colon of VENDOR:DEVICE. */
char *slurm_next_licence(char **list, unsigned int *count)
{
	while (*list) {
		char *name = strsep(list, ",;"), *mark = strpbrk(name, ":=*");

		if (strncmp(name, LICENCE_PREFIX, strlen(LICENCE_PREFIX)) != 0)
			continue;
		*count = mark ? strtoul(mark + 1, NULL, 10) : 1;
		name += strlen(LICENCE_PREFIX);
		name[strcspn(name, "@:=*")] = '\0';
		mark = strchr(name, '-');
		if (mark)
			*mark = ':';
		if (*count)
			return name;
	}
	return NULL;
}

bool slurm_job_has_ended(const char *job)
{
	char *state = job_field(job, "%t");
	bool ended = state && strcmp(state, "R") != 0 && strcmp(state, "CF") != 0 &&
		     strcmp(state, "S") != 0;

	free(state);
	return ended;
}
