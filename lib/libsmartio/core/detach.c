// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Work beside the caller. What may sleep in the kernel for ever, where no signal reaches it,
 * is done by a process that is nobody's child, so that the caller can stop waiting.
 */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/internal.h"

#define SYNC_TIMEOUT_MS	30000

struct outcome {
	int result;
	char error[MESSAGE_SIZE];
};

/* Whoever reads the caller's output would wait for this process too. */
static void close_all_but(int a, int b)
{
	int low = a < b ? a : b, high = a < b ? b : a;

	if (low > 0)
		close_range(0, low - 1, 0);
	if (high > low + 1)
		close_range(low + 1, high - 1, 0);
	close_range(high + 1, UINT_MAX, 0);
}

static void do_task(const struct detached *task, int caller)
{
	struct smartio_ctx ctx = {};
	struct outcome outcome = {};

	setsid();
	close_all_but(caller, task->keep);
	outcome.result = task->work(&ctx, task->data);
	sio_copy(outcome.error, sizeof(outcome.error), ctx.error);
	if (send(caller, &outcome, sizeof(outcome), MSG_NOSIGNAL) < 0 && task->undo)
		task->undo(&ctx, task->data);
}

static int await_task(struct smartio_ctx *ctx, int fd, int timeout_ms)
{
	uint64_t now, deadline = sio_now_ms() + timeout_ms;
	struct pollfd answer = { .fd = fd, .events = POLLIN };
	struct outcome outcome;

	while (!answer.revents && (now = sio_now_ms()) < deadline)
		poll(&answer, 1, (int)(deadline - now));

	/* Either its answer is here by now, or it finds that nobody listens. */
	shutdown(fd, SHUT_RD);
	if (recv(fd, &outcome, sizeof(outcome), MSG_DONTWAIT) == sizeof(outcome))
		return outcome.result ? sio_fail(ctx, outcome.result, "%s", outcome.error) : 0;
	if (answer.revents)
		return sio_fail(ctx, -ECHILD, "a process of its own has died; try again");
	return sio_fail(ctx, -ETIMEDOUT, "it has not finished after %d s", timeout_ms / 1000);
}

/* Returns the work's result, or -ETIMEDOUT while it goes on. */
int sio_detach(struct smartio_ctx *ctx, const struct detached *task)
{
	int ends[2], err;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return sio_fail(ctx, -EIO, "cannot make a socket: %s", strerror(errno));
	child = fork();
	if (!child) {
		if (!fork())
			do_task(task, ends[1]);
		_exit(0);
	}

	err = child < 0 ? sio_fail(ctx, -EIO, "cannot start a process: %s", strerror(errno)) : 0;
	close(ends[1]);
	if (!err) {
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
		err = await_task(ctx, ends[0], task->timeout_ms);
	}
	close(ends[0]);
	return err;
}

static int sync_all(struct smartio_ctx *ctx, void *data)
{
	(void)ctx;
	(void)data;
	sync();
	return 0;
}

/* For a command that must end even if the disk, or an unrelated one, hangs. */
void sio_sync_briefly(void)
{
	const struct detached task = {
		.work = sync_all, .keep = -1, .timeout_ms = SYNC_TIMEOUT_MS
	};
	struct smartio_ctx quiet = {};

	sio_detach(&quiet, &task);
}

/* The program's signals stay with its own threads. Returns whether it has started. */
bool sio_start_thread(pthread_t *thread, void *(*work)(void *data), void *data)
{
	sigset_t all, old;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(thread, NULL, work, data);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return !err;
}
