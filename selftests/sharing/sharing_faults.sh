#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A shared drive's clients come, go and fail, and so do its controller and its manager.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"
provokes unanswered-reads

# All but node1. Their I/O must see nothing.
BYSTANDERS=(node0 "${NODES[@]:2}")

begin()
{
	local node

	share
	for node in "${BYSTANDERS[@]}"; do
		enlist "$node"
	done
	each load "${BYSTANDERS[@]}"
}

bystanders_go_on()
{
	each goes_on "${BYSTANDERS[@]}"
}

# Read from node1's disk until that fails, and say so.
watch_reads()
{
	local read="dd if=${DISKS[node1]} of=/dev/null bs=4k count=64 iflag=direct status=none"

	watch reads node1 "sh -c 'while $read; do :; done'"
	goes_on node1
}

disk_is_gone()
{
	on "$1" "test ! -e ${DISKS[$1]}"
}

join_and_leave()
{
	local before resets

	on node1 modprobe smartio_nvme
	before=$(resources node1)
	begin
	resets=$(offer .resets)
	on node1 "for round in 1 2 3 4 5; do
		disk=\$(smartio-borrow $REMOTE) &&
		dd if=\$disk of=/dev/null bs=64k count=8 iflag=direct status=none &&
		smartio-borrow return \$disk || exit
	done"

	# With commands in flight, and the disk still open.
	enlist node1
	watch_reads
	on node1 smartio-borrow return "$REMOTE" --force
	disk_is_gone node1
	wait_for 30 grep -q "^[0-9]* dd: " "$SCRATCH/reads"

	each stop_io "${BYSTANDERS[@]}"
	assert_eq "$(offer .resets)" "$resets"
	resources node1 | diff <(echo "$before") -
	wait_for 30 on node1 rmmod smartio_nvme
}

controller_resets()
{
	local resets

	begin
	break_controller bystanders_go_on

	# Behind the manager's back.
	resets=$(offer .resets)
	on "$LENDER" "echo 1 >$PCI/devices/$DEVICE/reset"
	wait_for 60 resets_exceed "$resets"
	bystanders_go_on
	enlist node1
	read_each_other "${NODES[@]}"
	each stop_io "${BYSTANDERS[@]}"
}

# client_fails FAULT...: node1 does, with writes in flight, and gets the same queue again.
client_fails()
{
	local fault ids

	ends_at_once
	begin
	for fault; do
		enlist node1
		assert_eq "$(queue_ids node1)" "${ids:=$(queue_ids node1)}"
		load node1
		inject "$fault" node1
		wait_for 60 borrowers_are "${BYSTANDERS[@]}"
		bystanders_go_on
		repair "$fault" node1
		wait_for 60 is_available node1
		[[ $fault == kill ]] || wait_for 60 io_has_ended node1
	done
	enlist node1
	read_each_other "${NODES[@]}"
	each stop_io "${BYSTANDERS[@]}"
}

# As when a host stops answering a moment before it dies. The drive fetches no command from it.
client_is_out_of_reach()
{
	local resets ntb position

	ends_at_once
	begin
	enlist node1
	be_patient node1
	resets=$(offer .resets) ntb=$(link_of node1 "$LENDER" .ntb)
	undo node1 "setpci -s $ntb COMMAND=4:4"
	on node1 "setpci -s $ntb COMMAND=0:4"
	position=$(log_position node1)
	watch reads node1 "dd if=${DISKS[node1]} of=/dev/null count=1 iflag=direct"
	wait_for 60 logged node1 "$position" "a command on .* timed out"
	bystanders_go_on
	assert_eq "$(offer .resets)" "$resets"
	cluster kill node1
	wait_for 60 borrowers_are "${BYSTANDERS[@]}"
	cluster reboot node1
	bystanders_go_on
	each stop_io "${BYSTANDERS[@]}"
	wait_for 60 is_available node1
}

manager_fails()
{
	ends_at_once
	share
	enlist node0
	enlist node1
	watch_reads
	inject "$1" "$LENDER"
	wait_for 30 disk_is_gone node1 || :
	repair "$1" "$LENDER"
	printf "the manager's %s: " "$1" >>"$SCRATCH/times"
	within "$BOUND" "reads fail" reads "dd: "
	disk_is_gone node1

	[[ $1 == freeze ]] || share
	wait_for 60 is_available node1
	enlist node1
	round_trip node1 "${DISKS[node1]}"
}

# expel COMMAND: on the lender, while it has the disk mounted and node1 reads.
expel()
{
	share
	enlist node0
	enlist node1
	mount_new node0 "${DISKS[node0]}"
	watch_reads
	on "$LENDER" "$1"
	wait_for 30 grep -q "^[0-9]* dd: " "$SCRATCH/reads"
	wait_for 30 disk_is_gone node0
	wait_for 30 disk_is_gone node1

	# The mount still has its dead disk open.
	assert_error 1 "in use" on "$LENDER" rmmod smartio_nvme
	on "$LENDER" umount /tmp/drive
}

reclaimed()
{
	expel "smartio-lend reclaim $DEVICE --now"
	assert_eq "$(offer '[.state, .borrowers]')" '["shared",[]]'
	enlist node1
	round_trip node1 "${DISKS[node1]}"
}

withdrawn()
{
	undo "$LENDER" "echo >$PCI/devices/$DEVICE/driver_override; echo $DEVICE >$PCI/drivers_probe"
	expel "$1"
	assert_eq "$(offer .state)$(shared_loan node0 .state)$(shared_loan node1 .state)" ""
	wait_for 30 on "$LENDER" rmmod smartio_nvme
}

# With its registers switched off and no way to reset the function, nothing brings it back.
dead_drive()
{
	local methods=$PCI/devices/$DEVICE/reset_method

	share
	enlist node1
	watch_reads
	undo "$LENDER" "echo default >$methods"
	on "$LENDER" "echo >$methods && setpci -s $DEVICE COMMAND=0:2"
	wait_for 60 holds offer '.state == "quarantined" and .borrowers == []'
	wait_for 30 grep -q "^[0-9]* dd: " "$SCRATCH/reads"
	errors 1 "it is quarantined: the reset" node1 "smartio-borrow $REMOTE"

	on "$LENDER" "echo default >$methods && smartio-lend reclaim $DEVICE"
	enlist node1
	round_trip node1 "${DISKS[node1]}"
}

: >"$SCRATCH/times"
scenario "a client joins and leaves under the others' load" join_and_leave
scenario "a fatal status and a function reset cause no error" controller_resets
scenario "a client that is cut off, hangs or dies causes the others no error" \
	client_fails cut freeze kill
scenario "nor does one whose memory is out of reach" client_is_out_of_reach
main scenario "reclaim expels every client, and leaves the drive shared" reclaimed
scenario "stop --force expels every client" withdrawn "smartio-lend stop $DEVICE --force --now"
scenario "so does unbinding the drive" withdrawn "echo $DEVICE >$PCI/devices/$DEVICE/driver/unbind"
scenario "a drive that cannot be reset is quarantined, until it is reclaimed" dead_drive
scenario "with no time-out, when the manager hangs, I/O fails within the heartbeat bound" manager_fails freeze
scenario "when it dies, sooner" manager_fails kill
scenario "and when it shuts down" manager_fails halt
note <"$SCRATCH/times"
finish
