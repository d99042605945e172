/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef SMARTIO_REASON_H
#define SMARTIO_REASON_H

#include <linux/smartio_error.h>
#include <stddef.h>

enum smartio_reason sio_word_error(const struct smartio_error *error, char *text, size_t size);
void sio_word_reason(enum smartio_reason reason, char *text, size_t size);

#endif /* SMARTIO_REASON_H */
