#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Lending over Switchtec NTBs, whose tables have room for one device's requester ID.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"

NTB=$(link_of "$LENDER" "$BORROWER_NAME" .ntb)
BLOCK=$((0x14000 + 0x2000 * (0x$(peek "$LENDER" "$NTB" 0 0x10000) >> 8 & 0xff)))
ENTRY=$((BLOCK + 0x408))

# The ID in the entry that the driver leaves free, or "none".
entry()
{
	local value

	value=0x$(peek "$LENDER" "$NTB" 0 "$ENTRY")
	if ((value & 1)); then printf '%04x\n' $((value >> 16)); else echo none; fi
}

entry_is()
{
	[[ $(entry) == "$1" ]]
}

status_is()
{
	(((0x$(peek "$LENDER" "$NTB" 0 "$BLOCK") & 0xffff) == $1))
}

# set_entry VALUE: behind the modules' backs.
set_entry()
{
	peek "$LENDER" "$NTB" 0 $((BLOCK + 4))=1
	wait_for 10 status_is 2
	peek "$LENDER" "$NTB" 0 "$ENTRY=$1" $((BLOCK + 4))=2
	wait_for 10 status_is 1
}

io_and_link_loss()
{
	assert_eq "$(on "$LENDER" cat /sys/module/ntb_hw_switchtec/parameters/max_mw_size)" 2097152
	entry_is none
	survives cut "" under_io
	entry_is 0100
	start_io "$BORROWER" "$DISK"
	stop_io "$BORROWER"
	(($(interrupts "$BORROWER" "$SHADOW.*q1\$") > 0))
	on "$BORROWER" smartio-borrow return "$REMOTE"
	entry_is none
}

entry_comes_back()
{
	borrow_drive
	start_io "$BORROWER" "$DISK"
	blip
	io_goes_on "$BORROWER" "$DISK"
	stop_io "$BORROWER"
	entry_is 0100
}

one_entry()
{
	local address

	provokes unanswered-reads
	address=$(find_device "$EDU")
	load_edu "$BORROWER"
	take "$address"
	edu "$BORROWER" "$SHADOW" copies
	entry_is 0200

	lend "$DEVICE"
	refused 1 "all 3 requester IDs of $LENDER_NAME's NTB $NTB are taken; return a device" \
		"$BORROWER" "smartio-borrow $REMOTE"

	set_entry 0
	not edu "$BORROWER" "$SHADOW" copies
	set_entry 0x02000001
	edu "$BORROWER" "$SHADOW" copies

	on "$BORROWER" smartio-borrow return "$SHADOW"
	borrow_again
	entry_is 0100
}

all_main
scenario "verified I/O, a pulled cable, and I/O again" io_and_link_loss
scenario "a loan that waits gets its entry again" entry_comes_back
scenario "DMA fails without its entry, and a full table is reported" one_entry
finish
