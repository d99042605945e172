#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Faults and impostors that take three nodes to show.

# shellcheck source=selftests/lib/fault.sh
. "$(dirname "$0")/../lib/fault.sh"

NAME=/sys/module/ntb_map/parameters/node_name

# edu's register 4 reads as the complement of what was last written to it.
stale_writes_after_a_new_loan()
{
	local anew

	lose_one outlast_heartbeats
	wait_for 60 link_is up
	BORROWER=node2 wait_for 60 available "$FIRST"
	anew=$(BORROWER=node2 borrow "$FIRST" "--driver none")
	take "$SECOND" "" "--driver none"
	peek node2 "$anew" 0 4=0x11111111 4
	peek "$BORROWER" "$SHADOW" 0 4=0x33333333 4

	assert_match "$(peek "$BORROWER" "$STALE" 0 4=0x22222222 4)" "$NOBODY"
	assert_eq "$(peek node2 "$anew" 0 4)" eeeeeeee
	assert_eq "$(peek "$BORROWER" "$SHADOW" 0 4)" cccccccc
}

lender_sees()
{
	BORROWER=$LENDER holds links "any($1)"
}

# node2 takes the borrower's name, first beside it and then in its absence.
impostor()
{
	wait_for 30 nothing_is_held
	lend "$DEVICE" "$DEVICE --to $BORROWER"
	undo node2 "echo node2 >$NAME"
	on node2 "echo $BORROWER >$NAME"
	wait_for 30 lender_sees '.state == "refused" and (.reason | test("already has a link to"))'
	available "$DEVICE"

	cluster cut "$LENDER" "$BORROWER"
	trap 'cluster mend "$LENDER" "$BORROWER"' EXIT
	wait_for 30 lender_sees '.state == "up" and .ntb == "0000:00:0a.0"'
	one_error 1 "not offered to this node" node2 "smartio-borrow $REMOTE"
}

all_links_are_up()
{
	local node

	for node in "${NODES[@]}"; do
		BORROWER=$node holds links 'all(.state == "up")' || return
	done
}

scenario "stale writes reach nothing once the device is lent anew" stale_writes_after_a_new_loan
scenario "a second link cannot take a name, or its rights" impostor
always check "the links come back" wait_for 30 all_links_are_up
finish
