#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What a host does to a drive over its life, done to a borrowed one. The cases
# build on each other, since each command is costly on the debug kernel.

# shellcheck source=selftests/lib/drive.sh
. "$(dirname "$0")/../lib/drive.sh"

CYCLES=50
MODULES="smartio_lender smartio_borrower"
ONLINE=/sys/devices/system/cpu/cpu1/online

start()
{
	lend "$DEVICE"
	resources "$LENDER" "$BORROWER" >"$SCRATCH/resources"
	borrow_again
	echo "$SHADOW $DISK" >"$SCRATCH/drive"
	start_io "$BORROWER" "$DISK"
}

controller_reset()
{
	on "$BORROWER" "cd $PCI/devices/$SHADOW/nvme/nvme* && echo 1 >reset_controller &&
		echo 1 >reset_controller && [ \$(<state) = live ]"
	io_goes_on "$BORROWER" "$DISK"
}

cpu_hot_plug()
{
	local state before

	undo "$BORROWER" "echo 1 >$ONLINE"
	undo "$LENDER" "echo 1 >$ONLINE"
	for state in 0 1; do
		on "$LENDER" "echo $state >$ONLINE"
		on "$BORROWER" "echo $state >$ONLINE && setpci -s $SHADOW COMMAND"
		io_goes_on "$BORROWER" "$DISK"
	done
	stop_io "$BORROWER"

	# The queue of the CPU that came back has its interrupt again.
	before=$(interrupts "$BORROWER" "$SHADOW.*q2\$")
	on "$BORROWER" "taskset -c 1 dd if=$DISK of=/dev/null bs=4k count=8 iflag=direct"
	(($(interrupts "$BORROWER" "$SHADOW.*q2\$") > before))
}

# Unbound, since lockdep objects to this for any drive that nvme has, local ones too.
function_level_reset()
{
	on "$BORROWER" "echo $SHADOW >$PCI/drivers/nvme/unbind"
	assert_eq "$(first_vector "$BORROWER" "$SHADOW" =0)" 00000000
	on "$BORROWER" "cd $PCI/devices/$SHADOW && echo flr >reset_method && echo 1 >reset"
	assert_eq "$(first_vector "$BORROWER" "$SHADOW")" 00000001

	on "$BORROWER" "echo $SHADOW >$PCI/drivers/nvme/bind"
	round_trip "$BORROWER" "$DISK"
}

# Only writes: a removed disk has size 0, and fio takes a read at its end for bad data.
# And only one pass, since fio opens the disk anew for each.
return_under_io()
{
	start_io "$BORROWER" "$DISK" "--verify=null --verify_backlog=0 --io_size=1t --norandommap"
	on "$BORROWER" "smartio-borrow return $REMOTE --force && test ! -e $PCI/devices/$SHADOW"
	assert_eq "$(offers '.[0].state')" offered

	# Its requests fail, and none hangs.
	wait_for 20 io_has_ended "$BORROWER"
	assert_match "$(io_errors "$BORROWER")" '^(5|6|19|28) (5|6|19|28)$'
}

many_cycles()
{
	cycles "$BORROWER" 0 "$CYCLES"
	resources "$LENDER" "$BORROWER" | diff -u "$SCRATCH/resources" -
}

link_is_up()
{
	[[ $(link_of "$BORROWER" "$LENDER_NAME" .state) == up ]]
}

module_unload()
{
	local node

	for node in "$LENDER" "$BORROWER"; do
		undo "$node" "modprobe -a $MODULES"
	done
	cycles "$BORROWER" 0 1
	on "$BORROWER" smartio-borrow "$REMOTE"
	assert_error 1 "in use" on "$BORROWER" rmmod smartio_borrower
	assert_error 1 "in use" on "$LENDER" rmmod smartio_lender
	on "$BORROWER" "smartio-borrow return $REMOTE && rmmod $MODULES ntb_map &&
		test ! -e /sys/class/iommu/smartio && modprobe -a $MODULES"
	wait_for 30 link_is_up
	on "$LENDER" "smartio-lend stop $DEVICE && rmmod $MODULES ntb_map && modprobe -a $MODULES"
	wait_for 30 link_is_up

	on "$LENDER" smartio-lend "$DEVICE"
	cycles "$BORROWER" 1 1
}

begin_undo
always check "verified I/O starts on a borrowed drive" start
read -r SHADOW DISK <"$SCRATCH/drive"
main check "controller reset under I/O" controller_reset
check "IRQ affinity changes under I/O" affinity_follows
main check "CPU hot-plug on both nodes, and the I/O saw no error" cpu_hot_plug
check "function level reset reaches the real device" function_level_reset
main check "return under I/O" return_under_io
check "$CYCLES borrow and return cycles leave nothing behind" many_cycles
check "module unload: refused while in use, and clean afterwards" module_unload
always check "nothing is left behind" undo_all
finish
