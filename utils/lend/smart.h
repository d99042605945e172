/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SMART_H
#define SMART_H

#include "common/cli.h"

/* Reads and prints the SMART log of the call's drive. Returns the exit status. */
int smart_print(const struct cli_call *call, bool json);

#endif /* SMART_H */
