// SPDX-License-Identifier: GPL-2.0
/*
 * exec FOLDER NODE [--stdin] COMMAND: run it through the connection that the node's
 * supervisor keeps. The tests do this thousands of times, so it is not in Python.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "../guest/frame.h"

#define MISUSE		2
#define UNREACHABLE	255	/* as with ssh */

static const char *node;
static int supervisor;
static bool wants_input;

static _Noreturn void give_up(const char *why)
{
	fprintf(stderr, "cluster: %s %s\n", node, why);
	exit(UNREACHABLE);
}

/* From within the folder, since a socket's path may take only 108 bytes. */
static void connect_to_node(const char *folder)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s.exec", node);
	supervisor = socket(AF_UNIX, SOCK_STREAM, 0);
	if (supervisor >= 0 && !chdir(folder) &&
	    !connect(supervisor, (struct sockaddr *)&address, sizeof(address)))
		return;
	fprintf(stderr, "cluster: %s is not running; start it with 'cluster reboot %s'\n", node, node);
	exit(UNREACHABLE);
}

/* After a failure, the next read says why. */
static void send_frame(enum frame_type type, const void *data, size_t size)
{
	const struct frame_header header = { .type = type };
	const uint8_t *encoded;

	size = frame_encode(&header, data, size, &encoded);
	send(supervisor, encoded, size, MSG_NOSIGNAL);
}

static void receive_frame(const struct frame_header *header, const char *data, size_t size)
{
	if (header->type == FRAME_EXIT)
		exit((unsigned char)*data);
	if (header->type == FRAME_ERROR)
		give_up(data);
	if (header->type == FRAME_STDIN_TAKEN)
		wants_input = true;
	else if (fwrite(data, 1, size, header->type == FRAME_STDOUT ? stdout : stderr) != size)
		exit(EXIT_FAILURE);
}

static void pass_input(void)
{
	char chunk[FRAME_STDIN_MAX];
	ssize_t got = read(STDIN_FILENO, chunk, sizeof(chunk));

	wants_input = false;
	send_frame(FRAME_STDIN, chunk, got > 0 ? got : 0);
}

static void pass_output(void)
{
	static uint8_t bytes[FRAME_MAX];
	ssize_t got = read(supervisor, bytes, sizeof(bytes));

	if (got <= 0)
		give_up("died while the command ran");
	frame_decode(bytes, got, receive_frame);
}

int main(int argc, char **argv)
{
	wants_input = argc == 5 && !strcmp(argv[3], "--stdin");
	if (argc != 4 + wants_input) {
		fputs("usage: exec FOLDER NODE [--stdin] COMMAND\n", stderr);
		return MISUSE;
	}

	/* The socket must not take the place of a standard file that is closed. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			return EXIT_FAILURE;
	setvbuf(stdout, NULL, _IONBF, 0);

	node = argv[2];
	connect_to_node(argv[1]);
	send_frame(FRAME_RUN, argv[argc - 1], strlen(argv[argc - 1]));
	if (!wants_input)
		send_frame(FRAME_STDIN, "", 0);
	for (;;) {
		struct pollfd fds[] = { { supervisor, POLLIN, 0 }, { STDIN_FILENO, POLLIN, 0 } };

		poll(fds, 1 + wants_input, -1);
		if (fds[1].revents)
			pass_input();
		if (fds[0].revents)
			pass_output();
	}
}
