// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/output.h"
#include "common/progress.h"
#include "common/run.h"

/* As in the shell. */
#define EXIT_CANNOT_EXECUTE	126
#define EXIT_NOT_FOUND		127
#define EXIT_SIGNAL		128

#define WAIT_MAX_SECONDS	1e9

const char * const run_variables[RUN_VARIABLES] = {
	[SMARTIO_LEASE_DEVICE] = "SMARTIO_DEVICES",
	[SMARTIO_LEASE_LOCAL_ADDRESS] = "SMARTIO_ADDRESSES",
	[SMARTIO_LEASE_DEVICE_NODE] = "SMARTIO_DEVICE_NODES",
	[SMARTIO_LEASE_DISK] = "SMARTIO_DISKS",
	[SMARTIO_LEASE_INTERFACE] = "SMARTIO_INTERFACES",
	[SMARTIO_LEASE_CDI_DEVICE] = "SMARTIO_CDI_DEVICES",
};

char *run_value(const struct smartio_lease *lease, enum smartio_lease_item item)
{
	char *value = NULL;
	size_t size;
	FILE *text = need(open_memstream(&value, &size));

	for (size_t i = 0; smartio_lease_get(lease, item, i); i++)
		fprintf(text, "%s%s", i ? " " : "", smartio_lease_get(lease, item, i));
	if (fclose(text))
		need(NULL);
	return need(value);
}

int run_parse_count(const char *text, unsigned int *count)
{
	unsigned long number;
	char *end;

	if (!text)
		return EXIT_SUCCESS;
	number = strtoul(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || !number || number > UINT_MAX)
		return cli_error(EXIT_MISUSE, "--count '%s': not a number of devices; give 1 or more",
				 text);
	*count = number;
	return EXIT_SUCCESS;
}

int run_parse_wait(const char *text, uint64_t *wait_ms)
{
	double seconds;
	char *end;

	if (!text)
		return EXIT_SUCCESS;
	if (!strcmp(text, "forever")) {
		*wait_ms = SMARTIO_WAIT_FOREVER;
		return EXIT_SUCCESS;
	}
	seconds = strtod(text, &end);
	if (end == text || *end || text[strspn(text, "0123456789.")])
		return cli_error(EXIT_MISUSE,
				 "--wait '%s': not a time; give seconds, such as 600, or forever",
				 text);
	*wait_ms = seconds > WAIT_MAX_SECONDS ? SMARTIO_WAIT_FOREVER : (uint64_t)(seconds * 1000);

	/* Even no time at all can run out, unlike a wait that was not asked for. */
	*wait_ms += !*wait_ms;
	return EXIT_SUCCESS;
}

static int cannot_run(const char *program, int err)
{
	if (err == ENOENT)
		return cli_error(EXIT_NOT_FOUND, "%s: command not found", program);
	return cli_error(EXIT_CANNOT_EXECUTE, "%s: cannot run it: %s", program, strerror(err));
}

/* So that a misspelt command does not wait in line first. exec has the last word. */
static bool may_exist(const char *program)
{
	const char *folder = getenv("PATH");
	char path[PATH_MAX];

	if (strchr(program, '/'))
		return !access(program, F_OK) || errno != ENOENT;
	if (!folder)
		return true;
	for (;;) {
		int length = (int)strcspn(folder, ":");

		snprintf(path, sizeof(path), "%.*s%s%s", length, folder, length ? "/" : "",
			 program);
		if (!access(path, F_OK))
			return true;
		if (!folder[length])
			return false;
		folder += length + 1;
	}
}

static int ask_for(const struct cli_call *call, struct smartio_lease *lease, unsigned int count)
{
	char *copy = need(strdup(call->operand)), *rest = copy;
	int err = 0;

	while (!err && rest)
		err = smartio_lease_add(lease, strsep(&rest, ","), count);
	free(copy);
	return cli_parse_result(call, err == -E2BIG ? -EINVAL : err);
}

static void export_devices(const struct smartio_lease *lease)
{
	for (int item = 0; item < RUN_VARIABLES; item++) {
		char *value = run_value(lease, item);

		if (setenv(run_variables[item], value, true))
			need(NULL);
		free(value);
	}
}

/* Without the lease, the names that the command knows may soon be another job's devices. */
static void become(char **command, pid_t parent, const sigset_t *mask)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(command[0], command);
	_exit(cannot_run(command[0], errno));
}

static int supervise(pid_t child, const sigset_t *signals)
{
	siginfo_t info;
	int status;

	while (waitpid(child, &status, WNOHANG) != child) {
		if (sigwaitinfo(signals, &info) < 0 || info.si_signo == SIGCHLD)
			continue;

		/* A key's signal reaches the whole process group, and must not come twice. */
		if (info.si_code != SI_KERNEL ||
		    (info.si_signo != SIGINT && info.si_signo != SIGQUIT) ||
		    getpgid(child) != getpgrp())
			kill(child, info.si_signo);
	}
	return WIFSIGNALED(status) ? EXIT_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

/* The signals stay blocked, so that a late one does not cut the return short. */
static int run_command(char **command)
{
	static const int caught[] = {
		SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM
	};
	pid_t parent = getpid(), child;
	sigset_t signals, former;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaddset(&signals, caught[i]);
	sigprocmask(SIG_BLOCK, &signals, &former);
	signal(SIGCHLD, SIG_DFL);

	child = fork();
	if (child < 0)
		return cannot_run(command[0], errno);
	if (!child)
		become(command, parent, &former);
	return supervise(child, &signals);
}

static int acquire(const struct cli_call *call, struct smartio_lease *lease, uint64_t wait_ms,
		   const struct smartio_borrow_options *options)
{
	int err, status;

	progress_start(call->operand, wait_ms ? "waiting in line" : "borrowing");
	err = smartio_lease_acquire(lease, options, wait_ms);
	status = cli_result(call, err);
	return err == -EBUSY && wait_ms ? EXIT_TRY_LATER : status;
}

/* Until the command starts, a signal just ends this process, and the kernel tidies up. */
int run_with_devices(const struct cli_call *call, unsigned int count, uint64_t wait_ms,
		     const struct smartio_borrow_options *options)
{
	struct smartio_lease *lease = need(smartio_lease_new(call->ctx));
	int status = ask_for(call, lease, count);

	if (!status && !may_exist(call->command[0]))
		status = cannot_run(call->command[0], ENOENT);
	if (!status)
		status = acquire(call, lease, wait_ms, options);
	if (!status) {
		export_devices(lease);
		status = run_command(call->command);
		progress_start(call->operand, "returning; a scratch drive is erased");
		cli_result(call, smartio_lease_release(lease));
	}
	smartio_lease_free(lease);
	return status;
}
