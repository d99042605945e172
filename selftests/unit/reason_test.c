// SPDX-License-Identifier: GPL-2.0
/* A reason's way from where the kernel sees a failure to what the library says of it. */
#include "unit.h"

#include <core/reason.h>
#include <smartio/error.h>

static char text[1024];

static bool reads(const struct smartio_error *error, const char *start)
{
	sio_word_error(error, text, sizeof(text));
	puts(text);
	return !strncmp(text, start, strlen(start));
}

/* The library says what the log does, and a remedy uses only values that there are. */
static void every_reason(void)
{
	for (unsigned int reason = 1; reason < SMARTIO_REASON_COUNT; reason++) {
		struct smartio_error error = { { htole16(reason) }, "a\0b\0c\0d\0e\0f" };

		EXPECT(reads(&error, smartio_words(&error).text));
		EXPECT(!strpbrk(text, "%$"));
		EXPECT(!strstr(smartio_cause(reason), "--"));
	}
}

static void values_stay_text(void)
{
	struct smartio_error error = {};

	EXPECT(smartio_fail(&error, -EBUSY, LENT, "%s$1%n") == -EBUSY);
	EXPECT(reads(&error, "it is already borrowed by %s$1%n"));
}

static void chain(void)
{
	struct smartio_error error = {};
	int err = smartio_fail(&error, -ENOSPC, BEYOND_WINDOW, 1ULL << 40, "far", "4 GiB");

	EXPECT(smartio_wrap(&error, err, FOR_BAR, 2) == -ENOSPC);
	EXPECT(reads(&error, "BAR 2 does not fit: it lies at 0x10000000000, and far has no IOMMU"));
	EXPECT(strstr(text, "of 4 GiB"));
	EXPECT(sio_word_error(&error, text, sizeof(text)) == SMARTIO_REASON_BEYOND_WINDOW);
}

static void bare_errnos(void)
{
	struct smartio_error error = {};

	EXPECT(reads(smartio_explain(&error, -ENOMEM), "out of memory"));
	EXPECT(!smartio_reason(smartio_explain(&error, 0)));
	EXPECT(reads(smartio_explain(&error, -EIO), "error 5"));
	EXPECT(reads(smartio_error_of(SMARTIO_REASON_COUNT), "reason ") && strstr(text, "upgrade"));
}

int main(void)
{
	every_reason();
	values_stay_text();
	chain();
	bare_errnos();
	return 0;
}
