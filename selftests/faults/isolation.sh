#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What a lent device and its borrower cannot do. It needs the exact mode, strict
# IOMMUs, and edu devices that can name any address.

# shellcheck source=selftests/lib/fault.sh
. "$(dirname "$0")/../lib/fault.sh"

page_text()
{
	on "$1" cat "$PCI/devices/$2/page" | cut -d' ' -f3
}

# Borrow an edu device, and fill its buffer with a text that shows where it gets to.
armed()
{
	local device_addr

	load_edu "$BORROWER" dma_bits=64
	take "$(find_device "$EDU")"
	ROGUE=$SHADOW
	read -r device_addr _ < <(on "$BORROWER" cat "$PCI/devices/$ROGUE/page")
	edu "$BORROWER" "$ROGUE" page intruder
	edu "$BORROWER" "$ROGUE" dma "read $device_addr"
	edu "$BORROWER" "$ROGUE" page ""
	edu "$BORROWER" "$ROGUE" dma "write $device_addr"
	assert_eq "$(page_text "$BORROWER" "$ROGUE")" intruder
}

# blocked_by NODE DEVICE_ADDRESS: that node's IOMMU stops the write, and says so.
blocked_by()
{
	local position

	position=$(log_position "$1")
	edu "$BORROWER" "$ROGUE" dma "write $2"
	wait_for 10 logged "$1" "$position" "DMA Write.*fault addr"
}

lenders_ram()
{
	local home physical

	armed
	home=$(find_device "$EDU" 2)
	load_edu "$LENDER" dma_bits=64
	edu "$LENDER" "$home" page private
	read -r _ physical _ < <(on "$LENDER" cat "$PCI/devices/$home/page")

	# Depending on where the page lies, that address is in the slice or beyond it.
	edu "$BORROWER" "$ROGUE" dma "write $physical"
	assert_eq "$(page_text "$LENDER" "$home")" private
	blocked_by "$LENDER" 0x1000
}

unmapped_in_its_slice()
{
	local device_addr

	armed
	read -r device_addr _ < <(on "$BORROWER" cat "$PCI/devices/$ROGUE/page")
	blocked_by "$BORROWER" $((device_addr - (1 << 20)))
}

# data_bar NODE PEER: the file of its NTB's largest BAR.
data_bar()
{
	on "$1" "ls -S $PCI/devices/$(link_of "$1" "$2" .ntb)/resource[0-5] | head -n 1"
}

# aperture NODE PEER: the address of that.
aperture()
{
	local file

	file=$(data_bar "$@")
	on "$1" "sed -n $((${file: -1} + 1))p ${file%?}" | cut -d' ' -f1
}

other_slice()
{
	local device_addr size=$((256 << 20))

	armed
	take "$(find_device "$EDU" 2)"
	edu "$BORROWER" "$SHADOW" page private
	read -r device_addr _ < <(on "$BORROWER" cat "$PCI/devices/$SHADOW/page")

	# The slices lie side by side, after the first 2 MiB of the window.
	blocked_by "$LENDER" $((size + device_addr))
	blocked_by "$LENDER" \
		$(($(aperture "$LENDER" "$BORROWER") + (2 << 20) + size + device_addr % size))
	assert_eq "$(page_text "$BORROWER" "$SHADOW")" private
}

control_area()
{
	armed
	blocked_by "$LENDER" $(($(aperture "$LENDER" "$BORROWER")))
	link_is up
}

after_unmap()
{
	armed
	assert_eq "$(on "$BORROWER" cat "$PCI/devices/$ROGUE/iommu_group/type")" DMA
	edu "$BORROWER" "$ROGUE" stops_at_unmap
}

# The drive's admin interrupt is aimed at a remapping entry of the lender's own.
lenders_interrupts()
{
	local home table message before

	home=$(find_device "$EDU" 2)
	load_edu "$LENDER"
	message=0x$(on "$LENDER" setpci -s "$home" CAP_MSI+4.l)
	before=$(interrupts "$LENDER" " $home")
	borrow_drive
	table=0x$(on "$BORROWER" setpci -s "$SHADOW" CAP_MSIX+4.l)
	table=$((table & ~7))

	provokes unanswered-reads
	undo "$LENDER" "smartio-lend reclaim $DEVICE --now"
	peek "$BORROWER" "$SHADOW" 0 $((table + 12))=1 "$table"="$message" $((table + 8))=0 \
		$((table + 12))=0 "$table"

	# The command is carried out, and its interrupt goes nowhere until nvme polls.
	on "$BORROWER" "nvme admin-passthru ${DISK%n*} -o 6 --cdw10=1 -l 4096 -r -t 1000 >/dev/null"
	logged "$BORROWER" 1 "QID 0 timeout, completion polled"
	assert_eq "$(interrupts "$LENDER" " $home")" "$before"
}

# window OFFSET...: read the lender's window directly. edu's register 0 identifies it.
window()
{
	feed "$BORROWER" "python3 -S - $(data_bar "$BORROWER" "$LENDER") $*" <"$HELPERS/peek.py" |
		xargs
}

only_borrowed_bars()
{
	local first second offset

	provokes unanswered-reads
	first=$(find_device "$EDU" 1) second=$(find_device "$EDU" 2)
	lend "$second"
	take "$first" "" "--driver none"
	offset=$(on "$BORROWER" head -n 1 "$PCI/devices/$SHADOW/resource" | cut -d' ' -f1)
	offset=$((offset - $(aperture "$BORROWER" "$LENDER")))
	assert_eq "$(window "$offset" $((offset - 4)) $((offset + (1 << 20))))" \
		"010000ed ffffffff ffffffff"
	on "$BORROWER" smartio-borrow return "$SHADOW"
	assert_eq "$(window "$offset")" ffffffff
}

main scenario "a lent device cannot write the lender's RAM" lenders_ram
scenario "nor what its borrower has not mapped" unmapped_in_its_slice
scenario "nor another device's slice" other_slice
scenario "nor the control area" control_area
main scenario "nor a buffer after its unmap" after_unmap
scenario "nor raise an interrupt on the lender" lenders_interrupts
main scenario "a borrower reaches only its BARs, and only until it returns them" only_borrowed_bars
finish
