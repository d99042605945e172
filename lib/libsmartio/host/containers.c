// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A container has device nodes of its own, which outlive their device. The kernel gives the
 * numbers to the next one, and that may be another job's.
 */
#include <fcntl.h>
#include <libgen.h>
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

/* Adds the root of each process whose /dev is not the host's; without memory, as many as can be. */
void sio_find_containers(struct names *roots)
{
	struct stat host, st;
	glob_t processes;
	char path[64];

	if (stat("/dev", &host) || sio_glob(&processes, "/proc/[0-9]*"))
		return;
	for (size_t i = 0; i < processes.gl_pathc; i++) {
		snprintf(path, sizeof(path), "%s/root/dev", processes.gl_pathv[i]);
		if (!lstat(path, &st) && st.st_dev != host.st_dev)
			sio_names_add(roots, dirname(path));
	}
	globfree(&processes);
}

/* Removes the node at @path from each, if it is that device's and not the host's own. */
void sio_unplug_from_containers(const struct names *roots, const char *path, mode_t type,
				dev_t number)
{
	const char *name = strrchr(path, '/');
	struct stat host, st;
	char folder[PATH_MAX];

	if (!name++ || stat("/dev", &host))
		return;
	snprintf(folder, sizeof(folder), "%.*s", (int)(name - path), path);
	for (size_t i = 0; i < roots->count; i++) {
		int fd = open_folder(roots->names[i], folder);

		if (fd < 0)
			continue;
		if (!fstatat(fd, name, &st, AT_SYMLINK_NOFOLLOW) && st.st_dev != host.st_dev &&
		    (st.st_mode & S_IFMT) == type && st.st_rdev == number)
			unlinkat(fd, name, 0);
		close(fd);
	}
}
