# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of loans that wait out an outage, on top of sharing.sh.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "${BASH_SOURCE[0]}")/sharing.sh"

# loan FILTER [ADDRESS]: its line in the borrower's list, through jq.
loan()
{
	devices ".[] | select(.device == \"$LENDER/${2:-$DEVICE}\") | $1"
}

# loan_is STATE [ADDRESS], offer_is STATE [ADDRESS]: for wait_for.
loan_is()
{
	[[ $(loan .state "${2:-}") == "$1" ]]
}

offer_is()
{
	[[ $(DEVICE=${2:-$DEVICE} offer .state) == "$1" ]]
}

# Note where both consoles are, for lender_logs and borrower_logs.
mark_logs()
{
	LENDER_MARK=$(log_position "$LENDER") BORROWER_MARK=$(log_position "$BORROWER")
}

lender_logs()
{
	until_logged "$LENDER" "$LENDER_MARK" "$1"
}

borrower_logs()
{
	until_logged "$BORROWER" "$BORROWER_MARK" "$1"
}

# The faults, each repaired at the end of its case if the case has not come that far.
# shellcheck disable=SC2120
cut_link()
{
	undo_here cluster mend "$LENDER" "$BORROWER"
	cluster cut "$LENDER" "$BORROWER" "$@"
}

# shellcheck disable=SC2120
mend_link()
{
	cluster mend "$LENDER" "$BORROWER" "$@"
}

freeze()
{
	undo_here cluster thaw "$1"
	cluster freeze "$1"
}

# suspend_all [ADDRESS]: cut the link, and see both nodes suspend that loan.
# shellcheck disable=SC2120
suspend_all()
{
	cut_link
	wait_for 30 loan_is suspended "$@"
	wait_for 30 offer_is suspended "$@"
}

# shellcheck disable=SC2120
resume_all()
{
	mend_link
	wait_for 60 loan_is borrowed "$@"
	offer_is lent "$@"
}

# shellcheck disable=SC2120
blip()
{
	suspend_all "$@"
	resume_all "$@"
}

# The loan is over on both nodes, and the link's return does not bring it back.
stays_ended()
{
	wait_for 30 on "$BORROWER" "! test -e $PCI/devices/$SHADOW"
	works_again
	not logged "$BORROWER" "$BORROWER_MARK" "loan of .* resumed"
}

# start_files NODE DISK TYPE: a new file system, with verified writes and fsync until stop_files.
start_files()
{
	local at=/tmp/$3 make="mkfs.ext4 -qF $2 64M"

	[[ $3 != xfs ]] || make="mkfs.xfs -qfK -d size=320m $2"
	undo "$1" "umount $at"
	on "$1" "$make && mkdir -p $at && mount $2 $at"
	undo "$1" "touch $at.stop; until [ -s $at.status ]; do sleep 0.1; done"
	on "$1" "rm -f $at.*; setsid sh -c 'python3 -S $HELPERS/file_load.py $at; echo \$? >$at.status' \
		</dev/null >$at.log 2>&1 &"
	files_go_on "$1" "$3"
}

# files_go_on NODE TYPE: another round of writes is flushed and read back.
files_go_on()
{
	ON_TIMEOUT=120 on "$1" "goal=\$((\$(wc -l </tmp/$2.log) + 2))
		until [ -e /tmp/$2.status ] || [ \$(wc -l </tmp/$2.log) -ge \$goal ]; do sleep 0.1; done
		[ ! -e /tmp/$2.status ] || { tail /tmp/$2.log; exit 1; }"
}

# stop_files NODE DISK TYPE: there was no error, and the file system checks clean.
stop_files()
{
	local at=/tmp/$3 check="e2fsck -fn"

	[[ $3 != xfs ]] || check="xfs_repair -n"
	files_go_on "$1" "$3"
	on "$1" "touch $at.stop; until [ -s $at.status ]; do sleep 0.1; done
		tail -n 5 $at.log; grep -qx 0 $at.status && umount $at && $check $2"
}

# start_stream VENDOR:DEVICE: borrow that NIC, and send a verified TCP stream to and fro.
start_stream()
{
	far_end "$1"
	take "$(find_device "$1")"
	stream_through "$SHADOW"
}

# stream_through LOCAL_ADDRESS: sets NIC.
stream_through()
{
	NIC=$(wait_for 30 below "$BORROWER" "$1" net)
	on "$BORROWER" "ip addr add 192.0.2.2/24 dev $NIC && ip link set $NIC up"
	background "$LENDER" "$FAR python3 -S $HELPERS/tcp_load.py" >/dev/null
	wait_for 60 on "$LENDER" "$FAR ss -Hltn | grep -q ."
	wait_for 60 on "$BORROWER" "ping -qc 1 -W 1 192.0.2.1"
	undo "$BORROWER" "pkill -f 'tcp_load.py 192'"
	on "$BORROWER" "rm -f /tmp/tcp.*; setsid sh -c 'python3 -S $HELPERS/tcp_load.py 192.0.2.1
		echo \$? >/tmp/tcp.status' </dev/null >/tmp/tcp.log 2>&1 &"
	stream_goes_on
}

stream_goes_on()
{
	files_go_on "$BORROWER" tcp
}

# start_udev NODE RULES...: with those of the product's, until the end of the case.
start_udev()
{
	local rules

	undo "$1" "pkill -x systemd-udevd; while pgrep -xr R,S,D systemd-udevd; do sleep 0.1; done
		rm -rf /run/udev"
	for rules in "${@:2}"; do
		feed "$1" "mkdir -p /run/udev/rules.d && cat >/run/udev/rules.d/$rules.rules" \
			<"$SELFTESTS/../utils/udev/$rules.rules.in"
	done
	on "$1" "/lib/systemd/systemd-udevd --daemon >/dev/null 2>&1"
}
