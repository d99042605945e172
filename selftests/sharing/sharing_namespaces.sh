#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Namespaces that change under their clients, and who sees which. The drive has three.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

# manage ARGUMENTS: of nvme, on the lender. What follows counts its time from here.
manage()
{
	FAULT_BEGAN=$(now_ms)
	on node0 "nvme $1 $CONTROL ${*:2}"
	FAULT_DONE=$(now_ms)
}

resize()
{
	FAULT_BEGAN=$(now_ms)
	monitor_command "block_resize $*"
	FAULT_DONE=$(now_ms)
}

# all_hear EVENT NSID
all_hear()
{
	local node

	for node in node1 node2; do
		within 1000 "$1 on $node" "uevents-$node" "$1 .*/snvme[0-9]+n$2 "
	done
}

begin()
{
	local node

	use_drive managed
	share
	for node in node0 node1 node2; do
		enlist "$node"
	done
	CONTROL=$(control_for node0)
}

size_is()
{
	[[ $(on "$1" blockdev --getsize64 "$(disk_for "$1" "$2")") == $(($3 << 20)) ]]
}

# In place of the deleted one.
make_third()
{
	manage create-ns -s $(($1 << 11)) -c $(($1 << 11)) -f 0
	manage attach-ns -n 3 -c 0
}

live()
{
	local node

	begin
	for node in node1 node2; do
		watch "uevents-$node" "$node" "udevadm monitor --kernel -s block"
		wait_for 30 grep -q KERNEL "$SCRATCH/uevents-$node"
		load "$node"
	done

	manage delete-ns -n 3
	all_hear remove 3
	wait_for 10 sees node1 1 2
	make_third 8
	all_hear add 3
	wait_for 10 sees node2 1 2 3
	size_is node1 3 8
	round_trip node2 "$(disk_for node2 3)"

	manage detach-ns -n 2 -c 0
	all_hear remove 2
	manage attach-ns -n 2 -c 0
	all_hear add 2

	resize ns3 32M
	all_hear change 3
	wait_for 10 size_is node1 3 32
	resize ns3 16M
	wait_for 10 size_is node2 3 16

	each goes_on node1 node2
	each stop_io node1 node2
	assert_eq "$(offer .resets)" 1
}

# Its ID may go to a new namespace as soon as the command has returned.
replaced_under_hung_writer()
{
	begin
	be_patient node1
	fences_hung_writer node2 3 manage delete-ns -n 3
	make_third 16
	wait_for 30 round_trip node2 "$(disk_for node2 3)"
}

deleted_under_mount()
{
	begin
	mount_new node1 "$(disk_for node1 3)"
	manage delete-ns -n 3
	wait_for 10 sees node1 1 2
	make_third 16
	wait_for 10 sees node2 1 2 3
	mount_new node2 "$(disk_for node2 3)"
	not on node1 "echo lost >/tmp/drive/file && sync /tmp/drive/file"
}

during_an_outage()
{
	begin
	undo_here cluster mend node0 node1
	cluster cut node0 node1
	wait_for 30 holds devices 'any(.state == "suspended")'
	manage delete-ns -n 3
	make_third 4
	manage detach-ns -n 2 -c 0
	cluster mend node0 node1
	wait_for 60 sees node1 1 3
	wait_for 10 size_is node1 3 4
	manage attach-ns -n 2 -c 0
	resize ns3 32M
	resize ns3 16M
	wait_for 10 sees node1 1 2 3
}

who_sees_which()
{
	use_drive managed
	share "--namespace 2=node1,node0 --namespace 3=node2"
	assert_eq "$(offer .namespaces)" '{"2":["node0","node1"],"3":["node2"]}'
	enlist node0
	enlist node1
	enlist node2
	sees node0 1 2
	sees node1 1 2
	sees node2 1 3
	not on node1 test -e "$(disk_for node1 3)"
}

nothing_to_see()
{
	local control

	use_drive managed
	share "--namespace '1=node2, 2 = node2 3=node2'"
	control=$(borrow "$DEVICE")
	assert_match "$control" '^/dev/snvme[0-9]+$'
	on node1 "nvme id-ctrl $control >/dev/null && smartio-borrow return $control"
	assert_eq "$(offer .borrowers)" "[]"
}

bad_rules()
{
	local text

	use_drive managed
	for text in node1 1= 0=node1 x=node1 4294967295=node1 4294967297=node1 '1=2=node1' \
		'1=node1;2=node2' "1=$(printf %064d 0)" ''; do
		one_error 2 "not ID=NODE" node0 "smartio-lend share $DEVICE --namespace '$text'"
	done
	one_error 2 "more than 64" node0 "smartio-lend share $DEVICE --namespace '$(echo {1..65}=node1)'"
	one_error 1 "no link leads to a node called nod1" node0 \
		"smartio-lend share $DEVICE --namespace 1=nod1"
	one_error 1 "no namespace 7 .*--force" node0 "smartio-lend share $DEVICE --namespace 7=node1"
	assert_eq "$(driver_of node0 "$DEVICE")" nvme

	# The longest that an offer can be
	share "--force --namespace '$(echo {1..64}="$(printf %063d 0)")' --to $(seq -s, -f %063g 40)"
	assert_eq "$(offer '[(.namespaces | length), (.to | length)]')" "[64,40]"
}

# apply RULES
apply()
{
	feed node0 "cat >/tmp/rules.conf && smartio-config apply /tmp/rules.conf" <<-END
		[lend]
		address = $DEVICE
		share = yes
		namespace = $1
	END
}

in_the_file()
{
	use_drive managed
	undo node0 "smartio-lend stop $DEVICE --force --now; : >/tmp/rules.conf;
		smartio-config apply /tmp/rules.conf"
	apply "3=NODE2, 2 = node1,node2"
	assert_eq "$(offer .namespaces)" '{"2":["node1","node2"],"3":["NODE2"]}'
	apply "3=NODE2 2=node1"
	enlist node2
	sees node2 1 3
	assert_error 1 "rules.conf:4.*not ID=NODE" apply node1
}

main scenario "namespaces come, go and change size on all clients within a second, under load" live
scenario "a hung client's writes miss a new namespace with the same ID" replaced_under_hung_writer
scenario "a mount of a deleted namespace fails, and does not lock the next" deleted_under_mount
scenario "a client learns what changed during an outage" during_an_outage
main scenario "--namespace limits who sees which" who_sees_which
scenario "a client that sees none has the control device" nothing_to_see
scenario "bad rules are refused" bad_rules
scenario "smartio.conf has the rules too" in_the_file
show_times
finish
