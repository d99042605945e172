// SPDX-License-Identifier: GPL-2.0
/*
 * Leave the initramfs for the host's root.  Writes land in an overlay in
 * memory, so the host's files cannot change.  This is not a script because
 * each new process takes the debug kernel most of a second.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent.h"

/* Mount points are relative to the new root, which is the working folder. */
static const struct {
	const char *type, *where, *options;
} file_systems[] = {
	{ "proc", "proc", NULL },
	{ "sysfs", "sys", NULL },
	{ "debugfs", "sys/kernel/debug", NULL },
	{ "devtmpfs", "dev", NULL },
	{ "devpts", "dev/pts", "ptmxmode=666" },
	{ "tmpfs", "dev/shm", NULL },
	{ "tmpfs", "tmp", NULL },
	{ "tmpfs", "run", "mode=755" },
	{ "tmpfs", "etc/modprobe.d", "mode=755" },
};

static const char *const links[][2] = {
	{ "/proc/self/fd", "dev/fd" },
	{ "fd/0", "dev/stdin" },
	{ "fd/1", "dev/stdout" },
	{ "fd/2", "dev/stderr" },
};

/* A failure shows in the mount that follows. */
static void make_folders(const char *path)
{
	char partial[PATH_MAX];

	for (int end = 1; path[end - 1]; end++) {
		if (path[end] && path[end] != '/')
			continue;
		snprintf(partial, sizeof(partial), "%.*s", end, path);
		mkdir(partial, 0755);
	}
}

static void mount_at(const char *what, const char *where, const char *type,
		     unsigned long flags, const char *options)
{
	make_folders(where);
	if (mount(what, where, type, flags, options))
		err(1, "cannot mount %s on %s", what, where);
}

static void bind_from_host(const char *host_path, const char *where)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/host%s", host_path);
	mount_at(path, where, NULL, MS_BIND, NULL);
}

static void load_early_modules(void)
{
	glob_t found;

	if (glob("/modules/*.ko", 0, NULL, &found))
		return;
	for (char **path = found.gl_pathv; *path; path++) {
		int fd = open(*path, O_RDONLY);

		if (syscall(SYS_finit_module, fd, "", 0))
			err(1, "cannot load %s", *path);
		close(fd);
	}
	globfree(&found);
}

static void make_root(const char *host_path)
{
	char options[PATH_MAX + 64];

	snprintf(options, sizeof(options),
		 "lowerdir=/host%s,upperdir=/memory/upper,workdir=/memory/work", host_path);
	mount_at("host", "/host", "9p", MS_RDONLY,
		 "trans=virtio,msize=512000,cache=loose");
	mount_at("memory", "/memory", "tmpfs", 0, NULL);
	make_folders("/memory/upper");
	make_folders("/memory/work");
	mount_at("root", "/new", "overlay", 0, options);
	if (chdir("/new"))
		err(1, "/new");

	for (size_t i = 0; i < ARRAY_SIZE(file_systems); i++)
		mount_at(file_systems[i].type, file_systems[i].where,
			 file_systems[i].type, 0, file_systems[i].options);
	if (!access("sys/kernel/tracing", F_OK))
		mount_at("tracefs", "sys/kernel/tracing", "tracefs", 0, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		if (symlink(links[i][0], links[i][1]))
			err(1, "%s", links[i][1]);
	make_folders("run/lock");
}

/* Return the next string of /settings, or NULL after the last. */
static char *setting(FILE *settings)
{
	char *value = NULL;
	size_t size = 0;

	if (settings && getdelim(&value, &size, '\0', settings) > 0)
		return value;
	free(value);
	return NULL;
}

static void set_identity(const char *path)
{
	/* The kernel hands on the parameters that it does not know. */
	const char *node = getenv("node");
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (!node || sethostname(node, strlen(node)))
		errx(1, "cannot set the host name");
	if (ioctl(fd, SIOCSIFFLAGS, &loopback))
		err(1, "lo");
	close(fd);

	clearenv();
	setenv("PATH", path, 1);
	setenv("HOME", "/root", 1);
	setenv("USER", "root", 1);
}

/*
 * /settings holds the host's folder that is the root, PATH, the boot script, the host's folder
 * for /lib/modules and any host folders that would be hidden.  Return the boot script.
 */
char *root_enter(void)
{
	FILE *settings = fopen("/settings", "r");
	char *root = setting(settings), *path = setting(settings);
	char *script = setting(settings), *modules = setting(settings);

	if (!root || !path || !script || !modules)
		errx(1, "/settings is incomplete");

	load_early_modules();
	make_root(root);
	bind_from_host(modules, "usr/lib/modules");
	for (char *folder; (folder = setting(settings)); free(folder))
		bind_from_host(folder, folder + 1);
	mount_at("/host", "host", NULL, MS_MOVE, NULL);
	if (mount(".", "/", NULL, MS_MOVE, NULL) || chroot(".") || chdir("/"))
		err(1, "cannot enter the new root");
	set_identity(path);

	fclose(settings);
	free(modules);
	free(path);
	free(root);
	return script;
}
