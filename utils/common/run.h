/* SPDX-License-Identifier: GPL-2.0 */
/* Running a command with a lease's devices. */
#ifndef RUN_H
#define RUN_H

#include <smartio_lease.h>

#include "common/cli.h"

/* The environment variables, indexed by enum smartio_lease_item. */
#define RUN_VARIABLES	(SMARTIO_LEASE_CDI_DEVICE + 1)
extern const char * const run_variables[RUN_VARIABLES];

/* A variable's value, for the caller to free. */
char *run_value(const struct smartio_lease *lease, enum smartio_lease_item item);

/* These return an exit status. Without @text, the number stays as it is. */
int run_parse_count(const char *text, unsigned int *count);
int run_parse_wait(const char *text, uint64_t *wait_ms);
int run_with_devices(const struct cli_call *call, unsigned int count, uint64_t wait_ms,
		     const struct smartio_borrow_options *options);

#endif /* RUN_H */
