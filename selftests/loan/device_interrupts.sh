#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each kind of interrupt, and a small DMA mask. The first three edu devices share a line.

# shellcheck source=selftests/lib/device.sh
. "$(dirname "$0")/../lib/device.sh"

# counted NODE ADDRESS COUNT: it raises that many, and its handler runs for each.
counted()
{
	local before

	before=$(interrupts "$1" " $2")
	edu "$1" "$2" interrupts "$3"
	(($(interrupts "$1" " $2") >= before + $3))
}

msi()
{
	local address relayed traits

	address=$(find_device "$EDU")
	load_edu "$LENDER"
	load_edu "$BORROWER"
	counted "$LENDER" "$address" 20
	edu "$LENDER" "$address" copies
	traits=$(traits "$LENDER" "$address")

	take "$address"
	relayed=$(interrupts "$LENDER" smartio_lender)
	counted "$BORROWER" "$SHADOW" 20
	assert_eq "$(interrupts "$LENDER" smartio_lender)" "$relayed"
	edu "$BORROWER" "$SHADOW" copies
	assert_eq "$(on "$BORROWER" cat "$PCI/devices/$SHADOW/dma_mask_bits")" 28
	assert_eq "$(traits "$BORROWER" "$SHADOW")" "$traits"
	tested "QEMU edu" "$traits" "DMA with a 28-bit mask; the driver is the tests' own"
}

# The slice lies beyond the mask's reach, so the addresses must come from a chunk.
small_mask_in_a_large_window()
{
	load_edu "$BORROWER"
	take "$(find_device "$EDU")" "" "--dma-window 8G"
	edu "$BORROWER" "$SHADOW" copies
}

shared_intx()
{
	local first second home children=() pid

	first=$(find_device "$EDU" 1) second=$(find_device "$EDU" 2) home=$(find_device "$EDU" 3)
	load_edu "$LENDER" msi=0
	load_edu "$BORROWER" msi=0
	assert_eq "$(on "$LENDER" "cd $PCI/devices; sort -u $first/irq $second/irq $home/irq" |
		wc -l)" 1
	take "$first"
	first=$SHADOW
	take "$second"
	second=$SHADOW

	# One function's interrupts do not reach the other's driver.
	counted "$BORROWER" "$first" 10
	assert_eq "$(interrupts "$BORROWER" " $second")" 0

	counted "$BORROWER" "$first" 100 &
	children+=($!)
	counted "$BORROWER" "$second" 100 &
	children+=($!)
	counted "$LENDER" "$home" 100
	for pid in "${children[@]}"; do
		wait "$pid"
	done
	tested "QEMU edu" "$(traits "$BORROWER" "$first")" \
		"two borrowed and one local on one line"
}

# A line that nobody serves must not storm on the lender, nor starve its other users.
unserved_intx()
{
	local home before

	home=$(find_device "$EDU" 3)
	load_edu "$LENDER" msi=0
	take "$(find_device "$EDU")" "" "--driver none"
	before=$(interrupts "$LENDER" " $home")
	peek "$BORROWER" "$SHADOW" 0 0x60=1 0x24
	counted "$LENDER" "$home" 10
	(($(interrupts "$LENDER" " $home") < before + 100))
}

# multi_message_msi MODE RELAYED
multi_message_msi()
{
	take "$(find_device 1033:0194)" "" "--driver vfio-pci --interrupts $1"
	assert_eq "$(vfio_user "$BORROWER" xhci "$SHADOW" | xargs)" "$(seq -s " " 0 15)"
	assert_eq "$(offers '.[0].relayed_interrupts')" "$2"
}

user_space_dma()
{
	take "$(find_device "$EDU")" "" "--driver vfio-pci"
	assert_eq "$(devices '.[0].interrupts')" relayed
	vfio_user "$BORROWER" edu "$SHADOW"
	vfio_user "$BORROWER" edu "$SHADOW"

	# The kernel's own domain works again afterwards.
	load_edu "$BORROWER"
	on "$BORROWER" "cd $PCI/devices/$SHADOW && echo $SHADOW >driver/unbind &&
		echo >driver_override && echo $SHADOW >$PCI/drivers_probe"
	edu "$BORROWER" "$SHADOW" copies
}

scenario "MSI, and DMA with a 28-bit mask" msi
scenario "a 28-bit mask in a window of 8 GiB" small_mask_in_a_large_window
scenario "INTx on a line that is shared with the lender" shared_intx
scenario "INTx that the borrower does not serve" unserved_intx
scenario "each vector of a multi-message MSI" multi_message_msi direct 0
scenario "and relayed" multi_message_msi relayed 16
scenario "VFIO works with relayed interrupts, and a kernel driver after it" user_space_dma
finish
