/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* How the modules say why, to user space and to each other. */
#ifndef _UAPI_LINUX_SMARTIO_ERROR_H
#define _UAPI_LINUX_SMARTIO_ERROR_H

#include <linux/types.h>

enum smartio_reason {
#define SMARTIO_REASON(name, ...) SMARTIO_REASON_##name,
#include "smartio_reasons.h"
#undef SMARTIO_REASON
	SMARTIO_REASON_COUNT
};

#define SMARTIO_ERROR_DEPTH	4

/**
 * struct smartio_error - a chain of reasons
 * @reasons: each is explained by the next, up to the first SMARTIO_REASON_NONE
 * @values: a string for each conversion in their causes, with NULs between and after
 */
struct smartio_error {
	__le16 reasons[SMARTIO_ERROR_DEPTH];
	char values[216];
};

#endif /* _UAPI_LINUX_SMARTIO_ERROR_H */
