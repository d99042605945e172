/* SPDX-License-Identifier: GPL-2.0 */
#ifndef QUALIFY_H
#define QUALIFY_H

#include "common/cli.h"

/* Returns the exit status. */
int qualify_and_print(const struct cli_call *call, bool json);

#endif /* QUALIFY_H */
