/* SPDX-License-Identifier: GPL-2.0 */
/* The service: its signals, its log, and its word to systemd. */
#ifndef CONFIG_WATCH_H
#define CONFIG_WATCH_H

#include "common/cli.h"

/* Runs until it is told to end, and returns the exit status. @path may be NULL. */
int config_watch(const struct cli_call *call, const char *path);

#endif /* CONFIG_WATCH_H */
