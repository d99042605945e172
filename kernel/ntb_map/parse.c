// SPDX-License-Identifier: GPL-2.0
/* The meaning of the link's own messages, apart from any state. */
#include <linux/align.h>
#include <linux/errno.h>
#include <linux/minmax.h>

#include "parse.h"

static const int status_errno[WIRE_STATUS_COUNT] = {
	[WIRE_OK]		= 0,
	[WIRE_FAILED]		= -EIO,
	[WIRE_UNSUPPORTED]	= -EOPNOTSUPP,
	[WIRE_NOT_FOUND]	= -ENODEV,
	[WIRE_BUSY]		= -EBUSY,
	[WIRE_NO_SPACE]		= -ENOSPC,
	[WIRE_NO_MEMORY]	= -ENOMEM,
	[WIRE_INVALID]		= -EINVAL,
	[WIRE_NO_SERVICE]	= -ENOPROTOOPT,
	[WIRE_TRY_AGAIN]	= -EAGAIN,
};

/* Fill in what the peer says of itself, and return the version to speak. */
int ntb_map_parse_hello(const struct wire_hello *hello, const char *own_name,
			struct ntb_map_peer *peer, struct smartio_error *error)
{
	int version = min_t(int, hello->version_max, WIRE_VERSION_MAX);
	char *c;

	smartio_copy_text(peer->name, sizeof(peer->name), hello->name,
			  sizeof(hello->name));
	if (!peer->name[0])
		return smartio_fail(error, -EINVAL, NAMELESS);

	/* These separate names on command lines. */
	for (c = peer->name; *c; c++)
		if (*c == '/' || *c == ',' || *c == ' ')
			*c = '_';

	/* Both nodes show this text. */
	if (version < max_t(int, hello->version_min, WIRE_VERSION_MIN))
		return smartio_fail(error, -EPROTONOSUPPORT, VERSIONS_DIFFER, peer->name,
				    hello->version_max, own_name, WIRE_VERSION_MAX);

	/* NODE/ADDRESS could not tell the two apart. */
	if (!strcmp(peer->name, own_name))
		return smartio_fail(error, -EEXIST, SAME_NAME, own_name);

	peer->boot_id = le64_to_cpu(hello->boot_id);
	peer->features = le64_to_cpu(hello->features) & WIRE_FEATURES;
	return version;
}

/* Whether the range lies in the window, and clear of the control area. */
bool ntb_map_range_is_valid(u64 window_offset, u64 size, u64 window_size)
{
	return size && IS_ALIGNED(window_offset | size, WIRE_PAGE_SIZE) &&
	       window_offset >= WIRE_CONTROL_SIZE && window_offset < window_size &&
	       size <= window_size - window_offset;
}

int ntb_map_parse_reply(const struct wire_reply *reply, struct smartio_error *error)
{
	u32 status = le32_to_cpu(reply->status);

	smartio_error_take(error, &reply->error);
	return status_errno[status < WIRE_STATUS_COUNT ? status : WIRE_FAILED];
}

void ntb_map_build_reply(struct wire_reply *reply, int err, struct smartio_error *error)
{
	u32 status = WIRE_FAILED, i;

	for (i = 0; i < WIRE_STATUS_COUNT; i++)
		if (status_errno[i] == err)
			status = i;

	reply->status = cpu_to_le32(status);
	reply->error = *smartio_explain(error, err);
}
