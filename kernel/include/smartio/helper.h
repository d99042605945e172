/* SPDX-License-Identifier: GPL-2.0 */
/* Running one of the tools, for what only user space can do and no process has asked for. */
#ifndef SMARTIO_HELPER_H
#define SMARTIO_HELPER_H

#include <linux/module.h>
#include <linux/string.h>
#include <linux/umh.h>

#define SMARTIO_HELPER_SIZE	256

/* Return its wait status, or an errno. */
static inline int smartio_run_program(const char *path, char **argv)
{
	char *envp[2] = { "PATH=/usr/sbin:/usr/bin:/sbin:/bin" };

	argv[0] = (char *)path;
	return call_usermodehelper(path, argv, envp, UMH_WAIT_PROC);
}

/* @param is this module's parameter with the path of @tool, which is empty by default. */
static inline int smartio_run_helper(const char *param, const char *tool, char **argv)
{
	char path[SMARTIO_HELPER_SIZE];
	int ret;

	kernel_param_lock(THIS_MODULE);
	strscpy(path, param);
	kernel_param_unlock(THIS_MODULE);
	if (*strim(path))
		return smartio_run_program(strim(path), argv);

	snprintf(path, sizeof(path), "/usr/local/bin/%s", tool);
	ret = smartio_run_program(path, argv);
	if (ret != -ENOENT)
		return ret;
	snprintf(path, sizeof(path), "/usr/bin/%s", tool);
	return smartio_run_program(path, argv);
}

#endif /* SMARTIO_HELPER_H */
