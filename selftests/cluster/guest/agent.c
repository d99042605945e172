// SPDX-License-Identifier: GPL-2.0
/*
 * Process 1 of a node.  It runs the boot script and then the host's commands,
 * loads drivers by modalias as udev would, and tells the host that it lives.
 * In a Debian root it is a service instead, and leaves all booting to systemd.
 */
#define _GNU_SOURCE
#include <err.h>
#include <linux/netlink.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent.h"

#define MODALIAS	"MODALIAS="
#define UEVENT_BACKLOG	(8 << 20)

enum { POLL_PORT, POLL_CHILDREN, POLL_UEVENTS, POLL_TICK, POLL_JOBS };

static pid_t boot_pid;
static uint8_t boot_status;

/* Fork a child that inherits none of our signal handling. */
pid_t agent_fork(void)
{
	pid_t pid = fork();
	sigset_t none;

	if (!pid) {
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		signal(SIGPIPE, SIG_DFL);
	}
	return pid;
}

static pid_t spawn(char *const *argv)
{
	pid_t pid = agent_fork();

	if (!pid) {
		execvp(argv[0], argv);
		err(127, "%s", argv[0]);
	}
	return pid;
}

static int open_children(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

static int open_uevents(void)
{
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };
	int backlog = UEVENT_BACKLOG;
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC,
			NETLINK_KOBJECT_UEVENT);

	if (fd < 0 || bind(fd, (struct sockaddr *)&kernel, sizeof(kernel)))
		err(1, "cannot listen to uevents");
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &backlog, sizeof(backlog));
	return fd;
}

static int open_tick(void)
{
	struct itimerspec each_second = { { 1, 0 }, { 0, 1 } };
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);

	timerfd_settime(fd, 0, &each_second, NULL);
	return fd;
}

static void consume(int fd)
{
	struct signalfd_siginfo largest;

	if (read(fd, &largest, sizeof(largest)) < 0)
		warn("read");
}

static void say_alive(void)
{
	port_send(FRAME_ALIVE, 0, &boot_status, !boot_pid);
}

static void reap(void)
{
	int how;

	for (pid_t pid; (pid = waitpid(-1, &how, WNOHANG)) > 0;) {
		uint8_t status = WIFEXITED(how) ? WEXITSTATUS(how) :
						  128 + WTERMSIG(how);

		jobs_reap(pid, status);
		if (pid == boot_pid) {
			boot_pid = 0;
			boot_status = status;
			say_alive();
		}
	}
}

static void load_driver(int uevents)
{
	static char event[8192];
	ssize_t size = recv(uevents, event, sizeof(event) - 1, MSG_DONTWAIT);

	if (size <= 0 || strncmp(event, "add@", 4) != 0)
		return;
	event[size] = '\0';
	for (char *key = event; key < event + size; key += strlen(key) + 1)
		if (!strncmp(key, MODALIAS, strlen(MODALIAS)))
			spawn((char *[]) { "modprobe", "-bq", "--",
					   key + strlen(MODALIAS), NULL });
}

int main(void)
{
	static struct pollfd fds[POLL_JOBS + MAX_JOBS * FDS_PER_JOB];
	struct sched_param priority = { .sched_priority = 1 };
	bool is_init = getpid() == 1;
	char *boot_script = is_init ? root_enter() : "udevadm settle";

	/* A node that is merely busy or swapping must not look dead. */
	sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &priority);
	mlockall(MCL_CURRENT | MCL_ONFAULT);
	signal(SIGPIPE, SIG_IGN);

	fds[POLL_CHILDREN].fd = open_children();
	fds[POLL_UEVENTS].fd = is_init ? open_uevents() : -1;
	fds[POLL_TICK].fd = open_tick();
	fds[POLL_PORT].fd = port_open();
	for (int i = 0; i < POLL_JOBS; i++)
		fds[i].events = POLLIN;
	boot_pid = spawn((char *[]) { "sh", "-c", boot_script, NULL });

	for (;;) {
		size_t count = jobs_fill_poll(fds + POLL_JOBS);

		if (poll(fds, POLL_JOBS + count, -1) < 0)
			continue;
		jobs_transfer(fds + POLL_JOBS, count);
		if (fds[POLL_TICK].revents) {
			consume(fds[POLL_TICK].fd);
			say_alive();
		}
		if (fds[POLL_CHILDREN].revents) {
			consume(fds[POLL_CHILDREN].fd);
			reap();
		}
		if (fds[POLL_UEVENTS].revents)
			load_driver(fds[POLL_UEVENTS].fd);
		if (fds[POLL_PORT].revents)
			port_receive();
	}
}
