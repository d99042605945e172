// SPDX-License-Identifier: LGPL-2.1-or-later
/* The processes that have a device's nodes, or its BARs in sysfs, open or mapped. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/nodes.h"

/* For a program that only has a look, as udev has many do at a new or changed disk. */
#define PATIENCE_MS		1000
#define PATIENCE_WITH_UDEV_MS	15000
#define POLL_US			100000

/* A node is known by its number, since a container may have a copy. */
struct sought {
	char *path;
	struct statx st;
};

struct search {
	struct sought *files;
	size_t count;
};

/* A server that hangs must not be asked. */
static bool examine(int folder, const char *name, struct statx *st)
{
	return !statx(folder, name, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, STATX_TYPE | STATX_INO,
		      st);
}

static bool is_same(const struct statx *a, const struct statx *b)
{
	if ((a->stx_mode ^ b->stx_mode) & S_IFMT)
		return false;
	if (S_ISBLK(a->stx_mode) || S_ISCHR(a->stx_mode))
		return a->stx_rdev_major == b->stx_rdev_major &&
		       a->stx_rdev_minor == b->stx_rdev_minor;
	return a->stx_ino == b->stx_ino && a->stx_dev_major == b->stx_dev_major &&
	       a->stx_dev_minor == b->stx_dev_minor;
}

static const char *match(const struct search *search, int folder, const char *name)
{
	struct statx st;

	if (!examine(folder, name, &st))
		return NULL;
	for (size_t i = 0; i < search->count; i++)
		if (is_same(&search->files[i].st, &st))
			return search->files[i].path;
	return NULL;
}

static const char *find_open(const struct search *search, const char *process)
{
	const char *found = NULL;
	struct dirent *entry;
	char path[64];
	DIR *fds;

	snprintf(path, sizeof(path), "%s/fd", process);
	fds = opendir(path);
	if (!fds)
		return NULL;
	while (!found && (entry = readdir(fds)))
		if (*entry->d_name != '.')
			found = match(search, dirfd(fds), entry->d_name);
	closedir(fds);
	return found;
}

/* Each line is START-END PERMISSIONS ... PATH. Libraries are many, and are passed over. */
static const char *find_mapped(const struct search *search, const char *process)
{
	char path[128], *line = NULL;
	const char *found = NULL;
	size_t size = 0;
	FILE *maps;

	snprintf(path, sizeof(path), "%s/maps", process);
	maps = fopen(path, "re");
	if (!maps)
		return NULL;
	while (!found && getline(&line, &size, maps) > 0) {
		char *rest;
		unsigned long start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);

		if (!strstr(rest, " /dev/") && (strlen(rest) < 5 || rest[4] != 's'))
			continue;
		snprintf(path, sizeof(path), "%s/map_files/%lx-%lx", process, start, end);
		found = match(search, AT_FDCWD, path);
	}
	free(line);
	fclose(maps);
	return found;
}

/* It keeps a disk open, only to lock it, while its rules run. One of those runs us. */
static bool is_udev(const char *program)
{
	return !strcmp(program, "systemd-udevd") || !strcmp(program, "udevadm");
}

static int check_process(struct smartio_ctx *ctx, const struct search *search, const char *process)
{
	char program[NAME_MAX + 1];
	const char *opened, *mapped;

	/* Most are the kernel's threads, which run no program. */
	if (!sio_link_name(program, sizeof(program), "%s/exe", process) || is_udev(program))
		return 0;
	opened = find_open(search, process);
	mapped = opened ? NULL : find_mapped(search, process);
	if (!opened && !mapped)
		return 0;
	sio_read(program, sizeof(program), "%s/comm", process);
	return sio_fail(ctx, -EBUSY, "process %s (%s) has %s %s; end that", basename(process),
			program, opened ? opened : mapped, opened ? "open" : "mapped");
}

static int check_processes(struct smartio_ctx *ctx, const struct search *search)
{
	glob_t processes;
	int err = 0;

	if (sio_glob(&processes, "/proc/[0-9]*"))
		return sio_no_memory(ctx);
	for (size_t i = 0; !err && i < processes.gl_pathc; i++)
		err = check_process(ctx, search, processes.gl_pathv[i]);
	globfree(&processes);
	return err;
}

static int check_patiently(struct smartio_ctx *ctx, const struct search *search)
{
	uint64_t start = sio_now_ms();
	int err;

	while ((err = check_processes(ctx, search)) == -EBUSY &&
	       sio_now_ms() - start < (sio_exists("/run/udev/queue") ? PATIENCE_WITH_UDEV_MS :
								       PATIENCE_MS))
		usleep(POLL_US);
	return err;
}

static void seek(struct search *search, const struct names *paths)
{
	for (size_t i = 0; i < paths->count; i++) {
		struct sought *file = &search->files[search->count];

		file->path = paths->names[i];
		search->count += examine(AT_FDCWD, file->path, &file->st);
	}
}

/* Returns false without memory. */
static bool add_bars(struct names *bars, const char *local)
{
	bool ok = true;
	glob_t found;

	if (sio_glob(&found, PCI_DEVICES "/%s/resource[0-9]*", local))
		return false;
	for (size_t i = 0; i < found.gl_pathc; i++)
		ok &= sio_names_add(bars, found.gl_pathv[i]);
	globfree(&found);
	return ok;
}

/* Fails with -EBUSY and the name of one such process. */
int sio_check_openers(struct smartio_ctx *ctx, const struct names *locals,
		      const struct names *nodes)
{
	struct search search = {};
	struct names bars = {};
	bool ok = true;
	int err;

	for (size_t i = 0; i < locals->count; i++)
		ok &= add_bars(&bars, locals->names[i]);
	if (ok)
		search.files = calloc(nodes->count + bars.count + 1, sizeof(*search.files));
	if (search.files) {
		seek(&search, nodes);
		seek(&search, &bars);
	}
	err = search.files ? check_patiently(ctx, &search) : sio_no_memory(ctx);
	free(search.files);
	sio_names_clear(&bars);
	return err;
}
