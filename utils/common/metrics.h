/* SPDX-License-Identifier: GPL-2.0 */
/* The lists in Prometheus's text format. */
#ifndef METRICS_H
#define METRICS_H

#include "common/cli.h"

#define METRICS_DETAILS \
	"  --loans-only  leave out the links and the IOMMU's faults, which both tools print\n"

/* These return the exit status. */
int metrics_of_lender(const struct cli_call *call, bool loans_only);
int metrics_of_borrower(const struct cli_call *call, bool loans_only);

#endif /* METRICS_H */
