// SPDX-License-Identifier: LGPL-2.1-or-later
/* A report and its findings. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/check.h"

#define SEPARATOR	"; "

struct smartio_check_finding {
	const char *name;
	char subject[SMARTIO_NODE_SIZE + SMARTIO_ADDRESS_SIZE];
	enum smartio_check_verdict verdict;
	char *detail;
	const char *remedy;	/* Shares the detail's allocation. */
	uint64_t value;
	const char *unit;
};

struct smartio_check_report {
	struct smartio_check_finding *findings;
	size_t count;
	struct smartio_check_finding next;	/* Has no verdict and no text. */
};

struct smartio_check_report *sio_report_new(void)
{
	return calloc(1, sizeof(struct smartio_check_report));
}

void smartio_check_report_free(struct smartio_check_report *report)
{
	if (!report)
		return;
	for (size_t i = 0; i < report->count; i++)
		free(report->findings[i].detail);
	free(report->findings);
	free(report);
}

/* @name must be a constant. */
void sio_about(struct check_run *run, const char *name, const char *subject)
{
	struct smartio_check_finding *next = &run->report->next;

	*next = (struct smartio_check_finding){ .name = name };
	sio_copy(next->subject, sizeof(next->subject), subject);
}

/* For the finding that sio_about() has just named. @unit must be a constant. */
void sio_measure(struct check_run *run, uint64_t value, const char *unit)
{
	run->report->next.value = value;
	run->report->next.unit = unit;
}

/* The last separator counts, since a cause may quote a path or another cause. */
static const char *split_remedy(char *text)
{
	char *last = NULL;

	for (char *at = strstr(text, SEPARATOR); at; at = strstr(at + 1, SEPARATOR))
		last = at;
	if (!last)
		return "see dmesg";
	*last = '\0';
	return last + strlen(SEPARATOR);
}

void sio_verdict(struct check_run *run, enum smartio_check_verdict verdict, const char *format, ...)
{
	struct smartio_check_report *report = run->report;
	struct smartio_check_finding finding = report->next, *all;
	va_list args;
	int length;

	all = reallocarray(report->findings, report->count + 1, sizeof(*all));
	if (all)
		report->findings = all;
	va_start(args, format);
	length = all ? vasprintf(&finding.detail, format, args) : -1;
	va_end(args);
	if (length < 0) {
		run->out_of_memory = true;
		return;
	}

	finding.verdict = verdict;
	if (verdict != SMARTIO_CHECK_OK)
		finding.remedy = split_remedy(finding.detail);
	all[report->count++] = finding;
}

/* Rounds down, but never by as much as a thousandth. */
const char *sio_format_size(char text[SIZE_TEXT], uint64_t bytes)
{
	static const char * const units[] = { "bytes", "KiB", "MiB", "GiB", "TiB" };
	size_t unit = 0;

	while (unit + 1 < ARRAY_SIZE(units) && bytes && (bytes % KIB == 0 || bytes >= MIB)) {
		bytes /= KIB;
		unit++;
	}
	snprintf(text, SIZE_TEXT, "%ju %s", (uintmax_t)bytes, units[unit]);
	return text;
}

const char *smartio_check_verdict_name(enum smartio_check_verdict verdict)
{
	switch (verdict) {
	case SMARTIO_CHECK_OK:
		return "ok";
	case SMARTIO_CHECK_WARNING:
		return "warning";
	case SMARTIO_CHECK_FAILED:
		return "failed";
	default:
		return "unknown";
	}
}

bool smartio_check_report_get_failed(const struct smartio_check_report *report)
{
	for (size_t i = 0; i < report->count; i++)
		if (report->findings[i].verdict == SMARTIO_CHECK_FAILED)
			return true;
	return false;
}

size_t smartio_check_report_get_count(const struct smartio_check_report *report)
{
	return report->count;
}

const struct smartio_check_finding *
smartio_check_report_get_finding(const struct smartio_check_report *report, size_t index)
{
	return index < report->count ? &report->findings[index] : NULL;
}

const char *smartio_check_finding_get_name(const struct smartio_check_finding *finding)
{
	return finding->name;
}

const char *smartio_check_finding_get_subject(const struct smartio_check_finding *finding)
{
	return finding->subject;
}

enum smartio_check_verdict
smartio_check_finding_get_verdict(const struct smartio_check_finding *finding)
{
	return finding->verdict;
}

const char *smartio_check_finding_get_detail(const struct smartio_check_finding *finding)
{
	return finding->detail;
}

const char *smartio_check_finding_get_remedy(const struct smartio_check_finding *finding)
{
	return finding->remedy;
}

uint64_t smartio_check_finding_get_value(const struct smartio_check_finding *finding)
{
	return finding->value;
}

const char *smartio_check_finding_get_unit(const struct smartio_check_finding *finding)
{
	return finding->unit;
}
