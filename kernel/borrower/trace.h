/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM smartio_borrower

#if !defined(BORROWER_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define BORROWER_TRACE_H

#include <linux/tracepoint.h>

#include "borrower.h"

/* The names are those of enum loan_flag, in its order. */
TRACE_EVENT(smartio_loan_state,
	TP_PROTO(struct loan *loan, enum loan_flag flag),
	TP_ARGS(loan, flag),
	TP_STRUCT__entry(
		__string(node, loan->peer->name)
		__array(char, address, SMARTIO_ADDRESS_SIZE)
		__field(u64, loan)
		__field(u8, flag)
	),
	TP_fast_assign(
		__assign_str(node);
		smartio_address_format(__entry->address, loan->terms.address);
		__entry->loan = loan->id;
		__entry->flag = flag;
	),
	TP_printk("device=%s/%s loan=%llu state=%s", __get_str(node), __entry->address,
		  __entry->loan,
		  __print_symbolic(__entry->flag, { 0, "requested" }, { 1, "described" },
				   { 2, "granted" }, { 3, "visible" }, { 4, "set-up" },
				   { 5, "recalled" }, { 6, "ending" }, { 7, "cut-off" },
				   { 8, "lender-fenced" }, { 9, "shadow-gone" },
				   { 10, "lender-settled" }, { 11, "finished" }))
);

#endif /* BORROWER_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
