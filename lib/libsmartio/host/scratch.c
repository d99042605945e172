// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A drive may be erased if it is blank, or if all that it can hold is what a
 * borrower left. That is so from its first offer with erasing until this host takes
 * it back or lends it to be kept. For that time it has an empty file in
 * SCRATCH_FOLDER, named by its ID and its serial number.
 */
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/scratch.h"
#include "host/serial.h"

#define SCRATCH_FOLDER	STATE_FOLDER "/scratch"
#define NVME_DRIVER	"nvme"

/* False without a serial number. */
static bool record_of(const char *address, const char *serial, char path[PATH_MAX])
{
	char id[ID_SIZE];
	int length;

	sio_local_id(address, id);
	length = snprintf(path, PATH_MAX, SCRATCH_FOLDER "/%s-", id);
	for (const char *c = serial; *c; c++)
		length += snprintf(path + length, PATH_MAX - length,
				   isalnum((unsigned char)*c) || *c == '-' ? "%c" : "%%%02x",
				   (unsigned char)*c);
	return *serial && sio_pci_number(address, "class") == CLASS_NVME;
}

/* Cheap drives of one model can all have the same serial number. */
static bool has_twin(const struct function *function)
{
	char id[ID_SIZE], other_id[ID_SIZE], serial[SERIAL_SIZE];
	bool found = false;
	glob_t all;

	if (sio_glob(&all, PCI_DEVICES "/*"))
		return true;
	sio_local_id(function->address, id);
	for (size_t i = 0; !found && i < all.gl_pathc; i++) {
		const char *other = basename(all.gl_pathv[i]);

		sio_local_id(other, other_id);
		found = !strcmp(id, other_id) && strcmp(other, function->address) != 0 &&
			sio_serial(other, false, serial) && !strcmp(serial, function->serial);
	}
	globfree(&all);
	return found;
}

static bool is_scratch(struct function *function)
{
	char path[PATH_MAX];

	if (!*function->serial)
		sio_serial(function->address, false, function->serial);
	return record_of(function->address, function->serial, path) && !access(path, F_OK) &&
	       !has_twin(function);
}

/* Its serial number may be known only now. */
static int check_bound(struct smartio_ctx *ctx, struct function *function)
{
	return is_scratch(function) ? 0 : sio_check_blank(ctx, function->address);
}

/* Only the nvme driver can read it. Afterwards it is as it was. */
static int check_unbound(struct smartio_ctx *ctx, struct function *function, const char *driver)
{
	const char *address = function->address;
	struct smartio_ctx quiet = {};
	char override[DRIVER_SIZE];
	int err;

	sio_read(override, sizeof(override), PCI_DEVICES "/%s/driver_override", address);
	err = sio_driver_release(ctx, address, NVME_DRIVER);
	if (!err)
		err = sio_driver_bind(ctx, address, NVME_DRIVER);
	if (!err)
		err = check_bound(ctx, function);

	sio_driver_release(&quiet, address, LENDER_DRIVER);
	sio_write(strcmp(override, "(null)") ? override : "", PCI_DEVICES "/%s/driver_override",
		  address);
	if (*driver)
		sio_driver_bind(&quiet, address, driver);
	return err;
}

/* For a function that is not on offer. Fails with -ENOTEMPTY if it may hold someone's data. */
int sio_scratch_check(struct smartio_ctx *ctx, struct function *function)
{
	char driver[DRIVER_SIZE];

	if (sio_pci_number(function->address, "class") != CLASS_NVME)
		return 0;
	sio_driver_of(function->address, driver);
	if (!strcmp(driver, NVME_DRIVER))
		return check_bound(ctx, function);
	if (is_scratch(function))
		return 0;
	if (*driver && strcmp(driver, LENDER_DRIVER) != 0)
		return sio_fail(ctx, -ENOTEMPTY, "it is bound to %s, so what it holds is unknown",
				driver);
	return check_unbound(ctx, function, driver);
}

static bool create(const char *path)
{
	int fd;

	if (!mkdir(STATE_FOLDER, 0755))
		sio_sync_folder(STATE_FOLDER "/..");
	if (!mkdir(SCRATCH_FOLDER, 0755))
		sio_sync_folder(STATE_FOLDER);
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	return fd >= 0 && !close(fd) && sio_sync_folder(SCRATCH_FOLDER);
}

/* Without its record a drive is only refused sooner, so this does not fail. */
void sio_scratch_remember(struct smartio_ctx *ctx, const struct group *group)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < group->count; i++) {
		const struct function *function = &group->functions[i];

		if (record_of(function->address, function->serial, path) && access(path, F_OK) &&
		    !create(path))
			sio_warn(ctx, "%s: cannot record it in " SCRATCH_FOLDER " (%s), so after a crash it may need --force",
				 function->address, strerror(errno));
	}
}

int sio_scratch_forget(struct smartio_ctx *ctx, const struct group *group)
{
	char path[PATH_MAX], serial[SERIAL_SIZE];

	for (size_t i = 0; sio_exists(SCRATCH_FOLDER) && i < group->count; i++) {
		const struct function *function = &group->functions[i];

		sio_copy(serial, sizeof(serial), function->serial);
		if (!*serial && sio_pci_number(function->address, "class") == CLASS_NVME)
			sio_serial(function->address, false, serial);
		if (!record_of(function->address, serial, path) || access(path, F_OK))
			continue;
		if (unlink(path) || !sio_sync_folder(SCRATCH_FOLDER))
			return sio_fail(ctx, -EIO,
					"cannot remove %s (%s), so the drive could be erased later; check that file system",
					path, strerror(errno));
	}
	return 0;
}
