/* SPDX-License-Identifier: GPL-2.0 */
#ifndef DRAIN_H
#define DRAIN_H

#include "common/cli.h"

/* Drains the call's device, or else this host. Returns the exit status. */
int drain_and_wait(const struct cli_call *call, uint64_t wait_ms);

#endif /* DRAIN_H */
