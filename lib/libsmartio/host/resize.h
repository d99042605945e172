/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Resizable BARs. */
#ifndef SMARTIO_RESIZE_H
#define SMARTIO_RESIZE_H

#include "core/internal.h"

#define BAR_ORDER_MIN	20
#define BAR_SIZE_TEXT	24

uint64_t sio_bar_choices(const char *address, int bar);
const char *sio_format_bar_size(char text[BAR_SIZE_TEXT], uint64_t size);
int sio_check_bar_sizes(struct smartio_ctx *ctx, const char *address,
			const uint64_t sizes[SMARTIO_BARS]);
int sio_resize_bars(struct smartio_ctx *ctx, const char *address,
		    const uint64_t sizes[SMARTIO_BARS]);

#endif /* SMARTIO_RESIZE_H */
