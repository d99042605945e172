/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What the checks share. They read sysfs rather than ask the modules wherever
 * they can, because they are needed most on a host where those do not load.
 *
 * A check has no result but the findings that it adds. A lack of memory is
 * noted in the run, and spoils the whole report.
 */
#ifndef SMARTIO_CHECK_INTERNAL_H
#define SMARTIO_CHECK_INTERNAL_H

#include "host/group.h"
#include "host/pci.h"
#include "smartio_check.h"

#define HOST		"host"
#define BUILD_NTB	"run smartio-build-ntb"
#define AS_ROOT		"run this as root"

#define KIB		(1ULL << 10)
#define MIB		(1ULL << 20)

struct check_run {
	struct smartio_ctx *ctx;
	struct smartio_check_report *report;
	const char *module;		/* The lender's or the borrower's. */
	bool privileged;
	struct smartio_list *links;	/* NULL without ntb_map. */
	struct check_ntb *ntbs;		/* Those that are meant for loans. */
	size_t ntb_count;
	bool out_of_memory;
};

struct check_ntb {
	char address[SMARTIO_ADDRESS_SIZE];
	const struct smartio_link *link;	/* NULL unless ntb_map has it. */
};

/* check.c */
int sio_run_begin(struct check_run *run, struct smartio_ctx *ctx, const char *module);
int sio_run_finish(struct check_run *run, struct smartio_check_report **report);

/* report.c */
struct smartio_check_report *sio_report_new(void);
void sio_about(struct check_run *run, const char *name, const char *subject);
__printf(3, 4) void sio_verdict(struct check_run *run, enum smartio_check_verdict verdict,
				const char *format, ...);
void sio_measure(struct check_run *run, uint64_t value, const char *unit);

/*
 * These add a finding on what sio_about() last named. But for sio_ok(), the text
 * is "DETAIL; REMEDY" like any error of ours, and is split at its last "; ".
 */
#define sio_ok(run, ...)	sio_verdict(run, SMARTIO_CHECK_OK, __VA_ARGS__)
#define sio_unknown(run, ...)	sio_verdict(run, SMARTIO_CHECK_UNKNOWN, __VA_ARGS__)
#define sio_warning(run, ...)	sio_verdict(run, SMARTIO_CHECK_WARNING, __VA_ARGS__)
#define sio_failed(run, ...)	sio_verdict(run, SMARTIO_CHECK_FAILED, __VA_ARGS__)

/* sio_glob(), with a failure noted in the run. If true, the caller calls globfree(). */
#define sio_find(run, ...)	sio_note_memory(run, !sio_glob(__VA_ARGS__))

static inline bool sio_note_memory(struct check_run *run, bool enough)
{
	run->out_of_memory |= !enough;
	return enough;
}

/* A size in words. The text lasts until the end of the enclosing block. */
#define SIZE_TEXT		24
const char *sio_format_size(char text[SIZE_TEXT], uint64_t bytes);
#define sio_size(bytes)		sio_format_size((char[SIZE_TEXT]) {}, bytes)

/* module.c */
bool sio_find_module(const char *alias, char module[DRIVER_SIZE]);
void sio_check_modules(struct check_run *run);

/* iommu.c */
void sio_check_host_iommu(struct check_run *run);
bool sio_lacks_iommu(const char *address);
void sio_check_ntb_iommu(struct check_run *run, const char *address, bool does_dma);
void sio_check_device_iommu(struct check_run *run, const char *address);
void sio_check_remapping(struct check_run *run);

/* ntb.c */
const char *sio_ntb_name(const char *address);
void sio_check_each_ntb(struct check_run *run, const char *only);

/* link.c */
void sio_check_link(struct check_run *run, const struct check_ntb *ntb);

/* window.c */
void sio_check_window(struct check_run *run, const struct check_ntb *ntb);
void sio_check_bars(struct check_run *run, const struct check_ntb *ntb, const struct group *group);
void sio_check_dma_window(struct check_run *run, const struct check_ntb *ntb);

/* path.c */
void sio_check_severity(struct check_run *run, const char *address);
void sio_check_acs(struct check_run *run, const char *address);
void sio_check_path(struct check_run *run, const struct check_ntb *ntb, const char *address);

/* device.c */
void sio_check_device(struct check_run *run, const char *address);

/* offer.c */
const struct smartio_link *sio_link_to(const struct check_run *run, const char *node);
void sio_check_offer(struct check_run *run, const char *node, const char *address);

#endif /* SMARTIO_CHECK_INTERNAL_H */
