// SPDX-License-Identifier: LGPL-2.1-or-later
/* Findings that both a link and a drive can have. */
#include <string.h>

#include "qualify/qualify.h"

/* The last command has failed with @err. @remedy is for a reason that has none. */
void sio_refused(struct check_run *run, int err, const char *remedy)
{
	char text[MESSAGE_SIZE];

	if (run->ctx->reason == SMARTIO_REASON_NONE || run->ctx->reason == SMARTIO_REASON_FAILED)
		sio_copy(text, sizeof(text), strerror(-err));
	else
		sio_word_reason(run->ctx->reason, text, sizeof(text));
	if (strstr(text, "; "))
		sio_failed(run, "%s", text);
	else
		sio_failed(run, "%s; %s", text, remedy);
}

void sio_rate(struct check_run *run, uint64_t rate, const char *what)
{
	sio_measure(run, rate, "bytes/s");
	sio_ok(run, "%s %.1f MB/s", what, (double)rate / 1e6);
}
