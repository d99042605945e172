// SPDX-License-Identifier: LGPL-2.1-or-later
/* The context and its error message. */
#include <libudev.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "core/internal.h"

const char *smartio_version(void)
{
	return SMARTIO_VERSION;
}

struct smartio_ctx *smartio_ctx_new(void)
{
	return calloc(1, sizeof(struct smartio_ctx));
}

void smartio_ctx_free(struct smartio_ctx *ctx)
{
	if (!ctx)
		return;
	udev_hwdb_unref(ctx->hwdb);
	free(ctx);
}

const char *smartio_ctx_get_error(const struct smartio_ctx *ctx)
{
	return ctx->error;
}

const char *smartio_ctx_take_warning(struct smartio_ctx *ctx)
{
	bool warned = ctx->warned;

	ctx->warned = false;
	return warned ? ctx->warning : NULL;
}

/* Messages quote peers and users, and must stay one harmless line. */
__printf(2, 0) static void format_line(char text[MESSAGE_SIZE], const char *format, va_list args)
{
	vsnprintf(text, MESSAGE_SIZE, format, args);
	for (unsigned char *c = (unsigned char *)text; *c; c++) {
		if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) {
			c[0] = '?';
			c[1] = '?';
		} else if (*c < ' ' || *c == 0x7f) {
			*c = '?';
		}
	}
}

void sio_set_error(struct smartio_ctx *ctx, const char *format, ...)
{
	char text[MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	format_line(text, format, args);
	va_end(args);
	sio_copy(ctx->error, sizeof(ctx->error), text);
}

/* Adds to the warning that has not been taken yet, unless that says so already. */
void sio_warn(struct smartio_ctx *ctx, const char *format, ...)
{
	size_t length = ctx->warned ? strlen(ctx->warning) : 0;
	char text[MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	format_line(text, format, args);
	va_end(args);
	if (length && strstr(ctx->warning, text))
		return;
	sio_copy(ctx->warning + length, sizeof(ctx->warning) - length, length ? "; " : "");
	length = strlen(ctx->warning);
	sio_copy(ctx->warning + length, sizeof(ctx->warning) - length, text);
	ctx->warned = true;
}

uint64_t sio_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

/* The kernel checks too, but locks are taken and modules loaded before it is asked. */
int sio_check_privilege(struct smartio_ctx *ctx)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {};

	if (!syscall(SYS_capget, &header, data) &&
	    data[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN))
		return 0;
	return sio_fail(ctx, -EPERM, "not permitted without CAP_SYS_ADMIN; run this as root");
}

int sio_check_flags(struct smartio_ctx *ctx, unsigned int flags, unsigned int known)
{
	if (flags & ~known)
		return sio_fail(ctx, -EINVAL, "flags %#x are unknown to libsmartio %s",
				flags & ~known, SMARTIO_VERSION);
	return 0;
}

/* Copies what fits, taking NULL as empty, and tells whether that was all. */
bool sio_copy(char *to, size_t size, const char *from)
{
	return (size_t)snprintf(to, size, "%s", from ? from : "") < size;
}
