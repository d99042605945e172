#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The users of devices other than a plain drive, and groups of several functions.
# The table of suites gives the lender an xHCI controller with a disk, and a
# multipath NVMe drive that shares its IOMMU group with a NIC. node2 has a drive
# at the same address as the lender's first.

# shellcheck source=selftests/lib/cli.sh
. "$(dirname "$0")/../lib/cli.sh"
require_emulated

USB=$(on "$LENDER" "lspci -D -d ::0c03" | cut -d ' ' -f 1)
NIC=$(on "$LENDER" "lspci -D -d ::0200" | cut -d ' ' -f 1)
DRIVE=${NIC%.*}.0

interface()
{
	on "$LENDER" "ls $PCI/devices/$NIC/net"
}

group_drivers()
{
	echo "$(driver_of "$1" "${2%.*}.0") $(driver_of "$1" "${2%.*}.1")"
}

# map NODE DISK: make the disk part of a device-mapper volume.
map()
{
	undo "$1" "dmsetup --noudevsync remove upper"
	on "$1" "modprobe dm_mod && dmsetup --noudevsync create upper --table '0 64 linear $2 0'"
}

nic_up()
{
	local name

	name=$(interface)
	undo "$LENDER" "ip link set $name down"
	on "$LENDER" "ip link set $name up"
	refused 1 "$name \($NIC\): interface $name is up" "$LENDER" "smartio-lend $name"
	refused 1 "$DRIVE: $NIC is in its IOMMU group.*interface $name is up" "$LENDER" \
		"smartio-lend $DRIVE"
	lend "$NIC" "$name --force"
	assert_eq "$(offers 'map(.address) | join(" ")')" "$DRIVE $NIC"
}

nic_in_namespace()
{
	local name

	name=$(interface)
	undo "$LENDER" "ip -n other link set $name netns 1; ip netns delete other"
	on "$LENDER" "ip netns add other && ip link set $name netns other"
	refused 1 "$NIC: .*another network namespace" "$LENDER" "smartio-lend $NIC"
}

multipath_member()
{
	local disk

	disk=$(disk_of "$LENDER" "$DRIVE")
	assert_match "$(on "$LENDER" "readlink /sys/block/${disk#/dev/}")" nvme-subsystem
	map "$LENDER" "$disk"
	refused 1 "$disk \($DRIVE\): $disk is part of the volume upper" "$LENDER" "smartio-lend $disk"
	refused 1 "$NIC: $DRIVE is in its IOMMU group.*volume upper" "$LENDER" "smartio-lend $NIC"
}

raid_member()
{
	local disk md=/sys/block/md7/md

	disk=$(disk_of "$LENDER" "$DEVICE")
	undo "$LENDER" "echo clear >$md/array_state"
	on "$LENDER" "modprobe md_mod && echo md7 >/sys/module/md_mod/parameters/new_array &&
		echo none >$md/metadata_version && cat /sys/block/${disk#/dev/}/dev >$md/new_dev"
	refused 1 "$disk is part of .*md7" "$LENDER" "smartio-lend $DEVICE"
}

usb_disk()
{
	local pid

	on "$LENDER" "modprobe -a usb_storage sd_mod"
	wait_for 60 on "$LENDER" "test -b /dev/sda"
	pid=$(background "$LENDER" "python3 -IS -c 'import os, time
os.open(\"/dev/sda\", os.O_EXCL); time.sleep(600)'")
	wait_for 60 sleeps_in "$LENDER" "$pid" nanosleep
	refused 1 "$USB\)?: process $pid \(python3\) has /dev/sda open" "$LENDER" "smartio-lend "{"$USB",/dev/sda}
}

# The driver xhci_hcd is not in the module of that name.
driver_named_unlike_module()
{
	lend "$USB"
	on "$LENDER" "rmmod xhci_pci && smartio-lend stop $USB"
	assert_eq "$(driver_of "$LENDER" "$USB")" xhci_hcd
}

vfio()
{
	local device=$PCI/devices/$USB

	undo "$LENDER" "echo >$device/driver_override; echo $USB >$device/driver/unbind
		echo $USB >$PCI/drivers_probe"
	on "$LENDER" "modprobe vfio-pci && echo vfio-pci >$device/driver_override &&
		echo $USB >$device/driver/unbind && echo $USB >$PCI/drivers_probe"
	refused 1 "$USB: bound to vfio-pci" "$LENDER" "smartio-lend $USB"
	lend "$USB" "$USB --force"
	on "$LENDER" "smartio-lend stop $USB"
	assert_eq "$(driver_of "$LENDER" "$USB")" vfio-pci
}

whole_group()
{
	local shadow disk

	lend "$DRIVE"
	assert_eq "$(group_drivers "$LENDER" "$NIC")" "smartio_lender smartio_lender"
	on "$BORROWER" "modprobe -r nvme e1000e"
	shadow=$(borrow "$NIC")
	assert_eq "$(group_drivers "$BORROWER" "$shadow")" "nvme e1000e"

	disk=$(disk_of "$BORROWER" "${shadow%.*}.0")
	map "$BORROWER" "$disk"
	refused 1 "$shadow: $disk is part of the volume upper" "$BORROWER" \
		"smartio-borrow return $shadow"
	on "$BORROWER" "dmsetup --noudevsync remove upper &&
		ip link set \$(ls $PCI/devices/$shadow/net) up && smartio-borrow return $shadow"
	on "$LENDER" "smartio-lend stop $NIC"
	assert_eq "$(group_drivers "$LENDER" "$NIC")" "nvme e1000e"
}

ambiguous_return()
{
	local first second

	lend "$DEVICE"
	first=$(borrow "$DEVICE" "--driver none")
	undo node2 "smartio-lend stop $DEVICE --force"
	on node2 "smartio-lend $DEVICE"
	second=$(on "$BORROWER" "smartio-borrow node2/$DEVICE --driver none")
	refused 1 "could be $first or $second" "$BORROWER" "smartio-borrow return ${first#*:}"
}

main scenario "a NIC that is up, named or as a sibling" nic_up
scenario "a NIC in another network namespace" nic_in_namespace
scenario "a multipath disk in a volume, named or as a sibling" multipath_member
scenario "a member of an md array" raid_member
scenario "a USB disk that is open exclusively" usb_disk
scenario "stop finds a driver that is named unlike its module" driver_named_unlike_module
scenario "a device bound to vfio-pci" vfio
scenario "a group is lent, borrowed, returned and restored whole" whole_group
scenario "a local address without a domain that fits two devices" ambiguous_return
finish
