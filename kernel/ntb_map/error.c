// SPDX-License-Identifier: GPL-2.0
/* Errors in words, for the kernel's log. A peer may have sent them. */
#include <linux/export.h>
#include <smartio/error.h>

const char *smartio_cause(enum smartio_reason reason)
{
	static const char * const causes[] = {
#define SMARTIO_REASON(name, cause) \
	[SMARTIO_REASON_##name] = cause,
#include <uapi/linux/smartio_reasons.h>
	};

	return causes[reason < SMARTIO_REASON_COUNT ? reason : SMARTIO_REASON_NONE];
}
EXPORT_SYMBOL_NS_GPL(smartio_cause, SMARTIO_NS);

struct smartio_words smartio_words(const struct smartio_error *error)
{
	const char *value = error->values, *last = value + sizeof(error->values) - 1, *cause;
	struct smartio_words words = {};
	size_t at = 0;
	int i, plain;

	for (i = 0; i < SMARTIO_ERROR_DEPTH && error->reasons[i]; i++) {
		at += scnprintf(words.text + at, sizeof(words.text) - at, "%s", i ? ": " : "");
		for (cause = smartio_cause(le16_to_cpu(error->reasons[i])); *cause;) {
			plain = strcspn(cause, "%");
			at += scnprintf(words.text + at, sizeof(words.text) - at, "%.*s%s", plain,
					cause, cause[plain] ? value : "");
			if (!cause[plain])
				break;
			cause += plain + strcspn(cause + plain, "sdux") + 1;
			value = min(value + strlen(value) + 1, last);
		}
	}
	return words;
}
EXPORT_SYMBOL_NS_GPL(smartio_words, SMARTIO_NS);
