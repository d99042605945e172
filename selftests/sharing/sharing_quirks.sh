#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Drives with the flaws for which Linux lists them, or of an old NVMe version.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

works()
{
	use_drive "$1"
	share
	enlist node1
	round_trip node1 "${DISKS[node1]}"
}

limit()
{
	on node1 cat "/sys/block/${DISKS[node1]#/dev/}/$1"
}

no_write_zeroes()
{
	works zeroes
	assert_eq "$(limit queue/write_zeroes_max_bytes)" 0
}

no_descriptors()
{
	works bare
	assert_eq "$(limit wwid)" eui.1122334455667788
	(($(limit queue/write_zeroes_max_bytes) > 0))
}

striped()
{
	works striped
	assert_eq "$(limit queue/chunk_sectors)" 256
}

# It would answer the question for a list with a namespace's description.
old_drive()
{
	works old
	sees node1 2
	on node0 "smartio-lend stop $DEVICE --force"
	lend "$DEVICE" "$DEVICE --erase --force"
	on node0 "smartio-lend stop $DEVICE"
	share
	enlist node1
	on node1 "cmp -n 1M /dev/zero ${DISKS[node1]}"
}

wait_for 60 drives_called ready >/dev/null
wait_for 60 drives_called reset >/dev/null

scenario "a broken Write Zeroes is not used" no_write_zeroes
scenario "the status is left alone just after a reset" works reset
scenario "a time-out in CRTO is waited out" works ready
scenario "a broken list of descriptors is not asked for" no_descriptors
scenario "no command crosses a stripe" striped
scenario "an NVMe 1.0 drive is shared and erased" old_drive
finish
