#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The check verb on sound hosts: three nodes, and an NVMe drive.

# shellcheck source=selftests/lib/check.sh
. "$(dirname "$0")/../lib/check.sh"

THIRD=node2

sound_lender()
{
	local name table

	link_is_back
	wait_for 60 link_is "$LENDER" 0000:00:0a.0 up
	note_state
	lend_check "$(disk_of "$LENDER" "$DEVICE")"
	same_state
	failures
	for name in ntb ntb_map smartio_lender; do
		found ok module "$name"
	done
	for name in ntb ntb-driver ntb-client iommu acs window link protocol; do
		found ok "$name" "$NTB"
	done
	for name in device iommu acs group bars reset users; do
		found ok "$name" "$DEVICE"
	done
	found ok interrupt-remapping host
	found ok protocol "$NTB" "this host and $BORROWER_NAME speak version [0-9]"
	found unknown peer-to-peer "$DEVICE" "through pci0000:00.*; offer .* qualify"
	assert_match "$(tail -n 1 "$SCRATCH/findings")" "^ok dry-run $DEVICE"

	table=$(on "$LENDER" smartio-lend check "$DEVICE")
	assert_eq "$(tail -n +2 <<<"$table" | tr -s ' ' | sed 's/ $//')" \
		"$(sed -E 's/: / /; s/; $//' "$SCRATCH/findings")"
}

mounted_drive()
{
	local disk nobody="PATH=/tmp/tools/bin:\$PATH setpriv --reuid=65534 --regid=65534 --clear-groups"

	# The capability that as_nobody keeps, to reach the tools, would open disks too.
	undo "$LENDER" "rm -r /tmp/tools"
	on "$LENDER" "mkdir /tmp/tools && cp -a $SELFTESTS/../build/{bin,lib} /tmp/tools &&
		chmod -R a+rX /tmp/tools"
	disk=$(disk_of "$LENDER" "$DEVICE")
	lend_check "$DEVICE" "$nobody"
	failures
	found unknown acs "$DEVICE" "; run this as root"
	found unknown users "$DEVICE" "; run this as root"
	found unknown dry-run "$DEVICE" "; run this as root"

	mount_new "$LENDER" "$disk"
	lend_check "$DEVICE"
	failures users
	found failed users "$DEVICE" "$disk is mounted on /tmp/drive; unmount it, or .*--force"
	lend_check "$DEVICE" "$nobody"
	failures users
}

offer_states()
{
	borrow_check "nowhere/$DEVICE"
	found failed offer "nowhere/$DEVICE" "no link leads to a node called nowhere"
	borrow_check "$REMOTE"
	failures offer
	found failed offer "$REMOTE" "not offered.*; on $LENDER_NAME, run smartio-lend $DEVICE"

	lend "$DEVICE"
	borrow_check "$REMOTE"
	failures
	found ok module smartio_borrower
	found ok dma-window "$FAR_NTB" "starts with 256 MiB"
	found ok driver "$REMOTE" nvme
	not grep -w "$THIRD" "$SCRATCH/findings"

	borrow "$DEVICE" "--driver none"
	assert_eq "$(links 'map(.window_used) | max')" $(((256 << 20) + 65536))
	borrow_check "$REMOTE"
	found failed offer "$REMOTE" "this host has it already"
	examine "$THIRD" "smartio-borrow check $REMOTE"
	found failed offer "$REMOTE" "$BORROWER_NAME has it.*reclaim $DEVICE on $LENDER_NAME"
	lend_check "$DEVICE"
	failures dry-run
	found failed dry-run "$DEVICE" "already on offer"
}

main scenario "a sound lender passes, and is not changed" sound_lender
scenario "a drive's users, with and without root" mounted_drive
scenario "a borrower is told the state of an offer" offer_states
finish
