#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# smartio-config watch on three nodes, two of which want the same drive.  Each
# case starts where the one before it ended.

# shellcheck source=selftests/lib/config.sh
. "$(dirname "$0")/../lib/config.sh"

LOG=/tmp/watch.log
RECORD=/var/lib/smartio/reservations
PINS=("id = $DRIVE_ID" 'serial = node0-dev0')
LENT=('[lend drive]' "${PINS[@]}" 'to = node1, node2' 'reconnect-timeout = 0'
	'[lend new]' "id = $DRIVE_ID" 'serial = new')
WANTED=('[borrow drive]' 'from = node0' "${PINS[@]}")

# says NODE PATTERN: wait for such a line, and forget the log so far.
says()
{
	on "$1" "timeout 60 sh -c 'until grep -E \"\$0\" $LOG; do sleep 0.1; done' $(printf %q "$2") ||
		{ cat $LOG; exit 1; }; : >$LOG"
}

forget()
{
	on "$1" ": >$LOG"
}

# start NODE LINE...
start()
{
	on "$1" "$(writing "${@:2}"); : >$LOG
		setsid smartio-config watch </dev/null >>$LOG 2>&1 & echo \$! >/tmp/watch.pid"
}

signal()
{
	on "$1" "kill -$2 \$(cat /tmp/watch.pid)"
}

stop()
{
	signal "$1" TERM
	on "$1" "while grep -qs '^State:.[^Z]' /proc/\$(cat /tmp/watch.pid)/status; do sleep 0.1; done"
}

node1_reads_its_data()
{
	wait_for 30 on node1 "head -c 6 /dev/nvme*n1 | grep -x stored"
}

peer_comes_back()
{
	on node0 mkfs.ext4 -q /dev/vda 16M
	mount_state
	cluster cut node0 node1
	start node1 "${WANTED[@]}"
	says node1 "waiting: node0 is away"
	start node0 "${LENT[@]}"
	says node0 "in force"
	cluster mend node0 node1
	says node1 "done: node0/$FIRST is borrowed"
	wait_for 30 on node1 "test -b /dev/nvme0n1"
	on node1 "echo stored | dd of=/dev/nvme0n1 conv=fsync"
	start node2 "${WANTED[@]}"
	says node2 "waiting: .* held by node1"
}

blip_keeps_the_drive()
{
	cluster cut node0 node1
	says node0 "$FIRST is reserved for node1"
	assert_error 1 "reserved for node1" on node2 "smartio-borrow node0/$FIRST"
	cluster mend node0 node1
	says node1 "done: node0/$FIRST is borrowed"
	node1_reads_its_data
}

# A drive that has lost its BARs may have lost its cache too.
loss_without_a_link_event()
{
	local connections="map(.connections)" before

	before=$(links "$connections")
	on node0 "setpci -s $FIRST COMMAND=0 BASE_ADDRESS_0=0 BASE_ADDRESS_1=0 &&
		echo 1 >$PCI/devices/$FIRST/reset"
	wait_for 60 holds offers ".[0] | .loans == 3 and .state == \"lent\""
	node1_reads_its_data
	assert_eq "$(links "$connections")" "$before"
}

switches()
{
	on "$1" "grep ^voluntary_ctxt /proc/\$(cat /tmp/watch.pid)/status"
}

heartbeats()
{
	links '.[] | select(.node == "node0") | .heartbeats_received'
}

# Eight heartbeats are the measure of a while.
sleeps_a_while()
{
	local before

	before=$(switches node1)
	wait_for 30 holds links "any(.node == \"node0\" and .heartbeats_received > $(heartbeats) + 8)"
	assert_eq "$(switches node1)" "$before"
}

wrong_file_keeps_the_old()
{
	on node1 "$(writing '[borrow drive]' 'form = node0')"
	signal node1 HUP
	says node1 "$CONFIG:2: unknown key"
	cluster cut node0 node1
	says node1 "waiting: node0 is away"
	cluster mend node0 node1
	says node1 "done: node0/$FIRST is borrowed"
	on node1 "$(writing "${WANTED[@]}")"
}

lender_crash_keeps_the_drive()
{
	wait_for 30 on node0 "grep node1 $RECORD"
	cluster cut node0 node1
	cluster reboot node0
	mount_state

	# A damaged record must not pass for an empty one.
	on node0 "cp $RECORD /tmp/record && head -c 20 /tmp/record >$RECORD"
	assert_error 1 "$RECORD:1: damaged" apply node0 "${LENT[@]}"
	assert_eq "$(offers length)" 0

	# As if the drive had been at another address before.
	on node0 "sed s/$FIRST/0000:41:00.0/ /tmp/record >$RECORD"
	forget node2
	start node0 "${LENT[@]}"
	says node2 "waiting: .* held by node1"
	assert_eq "$(state_of "$FIRST")" "reserved node1"
	forget node1
	cluster mend node0 node1
	says node1 "done: node0/$FIRST is borrowed"
	node1_reads_its_data
}

reclaim_frees_the_drive()
{
	cluster cut node0 node1
	wait_for 30 state_is "$FIRST" "reserved node1"
	on node0 "smartio-lend reclaim $FIRST"
	says node2 "done: node0/$FIRST is borrowed"
	wait_for 30 on node0 "grep node2 $RECORD && ! grep node1 $RECORD"

	on node0 "smartio-lend reclaim $FIRST"
	says node2 "released: .*reclaimed"
	assert_eq "$(state_of "$FIRST")" offered
	wait_for 30 on node0 "! test -s $RECORD"
}

return_and_stop_stand()
{
	stop node2
	forget node1
	cluster mend node0 node1
	says node1 "done: node0/$FIRST is borrowed"
	on node1 "smartio-borrow return node0/$FIRST"
	says node1 "released: .*returned"
	assert_eq "$(state_of "$FIRST")" offered

	on node0 "smartio-lend stop $FIRST"
	says node0 "released: $FIRST was stopped by hand"
	assert_eq "$(driver_of node0 "$FIRST")" nvme

	# The offer comes back, and with it the loan.
	signal node0 HUP
	says node1 "done: node0/$FIRST is borrowed"
}

hot_added_drive_is_offered()
{
	cluster qmp node0 '{"execute": "device_add", "arguments":
		{"driver": "nvme", "bus": "spare", "serial": "new"}}'
	says node0 "lend new. done: .* is offered"
	assert_eq "$(driver_of node0 "$SECOND")" nvme
}

failed_borrow_is_not_repeated()
{
	local new

	new=$(offers ".[] | select(.address != \"$FIRST\") | .address")
	start node2 '[borrow]' 'from = node0' "address = $new" 'driver = pcieport'
	says node2 "refused: .*did not bind"

	# One more event, which the watch must answer without another attempt.
	on node2 "$(writing '[wrong]')"
	signal node2 HUP
	says node2 "stays in force"
	stop node2
	assert_eq "$(on node0 "dmesg | grep -c '$new: lent to node2'")" 1
}

stopping_ends_no_loan()
{
	stop node1
	stop node0
	assert_eq "$(state_of "$FIRST")" "lent node1"
	node1_reads_its_data
}

always main check "a drive is borrowed when its lender comes back" peer_comes_back
main check "a cable blip leaves it reserved, and a third node is refused" blip_keeps_the_drive
check "it is borrowed again after a loss that left the link up" loss_without_a_link_event
check "the watch does not wake while nothing happens" wait_for 30 sleeps_a_while
check "a wrong file leaves the old one in force" wrong_file_keeps_the_old
check "the reservation outlasts a crash of the lender" lender_crash_keeps_the_drive
check "reclaiming frees the drive, and it is not grabbed back" reclaim_frees_the_drive
check "a return and a stop by hand stand until the next apply" return_and_stop_stand
check "a hot-added drive is offered" hot_added_drive_is_offered
check "a borrow that fails is not tried over and over" failed_borrow_is_not_repeated
check "stopping the watch ends no loan" stopping_ends_no_loan
finish
