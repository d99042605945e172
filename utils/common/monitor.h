/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MONITOR_H
#define MONITOR_H

#include "common/cli.h"

/* Prints events until something fails. Returns the exit status. */
int monitor_events(const struct cli_call *call, bool json);

#endif /* MONITOR_H */
