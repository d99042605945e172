#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Persistent reservations on a shared drive, with each node as a host.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

BLKPR=$(cluster path blkpr) || exit
CONFLICT="Reservation Conflict"

# pr NODE COMMAND OPTIONS...: with the key 0xN of nodeN, unless the options give one.
pr()
{
	on "$1" "$BLKPR -c $2 -k $((${1#node} + 10)) ${*:3} ${DISKS[$1]}"
}

resv()
{
	on "$1" "nvme resv-$2 ${DISKS[$1]} ${*:3}"
}

# The type, and each key with a star if it holds the reservation.
state()
{
	resv "${1:-node0}" report -o json ${2:+--eds} |
		jq -r '[.rtype, ((.regctls // .regctlext)[] | "\(.rkey)\(if .rcsts == 1 then "*" else "" end)")] | join(" ")'
}

# What the node can do: rw, r or nothing.
access()
{
	on "$1" "export LC_ALL=C; try() { error=\$(dd bs=4K count=1 status=none \$2 2>&1) && printf \$1 ||
		[[ \$error == *'Invalid exchange' ]] || echo \$error; }
		try r 'if=${DISKS[$1]} of=/dev/null iflag=direct'; try w 'if=/dev/zero of=${DISKS[$1]} oflag=direct'"
}

accesses_are()
{
	[[ "$(access node1)/$(access node2)/$(access node0)" == "$1" ]]
}

begin()
{
	use_drive managed
	share
	enlist node0
	enlist node1
	enlist node2
	pr node1 register
	pr node2 register
}

# node1 takes it, node2 is registered, and node0 is not.
six_types()
{
	local type number expected

	begin
	while read -r type number expected; do
		pr node1 reserve -t "$type"
		accesses_are "$expected" || fail "$type: $(access node1)/$(access node2)/$(access node0)"
		assert_match "$(state)" "^$number 11\\* 12"
		pr node1 release -t "$type"
		wait_for 10 accesses_are rw/rw/rw
	done <<-'END'
		write-exclusive 1 rw/r/r
		exclusive-access 2 rw//
		write-exclusive-reg-only 3 rw/rw/r
		exclusive-access-reg-only 4 rw/rw/
		write-exclusive-all-regs 5 rw/rw/r
		exclusive-access-all-regs 6 rw/rw/
	END
}

rules()
{
	begin
	assert_error 1 "$CONFLICT" resv node1 register --nrkey=99
	assert_error 1 "$CONFLICT" resv node0 acquire --crkey=11 --rtype=1
	assert_error 1 "$CONFLICT" resv node1 acquire --crkey=12 --rtype=1
	assert_error 1 "Invalid Field" resv node1 acquire --crkey=11 --rtype=7
	assert_error 1 "Invalid Field" resv node0 register --nrkey=10 --cptpl=3
	resv node1 acquire --crkey=11 --rtype=1
	assert_error 1 "$CONFLICT" resv node2 acquire --crkey=12 --rtype=1
	assert_error 1 "$CONFLICT" resv node2 acquire --crkey=12 --prkey=77 --rtype=1 --racqa=1
	assert_error 1 "Invalid Field" resv node1 release --crkey=11 --rtype=2
	assert_error 1 "$CONFLICT" on node2 "nvme write ${DISKS[node2]} -z 512 -d /dev/zero"
	resv node2 release --crkey=12 --rtype=1
	assert_eq "$(state node2)" "1 11* 12"
	round_trip node2 "$(disk_for node2 2)"

	pr node1 register -K 11 -k 21
	pr node0 register -f ignore-key
	assert_eq "$(state node1 wide)" "1 21* 12 10"
	assert_eq "$(resv node1 report -o json | jq '[.gen, (.regctls | map(.hostid) | unique | length)]' -c)" \
		"[4,3]"
	pr node1 register -K 21 -k 0
	assert_eq "$(state)" "0 12 10"
	pr node2 reserve -t exclusive-access-all-regs
	pr node0 preempt -K 10 -k 0 -t write-exclusive
	assert_eq "$(state)" "1 10*"
	pr node0 clear
	assert_eq "$(state)" 0
	assert_match "$(on node1 "nvme id-ns ${DISKS[node1]}")" "rescap *: 0xfe"
}

preempt_hung_holder()
{
	begin
	be_patient node1
	pr node2 reserve -t write-exclusive
	fences_hung_writer node2 1 pr node1 preempt -K 11 -k 12 -t write-exclusive
	assert_eq "$(io_errors node2)" "52 52"
	assert_eq "$(state)" "1 11*"
	accesses_are rw/r/r
}

stays_fenced()
{
	begin
	pr node2 reserve -t exclusive-access-reg-only
	start_io node2 "${DISKS[node2]}"
	undo_here cluster mend node0 node2
	cluster cut node0 node2
	pr node1 preempt-abort -K 11 -k 12 -t exclusive-access-reg-only
	cluster mend node0 node2
	wait_for 60 io_has_ended node2
	accesses_are rw//

	on node2 "smartio-borrow return $REMOTE"
	on node1 "smartio-borrow return $REMOTE"
	enlist node2
	enlist node1
	accesses_are rw//
}

scenario "each of the six types lets in whom it should" six_types
scenario "keys, conflicts and reports follow NVMe's rules" rules
main scenario "a hung holder is fenced before its preemption returns" preempt_hung_holder
scenario "a node that was preempted while away stays out, in its next loan too" stays_fenced
finish
