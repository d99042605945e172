#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Shared drives, leases, mirrors and virtual functions in an outage. node2 lends a drive too.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"

MIRROR=/dev/md7
DEGRADED=/sys/block/md7/md/degraded

shared_drive()
{
	share
	enlist "$BORROWER"
	enlist node2
	each load "$BORROWER" node2
	cut_link
	wait_for 30 loan_is suspended
	wait_for 30 holds offer ".suspended == [\"$BORROWER\"]"
	goes_on node2
	mend_link
	wait_for 60 loan_is borrowed
	goes_on "$BORROWER"

	# A client needs nothing of its manager's CPUs.
	freeze "$LENDER"
	wait_for 30 holds links 'any(.reason // "" | test("heartbeat"))'
	each goes_on "$BORROWER" node2
	cluster thaw "$LENDER"
	each stop_io "$BORROWER" node2
}

lease()
{
	lend "$DEVICE"
	on "$BORROWER" "rm -f /tmp/go; smartio-borrow run $REMOTE -- sh -c '
		exec 3</dev/nvme0n1 && touch /tmp/go && while [ -e /tmp/go ]; do sleep 0.1; done
		dd of=/dev/null bs=1M count=1 status=none <&3'" &
	undo "$BORROWER" "rm -f /tmp/go"
	wait_for 60 on "$BORROWER" test -e /tmp/go
	blip
	on "$BORROWER" rm /tmp/go
	wait $!
	offer_is offered
}

# make_mirror DISK DISK
make_mirror()
{
	undo "$BORROWER" "mdadm --stop $MIRROR; mdadm --zero-superblock /dev/nvme*n1"
	on "$BORROWER" "mdadm -qC $MIRROR -R -l 1 -n 2 -z 96M -b internal --assume-clean $1 $2"
	start_files "$BORROWER" "$MIRROR" ext4
}

degraded_by()
{
	[[ $(on "$BORROWER" cat "$DEGRADED") == "$1" ]]
}

second_member()
{
	LENDER=node2 lend "$DEVICE"
	disk_of "$BORROWER" "$(LENDER_NAME=node2 borrow "$DEVICE")"
}

mirror_never_notices()
{
	borrow_drive
	make_mirror "$DISK" "$(second_member)"
	mark_logs
	blip
	stop_files "$BORROWER" "$MIRROR" ext4
	degraded_by 0
	not logged "$BORROWER" "$BORROWER_MARK" "md7.*(fail|recovery)"
}

member_is_added_again()
{
	start_udev "$BORROWER" 65-smartio-md
	lend "$DEVICE"
	undo "$BORROWER" "smartio-borrow return $REMOTE --force; rm -r /etc/smartio /run/smartio"
	on "$BORROWER" "mkdir -p /etc/smartio && printf '%s\n' '[borrow]' 'from = $LENDER' \
		'address = $DEVICE' 'reconnect-timeout = 1' >/etc/smartio/smartio.conf"
	background "$BORROWER" "smartio-config watch" >/dev/null
	wait_for 30 loan_is borrowed
	SHADOW=$(loan .local_address)
	wait_for 30 below "$BORROWER" "$SHADOW" block
	make_mirror "$(disk_of "$BORROWER" "$SHADOW")" "$(second_member)"

	cut_link
	wait_for 30 degraded_by 1
	files_go_on "$BORROWER" ext4
	mend_link
	wait_for 90 degraded_by 0
	stop_files "$BORROWER" "$MIRROR" ext4
	assert_eq "$(loan .local_address)" "$SHADOW"
}

# vf_survives COMMAND...: sets PF and PF_NIC for it.
vf_survives()
{
	local far

	PF=$(find_device 8086:10c9)
	PF_NIC=$(below "$LENDER" "$PF" net) far=$(below "$LENDER" "$(find_device 8086:10d3)" net)
	undo "$LENDER" "$FAR ip link set $far netns 1; ip netns del far"
	undo "$LENDER" "ip link set $PF_NIC down; echo 0 >$PCI/devices/$PF/sriov_numvfs"
	on "$LENDER" "ip netns add far && ip link set $far netns far &&
		$FAR sh -c 'ip addr add 192.0.2.1/24 dev $far && ip link set $far up' &&
		cd $PCI/devices/$PF && echo 0 >sriov_drivers_autoprobe && echo 1 >sriov_numvfs &&
		echo 1 >sriov_drivers_autoprobe &&
		ip link set $PF_NIC up && ip link set $PF_NIC vf 0 mac 52:54:00:00:ff:00"
	DEVICE=$(on "$LENDER" "readlink $PCI/devices/$PF/virtfn0" | cut -c4-)
	take "$DEVICE"
	stream_through "$SHADOW"
	mark_logs
	provokes unanswered-reads
	"$@"
	borrower_logs "suspended: its physical function was reset or taken down"
	borrower_logs "loan of .* resumed"
	stream_goes_on
}

pf_down()
{
	on "$LENDER" "ip link set $PF_NIC down"
	wait_for 30 loan_is suspended
	on "$LENDER" "ip link set $PF_NIC up"
}

# igb has no reset handlers, so the PF needs its interface started again.
pf_reset()
{
	on "$LENDER" "echo 1 >$PCI/devices/$PF/reset"
	wait_for 30 logged "$LENDER" "$LENDER_MARK" "loan to .* suspended"
	pf_down
}

main scenario "a shared drive's client waits out a cut, and a hung manager" shared_drive
scenario "a lease rides through" lease
scenario "a mirror across two lenders never notices a cut" mirror_never_notices
main scenario "udev adds its member again after a persistent loan has ended" member_is_added_again
scenario "a VF waits while its PF is down" vf_survives pf_down
scenario "and while it is reset" vf_survives pf_reset
finish
