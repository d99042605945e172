/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The serial number that tells a function from others of its model. */
#ifndef SMARTIO_SERIAL_H
#define SMARTIO_SERIAL_H

#include "core/internal.h"

bool sio_serial(const char *address, bool only_look, char serial[SERIAL_SIZE]);
uint64_t sio_capacity(const char *address);

#endif /* SMARTIO_SERIAL_H */
