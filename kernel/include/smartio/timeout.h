/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SMARTIO_TIMEOUT_H
#define SMARTIO_TIMEOUT_H

#include <linux/module.h>

/* Define a variable, and a module parameter that keeps it within bounds. */
#define SMARTIO_TIMEOUT_PARAM(name, initial, least, most, text)				\
	static unsigned int name = initial;						\
	static int set_##name(const char *value, const struct kernel_param *kp)		\
	{										\
		return param_set_uint_minmax(value, kp, least, most);			\
	}										\
	static const struct kernel_param_ops name##_ops = {				\
		.set = set_##name,							\
		.get = param_get_uint,							\
	};										\
	module_param_cb(name, &name##_ops, &name, 0644);				\
	MODULE_PARM_DESC(name, text " (default: " #initial ", least: " #least ")")

#endif /* SMARTIO_TIMEOUT_H */
