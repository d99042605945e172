/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The serial number that tells a function from others of its model. */
#ifndef SMARTIO_SERIAL_H
#define SMARTIO_SERIAL_H

#include "internal.h"

#define SERIAL_SIZE		64
#define NVME_SERIAL_LENGTH	20

/* serial.c */
bool sio_serial(const char *address, char serial[SERIAL_SIZE]);

/* serial_vfio.c */
bool sio_identify_nvme(const char *address, char serial[NVME_SERIAL_LENGTH]);

#endif /* SMARTIO_SERIAL_H */
