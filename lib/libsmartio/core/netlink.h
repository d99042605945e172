/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The library's side of the three generic netlink families. */
#ifndef SMARTIO_NETLINK_H
#define SMARTIO_NETLINK_H

#include <linux/ntb_map.h>
#include <linux/smartio_borrow.h>
#include <linux/smartio_lend.h>
#include <netlink/attr.h>
#include <netlink/genl/genl.h>
#include <netlink/msg.h>

#include "core/internal.h"

struct family {
	const char *name;
	const char *module;
	const char *group;
	uint8_t version;
	uint8_t get_cmd, change_cmd, remove_cmd;
	int sort_attrs[2];		/* Strings that order a list; 0 for none. */
};

extern const struct family sio_links, sio_offers, sio_devices;

/*
 * A link, an offer or a device is a copy of the kernel's message about it. The
 * public types are never defined: each is another name for a record.
 */
struct record {
	const struct family *family;
	struct nlmsghdr *message;
	bool own;			/* A device that stands for an offer; see own.c. */
	char words[MESSAGE_SIZE / 2];	/* Where sio_reason() puts its text. */
};

struct smartio_list {
	struct record *records;
	size_t count;
};

/* netlink.c */
int sio_connect(struct smartio_ctx *ctx, struct nl_sock **sock);
int sio_not_loaded(struct smartio_ctx *ctx, const struct family *family);
int sio_family_id(struct smartio_ctx *ctx, struct nl_sock *sock, const struct family *family);
int sio_netlink_error(struct smartio_ctx *ctx, int nl_err);
struct nl_msg *sio_request(const struct family *family, uint8_t cmd);
bool sio_put_text(struct nl_msg *request, int attr, const char *text);
bool sio_put_flag(struct nl_msg *request, int attr, bool set);
int sio_query(struct smartio_ctx *ctx, const struct family *family, uint8_t cmd, int flags,
	      struct smartio_list **replies);
int sio_command(struct smartio_ctx *ctx, const struct family *family, struct nl_msg *request,
		bool complete, struct smartio_list **result);
int sio_command_on(struct smartio_ctx *ctx, struct nl_sock *sock, const struct family *family,
		   struct nl_msg *request, bool complete, struct smartio_list **result);
int sio_command_about(struct smartio_ctx *ctx, const char *device, const struct family *family,
		      struct nl_msg *request, bool complete);

/* record.c */
bool sio_list_add(struct smartio_list *list, const struct family *family,
		  const struct nlmsghdr *message);
bool sio_record_init(struct record *record, const struct family *family,
		     const struct nlmsghdr *message);
const void *sio_record_as(const struct record *record, const struct family *family);
bool sio_has(const void *record, int attr);
uint64_t sio_number(const void *record, int attr);
uint32_t sio_nth_u32(const void *record, int attr, size_t index);
const void *sio_element(const void *record, int attr, size_t index, size_t size);
uint64_t sio_nth_number(const void *record, int attr, size_t index);
const char *sio_nth_string(const void *record, int attr, size_t index);
const char *sio_string(const void *record, int attr);
const char *sio_reason(const void *record, int attr, enum smartio_reason *reason);
const char *sio_name(const char * const *names, size_t count, unsigned int value);

#endif /* SMARTIO_NETLINK_H */
