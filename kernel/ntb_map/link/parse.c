// SPDX-License-Identifier: GPL-2.0
/* The meaning of the link's own messages, apart from any state. */
#include <linux/align.h>
#include <linux/errno.h>
#include <linux/minmax.h>

#include "link/parse.h"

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
	[WIRE_IS_SUSPENDED]	= -ENOLINK,
};

/* Give the peer's name, unless the two nodes cannot work together. */
int ntb_map_parse_hello(const struct wire_hello *hello, const char *own_name,
			char name[WIRE_NAME_SIZE], struct smartio_error *error)
{
	char *c;

	smartio_copy_text(name, WIRE_NAME_SIZE, hello->name, sizeof(hello->name));
	if (!name[0])
		return smartio_fail(error, -EINVAL, NAMELESS);

	/* These separate names on command lines. */
	for (c = name; *c; c++)
		if (*c == '/' || *c == ',' || *c == ' ')
			*c = '_';

	if (hello->version[1] != WIRE_VERSION)
		return smartio_fail(error, -EPROTONOSUPPORT, VERSIONS_DIFFER, name,
				    hello->version[1], own_name, WIRE_VERSION);

	if (hello->page_order > ilog2(WIRE_GRANULE / WIRE_PAGE_SIZE))
		return smartio_fail(error, -EOPNOTSUPP, PAGES_TOO_LARGE, name,
				    WIRE_GRANULE / SZ_1K);

	/* NODE/ADDRESS could not tell the two apart. */
	return strcmp(name, own_name) ? 0 : smartio_fail(error, -EEXIST, SAME_NAME, own_name);
}

/* Whether the range lies in the window, and clear of the control area. */
bool ntb_map_range_is_valid(u64 window_offset, u64 size, u64 window_size)
{
	return size && IS_ALIGNED(window_offset | size, WIRE_PAGE_SIZE) &&
	       window_offset >= SMARTIO_CONTROL_SIZE && window_offset < window_size &&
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
