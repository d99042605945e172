#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Blocks with metadata and protection information, beside the nvme driver.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

# What the block layer makes of the format.
shape()
{
	on "$1" "cd /sys/block/${2#/dev/} && grep . size queue/logical_block_size \
		integrity/{format,tag_size,protection_interval_bytes,device_is_integrity_capable}"
}

sum()
{
	on "$1" "set -o pipefail; dd if=$2 bs=1M count=2 iflag=direct status=none | sha256sum"
}

local_disk()
{
	echo "/dev/$(on node0 "cd /sys/block && grep -lx 2 nvme?n*/nsid | cut -d/ -f1")"
}

# like_local OPTIONS: of nvme format. Each driver checks the protection that the other has made.
like_local()
{
	local disk expected written

	use_drive managed
	share
	enlist node0
	enlist node1
	disk=$(disk_for node1 2)
	on node0 "nvme format $(disk_for node0 2) --force $1"
	wait_for 10 same_shape
	expected=$(shape node1 "$disk")
	[[ $expected == size:0* ]] || {
		round_trip node1 "$disk" 2
		on node1 "blkdiscard -fz -o 64K -l 128K $disk &&
			$FIO --name=mixed --filename=$disk --offset=4m --size=2m --rw=randwrite \
				--bsrange=4k-256k --iodepth=8 --verify=crc32c >/dev/null"
		written=$(sum node1 "$disk")
	}

	on node0 "smartio-lend stop $DEVICE --force"
	wait_for 30 on node0 test -b "$(local_disk)"
	diff <(echo "$expected") <(shape node0 "$(local_disk)")
	[[ $expected != size:0* ]] || return 0
	assert_eq "$(sum node0 "$(local_disk)")" "$written"
	round_trip node0 "$(local_disk)" 2
	written=$(sum node0 "$(local_disk)")
	share
	enlist node1
	assert_eq "$(sum node1 "$(disk_for node1 2)")" "$written"
}

same_shape()
{
	[[ $(shape node1 "$(disk_for node1 2)") == "$(shape node0 "$(disk_for node0 2)")" ]]
}

# A passed-through write stores a wrong guard, which the drive is not asked to check.
corruption_is_found()
{
	local disk

	use_drive managed
	share
	enlist node0
	enlist node1
	disk=$(disk_for node1 2)
	on node0 "nvme format $(disk_for node0 2) --force -l 5 -i 1"
	wait_for 10 same_shape
	round_trip node1 "$disk"
	on node1 "printf 'wrong!!!' >/tmp/guard &&
		nvme write $disk -s 5 -z 4096 -d /tmp/pattern -y 8 -M /tmp/guard &&
		nvme read $disk -s 5 -z 4096 -d /dev/null -y 8 -M /tmp/back && cmp /tmp/guard /tmp/back"
	assert_error 1 "Invalid or incomplete" on node1 "dd if=$disk of=/dev/null bs=4K skip=5 count=1 iflag=direct"
	on node1 "dd if=$disk of=/dev/null bs=4K skip=6 count=1 iflag=direct"
}

# Its commands count blocks of 512 bytes.
format_under_load()
{
	use_drive managed
	share
	enlist node0
	enlist node1
	enlist node2
	on node0 "nvme format $(disk_for node0 2) --force -l 0"
	wait_for 10 same_shape
	load node2
	start_io node1 "$(disk_for node1 2)" "--offset=0 --size=1m --bs=512 --verify=0 --verify_backlog=0"
	on node0 "nvme format $(disk_for node0 2) --force -l 4"
	wait_for 60 io_has_ended node1
	wait_for 10 same_shape
	round_trip node1 "$(disk_for node1 2)"
	goes_on node2
	stop_io node2
	assert_eq "$(offer .resets)" 1
}

at_exit "on node0 'nvme format \$(grep -lx 2 /sys/block/nvme?n*/nsid | sed \"s|/sys/block|/dev|; s|/nsid||\") --force -l 0' >/dev/null"

scenario "512+8, type 1" like_local "-l 1 -i 1"
main scenario "4096+8, type 1" like_local "-l 5 -i 1"
scenario "4096+8, type 2" like_local "-l 5 -i 2"
scenario "512+8, type 3" like_local "-l 1 -i 3"
scenario "512+8 without protection" like_local "-l 1"
scenario "4096+64, with the protection last" like_local "-l 7 -i 1"
scenario "512+16, with the protection first" like_local "-l 2 -i 1 -p 1"
scenario "512+8 in extended blocks" like_local "-l 1 -i 1 -m 1"
scenario "512+16 in extended blocks has no capacity" like_local "-l 2 -m 1"
scenario "a wrong guard fails the read" corruption_is_found
scenario "a format stops the I/O that no longer fits, and no other" format_under_load
finish
