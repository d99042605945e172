/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What this host has learnt about a function since it appeared. */
#ifndef SMARTIO_NOTE_H
#define SMARTIO_NOTE_H

#include "core/internal.h"

#define RUN_FOLDER	"/run/smartio"
#define NOTE_SIZE	64

bool sio_note_read(const char *address, const char *name, char text[NOTE_SIZE]);
void sio_note_write(const char *address, const char *name, const char *text);

#endif /* SMARTIO_NOTE_H */
