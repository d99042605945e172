#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A mesh of four nodes, and every kind of device at its documented address.
# The devices are only used locally here, which tells QEMU's faults from ours.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"
require_emulated

# What each node writes arrives at the NTB that leads back to it
mesh_is_wired()
{
	local near far tools=/sys/kernel/debug/ntb_tool
	local -a ntb=(0000:00:0{8,9,a,b}.0)

	for near in 0 1 2 3; do
		on "node$near" "modprobe ntb_tool && echo Y | tee $tools/*/link"
	done
	for near in 0 1 2 3; do
		ON_TIMEOUT=30 on "node$near" "for tool in $tools/*; do
			echo Y >\$tool/peer0/link_event
			echo 0x1$near >\$tool/peer0/spad0
		done"
	done
	for near in 0 1 2 3; do
		for far in 0 1 2 3; do
			((near != far)) || continue
			assert_eq "$(on "node$far" "cat $tools/${ntb[near]}/spad0")" "0x1$near"
		done
	done
}

# stands_alone NODE INDEX: the device has an IOMMU group to itself
stands_alone()
{
	local address=0000:0$(($2 + 1)):00.0

	assert_eq "$(on "$1" "ls /sys/bus/pci/devices/$address/iommu_group/devices")" \
		"$address"
}

# has NODE INDEX PATTERN: sysfs has such a folder beneath the device
has()
{
	on "$1" "find /sys/bus/pci/devices/0000:0$(($2 + 1)):00.0/ -type d \
		-path '$3' -prune -printf '%f\n'" | grep .
}

disk_works()
{
	local disk

	stands_alone "$1" "$2"
	disk=$(wait_for 60 has "$1" "$2" "$3")
	wait_for 10 on "$1" test -b "/dev/$disk"
	on "$1" "echo $1-$2 | dd of=/dev/$disk conv=fsync"
	assert_eq "$(head -c 7 "${SMARTIO_CLUSTER:?}/$1.dev$2.img")" "$1-$2"
}

is_there()
{
	stands_alone "$1" "$2"
	wait_for 60 has "$@"
}

nics_are_cabled()
{
	stands_alone node2 0
	stands_alone node3 0
	on node2 "ip addr add 10.0.0.2/24 dev eth0 && ip link set eth0 up"
	on node3 "ip addr add 10.0.0.3/24 dev eth0 && ip link set eth0 up"
	wait_for 30 on node2 busybox ping -c 1 -W 1 10.0.0.3
}

drive_has_vfs()
{
	stands_alone node0 1
	assert_eq "$(on node0 cat /sys/bus/pci/devices/0000:02:00.0/sriov_totalvfs)" 2
	is_there node0 1 '*/nvme/nvme?'
}

edu_is_there()
{
	stands_alone node3 1
	assert_match "$(on node3 lspci -ns 02:00.0)" 1234:11e8
}

check "each pair of nodes has its own link" mesh_is_wired
check nvme disk_works node0 0 '*/nvme?n1'
check nvme-sriov drive_has_vfs
check ahci disk_works node1 0 '*/block/sd?'
check xhci disk_works node1 1 '*/block/sd?'
check virtio-blk disk_works node1 2 '*/block/vd?'
check "e1000e and igb" nics_are_cabled
check virtio-gpu is_there node2 1 '*/drm/card?'
check bochs-display is_there node3 2 '*/drm/card?'
check edu edu_is_there
finish
