// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A container has device nodes of its own, which outlive their device. The kernel gives the
 * numbers to the next one, and that may be another job's.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loan/cdi.h"

/*
 * The container decides what is in there, so no link may lead out of it. Step by step, since
 * udev's sandbox forbids openat2().
 */
static int open_folder(const char *root, const char *folder)
{
	int fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char path[PATH_MAX], *rest;

	sio_copy(path, sizeof(path), folder);
	for (char *step = strtok_r(path, "/", &rest); step && fd >= 0;
	     step = strtok_r(NULL, "/", &rest)) {
		int parent = fd;

		fd = openat(parent, step, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		close(parent);
	}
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
