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

at_exit "on $BORROWER 'udevadm control --exit; rm -rf /run/udev'"
feed "$BORROWER" "mkdir -p /run/udev/rules.d && cat >/run/udev/rules.d/60-smartio-nvme.rules &&
	/lib/systemd/systemd-udevd --daemon >/dev/null 2>&1" <"$SELFTESTS/../utils/udev/60-smartio-nvme.rules.in"

main scenario "two drives of one lender with one WWID keep their links by serial number" duplicates node0 clone-b
scenario "so do two lenders' drives" duplicates node2 clone-c
scenario "a manager tells each client that a WWID is not unique" duplicate_elsewhere
scenario "the WWID of a model that Linux distrusts is ignored" listed_model
finish
