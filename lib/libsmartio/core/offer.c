// SPDX-License-Identifier: LGPL-2.1-or-later
/* A function that this node offers. */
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
	};

	return sio_name(names, ARRAY_SIZE(names), state);
}

/* The public values are the kernel's. */
enum smartio_offer_state smartio_offer_get_state(const struct smartio_offer *offer)
{
	return sio_number(offer, SMARTIO_LEND_A_OFFER_STATE);
}

const char *smartio_offer_get_address(const struct smartio_offer *offer)
{
	return sio_string(offer, SMARTIO_LEND_A_OFFER_ADDRESS);
}

uint32_t smartio_offer_get_vendor_id(const struct smartio_offer *offer)
{
	return sio_number(offer, SMARTIO_LEND_A_OFFER_VENDOR_ID);
}

uint32_t smartio_offer_get_device_id(const struct smartio_offer *offer)
{
	return sio_number(offer, SMARTIO_LEND_A_OFFER_DEVICE_ID);
}

uint32_t smartio_offer_get_class(const struct smartio_offer *offer)
{
	return sio_number(offer, SMARTIO_LEND_A_OFFER_CLASS);
}

uint32_t smartio_offer_get_group(const struct smartio_offer *offer)
{
	return sio_number(offer, SMARTIO_LEND_A_OFFER_GROUP);
}

const char *smartio_offer_get_former_driver(const struct smartio_offer *offer)
{
	return sio_string(offer, SMARTIO_LEND_A_OFFER_FORMER_DRIVER);
}

bool smartio_offer_get_vendor_config(const struct smartio_offer *offer)
{
	return sio_has(offer, SMARTIO_LEND_A_OFFER_VENDOR_CONFIG);
}

bool smartio_offer_get_erase(const struct smartio_offer *offer)
{
	return sio_has(offer, SMARTIO_LEND_A_OFFER_ERASE);
}

bool smartio_offer_get_direct_path(const struct smartio_offer *offer)
{
	return sio_has(offer, SMARTIO_LEND_A_OFFER_DIRECT_PATH);
}

bool smartio_offer_get_shared(const struct smartio_offer *offer)
{
	return sio_has(offer, SMARTIO_LEND_A_OFFER_SHARE);
}

const char *smartio_offer_get_reason(const struct smartio_offer *offer)
{
	return sio_reason(offer, SMARTIO_LEND_A_OFFER_REASON, NULL);
}

uint64_t smartio_offer_get_since(const struct smartio_offer *offer)
{
	return sio_number(offer, SMARTIO_LEND_A_OFFER_SINCE);
}

const char *smartio_offer_get_borrower(const struct smartio_offer *offer, size_t index)
{
	return sio_nth_string(offer, SMARTIO_LEND_A_OFFER_BORROWER, index);
}

const char *smartio_offer_get_allowed_node(const struct smartio_offer *offer, size_t index)
{
	return sio_nth_string(offer, SMARTIO_LEND_A_OFFER_TO, index);
}

const char *sio_offer_former_override(const struct smartio_offer *offer)
{
	return sio_string(offer, SMARTIO_LEND_A_OFFER_FORMER_OVERRIDE);
}

const char *smartio_offer_get_serial(const struct smartio_offer *offer)
{
	return sio_string(offer, SMARTIO_LEND_A_OFFER_SERIAL);
}

const char *smartio_offer_get_reserved_for(const struct smartio_offer *offer)
{
	return sio_string(offer, SMARTIO_LEND_A_OFFER_RESERVED_FOR);
}

uint64_t smartio_offer_get_loans(const struct smartio_offer *offer)
{
	return sio_number(offer, SMARTIO_LEND_A_OFFER_LOANS);
}

uint64_t smartio_offer_get_resets(const struct smartio_offer *offer)
{
	return sio_number(offer, SMARTIO_LEND_A_OFFER_RESETS);
}

uint64_t smartio_offer_get_config_reads(const struct smartio_offer *offer)
{
	return sio_number(offer, SMARTIO_LEND_A_OFFER_CONFIG_READS);
}

uint64_t smartio_offer_get_config_writes(const struct smartio_offer *offer)
{
	return sio_number(offer, SMARTIO_LEND_A_OFFER_CONFIG_WRITES);
}

uint64_t smartio_offer_get_relayed_interrupts(const struct smartio_offer *offer)
{
	return sio_number(offer, SMARTIO_LEND_A_OFFER_RELAYED_INTERRUPTS);
}
