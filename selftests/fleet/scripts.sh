#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What a script learns from the tools, and what a terminal shows.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/fleet.sh
. "$(dirname "$0")/../lib/fleet.sh"

names_of_a_drive()
{
	local loan disk

	offer_on node0 "$FIRST"
	assert_eq "$(offer_at node0 "$FIRST" '[.serial, .capacity]')" '["node0-dev0",1073741824]'
	assert_match "$(on node0 smartio-lend list)" " node0-dev0 +1G "
	loan=$(borrow serial=NODE0-dev0 --json)
	disk=$(jq -er '.disks[0]' <<<"$loan")
	assert_eq "$(on node1 "cat /sys/block/${disk##*/}/device/serial" | xargs)" node0-dev0
	assert_eq "$(device_at node1 "node0/$FIRST" '[.disks, .local_address, .capacity]')" \
		"$(jq -c '[.disks, .local_address, 1073741824]' <<<"$loan")"

	errors 1 "not a borrowed device" node1 "smartio-borrow return $(disk_of node1 "$FIRST")"
	add_partition node1 "$disk"
	errors 1 "only a partition" node1 "smartio-borrow return ${disk}p1"
	on node1 smartio-borrow return "$disk"
	on node1 'smartio-borrow return $(smartio-borrow node0/01:00.0 --json | grep -om 1 "nvme.n1")'
	assert_eq "$(device_at node1 "node0/$FIRST" '[.state, .disks]')" '["available",[]]'
}

names_of_a_nic()
{
	local name

	offer_on node0 "$NIC" --force
	name=$(borrow "$NIC" --json | jq -er '.interfaces[0]')
	assert_eq "$(on node1 "cat /sys/class/net/$name/device/smartio_origin")" "node0/$NIC"
	on node1 smartio-borrow return "$name"
	assert_eq "$(offer_at node0 "$NIC" '[.state, .capacity]')" '["offered",null]'
}

wrong_serials()
{
	offer_on node0 "$FIRST"
	offer_on node0 "$SECOND"
	refused 1 "node0 offers no device with that serial number, only node0-dev0, node0-dev1" node1 \
		"smartio-borrow node0/serial=dev0" "smartio-borrow run node0/serial=dev0 -- true"
	errors 1 "no link leads to a node called nod0, only to node0, node2" node1 \
		"smartio-borrow nod0/serial=node0-dev0"
	errors 2 "write NODE/serial=SERIAL" node1 "smartio-borrow node0/serial=" "smartio-borrow return node0/serial="
	errors 2 "not NODE/ADDRESS, a PCI address, a disk or an interface" node1 "smartio-borrow return nonsense"
}

waiting_jobs()
{
	offer_on node0 "$FIRST"
	borrow "$FIRST"
	start node2 job "node0/$FIRST --wait 300"
	waits node2 job
	assert_eq "$(offer_at node0 "$FIRST" '[.waiting, .waiting_nodes]')" '[1,["node2"]]'
	wait_for 10 gives 1 device_at node1 "node0/$FIRST" .waiting

	# It then stands aside, and still waits.
	undo node0 smartio-lend\ resume
	on node0 smartio-lend drain --wait 0 || :
	on node1 smartio-borrow return "node0/$FIRST"
	assert_match "$(on node0 smartio-lend list)" "offered,draining .* node2 +node0-dev0"
	errors 75 "gave up waiting" node1 "smartio-borrow run node0/$FIRST --wait "{0,0.5}" -- true"
	errors 1 "not free" node1 "smartio-borrow run node0/$FIRST -- true"
	on node0 smartio-lend resume
	has node2 job
	assert_eq "$(offer_at node0 "$FIRST" .waiting)" 0
	end node2 job
}

on_a_terminal()
{
	on "$1" "script -qec $(printf %q "$2") /dev/null" | tr '\r\n' '|~'
}

progress()
{
	local line="smartio-borrow run node0/$FIRST --wait 2.5 -- true || :"

	offer_on node0 "$FIRST"
	borrow "$FIRST"
	assert_match "$(on_a_terminal node2 "$line")" \
		"^\[0:01] node0/$FIRST: waiting in line\|.*\| +\|smartio-borrow: [^|]*gave up[^|]*\|~$"
	assert_eq "$(on node2 "$line" 2>&1 | wc -l)" 1
}

specs()
{
	local spec=/run/cdi/smartio-x:-a_22b_5cc_24_28d_29_7d_3a_5f-$FIRST.json loan

	rename node0 "$ODD_NAME"
	offer_on node0 "$FIRST"
	loan=$(on node1 "smartio-borrow --json -- ${ODD_NAME@Q}/$FIRST")
	assert_eq "$(on node1 "cat $spec" | jq -c '.devices[0] | [.name, .containerEdits.env[0],
		(.containerEdits.deviceNodes | map(.path))]')" \
		"$(jq -c '[(.cdi_device | ltrimstr("smartio/device=")),
			"SMARTIO_DEVICE_x__a_22b_5cc_24_28d_29_7d_3a_5f_0000_01_00_0=\(.device)",
			.device_nodes]' <<<"$loan")"
	assert_match "$(on node1 smartio-borrow metrics)" 'link_up\{ntb="[^"]*",node="-a\\"b\\\\c\$\(d\)}:_"} 1'
	on node1 smartio-borrow return "$(jq -r .local_address <<<"$loan")"
	assert_eq "$(on node1 ls /run/cdi)" ""
}

main scenario "a drive is borrowed by its serial number, and returned by its disk" names_of_a_drive
scenario "a NIC is returned by its interface" names_of_a_nic
scenario "a wrong serial number or node is answered with those that there are" wrong_serials
main scenario "waiting jobs are in both lists, and one that gives up exits with 75" waiting_jobs
main scenario "a terminal shows progress, which is gone before the result" progress
main scenario "a peer's name stays text in a container's spec and in a metric" specs
scenario "the manual's script" follow scripts.rst "Borrowing from a script"
finish
