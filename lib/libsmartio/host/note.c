// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Notes about a function that last until it is unplugged or the host restarts.
 * Each names the inode of the function's folder, which sysfs never uses again,
 * so another device at the same address starts with none.
 */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "host/note.h"

#define STAMP_SIZE	24

static bool stamp_of(const char *address, char stamp[STAMP_SIZE])
{
	char path[PATH_MAX];
	struct stat st;

	snprintf(path, sizeof(path), PCI_DEVICES "/%s", address);
	return !stat(path, &st) && snprintf(stamp, STAMP_SIZE, "%ju ", (uintmax_t)st.st_ino) > 0;
}

/* Gives an empty text and false if there is no such note. */
bool sio_note_read(const char *address, const char *name, char text[NOTE_SIZE])
{
	char stamp[STAMP_SIZE], line[STAMP_SIZE + NOTE_SIZE];

	*text = '\0';
	if (stamp_of(address, stamp) &&
	    !sio_read(line, sizeof(line), RUN_FOLDER "/%s.%s", address, name) &&
	    !strncmp(line, stamp, strlen(stamp)))
		sio_copy(text, NOTE_SIZE, line + strlen(stamp));
	return *text;
}

void sio_note_write(const char *address, const char *name, const char *text)
{
	char stamp[STAMP_SIZE], path[PATH_MAX], old[NOTE_SIZE];
	FILE *file;

	sio_note_read(address, name, old);
	if (!strcmp(old, text) || !stamp_of(address, stamp))
		return;
	mkdir(RUN_FOLDER, 0755);
	snprintf(path, sizeof(path), RUN_FOLDER "/%s.%s", address, name);
	file = fopen(path, "we");
	if (!file)
		return;
	fprintf(file, "%s%s\n", stamp, text);
	fclose(file);
}
