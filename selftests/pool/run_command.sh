#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# 'smartio-borrow run' with one drive, in brief. pool.sh has the rest.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/pool.sh
. "$(dirname "$0")/../lib/pool.sh"

command_runs()
{
	local said status=0

	lend "$DEVICE" "$DEVICE --erase --force"
	said=$(on "$BORROWER" 'smartio-borrow run nvme -- sh -c "test -b \$SMARTIO_DISKS &&
		cat /sys/bus/pci/devices/\$SMARTIO_ADDRESSES/smartio_origin && exit 7"') || status=$?
	assert_eq "$status $said" "7 $REMOTE"
	pool_is_whole "$BORROWER" 1
}

only_by_name()
{
	local kind id

	on "$LENDER" "mkfs.ext4 -qF $(disk_of "$LENDER" "$DEVICE") 16M"
	lend "$DEVICE"
	id=$(on "$LENDER" lspci -ns "$DEVICE" | cut -d' ' -f3)
	for kind in nvme "$id" "nvme --wait forever"; do
		errors 1 "1 wanted, 0 on offer with --erase; .*lend it with --erase, or ask for $REMOTE by name" \
			"$BORROWER" "smartio-borrow run $kind -- true"
	done
	assert_eq "$(offers '.[].loans') $(devices '.[].erase')" "0 false"
	assert_eq "$(on "$BORROWER" "smartio-borrow run $REMOTE -- sh -c 'blkid -po value -s TYPE \$SMARTIO_DISKS'")" ext4
}

named_twice()
{
	lend "$DEVICE"
	errors 2 "$REMOTE: it is named twice" "$BORROWER" \
		"smartio-borrow run $REMOTE,$LENDER_NAME/${DEVICE#0000:} -- true"
}

next_in_line()
{
	lend "$DEVICE" "$DEVICE --erase --force"
	start "$BORROWER" first nvme
	assert_eq "$(has "$BORROWER" first)" "$REMOTE"
	start "$BORROWER" second "nvme --wait 120"
	waits "$BORROWER" second
	on "$BORROWER" 'kill -KILL $(cat /tmp/first.pid)'
	assert_eq "$(has "$BORROWER" second)" "$REMOTE"
	end "$BORROWER" second
}

main scenario "run gives a command a drive, and passes on its status" command_runs
main scenario "a drive that keeps its data is had only by name" only_by_name
scenario "a device that is named twice is misuse" named_twice
scenario "after SIGKILL the drive goes to the job that waits" next_in_line
finish
