# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What every selftest sources.  A test program calls check for each case and
# ends with finish:
#
#	. "$(dirname "$0")/../lib/base.sh"
#	has_drive() { on "$LENDER" test -b /dev/nvme0n1; }
#	check "the lender has a drive" has_drive
#	finish
#
# The nodes are those of the cluster in $SMARTIO_CLUSTER or, with
# SMARTIO_TRANSPORT=ssh, real hosts.  Documentation/development/selftests.rst has the rest.

set -u -o pipefail

SELFTESTS=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034
HELPERS=$SELFTESTS/helpers
if [[ ${SMARTIO_TRANSPORT:=cluster} == ssh ]]; then
	# No defaults here: the tests overwrite the device.
	: "${SMARTIO_LENDER:?}" "${SMARTIO_BORROWER:?}" "${SMARTIO_DEVICE:?}"
fi
LENDER=${SMARTIO_LENDER:-node0}
BORROWER=${SMARTIO_BORROWER:-node1}
# shellcheck disable=SC2034
DEVICE=${SMARTIO_DEVICE:-0000:01:00.0}
# The nodes whose kernels finish checks; empty for a test that needs none.
read -ra NODES <<<"${SMARTIO_NODES-$LENDER $BORROWER}"
# Scratch space on this machine, and the way for a case to leave a value behind.
SCRATCH=$(mktemp -d)

readonly KSFT_SKIP=4
_cases=0
_failures=0
_chosen=0
_exit_hooks=()

_run_exit_hooks()
{
	local hook

	for hook in "${_exit_hooks[@]}"; do
		eval "$hook" 2>&1 | note
	done
	_exit_hooks=()
}
trap '_run_exit_hooks; rm -rf "$SCRATCH"' EXIT

# at_exit COMMAND_LINE: run it when the program ends, the latest first.
at_exit()
{
	_exit_hooks=("$*" "${_exit_hooks[@]}")
}

# --- Nodes

cluster()
{
	case $1 in
	cut | freeze | kill | reboot) provokes unanswered-reads ;;
	esac
	"$SELFTESTS/cluster/cluster" "$@"
}

emulated()
{
	[[ $SMARTIO_TRANSPORT != ssh ]]
}

if emulated; then
	export SMARTIO_CLUSTER=${SMARTIO_CLUSTER:-${SELFTESTS%/*}/build/cluster}
	_EXEC=$(cluster path exec) || exit
fi

# What cuts a device off while its driver may still be using it.
_CUTS_OFF='reclaim|(stop|return) .*--force|rmmod|/(remove|reset)\b'

_on()
{
	local stdin=$1 node=$2 seconds=${ON_TIMEOUT:-300} status=0
	local -a transport

	shift 2
	[[ ! ${_IN_BODY-} || ! $* =~ $_CUTS_OFF ]] || provokes unanswered-reads
	if emulated; then
		transport=("$_EXEC" "$SMARTIO_CLUSTER" "$node" ${stdin:+--stdin})
	else
		transport=(ssh -o BatchMode=yes -o ServerAliveInterval=10 -l root)
		[[ $stdin ]] || transport+=(-n)
		transport+=("$node")
	fi
	timeout --foreground "$seconds" "${transport[@]}" "$*" || status=$?
	((status != 124)) || echo "$node: '$*' timed out" >&2
	return "$status"
}

# on NODE COMMAND_LINE: run it as root, for at most $ON_TIMEOUT seconds.
# The status is 255 if the node cannot be reached and 124 after a time-out.
on()
{
	_on "" "$@"
}

# feed NODE COMMAND_LINE: the same, with our standard input.
feed()
{
	_on yes "$@"
}

# cluster_option FILTER: what 'cluster up' was given, through jq.
cluster_option()
{
	jq -r "$1" "$SMARTIO_CLUSTER/config.json"
}

# arch_of NODE: as the cluster calls it.
arch_of()
{
	cluster_option ".archs.$1"
}

is_x86()
{
	[[ $(arch_of "$1") == x86 ]]
}

# path_for NODE WHAT: 'cluster path' for that node's kernel.
path_for()
{
	cluster path --arch "$(arch_of "$1")" --kernel "$(cluster_option ".kernels.$1")" "$2"
}

# counter FROM TO NAME: one of 'cluster stats'.
counter()
{
	cluster stats --json |
		jq -e ".[] | select(.from == \"$1\" and .to == \"$2\") | .$3"
}

# counter_exceeds FROM TO NAME VALUE: for wait_for.
counter_exceeds()
{
	(($(counter "$1" "$2" "$3") > $4))
}

# node_name NODE: what its peers call it, which an ssh alias need not be.
node_name()
{
	on "$1" uname -n
}

# --- PCIe errors

# provokes KIND...: in this case, or outside any case in all that follow. Others fail a case.
# The kinds are unanswered-reads and malformed-packets.
provokes()
{
	echo "$*" >>"$SCRATCH/.provoked${_IN_CASE:+-now}"
}

# Unsupported Requests and completion time-outs, and then malformed packets, on all links.
_pcie_errors()
{
	local file

	emulated && ((${#NODES[@]})) || return 0
	for file in "$SMARTIO_CLUSTER"/*.stats; do
		[[ ! -s $file ]] || od -An -tu8 -w24 -j40 -N24 "$file"
	done | awk '{ reads += $1 + $2; packets += $3 }
		    END { print "unanswered-reads", reads + 0; print "malformed-packets", packets + 0 }'
}

# _only_provoked_errors EARLIER_COUNTS
_only_provoked_errors()
{
	local kind before now status=0

	while read -r kind before now; do
		if ((now > before)) && ! grep -qs "$kind" "$SCRATCH"/.provoked*; then
			echo "PCIe errors that the case did not ask for: $((now - before)) $kind"
			tail -qn 3 "$SMARTIO_CLUSTER"/node?.log
			status=1
		fi
	done < <(join --nocheck-order <(echo "$1") <(_pcie_errors))
	return $status
}

# --- TAP

# note [TEXT]: print the text, or standard input, as a comment.
# shellcheck disable=SC2120
note()
{
	if (($#)); then echo "$*"; else cat; fi | awk '{ print "# " $0; fflush() }'
}

_result()
{
	((_cases++)) || echo "TAP version 13"
	echo "$1 $_cases $2"
}

# main CASE: it covers a feature's main path or main fault, so 'make test' runs it too.
main()
{
	_MAIN=yes "$@"
}

# So do all the cases that follow.
all_main()
{
	_MAIN=yes
}

# always CASE: later cases build on it, so it runs whichever of them are chosen.
always()
{
	_ALWAYS=yes "$@"
}

# is_chosen NAME
is_chosen()
{
	if [[ (${_MAIN-} || -z ${SMARTIO_MAIN-}) && $1 =~ ${SMARTIO_CASE:-.} ]]; then
		_chosen=$((_chosen + 1))
	else
		[[ ${_ALWAYS-} ]]
	fi
}

# check NAME COMMAND...: one case.  The command runs in a subshell under
# 'set -e', and its output is shown if it fails or $VERBOSE is set.  Never put
# check under if, && or ||: bash would ignore 'set -e' within it.
check()
{
	is_chosen "$1" || return 0
	_run_case : "$@"
}

# _run_case CLEAN_UP NAME COMMAND...: it fails if either does.
_run_case()
{
	local clean_up=$1 name=$2 log=$SCRATCH/.case status errors _IN_CASE=yes

	shift 2
	rm -f "$SCRATCH/.skip" "$SCRATCH/.provoked-now"
	errors=$(_pcie_errors)
	(
		_IN_BODY=yes
		set -eE
		shopt -s inherit_errexit
		trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: status $?: $BASH_COMMAND" >&2' ERR
		"$@"
	) >"$log" 2>&1
	status=$?
	"$clean_up" >>"$log" 2>&1 || status=1
	_only_provoked_errors "$errors" >>"$log" 2>&1 || status=1

	if ((status == 0)); then
		_result ok "$name"
	elif ((status == KSFT_SKIP)) && [[ -e $SCRATCH/.skip ]]; then
		_result ok "$name # SKIP $(<"$SCRATCH/.skip")"
		status=0
	else
		_result "not ok" "$name"
		_failures=$((_failures + 1))
	fi
	if ((status)) || [[ ${VERBOSE-} ]]; then
		uniq "$log" | note
	fi
	return $((status != 0))
}

# skip REASON: within a case, end it as skipped.
skip()
{
	echo "$*" >"$SCRATCH/.skip"
	exit "$KSFT_SKIP"
}

# skip_all REASON: before the first case, skip the whole program.
skip_all()
{
	printf 'TAP version 13\n1..0 # SKIP %s\n' "$*"
	exit "$KSFT_SKIP"
}

require_emulated()
{
	emulated || skip_all "needs the emulated cluster"
}

# Clean up, check the kernels, print the plan and exit.  The plan comes last
# so that a program which dies halfway has none.
finish()
{
	_run_exit_hooks
	((_chosen)) || _run_case : "a case is chosen" fail "none is called '${SMARTIO_CASE-}'"
	if ((${#NODES[@]})); then
		_run_case : "the kernels are clean" kernel_is_clean "${NODES[@]}"
	fi
	echo "1..$_cases"
	exit $((_failures != 0))
}

# --- Assertions, for use within a case

fail()
{
	echo "$*" >&2
	return 1
}

# not COMMAND...: unlike '!', this trips 'set -e', and a node that is out of
# reach does not count as the failure hoped for.
not()
{
	local status=0

	"$@" || status=$?
	case $status in
	0 | 124 | 127 | 255) fail "'$*' ended with status $status" ;;
	esac
}

# assert_eq ACTUAL EXPECTED
assert_eq()
{
	[[ $1 == "$2" ]] || fail "got '$1', expected '$2'"
}

# assert_match TEXT EXTENDED_REGEXP
assert_match()
{
	[[ $1 =~ $2 ]] || fail "got '$1', expected a match for '$2'"
}

# assert_error STATUS EXTENDED_REGEXP COMMAND...: it ends with that status,
# and its standard error matches.
assert_error()
{
	local expected=$1 pattern=$2 errors status=0

	shift 2
	errors=$("$@" 2>&1 >/dev/null) || status=$?
	((status == expected)) ||
		fail "'$*' ended with status $status, not $expected: $errors" || return
	assert_match "$errors" "$pattern"
}

# wait_for SECONDS COMMAND...: until it succeeds.  Only its final status
# counts, since 'set -e' does not reach into it.
wait_for()
{
	local seconds=$1 deadline=$((${EPOCHREALTIME//[.,]} + $1 * 1000000))

	shift
	until "$@"; do
		((${EPOCHREALTIME//[.,]} < deadline)) ||
			fail "'$*' did not hold within $seconds s" || return
		sleep 0.1
	done
}

# together COMMAND_LINE...: run them side by side, and fail if any does.
together()
{
	local line pid status=0
	local -a children=()

	for line; do
		eval "$line" &
		children+=($!)
	done
	for pid in "${children[@]}"; do
		wait "$pid" || status=1
	done
	return $status
}

# --- The kernel's verdict

_KERNEL_MARK="selftests: log checked up to here"
_KERNEL_REPORT='BUG:|kernel BUG|WARNING:|\[ cut here \]|Oops|Kernel panic|KASAN:'
_KERNEL_REPORT+='|UBSAN:|ODEBUG:|INFO: (task|trying|rcu_)|DMA-API: .*disabl'
_KERNEL_REPORT+='|kmemleak: .*(suspected|disabled)'

# kernel_log NODE: its messages since the last check.  An emulated node's
# console log is used, which also covers the boots before this one.
kernel_log()
{
	if emulated; then cluster console "$1"; else on "$1" dmesg; fi |
		awk -v mark="$_KERNEL_MARK" '
			{ lines[count++] = $0 }
			index($0, mark) { count = 0 }
			END { for (i = 0; i < count; i++) print lines[i] }'
}

# kernel_forget NODE: disregard its log so far, as after a deliberate panic.
kernel_forget()
{
	on "$1" "echo '<4>$_KERNEL_MARK' >/dev/kmsg"
}

# kmemleak's reports, less those with a frame in one of $LEAKY_MODULES.
_unexpected_leaks()
{
	awk -v leaky="\\\\[(${LEAKY_MODULES:-none})]" '
		function end_report() { if (report !~ leaky) printf "%s", report; report = "" }
		/^unreferenced/ { end_report() }
		{ report = report $0 "\n" }
		END { end_report() }'
}

_one_kernel_is_clean()
{
	local node=$1 log leaks status=0

	# kmemleak reports an object that is 5 s old and alike in two scans.
	# shellcheck disable=SC2016
	leaks=$(on "$node" '
		leaks=/sys/kernel/debug/kmemleak status=0
		if [ -e $leaks ]; then
			echo scan >$leaks && sleep 5 && echo scan >$leaks || status=1
			cat $leaks
			echo clear >$leaks
		fi
		if [ -e /proc/lockdep_stats ]; then
			grep -q "debug_locks: *1" /proc/lockdep_stats ||
				{ echo "lockdep has turned itself off" >&2; status=1; }
		fi
		exit $status') || status=1
	! _unexpected_leaks <<<"$leaks" | grep . || status=1

	log=$(kernel_log "$node") || status=1
	[[ ! ${LEAKY_MODULES-} ]] || log=$(grep -av 'kmemleak: .* suspected' <<<"$log")
	! grep -aE -m 5 -A 50 "$_KERNEL_REPORT" <<<"$log" || status=1
	kernel_forget "$node" || status=1
	((status == 0)) || fail "the kernel of $node is not clean"
}

# kernel_is_clean NODE...: no checker has reported since the last call.
kernel_is_clean()
{
	local node status=0
	local -A pids

	for node; do
		_one_kernel_is_clean "$node" >"$SCRATCH/.kernel-$node" 2>&1 &
		pids[$node]=$!
	done
	for node; do
		wait "${pids[$node]}" || status=1
		cat "$SCRATCH/.kernel-$node"
	done
	return "$status"
}
