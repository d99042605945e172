#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# No outage hides a loss of data. The drive has a cache that a loss of power discards.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"

# Write without a flush over what write_flushed has left, and hold the disk open as a
# database would. The flush comes once /tmp/flush exists, and its result is in /tmp/flushed.
write_cached()
{
	write_flushed
	feed "$BORROWER" "rm -f /tmp/flush /tmp/flushed /tmp/written; cat >/tmp/cached.py" <<-END
		import mmap, os, time
		disk = os.open("$DISK", os.O_RDWR | os.O_DIRECT)
		block = mmap.mmap(-1, 4096)
		block[:6] = b"cached"
		os.pwrite(disk, block, 0)
		open("/tmp/written", "w").close()
		while not os.path.exists("/tmp/flush"):
		    time.sleep(0.1)
		try:
		    os.fsync(disk)
		    print("stored")
		except OSError:
		    print("failed")
	END
	background "$BORROWER" "python3 -S /tmp/cached.py >/tmp/flushed" >/dev/null
	wait_for 30 on "$BORROWER" test -e /tmp/written
}

flush_says()
{
	on "$BORROWER" touch /tmp/flush
	wait_for 60 on "$BORROWER" test -s /tmp/flushed
	assert_eq "$(on "$BORROWER" cat /tmp/flushed)" "$1"
}

power_cycle()
{
	slot_power off
	slot_power on
}

cache_outlasts_a_cut()
{
	borrow_drive
	write_cached
	blip
	flush_says stored
	assert_eq "$(on "$BORROWER" "dd if=$DISK count=1 iflag=direct status=none | head -c 6")" cached
}

# loses_cache COMMAND...: works_again sees the older data, so the write is really gone.
loses_cache()
{
	borrow_drive
	write_cached
	mark_logs
	suspend_all
	"$@"
	mend_link
	wait_for 60 on "$BORROWER" "! test -e $PCI/devices/$SHADOW"
	flush_says failed
	stays_ended
}

lender_loses_power()
{
	cluster kill "$LENDER"
	cluster reboot "$LENDER"
}

shared_drive_loses_cache()
{
	share
	enlist "$BORROWER"
	DISK=${DISKS[$BORROWER]}
	write_cached
	mark_logs
	power_cycle
	flush_says failed
	borrower_logs "may have lost power"
}

# device_writes NODE ADDRESS DEVICE_ADDR: edu does, from its buffer, and says that it has.
device_writes()
{
	peek "$1" "$2" 0 0x80=0x40000 "0x88=$3" 0x90=64 0x98=3
	wait_for 10 has_written "$@"
}

has_written()
{
	[[ $(peek "$1" "$2" 0 0x98) == 00000002 ]]
}

# first_byte PHYSICAL_ADDRESS: of the borrower's memory, as a letter, even if it hangs.
first_byte()
{
	LENDER=$BORROWER monitor_command "xp /1cb $1" | cut -d"'" -f2
}

# late_completion NODE: it hangs through a flap, so its peer's fence is the only one.
# edu's write stands for a completion that follows data which the link has dropped.
late_completion()
{
	local address device_addr phys

	address=$(find_device "$EDU")
	load_edu "$BORROWER"
	take "$address"
	read -r device_addr phys _ < <(on "$BORROWER" cat "$PCI/devices/$SHADOW/page")
	edu "$BORROWER" "$SHADOW" page completed
	edu "$BORROWER" "$SHADOW" dma "read $device_addr"
	edu "$BORROWER" "$SHADOW" page waiting
	device_writes "$BORROWER" "$SHADOW" "$device_addr"
	assert_eq "$(first_byte "$phys")" c
	edu "$BORROWER" "$SHADOW" page waiting

	mark_logs
	freeze "$1"
	cut_link
	mend_link
	if [[ $1 == "$LENDER" ]]; then
		borrower_logs suspended
		device_writes "$BORROWER" "$SHADOW" "$device_addr"
	else
		lender_logs suspended
		on "$LENDER" "setpci -s $address COMMAND=6:6"
		device_writes "$LENDER" "$address" "$device_addr"
	fi
	assert_eq "$(first_byte "$phys")" w
	cluster thaw "$1"
	borrower_logs "loan of .* resumed"
}

scenario "what a drive has cached outlasts a cut" cache_outlasts_a_cut
main scenario "a drive that has lost power never resumes" loses_cache power_cycle
scenario "nor one whose lender has" loses_cache lender_loses_power
scenario "nor a shared drive" shared_drive_loses_cache
main scenario "no completion follows a flap, though the lender hangs" late_completion "$LENDER"
scenario "nor if the borrower does" late_completion "$BORROWER"
finish
