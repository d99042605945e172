#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# BARs of odd sizes, config space, IOMMU groups, and what cannot be lent.

# shellcheck source=selftests/lib/device.sh
. "$(dirname "$0")/../lib/device.sh"

IVSHMEM=1af4:1110
WATCHDOG=8086:25ab
XHCI=1033:0194

# Also one of 256 bytes, which is alone in its page.
large_bar()
{
	local address

	address=$(find_device "$IVSHMEM")
	take "$address" "" "--driver none"
	assert_match "$(on "$BORROWER" lspci -v -s "$SHADOW" | xargs)" \
		'32-bit, non-prefetchable.*size=256\].*64-bit, prefetchable.*size=4G\]'
	peek "$BORROWER" "$SHADOW" 2 0=0x11111111 0x80000000=0x22222222 0xfffffffc=0x33333333 0
	peek "$BORROWER" "$SHADOW" 0 0=0x44444444 0
	assert_eq "$(peek "$LENDER" "$address" 2 0 0x80000000 0xfffffffc 0x40000000=0x55555555 |
		xargs)" "11111111 22222222 33333333"
	assert_eq "$(peek "$LENDER" "$address" 0 0)" 44444444
	assert_eq "$(peek "$BORROWER" "$SHADOW" 2 0x40000000)" 55555555
}

bar_too_large()
{
	local address

	address=$(find_device 1b36:0005)
	lend "$address"
	refused 1 \
		"BAR 2 does not fit: it needs 32 GiB of $LENDER_NAME's NTB window, which has 16383 MiB free" \
		"$BORROWER" "smartio-borrow $LENDER_NAME/$address"
}

# Firmware gives each a page. Linux packs them, once it has to place them itself.
small_bars()
{
	local first second

	first=$(find_device "$WATCHDOG" 1) second=$(find_device "$WATCHDOG" 2)
	on "$LENDER" "cd $PCI; echo 1 >devices/$first/remove; echo 1 >devices/$second/remove
		echo 1 >rescan"
	refused 1 "shares a page with $second; boot with pci=resource_alignment=$first" \
		"$LENDER" "smartio-lend $first --force"

	on "$LENDER" "cd $PCI; echo $first\\;$second >resource_alignment
		echo 1 >devices/$first/remove; echo 1 >devices/$second/remove; echo 1 >rescan"
	take "$first" --force "--driver none"
}

no_reset()
{
	local address

	address=$(find_device "$WATCHDOG" 3)
	refused 1 "cannot be reset.*--force" "$LENDER" "smartio-lend $address"
	take "$address" --force "--driver none"
}

only_io_ports()
{
	refused 1 "only I/O-port BARs" "$LENDER" "smartio-lend $(find_device 1b36:0002) --force"
}

virtio_without_iommu()
{
	local address

	address=$(find_device 1af4:1044)
	one_error 1 "without ACCESS_PLATFORM" "$LENDER" "smartio-lend $address"
	assert_eq "$(driver_of "$LENDER" "$address")" virtio-pci
	assert_eq "$(offers length)" 0
}

# config NODE ADDRESS REGISTER[=VALUE]...
config()
{
	on "$1" setpci -s "${@:2}" | xargs
}

vendor_config()
{
	local address

	# 0x60 has the USB release; nothing uses 0xf0.
	address=$(find_device "$XHCI")
	take "$address" "" "--driver none"
	assert_eq "$(config "$LENDER" "$address" 60.b)" 30
	assert_eq "$(config "$BORROWER" "$SHADOW" 60.b f0.l=5a5a5a5a f0.l)" "00 00000000"
	assert_eq "$(config "$LENDER" "$address" f0.l)" 00000000
	give_back "$address"

	take "$address" --allow-vendor-config "--driver none"
	assert_eq "$(config "$BORROWER" "$SHADOW" 60.b f0.l=5a5a5a5a f0.l)" "30 5a5a5a5a"
	assert_eq "$(config "$LENDER" "$address" f0.l f0.l=0)" 5a5a5a5a
}

# Even with the vendor's registers open, and after writing all-ones to each byte in turn.
lender_keeps_its_settings()
{
	local address kept="BASE_ADDRESS_0 BASE_ADDRESS_1 BASE_ADDRESS_3 ROM_ADDRESS CAP_PM+4.w"
	local before after

	kept+=" CAP_EXP+10.w ECAP_AER+8.l ECAP_AER+c.l INTERRUPT_LINE"
	address=$(find_device 8086:10d3)
	take "$address" --allow-vendor-config "--driver none"
	assert_match "$(on "$LENDER" lspci -vv -s "$address")" "Advanced Error Reporting"
	assert_eq "$(on "$BORROWER" lspci -v -s "$SHADOW" | sed -n 's/.*Capabilities: \[...\?\( v.\)\?\] //p' |
		cut -d' ' -f1 | xargs)" "Power MSI: Express MSI-X: Null Device"

	before=$(config "$LENDER" "$address" "$kept")
	on "$BORROWER" "head -c 4096 /dev/zero | tr '\\0' '\\177' >$PCI/devices/$SHADOW/config"
	assert_eq "$(config "$LENDER" "$address" "$kept")" "$before"

	read -ra after < <(config "$LENDER" "$address" COMMAND CAP_EXP+8.w CAP_MSI+4.l)
	assert_eq $((0x${after[0]} & 6)) 6
	assert_eq $((0x${after[1]} & 0xae0)) 0
	assert_eq "${after[2]}" 00000000
}

# An NVMe drive and an edu device in one slot, of which the latter has no reset of its own.
whole_group()
{
	local drive edu

	drive=$(find_device "$NVME") edu=$(find_device "$EDU" 4)
	assert_eq "${drive%.0}.1" "$edu"
	load_edu "$BORROWER"
	take "$edu"
	assert_match "$SHADOW" '\.1$'
	assert_eq "$(on "$BORROWER" "ls $PCI/devices/$SHADOW/iommu_group/devices" | xargs)" \
		"${SHADOW%.1}.0 $SHADOW"
	edu "$BORROWER" "$SHADOW" copies
	edu "$BORROWER" "$SHADOW" interrupts 5
	round_trip "$BORROWER" "$(disk_of "$BORROWER" "${SHADOW%.1}.0")"

	on "$BORROWER" smartio-borrow return "${SHADOW%.1}.0"
	assert_eq "$(offers 'map(.state)')" '["offered","offered"]'
}

removed_and_rescanned()
{
	load_edu "$BORROWER"
	take "$(find_device "$EDU")"
	on "$BORROWER" "echo 1 >$PCI/devices/$SHADOW/remove && test ! -e $PCI/devices/$SHADOW &&
		echo 1 >$PCI/rescan"
	edu "$BORROWER" "$SHADOW" copies
	edu "$BORROWER" "$SHADOW" interrupts 5
}

# path_without_reads FAULT MESSAGE
path_without_reads()
{
	local address

	address=$(find_device 8086:10d3)
	lend "$address"
	# shellcheck disable=SC2064
	trap "ntb_fault $LENDER $BORROWER $1 false" EXIT
	ntb_fault "$LENDER" "$BORROWER" "$1" true
	one_error 1 "$2" "$BORROWER" "smartio-borrow $LENDER_NAME/$address --driver none"
	assert_eq "$(offers '.[0].state') $(links '.[0].window_used')" "offered 65536"
	ntb_fault "$LENDER" "$BORROWER" "$1" false
	borrow "$address" "--driver none"
}

full_window()
{
	local first second

	first=$(find_device "$EDU" 1) second=$(find_device "$EDU" 2)
	load_card "$BORROWER"
	take "$first" "" "--driver card_test"
	fill_window "$BORROWER" "$SHADOW"
	lend "$second"
	refused 1 \
		"DMA window does not fit: it needs 256 MiB of $BORROWER_NAME's NTB window, which has 65472 KiB free" \
		"$BORROWER" "smartio-borrow $LENDER_NAME/$second --driver none"
	borrow "$second" "--driver none --dma-window 32M"
}

# Three devices change hands at random, with slices from 1 to 256 MiB.
no_fragmentation()
{
	local addresses=() n address script="set -e;" held=()

	for n in 1 2 3; do
		addresses+=("$(find_device "$EDU" "$n")")
		lend "${addresses[-1]}"
	done
	RANDOM=1
	for _ in {1..12}; do
		n=$((RANDOM % 3)) address=$LENDER_NAME/${addresses[n]}
		script+=${held[n]:+" smartio-borrow return $address;"}
		script+=" smartio-borrow $address --driver none"
		script+=" --dma-window $((1 + RANDOM % (1 << RANDOM % 9)))M;"
		held[n]=$address
	done
	on "$BORROWER" "$script for device in ${held[*]}; do smartio-borrow return \$device; done"

	assert_eq "$(links '.[0].window_used')" 65536
	load_card "$BORROWER"
	fill_window "$BORROWER" "$(borrow "${addresses[0]}" "--driver card_test")"
	assert_eq "$(links '.[0].window_used')" $(((16320 << 20) + 65536))
}

scenario "a BAR of 4 GiB and one of 256 bytes" large_bar
scenario "a BAR that is larger than the window" bar_too_large
scenario "small BARs that share a page" small_bars
scenario "a device without a reset" no_reset
scenario "a device with only I/O-port BARs" only_io_ports
scenario "virtio without ACCESS_PLATFORM" virtio_without_iommu
scenario "vendor-specific config space is closed until it is allowed" vendor_config
scenario "a borrower cannot move a BAR or change the link" lender_keeps_its_settings
scenario "two functions of one IOMMU group" whole_group
scenario "a shadow that is removed and rescanned" removed_and_rescanned
scenario "an NTB that does not carry reads" path_without_reads drop-reads \
	"reads do not cross the NTB to $LENDER_NAME"
scenario "a root complex that does not pass them on" path_without_reads drop-peer-reads \
	"do not get from its NTB to the device; its root complex"
scenario "a full window" full_window
scenario "window space does not fragment away" no_fragmentation
finish
