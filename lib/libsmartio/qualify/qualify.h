/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The report is meant to be made public, so no finding quotes a name or an error's values. */
#ifndef SMARTIO_QUALIFY_H
#define SMARTIO_QUALIFY_H

#include "check/check.h"

/* link.c */
void sio_qualify_link(struct check_run *run, const struct smartio_link *link);

/* drive.c */
int sio_qualify_drive(struct check_run *run, const char *node, const char *address);

/* finding.c */
void sio_refused(struct check_run *run, int err, const char *remedy);
void sio_rate(struct check_run *run, uint64_t rate, const char *what);

#endif /* SMARTIO_QUALIFY_H */
