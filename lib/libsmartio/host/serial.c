// SPDX-License-Identifier: LGPL-2.1-or-later
/* What is on a function's label, as far as software can tell: its serial number and capacity. */
#include <fcntl.h>
#include <linux/pci_regs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/nodes.h"
#include "host/note.h"
#include "host/serial.h"

#define NVME_PROBE_MS	30000
#define ADMIN_DRIVER	"smartio_nvme_admin"

#define VPD_TAG_NAME	0x82
#define VPD_TAG_FIELDS	0x90
#define VPD_HEADER	3	/* Of a tag and of a field alike. */

/* Takes padded text from a device. What is left is printable, as on the wire. */
static bool take_text(char serial[SERIAL_SIZE], const char *text, size_t length)
{
	length = strnlen(text, length);
	for (; length && *text == ' '; length--)
		text++;
	if (length >= SERIAL_SIZE)
		length = SERIAL_SIZE - 1;
	while (length && text[length - 1] == ' ')
		length--;
	for (size_t i = 0; i < length; i++)
		serial[i] = (char)(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
	serial[length] = '\0';
	return length;
}

static bool read_controller(const char *address, const char *attribute, char text[SERIAL_SIZE])
{
	glob_t controllers;

	*text = '\0';
	if (sio_glob(&controllers, PCI_DEVICES "/%s/nvme/nvme*", address))
		return false;
	if (controllers.gl_pathc)
		sio_read(text, SERIAL_SIZE, "%s/%s", controllers.gl_pathv[0], attribute);
	globfree(&controllers);
	return *text;
}

/* The attribute appears before the driver has filled in what it points to. */
static bool from_nvme_driver(const char *address, char serial[SERIAL_SIZE])
{
	char text[SERIAL_SIZE];

	for (int left = NVME_PROBE_MS / 10; left && sio_driver_of(address, text); left--) {
		read_controller(address, "state", text);
		if (!strcmp(text, "live"))
			return read_controller(address, "serial", text) &&
			       take_text(serial, text, sizeof(text));
		if (!strcmp(text, "dead"))
			break;
		usleep(10000);
	}
	return false;
}

/* With this driver no disk appears. The drive is left as it would have been. */
static bool from_admin_driver(const char *address, char serial[SERIAL_SIZE])
{
	char override[DRIVER_SIZE], driver[DRIVER_SIZE] = ADMIN_DRIVER, text[SERIAL_SIZE];
	bool was_loaded = sio_exists(PCI_DRIVERS "/nvme");
	struct smartio_ctx quiet = {};
	sigset_t all, old;
	bool found;

	if (sio_read(override, sizeof(override), PCI_DEVICES "/%s/driver_override", address))
		return false;
	if (!strcmp(override, "(null)"))
		*override = '\0';

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);
	found = !sio_write(driver, PCI_DEVICES "/%s/driver_override", address) &&
		!sio_driver_load(&quiet, driver) && !sio_driver_bind(&quiet, address, driver) &&
		!sio_read(text, sizeof(text), PCI_DEVICES "/%s/serial", address) &&
		take_text(serial, text, sizeof(text));
	if (!sio_read(text, sizeof(text), PCI_DEVICES "/%s/capacity", address))
		sio_note_write(address, "capacity", text);
	sio_write(address, PCI_DRIVERS "/" ADMIN_DRIVER "/unbind");
	sio_write(override, PCI_DEVICES "/%s/driver_override", address);

	/* A driver that was loaded meanwhile has passed the drive by. */
	if (!was_loaded && !*override)
		sio_write(address, PCI_BUS "/drivers_probe");
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return found;
}

/* A drive is asked once: that takes a reset, and cannot be done while it is held. */
static bool from_nvme(const char *address, bool only_look, char serial[SERIAL_SIZE])
{
	char driver[DRIVER_SIZE];
	bool found;

	if (sio_note_read(address, "serial", serial))
		return true;
	found = !only_look && !sio_driver_of(address, driver) && from_admin_driver(address, serial);

	/* A drive that was just plugged in may have gained its driver meanwhile. */
	if (!found && sio_driver_of(address, driver) && !strcmp(driver, "nvme"))
		found = from_nvme_driver(address, serial);
	if (found && !only_look)
		sio_note_write(address, "serial", serial);
	return found;
}

static bool from_capability(int config, char serial[SERIAL_SIZE])
{
	uint8_t dsn[8];

	if (!sio_find_capability(config, PCI_EXT_CAP_ID_DSN, dsn, sizeof(dsn)))
		return false;
	snprintf(serial, SERIAL_SIZE, "%02x-%02x-%02x-%02x-%02x-%02x-%02x-%02x",
		 dsn[7], dsn[6], dsn[5], dsn[4], dsn[3], dsn[2], dsn[1], dsn[0]);

	/* All zeros or all ones: the maker never programmed it. */
	return serial[strspn(serial, "0-")] && serial[strspn(serial, "f-")];
}

/* VPD is slow to read, so this takes only the headers on the way to the field. */
static bool from_vpd(int vpd, char serial[SERIAL_SIZE])
{
	uint8_t header[VPD_HEADER];
	off_t offset = 0, end;
	char text[UINT8_MAX];

	if (pread(vpd, header, VPD_HEADER, offset) != VPD_HEADER || header[0] != VPD_TAG_NAME)
		return false;
	offset += VPD_HEADER + (header[1] | header[2] << 8);
	if (pread(vpd, header, VPD_HEADER, offset) != VPD_HEADER || header[0] != VPD_TAG_FIELDS)
		return false;
	offset += VPD_HEADER;

	for (end = offset + (header[1] | header[2] << 8); offset < end; offset += header[2]) {
		if (pread(vpd, header, VPD_HEADER, offset) != VPD_HEADER)
			return false;
		offset += VPD_HEADER;
		if (!memcmp(header, "SN", 2))
			return offset + header[2] <= end &&
			       pread(vpd, text, header[2], offset) == header[2] &&
			       take_text(serial, text, header[2]);
	}
	return false;
}

static bool from_file(const char *address, const char *name, char serial[SERIAL_SIZE],
		      bool (*parse)(int fd, char serial[SERIAL_SIZE]))
{
	int fd = sio_open_attribute(address, name);
	bool found;

	if (fd < 0)
		return false;
	found = parse(fd, serial);
	close(fd);
	return found;
}

/*
 * Gives the serial number, or an empty one and false. Needs root. An NVMe drive
 * without a driver may be reset, unless this is to @only_look. One that cannot be
 * asked has no serial number: any other would make the same drive go by two.
 */
bool sio_serial(const char *address, bool only_look, char serial[SERIAL_SIZE])
{
	bool found;

	if (sio_pci_number(address, "class") == CLASS_NVME)
		found = from_nvme(address, only_look, serial);
	else
		found = from_file(address, "config", serial, from_capability) ||
			from_file(address, "vpd", serial, from_vpd);
	if (!found)
		*serial = '\0';
	return found;
}

static uint64_t size_of_disks(const char *address)
{
	struct names items[LEASE_ITEMS] = {};
	const struct names *disks = &items[SMARTIO_LEASE_DISK];
	struct smartio_ctx quiet = {};
	uint64_t bytes = 0;
	char sectors[32];

	sio_nodes_look(&quiet, address, items);
	for (size_t i = 0; i < disks->count; i++)
		if (!sio_read(sectors, sizeof(sectors), "/sys/class/block/%s/size",
			      basename(disks->names[i])))
			bytes += strtoull(sectors, NULL, 10) * 512;
	sio_items_clear(items);
	return bytes;
}

/* In bytes, or 0. A drive without a driver is asked as for its serial number. */
uint64_t sio_capacity(const char *address)
{
	char text[NOTE_SIZE], driver[DRIVER_SIZE], serial[SERIAL_SIZE];
	bool has_driver = sio_driver_of(address, driver);
	uint64_t bytes = has_driver ? size_of_disks(address) : 0;

	if (bytes) {
		snprintf(text, sizeof(text), "%ju", (uintmax_t)bytes);
		sio_note_write(address, "capacity", text);
		return bytes;
	}
	if (!has_driver && sio_pci_number(address, "class") == CLASS_NVME &&
	    !sio_note_read(address, "capacity", text))
		from_admin_driver(address, serial);
	sio_note_read(address, "capacity", text);
	return strtoull(text, NULL, 10);
}
