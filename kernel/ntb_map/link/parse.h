/* SPDX-License-Identifier: GPL-2.0 */
#ifndef NTB_MAP_PARSE_H
#define NTB_MAP_PARSE_H

#include <smartio/ntb_map.h>

int ntb_map_parse_hello(const struct wire_hello *hello, const char *own_name,
			char name[WIRE_NAME_SIZE], struct smartio_error *error);
bool ntb_map_range_is_valid(u64 window_offset, u64 size, u64 window_size);
int ntb_map_parse_reply(const struct wire_reply *reply, struct smartio_error *error);
void ntb_map_build_reply(struct wire_reply *reply, int err, struct smartio_error *error);

#endif /* NTB_MAP_PARSE_H */
