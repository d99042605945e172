#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Nodes that do not remap interrupts: refused, until the operator opts in by name.

# shellcheck source=selftests/lib/device.sh
. "$(dirname "$0")/../lib/device.sh"

# allow NODE MODULE
allow()
{
	undo "$1" "echo 0 >/sys/module/$2/parameters/allow_unsafe_interrupts"
	on "$1" "echo 1 >/sys/module/$2/parameters/allow_unsafe_interrupts"
}

opted_in()
{
	allow "$LENDER" smartio_lender
	allow "$BORROWER" smartio_borrower
	"$@"
}

refusals()
{
	refused 1 "remapping is off.*smartio_lender's allow_unsafe_interrupts" \
		"$LENDER" "smartio-lend $DEVICE --force"
	allow "$LENDER" smartio_lender
	lend "$DEVICE"
	refused 1 "remapping is off.*smartio_borrower's allow_unsafe_interrupts" \
		"$BORROWER" "smartio-borrow $REMOTE"
}

affinity()
{
	borrow_drive
	start_io "$BORROWER" "$DISK"
	affinity_follows
	stop_io "$BORROWER"
}

# x86 can place several MSI vectors of one function only through remapping.
one_msi_vector()
{
	on "$BORROWER" modprobe vfio_iommu_type1 allow_unsafe_interrupts=1
	take "$(find_device 1033:0194)" "" "--driver vfio-pci --interrupts direct"
	assert_error 1 "only 1 of 16 vectors" vfio_user "$BORROWER" xhci "$SHADOW"
}

scenario "lending and borrowing are refused" refusals
scenario "once allowed, IRQ affinity changes take effect" opted_in affinity
scenario "only the vectors that can be delivered are granted" opted_in one_msi_vector
finish
