/* SPDX-License-Identifier: GPL-2.0 */
/* Links, offers and devices as JSON objects. Scripts rely on these keys. */
#ifndef DESCRIBE_H
#define DESCRIBE_H

#include "common/cli.h"
#include "common/output.h"

void describe_append(struct json_object *array, struct json_object *value);
void describe_text(struct json_object *object, const char *key, const char *text);
void describe_number(struct json_object *object, const char *key, uint64_t number);
void describe_link(struct json_object *object, const struct smartio_link *link);
void describe_offer(struct json_object *object, struct smartio_ctx *ctx,
		    const struct smartio_offer *offer);
void describe_device(struct json_object *object, struct smartio_ctx *ctx,
		     const struct smartio_device *device);

typedef int describe_fetch(struct smartio_ctx *ctx, struct smartio_list **list);

/* Fetches a list as an array, which the caller puts. Returns 0 or the library's error. */
int describe_rows(struct smartio_ctx *ctx, describe_fetch *fetch, struct json_object **rows);

/* Fetches a list and prints it as a table or as JSON. Returns the exit status. */
int describe_optional(struct smartio_ctx *ctx, describe_fetch *fetch, struct json_object **rows);
int describe_links(const struct cli_call *call, const struct column *columns, bool json);
int describe_list(const struct cli_call *call, describe_fetch *fetch, const struct column *columns,
		  bool json);

#endif /* DESCRIBE_H */
