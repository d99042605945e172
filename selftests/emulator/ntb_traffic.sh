#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What ntb_test.sh leaves out of the NTB model: a device's DMA, limits, and the
# far IOMMU's verdicts.  Traffic runs from node0 into a buffer that ntb_tool
# maps on node1.  node0's NVMe drive is driven by hand, with its queues and
# data all in that buffer.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"
# shellcheck source=selftests/lib/ntb.sh
. "$SELFTESTS/lib/ntb.sh"
require_emulated

readonly PAGE=4096 BUFFER_SIZE=$((2 << 20)) TRANSFER=$((512 << 10))
# Offsets in the buffer, and so in the window.  What put writes comes first.
readonly ADMIN_SQ=0 IO_SQ=0x1000 PRP_LISTS=0x2000 OUT=0x4000
readonly IN=0x100000 ADMIN_CQ=0x180000 IO_CQ=0x181000 WORD=0x182000
readonly UNMAPPED_IOVA=0x12340000

BUFFER=$(tool node1)/peer0/mw0
WINDOW_PHYS=$(bar_phys node0 "${NTB[node0]}" 2)
SMALL_WINDOW_PHYS=$(bar_phys node0 "${NTB[node0]}" 4)
DRIVE_PHYS=$(bar_phys node0 "$DEVICE" 0)
FAR_REGS_PHYS=$(bar_phys node1 "${NTB[node1]}" 0)
FAR_SMALL_WINDOW_PHYS=$(bar_phys node1 "${NTB[node1]}" 4)

# put OFFSET, get OFFSET BYTES: the buffer, as node1's CPU sees it.  Its file
# cannot seek, so put sends all that has been put so far.
put()
{
	dd of="$SCRATCH/buffer" seek=$(($1)) oflag=seek_bytes conv=notrunc status=none
	feed node1 "cat >$BUFFER" <"$SCRATCH/buffer"
}

get()
{
	on node1 "dd if=$BUFFER bs=64K skip=$(($1)) count=$(($2)) \
		iflag=skip_bytes,count_bytes status=none"
}

le64()
{
	local value shift byte

	for value; do
		for ((shift = 0; shift < 64; shift += 8)); do
			printf -v byte '\\x%02x' $((value >> shift & 255))
			printf %b "$byte"
		done
	done
}

# aim_small_window BUS_ADDR SIZE
aim_small_window()
{
	poke node1 "$FAR_REGS_PHYS + 0x20" 64 "$1" \
		"$FAR_REGS_PHYS + 0x28" 64 "$FAR_SMALL_WINDOW_PHYS + ($2)"
}

buffer_iova()
{
	peek node1 "$FAR_REGS_PHYS + 0x10" 64
}

# Faults are rate-limited in the log, so this program causes few.
far_fault()
{
	kernel_log node1 | grep -E "DMAR: \[$1.*\[00:08.0\] fault $2"
}

open_window()
{
	bring_link_up
	on node1 "echo $BUFFER_SIZE >$(tool node1)/peer0/mw_trans0"
	poke node0 "$WINDOW_PHYS + $WORD" 32 0x64636261
	assert_eq "$(peek node0 "$WINDOW_PHYS + $WORD")" 0x64636261
	assert_eq "$(get "$WORD" 4)" abcd
}

limit_holds()
{
	provokes unanswered-reads
	aim_small_window "$(buffer_iova) + $WORD" 4
	assert_eq "$(peek node0 "$SMALL_WINDOW_PHYS")" 0x64636261
	poke node0 "$SMALL_WINDOW_PHYS + 4" 32 1
	assert_eq "$(peek node0 "$SMALL_WINDOW_PHYS + 4")" "$ALL_ONES"
	assert_eq "$(peek node0 "$WINDOW_PHYS + $WORD + 4")" 0x00000000
}

base_is_page_aligned()
{
	aim_small_window 0x12345678 0
	assert_eq "$(peek node1 "$FAR_REGS_PHYS + 0x20")" 0x12345000
}

unmapped_read_faults()
{
	provokes unanswered-reads
	aim_small_window "$UNMAPPED_IOVA" "$PAGE"
	assert_eq "$(peek node0 "$SMALL_WINDOW_PHYS")" "$ALL_ONES"
	wait_for 10 far_fault "DMA Read" "addr $UNMAPPED_IOVA"
}

interrupt_is_remapped()
{
	local before index=0x7ff0

	before=$(counter node0 node1 msis)
	aim_small_window 0xfee00000 "1 << 20"
	poke node0 "$SMALL_WINDOW_PHYS + ($index << 5 | 0x10)" 32 0
	wait_for 10 far_fault INTR-REMAP "index $index"
	assert_eq "$(counter node0 node1 msis)" $((before + 1))
}

# nvme_entry OPCODE NSID PRP1 PRP2 DWORDS_10_11 DWORDS_12_13
nvme_entry()
{
	le64 "$1 | $2 << 32" 0 0 "$3" "$4" "$5" "$6" 0
}

# completed QUEUE_OFFSET INDEX: with the phase bit set and no error
completed()
{
	[[ $(peek node0 "$WINDOW_PHYS + $1 + 16 * $2 + 14" 16) == 0x0001 ]]
}

# ring_io INDEX: have the drive run that entry of the I/O queue
ring_io()
{
	poke node0 "$DRIVE_PHYS + 0x1008" 32 "$1 + 1"
	wait_for 30 completed "$IO_CQ" "$1"
}

# transfer_entry OPCODE DATA_OFFSET LIST_INDEX: also writes its list of pages
transfer_entry()
{
	local list=$((PRP_LISTS + $3 * PAGE)) data_phys=$((WINDOW_PHYS + $2))

	# shellcheck disable=SC2046
	le64 $(seq $((data_phys + PAGE)) "$PAGE" $((data_phys + TRANSFER - 1))) |
		put "$list"
	nvme_entry "$1" 1 "$data_phys" "$WINDOW_PHYS + $list" 0 "$TRANSFER / 512 - 1"
}

start_drive()
{
	local sysfs=/sys/bus/pci/devices/$DEVICE queue="1 | 15 << 16"

	# With an identity domain the drive takes physical addresses.
	on node0 "echo $DEVICE >$sysfs/driver/unbind &&
		echo identity >$sysfs/iommu_group/type &&
		setpci -s $DEVICE COMMAND=0x406"
	{
		nvme_entry 5 0 "$WINDOW_PHYS + $IO_CQ" 0 "$queue | 1 << 32" 0
		nvme_entry 1 0 "$WINDOW_PHYS + $IO_SQ" 0 "$queue | 0x10001 << 32" 0
	} | put "$ADMIN_SQ"
	poke node0 "$DRIVE_PHYS + 0x14" 32 0 "$DRIVE_PHYS + 0x24" 32 0xf000f \
		"$DRIVE_PHYS + 0x28" 64 "$WINDOW_PHYS + $ADMIN_SQ" \
		"$DRIVE_PHYS + 0x30" 64 "$WINDOW_PHYS + $ADMIN_CQ" \
		"$DRIVE_PHYS + 0x14" 32 0x460001 "$DRIVE_PHYS + 0x1000" 32 2
	wait_for 10 completed "$ADMIN_CQ" 1

	{
		transfer_entry 1 "$OUT" 0
		transfer_entry 2 "$IN" 1
		nvme_entry 2 1 "$SMALL_WINDOW_PHYS" 0 0 0
	} >"$SCRATCH/entries"
	put "$IO_SQ" <"$SCRATCH/entries"
}

drive_reads_far_ram()
{
	local before moved read runs

	head -c "$TRANSFER" /dev/urandom >"$SCRATCH/data"
	put "$OUT" <"$SCRATCH/data"
	before=$(counter node0 node1 dma_bytes)
	read=$(counter node0 node1 dma_read_bytes)
	runs=$(counter node0 node1 dma_reads)
	ring_io 0
	cmp -n "$TRANSFER" "$SCRATCH/data" "${SMARTIO_CLUSTER:?}/node0.dev0.img"

	# The data, the command, the page that lists the pages, and the completion
	moved=$(($(counter node0 node1 dma_bytes) - before))
	assert_eq "$moved" $((TRANSFER + 64 + PAGE + 16))

	# Only the completion is posted, and the data is one run.
	assert_eq $(($(counter node0 node1 dma_read_bytes) - read)) $((moved - 16))
	assert_eq $(($(counter node0 node1 dma_reads) - runs)) 3
}

drive_writes_to_frozen_host()
{
	cluster freeze node1
	trap 'cluster thaw node1' EXIT
	ring_io 1
	cluster thaw node1
	get "$IN" "$TRANSFER" | cmp - "$SCRATCH/data"
}

# The write is posted, so the drive still reports success.
unmapped_dma_faults()
{
	aim_small_window "$UNMAPPED_IOVA" "$PAGE"
	ring_io 2
	wait_for 10 far_fault "DMA Write" "addr $UNMAPPED_IOVA"
}

# Scratchpad reads take the ring in either mode, and hold QEMU's big lock.
both_read_at_once()
{
	local node pid readers=()

	on node0 "echo 0x600d >$(tool node0)/spad0"
	on node1 "echo 0x600d >$(tool node1)/spad0"
	for node in node0 node1; do
		ON_TIMEOUT=60 on "$node" "for ((SECONDS = 0; SECONDS < 3; )); do
			read -r value <$(tool "$node")/peer0/spad0
			[[ \$value == 0x600d ]] || exit
		done" &
		readers+=($!)
	done
	for pid in "${readers[@]}"; do
		wait "$pid"
	done
}

restore()
{
	local sysfs=/sys/bus/pci/devices/$DEVICE

	poke node0 "$DRIVE_PHYS + 0x14" 32 0
	on node0 "echo auto >$sysfs/iommu_group/type &&
		echo $DEVICE >/sys/bus/pci/drivers_probe; rmmod ntb_tool"
	# ntb_tool oopses if it is unloaded with a window allocated.
	on node1 "echo 0 >$(tool node1)/peer0/mw_trans0 && rmmod ntb_tool"
}

at_exit restore
check "a CPU reaches far RAM through the far IOMMU" open_window
check "nothing passes a window's limit" limit_holds
check "a window's base is page-aligned" base_is_page_aligned
check "a read of an unmapped address faults in the far IOMMU" unmapped_read_faults
check "an MSI meets the far interrupt remapping, as the NTB's" interrupt_is_remapped
check "a drive runs with its queues in far RAM" start_drive
check "it reads 512 KiB from there, and each byte is counted" drive_reads_far_ram
check "it writes 512 KiB to a frozen host" drive_writes_to_frozen_host
check "its write to an unmapped address faults in the far IOMMU" unmapped_dma_faults
check "two hosts read through each other at once" both_read_at_once
finish
