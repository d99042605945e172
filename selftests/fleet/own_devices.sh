#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Jobs that get their own node's devices.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/fleet.sh
. "$(dirname "$0")/../lib/fleet.sh"

is_free()
{
	gives '["offered",[]]' offer_at node1 "$FIRST" '[.state, .borrowers]' &&
		gives available device_at node2 "node1/$FIRST" .state
}

is_blank()
{
	on node2 "smartio-borrow run node1/$FIRST --wait 60 -- sh -c 'cmp -n 1M /dev/zero \$SMARTIO_DISKS'"
}

WRITE='echo secret | dd of=$SMARTIO_DISKS conv=nocreat,fsync status=none;'

own_first()
{
	offer_on node0 "$FIRST" "--erase --force"
	offer_on node1 "$FIRST" "--erase --force"
	start node1 job nvme "$WRITE $HOLD"
	assert_eq "$(has node1 job)" "node1/$FIRST"
	assert_eq "$(driver_of node1 "$FIRST")" nvme
	assert_eq "$(offer_at node1 "$FIRST" '[.state, .borrowers]')" '["lent",["node1"]]'
	errors 1 "already borrowed by node1" node2 "smartio-borrow node1/$FIRST"
	errors 1 "node1 has borrowed it" node1 "smartio-lend stop $FIRST"
	on node1 test -s "/run/cdi/smartio-node1-$FIRST.json"
	end node1 job
	is_free
	assert_eq "$(on node1 ls /run/cdi)" ""
	is_blank
	assert_eq "$(on node1 "smartio-borrow run nvme --count 2 -- printenv SMARTIO_DEVICES" | xargs -n 1 |
		sort | xargs)" "node0/$FIRST node1/$FIRST"
}

one_line()
{
	offer_on node1 "$FIRST" "--erase --force"
	start node2 a nvme
	has node2 a
	start node0 b "nvme --wait 300"
	waits node0 b
	start node1 c "nvme --wait 300"
	waits node1 c
	start node2 d "nvme --wait 300"
	waits node2 d
	assert_eq "$(offer_at node1 "$FIRST" .waiting_nodes)" '["node0","node1","node2"]'
	end node2 a
	has node0 b
	end node0 b
	has node1 c
	waits node2 d
	end node1 c
	has node2 d
	end node2 d
}

killed()
{
	offer_on node1 "$FIRST" "--erase --force"
	start node1 job nvme "mkfs.ext4 -q \$SMARTIO_DISKS 16M && mkdir -p /tmp/own &&
		mount \$SMARTIO_DISKS /tmp/own && { $HOLD; }"
	has node1 job
	start node1 waiter "nvme --wait 300"
	waits node1 waiter
	on node1 'kill -KILL $(cat /tmp/waiter.pid)'
	wait_for 30 gives 0 device_at node2 "node1/$FIRST" .waiting
	on node1 'kill -KILL $(cat /tmp/job.pid)'
	wait_for 60 is_free
	not on node1 mountpoint -q /tmp/own
	on node1 "dmesg | grep 'loan to node1 ended: the process that had leased it has died'"
	is_blank
}

taken_away()
{
	offer_on node1 "$FIRST" "--erase --force"
	start node1 job nvme "$WRITE $HOLD"
	has node1 job
	on node1 smartio-lend reclaim "$FIRST"
	is_free
	is_blank

	# Its end must not take the device from the next job.
	start node1 next nvme "$WRITE $HOLD"
	has node1 next
	end node1 job
	assert_match "$(on node1 cat /tmp/job.log)" "its loan ended before the lease"
	assert_eq "$(driver_of node1 "$FIRST")" nvme

	on node1 smartio-lend stop "$FIRST" --force
	end node1 next
	wait_for 30 gives 1 count_disks node1 "$FIRST"
	on node1 cmp -n 1M /dev/zero "$(disk_of node1 "$FIRST")"
}

unplugged()
{
	offer_on node1 "$FIRST" "--erase --force"
	start node1 job nvme
	has node1 job
	undo node1 "echo 1 >$PCI/rescan"
	on node1 "echo 1 >$PCI/devices/$FIRST/remove"
	assert_eq "$(on node1 smartio-lend list --json)" "[]"
	end node1 job
}

only_if_named()
{
	offer_on node1 "$FIRST" "--to node2"
	errors 1 "not on offer" node1 "smartio-borrow run node1/$FIRST -- true"
	on node1 "smartio-lend stop $FIRST && smartio-lend $FIRST --to node1,node2"
	assert_eq "$(on node1 "smartio-borrow run node1/serial=node1-dev0 --driver vfio-pci -- \
		sh -c 'basename \$(readlink $PCI/devices/$FIRST/driver)'")" vfio-pci
	wait_for 30 is_free
	on node2 smartio-borrow run "node1/$FIRST" -- true
}

main scenario "a job takes its own node's drive first, which is then erased" own_first
scenario "its own jobs and those of peers wait in one line" one_line
main scenario "after a kill it is unmounted, erased and offered again" killed
scenario "reclaim and stop take it from the job" taken_away
scenario "the offer ends if the device is unplugged meanwhile" unplugged
scenario "with --to it is for its own node only if that is named" only_if_named
finish
