#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Run the kernel's own ntb_test.sh, unmodified, on the unmodified hardware driver.
#
# That script expects to run on one host and to reach the other by ssh, but the
# nodes share no network.  So it runs here and reaches both by "ssh": it takes
# any path of the form HOST:/PATH as remote, and DEBUGFS puts every path in
# that form.  The functions exported below stand in for the commands.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"
provokes unanswered-reads
require_emulated

LOG=$SCRATCH/log

# The script sends some 500 commands, so each node keeps one shell open.
open_shell()
{
	mkfifo "$SCRATCH/$1.in" "$SCRATCH/$1.out"
	"$SELFTESTS/cluster/cluster" exec --stdin "$1" exec busybox sh \
		0<>"$SCRATCH/$1.in" 1<>"$SCRATCH/$1.out" &
	at_exit "kill $!"
}

# ntb_perf discards a doorbell while it believes the link down, and its peer rings
# only once.  Switchtec's driver learns of the link in a work item, which the
# doorbell can overtake.  So node0's doorbells wait until it has seen the link.
# shellcheck disable=SC2029,SC2032
load_second_perf()
{
	local ups="dmesg | grep -c 'ntb link up'" before enabled
	local messages=0xf000000000000000	# their interrupts are the top four doorbells

	before=$(ssh node0 "$ups")
	enabled=$(ssh node0 busybox devmem "$DOORBELL_ENABLE" 64) || return
	ssh node0 busybox devmem "$DOORBELL_ENABLE" 64 "$messages" || return
	"$SELFTESTS/cluster/cluster" exec node1 "$1" || return
	ssh node0 "until [ \$($ups) -gt $before ]; do sleep 0.1; done" || return
	ssh node0 busybox devmem "$DOORBELL_ENABLE" 64 "$enabled"
}

ssh()
{
	local node=$1 command line

	shift
	command=${*//node0:/}
	if [[ $DOORBELL_ENABLE && "$node $command" == "node1 modprobe ntb_perf "* ]]; then
		load_second_perf "$command"
		return
	fi
	case $command in
	cat*/mw[0-9] | cat*/peer_mw[0-9] | modprobe*)	# binary, or not busybox's
		"$SELFTESTS/cluster/cluster" exec "$node" "$command"
		return
		;;
	esac
	echo "{ $command; } </dev/null 2>/dev/null; echo \"@\$?\"" >"$SCRATCH/$node.in"
	while IFS= read -r -t 60 line; do
		if [[ $line =~ ^(.*)@([0-9]+)$ ]]; then
			printf %s "${BASH_REMATCH[1]}"
			return "${BASH_REMATCH[2]}"
		fi
		echo "$line"
	done <"$SCRATCH/$node.out"
	return 255
}

# shellcheck disable=SC2029,SC2032,SC2033
modprobe()
{
	ssh node0 modprobe "$@"
}

# It asks whether it is root, which on the nodes it is.
id()
{
	echo 0
}

ntb_of()
{
	on "$1" ls /sys/bus/ntb/devices
}

# The physical address of node0's idb_mask register, if its NTB is a Switchtec.
doorbell_enable()
{
	local device regs partition

	device=/sys/bus/pci/drivers/switchtec/$(ntb_of node0)
	on node0 test -e "$device" || return 0
	regs=$(on node0 "head -n 1 $device/resource | cut -d ' ' -f 1")
	partition=$(($(on node0 busybox devmem $((regs + 0x10000))) >> 8 & 0xff))
	echo $((regs + 0x75018 + 0x4000 * partition))
}

run_script()
{
	local script pid status=0

	script=$(cluster path source)/tools/testing/selftests/ntb/ntb_test.sh
	DOORBELL_ENABLE=$(doorbell_enable)
	export -f ssh load_second_perf modprobe id
	export SCRATCH SELFTESTS DOORBELL_ENABLE
	DEBUGFS=node0:/sys/kernel/debug bash "$script" -r node1 -p 20 -w 1048576 \
		-m 16384 "$(ntb_of node0)" "$(ntb_of node1)" >"$LOG" 2>&1 &
	pid=$!
	wait "$pid" || status=$?
	rm -f "/tmp/ntb_test.$pid".[AB]
	cat "$LOG"
	return "$status"
}

# The script also succeeds when a part is "Unsupported" or has nothing to do.
passed()
{
	local title=$1 times=$2

	assert_eq "$(awk -v title="^Running $title" '
		/^Running/ { inside = $0 ~ title }
		inside && $0 == "  Passed" { count++; inside = 0 }
		END { print count + 0 }' "$LOG")" "$times"
}

perf_moved_data()
{
	passed "(local|remote) perf" 2
	assert_eq "$(grep -c 'copied 1048576 bytes' "$LOG")" 2
}

open_shell node0
open_shell node1
check "ntb_test.sh succeeds" run_script
check "link, from both ends" passed link 2
check "doorbells, both ways" passed db 2
check "scratchpads, both ways" passed spad 2
check "both windows, both ways" passed "mw[01]" 4
check "pingpong" passed "ping pong" 1
check "perf, both ways" perf_moved_data
finish
