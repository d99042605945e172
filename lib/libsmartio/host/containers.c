// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A container has device nodes of its own, which outlive their device. The kernel gives the
 * numbers to the next one, and that may be another job's.
 */
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "loan/cdi.h"

/* The container decides what is in there, so no link may lead out of it. */
static int open_folder(const char *root_path, const char *folder)
{
	struct open_how how = {
		.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS,
	};
	int fd, root = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (root < 0)
		return -1;
	fd = (int)syscall(SYS_openat2, root, folder, &how, sizeof(how));
	close(root);
	return fd;
}

/* Removes the node at @path from each /dev other than the host's, if it is that device's. */
void sio_unplug_from_containers(const char *path, mode_t type, dev_t number)
{
	const char *name = basename(path);
	struct stat host, st;
	char folder[PATH_MAX];
	glob_t roots;

	snprintf(folder, sizeof(folder), "%.*s", (int)(name - path), path);
	if (stat("/dev", &host) || sio_glob(&roots, "/proc/[0-9]*"))
		return;
	for (size_t i = 0; i < roots.gl_pathc; i++) {
		char root[64];
		int fd;

		snprintf(root, sizeof(root), "%s/root", roots.gl_pathv[i]);
		fd = open_folder(root, folder);
		if (fd < 0)
			continue;
		if (!fstatat(fd, name, &st, AT_SYMLINK_NOFOLLOW) && st.st_dev != host.st_dev &&
		    (st.st_mode & S_IFMT) == type && st.st_rdev == number)
			unlinkat(fd, name, 0);
		close(fd);
	}
	globfree(&roots);
}
