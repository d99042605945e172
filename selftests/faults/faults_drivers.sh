#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What each driver does when its link is cut, and how long it takes to give up. That is
# the driver's business; the lender must have its devices back whatever they do.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"

PATIENCE=70
declare -A ADDRESSES
declare -A DISKS=([nvme]=1b36:0010 [ahci]=8086:2922 [xhci_hcd]=1b36:000d [virtio_blk]=1af4:1042)
declare -A NICS=([e1000e]=8086:10d3 [igb]=8086:10c9)
declare -A DISPLAYS=([virtio_gpu]=1af4:1050 [bochs]=1234:1111)

# after NAME PATTERN
after()
{
	local took

	if took=$(first_after "$1" "$2" "$FAULT_BEGAN"); then
		echo "after $took ms"
	else
		echo "not yet"
	fi
}

# Sets ADDRESSES, and starts a reader on each disk.
use_every_driver()
{
	local driver disk

	for driver in "${!DISKS[@]}" "${!NICS[@]}" "${!DISPLAYS[@]}"; do
		ADDRESSES[$driver]=$(find_device "${DISKS[$driver]-}${NICS[$driver]-}${DISPLAYS[$driver]-}")
		take "${ADDRESSES[$driver]}"
		if [[ ${NICS[$driver]-} ]]; then
			on "$BORROWER" ip link set "$(wait_for 30 below "$BORROWER" "$SHADOW" net)" up
		elif [[ ${DISKS[$driver]-} ]]; then
			disk=$(wait_for 30 below "$BORROWER" "$SHADOW" block | sed 's|c[0-9]*n|n|')
			watch "$driver" "$BORROWER" "dd if=/dev/$disk of=/dev/null bs=512 iflag=direct"
			io_goes_on "$BORROWER" "/dev/$disk"
		else
			wait_for 60 below "$BORROWER" "$SHADOW" drm
		fi
	done
}

# As the manual's table says.
every_driver_comes_back()
{
	local driver shadow verdict

	use_every_driver
	mark_logs
	suspend_all
	mend_link
	wait_for "$((2 * PATIENCE))" holds devices 'all(.state == "borrowed")'
	for driver in "${!ADDRESSES[@]}"; do
		shadow=$(loan .local_address "${ADDRESSES[$driver]}") verdict="starts over"
		[[ $driver != nvme && ! ${NICS[$driver]-} ]] || verdict="recovery successful"
		logged "$BORROWER" "$BORROWER_MARK" "$shadow: .*$verdict"
		assert_match "$(driver_of "$BORROWER" "$shadow")" .
		[[ ! ${DISKS[$driver]-} ]] || wait_for 60 below "$BORROWER" "$shadow" block
	done
}

cut_under_every_driver()
{
	local driver pattern

	ends_at_once
	use_every_driver
	watch_events "$BORROWER"

	inject cut
	wait_for 2 holds offers 'all(.state == "offered")'
	wait_for "$PATIENCE" holds devices 'all(.holder == "virtio-pci")'
	for driver in "${!ADDRESSES[@]}"; do
		pattern="\"remove.*${ADDRESSES[$driver]}"
		echo "$driver: ${DISKS[$driver]:+I/O failed $(after "$driver" "error reading|copied"), }removed" \
			"$(after "events-$BORROWER" "$pattern")"
	done | sort >>"$SCRATCH/times"
	holds devices 'all(.state == "lost" and .holder != null)'

	repair cut
	wait_for 60 available
	borrow_again
	round_trip "$BORROWER" "$DISK"

	# The virtio drivers wait for a register, which only a link can show them.
	on "$BORROWER" smartio-borrow return "$REMOTE"
	wait_for 60 holds devices 'length == 8 and all(.state == "available")'
}

# The drive goes into the spare slot, and out again through the hot-plug driver.
unplugged_under_io()
{
	monitor_command "drive_add 0 id=guest,if=none,format=raw,file=null-co://,snapshot=on"
	monitor_command "device_add nvme,id=visitor,bus=spare,serial=visitor,drive=guest"
	DEVICE=$(wait_for 60 find_device "$NVME" 2)
	wait_for 60 below "$LENDER" "$DEVICE" block
	borrow_drive
	start_io "$BORROWER" "$DISK"
	provokes unanswered-reads
	monitor_command "device_del visitor"
	wait_for 60 io_has_ended "$BORROWER"
	wait_for 30 holds devices 'length == 0'
	assert_eq "$(offers length)" 0
	wait_for 30 on "$LENDER" "! test -e $PCI/devices/$DEVICE"
	wait_for 30 nothing_is_held
}

# These two are here, on the stock kernel, because lockdep objects to pciehp and to nvme.
scenario "the real device is unplugged under I/O" unplugged_under_io
scenario "nvme recovers from a fatal AER error under I/O" \
	drive_recovers DLP "frozen state error detected"
scenario "eight drivers resume or start over" every_driver_comes_back
scenario "the link is cut under them, with no time-out" cut_under_every_driver
show_times
finish
