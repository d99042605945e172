/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM smartio_lender

#if !defined(LENDER_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define LENDER_TRACE_H

#include <linux/tracepoint.h>

#include "offer/offer.h"

TRACE_EVENT(smartio_offer_state,
	TP_PROTO(struct pci_dev *pdev, const char *state, const char *holder),
	TP_ARGS(pdev, state, holder),
	TP_STRUCT__entry(
		__string(device, pci_name(pdev))
		__string(state, state)
		__string(holder, holder)
	),
	TP_fast_assign(
		__assign_str(device);
		__assign_str(state);
		__assign_str(holder);
	),
	TP_printk("device=%s state=%s holder=%s", __get_str(device), __get_str(state),
		  __get_str(holder))
);

TRACE_EVENT(smartio_config_access,
	TP_PROTO(struct pci_dev *pdev, bool write, u16 offset, u8 size, u32 value),
	TP_ARGS(pdev, write, offset, size, value),
	TP_STRUCT__entry(
		__string(device, pci_name(pdev))
		__field(u32, value)
		__field(u16, offset)
		__field(u8, size)
		__field(bool, write)
	),
	TP_fast_assign(
		__assign_str(device);
		__entry->value = value;
		__entry->offset = offset;
		__entry->size = size;
		__entry->write = write;
	),
	TP_printk("device=%s %s offset=%#x size=%u value=%#x", __get_str(device),
		  __entry->write ? "write" : "read", __entry->offset, __entry->size, __entry->value)
);

#endif /* LENDER_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
