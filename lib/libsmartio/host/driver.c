// SPDX-License-Identifier: LGPL-2.1-or-later
/* Loading and binding PCI drivers. Every bind here has finished when it returns. */
#include <fnmatch.h>
#include <libkmod.h>
#include <stdio.h>
#include <string.h>

#include "core/internal.h"

#define MODALIAS_SIZE	128

bool sio_driver_of(const char *address, char driver[DRIVER_SIZE])
{
	return sio_link_name(driver, DRIVER_SIZE, PCI_DEVICES "/%s/driver", address);
}

/*
 * Loads what modprobe would for @alias. Returns 0 if there is no such module, 1
 * with the name of one in @module, or an error if one of them does not load.
 */
static int load_modules(struct smartio_ctx *ctx, const char *alias, unsigned int flags,
			char module[DRIVER_SIZE])
{
	struct kmod_ctx *kmod = kmod_new(NULL, NULL);
	struct kmod_list *list = NULL, *entry;
	int ret = 0;

	if (!kmod)
		return sio_no_memory(ctx);
	kmod_set_log_fn(kmod, NULL, NULL);

	/* This fails on a host without a module index, which has nothing to load. */
	kmod_module_new_from_lookup(kmod, alias, &list);
	kmod_list_foreach(entry, list) {
		struct kmod_module *mod = kmod_module_get_module(entry);
		const char *name = kmod_module_get_name(mod);
		int err = kmod_module_probe_insert_module(mod, flags, NULL, NULL, NULL, NULL);

		/* A positive value means that the blacklist stopped it. */
		if (err < 0) {
			ret = sio_fail(ctx, -EIO, "module %s does not load (%s); see dmesg",
				       name, strerror(-err));
		} else if (!err && !ret) {
			sio_copy(module, DRIVER_SIZE, name);
			ret = 1;
		}
		kmod_module_unref(mod);
	}
	kmod_module_unref_list(list);
	kmod_unref(kmod);
	return ret;
}

static int load_for_device(struct smartio_ctx *ctx, const char *address, char module[DRIVER_SIZE])
{
	char modalias[MODALIAS_SIZE];
	int err = sio_read(modalias, sizeof(modalias), PCI_DEVICES "/%s/modalias", address);

	if (err)
		return sio_fail(ctx, -EIO, "%s has gone (%s); see dmesg", address, strerror(-err));
	return load_modules(ctx, modalias, KMOD_PROBE_APPLY_BLACKLIST, module);
}

static bool is_registered(const char *driver)
{
	return sio_exists(PCI_DRIVERS "/%s", driver);
}

/* Makes a driver available. If @driver names a module, it becomes its driver's name. */
int sio_driver_load(struct smartio_ctx *ctx, char driver[DRIVER_SIZE])
{
	char module[DRIVER_SIZE];
	glob_t drivers;
	int ret;

	if (is_registered(driver))
		return 0;
	ret = load_modules(ctx, driver, 0, module);
	if (ret < 0)
		return ret;
	if (!ret)
		return sio_fail(ctx, -ENOENT,
				"there is no driver or module called %s; check the name, or install it",
				driver);
	if (is_registered(driver))
		return 0;

	if (sio_glob(&drivers, "/sys/module/%s/drivers/pci:*", module))
		return sio_no_memory(ctx);
	ret = 0;
	if (drivers.gl_pathc == 1)
		sio_copy(driver, DRIVER_SIZE, strrchr(drivers.gl_pathv[0], ':') + 1);
	else
		ret = sio_fail(ctx, -ENOENT, "%s is not one PCI driver; name one from " PCI_DRIVERS,
			       driver);
	globfree(&drivers);
	return ret;
}

/* The subsystem's IDs are not known before the borrow, so any will do. */
static bool alias_fits(const char *alias, const struct smartio_device *device)
{
	const char *subsystem = strstr(alias, "sv"), *class = strstr(alias, "bc");
	uint32_t code = smartio_device_get_class(device);
	char modalias[MODALIAS_SIZE];

	if (!subsystem || !class || class < subsystem)
		return true;
	snprintf(modalias, sizeof(modalias), "pci:v%08Xd%08X%.*sbc%02Xsc%02Xi%02X",
		 smartio_device_get_vendor_id(device), smartio_device_get_device_id(device),
		 (int)(class - subsystem), subsystem, code >> 16, code >> 8 & 0xff, code & 0xff);
	return !fnmatch(alias, modalias, 0);
}

/* False if the driver's module lists the devices that it is for, and this is not one. */
bool sio_driver_fits(const char *driver, const struct smartio_device *device)
{
	struct kmod_ctx *kmod = kmod_new(NULL, NULL);
	struct kmod_list *info = NULL, *entry;
	bool listed = false, fits = false;
	struct kmod_module *mod = NULL;
	char name[DRIVER_SIZE];

	if (kmod && sio_link_name(name, sizeof(name), PCI_DRIVERS "/%s/module", driver)) {
		kmod_set_log_fn(kmod, NULL, NULL);
		if (!kmod_module_new_from_name(kmod, name, &mod))
			kmod_module_get_info(mod, &info);
	}
	kmod_list_foreach(entry, info) {
		const char *alias = kmod_module_info_get_value(entry);

		if (strcmp(kmod_module_info_get_key(entry), "alias") != 0 ||
		    strncmp(alias, "pci:", strlen("pci:")) != 0)
			continue;
		listed = true;
		fits |= alias_fits(alias, device);
	}
	kmod_module_info_free_list(info);
	kmod_module_unref(mod);
	kmod_unref(kmod);
	return fits || !listed;
}

/* Does what udev would for a new device. Having no driver to try is no error. */
int sio_driver_probe(struct smartio_ctx *ctx, const char *address)
{
	char module[DRIVER_SIZE], driver[DRIVER_SIZE];
	int found;

	if (sio_driver_of(address, driver))
		return 0;
	found = load_for_device(ctx, address, module);

	/* This also waits for a probe that udev has started. */
	sio_write(address, PCI_BUS "/drivers_probe");
	if (sio_driver_of(address, driver) || !found)
		return 0;
	return found < 0 ? found : sio_fail(ctx, -EIO, "driver %s did not bind; see dmesg", module);
}

int sio_driver_bind(struct smartio_ctx *ctx, const char *address, const char *driver)
{
	char name[DRIVER_SIZE];
	int err;

	/* A module need not be named after its driver: xhci_hcd is in xhci_pci. */
	if (!is_registered(driver))
		load_modules(ctx, driver, 0, name);
	if (!is_registered(driver))
		load_for_device(ctx, address, name);

	/* Loading the module may have bound it already, so only the outcome counts. */
	err = sio_write(address, PCI_DRIVERS "/%s/bind", driver);
	if (sio_driver_of(address, name) && !strcmp(name, driver))
		return 0;
	return sio_fail(ctx, -EIO, "driver %s did not bind to %s (%s); see dmesg",
			driver, address, strerror(err ? -err : ENODEV));
}

/*
 * Unbinds a function unless @next has it already. @next, which may be empty,
 * goes into driver_override first, so that no other driver slips in.
 */
int sio_driver_release(struct smartio_ctx *ctx, const char *address, const char *next)
{
	char current[DRIVER_SIZE];
	int err;

	err = sio_write(next, PCI_DEVICES "/%s/driver_override", address);
	if (err)
		return sio_fail(ctx, err,
				"cannot set the driver of %s (%s); run this as root, with /sys writable",
				address, strerror(-err));
	if (!sio_driver_of(address, current) || !strcmp(current, next))
		return 0;

	err = sio_write(address, PCI_DRIVERS "/%s/unbind", current);
	if (err)
		return sio_fail(ctx, err, "driver %s does not release %s (%s); see dmesg",
				current, address, strerror(-err));
	return 0;
}

/* Its variants, such as mlx5_vfio_pci, show in nothing but their names. */
bool sio_is_vfio(const char *driver)
{
	return strstr(driver, "vfio");
}
