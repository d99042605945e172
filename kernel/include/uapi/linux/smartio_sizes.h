/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Sizes and times that the modules go by, and that the library must know. */
#ifndef _UAPI_LINUX_SMARTIO_SIZES_H
#define _UAPI_LINUX_SMARTIO_SIZES_H

#define SMARTIO_CONTROL_SIZE		(64ULL << 10)	/* at the start of each window */
#define SMARTIO_WINDOW_MIN		(16ULL << 20)
#define SMARTIO_PHYSICAL_WINDOW_MIN	(4ULL << 30)	/* without an IOMMU */

/* A slice: so much for each CPU, within two limits, and at most that share of a window. */
#define SMARTIO_SLICE_DEFAULT		(256ULL << 20)
#define SMARTIO_SLICE_MAX		(1ULL << 30)
#define SMARTIO_SLICE_PER_CPU		(64ULL << 20)
#define SMARTIO_SLICE_SHARE		16

/* In seconds: how long a loan waits for its link or its peer, by default and at most. */
#define SMARTIO_RECONNECT_TIMEOUT	600U
#define SMARTIO_RECONNECT_TIMEOUT_MAX	604800U

#endif /* _UAPI_LINUX_SMARTIO_SIZES_H */
