#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Seeing who has what, among three nodes: lists, the drawing, and completion.

# shellcheck source=selftests/lib/cli.sh
. "$(dirname "$0")/../lib/cli.sh"

require_emulated

THIRD=node2
NODE_NAME=/sys/module/ntb_map/parameters/node_name
DATE='[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}'
MODEL="QEMU NVM Express Controller"

# drawing NODE: the text that dot draws for each vertex and edge, one a line, and its warnings.
drawing()
{
	on "$1" smartio-borrow links --dot | dot -Tjson 2>"$SCRATCH/dot-errors" | jq -r '
		def text: [._ldraw_[] | .text // empty] | join("|");
		(.objects | map(text)) as $names | $names[],
		(.edges[] | "\($names[.tail]) \(if .dir then "--" else "->" end) \($names[.head]): \(text)")' |
		LC_ALL=C sort
	cat "$SCRATCH/dot-errors"
}

# completions NODE LINE: what a Tab at its end offers, sorted.
completions()
{
	local word=${2##*[ :=]} tool=${2%% *}

	on "$1" "set -u; . $SELFTESTS/../utils/completion/$tool
		COMP_LINE=${2@Q} COMP_POINT=${#2}
		\$(complete -p $tool | cut -d' ' -f3) $tool ${word@Q}
		printf '%s\n' \"\${COMPREPLY[@]}\"" 2>&1 | LC_ALL=C sort | paste -sd' '
}

# completes NODE LINE CHOICES
completes()
{
	assert_eq "$(completions "$1" "$2")" "$3"
}

is_linked()
{
	[[ $(on "$LENDER" smartio-borrow links --json | jq --arg node "$1" \
		'all(.state == "up") and any(.node == $node)') == true ]]
}

holders()
{
	local shadow counted='.config_reads > 0 and .config_writes > 0 and .relayed_interrupts == 0'

	ends_at_once
	lend "$DEVICE"
	assert_eq "$(devices '.[] | [.serial, .persistent, .since]')" '["node0-dev0",false,null]'
	shadow=$(borrow "$DEVICE" --persistent)
	assert_match "$(on "$LENDER" smartio-lend list)" "$DEVICE .* lent +$BORROWER +- +$DATE +- +- +node0-dev0 +1G +$MODEL"
	assert_match "$(on "$BORROWER" smartio-borrow list)" "borrowed +$shadow +- +$DATE +- +node0-dev0 +1G +$MODEL"
	assert_match "$(on "$THIRD" smartio-borrow list)" "busy +- +$BORROWER +$DATE +- +node0-dev0 +1G +$MODEL"
	assert_eq "$(offers ".[] | [.serial, .reserved_for, .loans, .resets >= 0, $counted]")" \
		"[\"node0-dev0\",\"$BORROWER\",1,true,true]"
	assert_eq "$(devices ".[] | [.persistent, $counted]")" '[true,true]'
	assert_eq "$(links 'all(.connections > 0 and .peer_version_min <= .version and
		.version <= .peer_version_max)')" true

	assert_eq "$(drawing "$THIRD")" "node0
node0 -> node1: $DEVICE|$MODEL|busy
node1
node2
node2 -- node0: 0000:00:08.0|up
node2 -- node1: 0000:00:09.0|up"
	assert_match "$(drawing "$BORROWER")" "node0 -> node1: $DEVICE.$MODEL.borrowed"
	assert_match "$(drawing "$LENDER")" "node0 -> node1: $DEVICE.$MODEL.lent"

	echo "cluster mend $LENDER $BORROWER" >>"$SCRATCH/undo"
	cluster cut "$LENDER" "$BORROWER"
	wait_for 60 holds offers '.[0].state == "reserved"'
	assert_match "$(on "$LENDER" smartio-lend list)" "reserved +$BORROWER +- +$DATE"
	assert_match "$(drawing "$LENDER")" \
		"node0 -- node1: 0000:00:09.0.down.*node0 -> node1: $DEVICE.$MODEL.reserved"
}

completion()
{
	local shadow

	wait_for 60 is_linked "$BORROWER"
	completes "$LENDER" "smartio-lend st" stop
	completes "$LENDER" "smartio-lend help c" check
	completes "$LENDER" "smartio-lend stop $DEVICE --" "--force --help --now --version"
	completes "$LENDER" "smartio-lend 0000:01" 01:00.0
	completes "$LENDER" "smartio-lend --to node1 01:" 00.0
	completes "$LENDER" "smartio-lend $DEVICE --to=node1,n" "node1,node1 node1,node2"
	completes "$LENDER" "smartio-lend check et" eth0
	completes "$LENDER" "smartio-lend 0000:00:09" ""
	completes "$LENDER" "smartio-config " "apply claim help record status tidy verify version watch"
	completes "$LENDER" "smartio-config claim --file /etc/x 0000:01" 01:00.0

	lend "$DEVICE"
	completes "$LENDER" "smartio-lend 0000:01" ""
	completes "$LENDER" "smartio-lend stop " "$DEVICE"
	completes "$LENDER" "smartio-lend reclaim " ""
	completes "$BORROWER" "smartio-borrow n" "$REMOTE"
	completes "$BORROWER" "smartio-borrow $REMOTE --interrupts " "direct relayed"

	shadow=$(borrow "$DEVICE" "--driver none")
	completes "$LENDER" "smartio-lend reclaim " "$DEVICE"
	completes "$BORROWER" "smartio-borrow n" ""
	completes "$BORROWER" "smartio-borrow return " "$shadow $REMOTE"
	completes "$BORROWER" "smartio-borrow return $REMOTE " "$shadow $REMOTE"
	completes "$BORROWER" "smartio-borrow check $REMOTE " ""
}

# A name with all that dot or a shell gives a meaning to.
odd_name()
{
	# shellcheck disable=SC1003,SC2016
	local name='x"];n9[label="\N&amp;$(>ran)`>ran`\' offered

	undo "$THIRD" "echo >$NODE_NAME"
	wait_for 30 on "$THIRD" "printf %s ${name@Q} >$NODE_NAME"
	wait_for 60 is_linked "$name"
	assert_eq "$(drawing "$LENDER" | grep -v ' -- ')" "node0"$'\n'"node1"$'\n'"$name"
	offered=$(completions "$LENDER" "smartio-lend $DEVICE --to x")
	assert_eq "$offered" "$(printf %q "$name")"

	# Peers see to control characters, but this node's own name is as it was given.
	on "$THIRD" "printf 'a\033\377\302\233\303\251' >$NODE_NAME"
	assert_eq "$(drawing "$THIRD" | head -n 1)" 'a\x1b\xff\xc2\x9bé'
}

one_module()
{
	wait_for 60 is_linked "$THIRD"
	undo "$THIRD" "modprobe -a smartio_lender smartio_borrower"
	on "$THIRD" rmmod smartio_lender smartio_borrower
	assert_eq "$(drawing "$THIRD" | grep -c ' -- ')" 2
	completes "$THIRD" "smartio-borrow return " ""
}

main scenario "lists and drawings show who holds what, and since when" holders
scenario "completion offers verbs, options and live devices" completion
scenario "a node's odd name stays text" odd_name
scenario "neither needs more than ntb_map" one_module
finish
