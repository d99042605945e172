#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What an outage means to drivers other than nvme, and the names that it leaves alone.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"

E1000E=8086:10d3 VIRTIO_BLK=1af4:1042 VIRTIO_GPU=1af4:1050

nic_resumes()
{
	local before

	start_stream "$E1000E"
	before=$(on "$BORROWER" "ip -4 -o addr show dev $NIC")
	blip "$(find_device "$E1000E")"
	stream_goes_on
	assert_eq "$(on "$BORROWER" "ip -4 -o addr show dev $NIC")" "$before"
}

edu_starts_over()
{
	local address

	address=$(find_device "$EDU")
	load_edu "$BORROWER"
	take "$address"
	mark_logs
	blip "$address"
	borrower_logs "$SHADOW: its driver cannot resume, and starts over"
	edu "$BORROWER" "$SHADOW" copies
	edu "$BORROWER" "$SHADOW" interrupts 3
}

# use_virtio_blk BORROW_OPTIONS: sets ADDRESS.
use_virtio_blk()
{
	ADDRESS=$(find_device "$VIRTIO_BLK")
	take "$ADDRESS" "" "$1"
	DISK=/dev/$(wait_for 30 below "$BORROWER" "$SHADOW" block)
	write_flushed
}

virtio_blk_has_its_data()
{
	DISK=/dev/$(wait_for 30 below "$BORROWER" "$SHADOW" block)
	on "$BORROWER" "dd if=$DISK bs=1M count=1 iflag=direct status=none | sha256sum" |
		diff - "$SCRATCH/flushed"
}

virtio_blk_starts_over()
{
	use_virtio_blk ""
	start_io "$BORROWER" "$DISK"
	blip "$ADDRESS"
	wait_for 30 io_has_ended "$BORROWER"
	virtio_blk_has_its_data
}

virtio_blk_lets_go()
{
	use_virtio_blk "--reconnect-timeout 0"
	start_io "$BORROWER" "$DISK"
	cut_link
	wait_for 30 io_has_ended "$BORROWER"
	mend_link
	wait_for 60 available "$ADDRESS"
	SHADOW=$(borrow "$ADDRESS")
	virtio_blk_has_its_data
}

# throttle BYTES_A_SECOND: of the virtio disk.
throttle()
{
	monitor_command "block_set_io_throttle dev4-disk $1 0 0 0 0 0"
}

# The first read uses up the allowance, and the next stands still.
virtio_blk_is_cut_in_probe()
{
	use_virtio_blk ""
	on "$BORROWER" smartio-borrow return "$SHADOW"
	undo_here throttle 0
	throttle 500
	on "$BORROWER" smartio-borrow "$LENDER/$ADDRESS" &
	wait_for 30 on "$BORROWER" "grep -qs '[1-9]' /sys/block/vda/inflight"
	cut_link
	not wait $!
	throttle 0
	mend_link
	wait_for 60 available "$ADDRESS"
	SHADOW=$(borrow "$ADDRESS")
	virtio_blk_has_its_data
}

virtio_gpu_comes_back()
{
	local address

	address=$(find_device "$VIRTIO_GPU")
	take "$address"
	wait_for 60 below "$BORROWER" "$SHADOW" drm
	blip "$address"
	wait_for 60 below "$BORROWER" "$SHADOW" drm

	on "$LENDER" smartio-lend reclaim "$address" --now
	wait_for 60 available "$address"
	SHADOW=$(borrow "$address")
	wait_for 60 below "$BORROWER" "$SHADOW" drm
}

# Only a PCI Express device has the event.
vfio_is_told()
{
	take "$DEVICE" "" "--driver vfio-pci"
	vfio_user "$BORROWER" recovers "$SHADOW" >"$SCRATCH/vfio" &
	wait_for 60 grep -q ready "$SCRATCH/vfio"
	suspend_all
	wait_for 30 grep -q "error event" "$SCRATCH/vfio"
	resume_all
	wait $!
}

# addresses ADDRESS...: borrow them in that order, print where they are, and return them.
addresses()
{
	local address

	for address; do
		echo "$address $(borrow "$address" "--driver none")"
	done | sort
	for address; do
		on "$BORROWER" smartio-borrow return "$LENDER/$address"
	done
}

same_addresses()
{
	local other first

	other=$(find_device "$EDU")
	lend "$DEVICE"
	lend "$other"
	first=$(addresses "$DEVICE" "$other")
	assert_eq "$(addresses "$other" "$DEVICE")" "$first"

	# Scripts hold on to it, so no release may change it.
	assert_match "$first" "^$DEVICE c9f0:01:00.0"
}

short_nic_name()
{
	local nic

	start_udev "$BORROWER" 76-smartio-net
	take "$(find_device "$E1000E")"
	wait_for 30 below "$BORROWER" "$SHADOW" net
	on "$BORROWER" udevadm settle
	nic=$(below "$BORROWER" "$SHADOW" net)
	assert_eq "$nic" "enb$(on "$BORROWER" cat "$PCI/devices/$SHADOW/smartio_label")"
	on "$BORROWER" "ip link add link $nic name $nic.4094 type vlan id 4094"
}

main scenario "a NIC keeps its name, its address and its TCP stream" nic_resumes
scenario "a driver without error handlers starts over" edu_starts_over
main scenario "so does virtio-blk, whose requests fail" virtio_blk_starts_over
scenario "it lets go of a loan that has ended" virtio_blk_lets_go
scenario "also in the middle of its probe" virtio_blk_is_cut_in_probe
scenario "virtio-gpu does both" virtio_gpu_comes_back
scenario "a VFIO user gets its error event, and then its device" vfio_is_told
main scenario "a device's address does not depend on the order of borrowing" same_addresses
scenario "a NIC's name has room for a VLAN" short_nic_name
finish
