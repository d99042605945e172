#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The commands of a running cluster.  This ends by taking the cluster down, so
# it comes last in its suite.
# shellcheck disable=SC2016,SC2094

# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"
# shellcheck source=selftests/lib/ntb.sh
. "$SELFTESTS/lib/ntb.sh"
require_emulated

exec_returns_everything()
{
	local status=0

	on node1 'uname -n; echo err >&2; exit 42' >"$SCRATCH/out" \
		2>"$SCRATCH/err" || status=$?
	assert_eq "$status $(<"$SCRATCH/out") $(<"$SCRATCH/err")" "42 node1 err"
	assert_error 137 '^$' on node1 'kill -KILL $$'
}

exec_carries_any_bytes()
{
	head -c 300000 /dev/urandom >"$SCRATCH/data"
	feed node0 cat <"$SCRATCH/data" | cmp - "$SCRATCH/data"
	# A reader that starts late makes the node hold its output back.
	assert_eq "$(on node0 head -c 8M /dev/zero | { sleep 2; wc -c; })" $((8 << 20))
}

execs_overlap()
{
	on node0 mkfifo /tmp/meet
	ON_TIMEOUT=20 on node0 'echo hello >/tmp/meet' &
	assert_eq "$(ON_TIMEOUT=20 on node0 cat /tmp/meet)" hello
	wait $!
}

only_abandoned_commands_die()
{
	ON_TIMEOUT=20 on node0 'sleep 1001 &'
	ON_TIMEOUT=2 assert_error 124 "timed out" on node0 sleep 1002
	wait_for 10 not on node0 "pgrep -xf 'sleep 1002'"
	on node0 "pgrep -xf 'sleep 1001'"
}

shell_has_terminal()
{
	local status=0

	{
		echo 'tty; exit 7'
		wait_for 20 grep -qs /dev/pts/ "$SCRATCH/screen"
	} | script -qec "$(printf %q "$SELFTESTS/cluster/cluster") shell node0" \
		/dev/null >"$SCRATCH/screen" || status=$?
	assert_eq "$status" 7
	grep /dev/pts/ "$SCRATCH/screen"
}

host_is_safe()
{
	on node0 "touch /tmp/written /etc/smartio-selftest"
	test ! -e /etc/smartio-selftest
	assert_error 1 Read-only on node0 touch /host/etc/smartio-selftest
}

hot_added_device_gets_driver()
{
	not on node1 test -d /sys/module/nvme
	cluster qmp node1 '{"execute": "blockdev-add", "arguments":
		{"driver": "null-co", "node-name": "null", "read-zeroes": true}}'
	cluster qmp node1 '{"execute": "device_add", "arguments":
		{"driver": "nvme", "bus": "spare", "serial": "s", "drive": "null"}}'
	wait_for 30 on node1 test -b /dev/nvme0n1
}

bad_input_is_refused()
{
	assert_error 1 "already up" cluster up --bare
	assert_error 2 "unknown node 'node7'" cluster exec node7 true
	assert_error 2 "unknown node 'x'" cluster cut node0 x
	assert_error 2 "two different nodes" cluster cut node0 node0
	assert_error 2 "no link 1" cluster cut node0 node1 --link 1
	assert_error 2 "needs a command" cluster exec node0
	assert_error 2 "not JSON" cluster qmp node0 '{'
	assert_error 1 "node0: .*not been found" cluster qmp node0 '{"execute": "x"}'
}

# Each read of this file is a read across the link, and cat would make two.
far_spad()
{
	on node0 "dd if=$(tool node0)/peer0/spad0 count=1 status=none"
}

stats_count_by_direction()
{
	local name
	local -A before

	bring_link_up
	for name in reads posted_writes doorbells; do
		before[$name]=$(counter node0 node1 "$name")
	done
	before[back]=$(counter node1 node0 doorbells)
	on node0 "cd $(tool node0) && echo 0x77 >peer0/spad0 && echo s 7 >peer_db"
	assert_eq "$(far_spad)" 0x77
	assert_eq "$(counter node0 node1 reads)" $((before[reads] + 1))
	assert_eq "$(counter node0 node1 posted_writes)" $((before[posted_writes] + 1))
	assert_eq "$(counter node0 node1 doorbells)" $((before[doorbells] + 3))
	assert_eq "$(counter node1 node0 doorbells)" "${before[back]}"
	assert_match "$(cluster stats)" "DOORBELLS.*node0 +node1 +$((before[reads] + 1)) "
}

cut_and_mend()
{
	cluster cut node1 node0
	wait_for 5 link_is node0 N
	wait_for 5 link_is node1 N
	on node0 "echo 0x88 >$(tool node0)/peer0/spad0"
	assert_eq "$(far_spad)" 0xffffffff
	cluster mend node0 node1
	wait_for 5 link_is node0 Y
	wait_for 5 link_is node1 Y
	assert_eq "$(far_spad)" 0x77
}

spad_differs()
{
	[[ $(far_spad) != "$1" ]]
}

# node1 counts in its scratchpad, which node0 can read throughout.
freeze_and_thaw()
{
	local count

	on node1 "for ((i = 1000; ; i++)); do
		echo \$i >$(tool node1)/spad0 || exit; sleep 0.1; done &"
	wait_for 10 spad_differs 0x77
	cluster freeze node1
	trap 'cluster thaw node1' EXIT
	count=$(far_spad)
	not assert_eq "$count" 0xffffffff
	not wait_for 2 spad_differs "$count"
	link_is node0 Y
	assert_error 255 frozen on node1 true
	cluster thaw node1
	wait_for 10 spad_differs "$count"
}

# ends_command PATTERN CLUSTER_COMMAND: it ends what runs on node1
ends_command()
{
	assert_error 255 "$1" on node1 "touch /tmp/$2; sleep 1000" &
	wait_for 10 on node1 test -e "/tmp/$2"
	cluster "$2" node1
	wait $!
}

reboot_resets()
{
	ends_command rebooted reboot
	not on node1 test -e /tmp/reboot
	link_is node0 N
	bring_link_up
	assert_eq "$(far_spad)" 0x0
}

kill_drops_link()
{
	ends_command died kill
	wait_for 2 link_is node0 N
	assert_eq "$(ON_TIMEOUT=5 far_spad)" 0xffffffff
	assert_error 255 "not running" on node1 true
	assert_error 1 "not running" cluster freeze node1
}

reboot_revives_with_cable_still_cut()
{
	cluster cut node0 node1
	cluster reboot node1
	on node1 "modprobe ntb_tool && echo Y >$(tool node1)/link"
	not wait_for 1 link_is node0 Y
	cluster mend node0 node1
	wait_for 5 link_is node0 Y
	assert_eq "$(far_spad)" 0x0
}

report_fails_the_check()
{
	kernel_is_clean node0
	on node0 "echo '<3>BUG: KASAN: planted by a selftest' >/dev/kmsg"
	not kernel_is_clean node0
}

down_leaves_nothing()
{
	local supervisor qemu pid ours=()

	for supervisor in "${SMARTIO_CLUSTER:?}"/node?.lock; do
		qemu=$(pgrep -P "$(<"$supervisor")")
		ours+=("$(<"$supervisor")" "$qemu")
		# Memory without a name cannot outlive its processes.
		grep -q memfd: "/proc/$qemu/maps"
		not grep /dev/shm "/proc/$qemu/maps"
	done
	cluster down
	for pid in "${ours[@]}"; do
		not grep -s . "/proc/$pid/maps"
	done
	assert_eq "$(cd "$SMARTIO_CLUSTER" && echo *)" \
		"node0.console node0.log node1.console node1.log up.lock"
	assert_error 1 "no cluster is up" cluster stats
	cluster down
}

check "exec returns output, errors and status" exec_returns_everything
check "exec carries any bytes, in and out" exec_carries_any_bytes
check "commands run side by side" execs_overlap
check "a background command lives on, an abandoned one dies" only_abandoned_commands_die
check "shell gives a terminal" shell_has_terminal
check "a node cannot change the host's files" host_is_safe
check "a hot-added device gets its driver" hot_added_device_gets_driver
check "bad input is refused" bad_input_is_refused
check "stats counts by direction" stats_count_by_direction
check "cut and mend" cut_and_mend
check "freeze stops the CPUs but not the link" freeze_and_thaw
check "reboot resets the node and its NTB" reboot_resets
check "kill drops the link, and reads fail at once" kill_drops_link
check "reboot follows kill, and a cut outlasts it" reboot_revives_with_cable_still_cut
check "a kernel report fails the check for one" report_fails_the_check
check "the kernels are clean" kernel_is_clean node0 node1
check "down leaves only the logs" down_leaves_nothing
NODES=()
finish
