/* SPDX-License-Identifier: GPL-2.0 */
/* Filling in a struct smartio_error where a failure is seen. smartio_reasons.h has the names. */
#ifndef SMARTIO_ERROR_H
#define SMARTIO_ERROR_H

#include <smartio/text.h>
#include <uapi/linux/smartio_error.h>

/* A command's result when it is done, but the operator should know something. */
#define SMARTIO_WARNED	1

/* One array each, so that the compiler checks the values. */
#define SMARTIO_REASON(name, cause) smartio_cause_##name[] = cause,
static const char __maybe_unused
#include <uapi/linux/smartio_reasons.h>
	smartio_causes_end;
#undef SMARTIO_REASON

static inline enum smartio_reason smartio_reason(const struct smartio_error *error)
{
	return le16_to_cpu(error->reasons[0]);
}

/* An error without values. It lasts until the end of the enclosing block. */
#define smartio_error_of(reason) \
	(&(struct smartio_error) { .reasons[0] = cpu_to_le16(reason) })

static noinline __maybe_unused __printf(4, 5) void
__smartio_fail(struct smartio_error *error, bool wrap, u16 reason, const char *cause, ...)
{
	struct smartio_error new = { .reasons[0] = cpu_to_le16(reason) };
	char *at = new.values, *end = at + sizeof(new.values) - 1;
	va_list args;

	va_start(args, cause);
	while (at < end && (cause = strchr(cause, '%'))) {
		if (*++cause == 's')
			at += scnprintf(at, end - at, "%s", va_arg(args, const char *));
		else if (*cause != '#')
			at += scnprintf(at, end - at, "%d", va_arg(args, int));
		else if (cause[1] == 'l')
			at += scnprintf(at, end - at, "%#llx", va_arg(args, u64));
		else
			at += scnprintf(at, end - at, "%#x", va_arg(args, u32));
		at++;
	}
	va_end(args);

	if (wrap) {
		memcpy(new.reasons + 1, error->reasons, sizeof(new.reasons) - sizeof(*new.reasons));
		memcpy(at, error->values, end - at);
	}
	*error = new;
}

/* Make @error match a result: empty for zero, and not empty after a bare errno. */
static inline struct smartio_error *smartio_explain(struct smartio_error *error, int err)
{
	if (!err)
		*error = (struct smartio_error){};
	else if (!smartio_reason(error) && err == -ENOMEM)
		*error = *smartio_error_of(SMARTIO_REASON_OUT_OF_MEMORY);
	else if (!smartio_reason(error) && err < 0)
		__smartio_fail(error, false, SMARTIO_REASON_FAILED, smartio_cause_FAILED, -err);
	return error;
}

/* These evaluate to @err. The first sets a reason, and the second puts one in front. */
#define smartio_fail(error, err, name, ...) \
	(__smartio_fail(error, false, SMARTIO_REASON_##name, smartio_cause_##name, ##__VA_ARGS__), \
	 (err))
#define smartio_wrap(error, err, name, ...) \
	(__smartio_fail(smartio_explain(error, err), true, SMARTIO_REASON_##name, \
			smartio_cause_##name, ##__VA_ARGS__), (err))

/* Copy a peer's error. Its values end up on terminals, so only printable ASCII is left. */
static inline void smartio_error_take(struct smartio_error *to, const struct smartio_error *from)
{
	char *c;

	*to = *from;
	to->values[sizeof(to->values) - 1] = '\0';
	for (c = to->values; c < to->values + sizeof(to->values); c++)
		if (*c && (*c < ' ' || *c > '~'))
			*c = '?';
}

/* For the log. ntb_map has these. */
struct smartio_words {
	char text[256];
};

const char *smartio_cause(enum smartio_reason reason);
struct smartio_words smartio_words(const struct smartio_error *error);

/* A string that lasts until the end of the statement. */
#define smartio_why(error, err)	(smartio_words(smartio_explain(error, err)).text)

#endif /* SMARTIO_ERROR_H */
