#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# DMA to another device's BAR, a frame buffer, in each placement. node1 borrows.
# It needs the exact mode and strict IOMMUs.

# shellcheck source=selftests/lib/fault.sh
. "$(dirname "$0")/../lib/fault.sh"

DISPLAY=1234:1111

# obtain NODE VENDOR:DEVICE DRIVER: prints the address on the borrower of that node's device.
obtain()
{
	local address

	address=$(LENDER=$1 find_device "$2")
	if [[ $1 != "$BORROWER" ]]; then
		LENDER=$1 lend "$address"
		LENDER_NAME=$1 borrow "$address" "--driver $3"
		return
	fi
	undo "$1" "cd $PCI/devices/$address && echo $address >driver/unbind; echo >driver_override"
	on "$1" "cd $PCI/devices/$address && echo $3 >driver_override &&
		{ [ ! -e driver ] || echo $address >driver/unbind; } &&
		{ [ $3 != vfio-pci ] || modprobe $3; } && echo $address >$PCI/drivers_probe"
	echo "$address"
}

# admit SOURCE_NODE SOURCE TARGET: some NTBs must be told of the borrower's own devices.
admit()
{
	[[ $1 != "$BORROWER" ]] || on "$1" "echo $2 >$PCI/devices/$3/smartio_admit"
}

dma_bytes()
{
	cluster stats --json | jq -c 'map({key: "\(.from)>\(.to)", value: .dma_bytes}) | from_entries'
}

# crossed BEFORE LEAST: the directions in which at least that much has been moved since.
crossed()
{
	dma_bytes | jq -r --argjson before "$1" --argjson least "$2" \
		'[to_entries[] | select(.value - $before[.key] >= $least) | .key] | join(" ")'
}

# drive_to_bar MODE SOURCE_NODE TARGET_NODE CROSSED: queues and commands stay below 4 KiB.
drive_to_bar()
{
	local drive target before

	drive=$(obtain "$2" "$NVME" vfio-pci) target=$(obtain "$3" "$DISPLAY" vfio-pci)
	admit "$2" "$drive" "$target"
	before=$(dma_bytes)
	vfio_user "$BORROWER" "$1" "$drive" "$target"
	assert_eq "$(crossed "$before" 4096)" "$4"
	assert_eq "$(crossed "$before" $((128 << 10)))" "$4"

	# Only the two admin commands are left to fetch from the borrower.
	[[ $1 != nvme-queues ]] || assert_eq "$(crossed "$before" 512)" "$4"
}

# pair SOURCE_NODE TARGET_NODE: sets SOURCE and TARGET.
pair()
{
	load_edu "$BORROWER"
	SOURCE=$(obtain "$1" "$EDU" edu_test) TARGET=$(obtain "$2" "$DISPLAY" none)
	admit "$1" "$SOURCE" "$TARGET"
}

# Sets AT to the device address of the BAR.
map_target()
{
	edu "$BORROWER" "$SOURCE" peer "$TARGET"
	AT=$(on "$BORROWER" cat "$PCI/devices/$SOURCE/peer")
}

# aim SOURCE_NODE TARGET_NODE
aim()
{
	pair "$@"
	map_target
}

# The device copies the BAR's first word to offset 0x100.
copy()
{
	edu "$BORROWER" "$SOURCE" dma "read $AT"
	edu "$BORROWER" "$SOURCE" dma "write $((AT + 0x100))"
}

# Prints the directions that a copy has crossed, and fails if it has not arrived.
copy_crosses()
{
	local before

	peek "$BORROWER" "$TARGET" 0 0=0x600df00d 0x100=0 0 >/dev/null
	before=$(dma_bytes)
	copy
	assert_eq "$(peek "$BORROWER" "$TARGET" 0 0x100)" 600df00d
	crossed "$before" 1
}

# map_resource SOURCE_NODE TARGET_NODE CROSSED
map_resource()
{
	local messages='map(.messages_sent + .messages_received) | add' count ways

	aim "$1" "$2"
	count=$(BORROWER=$1 links "$messages")
	ways=$(copy_crosses)
	assert_eq "$ways" "$3"
	assert_eq "$(BORROWER=$1 links "$messages")" "$count"

	# The device address is free again, and the next mapping of a page gets it.
	peek "$BORROWER" "$TARGET" 0 0x100=0 0
	edu "$BORROWER" "$SOURCE" peer none
	edu "$BORROWER" "$SOURCE" dma "write $((AT + 0x100))"
	assert_eq "$(peek "$BORROWER" "$TARGET" 0 0x100)" 00000000
	edu "$BORROWER" "$SOURCE" copies
}

# The device's other mappings lie in the page that the route splits.
splits_large_pages()
{
	local choice=/sys/module/smartio_borrower/parameters/large_pages position ways

	undo "$BORROWER" "echo -1 >$choice"
	on "$BORROWER" "echo 1 >$choice"
	position=$(log_position "$BORROWER")
	pair node0 node2

	# The suspension unbinds this driver, whose files are gone until the loan has resumed.
	edu "$BORROWER" "$SOURCE" peer "$TARGET"
	wait_for 30 logged "$BORROWER" "$position" "suspended: .*needs small pages"
	wait_for 30 logged "$BORROWER" "$position" "from node0 resumed"

	map_target
	ways=$(copy_crosses)
	assert_eq "$ways" "node0>node2"
	edu "$BORROWER" "$SOURCE" copies
	assert_eq "$(devices 'map(.suspensions) | add')" 1
}

windows_are_empty()
{
	local node

	for node in "${NODES[@]}"; do
		BORROWER=$node holds links "all(.window_used == $(idle_use "$node"))" || return
	done
}

# target_goes SOURCE_NODE TARGET_NODE NODE COMMAND: the next loan of it is out of reach.
target_goes()
{
	local address

	address=$(LENDER=$2 find_device "$DISPLAY")
	aim "$1" "$2"
	peek "$BORROWER" "$TARGET" 0 0=0x600df00d 0
	copy
	on "$3" "${4//ADDRESS/$address}"
	LENDER=$2 wait_for 30 available "$address"

	TARGET=$(LENDER_NAME=$2 borrow "$address" "--driver none")
	peek "$BORROWER" "$TARGET" 0 0x100=0 0
	edu "$BORROWER" "$SOURCE" dma "write $((AT + 0x100))"
	assert_eq "$(peek "$BORROWER" "$TARGET" 0 0x100)" 00000000
	edu "$BORROWER" "$SOURCE" peer none
	edu "$BORROWER" "$SOURCE" copies
}

nothing_is_exported()
{
	[[ $(link_of node2 node0 .window_used) == $(idle_use node2) ]]
}

# The driver keeps its mapping, so only the end of the loan can revoke it.
source_is_lost()
{
	aim node0 node2
	not nothing_is_exported
	undo "$BORROWER" "echo 0 >$HOLD"
	on "$BORROWER" "echo 1 >$HOLD"
	on node0 smartio-lend reclaim "$(find_device "$EDU")" --now
	wait_for 10 nothing_is_exported
}

# is_refused LOG_PATTERN
is_refused()
{
	local position

	position=$(log_position "$BORROWER")
	assert_error 1 "No route to host" edu "$BORROWER" "$SOURCE" peer "$TARGET"
	logged "$BORROWER" "$position" "$1"
	edu "$BORROWER" "$SOURCE" copies
}

# route_rides_through NODE NODE: their link is cut, after the BAR was mapped.
route_rides_through()
{
	local drive target

	drive=$(obtain node0 "$NVME" vfio-pci) target=$(obtain node2 "$DISPLAY" vfio-pci)
	vfio_user "$BORROWER" nvme-recovers "$drive" "$target" >"$SCRATCH/vfio" &
	wait_for 60 grep -q ready "$SCRATCH/vfio"
	undo_here cluster mend "$@"
	cluster cut "$@"
	wait_for 30 grep -q "error event" "$SCRATCH/vfio"
	cluster mend "$@"
	wait $!
}

# The next loan's DMA goes by way of the borrower.
lenders_lose_their_link()
{
	local ways

	ends_at_once
	aim node0 node2
	cluster cut node0 node2
	trap 'cluster mend node0 node2' EXIT
	wait_for 10 available "$(find_device "$EDU")"

	SOURCE=$(borrow "$(find_device "$EDU")")
	if [[ $(cluster_option .ntb) =~ switchtec|crosslink ]]; then
		is_refused "passes no other NTB's requests"
		return
	fi
	map_target
	ways=$(copy_crosses)
	assert_match "$ways" "^node0>node1"
}

# reads_do_not_pass TARGET_NODE LOG_PATTERN
reads_do_not_pass()
{
	load_edu "$BORROWER"
	SOURCE=$(obtain node0 "$EDU" edu_test) TARGET=$(obtain "$1" "$DISPLAY" none)
	ntb_fault "$1" node0 drop-peer-reads true
	# shellcheck disable=SC2064
	trap "ntb_fault $1 node0 drop-peer-reads false" EXIT
	is_refused "$2"
}

while read -r source target crossed; do
	scenario "a drive of $source reads into a BAR of $target" \
		drive_to_bar nvme "$source" "$target" "$crossed"
	scenario "and dma_map_resource() takes the same path" \
		map_resource "$source" "$target" "$crossed"
done <<'END'
node0 node1 node0>node1
node0 node0
node0 node2 node0>node2
node1 node0 node1>node0
END
main scenario "the drive's queues can be in that BAR too" \
	drive_to_bar nvme-queues node0 node2 "node0>node2"
main scenario "a route among large pages costs its loan one suspension" splits_large_pages
scenario "a target in the same lender is returned" \
	target_goes node0 node0 node1 "smartio-borrow return node0/ADDRESS"
main scenario "a target in another lender is reclaimed" \
	target_goes node0 node2 node2 "smartio-lend reclaim ADDRESS"
scenario "a local device's target is returned" \
	target_goes node1 node0 node1 "smartio-borrow return node0/ADDRESS"
scenario "the source is lost" source_is_lost
scenario "the borrower does not pass reads to its own BAR" \
	reads_do_not_pass node1 "root complex does not pass reads"
scenario "nor the target's lender" reads_do_not_pass node2 "do not reach the target on node2"
scenario "a route outlasts a cut between the lenders" route_rides_through node0 node2
scenario "and one to the source" route_rides_through node0 node1
scenario "and one to the target" route_rides_through node1 node2
scenario "with no time-out, the lenders lose their link" lenders_lose_their_link
always check "no window space is left taken" wait_for 30 windows_are_empty
finish
