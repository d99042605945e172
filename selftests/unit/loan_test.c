// SPDX-License-Identifier: GPL-2.0
/* Check what the modules assume of a loan's states, and print the steps between them. */
#include "unit.h"

#include <smartio/loan_state.h>

static const char * const names[] = {
	"opening", "probing", "active", "suspended", "returning", "lost", "settling", "gone",
};

static_assert(ARRAY_SIZE(names) == LOAN_GONE + 1);

int main(void)
{
	for (unsigned int from = 0; from <= LOAN_GONE; from++) {
		bool can_move = false;

		for (unsigned int to = 0; to <= LOAN_GONE; to++) {
			if (!smartio_loan_may_go(from, to))
				continue;
			/* The states are compared, and a loan that is ending never resumes. */
			EXPECT(to > from || (from == LOAN_SUSPENDED && to == LOAN_ACTIVE));
			/* A device is cleaned only after its drivers were told or cut off. */
			EXPECT(to != LOAN_SETTLING || from >= LOAN_RETURNING);
			EXPECT(to != LOAN_GONE || from == LOAN_SETTLING);
			printf("%s %s\n", names[from], names[to]);
			can_move = true;
		}
		EXPECT(can_move == (from != LOAN_GONE));
		/* A fence is never refused. */
		EXPECT(smartio_loan_may_go(from, LOAN_LOST) == (from < LOAN_LOST));
	}
	return 0;
}
