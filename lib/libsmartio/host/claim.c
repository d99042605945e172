// SPDX-License-Identifier: LGPL-2.1-or-later
/* What lending by hand must know of config/claim.c's work: its lock, and its mark on a device. */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/group.h"
#include "host/note.h"

/* Returns a descriptor to close, or an error. This also guards the reservations. */
int sio_lock_config(struct smartio_ctx *ctx)
{
	int fd, err = sio_check_privilege(ctx);

	if (err)
		return err;
	mkdir(RUN_FOLDER, 0755);
	fd = open(RUN_FOLDER "/lock", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (fd >= 0 && !TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)))
		return fd;
	err = sio_fail(ctx, -EACCES, "cannot lock " RUN_FOLDER "/lock (%s); make /run writable",
		       strerror(errno));
	if (fd >= 0)
		close(fd);
	return err;
}

bool sio_is_claimed(const char *address)
{
	char override[DRIVER_SIZE];

	sio_read(override, sizeof(override), PCI_DEVICES "/%s/driver_override", address);
	return !strcmp(override, LENDER_DRIVER);
}
