/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM smartio_borrower

#if !defined(BORROWER_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define BORROWER_TRACE_H

#include <linux/tracepoint.h>

#include "loan/loan.h"

/* The names are those of enum smartio_loan_state, in its order. */
TRACE_EVENT(smartio_loan_state,
	TP_PROTO(struct borrower_loan *loan),
	TP_ARGS(loan),
	TP_STRUCT__entry(
		__string(node, loan->core.name)
		__array(char, address, SMARTIO_ADDRESS_SIZE)
		__field(u64, loan)
		__field(u8, state)
	),
	TP_fast_assign(
		__assign_str(node);
		smartio_address_format(__entry->address, loan->terms.address);
		__entry->loan = loan->core.id;
		__entry->state = loan_state(loan);
	),
	TP_printk("device=%s/%s loan=%llu state=%s", __get_str(node), __entry->address,
		  __entry->loan,
		  __print_symbolic(__entry->state, { 0, "opening" }, { 1, "probing" },
				   { 2, "active" }, { 3, "suspended" }, { 4, "returning" },
				   { 5, "lost" }, { 6, "settling" }, { 7, "gone" }))
);

#endif /* BORROWER_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
