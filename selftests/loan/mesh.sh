#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Four nodes, each linked to all others. The first three have a drive.

# shellcheck source=selftests/lib/device.sh
. "$(dirname "$0")/../lib/device.sh"

# view NODE: how it lists node0's drive.
view()
{
	BORROWER=$1 devices ".[] | select(.device == \"$REMOTE\") | [.state, .holder // empty] | join(\" \")"
}

sees()
{
	[[ $(view "$1") == "$2" ]]
}

# events NODE: the states of node0's drive that its monitor has printed.
events_are()
{
	[[ $(on "$1" cat /tmp/events | jq -r "select(.device? == \"$REMOTE\") |
		if .event | test(\"remov|del\") then \"gone\" else .state end" | uniq | xargs) == "$2" ]]
}

everyone_sees_changes()
{
	local node pid

	for node in node2 node3; do
		pid=$(background "$node" "smartio-borrow monitor --json >/tmp/events")
		wait_for 30 sleeps_in "$node" "$pid" poll
	done

	lend "$DEVICE"
	for node in node1 node2 node3; do
		assert_eq "$(view "$node")" available
	done
	borrow "$DEVICE"
	assert_eq "$(view node1)" borrowed
	wait_for 5 sees node2 "busy node1"
	wait_for 5 sees node3 "busy node1"
	give_back "$DEVICE"

	for node in node2 node3; do
		assert_eq "$(view "$node")" ""
		wait_for 5 events_are "$node" "available busy available gone"
	done
}

only_the_named()
{
	lend "$DEVICE" "$DEVICE --to node1,node3"
	assert_eq "$(view node1) $(view node2) $(view node3)" "available  available"
	one_error 1 "not offered to this node" node2 "smartio-borrow $REMOTE"
	BORROWER=node3 borrow "$DEVICE"
	assert_eq "$(view node2)" ""
}

race()
{
	local node winners

	lend "$DEVICE"
	for _ in 1 2 3; do
		for node in node1 node2 node3; do
			undo "$node" "smartio-borrow return $REMOTE"
			on "$node" "smartio-borrow $REMOTE --driver none" >"$SCRATCH/$node" 2>&1 &
		done
		wait
		winners=$(cd "$SCRATCH" && grep -l '^c9f0:' node[123])
		assert_match "$winners" '^node[123]$'
		assert_eq "$(cat "$SCRATCH"/node[123] | grep -c "already borrowed by $winners;")" 2
		assert_eq "$(offers '.[0].borrowers')" "[\"$winners\"]"
		on "$winners" smartio-borrow return "$REMOTE"
	done
}

# circle NODE...: each borrows the next one's drive, and uses it and its config space hard.
# With one CPU each, a node that waits for its lender cannot take its borrower's interrupt.
circle()
{
	local nodes=("$@" "$1") i children=() pid shadows=() disks=()

	for ((i = 0; i < $#; i++)); do
		LENDER=${nodes[i + 1]} lend "$DEVICE"
		shadows[i]=$(BORROWER=${nodes[i]} LENDER_NAME=${nodes[i + 1]} borrow "$DEVICE")
		disks[i]=$(disk_of "${nodes[i]}" "${shadows[i]}")
	done
	for ((i = 0; i < $#; i++)); do
		start_io "${nodes[i]}" "${disks[i]}"
	done

	for ((i = 0; i < $#; i++)); do
		on "${nodes[i]}" "setpci -s ${shadows[i]} \$(yes COMMAND | head -n 500) | uniq -c |
			grep -x ' *500 0406'" &
		children+=($!)
	done
	for pid in "${children[@]}"; do
		wait "$pid"
	done

	for ((i = 0; i < $#; i++)); do
		io_goes_on "${nodes[i]}" "${disks[i]}"
		stop_io "${nodes[i]}"
	done
}

# enable_vfs PF: sets VFS to the addresses of two.
enable_vfs()
{
	undo "$LENDER" "echo 0 >$PCI/devices/$1/sriov_numvfs"
	on "$LENDER" "cd $PCI/devices/$1 && echo 0 >sriov_drivers_autoprobe && echo 2 >sriov_numvfs &&
		echo 1 >sriov_drivers_autoprobe"
	mapfile -t VFS < <(on "$LENDER" "readlink $PCI/devices/$1/virtfn[01]" | cut -c4-)
	refused 1 "2 virtual functions enabled" "$LENDER" "smartio-lend $1 --force"
}

# locally ADDRESS COMMAND...: run it while the lender's own driver has the VF.
locally()
{
	on "$LENDER" "echo $1 >$PCI/drivers_probe"
	"${@:2}"
	traits "$LENDER" "$1" >"$SCRATCH/traits"
}

vf_pings()
{
	local nic

	nic=$(wait_for 30 below "$1" "$2" net)
	on "$1" "ip addr add 192.0.2.$3/24 dev $nic && ip link set $nic up"
	wait_for 30 on "$1" "ping -qc 1 -W 1 192.0.2.1"
	on "$1" "ping -c 20 -i 0.01 -s 1400 -p a5c3 192.0.2.1" | tee "$SCRATCH/ping-$1"
	grep -q " 0% packet loss" "$SCRATCH/ping-$1"
	not grep "wrong data" "$SCRATCH/ping-$1"
}

igb_vfs()
{
	local pf nic far first second

	pf=$(find_device 8086:10c9)
	nic=$(below "$LENDER" "$pf" net)
	far=$(below node3 "$DEVICE" net)
	undo node3 "ip addr flush dev $far"
	on node3 "ip addr add 192.0.2.1/24 dev $far && ip link set $far up"
	enable_vfs "$pf"
	undo "$LENDER" "ip link set $nic down"
	on "$LENDER" "ip link set $nic up && ip link set $nic vf 0 mac 52:54:00:00:ff:00 &&
		ip link set $nic vf 1 mac 52:54:00:00:ff:01"
	locally "${VFS[0]}" vf_pings "$LENDER" "${VFS[0]}" 10

	lend "${VFS[0]}" "${VFS[0]} --force"
	lend "${VFS[1]}"
	first=$(borrow "${VFS[0]}")
	second=$(BORROWER=node2 borrow "${VFS[1]}")
	vf_pings node1 "$first" 11 &
	vf_pings node2 "$second" 12
	wait $!

	# And each other, through the PF's switch, while the PF still works at home.
	on node1 ping -qc 3 -i 0.01 192.0.2.12
	assert_eq "$(driver_of "$LENDER" "$pf")" igb
	undo "$LENDER" "ip addr flush dev $nic"
	vf_pings "$LENDER" "$pf" 2
	assert_eq "$(traits node2 "$second")" "$(<"$SCRATCH/traits")"
	tested "Intel 82576 VF" "$(<"$SCRATCH/traits")" "two VFs ping from two borrowers at once"
}

vf_round_trip()
{
	round_trip "$LENDER" "$(disk_of "$LENDER" "$1")"
}

nvme_vfs()
{
	local pf controller id first second sum

	pf=$(find_device "$NVME" 2)
	controller=/dev/$(on "$LENDER" ls "$PCI/devices/$pf/nvme")
	enable_vfs "$pf"
	for id in 1 2; do
		on "$LENDER" "nvme virt-mgmt $controller -c $id -r 0 -n 3 -a 8 &&
			nvme virt-mgmt $controller -c $id -r 1 -n 3 -a 8 &&
			echo 1 >$PCI/devices/${VFS[id - 1]}/reset &&
			nvme virt-mgmt $controller -c $id -a 9 &&
			nvme attach-ns $controller -n 1 -c $id"
	done
	locally "${VFS[0]}" vf_round_trip "${VFS[0]}"
	sum=$(on "$LENDER" 'sha256sum </tmp/pattern')

	lend "${VFS[0]}"
	lend "${VFS[1]}"
	first=$(borrow "${VFS[0]}")
	second=$(BORROWER=node2 borrow "${VFS[1]}")
	assert_eq "$(traits node2 "$second")" "$(<"$SCRATCH/traits")"
	first=$(disk_of node1 "$first") second=$(disk_of node2 "$second")

	# They share one namespace, so each keeps to its own part.
	start_io node1 "$first"
	assert_eq "$(on node2 "dd if=$second bs=1M count=1 iflag=direct status=none | sha256sum")" "$sum"
	round_trip node2 "$second" 2
	io_goes_on node1 "$first"
	stop_io node1
	assert_eq "$(driver_of "$LENDER" "$pf")" nvme
	tested "NVMe VF" "$(<"$SCRATCH/traits")" "two VFs with verified data on two borrowers at once"
}

scenario "every node sees every offer and change" everyone_sees_changes
scenario "--to hides an offer from the other nodes" only_the_named
main scenario "of three nodes that race, one wins and the others are told who" race
scenario "two nodes borrow from each other, under I/O and config traffic" circle node0 node1
scenario "three nodes borrow in a circle" circle node0 node1 node2
scenario "two igb VFs serve two borrowers" igb_vfs
main scenario "two NVMe VFs serve two borrowers" nvme_vfs
finish
