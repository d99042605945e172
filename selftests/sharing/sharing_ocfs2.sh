#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Two clients mount one OCFS2 file system.

# shellcheck source=selftests/lib/ocfs2.sh
. "$(dirname "$0")/../lib/ocfs2.sh"

one_file_system()
{
	local node

	mount_on_both ""
	see_each_others_files

	break_controller see_each_others_files

	for node in "${MEMBERS[@]}"; do
		on "$node" umount /tmp/drive
	done
	on node2 "fsck.ocfs2 -fn ${DISKS[node2]}"
}

scenario "two nodes see each other's files on OCFS2, also after a controller reset" one_file_system
finish
