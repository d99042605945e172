// SPDX-License-Identifier: LGPL-2.1-or-later
/* Access to sysfs by formatted path. These leave the context's message alone. */
#include <endian.h>
#include <fcntl.h>
#include <linux/pci_regs.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/internal.h"

/* An overlong path becomes an empty one, which names nothing. */
__printf(2, 0) static void vformat_path(char path[PATH_MAX], const char *format, va_list args)
{
	if (vsnprintf(path, PATH_MAX, format, args) >= PATH_MAX)
		*path = '\0';
}

#define format_path(path, format) do {						\
	va_list args;								\
										\
	va_start(args, format);							\
	vformat_path(path, format, args);					\
	va_end(args);								\
} while (0)

/* Reads the start of a file, without a final newline. @value is empty on failure. */
int sio_read(char *value, size_t size, const char *format, ...)
{
	char path[PATH_MAX];
	ssize_t length;
	int fd, err;

	format_path(path, format);
	memset(value, 0, size);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	length = read(fd, value, size - 1);
	err = length < 0 ? -errno : 0;
	close(fd);
	if (length > 0 && value[length - 1] == '\n')
		value[length - 1] = '\0';
	return err;
}

/* Adds a newline, since an empty write would not reach the attribute. */
int sio_write(const char *value, const char *format, ...)
{
	char path[PATH_MAX];
	int fd, err;

	format_path(path, format);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	err = dprintf(fd, "%s\n", value) < 0 ? -errno : 0;
	close(fd);
	return err;
}

/* Gives the last component of a link's target, or an empty name and false. */
bool sio_link_name(char *name, size_t size, const char *format, ...)
{
	char path[PATH_MAX], target[PATH_MAX];
	ssize_t length;

	format_path(path, format);
	length = readlink(path, target, sizeof(target) - 1);
	target[length < 0 ? 0 : length] = '\0';
	return sio_copy(name, size, basename(target)) && *name;
}

bool sio_exists(const char *format, ...)
{
	char path[PATH_MAX];

	format_path(path, format);
	return !access(path, F_OK);
}

/* No match is no error. Unless this fails, the caller calls globfree(). */
int sio_glob(glob_t *found, const char *format, ...)
{
	char path[PATH_MAX];
	int ret;

	format_path(path, format);
	memset(found, 0, sizeof(*found));
	ret = glob(path, 0, NULL, found);
	if (!ret || ret == GLOB_NOMATCH)
		return 0;
	globfree(found);
	return -ENOMEM;
}

/* Finds the nearest PCI function at or above a device's sysfs directory. */
bool sio_owner(const char *path, char address[SMARTIO_ADDRESS_SIZE])
{
	char real[PATH_MAX], bus[NAME_MAX];

	if (!realpath(path, real))
		return false;
	for (char *slash = strrchr(real, '/'); slash; slash = strrchr(real, '/')) {
		if (sio_link_name(bus, sizeof(bus), "%s/subsystem", real) && !strcmp(bus, "pci"))
			return sio_scan_address(slash + 1, address);
		*slash = '\0';
	}
	return false;
}

/* A PCI function's file, for reading. Returns what open() does. */
int sio_open_attribute(const char *address, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), PCI_DEVICES "/%s/%s", address, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* 0 if there is no such attribute. */
unsigned long sio_pci_number(const char *address, const char *attribute)
{
	char text[32];

	sio_read(text, sizeof(text), PCI_DEVICES "/%s/%s", address, attribute);
	return strtoul(text, NULL, 0);
}

bool sio_sync_folder(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool done = fd >= 0 && !fsync(fd);

	if (fd >= 0)
		close(fd);
	return done;
}

void sio_format_id(char id[ID_SIZE], uint32_t vendor_id, uint32_t device_id)
{
	snprintf(id, ID_SIZE, "%04x:%04x", vendor_id & 0xffff, device_id & 0xffff);
}

void sio_local_id(const char *address, char id[ID_SIZE])
{
	sio_format_id(id, sio_pci_number(address, "vendor"), sio_pci_number(address, "device"));
}

/* Reads what follows an extended capability's header. Returns its offset, or 0. */
int sio_find_capability(int config, unsigned int id, void *body, size_t size)
{
	int offset = PCI_CFG_SPACE_SIZE;
	uint32_t header;

	/* A broken list may be a loop. */
	for (int left = PCI_CFG_SPACE_EXP_SIZE / 8; left && offset >= PCI_CFG_SPACE_SIZE; left--) {
		if (pread(config, &header, sizeof(header), offset) != sizeof(header))
			return 0;
		if (PCI_EXT_CAP_ID(le32toh(header)) == id)
			return pread(config, body, size, offset + 4) == (ssize_t)size ? offset : 0;
		offset = (int)PCI_EXT_CAP_NEXT(le32toh(header));
	}
	return 0;
}
