/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ntb_map

#if !defined(NTB_MAP_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define NTB_MAP_TRACE_H

#include <linux/tracepoint.h>

#include "link/link.h"

/* Numbers, since the tools that read this cannot see an enum. */
#define show_message(service, type) __print_symbolic((service) << 8 | (type), \
	{ 0x001, "HELLO" }, { 0x002, "REFUSE" }, { 0x003, "READY" }, { 0x004, "IMPORT" }, \
	{ 0x005, "RELEASE" }, { 0x006, "REPLY" }, { 0x007, "PING" }, { 0x008, "BLANK" }, \
	{ 0x101, "QUERY" }, { 0x102, "BORROW" }, { 0x103, "MAP" }, { 0x104, "INTX" }, \
	{ 0x105, "RETURN" }, { 0x106, "TIMEOUT" }, { 0x107, "UNMAP" }, \
	{ 0x108, "VECTOR_ADD" }, { 0x109, "VECTOR_DEL" }, { 0x10a, "ROUTE" }, \
	{ 0x10b, "UNROUTE" }, { 0x10c, "PROBE" }, { 0x10d, "EXPORT" }, { 0x10e, "UNEXPORT" }, \
	{ 0x10f, "EXPORTED" }, { 0x110, "REVOKED" }, { 0x111, "DROPPED" }, \
	{ 0x112, "PLACE" }, { 0x113, "PERSIST" }, { 0x114, "SUSPEND" }, { 0x115, "RESUME" }, \
	{ 0x201, "OFFER" }, { 0x202, "WITHDRAW" }, { 0x203, "GRANT" }, { 0x204, "FUNCTION" }, \
	{ 0x205, "CONFIG" }, { 0x206, "HOLE" }, { 0x207, "FENCED" }, { 0x208, "SETTLED" }, \
	{ 0x209, "ERROR" }, { 0x20a, "MESSAGE" }, { 0x20b, "RECALL" }, { 0x20c, "SUSPENDED" }, \
	{ 0x301, "JOIN" }, { 0x302, "QUEUE" }, { 0x303, "START" }, { 0x304, "STOP" }, \
	{ 0x305, "LEAVE" }, { 0x306, "WELCOME" }, { 0x307, "NAMESPACE" }, { 0x308, "STARTED" }, \
	{ 0x309, "PAUSE" }, { 0x30a, "STOPPED" }, { 0x30b, "ENDED" }, { 0x30c, "REVIEW" }, \
	{ 0x30d, "LOCK" }, { 0x30e, "REVIEWED" }, { 0x30f, "REJOIN" }, { 0x310, "RESTATED" })

DECLARE_EVENT_CLASS(ntb_map_message,
	TP_PROTO(struct ntb_map_link *link, const struct wire_message *message),
	TP_ARGS(link, message),
	TP_STRUCT__entry(
		__string(ntb, pci_name(link->pdev))
		__field(u32, sequence)
		__field(u32, tag)
		__field(u8, service)
		__field(u8, type)
		__array(u8, body, 32)
	),
	TP_fast_assign(
		__assign_str(ntb);
		__entry->sequence = le32_to_cpu(message->sequence);
		__entry->tag = le32_to_cpu(message->tag);
		__entry->service = message->service;
		__entry->type = message->type;
		memcpy(__entry->body, message->body, sizeof(__entry->body));
	),
	TP_printk("ntb=%s %s sequence=%u tag=%u body=%s", __get_str(ntb),
		  show_message(__entry->service, __entry->type), __entry->sequence, __entry->tag,
		  __print_hex_str(__entry->body, 32))
);

DEFINE_EVENT(ntb_map_message, ntb_map_send,
	TP_PROTO(struct ntb_map_link *link, const struct wire_message *message),
	TP_ARGS(link, message)
);

DEFINE_EVENT(ntb_map_message, ntb_map_receive,
	TP_PROTO(struct ntb_map_link *link, const struct wire_message *message),
	TP_ARGS(link, message)
);

TRACE_EVENT(ntb_map_link_state,
	TP_PROTO(struct ntb_map_link *link),
	TP_ARGS(link),
	TP_STRUCT__entry(
		__string(ntb, pci_name(link->pdev))
		__string(node, ntb_map_link_name(link))
		__array(char, reason, sizeof(struct smartio_words))
		__field(u8, state)
	),
	TP_fast_assign(
		__assign_str(ntb);
		__assign_str(node);
		strscpy(__entry->reason, smartio_words(&link->reason).text);
		__entry->state = link->state;
	),
	TP_printk("ntb=%s node=%s state=%s reason=%s", __get_str(ntb), __get_str(node),
		  __print_symbolic(__entry->state, { 0, "down" }, { 1, "connecting" },
				   { 2, "up" }, { 3, "refused" }),
		  __entry->reason)
);

#endif /* NTB_MAP_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
