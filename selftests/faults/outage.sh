#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A borrowed drive rides through cuts, stalls and resets, and when it must not.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"

# What must be as it was.
paths()
{
	on "$BORROWER" "cat $PCI/devices/$SHADOW/resource /sys/block/${DISK#/dev/}/diskseq
		ls $PCI/devices/$SHADOW/msi_irqs | wc -l"
	link_of "$LENDER" "$BORROWER" .window_used
	link_of "$BORROWER" "$LENDER" .window_used
}

# rides_through BORROW_OPTIONS COMMAND...: a mounted file system sees no error.
rides_through()
{
	local before

	take "$DEVICE" "" "$1"
	DISK=$(disk_of "$BORROWER" "$SHADOW")
	start_files "$BORROWER" "$DISK" ext4
	before=$(paths)
	mark_logs
	"${@:2}"
	stop_files "$BORROWER" "$DISK" ext4
	assert_eq "$(paths)" "$before"
	assert_eq "$(offer '[.state, .loans]')" '["lent",1]'
}

listed_blip()
{
	suspend_all
	assert_eq "$(loan '[.reason, .reconnect_timeout]')" '["the link went down",600]'
	assert_eq "$(offer '[.borrowers, .suspended]')" "[[\"$BORROWER\"],[\"$BORROWER\"]]"
	assert_eq "$(on "$BORROWER" setpci -s "$SHADOW" COMMAND)" ffff
	resume_all
}

flaps()
{
	for _ in {1..10}; do
		cluster cut "$LENDER" "$BORROWER"
		mend_link
	done
}

# No interrupt of the link's is taken between its going and its coming back.
unseen_flap()
{
	freeze "$1"
	cut_link
	mend_link
	cluster thaw "$1"
	borrower_logs "loan of .* resumed"
}

is_silent()
{
	[[ $(link_of "$1" "$2" .reason) == *heartbeat* ]]
}

hung_lender()
{
	freeze "$LENDER"
	wait_for 30 is_silent "$BORROWER" "$LENDER"
	files_go_on "$BORROWER" ext4
	loan_is borrowed
	cluster thaw "$LENDER"
	wait_for 30 holds links '.[0].reason == null'
	not logged "$BORROWER" "$BORROWER_MARK" suspended
}

hung_borrower()
{
	freeze "$BORROWER"
	wait_for 30 is_silent "$LENDER" "$BORROWER"
	offer_is lent
	cluster thaw "$BORROWER"
	files_go_on "$BORROWER" ext4
	not logged "$BORROWER" "$BORROWER_MARK" suspended
}

stalls()
{
	hung_lender
	hung_borrower
}

unanswered_access()
{
	freeze "$LENDER"
	assert_eq "$(on "$BORROWER" setpci -s "$SHADOW" COMMAND)" ffff
	wait_for 10 loan_is suspended
	files_go_on "$BORROWER" ext4
	cluster thaw "$LENDER"
	wait_for 60 loan_is borrowed
}

# Within half of the time-out after which nvme would have noticed by itself.
reset_on_lender()
{
	on "$LENDER" "echo 1 >$PCI/devices/$DEVICE/reset"
	wait_for 15 logged "$BORROWER" "$BORROWER_MARK" "loan of .* resumed"
	borrower_logs "suspended: its lender reset it"
}

prompt_resume()
{
	borrow_drive
	watch reads "$BORROWER" "sh -c 'while dd if=$DISK of=/dev/null count=1 iflag=direct status=none
		do echo read; done'"
	suspend_all
	FAULT_BEGAN=$(now_ms)
	mend_link
	FAULT_DONE=$(now_ms)
	within 2000 "the link is back: I/O runs" reads read
}

# ends_with LEND_OPTIONS BORROW_OPTIONS COMMAND...: in an outage, under I/O.
ends_with()
{
	take "$DEVICE" "$1" "$2"
	DISK=$(disk_of "$BORROWER" "$SHADOW")
	write_flushed
	start_io "$BORROWER" "$DISK"
	mark_logs
	"${@:3}"
	wait_for 30 io_has_ended "$BORROWER"
	stays_ended
}

# expiry SECONDS
expiry()
{
	assert_eq "$(loan .reconnect_timeout)" "$1"
	FAULT_BEGAN=$(now_ms)
	cut_link
	wait_for 30 offer_is offered
	(($(now_ms) - FAULT_BEGAN >= $1 * 1000))
	wait_for 30 io_has_ended "$BORROWER"
	mend_link
}

endless_stall()
{
	freeze "$BORROWER"
	lender_logs "did not resume within its reconnect time-out"
	cluster thaw "$BORROWER"
}

reclaimed()
{
	suspend_all
	assert_match "$(on "$LENDER" smartio-lend reclaim "$DEVICE" 2>&1)" "could not be asked"
	wait_for 30 offer_is offered
	loan_is suspended
	mend_link
}

returned()
{
	suspend_all
	assert_match "$(on "$BORROWER" smartio-borrow return "$REMOTE" --force 2>&1)" "cannot be reached"
	offer_is suspended
	mend_link
}

borrower_restarts()
{
	borrow_drive
	write_flushed
	suspend_all
	cluster reboot "$BORROWER"
	offer_is suspended
	mend_link
	wait_for 30 offer_is offered
	works_again
}

# The link goes while the driver lets go.
flap_around_return()
{
	short_timeouts
	borrow_drive
	write_flushed
	cut_link
	on "$BORROWER" smartio-borrow return "$REMOTE" &
	mend_link
	wait $!
	wait_for 10 available
	works_again
}

# Nothing can hide that from nvme, which gives the controller up.
cut_as_the_driver_restarts()
{
	short_timeouts
	borrow_drive
	write_flushed
	suspend_all
	mark_logs
	mend_link
	borrower_logs "restart after slot reset"
	cluster cut "$LENDER" "$BORROWER"
	wait_for 60 offer_is suspended
	mend_link
	wait_for 90 on "$BORROWER" "grep -qx live $PCI/devices/$SHADOW/nvme/*/state"
	wait_for 60 loan_is borrowed
	wait_for 30 below "$BORROWER" "$SHADOW" block
	round_trip "$BORROWER" "$(disk_of "$BORROWER" "$SHADOW")"
}

# The test mode wakes by itself, and stops short of the devices, one of which carries our commands.
sleep_is_refused()
{
	local node sleep="echo freeze >/sys/power/state"

	borrow_drive
	mark_logs
	for node in "$LENDER" "$BORROWER"; do
		undo "$node" "echo none >/sys/power/pm_test"
		on "$node" "echo freezer >/sys/power/pm_test &&
			echo 0 >/sys/module/suspend/parameters/pm_test_delay"
		not on "$node" "$sleep"
	done
	lender_logs "cannot sleep while it has loans with $BORROWER"
	borrower_logs "cannot sleep while it has loans with $LENDER"
	write_flushed

	on "$BORROWER" "smartio-borrow return $REMOTE && $sleep"
	works_again
}

bad_timeouts()
{
	refused 2 "not a time-out; give 0 to 604800 seconds" "$LENDER" \
		"smartio-lend $DEVICE --reconnect-timeout "{604801,-1,10m,1.5,\'\'}
	lend "$DEVICE"
	refused 2 "not a time-out" "$BORROWER" "smartio-borrow $REMOTE --reconnect-timeout never" \
		"smartio-borrow run --reconnect-timeout never nvme -- true"
}

main scenario "a cut suspends the loan, and a file system goes on after it" rides_through "" listed_blip
scenario "also with relayed interrupts" rides_through "--interrupts relayed" blip
scenario "and after ten flaps" rides_through "" flaps
scenario "and after a flap that the lender sleeps through" rides_through "" unseen_flap "$LENDER"
scenario "or the borrower" rides_through "" unseen_flap "$BORROWER"
main scenario "a hung lender's drive goes on, and a hung borrower keeps it" rides_through "" stalls
scenario "an unanswered config access suspends the loan" rides_through "" unanswered_access
scenario "so does a reset on the lender" rides_through "" reset_on_lender
scenario "I/O runs within 2 s of the link" prompt_resume
main scenario "the loan ends with its time-out" ends_with "" "--reconnect-timeout 2" expiry 2
scenario "which the lender can limit" \
	ends_with "--reconnect-timeout 2" "--reconnect-timeout 900" expiry 2
scenario "and which a stall uses up too" ends_with "" "--reconnect-timeout 1" endless_stall
scenario "a loan that is reclaimed in an outage never resumes" ends_with "" "" reclaimed
scenario "nor one that is returned by force" ends_with "" "" returned
scenario "a new boot of the borrower ends the loan at once" borrower_restarts
scenario "a flap around a return leaves nothing lost" flap_around_return
scenario "a cut as the driver restarts leaves a working drive" cut_as_the_driver_restarts
scenario "system sleep is refused during a loan" sleep_is_refused
scenario "a wrong time-out is refused" bad_timeouts
show_times
finish
