#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Borrowed devices in KVM guests. node0 has two drives, two edu devices and two
# NICs on one cable. A boot is slow, so the cases of a group build on each other.

# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

# Above the 192 MiB that a guest's kernel is told to use.
GUEST_PAGE=0xf000000
IGB=8086:10c9

# for_guest ADDRESS [OPTIONS]: prints its address on the borrower.
for_guest()
{
	holds offers "any(.address == \"$1\")" || lend "$1" "$1 --reconnect-timeout 0"
	borrow "$1" "--driver vfio-pci ${2:-}"
}

# two_guests OPTIONS: a and b, each with a drive and an edu device.
two_guests()
{
	local name drive index=0

	for name in a b; do
		index=$((index + 1))
		drive=$(for_guest "$(find_device "$NVME" "$index")" "$1")
		echo "$drive" >"$SCRATCH/$name.drive"
		start_guest "$name" "$drive" "$(for_guest "$(find_device "$EDU" "$index")" "$1")"
	done
	for name in a b; do
		has_booted "$name"
		guest_round_trip "$name" >"$SCRATCH/$name.sum"
	done
}

# How many interrupts the lender passes on for a read. The firmware has caused some INTx.
relayed_for_a_read()
{
	local count='map(.relayed_interrupts) | add' before

	before=$(offers "$count")
	guest_sum a >&2
	echo $(($(offers "$count") - before))
}

relayed_by_default()
{
	two_guests ""
	assert_eq "$(devices 'map(.interrupts) | unique')" '["relayed"]'
	assert_match "$(relayed_for_a_read)" "^[1-9]"
}

direct_if_chosen()
{
	two_guests "--interrupts direct"
	assert_eq "$(relayed_for_a_read)" 0
}

# forged_interrupts: how many of b's the drive of a raises, once it has b's message.
# QEMU keeps a guest from the real MSI-X table, but not the device's own DMA engine.
forged_interrupts()
{
	local a b entry before own theirs

	a=$(<"$SCRATCH/a.drive") b=$(<"$SCRATCH/b.drive")
	entry=$(((0x$(on "$BORROWER" setpci -s "$a" CAP_MSIX+4.l) & ~7) + 16))
	read -ra own < <(peek "$BORROWER" "$a" 0 "$entry" $((entry + 8)) | xargs)
	read -ra theirs < <(peek "$BORROWER" "$b" 0 "$entry" $((entry + 8)) | xargs)
	before=$(interrupts "$BORROWER" "vfio-msix.1.*$b")

	peek "$BORROWER" "$a" 0 $((entry + 12))=1 "$entry"="0x${theirs[0]}" \
		$((entry + 8))="0x${theirs[1]}" $((entry + 12))=0 "$entry" >&2
	in_guest a "echo 2000 >/sys/block/nvme0n1/queue/io_timeout;
		dd if=/dev/nvme0n1 of=/dev/null bs=4k count=1 iflag=direct;
		echo 30000 >/sys/block/nvme0n1/queue/io_timeout; dmesg | grep 'completion polled'" >&2
	peek "$BORROWER" "$a" 0 $((entry + 12))=1 "$entry"="0x${own[0]}" \
		$((entry + 8))="0x${own[1]}" $((entry + 12))=0 "$entry" >&2
	echo $(($(interrupts "$BORROWER" "vfio-msix.1.*$b") - before))
}

forges()
{
	assert_eq "$(forged_interrupts)" "$1"
}

# guest_dma NAME FROM TO COMMAND: have its edu device move a word.
guest_dma()
{
	in_guest "$1" "cd \$(dirname \$(grep -l 0x11e8 /sys/bus/pci/devices/*/device)) &&
		printf '\\006' | dd of=config bs=1 seek=4 conv=notrunc status=none &&
		read -r bar _ <resource && devmem \$((bar + 0x80)) 64 $2 &&
		devmem \$((bar + 0x88)) 64 $3 && devmem \$((bar + 0x90)) 64 4 &&
		devmem \$((bar + 0x98)) 32 $4 &&
		while [ \$((\$(devmem \$((bar + 0x98)) 32) & 1)) = 1 ]; do sleep 0.1; done"
}

separate_memory()
{
	local physical address position

	in_guest a "devmem $GUEST_PAGE 32 0xAAAAAAAA"
	in_guest b "devmem $GUEST_PAGE 32 0xBBBBBBBB"
	guest_dma a "$GUEST_PAGE" 0x40000 1
	guest_dma a 0x40000 $((GUEST_PAGE + 4)) 3
	assert_eq "$(in_guest a "devmem $((GUEST_PAGE + 4))")" 0xAAAAAAAA

	# b's page by its guest address, by its host address, and past the end of a's RAM.
	guest_monitor b "gpa2hpa $GUEST_PAGE"
	until_shown b monitor.out "Host physical address"
	physical=$(on "$BORROWER" "grep -a 'Host physical' /tmp/b.monitor.out" | grep -oE '0x[0-9a-f]+' |
		tail -n 1)
	position=$(log_position "$LENDER")
	for address in $GUEST_PAGE $((physical < 256 << 20 ? GUEST_PAGE : physical)) \
		$((GUEST_PAGE + (256 << 20))) $((GUEST_PAGE + (512 << 20))); do
		guest_dma a 0x40000 "$address" 3
	done
	logged "$LENDER" "$position" "DMA Write.*fault addr"
	assert_eq "$(in_guest b "devmem $GUEST_PAGE")" 0xBBBBBBBB
}

hot_plugged_vf()
{
	local pf vf nic shadow

	pf=$(find_device "$IGB")
	nic=$(below "$LENDER" "$pf" net)
	far_end "$IGB"
	undo "$LENDER" "echo 0 >$PCI/devices/$pf/sriov_numvfs; ip link set $nic down"
	on "$LENDER" "ip link set $nic up && echo 0 >$PCI/devices/$pf/sriov_drivers_autoprobe &&
		echo 1 >$PCI/devices/$pf/sriov_numvfs && ip link set $nic vf 0 mac 52:54:00:00:ff:01"
	vf=$(find_device 8086:10ca)
	shadow=$(for_guest "$vf")

	guest_monitor a "device_add vfio-pci,id=vf,bus=spare,host=$shadow"
	in_guest a "until ip link set eth0 up 2>&-; do sleep 1; done; ip addr add 192.0.2.2/24 dev eth0;
		until ping -qc 1 -W 1 192.0.2.1 >/dev/null; do :; done;
		ping -c 10 -i 0.2 -s 1400 192.0.2.1" | grep " 0% packet loss"

	guest_monitor a "device_del vf"
	in_guest a "while [ -e /sys/class/net/eth0 ]; do sleep 1; done"
	ON_TIMEOUT=60 on "$BORROWER" smartio-borrow return "$shadow"
	available "$vf"
	assert_eq "$(guest_sum a)" "$(<"$SCRATCH/a.sum")"
}

# is_free_again NAME: its drive, which still has its data, can go to another user.
is_free_again()
{
	local address

	address=$(find_device "$NVME" "$([[ $1 == a ]] && echo 1 || echo 2)")
	wait_for 60 available "$address"
	DISK=$(disk_of "$BORROWER" "$(borrow "$address")")
	assert_eq "$(on "$BORROWER" "dd if=$DISK bs=256k count=1 iflag=direct status=none | md5sum")" \
		"$(<"$SCRATCH/$1.sum")"
	on "$BORROWER" smartio-borrow return "$LENDER/$address"
}

keep_reading()
{
	in_guest "$1" "dd if=/dev/nvme0n1 of=/dev/null bs=512 iflag=direct >/dev/null 2>&1 &"
}

qemu_is_killed()
{
	keep_reading b
	end_guest b KILL
	on "$BORROWER" smartio-borrow return "$(<"$SCRATCH/b.drive")"
	is_free_again b
}

guest_reboots()
{
	in_guest a "(sleep 1; reboot -f) &"
	has_booted a 2
	assert_eq "$(guest_sum a)" "$(<"$SCRATCH/a.sum")"
	guest_round_trip a >"$SCRATCH/a.sum"
}

link_is_cut()
{
	keep_reading a
	inject cut
	trap 'repair cut' EXIT
	wait_for 5 holds offers 'all(.state == "offered")'
	wait_for 5 holds devices 'any(.state == "lost" and .holder == "vfio-pci")'
	in_guest a true
	repair cut
	wait_for 30 link_is up
	end_guest a TERM
	is_free_again a
}

cold_migration()
{
	local drive

	in_guest a "(sleep 1; poweroff -f) &"
	wait_for 60 not guest_runs a 2>/dev/null
	end_guest b TERM
	on "$BORROWER" smartio-borrow return "$(<"$SCRATCH/a.drive")"

	local BORROWER=node2
	drive=$(for_guest "$DEVICE" "--interrupts direct")
	start_guest a "$drive"
	has_booted a
	assert_eq "$(guest_sum a)" "$(<"$SCRATCH/a.sum")"
}

# does_not_start OPTIONS LOG_PATTERN: QEMU gives the size of its RAM.
does_not_start()
{
	local drive position

	drive=$(for_guest "$DEVICE" "$1")
	fresh_files a
	position=$(log_position "$BORROWER")
	assert_error 1 "0x0, 0x20000000, .*No space left" \
		on "$BORROWER" "$(qemu_line a 512 "$drive")"
	logged "$BORROWER" "$position" "needs more space for DMA, and a guest needs all its RAM: $2"
	on "$BORROWER" smartio-borrow return "$drive"
}

too_large()
{
	does_not_start "--dma-window 64M" "it was borrowed with a DMA window of 64 MiB"
	load_card "$BORROWER"
	take "$(find_device "$EDU")" "" "--driver card_test"
	edu "$BORROWER" "$SHADOW" memory "whole 15800"
	does_not_start "" ".*NTB window, which has .* free"
}

testpmd()
{
	local nic

	far_end "$IGB"
	nic=$(for_guest "$(find_device "$IGB")")
	on "$BORROWER" modprobe vfio_iommu_type1
	testpmd_answers "$nic"
}

begin_undo
always main check "two guests' nvme drivers write and read, with relayed interrupts" relayed_by_default
check "neither reaches the other's memory" separate_memory
check "nor raises its interrupts" forges 0
check "a VF is hot-added, carries traffic and is removed" hot_plugged_vf
check "QEMU is killed under I/O" qemu_is_killed
check "a guest reboots" guest_reboots
main check "the link is cut under a guest" link_is_cut
always check "the guests leave nothing behind" undo_all

check "two guests write and read with direct interrupts" direct_if_chosen
check "which they can forge for each other" forges 1
check "a guest starts again on another node" cold_migration
always check "the guests leave nothing behind" undo_all

scenario "a guest that is too large does not start" too_large
scenario "DPDK's testpmd answers pings" testpmd
always check "no window space is left taken" wait_for 30 nothing_is_held
finish
