/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Who sees which namespace of a shared drive. */
#ifndef _UAPI_LINUX_SMARTIO_RULE_H
#define _UAPI_LINUX_SMARTIO_RULE_H

#include <linux/types.h>

#define SMARTIO_RULES_MAX	64

/* A namespace that any rule names is only for the nodes that have such a rule. */
struct smartio_namespace_rule {
	__u32 nsid;
	char node[64];
};

#endif /* _UAPI_LINUX_SMARTIO_RULE_H */
