#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Nothing is erased that was not meant. node0 has two drives, a disk for its state, a
# drive with two namespaces, two controllers of one namespace, a drive that can be
# stalled, a virtio device that is refused only once it is taken, and two empty slots.
# It is restarted at the end.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/config.sh
. "$(dirname "$0")/../lib/config.sh"

SCRATCH_RECORDS=/var/lib/smartio/scratch

# disk ADDRESS: on the lender, once its driver has found it.
disk()
{
	wait_for 60 disk_of node0 "$1" 2>/dev/null
}

# fill ADDRESS COMMAND_LINE: with $disk. It is blank again after the scenario.
fill()
{
	undo node0 "smartio-lend stop $1 --force; smartio-lend $1 --erase --force; smartio-lend stop $1"
	on node0 "disk=$(disk "$1"); $2"
}

signature_of()
{
	on node0 "blkid -p -o value -s TYPE -s PTTYPE $(disk "$1") || :"
}

# signed TYPE COMMAND_LINE
signed()
{
	fill "$FIRST" "$2"
	refused 1 "holds a signature of type $1, .*use --force" node0 "smartio-lend $FIRST --erase"
	assert_eq "$(signature_of "$FIRST")" "$1"
	on node0 "smartio-lend $FIRST --erase --force && smartio-lend stop $FIRST"
	assert_eq "$(signature_of "$FIRST")" ""
}

second_namespace()
{
	local drive

	drive=$(drives_called two)
	fill "$drive" 'mkswap -q ${disk%n*}n2'
	errors 1 "n2 holds a signature of type swap" node0 "smartio-lend $drive --erase"
}

without_a_driver()
{
	fill "$FIRST" 'mkfs.ext4 -qF $disk 16M'
	undo node0 "echo $FIRST >$PCI/drivers_probe"
	on node0 "echo $FIRST >$PCI/drivers/nvme/unbind"
	errors 1 "holds a signature of type ext4" node0 "smartio-lend $FIRST --erase"
	assert_eq "$(driver_of node0 "$FIRST")" ""
}

# The host may have put its own data there since.
taken_back()
{
	on node0 "smartio-lend $FIRST --erase && ls $SCRATCH_RECORDS/*-node0-dev0 && smartio-lend stop $FIRST"
	signed ext4 'mkfs.ext4 -qF $disk 16M'
}

parts()
{
	local disk drive

	fill "$FIRST" 'printf "label: gpt\n,16M\n,16M\n" | sfdisk -q $disk'
	disk=$(disk "$FIRST")
	refused 1 "only a partition, .*name it $disk or $FIRST" node0 \
		"smartio-lend ${disk}p2 "{,"--erase","--erase --force"} "smartio-lend share ${disk}p2" \
		"smartio-lend ${disk#/dev/}p1"
	assert_eq "$(signature_of "$FIRST")" gpt

	drive=$(drives_called two)
	disk=$(disk "$drive")
	refused 1 "a device with 2 disks, .*name it $drive" node0 \
		"smartio-lend "{"$disk","${disk/nvme/ng}"}" --erase --force"
}

parts_of_a_share()
{
	local drive disks

	drive=$(drives_called two)
	lend "$drive" "share $drive"
	borrow "$drive"
	read -ra disks < <(devices '.[0].disks | join(" ")')
	errors 1 "only one of its namespaces, .*name it node0/$drive" node1 \
		"smartio-borrow return "{"${disks[1]}","${disks[0]} --force"}
	on node1 smartio-borrow return "${disks[0]}"
}

reload_nvme()
{
	echo "modprobe -r nvme nvme_core && modprobe nvme_core ${1-} && modprobe nvme"
}

other_controller()
{
	local -a paths

	undo node0 "$(reload_nvme)"
	on node0 "$(reload_nvme multipath=N)"
	wait_for 60 on node0 "[ \$(grep -l '^paths ' /sys/block/nvme*/device/serial | wc -l) = 2 ]"
	mapfile -t paths < <(drives_called paths)
	mount_new node0 "$(disk "${paths[1]}")"
	on node0 "echo kept >/tmp/drive/file && sync"
	errors 1 "namespace 1 is attached to controller [0-9]+ too" node0 \
		"smartio-lend ${paths[0]} --erase --force"
	assert_eq "$(on node0 "umount /tmp/drive && debugfs -R 'cat file' $(disk "${paths[1]}") 2>/dev/null")" kept
}

# Data without a signature is erased unasked, so only the order of the work can save it.
failed_apply()
{
	tidy node0
	fill "$FIRST" 'echo kept | dd of=$disk conv=fsync status=none'
	assert_error 1 "$CONFIG:4: $1" apply node0 '[lend a]' "address = $FIRST" 'erase = yes' "${@:2}"
	assert_eq "$(offers length)" 0
	assert_eq "$(on node0 "head -n 1 $(disk "$FIRST")")" kept
}

second_drive_is_refused()
{
	fill "$SECOND" 'mkfs.ext4 -qF $disk 16M'
	failed_apply ".*type ext4, .*run smartio-lend $SECOND --erase --force once" \
		'[lend b]' "address = $SECOND" 'erase = yes'
}

stalled_drive()
{
	monitor_command "qemu-io stalling \"$1\""
}

long_erasure()
{
	local drive

	drive=$(drives_called stalling)
	stalled_drive "break pwritev_zero erasure"
	trap 'stalled_drive "remove_break erasure"' EXIT
	lend "$drive" "$drive --erase" &
	wait_for 60 state_is "$drive" erasing

	ON_TIMEOUT=60 lend "$FIRST"
	ON_TIMEOUT=60 on node0 smartio-lend stop "$FIRST"
	errors 1 "" node1 "smartio-borrow node0/$drive"
	state_is "$drive" erasing
	stalled_drive "resume erasure"
	wait $!
	state_is "$drive" offered
}

# plug SLOT SERIAL: the drive whose image is in $SCRATCH. Prints its address.
plug()
{
	cluster qmp node0 "$(jq -nc --arg name "$2" --arg filename "$SCRATCH/$2.img" \
		'{execute: "blockdev-add", arguments: {driver: "file", "node-name": $name, $filename}}')" >&2
	cluster qmp node0 "$(jq -nc --arg bus "$1" --arg serial "$2" \
		'{execute: "device_add", arguments: {driver: "nvme", $bus, $serial, drive: $serial}}')" >&2
	wait_for 60 drives_called "$2"
}

renumbered()
{
	local old new

	truncate -s 16M "$SCRATCH"/{data,scratch}.img
	mkfs.ext4 -q "$SCRATCH/data.img"
	on node0 mkfs.ext4 -q /dev/vda 16M
	mount_state
	old=$(plug spare scratch)
	assert_match "$(apply node0 '[lend]' "address = $old" 'erase = yes')" "done: $old is offered"
	on node1 "mkfs.ext4 -q $(disk_of node1 "$(borrow "$old")")"

	kernel_is_clean node0
	cluster kill node0
	cluster reboot node0
	mount_state
	undo node0 "umount /var/lib/smartio"
	tidy node0
	assert_eq "$(plug spare data)" "$old"
	new=$(plug other scratch)
	assert_eq "$(signature_of "$old") $(signature_of "$new")" "ext4 ext4"

	# As at boot, the drives have no driver when the file is applied.
	on node0 "$(writing '[lend]' "address = $old" 'erase = yes') && smartio-config claim"
	assert_error 1 "holds a signature of type ext4" on node0 smartio-config apply
	on node0 "$(writing '[lend]' "address = $new" 'erase = yes') && smartio-config claim"
	assert_match "$(on node0 smartio-config apply)" "done: $new is offered"
	on node0 smartio-lend stop "$new"
	assert_eq "$(signature_of "$old") $(signature_of "$new")" "ext4 "
}

main scenario "a file system is named, and erased only by force" signed ext4 'mkfs.ext4 -qF $disk 16M'
scenario "so is a partition table" signed gpt 'echo "label: gpt" | sfdisk -q $disk'
scenario "and a member of a volume group" signed LVM2_member 'pvcreate -qy $disk'
scenario "every namespace is looked at" second_namespace
scenario "also when the drive has no driver" without_a_driver
scenario "a drive that was taken back is no scratch drive any more" taken_back
main scenario "a partition or a namespace does not stand for its drive" parts
scenario "nor does it in a return" parts_of_a_share
main scenario "a namespace that another controller reaches is never erased" other_controller
main scenario "a file whose share is refused erases nothing" \
	failed_apply ".*NVMe" '[lend b]' 'id = 1af4:1042' 'share = yes'
scenario "nor does one that fails late" failed_apply ".*ACCESS_PLATFORM" '[lend b]' 'id = 1af4:1044'
scenario "nor one whose second drive holds data" second_drive_is_refused
main scenario "a long erasure holds up no other command" long_erasure
main scenario "after a crash and a renumbering, only the scratch drive is erased" renumbered
finish
