// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * One command at a time changes a group's drivers. Each group has two bytes of a
 * file that only root can open, so that no other user can hold lending up. The
 * first is locked by the command. The second is locked while a driver that did not
 * let go in time still has the device's own lock, for which nobody should wait.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/netlink.h"
#include "host/group.h"
#include "host/pci.h"

enum { BYTE_COMMAND, BYTE_ABANDONED, BYTES };

/*
 * Without an IOMMU each function is alone. Its address then gives a number beyond any group's.
 * A card that may be lent as a whole goes by its first function.
 */
static struct flock byte_of(const char *function, int byte, short type)
{
	char group[16], address[SMARTIO_ADDRESS_SIZE];
	off_t number = 1;

	sio_copy(address, sizeof(address), function);
	if (sio_pci_resets_as_card(address))
		address[strlen(address) - 1] = '0';
	if (sio_link_name(group, sizeof(group), PCI_DEVICES "/%s/iommu_group", address))
		number = strtol(group, NULL, 10);
	else
		for (char *field = address; *field; field += !!*field)
			number = number << 8 ^ strtol(field, &field, 16);
	return (struct flock){ .l_type = type, .l_start = number * BYTES + byte, .l_len = 1 };
}

/* Returns a descriptor for sio_group_unlock(), or an error. */
int sio_group_lock(struct smartio_ctx *ctx, const char *address)
{
	struct flock command = byte_of(address, BYTE_COMMAND, F_WRLCK);
	struct flock abandoned = byte_of(address, BYTE_ABANDONED, F_WRLCK);
	int fd, err = sio_check_privilege(ctx);

	if (err)
		return err;
	fd = open(PCI_DRIVERS "/" LENDER_DRIVER "/bind", O_WRONLY | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		return sio_not_loaded(ctx, &sio_offers);
	if (fd < 0 || TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &command)) ||
	    fcntl(fd, F_OFD_GETLK, &abandoned))
		err = sio_fail(ctx, -EACCES,
			       "cannot change drivers (%s); run this as root, with /sys writable",
			       strerror(errno));
	else if (abandoned.l_type != F_UNLCK)
		err = sio_fail(ctx, -EBUSY,
			       "its driver has yet to let go of it, after an earlier command; end the programs that have it open");
	if (err && fd >= 0)
		close(fd);
	return err ? err : fd;
}

/* If the group is @abandoned to a process that has the descriptor too, that keeps others away. */
void sio_group_unlock(int lock, const char *address, bool abandoned)
{
	struct flock mark = byte_of(address, BYTE_ABANDONED, F_WRLCK);
	struct flock release = { .l_type = F_UNLCK };

	if (abandoned) {
		fcntl(lock, F_OFD_SETLK, &mark);
		release = byte_of(address, BYTE_COMMAND, F_UNLCK);
	}
	fcntl(lock, F_OFD_SETLK, &release);
	close(lock);
}
