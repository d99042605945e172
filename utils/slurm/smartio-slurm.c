// SPDX-License-Identifier: GPL-2.0
/*
 * smartio-slurm: Slurm's prolog, task prolog and epilog for pooled devices.
 *
 * The prolog leaves a process behind, the keeper, which holds the job's lease and
 * a lock on JOB.lock. It writes what the task prolog is to print into JOB.env. The
 * epilog finds it by its lock, and ends it.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "common/output.h"
#include "common/run.h"
#include "slurm/count.h"
#include "slurm/job.h"

#define STATE_FOLDER		"/run/smartio-slurm"
#define DEFAULT_WAIT_MS		600000
#define CANCEL_POLL_MS		5000
#define ASK_TRIES		4
#define ASK_PAUSE_SECONDS	1

/* Starts JOB.env if the job did not get its devices. */
#define FAILURE			"print smartio-slurm: "
/* Or this, if it is to run all the same. */
#define NOTICE			"print Warning from smartio-slurm: "

enum { OPT_WAIT, OPT_WATCH };

static const struct cli_option options[] = {
	[OPT_WAIT] = { "wait", "SECONDS" },
	[OPT_WATCH] = { "watch", NULL },
};

struct job {
	struct smartio_ctx *ctx;
	const char *id;
	char lock_path[64], env_path[64];
	uid_t user;
	uint64_t wait_ms;
};

static int need_number(const char *variable, const char **text)
{
	*text = getenv(variable);
	if (*text && **text && strlen(*text) <= 10 && !(*text)[strspn(*text, "0123456789")])
		return EXIT_SUCCESS;
	return cli_error(EXIT_MISUSE,
			 "%s is not a number; slurmd runs this program, see smartio-slurm(8)",
			 variable);
}

static int failed_to(const char *action, const char *path)
{
	int err = errno;

	syslog(LOG_ERR, "cannot %s %s: %s", action, path, strerror(err));
	return cli_error(EXIT_FAILURE, "cannot %s %s: %s", action, path, strerror(err));
}

static int end_keeper(const struct job *job)
{
	struct flock holder = { .l_type = F_WRLCK };
	int fd = open(job->lock_path, O_RDWR | O_CLOEXEC), status = EXIT_SUCCESS;

	if (fd < 0 && errno != ENOENT)
		return failed_to("open", job->lock_path);
	if (fd < 0) {
		unlink(job->env_path);
		return EXIT_SUCCESS;
	}
	if (!fcntl(fd, F_GETLK, &holder) && holder.l_type != F_UNLCK && holder.l_pid > 0)
		kill(holder.l_pid, SIGTERM);
	if (lockf(fd, F_LOCK, 0))
		status = failed_to("lock", job->lock_path);
	unlink(job->env_path);
	unlink(job->lock_path);
	close(fd);
	return status;
}

/* Returns NULL, or what went wrong. */
static const char *get_devices(const struct job *job, struct smartio_lease *lease,
			       struct slurm_share share)
{
	unsigned int count;
	const char *name;

	while ((name = slurm_next_licence(&share, &count)))
		if (smartio_lease_add(lease, name, count))
			return smartio_ctx_get_error(job->ctx);
	smartio_lease_set_owner(lease, job->user);
	return smartio_lease_acquire(lease, NULL, job->wait_ms) ?
	       smartio_ctx_get_error(job->ctx) : NULL;
}

/* For the job's output. @kind is FAILURE or NOTICE. */
static bool write_problem(const struct job *job, const char *kind, const char *problem)
{
	FILE *file = fopen(job->env_path, "we");

	syslog(LOG_ERR, "job %s: %s", job->id, problem);
	if (file)
		fprintf(file, "%s%s\n", kind, problem);
	return file && !fclose(file);
}

static bool write_devices(const struct job *job, const struct smartio_lease *lease)
{
	FILE *file = fopen(job->env_path, "we");

	if (!file)
		return false;
	for (int item = 0; item < RUN_VARIABLES; item++) {
		char *value = run_value(lease, item);

		if (item == SMARTIO_LEASE_DEVICE)
			syslog(LOG_INFO, "job %s has %s", job->id, value);
		if (*value)
			fprintf(file, "export %s=%s\n", run_variables[item], value);
		free(value);
	}
	return !fclose(file);
}

/* slurmd kills the prolog's process group, and reads its output to the end. */
static void detach(void)
{
	int null = open("/dev/null", O_RDWR);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (null > STDERR_FILENO)
		close(null);
	setsid();
}

/* A byte on @report says that JOB.env is written. Until then SIGTERM just ends the keeper. */
static int keep(const struct job *job, struct slurm_share share, int report)
{
	struct smartio_lease *lease = need(smartio_lease_new(job->ctx));
	int lock = open(job->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	const char *problem;
	sigset_t term;

	if (lock < 0 || lockf(lock, F_TLOCK, 0))
		return failed_to("lock", job->lock_path);
	detach();
	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	signal(SIGTERM, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &term, NULL);

	problem = get_devices(job, lease, share);
	sigprocmask(SIG_BLOCK, &term, NULL);
	if (problem ? !write_problem(job, FAILURE, problem) : !write_devices(job, lease))
		return failed_to("write", job->env_path);
	if (write(report, "", 1) == 1 && !problem)
		TEMP_FAILURE_RETRY(sigwaitinfo(&term, NULL));

	if (smartio_lease_release(lease))
		syslog(LOG_WARNING, "job %s: %s", job->id, smartio_ctx_get_error(job->ctx));
	problem = smartio_ctx_take_warning(job->ctx);
	if (problem)
		syslog(LOG_WARNING, "job %s: %s", job->id, problem);
	return EXIT_SUCCESS;
}

/* What is no fault of the node's must not drain it. */
static int tell_job(const struct job *job, const char *kind, const char *problem)
{
	return write_problem(job, kind, problem) ? EXIT_SUCCESS : failed_to("write", job->env_path);
}

/* The epilog of a cancelled job waits for its prolog, which nobody tells. */
static int await_keeper(const struct job *job, int report)
{
	struct pollfd fd = { .fd = report, .events = POLLIN };
	char byte;

	while (!poll(&fd, 1, CANCEL_POLL_MS))
		if (slurm_job_has_ended(job->id))
			return end_keeper(job);
	if (read(report, &byte, 1) != 1)
		return tell_job(job, FAILURE, "the process that was to get its devices has died");
	return EXIT_SUCCESS;
}

static int start_keeper(const struct job *job, struct slurm_share share)
{
	int report[2];
	pid_t keeper;

	keeper = pipe2(report, O_CLOEXEC) ? -1 : fork();
	if (keeper < 0)
		return failed_to("start", "a keeper");
	if (!keeper) {
		close(report[0]);
		exit(keep(job, share, report[1]));
	}
	close(report[1]);
	return await_keeper(job, report[0]);
}

/* A busy controller lets requests time out. */
static enum slurm_answer ask_slurm(const struct job *job, const char *node,
				   struct slurm_share *share)
{
	enum slurm_answer answer;

	for (unsigned int tries = 1; ; tries++) {
		answer = slurm_job_licences(job->id, node, share);
		if ((answer != SLURM_SILENT && answer != SLURM_UNCLEAR) || tries == ASK_TRIES)
			return answer;
		sleep(ASK_PAUSE_SECONDS << (tries - 1));
	}
}

static int provide(const struct job *job, enum slurm_answer answer, struct slurm_share share)
{
	umask(022);
	if (mkdir(STATE_FOLDER, 0755) && errno != EEXIST)
		return failed_to("create", STATE_FOLDER);

	/* A job that was requeued has the ID of its last run. */
	if (end_keeper(job))
		return EXIT_FAILURE;
	if (answer == SLURM_DEVICES)
		return start_keeper(job, share);
	if (answer == SLURM_UNCLEAR)
		return tell_job(job, FAILURE,
				"squeue or scontrol does not say which of its licences it has, or on which node; submit it again, without |");

	/* Most jobs ask for none, and would fail for nothing. */
	return tell_job(job, NOTICE,
			"squeue does not answer on this node, so the job has no pooled devices, if it asked for any");
}

/* A failure drains the node. A lack of devices is not its fault, and fails only the job. */
static int prolog(struct job *job)
{
	const char *node = getenv("SLURMD_NODENAME"), *user;
	int status = need_number("SLURM_JOB_UID", &user);
	enum slurm_answer answer;
	struct slurm_share share;

	if (status)
		return status;
	if (!node)
		return cli_error(EXIT_MISUSE, "SLURMD_NODENAME is not set; slurmd runs this program");
	job->user = strtoul(user, NULL, 10);

	answer = ask_slurm(job, node, &share);
	if (answer != SLURM_NO_DEVICES)
		status = provide(job, answer, share);
	free(share.licences);
	return status;
}

static int task_prolog(const struct job *job)
{
	FILE *file = fopen(job->env_path, "re");
	int status = EXIT_SUCCESS;
	char *line = NULL;
	size_t size = 0;

	if (!file && errno != ENOENT)
		return failed_to("read", job->env_path);

	/* A job inherits the environment of the one that submitted it, but not its devices. */
	for (int item = 0; item < RUN_VARIABLES; item++)
		printf("unset %s\n", run_variables[item]);
	while (file && getline(&line, &size, file) > 0) {
		fputs(line, stdout);
		if (!strncmp(line, FAILURE, strlen(FAILURE)))
			status = EXIT_FAILURE;
	}
	if (file)
		fclose(file);
	free(line);
	return status;
}

static int run_script(const struct cli_call *call)
{
	struct job job = { .ctx = call->ctx, .wait_ms = DEFAULT_WAIT_MS };
	const char *context = getenv("SLURM_SCRIPT_CONTEXT");
	int status = run_parse_wait(call->options[OPT_WAIT], &job.wait_ms);

	if (!status)
		status = need_number("SLURM_JOB_ID", &job.id);
	if (status)
		return status;
	snprintf(job.lock_path, sizeof(job.lock_path), STATE_FOLDER "/%s.lock", job.id);
	snprintf(job.env_path, sizeof(job.env_path), STATE_FOLDER "/%s.env", job.id);
	openlog("smartio-slurm", LOG_PID, LOG_DAEMON);

	if (context && !strcmp(context, "prolog_slurmd"))
		return prolog(&job);
	if (context && !strcmp(context, "prolog_task"))
		return task_prolog(&job);
	if (context && !strcmp(context, "epilog_slurmd"))
		return end_keeper(&job);
	return cli_error(EXIT_MISUSE,
			 "run this as Slurm's Prolog, TaskProlog or Epilog; see smartio-slurm(8)");
}

static int run_count(const struct cli_call *call)
{
	return count_licences(call, call->operand ? call->operand : LICENCE_FILE,
			      call->options[OPT_WATCH]);
}

static const struct cli_verb verbs[] = {
	{
		.options = BIT(OPT_WAIT),
		.summary = "Act as Prolog, TaskProlog or Epilog, as SLURM_SCRIPT_CONTEXT says.",
		.details = "  --wait SECONDS  how long the prolog waits for devices; by default 600\n",
		.run = run_script,
	}, {
		.name = "count",
		.operand = "[FILE]",
		.options = BIT(OPT_WATCH),
		.summary = "Set the licences to what is on offer, and have Slurm read them.",
		.details = "FILE is " LICENCE_FILE " unless given; slurm.conf includes it.\n\n"
		"  --watch  and again whenever that changes\n",
		.run = run_count,
	},
};

int main(int argc, char **argv)
{
	static const struct cli_tool tool = {
		.name = "smartio-slurm",
		.purpose = "Give Slurm's jobs the pooled devices that their licences ask for.",
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.verbs = verbs,
		.verb_count = ARRAY_SIZE(verbs),
	};

	return cli_main(&tool, argc, argv);
}
