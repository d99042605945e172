#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# An ordinary file system on a shared drive has one writer, or many readers. node0 has
# a drive, and one with two namespaces. node1 is restarted at the end.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

share_with_all()
{
	local node

	share
	for node in "${NODES[@]}"; do
		enlist "$node"
		undo "$node" "umount /tmp/drive"
	done
}

with_file_system()
{
	share_with_all
	on node1 "mkfs.ext4 -qF ${DISKS[node1]} 16M"
}

# mounts NODE rw|ro [SUFFIX]. mount(8) would try read-only after a refusal.
mounts()
{
	on "$1" "mount -t ext4 --$2 ${DISKS[$1]}${3-} /tmp/drive"
}

# is_refused FIRST_NODE writing|reading NODE COMMAND...
is_refused()
{
	on "$3" dmesg -C
	not "${@:4}"
	assert_match "$(on "$3" dmesg)" "refused: $1 has it mounted or open for $2"
}

one_writer()
{
	with_file_system
	mounts node1 rw
	on node1 "echo first >/tmp/drive/file"
	is_refused node1 writing node2 mounts node2 rw
	is_refused node1 writing node0 mounts node0 ro
	assert_match "$(on node0 dmesg)" "refused namespace 1 to node0: node1 has it"

	on node1 umount /tmp/drive
	mounts node0 rw
	assert_eq "$(on node0 cat /tmp/drive/file)" first
	is_refused node0 writing node1 mounts node1 rw
}

many_readers()
{
	with_file_system
	mounts node1 ro
	mounts node2 ro
	is_refused 'node[12]' reading node0 mounts node0 rw
}

remounts()
{
	with_file_system
	mounts node1 rw
	on node1 mount -o remount,ro /tmp/drive
	mounts node2 ro
	is_refused node2 reading node1 on node1 "mount -o remount,rw /tmp/drive && echo x >/tmp/drive/file &&
		sync /tmp/drive/file"
	on node0 "e2fsck -fn ${DISKS[node0]} && ! debugfs -R ls ${DISKS[node0]} | grep -w file"
}

formatting()
{
	with_file_system
	mounts node1 rw
	on node1 "echo kept >/tmp/drive/file && sync"
	is_refused node1 writing node2 on node2 "mkfs.ext4 -qF ${DISKS[node2]} 16M"
	# Its many requests do not use up the log's patience.
	is_refused node1 writing node2 mounts node2 rw
	on node1 umount /tmp/drive
	mounts node0 ro
	assert_eq "$(on node0 cat /tmp/drive/file)" kept
}

race()
{
	local node round

	with_file_system
	for round in 1 2 3; do
		for node in "${NODES[@]}"; do
			{ ! mounts "$node" rw 2>/dev/null || echo "$node"; } &
		done >"$SCRATCH/winners-$round"
		wait
		assert_eq "$(wc -l <"$SCRATCH/winners-$round")" 1
		on "$(<"$SCRATCH/winners-$round")" umount /tmp/drive
	done
}

partitions()
{
	share_with_all
	undo node1 "umount /tmp/drive; wipefs -a ${DISKS[node1]}"
	undo node2 "umount /tmp/drive"
	on node1 "printf ',16M\n,16M\n' | sfdisk -qw always ${DISKS[node1]} && mkfs.ext4 -qF ${DISKS[node1]}p1"
	mounts node1 rw p1
	on node2 "blockdev --rereadpt ${DISKS[node2]} && mkfs.ext4 -qF ${DISKS[node2]}p2"
	is_refused node1 writing node2 mounts node2 rw p1
	mounts node2 rw p2
	on node1 "echo 1 >/tmp/drive/file && sync /tmp/drive/file"
	on node2 "echo 2 >/tmp/drive/file && sync /tmp/drive/file"
	is_refused 'node[12]' writing node0 on node0 "mkfs.ext4 -qF ${DISKS[node0]} 16M"
}

namespaces()
{
	DEVICE=$(drives_called two)
	share_with_all
	DISKS[node2]=${DISKS[node2]%1}2
	mount_new node1 "${DISKS[node1]}"
	mount_new node2 "${DISKS[node2]}"
	is_refused node1 writing node0 mounts node0 rw
}

direct_io()
{
	with_file_system
	mounts node1 rw
	each load node0 node2
	each stop_io node0 node2
}

dead_client()
{
	ends_at_once
	with_file_system
	mounts node1 rw
	on node1 "echo synced >/tmp/drive/file && sync"
	kernel_is_clean node1

	# Its writes could still land while it only hangs.
	be_patient node0
	cluster freeze node1
	trap 'cluster reboot node1' EXIT
	is_refused node1 writing node2 mounts node2 rw
	cluster kill node1
	wait_for 30 borrowers_are node0 node2
	mounts node2 rw
	assert_eq "$(on node2 cat /tmp/drive/file)" synced
}

for node in "${NODES[@]}"; do
	on "$node" "mkdir -p /tmp/drive"
done
main scenario "a writer is alone, and the refusal names it" one_writer
main scenario "readers may be many, and keep a writer out" many_readers
scenario "a remount changes the lock" remounts
scenario "mkfs cannot overwrite what another node has mounted" formatting
scenario "of three nodes that mount at once, one succeeds" race
scenario "each node may have a partition" partitions
scenario "or a namespace" namespaces
scenario "direct I/O needs no lock" direct_io
scenario "a dead client's lock ends when it is fenced" dead_client
finish
