// SPDX-License-Identifier: LGPL-2.1-or-later
/* Kernel modules and their parameters, changed so that it can be undone. */
#include <libkmod.h>
#include <stdio.h>
#include <string.h>

#include "config/config.h"

#define PARAMETER_SIZE	4096

/* What modprobe would load for @name, or NULL. The caller drops the reference. */
static struct kmod_module *find_module(const char *name)
{
	struct kmod_ctx *kmod = kmod_new(NULL, NULL);
	struct kmod_module *module = NULL;
	struct kmod_list *list = NULL;

	if (!kmod)
		return NULL;
	kmod_set_log_fn(kmod, NULL, NULL);
	kmod_module_new_from_lookup(kmod, name, &list);
	if (list)
		module = kmod_module_get_module(list);
	kmod_module_unref_list(list);
	kmod_unref(kmod);
	return module;
}

/* Loads nothing: the driver might take a device that is about to be lent. */
bool sio_driver_exists(const char *name)
{
	struct kmod_module *module = find_module(name);
	bool exists = module || sio_exists(PCI_DRIVERS "/%s", name);

	kmod_module_unref(module);
	return exists;
}

static int unload(struct smartio_ctx *ctx, struct undo *undo)
{
	struct kmod_module *module = find_module(undo->what);
	int err = module ? kmod_module_remove_module(module, 0) : -ENOMEM;

	kmod_module_unref(module);
	if (err && err != -ENOENT)
		return sio_fail(ctx, err, "module %s cannot be unloaded (%s)", undo->what,
				strerror(-err));
	return 0;
}

/* @options follow those of modprobe.d, and so override them. */
int sio_load_module(struct run *run, const char *name, const char *options)
{
	struct kmod_module *module;
	int err;

	if (sio_exists("/sys/module/%s", name))
		return 0;
	module = find_module(name);
	if (!module)
		return sio_fail(run->ctx, -ENOPKG,
				"module %s is not installed for this kernel; on Debian run smartio-build-ntb, and see dkms status",
				name);
	if (sio_will_undo(run, unload, name, ""))
		err = kmod_module_probe_insert_module(module, 0, options, NULL, NULL, NULL);
	else
		err = -ENOMEM;
	kmod_module_unref(module);
	if (err == -EKEYREJECTED || err == -ENOKEY)
		return sio_fail(run->ctx, err,
				"module %s is not signed by a key that the kernel trusts; enrol the key with mokutil",
				name);
	if (err == -ENOENT)
		return sio_fail(run->ctx, err,
				"module %s needs symbols that this kernel lacks; install the NTB modules, and see dmesg",
				name);
	if (err)
		return sio_fail(run->ctx, -EIO, "module %s does not load (%s); see dmesg", name,
				strerror(err < 0 ? -err : EPERM));
	return 0;
}

static int write_parameter(struct smartio_ctx *ctx, const char *path, const char *value)
{
	int err = sio_write(value, "%s", path);

	if (err)
		return sio_fail(ctx, err, "%s does not take '%s' (%s); see dmesg", path, value,
				strerror(-err));
	return 0;
}

static int restore_parameter(struct smartio_ctx *ctx, struct undo *undo)
{
	return write_parameter(ctx, undo->what, undo->before);
}

/* Does nothing while the module is not loaded. */
int sio_set_parameter(struct run *run, const char *module, const char *name, const char *value)
{
	char path[PATH_MAX], before[PARAMETER_SIZE];
	int err;

	if (!sio_exists("/sys/module/%s", module))
		return 0;
	snprintf(path, sizeof(path), "/sys/module/%s/parameters/%s", module, name);
	err = sio_read(before, sizeof(before), "%s", path);
	if (err)
		return sio_fail(run->ctx, err,
				"the loaded %s module has no parameter %s; reload it, or restart the host",
				module, name);
	if (!strcmp(before, value))
		return 0;
	if (!sio_will_undo(run, restore_parameter, path, before))
		return sio_no_memory(run->ctx);
	return write_parameter(run->ctx, path, value);
}
