/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MONITOR_H
#define MONITOR_H

#include "common/cli.h"

/* Prints events until something fails. Returns the exit status. */
int monitor_events(const struct cli_call *call, bool json);

/* Waits for events, for at most @timeout_ms unless that is -1, and discards them. */
int monitor_await(struct smartio_monitor *monitor, int timeout_ms);

#endif /* MONITOR_H */
