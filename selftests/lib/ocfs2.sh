# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# One OCFS2 file system on two clients, on top of sharing.sh. Its lock manager uses their NICs.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "${BASH_SOURCE[0]}")/sharing.sh"

MEMBERS=(node1 node2)

join_cluster()
{
	local node script="ip address add 10.9.0.${1#node}/24 dev eth0; ip link set eth0 up
		modprobe -a ocfs2 ocfs2_stack_o2cb ocfs2_dlmfs
		mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
		mkdir -p /dlm /etc/ocfs2 /tmp/drive; mount -t ocfs2_dlmfs none /dlm
		o2cb add-cluster shared"

	for node in "${MEMBERS[@]}"; do
		script+="; o2cb add-node --ip 10.9.0.${node#node} shared $node"
	done
	on "$1" "set -e; $script; o2cb register-cluster shared"
}

mount_it()
{
	undo "$1" "umount /tmp/drive"
	on "$1" "mount -t ocfs2 ${DISKS[$1]} /tmp/drive"
}

# write_file NODE: prints what sha256sum would.
write_file()
{
	on "$1" "head -c 2M /dev/urandom | tee /tmp/drive/$1 | sha256sum | sed 's/-/$1/'"
}

see_each_others_files()
{
	local node sums

	sums=$(each write_file "${MEMBERS[@]}" | sort -k 2)
	assert_eq "$(wc -l <<<"$sums")" 2
	for node in "${MEMBERS[@]}"; do
		assert_eq "$(on "$node" "cd /tmp/drive && sha256sum node*")" "$sums"
	done
}

# mount_on_both TIMINGS: a command line, or none, that sets those in the cluster's configfs.
mount_on_both()
{
	local node

	share
	for node in "${MEMBERS[@]}"; do
		enlist "$node"
	done
	each join_cluster "${MEMBERS[@]}"
	on node1 "mkfs.ocfs2 -q -b 4K -N 2 -J size=8M ${DISKS[node1]} 65536"
	for node in "${MEMBERS[@]}"; do
		on "$node" "cd /sys/kernel/config/cluster/shared && ${1:-:}"
		mount_it "$node"
	done
}
