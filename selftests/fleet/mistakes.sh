#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Mistakes in smartio.conf, and smartio-config status.

# shellcheck source=selftests/lib/fleet.sh
. "$(dirname "$0")/../lib/fleet.sh"

FILE=/tmp/smartio.conf

# put NODE LINE...
put()
{
	undo "$1" "for address in $FIRST $SECOND; do smartio-lend stop \$address --force --now; done"
	printf '%s\n' "${@:2}" | feed "$1" "cat >$FILE"
}

# says NODE VERB STATUS PATTERN
says()
{
	local output status=0

	output=$(on "$1" smartio-config "$2" "$FILE") || status=$?
	assert_match "$output" "$4"
	assert_eq "$status" "$3"
}

both_say()
{
	says "$1" apply 0 "$2"
	says "$1" status 1 "$2"
}

wrong_nodes()
{
	put node0 "[lend]" "address = $FIRST" "to = Node2, nod1"
	both_say node0 "waiting: $FIRST is offered, but no link leads to a node called nod1, only to node1, node2; correct the name$"
	put node0 "[lend]" "address = $FIRST" "share = yes" "namespace = 1=node0,node3"
	both_say node0 "waiting: $FIRST is shared, but no link leads to a node called node3"
	put node1 "[borrow]" "from = nod0" "address = $FIRST"
	both_say node1 "waiting: no link leads to a node called nod0, only to node0, node2"
}

wrong_serials()
{
	put node0 "[lend]" "id = 1b36:0010" "serial = node0-dev9"
	both_say node0 "serial number node0-dev9, only node0-dev0, node0-dev1; correct serial"
	put node1 "[borrow]" "from = node0" "id = 1b36:0010" "serial = node0-dev9"
	both_say node1 "waiting: node0 offers nothing to this node"
	offer_on node0 "$FIRST"
	both_say node1 "node0 offers no device with .* node0-dev9, only $FIRST \(1b36:0010 node0-dev0\)"

	undo_here wait_for_links
	undo_here cluster mend node0 node1
	cluster cut node0 node1
	wait_for 30 gives "[]" devices .
	both_say node1 "waiting: node0 is away"
}

# looks NODE STATUS PATTERN: and nothing changes.
looks()
{
	note_state
	says "$1" status "$2" "$3"
	same_state
}

status()
{
	undo node0 "echo 60000 >/sys/module/smartio_lender/parameters/recall_timeout_ms"
	put node0 "[node]" "recall-timeout-ms = 50000" "[lend a]" "id = 1b36:0010" "serial = node0-dev0"
	put node1 "[borrow a]" "from = node0" "address = $FIRST"
	on node0 "rm -f /run/smartio/*.stage"
	looks node0 1 "recall-timeout-ms is not in force.*$FIRST is not on offer; run smartio-config apply"
	says node0 apply 0 "done.*done"
	looks node0 0 "done: the settings.*done: $FIRST is offered"
	looks node1 1 "waiting: node0/$FIRST is free, but not borrowed"
	borrow "$FIRST"
	looks node1 1 "not with this section's persistent"
	says node1 apply 0 "done"
	assert_eq "$(on node1 smartio-config status "$FILE" --json | jq -r '.[].state')" "done"

	on node1 smartio-borrow return "node0/$FIRST"
	undo node0 "smartio-lend resume"
	on node0 "smartio-lend drain $FIRST && echo 'to = node1' >>$FILE"
	looks node0 1 "waiting: $FIRST is offered on other terms"
	says node0 apply 0 "done: $FIRST is offered, and draining"
	both_say node1 "waiting: node0/$FIRST is draining"
	on node0 smartio-lend stop "$FIRST"
	looks node0 1 "released: $FIRST was stopped by hand"
}

# Asking it for its serial number would reset it.
leaves_a_drive_alone()
{
	undo node0 "echo $FIRST >$PCI/drivers_probe"
	on node0 "echo $FIRST >$PCI/drivers/nvme/unbind && rm -f /run/smartio/$FIRST.*"
	put node0 "[lend]" "id = 1b36:0010" "serial = node0-dev0"
	says node0 status 1 "none could be read from $FIRST"
	not on node0 "ls /run/smartio/$FIRST.*"
	says node0 apply 0 "done"
	assert_eq "$(offer_at node0 "$FIRST" .capacity)" 1073741824
}

unsafe_dma()
{
	local parameter=/sys/module/ntb_map/parameters/allow_unsafe_dma

	undo node0 "echo N >$parameter"
	put node0 "[node]" "allow_unsafe_dma = on"
	says node0 status 1 "allow-unsafe-dma is not in force"
	says node0 apply 0 "done"
	assert_eq "$(on node0 cat "$parameter")" Y
}

manual()
{
	undo node0 ": >/etc/smartio/smartio.conf"
	on node0 mkdir -p /etc/smartio
	follow configuration.rst "Finding a mistake"
}

main scenario "an unknown node is named, with those that there are" wrong_nodes
scenario "a wrong serial number is told from a node that is away" wrong_serials
main scenario "status says what holds and why not, and changes nothing" status
scenario "status does not ask a drive that has no driver" leaves_a_drive_alone
scenario "allow-unsafe-dma sets the module's parameter" unsafe_dma
scenario "the manual's mistake" manual
finish
