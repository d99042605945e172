#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A device whose nodes are open or mapped stays where it is. The lender has a drive, a
# display, and a sound card, whose driver waits for its nodes to be closed.

# shellcheck source=selftests/lib/device.sh
. "$(dirname "$0")/../lib/device.sh"

SOUND=$(find_device 8086:2668)
DISPLAY=$(find_device 1234:1111)

# hold NODE open|mapped FILE: sets HOLDER. After mapping it, the process closes the file.
hold()
{
	feed "$1" "cat >/tmp/hold.py" <<-'END'
		import ctypes, os, sys, time
		fd = os.open(sys.argv[2], os.O_RDWR)
		if sys.argv[1] == "mapped":
		    assert ctypes.CDLL(None).mmap(None, 4096, 3, 1, fd, ctypes.c_long(0)) != -1
		    os.close(fd)
		time.sleep(600)
	END
	HOLDER=$(background "$1" "python3 -IS /tmp/hold.py $2 $3")
	wait_for 60 sleeps_in "$1" "$HOLDER" nanosleep
}

let_go()
{
	on "$1" "kill $HOLDER; while grep -qs '^State:.[^Z]' /proc/$HOLDER/status; do sleep 0.1; done"
}

# keeps NODE HOW FILE COMMAND_LINE: it is refused for as long as the file is held.
keeps()
{
	hold "$1" "$2" "$3"
	refused 1 "process $HOLDER \(python3\) has $3 $2; end that, or use --force" "$1" "$4"
	let_go "$1"
}

# drive_is_kept NODE ADDRESS COMMAND_LINE
drive_is_kept()
{
	local disk

	disk=$(disk_of "$1" "$2")
	keeps "$1" open "$disk" "$3"
	keeps "$1" mapped "$disk" "$3"
	keeps "$1" open "/dev/$(on "$1" "ls $PCI/devices/$2/nvme")" "$3"
	keeps "$1" mapped "$PCI/devices/$2/resource0" "$3"
	on "$1" "$3"
}

drive()
{
	undo "$LENDER" "smartio-lend stop $DEVICE --force"
	drive_is_kept "$LENDER" "$DEVICE" "smartio-lend $DEVICE"
	borrow_again
	drive_is_kept "$BORROWER" "$SHADOW" "smartio-borrow return $REMOTE"
}

written_drive()
{
	keeps "$LENDER" open "$(disk_of "$LENDER" "$DEVICE")" "smartio-lend $DEVICE"
}

shared_drive()
{
	lend "$DEVICE" "share $DEVICE"
	keeps "$BORROWER" open "$(borrow "$DEVICE")" "smartio-borrow return $REMOTE"
}

# node_of NODE ADDRESS PATTERN_IN_SYSFS
node_of()
{
	wait_for 60 on "$1" "sed -n 's|^DEVNAME=|/dev/|p' $PCI/devices/$2/$3/uevent 2>/dev/null"
}

display()
{
	keeps "$LENDER" open "$(node_of "$LENDER" "$DISPLAY" 'drm/card?')" "smartio-lend $DISPLAY"
}

# A container has nodes of its own making.
copied_node()
{
	local disk

	disk=$(disk_of "$LENDER" "$DEVICE")
	undo "$LENDER" "rm /dev/copy"
	on "$LENDER" "cp -a $disk /dev/copy"
	hold "$LENDER" open /dev/copy
	errors 1 "process $HOLDER \(python3\) has $disk open" "$LENDER" "smartio-lend $DEVICE"
}

forced_drive()
{
	undo "$LENDER" "smartio-lend stop $DEVICE --force"
	hold "$LENDER" open "$(disk_of "$LENDER" "$DEVICE")"
	one_error 0 "taken by force, although process $HOLDER " "$LENDER" "smartio-lend $DEVICE --force"
	borrow_again
	hold "$BORROWER" open "$DISK"
	one_error 0 "taken by force, although process $HOLDER " "$BORROWER" \
		"smartio-borrow return $REMOTE --force"
}

has_driver()
{
	[[ $(driver_of "$1" "$2") == "$3" ]]
}

lending_sound()
{
	hold "$LENDER" open "$(node_of "$LENDER" "$SOUND" 'sound/card*/controlC*')"
	refused 1 "process $HOLDER \(python3\) has /dev/snd/control" "$LENDER" "smartio-lend $SOUND"
	ON_TIMEOUT=60 errors 1 "not let go within 10 s, since process $HOLDER " "$LENDER" \
		"smartio-lend $SOUND --force"
	ON_TIMEOUT=30 errors 1 "has yet to let go" "$LENDER" "smartio-lend $SOUND --force"
	ON_TIMEOUT=30 lend "$DEVICE"

	let_go "$LENDER"
	node_of "$LENDER" "$SOUND" 'sound/card*/controlC*'
	has_driver "$LENDER" "$SOUND" snd_hda_intel
	assert_eq "$(offers '.[].address')" "$DEVICE"
}

returning_sound()
{
	# QEMU's card takes its commands by DMA only from RAM, which an NTB's aperture is not.
	on "$BORROWER" modprobe snd_hda_intel single_cmd=1
	wait_for 30 lend "$SOUND"
	SHADOW=$(borrow "$SOUND")
	hold "$BORROWER" open "$(node_of "$BORROWER" "$SHADOW" 'sound/card*/controlC*')"
	errors 1 "process $HOLDER \(python3\) has /dev/snd/control" "$BORROWER" \
		"smartio-borrow return $SHADOW"
	ON_TIMEOUT=60 one_error 0 "until the snd_hda_intel driver lets go.*process $HOLDER " \
		"$BORROWER" "smartio-borrow return $SHADOW --force"
	assert_eq "$(offers '.[].state')" offered
	let_go "$BORROWER"
	wait_for 30 holds devices '.[0].state == "available"'
}

main scenario "a drive that is open for writing is not lent" written_drive
scenario "a drive that is open or mapped is neither lent nor returned" drive
scenario "nor is a shared one" shared_drive
scenario "nor a display" display
scenario "a copy of its node counts too" copied_node
scenario "--force takes it, and names the process" forced_drive
main scenario "lending a sound card that is open ends in time, even by force" lending_sound
scenario "so does returning one" returning_sound
finish
