#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# 'smartio-lend --erase'. node0 has a drive, an edu device, a drive with two
# namespaces, one of them detached, and one whose first erasure after a write fails.
# Two more format all their namespaces at once, one of them in a subsystem.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/pool.sh
. "$(dirname "$0")/../lib/pool.sh"

require_emulated

WRITE='for disk in $SMARTIO_DISKS; do
	echo secret | dd of=$disk conv=fsync,nocreat status=none &&
	echo secret | dd of=$disk conv=fsync,nocreat status=none bs=1M seek=15 || exit
done'
READ='for disk in $SMARTIO_DISKS; do
	echo $(cat /sys/block/${disk#/dev/}/queue/logical_block_size) \
		$(for mib in 0 15; do dd if=$disk bs=4k skip=$((mib * 256)) count=1 status=none; done |
			tr -d "\\0")
done'

# job SCRIPT: run it with the one drive on offer.
job()
{
	on "$BORROWER" "smartio-borrow run $(devices '.[0].device') --wait 120 -- sh -c ${1@Q}" |
		sort -n | xargs
}

by_default()
{
	lend "$DEVICE"
	job "$WRITE"
	assert_eq "$(job "$READ")" "512 secret secret"
	on "$LENDER" "smartio-lend stop $DEVICE && smartio-lend $DEVICE --erase"
	assert_eq "$(offers '.[].erase')" true
	assert_eq "$(job "$READ")" 512
}

each_loan()
{
	local disk

	lend "$DEVICE" "$DEVICE --erase"
	assert_eq "$(job "$WRITE; $READ")" "512 secret secret"
	assert_eq "$(job "$READ; $WRITE")" 512

	disk=$(disk_of "$BORROWER" "$(borrow "$DEVICE")")
	on "$BORROWER" "SMARTIO_DISKS=$disk; $WRITE"
	on "$LENDER" smartio-lend stop "$DEVICE" --force
	disk=$(disk_of "$LENDER" "$DEVICE")
	assert_eq "$(on "$LENDER" "SMARTIO_DISKS=$disk; $READ")" 512
}

only_drives()
{
	on "$LENDER" "printf '[lend]\naddress = $DEVICE\nshare = yes\nerase = yes\n' >/tmp/both.conf"
	assert_error 1 "share and erase exclude each other" on "$LENDER" smartio-config verify /tmp/both.conf
	refused 1 "only an NVMe drive can be erased" "$LENDER" "smartio-lend 02:00.0 --erase --force"
}

format_fails()
{
	local drive

	drive=$(drives_called flaky)
	lend "$drive" "$drive --erase"
	assert_error 0 "quarantined: .*cannot be erased: Format NVM gave status" job "$WRITE"
	assert_eq "$(offers '.[].state')" quarantined
	errors 1 "quarantined" "$BORROWER" "smartio-borrow $LENDER_NAME/$drive"
	errors 1 "0 free" "$BORROWER" "smartio-borrow run nvme -- true"
	on "$LENDER" smartio-lend reclaim "$drive"
	job true
}

namespaces()
{
	local drive controller

	drive=$(drives_called twin)
	controller="/dev/\$(ls $PCI/devices/$drive/nvme)"
	errors 1 "a namespace is detached" "$LENDER" "smartio-lend $drive --erase"
	wait_for 60 on "$LENDER" "nvme attach-ns $controller -n 2 -c 0"
	lend "$drive" "$drive --erase"
	assert_eq "$(job "$WRITE; $READ")" "512 secret secret 4096 secret secret"
	assert_eq "$(job "$READ")" "512 4096"

	controller='/dev/$(ls /sys/bus/pci/devices/$SMARTIO_ADDRESSES/nvme)'
	assert_error 0 "quarantined: .*a namespace is detached" \
		job "$WRITE; nvme detach-ns $controller -n 2 -c 0"
	errors 1 "a namespace is detached" "$LENDER" "smartio-lend reclaim $drive"
}

all_at_once()
{
	local drive

	drive=$(drives_called whole)
	lend "$drive" "$drive --erase"
	assert_eq "$(job "$WRITE; $READ")" "512 secret secret 512 secret secret"
	assert_eq "$(job "$READ")" "512 512"
}

other_controllers()
{
	local drive

	drive=$(drives_called part)
	lend "$drive"
	job "$WRITE"
	on "$LENDER" smartio-lend stop "$drive"
	errors 1 "could hit other controllers" "$LENDER" "smartio-lend $drive --erase"
	on "$LENDER" smartio-lend "$drive"
	assert_eq "$(job "$READ")" "512 secret secret"
}

relink()
{
	cluster cut "$LENDER" "$BORROWER"
	wait_for 60 holds offers '.[0].state == "reserved"'
	cluster mend "$LENDER" "$BORROWER"
	wait_for 60 holds devices '.[0].reserved'
}

reserved()
{
	local disk

	ends_at_once
	lend "$DEVICE" "$DEVICE --erase"
	disk=$(disk_of "$BORROWER" "$(borrow "$DEVICE" --persistent)")
	on "$BORROWER" "SMARTIO_DISKS=$disk; $WRITE"
	relink
	errors 1 "0 free" "$BORROWER" "smartio-borrow run nvme -- true"
	disk=$(disk_of "$BORROWER" "$(borrow "$DEVICE" --persistent)")
	assert_eq "$(on "$BORROWER" "SMARTIO_DISKS=$disk; $READ")" "512 secret secret"
	relink
	on "$LENDER" smartio-lend reclaim "$DEVICE"
	assert_eq "$(job "$READ")" 512
}

reserved_and_stopped()
{
	local disk

	ends_at_once
	lend "$DEVICE" "$DEVICE --erase"
	disk=$(disk_of "$BORROWER" "$(borrow "$DEVICE" --persistent)")
	on "$BORROWER" "SMARTIO_DISKS=$disk; $WRITE"
	relink
	on "$LENDER" smartio-lend stop "$DEVICE" --force
	disk=$(disk_of "$LENDER" "$DEVICE")
	assert_eq "$(on "$LENDER" "SMARTIO_DISKS=$disk; $READ")" 512
}

configured()
{
	local apply="smartio-config apply /tmp/erase.conf"

	undo "$LENDER" "smartio-lend stop $DEVICE --force"
	on "$LENDER" "printf '[lend]\naddress = $DEVICE\n' >/tmp/erase.conf && $apply"
	job "$WRITE"
	on "$LENDER" "echo erase = yes >>/tmp/erase.conf && $apply"
	assert_eq "$(offers '.[].erase')" true
	assert_eq "$(job "$READ")" 512
}

borrower_dies()
{
	lend "$DEVICE" "$DEVICE --erase"
	start "$BORROWER" job nvme "$WRITE; $HOLD"
	has "$BORROWER" job
	kernel_is_clean "$BORROWER"
	cluster reboot "$BORROWER"
	wait_for 60 pool_is_whole "$BORROWER" 1
	assert_eq "$(job "$READ")" 512
}

scenario "data stays by default, and goes when the drive is lent with --erase" by_default
main scenario "each loan's data goes, however it ends" each_loan
scenario "other devices, and shared drives, are refused" only_drives
main scenario "a drive whose Format NVM fails is quarantined" format_fails
scenario "every namespace is erased in its own format, and none can hide" namespaces
scenario "a drive that formats all namespaces at once is asked to" all_at_once
scenario "unless they may belong to other controllers" other_controllers
scenario "a reserved drive keeps its data until it is reclaimed" reserved
main scenario "stop --force erases a reserved drive" reserved_and_stopped
scenario "smartio.conf can ask for it" configured
scenario "a dead borrower's data goes" borrower_dies
finish
