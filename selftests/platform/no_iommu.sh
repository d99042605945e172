#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Nodes without an IOMMU open no window and lend nothing, until the operator opts in.
# The lender has a drive, and a device whose BAR lies beyond the window.

# shellcheck source=selftests/lib/check.sh
. "$(dirname "$0")/../lib/check.sh"

link_is_refused()
{
	insert_modules "$LENDER" "$BORROWER"
	wait_for 30 holds links '.[0] | .state == "refused" and (.reason | test("not behind an IOMMU"))'
	assert_eq "$(links '.[0].window_size')" 0
}

lending_is_refused()
{
	on "$LENDER" "echo 1 >/sys/module/smartio_lender/parameters/allow_unsafe_interrupts"
	refused 1 "not behind an IOMMU" "$LENDER" "smartio-lend $DEVICE" "smartio-lend $DEVICE --force"
}

opt_in()
{
	local node

	for node in "$LENDER" "$BORROWER"; do
		examine "$node" "smartio-lend check"
		on "$node" "$(grep -o 'write 1 to [^ ]*allow_unsafe_dma' "$SCRATCH/findings" |
			sed 's/write 1 to/echo 1 >/')"
	done
	link_is_back
	lend_check "$DEVICE"
	failures ""
	found warning iommu "$NTB" "allow_unsafe_dma lets every peer read and write all memory"
	found warning interrupt-remapping host "off, like the IOMMU"
	found ok bars "$DEVICE" "within the window"
	borrow_check
	failures ""

	borrow_drive
	round_trip "$BORROWER" "$DISK" 4
	refused 1 "itself borrowed" "$BORROWER" "smartio-lend $SHADOW --force"
}

what_is_given_up()
{
	local far

	far=$(find_device 1b36:0005)
	lend_check "$far"
	found failed bars "$far" "beyond the window"
	lend "$far" "$far --force"
	lend "$DEVICE"
	errors 1 "BAR 2 .* lies at .*no IOMMU" "$BORROWER" "smartio-borrow $LENDER_NAME/$far"
	errors 1 "DMA window .* only with an IOMMU" "$BORROWER" "smartio-borrow $REMOTE --dma-window 8M"
}

# The drive of a hung lender keeps running, and only the window can be closed on it.
window_is_the_fence()
{
	ends_at_once
	borrow_drive
	echo "cluster thaw $LENDER" >>"$SCRATCH/undo"
	cluster freeze "$LENDER"
	on "$BORROWER" "echo 3600000 >/sys/module/ntb_map/parameters/heartbeat_timeout_ms"
	undo "$BORROWER" "echo 5000 >/sys/module/ntb_map/parameters/heartbeat_timeout_ms"
	on "$BORROWER" setpci -s "$SHADOW" COMMAND
	wait_for 10 holds links '.[0].reason // "" | test("had to be cut off")'
}

always scenario "the link is refused" link_is_refused
scenario "lending is refused, even by force" lending_is_refused
scenario "with the opt-in that check names, a drive is lent" opt_in
scenario "a BAR beyond the window and a DMA window are refused" what_is_given_up
scenario "a lender that stops answering is shut out" window_is_the_fence
finish
