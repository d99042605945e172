#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What a borrower's driver does must not bring a node down. Each node has one CPU,
# an edu device and a display, and the lender a drive.

# shellcheck source=selftests/lib/device.sh
. "$(dirname "$0")/../lib/device.sh"

TRACING=/sys/kernel/tracing
DISPLAY=1234:1111

# The emulator forgives an access that nothing decodes, so the order of events is checked.
bars_hide_in_a_reset()
{
	local bar trace iova

	provokes unanswered-reads
	bar=$(on "$LENDER" "head -n 1 $PCI/devices/$DEVICE/resource" | cut -d' ' -f1)
	borrow_drive
	undo "$LENDER" "cd $TRACING && echo >set_event && echo >kprobe_events"
	on "$LENDER" "{ mountpoint -q $TRACING || mount -t tracefs none $TRACING; } && cd $TRACING &&
		echo 'p:decoding_off pci_write_config_word where=\$arg2:u16 value=\$arg3:u16' >kprobe_events &&
		echo 'where == 4 && !(value & 2)' >events/kprobes/decoding_off/filter &&
		echo iommu:map iommu:unmap decoding_off >set_event && echo >trace"
	on "$BORROWER" "echo 1 >$PCI/devices/$SHADOW/reset"
	trace=$(on "$LENDER" cat "$TRACING/trace")

	iova=$(sed -n "s/.* map: .*iova=\(0x[0-9a-f]*\) .*paddr=$bar .*/\1/p" <<<"$trace")
	assert_match "$iova" '^0x[0-9a-f]+$'
	assert_eq "$(grep -E "iova=$iova |decoding_off" <<<"$trace" | grep -oE ' (unmap|map|decoding_off):' |
		uniq | xargs)" "unmap: decoding_off: map:"
	round_trip "$BORROWER" "$DISK"
}

# Leaves a command line in $SCRATCH that makes 40 routes. A mapping may fail to give way.
prepare_route()
{
	local source

	load_edu "$BORROWER"
	take "$(find_device "$EDU")"
	source=$PCI/devices/$SHADOW
	take "$(find_device "$DISPLAY")" "" "--driver none"
	echo "made=0
		for ((tries = 0; tries < 400 && made < 40; tries++)); do
			echo $SHADOW 2>/dev/null >$source/peer && made=\$((made + 1))
		done
		echo \$made" >"$SCRATCH/routes-$BORROWER"
}

make_routes()
{
	assert_eq "$(feed "$1" bash <"$SCRATCH/routes-$1")" 40
}

crossing_routes()
{
	local node

	prepare_route
	(swapped prepare_route)
	together "make_routes $LENDER" "make_routes $BORROWER"
	for node in "$LENDER" "$BORROWER"; do
		assert_eq "$(BORROWER=$node devices 'map(.state)')" '["borrowed","borrowed"]'
	done
}

main scenario "a function's BARs are out of reach while its borrower resets it" bars_hide_in_a_reset
main scenario "two nodes set up routes towards each other, and keep their loans" crossing_routes
finish
