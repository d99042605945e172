/* SPDX-License-Identifier: GPL-2.0 */
/* The states of a loan, at either end. Documentation/internals/loans.rst has the diagram. */
#ifndef SMARTIO_LOAN_STATE_H
#define SMARTIO_LOAN_STATE_H

#include <linux/bits.h>
#include <linux/types.h>

/* Apart from resuming, a loan only moves down this list, so states can be compared. */
enum smartio_loan_state {
	LOAN_OPENING,
	LOAN_PROBING,		/* the shadows exist, and drivers are being bound */
	LOAN_ACTIVE,
	LOAN_SUSPENDED,		/* it is fenced, and both ends keep what it needs to resume */
	LOAN_RETURNING,		/* the drivers are letting go of a device that still works */
	LOAN_LOST,		/* it is fenced, and the drivers have yet to let go */
	LOAN_SETTLING,		/* this end is done with it; the device is being cleaned */
	LOAN_GONE,
};

static inline bool smartio_loan_may_go(enum smartio_loan_state from, enum smartio_loan_state to)
{
	const unsigned int ending = BIT(LOAN_RETURNING) | BIT(LOAN_LOST);
	const unsigned int next[] = {
		[LOAN_OPENING]	 = BIT(LOAN_PROBING) | BIT(LOAN_ACTIVE) | ending,
		[LOAN_PROBING]	 = BIT(LOAN_ACTIVE) | ending,
		[LOAN_ACTIVE]	 = BIT(LOAN_SUSPENDED) | ending,
		[LOAN_SUSPENDED] = BIT(LOAN_ACTIVE) | BIT(LOAN_LOST),
		[LOAN_RETURNING] = BIT(LOAN_LOST) | BIT(LOAN_SETTLING),
		[LOAN_LOST]	 = BIT(LOAN_SETTLING),
		[LOAN_SETTLING]	 = BIT(LOAN_GONE),
		[LOAN_GONE]	 = 0,
	};

	return next[from] & BIT(to);
}

#endif /* SMARTIO_LOAN_STATE_H */
