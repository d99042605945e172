// SPDX-License-Identifier: LGPL-2.1-or-later
/* The changes that a run has made, and taking them back. */
#include <stdlib.h>
#include <string.h>

#include "config/config.h"

/* Call this before the change, so that undoing needs no memory. NULL if there is none. */
struct undo *sio_will_undo(struct run *run, int (*revert)(struct smartio_ctx *, struct undo *),
			   const char *what, const char *before)
{
	struct undo *undo = calloc(1, sizeof(*undo));

	if (!undo)
		return NULL;
	undo->before = strdup(before);
	if (!undo->before) {
		free(undo);
		return NULL;
	}
	undo->revert = revert;
	sio_copy(undo->what, sizeof(undo->what), what);
	undo->next = run->undo;
	run->undo = undo;
	return undo;
}

/* The latest change did not happen after all, or is to stay. */
void sio_forget_undo(struct run *run)
{
	struct undo *undo = run->undo;

	run->undo = undo->next;
	smartio_list_free(undo->offers);
	free(undo->group.functions);
	free(undo->before);
	free(undo);
}

/* Keeps the changes or, after @err, reverts them. Returns @err. */
int sio_finish_run(struct run *run, int err)
{
	struct smartio_ctx attempt = {};
	bool stuck = false;

	/* What a change that stays was built on must stay too. */
	for (; run->undo; sio_forget_undo(run))
		if (err && !stuck && run->undo->revert(&attempt, run->undo))
			stuck = true;
	if (stuck)
		sio_set_error(run->ctx, "%s; and earlier changes remain, because %s",
			      run->ctx->error, attempt.error);
	return err;
}
