# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of a shared drive, on top of fault.sh. Each node's disk is in DISKS.

# shellcheck source=selftests/lib/fault.sh
. "$(dirname "${BASH_SOURCE[0]}")/fault.sh"

declare -A DISKS

# share [OPTIONS]: the drive $DEVICE.
# shellcheck disable=SC2120
share()
{
	lend "$DEVICE" "share $DEVICE ${1:-}"
}

# enlist NODE [OPTIONS]: borrow it there.
enlist()
{
	DISKS[$1]=$(BORROWER=$1 borrow "$DEVICE" "${2:-}")
	assert_match "${DISKS[$1]}" '^/dev/snvme[0-9]+n[0-9]+$'
}

# each COMMAND NODE...: run it for all of them at once, with the node as its argument.
each()
{
	local -a nodes=("${@:2}")

	together "${nodes[@]/#/$1 }"
}

# Verified I/O on the node's own part of the drive, until stop_io.
load()
{
	start_io "$1" "${DISKS[$1]}" "--offset=$((64 + 16 * ${1#node}))m --size=1m"
}

goes_on()
{
	io_goes_on "$1" "${DISKS[$1]}"
}

# Put random data into the node's own megabyte, and note its sum.
sign()
{
	on "$1" "head -c 1M /dev/urandom | tee /tmp/pattern | sha256sum &&
		dd if=/tmp/pattern of=${DISKS[$1]} bs=1M seek=${1#node} oflag=direct \
		conv=fsync,nocreat status=none" >"$SCRATCH/signature-${1#node}"
}

reads_all_signatures()
{
	local -a files=("$SCRATCH"/signature-*)

	assert_eq "$(on "$1" "for at in ${files[*]##*-}; do
		dd if=${DISKS[$1]} bs=1M skip=\$at count=1 iflag=direct status=none | sha256sum
	done")" "$(cat "${files[@]}")"
}

# read_each_other NODE...: each reads what all of them wrote.
read_each_other()
{
	rm -f "$SCRATCH"/signature-*
	each sign "$@"
	assert_eq "$(sort -u "$SCRATCH"/signature-* | wc -l)" $#
	each reads_all_signatures "$@"
}

# offer FILTER: the shared drive's line in its lender's list, through jq.
offer()
{
	offers ".[] | select(.address == \"$DEVICE\") | $1"
}

# shared_loan NODE FILTER: the same in a borrower's.
shared_loan()
{
	BORROWER=$1 devices ".[] | select(.device == \"$REMOTE\") | $2"
}

borrowers_are()
{
	[[ $(offer '.borrowers | sort | join(" ")') == "$*" ]]
}

is_available()
{
	[[ $(shared_loan "$1" .state) == available ]]
}

# queue_ids NODE
queue_ids()
{
	on "$1" cat /proc/interrupts | sed -n 's/.* snvme[0-9]*q//p' | xargs
}

# drive_count DRIVE KEY: what QEMU has counted for one of the lender's drives.
drive_count()
{
	cluster qmp "$LENDER" '{"execute": "query-blockstats"}' |
		jq -e --arg drive "$1" ".[] | select(.device == \$drive) | .stats.$2"
}

# be_patient NODE: it does not give up a silent peer during this scenario.
be_patient()
{
	local timeout=/sys/module/ntb_map/parameters/heartbeat_timeout_ms

	undo "$1" "echo $HEARTBEAT_TIMEOUT_MS >$timeout"
	on "$1" "echo 600000 >$timeout"
}

resets_exceed()
{
	holds offer ".resets > $1"
}

# break_controller COMMAND...: under the I/O of that command.
# Without bus mastering its next access to a queue fails, which is fatal to the controller.
break_controller()
{
	local resets

	resets=$(offer .resets)
	on "$LENDER" "setpci -s $DEVICE COMMAND=0:4"
	"$@"
	wait_for 60 resets_exceed "$resets"
}

# use_drive SERIAL: within a case, make that drive of the lender's the one that is shared.
use_drive()
{
	DEVICE=$(drives_called "$1")
	REMOTE=$LENDER_NAME/$DEVICE
}

# disk_for NODE NSID, control_for NODE: the names of its other device nodes.
disk_for()
{
	echo "${DISKS[$1]%n*}n$2"
}

control_for()
{
	shared_loan "$1" .control
}

# sees NODE NSID...: exactly those.
sees()
{
	[[ $(shared_loan "$1" '.disks | map(sub(".*n"; "")) | join(" ")') == "${*:2}" ]]
}

# The writes that the lender's drive with this name in QEMU has finished.
writes_to()
{
	drive_count "$1" wr_operations
}

# slow_writes DRIVE PER_SECOND: zero for no limit.
slow_writes()
{
	cluster qmp "$LENDER" "$(jq -nc --arg drive "$1" --argjson rate "$2" '
		{execute: "block_set_io_throttle", arguments: {device: $drive, iops_wr: $rate,
		 iops: 0, iops_rd: 0, bps: 0, bps_rd: 0, bps_wr: 0}}')" >/dev/null
}

# fences_hung_writer NODE NSID COMMAND...: on the drive 'managed'. When the node hangs, the drive
# has seconds of its writes in hand. None may land after the command. Its load ends in errors.
fences_hung_writer()
{
	local landed disk

	disk=$(disk_for "$1" "$2")
	be_patient "$LENDER"
	start_io "$1" "$disk" "--offset=0 --size=1m --verify=0 --verify_backlog=0"
	undo_here slow_writes "ns$2" 0
	slow_writes "ns$2" 5
	wait_for 30 on "$1" "read -r _ writes </sys/block/${disk#/dev/}/inflight; ((writes > 12))"
	undo_here cluster thaw "$1"
	cluster freeze "$1"

	"${@:3}"
	landed=$(writes_to "ns$2")
	slow_writes "ns$2" 0
	cluster thaw "$1"
	wait_for 60 io_has_ended "$1"
	assert_eq "$(writes_to "ns$2")" "$landed"
}

# start_udev NODE: with the rules for shared drives, until the program ends.
start_udev()
{
	at_exit "on $1 'udevadm control --exit; rm -rf /run/udev'"
	feed "$1" "mkdir -p /run/udev/rules.d && cat >/run/udev/rules.d/60-smartio-nvme.rules &&
		/lib/systemd/systemd-udevd --daemon >/dev/null 2>&1" \
		<"$SELFTESTS/../utils/udev/60-smartio-nvme.rules.in"
}
