# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Faults of a link or a node, and what must hold after each, on top of device.sh.

# shellcheck source=selftests/lib/device.sh
. "$(dirname "${BASH_SOURCE[0]}")/device.sh"

LINK_DOWN_MS=2000
HEARTBEAT_TIMEOUT_MS=5000
# What a stale BAR reads as: all-ones, and later zeros for a driver that waits for them.
# shellcheck disable=SC2034
NOBODY="^(ffffffff|00000000)$"
HOLD=/sys/module/edu_test/parameters/hold

# Ways for a kernel to leave that keep its link up, at least for a while.
declare -A LAST_WORDS=(
	[panic]="echo c >/proc/sysrq-trigger"
	[halt]="busybox halt -nf"
	[kexec]="kexec -e -x --no-sync"
)
GONE="Kernel panic|System halted|Starting new kernel"

now_ms()
{
	echo $((${EPOCHREALTIME//[.,]} / 1000))
}

# watch NAME NODE COMMAND_LINE: note when each line of its output reaches this machine.
watch()
{
	local line

	: >"$SCRATCH/$1"
	undo "$2" "kill \$(cat /tmp/$1.pid)"
	on "$2" "echo \$\$ >/tmp/$1.pid; echo started; exec $3 2>&1" 2>/dev/null |
		while read -r line; do echo "${EPOCHREALTIME//[.,]} $line"; done >>"$SCRATCH/$1" &
	wait_for 30 grep -q started "$SCRATCH/$1"
}

watch_events()
{
	watch "events-$1" "$1" "smartio-borrow monitor --json"
	wait_for 30 sleeps_in "$1" "\$(cat /tmp/events-$1.pid)" poll
}

# first_after NAME PATTERN TIME: how many milliseconds later the first such line came.
first_after()
{
	awk -v pattern="$2" -v since="$3" '
		$1 / 1000 >= since && $0 ~ pattern { printf "%d\n", $1 / 1000 - since; found = 1; exit }
		END { exit !found }' "$SCRATCH/$1"
}

# within MILLISECONDS WHAT NAME PATTERN: of the fault. Slow answers are waited for, to be shown.
within()
{
	local took

	took=$(wait_for 90 first_after "$3" "$4" "$FAULT_BEGAN")
	took=$((took - (FAULT_DONE - FAULT_BEGAN)))
	echo "$2 after $((took < 0 ? 0 : took)) ms" | tee -a "$SCRATCH/times"
	((took <= $1))
}

# Not grep -q, whose early exit would fail the pipeline.
logged()
{
	cluster console "$1" | tail -n +"$2" | grep -aE "$3" >/dev/null
}

log_position()
{
	echo $(($(cluster console "$1" | wc -l) + 1))
}

# inject FAULT [NODE]: sets BOUND to the time that the survivor has, in milliseconds.
inject()
{
	local position

	BOUND=$LINK_DOWN_MS
	FAULT_BEGAN=$(now_ms)
	case $1 in
	cut) cluster cut "$LENDER" "$BORROWER" ;;
	freeze)
		BOUND=$HEARTBEAT_TIMEOUT_MS
		cluster freeze "$2"
		;;
	kill) cluster kill "$2" ;;
	reboot)
		# Two adapters keep their link meanwhile.
		[[ $(cluster_option .ntb) != crosslink ]] || BOUND=$((HEARTBEAT_TIMEOUT_MS + 1000))
		# The command takes until the node is back, so the time counts from its start.
		cluster reboot "$2" &
		REBOOTING=$!
		;;
	panic | halt | kexec)
		# The time counts from its last line, since a busy node is slow to start the command.
		position=$(log_position "$2")
		ON_TIMEOUT=20 on "$2" "${LAST_WORDS[$1]}" 2>/dev/null &
		until_logged "$2" "$position" "$GONE"
		;;
	esac
	FAULT_DONE=$(now_ms)
}

repair()
{
	case $1 in
	cut) cluster mend "$LENDER" "$BORROWER" ;;
	freeze) cluster thaw "$2" ;;
	kill) cluster reboot "$2" ;;
	reboot) wait "$REBOOTING" ;;
	panic | halt | kexec)
		cluster kill "$2"
		cluster reboot "$2"
		[[ $1 != panic ]] || kernel_forget "$2"
		;;
	esac
}

# ntb_module NODE: the hardware driver.
ntb_module()
{
	on "$1" "cd /sys/module && echo ntb_hw_*"
}

link_is()
{
	[[ $(link_of "$LENDER" "$BORROWER" .state) == "$1" &&
	   $(link_of "$BORROWER" "$LENDER" .state) == "$1" ]]
}

available()
{
	holds devices "any(.device == \"$LENDER/${1:-$DEVICE}\" and .state == \"available\")"
}

nothing_is_held()
{
	[[ $(link_of "$LENDER" "$BORROWER" .window_used) == $(idle_use "$LENDER") &&
	   $(link_of "$BORROWER" "$LENDER" .window_used) == $(idle_use "$BORROWER") ]]
}

# Write, and flush, what must survive. Leaves its checksum in $SCRATCH/flushed.
write_flushed()
{
	round_trip "$BORROWER" "$DISK"
	on "$BORROWER" 'sha256sum </tmp/pattern' >"$SCRATCH/flushed"
}

# The link and the offer come back unasked, unless the lender has forgotten the offer.
works_again()
{
	wait_for 60 link_is up
	holds offers 'length > 0' || on "$LENDER" smartio-lend "$DEVICE"
	wait_for 90 available
	wait_for 30 nothing_is_held
	borrow_again
	on "$BORROWER" "dd if=$DISK bs=1M count=1 iflag=direct status=none | sha256sum" |
		diff - "$SCRATCH/flushed"
}

# Each sets the scene, and returns at the moment for the fault.
while_idle()
{
	:
}

under_io()
{
	start_io "$BORROWER" "$DISK"
	watch reader "$BORROWER" "dd if=$DISK of=/dev/null bs=512 iflag=direct"
	wait_for 30 on "$BORROWER" "grep -q '^pos:.[1-9]' /proc/\$(cat /tmp/reader.pid)/fdinfo/0"
}

# until_logged NODE POSITION PATTERN: without the delay of polling through the cluster command.
until_logged()
{
	timeout 60 grep -aqE "$3" <(timeout 60 tail -n +"$2" -f "$SMARTIO_CLUSTER/$1.console" 2>&- || :)
}

while_borrowing()
{
	local position

	on "$BORROWER" smartio-borrow return "$REMOTE"
	position=$(log_position "$LENDER")
	on "$BORROWER" smartio-borrow "$REMOTE" &
	COMMAND=$!
	until_logged "$LENDER" "$position" "lent to $BORROWER"
}

while_returning()
{
	local position

	position=$(log_position "$BORROWER")
	on "$BORROWER" "set -- $PCI/devices/$SHADOW/nvme/nvme*/state; smartio-borrow return $REMOTE &
		while read -r state <\$1 && [ \$state = live ]; do :; done
		echo '<4>selftests: return under way' >/dev/kmsg; wait \$!" &
	COMMAND=$!
	until_logged "$BORROWER" "$position" "return under way"
}

# A driver that loses its device in probe or remove waits these out, as it does locally.
short_timeouts()
{
	local at=/sys/module/nvme_core/parameters

	undo "$BORROWER" "echo 60 >$at/admin_timeout; echo 30 >$at/io_timeout"
	on "$BORROWER" "modprobe nvme && echo 5 >$at/admin_timeout && echo 5 >$at/io_timeout"
}

# survives FAULT VICTIM MOMENT: the victim is a node, or "" for the link.
survives()
{
	local status=0 last_words="error reading"

	# A node that says goodbye ends its loans whatever their time-out.
	[[ ${LAST_WORDS[$1]-} ]] || ends_at_once
	[[ $3 != while_*ing ]] || short_timeouts
	borrow_drive
	write_flushed
	[[ $2 == "$LENDER" ]] || watch_events "$LENDER"
	COMMAND=
	"$3"

	inject "$1" "$2"
	# shellcheck disable=SC2064
	trap "repair $1 $2" EXIT
	if [[ $2 != "$LENDER" ]]; then
		if [[ $3 == while_returning ]]; then
			# The return may have beaten the fault to it.
			wait_for 5 holds offers '.[0].state == "offered"'
		else
			within "$BOUND" "$1 ${2:-link} $3: offered again" "events-$LENDER" '"offered"'
		fi
	fi
	if [[ $2 != "$BORROWER" ]]; then
		# A device that was recalled goes in good order, and a reader finds its disk's end.
		[[ $1 != halt && $1 != kexec ]] || last_words="records in"
		[[ $3 != under_io ]] ||
			within $((BOUND + 1000)) "$1 ${2:-link} $3: I/O failed" reader "$last_words"
		[[ -z $COMMAND ]] || wait "$COMMAND" || status=$?
		((status <= 1))
		wait_for 60 on "$BORROWER" "! test -e $PCI/devices/$SHADOW"
	fi

	trap - EXIT
	repair "$1" "$2"
	[[ -z $COMMAND ]] || wait "$COMMAND" || :
	works_again
}

# at MOMENT FAULT VICTIM
at()
{
	scenario "$2 ${3:-the link}, ${1/_/ }" survives "$2" "$3" "$1"
}

# at_other_moments FAULT VICTIM: than under I/O.
at_other_moments()
{
	at while_idle "$@"
	at while_borrowing "$@"
	at while_returning "$@"
}

# Sets FIRST and SECOND to two edu devices, and STALE to a shadow of the first that stays lost.
# shellcheck disable=SC2034
lose_one()
{
	ends_at_once
	FIRST=$(find_device "$EDU" 1) SECOND=$(find_device "$EDU" 2)
	load_edu "$BORROWER"
	take "$FIRST"
	STALE=$SHADOW
	undo "$BORROWER" "echo 0 >$HOLD"
	on "$BORROWER" "echo 1 >$HOLD"
	"$@"
	wait_for 30 holds devices 'any(.state == "lost" and .holder == "edu_test")'
}

outlast_heartbeats()
{
	cluster freeze "$BORROWER"
	wait_for 30 holds offers '.[0].state == "offered"'
	cluster thaw "$BORROWER"
}

# recovers PORT ERROR LOG_PATTERN: the error is raised at the root port of $SHADOW's device.
recovers()
{
	local position

	provokes unanswered-reads
	position=$(log_position "$BORROWER")
	monitor_command "pcie_aer_inject_error $1 $2"
	wait_for 60 logged "$BORROWER" "$position" "$SHADOW: device recovery successful"
	logged "$BORROWER" "$position" "$3"
}

# drive_recovers ERROR LOG_PATTERN
drive_recovers()
{
	borrow_drive
	start_io "$BORROWER" "$DISK"
	recovers port0 "$@"
	io_goes_on "$BORROWER" "$DISK"
	stop_io "$BORROWER"
}

# slot_power on|off: of $DEVICE, behind the hot-plug driver's back.
# The power indicator stays on, or QEMU would eject it.
slot_power()
{
	local bits=500

	provokes unanswered-reads
	[[ $1 == off ]] || bits=100
	on "$LENDER" "setpci -s \$(basename \$(dirname \$(readlink -f $PCI/devices/$DEVICE))) \
		CAP_EXP+18.w=$bits:700"
}

show_times()
{
	[[ ! -e $SCRATCH/times ]] || sed 's/^/emulated: /' "$SCRATCH/times" | note
}
