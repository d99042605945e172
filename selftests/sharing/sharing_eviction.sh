#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Throwing one client out of a shared drive, by hand and with the fence agent.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

begin()
{
	use_drive managed
	share
	enlist node1
	enlist node2
}

# The other's load is on another namespace, so that the count of writes is the hung one's.
hung_client()
{
	begin
	be_patient node1
	start_io node1 "$(disk_for node1 2)" "--offset=0 --size=1m"
	fences_hung_writer node2 1 on node0 "smartio-lend reclaim $DEVICE --from node2 --now"
	borrowers_are node1
	io_goes_on node1 "$(disk_for node1 2)"
	stop_io node1
	assert_eq "$(offer .resets)" 1
	wait_for 30 is_available node2
	enlist node2
}

asked_first()
{
	begin
	mount_new node2 "$(disk_for node2 2)"
	mount_new node1 "$(disk_for node1 3)"
	on node2 "echo kept >/tmp/drive/file"
	on node0 "smartio-lend reclaim $DEVICE --from node2"
	borrowers_are node1
	on node1 "umount /tmp/drive && mount $(disk_for node1 2) /tmp/drive && grep kept /tmp/drive/file"
}

kept_out()
{
	begin
	on node0 "smartio-lend reclaim $DEVICE --from node2 --keep-out --now"
	assert_eq "$(offer .kept_out)" '["node2"]'
	wait_for 30 is_available node2
	one_error 1 "keeps this node out; run smartio-lend admit" node2 "smartio-borrow $REMOTE"
	on node0 "smartio-lend reclaim $DEVICE --from node2 && smartio-lend admit $DEVICE --node node2"
	enlist node2
	assert_eq "$(offer '[.borrowers, .queues, .kept_out]')" '[["node1","node2"],[1,1],[]]'
	assert_match "$(on node0 smartio-lend list)" "QUEUES.* node1,node2 .* 1,1 "
}

wrong_names()
{
	begin
	one_error 1 "no node called nod2" node0 "smartio-lend reclaim $DEVICE --from nod2"
	one_error 1 "no node called nod2" node0 "smartio-lend admit $DEVICE --node nod2"
	one_error 2 "not one node" node0 "smartio-lend reclaim $DEVICE --from node1,node2"
	one_error 2 "not one node" node0 "smartio-lend reclaim $DEVICE --from ''"
	one_error 2 "missing --from" node0 "smartio-lend reclaim $DEVICE --keep-out"
	borrowers_are node1 node2
}

lent_device()
{
	borrow_drive
	one_error 1 "node2 does not have it" node0 "smartio-lend reclaim $DEVICE --from node2"
	one_error 1 "not shared" node0 "smartio-lend reclaim $DEVICE --from node1 --keep-out"
	borrowers_are node1
	on node0 "smartio-lend reclaim $DEVICE --from node1"
	borrowers_are
}

# agent ACTION [NODE]: prints its status.
agent()
{
	local status=0

	feed node0 smartio-fence <<-END || status=$?
		# As Pacemaker writes them
		action=$1
		CRM_meta_timeout=20000
		devices = $DEVICE, $OTHER
		plug=${2-}
	END
	echo "$status"
}

fence_agent()
{
	OTHER=$DEVICE
	share
	begin
	assert_eq "$(agent monitor; agent status node2; agent off node2; agent status node2;
		     agent status node1; agent off node2)" "$(printf '%s\n' 0 0 0 2 0 0)"
	assert_eq "$(offers 'map(.kept_out)')" '[["node2"],["node2"]]'
	borrowers_are node1
	assert_eq "$(agent off nod1; agent off; agent explode node1; OTHER=00:00.0 agent monitor;
		     agent on node2; agent status node2)" "$(printf '%s\n' 1 1 1 1 0 0)"
	on node0 "smartio-fence -o metadata" |
		python3 -c 'import sys, xml.dom.minidom; xml.dom.minidom.parse(sys.stdin)'
}

main scenario "no write of a hung client lands after reclaim --from, and the other goes on" hung_client
scenario "without --now, that client alone unmounts first" asked_first
scenario "--keep-out holds until admit" kept_out
scenario "a wrong name is refused" wrong_names
scenario "--from on a lent device must name its borrower" lent_device
scenario "the fence agent turns a node off and on" fence_agent
finish
