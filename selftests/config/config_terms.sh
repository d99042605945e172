#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# "done" means that each key of a section holds, and no key means more than it says.
# node0 has two drives, and a third on its root bus, where only a function reset reaches.

# shellcheck source=selftests/lib/config.sh
. "$(dirname "$0")/../lib/config.sh"

WANTED=('[borrow]' 'from = node0' "address = $FIRST")
ON_ROOT_BUS=0000:00:03.0
RECORD=/var/lib/smartio/reservations

link_is()
{
	holds links ".[0].state == \"$1\""
}

loan_becomes_persistent()
{
	local disk before

	ends_at_once
	tidy node0
	tidy node1
	lend "$FIRST"
	disk=$(disk_of node1 "$(borrow "$FIRST")")
	before=$(on node1 "cat /sys/block/${disk#/dev/}/diskseq")
	assert_match "$(apply node1 "${WANTED[@]}")" "done: node0/$FIRST is borrowed"
	assert_eq "$(devices '.[].persistent')" true
	assert_eq "$(on node1 "cat /sys/block/${disk#/dev/}/diskseq")" "$before"

	# No service runs on the lender.
	wait_for 30 on node0 "grep node1 $RECORD"
	cluster cut node0 node1
	trap 'cluster mend node0 node1; wait_for 30 link_is up' EXIT
	wait_for 30 state_is "$FIRST" "reserved node1"
}

loan_becomes_plain()
{
	tidy node0
	tidy node1
	lend "$FIRST"
	borrow "$FIRST" --persistent
	assert_match "$(apply node1 "${WANTED[@]}" 'persistent = no')" "done: "
	assert_eq "$(devices '.[].persistent')" false
	wait_for 30 on node0 "! test -s $RECORD"
}

# The kernel's helper comes too late here, as it can on a busy host.
stop_ends_the_record()
{
	local helper=/sys/module/smartio_lender/parameters/helper

	tidy node0
	lend "$FIRST"
	borrow "$FIRST" --persistent
	wait_for 30 on node0 "grep node1 $RECORD"
	undo node0 "echo >$helper"
	on node0 "echo /bin/true >$helper"
	on node1 smartio-borrow return "node0/$FIRST"
	on node0 smartio-lend stop "$FIRST"
	assert_match "$(apply node0 '[lend]' "address = $FIRST")" "$FIRST is offered"
}

other_keys_wait()
{
	local key

	tidy node0
	tidy node1
	lend "$FIRST"
	borrow "$FIRST"
	for key in 'driver = none' 'dma-window = 64M' 'interrupts = relayed' 'reconnect-timeout = 9'; do
		assert_match "$(apply node1 "${WANTED[@]}" "$key")" \
			"waiting: .*not with this section's ${key%% *}; return it"
	done
	assert_match "$(apply node1 "${WANTED[@]}" 'driver = nvme' 'interrupts = direct')" "done: "
}

lease_is_no_loan()
{
	tidy node1
	lend "$FIRST"
	on node1 "rm -f /tmp/job && mkfifo /tmp/job"
	background node1 "smartio-borrow run node0/$FIRST -- sh -c ': >/tmp/job; : </tmp/job'"
	ON_TIMEOUT=60 on node1 ": </tmp/job"
	assert_match "$(apply node1 "${WANTED[@]}")" "waiting: a job on this node has leased"
	on node1 ": >/tmp/job"
	wait_for 60 state_is "$FIRST" offered
}

shared_is_not_persistent()
{
	tidy node1
	lend "$FIRST" "share $FIRST"
	undo node1 "smartio-borrow return node0/$FIRST"
	errors 1 "never reserved for one node; borrow it without --persistent" node1 \
		"smartio-borrow node0/$FIRST --persistent"
	assert_match "$(apply node1 "${WANTED[@]}")" "done: node0/$FIRST is borrowed as /dev/snvme"
	assert_match "$(apply node1 "${WANTED[@]}" 'read-only = yes')" "waiting: .*section's read-only"
	assert_error 1 "remove persistent" apply node1 "${WANTED[@]}" 'persistent = yes'
}

# needs_its_reset COMMAND...: it offers the drive to a node that is away, too.
needs_its_reset()
{
	local methods=$PCI/devices/$ON_ROOT_BUS/reset_method

	tidy node0
	undo node0 "echo default >$methods"
	"$@"
	borrow "$ON_ROOT_BUS" "--driver none"
	on node0 "echo >$methods"
	errors 1 quarantined node1 "smartio-borrow return node0/$ON_ROOT_BUS"
}

typing_error()
{
	tidy node0
	on node0 "$(writing '[lend a]' "address = $FIRST" 'too = node1' \
		'[lend b]' "address = $SECOND" 'serial =')"
	assert_error 1 "$CONFIG:3: unknown key" on node0 smartio-config claim
	assert_eq "$(driver_of node0 "$FIRST")/$(driver_of node0 "$SECOND")" /nvme
}

same_name()
{
	local node

	tidy node1
	undo node1 "rmmod smartio_nvme; rmmod smartio_lender smartio_borrower ntb_map
		modprobe -a smartio_lender smartio_borrower"
	apply node1 '[node]' 'name = node0'
	for node in node0 node1; do
		BORROWER=$node wait_for 30 link_is refused
		assert_match "$(BORROWER=$node links '.[0].reason')" "both ends are named node0; give each"
	done
}

main scenario "a plain loan is made persistent where it stands, and recorded" loan_becomes_persistent
scenario "and a persistent one plain" loan_becomes_plain
scenario "an offer that is stopped leaves no stale reservation" stop_ends_the_record
scenario "a loan that lacks another key is not done" other_keys_wait
scenario "nor is a job's lease" lease_is_no_loan
main scenario "a shared drive cannot be persistent" shared_is_not_persistent
main scenario "an absent node in 'to' does not switch resets off" \
	needs_its_reset apply node0 '[lend]' "address = $ON_ROOT_BUS" 'to = node1, away'
scenario "nor does --force" needs_its_reset lend "$ON_ROOT_BUS" "$ON_ROOT_BUS --to node1,away --force"
scenario "a typing error does not leave a listed drive to this host's driver" typing_error
main scenario "two nodes of one name do not link, and both say why" same_name
always check "the link is up again" wait_for 30 link_is up
finish
