// SPDX-License-Identifier: LGPL-2.1-or-later
/* Whether the kernel modules are installed and loaded. */
#include <libkmod.h>
#include <string.h>

#include "check/check.h"

/* Names the module that modprobe would take for @alias, which may be built in. */
bool sio_find_module(const char *alias, char module[DRIVER_SIZE])
{
	struct kmod_ctx *kmod = kmod_new(NULL, NULL);
	struct kmod_list *list = NULL;

	*module = '\0';
	if (kmod) {
		kmod_set_log_fn(kmod, NULL, NULL);
		kmod_module_new_from_lookup(kmod, alias, &list);
	}
	if (list) {
		struct kmod_module *first = kmod_module_get_module(list);

		sio_copy(module, DRIVER_SIZE, kmod_module_get_name(first));
		kmod_module_unref(first);
	}
	kmod_module_unref_list(list);
	kmod_unref(kmod);
	return *module;
}

/* Secure Boot turns on one or the other, depending on the distribution. */
static bool needs_signatures(void)
{
	char text[64];

	sio_read(text, sizeof(text), "/sys/module/module/parameters/sig_enforce");
	if (*text == 'Y')
		return true;
	sio_read(text, sizeof(text), "/sys/kernel/security/lockdown");
	return *text && !strstr(text, "[none]");
}

static void check_module(struct check_run *run, const char *name, bool loaded, const char *install)
{
	char module[DRIVER_SIZE];

	sio_about(run, "module", name);
	if (loaded)
		sio_ok(run, "loaded");
	else if (!sio_find_module(name, module))
		sio_failed(run, "not installed for this kernel; %s", install);
	else if (needs_signatures())
		sio_failed(run,
			   "not loaded, and this kernel takes signed modules only; run modprobe %s, and if that rejects the key, enrol it with mokutil --import /var/lib/dkms/mok.pub and reboot",
			   name);
	else
		sio_failed(run, "not loaded; run modprobe %s", name);
}

void sio_check_modules(struct check_run *run)
{
	static const char ours[] =
		"install the package smartio-dkms, or run make install-modules, and then " BUILD_NTB;

	/* Built in, the NTB core has no directory in /sys/module. */
	check_module(run, "ntb", sio_exists("/sys/bus/ntb"), BUILD_NTB);
	check_module(run, "ntb_map", run->links, ours);
	check_module(run, run->module, sio_exists("/sys/module/%s", run->module), ours);
}
