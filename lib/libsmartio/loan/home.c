// SPDX-License-Identifier: LGPL-2.1-or-later
/* The kernel keeps the queue and the offer. Changing the drivers is done here. */
#include <stdlib.h>

#include "loan/cdi.h"
#include "loan/home.h"

#define UNBIND_MS	30000

static int lease_command(struct smartio_ctx *ctx, struct nl_sock *sock, struct nl_msg *msg, bool ok,
			 uint64_t ticket, const char *address)
{
	return sio_command_on(ctx, sock, &sio_offers, msg,
			      ok && sio_put_text(msg, SMARTIO_LEND_A_OFFER_ADDRESS, address) &&
			      !nla_put_u64(msg, SMARTIO_LEND_A_OFFER_LEASE, ticket), NULL);
}

int sio_home_place(struct smartio_ctx *ctx, struct nl_sock *sock, uint64_t ticket,
		   enum smartio_borrow_place kind, const char *address)
{
	struct nl_msg *msg = sio_request(&sio_offers, SMARTIO_LEND_CMD_HOME_PLACE);
	bool ok = msg && !nla_put_u32(msg, SMARTIO_LEND_A_OFFER_PLACE, kind);

	return lease_command(ctx, sock, msg, ok, ticket, address);
}

/* The caller has the group's lock, and goes on to bind the drivers. */
int sio_home_take(struct smartio_ctx *ctx, struct nl_sock *sock, uint64_t ticket, uid_t owner,
		  const char *address)
{
	struct nl_msg *msg = sio_request(&sio_offers, SMARTIO_LEND_CMD_HOME_TAKE);
	bool ok = msg && (owner == NO_OWNER || !nla_put_u32(msg, SMARTIO_LEND_A_OFFER_OWNER, owner));

	return lease_command(ctx, sock, msg, ok, ticket, address);
}

int sio_await_cleaning(struct smartio_ctx *ctx, const char *address)
{
	struct nl_msg *msg = sio_request(&sio_offers, SMARTIO_LEND_CMD_ERASE);
	bool ok = msg && sio_put_text(msg, SMARTIO_LEND_A_OFFER_ADDRESS, address) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_WAIT, true);

	return sio_command(ctx, &sio_offers, msg, ok, NULL);
}

struct homecoming {
	struct group group;
	bool reclaimed;
};

static int hand_back(struct smartio_ctx *ctx, void *data)
{
	const struct homecoming *homecoming = data;
	const struct group *group = &homecoming->group;
	struct nl_msg *msg;
	int err = sio_group_unbind(ctx, group);

	if (!err)
		err = sio_group_bind(ctx, group);
	if (err)
		return err;
	sio_refresh_cdi(ctx, "");
	msg = sio_request(&sio_offers, SMARTIO_LEND_CMD_HOME_RETURN);
	return sio_command(ctx, &sio_offers, msg, msg &&
			   sio_put_text(msg, SMARTIO_LEND_A_OFFER_ADDRESS, group->functions->address) &&
			   sio_put_flag(msg, SMARTIO_LEND_A_OFFER_FORCE, homecoming->reclaimed), NULL);
}

static void unmount(struct smartio_ctx *ctx, const struct group *group)
{
	struct names items[LEASE_ITEMS] = {};
	struct smartio_ctx attempt = {};

	for (size_t i = 0; i < group->count; i++)
		sio_nodes_look(&attempt, group->functions[i].address, items);
	if (sio_take_down(&attempt, &items[SMARTIO_LEASE_DISK]))
		sio_warn(ctx, "%s: %s", group->functions->address, attempt.error);
	sio_items_clear(items);
}

/* Returns 1 if that lease has it, 0 if not, or an error. */
static int is_at_home(struct smartio_ctx *ctx, const char *address, uint64_t ticket)
{
	const struct smartio_offer *offer;
	struct smartio_list *offers;
	int ret = smartio_list_offers(ctx, &offers);

	if (ret)
		return ret;
	offer = sio_find_offer(offers, address);
	ret = offer && sio_has(offer, SMARTIO_LEND_A_OFFER_LEASE) &&
	      (ticket == HOME_OF_ANY || ticket == sio_number(offer, SMARTIO_LEND_A_OFFER_LEASE));
	smartio_list_free(offers);
	return ret;
}

/* A real device cannot be cut off. If its driver holds on, it goes back once that lets go. */
static int take_back(struct smartio_ctx *ctx, const char *address, uint64_t ticket, int lock)
{
	struct homecoming homecoming = { .reclaimed = ticket == HOME_OF_ANY };
	const struct detached task = {
		.work = hand_back, .data = &homecoming, .keep = lock, .timeout_ms = UNBIND_MS
	};
	int err = is_at_home(ctx, address, ticket);

	if (err <= 0)
		return err;
	err = sio_group_from_offer(ctx, address, &homecoming.group);
	if (!err && homecoming.group.count) {
		unmount(ctx, &homecoming.group);
		err = sio_detach(ctx, &task);
	}
	free(homecoming.group.functions);
	if (err == -ETIMEDOUT)
		sio_set_error(ctx, "its driver has not let go within %d s; end the programs that have it open",
			      UNBIND_MS / 1000);
	return err;
}

/* Does nothing unless the lease with @ticket has it at home. Its cleaning is not waited for. */
int sio_home_return(struct smartio_ctx *ctx, const char *address, uint64_t ticket)
{
	int lock, err = is_at_home(ctx, address, ticket);

	if (err <= 0)
		return err;
	lock = sio_group_lock(ctx, address);
	if (lock < 0)
		return lock;
	err = take_back(ctx, address, ticket, lock);
	sio_group_unlock(lock, address, err == -ETIMEDOUT);
	return err;
}

int smartio_tidy_leases(struct smartio_ctx *ctx)
{
	struct smartio_ctx attempt = {};
	struct smartio_list *offers;
	int ret = smartio_list_offers(ctx, &offers);

	if (ret)
		return ret;
	sio_for_each_offer(offer, offers) {
		const char *address = smartio_offer_get_address(offer);
		int err = sio_has(offer, SMARTIO_LEND_A_OFFER_LEASE) ?
			  sio_home_return(&attempt, address, HOME_OF_THE_DEAD) : 0;

		if (err && !ret)
			ret = sio_fail(ctx, err, "%s: %s", address, attempt.error);
	}
	smartio_list_free(offers);
	if (attempt.warned)
		sio_warn(ctx, "%s", attempt.warning);
	return ret;
}
