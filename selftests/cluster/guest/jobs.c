// SPDX-License-Identifier: GPL-2.0
/*
 * The commands that the host has started.  A job ends, for the host, when its
 * shell does.  It keeps its slot while background processes hold its output,
 * which is then read and dropped so that they meet no SIGPIPE.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utmp.h>

#include "agent.h"

#define CHUNK		32768
#define CANNOT_RUN	255

struct job {
	bool used;
	bool paused;
	uint32_t id;
	pid_t pid;		/* 0 once reaped */
	int fds[FDS_PER_JOB];	/* our ends of its standard streams, or -1 */
	char input[PIPE_BUF];
	size_t input_size;
};

static struct job jobs[MAX_JOBS];
static size_t high_water;

static void close_stream(struct job *job, int stream)
{
	if (job->fds[stream] >= 0)
		close(job->fds[stream]);
	job->fds[stream] = -1;
}

static bool open_pipes(struct job *job, int *theirs)
{
	for (int stream = 0; stream < FDS_PER_JOB; stream++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC))
			return false;
		job->fds[stream] = ends[stream == STDIN_FILENO];
		theirs[stream] = ends[stream != STDIN_FILENO];
	}
	return true;
}

static bool open_terminal(struct job *job, int *theirs)
{
	int master;

	if (openpty(&master, theirs, NULL, NULL, NULL))
		return false;
	fcntl(master, F_SETFD, FD_CLOEXEC);
	job->fds[STDIN_FILENO] = master;
	job->fds[STDOUT_FILENO] = fcntl(master, F_DUPFD_CLOEXEC, 0);
	return true;
}

static void become_shell(const int *theirs, bool tty, const char *command)
{
	if (tty) {
		login_tty(theirs[0]);
	} else {
		setsid();
		for (int stream = 0; stream < FDS_PER_JOB; stream++)
			dup2(theirs[stream], stream);
	}
	execl("/bin/bash", "bash", "-c", command, NULL);
	_exit(CANNOT_RUN);
}

static void refuse(uint32_t id)
{
	static const char why[] = "cluster: the node cannot start a command\n";
	uint8_t status = CANNOT_RUN;

	port_send(FRAME_STDERR, id, why, strlen(why));
	port_send(FRAME_EXIT, id, &status, 1);
}

static void start(uint32_t id, bool tty, const char *command)
{
	int theirs[FDS_PER_JOB] = { -1, -1, -1 };
	struct job *job = jobs;
	pid_t pid = -1;

	while (job < jobs + MAX_JOBS && job->used)
		job++;
	if (job == jobs + MAX_JOBS) {
		refuse(id);
		return;
	}
	if (job == jobs + high_water)
		high_water++;

	*job = (struct job) { .id = id, .fds = { -1, -1, -1 } };
	if (tty ? open_terminal(job, theirs) : open_pipes(job, theirs))
		pid = agent_fork();
	if (!pid)
		become_shell(theirs, tty, command);

	for (int stream = 0; stream < FDS_PER_JOB; stream++) {
		if (theirs[stream] >= 0)
			close(theirs[stream]);
		if (pid < 0)
			close_stream(job, stream);
		else if (job->fds[stream] >= 0)
			fcntl(job->fds[stream], F_SETFL, O_NONBLOCK);
	}
	job->pid = pid;
	job->used = pid > 0;
	if (pid < 0)
		refuse(id);
}

static void control(struct job *job, enum frame_type type, const char *data,
		    size_t size)
{
	if (type == FRAME_STDIN && !size) {
		close_stream(job, STDIN_FILENO);
	} else if (type == FRAME_STDIN && size <= sizeof(job->input)) {
		memcpy(job->input, data, size);
		job->input_size = size;
	} else if (type == FRAME_HANG_UP) {
		kill(-job->pid, SIGKILL);
		kill(job->pid, SIGKILL);	/* it may have no group yet */
	} else if (type == FRAME_PAUSE || type == FRAME_RESUME) {
		job->paused = type == FRAME_PAUSE;
	} else if (type == FRAME_RESIZE && size == sizeof(struct winsize)) {
		ioctl(job->fds[STDOUT_FILENO], TIOCSWINSZ, data);
	}
}

void jobs_handle(enum frame_type type, uint32_t id, const char *data,
		 size_t size)
{
	if (type == FRAME_RUN || type == FRAME_RUN_TTY) {
		start(id, type == FRAME_RUN_TTY, data);
		return;
	}
	for (struct job *job = jobs; job < jobs + high_water; job++)
		if (job->used && job->pid && job->id == id)
			control(job, type, data, size);
}

static void pass_input(struct job *job)
{
	ssize_t taken = write(job->fds[STDIN_FILENO], job->input,
			      job->input_size);

	if (taken < 0) {
		if (errno != EAGAIN)
			close_stream(job, STDIN_FILENO);
		return;
	}
	job->input_size -= taken;
	memmove(job->input, job->input + taken, job->input_size);
	if (!job->input_size)
		port_send(FRAME_STDIN_TAKEN, job->id, NULL, 0);
}

static ssize_t pass_output(struct job *job, int stream)
{
	static char chunk[CHUNK];
	ssize_t got = read(job->fds[stream], chunk, sizeof(chunk));

	if (got > 0 && job->pid)
		port_send(stream == STDOUT_FILENO ? FRAME_STDOUT : FRAME_STDERR,
			  job->id, chunk, got);
	else if (!got || (got < 0 && errno != EAGAIN))
		close_stream(job, stream);
	return got;
}

size_t jobs_fill_poll(struct pollfd *fds)
{
	for (struct job *job = jobs; job < jobs + high_water; job++) {
		if (!job->pid && job->fds[STDOUT_FILENO] < 0 &&
		    job->fds[STDERR_FILENO] < 0)
			job->used = false;
		for (int stream = 0; stream < FDS_PER_JOB; stream++) {
			bool input = stream == STDIN_FILENO;
			bool wanted = input ? job->input_size : !job->paused;

			*fds++ = (struct pollfd) {
				.fd = wanted ? job->fds[stream] : -1,
				.events = input ? POLLOUT : POLLIN,
			};
		}
	}
	return high_water * FDS_PER_JOB;
}

void jobs_transfer(const struct pollfd *fds, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct job *job = &jobs[i / FDS_PER_JOB];
		int stream = (int)(i % FDS_PER_JOB);

		if (!fds[i].revents)
			continue;
		if (stream == STDIN_FILENO)
			pass_input(job);
		else
			pass_output(job, stream);
	}
}

/* Bounded by what a pipe holds, since a background process may keep writing. */
static void flush_output(struct job *job, int stream)
{
	ssize_t left = fcntl(job->fds[stream], F_GETPIPE_SZ), got;

	if (left < 0)
		left = 2L * CHUNK;	/* a terminal */
	do {
		got = pass_output(job, stream);
		left -= got;
	} while (got > 0 && left > 0);
}

void jobs_reap(pid_t pid, uint8_t status)
{
	for (struct job *job = jobs; job < jobs + high_water; job++) {
		if (!job->used || job->pid != pid)
			continue;
		flush_output(job, STDOUT_FILENO);
		flush_output(job, STDERR_FILENO);
		port_send(FRAME_EXIT, job->id, &status, 1);
		close_stream(job, STDIN_FILENO);
		job->pid = 0;
		job->paused = false;
	}
}
