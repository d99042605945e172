#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A link by WWID never names the wrong drive. Two drives of node0 and one of node2 report
# the same one, and so does a model of which Linux knows that it makes them up.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

BY_WWID=/dev/disk/by-id/nvme-uuid.01234567-89ab-4def-8123-456789abcdef

# get LENDER SERIAL: prints the disk on the borrower.
get()
{
	local address

	address=$(LENDER=$1 drives_called "$2")
	LENDER=$1 lend "$address" "share $address"
	LENDER_NAME=$1 borrow "$address"
}

# The links in by-id, with their disks.
links_by_id()
{
	on "$BORROWER" "udevadm settle && for link in /dev/disk/by-id/*; do echo \$link \$(realpath \$link); done"
}

# duplicates LENDER SERIAL
duplicates()
{
	local first second links

	first=$(get node0 clone-a)
	assert_match "$(links_by_id)" "$BY_WWID $first"
	second=$(get "$1" "$2")
	links=$(links_by_id)
	not grep uuid <<<"$links"
	assert_match "$links" "_clone-a_1 $first"
	assert_match "$links" "_$2_1 $second"
}

# This node sees only one of the two.
duplicate_elsewhere()
{
	local other disk

	other=$(drives_called clone-b)
	lend "$other" "share $other"
	disk=$(get node0 clone-a)
	assert_eq "$(links_by_id)" "/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_clone-a_1 $disk"
}

listed_model()
{
	local disk

	disk=$(get node0 bogus)
	assert_eq "$(links_by_id)" "/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_bogus_1 $disk"
}

# leads_to LINK DISK: on the borrower.
leads_to()
{
	[[ $(on "$BORROWER" realpath "/dev/disk/$1") == "$2" ]]
}

# Another node makes it, while this one has the disk.
file_system()
{
	local uuid=9e5a1d0c-3b7f-4c21-8d44-0123456789ab

	share
	enlist "$BORROWER"
	enlist node2
	on node2 "mkfs.ext4 -qF -L scratch -U $uuid ${DISKS[node2]} 16M"
	wait_for 30 leads_to "by-uuid/$uuid" "${DISKS[$BORROWER]}"
	leads_to by-label/scratch "${DISKS[$BORROWER]}"
	undo "$BORROWER" "umount /tmp/drive"
	on "$BORROWER" "mkdir -p /tmp/drive && mount LABEL=scratch /tmp/drive"
}

is_marked()
{
	on "$BORROWER" "udevadm settle && udevadm info ${DISKS[$BORROWER]}" |
		grep "SMARTIO_FS_TYPE=$1" >/dev/null
}

# stays_down TYPE COMMAND_LINE: which makes a volume of $disk, and takes it down.
stays_down()
{
	share
	enlist "$BORROWER"
	enlist node2
	undo node2 "wipefs -aq ${DISKS[node2]}"
	undo "$BORROWER" "mdadm --stop --scan; vgchange -an"
	on node2 "disk=${DISKS[node2]}; wipefs -aq \$disk && $2"
	on "$BORROWER" "modprobe -a raid1 dm_mod && udevadm trigger -c add ${DISKS[$BORROWER]}"
	wait_for 30 is_marked "$1"
	assert_eq "$(on "$BORROWER" "ls /sys/block/${DISKS[$BORROWER]#/dev/}/holders")" ""
	not on "$BORROWER" "udevadm info ${DISKS[$BORROWER]} | grep -E 'MD_|LVM_|by-uuid'"
}

start_udev "$BORROWER"

main scenario "two drives of one lender with one WWID keep their links by serial number" duplicates node0 clone-b
scenario "so do two lenders' drives" duplicates node2 clone-c
scenario "a manager tells each client that a WWID is not unique" duplicate_elsewhere
scenario "the WWID of a model that Linux distrusts is ignored" listed_model
main scenario "a file system is found by UUID and label, on a node that did not make it" file_system
# shellcheck disable=SC2016
scenario "an md array is not assembled" stays_down linux_raid_member \
	'modprobe raid1 && mdadm -C /dev/md9 -R -q -l1 -n2 $disk missing && mdadm -S /dev/md9'
# shellcheck disable=SC2016
scenario "a volume group is not activated" stays_down LVM2_member 'vgcreate -q shared $disk'
finish
