// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The IOMMU drivers keep no count of faults, and VT-d's tells nobody but the kernel's log. That
 * forgets, so the count so far is kept in a file, with the number of the next record to read.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "host/note.h"

#define TALLY_FILE	RUN_FOLDER "/iommu-faults"
#define RECORD_SIZE	8192

struct tally {
	uint64_t next_record;
	uint64_t faults;
};

static bool is_fault(const char *text)
{
	return (!strncmp(text, "DMAR: [", strlen("DMAR: [")) && strstr(text, "] Request device [")) ||
	       strstr(text, "AMD-Vi: Event logged [IO_PAGE_FAULT") ||
	       (!strncmp(text, "arm-smmu-v3 ", strlen("arm-smmu-v3 ")) && strstr(text, ": event 0x"));
}

/* A record is PRIORITY,NUMBER,...;TEXT. Only the kernel's own have no facility. */
static void read_log(int log, struct tally *tally)
{
	char record[RECORD_SIZE], *rest;
	ssize_t length;

	while ((length = read(log, record, sizeof(record) - 1)) > 0 || (length && errno == EPIPE)) {
		unsigned long priority;
		uint64_t number;

		if (length < 0)
			continue;
		record[length] = '\0';
		priority = strtoul(record, &rest, 10);
		number = strtoull(rest + 1, &rest, 10);
		rest = strchr(rest, ';');
		if (number < tally->next_record)
			continue;
		tally->next_record = number + 1;
		tally->faults += rest && !LOG_FAC(priority) && is_fault(rest + 1);
	}
}

static bool load(struct tally *tally)
{
	char text[64], *rest;

	if (sio_read(text, sizeof(text), TALLY_FILE))
		return false;
	tally->next_record = strtoull(text, &rest, 10);
	tally->faults = strtoull(rest, NULL, 10);
	return true;
}

/* Two writers need no lock: each stores a count together with the place that it is true for. */
static void store(const struct tally *tally)
{
	char path[] = TALLY_FILE ".XXXXXX";
	int fd;

	mkdir(RUN_FOLDER, 0755);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return;
	if (dprintf(fd, "%" PRIu64 " %" PRIu64 "\n", tally->next_record, tally->faults) < 0 ||
	    fchmod(fd, 0644) || rename(path, TALLY_FILE))
		unlink(path);
	close(fd);
}

int smartio_count_iommu_faults(struct smartio_ctx *ctx, uint64_t *count)
{
	int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct tally tally = {};

	if (!load(&tally) && log < 0)
		return sio_fail(ctx, -EACCES, "cannot read the kernel's log; run this as root");
	if (log >= 0) {
		read_log(log, &tally);
		close(log);
		store(&tally);
	}
	*count = tally.faults;
	return 0;
}
