// SPDX-License-Identifier: GPL-2.0
/* The library blocks, and forks, so the line is drawn by a process and not by a thread. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/progress.h"

#define TICK_MS		1000
#define LINE_SIZE	160

static pid_t painter;
static int lifeline = -1;

static void paint(const char *text, int length)
{
	struct winsize size = {};

	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	if (size.ws_col && length >= size.ws_col)
		length = size.ws_col - 1;
	if (tcgetpgrp(STDERR_FILENO) == getpgrp())
		dprintf(STDERR_FILENO, "%-*.*s\r", length, length, text);
}

/* Until standard input is closed, as it also is when the command is killed. */
static void paint_until_done(const char *subject, const char *work)
{
	struct pollfd done = { .fd = STDIN_FILENO, .events = POLLIN };
	char line[LINE_SIZE] = "";
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	for (unsigned int seconds = 1; !poll(&done, 1, TICK_MS); seconds++) {
		snprintf(line, sizeof(line), "[%u:%02u] %s%s%s", seconds / 60, seconds % 60,
			 subject ? subject : "", subject ? ": " : "", work);
		for (char *c = line; *c; c++)
			if (*c < ' ' || *c > '~')
				*c = '?';
		paint(line, (int)strlen(line));
	}
	if (*line)
		paint("", (int)strlen(line));
}

void progress_start(const char *subject, const char *work)
{
	int ends[2];

	progress_stop();
	if (!isatty(STDERR_FILENO) || pipe2(ends, O_CLOEXEC))
		return;
	painter = fork();
	if (!painter) {
		dup2(ends[0], STDIN_FILENO);
		close_range(STDERR_FILENO + 1, UINT_MAX, 0);
		paint_until_done(subject, work);
		_exit(0);
	}
	close(ends[0]);
	lifeline = ends[1];
}

void progress_stop(void)
{
	if (lifeline < 0)
		return;
	close(lifeline);
	lifeline = -1;
	if (painter > 0)
		TEMP_FAILURE_RETRY(waitpid(painter, NULL, 0));
}
