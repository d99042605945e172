/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SLURM_COUNT_H
#define SLURM_COUNT_H

#include "common/cli.h"

#define LICENCE_FILE	"/etc/slurm/smartio-licenses.conf"

/* Returns the exit status. */
int count_licences(const struct cli_call *call, const char *path, bool watch);

#endif /* SLURM_COUNT_H */
