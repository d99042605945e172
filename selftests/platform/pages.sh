#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The borrower has pages of 64 KiB, and the lender of 4 KiB. Each has a drive, an edu device and a
# display. The borrower has two drives side by side, and the lender one that transfers 8 KiB at most.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

DISPLAY=1234:1111
NVME_VERSION=00010400

neighbours()
{
	local first

	first=$(drives_called first)
	errors 1 "BAR 0 of $first shares a page with $(drives_called second); boot with" "$LENDER" \
		"smartio-lend $first"
}

# The client has the doorbells' page mapped, and looks at what else is in it.
registers_stay_hidden()
{
	local phys resets

	provokes unanswered-reads
	share
	enlist "$BORROWER"
	resets=$(offer .resets)
	round_trip "$BORROWER" "${DISKS[$BORROWER]}"
	(($(interrupts "$BORROWER" snvme) > 0))

	phys=$(on "$BORROWER" grep map_doorbells /proc/vmallocinfo | grep -o 'phys=0x[0-9a-f]*')
	phys=$((${phys#phys=} & ~0xffff))
	assert_eq "$(peek "$LENDER" "$DEVICE" 0 8)" "$NVME_VERSION"
	[[ $(on "$BORROWER" busybox devmem $((phys + 8))) != "0x$NVME_VERSION" ]]

	# Nor does a write there disable the controller.
	on "$BORROWER" busybox devmem $((phys + 0x14)) 32 0
	round_trip "$BORROWER" "${DISKS[$BORROWER]}"
	assert_eq "$(offer .resets)" "$resets"
}

# aim_at VENDOR:DEVICE: sets SOURCE and TARGET.
aim_at()
{
	load_edu "$BORROWER" dma_bits=64
	take "$(find_device "$EDU")"
	SOURCE=$SHADOW
	take "$(find_device "$1")" "" "--driver none"
	TARGET=$SHADOW
}

# The device copies from the start of the target's BAR to the driver's page.
copies_from_target()
{
	local page

	read -r page _ < <(on "$BORROWER" cat "$PCI/devices/$SOURCE/page")
	edu "$BORROWER" "$SOURCE" dma "read $(on "$BORROWER" cat "$PCI/devices/$SOURCE/peer")"
	edu "$BORROWER" "$SOURCE" dma "write $page"
}

route_takes_whole_pages()
{
	local position

	aim_at "$DISPLAY"
	position=$(log_position "$BORROWER")
	assert_error 1 "No route to host" edu "$BORROWER" "$SOURCE" peer "$TARGET"
	logged "$BORROWER" "$position" "maps only whole pages of 64 KiB"

	on "$BORROWER" "echo 65536 >/sys/module/edu_test/parameters/peer_size"
	edu "$BORROWER" "$SOURCE" peer "$TARGET"
	peek "$BORROWER" "$TARGET" 0 0=0x6b6f 0
	copies_from_target
	on "$BORROWER" grep -q "' ok$'" "$PCI/devices/$SOURCE/page"
}

# A drive's BAR has 16 KiB. Its first register reads the same by DMA.
route_to_small_bar()
{
	local first before

	aim_at "$NVME"
	edu "$BORROWER" "$SOURCE" peer "$TARGET"
	first=$(peek "$BORROWER" "$TARGET" 0 0)
	before=$(counter "$BORROWER" "$LENDER" dma_bytes)
	copies_from_target
	assert_eq "$(counter "$BORROWER" "$LENDER" dma_bytes)" "$before"
	assert_eq "$(on "$BORROWER" "cut -d' ' -f3- $PCI/devices/$SOURCE/page | od -An -N2 -tx2" | xargs)" \
		"${first:4}"
}

transfers_below_a_page()
{
	DEVICE=$(drives_called short)
	share
	errors 1 "at most 8 KiB at once, and this node's pages have 64 KiB; boot" "$BORROWER" \
		"smartio-borrow $LENDER_NAME/$DEVICE"
	wait_for 30 borrowers_are
}

scenario "a BAR is not lent with its neighbour's part of a page" swapped neighbours
scenario "a shared drive's doorbells do not show its other registers" swapped registers_stay_hidden
scenario "a route is made of its lender's pages" swapped route_takes_whole_pages
scenario "a route leads to a BAR that is smaller than its borrower's page" route_to_small_bar
scenario "a shared drive must transfer a page at once" transfers_below_a_page
finish
