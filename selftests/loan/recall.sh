#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A lender asks for its device before it takes it: reclaim, stop --force and its own
# shutdown. It has two drives and an edu device, and is restarted at the end.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

SECOND=0000:02:00.0
HELPER=/sys/module/smartio_borrower/parameters/helper
TIMEOUT=/sys/module/smartio_lender/parameters/recall_timeout_ms

# soil NODE DISK: a mounted file system, with TOKEN in a file that has not been synced.
soil()
{
	TOKEN=$RANDOM-$RANDOM
	mount_new "$1" "$2"
	on "$1" "echo $TOKEN >/tmp/drive/file"
}

# is_kept [NODE]: it has been unmounted there, and the lender finds the file with no journal replay.
is_kept()
{
	local disk

	not on "${1:-$BORROWER}" mountpoint -q /tmp/drive
	holds offers 'length == 0' || on "$LENDER" smartio-lend stop "$DEVICE"
	disk=$(disk_of "$LENDER" "$DEVICE")
	assert_eq "$(on "$LENDER" "debugfs -R 'cat file' $disk 2>/dev/null")" "$TOKEN"
}

# silently COMMAND_LINE: on the lender, with no warning.
silently()
{
	assert_error 0 '^$' on "$LENDER" "$1"
}

lent()
{
	borrow_drive
	soil "$BORROWER" "$DISK"
	silently "$1"
	is_kept
}

# shared CLIENT COMMAND_LINE
shared()
{
	share
	enlist "$1"
	soil "$1" "${DISKS[$1]}"
	silently "$2"
	is_kept "$1"
}

leased()
{
	lend "$DEVICE"
	TOKEN=$RANDOM
	background "$BORROWER" "smartio-borrow run $REMOTE -- sh -c 'mkfs.ext4 -qF \$SMARTIO_DISKS 16M &&
		mount \$SMARTIO_DISKS /tmp/drive && cd /tmp/drive && echo $TOKEN >file && exec sleep 600'"
	wait_for 60 on "$BORROWER" "test -s /tmp/drive/file"
	silently "smartio-lend reclaim $DEVICE"
	not on "$BORROWER" mountpoint -q /tmp/drive

	# The job keeps it busy, so it was shut down with its journal whole.
	borrow_again
	undo "$BORROWER" "umount /tmp/drive"
	assert_eq "$(on "$BORROWER" "mount $DISK /tmp/drive && cat /tmp/drive/file")" "$TOKEN"
}

# The borrower notes each request in /tmp/asked, and does not answer.
play_deaf()
{
	undo "$BORROWER" "echo >$HELPER; touch /tmp/hear"
	feed "$BORROWER" "rm -f /tmp/asked /tmp/hear; install /dev/stdin /tmp/deaf && echo /tmp/deaf >$HELPER" <<-'END'
		#!/bin/sh
		echo "$@" >>/tmp/asked
		until [ -e /tmp/hear ]; do sleep 0.1; done
	END
}

at_once()
{
	borrow_drive
	play_deaf
	silently "$1 --now"
	holds offers 'all(.state == "offered")'
	wait_for 30 on "$BORROWER" "! test -e $PCI/devices/$SHADOW"
	not on "$BORROWER" test -e /tmp/asked
}

wait_at_most()
{
	undo "$LENDER" "echo 60000 >$TIMEOUT"
	on "$LENDER" "printf '[node]\nrecall-timeout-ms = ${1}000\n' >/tmp/hasty.conf &&
		smartio-config apply /tmp/hasty.conf"
}

bounded()
{
	wait_at_most 2
	borrow_drive
	play_deaf
	ON_TIMEOUT=30 one_error 0 "$BORROWER_NAME did not return it within 2 s and was cut off" \
		"$LENDER" "smartio-lend reclaim $DEVICE"
	assert_eq "$(on "$BORROWER" cat /tmp/asked)" "unmount $SHADOW"
	assert_eq "$(offers '.[].state')" offered
}

# As vfio-pci does until its guest has let go. A forced return would allow it 5 s.
slow_driver()
{
	local address

	address=$(find_device "$EDU")
	wait_at_most 7
	load_edu "$BORROWER"
	take "$address"
	undo "$BORROWER" "echo 0 >$HOLD"
	on "$BORROWER" "echo 1 >$HOLD"
	one_error 0 "did not return it within 7 s" "$LENDER" "smartio-lend reclaim $address"
	on "$BORROWER" "echo 0 >$HOLD"
	wait_for 30 available "$address"
}

others_go_on()
{
	borrow_drive
	play_deaf
	on "$LENDER" smartio-lend stop "$DEVICE" --force &
	wait_for 30 on "$BORROWER" test -e /tmp/asked
	lend "$SECOND"
	on "$LENDER" smartio-lend stop "$SECOND"
	assert_eq "$(offers '.[].state')" lent
	on "$BORROWER" touch /tmp/hear
	wait $!
}

# controller_status ADDRESS_OF_BAR: as the drive shows it to a host that no longer runs.
controller_status()
{
	monitor_command "xp /1wx $(($1 + 0x1c))" | grep -o '0x[0-9a-f]\{8\}' | tail -n 1
}

shutdown()
{
	local bar bars position
	local shutdown_complete=8

	bars=$(on "$LENDER" "head -qn 1 $PCI/devices/{$DEVICE,$SECOND}/resource" | cut -d' ' -f1)
	borrow_drive
	lend "$SECOND"
	soil "$BORROWER" "$DISK"
	kernel_is_clean "$LENDER"

	position=$(log_position "$LENDER")
	trap 'repair halt $LENDER' EXIT
	ON_TIMEOUT=60 on "$LENDER" "${LAST_WORDS[halt]}" 2>/dev/null &
	until_logged "$LENDER" "$position" "$GONE"
	for bar in $bars; do
		assert_eq $(($(controller_status "$bar") & 0xc)) "$shutdown_complete"
	done
	trap - EXIT
	repair halt "$LENDER"
	wait_for 60 on "$LENDER" "ls $PCI/devices/$DEVICE/nvme/nvme*/nvme*n*"
	is_kept
}

on "$BORROWER" mkdir -p /tmp/drive
main scenario "reclaim lets the borrower unmount first" lent "smartio-lend reclaim $DEVICE"
main scenario "so does stop --force" lent "smartio-lend stop $DEVICE --force"
scenario "also a client of a shared drive" shared "$BORROWER" "smartio-lend reclaim $DEVICE"
scenario "and the lender as its own client" shared "$LENDER" "smartio-lend stop $DEVICE --force"
scenario "and a job that is still running" leased
scenario "reclaim --now does not ask" at_once "smartio-lend reclaim $DEVICE"
scenario "nor does stop --force --now" at_once "smartio-lend stop $DEVICE --force"
scenario "a borrower that does not answer is cut off in time, and named" bounded
scenario "a driver that holds on gets all of that time" slow_driver
scenario "other commands do not wait for that" others_go_on
main scenario "a lender that shuts down asks too, and then tells each drive" shutdown
finish
