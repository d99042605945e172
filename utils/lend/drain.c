// SPDX-License-Identifier: GPL-2.0
/* Waiting until the drained devices are back. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/monitor.h"
#include "common/output.h"
#include "common/progress.h"
#include "lend/drain.h"

struct drain {
	const struct cli_call *call;
	char address[SMARTIO_ADDRESS_SIZE];	/* Empty for all. */
	char *awaited;				/* In words; empty once all are back. */
	bool resumed;
};

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

/* A reservation is no loan, and may last for ever. */
static void name_users(FILE *text, const struct smartio_offer *offer)
{
	enum smartio_offer_state state = smartio_offer_get_state(offer);
	const char *address = smartio_offer_get_address(offer);

	if (state == SMARTIO_OFFER_ERASING)
		fprintf(text, "%sthe erasure of %s", ftell(text) ? ", " : "", address);
	if (state != SMARTIO_OFFER_LENT && state != SMARTIO_OFFER_SUSPENDED &&
	    state != SMARTIO_OFFER_SHARED)
		return;
	for (size_t i = 0; smartio_offer_get_borrower(offer, i); i++)
		fprintf(text, "%s%s to return %s", ftell(text) ? ", " : "",
			smartio_offer_get_borrower(offer, i), address);
}

/* Says so if those that it waits for have changed. */
static int look(struct drain *drain)
{
	const struct smartio_offer *offer;
	struct smartio_list *offers;
	int err = smartio_list_offers(drain->call->ctx, &offers);
	char *awaited;
	size_t size;
	FILE *text;

	if (err)
		return err;
	text = need(open_memstream(&awaited, &size));
	for (size_t i = 0; (offer = smartio_list_get_offer(offers, i)); i++) {
		if (*drain->address && strcmp(drain->address, smartio_offer_get_address(offer)) != 0)
			continue;
		name_users(text, offer);
		drain->resumed |= !smartio_offer_get_draining(offer);
	}
	fclose(text);
	smartio_list_free(offers);

	if (*(char *)need(awaited) && (!drain->awaited || strcmp(awaited, drain->awaited) != 0)) {
		progress_stop();
		fputs("waiting for ", stdout);
		output_text(stdout, awaited);
		putchar('\n');
		fflush(stdout);
		progress_start(drain->call->operand, "draining");
	}
	free(drain->awaited);
	drain->awaited = awaited;
	return 0;
}

static int await_all(struct drain *drain, struct smartio_monitor *monitor, uint64_t wait_ms)
{
	uint64_t began = now_ms(), spent;
	int err;

	while (!(err = look(drain)) && *drain->awaited && !drain->resumed &&
	       (spent = now_ms() - began) < wait_ms) {
		err = monitor_await(monitor, wait_ms - spent > INT_MAX ? INT_MAX :
									 (int)(wait_ms - spent));
		if (err)
			break;
	}
	return err;
}

int drain_and_wait(const struct cli_call *call, uint64_t wait_ms)
{
	struct smartio_monitor *monitor = NULL;
	struct drain drain = { .call = call };
	int status, err = smartio_monitor_new(call->ctx, &monitor);

	if (!err && call->operand)
		err = smartio_resolve(call->ctx, call->operand, drain.address);
	if (!err)
		err = smartio_drain(call->ctx, call->operand);
	if (!err)
		err = await_all(&drain, monitor, wait_ms);
	status = cli_result(call, err);
	if (!err && drain.resumed)
		status = cli_error(EXIT_FAILURE, "another command has resumed lending; drain it again");
	else if (!err && *drain.awaited)
		status = cli_error(EXIT_FAILURE,
				   "gave up waiting for %s; the draining goes on, so wait again, reclaim, or resume",
				   drain.awaited);
	free(drain.awaited);
	smartio_monitor_free(monitor);
	return status;
}
