#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Pacemaker, on the lender, fences a hung member of an OCFS2 cluster that is being written.

# shellcheck source=selftests/lib/ocfs2.sh
. "$(dirname "$0")/../lib/ocfs2.sh"
# shellcheck source=selftests/lib/recipe.sh
. "$SELFTESTS/lib/recipe.sh"
# shellcheck source=selftests/lib/ssh.sh
. "$SELFTESTS/lib/ssh.sh"

# A member counts as dead after 12 s.
TIMINGS="echo 7 >heartbeat/dead_threshold"

start_pacemaker()
{
	undo node0 "pkill pacemakerd; while pgrep pacemakerd; do sleep 0.1; done; pkill corosync"
	sed "s|@BINDIR@|$(on node0 "command -v smartio-fence | xargs dirname")|" \
		"$SELFTESTS/../utils/fence/fence_smartio.in" |
		feed node0 "install /dev/stdin /usr/sbin/fence_smartio"
	feed node0 "cat >/etc/corosync/corosync.conf" <<-'END'
		totem {
			version: 2
			cluster_name: storage
			transport: udpu
		}
		quorum {
			provider: corosync_votequorum
		}
		nodelist {
			node {
				name: node0
				nodeid: 1
				ring0_addr: 127.0.0.1
			}
		}
	END
	on node0 "ip link set lo up && mkdir -p /dev/shm && mount -t tmpfs none /dev/shm &&
		corosync && { setsid pacemakerd </dev/null >/dev/null 2>&1 & }"
	on node0 "echo 127.0.0.1 node0 >>/etc/hosts"
	serve_ssh node0 node0 127.0.0.1 node0
	wait_for 180 on node0 "crmadmin --dc_lookup --timeout 5s | grep -q node0"
	recipe shared-storage.rst "Fencing with Pacemaker"
	wait_for 60 on node0 "stonith_admin --list node2 | grep -q drive"
}

# Files of its own in one folder, each with its sum noted once it is safe.
keep_writing()
{
	background "$1" "sh -c 'cd /tmp/drive; n=0; while n=\$((n + 1)); do
		head -c 64K /dev/urandom >$1-\$n && sync $1-\$n && sha256sum $1-\$n >>$1.sums &&
		sync $1.sums || exit; done'" >"$SCRATCH/writer-$1"
}

has_written()
{
	(($(ON_TIMEOUT=120 on node1 "wc -l </tmp/drive/$1.sums") >= $2))
}

survives_fencing()
{
	local before

	start_pacemaker
	mount_on_both "$TIMINGS"
	each keep_writing node1 node2
	wait_for 60 has_written node2 5

	undo_here repair kill node2
	undo_here cluster kill node2
	cluster freeze node2
	on node0 "stonith_admin --fence node2 --timeout 60"
	assert_eq "$(offer '[.borrowers, .kept_out]')" '[["node1"],["node2"]]'

	before=$(ON_TIMEOUT=120 on node1 "wc -l </tmp/drive/node1.sums")
	wait_for 120 has_written node1 $((before + 20))
	on node1 "kill $(<"$SCRATCH/writer-node1")"
	on node1 "cd /tmp/drive && sha256sum --quiet -c node1.sums node2.sums"
	wait_for 30 on node1 umount /tmp/drive
	on node1 "fsck.ocfs2 -fn ${DISKS[node1]}"

	on node0 "stonith_admin --unfence node2 --timeout 60"
	assert_eq "$(offer .kept_out)" "[]"
}

scenario "the other member goes on, no synced file is lost, and the check is clean" survives_fencing
finish
