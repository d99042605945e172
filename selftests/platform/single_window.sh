#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# An NTB that has no window for interrupts.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"
# shellcheck source=selftests/lib/findings.sh
. "$(dirname "$0")/../lib/findings.sh"

relayed_unasked()
{
	borrow_drive
	round_trip "$BORROWER" "$DISK"
	assert_eq "$(loan '[.interrupts, .relayed_interrupts > 0]')" '["relayed",true]'
}

direct_is_refused()
{
	lend "$DEVICE"
	refused 1 "no second window .*; borrow without --interrupts direct" "$BORROWER" \
		"smartio-borrow $REMOTE --interrupts direct"
}

shared_through_a_cut()
{
	local vectors="grep -c snvme-relay /proc/interrupts || :"

	share
	enlist "$BORROWER"
	load "$BORROWER"
	assert_eq "$(on "$LENDER" "$vectors")" 1
	cut_link
	wait_for 30 loan_is suspended
	mend_link
	ON_TIMEOUT=25 goes_on "$BORROWER"
	stop_io "$BORROWER"
	on "$BORROWER" smartio-borrow return "$REMOTE"
	assert_eq "$(on "$LENDER" "$vectors")" 0
}

qualify_warns()
{
	lend "$DEVICE"
	qualify
	failures
	found warning interrupts ".* out" "no second window"
	found ok device-interrupts ".*"
}

main scenario "interrupts are relayed" relayed_unasked
main scenario "direct ones are refused" direct_is_refused
main scenario "a shared drive's are relayed too, and come back after a cut" shared_through_a_cut
scenario "qualify says so" qualify_warns
finish
