/* SPDX-License-Identifier: GPL-2.0 */
#ifndef AGENT_H
#define AGENT_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "frame.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

#define MAX_JOBS	256
#define FDS_PER_JOB	3

/* root.c */
char *root_enter(void);

/* port.c */
int port_open(void);
void port_send(enum frame_type type, uint32_t job, const void *data,
	       size_t size);
void port_receive(void);

/* jobs.c */
void jobs_handle(enum frame_type type, uint32_t id, const char *data,
		 size_t size);
size_t jobs_fill_poll(struct pollfd *fds);
void jobs_transfer(const struct pollfd *fds, size_t count);
void jobs_reap(pid_t pid, uint8_t status);

/* agent.c */
pid_t agent_fork(void);

#endif
