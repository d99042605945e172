# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the tests of the two tools share, on top of base.sh.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "${BASH_SOURCE[0]}")/base.sh"

PCI=/sys/bus/pci
LENDER_NAME=$(node_name "$LENDER")
BORROWER_NAME=$(node_name "$BORROWER")
REMOTE=$LENDER_NAME/$DEVICE
export BORROWER_NAME REMOTE

# undo NODE COMMAND_LINE: run it after this scenario, the latest first.
undo()
{
	printf 'on %q %q\n' "$1" "$2" >>"$SCRATCH/undo"
}

# undo_here COMMAND...: the same on this machine.
undo_here()
{
	echo "${*@Q}" >>"$SCRATCH/undo"
}

# Offers, shadows, shared disks and mounts, on each node that runs.
_leftovers()
{
	local node

	for node in "${NODES[@]}"; do
		ON_TIMEOUT=20 on "$node" "shopt -s nullglob
			printf '$node: %s\\n' $PCI/drivers/smartio_lender/*:* $PCI/devices/*/smartio_origin \
				/sys/block/snvme*
			while read -r disk at _; do [[ \$disk != /dev/* ]] || echo $node: \$at; done </proc/mounts" \
			2>/dev/null &
	done | sed '/: $/d' | sort
}

_nothing_is_new()
{
	_leftovers | comm -13 "$SCRATCH/leftovers" - >"$SCRATCH/new"
	[[ ! -s $SCRATCH/new ]]
}

# begin_undo: undo_all brings the nodes back to how they are now.
begin_undo()
{
	: >"$SCRATCH/undo"
	_leftovers >"$SCRATCH/leftovers"
}

# A step may fail since its case has done that work already, so the outcome is what counts.
undo_all()
{
	local step code status=0
	local -a steps

	mapfile -t steps < <(tac "$SCRATCH/undo")
	: >"$SCRATCH/undo"
	for step in "${steps[@]}"; do
		code=0
		eval "$step" || code=$?
		case $code in
		124 | 126 | 127) fail "undoing hangs, or cannot run: $step" || status=1 ;;
		esac
	done >"$SCRATCH/undone" 2>&1
	wait_for 60 _nothing_is_new || fail "left behind: $(<"$SCRATCH/new")" || status=1
	((status == 0)) || cat "$SCRATCH/undone"
	return $status
}

# scenario NAME COMMAND...: a case after which, pass or fail, the nodes must be as before.
scenario()
{
	is_chosen "$1" || return 0
	begin_undo
	_run_case undo_all "$@"
}

# swapped COMMAND...: within a case, with the lender and the borrower in each other's place.
swapped()
{
	set -- "$LENDER" "$LENDER_NAME" "$@"
	LENDER=$BORROWER LENDER_NAME=$BORROWER_NAME BORROWER=$1 BORROWER_NAME=$2
	REMOTE=$LENDER_NAME/$DEVICE
	"${@:3}"
}

# lend ADDRESS [ARGUMENTS]: offer it, under the name and options in ARGUMENTS if given.
lend()
{
	undo "$LENDER" "smartio-lend stop $1 --force --now"
	on "$LENDER" "smartio-lend ${2:-$1} ${LEND_OPTIONS-}"
}

# The loans of what is lent from here on do not wait for their link or their peer.
ends_at_once()
{
	LEND_OPTIONS="--reconnect-timeout 0"
}

# borrow ADDRESS [OPTIONS]: prints the local address.
borrow()
{
	undo "$BORROWER" "smartio-borrow return $LENDER_NAME/$1 --force"
	on "$BORROWER" "smartio-borrow $LENDER_NAME/$1 ${2:-}"
}

# offers FILTER, devices FILTER, links FILTER: a listing, through jq.
offers()
{
	on "$LENDER" smartio-lend list --json | jq -rc "$1"
}

devices()
{
	on "$BORROWER" smartio-borrow list --json | jq -rc "$1"
}

links()
{
	on "$BORROWER" smartio-borrow links --json | jq -rc "$1"
}

# holds LISTING FILTER: for wait_for.
holds()
{
	[[ $("$1" "$2") == true ]]
}

# driver_of NODE ADDRESS: prints nothing for a device without one.
driver_of()
{
	on "$1" "cd $PCI/devices/$2 && readlink driver | sed 's|.*/||'"
}

# disk_of NODE ADDRESS: the disk of an NVMe controller's namespace 1, multipath or not.
# Namespaces are scanned in parallel, so its name need not end in n1.
disk_of()
{
	on "$1" "cd $PCI/devices/$2/nvme/nvme* && grep -lx 1 nvme*n*/nsid" |
		sed 's|/nsid||; s/c[0-9]*//; s|^|/dev/|'
}

# drives_called SERIAL: the addresses of the lender's NVMe controllers that have it.
drives_called()
{
	on "$LENDER" "grep -l '^$1 ' /sys/class/nvme/*/serial | sed 's/serial$/address/' | xargs -r cat" |
		sort | grep .
}

# monitor_command LINE: for the lender's QEMU.
monitor_command()
{
	cluster qmp "$LENDER" "$(jq -nc --arg line "$1" \
		'{execute: "human-monitor-command", arguments: {"command-line": $line}}')"
}

# background NODE COMMAND_LINE: start it, to be killed after the scenario, and print its ID.
background()
{
	local pid

	pid=$(on "$1" "setsid sh -c $(printf %q "exec $2") </dev/null >/dev/null 2>&1 & echo \$!")
	undo "$1" "kill -KILL $pid; while grep -qs '^State:.[^Z]' /proc/$pid/status; do sleep 0.1; done"
	echo "$pid"
}

# as_nobody [CAPABILITY]: a command prefix. Reading is allowed, since the tools
# may lie in a checkout under someone's home.
# shellcheck disable=SC2120
as_nobody()
{
	local caps=+dac_read_search${1:+,+$1}

	echo "setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=$caps --ambient-caps=$caps"
}

# covered FILE PATH: a command prefix under which FILE stands in for PATH.
covered()
{
	echo "unshare --mount sh -c 'mount --bind $1 $2 && exec \"\$@\"' sh"
}

# mount_new NODE DISK
mount_new()
{
	undo "$1" "umount /tmp/drive"
	on "$1" "mkfs.ext4 -qF $2 16M && mkdir -p /tmp/drive && mount $2 /tmp/drive"
}

# sleeps_in NODE PID FUNCTION: for wait_for.
sleeps_in()
{
	on "$1" "grep -qE '$3' /proc/$2/wchan"
}

# A disk's sequence number and an interface's index show even a rebind that was undone.
node_state()
{
	on "$1" "smartio-lend list --json; smartio-borrow list --json; smartio-borrow links
		find $PCI/drivers -type l -name '*:*' | sort
		grep -s . $PCI/devices/*/driver_override /sys/block/*/diskseq /sys/class/net/*/ifindex
		cat /proc/mounts /proc/swaps" 2>&1
}

both_states()
{
	node_state "$LENDER" >"$SCRATCH/lender-state" &
	node_state "$BORROWER" >"$SCRATCH/borrower-state"
	wait $!
	cat "$SCRATCH/lender-state" "$SCRATCH/borrower-state"
}

# one_error STATUS PATTERN NODE COMMAND_LINE: it prints one matching error and nothing else.
one_error()
{
	local status=0

	on "$3" "$4" >"$SCRATCH/stdout" 2>"$SCRATCH/stderr" || status=$?
	echo "$4: status $status: $(<"$SCRATCH/stderr")"
	assert_eq "$status" "$1"
	assert_eq "$(wc -c <"$SCRATCH/stdout")" 0
	assert_eq "$(wc -l <"$SCRATCH/stderr")" 1
	assert_match "$(<"$SCRATCH/stderr")" "^smartio-(lend|borrow): .*$2"
}

note_state()
{
	both_states >"$SCRATCH/before"
	grep -q driver_override "$SCRATCH/before"
}

# Both nodes are as they were at the last note_state.
same_state()
{
	both_states | diff -u "$SCRATCH/before" -
}

# errors STATUS PATTERN NODE COMMAND_LINE...: each of them gets that one error.
errors()
{
	local line

	for line in "${@:4}"; do
		one_error "$1" "$2" "$3" "$line"
	done
}

# The same, and nothing changes.
refused()
{
	note_state
	errors "$@"
	same_state
}
