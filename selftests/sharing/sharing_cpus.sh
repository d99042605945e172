#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A client's queues, as its second CPU goes and comes.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

ONLINE=/sys/devices/system/cpu/cpu1/online

# The CPUs that each queue interrupts.
steered_to()
{
	[[ $(on node1 "for irq in \$(awk '/snvme.*q/ { print \$1 + 0 }' /proc/interrupts); do
		cat /proc/irq/\$irq/effective_affinity_list; done" | xargs) == "$*" ]]
}

under_load()
{
	share
	enlist node1
	load node1
	undo node1 "echo 1 >$ONLINE"
	on node1 "echo 0 >$ONLINE"
	goes_on node1
	steered_to 0 0
	on node1 "echo 1 >$ONLINE"
	wait_for 10 steered_to 0 1
	goes_on node1
	stop_io node1
}

borrowed_without_it()
{
	share
	undo node1 "echo 1 >$ONLINE"
	on node1 "echo 0 >$ONLINE"
	enlist node1
	assert_eq "$(offer .queues)" "[2]"
	on node1 "echo 1 >$ONLINE"
	wait_for 10 steered_to 0 1
	on node1 "taskset -c 1 dd if=${DISKS[node1]} of=/dev/null bs=4K count=16 iflag=direct"
	(($(interrupts node1 "snvme.*q2\$") > 0))
}

scenario "I/O goes on, and a queue's interrupt returns to its CPU" under_load
scenario "a CPU that comes later has a queue of its own" borrowed_without_it
finish
