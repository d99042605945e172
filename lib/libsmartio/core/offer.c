// SPDX-License-Identifier: LGPL-2.1-or-later
/* A function that this node offers. */
#include <linux/smartio_rule.h>

#include "core/netlink.h"

const char *smartio_offer_state_name(enum smartio_offer_state state)
{
	static const char * const names[] = {
		[SMARTIO_OFFER_OFFERED] = "offered",
		[SMARTIO_OFFER_LENT] = "lent",
		[SMARTIO_OFFER_SHARED] = "shared",
		[SMARTIO_OFFER_RESERVED] = "reserved",
		[SMARTIO_OFFER_QUARANTINED] = "quarantined",
		[SMARTIO_OFFER_ERASING] = "erasing",
		[SMARTIO_OFFER_SUSPENDED] = "suspended",
	};

	return sio_name(names, ARRAY_SIZE(names), state);
}

const char *smartio_offer_get_reason(const struct smartio_offer *offer)
{
	return sio_reason(offer, SMARTIO_LEND_A_OFFER_REASON, NULL);
}

const char *smartio_offer_get_borrower(const struct smartio_offer *offer, size_t index)
{
	return sio_nth_string(offer, SMARTIO_LEND_A_OFFER_BORROWER, index);
}

const char *smartio_offer_get_allowed_node(const struct smartio_offer *offer, size_t index)
{
	return sio_nth_string(offer, SMARTIO_LEND_A_OFFER_TO, index);
}

const char *smartio_offer_get_suspended_borrower(const struct smartio_offer *offer, size_t index)
{
	return sio_nth_string(offer, SMARTIO_LEND_A_OFFER_SUSPENDED, index);
}

const char *smartio_offer_get_waiting_node(const struct smartio_offer *offer, size_t index)
{
	return sio_nth_string(offer, SMARTIO_LEND_A_OFFER_WAITER, index);
}

const char *smartio_offer_get_ntb(const struct smartio_offer *offer, size_t index)
{
	return sio_nth_string(offer, SMARTIO_LEND_A_OFFER_NTB, index);
}

uint32_t smartio_offer_get_queues(const struct smartio_offer *offer, size_t index)
{
	return sio_nth_u32(offer, SMARTIO_LEND_A_OFFER_QUEUES, index);
}

const char *smartio_offer_get_kept_out(const struct smartio_offer *offer, size_t index)
{
	return sio_nth_string(offer, SMARTIO_LEND_A_OFFER_KEPT_OUT, index);
}

const char *smartio_offer_get_namespace_rule(const struct smartio_offer *offer, size_t index,
					     uint32_t *nsid)
{
	const struct smartio_namespace_rule *rule =
		sio_element(offer, SMARTIO_LEND_A_OFFER_NAMESPACES, index, sizeof(*rule));

	*nsid = rule ? rule->nsid : 0;
	return rule ? rule->node : NULL;
}

uint64_t smartio_offer_get_bar_size(const struct smartio_offer *offer, unsigned int bar)
{
	return sio_nth_number(offer, SMARTIO_LEND_A_OFFER_BAR_SIZES, bar);
}

bool sio_is_lent(const struct smartio_offer *offer)
{
	return smartio_offer_get_state(offer) == SMARTIO_OFFER_LENT ||
	       smartio_offer_get_state(offer) == SMARTIO_OFFER_SUSPENDED;
}

#define GETTER(value_t, name, read, attr) \
	value_t name(const struct smartio_offer *offer) \
	{ \
		return read(offer, SMARTIO_LEND_A_OFFER_##attr); \
	}

/* The public values of a state are the kernel's. */
GETTER(enum smartio_offer_state, smartio_offer_get_state, sio_number, STATE)
GETTER(const char *, smartio_offer_get_address, sio_string, ADDRESS)
GETTER(uint32_t, smartio_offer_get_vendor_id, sio_number, VENDOR_ID)
GETTER(uint32_t, smartio_offer_get_device_id, sio_number, DEVICE_ID)
GETTER(uint32_t, smartio_offer_get_class, sio_number, CLASS)
GETTER(uint32_t, smartio_offer_get_group, sio_number, GROUP)
GETTER(const char *, smartio_offer_get_former_driver, sio_string, FORMER_DRIVER)
GETTER(bool, smartio_offer_get_vendor_config, sio_has, VENDOR_CONFIG)
GETTER(bool, smartio_offer_get_erase, sio_has, ERASE)
GETTER(bool, smartio_offer_get_direct_path, sio_has, DIRECT_PATH)
GETTER(bool, smartio_offer_get_shared, sio_has, SHARE)
GETTER(uint64_t, smartio_offer_get_since, sio_number, SINCE)
GETTER(const char *, sio_offer_former_override, sio_string, FORMER_OVERRIDE)
GETTER(const char *, smartio_offer_get_serial, sio_string, SERIAL)
GETTER(const char *, smartio_offer_get_reserved_for, sio_string, RESERVED_FOR)
GETTER(uint64_t, smartio_offer_get_capacity, sio_number, CAPACITY)
GETTER(bool, smartio_offer_get_draining, sio_has, DRAINING)
GETTER(uint32_t, smartio_offer_get_waiting, sio_number, WAITING)
GETTER(uint64_t, smartio_offer_get_suspensions, sio_number, SUSPENSIONS)
GETTER(uint64_t, smartio_offer_get_loans, sio_number, LOANS)
GETTER(uint64_t, smartio_offer_get_resets, sio_number, RESETS)
GETTER(uint64_t, smartio_offer_get_config_reads, sio_number, CONFIG_READS)
GETTER(uint64_t, smartio_offer_get_config_writes, sio_number, CONFIG_WRITES)
GETTER(uint64_t, smartio_offer_get_relayed_interrupts, sio_number, RELAYED_INTERRUPTS)
GETTER(uint32_t, smartio_offer_get_reconnect_timeout, sio_number, RECONNECT_TIMEOUT)
