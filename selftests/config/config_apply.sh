#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# smartio-config claim and apply: pins, NTBs, and that nothing is half applied.

# shellcheck source=selftests/lib/config.sh
. "$(dirname "$0")/../lib/config.sh"

UNLOAD="rmmod smartio_lender smartio_borrower ntb_map"
UDEVD=/lib/systemd/systemd-udevd
WATCHDOG_ID=8086:25ab
VIRTIO_ID=1af4:1044

# Everything on node0 that applying a file can change.
host_state()
{
	on node0 "smartio-lend list --json 2>&1 | grep -vE '\"(since|resets)\"'
		find $PCI/drivers /sys/bus/ntb/drivers -type l -name '*:*' | sort
		grep -s . $PCI/devices/*/driver_override /sys/module/{ntb_map,smartio_*}/parameters/*
		ls -d /sys/module/{ntb_map,smartio_*} 2>&1; ${1:-true}"
}

# Shows even a driver that let go and bound again.
DISKS="grep . /sys/block/*/diskseq"

# turned_down PATTERN LINE...: after settings and an offer that would be fine.
turned_down()
{
	assert_error 1 "$CONFIG$1" apply node0 '[node]' 'heartbeat-timeout-ms = 7000' \
		'[lend fine]' "address = $NIC" "${@:2}"
}

claimed_before_the_driver()
{
	tidy node0
	undo node0 "modprobe -a nvme smartio_lender smartio_borrower"
	on node0 "$UNLOAD nvme && rm -rf /run/smartio"
	assert_match "$(on node0 "$(writing '[lend]' "id = $DRIVE_ID" 'serial = NODE0-dev1') &&
		smartio-config claim")" "done: $SECOND is claimed"
	on node0 "! test -e /sys/module/nvme && ! test -e /sys/module/ntb_map && modprobe nvme"
	assert_eq "$(driver_of node0 "$FIRST")/$(driver_of node0 "$SECOND")" nvme/

	assert_match "$(on node0 smartio-config apply)" "done: $SECOND is offered"
	on node0 "test -e /sys/module/smartio_borrower && smartio-lend stop $SECOND"
	assert_match "$(on node0 "smartio-config claim $SECOND")" "released: .*by hand"
	assert_eq "$(driver_of node0 "$SECOND")" nvme
	assert_eq "$(on node0 "cat $PCI/devices/$SECOND/driver_override")" "(null)"
}

claimed_from_the_driver()
{
	tidy node0
	on node0 "$(writing '[lend wrong]' "address = $NIC" 'id = 1234:5678' \
		'[lend]' "address = $FIRST")"
	assert_error 1 "$CONFIG:1: .*has the ID" on node0 smartio-config claim
	assert_eq "$(driver_of node0 "$FIRST")/$(driver_of node0 "$NIC")" /e1000e

	# As when the initramfs has an older file.
	on node0 "rm $CONFIG && smartio-config apply"
	assert_eq "$(driver_of node0 "$FIRST")" nvme
}

replug()
{
	on node0 "echo 1 >$PCI/devices/$1/remove && echo 1 >$PCI/rescan && udevadm settle"
}

has_no_driver()
{
	on node0 "! test -e $PCI/devices/$1/driver"
}

# A rule in blkid's place notes each disk that it can read.
claimed_by_udev()
{
	local rules=/run/udev/rules.d multipath

	on node0 "test -x $UDEVD" || skip "udev is not installed"
	multipath=$(drives_called path)
	tidy node0
	undo node0 "udevadm control --exit; rm -r /run/udev"
	sed "s|@BINDIR@|${SELFTESTS%/*}/build/bin|" "$SELFTESTS"/../utils/udev/*-claim.rules.in |
		feed node0 "mkdir -p $rules /run/smartio/active && cat >$rules/10-claim.rules"
	feed node0 "cat >$rules/60-persistent-storage.rules" <<-'END'
		ACTION=="add", SUBSYSTEM=="block", KERNEL=="nvme*", \
		PROGRAM=="/bin/sh -c 'head -c 1 $devnode && echo $attr{device/serial} >>/tmp/seen'"
	END
	on node0 "$(writing '[lend 1]' "id = $DRIVE_ID" 'serial = node0-dev0' \
		'[lend 2]' "id = $DRIVE_ID" 'serial = path') && $UDEVD --daemon >/dev/null 2>&1"
	replug "$FIRST"
	replug "$multipath"
	replug "$SECOND"
	wait_for 30 on node0 "udevadm settle && test -s /tmp/seen"
	assert_eq "$(on node0 cat /tmp/seen)" node0-dev1
	has_no_driver "$FIRST"
	has_no_driver "$multipath"

	on node0 "smartio-lend stop $multipath"
	wait_for 30 on node0 "udevadm settle && grep path /tmp/seen"
	assert_eq "$(driver_of node0 "$multipath")" nvme
}

mismatches_change_nothing()
{
	local before

	tidy node0
	before=$(host_state "$DISKS")
	turned_down ":5: $FIRST has the ID $DRIVE_ID, not 144d:a808" \
		'[lend]' "address = $FIRST" 'id = 144d:a808'
	turned_down ":5: $FIRST has the serial number node0-dev0, not node0-dev1" \
		'[lend]' "address = $FIRST" 'serial = node0-dev1'
	turned_down ":5: .* gives no serial number" '[lend]' 'address = 04:00.0' 'serial = x'
	turned_down ":5: both $FIRST and $SECOND fit" '[lend]' "id = $DRIVE_ID"
	turned_down ":5: .* the section on line 3 lends" '[lend]' 'id = 8086:10d3'
	turned_down ":5: there is no driver .* nvmee" \
		'[borrow]' 'from = node1' 'address = 1:0.0' 'driver = nvmee'
	turned_down ":5: .*cannot be reset.*allow-no-reset" '[lend]' "id = $WATCHDOG_ID"
	turned_down ":6: unknown key" '[lend]' 'adress = 1:0.0'
	diff -u <(echo "$before") <(host_state "$DISKS")
}

late_failure_is_undone()
{
	local before
	local -a file=('[node]' 'name = other' 'allow-unsafe-interrupts = yes'
		'[ntb]' "address = $TO_NODE1" '[lend bound]' "address = $FIRST"
		'[lend claimed]' "address = $SECOND" '[lend changed]' "address = $NIC" 'to = node2'
		'[lend last]' "id = $VIRTIO_ID")

	tidy node0
	undo node0 "modprobe -a smartio_lender smartio_borrower"
	on node0 "smartio-lend $NIC --to node1 --force &&
		$(writing '[lend]' "address = $SECOND") && smartio-config claim"
	before=$(host_state)
	assert_error 1 "$CONFIG:13: .*ACCESS_PLATFORM" apply node0 "${file[@]}"
	diff -u <(echo "$before") <(host_state)

	on node0 "smartio-lend stop $NIC && $UNLOAD"
	before=$(host_state)
	assert_error 1 "$CONFIG:13: .*ACCESS_PLATFORM" on node0 smartio-config apply
	diff -u <(echo "$before") <(host_state)
}

absent_and_busy_things_wait()
{
	local disk serial states

	tidy node0
	disk=$(disk_of node0 "$FIRST")
	serial=$(on node0 "lspci -vs $NIC" | sed -n 's/.*Device Serial Number //p')
	undo node0 "swapoff $disk"
	on node0 "mkswap -q $disk 1024 && swapon $disk"
	states=$(apply node0 '[lend busy]' "address = $FIRST" 'to = away' \
		'[lend absent]' "id = $DRIVE_ID" 'serial = none' \
		'[lend nic]' 'id = 8086:10d3' "serial = $serial" 'to = away' \
		'[lend watchdog]' "id = $WATCHDOG_ID" 'allow-no-reset = yes' \
		'[borrow]' 'from = away' 'address = 1:0.0')
	assert_match "$states" "busy. waiting: .*swap.*absent. waiting: .*nic. done: .*watchdog. done: "
	assert_match "$states" "borrow. waiting: away"
	assert_match "$(on node0 smartio-config claim)" "busy. waiting: .*swap"
	assert_eq "$(driver_of node0 "$FIRST")" nvme
	assert_eq "$(offers ".[] | select(.address == \"$NIC\") | .to")" '["away"]'
}

live_loan_is_left_alone()
{
	local before
	local -a lent=('[lend]' "address = $FIRST" 'to = NODE1')
	local -a wanted=('[borrow]' 'from = Node0' "id = $DRIVE_ID" 'serial = node0-dev0'
		'driver = NVME' 'dma-window = 64M')

	wait_for 30 links_are_up
	tidy node0
	tidy node1
	undo node1 "smartio-borrow return node0/$FIRST"
	apply node0 "${lent[@]}"
	assert_error 1 "$CONFIG:1: node0/$FIRST has the serial number node0-dev0, not x" \
		apply node1 '[borrow]' 'from = node0' "address = $FIRST" 'serial = x'
	assert_eq "$(state_of "$FIRST")" offered
	assert_match "$(apply node1 "${wanted[@]}")" "done: node0/$FIRST is borrowed as"
	assert_eq "$(devices '.[0].dma_window')" $((64 << 20))

	before=$(host_state)
	assert_match "$(apply node0 "${lent[@]}")" "done: $FIRST is lent to node1"
	assert_match "$(apply node1 "${wanted[@]}")" "done: node0/$FIRST is borrowed as"
	assert_error 1 "renaming node0 to other" apply node0 '[node]' 'name = other'
	assert_error 1 "$TO_NODE1 is not listed" apply node0 '[ntb]' "address = $TO_NODE2"
	assert_error 1 "this pin would end its loans" \
		apply node0 '[ntb]' "address = $TO_NODE1" 'peer = other'
	assert_match "$(apply node0 "${lent[@]/NODE1/node2}")" "waiting: .*on other terms"
	assert_match "$(apply node1 '[lend]' "id = $DRIVE_ID")" "waiting: no device has the ID"
	diff -u <(echo "$before") <(host_state)

	# New terms must not show the data to this host's driver on the way.
	on node1 "smartio-borrow return node0/$FIRST"
	on node0 "dmesg -C && smartio-config apply && ! dmesg | grep 'pci function $FIRST'"
	assert_eq "$(offers '.[0] | [.to, .former_driver]')" '[["node2"],"nvme"]'
}

link_is()
{
	on node0 smartio-borrow links --json | jq -e "map(.state) == [\"$1\"]" >/dev/null
}

client_of()
{
	on node0 "basename \$(readlink /sys/bus/ntb/devices/$1/driver)"
}

other_ntbs_stay_free()
{
	tidy node0
	undo node0 "rmmod ntb_tool; $UNLOAD; modprobe -a smartio_lender smartio_borrower"
	on node0 "$UNLOAD"
	apply node0 '[node]' 'name = other' 'heartbeat-timeout-ms = 7000' \
		'[ntb]' "address = $TO_NODE1" 'peer = node1'
	on node0 modprobe ntb_tool
	assert_eq "$(client_of "$TO_NODE1") $(client_of "$TO_NODE2")" "ntb_map ntb_tool"
	assert_eq "$(on node0 "cat $SETTINGS/heartbeat_timeout_ms")" 7000
	wait_for 30 holds links 'any(.node == "other" and .state == "up")'

	apply node0 '[ntb]' "address = $TO_NODE2" 'peer = node1'
	assert_eq "$(client_of "$TO_NODE1") $(client_of "$TO_NODE2")" "ntb_tool ntb_map"
	wait_for 30 link_is refused
	apply node0 '[ntb]' "address = $TO_NODE2" 'peer = node2'
	wait_for 30 link_is up
}

main scenario "a drive is claimed by serial number before its driver loads" claimed_before_the_driver
scenario "a claim unbinds, goes past a wrong section, and ends with its section" \
	claimed_from_the_driver
scenario "udev claims a new drive before other rules can read it" claimed_by_udev
scenario "a file that does not fit the host changes nothing" mismatches_change_nothing
main scenario "what came before a late failure is undone" late_failure_is_undone
scenario "what is absent or busy waits, and the rest is applied" absent_and_busy_things_wait
scenario "a live loan is left alone" live_loan_is_left_alone
scenario "other NTBs stay free, and a wrong peer is refused" other_ntbs_stay_free
always check "the links are up again" wait_for 30 links_are_up
finish
