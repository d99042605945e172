// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Requests to the kernel. Each has a socket of its own, so no stale reply can
 * meet a later request, and a context survives a fork or a module reload.
 */
#include <netlink/genl/ctrl.h>
#include <stdlib.h>
#include <string.h>

#include "core/netlink.h"

/* Both families that have commands lay their results out alike. */
#define RESULT_ERROR	SMARTIO_LEND_A_RESULT_ERROR
#define RESULT_REASON	SMARTIO_LEND_A_RESULT_REASON

const struct family sio_links = {
	.name = NTB_MAP_FAMILY_NAME,
	.module = "ntb_map",
	.group = NTB_MAP_MCGRP_MONITOR,
	.version = NTB_MAP_FAMILY_VERSION,
	.get_cmd = NTB_MAP_CMD_LINK_GET,
	.change_cmd = NTB_MAP_CMD_LINK_CHANGE_NTF,
	.remove_cmd = NTB_MAP_CMD_LINK_DEL_NTF,
	.sort_attrs = { NTB_MAP_A_LINK_NTB, NTB_MAP_A_LINK_NODE },
};

const struct family sio_offers = {
	.name = SMARTIO_LEND_FAMILY_NAME,
	.module = "smartio_lender",
	.group = SMARTIO_LEND_MCGRP_MONITOR,
	.version = SMARTIO_LEND_FAMILY_VERSION,
	.get_cmd = SMARTIO_LEND_CMD_OFFER_GET,
	.change_cmd = SMARTIO_LEND_CMD_OFFER_CHANGE_NTF,
	.remove_cmd = SMARTIO_LEND_CMD_OFFER_DEL_NTF,
	.sort_attrs = { SMARTIO_LEND_A_OFFER_ADDRESS },
};

const struct family sio_devices = {
	.name = SMARTIO_BORROW_FAMILY_NAME,
	.module = "smartio_borrower",
	.group = SMARTIO_BORROW_MCGRP_MONITOR,
	.version = SMARTIO_BORROW_FAMILY_VERSION,
	.get_cmd = SMARTIO_BORROW_CMD_DEVICE_GET,
	.change_cmd = SMARTIO_BORROW_CMD_DEVICE_CHANGE_NTF,
	.remove_cmd = SMARTIO_BORROW_CMD_DEVICE_DEL_NTF,
	.sort_attrs = { SMARTIO_BORROW_A_DEVICE_NODE, SMARTIO_BORROW_A_DEVICE_ADDRESS },
};

/* One request and the answers so far. */
struct exchange {
	struct smartio_ctx *ctx;
	const struct family *family;
	struct nl_sock *sock;	/* The caller's, or NULL for a new one. */
	struct smartio_list *replies;
	uint32_t sequence;
	size_t replies_needed;
	bool acknowledged;
};

int sio_netlink_error(struct smartio_ctx *ctx, int nl_err)
{
	return sio_fail(ctx, nl_err == -NLE_NOMEM ? -ENOMEM : -EIO,
			"cannot talk to the kernel over netlink: %s", nl_geterror(nl_err));
}

int sio_connect(struct smartio_ctx *ctx, struct nl_sock **sock)
{
	struct nl_sock *new = nl_socket_alloc();
	int on = 1, err;

	if (!new)
		return sio_no_memory(ctx);
	err = genl_connect(new);
	if (err) {
		nl_socket_free(new);
		return sio_netlink_error(ctx, err);
	}
	nl_socket_enable_msg_peek(new);
	setsockopt(nl_socket_get_fd(new), SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on));
	setsockopt(nl_socket_get_fd(new), SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on));
	*sock = new;
	return 0;
}

int sio_not_loaded(struct smartio_ctx *ctx, const struct family *family)
{
	return sio_fail(ctx, -ENOPKG, "the %s module is not loaded; run modprobe %s",
			family->module, family->module);
}

int sio_family_id(struct smartio_ctx *ctx, struct nl_sock *sock, const struct family *family)
{
	int id = genl_ctrl_resolve(sock, family->name);

	if (id == -NLE_OBJ_NOTFOUND)
		return sio_not_loaded(ctx, family);
	return id < 0 ? sio_netlink_error(ctx, id) : id;
}

/* The family's number is filled in when the request is sent. */
struct nl_msg *sio_request(const struct family *family, uint8_t cmd)
{
	/* Room for the 256 functions of an ARI device, each with two driver names. */
	struct nl_msg *request = nlmsg_alloc_size(65536);

	if (request && !genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, 0, 0, 0, cmd,
				    family->version)) {
		nlmsg_free(request);
		return NULL;
	}
	return request;
}

/* These two leave out an empty string and a clear flag, and return false without room. */
bool sio_put_text(struct nl_msg *request, int attr, const char *text)
{
	return !*text || !nla_put_string(request, attr, text);
}

bool sio_put_flag(struct nl_msg *request, int attr, bool set)
{
	return !set || !nla_put_flag(request, attr);
}

static int refusal(struct smartio_ctx *ctx, int err, const char *text)
{
	if (text && *text)
		return sio_fail(ctx, err, "%s", text);
	return sio_fail(ctx, err, "the kernel refused: %s; see dmesg", strerror(-err));
}

/* An ACK and the end of a dump both start with an errno, and may end with text. */
static int take_status(struct exchange *exchange, struct nlmsghdr *message, int length)
{
	struct nlattr *text = NULL;
	int err;

	if (nlmsg_datalen(message) < length)
		return sio_netlink_error(exchange->ctx, -NLE_MSG_TRUNC);
	exchange->acknowledged = true;
	err = *(int *)nlmsg_data(message);
	if (err >= 0)
		return 0;
	if (message->nlmsg_flags & NLM_F_ACK_TLVS)
		text = nlmsg_find_attr(message, length, NLMSGERR_ATTR_MSG);
	return refusal(exchange->ctx, err, text ? nla_get_string(text) : NULL);
}

static int take_message(struct exchange *exchange, struct nlmsghdr *message)
{
	if (message->nlmsg_seq != exchange->sequence)
		return 0;
	if (message->nlmsg_type == NLMSG_ERROR)
		return take_status(exchange, message, sizeof(struct nlmsgerr));
	if (message->nlmsg_type == NLMSG_DONE)
		return take_status(exchange, message, sizeof(int));
	if (message->nlmsg_type < NLMSG_MIN_TYPE)
		return 0;
	if (!sio_list_add(exchange->replies, exchange->family, message))
		return sio_no_memory(exchange->ctx);
	return 0;
}

static int receive(struct exchange *exchange, struct nl_sock *sock)
{
	struct sockaddr_nl sender;
	unsigned char *buffer = NULL;
	int left = nl_recv(sock, &sender, &buffer, NULL);
	struct nlmsghdr *message = (struct nlmsghdr *)buffer;
	int err = 0;

	if (left < 0)
		return sio_netlink_error(exchange->ctx, left);
	for (; !err && nlmsg_ok(message, left); message = nlmsg_next(message, &left))
		if (!sender.nl_pid)
			err = take_message(exchange, message);
	free(buffer);
	return err;
}

/* libnl loses count of a socket's messages once we have read from it, so it gets a @fresh one. */
static int converse(struct exchange *exchange, struct nl_sock *fresh, struct nl_msg *request)
{
	struct nl_sock *sock = exchange->sock ? exchange->sock : fresh;
	int ret = sio_family_id(exchange->ctx, fresh, exchange->family);

	if (ret < 0)
		return ret;
	nlmsg_hdr(request)->nlmsg_type = ret;
	ret = nl_send_auto(sock, request);
	if (ret < 0)
		return sio_netlink_error(exchange->ctx, ret);
	exchange->sequence = nlmsg_hdr(request)->nlmsg_seq;

	/* A result is sent by a worker, so it can come before the ACK or long after. */
	do {
		ret = receive(exchange, sock);
	} while (!ret && (!exchange->acknowledged ||
			  exchange->replies->count < exchange->replies_needed));
	return ret;
}

/* Frees the request. On success the caller owns exchange->replies. */
static int transact(struct exchange *exchange, struct nl_msg *request)
{
	struct nl_sock *sock = NULL;
	int err;

	exchange->replies = calloc(1, sizeof(*exchange->replies));
	err = exchange->replies ? 0 : sio_no_memory(exchange->ctx);
	if (!err)
		err = sio_connect(exchange->ctx, &sock);
	if (!err)
		err = converse(exchange, sock, request);
	if (err)
		smartio_list_free(exchange->replies);
	nl_socket_free(sock);
	nlmsg_free(request);
	return err;
}

/* Asks a question without attributes. Unless it is a dump, there is at least one reply. */
int sio_query(struct smartio_ctx *ctx, const struct family *family, uint8_t cmd, int flags,
	      struct smartio_list **replies)
{
	struct exchange exchange = {
		.ctx = ctx,
		.family = family,
		.replies_needed = flags & NLM_F_DUMP ? 0 : 1,
	};
	struct nl_msg *request = sio_request(family, cmd);
	int err;

	if (!request)
		return sio_no_memory(ctx);
	nlmsg_hdr(request)->nlmsg_flags |= flags;
	err = transact(&exchange, request);
	if (!err)
		*replies = exchange.replies;
	return err;
}

/*
 * Sends a command, frees it, and waits for its result, which goes to @result if
 * that is not NULL. @complete is false if building the request failed.
 */
int sio_command(struct smartio_ctx *ctx, const struct family *family, struct nl_msg *request,
		bool complete, struct smartio_list **result)
{
	return sio_command_on(ctx, NULL, family, request, complete, result);
}

/* The same over the caller's socket, for what the kernel ties to that. */
int sio_command_on(struct smartio_ctx *ctx, struct nl_sock *sock, const struct family *family,
		   struct nl_msg *request, bool complete, struct smartio_list **result)
{
	struct exchange exchange = {
		.ctx = ctx, .family = family, .sock = sock, .replies_needed = 1
	};
	const struct record *reply;
	int err;

	ctx->reason = SMARTIO_REASON_NONE;
	if (!complete) {
		nlmsg_free(request);
		return sio_no_memory(ctx);
	}
	err = transact(&exchange, request);
	if (err)
		return err;

	reply = exchange.replies->records;
	err = -(int)sio_number(reply, RESULT_ERROR);
	if (err)
		refusal(ctx, err, sio_reason(reply, RESULT_REASON, &ctx->reason));
	if (result && !err)
		*result = exchange.replies;
	else
		smartio_list_free(exchange.replies);
	return err;
}

/* The same, for a command that can be done and leave a warning about @device. */
int sio_command_about(struct smartio_ctx *ctx, const char *device, const struct family *family,
		      struct nl_msg *request, bool complete)
{
	struct smartio_list *result;
	int err = sio_command(ctx, family, request, complete, &result);
	const char *warning;

	if (err)
		return err;
	warning = sio_reason(result->records, RESULT_REASON, NULL);
	if (warning)
		sio_warn(ctx, "%s: %s", device, warning);
	smartio_list_free(result);
	return 0;
}
