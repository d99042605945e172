/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * libsmartio: whether this host can lend or borrow, and if not, what to change.
 * The conventions are those of smartio.h.
 */
#ifndef SMARTIO_CHECK_H
#define SMARTIO_CHECK_H

#include "smartio.h"

#ifdef __cplusplus
extern "C" {
#endif

struct smartio_check_report;
struct smartio_check_finding;

enum smartio_check_verdict {
	SMARTIO_CHECK_OK,
	SMARTIO_CHECK_UNKNOWN,	/* It cannot be told from here, now, or without root. */
	SMARTIO_CHECK_WARNING,	/* It works, at a risk or a cost. */
	SMARTIO_CHECK_FAILED,
};

/* "ok", "warning", "failed", or else "unknown". */
const char *smartio_check_verdict_name(enum smartio_check_verdict verdict);

/*
 * These two change nothing, and need neither privilege nor the modules. They
 * return 0 whatever the verdicts are. With a NULL @device they examine the host
 * and all of its NTBs.
 */

/*
 * @device is named as for smartio_resolve(), whose errors this passes on. Its
 * last finding is the kernel's own dry run of the offer.
 */
int smartio_check_lend(struct smartio_ctx *ctx, const char *device,
		       struct smartio_check_report **report);

/*
 * @device is NODE/ADDRESS, or else this fails with -EINVAL. If a link leads to
 * NODE, the other NTBs are left out.
 */
int smartio_check_borrow(struct smartio_ctx *ctx, const char *device,
			 struct smartio_check_report **report);

/*
 * Test each link to a peer in both directions, and then the DMA of an NVMe drive that it offers.
 * That drive is borrowed for a moment, reset, and only read. @target is NODE, or NODE/ADDRESS to
 * choose the drive. No finding has the name of a host or a serial number.
 *
 * Returns 0 whatever the verdicts are; -EPERM; -ENOPKG without the modules; -EINVAL; -ENXIO if no
 * link leads to NODE; or -ENODEV if the named drive is not on offer.
 */
int smartio_qualify(struct smartio_ctx *ctx, const char *target,
		    struct smartio_check_report **report);

void smartio_check_report_free(struct smartio_check_report *report);

/* Whether any finding has failed. */
bool smartio_check_report_get_failed(const struct smartio_check_report *report);
size_t smartio_check_report_get_count(const struct smartio_check_report *report);
/* A finding, or NULL past the end. Causes come before their effects. */
const struct smartio_check_finding *
smartio_check_report_get_finding(const struct smartio_check_report *report, size_t index);

/* The prerequisite, such as "iommu". Programs can rely on the names in smartio-lend(8). */
const char *smartio_check_finding_get_name(const struct smartio_check_finding *finding);
/* What was examined: a module, a PCI address, NODE/ADDRESS or "host". */
const char *smartio_check_finding_get_subject(const struct smartio_check_finding *finding);
enum smartio_check_verdict
smartio_check_finding_get_verdict(const struct smartio_check_finding *finding);
/* What was found. This and the remedy are for people, and may quote a peer. */
const char *smartio_check_finding_get_detail(const struct smartio_check_finding *finding);
/* What to do about it. NULL if, and only if, the verdict is SMARTIO_CHECK_OK. */
const char *smartio_check_finding_get_remedy(const struct smartio_check_finding *finding);
/* What was measured, in the finding's unit: "bytes", "bytes/s" or "ns". Without one, NULL. */
uint64_t smartio_check_finding_get_value(const struct smartio_check_finding *finding);
const char *smartio_check_finding_get_unit(const struct smartio_check_finding *finding);

#ifdef __cplusplus
}
#endif

#endif /* SMARTIO_CHECK_H */
