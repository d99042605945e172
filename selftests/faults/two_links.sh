#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Two links between the same two nodes. The lender has two drives.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"

# to_lender FILTER: the borrower's two links to the lender, through jq.
to_lender()
{
	links "map(select(.node == \"$LENDER\")) | $1"
}

both_are_up()
{
	holds to_lender 'map(.state) == ["up", "up"]'
}

# link_with ADDRESS: the cluster's number for the link that carries it.
link_with()
{
	to_lender "map(.carries | index(\"$LENDER/$1\") != null) | index(true)"
}

spread()
{
	local other other_disk

	wait_for 30 both_are_up
	other=$(find_device "$NVME" 2)
	take "$other"
	other_disk=$(disk_of "$BORROWER" "$SHADOW")
	borrow_drive
	assert_eq "$(devices "map(select(.node == \"$LENDER\")) | length")" 2
	assert_eq "$(to_lender 'map(.carries) | sort')" "[[\"$REMOTE\"],[\"$LENDER/$other\"]]"

	start_io "$BORROWER" "$DISK"
	cut_link --link "$(link_with "$DEVICE")"
	wait_for 30 loan_is suspended
	round_trip "$BORROWER" "$other_disk"
	loan_is borrowed "$other"
	resume_all
	io_goes_on "$BORROWER" "$DISK"
	stop_io "$BORROWER"
}

one_is_enough()
{
	wait_for 30 both_are_up
	lend "$DEVICE"
	cut_link --link 0
	wait_for 30 holds to_lender '.[0].state != "up"'
	borrow_again
	assert_eq "$(link_with "$DEVICE")" 1
	round_trip "$BORROWER" "$DISK"
}

client_moves()
{
	local link

	share
	enlist "$BORROWER"
	enlist node2
	each load "$BORROWER" node2
	for _ in there back; do
		wait_for 30 both_are_up
		link=$(link_with "$DEVICE")
		cut_link --link "$link"
		each goes_on "$BORROWER" node2
		wait_for 30 loan_is borrowed
		assert_eq "$(link_with "$DEVICE")" $((1 - link))
		mend_link
	done
	each stop_io "$BORROWER" node2
}

# Its loan on the link that stays cut must not wait for a boot that is over.
restart_on_one_link()
{
	wait_for 30 both_are_up
	borrow_drive
	cut_link --link "$(link_with "$DEVICE")"
	wait_for 30 offer_is suspended
	cluster reboot "$BORROWER"
	wait_for 30 offer_is offered
}

main scenario "loans are spread, and a cut suspends only its link's" spread
scenario "a loan takes the link that is up" one_is_enough
main scenario "a shared drive's client moves to the surviving link" client_moves
scenario "a new boot ends the loans on both" restart_on_one_link
finish
