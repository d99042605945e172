/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which drives may be erased. */
#ifndef SMARTIO_SCRATCH_H
#define SMARTIO_SCRATCH_H

#include "host/group.h"

/* scratch.c */
int sio_scratch_check(struct smartio_ctx *ctx, struct function *function);
void sio_scratch_remember(struct smartio_ctx *ctx, const struct group *group);
int sio_scratch_forget(struct smartio_ctx *ctx, const struct group *group);

/* signature.c */
int sio_check_blank(struct smartio_ctx *ctx, const char *address);

#endif /* SMARTIO_SCRATCH_H */
